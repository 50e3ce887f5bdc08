"""The kinds of array that a plan reads and writes. Their libraries are recognised, never imported."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, Protocol, TypeGuard

import numpy as np

from symconv.errors import SymconvError

if TYPE_CHECKING:
    import dask.array
    import torch

Index = tuple[slice, ...]


class Array(Protocol):
    """What is read and written by slices: a NumPy, Zarr, HDF5, xarray or Dask array, or a tensor."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> Any: ...

    def __getitem__(self, index: Any) -> Any: ...

    def __setitem__(self, index: Any, values: Any) -> None: ...


def is_instance(array: object, library: str, name: str) -> bool:
    return library in sys.modules and isinstance(array, getattr(sys.modules[library], name))


def is_tensor(array: object) -> TypeGuard[torch.Tensor]:
    return is_instance(array, "torch", "Tensor")


def is_dask(array: object) -> TypeGuard[dask.array.Array]:
    return is_instance(array, "dask.array", "Array")


def is_chunked(array: object) -> bool:
    """Whether a small part of it may cost as much to read or write as a large one."""
    return not (isinstance(array, np.ndarray) or is_tensor(array))


def as_array(x: Any, name: str, shape: tuple[int, ...]) -> Array:
    """The user's input, which must be numbers of the planned ``shape``. Nothing is read from it."""
    if not hasattr(x, "shape"):
        try:
            x = np.asarray(x)
        except (ValueError, TypeError, RuntimeError) as error:
            raise SymconvError(f"{name} is not an array ({error}). Give one of the shape {shape}.") from error
    if tuple(x.shape) != shape:
        raise SymconvError(
            f"{name} has the shape {tuple(x.shape)}, but the plan is for {shape}. "
            "Give an array of that shape, or call plan_tiles for this one."
        )
    if dtype_of(x).kind not in "biufO":
        raise SymconvError(f"{name} has the dtype {x.dtype}; give an array of real numbers.")
    array: Array = x
    return array


def dtype_of(array: Array) -> np.dtype:
    """The dtype of what :func:`read` gives."""
    return _from_tensor(array.new_empty(0, device="cpu")).dtype if is_tensor(array) else np.dtype(array.dtype)


def read(array: Array, index: Index) -> np.ndarray:
    """A part of an array, in memory. It may be a view, so it is not for writing."""
    part = array[index]
    if is_tensor(part):
        return _from_tensor(part)
    return np.asarray(part.compute() if is_dask(part) else part)


def write(array: Array, index: Index, values: np.ndarray) -> None:
    array[index] = as_tensor(values, like=array) if is_tensor(array) else values


def as_tensor(array: np.ndarray, *, like: torch.Tensor) -> torch.Tensor:
    tensor: torch.Tensor = sys.modules["torch"].as_tensor(
        np.require(array, requirements=["C", "W"]), device=like.device
    )
    return tensor


def _from_tensor(tensor: torch.Tensor) -> np.ndarray:
    # A copy, since NumPy's view would mark the user's storage as one that cannot grow.
    torch = sys.modules["torch"]
    dtype = torch.float32 if tensor.dtype == torch.bfloat16 else tensor.dtype
    array: np.ndarray = tensor.detach().to("cpu", dtype, copy=True).numpy(force=True)
    return array
