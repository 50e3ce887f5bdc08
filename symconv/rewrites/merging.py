"""Undoes chunking: layers that run on adjacent slices of a map, whose results are joined, run on the whole of it::

x[..., :6] ─► conv ─┐
                    ├─► join        is        x ─► conv
x[..., 4:] ─► conv ─┘
"""

from collections.abc import Container
from dataclasses import replace
from itertools import starmap, zip_longest
from typing import NamedTuple

from symconv.arguments import Whole
from symconv.errors import SymconvError
from symconv.graph import lowerings
from symconv.graph.identity import are_one, operation_key
from symconv.graph.nodes import Builder, Graph, Node
from symconv.graph.primitives import Combine, Join, Pad, Pointwise, Window
from symconv.sizes import all_equal

_DEEPEST = 200  # operations between a slice and its join


class _Whole(NamedTuple):
    """A map of which some pieces are the slices that begin at ``starts``."""

    node: Node
    starts: list[Whole]


class _NoWhole(Exception):
    """The pieces are not known to be slices of one map."""


def merged_chunks(graph: Graph, ends: Container[Node] = ()) -> Graph:
    """A crop that is one of ``ends`` is not taken for a part of the slicing."""
    if not any(isinstance(node.op, Join) for node in graph.nodes):
        return graph
    builder = Builder.beside(graph)
    new, new_ends, changed = {graph.input: builder.input}, set[Node](), False
    for node in graph.nodes[1:]:
        inputs = tuple(new[x] for x in node.inputs)
        whole = _Merger(builder, node.op.axis, new_ends).joined(inputs) if isinstance(node.op, Join) else None
        builder.origin = node.origin
        new[node], changed = whole or builder.add(node.op, *inputs), changed or whole is not None
        if node in ends:
            new_ends.add(new[node])
    return builder.finish(new[graph.output], graph.input_layout, graph.output_layout) if changed else graph


class _Merger:
    """Follows the pieces of one join back, in step, to the map that they were cut from along ``axis``."""

    def __init__(self, builder: Builder, axis: int, ends: Container[Node]) -> None:
        self._builder, self._axis, self._ends = builder, axis, ends
        self._found: dict[tuple[Node, ...], _Whole] = {}

    def joined(self, pieces: tuple[Node, ...]) -> Node | None:
        try:
            whole, starts = self._whole(pieces, 0)
        except (_NoWhole, SymconvError):  # or their weights have no numbers to tell them by
            return None
        stops = [start + piece.sides[self._axis] for start, piece in zip(starts, pieces, strict=True)]
        return self._cut(whole, starts[0], stops[-1]) if starts[1:] == stops[:-1] else None

    def _along(self, amounts: tuple[Whole, ...], amount: Whole) -> tuple[Whole, ...]:
        return (*amounts[: self._axis], amount, *amounts[self._axis + 1 :])

    def _cut(self, node: Node, start: Whole, stop: Whole) -> Node:
        idle, beyond = (0,) * len(node.sides), stop - node.sides[self._axis]
        return lowerings.pad(self._builder, node, self._along(idle, -start), self._along(idle, beyond))

    def _crops(self, op: Pad) -> bool:
        """Whether it adds nothing along the axis."""
        return op.before[self._axis] <= 0 and op.after[self._axis] <= 0

    def _across(self, op: Pad) -> Pad:
        """What a pad does along the other axes."""
        return replace(op, before=self._along(op.before, 0), after=self._along(op.after, 0))

    def _uncut(self, node: Node) -> tuple[Node, Whole]:
        """What a node is a slice of, and where it starts there."""
        start = 0
        while isinstance(op := node.op, Pad) and self._crops(op) and node not in self._ends:
            if any(amount != 0 for amount in (*self._across(op).before, *self._across(op).after)):
                break
            node, start = node.inputs[0], start - op.before[self._axis]
        return node, start

    def _whole(self, pieces: tuple[Node, ...], depth: int) -> _Whole:
        nodes, cuts = zip(*map(self._uncut, pieces), strict=True)
        if nodes not in self._found:
            is_one = all(node is nodes[0] for node in nodes)
            self._found[nodes] = _Whole(nodes[0], [0] * len(nodes)) if is_one else self._computed(nodes, depth)
        whole, starts = self._found[nodes]
        return _Whole(whole, [start + cut for start, cut in zip(starts, cuts, strict=True)])

    def _computed(self, nodes: tuple[Node, ...], depth: int) -> _Whole:
        """For nodes that must all be the same local operation."""
        first, axis = nodes[0], self._axis
        if depth > _DEEPEST or not all(self._are_alike(first, node) for node in nodes):
            raise _NoWhole
        columns = list(zip(*(node.inputs for node in nodes), strict=True))
        wholes = [self._whole(column, depth + 1) for column in columns]
        placed = [(whole.starts, whole.node.sides[axis]) for whole in wholes if whole.node.grid[axis]]
        if not placed or not all_equal(placed):
            raise _NoWhole
        op, inputs, (starts, side) = first.op, [whole.node for whole in wholes], placed[0]
        self._builder.origin = first.origin
        if isinstance(op, Pad):
            crops = (node.op for node in nodes if isinstance(node.op, Pad))
            starts = [start - crop.before[axis] for start, crop in zip(starts, crops, strict=True)]
            op = self._across(op)
        elif isinstance(op, Window):
            if not all_equal(phases := [start % op.stride[axis] for start in starts]):
                raise _NoWhole
            inputs, starts = [self._cut(inputs[0], phases[0], side)], [start // op.stride[axis] for start in starts]
        return _Whole(self._builder.add(op, *inputs), starts)

    def _are_alike(self, a: Node, b: Node) -> bool:
        own, other = a.op, b.op
        if operation_key(own) != operation_key(other) or len(a.inputs) != len(b.inputs):
            return False
        if isinstance(own, Pad) and isinstance(other, Pad):
            return self._crops(other) and self._across(own) == self._across(other)
        if isinstance(own, Combine) and isinstance(other, Combine):
            return own.takes_as(other)
        if isinstance(own, Window) and isinstance(other, Window):
            settings = [(op.size, op.stride, op.dilation, op.op) for op in (own, other)]
            if own.reads_position(self._axis) or not all_equal(settings):
                return False
        return isinstance(own, Window | Pointwise) and all(starmap(are_one, zip_longest(a.weights(), b.weights())))
