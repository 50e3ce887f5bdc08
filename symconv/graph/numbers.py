"""Keeps integers and rationals exact between NumPy and SymPy."""

from collections.abc import Sequence
from fractions import Fraction
from numbers import Complex, Integral, Rational, Real
from typing import TypeAlias

import numpy as np
import sympy as sp

from symconv.errors import SymconvError

Number: TypeAlias = complex | Fraction | np.generic | sp.Expr

LARGEST_SAFE_INTEGER = 2**62


def exact(number: Number) -> sp.Expr:
    """A number as SymPy's, without rounding: a float becomes the rational that it is."""
    if isinstance(number, sp.Basic):
        return number.xreplace({value: sp.Rational(value) for value in number.atoms(sp.Float)})
    if isinstance(number, np.generic):
        number = number.item()
    if isinstance(number, complex):
        return exact(number.real) + sp.I * exact(number.imag)
    if isinstance(number, float) and not np.isfinite(number):
        return sp.sympify(number)
    return sp.Rational(*Fraction(number).as_integer_ratio())


def largest(terms: Sequence[sp.Expr]) -> sp.Expr:
    """``sympy.Max``, without its slow search for terms that others dominate."""
    numbers = [term for term in terms if term.is_number]
    kept = {term for term in terms if not term.is_number}
    if numbers and (not kept or sp.Max(*numbers) != -sp.oo):
        kept.add(sp.Max(*numbers))
    return sp.Max(*kept, evaluate=False) if len(kept) > 1 else kept.pop()


def _python_number(entry: object) -> Number:
    if isinstance(entry, Integral | np.bool_):
        return int(entry)
    if isinstance(entry, Fraction) and type(entry.numerator) is type(entry.denominator) is int:
        return entry if entry.denominator > 1 else entry.numerator  # reducing it again is quadratic in its digits
    if isinstance(entry, Rational):
        numerator, denominator = int(entry.numerator), int(entry.denominator)
        return numerator if denominator == 1 else Fraction(numerator, denominator)
    if isinstance(entry, Complex | sp.Expr):
        return entry
    raise TypeError(f"{entry!r} is not a number")


def _rounded(number: sp.Expr) -> float | complex:
    is_real = number.is_extended_real if isinstance(number, sp.Expr) else isinstance(number, Real)
    return float(number) if is_real else complex(number)


def as_numbers(data: object, name: str) -> np.ndarray:
    """An array to compute with: int64, floating or complex, or objects for fractions, huge integers and symbols."""
    try:
        array = np.asarray(data)
        if array.dtype.kind == "f" and isinstance(data, list | tuple) and (np.abs(array) >= 2**63).any():
            array = np.asarray(data, dtype=object)  # NumPy rounds integers that no one integer type holds
        if array.dtype.kind in "fc":
            return array
        if array.dtype.kind in "biu" and array.dtype != np.uint64:
            return widened(array.astype(np.int64, copy=False), 1)
        entries = [_python_number(entry) for entry in array.ravel().tolist()]
    except (TypeError, ValueError) as error:
        raise SymconvError(f"{name} must be a rectangular array of numbers: {error}.") from None
    if any(isinstance(entry, sp.Expr) and not entry.is_number for entry in entries):
        return np.array([exact(entry) for entry in entries], dtype=object).reshape(array.shape)
    if any(not isinstance(entry, Rational) for entry in entries):
        return np.array(list(map(_rounded, entries))).reshape(array.shape)
    fits = all(isinstance(entry, int) and abs(entry) < LARGEST_SAFE_INTEGER for entry in entries)
    return np.array(entries, dtype=np.int64 if fits else object).reshape(array.shape)


def has_symbols(array: np.ndarray) -> bool:
    """Whether :func:`as_numbers` found symbols, and so made every entry a SymPy expression."""
    return array.dtype == object and isinstance(array.flat[0], sp.Expr)


def ordered(array: np.ndarray) -> np.ndarray:
    """``array``, if its values can be compared."""
    if array.dtype.kind == "c":
        raise SymconvError("complex values have no maximum; apply Abs() first, or use a real image.")
    return array


def magnitude(array: np.ndarray) -> int:
    """The largest absolute value in an integer array."""
    return max(int(array.max(initial=0)), -int(array.min(initial=0)))


def widened(array: np.ndarray, growth: int) -> np.ndarray:
    """``array``, in Python's own integers if multiplying it by ``growth`` could overflow."""
    overflows = array.dtype.kind == "i" and magnitude(array) * growth >= LARGEST_SAFE_INTEGER
    return array.astype(object) if overflows else array


def like(constants: np.ndarray, data: np.ndarray) -> np.ndarray:
    """``constants`` in a type that does not turn floating ``data`` into objects."""
    if constants.dtype == object and data.dtype.kind in "fc":
        return constants.astype(np.result_type(data, float))
    return constants


def divided(total: np.ndarray, count: int) -> np.ndarray:
    """``total / count``, exactly for an array of objects."""
    return total * Fraction(1, count) if total.dtype == object else total / count


def exact_product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """``a * b``, without overflow for integers."""
    return (widened(a, magnitude(b)) if b.dtype.kind == "i" else like(a, b)) * like(b, a)
