"""Reads from a file long after it was opened, but never from another that has taken its place."""

import hashlib
import os
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from typing import NamedTuple


class _Stamp(NamedTuple):
    """What the file system says of one state of a file. No program can set ``changed`` back."""

    size: int
    modified: int
    changed: int

    @classmethod
    def of(cls, status: os.stat_result) -> "_Stamp":
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


class OpenedFile:
    """A file as it is now. A pickled copy also accepts the same bytes at the same path, as on another machine."""

    def __init__(self, path: Path) -> None:
        self.path, self._stamp = path, _Stamp.of(path.stat())
        self._digest: bytes | None = None

    @property
    def size(self) -> int:
        return self._stamp.size

    def read(self, span: range) -> bytes:
        """Raises ``OSError`` if the file has changed."""
        with self.path.open("rb") as file:
            file.seek(span.start)
            data = file.read(len(span))
            self._refuse_changes(file)
        return data

    def _refuse_changes(self, file: BufferedReader) -> None:
        stamp = _Stamp.of(os.fstat(file.fileno()))
        if stamp != self._stamp:
            if self._digest is None or self._digest != _digest(file):
                raise OSError("the file has changed since it was opened")
            self._stamp = stamp

    def __getstate__(self) -> dict[str, object]:
        if self._digest is None:
            # A change is the error of whoever reads, not of whoever pickles.
            with suppress(OSError), self.path.open("rb") as file:
                digest = _digest(file)
                self._refuse_changes(file)
                self._digest = digest
        return vars(self)


def _digest(file: BufferedReader) -> bytes:
    file.seek(0)
    return hashlib.file_digest(file, "sha256").digest()
