"""A change is one element of a claim: it makes the moved input, and says what is then expected of a map."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import assert_never

import numpy as np

from symconv.claims.motions import Cut, Edge, Motion, OtherModel, Rotation
from symconv.claims.properties import Property
from symconv.claims.relations import Relation
from symconv.counterexamples.judge.alignment import NothingToCompare
from symconv.counterexamples.judge.arrays import Orientation, Shape, mixed
from symconv.counterexamples.judge.cuts import input_places, last_allowed
from symconv.errors import SymconvError
from symconv.measuring.expectations import Expectation, Pose, disc, posed, turned
from symconv.measuring.frames import Frame
from symconv.measuring.grids import Grid

_CUTS = 8
_GOLDEN = (5**0.5 - 1) / 2  # its multiples fall evenly, and in step with no model's blocks


@dataclass(frozen=True, eq=False)
class InputChange(ABC):
    """A ``relation`` at one ``frame``, whose positions lie along the ``spatial`` axes. Users know it as ``key``."""

    key: Hashable
    relation: Relation
    frame: Frame
    spatial: tuple[int, ...]

    #: Whether it changes nothing in truth, and so shows the error of the method itself.
    is_control = False

    @property
    def shape(self) -> Shape:
        """Of the moved input."""
        return self.frame.shape

    def moved(self, image: np.ndarray) -> np.ndarray:
        """The moved input."""
        pixels, matrix = self.pixels(image), self.relation.input_channels
        if matrix is None:
            return pixels
        acted_on = mixed(pixels, np.array(matrix, float), self.spatial, "input_channels")
        if pixels.dtype.kind in "biu" and not np.array_equal(acted_on.astype(pixels.dtype), acted_on):
            raise SymconvError(f"input_channels leads out of the images' dtype, {pixels.dtype}; give floats.")
        return acted_on.astype(pixels.dtype)

    @abstractmethod
    def pixels(self, image: np.ndarray) -> np.ndarray:
        """The moved input, before any action on its channels."""

    @abstractmethod
    def following(self, plain: Grid, moved: Grid) -> Expectation:
        """What is expected of a map that moves as the input does."""

    def unturned(self, positions: np.ndarray) -> np.ndarray:
        """An array over the positions of a moved map, in the orientation of the plain one."""
        return positions

    def of_output(self, plain: Grid, moved: Grid) -> Expectation:
        """What the claim expects of an output."""
        if self.relation.follows:
            return self.following(plain, moved)
        return posed(plain, moved, Pose.still(len(self.spatial)))


@dataclass(frozen=True, eq=False)
class Move(InputChange):
    """A shift, roll, flip or quarter turn."""

    motion: Motion

    @property
    def shape(self) -> Shape:
        return Orientation(self.motion.source, self.motion.signs).of_shape(self.frame.shape)

    def pixels(self, image: np.ndarray) -> np.ndarray:
        match self.motion.edge:
            case None:
                return Orientation(self.motion.source, self.motion.signs).of_array(self.frame.cut(image))
            case Edge.TORUS:
                return np.roll(self.frame.cut(image), self.motion.offsets, tuple(range(image.ndim)))
            case Edge.SCENE | Edge.BLANK:
                return self.frame.cut(image, self.motion.offsets)
        assert_never(self.motion.edge)

    def pose(self, grid: Grid, *, wraps: bool = True) -> Pose:
        """How a map moves with the input. Under a roll it ``wraps`` around, unless told otherwise."""
        motion, offsets = self.motion, []
        for number, axis in enumerate(self.spatial):
            is_moved = motion.offsets[axis] and grid.axes[number] is not None
            offset = motion.offsets[axis] / grid.stride(number) if is_moved else Fraction(0)
            # A lone position has no neighbour to be interpolated with.
            offsets.append(Fraction(0) if grid.sides[number] == 1 and abs(offset) < 1 else offset)
        return Pose(self._orientation, tuple(offsets), wraps and self.relation.wraps)

    def following(self, plain: Grid, moved: Grid) -> Expectation:
        plane = [self.spatial.index(axis) for axis in self.frame.turning]
        if not plane or any(moved.axes[number] is None for number in plane):
            return posed(plain, moved, self.pose(plain))
        # Among turns by any angle, a quarter turn is compared in the same disc.
        return posed(plain, moved, self.pose(plain), disc(moved, plane, self.frame.clear_radius))

    def unturned(self, positions: np.ndarray) -> np.ndarray:
        source, signs = self._orientation
        back = tuple(map(source.index, range(len(source))))
        return Orientation(back, tuple(signs[number] for number in back)).of_array(positions)

    @property
    def _orientation(self) -> Orientation:
        """Of the spatial axes alone."""
        source = tuple(self.spatial.index(self.motion.source[axis]) for axis in self.spatial)
        return Orientation(source, tuple(self.motion.signs[axis] for axis in self.spatial))


@dataclass(frozen=True, eq=False)
class FreeTurn(InputChange):
    """A turn by any angle."""

    rotation: Rotation

    @property
    def matrices(self) -> tuple[np.ndarray, ...]:
        return (self.rotation.matrix,)

    def pixels(self, image: np.ndarray) -> np.ndarray:
        return self.frame.turned(image, self.rotation.matrix)

    def following(self, plain: Grid, moved: Grid) -> Expectation:
        plane = [self.spatial.index(axis) for axis in self.rotation.axes]
        if all(plain.sides[number] == 1 for number in plane):
            return posed(plain, moved, Pose.still(len(self.spatial)))
        if any(plain.axes[number] is None for number in plane):
            raise NothingToCompare("the output keeps only one of the axes that turn")
        return turned(plain, moved, plane, self.matrices, self.frame.clear_radius)


class RoundTrip(FreeTurn):
    """A turn and the turn back, which leave nothing but the error of interpolation."""

    is_control = True

    @property
    def matrices(self) -> tuple[np.ndarray, ...]:
        return self.rotation.matrix, self.rotation.matrix.T

    def pixels(self, image: np.ndarray) -> np.ndarray:
        return self.frame.turned(image, self.rotation.matrix, and_back=True)


@dataclass(frozen=True, eq=False)
class Silence(InputChange):
    """Zeros for the input from the ``start`` on, which counts along the axes of the ``cut`` in raster order."""

    cut: Cut
    start: int

    def pixels(self, image: np.ndarray) -> np.ndarray:
        is_past = input_places(self.cut, self.frame.shape) < self.start
        return np.where(is_past, self.frame.cut(image), image.dtype.type(0))

    def following(self, plain: Grid, moved: Grid) -> Expectation:
        settled = _deadlines(self.cut, self.frame.shape, self.spatial, plain) <= self.start
        return posed(plain, moved, Pose.still(len(self.spatial)), settled)


class Swap(InputChange):
    """The same input, for another model."""

    def pixels(self, image: np.ndarray) -> np.ndarray:
        return self.frame.cut(image)

    def following(self, plain: Grid, moved: Grid) -> Expectation:
        return posed(plain, moved, Pose.still(len(self.spatial)))


def changes_of(
    claim: Property, relation: Relation, frame: Frame, spatial: tuple[int, ...], grids: Iterable[Grid]
) -> list[InputChange]:
    """Those that measure a relation with numbers for all its offsets, given the ``grids`` of the plain outputs."""
    match motion := relation.motion:
        case Motion():
            return [Move(relation.name, relation, frame, spatial, motion)]
        case Rotation():
            bare = Relation(relation.element, motion, relation.follows, region=relation.region, stride=relation.stride)
            return [
                FreeTurn(relation.name, relation, frame, spatial, motion),
                RoundTrip(relation.name, bare, frame, spatial, motion),
            ]
        case Cut():
            return [
                Silence(at, relation, frame, spatial, motion, at) for at in _starts(motion, frame.shape, spatial, grids)
            ]
        case OtherModel():
            return [Swap(claim, relation, frame, spatial)]
    assert_never(motion)


def _deadlines(cut: Cut, shape: Shape, spatial: tuple[int, ...], grid: Grid) -> np.ndarray:
    """For each position of a map, the first place in the input that it may not read."""
    index, numbers = np.indices(grid.sides, sparse=True), list(map(spatial.index, cut.axes))
    if any(grid.axes[number] is None for number in numbers):
        raise NothingToCompare("the output has lost the axis of time")
    return last_allowed(cut, shape, [(index[number], grid.stride(number)) for number in numbers]) + 1


def _starts(cut: Cut, shape: Shape, spatial: tuple[int, ...], grids: Iterable[Grid]) -> list[int]:
    """A few places to cut at, each just where some output must stop reading: the first, the last, and some between."""
    deadlines = np.unique(np.concatenate([_deadlines(cut, shape, spatial, grid).ravel() for grid in grids]).clip(0))
    places = deadlines[deadlines < math.prod(shape[axis] for axis in cut.axes)]
    if not len(places):
        raise NothingToCompare("the latency lets every output read the whole input")
    if len(places) > _CUTS:
        shares = [*(np.arange(_CUTS - 1) * _GOLDEN % 1), 1]
        places = np.unique(places[(np.array(shares) * (len(places) - 1)).astype(int)])
    return places.tolist()
