"""Pads of zeros, crops and a spread, in any order, as one placing of an array's pixels."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from symconv.graph.primitives import Pad, Spread
from symconv.runtimes.kernels import Kernels, Shape, Value


class Placing(NamedTuple):
    """Along an axis of ``side`` zeros, an array's ``pixels`` lie ``factor`` apart, with the first at ``offset``."""

    pixels: range
    offset: int
    factor: int
    side: int

    @property
    def after(self) -> int:
        """The zeros after the last pixel."""
        return self.side - self.offset - (len(self.pixels) - 1) * self.factor - 1

    def padded(self, before: int, after: int) -> Placing:
        offset, side = self.offset + before, self.side + before + after
        lost = max(0, -(offset // self.factor))
        stop = max(0, -((offset - side) // self.factor))
        return Placing(self.pixels[lost:stop], offset + lost * self.factor, self.factor, side)

    def spread(self, factor: int) -> Placing:
        return Placing(self.pixels, self.offset * factor, self.factor * factor, self.side * factor)


class PaddedView(NamedTuple):
    """A tensor that is not yet written out: the pixels of ``value``, which has the shape (1, channels, *sides)."""

    value: Value
    shape: Shape
    placings: tuple[Placing, ...]

    @classmethod
    def of(cls, value: Value, shape: Shape) -> PaddedView:
        return cls(value, shape, tuple(Placing(range(side), 0, 1, side) for side in shape[2:]))

    def then(self, op: Pad | Spread) -> PaddedView:
        """Through a spread, or a pad of zeros."""
        if isinstance(op, Spread):
            return self._replace(placings=tuple(map(Placing.spread, self.placings, op.factor)))
        return self._replace(placings=tuple(map(Placing.padded, self.placings, op.before, op.after)))

    @property
    def channels(self) -> int:
        return self.shape[1]

    @property
    def sides(self) -> Shape:
        return tuple(placing.side for placing in self.placings)

    @property
    def counts(self) -> Shape:
        """The sides of :meth:`pixels`."""
        return tuple(len(placing.pixels) for placing in self.placings)

    @property
    def factors(self) -> Shape:
        return tuple(placing.factor for placing in self.placings)

    def pixels(self, kernels: Kernels) -> Value:
        """What is left of the array, without any of the zeros."""
        if self.counts == self.shape[2:]:
            return self.value
        return kernels.slice(self.value, [placing.pixels for placing in self.placings])

    def written(self, kernels: Kernels) -> Value:
        if 0 in self.counts:
            return kernels.broadcast(kernels.constant(lambda: np.zeros(())), (1, self.channels, *self.sides))
        x, after = self.pixels(kernels), [placing.after for placing in self.placings]
        for axis, factor in enumerate(self.factors):
            if factor > 1:
                x = self._spread_along(kernels, x, axis)
                after[axis] -= factor - 1
        before = tuple(placing.offset for placing in self.placings)
        if any(amount > 0 for amount in (*before, *after)):
            x = kernels.pad(x, before, tuple(max(amount, 0) for amount in after))
        return kernels.slice(x, list(map(range, self.sides))) if min(after) < 0 else x

    def _spread_along(self, kernels: Kernels, x: Value, axis: int) -> Value:
        """Put the zeros after each pixel, along ``axis``; those of the earlier axes are there already."""
        sides = [count * (self.factors[k] if k <= axis else 1) for k, count in enumerate(self.counts)]
        inner = math.prod(sides[axis + 1 :])
        x = kernels.pad(kernels.reshape(x, (1, -1, 1, inner)), (0, 0), (self.factors[axis] - 1, 0))
        return kernels.reshape(x, (1, self.channels, *sides))
