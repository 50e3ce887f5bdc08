"""The last input pixel that each position of each node reads, in raster order: row by row, as a page is read.

A pixel is known by its *index*, the sum of its coordinates times ``steps``. Where the sides are numbers, each node
holds the last index for all its positions, which is exact. Otherwise it holds one cycle of them, as on the infinite
grid, and rows count as endless. That is a bound at every size, since padding with a constant only takes reads away.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple, assert_never

import numpy as np

from symconv import limits
from symconv.graph.bands import Band
from symconv.graph.nodes import Graph, Node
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
    fold,
)

#: Longer than any row that a model can span.
ENDLESS_ROW = 2**128

_MOST_PIXELS = 2**22


class RasterReads(NamedTuple):
    """The ``last`` index that each position reads, along the ordered axes; minus infinity if it reads nothing.

    With ``advances``, it holds one cycle, and the next along each axis reads that much later.
    """

    last: np.ndarray
    advances: tuple[int, ...] | None = None

    def at(self, axis: int, positions: np.ndarray) -> np.ndarray:
        """``last`` with other ``positions`` along one axis. Those outside a finite map read nothing."""
        count, lengthwise = self.last.shape[axis], (-1,) + (1,) * (self.last.ndim - axis - 1)
        cycles, found = (positions // count).reshape(lengthwise), self.last.take(positions % count, axis)
        if self.advances is None:
            return np.where(cycles == 0, found, -math.inf)
        return found + cycles.astype(object) * self.advances[axis]

    def spanning(self, last: np.ndarray, strides: Sequence[tuple[int, int]]) -> RasterReads:
        """A map that holds ``last``. Along each axis, it steps p of these positions for every q of its own."""
        if self.advances is None:
            return RasterReads(last)
        cycles = zip(self.advances, last.shape, self.last.shape, strides, strict=True)
        return RasterReads(last, tuple(advance * new * p // (old * q) for advance, new, old, (p, q) in cycles))


def raster_steps(graph: Graph, axes: Sequence[int]) -> tuple[int, ...]:
    """By how much the index rises with each step along the ordered spatial ``axes``."""
    rows = [graph.input.sides[axis] if _is_small(graph, axes) else ENDLESS_ROW for axis in axes]
    return tuple(math.prod(rows[number + 1 :]) for number in range(len(axes)))


def _is_small(graph: Graph, axes: Sequence[int]) -> bool:
    sides = [[node.sides[axis] for axis in axes] for node in graph.nodes]
    return all(type(side) is int for own in sides for side in own) and max(map(math.prod, sides)) <= _MOST_PIXELS


def raster_reads(graph: Graph, axes: Sequence[int], taps: Mapping[Node, np.ndarray]) -> dict[Node, RasterReads]:
    """The reads of every node. ``taps`` marks those that a window reads, if not all."""
    rules = _Rules(graph, axes, taps)
    found: dict[Node, RasterReads] = {}
    for node in graph.nodes:
        found[node] = rules.applied(node, [found[source] for source in node.inputs])
    return found


class _Rules:
    """What each primitive reads. Where a cycle cannot tell that, it is everything."""

    def __init__(self, graph: Graph, axes: Sequence[int], taps: Mapping[Node, np.ndarray]) -> None:
        self._graph, self._axes, self._taps = graph, tuple(axes), taps
        self._steps, self._is_finite = raster_steps(graph, axes), _is_small(graph, axes)
        self._level = [(1, 1)] * len(axes)

    def applied(self, node: Node, inputs: list[RasterReads]) -> RasterReads:
        match op := node.op:
            case Input():
                if not self._is_finite:
                    return RasterReads(np.zeros((1,) * len(self._axes), object), self._steps)
                return RasterReads(np.arange(math.prod(self._sides(node)), dtype=float).reshape(self._sides(node)))
            case Position():
                return self._constant(node, -math.inf)
            case Opaque():
                return self._constant(node, math.inf)
            case Pad():
                return self._padded(node, op, inputs[0])
            case Spread():
                return self._spread(op, inputs[0])
            case Window():
                return self._windowed(node, op, inputs[0])
            case Resample(tables) if any(tables[axis] is not None for axis in self._axes):
                return self._resampled(op, inputs[0]) if self._is_finite else self._constant(node, math.inf)
            case Reduce(axes) if pooled := tuple(k for k, axis in enumerate(self._axes) if axis in axes):
                if not self._is_finite:
                    return self._constant(node, math.inf)
                return RasterReads(inputs[0].last.max(pooled, keepdims=True))
            case Join(along) if along in self._axes:
                if not self._is_finite:
                    return self._constant(node, math.inf)
                return RasterReads(np.concatenate([x.last for x in inputs], self._axes.index(along)))
            case Scan() | Attend() if any(bands := [op.band(axis) for axis in self._axes]):
                if not self._is_finite:
                    return self._constant(node, math.inf)
                inputs = [self._banded(node, bands, x) if n in op.banded else x for n, x in enumerate(inputs)]
                return self._latest(node, inputs)
            case Pointwise() | Combine() | Broadcast() | Join() | Reduce() | Resample() | Scan() | Attend():
                return self._latest(node, inputs)
            case _:
                assert_never(op)

    def _sides(self, node: Node) -> tuple[int, ...]:
        return tuple(node.sides[axis] for axis in self._axes)

    def _constant(self, node: Node, last: float) -> RasterReads:
        if self._is_finite:
            return RasterReads(np.full(self._sides(node), last))
        return RasterReads(np.full((1,) * len(self._axes), last, object), (0,) * len(self._axes))

    def _padded(self, node: Node, op: Pad, x: RasterReads) -> RasterReads:
        for k, axis in enumerate(self._axes):
            reads = op.read(axis, np.arange(node.sides[axis] if self._is_finite else x.last.shape[k]))
            if op.mode != "constant" and self._is_finite:
                reads = fold(op.mode, reads, x.last.shape[k])
            elif op.mode != "constant" and not self._graph.infinite and (op.before[axis] or op.after[axis]):
                return self._constant(node, math.inf)
            x = x._replace(last=x.at(k, reads))
        return x

    def _spread(self, op: Spread, x: RasterReads) -> RasterReads:
        factors = [op.factor[axis] for axis in self._axes]
        last = np.full(self._affordable(np.multiply(x.last.shape, factors).tolist()), -math.inf, x.last.dtype)
        last[tuple(slice(None, None, factor) for factor in factors)] = x.last
        return x._replace(last=last)

    def _windowed(self, node: Node, op: Window, x: RasterReads) -> RasterReads:
        strides = [op.stride[axis] for axis in self._axes]
        cycles = [count // math.gcd(count, stride) for count, stride in zip(x.last.shape, strides, strict=True)]
        counts = self._sides(node) if self._is_finite else cycles
        used = np.moveaxis(self._taps.get(node, np.ones(op.size, bool)), self._axes, range(len(self._axes)))
        last = np.full(counts, -math.inf, x.last.dtype)
        for tap in np.argwhere(used.any(tuple(range(len(self._axes), used.ndim)))).tolist():
            read = x
            for k, axis in enumerate(self._axes):
                read = read._replace(last=read.at(k, op.read(axis, np.arange(counts[k]), tap[k])))
            last = np.maximum(last, read.last)
        return x.spanning(last, [(stride, 1) for stride in strides])

    def _resampled(self, op: Resample, x: RasterReads) -> RasterReads:
        for k, axis in enumerate(self._axes):
            if (table := op.tables[axis]) is not None:
                reads = np.where(table.weights != 0, table.reads, -1)
                x = RasterReads(reduce(np.maximum, (x.at(k, column) for column in reads.T)))
        return x

    def _banded(self, node: Node, bands: Sequence[Band | None], x: RasterReads) -> RasterReads:
        for k, (band, side) in enumerate(zip(bands, self._sides(node), strict=True)):
            if band is not None:
                runs = zip(*band.reads(np.arange(side), x.last.shape[k]), strict=True)
                x = RasterReads(np.stack([x.at(k, np.arange(*run)).max(k, initial=-math.inf) for run in runs], k))
        return x

    def _latest(self, node: Node, inputs: list[RasterReads]) -> RasterReads:
        """Each position reads the same position of each input."""
        if self._is_finite:
            return RasterReads(np.broadcast_to(reduce(np.maximum, (x.last for x in inputs)), self._sides(node)))
        inputs = [x for x in inputs if x.last.max() > -math.inf] or inputs[:1]
        counts = self._affordable([math.lcm(*own) for own in zip(*(x.last.shape for x in inputs), strict=True)])
        repeated = []
        for x in inputs:
            grown = x
            for k, count in enumerate(counts):
                grown = grown._replace(last=grown.at(k, np.arange(count)))
            repeated.append(x.spanning(grown.last, self._level))
        if len({x.advances for x in repeated}) > 1:
            return self._constant(node, math.inf)
        return repeated[0]._replace(last=reduce(np.maximum, (x.last for x in repeated)))

    def _affordable(self, counts: list[int]) -> list[int]:
        if not self._is_finite:
            limits.refuse_above(limits.PERIOD, math.prod(counts), "the size of one period", "Check the model in parts.")
        return counts
