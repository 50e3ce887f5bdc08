"""Writes each chain of crops, joins and constant pads as one mosaic of the maps that it is cut from.

A tiler that fills a blank image tile by tile makes a new image at each step, out of the last one and one tile. A
streamer cuts each cache out of the buffer before. What they amount to is a grid of crops::

    zeros ─► write tile 0 ─► write tile 1 ─► ...        Join(Join(crop(tile 0), crop(tile 1)), Join(...))
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise, permutations
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from symconv.graph import lowerings
from symconv.graph.functions import Slot
from symconv.graph.nodes import Builder, Graph, Node, Origin
from symconv.graph.primitives import Broadcast, Join, Pad, Pointwise, Position, Resample
from symconv.graph.spans import pieces_of
from symconv.graph.weights import Weights

Box: TypeAlias = tuple[range, ...]
_Value = TypeVar("_Value")

_MOST_RUNS = 8  # of a gather that counts as pieces
_IDLE = {
    lowerings.pointwise(name, *operands).function
    for name, neutral in (("add", 0), ("mul", 1))
    for operands in ((Slot.INPUT, neutral), (neutral, Slot.INPUT))
} | {lowerings.pointwise("div", Slot.INPUT, 1).function}
_ADDS_PARAMETER = {
    lowerings.pointwise("add", *operands).function for operands in permutations((Slot.INPUT, Slot.PARAMETER))
}


class MosaicPiece(NamedTuple):
    """Within ``box``, position p shows position ``p + offsets`` of ``source``, or else the number ``fill``."""

    box: Box
    source: Node
    offsets: tuple[int, ...]
    fill: float | None = None

    @classmethod
    def of(cls, node: Node) -> MosaicPiece:
        return cls(whole_box(node), node, (0,) * len(node.sides))

    def within(self, box: Box) -> MosaicPiece:
        runs = (range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(self.box, box, strict=True))
        return self._replace(box=tuple(runs))

    def showing(self, source: Node, starts: Sequence[int]) -> MosaicPiece:
        """The part of it that is ``source``, which lies from ``starts`` on in its own source."""
        offsets = tuple(offset - start for offset, start in zip(self.offsets, starts, strict=True))
        box = tuple(range(-offset, side - offset) for offset, side in zip(offsets, source.sides, strict=True))
        return MosaicPiece(self.box, source, offsets).within(box)


class NoMosaic(Exception):
    """The pieces cannot be written as joins and pads."""


def has_numbers_for_sides(graph: Graph) -> bool:
    return all(type(side) is int for node in graph.nodes for side in node.sides)


def as_mosaics(graph: Graph) -> Graph:
    """The same graph, in which no crop reads a join or a constant pad. It needs numbers for its sides."""
    return _Rewrite(graph).finished() if has_numbers_for_sides(graph) else graph


class _Rewrite:
    """Copies a graph. A node that only moves pixels is made once another node reads it, straight from its sources."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._builder = graph, Builder.beside(graph)
        self._mosaics, self._made = Mosaics(self._builder), {graph.input: self._builder.input}

    def finished(self) -> Graph:
        graph = self._graph
        for node in graph.nodes[1:]:
            if (same := self._unchanged_input(node)) is not None:
                self._mosaics.aliases[node] = same
            elif not (_is_constant_pad(node) or isinstance(node.op, Join) or _runs(node)):
                self._made[node] = self._copied(node)
        return self._builder.finish(self._new(graph.output), graph.input_layout, graph.output_layout)

    def _copied(self, node: Node) -> Node:
        inputs = [self._new(source) for source in node.inputs]
        self._builder.origin = node.origin
        return self._builder.add(node.op, *inputs)

    def _new(self, node: Node) -> Node:
        if node not in self._made:
            pieces = self._mosaics.pieces(MosaicPiece.of(node))
            new = [piece._replace(source=self._made[piece.source]) if piece.fill is None else piece for piece in pieces]
            try:
                self._made[node] = self._mosaics.assembled(new, whole_box(node), node.origin)
            except NoMosaic:
                self._made[node] = self._copied(node)
        return self._made[node]

    def _unchanged_input(self, node: Node) -> Node | None:
        """The input that a node passes on as it is, as adding a tile to zeros does."""
        if not isinstance(op := node.op, Pointwise):
            return None
        if op.function in _IDLE or (op.function in _ADDS_PARAMETER and _is_zero_for_good(op.parameters[0])):
            return node.inputs[0]
        for kept, other in (node.inputs, node.inputs[::-1]) if op.function == lowerings.ADD.function else ():
            pieces = self._mosaics.pieces(MosaicPiece.of(other))
            if other not in self._made and kept.space == node.space and all(piece.fill == 0 for piece in pieces):
                return kept
        return None


