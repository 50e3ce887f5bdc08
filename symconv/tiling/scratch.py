"""Arrays in a temporary folder, for what does not fit in memory."""

import itertools
import math
import os
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from symconv.errors import SymconvError
from symconv.tiling.arrays import Index
from symconv.wording import bytes_text


class FileArray:
    """An array in a file. It is mapped only while it is read or written, so its pages do not pile up in memory.

    ``order`` lists the axes from the one that varies slowest in the file to the fastest.
    """

    def __init__(self, path: Path, shape: tuple[int, ...], dtype: np.dtype, order: Sequence[int]) -> None:
        self.path, self.shape, self.dtype, self._order = path, shape, dtype, order
        with path.open("wb") as file:
            size = file.truncate(math.prod(shape) * dtype.itemsize)
            if hasattr(os, "posix_fallocate"):  # a disk that fills up under a mapping would kill the process
                os.posix_fallocate(file.fileno(), 0, size)

    def __getitem__(self, index: Index) -> np.ndarray:
        return np.array(self._mapped()[index], order="K")

    def __setitem__(self, index: Index, values: np.ndarray) -> None:
        self._mapped()[index] = values

    def _mapped(self) -> np.ndarray:
        mapped = np.memmap(self.path, self.dtype, "r+", shape=tuple(self.shape[axis] for axis in self._order))
        return mapped.transpose(np.argsort(self._order))


class SpilledArray(FileArray):
    """``values`` in a file of ``folder``, which goes away with it. It travels as its values, to a new file."""

    def __init__(self, values: np.ndarray, folder: Path | None) -> None:
        descriptor, name = tempfile.mkstemp(prefix="symconv-", dir=folder)
        weakref.finalize(self, Path(name).unlink, missing_ok=True)
        os.close(descriptor)
        super().__init__(Path(name), values.shape, values.dtype, np.argsort(values.strides)[::-1].tolist())
        self[()], self._folder = values, folder

    def __reduce__(self) -> tuple[object, ...]:
        return SpilledArray, (self[()], self._folder)


class Scratch(ExitStack):
    """A folder that is made when first needed, and goes away on leaving the ``with`` block, also by an error."""

    def __init__(self, parent: str | os.PathLike[str] | None) -> None:
        super().__init__()
        #: The folder that the user gave, if any.
        self.given = None if parent is None else Path(parent).absolute()
        self._parent = self.given or Path(tempfile.gettempdir())
        self._folder: Path | None = None
        self._numbers = itertools.count()

    def require(self, size: int, purpose: str) -> None:
        """Raise unless the disk has room for ``size`` bytes."""
        if not size:
            return
        if not self._parent.is_dir() or not os.access(self._parent, os.W_OK):
            raise SymconvError(f"scratch={str(self._parent)!r} is not a folder that can be written; give one that is.")
        if size > (free := shutil.disk_usage(self._parent).free):
            raise SymconvError(
                f"the run needs {bytes_text(size)} of scratch for {purpose}, but {self._parent} has only "
                f"{bytes_text(free)} free. Give scratch= a folder with that much room."
            )

    def array(self, shape: tuple[int, ...], dtype: np.dtype, order: Sequence[int] | None = None) -> FileArray:
        if self._folder is None:
            self._folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="symconv-", dir=self._parent)))
        return FileArray(self._folder / str(next(self._numbers)), shape, dtype, order or range(len(shape)))
