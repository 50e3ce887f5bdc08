"""A whole number that depends on open sides, and the floats that are computed from one."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache, singledispatch
from numbers import Integral, Real
from typing import TypeAlias, TypeVar, cast

import numpy as np
import sympy as sp
from numpy.typing import DTypeLike

from symconv.sizes.polynomials import Polynomial
from symconv.sizes.runs import CURRENT, Exemption, Retelling, current_run

DOUBLE, SINGLE = 53, 24  # the bits of a float's significand
_LARGEST_FACTOR = 2**12  # a float with more digits, such as 0.1, makes products round at any size

_REALS = (float, Fraction, np.floating)  # with which a size can be compared
_Result = TypeVar("_Result")
_Plain: TypeAlias = Callable[..., float]  # one of Python's operators
_Method: TypeAlias = Callable[..., _Result]
_Float: TypeAlias = "FloatSize | float"


@singledispatch
def unwrapped(number: object) -> object:
    """The number itself. A framework that wraps sizes registers how to get them back."""
    return number


def _polynomial(number: object) -> Polynomial | int | None:
    if type(number) is int:
        return number
    if type(number) is Size or type(number := unwrapped.dispatch(type(number))(number)) is Size:
        return number.polynomial
    is_whole = isinstance(number, Integral) or (isinstance(number, Fraction) and number.denominator == 1)
    return int(cast(int, number)) if is_whole else None


def sized(polynomial: Polynomial) -> int:
    """A polynomial as a :class:`Size`, or as an int if it is one."""
    return polynomial.constant if polynomial.is_constant else cast(int, Size(polynomial))


def _arithmetic(
    on_wholes: Callable[..., int], plain: _Plain, *, asks: bool = False
) -> tuple[_Method[int], _Method[int]]:
    """A method and its reflection. ``on_wholes`` takes polynomials or ints, which it compares if it ``asks``."""

    remembered = on_wholes if asks else lru_cache(maxsize=2**12)(on_wholes)  # a network repeats its sides

    def method(self: Size, other: object, is_reflected: bool = False) -> float:
        if (operand := _polynomial(other)) is not None:
            return remembered(operand, self.polynomial) if is_reflected else remembered(self.polynomial, operand)
        if isinstance(other, float | FloatSize):
            return plain(other, FloatSize.of(self)) if is_reflected else plain(FloatSize.of(self), other)
        if isinstance(other, Fraction):
            return plain(other, int(self)) if is_reflected else plain(int(self), other)
        return NotImplemented

    whole = cast(_Method[int], method)  # as it is for whole operands
    return whole, lambda self, other: whole(self, other, True)


def _quotient(dividend: Polynomial | int, divisor: Polynomial | int) -> Polynomial:
    """Rounded down."""
    dividend = Polynomial.of(dividend) if isinstance(dividend, int) else dividend
    if isinstance(divisor, int):
        return dividend // divisor if divisor else Polynomial.of(1 // divisor)  # which raises as for an int
    run = current_run()
    if run.is_zero(divisor):
        return _quotient(dividend, 0)
    if (exact := dividend.exact_quotient(divisor)) is not None:
        return exact
    if not run.is_nonnegative(divisor):
        dividend, divisor = -dividend, -divisor
    quotient = dividend.at(run.example) // divisor.at(run.example)
    rest = dividend - divisor * quotient
    for room in (rest, divisor - rest - 1):
        run.is_nonnegative(room)  # as it is at the example
    return Polynomial.of(quotient)


@lru_cache(maxsize=2**14)
def _excess(a: Polynomial, b: Polynomial | int, sign: int, gap: int) -> Polynomial:
    return (a - b) * sign - gap


def _frozen(plain: Callable[..., int]) -> tuple[_Method[int], _Method[int]]:
    """A method and its reflection, for an operator that is not followed."""
    return lambda self, other: plain(int(self), other), lambda self, other: plain(other, int(self))


class Size:
    """A whole number that depends on open sides. It computes like an int, but is none.

    Arithmetic is exact, and gives an int where the sides cancel. A comparison asks the current run. Whatever needs a
    plain number, such as ``range``, ``hash`` or NumPy, *freezes* it, so its value never leaves unnoticed. Outside a
    run, sizes are equal only if their polynomials are.
    """

    __slots__ = ("polynomial",)

    def __init__(self, polynomial: Polynomial) -> None:
        self.polynomial = polynomial

    __add__, __radd__ = _arithmetic(lambda a, b: sized(a + b), operator.add)
    __sub__, __rsub__ = _arithmetic(lambda a, b: sized(a + -b), operator.sub)
    __mul__, __rmul__ = _arithmetic(lambda a, b: sized(a * b), operator.mul)
    __floordiv__, __rfloordiv__ = _arithmetic(lambda a, b: sized(_quotient(a, b)), operator.floordiv, asks=True)
    __mod__, __rmod__ = _arithmetic(lambda a, b: sized(-(_quotient(a, b) * b) + a), operator.mod, asks=True)
    __and__, __rand__ = _frozen(operator.and_)
    __or__, __ror__ = _frozen(operator.or_)
    __xor__, __rxor__ = _frozen(operator.xor)
    __rpow__, __rlshift__, __rrshift__ = (_frozen(plain)[1] for plain in (pow, operator.lshift, operator.rshift))

    def __divmod__(self, other: int) -> tuple[int, int]:
        return self // other, self % other

    def __rdivmod__(self, other: int) -> tuple[int, int]:
        return other // self, other % self

    def __truediv__(self, other: object) -> _Float:
        return FloatSize.of(self) / other

    def __rtruediv__(self, other: float) -> float:
        return other / int(self) if isinstance(other, Real) else NotImplemented

    def __pow__(self, power: float) -> float:
        return (
            math.prod([sized(self.polynomial)] * power)
            if type(power) is int and 0 <= power <= 8
            else int(self) ** power
        )

    def __lshift__(self, count: int) -> int:
        return self * (1 << count)

    def __rshift__(self, count: int) -> int:
        return self // (1 << count)

    def __neg__(self) -> Size:
        return Size(-self.polynomial)

    def __invert__(self) -> int:
        return -self - 1

    def __abs__(self) -> Size:
        return self if self >= 0 else -self

    def __pos__(self) -> Size:
        return self

    __floor__ = __ceil__ = __trunc__ = __pos__

    def __round__(self, digits: int | None = None) -> Size | int:
        return self if digits is None or digits >= 0 else round(int(self), digits)

    def _is_at_least(self, other: object, sign: int, gap: int) -> bool:
        """Whether ``sign * (self - other)`` is at least ``gap``, which is 1 for a strict comparison."""
        if (operand := _polynomial(other)) is None:
            if not isinstance(other, _REALS):
                return NotImplemented
            if not math.isfinite(other):
                return -sign * float(other) > 0
            operand = math.floor(other) if (sign > 0) == bool(gap) else math.ceil(other)
        excess = _excess(self.polynomial, operand, sign, gap)
        return excess.constant >= 0 if excess.is_constant else current_run().is_nonnegative(excess)

    def __ge__(self, other: object) -> bool:
        return self._is_at_least(other, 1, 0)

    def __gt__(self, other: object) -> bool:
        return self._is_at_least(other, 1, 1)

    def __le__(self, other: object) -> bool:
        return self._is_at_least(other, -1, 0)

    def __lt__(self, other: object) -> bool:
        return self._is_at_least(other, -1, 1)

    def __eq__(self, other: object) -> bool:
        if (operand := _polynomial(other)) is None:
            return self.__le__(other) and self.__ge__(other) if isinstance(other, _REALS) else NotImplemented
        gap, run = _excess(self.polynomial, operand, 1, 0), CURRENT.get()
        return not gap.terms if gap.is_constant or run is None else run.is_zero(gap)

    def __bool__(self) -> bool:
        return not current_run().is_zero(self.polynomial)

    def __index__(self) -> int:
        return current_run().frozen(self.polynomial)

    __int__ = __index__
    numerator, denominator = property(__index__), 1

    def __float__(self) -> float:
        return float(int(self))

    def __hash__(self) -> int:
        return hash(self.polynomial if isinstance(CURRENT.get(), Retelling | None) else int(self))

    def __array__(self, dtype: DTypeLike | None = None, copy: object = None) -> np.ndarray:
        return np.array(int(self), dtype)

    def _sympy_(self) -> sp.Expr:
        return self.polynomial.as_sympy()

    def __repr__(self) -> str:
        return repr(self.polynomial)

    def __format__(self, spec: str) -> str:
        return format(int(self), spec) if spec else repr(self)


Integral.register(Size)


def _comparison(plain: Callable[..., bool]) -> _Method[bool]:
    def method(self: FloatSize, other: object) -> bool:
        if isinstance(other, float) and not math.isfinite(other):
            return plain(0, other)
        if (exact := self._exact(other)) is None or (self.rounded and exact.denominator > 1):
            return plain(float(self), other) if isinstance(other, Real | FloatSize) else NotImplemented
        self._assume_faithful()
        return plain(self.numerator * exact.denominator, exact.numerator * self.denominator)

    return method


@dataclass(frozen=True, eq=False)
class FloatSize:
    """A float of ``bits`` significant bits that stands for ``numerator / denominator``, as in ``math.ceil(n / 2)``.

    It is that fraction exactly, unless some steps ``rounded``: one division, and then sums with whole numbers, whose
    exact numerators are listed. Such steps give a whole or half number exactly, and each errs by at most its result
    over ``2 ** bits``. While the errors sum to less than half of ``1 / denominator``, the float lies between the same
    whole and half numbers as the fraction. Larger sizes are left out, and all other arithmetic freezes it.
    """

    numerator: int
    denominator: int = 1
    bits: int = DOUBLE
    rounded: tuple[int, ...] = ()

    @staticmethod
    def of(whole: int | Size, bits: int = DOUBLE) -> FloatSize:
        return FloatSize(cast(int, whole), 1, bits)._checked()

    def _checked(self) -> FloatSize:
        self._assume_within(self.numerator, 2**self.bits)
        return self

    def _assume_faithful(self) -> None:
        for numerator in self.rounded:
            self._assume_within(numerator, 2 ** (self.bits - 1) // len(self.rounded) - 1)

    @staticmethod
    def _assume_within(number: int, bound: int) -> None:
        for room in (bound - number, bound + number):
            if isinstance(room, Size):
                current_run().assume(room.polynomial, Exemption.ROUNDING)
            elif room < 0:
                raise current_run().unfollowed("computes with sizes in floats that round")

    def _exact(self, number: object) -> FloatSize | None:
        """An operand that is held without rounding, and in few digits."""
        number = unwrapped.dispatch(type(number))(number)
        if isinstance(number, FloatSize):
            return None if number.rounded or number.bits != self.bits else number
        if isinstance(number, Integral):
            return FloatSize.of(number if isinstance(number, Size) else int(number), self.bits)
        if not isinstance(number, float) or not math.isfinite(number):
            return None
        numerator, denominator = number.as_integer_ratio()
        is_short = denominator <= _LARGEST_FACTOR and abs(numerator) < 2**SINGLE
        return FloatSize(numerator, denominator, self.bits) if is_short else None

    def _plainly(self, plain: _Plain, other: object) -> float:
        if not isinstance(other, Real | FloatSize):
            return NotImplemented
        if self.bits != DOUBLE:
            raise current_run().unfollowed("computes with sizes in floats that round")
        return plain(float(self), other if isinstance(other, Fraction) else float(other))

    def __add__(self, other: object) -> _Float:
        if isinstance(other, FloatSize) and other.rounded and not self.rounded:
            return other + self
        if (exact := self._exact(other)) is None or (self.rounded and exact.denominator > 1):
            return self._plainly(operator.add, other)
        common = math.lcm(self.denominator, exact.denominator)
        total = self.numerator * (common // self.denominator) + exact.numerator * (common // exact.denominator)
        return FloatSize(total, common, self.bits, self.rounded and (*self.rounded, total))._checked()

    def __mul__(self, other: object) -> _Float:
        if (exact := self._exact(other)) is None or self.rounded:
            return self._plainly(operator.mul, other)
        return FloatSize(self.numerator * exact.numerator, self.denominator * exact.denominator, self.bits)._checked()

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: object) -> _Float:
        exact = self._exact(other)
        if exact is None or self.rounded or isinstance(exact.numerator, Size) or exact.numerator <= 0:
            return self._plainly(operator.truediv, other)
        numerator, denominator = self.numerator * exact.denominator, self.denominator * exact.numerator
        rounded = (numerator,) if denominator.bit_count() > 1 else ()
        return FloatSize(numerator, denominator, self.bits, rounded)._checked()

    def __floordiv__(self, other: object) -> _Float:
        quotient = self / other
        if isinstance(quotient, FloatSize):
            return FloatSize.of(math.floor(quotient), self.bits)
        return self._plainly(operator.floordiv, other)

    def __mod__(self, other: float) -> _Float:
        quotient = self // other
        return self - quotient * other if isinstance(quotient, FloatSize) else self._plainly(operator.mod, other)

    def __pow__(self, other: object) -> _Float:
        return self._plainly(pow, other)

    def __rtruediv__(self, other: object) -> _Float:
        return self._plainly(lambda own, left: left / own, other)

    def __rfloordiv__(self, other: object) -> _Float:
        return self._plainly(lambda own, left: left // own, other)

    def __rmod__(self, other: object) -> _Float:
        return self._plainly(lambda own, left: left % own, other)

    def __rpow__(self, other: object) -> _Float:
        return self._plainly(lambda own, left: left**own, other)

    def __neg__(self) -> FloatSize:
        return replace(self, numerator=-self.numerator)

    def __pos__(self) -> FloatSize:
        return self

    def __abs__(self) -> FloatSize:
        return self if self >= 0 else -self

    def __sub__(self, other: _Float) -> _Float:
        return self + -other if isinstance(other, Real | FloatSize) else NotImplemented

    def __rsub__(self, other: object) -> _Float:
        return (-self).__add__(other)

    def __floor__(self) -> int:
        self._assume_faithful()
        return self.numerator // self.denominator

    def __ceil__(self) -> int:
        return -math.floor(-self)

    def __trunc__(self) -> int:
        return math.floor(self) if self >= 0 else math.ceil(self)

    def __round__(self, digits: int | None = None) -> float:
        """Halves go to the even neighbour."""
        if digits is not None:
            return round(float(self), digits)
        self._assume_faithful()
        twice, unit = 2 * self.numerator + self.denominator, 2 * self.denominator
        is_odd_tie = (twice + unit) // (2 * unit) - (twice + unit - 1) // (2 * unit)
        return twice // unit - is_odd_tie

    __eq__, __lt__, __le__, __gt__, __ge__ = map(
        _comparison, (operator.eq, operator.lt, operator.le, operator.gt, operator.ge)
    )

    def __bool__(self) -> bool:
        return self != 0

    def __int__(self) -> int:
        return operator.index(math.trunc(self))

    def __float__(self) -> float:
        if self.rounded[1:] or (self.rounded and self.bits != DOUBLE):
            raise current_run().unfollowed("computes with sizes in floats that round")
        return int(self.numerator) / self.denominator

    def __hash__(self) -> int:
        return hash(float(self))

    def __array__(self, dtype: DTypeLike | None = None, copy: object = None) -> np.ndarray:
        return np.array(float(self), dtype)
