"""Along one axis: which positions of its inputs a node reads, and so how far it can get when they are part done.

A side of ``None`` is that of a signal which has begun and not yet ended. An axis without a grid has one position.
"""

import sys
from collections.abc import Mapping
from itertools import accumulate
from typing import assert_never

import numpy as np

from symconv.graph.nodes import Node
from symconv.graph.primitives import (
    Attend,
    Broadcast,
    Combine,
    Input,
    Join,
    Opaque,
    Pad,
    Pointwise,
    Position,
    Reduce,
    Resample,
    Scan,
    Spread,
    Window,
)

#: Past every position, and still far from the largest length of a ``range``.
ENDLESS = sys.maxsize >> 8


def end_of(node: Node, axis: int) -> int:
    side = node.sides[axis]
    return ENDLESS if side is None else side


def is_tail(node: Node, axis: int) -> bool:
    """Whether it crops the last few positions out of a signal that has not ended, so from ``ENDLESS`` on."""
    return isinstance(node.op, Pad) and node.op.before[axis] == -ENDLESS


def clipped(start: int, stop: int, side: int) -> range:
    start = min(max(start, 0), side)
    return range(start, min(max(stop, start), side))


def starts_of(join: Node, axis: int) -> list[int]:
    """Where each input of a join along ``axis`` begins."""
    return list(accumulate((end_of(piece, axis) for piece in join.inputs[:-1]), initial=0))


def ranges_read(node: Node, axis: int, positions: range) -> list[range]:
    """For each input, the shortest run that holds all that ``positions`` read of it. They must not be empty."""
    start, stop = positions.start, positions.stop
    ends = [end_of(source, axis) for source in node.inputs]
    match op := node.op:
        case Pad():
            return [_through_boundary(op.mode, start - op.before[axis], stop - op.before[axis], ends[0])]
        case Spread():
            return [clipped(-(-start // op.factor[axis]), (stop - 1) // op.factor[axis] + 1, ends[0])]
        case Window():
            return [clipped(op.read(axis, start), op.read(axis, stop - 1) + op.span(axis), ends[0])]
        case Resample():
            if (table := op.tables[axis]) is None:
                return [positions]
            reads = table.reads[start:stop][table.weights[start:stop] != 0]
            return [range(int(reads.min()), int(reads.max()) + 1) if reads.size else range(ends[0] - 1, ends[0])]
        case Join(along) if along == axis:
            pieces = zip(starts_of(node, axis), ends, strict=True)
            if stop > ENDLESS // 2:  # all that is left, so also what comes after a piece that has no end yet
                return [clipped(start - at, end, end) for at, end in pieces]
            return [clipped(start - at, stop - at, end) for at, end in pieces]
        case Reduce(axes) if axis not in axes:
            return [positions]
        case Reduce() | Opaque():
            return [range(end) for end in ends]
        case Scan() | Attend() if band := op.band(axis):
            first = 0 if band.first is None else band.first.at(start)
            last = ENDLESS if band.last is None else band.last.at(stop - 1)
            return [
                clipped(first, last + 1, end) if number in op.banded else positions if x.grid[axis] else range(1)
                for number, (x, end) in enumerate(zip(node.inputs, ends, strict=True))
            ]
        case Input() | Position() | Pointwise() | Combine() | Broadcast() | Join() | Scan() | Attend():
            return [positions if source.grid[axis] else range(1) for source in node.inputs]
        case _:
            assert_never(op)


def _through_boundary(mode: str, start: int, stop: int, side: int) -> range:
    """A run on which the boundary rule gives [start, stop) the same values as it does on the whole axis."""
    if mode == "constant" or 0 <= start < stop <= side:
        return clipped(start, stop, side)
    if mode == "replicate":
        return clipped(min(start, side - 1), max(stop, 1), side)
    if mode == "reflect":
        return clipped(min(start, 2 * side - 1 - stop), max(stop, 1 - start), side)
    return range(side)


def reachable(node: Node, axis: int, until: Mapping[Node, int]) -> int:
    """How many positions of ``node`` can be computed from the first ``until[source]`` of each of its inputs."""
    end = end_of(node, axis)
    if all(until[source] == source.sides[axis] for source in node.inputs):
        return end
    known = until[node.inputs[0]]
    match op := node.op:
        case Pad():
            before = op.before[axis]
            needed = {"constant": 0, "replicate": 1, "reflect": before + 1, "circular": ENDLESS}[op.mode]
            count = 0 if before > 0 and known < needed else known + before
        case Spread():
            count = known * op.factor[axis]
        case Window():
            count = op.side(axis, known)
        case Resample():
            if (table := op.tables[axis]) is None:
                return known
            last = np.where(table.weights != 0, table.reads, -1).max(1)
            last[~table.weights.any(1)] = end_of(node.inputs[0], axis) - 1  # as in ranges_read
            count = int(np.searchsorted(np.maximum.accumulate(last), known))
        case Join(along) if along == axis:
            pieces = zip(starts_of(node, axis), node.inputs, strict=True)
            count = next(at + until[piece] for at, piece in pieces if until[piece] != piece.sides[axis])
        case Reduce(axes):
            count = 0 if axis in axes else known
        case Opaque():
            count = 0
        case Scan() | Attend() if band := op.band(axis):
            count = end
            for number, x in enumerate(node.inputs):
                if number not in op.banded:
                    count = min(count, until[x] if x.grid[axis] else until[x] * end)
                elif until[x] != x.sides[axis]:
                    count = min(count, 0 if band.last is None else band.last.first_reaching(until[x]))
        case Input() | Position() | Pointwise() | Combine() | Broadcast() | Join() | Scan() | Attend():
            count = min(until[source] if source.grid[axis] else until[source] * end for source in node.inputs)
        case _:
            assert_never(op)
    return min(max(count, 0), end)
