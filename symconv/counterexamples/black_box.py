"""A function, or a network with an opaque part: its axes, stride and precision are found by running it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from fractions import Fraction
from functools import cache, cached_property

import numpy as np

from symconv.claims.properties import Property
from symconv.claims.symmetries import Roll, Symmetry
from symconv.counterexamples.alignment import NothingToCompare, Shape
from symconv.counterexamples.comparison import epsilon, largest
from symconv.counterexamples.domain import Domain
from symconv.counterexamples.subjects import Rejected, Subject, Template
from symconv.errors import SymconvError
from symconv.frontends.function import FunctionModel
from symconv.frontends.model import Model

_MOST_CHANNELS = 4  # a longer axis of a three-axis array is taken to be spatial
_PROBED_SIDES = (8, 16, 32, 9, 64, 28, 33)
_LONGEST_PERIOD = 64
_LARGEST_PROBE = 2**22


def spatial_axes(shape: Shape, claim: Property, ndim: int | None) -> tuple[int, ...]:
    """The axes of ``shape`` that are taken to be spatial: those of the symmetry, and its longest neighbours."""
    symmetry = claim.symmetry
    acted = symmetry.locate(len(shape)) if symmetry.axes or symmetry.rank else ()
    if ndim is None:
        ndim = 3 if len(shape) in (3, 5) and min(shape[-3:]) > _MOST_CHANNELS and not acted else 2
        ndim = min(ndim, len(shape) - (claim.input_channels is not None))
    elif ndim > len(shape):
        raise SymconvError(f"ndim={ndim} is more than the {len(shape)} axes of shape={shape}; lower it.")
    others = [axis for axis in range(len(shape)) if axis not in acted]
    if symmetry.axes is not None:
        others.sort(key=lambda axis: (any(abs(axis - a) == 1 for a in acted), shape[axis] > _MOST_CHANNELS))
    return tuple(sorted([*acted, *others[::-1][: max(ndim - len(acted), 0)]]))


def _templates(claim: Property, ndim: int | None) -> list[Template]:
    """The layouts that a function may take and the symmetry fits, the plainest first."""
    symmetry = claim.symmetry
    free = (None,) * (ndim or max(2, symmetry.rank or len(symmetry.axes or ())))
    channels = [len(claim.input_channels[0])] if claim.input_channels else [3, 1]
    layouts: list[Template] = [] if claim.input_channels else [free]
    for batch, count in itertools.product([(), (1,)], channels):
        layouts += [(*batch, count, *free), (*batch, *free, count)]
    if not claim.input_channels and not ndim:
        layouts.append((None,))
    fitting = [layout for layout in layouts if _fits(symmetry, layout)]
    if not fitting:
        symmetry.locate(len(free))
    return fitting or [free]


def _fits(symmetry: Symmetry, template: Template) -> bool:
    try:
        acted = symmetry.locate(len(template)) if symmetry.axes or symmetry.rank else ()
    except SymconvError:
        return False
    return all(template[axis] is None for axis in acted)


def _no_grid(output_shape: Shape) -> SymconvError:
    return SymconvError(
        f"the model's output, of shape {output_shape}, has no grid that follows the input's, so it cannot move with "
        "it. Claim Invariance(...) instead of Equivariance(...)."
    )


class BlackBox(Subject):
    """``shape`` is that of an input, or ``None``; unless it is ``fixed``, the search chooses its spatial sides."""

    def __init__(
        self,
        model: Model,
        claim: Property,
        domain: Domain,
        stack: ExitStack,
        shape: Shape | None,
        *,
        fixed: bool,
        ndim: int | None,
        spatial: tuple[int, ...] | None = None,
    ) -> None:
        super().__init__(model, claim, domain, stack)
        self._is_function = isinstance(model, FunctionModel)
        if claim.interior and self._is_function:
            raise SymconvError(
                "interior=True needs to know which outputs the boundary spoils, and a function does not tell. "
                "Give the width of that rim instead, such as margin=2."
            )
        if shape is None:
            self.template, self.usual_shape = self._accepted_layout(_templates(claim, ndim))
            self.spatial = tuple(axis for axis, side in enumerate(self.template) if side is None)
        else:
            self.spatial, self.usual_shape = spatial or spatial_axes(shape, claim, ndim), shape
            self.template = tuple(n if fixed or axis not in self.spatial else None for axis, n in enumerate(shape))
        self.is_heavy = not self._is_function and math.prod(self.usual_shape) > 2**15
        self._least_epsilon = self._hidden_epsilon() if self._is_function else 0.0
        self._found_axes: dict[int, tuple[int | None, ...]] = {}
        self._found_strides: dict[int, tuple[Fraction | None, ...]] = {}

    @cached_property
    def _is_picky(self) -> bool:
        return not self._output_shape(tuple(n + (axis in self.spatial) for axis, n in enumerate(self.usual_shape)))

    def vary(self, sides: Shape, member: int, random: np.random.Generator) -> Shape:
        """The sides for a member of a batch: the recipe's first, then others nearby, and squares of any size.

        A model that takes few sizes also gets multiples of one that it is known to take.
        """
        if sides and member % 2 and self._is_picky:
            usual = [self.usual_shape[axis] for axis in self.spatial]
            most = 3 if math.prod(usual) <= 2**12 and member > 3 else 1
            return tuple(n * int(random.integers(1, most + 1)) for n in usual)
        if member < 6 or not sides:
            return sides
        if not member % 3:
            side, long = int(random.integers(1, 65)), random.integers(len(sides))
            return tuple(side if len(sides) < 3 or axis == long else min(side, 12) for axis in range(len(sides)))
        nearby = {n: max(1, n + int(random.integers(-7, 8))) for n in sides}
        return tuple(nearby[n] for n in sides)

    def _noise(self, shape: Shape, seed: int = 0) -> np.ndarray:
        return self.domain.scaled(np.random.default_rng(seed).random(shape), self.domain.amplitudes[0])

    def _output_shape(self, shape: Shape) -> Shape | None:
        with suppress(Rejected):
            return self.run(self._noise(shape), {}, rough=True).shape
        return None

    def _accepted_layout(self, templates: list[Template]) -> tuple[Template, Shape]:
        def choices() -> Iterator[tuple[Template, Shape]]:
            for template, side in itertools.product(templates, _PROBED_SIDES):
                if side ** template.count(None) <= _LARGEST_PROBE or side == _PROBED_SIDES[0]:
                    yield template, tuple(n or side for n in template)

        return next((choice for choice in choices() if self._output_shape(choice[1]) is not None), next(choices()))

    def _hidden_epsilon(self) -> float:
        """The rounding of float32 if the function computes in it behind float64 ends, as wrapped networks do.

        Over a step this short, a second difference shows nothing but rounding.
        """
        if self.domain.dtype.kind not in "fc" or epsilon(self.domain.dtype) > 1e-9:
            return 0
        image = self._noise(self.usual_shape)
        step = 1e-6 * (self._noise(self.usual_shape, 1) - image)
        with suppress(Rejected, ValueError, IndexError):
            outputs = [self.run(image + count * step, {}) for count in range(3)]
            if outputs[0].dtype.kind in "fc":
                bends = np.abs(outputs[0] - 2 * outputs[1] + outputs[2])
                if np.quantile(bends[np.isfinite(bends)], 0.9) > 1e-10 * largest(image, outputs[0]):
                    return epsilon(np.dtype(np.float32))
        return 0

    def epsilon(self, image: np.ndarray, output: np.ndarray) -> float:
        return max(super().epsilon(image if self._is_function else output, output), self._least_epsilon)

    def unspoiled(self, shape: Shape) -> np.ndarray:
        raise NothingToCompare("the interior is not known behind a layer that symconv cannot see into; use margin=")

    def output_axes(self, shape: Shape, output_shape: Shape) -> tuple[int | None, ...]:
        if len(output_shape) not in self._found_axes:
            if len(output_shape) == len(shape) and all(output_shape[axis] == shape[axis] for axis in self.spatial):
                return self.spatial
            self._found_axes[len(output_shape)] = self._find_axes(shape, output_shape)
        return self._found_axes[len(output_shape)]

    def _find_axes(self, shape: Shape, output_shape: Shape) -> tuple[int | None, ...]:
        """The output axes that grow with the spatial axes; failing that, those that lie as they do."""
        if len(usual := self._output_shape(self.usual_shape) or ()) == len(output_shape) and usual:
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
            grown = self._output_shape(tuple(growth(n) if axis in axes else n for axis, n in enumerate(shape)))
            if grown is not None and len(grown) == len(output_shape):
                answer = [axis for axis, side in enumerate(grown) if side != output_shape[axis]]
            if answer:
                break
        return answer

    def strides(self, shape: Shape, output_shape: Shape) -> tuple[Fraction | None, ...]:
        if stated := self.claim.stride:
            acted = self.claim.symmetry.locate(len(shape), self.spatial)
            if len(stated) not in (1, len(acted), len(self.spatial)):
                raise SymconvError(f"stride has {len(stated)} entries; give one, or one for each of {len(acted)} axes.")
            by_axis = dict(zip(acted if len(stated) == len(acted) else self.spatial, stated, strict=False))
            return tuple(by_axis.get(axis, stated[0]) for axis in self.spatial)
        axes = self.output_axes(shape, output_shape)
        if len(output_shape) not in self._found_strides:
            start = self.usual_shape if self._output_shape(self.usual_shape) else shape
            self._found_strides[len(output_shape)] = self._slopes(start, axes)
        strides = list(self._found_strides[len(output_shape)])
        for number, (axis, along) in enumerate(zip(self.spatial, axes, strict=True)):
            # Without a slope, the sides still tell the stride if they are equal, or go once round a torus.
            if strides[number] is None and along is not None:
                ratio = Fraction(shape[axis], output_shape[along] or 1)
                strides[number] = ratio if ratio == 1 or isinstance(self.claim.symmetry, Roll) else None
        return tuple(strides)

    def _slopes(self, shape: Shape, axes: tuple[int | None, ...]) -> tuple[Fraction | None, ...]:
        # The slope is the same at any size, and a small one is cheaper.
        small = tuple(min(n, 32) if axis in self.spatial else n for axis, n in enumerate(shape))
        start = small if self._output_shape(small) else shape

        @cache
        def grown(by: int) -> Shape | None:
            larger = tuple(n + by if axis in self.spatial else n for axis, n in enumerate(start))
            is_affordable = math.prod(larger) <= max(_LARGEST_PROBE, 8 * math.prod(start))
            return self._output_shape(larger) if is_affordable else None

        return tuple(None if along is None else _slope(grown, along) for along in axes)


def _slope(grown: Callable[[int], Shape | None], along: int) -> Fraction | None:
    """Input pixels per pixel of the output's axis ``along``, from its shape as the input has ``grown``."""

    def gain(begin: int, end: int) -> int | None:
        first = grown(begin)
        last = first and grown(end)
        return last[along] - first[along] if first and last and len(first) == len(last) > along else None

    for period in range(1, _LONGEST_PERIOD + 1):
        if (step := gain(0, period)) and step > 0:
            # The same gain at other phases, and over enough periods to tell a zoom of 0.98 from 1.
            checks = [(begin, 1) for begin in (1, 2, 3, period // 2)] + [(0, n) for n in (2, 3, 7, 64 // period + 8)]
            if all(gain(begin, begin + n * period) in (None, n * step) for begin, n in checks):
                return Fraction(period, step)
    return None
