"""Writes a scan that goes on from the last carry of another as the end of one long scan.

A streamer hands a recurrent layer's state from chunk to chunk, which is the same as scanning the chunks so far::

    scan(b, last carry of scan(a))        crop(scan(Join(a, b)))

A cumulative sum takes no state, so the total so far is added to its result, which comes to the same.
"""

from collections.abc import Iterator
from itertools import starmap
from typing import NamedTuple

import numpy as np

from symconv.graph import lowerings
from symconv.graph.functions import Running, Slot
from symconv.graph.identity import are_one
from symconv.graph.nodes import Builder, Graph, Node
from symconv.graph.primitives import Combine, Join, Pad, Pointwise, Primitive, Reduce, Scan


class _Past(NamedTuple):
    """What a scan has gone through, in ``pieces``, and the carry that it started from, if any."""

    pieces: list[Node]
    first_carry: tuple[Node, ...] = ()


def with_scans_joined(graph: Graph) -> Graph:
    """The same graph, in which no scan starts from the last carry of the same forward scan."""
    if not any(isinstance(node.op, Scan) for node in graph.nodes):
        return graph
    builder = Builder.beside(graph)
    made = {graph.input: builder.input}
    for node in graph.nodes[1:]:
        builder.origin, inputs = node.origin, [made[source] for source in node.inputs]
        resumed = (_resumed(builder, *scan) for scan in _as_scans(node.op, inputs))
        made[node] = next(filter(None, resumed), None) or builder.add(node.op, *inputs)
    return builder.finish(made[graph.output], graph.input_layout, graph.output_layout)


def _as_scans(op: Primitive, inputs: list[Node]) -> Iterator[tuple[Scan, Node, Node]]:
    """The ways to read an operation as a scan, with its input and its first carry."""
    if isinstance(op, Scan) and inputs[1:]:
        yield op, inputs[0], inputs[1]
    for scanned, total in (inputs, inputs[::-1]) if len(inputs) == 2 else ():
        if isinstance(scan := scanned.op, Scan) and not scanned.inputs[1:] and _is_step(op, scan):
            yield scan, scanned.inputs[0], total


def _is_step(op: Primitive, scan: Scan) -> bool:
    """Whether ``op`` joins two totals as a cumulative sum, or the like, does."""
    if not isinstance(op, Pointwise) or not isinstance(scan.cell, Running):
        return False
    return op.function == lowerings.pointwise(scan.cell.step, Slot.INPUT, Slot.INPUT).function


def _resumed(builder: Builder, op: Scan, x: Node, carry: Node) -> Node | None:
    """The scan of ``x`` as the end of a longer one, if ``carry`` is the last of the same scan."""
    if op.reverse or (past := _past(op, carry)) is None:
        return None
    across = [(y.channels, y.grid, y.sides[: op.axis], y.sides[op.axis + 1 :]) for y in (x, *past.pieces)]
    if any(own != across[0] for own in across):
        return None
    whole = builder.add(op, builder.add(Join(op.axis), *past.pieces, x), *past.first_carry)
    if op.final:
        return whole
    before = tuple(own - side for own, side in zip(x.sides, whole.sides, strict=True))
    return lowerings.pad(builder, whole, before, (0,) * len(before))


def _past(op: Scan, carry: Node) -> _Past | None:
    """What ``op`` must go through to leave ``carry``, if that can be told."""
    nodes, channels = _sources(carry)
    last = nodes[0]
    if last.space != carry.space or (nodes != last).any() or not np.array_equal(channels, np.arange(last.channels)):
        return None
    if _is_same_scan(op, last, final=True):
        return _Past([last.inputs[0]], last.inputs[1:])
    if not isinstance(op.cell, Running):
        return None
    if (scanned := _ending_in(last, op.axis)) is not None and _is_same_scan(op, scanned, final=False):
        return _Past([scanned.inputs[0]], scanned.inputs[1:])
    # Totals of chunks, added up one after the other.
    pieces: list[Node] = []
    while _is_step(last.op, op) and _is_total(op, last.inputs[1]):
        last, pieces = last.inputs[0], [last.inputs[1].inputs[0], *pieces]
    return _Past([last.inputs[0], *pieces]) if _is_total(op, last) else None


def _is_same_scan(op: Scan, node: Node, *, final: bool) -> bool:
    if not isinstance(own := node.op, Scan) or (own.axis, own.cell, own.final) != (op.axis, op.cell, final):
        return False
    return not own.reverse and all(starmap(are_one, zip(own.weights, op.weights, strict=True)))


def _is_total(op: Scan, node: Node) -> bool:
    own, cell = node.op, op.cell
    return isinstance(own, Reduce) and isinstance(cell, Running) and (own.axes, own.op) == ((op.axis,), cell.op)


def _ending_in(node: Node, axis: int) -> Node | None:
    """The map of which ``node`` is the last position along ``axis``."""
    if node.op != Reduce((axis,), "sum") or node.inputs[0].sides[axis] != 1:
        return None
    node = node.inputs[0]
    while isinstance(crop := node.op, Pad):
        if crop.before[axis] > 0 or any((*crop.after, *crop.before[:axis], *crop.before[axis + 1 :])):
            return None
        node = node.inputs[0]
    return node


def _sources(node: Node) -> tuple[np.ndarray, np.ndarray]:
    """For each channel, the node that computed it and its channel there. Splitting and stacking compute nothing."""
    if not isinstance(op := node.op, Combine) or (op.members is not None and op.members.shape[1] > 1):
        return np.full(node.channels, node, object), np.arange(node.channels)
    nodes, channels = map(np.concatenate, zip(*map(_sources, node.inputs), strict=True))
    return (nodes, channels) if op.members is None else (nodes[op.members[:, 0]], channels[op.members[:, 0]])
