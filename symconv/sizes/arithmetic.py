"""Arithmetic for code that takes ints and sizes alike, where Python's own would freeze a size or branch on it.

Here and in the rest of symconv, what is annotated as an ``int`` may be a :class:`~size.Size`.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeVar, cast

import sympy as sp

from symconv import limits
from symconv.sizes.polynomials import Polynomial, SizeSymbol
from symconv.sizes.runs import CURRENT, Exemption, current_run
from symconv.sizes.shapes import OpenChannels
from symconv.sizes.size import FloatSize, Size
from symconv.sizes.solving import is_solvable, where_nonnegative

_Item = TypeVar("_Item")
_LEAST_LEFT_OUT = 2**15  # users do meet shorter sides, so a proof must cover those
_FAR = 2**60  # a size at which the ratio of two others is that of their slopes


def is_open(numbers: Iterable[object] | None) -> bool:
    """Whether some of the numbers depend on an open side."""
    return numbers is not None and Size in map(type, numbers)


def at_example(number: _Item) -> _Item:
    """A size, or a float made of one, at the current run's example. Nothing that is proved may depend on this."""
    if isinstance(number, FloatSize):
        return cast(_Item, at_example(number.numerator) / number.denominator)
    return cast(_Item, number.polynomial.at(current_run().example)) if isinstance(number, Size) else number


def structure(numbers: Iterable[object]) -> Hashable:
    """A key that is equal for numbers which are written alike, and freezes none of them."""
    return tuple([number.polynomial if type(number) is Size else number for number in numbers])


def surely_nonnegative(number: object) -> bool:
    """Whether that holds for every size of the run. False may mean either, so the caller must be right for both."""
    if type(number) is Size:
        return (run := CURRENT.get()) is not None and run.is_surely_nonnegative(number.polynomial)
    return isinstance(number, int) and number >= 0


def surely_zero(number: int) -> bool:
    """As :func:`surely_nonnegative`."""
    return surely_nonnegative(number) and surely_nonnegative(-number) if type(number) is Size else number == 0


def larger(a: int, b: int) -> int:
    """``max``, which does not tell sizes at which the two are equal from the others."""
    if type(a) is Size or type(b) is Size:
        return a if surely_nonnegative(a - b) or (not surely_nonnegative(b - a) and a >= b) else b
    return max(a, b)


def smaller(a: int, b: int) -> int:
    """As :func:`larger`."""
    return -larger(-a, -b)


def indicator(compare: Callable[[int, int], bool], gap: int) -> int | None:
    """``compare(gap, 0)`` as a size that is 1 or 0, if it is open and ``gap`` has two values, like a parity."""
    if type(gap) is not Size or not is_solvable(gap.polynomial):
        return None
    for low in (-1, 0):
        first, second = compare(low, 0), compare(low + 1, 0)
        excess = gap - low
        if first != second and at_example(excess) in (0, 1) and all(map(surely_nonnegative, (excess, 1 - excess))):
            return None if surely_zero(excess) or surely_zero(1 - excess) else excess if second else 1 - excess
    return None


def all_equal(items: Sequence[_Item]) -> bool:
    """``len(set(items)) <= 1``, without hashing."""
    return all(item == items[0] for item in items[1:])


def gcd(a: int, b: int) -> int:
    return math.gcd(int(a % b), b)


def lcm(numbers: Sequence[int]) -> int:
    if is_open(numbers):
        if any(type(number) is int and number == 0 for number in numbers):
            return 0
        if all((top := max(numbers)) % number == 0 for number in numbers):
            return top
    return math.lcm(*numbers)


def fraction(a: int, b: int) -> Fraction:
    """``Fraction(a, b)``. Sizes that have a :func:`steady_ratio` are not frozen."""
    return (steady_ratio(a, b) if is_open((a, b)) else None) or Fraction(int(a), int(b))


def steady_ratio(a: int, b: int) -> Fraction | None:
    """``a / b`` for two sizes, if here it is what it tends to for large sides."""
    if type(a) is Size and type(b) is Size:
        far = (_FAR,) * len(current_run().example)
        if (below := b.polynomial.at(far)) > 0:
            likely = Fraction(a.polynomial.at(far), below).limit_denominator(2**12)
            if b != 0 and a * likely.denominator == b * likely.numerator:
                return likely
    return None


def assume_wide(side: object) -> None:
    """Leave out the few sizes at which a layer would give a map of one pixel along ``side``.

    The layer raises if no pixel is left. That ends the model too, and needs no run, unless it may catch the error.
    """
    if (room := _room_of(side)) is not None:
        if (run := current_run()).may_recover():
            run.assume_nonzero(room + 1, Exemption.NARROW)
        else:
            run.assume(room, Exemption.NARROW)


def assume_wide_or_empty(side: int) -> None:
    """As :func:`assume_wide`, for a crop. That may leave nothing without an error, and the model then goes on."""
    if (room := _room_of(side)) is not None:
        current_run().assume_nonzero(room + 1, Exemption.NARROW)
    if (run := CURRENT.get()) is not None and side <= 0:
        run.has_empty_map |= any(lengths.is_finite for lengths in run.region.lengths)


def _room_of(side: object) -> Polynomial | None:
    """How many pixels a side has beyond two, if that is negative at some sizes, but only at small ones."""
    if isinstance(side, sp.Expr) and side.has(SizeSymbol) and (run := CURRENT.get()) is not None:
        raise run.unfollowed("computes its size in SymPy")  # whose comparisons ask no run
    if type(side) is not Size or (run := CURRENT.get()) is None:
        return None
    if run.is_surely_nonnegative(room := side.polynomial - 2) or not is_solvable(room):
        return None
    return room if (~where_nonnegative(room)).is_finite else None


def begin_trace(channels: object, sides: Iterable[object], locate: Callable[[], object]) -> None:
    """Take note of the input of a trace at open sizes. ``locate`` names the layer that it has got to."""
    if type(channels) is Size:
        raise OpenChannels
    if (run := CURRENT.get()) is not None:
        run.locate = locate
    for side in sides:
        assume_wide(side)


def assume_exact(size: object, bound: int) -> None:
    """Leave out the sizes past ``bound``, at which a framework's floats no longer hold positions exactly."""
    if type(size) is not Size:
        return
    if bound >= _LEAST_LEFT_OUT:
        current_run().assume(-size.polynomial + bound, Exemption.ROUNDING)
    elif size > bound:
        raise current_run().unfollowed("finds positions in floats that round")


def refuse_large_constant(values: int, operands: Iterable[int] = ()) -> None:
    """Stop a run before a trace at its example makes so many ``values`` from ``operands`` that have fewer.

    An example is as large as its case needs, and a mask has a value for each pair of positions.
    """
    if (run := CURRENT.get()) is not None and values > max([limits.EXAMPLE_VALUES, *operands]):
        raise run.unfollowed("makes a constant, such as a mask, that is too large at these sizes")


class Slice(NamedTuple):
    """Like a ``range``, whose ends may be sizes: ``count`` numbers from ``start`` on, ``step`` apart."""

    start: int
    step: int
    count: int  # type: ignore[assignment]  # it hides a method of tuples

    @staticmethod
    def of(size: int, start: int | None, stop: int | None, step: int, *, is_map: bool = True) -> "Slice":
        """What ``[start:stop:step]`` keeps of an axis of ``size`` entries. Only a feature map is taken to be wide."""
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
        if is_map:
            assume_wide_or_empty(count)
        return Slice(first, step, larger(count, 0))

    @property
    def last(self) -> int:
        return self.start + self.step * (self.count - 1)
