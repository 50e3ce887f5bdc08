"""The mirror offset: how far the grid of a map lies from that of the flipped input, flipped back.

A flip pairs the first position with the last, the second with the last but one, and so on. The grids agree if the
centres of each pair add up to the input's side less one. So it is these sums that are followed through the graph.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple, assert_never

import numpy as np

from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import (
    Attend,
    AxisTable,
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
from symconv.graph.spans import pieces_of

_FINEST = 10**6  # denominator that a table's float weights are trusted to


class Range(NamedTuple):
    """The numbers from ``least`` to ``most``."""

    least: Fraction
    most: Fraction

    @classmethod
    def around(cls, ranges: Iterable[Range]) -> Range:
        leasts, mosts = zip(*ranges, strict=True)
        return cls(min(leasts), max(mosts))

    @classmethod
    def of(cls, values: np.ndarray, unit: Fraction) -> Range:
        return cls(*(Fraction(end).limit_denominator(_FINEST) * unit for end in (values.min(), values.max())))

    def plus(self, least: Fraction, most: Fraction) -> Range:
        return Range(self.least + least, self.most + most)


class _Grid(NamedTuple):
    """The centres of a map's positions, along ways through the branches that share a ``stride``.

    On an even grid each pair has the same sum. On an uneven one, ``paired`` holds the sums as long as the map's middle
    has not moved, by ``skew``, since it was resized; ``any_pairs`` holds them however the positions pair up.
    """

    stride: Fraction
    paired: Range
    any_pairs: Range
    skew: Fraction = Fraction(0)

    @property
    def sums(self) -> Range:
        return self.any_pairs if self.skew else self.paired

    def offsets(self, aligned: int) -> Range:
        """How many positions its pairs are from having the sum ``aligned``."""
        return Range((aligned - self.sums.most) / self.stride, (aligned - self.sums.least) / self.stride)

    def extended(self, positions: Fraction | int, factor: Fraction | int = 1) -> _Grid:
        """With ``positions`` more added at its end than at its start, and then ``factor`` times the stride."""
        move = positions * self.stride
        skew = self.skew + move if self.paired != self.any_pairs else Fraction(0)
        return _Grid(self.stride * factor, self.paired.plus(move, move), self.any_pairs.plus(move, move), skew)

    def resampled(self, table: AxisTable, side: int) -> _Grid:
        shares = np.abs(table.weights).astype(float)
        even = float(table.stride) * (np.arange(len(shares)) - (len(shares) - 1) / 2)
        totals = shares.sum(1)
        centres = np.divide(((table.reads - (side - 1) / 2) * shares).sum(1), totals, even.copy(), where=totals > 0)
        sums = Range.of(centres + centres[::-1], self.stride)
        paired = self.any_pairs.plus(*sums) if any(sums) else self.sums
        any_pairs = self.any_pairs.plus(*Range.of(2 * (centres - even), self.stride))
        return _Grid(self.stride * table.stride, paired, any_pairs)


def mirror_offsets(graph: Graph, axis: int) -> dict[Node, Range]:
    """For each node that has a place in the input, a range that holds the offset of each position along each branch."""
    grids: dict[Node, list[_Grid]] = {}
    for node in graph.nodes:
        grids[node] = _grids(node, axis, [grids[source] for source in node.inputs])
    aligned = graph.input.sides[axis] - 1
    distinct = {id(own): own for own in grids.values() if own}  # many nodes share their grids
    ranges = {key: Range.around(grid.offsets(aligned) for grid in own) for key, own in distinct.items()}
    return {node: ranges[id(own)] for node, own in grids.items() if own}


def _grids(node: Node, axis: int, inputs: list[list[_Grid]]) -> list[_Grid]:
    side = node.sides[axis]
    match op := node.op:
        case Input():
            sums = Range(Fraction(side - 1), Fraction(side - 1))
            return [_Grid(Fraction(1), sums, sums)]
        case Pad():
            return _extended(inputs[0], op.after[axis] - op.before[axis])
        case Spread():
            part = Fraction(1, op.factor[axis])
            return _extended(inputs[0], 1 - part, part)
        case Window():
            dropped = (node.inputs[0].sides[axis] - op.span(axis)) % op.stride[axis]
            return _extended(inputs[0], -dropped, op.stride[axis])
        case Resample():
            table, old_side = op.tables[axis], node.inputs[0].sides[axis]
            return inputs[0] if table is None else [grid.resampled(table, old_side) for grid in inputs[0]]
        case Reduce():
            return [] if axis in op.axes else inputs[0]
        case Scan() | Attend() if op.band(axis):
            return inputs[0] if node.grid[axis] else []
        case Join(along) if along == axis:
            pieces = zip(inputs, pieces_of(node), strict=True)
            return _merged(grid.extended(side - x.sides[axis] - 2 * at) for own, (x, at) in pieces for grid in own)
        case Pointwise() | Combine() | Broadcast() | Join() | Scan() | Attend():
            return (
                inputs[0]
                if all(own == inputs[0] for own in inputs)
                else _merged(grid for own in inputs for grid in own)
            )
        case Position() | Opaque():
            return []
        case _:
            assert_never(op)


def _extended(grids: list[_Grid], positions: Fraction | int, factor: Fraction | int = 1) -> list[_Grid]:
    return grids if (positions, factor) == (0, 1) else [grid.extended(positions, factor) for grid in grids]


def _merged(grids: Iterable[_Grid]) -> list[_Grid]:
    alike = defaultdict(list)
    for grid in grids:
        alike[grid.stride, grid.skew].append(grid)
    return [
        _Grid(stride, Range.around(x.paired for x in own), Range.around(x.any_pairs for x in own), skew)
        for (stride, skew), own in alike.items()
    ]
