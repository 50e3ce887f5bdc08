"""How a claim carries one output onto the other, and where the two are compared."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from symconv.errors import SymconvError

Shape = tuple[int, ...]
Motion = tuple[tuple[int, ...], tuple[int, ...]]  # for each axis of an array, the axis it comes from and a sign


class NothingToCompare(Exception):
    """The claim covers no position here, or its positions cannot be told. The message says why."""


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


class Alignment:
    """The output turns by ``motion``, then moves by ``offsets``; ``None`` demands equal shapes and moves nothing.

    An offset that is not whole stands for each of its whole neighbours. ``valid`` masks the two outputs.
    """

    def __init__(
        self,
        shapes: tuple[Shape, Shape],
        spatial: tuple[int, ...],
        motion: Motion | None = None,
        offsets: Sequence[Fraction | int] | None = None,
        *,
        wraps: bool = False,
        valid: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        self.spatial, self._motion, self._wraps = spatial, motion, wraps
        self._shape = shapes[1]
        self.source_axes = tuple(range(len(shapes[0]))) if motion is None else motion[0]
        turned = tuple(shapes[0][axis] for axis in self.source_axes)
        self.shapes_agree = offsets is not None or turned == self._shape
        neighbours = [sorted({math.floor(by), math.ceil(by)}) for by in offsets or [0] * len(turned)]
        self.shifts = list(itertools.product(*neighbours))
        self.masks: list[np.ndarray | None] = [None]
        if self.shapes_agree and (valid is not None or offsets is not None):
            first, second = map(np.broadcast_to, valid or (np.array(True),) * 2, shapes)
            self.masks = [self.carried(first, shift) & second for shift in self.shifts]
            if not all(np.any(mask) for mask in self.masks):
                raise NothingToCompare("the two outputs share no position that the claim covers")

    def turned(self, output: np.ndarray) -> np.ndarray:
        if self._motion is None:
            return output
        source, signs = self._motion
        return output.transpose(source)[tuple(slice(None, None, sign) for sign in signs)]

    def carried(self, output: np.ndarray, shift: tuple[int, ...]) -> np.ndarray:
        """The first output, where the claim puts it in the second."""
        if self._wraps:
            return np.roll(output, shift, tuple(range(output.ndim)))
        return placed(self.turned(output), shift, self._shape)

    def source(self, shape: Shape, position: tuple[int, ...]) -> tuple[int, ...]:
        """The position in the first output, of ``shape``, that is carried to ``position``."""
        source = [0] * len(shape)
        for axis, (at, by, origin) in enumerate(zip(position, self.shifts[0], self.source_axes, strict=True)):
            is_reversed = self._motion is not None and self._motion[1][axis] < 0
            source[origin] = (by - at - 1 if is_reversed else at - by) % shape[origin]
        return tuple(source)
