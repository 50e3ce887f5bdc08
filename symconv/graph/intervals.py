"""Bounds on a function of the table, from bounds on its operands."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from symconv.graph.functions import FUNCTIONS


class Interval(NamedTuple):
    """The numbers from ``low`` to ``high``."""

    low: float
    high: float

    @classmethod
    def around(cls, values: Iterable[float]) -> Interval:
        """The least interval that holds ``values``. Nothing is known if one of them is NaN."""
        numbers = [float(value) for value in values]
        return ANYTHING if any(map(math.isnan, numbers)) else cls(min(numbers), max(numbers))

    @property
    def is_point(self) -> bool:
        return self.low == self.high

    @property
    def holds_zero(self) -> bool:
        return self.low <= 0 <= self.high


ANYTHING = Interval(-math.inf, math.inf)
_EITHER = Interval(0, 1)

# With the other operands held still, each of these rises or falls throughout, so its extremes lie at the corners.
_MONOTONE = frozenset({
    "add", "sub", "mul", "neg", "maximum", "minimum", "clamp", "relu", "floor", "ceil", "round", "trunc", "exp", "log",
    "log2", "sqrt", "tanh", "sigmoid", "lt", "le", "gt", "ge",
})  # fmt: skip
_LOGICAL = frozenset({"logical_not", "logical_and", "logical_or", "logical_xor"})


@np.errstate(all="ignore")
def interval_of(name: str, *operands: Interval) -> Interval:
    """An interval that holds the function ``name`` of all numbers within ``operands``."""

    def at(*choices: Iterable[float]) -> Interval:
        corners = np.array(list(itertools.product(*choices)), float)
        return Interval.around(np.ravel(FUNCTIONS[name].numpy(*corners.T)))

    first, last = operands[0], operands[-1]
    if name in _MONOTONE or all(x.is_point for x in operands) or (name == "div" and not last.holds_zero):
        return at(*operands)
    if name in _LOGICAL:
        return at(*map(_truths, operands))
    match name:
        case "gelu" | "gelu_tanh" | "silu" | "mish" | "hardswish":
            return Interval(-1, max(first.high, 0))
        case "leaky_relu":
            return Interval.around([*first, *at(first, last), 0])
        case "abs" | "square":
            return at([*first, 0] if first.holds_zero else first)
        case "eq" | "ne":
            return _EITHER if first.low <= last.high and last.low <= first.high else at(*operands)
        case "where":
            return Interval.around(end for truth in _truths(first) for end in operands[2 - truth])
        case "remainder" if last.low > 0:
            return Interval(0, last.high)
        case "sin" | "cos" if math.isfinite(first.high - first.low):
            return Interval(-1, 1)
    return ANYTHING


def _truths(x: Interval) -> list[int]:
    """The truth values that its numbers have."""
    return [0] if x == (0, 0) else [0, 1] if x.holds_zero else [1]
