"""Writes a scan that goes on from the last carry of another as the end of one long scan.

A streamer hands a recurrent layer's state from chunk to chunk, which is the same as scanning the chunks so far::

    scan(b, last carry of scan(a))        crop(scan(Join(a, b)))
"""

from itertools import starmap

import numpy as np

from symconv.graph import lowerings
from symconv.graph.identity import are_one
from symconv.graph.nodes import Builder, Graph, Node
from symconv.graph.primitives import Combine, Join, Scan


def with_scans_joined(graph: Graph) -> Graph:
    """The same graph, in which no scan starts from the last carry of the same forward scan."""
    if not any(isinstance(node.op, Scan) and node.op.final for node in graph.nodes):
        return graph
    builder = Builder(graph.input.channels, graph.input.sides)
    builder.reads_weights = graph.reads_weights
    made = {graph.input: builder.input}
    for node in graph.nodes[1:]:
        builder.origin, op, inputs = node.origin, node.op, [made[source] for source in node.inputs]
        if not isinstance(op, Scan) or not inputs[1:] or (earlier := _resumed(op, *inputs)) is None:
            made[node] = builder.add(op, *inputs)
            continue
        past, *first_carry = earlier.inputs
        whole = builder.add(op, builder.add(Join(op.axis), past, inputs[0]), *first_carry)
        before = tuple(-past.sides[axis] if axis == op.axis else 0 for axis in range(graph.ndim))
        made[node] = whole if op.final else lowerings.pad(builder, whole, before, (0,) * graph.ndim)
    return builder.finish(made[graph.output], graph.input_layout, graph.output_layout)


def _resumed(op: Scan, x: Node, carry: Node) -> Node | None:
    """The scan that gave ``carry`` as its last, if ``op`` goes on with it on ``x``."""
    nodes, channels = _sources(carry)
    earlier = nodes[0]
    if not isinstance(own := earlier.op, Scan) or earlier.space != carry.space or (nodes != earlier).any():
        return None
    if (own.axis, own.cell, own.final, own.reverse, op.reverse) != (op.axis, op.cell, True, False, False):
        return None
    past = earlier.inputs[0]
    fits = (past.channels, past.grid) == (x.channels, x.grid) and all(
        axis == op.axis or a == b for axis, (a, b) in enumerate(zip(past.sides, x.sides, strict=True))
    )
    is_same = all(starmap(are_one, zip(own.weights, op.weights, strict=True)))
    return earlier if fits and is_same and np.array_equal(channels, np.arange(earlier.channels)) else None


def _sources(node: Node) -> tuple[np.ndarray, np.ndarray]:
    """For each channel, the node that computed it and its channel there. Splitting and stacking compute nothing."""
    if not isinstance(op := node.op, Combine) or (op.members is not None and op.members.shape[1] > 1):
        return np.full(node.channels, node, object), np.arange(node.channels)
    nodes, channels = map(np.concatenate, zip(*map(_sources, node.inputs), strict=True))
    return (nodes, channels) if op.members is None else (nodes[op.members[:, 0]], channels[op.members[:, 0]])
