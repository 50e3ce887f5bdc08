"""The reach of a join: that of one map if its pieces line up, else of repeated blocks, else a table."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple

from symconv.graph.reach.record import End, Reach, check_cycle, moved


class JoinedPiece(NamedTuple):
    """An input of a join: its ``side`` positions are those from ``start``, and ``lineage`` tells how they are made."""

    reach: Reach
    start: int
    side: int
    lineage: int

    def reads(self, count: int) -> list[tuple[End, End]]:
        """The ends of what its first ``count`` positions read."""
        if not self.reach.lows:
            return [(math.inf, -math.inf)] * count
        return [(self.reach.first(i), self.reach.last(i)) for i in range(count)]


def joined(pieces: list[JoinedPiece]) -> Reach:
    """The reach of pieces that lie end to end."""
    whole = any(piece.reach.whole for piece in pieces)
    if not any(piece.reach.lows for piece in pieces):
        return Reach(1, (), (), regular=False, whole=whole)
    reach = _as_one_map(pieces) or _as_blocks(pieces) or _as_table(pieces)
    return reach._replace(whole=whole, regular=reach.regular and all(piece.reach.regular for piece in pieces))


def _main(pieces: list[JoinedPiece]) -> JoinedPiece:
    """The longest piece with a place in the input. Of equal ones it is the last, as the first may be a special case."""
    return max((piece for piece in reversed(pieces) if piece.reach.lows), key=lambda piece: piece.side)


def _as_one_map(pieces: list[JoinedPiece]) -> Reach | None:
    """The reach of the main piece, continued to both sides, if the others read just what it would."""
    main = _main(pieces)
    if any(piece.reach.tabled or not piece.reach.lows for piece in pieces):
        return None
    reach = moved(main.reach, main.start)
    steady = pieces[1:] if _starts_up(pieces[0], reach) else pieces
    for piece in steady:
        # Two cycles that agree agree for good.
        count = min(piece.side, 2 * math.lcm(len(piece.reach.lows), len(reach.lows)))
        if piece.reads(count) != [(reach.first(i), reach.last(i)) for i in range(piece.start, piece.start + count)]:
            return None
    return reach._replace(regular=len({piece.lineage for piece in steady}) == 1)


def _starts_up(piece: JoinedPiece, reach: Reach) -> bool:
    """Whether a first piece acts as a boundary rule of ``reach``, as the first frame of a causal video encoder does.

    It stands where ``reach`` would read before the input, and reads as far ahead and no further back.
    """
    return reach.first(piece.side - 1) < 0 and all(
        reach.first(i) <= low and high == reach.last(i) for i, (low, high) in enumerate(piece.reads(piece.side))
    )


def _as_blocks(pieces: list[JoinedPiece]) -> Reach | None:
    """The reach of equal pieces that follow each other at equal distances, each of which is then one cycle."""
    first = pieces[0]
    if len(pieces) < 2 or len({(piece.side, piece.lineage) for piece in pieces}) > 1:
        return None
    check_cycle(first.side)
    reads = [piece.reads(first.side) for piece in pieces]
    step = max(high for _, high in reads[1]) - max(high for _, high in reads[0])
    highs = [high for _, high in reads[0] if math.isfinite(high)]
    if (
        not highs
        or not max(highs) - min(highs) < step < math.inf
        or any(own != [(low + n * step, high + n * step) for low, high in reads[0]] for n, own in enumerate(reads))
    ):
        return None
    lows, lasts = zip(*reads[0], strict=True)
    return Reach(step, lows, lasts, tabled=any(piece.reach.tabled for piece in pieces), advance=step)


def _as_table(pieces: list[JoinedPiece]) -> Reach:
    """As for a table, the whole axis serves as the cycle. It has the stride of the main piece."""
    main, side = _main(pieces).reach, sum(piece.side for piece in pieces)
    check_cycle(side)
    lows, highs = zip(*(ends for piece in pieces for ends in piece.reads(piece.side)), strict=True)
    pixels = Fraction(main.pixels * side, len(main.lows))
    return Reach(pixels, lows, highs, regular=False, tabled=True, advance=math.ceil(pixels))
