"""Takes batches apart: where only some images of a batch are read, the layers before run on those alone.

A tiler may stack its tiles, call the model once, and pick each result out again. In a graph a batch is channels::

    tile 0 ─┐                      ┌─► channels 0..2                tile 0 ─► conv
            ├─► conv, repeated ────┤                       is
    tile 1 ─┘                      └─► channels 3..5                tile 1 ─► conv
"""

import math
from collections import defaultdict
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple, assert_never

import numpy as np

from symconv.graph.nodes import Builder, Graph, Node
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
    Primitive,
    Reduce,
    Resample,
    Scan,
    Spread,
    Window,
)
from symconv.graph.weights import Weights, repeated, unit_and_copies


class _Share(NamedTuple):
    """Some ``channels`` of a node, at the least that can be computed without the others."""

    node: Node
    channels: range

    @classmethod
    def around(cls, node: Node, wanted: range) -> "_Share":
        size = node.channels // _independent_runs(node)
        return cls(node, range(wanted.start // size * size, -(-wanted.stop // size) * size))

    def reads(self) -> list[tuple[Node, range]]:
        """The channels of each input that it needs. Those of a ``Combine`` may be none."""
        node, (start, stop) = self.node, (self.channels.start, self.channels.stop)
        if isinstance(node.op, Combine):
            return [(x, range(own.min(), own.max() + 1) if own.size else range(0)) for x, own, _ in self.members()]
        return [
            (x, range(start * x.channels // node.channels, -(-stop * x.channels // node.channels))) for x in node.inputs
        ]

    def members(self) -> list[tuple[Node, np.ndarray, np.ndarray]]:
        """For each input of a ``Combine``, its channels that are taken, and a mask of where among the members."""
        op = self.node.op
        assert isinstance(op, Combine)
        rows = np.array(self.channels)
        taken = rows[:, None] if op.members is None else op.members[rows]
        starts = accumulate((x.channels for x in self.node.inputs), initial=0)
        found = []
        for x, start in zip(self.node.inputs, starts, strict=False):
            is_own = (start <= taken) & (taken < start + x.channels)
            found.append((x, taken[is_own] - start, is_own))
        return found


def unbatched(graph: Graph) -> Graph:
    """The same graph, in which no node computes images of a batch that its reader leaves out."""
    if not any(isinstance(node.op, Combine) for node in graph.nodes):
        return graph
    shares: dict[Node, dict[_Share, None]] = defaultdict(dict)
    shares[graph.output][whole := _Share(graph.output, range(graph.output.channels))] = None
    for node in reversed(graph.nodes):
        for x, wanted in (read for share in shares[node] for read in share.reads()):
            if wanted:
                shares[x][_Share.around(x, wanted)] = None
    builder = Builder.beside(graph)
    made = {_Share(graph.input, range(graph.input.channels)): builder.input}
    for node in graph.nodes[1:]:
        builder.origin = node.origin
        for share in shares[node]:
            made[share] = (_combined if isinstance(node.op, Combine) else _computed)(builder, share, made)
    return builder.finish(made[whole], graph.input_layout, graph.output_layout)


def _independent_runs(node: Node) -> int:
    """Into how many equal runs its channels fall, each of which reads only the same run of each input."""
    copies = [unit_and_copies(weights)[1] for weights in node.weights()]
    match op := node.op:
        case Combine():  # which reads its inputs in its own way
            return node.channels
        case Pad() | Spread() | Resample() | Join() | Broadcast() | Reduce():
            return node.inputs[0].channels
        case Window():
            return node.channels if op.weights is None else math.gcd(op.groups, *copies)
        case Pointwise():
            return 1 if op.mixed_channels else math.gcd(node.channels, *copies)
        case Scan():
            runs = node.inputs[0].channels // op.cell.inputs
            return runs if all(carry.channels == runs * op.cell.carry for carry in node.inputs[1:]) else 1
        case Attend():
            return op.heads if op.bias is None else 1
        case Input() | Position() | Opaque():
            return 1
    assert_never(op)


def _narrowed(op: Primitive, kept: int, total: int) -> Primitive:
    """The operation for ``kept`` of its ``total`` channels."""

    def fewer(weights: Weights) -> Weights:
        unit, copies = unit_and_copies(weights)
        return repeated(unit, copies * kept // total)

    if kept == total:
        return op
    if isinstance(op, Window) and op.weights is not None:
        return replace(op, weights=fewer(op.weights), bias=op.bias and fewer(op.bias), groups=op.groups * kept // total)
    if isinstance(op, Pointwise):
        return replace(op, parameters=tuple(map(fewer, op.parameters)))
    return replace(op, heads=op.heads * kept // total) if isinstance(op, Attend) else op


def _computed(builder: Builder, share: _Share, made: dict[_Share, Node]) -> Node:
    inputs = []
    for x, wanted in share.reads():
        source = _Share.around(x, wanted)
        rows = np.array(wanted)[:, None] - source.channels.start
        inputs.append(made[source] if source.channels == wanted else builder.add(Combine(rows), made[source]))
    if isinstance(op := share.node.op, Pointwise) and not op.mixed_channels:
        # What a batch has to repeat for each image's channels, a lone image broadcasts.
        lone = list(map(_unrepeated, inputs))
        inputs = lone if any(x.channels == len(share.channels) for x in lone) else inputs
    return builder.add(_narrowed(share.node.op, len(share.channels), share.node.channels), *inputs)


def _unrepeated(node: Node) -> Node:
    """The one channel that a node repeats, or else the node."""
    only_picks = isinstance(op := node.op, Combine) and op.members is not None and op.members.shape[1] == 1
    return node.inputs[0] if only_picks and sum(x.channels for x in node.inputs) == 1 else node


def _combined(builder: Builder, share: _Share, made: dict[_Share, Node]) -> Node:
    node, taken = share.node, share.members()
    assert isinstance(node.op, Combine)
    members, inputs, count = np.empty(taken[0][2].shape, int), [], 0
    for (x, own, where), (_, wanted) in zip(taken, share.reads(), strict=True):
        if wanted:
            source = _Share.around(x, wanted)
            members[where], count = own - source.channels.start + count, count + len(source.channels)
            inputs.append(made[source])
    if not np.array_equal(members, np.arange(count)[:, None]):
        result = builder.add(Combine(members, node.op.op), *inputs)
    else:
        result = builder.add(Combine(), *inputs) if inputs[1:] else inputs[0]
    return result if result.grid == node.grid else builder.add(Broadcast(node.sides, node.grid), result)
