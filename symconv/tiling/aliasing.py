"""Whether writing to one array can change another. The answer is "no" only where that is certain."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from symconv.tiling.arrays import Array, is_instance, is_tensor

#: Where an array's values live: addresses that nothing else maps, a file or folder, or who knows.
Home = range | Path | None


class Unshared:
    """An array of symconv's own, which shares its values with no other array of a run."""


def are_separate(a: Array, b: Array) -> bool:
    """Whether no write to ``a`` can show in ``b``. A Dask array or a wrapper may read anything, so it never is."""
    if isinstance(a, Unshared):
        return True
    match _home(a), _home(b):
        case range() as first, range() as second:
            return first.stop <= second.start or second.stop <= first.start
        case Path() as first, Path() as second:
            return not (first.is_relative_to(second) or second.is_relative_to(first) or first.samefile(second))
        case first, second:
            return first is not None and second is not None


def _home(array: Any) -> Home:
    if isinstance(array, np.ndarray):
        while isinstance(array.base, np.ndarray):
            array = array.base
        if array.flags.owndata:
            return range(array.ctypes.data, array.ctypes.data + array.nbytes)
        return _existing(array.filename) if isinstance(array, np.memmap) else None
    if is_tensor(array):
        # PyTorch can grow only the storage that it allocated itself.
        storage = array.untyped_storage()
        is_own = storage.resizable() and not (array.is_cpu and storage.is_shared())
        return range(storage.data_ptr(), storage.data_ptr() + storage.nbytes()) if is_own else None
    if is_instance(array, "zarr", "Array"):
        root = getattr(array.store, "root", None)  # of a store on a local disk
        return _existing(root / array.path) if isinstance(root, Path) else None
    if is_instance(array, "h5py", "Dataset"):
        is_plain = array.file.driver == "sec2" and not (array.is_virtual or array.external)
        return _existing(array.file.filename) if is_plain else None
    return None


def _existing(path: str | os.PathLike[str] | None) -> Path | None:
    return Path(path).resolve() if path and os.path.exists(path) else None
