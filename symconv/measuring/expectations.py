"""What a claim expects of a map of the moved run, given that of the plain run. Maps are (*channels, *sides)."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from symconv.arguments import shape_text
from symconv.counterexamples.judge.alignment import Alignment, NothingToCompare
from symconv.counterexamples.judge.arrays import Orientation, Shape
from symconv.counterexamples.judge.comparison import as_inexact
from symconv.measuring.frames import middle, radii, sampled, sources
from symconv.measuring.grids import Grid, all_of

Box = tuple[slice, ...]
_TINY = 1e-9


def inside(values: np.ndarray, box: Box) -> np.ndarray:
    """A view of a box along the last axes."""
    return values[(slice(None),) * (values.ndim - len(box)) + box]


class Pose(NamedTuple):
    """How a map moves: it takes an ``orientation``, then slides by ``offsets``, around a torus if it ``wraps``."""

    orientation: Orientation
    offsets: tuple[Fraction, ...]
    wraps: bool = False

    @classmethod
    def still(cls, ndim: int) -> Pose:
        return cls(Orientation.upright(ndim), (Fraction(0),) * ndim)


@dataclass(frozen=True)
class Expectation:
    """``carry`` makes the expected values in a box of the moved map, which has ``sides``, from the plain map.

    The compared positions are those in ``box`` where ``mask`` is true, or all if there is none.
    """

    sides: Shape
    carry: Callable[[np.ndarray, Box], np.ndarray]
    box: Box
    mask: np.ndarray | None

    @classmethod
    def where(
        cls, compared: np.ndarray | None, sides: Shape, carry: Callable[[np.ndarray, Box], np.ndarray]
    ) -> Expectation:
        if compared is None:
            return cls(sides, carry, tuple(slice(0, side) for side in sides), None)
        compared = np.broadcast_to(compared, sides)
        if not compared.any():
            raise NothingToCompare("the two outputs share no position that the claim covers")
        axes = range(len(sides))
        rows = (np.flatnonzero(compared.any(tuple(k for k in axes if k != axis))) for axis in axes)
        box = tuple(slice(int(row[0]), int(row[-1]) + 1) for row in rows)
        return cls(sides, carry, box, None if compared[box].all() else compared[box])

    @property
    def compared(self) -> np.ndarray:
        """True at the compared positions of the moved map."""
        compared = np.zeros(self.sides, bool)
        compared[self.box] = True if self.mask is None else self.mask
        return compared

    def expected(self, plain: np.ndarray) -> np.ndarray:
        """In the box, with zero at the positions that are not compared."""
        return self._masked(self.carry(as_inexact(plain), self.box))

    def actual(self, moved: np.ndarray) -> np.ndarray:
        """The same part of the moved map."""
        return self._masked(as_inexact(inside(moved, self.box)))

    def _masked(self, values: np.ndarray) -> np.ndarray:
        return values if self.mask is None else np.where(self.mask, values, 0)


def posed(plain: Grid, moved: Grid, pose: Pose, among: np.ndarray | None = None) -> Expectation:
    """For a map that takes a ``pose``, at those positions ``among`` some that both runs have.

    An offset between two whole ones gives their weighted mean.
    """
    ndim = len(plain.sides)
    _check_sides(pose.orientation.of_shape(plain.sides), moved.sides)
    covered = all_of([plain.covered]), all_of([moved.covered, among])
    lined_up = Alignment(
        (plain.sides, moved.sides), (), pose.orientation, pose.offsets, wraps=pose.wraps, covered=covered
    )
    shares = [
        math.prod(float(1 - abs(whole - offset)) for whole, offset in zip(shift, pose.offsets, strict=True))
        for shift in lined_up.shifts
    ]
    shifts = lined_up.shifts

    def carry(values: np.ndarray, box: Box) -> np.ndarray:
        lead = values.ndim - ndim
        source, signs = pose.orientation
        values = Orientation((*range(lead), *(lead + k for k in source)), (1,) * lead + signs).of_array(values)
        terms = (_slid(values, shift, box, pose.wraps) for shift in shifts)
        if len(shares) == 1:
            return next(terms)
        total = shares[0] * next(terms)
        for share, term in zip(shares[1:], terms, strict=True):
            total += share * term
        return total

    return Expectation.where(all_of(lined_up.masks), moved.sides, carry)


def _slid(values: np.ndarray, shift: Sequence[int], box: Box, wraps: bool) -> np.ndarray:
    if wraps:
        return inside(np.roll(values, shift, tuple(range(-len(shift), 0))), box)
    return inside(values, tuple(slice(run.start - by, run.stop - by) for run, by in zip(box, shift, strict=True)))


def turned(
    plain: Grid, moved: Grid, plane: Sequence[int], matrices: Sequence[np.ndarray], radius: float
) -> Expectation:
    """For a map that turns about its middle by one matrix after another, within a ``radius`` in input pixels."""
    _check_sides(plain.sides, moved.sides)
    sides, axes = [plain.sides[k] for k in plane], [k - len(plain.sides) for k in plane]
    strides = np.array([float(plain.stride(k)) for k in plane])
    # Each turn reads up to a pixel's diagonal further out than the one after it.
    radius, diagonal = min(radius, (middle(sides) * strides).min()), math.hypot(*strides)
    radius = max(radius - (len(matrices) - 1) * diagonal, min(radius, diagonal))

    def carry(values: np.ndarray, box: Box) -> np.ndarray:
        for matrix in matrices:
            values = sampled(values, axes, sources(matrix, sides, middle(sides), strides), sides)
        return inside(values, box)

    masks = [disc(moved, plane, radius), moved.covered]
    if plain.covered is not None:
        masks.append(carry(np.broadcast_to(plain.covered, plain.sides), ()) > 1 - _TINY)
    return Expectation.where(all_of(masks), moved.sides, carry)


def disc(grid: Grid, plane: Sequence[int], radius: float) -> np.ndarray:
    """A mask of the positions within a ``radius`` of the middle, in input pixels."""
    return radii(grid.sides, plane, [float(grid.stride(number)) for number in plane]) <= radius + _TINY


def _check_sides(expected: Shape, actual: Shape) -> None:
    if expected != actual:
        raise NothingToCompare(
            f"the output has {shape_text(actual)} positions where {shape_text(expected)} are expected"
        )
