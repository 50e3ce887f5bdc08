"""Arithmetic on offsets, which are Python numbers as a rule and SymPy expressions when a claim has symbols."""

from fractions import Fraction

import sympy as sp

from symconv.arguments import Whole
from symconv.sizes import Size, is_open


class OwnSymbol(sp.Symbol):
    """A symbol that equals none of a user's, whatever its name. Unlike a ``Dummy``, it is the same each time."""


def quotient(dividend: Whole, divisor: Whole) -> Whole:
    """The exact quotient, as an int where it is one."""
    if isinstance(dividend, (int, Fraction)) and isinstance(divisor, (int, Fraction)):
        return Fraction(dividend, divisor) if dividend % divisor else int(dividend // divisor)
    if is_open((dividend, divisor)) and not any(isinstance(number, sp.Expr) for number in (dividend, divisor)):
        return sp.nan if dividend % divisor else dividend // divisor  # no fraction of a size is ever needed
    ratio = sp.sympify(dividend) / divisor
    value = sp.expand(sp.cancel(ratio) if isinstance(divisor, sp.Expr | Size) else ratio)  # cancelling is slow
    return quotient(value.p, value.q) if value.is_Rational else value


def is_whole(value: Whole) -> bool:
    """Whether ``value`` is certainly a whole number."""
    return value.denominator == 1 if isinstance(value, (int, Fraction, Size)) else bool(value.is_integer)


def congruent(a: Whole, b: Whole, modulus: int | None = None) -> bool:
    """Whether ``a`` and ``b`` certainly differ by a multiple of ``modulus``, or are equal if there is none."""
    return bool(a == b or (is_whole(quotient(a - b, modulus)) if modulus else quotient(a - b, 1) == 0))


def aligned_offset(sign: int, side: Whole) -> Whole:
    """The offset at which an axis of ``side`` pixels maps onto itself."""
    return side - 1 if sign < 0 and side is not None else 0
