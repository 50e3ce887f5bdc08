"""A symmetry on the infinite grid, seen through a finite frame."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from typing import TypeVar

import numpy as np

from symconv.counterexamples.judge.alignment import Alignment, Inconclusive, NothingToCompare
from symconv.counterexamples.judge.arrays import Pair, Shape, placed
from symconv.counterexamples.judge.comparison import Allowance, Mismatch, compare
from symconv.counterexamples.judge.experiments.experiment import Demonstration, Experiment
from symconv.counterexamples.judge.experiments.motion import MotionExperiment
from symconv.counterexamples.judge.harnesses.harness import WeightValues, layers_of, output_of
from symconv.counterexamples.judge.harnesses.infinite_grid import InfiniteGrid, last_grid
from symconv.errors import SymconvError
from symconv.frontends.model import Model
from symconv.graph.nodes import Graph
from symconv.graph.reach import reaches

_Amount = TypeVar("_Amount", int, Fraction)

_PADDINGS = 40  # how many rims are tried


class InfiniteGridExperiment(MotionExperiment):
    """A motion of the infinite grid, seen through a frame that the scene never leaves.

    ``shape`` is rounded up to one whose middle is a centre of the turn.
    """

    harness: InfiniteGrid

    def _place_scene(self) -> None:
        grid, (source, signs) = self.harness, self.orientation
        shape = list(self.shape)
        swapped = [axis for axis in grid.spatial if source[axis] != axis]
        needs_square = grid.is_global or grid.has_position_maps
        for axis in grid.spatial:
            if needs_square and axis in swapped:
                shape[axis] = max(shape[other] for other in swapped)
        for axis in grid.spatial:
            if signs[axis] < 0:
                period = grid.period[self._number(source[axis])] if grid.is_regular else 2
                growth = (math.floor(self._centre(axis, 0)) + 1 - shape[source[axis]]) % period
                for other in swapped if needs_square and axis in swapped else [source[axis]]:
                    shape[other] += growth
        self.shape = tuple(shape)
        margins = dict(zip(grid.spatial, grid.margins(self.relation), strict=True))
        self.origin = tuple(margins.get(axis, 0) + max(-by, 0) for axis, by in enumerate(self.offsets))
        self.scene_shape = tuple(n - 2 * margins.get(a, 0) - abs(self.offsets[a]) for a, n in enumerate(shape))
        if min(self.scene_shape) < 1:
            raise NothingToCompare("the frame is empty")

    def cropped(self, scene_shape: Shape, corner: Shape) -> Experiment:
        smaller = super().cropped(scene_shape, corner)
        if smaller.scene_shape != scene_shape:
            raise NothingToCompare("the frame has no centre at that size")
        return smaller

    def scene_of(self, image: np.ndarray) -> np.ndarray:
        return placed(image, [0] * image.ndim, self.scene_shape)

    def _number(self, axis: int) -> int:
        return self.harness.spatial.index(axis)

    def _centre(self, axis: int, which: int) -> Fraction:
        """The t in ``q = sign * p + t``: the moved map shows at p along ``axis`` what the plain one has at q."""
        own, other = (self.harness.centres[self._number(a)][which] for a in (axis, self.orientation.source[axis]))
        return Fraction(other - self.orientation.signs[axis] * own, 2)

    def _slide(self, axis: int, centre: _Amount, corners: Sequence[tuple[int, ...]], side: int) -> _Amount:
        """How far the moved array lies from the plainly turned one, of ``side`` pixels along ``axis``."""
        plain, moved = corners[0][self._number(self.orientation.source[axis])], corners[1][self._number(axis)]
        return plain - moved - centre if self.orientation.signs[axis] > 0 else centre - plain - moved - (side - 1)

    @cached_property
    def _turn(self) -> dict[int, tuple[int, Fraction]]:
        """For each axis, the slide of the input, and the output's t. Whole periods bring the turn into the frame."""
        grid, turn = self.harness, {}
        corners = grid.corner(self.shape), grid.corner(self.moved_shape)
        for axis in grid.spatial:
            number, exact = self._number(self.orientation.source[axis]), self._centre(axis, 0)
            period, centre = grid.period[number], math.floor(exact)
            slide = self._slide(axis, centre, corners, self.moved_shape[axis])
            if grid.is_regular:
                centre += self.orientation.signs[axis] * period * round(slide / period)
            output_centre = self._centre(axis, 1) + (centre - exact) / grid.stride[number]
            turn[axis] = self._slide(axis, centre, corners, self.moved_shape[axis]), output_centre
        return turn

    def frames(self, scene: np.ndarray) -> Pair:
        image = placed(scene, self.origin, self.shape)
        if self.edge is not None:
            return image, placed(image, self.offsets, self.shape)
        slides = [self._turn[axis][0] if axis in self._turn else 0 for axis in range(image.ndim)]
        return image, placed(self.orientation.of_array(image), slides, self.moved_shape)

    def align(self, shapes: tuple[Shape, Shape]) -> Alignment:
        corners = [self.harness.part(shape).corner for shape in (self.shape, self.moved_shape)]
        return self._aligned(shapes, corners, None)

    def _aligned(self, shapes: tuple[Shape, Shape], corners: list[tuple[int, ...]], covered: Pair | None) -> Alignment:
        """``corners`` are the places of the first pixels of the two outputs."""
        axes = self.output_axes(shapes[0])
        offsets, orientation = [Fraction(0)] * len(shapes[0]), None
        if self.relation.follows and self.edge is None:
            orientation = self.output_orientation(axes, len(shapes[0]))
            for axis, along in axes.items():
                offsets[along] = self._slide(axis, self._turn[axis][1], corners, shapes[0][orientation.source[along]])
        else:
            offsets = self.output_offsets(axes, shapes[0]) if self.relation.follows else offsets
            for axis, along in axes.items():
                offsets[along] += corners[0][self._number(axis)] - corners[1][self._number(axis)]
        return Alignment(shapes, tuple(axes.values()), orientation, offsets if axes else None, covered=covered)

    def on_own_model(self, scene: np.ndarray, weights: WeightValues, found: Mismatch) -> Demonstration:
        """The same failure on the user's layers as they are, in a blank rim that gives their strides the same phase.

        If no small rim does, the layers go without their padding. Some, such as an uncropped skip, fit no finite image.
        """
        frames = self.inputs(scene)
        grid = self.harness
        rims = range(2 * max(grid.period) + max(grid.field))
        extras = range(max(grid.period) if self.edge is not None else 1)  # a turn needs an even rim
        for rim, extra in sorted(itertools.product(rims[:_PADDINGS], extras[:_PADDINGS]), key=sum)[:_PADDINGS]:
            widths = [(rim, rim + extra) if axis in grid.spatial else (0, 0) for axis in range(len(self.shape))]
            padded = np.pad(frames[0], widths), np.pad(frames[1], widths)
            with suppress(SymconvError, Inconclusive):
                model = grid.model.with_weights(weights)
                if (mismatch := self._rejudged(model, frames, padded, rim, found)) is not None:
                    return Demonstration(layers_of(model), padded, mismatch)
        return super().on_own_model(scene, weights, found)

    def _rejudged(self, model: Model, frames: Pair, padded: Pair, rim: int, found: Mismatch) -> Mismatch | None:
        grid, outputs, corners, covered = self.harness, [], [], []
        for frame, image, known in zip(frames, padded, found.outputs, strict=True):
            part, corner = grid.part(frame.shape)
            places = zip(_first_reads(part), _first_reads(model.graphs(image.shape)[""]), grid.stride, strict=True)
            advances = [(ours + rim - theirs) / stride for ours, theirs, stride in places]
            if any(by.denominator != 1 for by in advances):
                return None
            output = output_of(layers_of(model), image)
            by_axis = dict(zip(part.output_layout.axes, map(int, advances), strict=True))
            at = [by_axis.get(axis, 0) for axis in range(output.ndim)]
            shown = placed(np.ones(known.shape, bool), at, output.shape)
            if part.output_layout.spatial:
                same = np.isclose(output, placed(known, at, output.shape), 1e-9, 1e-12 * found.scale, equal_nan=True)
                shown = shown & same
            outputs.append(output)
            corners.append(tuple(start - int(by) for start, by in zip(corner, advances, strict=True)))
            covered.append(shown)
        alignment = self._aligned((outputs[0].shape, outputs[1].shape), corners, (covered[0], covered[1]))
        return compare((outputs[0], outputs[1]), alignment, self.channels, Allowance(found.eps, found.scale))


def _first_reads(graph: Graph) -> list[Fraction]:
    """Along each axis, where the straight line under the first reads of the last feature map starts."""
    return [
        min(low - at * (reach.stride or 0) for at, low in enumerate(reach.lows) if math.isfinite(low)) + Fraction(0)
        for reach in last_grid(reaches(graph))
    ]
