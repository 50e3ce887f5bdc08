"""A file's array as the model sees it, a piece at a time."""

import math

import numpy as np

from symconv.cli.running.layouts import Order
from symconv.errors import SymconvError
from symconv.tiling.aliasing import Unshared
from symconv.tiling.arrays import Array, Index


class Arranged(Unshared):
    """``wrapped`` with its axes in ``order``, and values of ``dtype``, which ``scale`` multiplies on their way.

    Those that are written are rounded and clipped if the file holds integers. It keeps count of what it was given.
    """

    def __init__(self, wrapped: Array, order: Order, dtype: np.dtype, scale: float) -> None:
        self.wrapped, self.dtype, self._order, self._scale = wrapped, dtype, order, scale
        self.shape = tuple(1 if axis is None else wrapped.shape[axis] for axis in order)
        self._file_axes = [axis for axis in order if axis is not None]
        self.least, self.greatest, self.clipped = math.inf, -math.inf, 0

    def _in_file(self, index: Index) -> Index:
        """An axis of the file that the model's array lacks has the size 1, and is taken whole."""
        slices = dict(zip(self._order, index, strict=False))
        return tuple(slices.get(axis, slice(None)) for axis in range(len(self.wrapped.shape)))

    def _sizes(self, index: Index) -> list[int]:
        return [len(range(size)[index[axis]]) if axis < len(index) else size for axis, size in enumerate(self.shape)]

    def __getitem__(self, index: Index) -> np.ndarray:
        part = np.moveaxis(np.asarray(self.wrapped[self._in_file(index)]), self._file_axes, range(len(self._file_axes)))
        part = part.reshape(self._sizes(index))
        return (part if self._scale == 1 else part * np.float64(self._scale)).astype(self.dtype)

    def __setitem__(self, index: Index, values: np.ndarray) -> None:
        values = values if self._scale == 1 else values * np.float64(self._scale)
        self.least = float(np.fmin(self.least, np.fmin.reduce(values, None)))
        self.greatest = float(np.fmax(self.greatest, np.fmax.reduce(values, None)))
        sizes = [size for size, axis in zip(self._sizes(index), self._order, strict=True) if axis is not None]
        self.wrapped[self._in_file(index)] = self._cast(values).reshape(sizes).transpose(np.argsort(self._file_axes))

    def _cast(self, values: np.ndarray) -> np.ndarray:
        dtype = np.dtype(self.wrapped.dtype)
        if dtype.kind in "iu" and not np.can_cast(values.dtype, dtype):
            if np.isnan(values).any():
                raise SymconvError(f"the output has a NaN, which {dtype} cannot hold; write it as --dtype float32.")
            whole, limits = np.rint(values, dtype=float), np.iinfo(dtype)
            values = np.clip(whole, limits.min, np.nextafter(limits.max + 1.0, 0))
            self.clipped += int(np.count_nonzero(np.floor(values) != whole))
        try:
            with np.errstate(over="raise"):
                return values.astype(dtype)
        except FloatingPointError:
            raise SymconvError(f"the output is too large for {dtype}; give a wider --dtype.") from None