class Mosaics:
    """Takes maps apart into pieces, and puts pieces together in a ``builder``. An *alias* stands for another node."""

    def __init__(self, builder: Builder) -> None:
        self._builder, self.aliases = builder, dict[Node, Node]()

    # ---- taking apart

    def pieces(self, whole: MosaicPiece) -> Iterator[MosaicPiece]:
        """Those that fill its box, each a number or a part of a node that computes something."""
        pending = [whole]
        while pending:
            piece = pending.pop()
            if not all(piece.box):
                continue
            if piece.fill is not None:
                yield piece
            elif (parts := self._parts(piece)) is None:
                yield piece._replace(fill=self._uniform_value(piece.source))
            else:
                pending += parts

    def _parts(self, piece: MosaicPiece) -> list[MosaicPiece] | None:
        """One step back, or ``None`` if its source computes something."""
        node, idle = piece.source, [0] * len(piece.box)
        if node in self.aliases:
            return [piece._replace(source=self.aliases[node])]
        if isinstance(op := node.op, Join):
            return [piece.showing(x, _with(idle, op.axis, start)) for x, start in pieces_of(node)]
        if isinstance(op, Pad):
            inside = piece.showing(node.inputs[0], op.before)
            if not _is_constant_pad(node):  # a crop may leave out what a roll has wrapped around
                return [inside] if inside.box == piece.box else None
            return [inside, *(piece._replace(box=box, fill=op.fill) for box in _around(inside.box, piece.box))]
        if (gather := _runs(node)) is None:
            return None
        axis, runs = gather
        at = piece.offsets[axis]
        parts = (piece.showing(node.inputs[0], _with(idle, axis, start)) for _, start in runs)
        boxes = (_with(piece.box, axis, range(run.start - at, run.stop - at)) for run, _ in runs)
        return list(map(MosaicPiece.within, parts, boxes))

    def _uniform_value(self, node: Node) -> float | None:
        """The one number of a constant, such as a cache that starts as zeros."""
        op = node.inputs[0].op if isinstance(node.op, Broadcast) else node.op
        if not isinstance(op, Position) or op.values.unknowns:
            return None
        values = op.values.array({})
        if values.dtype.kind not in "fiu" or (values != values.flat[0]).any():
            return None
        self._builder.reads_weights |= op.values.trained
        return values.flat[0].item()

    # ---- putting together

    def assembled(self, pieces: list[MosaicPiece], box: Box, origin: Origin) -> Node:
        """The ``pieces`` that fill ``box``: padding around the rest, or bands along the first axis that is cut."""
        if not (shown := [piece for piece in pieces if piece.fill is None]):
            raise NoMosaic
        runs = zip(*(piece.box for piece in shown), strict=True)
        hull = tuple(range(min(run.start for run in own), max(run.stop for run in own)) for own in runs)
        if hull != box:
            rim = [piece for piece in pieces if piece.within(hull).box != piece.box]
            if len(fills := {piece.fill for piece in rim}) > 1:
                raise NoMosaic
            inner = self.assembled(_inside(pieces, hull), hull, origin)
            return self._framed(inner, hull, box, rim[0].source.origin, fills.pop())
        for axis, run in enumerate(box):
            # A gap between pieces goes with the piece before it.
            if len(starts := sorted({piece.box[axis].start for piece in shown})) > 1:
                bands = [_with(box, axis, range(*ends)) for ends in pairwise([*starts, run.stop])]
                made = [self.assembled(_inside(pieces, band), band, origin) for band in bands]
                self._builder.origin = origin
                return self._builder.add(Join(axis), *made)
        (piece,) = shown
        whole = tuple(range(-at, side - at) for at, side in zip(piece.offsets, piece.source.sides, strict=True))
        return self._framed(piece.source, whole, box, origin, 0)

    def _framed(self, node: Node, held: Box, wanted: Box, origin: Origin, fill: float | None) -> Node:
        before = tuple(a.start - b.start for a, b in zip(held, wanted, strict=True))
        after = tuple(b.stop - a.stop for a, b in zip(held, wanted, strict=True))
        self._builder.origin = origin
        return self._builder.add(Pad(before, after, "constant", fill or 0), node) if held != wanted else node


def whole_box(node: Node) -> Box:
    return tuple(map(range, node.sides))


def _with(values: Sequence[_Value], axis: int, value: _Value) -> tuple[_Value, ...]:
    return (*values[:axis], value, *values[axis + 1 :])


def _inside(pieces: Sequence[MosaicPiece], box: Box) -> list[MosaicPiece]:
    return [part for piece in pieces if all((part := piece.within(box)).box)]


def _around(inner: Box, outer: Box) -> Iterator[Box]:
    """Boxes that make up ``outer`` with ``inner``, which lies within it or is empty."""
    if not all(inner):
        yield outer
        return
    for axis, (own, run) in enumerate(zip(inner, outer, strict=True)):
        for part in (range(run.start, own.start), range(own.stop, run.stop)):
            yield (*inner[:axis], part, *outer[axis + 1 :])


def _is_zero_for_good(weights: Weights) -> bool:
    return not weights.learned and not weights.unknowns and not weights.array({}).any()


def _is_constant_pad(node: Node) -> bool:
    return isinstance(node.op, Pad) and node.op.mode == "constant" and not math.isnan(node.op.fill)


def _runs(node: Node) -> tuple[int, list[tuple[range, int]]] | None:
    """For a gather of a few runs along one axis: that axis, and each run with where its input would start."""
    if not isinstance(node.op, Resample):
        return None
    tables = [(axis, table) for axis, table in enumerate(node.op.tables) if table is not None]
    if len(tables) != 1 or tables[0][1].weights.shape[1] != 1 or (tables[0][1].weights != 1).any():
        return None
    ((axis, table),) = tables
    starts = np.arange(len(table.reads)) - table.reads[:, 0]
    edges = [0, *(np.flatnonzero(np.diff(starts)) + 1).tolist(), len(starts)]
    if len(edges) > min(_MOST_RUNS + 1, len(starts)):
        return None
    return axis, [(range(start, stop), int(starts[start])) for start, stop in pairwise(edges)]
