"""Operations on constants that keep their patterns, and so hold at any size. Their shapes may hold open sides."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from symconv import limits
from symconv.frontends.tensors.values import Constant, Misfit, Unsupported, broadcast_shape
from symconv.graph.functions import FUNCTIONS
from symconv.graph.intervals import Interval
from symconv.graph.patterns import (
    Applied,
    Entry,
    Index,
    Pattern,
    applied,
    array_of,
    axes_of,
    bounds,
    decided,
    drift,
    entries,
    parts,
    substituted,
)
from symconv.graph.weights import Known
from symconv.sizes import Slice, is_open, surely_zero

_MOST_PARTS = 500  # of a pattern
_LONGEST_SUM = 8
_HEAD = 16  # entries at the start of a vector that may follow rules of their own
_REPEATING = {"trunc": "floor", "fmod": "remainder"}  # equal on numbers that are not negative


def pattern_of(constant: Constant | float) -> Pattern:
    """Its pattern, or else one that looks its entries up."""
    if not isinstance(constant, Constant):
        return constant
    if constant.pattern is not None:
        return constant.pattern
    if not constant.learned and all(size == 1 for size in constant.shape):
        return constant.load().item()
    indices = tuple(0 if size == 1 else Index(axis) for axis, size in enumerate(constant.shape, -constant.ndim))
    return Entry(Known(constant.shape, constant.load, constant.learned), indices, constant.is_buffer)


def described(shape: Sequence[int], pattern: Pattern) -> Constant:
    """The constant with this pattern, unless that has grown too long to be of use."""
    if next(itertools.islice(parts(pattern), _MOST_PARTS, None), None) is not None:
        raise Unsupported("computes a constant in too many steps")
    return Constant.of_pattern(shape, pattern)


def function_of(name: str, *operands: Constant | float) -> Constant:
    """A function of the table on constants. It has a pattern if one of them does."""
    arrays = [x if isinstance(x, Constant) else Constant.of(x) for x in operands]
    result = Constant(
        broadcast_shape(*(array.shape for array in arrays)),
        np.errstate(all="ignore")(lambda: FUNCTIONS[name].numpy(*(array.load() for array in arrays))),
        any(array.learned for array in arrays),
        is_buffer=all(array.is_buffer or not array.learned for array in arrays),
    )
    if all(array.pattern is None for array in arrays):
        return result
    patterns = list(map(pattern_of, operands))
    if name in _REPEATING and all(bounds(pattern).low >= 0 for pattern in patterns):
        name = _REPEATING[name]
    pattern = applied(name, *patterns)
    return replace(result, pattern=decided(pattern) if is_open(result.shape) else pattern)


def ramp(count: int, start: float = 0, step: float = 1) -> Constant:
    return described((count,), applied("add", applied("mul", Index(-1), step), start))


def lags(rows: int, columns: int, least: float = -np.inf, most: float = np.inf) -> Constant:
    """Whether the column less the row lies between ``least`` and ``most``."""
    lag = applied("sub", Index(-1), Index(-2))
    tests = [applied(name, lag, end) for name, end in (("ge", least), ("le", most)) if end not in (-np.inf, np.inf)]
    return described((rows, columns), reduce(lambda a, b: applied("logical_and", a, b), tests) if tests else 1)


def _reindexed(x: Constant, indices: Mapping[int, Pattern]) -> Pattern:
    return substituted(pattern_of(x), lambda axis: indices.get(axis, Index(axis)))


def _resized(x: Constant, axis: int, size: int) -> tuple[int, ...]:
    return tuple(size if own == axis else n for own, n in enumerate(x.shape, -x.ndim))


def _from_the_end(x: Constant, axis: int) -> int:
    if not -x.ndim <= axis < x.ndim:
        raise Misfit(f"axis {axis} is not among those of a tensor of shape {x.shape}")
    return axis % x.ndim - x.ndim


def along_axis(x: Constant, axis: int, size: int, index: Callable[[Pattern], Pattern]) -> Constant:
    """With ``size`` entries along ``axis``, of which number i is the former ``index(i)``."""
    axis = _from_the_end(x, axis)
    return described(_resized(x, axis, size), _reindexed(x, {axis: index(Index(axis))}))


def sliced(x: Constant, axis: int, kept: Slice) -> Constant:
    return along_axis(x, axis, kept.count, lambda i: applied("add", applied("mul", i, kept.step), kept.start))


def _wrapped(size: int, index: Pattern) -> Pattern:
    return applied("remainder", index, size)


def tiled(x: Constant, counts: Sequence[int]) -> Constant:
    x = x.reshape((1,) * (len(counts) - x.ndim) + x.shape)
    for axis, (size, count) in enumerate(zip(x.shape, counts, strict=True)):
        if count != 1:
            x = along_axis(x, axis, size * count, partial(_wrapped, size))
    return x


def joined(pieces: Sequence[Constant], axis: int) -> Constant:
    pieces = [piece for piece in pieces if 0 not in piece.shape]
    axis = _from_the_end(pieces[0], axis)
    if any(_resized(piece, axis, 1) != _resized(pieces[0], axis, 1) for piece in pieces):
        raise Misfit(f"tensors of shapes {' and '.join(str(x.shape) for x in pieces)} cannot be joined")
    pattern, size = pattern_of(pieces[0]), pieces[0].shape[axis]
    for piece in pieces[1:]:
        own = _reindexed(piece, {axis: applied("sub", Index(axis), size)})
        pattern, size = applied("where", applied("lt", Index(axis), size), pattern, own), size + piece.shape[axis]
    return described(_resized(pieces[0], axis, size), pattern)


def padded(x: Constant, axis: int, before: int, after: int, fill: Pattern) -> Constant:
    """The amounts are not negative. Sizes at which one is zero are not told from the others."""
    axis = _from_the_end(x, axis)
    end, pattern = before + x.shape[axis], _reindexed(x, {axis: applied("sub", Index(axis), before)})
    if not surely_zero(before):
        pattern = applied("where", applied("lt", Index(axis), before), fill, pattern)
    if not surely_zero(after):
        pattern = applied("where", applied("lt", Index(axis), end), pattern, fill)
    return described(_resized(x, axis, end + after), pattern)


def gathered(x: Constant, axis: int, indices: Sequence[Constant]) -> Constant:
    """``x`` indexed by arrays, one for each of the axes from ``axis`` on. Their shape takes those axes' place."""
    first = _from_the_end(x, axis)
    after, shape = -first - len(indices), broadcast_shape(*(index.shape for index in indices))
    places: dict[int, Pattern] = {own: Index(own + len(indices) - len(shape)) for own in range(-x.ndim, first)}
    for own, index in enumerate(indices, first):
        low, high = _ends(pattern_of(index), index.shape)
        if high >= x.shape[own] and _counts_up(pattern_of(index)):
            raise Misfit(f"an index is outside an axis of size {x.shape[own]}")
        if low < 0 or high >= x.shape[own]:
            raise Unsupported("looks up entries that may not exist")
        places[own] = pattern_of(index.reshape((*index.shape, *[1] * after)))
    return described((*x.shape[: x.ndim + first], *shape, *x.shape[x.ndim - after :]), _reindexed(x, places))


