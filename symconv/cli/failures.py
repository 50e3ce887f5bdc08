"""Any exception as one message."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from symconv.errors import SymconvError

_KEYWORD = re.compile(r"(?<![\w(])(shape|output|tile|ndim|margin|seed|bounds|max_examples|max_seconds)=(?=([\w('-])?)")


def explained(error: BaseException) -> str:
    """What went wrong, with the library's keywords written as the command's options."""
    if isinstance(error, SymconvError):
        text = str(error).replace("shape=None is not allowed", "--shape is missing")
        return _KEYWORD.sub(lambda found: f"--{found[1].replace('_', '-')}{' ' if found[2] else ''}", text)
    return _summary(error)


@contextmanager
def users_code(action: str) -> Iterator[None]:
    """Say that ``action`` failed, and where, if the code inside raises or exits."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise SymconvError(f"{action} failed with {_summary(error)}") from error


def _summary(error: BaseException) -> str:
    """The last line of a traceback, and the place that it came from."""
    places = [place for place in traceback.extract_tb(error.__traceback__) if "importlib" not in place.filename]
    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    if places and Path(places[-1].filename).parent != Path(__file__).parent:
        text += f" ({places[-1].filename}, line {places[-1].lineno})"
    return text
