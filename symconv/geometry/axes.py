"""The figures of a geometry along one axis on the infinite grid: from a reach in numbers, or from a box in symbols."""

from __future__ import annotations

import math
import operator
from fractions import Fraction
from typing import NamedTuple

import sympy as sp

from symconv.arguments import Whole
from symconv.errors import SymconvError
from symconv.graph.boxes import Box
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Pad, Position, Reduce, Spread, Stencil, Window
from symconv.graph.reach import Reach


class Axis(NamedTuple):
    """What a map reads along one axis, with no boundary in the way. ``Geometry`` defines each figure."""

    stride: Fraction | None = None
    period: Whole | None = None
    receptive_field: Whole | None = None
    context: tuple[Whole | None, Whole | None] | None = None
    lookahead: Whole | None = None
    latency: Whole | None = None
    window_span: Whole | None = None


def measured(reach: Reach) -> Axis:
    """The figures of a map with this reach."""
    if (stride := reach.stride) is None:
        return Axis()
    period, (p, q) = reach.period, stride.as_integer_ratio()
    span = max(0, max(map(operator.sub, reach.highs, reach.lows)) + 1)
    if reach.whole:
        return Axis(stride, period, window_span=_finite(span))
    lookahead = max(0, max([high - i * p // q for i, high in enumerate(reach.highs)]))
    latency = max(0, reach.lag)
    context = None if period is None else (max(0, -min(reach.lows)), max(0, max(reach.highs) + 1 - period))
    if span == math.inf:
        ends = None if context is None or min(context) == math.inf else (_finite(context[0]), _finite(context[1]))
        return Axis(stride, period, None, ends, _finite(lookahead), _finite(latency))
    return Axis(stride, period, span, context, lookahead, latency, span)


def centre_offset(reach: Reach) -> Fraction | None:
    """How far the middle of a position's reads lies after that of its frame, on average over a cycle."""
    reads = [(i, low + high) for i, (low, high) in enumerate(zip(reach.lows, reach.highs, strict=True)) if low <= high]
    if (stride := reach.stride) is None or reach.whole or not reads or not all(math.isfinite(e) for _, e in reads):
        return None
    return (sum(ends + 1 for _, ends in reads) - stride * sum(2 * i + 1 for i, _ in reads)) / (2 * len(reads))


def _finite(figure: int) -> int | None:
    return None if figure == math.inf else figure


def has_symbols(graph: Graph) -> bool:
    """Whether a window or a padding has a symbol for a size."""
    for node in graph.nodes:
        op = node.op
        if isinstance(op, Window):
            sizes = op.size + op.stride + op.dilation
        elif isinstance(op, Pad):
            sizes = op.before + op.after
        else:
            continue
        if not all(isinstance(size, int) for size in sizes):
            return True
    return False


def require_formulas(graph: Graph, by_axis: list[dict[Node, Box]]) -> None:
    """Raise unless the boxes tell all that is read, as they do for pads, windows and pointwise maps."""
    for node in graph.nodes[1:]:
        op = node.op
        if (
            isinstance(op, Spread | Reduce | Position)
            or (isinstance(op, Window) and isinstance(op.op, Stencil) and op.op.expression.has(*op.op.position))
            or any(len({found[x].stride for x in node.inputs}) > 1 for found in by_axis)
        ):
            raise SymconvError(
                f"the geometry behind {node.origin} has no formula in the symbols among the model's sizes. "
                "Give them numbers with model.with_sizes({symbol: number}), and give shape in numbers."
            )


def from_box(box: Box) -> Axis:
    """The figures as SymPy expressions."""
    stride, low, high = map(sp.expand, box)
    span, after = high - low + 1, sp.Max(0, high + 1 - stride)
    return Axis(stride, stride, span, (sp.Max(0, -low), after), sp.Max(0, high), after, span)
