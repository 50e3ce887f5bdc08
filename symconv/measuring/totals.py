"""Adds up the gaps between what the user's own model gives and what the claim expects."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from symconv.arguments import shape_text
from symconv.counterexamples.judge.arrays import Shape, mixed
from symconv.errors import SymconvError
from symconv.frontends.model import Outputs
from symconv.measuring.changes import InputChange
from symconv.measuring.expectations import Expectation
from symconv.measuring.grids import Grid
from symconv.measuring.permutations import ChannelMatcher
from symconv.measuring.settings import Setting, Study, comparing
from symconv.measuring.sums import Sums, squares_by_position
from symconv.proofs.counterparts import matched_outputs


class LinedUp(NamedTuple):
    """How one output of the two runs is compared under one change."""

    plain: Grid
    moved: Grid
    expectation: Expectation


class GapMap:
    """At each position of one output, the sum of the squared gaps and their number."""

    def __init__(self, grid: Grid, sides: Shape) -> None:
        self.squares, self.counts = np.zeros(sides), np.zeros(sides, np.int64)
        self._shape = tuple(side for side, axis in zip(sides, grid.axes, strict=True) if axis is not None)

    @property
    def compared(self) -> np.ndarray:
        return np.asarray(self.counts > 0).reshape(self._shape)

    @property
    def root_mean_square(self) -> np.ndarray:
        return np.sqrt(self.squares / np.maximum(self.counts, 1)).reshape(self._shape)


class Totals:
    """What was counted so far. The map of an output is ``None`` once that has had two sizes."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self.images, self.worst = 0, 0.0
        self.overall, self.control = Sums(), Sums()
        self.by_element: dict[Hashable, Sums] = defaultdict(Sums)
        self.control_by_element: dict[Hashable, Sums] = defaultdict(Sums)
        self.by_output: dict[str, Sums] = defaultdict(Sums)
        self.maps: dict[str, GapMap | None] = {}
        self.labels = self.same_labels = 0
        self.frames: set[Shape] = set()  # the first two, apart from their batch
        self._matchers: dict[tuple[Hashable, str], ChannelMatcher] = defaultdict(ChannelMatcher)
        self._lined_up: WeakKeyDictionary[InputChange, dict[str, LinedUp]] = WeakKeyDictionary()

    def add(self, image: np.ndarray, plain: Outputs) -> Iterator[int]:
        """Count one input, whose ``plain`` outputs are at hand. After each change, it yields how many there are."""
        setting = self._study.setting(image)
        changes = setting.changes({name: output.shape for name, output in plain.items()})
        keeps_shape = any(change.shape == setting.frame.shape for change in changes)
        for change, moved in self._study.moved_outputs(image, changes):
            for name, output in matched_outputs(moved, plain).items():
                with comparing(setting.question.claim, change.shape):
                    self._count(setting, change, name, output, moved[name], keeps_shape)
            yield len(changes)
        self.images += setting.images
        if len(self.frames) < 2:
            self.frames.add(setting.frame.shape[setting.has_batch :])

    def _line_up(self, setting: Setting, change: InputChange, name: str, plain: Shape, moved: Shape) -> LinedUp:
        known = self._lined_up.setdefault(change, {})
        if name not in known:
            grids = [
                setting.grids.of(name, shape, output_shape, change.relation)
                for shape, output_shape in ((setting.frame.shape, plain), (change.shape, moved))
            ]
            known[name] = LinedUp(grids[0], grids[1], change.of_output(*grids))
        return known[name]

    def _count(
        self, setting: Setting, change: InputChange, name: str, plain: np.ndarray, moved: np.ndarray, keeps_shape: bool
    ) -> None:
        if sorted(plain.shape) != sorted(moved.shape) or not moved.size:
            raise _other_shapes(name, plain.shape, moved.shape)
        plain_grid, grid, expectation = self._line_up(setting, change, name, plain.shape, moved.shape)
        before, after, ndim = plain_grid.positions_last(plain), grid.positions_last(moved), len(grid.sides)
        if (before.shape, after.shape[-ndim:]) != ((*after.shape[:-ndim], *plain_grid.sides), grid.sides):
            raise _other_shapes(name, plain.shape, moved.shape)
        actual, expected = expectation.actual(after), expectation.expected(before)
        channel_axis = _channel_axis(actual.shape[:-ndim], setting)
        if isinstance(action := change.relation.output_channels, tuple):
            expected = mixed(expected, np.array(action, float), range(actual.ndim - ndim, actual.ndim), "channels")
        elif action == "any" and channel_axis is not None:
            expected = self._matchers[change.key, name].reordered(expected, actual, channel_axis)
        gap = actual - expected
        by_position = squares_by_position(gap, ndim)
        sums = float(by_position.sum()), float(squares_by_position(expected, 0))
        if not math.isfinite(sum(sums)):
            raise SymconvError(
                f"{_called(name)} is not finite on one of the images, so it has no error to measure. Check the images "
                "for NaN and for the range that the model takes, or measure the layer before the values overflow."
            )
        if change.is_control:
            for own in self.control, self.control_by_element[change.key]:
                own.add(*sums)
            return
        for own in self.overall, self.by_element[change.key], self.by_output[name]:
            own.add(*sums)
        self.worst = max(self.worst, float(np.abs(gap).max()))
        self._add_to_map(
            name,
            grid,
            expectation,
            by_position,
            gap.size // by_position.size,
            change if keeps_shape and change.shape != setting.frame.shape else None,
        )
        if channel_axis is not None and actual.dtype.kind != "c":
            same = actual.argmax(channel_axis) == expected.argmax(channel_axis)
            same = same if expectation.mask is None else same[..., expectation.mask]
            self.labels, self.same_labels = self.labels + same.size, self.same_labels + int(same.sum())

    def _add_to_map(
        self,
        name: str,
        grid: Grid,
        expectation: Expectation,
        squares: np.ndarray,
        count: int,
        turned: InputChange | None,
    ) -> None:
        """A map that was ``turned`` to other sides than the rest is turned back first."""
        placed, counts = np.zeros(grid.sides), expectation.compared * count
        placed[expectation.box] = squares
        if turned is not None and turned.relation.follows:
            placed, counts = turned.unturned(placed), turned.unturned(counts)
        own = self.maps[name] if name in self.maps else GapMap(grid, placed.shape)
        self.maps[name] = own if own is not None and own.squares.shape == placed.shape else None
        if own is not None and self.maps[name] is not None:
            own.squares += placed
            own.counts += counts


def _channel_axis(lead: Shape, setting: Setting) -> int | None:
    """Among the axes of an output that hold no positions, the last that has several entries and is not the batch."""
    has_batch = setting.has_batch and lead[:1] == setting.frame.shape[:1]
    return next((axis for axis in reversed(range(has_batch, len(lead))) if lead[axis] > 1), None)


def _called(name: str) -> str:
    return f"the output {name!r}" if name else "the model's output"


def _other_shapes(name: str, plain: Shape, moved: Shape) -> SymconvError:
    if plain == moved:
        why = "changes its shape from image to image" if math.prod(plain) else "is empty"
    else:
        why = f"has the shape {shape_text(moved)}, which does not go with the expected {shape_text(plain)}"
    return SymconvError(f"{_called(name)} {why}, so it has no gap to measure. Use check() to see why.")
