"""An array as a formula in the indices of its entries, which holds whatever the array's size.

``ones(n, n).tril()`` is ``applied("ge", Index(-2), Index(-1))``. Axes count from the end, so patterns broadcast as
arrays do, and a reshape, a slice or a gather only substitutes the indices.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple, TypeAlias

import numpy as np

from symconv import limits
from symconv.graph.functions import FUNCTIONS
from symconv.graph.intervals import ANYTHING, Interval, interval_of
from symconv.graph.weights import Values, Weights


@dataclass(frozen=True, slots=True)
class Index:
    """An entry's index along the negative ``axis``."""

    axis: int


@dataclass(frozen=True, slots=True)
class Entry:
    """``table[operands]``. A table that ``is_buffer`` counts as learned only since the model holds it."""

    table: Weights
    operands: tuple[Pattern, ...]
    is_buffer: bool = False


@dataclass(frozen=True, slots=True)
class Applied:
    """The function of the table that has this ``name``, of some ``operands``."""

    name: str
    operands: tuple[Pattern, ...]


Pattern: TypeAlias = Index | Entry | Applied | float


def _plain(pattern: Pattern) -> float | None:
    """The number that it is, unless that stands for every size."""
    return pattern if isinstance(pattern, int | float) and type(pattern) in (int, float) else None


@np.errstate(all="ignore")
def applied(name: str, *operands: Pattern) -> Pattern:
    """:class:`Applied`, less what can be worked out at once."""
    plain = list(map(_plain, operands))
    if None not in plain:
        return float(FUNCTIONS[name].numpy(*np.array(plain, float)))
    if name == "where" and plain[0] is not None:
        return operands[1 if plain[0] else 2]
    if (name, plain[-1]) in (("add", 0), ("sub", 0), ("mul", 1), ("div", 1)):
        return operands[0]
    return operands[1] if (name, plain[0]) in (("add", 0), ("mul", 1)) else Applied(name, operands)


def parts(pattern: Pattern) -> Iterator[Pattern]:
    """The pattern and all that it is made of."""
    yield pattern
    for operand in pattern.operands if isinstance(pattern, Entry | Applied) else ():
        yield from parts(operand)


def axes_of(pattern: Pattern) -> set[int]:
    """The axes along which it may vary."""
    return {part.axis for part in parts(pattern) if isinstance(part, Index)}


def entries(pattern: Pattern) -> list[Entry]:
    return [part for part in parts(pattern) if isinstance(part, Entry)]


def skeleton(pattern: Pattern) -> Hashable:
    """All of a pattern but the numbers in its tables."""
    if isinstance(pattern, Entry | Applied):
        return pattern.table.shape if isinstance(pattern, Entry) else pattern.name, *map(skeleton, pattern.operands)
    return pattern


def substituted(pattern: Pattern, index: Callable[[int], Pattern]) -> Pattern:
    """The pattern with ``index(axis)`` in place of each index."""
    if isinstance(pattern, Index):
        return index(pattern.axis)
    if not isinstance(pattern, Entry | Applied):
        return pattern
    operands = tuple(substituted(operand, index) for operand in pattern.operands)
    return replace(pattern, operands=operands) if isinstance(pattern, Entry) else applied(pattern.name, *operands)


@np.errstate(all="ignore")
def array_of(pattern: Pattern, runs: Sequence[range], values: Values | None = None) -> np.ndarray:
    """The entries at a run of indices along each axis. The result has the size 1 where they do not vary."""

    def value(part: Pattern) -> np.ndarray:
        if isinstance(part, Index):
            run = runs[part.axis]
            return np.arange(run.start, run.stop, run.step, dtype=float).reshape(-1, *[1] * (-1 - part.axis))
        if isinstance(part, Entry):
            # Negative indices count from the end. Others may lie outside where the entry is not used.
            places = (value(x).astype(np.int64) % n for x, n in zip(part.operands, part.table.shape, strict=True))
            return np.asarray(part.table.array(values or {})[*places], float)
        if isinstance(part, Applied):
            return np.asarray(FUNCTIONS[part.name].numpy(*map(value, part.operands)), float)
        return np.asarray(float(part))

    result = value(pattern)
    return result.reshape((1,) * (len(runs) - result.ndim) + result.shape)


