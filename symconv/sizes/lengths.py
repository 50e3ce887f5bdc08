"""Sets of positive whole numbers that are periodic in pieces, such as "odd and at least 33, but not 777"."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from symconv import limits
from symconv.sizes.stops import Unfollowed

NONE, ALL = b"\0", b"\1"


class Piece(NamedTuple):
    """From ``start`` until the next piece, ``pattern`` repeats. It has a byte for each number: 1 for a member."""

    start: int
    pattern: bytes

    def bits(self, start: int, count: int) -> bytes:
        """The bytes for ``count`` numbers from ``start`` on."""
        phase = (start - self.start) % len(self.pattern)
        return (self.pattern * ((phase + count) // len(self.pattern) + 1))[phase : phase + count]


class Lengths:
    """An immutable set. Its ``pieces`` rise from 1 on, and the last one never ends."""

    __slots__ = ("pieces",)

    def __init__(self, pieces: Iterable[Piece]) -> None:
        """Of pieces whose starts do not fall. They may start below 1, and what lies before the first is no member."""
        given = [Piece(1, NONE), *pieces]
        kept: list[Piece] = []
        for piece, stop in _with_stops(given):
            start = max(piece.start, 1)
            if start < stop:
                pattern = piece.bits(start, int(min(len(piece.pattern), stop - start)))
                pattern = pattern[: (pattern + pattern).find(pattern, 1)]  # its shortest period
                length = int(min(stop - start, len(kept[-1].pattern) + len(pattern))) if kept else 0
                # Two periodic sequences that agree for as long as both periods together agree for good.
                if not kept or kept[-1].bits(start, length) != Piece(start, pattern).bits(start, length):
                    kept.append(Piece(start, pattern))
        self.pieces = tuple(kept)

    @staticmethod
    def between(least: int, most: int | None = None) -> Lengths:
        return Lengths([Piece(least, ALL)] + ([] if most is None else [Piece(max(most + 1, least), NONE)]))

    def _is_ray_from(self, number: int) -> bool:
        return self.pieces[-1].pattern == ALL and self.pieces[-1].start <= number

    def __contains__(self, number: int) -> bool:
        return number >= 1 and _piece_at(self.pieces, number).bits(number, 1) == ALL

    def __bool__(self) -> bool:
        return any(ALL in piece.pattern for piece in self.pieces)

    def __invert__(self) -> Lengths:
        return _complement(self.pieces)

    def __and__(self, other: Lengths) -> Lengths:
        if other._is_ray_from(self.pieces[self.pieces[0].pattern == NONE and len(self.pieces) > 1].start):
            return self  # as for most comparisons, which hold from some small size on
        return _intersection(self.pieces, other.pieces)

    def __or__(self, other: Lengths) -> Lengths:
        return ~(~self & ~other)

    def __sub__(self, other: Lengths) -> Lengths:
        return self & ~other

    def __le__(self, other: Lengths) -> bool:
        return self & other is self or not self - other

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lengths) and self <= other <= self

    def __hash__(self) -> int:
        return hash(self.first())

    @property
    def is_finite(self) -> bool:
        return ALL not in self.pieces[-1].pattern

    @property
    def has_large_members(self) -> bool:
        """Whether it goes on past the usual sizes, though it may end where floats no longer hold them."""
        return self.first(2**15) is not None

    def first(self, least: int = 1) -> int | None:
        """The smallest member from ``least`` on."""
        for piece, stop in _with_stops(self.pieces):
            start = max(piece.start, least)
            if (ahead := piece.bits(start, len(piece.pattern)).find(ALL)) >= 0 and start + ahead < stop:
                return start + ahead
        return None

    def last(self, most: float = math.inf) -> int | None:
        """The largest member up to ``most``; ``None`` if there is none, or no largest."""
        for piece, stop in reversed(list(_with_stops(self.pieces))):
            if ALL in piece.pattern:
                if (end := min(stop, most + 1)) == math.inf:
                    return None
                start = int(end) - len(piece.pattern)
                if (found := start + piece.bits(start, len(piece.pattern)).rfind(ALL)) >= piece.start:
                    return found
        return None

    def __iter__(self) -> Iterator[int]:
        number = self.first()
        while number is not None:
            yield number
            number = self.first(number + 1)

    def __repr__(self) -> str:
        return f"Lengths({list(self.pieces)})"


_EXCHANGED = bytes.maketrans(NONE + ALL, ALL + NONE)


def _piece_at(pieces: Sequence[Piece], number: int) -> Piece:
    return pieces[bisect_right(pieces, number, key=lambda piece: piece.start) - 1]


# The regions of an exploration combine few sets along each axis, so the same ones meet again and again.
@lru_cache(maxsize=256)
def _complement(pieces: tuple[Piece, ...]) -> Lengths:
    return Lengths(Piece(start, pattern.translate(_EXCHANGED)) for start, pattern in pieces)


@lru_cache(maxsize=2048)
def _intersection(first: tuple[Piece, ...], second: tuple[Piece, ...]) -> Lengths:
    starts = sorted({piece.start for piece in first + second})
    pieces = []
    for start, stop in zip(starts, [*starts[1:], math.inf], strict=True):
        a, b = _piece_at(first, start), _piece_at(second, start)
        count = int(min(math.lcm(len(a.pattern), len(b.pattern)), stop - start))
        refuse_long_period(count)
        both = int.from_bytes(a.bits(start, count)) & int.from_bytes(b.bits(start, count))
        pieces.append(Piece(start, both.to_bytes(count)))
    return Lengths(pieces)


def _with_stops(pieces: Iterable[Piece]) -> Iterator[tuple[Piece, float]]:
    listed = list(pieces)
    return zip(listed, [*(piece.start for piece in listed[1:]), math.inf], strict=True)


def refuse_long_period(period: int) -> None:
    if period > limits.SIZE_PERIOD:
        raise Unfollowed(f"what the model does repeats only after more than {limits.SIZE_PERIOD:,} sizes")
