"""The frame that the model sees of an image. Both runs are cut from the image, so nothing is made up."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symconv.arguments import shape_text
from symconv.counterexamples.judge.arrays import Shape
from symconv.counterexamples.judge.comparison import as_inexact
from symconv.counterexamples.judge.experiments.rotation import bilinear
from symconv.errors import SymconvError

_FADE = 3  # pixels over which a disc falls to zero, so that its edge can be interpolated


def slides(offsets: Sequence[Sequence[int]], ndim: int) -> list[range]:
    """Along each axis, from the least to the greatest of some shifts and the plain run's."""
    return [range(min(steps), max(steps)) for steps in zip((0,) * ndim, *offsets, strict=True)]


def sources(matrix: np.ndarray, sides: Sequence[int], centre: np.ndarray, strides: np.ndarray | int = 1) -> np.ndarray:
    """Where each pixel of a turned plane of ``sides`` comes from, if its middle comes from ``centre``: (2, pixels)."""
    places = np.indices(sides).reshape(2, -1).T - middle(sides)
    return ((places * strides) @ matrix / strides + centre).T


def middle(sides: Sequence[int]) -> np.ndarray:
    return (np.array(sides) - 1) / 2


def sampled(array: np.ndarray, axes: Sequence[int], places: np.ndarray, sides: Sequence[int]) -> np.ndarray:
    """``array`` at ``places`` in the plane of two ``axes``, which then have ``sides``."""
    planes = bilinear(np.moveaxis(as_inexact(array), axes, (-2, -1)), places)
    return np.moveaxis(planes.reshape(*planes.shape[:-1], *sides), (-2, -1), axes)


def radii(sides: Sequence[int], axes: Sequence[int], strides: Sequence[float] = (1, 1)) -> np.ndarray:
    """The distance of each position from the middle, in the plane of two ``axes``."""
    index = np.indices(sides, sparse=True)
    return np.hypot(*((index[axis] - (sides[axis] - 1) / 2) * s for axis, s in zip(axes, strides, strict=True)))


@dataclass(frozen=True)
class Frame:
    """The plain input: the part of an image that has ``shape`` and begins at ``start``.

    If it is to turn in the plane of ``turning``, it is blank wherever a turn would take it out of the image.
    """

    image_shape: Shape
    shape: Shape
    start: Shape
    turning: tuple[int, ...] = ()

    @classmethod
    def centred(cls, image_shape: Shape, shape: Shape, moves: Sequence[range], turning: tuple[int, ...] = ()) -> Frame:
        """With room around it for the ``moves`` along each axis."""
        needed = tuple(side + len(move) for side, move in zip(shape, moves, strict=True))
        if any(need > side for need, side in zip(needed, image_shape, strict=True)):
            shift = "" if needed == shape else f" and the shift, which need {shape_text(needed)}"
            raise SymconvError(
                f"an image of {shape_text(image_shape)} is too small for a frame of {shape_text(shape)}{shift}. "
                "Give larger images, or a smaller frame as shape=."
            )
        start = ((side - need) // 2 + move.stop for side, need, move in zip(image_shape, needed, moves, strict=True))
        return cls(image_shape, shape, tuple(start), turning)

    def cut(self, image: np.ndarray, offsets: Sequence[int] = ()) -> np.ndarray:
        """What it shows once the content has shifted by ``offsets``."""
        start = [at - by for at, by in zip(self.start, offsets, strict=True)] if offsets else self.start
        part = image[tuple(slice(at, at + side) for at, side in zip(start, self.shape, strict=True))]
        return part if self._disc is None else self._faded(part, image.dtype)

    def turned(self, image: np.ndarray, matrix: np.ndarray, *, and_back: bool = False) -> np.ndarray:
        """What it shows once the content has turned about its middle."""
        turned, centre = image, self._centre
        if and_back:
            sides = [side + 2 * math.ceil(self._corner - side / 2 + 2) for side in self._sides]
            turned = sampled(image, self.turning, sources(matrix, sides, centre), sides)
            matrix, centre = matrix.T, middle(sides)
        turned = sampled(turned, self.turning, sources(matrix, self._sides, centre), self._sides)
        runs = zip(self.start, self.shape, strict=True)
        others = (slice(None) if k in self.turning else slice(at, at + n) for k, (at, n) in enumerate(runs))
        return self._faded(turned[tuple(others)], image.dtype)

    @property
    def clear_radius(self) -> float:
        """Of the largest disc in which it shows the image as it is."""
        inscribed = (min(self._sides) - 1) / 2
        return inscribed if self._disc is None else min(inscribed, self._room - self._fade)

    @property
    def _sides(self) -> list[int]:
        return [self.shape[axis] for axis in self.turning]

    @property
    def _centre(self) -> np.ndarray:
        return middle(self._sides) + [self.start[axis] for axis in self.turning]

    @property
    def _corner(self) -> float:
        return math.hypot(*middle(self._sides))

    @property
    def _room(self) -> float:
        """From its middle to the nearest edge of the image."""
        last = np.array([self.image_shape[axis] - 1 for axis in self.turning])
        return float(np.minimum(self._centre, last - self._centre).min())

    @property
    def _fade(self) -> float:
        return min(_FADE, self._room / 4)

    @cached_property
    def _disc(self) -> np.ndarray | None:
        if not self.turning or self._corner <= self._room:
            return None
        if self._room < _FADE:
            raise SymconvError(f"an image of {shape_text(self.image_shape)} is too small to turn; give larger images.")
        return np.sin(np.pi / 2 * np.clip((self._room - radii(self.shape, self.turning)) / self._fade, 0, 1)) ** 2

    def _faded(self, part: np.ndarray, dtype: np.dtype) -> np.ndarray:
        faded = part if self._disc is None else part * self._disc
        return (faded if dtype.kind in "fc" else np.rint(faded)).astype(dtype, copy=False)
