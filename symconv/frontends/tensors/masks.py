"""Reads the bands of keys that a mask leaves to each query.

At a size in numbers, the mask's own entries decide. A pattern that repeats along the diagonal, and is constant far from
it, shows all of itself in a few rows; those then stand for the mask at every size.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from symconv import limits
from symconv.frontends.tensors.values import Constant, Parts
from symconv.graph.bands import Band, Bound
from symconv.graph.intervals import Interval
from symconv.graph.patterns import Index, Pattern, array_of, axes_of, bounds, diagonal_period, entries
from symconv.sizes import Size, is_open

_MOST_ENTRIES = 2**23  # that are looked at, where a pattern offers another way
_CORNERS = (16, 2048)  # entries along each axis


class Sample(NamedTuple):
    """The ``values`` of a matrix for each head, from the row ``first`` on: all of it, or a part that stands for all."""

    values: np.ndarray
    first: int = 0
    is_whole: bool = True


def is_small(queries: int, keys: int) -> bool:
    return not is_open((queries, keys)) and queries * keys <= _MOST_ENTRIES


def sample_of(x: Constant, queries: int, keys: int) -> Sample:
    """For a constant of shape (heads, queries, keys), or one that broadcasts to that."""
    if x.pattern is not None and not is_small(queries, keys):
        found = _of_one_period(x.pattern, x.shape[0]) or _of_its_tables(x.pattern, x.shape[0], queries, keys)
        if found is not None:
            return found
    return Sample(np.broadcast_to(x.load(), (x.shape[0], int(queries), int(keys))))


def _of_one_period(pattern: Pattern, heads: int) -> Sample | None:
    """Two periods of rows, with enough columns to reach where the pattern is constant on either side."""
    if (period := diagonal_period(pattern)) is None:
        return None
    lag, near = 4, Interval(0, period - 1)
    while (2 * period + 1) * (2 * lag + 3 * period) * heads <= _MOST_ENTRIES:
        far = Interval(lag, limits.SIDE)
        if all(bounds(pattern, {-2: row, -1: column}).is_point for row, column in ((near, far), (far, near))):
            first = -(-lag // period) * period
            runs = range(heads), range(first, first + 2 * period + 1), range(first + 2 * period + 1 + lag)
            return Sample(np.broadcast_to(array_of(pattern, runs), tuple(map(len, runs))), first, is_whole=False)
        lag *= 4
    return None


def _of_its_tables(pattern: Pattern, heads: int, queries: int, keys: int) -> Sample | None:
    """A corner of a mask that was made for the longest input has that mask's bands."""
    sides = [
        [
            side
            for entry in entries(pattern)
            for x, side in zip(entry.operands, entry.table.shape, strict=True)
            if x == index
        ]
        for index in (Index(-2), Index(-1))
    ]
    if not is_open((queries, keys)) or not all(sides) or queries > min(sides[0]) or keys > min(sides[1]):
        return None
    runs = range(heads), range(min(sides[0])), range(min(sides[1]))
    return Sample(np.broadcast_to(array_of(pattern, runs), tuple(map(len, runs))), is_whole=False)


def is_nowhere(x: Constant) -> bool:
    """Whether every entry is zero. At an open size, that takes an argument or an entry near the corner that is not."""
    if x.pattern is not None and is_open(x.shape):
        if bounds(x.pattern) == (0, 0):
            return True
        sample = _of_one_period(x.pattern, 1) if axes_of(x.pattern) <= {-2, -1} else None
        if sample is not None and not sample.values.any():
            return True
        sides = [side for side in x.shape if isinstance(side, Size)]
        for corner in _CORNERS:
            values = array_of(x.pattern, [range(corner if isinstance(side, Size) else side) for side in x.shape])
            if len(found := np.argwhere(values)[:, [isinstance(side, Size) for side in x.shape]]):
                least = int(found.max(1).min())  # the side of the largest corner that holds only zeros
                if all(side > least for side in sides) or all(side <= least for side in sides):
                    return bool(sides[0] <= least)
    return not x.load().any()


class Reading(NamedTuple):
    """A band for each spatial axis of the tokens. Unless it ``is_exact``, the mask also hides keys within them."""

    bands: dict[int, Band]
    is_exact: bool
    sees_some_key: bool  # for every query


