"""What recompiled code calls in place of a conversion or a branch. On all but sizes, each does what the code did.

An *outcome* is that of a test: a bool, or a size that is 1 wherever the test holds and 0 elsewhere.
"""

import math
import operator
from collections.abc import Callable, MutableSequence

from symconv.frontends.pytorch.open_sizes.numbers import OpenFloat, OpenInt, plain, wrapped
from symconv.sizes import Size, larger, smaller
from symconv.sizes.arithmetic import indicator
from symconv.sizes.size import FloatSize


def _are_whole(*values: object) -> bool:
    return all(type(value) in (int, OpenInt) for value in values)


def converted(kind: Callable[[float], object], value: float) -> object:
    """``kind(value)``, where the code has ``int`` or ``float``."""
    if kind is int and type(value) in (OpenInt, OpenFloat):
        return math.trunc(value)
    if kind is float and type(value) in (OpenInt, OpenFloat):
        return wrapped(FloatSize.of(plain(value))) if type(value) is OpenInt else value
    return kind(value)


def extreme(kind: Callable[[int, int], int], first: int, second: int) -> int:
    """``kind(first, second)``, where the code has ``max`` or ``min``."""
    if (kind is max or kind is min) and _are_whole(first, second):
        return wrapped((larger if kind is max else smaller)(plain(first), plain(second)))
    return kind(first, second)


def compared(name: str, left: object, right: object) -> int:
    """The outcome of a comparison."""
    compare = getattr(operator, name)
    found = indicator(compare, plain(left) - plain(right)) if _are_whole(left, right) else None
    return bool(compare(left, right)) if found is None else found


def truth(value: object) -> int:
    """The outcome of ``if value``."""
    return compared("ne", value, 0) if _are_whole(value) else bool(value)


def is_open(outcome: int) -> bool:
    """Whether a test holds at some sizes and not at others."""
    return type(outcome) is Size


def chosen(outcome: int, first: int, second: int) -> int:
    """``first if outcome else second``."""
    if is_open(outcome) and _are_whole(first, second) and type(step := first - second) is int:
        return second + step * wrapped(outcome)
    return first if outcome else second


def increased(outcome: int, value: int, step: int) -> int:
    """``value`` after ``if outcome: value += step``."""
    if _are_whole(value):
        return chosen(outcome, value + step, value)
    return operator.iadd(value, step) if outcome else value


def store(outcome: int, entries: MutableSequence[int], index: int, value: int) -> None:
    """``if outcome: entries[index] = value``."""
    if type(entries) is list and type(index) is int and -len(entries) <= index < len(entries):
        entries[index] = chosen(outcome, value, entries[index])
    elif outcome:
        entries[index] = value
