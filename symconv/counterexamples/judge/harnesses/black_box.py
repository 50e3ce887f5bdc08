"""A function, or a network with an opaque part: its output's axes and its stride are found by running it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from fractions import Fraction
from functools import cached_property

import numpy as np

from symconv.claims.relations import Relation
from symconv.counterexamples.domain import Domain
from symconv.counterexamples.judge.alignment import NothingToCompare
from symconv.counterexamples.judge.arrays import Shape
from symconv.counterexamples.judge.harnesses.growth import LARGEST_PROBE, Growth
from symconv.counterexamples.judge.harnesses.harness import Harness, InputRejected, Template, TimeAxis
from symconv.errors import SymconvError
from symconv.frontends.model import Model

_PROBED_SIDES = (8, 16, 32, 9, 64, 28, 33)
_HEAVY_VALUES = 2**15  # in one input of a network


def _no_grid(output_shape: Shape) -> SymconvError:
    return SymconvError(
        f"the model's output, of shape {output_shape}, has no grid that follows the input's, so it cannot move with "
        "it. Claim Invariance(...) instead of Equivariance(...)."
    )


class BlackBox(Harness):
    """A model whose graph is unknown. Its constructors settle how its inputs are laid out."""

    is_blind = True

    def __init__(self, model: Model, domain: Domain, stack: ExitStack) -> None:
        super().__init__(model, domain, stack)
        self._found_axes: dict[int, tuple[int | None, ...]] = {}
        self._found_times: dict[int, TimeAxis] = {}
        self._found_strides: dict[int, tuple[Fraction | None, ...]] = {}

    @classmethod
    def like(
        cls, model: Model, domain: Domain, stack: ExitStack, shape: Shape, spatial: tuple[int, ...], *, fixed: bool
    ) -> BlackBox:
        """For inputs like one of ``shape``. Unless that is ``fixed``, the search chooses its ``spatial`` sides."""
        box = cls(model, domain, stack)
        box.template = tuple(n if fixed or axis not in spatial else None for axis, n in enumerate(shape))
        box.spatial, box.usual_shape = spatial, shape
        return box

    @classmethod
    def among(
        cls, model: Model, domain: Domain, stack: ExitStack, templates: list[Template], other: Model | None = None
    ) -> BlackBox:
        """For the first of ``templates`` that the model accepts, and the ``other`` one too."""

        def choices() -> Iterator[tuple[Template, Shape]]:
            for template, side in itertools.product(templates, _PROBED_SIDES):
                if side ** template.count(None) <= LARGEST_PROBE or side == _PROBED_SIDES[0]:
                    yield template, tuple(n or side for n in template)

        boxes = [cls(own, domain, stack) for own in (model, other) if own is not None]
        accepted = (own for own in choices() if all(box.output_shape_at(own[1]) is not None for box in boxes))
        template, shape = next(accepted, next(choices()))
        for box in boxes:
            box.template, box.usual_shape = template, shape
            box.spatial = tuple(axis for axis, side in enumerate(template) if side is None)
        boxes[0].other = boxes[1] if other else None
        return boxes[0]

    @cached_property
    def is_heavy(self) -> bool:
        return self.model.is_transparent and math.prod(self.usual_shape) > _HEAVY_VALUES

    @cached_property
    def takes_few_sizes(self) -> bool:
        return not self.output_shape_at(tuple(n + (axis in self.spatial) for axis, n in enumerate(self.usual_shape)))

    def output_shape_at(self, shape: Shape) -> Shape | None:
        """``None`` if it rejects an ordinary input of ``shape``."""
        with suppress(InputRejected):
            return self.run(self.domain.dense(shape), {}, rough=True).shape
        return None

    def unspoiled(self, shape: Shape) -> np.ndarray:
        if not self.model.is_transparent:
            raise SymconvError(
                "interior=True needs to know which outputs the boundary spoils, and a function does not tell. "
                "Give the width of that rim instead, such as margin=2."
            )
        raise NothingToCompare("the interior is not known behind a layer that symconv cannot see into; use margin=")

    def output_axes(self, shape: Shape, output_shape: Shape) -> tuple[int | None, ...]:
        if len(output_shape) not in self._found_axes:
            if len(output_shape) == len(shape) and all(output_shape[axis] == shape[axis] for axis in self.spatial):
                return self.spatial
            self._found_axes[len(output_shape)] = self._find_axes(shape, output_shape)
        return self._found_axes[len(output_shape)]

    def _find_axes(self, shape: Shape, output_shape: Shape) -> tuple[int | None, ...]:
        """The output axes that grow with the spatial axes; failing that, those that lie as they do."""
        if len(usual := self.output_shape_at(self.usual_shape) or ()) == len(output_shape) and usual:
            shape, output_shape = self.usual_shape, usual
        growing = [self._growing(shape, output_shape, [axis]) for axis in self.spatial]
        if None not in growing and all(len(axes or ()) <= 1 for axes in growing):
            found = [axes[0] for axes in growing if axes]
            if found and found == sorted(set(found)) and (len(found) == len(growing) or len(output_shape) < len(shape)):
                return tuple(axes[0] if axes else None for axes in growing)
        if len(output_shape) == len(shape):
            return self.spatial
        if None in growing:
            together = self._growing(shape, output_shape, list(self.spatial))
            if together is not None and len(together) == len(self.spatial):
                return tuple(together)
            runs = [
                tuple(a + by for a in self.spatial)
                for by in range(-self.spatial[0], len(output_shape) - self.spatial[-1])
            ]
            ratios = [
                [Fraction(output_shape[b], shape[a]) for a, b in zip(self.spatial, run, strict=True)] for run in runs
            ]
            if together is None and runs:
                return min(zip(ratios, runs, strict=True), key=lambda pair: sum(abs(r - 1) for r in pair[0]))[1]
        raise _no_grid(output_shape)

    def _growing(self, shape: Shape, output_shape: Shape, axes: list[int]) -> list[int] | None:
        """The output's axes that change when ``axes`` grow; ``None`` if the model takes no such input."""
        answer = None
        for growth in (lambda n: 2 * n, lambda n: n + 64):
            grown = self.output_shape_at(tuple(growth(n) if axis in axes else n for axis, n in enumerate(shape)))
            if grown is not None and len(grown) == len(output_shape):
                answer = [axis for axis, side in enumerate(grown) if side != output_shape[axis]]
            if answer:
                break
        return answer

    def strides(self, shape: Shape, output_shape: Shape, relation: Relation) -> tuple[Fraction | None, ...]:
        if stated := relation.stride:
            acted = relation.motion.axes
            if len(stated) not in (1, len(acted), len(self.spatial)):
                raise SymconvError(f"stride has {len(stated)} entries; give one, or one for each of {len(acted)} axes.")
            by_axis = dict(zip(acted if len(stated) == len(acted) else self.spatial, stated, strict=False))
            return tuple(by_axis.get(axis, stated[0]) for axis in self.spatial)
        axes = self.output_axes(shape, output_shape)
        if len(output_shape) not in self._found_strides:
            start = self.usual_shape if self.output_shape_at(self.usual_shape) else shape
            self._found_strides[len(output_shape)] = self._slopes(start, axes)
        strides = list(self._found_strides[len(output_shape)])
        for number, (axis, along) in enumerate(zip(self.spatial, axes, strict=True)):
            # Without a slope, the sides still tell the stride if they are equal, or go once round a torus.
            if strides[number] is None and along is not None:
                ratio = Fraction(shape[axis], output_shape[along] or 1)
                strides[number] = ratio if ratio == 1 or relation.wraps else None
        return tuple(strides)

    def time_axis(self, shape: Shape, axis: int) -> TimeAxis:
        if axis not in self._found_times:
            try:
                self._found_times[axis] = self._find_time_axis(self.usual_shape, axis)
            except InputRejected:
                self._found_times[axis] = self._find_time_axis(shape, axis)
        return self._found_times[axis]

    def _find_time_axis(self, shape: Shape, axis: int) -> TimeAxis:
        output = self.run(self.domain.dense(shape), {}, rough=True)
        return Growth(self.output_shape_at, shape, (axis,)).time_axis(output.shape)

    def _slopes(self, shape: Shape, axes: tuple[int | None, ...]) -> tuple[Fraction | None, ...]:
        """A small size is cheaper, but a function may shorten its window there, as SciPy's STFT does."""
        small = tuple(min(n, 32) if axis in self.spatial else n for axis, n in enumerate(shape))
        if small != shape and (first := self.output_shape_at(small)):
            slopes, last = self._slopes_from(small, axes), self.output_shape_at(shape) or first
            if len(first) == len(last) and all(
                along is None
                or slope is None
                or abs(last[along] - first[along] - (shape[axis] - small[axis]) / slope) < 1
                for axis, along, slope in zip(self.spatial, axes, slopes, strict=True)
            ):
                return slopes
        return self._slopes_from(shape, axes)

    def _slopes_from(self, start: Shape, axes: tuple[int | None, ...]) -> tuple[Fraction | None, ...]:
        growth = Growth(self.output_shape_at, start, self.spatial)
        return tuple(None if along is None else growth.slope(along) for along in axes)