def read_mask(is_visible: Constant, queries: Parts, keys: Parts) -> Reading | None:
    """For a mask between tokens that are laid out in these parts, or ``None`` if no bands serve."""
    counts = math.prod(part.size for part in queries), math.prod(part.size for part in keys)
    if len(queries) > 1 or len(keys) > 1:
        return _of_several_parts(sample_of(is_visible, *map(int, counts)), queries, keys)
    sample, axis = sample_of(is_visible, *counts), queries[0].axis
    assert axis is not None
    visible = sample.values != 0
    band = _band_around(visible.any(0), sample.first)
    pattern = is_visible.pattern if sample.is_whole else None
    if pattern is not None and (general := _of_one_period(pattern, is_visible.shape[0])) is not None:
        # A short signal may not show a band's far end, which the pattern does.
        longer = _band_around((general.values != 0).any(0), general.first)
        band = longer if np.array_equal(longer.mask(*visible.shape[1:]), visible.any(0)) else band
    is_exact = bool((band.moved(sample.first, 0).mask(*visible.shape[1:]) == visible).all())
    sees_some_key = bool(visible.any(-1).all())
    if sees_some_key and not sample.is_whole:
        sees_itself = visible.diagonal(sample.first, 1, 2).all() and counts[0] <= counts[1]
        sees_some_key = bool(sees_itself or (is_exact and _meets_keys(band, *counts)))
    return Reading({axis: band}, is_exact, sees_some_key)


def _meets_keys(band: Band, queries: int, keys: int) -> bool:
    """Whether the bands of the first query and of the last are not wholly outside the keys."""
    return (band.last is None or band.last.at(0) >= 0) and (band.first is None or band.first.at(queries - 1) < keys)


def _of_several_parts(sample: Sample, queries: Parts, keys: Parts) -> Reading | None:
    """The mask must be a product of one band for each spatial axis, as that between the frames of a video is."""
    sizes = [int(part.size) for part in (*queries, *keys)]
    if not sample.is_whole:
        return None
    visible, bands, masks = (sample.values != 0).reshape(-1, *sizes), {}, []
    for row, part in enumerate(queries, 1):
        if part.axis is not None:
            column = 1 + len(queries) + [other.axis for other in keys].index(part.axis)
            pairs = visible.any(tuple(k for k in range(visible.ndim) if k not in (row, column)), keepdims=True)
            matrix = pairs.reshape(pairs.shape[row], pairs.shape[column])
            bands[part.axis] = _band_around(matrix, 0)
            masks.append(bands[part.axis].mask(*matrix.shape).reshape(pairs.shape))
    if not (reduce(np.logical_and, masks) == visible).all():
        return None
    return Reading(bands, True, bool((sample.values != 0).any(-1).all()))


def _band_around(visible: np.ndarray, first_row: int) -> Band:
    """The narrowest band that holds every visible entry of a matrix."""
    rows, last_key = np.flatnonzero(visible.any(1)), visible.shape[1] - 1
    if not len(rows):
        return Band(Bound(1), Bound(0))
    firsts, lasts = visible.argmax(1)[rows], last_key - visible[:, ::-1].argmax(1)[rows]
    mirrored = _bound_above(-(rows + first_row)[::-1], -firsts[::-1], 0)
    return Band(mirrored and mirrored.mirrored(), _bound_above(rows + first_row, lasts, last_key))


def _bound_above(rows: np.ndarray, lasts: np.ndarray, end: int) -> Bound | None:
    """The bound that lies at or past ``lasts`` with the least to spare, where keys stop at ``end``."""
    blocks: Sequence[tuple[int, int]] = [(1, 0)]
    if len(steps := rows[1:][np.diff(lasts) != 0]):
        block = int(
            np.gcd.reduce(np.diff(steps)) if len(steps) > 1 else max(steps[0] - rows[0], rows[-1] + 1 - steps[0])
        )
        blocks = [*blocks, (block, -int(steps[0]) % block)]
    fitted = [Bound(int((lasts - Bound(0, *block).at(rows)).max()), *block) for block in blocks]
    return min([None, *fitted], key=lambda bound: ((bound.at(rows).clip(max=end) if bound else end) - lasts).sum())
