"""The kinds of array that a plan reads and writes. Their libraries are recognised, never imported."""

import sys
from typing import Any

import numpy as np

from symconv.errors import SymconvError


def is_tensor(array: Any) -> bool:
    return "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor)


def is_module(model: Any) -> bool:
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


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
    if _overlap(out, x):
        raise SymconvError("out shares its data with x, whose pixels later tiles still read; give a separate array.")


def _overlap(a: Any, b: Any) -> bool:
    if is_tensor(a) and is_tensor(b):
        return a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()
    if isinstance(a, np.memmap) and isinstance(b, np.memmap) and a.filename and a.filename == b.filename:
        return a.offset == b.offset
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return np.shares_memory(a, b)
    return a is b or (hasattr(a, "store_path") and a.store_path == getattr(b, "store_path", None))  # Zarr's place


def check_cast(result: np.dtype, out: Any) -> None:
    """Raise if writing to ``out`` would drop the fractions or the imaginary parts of the results."""
    dtype = as_numpy(out.new_empty(0)).dtype if is_tensor(out) else np.dtype(out.dtype)
    if result.kind in "fc" and not np.can_cast(result, dtype, "same_kind"):
        raise SymconvError(f"out has the dtype {dtype}, which cannot hold the model's {result}; give out that dtype.")
