"""Numbers the distinct rows of a table of integers, in linear time. A hash only proposes; the rows decide."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

#: One column of the table, in pieces of any shape. Piece k has the same shape in every column.
Column = Sequence[np.ndarray]

_MOST_WORDS = 16  # per row, before they are replaced by one number: memory then does not grow with the kernel
_CHUNK = 2**15  # rows that are hashed at a time, to stay in the cache


def number_rows(columns: Iterable[Column], shapes: Sequence[tuple[int, ...]]) -> list[np.ndarray]:
    """For each piece, the numbers of its rows. A row of zeros has the number 0; others count up as they first occur."""
    edges = np.cumsum([1, *map(math.prod, shapes)]).tolist()

    def pieces(word: np.ndarray) -> list[np.ndarray]:
        return [word[start:stop].reshape(shape) for start, stop, shape in zip(edges, edges[1:], shapes, strict=False)]

    # Row 0 is the row of zeros. Columns are packed into a word, as its digits, for as long as they fit.
    words, span = [np.zeros(edges[-1], np.int64)], 1
    for column in columns:
        radix = _radix(column)
        if span > 1 and span * radix >= 2**63:
            if len(words) == 2 and _all_differ(words):  # as in noise, where the other columns can add nothing
                return pieces(np.arange(edges[-1]))
            words = [_numbered(words)] if len(words) == _MOST_WORDS else words
            words, span = [*words, np.zeros(edges[-1], np.int64)], 1
        if span > 1:
            words[-1] *= radix
        for target, piece in zip(pieces(words[-1]), column, strict=True):
            if span > 1:
                target += piece
            else:
                target[...] = piece
        span *= radix
    is_small = len(words) == 1 and span <= 4 * edges[-1]
    return pieces(_dense(_first_in_slot(words[0] - words[0].min(), span)) if is_small else _numbered(words))


def _radix(column: Column) -> int:
    """How many integers lie between a column's extremes, zero included."""
    return max(int(piece.max(initial=0)) for piece in column) - min(int(piece.min(initial=0)) for piece in column) + 1


def _all_differ(words: list[np.ndarray]) -> bool:
    return bool(np.diff(np.sort(_hashed(words, 0))).all())


def _numbered(words: list[np.ndarray]) -> np.ndarray:
    return _dense(_first_equal(words, 0))


def _dense(first: np.ndarray) -> np.ndarray:
    """Numbers from 0 up, given the first row that equals each."""
    return (np.cumsum(first == np.arange(len(first))) - 1).take(first)


def _first_in_slot(slots: np.ndarray, count: int) -> np.ndarray:
    index = np.min_scalar_type(-len(slots) - 1)
    table = np.full(count, len(slots), index)
    np.minimum.at(table, slots, np.arange(len(slots), dtype=index))
    return table.take(slots).astype(np.int64)


def _first_equal(words: list[np.ndarray], seed: int) -> np.ndarray:
    """The first row that equals each. Rows that differ from the first in their slot try again with another hash."""
    bits = len(words[0]).bit_length() + 1
    first = _first_in_slot((_hashed(words, seed) >> np.uint64(64 - bits)).view(np.int64), 2**bits)
    later = np.flatnonzero(first != np.arange(len(first)))
    proposed, own = first.take(later), [word.take(later) for word in words]
    differs = np.zeros(len(later), bool)
    for word, values in zip(words, own, strict=True):
        if not differs.all():
            differs |= word.take(proposed) != values
    if differs.any():
        left = later[differs]
        first[left] = left.take(_first_equal([values[differs] for values in own], seed + 1))
    return first


def _hashed(words: list[np.ndarray], seed: int) -> np.ndarray:
    factor = np.random.default_rng(seed).integers(2**64, dtype=np.uint64) | np.uint64(1)
    hashes = np.zeros(len(words[0]), np.uint64)
    for start in range(0, len(hashes), _CHUNK):
        part = hashes[start : start + _CHUNK]
        for word in words:
            part += word[start : start + _CHUNK].view(np.uint64)
            part ^= part >> np.uint64(32)
            part *= factor
    return hashes
