"""Prove what a convolutional model does under shifts, turns and flips, or find an input that shows otherwise."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from symconv.api import *  # noqa: F403
else:
    # NumPy and SymPy load with the first name that is used, so that `symconv --help` answers at once.
    def __getattr__(name: str) -> object:
        if name.isidentifier() and not name.startswith("_") and find_spec(f"symconv.{name}"):
            return import_module(f"symconv.{name}")
        if not name.startswith("_") or name == "__all__":
            api = import_module("symconv.api")
            globals().update({export: getattr(api, export) for export in api.__all__}, __all__=api.__all__)
        if name not in globals():
            raise AttributeError(f"module 'symconv' has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), "strategies", "theorems", "zoo"]
