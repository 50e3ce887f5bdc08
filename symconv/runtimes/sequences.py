"""Scans and attention in a library's kernels, which want the positions in front and the channels behind."""

import math
from collections.abc import Sequence

import numpy as np

from symconv.graph.attention import pair_table
from symconv.graph.functions import Matmul, Recurrence, Slot, Softmax
from symconv.graph.lowerings import ADD, MULTIPLY, pointwise
from symconv.graph.nodes import Node
from symconv.graph.primitives import Attend, Scan
from symconv.graph.weights import Weights
from symconv.runtimes.kernels import Kernels, Shape, Value

# On operands that are laid out already, these need no shapes.
_MATMUL, _SOFTMAX = Matmul((), 0), Softmax((), 0)
_OR_ZERO = pointwise("where", Slot.INPUT, Slot.INPUT, 0).function
_OR_HIDDEN = pointwise("where", Slot.INPUT, Slot.INPUT, -math.inf).function


def scanned(kernels: Kernels, node: Node, op: Scan, inputs: Sequence[Value]) -> tuple[Value, Value]:
    """The outputs of a scan, and its last carry."""
    cell, steps = op.cell, node.inputs[0].sides[op.axis]
    others = [side for axis, side in enumerate(node.sides) if axis != op.axis]
    order = [op.axis + 2, 0, *(axis + 2 for axis in range(len(node.sides)) if axis != op.axis), 1]
    copies = node.inputs[0].channels // cell.inputs

    def by_step(x: Value, source: Node, size: int) -> Value:
        """As (steps, copies, *others, size)."""
        x = kernels.transpose(kernels.reshape(x, (-1, size, *source.sides)), order)
        is_whole = all(side == source.sides[k] for k, side in enumerate(node.sides) if k != op.axis)
        return x if is_whole else kernels.broadcast(x, (source.sides[op.axis], copies, *others, size))

    def as_tensor(y: Value, count: int, size: int) -> Value:
        y = kernels.transpose(kernels.reshape(y, (count, copies, *others, size)), np.argsort(order).tolist())
        return kernels.reshape(y, (1, -1, *others[: op.axis], count, *others[op.axis :]))

    shape = (steps, copies * math.prod(others), cell.inputs)
    x = kernels.reshape(by_step(inputs[0], node.inputs[0], cell.inputs), shape)
    carry = kernels.reshape(by_step(inputs[1], node.inputs[1], cell.carry), (-1, cell.carry)) if inputs[1:] else None
    y, last = _one_way(kernels, op, x, shape, carry, op.weights)
    return as_tensor(y, steps, cell.outputs), as_tensor(last, 1, cell.carry)


def scanned_channels(
    kernels: Kernels, mix: Recurrence, pixels: Sequence[Value], sides: Shape, weights: Sequence[Weights]
) -> Value:
    """A scan along channels, on operands of the shape (*sides, *own), where a side may be 1."""
    *batch, steps, size = mix.shapes[0]
    shape = (steps, math.prod((*sides, *batch)), size)
    x = kernels.reshape(kernels.broadcast(pixels[0], (*sides, *mix.shapes[0])), (-1, steps, size))
    carry = None
    if mix.has_carry:
        carry = kernels.reshape(kernels.broadcast(pixels[1], (*sides, *batch, mix.cell.carry)), (-1, mix.cell.carry))
    y, last = _one_way(kernels, mix, kernels.transpose(x, [1, 0, 2]), shape, carry, weights)
    return last if mix.final else kernels.transpose(y, [1, 0, 2])


def _one_way(
    kernels: Kernels, scan: Scan | Recurrence, x: Value, shape: Shape, carry: Value | None, weights: Sequence[Weights]
) -> tuple[Value, Value]:
    if not scan.reverse:
        return kernels.scan(scan.cell, x, shape, carry, weights)
    backwards = np.arange(shape[0])[::-1]
    y, last = kernels.scan(scan.cell, kernels.take(x, backwards, 0), shape, carry, weights)
    return kernels.take(y, backwards, 0), last


def attended(kernels: Kernels, node: Node, op: Attend, inputs: Sequence[Value], present: Value | None = None) -> Value:
    """Attention. ``present`` is a vector that is 0 for tokens of the keys which are to be left out."""
    others = [k for k in range(len(op.bands)) if k not in op.axes]
    order = [*(3 + k for k in others), 0, *(3 + k for k in op.axes), 1, 2]

    def tokens(x: Value, source: Node, size: int) -> Value:
        """As (*other axes, heads, tokens, size)."""
        x = kernels.transpose(kernels.reshape(x, (op.heads, -1, size, *source.sides)), order)
        return kernels.reshape(x, (*(source.sides[k] for k in others), op.heads, -1, size))

    query, key, value = map(tokens, inputs, node.inputs, (op.depth, op.depth, op.width))
    last_two_swapped = [*range(len(others) + 1), len(others) + 2, len(others) + 1]
    scores = kernels.function(_MATMUL, query, kernels.transpose(key, last_two_swapped))
    for step in op.steps:
        scores = kernels.function(step, scores)
    table = pair_table(op, node.inputs[0].space, node.inputs[1].space)
    visible = kernels.constant(lambda: table != op.hidden)
    if present is not None:
        visible = kernels.function(MULTIPLY.function, visible, present)
        value = kernels.function(_OR_ZERO, kernels.reshape(present, (-1, 1)), value)
    if op.bias is not None:
        scores = kernels.function((ADD if op.softmax else MULTIPLY).function, scores, kernels.constant(lambda: table))
    if op.softmax:
        scores = kernels.function(_SOFTMAX, kernels.function(_OR_HIDDEN, visible, scores))
    y = kernels.function(_MATMUL, kernels.function(_OR_ZERO, visible, scores), value)  # also if a query sees no key
    y = kernels.reshape(
        y, (*(node.sides[k] for k in others), op.heads, *(node.sides[k] for k in op.axes), -1, op.width)
    )
    return kernels.reshape(kernels.transpose(y, np.argsort(order).tolist()), (1, -1, *node.sides))
