"""The rules for a node with several inputs: branches that meet at each position, and pieces laid end to end."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from symconv.arguments import Whole
from symconv.graph.nodes import Node
from symconv.graph.spans import Spans, complement, intersection, mapped, mapped_back, merged
from symconv.proofs.checker.applications import Application
from symconv.proofs.checker.certificates import Run
from symconv.proofs.checker.facts import AxisMap
from symconv.proofs.checker.faults import FaultKind
from symconv.proofs.checker.offsets import aligned_offset
from symconv.sizes.arithmetic import lcm


def merged_branches(step: Application, axis: int, sign: int) -> AxisMap:
    """Keep the pairs that every input has."""
    if len(step.inputs) == 1:
        return step.inputs[0].maps[axis]
    placed = [fact.maps[axis] for fact in step.inputs if fact.maps[axis].offset is not None]
    if not placed:
        return AxisMap(sign)
    modulus = lcm([along.modulus or 0 for along in placed]) or None
    offset = max(placed, key=lambda along: along.modulus or math.inf).offset
    step.require(all(along.covers(offset, modulus) for along in placed), FaultKind.BRANCHES, axis)
    moved, plain = (
        merged((span for along in placed for span in along.unknown[run]), side)
        for run, side in enumerate(step.sides(axis))
    )
    support = None
    if len(supports := [along.support for along in placed if along.support]) == len(placed):
        own, other = ((min(a for a, _ in runs), max(b for _, b in runs)) for runs in zip(*supports, strict=True))
        support = own, other
    return AxisMap(sign, offset, modulus, _shared_scale(placed), (moved, plain), support)


def _shared_scale(maps: list[AxisMap]) -> Whole | None:
    scales = {along.scale for along in maps} - {None}
    return scales.pop() if len(scales) == 1 else None


class _PiecePair(NamedTuple):
    """A piece of each run, as where it lies in the joined axis, and the map between the two pieces."""

    moved: range
    plain: range
    along: AxisMap

    def offset(self, sign: int) -> int | None:
        """Of its map, in the positions of the joined axes."""
        own = self.along.offset
        return own + self.plain.start - sign * self.moved.start if isinstance(own, int) else None

    def known(self, sign: int, offset: int, side: int) -> Spans:
        """The moved positions that it pairs at this ``offset``."""
        if self.along.offset is not None and self.offset(sign) != offset:
            return ()
        own, other = (
            mapped(complement(unknown, len(run)), 1, run.start, run.stop)
            for run, unknown in zip((self.moved, self.plain), self.along.unknown, strict=True)
        )
        return intersection(own, mapped_back(other, sign, offset, side))


def joined(step: Application, axis: int, sign: int) -> AxisMap:
    """Along the axis of a join, the offset that most positions have. The others are unknown."""
    pieces, (side, plain_side) = list(_pieces(step, axis)), step.sides(axis)
    lengths: Counter[int] = Counter()
    for piece in pieces:
        if (own := piece.offset(sign)) is not None:
            lengths[own] += min(len(piece.moved), len(piece.plain))
    offset = max(lengths, key=lengths.__getitem__, default=aligned_offset(sign, plain_side))
    known = merged((span for piece in pieces for span in piece.known(sign, offset, side)), side)
    partnered = mapped_back(((0, plain_side),), sign, offset, side)
    unknown = intersection(partnered, complement(known, side))
    return AxisMap(sign, offset, None, _shared_scale([piece.along for piece in pieces]), (unknown, ()))


def _pieces(step: Application, axis: int) -> Iterator[_PiecePair]:
    count, alone, (side, plain_side) = len(step.inputs), step.hint.alone, step.sides(axis)
    moved = [range(side)] * count if alone is Run.PLAIN else _places(step.moved, axis)
    plain = [range(plain_side)] * count if alone is Run.MOVED else _places(step.plain, step.source(axis))
    order = step.hint.operands if alone is None else range(count)
    return (_PiecePair(moved[n], plain[k], step.inputs[n].maps[axis]) for n, k in enumerate(order))


def _places(node: Node, axis: int) -> list[range]:
    sides = [x.sides[axis] for x in node.inputs]
    return [range(stop - side, stop) for side, stop in zip(sides, accumulate(sides), strict=True)]
