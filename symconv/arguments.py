"""Normalises the numbers and names that users pass, with errors that say what was wrong."""

import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from fractions import Fraction
from numbers import Integral
from typing import Any, TypeAlias, TypeGuard

import numpy as np
import sympy as sp

from symconv import limits
from symconv.errors import SymconvError
from symconv.sizes import Size

Whole: TypeAlias = int | sp.Expr  # an expression stands for a whole number; so may a Size, which computes like an int


def whole(value: object, name: str, *, least: int | None = None, symbolic: bool = False) -> Whole:
    """``value`` as an int, or as an integer-valued SymPy expression if ``symbolic`` allows one."""
    wanted = "a whole number" + ("" if least is None else f" of at least {least}")
    if isinstance(value, Integral) and not isinstance(value, bool):
        if least is None or int(value) >= least:
            return int(value)
    elif symbolic and isinstance(value, sp.Expr) and value.free_symbols:
        if value.is_integer and (least is None or (value - least).is_negative is not True):
            return value
        wanted += ": declare symbols with sympy.symbols(..., integer=True)"
    raise SymconvError(f"{name}={value!r} is not allowed; use {wanted}.")


def is_sequence(value: object) -> TypeGuard[Sequence[Any]]:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence | sp.Tuple) and not isinstance(value, str)


def wholes(
    value: object, name: str, ndim: int | None = None, *, least: int | None = None, symbolic: bool = False
) -> tuple[Whole, ...]:
    """One whole number for each axis. A lone number stands for all ``ndim`` axes, or for one if that is unknown."""
    entries = tuple(value) if is_sequence(value) else (value,) * (ndim or 1)
    if not entries or (ndim is not None and len(entries) != ndim):
        raise SymconvError(f"{name}={value!r} has {len(entries)} entries; give one for each of {ndim or 'the'} axes.")
    try:
        return tuple(whole(entry, "each entry", least=least, symbolic=symbolic) for entry in entries)
    except SymconvError as error:
        raise SymconvError(f"{name}={value!r} is not allowed; {str(error).partition('; ')[2]}") from None


def array_shape(shape: Any, *, symbolic: bool = False) -> tuple[Whole, ...]:
    """The ``shape`` argument of a verb."""
    if getattr(shape, "ndim", 1) > 1:
        raise SymconvError(f"shape is an array; give its shape instead, {tuple(shape.shape)}.")
    if is_sequence(shape) and any(side is None for side in shape):
        raise SymconvError(
            f"shape={shape!r} leaves a side open, but this needs a number for each. Open sides are for prove, check, "
            "search, analyze, expression and residual."
        )
    sizes = wholes(shape, "shape", least=1, symbolic=symbolic)
    limits.refuse_above(limits.SPATIAL_AXES + 2, len(sizes), "the number of axes in shape", "Merge or drop axes.")
    for size in sizes:
        if isinstance(size, int):
            limits.refuse_above(limits.SIDE, size, "a side of shape", "Use a smaller one.")
    return sizes


def byte_count(value: object, name: str) -> int:
    """A number of bytes, given as such or as text like "500MB" or "1.5 GiB"."""
    found = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d\d?)?) *(?:([kmgt])(i?))?b?", str(value).strip().lower())
    if found:
        number, prefix, binary = found.groups()
        if count := int(Fraction(number) * (1024 if binary else 1000) ** " kmgt".index(prefix or " ")):
            return count
    raise SymconvError(f"{name}={value!r} is not allowed; use a number of bytes, or text such as '500MB' or '2GiB'.")


def one_of(value: object, name: str, options: Iterable[str]) -> str:
    """``value``, if it is among ``options``."""
    options = list(options)
    if isinstance(value, str) and value in options:
        return value
    close = get_close_matches(str(value).lower(), options, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise SymconvError(f"{name}={value!r} is unknown; use one of {', '.join(map(repr, options))}.{hint}")


def set_fields(instance: object, **fields: object) -> None:
    """Store normalised arguments on a frozen dataclass."""
    for name, value in fields.items():
        object.__setattr__(instance, name, value)


def shape_text(shape: Iterable[object]) -> str:
    """A shape as people write it: 1x3x224x224, or with the name of each input if there are several."""
    if isinstance(shape, Mapping):
        return ", ".join(f"{name} {shape_text(own)}" for name, own in shape.items())
    sides = list(shape)
    if any(isinstance(side, Size | sp.Expr) and not str(side).isdecimal() for side in sides):
        return f"({', '.join(map(str, sides))})"
    return "x".join("?" if side is None else str(side) for side in sides)
