"""The library's exception, and the import of extras."""

from importlib import import_module
from typing import Any


class SymconvError(Exception):
    """Raised for every mistake that symconv detects. The message names the cause and the way out."""


class CannotRun(SymconvError):
    """A model's own runtime refuses it, whatever the input."""


def import_extra(module: str, extra: str) -> Any:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise SymconvError(
            f"this needs {module}, which could not be imported ({error}). "
            f"Install symconv's {extra!r} extra: pip install '.[{extra}]' in a clone of symconv."
        ) from error
