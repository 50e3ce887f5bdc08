"""The numbers of a geometry along one axis, for every node of a graph."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any, NamedTuple

import sympy as sp

from symconv.arguments import Whole
from symconv.errors import SymconvError
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Pad, Position, Reduce, Spread, Stencil, Window
from symconv.graph.reach import Reach


class Axis(NamedTuple):
    """One entry of each of a geometry's fields."""

    stride: Any = None
    period: Whole = None
    receptive_field: Whole = None
    context: tuple[Whole, Whole] | None = None
    lookahead: Whole = None
    mirror_offset: Any = None


def measured(reach: Reach, side: Whole, outputs: Whole) -> Axis:
    """The numbers for a map of ``outputs`` positions with this reach into an input of ``side`` pixels."""
    if (stride := reach.stride) is None:
        return Axis()
    period, offset = reach.period, _mirror_offset(reach, stride, side, outputs)
    if reach.whole:
        return Axis(stride, period, mirror_offset=offset)
    reads = [(i, low, high) for i, (low, high) in enumerate(zip(reach.lows, reach.highs, strict=True)) if low <= high]
    field = max((high - low + 1 for _, low, high in reads), default=0)
    lookahead = max([0, *(high - i * stride.numerator // stride.denominator for i, _, high in reads)])
    context = None if period is None else (max(0, -min(reach.lows)), max(0, max(reach.highs) + 1 - period))
    return Axis(stride, period, field, context, lookahead, offset)


def _mirror_offset(reach: Reach, stride: Fraction, side: Whole, outputs: Whole) -> Fraction | None:
    if not isinstance(side, int):
        return None
    # The outermost outputs may lie between the taps of a transposed convolution, and read nothing.
    for i in range(len(reach.lows)):
        ends = [end(position) for position in (i, outputs - 1 - i) for end in (reach.first, reach.last)]
        if all(map(math.isfinite, ends)):
            return (side - 1 - Fraction(sum(ends), 2)) / stride
    return None


def has_symbols(graph: Graph) -> bool:
    """Whether a window or a padding has a symbol for a size."""
    for node in graph.nodes:
        op = node.op
        if isinstance(op, Window):
            numbers = op.size + op.stride + op.dilation
        elif isinstance(op, Pad):
            numbers = op.before + op.after
        else:
            continue
        if not all(isinstance(number, int) for number in numbers):
            return True
    return False


class _Box(NamedTuple):
    """Position i reads from ``low + i * stride`` to ``high + i * stride``."""

    stride: sp.Expr
    low: sp.Expr
    high: sp.Expr


def formulas(graph: Graph, axis: int) -> dict[Node, Axis]:
    """The numbers as SymPy expressions, for graphs of pads, windows and pointwise maps with symbols in their sizes."""
    boxes = {graph.input: _Box(sp.S.One, sp.S.Zero, sp.S.Zero)}
    for node in graph.nodes[1:]:
        op, inputs = node.op, [boxes[source] for source in node.inputs]
        if (
            isinstance(op, Spread | Reduce | Position)
            or (isinstance(op, Window) and isinstance(op.op, Stencil) and op.op.expression.has(*op.op.position))
            or len({box.stride for box in inputs}) > 1
        ):
            raise SymconvError(
                f"the geometry behind {node.origin} has no formula in the symbols among the model's sizes. "
                "Give them numbers with model.with_sizes({symbol: number}), and give shape in numbers."
            )
        stride, low, high = inputs[0].stride, sp.Min(*(b.low for b in inputs)), sp.Max(*(b.high for b in inputs))
        if isinstance(op, Pad):
            low, high = low - stride * op.before[axis], high - stride * op.before[axis]
        elif isinstance(op, Window):
            stride, high = stride * op.stride[axis], high + stride * (op.span(axis) - 1)
        boxes[node] = _Box(stride, sp.expand(low), sp.expand(high))
    return {node: _from_box(box, graph.input.sides[axis], node.sides[axis]) for node, box in boxes.items()}


def _from_box(box: _Box, side: Whole, outputs: Whole) -> Axis:
    stride, low, high = box
    context = (sp.Max(0, -low), sp.Max(0, high + 1 - stride))
    offset = None if side is None else sp.expand((side - 1 - low - high) / stride - (outputs - 1))
    return Axis(stride, stride, high - low + 1, context, sp.Max(0, high), offset)
