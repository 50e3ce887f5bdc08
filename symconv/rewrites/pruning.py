"""Leaves out what zero weights make needless: channels that are equal to others, and the empty rims of kernels.

In a wide network whose kernels are nearly all zero, most channels of a convolution hold nothing but their bias. They
stay equal to each other through every operation that treats channels alike, so one of them can stand for all.
"""

from dataclasses import replace
from typing import NamedTuple, assert_never

import numpy as np

from symconv.graph import lowerings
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
    Reduce,
    Resample,
    Scan,
    Spread,
    Window,
)
from symconv.graph.weights import Known, Values


class _Merged(NamedTuple):
    """A feature map whose channel c is channel ``slots[c]`` of ``node``."""

    node: Node
    slots: np.ndarray


def pruned(graph: Graph, values: Values) -> Graph:
    """A smaller graph that gives the same output when the unknowns have ``values``, as long as no value overflows.

    It still takes ``values`` for the unknowns that it keeps.
    """
    builder = Builder.beside(graph)
    builder.reads_weights = True
    merged = {graph.input: _Merged(builder.input, np.arange(graph.input.channels))}
    for node in graph.nodes[1:]:
        builder.origin = node.origin
        merged[node] = _rewritten(builder, node, [merged[source] for source in node.inputs], values)
    return builder.finish(_selected(builder, *merged[graph.output]), graph.input_layout, graph.output_layout)


def _rewritten(builder: Builder, node: Node, inputs: list[_Merged], values: Values) -> _Merged:
    match op := node.op:
        case Window():
            if op.weights is None:
                return _alike(builder, node, inputs)
            if op.groups == 1 and not op.skips_zeros:
                return _convolved(builder, op, inputs[0], op.weights.array(values), values)
        case Pad() | Spread() | Resample() | Broadcast() | Join():
            return _alike(builder, node, inputs)
        case Pointwise():
            if not op.parameters and op.mixed_channels is None:
                return _alike(builder, node, inputs)
        case Combine():
            if op.members is None:
                starts = np.cumsum([0, *(x.node.channels for x in inputs)])
                slots = np.concatenate([start + x.slots for start, x in zip(starts, inputs, strict=False)])
                return _Merged(builder.add(op, *(x.node for x in inputs)), slots)
        case Input() | Position() | Reduce() | Scan() | Attend() | Opaque():
            pass
        case _:
            assert_never(op)
    return _Merged(builder.add(op, *(_selected(builder, *x) for x in inputs)), np.arange(node.channels))


def _selected(builder: Builder, node: Node, slots: np.ndarray) -> Node:
    return node if np.array_equal(slots, np.arange(node.channels)) else builder.add(Combine(slots[:, None]), node)


def _alike(builder: Builder, node: Node, inputs: list[_Merged]) -> _Merged:
    """An operation that treats all channels alike has to tell apart only those that one of its inputs does."""
    if len(inputs) == 1:
        return _Merged(builder.add(node.op, inputs[0].node), inputs[0].slots)
    kinds, slots = np.unique(np.broadcast_arrays(*(x.slots for x in inputs)), axis=1, return_inverse=True)
    sources = [_selected(builder, x.node, kind) for x, kind in zip(inputs, kinds, strict=True)]
    return _Merged(builder.add(node.op, *sources), slots.ravel())


def _convolved(builder: Builder, op: Window, x: _Merged, kernel: np.ndarray, values: Values) -> _Merged:
    bias = np.zeros(len(kernel), int) if op.bias is None else op.bias.array(values)
    # Each row with a tap is a kind of its own, and rows without one are told apart by their bias alone.
    has_tap = (kernel != 0).any(tuple(range(1, kernel.ndim)))
    kinds = np.where(has_tap, -1 - np.arange(len(kernel)), np.unique(bias, return_inverse=True)[1])
    _, rows, slots = np.unique(kinds, return_index=True, return_inverse=True)
    kept = np.zeros((len(rows), x.node.channels, *kernel.shape[2:]), kernel.dtype)
    for channel in range(x.node.channels):
        kept[:, channel] = kernel[np.ix_(rows, x.slots == channel)].sum(1)
    source, kept = _without_zero_rim(builder, op, x.node, kept)
    op = replace(op, size=kept.shape[2:], weights=Known.of(kept), bias=op.bias and Known.of(bias[rows]))
    return _Merged(builder.add(op, source), slots)


def _without_zero_rim(builder: Builder, op: Window, source: Node, kernel: np.ndarray) -> tuple[Node, np.ndarray]:
    """The smallest kernel that holds all taps, and the input cropped to what that reads."""
    taps = np.argwhere(kernel.any((0, 1)))
    if not len(taps):
        taps = np.zeros((1, len(op.size)), int)
    first, last = taps.min(0), taps.max(0)
    before, after = -first * op.dilation, (last + 1 - op.size) * op.dilation
    cropped = lowerings.pad(builder, source, tuple(before.tolist()), tuple(after.tolist()))
    return cropped, kernel[:, :, *map(slice, first, last + 1)]
