"""Plain data, as JSON can hold it."""

import math
from collections.abc import Mapping
from fractions import Fraction
from numbers import Integral

import numpy as np


def fields(record: object, *names: str) -> dict[str, object]:
    """Those attributes of ``record``, as plain data."""
    return {name: plain(getattr(record, name)) for name in names}


def plain(value: object) -> object:
    """What JSON has no form for, such as a symbol or an infinity, becomes text."""
    match value:
        case None | bool():
            return value
        case Integral() | Fraction(denominator=1):
            return int(value)
        case float() | np.floating() | Fraction():
            return float(value) if math.isfinite(value) else str(value)
        case complex() | np.complexfloating():
            return {"real": plain(value.real), "imag": plain(value.imag)}
        case slice():
            return [value.start, value.stop]
        case np.ndarray() | np.bool_():
            is_plain = value.dtype.kind in "biuf" and value.itemsize <= 8 and np.isfinite(value).all()
            return value.tolist() if is_plain else plain(value.tolist())
        case Mapping():
            return {str(key): plain(item) for key, item in value.items()}
        case tuple() | list():
            return [plain(item) for item in value]
    return str(value)
