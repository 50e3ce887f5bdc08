"""Arithmetic for code that takes ints and sizes alike, where Python's own would freeze a size or branch on it."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, TypeVar

import sympy as sp

from symconv.sizes.polynomials import Polynomial, SizeSymbol, variables_in
from symconv.sizes.runs import CURRENT, Exemption, current_run
from symconv.sizes.shapes import OpenChannels
from symconv.sizes.size import Size
from symconv.sizes.solving import is_solvable, where_nonnegative

_Item = TypeVar("_Item")
_FAR = 2**60  # a size at which the ratio of two others is that of their slopes


def is_open(numbers: Iterable[object] | None) -> bool:
    """Whether some of the numbers depend on an open side."""
    return numbers is not None and Size in map(type, numbers)


def at_example(number: Any) -> Any:
    """Its value at the current run's example. Nothing that is proved may depend on this."""
    return number.polynomial.at(current_run().example) if type(number) is Size else number


def structure(numbers: Iterable[object]) -> Hashable:
    """A key that is equal for numbers which are written alike, and freezes none of them."""
    return tuple([number.polynomial if type(number) is Size else number for number in numbers])


def surely_nonnegative(number: object) -> bool:
    """Whether that holds for every size of the run. False may mean either, so the caller must be right for both."""
    if type(number) is Size:
        return (run := CURRENT.get()) is not None and run.is_surely_nonnegative(number.polynomial)
    return isinstance(number, int) and number >= 0


def surely_zero(number: Any) -> bool:
    """As :func:`surely_nonnegative`."""
    return surely_nonnegative(number) and surely_nonnegative(-number) if type(number) is Size else number == 0


def larger(a: Any, b: Any) -> Any:
    """``max``, which does not tell sizes at which the two are equal from the others."""
    if type(a) is Size or type(b) is Size:
        return a if surely_nonnegative(a - b) or (not surely_nonnegative(b - a) and a >= b) else b
    return max(a, b)


def smaller(a: Any, b: Any) -> Any:
    """As :func:`larger`."""
    return -larger(-a, -b)


def all_equal(items: Sequence[_Item]) -> bool:
    """``len(set(items)) <= 1``, without hashing."""
    return all(item == items[0] for item in items[1:])


def gcd(a: Any, b: int) -> int:
    return math.gcd(int(a % b), b)


def lcm(numbers: Sequence[Any]) -> Any:
    if is_open(numbers):
        if any(type(number) is int and number == 0 for number in numbers):
            return 0
        if all((top := max(numbers)) % number == 0 for number in numbers):
            return top
    return math.lcm(*numbers)


def fraction(a: Any, b: Any) -> Fraction:
    """``Fraction(a, b)``. Sizes that have a :func:`steady_ratio` are not frozen."""
    return (steady_ratio(a, b) if is_open((a, b)) else None) or Fraction(int(a), int(b))


def steady_ratio(a: Any, b: Any) -> Fraction | None:
    """``a / b`` for two sizes, if here it is what it tends to for large sides."""
    if type(a) is type(b) is Size:
        far = (_FAR,) * len(current_run().example)
        if (below := b.polynomial.at(far)) > 0:
            likely = Fraction(a.polynomial.at(far), below).limit_denominator(2**12)
            if b != 0 and a * likely.denominator == b * likely.numerator:
                return likely
    return None


def assume_wide(side: object) -> None:
    """Leave out the few sizes at which a map would have at most one pixel along ``side``."""
    if isinstance(side, sp.Expr) and side.has(SizeSymbol) and (run := CURRENT.get()) is not None:
        raise run.unfollowed("computes its size in SymPy")  # whose comparisons ask no run
    if type(side) is Size and (run := CURRENT.get()) is not None:
        room = side.polynomial - 2
        if not run.is_surely_nonnegative(room) and _holds_when_large(room):
            run.assume(room, Exemption.NARROW)


def begin_trace(channels: object, sides: Iterable[object], locate: Callable[[], object]) -> None:
    """Take note of the input of a trace at open sizes. ``locate`` names the layer that it has got to."""
    if type(channels) is Size:
        raise OpenChannels
    if (run := CURRENT.get()) is not None:
        run.locate = locate
    for side in sides:
        assume_wide(side)


def _holds_when_large(polynomial: Polynomial) -> bool:
    if not is_solvable(polynomial):
        return False
    (place,), failing = variables_in(polynomial), ~where_nonnegative(polynomial)
    return failing.is_finite or not current_run().region.lengths[place] & failing


def assume_exact(size: object, bound: int) -> None:
    """Leave out the sizes past ``bound``, at which a framework's floats no longer hold positions exactly."""
    if type(size) is Size:
        current_run().assume(-size.polynomial + bound, Exemption.ROUNDING)


class Slice(NamedTuple):
    """Like a ``range``, whose ends may be sizes: ``count`` numbers from ``start`` on, ``step`` apart."""

    start: Any
    step: int
    count: Any

    @staticmethod
    def of(size: Any, start: Any, stop: Any, step: int) -> "Slice":
        """What ``[start:stop:step]`` keeps of an axis of ``size`` entries."""
        if not is_open((size, start, stop)):
            kept = range(size)[start:stop:step]
            return Slice(kept.start, kept.step, len(kept))
        low, high = (0, size) if step > 0 else (-1, size - 1)
        first, end = (low, high) if step > 0 else (high, low)
        first, end = (
            default if index is None else larger(low, index + size) if index < 0 else smaller(index, high)
            for index, default in ((start, first), (stop, end))
        )
        count = -((first - end) // step)
        assume_wide(count)
        return Slice(first, step, larger(count, 0))

    @property
    def last(self) -> Any:
        return self.start + self.step * (self.count - 1)
