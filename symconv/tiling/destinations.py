"""Where a run puts an output, piece by piece."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from symconv import limits
from symconv.errors import SymconvError
from symconv.tiling import arrays
from symconv.tiling.aliasing import are_separate
from symconv.tiling.arrays import Array, Index
from symconv.tiling.scratch import Scratch

_MOST_HELD_BYTES = 2**20  # of an output that is held back in memory; a larger one waits in a scratch file


class NewArray:
    """A NumPy array that is made for the output, in the dtype of its pieces. So many bytes of it are ``filled``."""

    scratch_bytes = 0
    is_chunked = False

    def __init__(self, shape: tuple[int, ...]) -> None:
        limits.refuse_above(limits.ARRAY_VALUES, math.prod(shape), "the output's size", "Give out=, or a Dask array.")
        self._shape, self.filled = shape, 0
        self._array: np.ndarray | None = None

    def write(self, index: Index, values: np.ndarray) -> None:
        self.part(index, values.dtype)[...] = values

    def part(self, index: Index, dtype: np.dtype) -> np.ndarray:
        """A view to write values of ``dtype`` into."""
        if self._array is None:
            self._array = np.empty(self._shape, dtype)
        # Layers turn to Python's integers in those pieces where int64 would overflow.
        self._array = self._array.astype(np.result_type(self._array, dtype), copy=False)
        part = self._array[index] if index else self._array
        self.filled += part.nbytes
        return part

    def finish(self) -> np.ndarray:
        assert self._array is not None
        return self._array


class GivenArray:
    """The user's ``out``, which is separate from every input."""

    scratch_bytes = 0

    def __init__(self, out: Array, name: str) -> None:
        self._out, self._name, self.is_chunked = out, name, arrays.is_chunked(out)

    def write(self, index: Index, values: np.ndarray) -> None:
        arrays.write(self._out, index, _cast(values, arrays.dtype_of(self._out), self._name))

    def finish(self) -> Array:
        return self._out


class HeldBack:
    """The user's ``out``, which an input may be reading from. It is written only after the last read."""

    def __init__(self, out: Array, name: str, scratch: Scratch) -> None:
        self._out, self._name, self._scratch, self._dtype = out, name, scratch, arrays.dtype_of(out)
        size = math.prod(out.shape) * self._dtype.itemsize
        self.scratch_bytes = size if size > _MOST_HELD_BYTES and not self._dtype.hasobject else 0
        self.is_chunked = arrays.is_chunked(out)
        self._held: Array | None = None
        self._written: list[Index] = []

    def write(self, index: Index, values: np.ndarray) -> None:
        if self._held is None:
            make = self._scratch.array if self.scratch_bytes else np.empty
            self._held = make(tuple(self._out.shape), self._dtype)
        self._held[index] = _cast(values, self._dtype, self._name)
        self._written.append(index)

    def finish(self) -> Array:
        assert self._held is not None
        for index in self._written:
            arrays.write(self._out, index, self._held[index])
        return self._out


Destination = NewArray | GivenArray | HeldBack


def destination(
    out: Any, output: str, shape: tuple[int, ...], inputs: Iterable[Array], scratch: Scratch
) -> Destination:
    """Where an output of ``shape`` goes, if the user gave ``out``, or ``None``, for the one named ``output``."""
    name = f"out[{output!r}]" if output else "out"
    if out is None:
        return NewArray(shape)
    if not hasattr(out, "__setitem__") or not hasattr(out, "shape") or arrays.is_dask(out):
        raise SymconvError(
            f"{name} is of type {type(out).__name__}; give an array to write to, such as a memory map or a Zarr array, "
            f"of the shape {shape}."
        )
    if tuple(out.shape) != shape:
        raise SymconvError(f"{name} has the shape {tuple(out.shape)}; give one of plan.output_shape, which is {shape}.")
    if _is_read_only(out):
        raise SymconvError(f"{name} is read-only; open it for writing, as with mode='r+'.")
    if arrays.is_tensor(out) and out.requires_grad:
        raise SymconvError(f"{name} requires gradients, which tiles do not carry; give {name}.detach().")
    return GivenArray(out, name) if all(are_separate(out, x) for x in inputs) else HeldBack(out, name, scratch)


def _is_read_only(out: Any) -> bool:
    if isinstance(out, np.ndarray):
        return not out.flags.writeable
    return bool(out.file.mode == "r" if arrays.is_instance(out, "h5py", "Dataset") else getattr(out, "read_only", 0))


def _cast(values: np.ndarray, dtype: np.dtype, name: str) -> np.ndarray:
    """``values`` in ``dtype``. Raises if that would drop fractions or imaginary parts, wrap around or overflow."""
    if values.dtype == dtype:
        return values
    if values.dtype.kind not in "fc" or np.can_cast(values.dtype, dtype, "same_kind"):
        try:
            with np.errstate(over="raise"):
                cast = values.astype(dtype)
        except (FloatingPointError, OverflowError):
            pass
        else:
            if dtype.kind not in "biu" or np.array_equal(cast, values):
                return cast
    raise SymconvError(
        f"{name} has the dtype {dtype}, which cannot hold the model's values; give it the dtype {values.dtype}."
    )
