"""The kinds of array that a plan reads and writes. Their libraries are recognised, never imported."""

import os
import sys
from typing import Any

import numpy as np

from symconv.errors import SymconvError


def is_tensor(array: Any) -> bool:
    return "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor)


def is_dask(array: Any) -> bool:
    return "dask.array" in sys.modules and isinstance(array, sys.modules["dask.array"].Array)


def as_numpy(tile: Any) -> np.ndarray:
    """A tile in memory, as a plain array."""
    if is_tensor(tile):
        return (tile.float() if tile.dtype == sys.modules["torch"].bfloat16 else tile).numpy(force=True)
    return np.asarray(tile)


def as_tensor(array: np.ndarray, like: Any) -> Any:
    return sys.modules["torch"].as_tensor(array, device=like.device)


def check_out(out: Any, x: Any, shape: tuple[int, ...]) -> None:
    """Raise unless results of ``shape`` can be written to ``out`` while ``x`` is still being read."""
    if not hasattr(out, "__setitem__") or not hasattr(out, "shape") or is_dask(out):
        raise SymconvError(
            f"out is of type {type(out).__name__}; give an array to write to, such as a memory map or a Zarr array, "
            f"of the shape {shape}."
        )
    if tuple(out.shape) != shape:
        raise SymconvError(f"out has the shape {tuple(out.shape)}; give one of plan.output_shape, which is {shape}.")
    if isinstance(out, np.ndarray) and not out.flags.writeable:
        raise SymconvError("out is read-only; open it for writing, as with mode='r+'.")
    if is_tensor(out) and out.requires_grad:
        raise SymconvError("out requires gradients, which tiles do not carry; give out.detach().")
    if any(_overlap(_in_memory(out), _in_memory(source)) for source in _sources(x)):
        raise SymconvError("out shares its data with x, whose pixels later tiles still read; give a separate array.")


def _sources(x: Any) -> list[Any]:
    """The arrays that ``x`` is read from."""
    if not is_dask(x):
        return [x]
    return [value for name, layer in x.dask.layers.items() if name.startswith("original-") for value in layer.values()]


def _in_memory(array: Any) -> Any:
    """A tensor on the CPU as a NumPy array of the same memory."""
    if not is_tensor(array) or not array.is_cpu:
        return array
    torch = sys.modules["torch"]
    return (array.view(torch.int16) if array.dtype == torch.bfloat16 else array).numpy(force=True)


def _overlap(a: Any, b: Any) -> bool:
    if is_tensor(a) and is_tensor(b):
        return a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        first, second = _mapping(a), _mapping(b)
        if first is None or second is None or first is second:
            return np.shares_memory(a, b)
        same_file = os.path.realpath(str(first.filename)) == os.path.realpath(str(second.filename))
        return same_file and -first.nbytes < first.offset - second.offset < second.nbytes
    if hasattr(a, "store_path") and hasattr(b, "store_path"):
        return _zarr_place(a) == _zarr_place(b)
    return a is b or (hasattr(a, "id") and a.id == getattr(b, "id", None))  # HDF5's


def _zarr_place(array: Any) -> str:
    """Its folder, which Zarr's own store calls ``root`` and the one that Dask opens ``path``."""
    folder = getattr(array.store, "root", None) or getattr(array.store, "path", array.store)
    return os.path.realpath(os.path.join(str(folder), array.path))


def _mapping(array: np.ndarray) -> np.memmap | None:
    """The map of a named file that ``array`` is a view of."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array if isinstance(array, np.memmap) and array.filename else None


def check_cast(values: np.ndarray, out: Any) -> None:
    """Raise if writing to ``out`` would drop fractions or imaginary parts, or wrap whole numbers around."""
    dtype = as_numpy(out.new_empty(0)).dtype if is_tensor(out) else np.dtype(out.dtype)
    if values.dtype.kind in "fc":
        fits = np.can_cast(values.dtype, dtype, "same_kind")
    else:
        fits = dtype.kind not in "biu" or values.dtype == object or np.array_equal(values.astype(dtype), values)
    if not fits:
        raise SymconvError(
            f"out has the dtype {dtype}, which cannot hold the model's {values.dtype}; give out that dtype."
        )
