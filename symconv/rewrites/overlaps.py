"""Undoes overlap-add: where the results of one convolution on two chunks are added, it runs on the sum of the chunks.

A transposed convolution gives each chunk a tail, which a streamer adds to the start of the next result::

    conv(chunk 0, zeros) + conv(zeros, chunk 1)        is        conv(chunk 0, chunk 1)

The bias must count once. So it may be taken off the tail, or be added at the end.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np

from symconv.graph import lowerings
from symconv.graph.functions import Slot
from symconv.graph.identity import are_one
from symconv.graph.nodes import Builder, Graph, Node
from symconv.graph.primitives import Pointwise, Spread, Window
from symconv.graph.weights import Known, Weights, unit_and_copies
from symconv.rewrites.mosaics import Box, MosaicPiece, Mosaics, NoMosaic, has_numbers_for_sides, whole_box

_PLUS_BIAS, _MINUS_BIAS = (lowerings.pointwise(name, Slot.INPUT, Slot.PARAMETER).function for name in ("add", "sub"))


def with_overlaps_added(graph: Graph) -> Graph:
    """The same graph, in which no sum reads two results of one convolution. It needs numbers for its sides."""
    if not has_numbers_for_sides(graph):
        return graph
    builder = Builder.beside(graph)
    sums, made, is_changed = _Sums(builder), {graph.input: builder.input}, False
    for node in graph.nodes[1:]:
        op, inputs = node.op, [made[x] for x in node.inputs]
        if isinstance(op, Pointwise) and all(x.space == node.space for x in inputs):
            with suppress(NoMosaic):
                made[node], is_changed = sums.rewritten(op, inputs), True
                continue
        builder.origin = node.origin
        made[node] = builder.add(op, *inputs)
    return builder.finish(made[graph.output], graph.input_layout, graph.output_layout) if is_changed else graph


class _Sums:
    """Adds up maps of a new graph, piece by piece. Each method raises ``NoMosaic`` unless no sum is left over."""

    def __init__(self, builder: Builder) -> None:
        self._builder, self._mosaics = builder, Mosaics(builder)

    def rewritten(self, op: Pointwise, inputs: list[Node]) -> Node:
        if op.function == lowerings.ADD.function:
            return self._added(*(MosaicPiece.of(x) for x in inputs))
        if op.function not in (_PLUS_BIAS, _MINUS_BIAS):
            raise NoMosaic
        (x,) = inputs
        pieces = [self._rebiased(piece, op) for piece in self._mosaics.pieces(MosaicPiece.of(x))]
        return self._mosaics.assembled(pieces, whole_box(x), x.origin)

    def _rebiased(self, piece: MosaicPiece, op: Pointwise) -> MosaicPiece:
        conv, (bias,) = _convolution(piece), op.parameters
        is_added = op.function == _PLUS_BIAS
        if not (conv.bias is None if is_added else _are_tied(conv.bias, bias)):
            raise NoMosaic
        self._builder.origin = piece.source.origin
        rebiased = replace(conv, bias=bias if is_added else None)
        return piece._replace(source=self._builder.add(rebiased, *piece.source.inputs))

    def _added(self, a: MosaicPiece, b: MosaicPiece) -> Node:
        """The sum of two pieces of one box."""
        pairs = product(self._mosaics.pieces(a), self._mosaics.pieces(b))
        cells = [self._cell(p.within(q.box), q.within(p.box)) for p, q in pairs if all(p.within(q.box).box)]
        return self._mosaics.assembled(cells, a.box, a.source.origin)

    def _cell(self, a: MosaicPiece, b: MosaicPiece) -> MosaicPiece:
        if a.fill == 0 or b.fill == 0:
            return b if a.fill == 0 else a
        if isinstance(op := a.source.op, Spread) and a.fill is b.fill is None and op == b.source.op:
            return self._spread(op, a, b)
        own, other = _convolution(a), _convolution(b)
        is_alike = (own.dilation, own.groups, own.skips_zeros) == (other.dilation, other.groups, other.skips_zeros)
        if not is_alike or not are_one(own.weights, other.weights) or (own.bias and other.bias):
            raise NoMosaic
        read = tuple(range(run.start, run.stop + own.span(axis) - 1) for axis, run in enumerate(a.box))
        total = self._added(*(MosaicPiece(read, piece.source.inputs[0], piece.offsets) for piece in (a, b)))
        return self._computed(a, replace(own, bias=own.bias or other.bias), total, [run.start for run in a.box])

    def _spread(self, op: Spread, a: MosaicPiece, b: MosaicPiece) -> MosaicPiece:
        """For two maps with zeros between their pixels, if those fall on the same places."""
        steps, phases = np.divmod(np.subtract(b.offsets, a.offsets), op.factor)
        if phases.any():
            raise NoMosaic
        axes = list(zip(a.box, a.offsets, op.factor, strict=True))
        read: Box = tuple(range((run.start + at) // by, -(-(run.stop + at) // by)) for run, at, by in axes)
        total = self._added(
            MosaicPiece(read, a.source.inputs[0], (0,) * len(read)),
            MosaicPiece(read, b.source.inputs[0], tuple(steps.tolist())),
        )
        return self._computed(a, op, total, [run.start * by - at for run, (_, at, by) in zip(read, axes, strict=True)])

    def _computed(self, piece: MosaicPiece, op: Window | Spread, x: Node, starts: list[int]) -> MosaicPiece:
        """In the place of ``piece``, the result of ``op``, which lies from ``starts`` on."""
        self._builder.origin = piece.source.origin
        return MosaicPiece(piece.box, self._builder.add(op, x), tuple(-start for start in starts))


def _convolution(piece: MosaicPiece) -> Window:
    """The one of stride 1 that made a piece."""
    if piece.fill is None and isinstance(op := piece.source.op, Window) and op.op == "conv" and set(op.stride) == {1}:
        return op
    raise NoMosaic


def _are_tied(a: Weights | None, b: Weights) -> bool:
    """Whether two biases are equal for all values of their parameters."""
    if a is None:
        return False
    (own, copies), (other, other_copies) = unit_and_copies(a), unit_and_copies(b)
    codes = own.codes_beside(other) if isinstance(own, Known) and isinstance(other, Known) else None
    return are_one(a, b) or (copies == other_copies and codes is not None and np.array_equal(codes[0], codes[1]))
