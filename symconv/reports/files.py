"""Files that are written whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from symconv.errors import SymconvError


def as_path(path: object) -> Path:
    """The ``path`` argument."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise SymconvError(f"path={path!r} is not allowed; give the name of a file.")
    return Path(path).expanduser()


@contextmanager
def written_whole(path: object) -> Iterator[BinaryIO]:
    """A draft beside ``path``, which takes that name only if the block ends well."""
    target = as_path(path).resolve()
    draft = target.parent / f".{uuid.uuid4().hex}.part"
    try:
        try:
            with draft.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.is_file():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise SymconvError(f"path={str(path)!r} cannot be written: {error.strerror}. Choose another.") from error
