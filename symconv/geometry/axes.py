"""The numbers of a geometry along one axis, for every node of a graph."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import sympy as sp

from symconv.arguments import Whole
from symconv.errors import SymconvError
from symconv.graph.boxes import Box, boxes
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Pad, Position, Reduce, Spread, Stencil, Window
from symconv.graph.reach import Reach, reaches


class Axis(NamedTuple):
    """One entry of each of a geometry's fields."""

    stride: Any = None
    period: Whole = None
    receptive_field: Whole = None
    context: tuple[Whole, Whole] | None = None
    lookahead: Whole = None
    mirror_offset: Any = None


def measured(reach: Reach, offset: Fraction | None = None) -> Axis:
    """The numbers for a map with this reach and this mirror offset."""
    if (stride := reach.stride) is None:
        return Axis()
    period = reach.period
    if reach.whole:
        return Axis(stride, period, mirror_offset=offset)
    reads = [(i, low, high) for i, (low, high) in enumerate(zip(reach.lows, reach.highs, strict=True)) if low <= high]
    field = max((high - low + 1 for _, low, high in reads), default=0)
    lookahead = max([0, *(high - i * stride.numerator // stride.denominator for i, _, high in reads)])
    context = None if period is None else (max(0, -min(reach.lows)), max(0, max(reach.highs) + 1 - period))
    return Axis(stride, period, field, context, lookahead, offset)


def numbers(graph: Graph) -> Callable[[Node], list[Axis]]:
    """The numbers of any node, for each axis."""
    found, by_axis = reaches(graph), [boxes(graph, axis) for axis in range(graph.ndim)]

    def along(node: Node, axis: int) -> Axis:
        box, side = by_axis[axis].get(node), graph.input.sides[axis]
        return measured(found[node][axis], box.mirror_offset(side, node.sides[axis]) if box and side else None)

    return lambda node: [along(node, axis) for axis in range(graph.ndim)]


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


def formulas(graph: Graph) -> Callable[[Node], list[Axis]]:
    """:func:`numbers` as SymPy expressions, for pads, windows and pointwise maps with symbols in their sizes."""
    by_axis = [boxes(graph, axis) for axis in range(graph.ndim)]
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
    return lambda node: list(map(_from_box, (found[node] for found in by_axis), graph.input.sides, node.sides))


def _from_box(box: Box, side: Whole, outputs: Whole) -> Axis:
    stride, low, high = map(sp.expand, box)
    context = (sp.Max(0, -low), sp.Max(0, high + 1 - stride))
    offset = None if side is None else sp.expand(box.mirror_offset(side, outputs))
    return Axis(stride, stride, high - low + 1, context, sp.Max(0, high), offset)
