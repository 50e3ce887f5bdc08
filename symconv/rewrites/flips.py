"""Cancel a flip against the later one that undoes it, by flipping the layers between them instead.

Each node is held as a new node and the axes along which that one is still to be reversed. A flip only
changes those axes. A layer takes the reversal through itself: a pad swaps its ends, a window reverses its kernel. Where
that is not possible, or branches disagree, the reversal is carried out after all.

A front end keeps track of transposes by itself, so a quarter turn that is undone is two flips here.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple, assert_never

import numpy as np

from symconv.graph.nodes import Builder, Graph, Node, Origin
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
    Sides,
    Spread,
    Stencil,
    Table,
    Window,
)
from symconv.graph.weights import Known, Weights, repeated, unit_and_copies

Axes = frozenset[int]


class _Owing(NamedTuple):
    """A map that is ``node`` reversed along ``axes``, which the layer ``origin`` asked for."""

    node: Node
    axes: Axes = frozenset()
    origin: Origin | None = None


def without_undone_flips(graph: Graph) -> Graph:
    """The same model with fewer flips, or ``graph`` itself if none cancel."""
    if (flips := _count_flips(graph)) < 2:
        return graph
    rewriter, maps = _Rewriter(graph), dict[Node, _Owing]()
    for node in graph.nodes:
        maps[node] = rewriter.rewritten(node, [maps[source] for source in node.inputs])
    output = rewriter.owing(maps[graph.output], frozenset())
    result = rewriter.builder.finish(output, graph.input_layout, graph.output_layout)
    return result if _count_flips(result) < flips else graph


def _count_flips(graph: Graph) -> int:
    return sum(len(_reversed_axes(node)) for node in graph.nodes if isinstance(node.op, Resample))


def _reversed_axes(node: Node) -> Axes:
    """The axes that a ``Resample`` just reverses."""
    assert isinstance(node.op, Resample)
    return frozenset(
        axis
        for axis, (table, side) in enumerate(zip(node.op.tables, node.inputs[0].sides, strict=True))
        if table is not None and table.reverses(side)
    )


class _Rewriter:
    """Builds the new graph, node by node."""

    def __init__(self, graph: Graph) -> None:
        self.builder = Builder.beside(graph)
        self._realigned: set[Node] = set()  # pads that only move the zeros of a spread from one end to the other

    def rewritten(self, node: Node, inputs: list[_Owing]) -> _Owing:
        self.builder.origin, add = node.origin, self.builder.add
        match op := node.op:
            case Input():
                return _Owing(self.builder.input)
            case Position():
                return _Owing(add(op))
            case Pad():
                return inputs[0]._replace(node=self._padded(op, inputs[0]))
            case Spread():
                return inputs[0]._replace(node=self._spread(op, inputs[0]))
            case Window():
                return self._windowed(op, inputs[0])
            case Resample():
                return self._resampled(op, _reversed_axes(node), inputs[0])
            case Reduce(reduced, kind):
                # Flattening keeps the order of the positions, which the other reductions ignore.
                kept = inputs[0].axes - set(reduced)
                source = self.owing(inputs[0], kept) if kind in ("flatten", "bag") else inputs[0].node
                return inputs[0]._replace(node=add(op, source), axes=kept)
            case Pointwise() | Combine() | Broadcast() | Join():
                axes = _agreed(inputs)
                sources = [self.owing(x, axes) for x in inputs]
                backwards = isinstance(op, Join) and op.axis in axes
                origin = next((x.origin for x in inputs if x.axes), None)
                return _Owing(add(op, *sources[:: -1 if backwards else 1]), axes, origin)
            case Scan() | Attend():
                # A scan takes a reversal through itself by running the other way.
                axes = _agreed(inputs) - set(op.axes if isinstance(op, Attend) else ())
                op = replace(op, reverse=op.reverse != (op.axis in axes)) if isinstance(op, Scan) else op
                origin = next((x.origin for x in inputs if x.axes), None)
                return _Owing(add(op, *(self.owing(x, axes) for x in inputs)), axes, origin)
            case Opaque():
                return _Owing(add(op, *(self.owing(x, frozenset()) for x in inputs)))
            case _:
                assert_never(op)

    def owing(self, x: _Owing, axes: Axes) -> Node:
        """The node that is ``x`` once it is reversed along ``axes``."""
        node = x.node
        axes = frozenset(axis for axis in axes ^ x.axes if node.sides[axis] != 1 and not _is_repeated(node, axis))
        if not axes:
            return node
        if isinstance(node.op, Position) and (values := _flipped(node.op.values, (1 + axis for axis in axes))):
            reversal = self.builder.add(replace(node.op, values=values))
            reversal.origin = node.origin
            return reversal
        tables = tuple(Table.reversal(side) if axis in axes else None for axis, side in enumerate(node.sides))
        reversal = self.builder.add(Resample(tables), node)
        reversal.origin = x.origin or reversal.origin
        return reversal

    def _padded(self, op: Pad, x: _Owing) -> Node:
        before, after = _chosen(x.axes, op.after, op.before), _chosen(x.axes, op.before, op.after)
        if x.node in self._realigned and (op.mode, op.fill) == ("constant", 0):
            # As one pad, the zeros between pixels are not taken for a boundary.
            earlier = x.node.op
            assert isinstance(earlier, Pad)
            before, after = (
                tuple(map(sum, zip(*ends, strict=True))) for ends in ((before, earlier.before), (after, earlier.after))
            )
            return self.builder.add(Pad(before, after), *x.node.inputs)
        return self.builder.add(replace(op, before=before, after=after), x.node)

    def _spread(self, op: Spread, x: _Owing) -> Node:
        """Reversed, the zeros come before each pixel and not after it."""
        node = self.builder.add(op, x.node)
        zeros = tuple(factor - 1 if axis in x.axes else 0 for axis, factor in enumerate(op.factor))
        if any(zeros):
            node = self.builder.add(Pad(zeros, tuple(-count for count in zeros)), node)
            self._realigned.add(node)
        return node

    def _windowed(self, op: Window, x: _Owing) -> _Owing:
        """Reversed, what the stride leaves over lies at the start, where it must be cropped."""
        wide = [2 + axis for axis in x.axes if op.size[axis] > 1]
        weights = _flipped(op.weights, wide) if wide and op.weights is not None else op.weights
        if isinstance(op.op, Stencil) or (weights is None) != (op.weights is None):
            return _Owing(self.builder.add(op, self.owing(x, frozenset())))
        node = x.node
        left_over = tuple(-((n - op.span(axis)) % op.stride[axis]) for axis, n in enumerate(node.sides))
        crop = _chosen(x.axes, left_over, (0,) * len(left_over))
        if any(crop):
            node = self.builder.add(Pad(crop, (0,) * len(crop)), node)
        return x._replace(node=self.builder.add(replace(op, weights=weights), node))

    def _resampled(self, op: Resample, flips: Axes, x: _Owing) -> _Owing:
        tables = tuple(
            None if table is None or axis in flips else _mirrored(table, side) if axis in x.axes else table
            for axis, (table, side) in enumerate(zip(op.tables, x.node.sides, strict=True))
        )
        node = self.builder.add(replace(op, tables=tables), x.node) if any(tables) else x.node
        return _Owing(node, x.axes ^ flips, self.builder.origin if flips else x.origin)


def _agreed(inputs: list[_Owing]) -> Axes:
    """The axes along which every input that cannot be reversed for free is still to be reversed."""
    return frozenset(
        axis
        for axis in frozenset().union(*(x.axes for x in inputs))
        if all(
            axis in x.axes or x.node.sides[axis] == 1 or isinstance(x.node.op, Position) or _is_repeated(x.node, axis)
            for x in inputs
        )
    )


def _is_repeated(node: Node, axis: int) -> bool:
    return isinstance(node.op, Broadcast) and node.inputs[0].sides[axis] == 1


def _chosen(axes: Axes, along: Sides, otherwise: Sides) -> Sides:
    return tuple((along if axis in axes else otherwise)[axis] for axis in range(len(along)))


def _mirrored(table: AxisTable, side: int) -> Table:
    return Table(side - 1 - table.reads[::-1], table.weights[::-1], table.stride)


def _flipped(weights: Weights, axes: Iterable[int]) -> Weights | None:
    """``weights`` reversed along some of their own axes, if they are numbers."""
    (unit, copies), along = unit_and_copies(weights), tuple(axes)
    if not isinstance(unit, Known):
        return None
    return repeated(Known(unit.shape, lambda: np.flip(unit.array({}), along), unit.learned), copies)
