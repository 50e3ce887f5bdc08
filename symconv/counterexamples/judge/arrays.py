"""Moves the pixels and the channels of arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symconv.errors import SymconvError

Shape = tuple[int, ...]
Pair = tuple[np.ndarray, np.ndarray]  # for the plain run and for the moved one


class Orientation(NamedTuple):
    """A flip or turn of an array: axis j of the result is axis ``source[j]``, reversed if ``signs[j]`` is -1."""

    source: tuple[int, ...]
    signs: tuple[int, ...]

    @classmethod
    def upright(cls, ndim: int) -> Orientation:
        return cls(tuple(range(ndim)), (1,) * ndim)

    def of_array(self, array: np.ndarray) -> np.ndarray:
        return np.asarray(array.transpose(self.source)[tuple(slice(None, None, sign) for sign in self.signs)])

    def then(self, other: Orientation) -> Orientation:
        """This one, followed by ``other``."""
        signs = tuple(self.signs[axis] * sign for axis, sign in zip(*other, strict=True))
        return Orientation(other.of_shape(self.source), signs)

    def of_shape(self, shape: Shape) -> Shape:
        return tuple(shape[axis] for axis in self.source)


def placed(array: np.ndarray, offsets: Sequence[int], shape: Shape, fill: float = 0) -> np.ndarray:
    """An array of ``shape`` in which ``result[p] = array[p - offset]``, and ``fill`` where there is no such entry."""
    if array.shape == shape and not any(offsets):
        return array
    result = np.full(shape, fill, array.dtype)
    runs = [(max(by, 0), min(n + by, new), by) for by, n, new in zip(offsets, array.shape, shape, strict=True)]
    if all(start < stop for start, stop, _ in runs):
        result[tuple(slice(a, b) for a, b, _ in runs)] = array[tuple(slice(a - by, b - by) for a, b, by in runs)]
    return result


def channel_rows(array: np.ndarray, spatial: Sequence[int]) -> np.ndarray:
    """The array as (channels, positions)."""
    moved = np.moveaxis(array, spatial, range(-len(spatial), 0))
    return moved.reshape(math.prod(moved.shape[: array.ndim - len(spatial)]), -1)


def from_channel_rows(rows: np.ndarray, shape: Shape, spatial: Sequence[int]) -> np.ndarray:
    sides = [n for axis, n in enumerate(shape) if axis not in spatial] + [shape[axis] for axis in spatial]
    return np.moveaxis(rows.reshape(sides), range(-len(spatial), 0), spatial)


def mixed(array: np.ndarray, matrix: np.ndarray, spatial: Sequence[int], name: str) -> np.ndarray:
    """``array`` with ``matrix`` applied to its channels. ``name`` is the argument that gave the matrix."""
    rows = channel_rows(array, spatial)
    if len(rows) % len(matrix) or len(matrix) not in (len(rows), *_channel_sides(array.shape, spatial)[-1:]):
        raise SymconvError(
            f"{name} acts on {len(matrix)} channels, but an array of shape {array.shape} with the spatial axes "
            f"{tuple(spatial)} has {len(rows)}. Give a matrix of that size, or name the spatial axes with axes=."
        )
    batches = rows.reshape(-1, len(matrix), rows.shape[1])
    # Zeros in the matrix are skipped, so that they spread no NaN.
    result = [(row[row != 0, None] * batches[:, row != 0]).sum(1) for row in matrix]
    return from_channel_rows(np.stack(result, 1), array.shape, spatial)


def _channel_sides(shape: Shape, spatial: Sequence[int]) -> list[int]:
    return [n for axis, n in enumerate(shape) if axis not in spatial]