def _counts_up(pattern: Pattern) -> bool:
    """Whether it is an index plus a number, whose last entry is then its bound."""
    if isinstance(pattern, Applied) and pattern.name == "add" and not axes_of(pattern.operands[1]):
        return _counts_up(pattern.operands[0]) and not entries(pattern)
    return isinstance(pattern, Index)


def _ends(pattern: Pattern, shape: Sequence[int]) -> tuple[float, float]:
    """Bounds on the entries of a constant of ``shape``. Those of a sum of indices follow any open sides."""
    if isinstance(pattern, Index):
        return 0, shape[pattern.axis] - 1
    if not isinstance(pattern, Entry | Applied):
        return pattern, pattern
    if isinstance(pattern, Applied) and pattern.name in ("add", "sub"):
        (a, b), (c, d) = (_ends(operand, shape) for operand in pattern.operands)
        return (a + c, b + d) if pattern.name == "add" else (a - d, b - c)
    return bounds(
        pattern, {axis: Interval(0, shape[axis] - 1) for axis in axes_of(pattern) if type(shape[axis]) is int}
    )


def product(a: Constant, b: Constant) -> Constant:
    """Of stacks of matrices whose inner side is short, as in an outer product."""
    inner = a.shape[-1]
    if min(a.ndim, b.ndim) < 2 or inner != b.shape[-2] or inner > _LONGEST_SUM:
        raise Unsupported("multiplies constants along a long axis")
    terms = (applied("mul", _reindexed(a, {-1: k}), _reindexed(b, {-2: k})) for k in range(inner))
    shape = (*broadcast_shape(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    return described(shape, reduce(lambda total, term: applied("add", total, term), terms))


def running_sum(x: Constant, axis: int) -> Constant:
    """Along an axis on which ``x`` does not vary, as when ones are counted."""
    axis, pattern = _from_the_end(x, axis), pattern_of(x)
    if axis in axes_of(pattern):
        later = drift(decided(pattern, {axis: Interval(_HEAD, limits.SIDE)}), {axis: 1})
        if axes_of(pattern) != {axis} or x.learned or later is None or later.slope or later.period > _HEAD:
            raise Unsupported("sums up a constant that varies")
        pattern, *others = np.unique(array_of(pattern, [range(2 * _HEAD)] * x.ndim)).tolist()
        if others:
            raise Unsupported("sums up a constant that varies")
    return described(x.shape, applied("mul", pattern, applied("add", Index(axis), 1)) if pattern != 0 else 0)


def overwritten(x: Constant, axis: int, kept: Slice, values: Constant) -> Constant:
    """``x`` with ``values`` at the rising positions ``kept`` along an axis."""
    axis = _from_the_end(x, axis)
    place = applied("div", applied("sub", Index(axis), kept.start), kept.step)
    is_kept = applied("ge", place, 0) if kept.start != 0 else 1
    if kept.last + kept.step < x.shape[axis]:
        is_kept = applied("logical_and", is_kept, applied("lt", place, kept.count))
    if kept.step > 1:
        is_kept = applied("logical_and", is_kept, applied("eq", applied("remainder", place, 1), 0))
    return described(x.shape, applied("where", is_kept, _reindexed(values, {axis: place}), pattern_of(x)))
