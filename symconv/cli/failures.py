"""Any exception as one message."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from symconv.errors import SymconvError

_OPTIONS = (
    "shape|output|inputs|axes|sample_rate|tile|memory|scratch|ndim|interior|margin|seed|dtype|bounds|max_examples|"
    "max_seconds|axis|latency|stride|channels|input_channels|images"
)
# Not inside a call, as in array([1], dtype=int).
_KEYWORD = re.compile(rf"(?<![\w(])({_OPTIONS})=(\([-+*\w, ]+\)|\{{[^{{}}]*\}}|'[^']*'|[-\w]*)(?![-\w']*\))")
_POSITIONAL = re.compile(r"^(model|property|claim)=")
_ENTRY = re.compile(r"'([^']*)': (\([^()]*\)|\.\.\.)")


def explained(error: BaseException) -> str:
    """What went wrong, with the library's keywords written as the command's options."""
    if not isinstance(error, SymconvError):
        return _summary(error)
    return _KEYWORD.sub(_as_option, _POSITIONAL.sub("", str(error)))


def _as_option(keyword: re.Match[str]) -> str:
    option = f"--{keyword[1].replace('_', '-')}"
    if entries := _ENTRY.findall(keyword[2]):
        return " ".join(f"{option} {name}={_compact(value)}" for name, value in entries)
    value = _compact(keyword[2])
    return {"": option, "True": option, "None": f"leaving out {option}"}.get(value, f"{option} {value}")


def _compact(value: str) -> str:
    """A value as it is typed in a shell."""
    if value.startswith("("):
        value = value.strip("(),").replace("None", "?").replace("*", "")
    return value.replace(" ", "")


@contextmanager
def users_code(action: str) -> Iterator[None]:
    """Say that ``action`` failed, and where, if the code inside raises or exits."""
    try:
        yield
    except (Exception, SystemExit) as error:
        lacks_torch = isinstance(error, ModuleNotFoundError) and error.name == "torch"
        way_out = ". Install symconv's 'torch' extra." if lacks_torch else ""
        raise SymconvError(f"{action} failed with {_summary(error)}{way_out}") from error


def _summary(error: BaseException) -> str:
    """The last line of a traceback, and the place that it came from."""
    places = [place for place in traceback.extract_tb(error.__traceback__) if "importlib" not in place.filename]
    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    if places and Path(places[-1].filename).parent != Path(__file__).parent:
        text += f" ({places[-1].filename}, line {places[-1].lineno})"
    return text