def bounds(pattern: Pattern, indices: Mapping[int, Interval] | None = None) -> Interval:
    """An interval that holds the entries at any size, or those at the ``indices`` that are given for some axes."""
    if isinstance(pattern, Index):
        return (indices or {}).get(pattern.axis, Interval(0, limits.SIDE))
    if isinstance(pattern, Entry):
        table = pattern.table.codes()
        return Interval.around((table.min(), table.max()))
    if isinstance(pattern, Applied):
        return interval_of(pattern.name, *(bounds(operand, indices) for operand in pattern.operands))
    return ANYTHING if _plain(pattern) is None else Interval.around([pattern])


def decided(pattern: Pattern, indices: Mapping[int, Interval] | None = None) -> Pattern:
    """The pattern with a number for each test that comes out alike at all ``indices``, as for :func:`bounds`."""
    if not isinstance(pattern, Applied):
        return pattern
    pattern = applied(pattern.name, *(decided(operand, indices) for operand in pattern.operands))
    is_test = isinstance(pattern, Applied) and (pattern.name in _COMPARISONS or pattern.name.startswith("logical"))
    return found.low if is_test and not entries(pattern) and (found := bounds(pattern, indices)).is_point else pattern


def reshaped(pattern: Pattern, old: Sequence[int], new: Sequence[int]) -> Pattern:
    """The pattern of an array of the shape ``old``, once it has the shape ``new``."""
    olds, news = ([axis for axis in range(-len(shape), 0) if shape[axis] != 1] for shape in (old, new))
    indices: dict[int, Pattern] = {}
    for end in (0, -1):
        while olds and news and old[olds[end]] == new[news[end]]:
            indices[olds.pop(end)] = Index(news.pop(end))
    flat: Pattern = 0
    for axis in news:
        flat = applied("add", applied("mul", flat, new[axis]), Index(axis))
    for axis in reversed(olds):
        indices[axis] = flat if axis == olds[0] else applied("remainder", flat, old[axis])
        flat = applied("floor", applied("div", flat, old[axis]))
    return substituted(pattern, lambda axis: indices.get(axis, 0))


class Drift(NamedTuple):
    """Moving some indices on by ``period`` adds ``period * slope`` to every entry."""

    period: int
    slope: Fraction


_COMPARISONS = frozenset({"eq", "ne", "lt", "le", "gt", "ge"})


def drift(pattern: Pattern, moving: Mapping[int, int]) -> Drift | None:
    """How the entries change as the index along each axis of ``moving`` goes on at that rate, if evenly."""
    if isinstance(pattern, Index):
        return Drift(1, Fraction(moving.get(pattern.axis, 0)))
    if not isinstance(pattern, Entry | Applied):
        return Drift(1, Fraction(0))
    drifts = [found for operand in pattern.operands if (found := drift(operand, moving))]
    if len(drifts) < len(pattern.operands):
        return None
    period, slopes = math.lcm(*(own.period for own in drifts)), [own.slope for own in drifts]
    if not any(slopes):
        return Drift(period, Fraction(0))
    return None if isinstance(pattern, Entry) else _drift_of(pattern, period, slopes)


def _drift_of(pattern: Applied, period: int, slopes: list[Fraction]) -> Drift | None:
    """For a function whose operands all repeat after ``period``, with these slopes."""
    name, operands = pattern.name, pattern.operands
    numbers = [Fraction(x) if x is not None and math.isfinite(x) else None for x in map(_plain, operands)]
    match name, *numbers:
        case "add", _, _:
            return Drift(period, slopes[0] + slopes[1])
        case "sub", _, _:
            return Drift(period, slopes[0] - slopes[1])
        case "neg", _:
            return Drift(period, -slopes[0])
        case ("mul", Fraction() as factor, _) | ("mul", _, Fraction() as factor):
            return Drift(period, sum(slopes) * factor)
        case "div", _, Fraction() as divisor if divisor:
            return Drift(period, slopes[0] / divisor)
        case "floor" | "ceil", _:
            return Drift(math.lcm(period, slopes[0].denominator), slopes[0])
        case "remainder", _, Fraction() as modulus if modulus:
            return Drift(math.lcm(period, (slopes[0] / modulus).denominator), Fraction(0))
        case "maximum" | "minimum", _, _ if slopes[0] == slopes[1]:
            return Drift(period, slopes[0])
    return Drift(period, Fraction(0)) if name in _COMPARISONS and slopes[0] == slopes[1] else None


def diagonal_period(pattern: Pattern) -> int | None:
    """A step along both of the last two axes at once that leaves every entry as it is."""
    found = drift(pattern, {-2: 1, -1: 1})
    return found.period if found and not found.slope else None
