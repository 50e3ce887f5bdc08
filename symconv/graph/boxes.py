"""Where each output's window lies over the input, as the declared sizes fix it."""

from fractions import Fraction
from typing import NamedTuple, TypeAlias, assert_never

import sympy as sp

from symconv.arguments import Whole
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import (
    Attend,
    AxisTable,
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
from symconv.graph.spans import pieces_of

Length: TypeAlias = Fraction | Whole


class Box(NamedTuple):
    """The window of position i spans ``low + i * stride`` to ``high + i * stride``, in fractions or symbols.

    After upsampling it may end between input pixels, so it tells where a window is centred and not what it reads.
    """

    stride: Fraction | sp.Expr
    low: Length
    high: Length

    def moved(self, positions: Length) -> "Box":
        """The box of the same map, once it lies that many ``positions`` further on."""
        return Box(self.stride, self.low - self.stride * positions, self.high - self.stride * positions)

    def mirror_offset(self, side: Whole, outputs: Whole) -> Length:
        """How many outputs the grid of the flipped input, flipped back, lies from the plain one."""
        return (side - 1 - self.low - self.high) / self.stride - (outputs - 1)


def boxes(graph: Graph, axis: int) -> dict[Node, Box]:
    """The box along one axis of each node that has a place in the input."""
    found = {graph.input: Box(Fraction(1), 0, 0)}
    for node in graph.nodes[1:]:
        inputs = [found[x] for x in node.inputs if x in found]
        if inputs and (box := _box(node, axis, inputs)):
            found[node] = box
    return found


def _box(node: Node, axis: int, inputs: list[Box]) -> Box | None:
    stride, low, high = first = inputs[0]
    match op := node.op:
        case Pad():
            return first.moved(op.before[axis])
        case Spread():
            return Box(stride / op.factor[axis], low, high)
        case Window():
            return Box(stride * op.stride[axis], low, high + stride * (op.span(axis) - 1))
        case Resample():
            table = op.tables[axis]
            return first if table is None else first.moved(-_start_of(table))._replace(stride=stride * table.stride)
        case Reduce():
            return None if axis in op.axes else first
        case Scan() | Attend():
            return first if node.grid[axis] else None  # a band has no centre, so the position's own stands for it
        case Join(along) if along == axis:
            pieces = [box.moved(start) for box, (_, start) in zip(inputs, pieces_of(node), strict=False)]
            line_up = len(inputs) == len(node.inputs) and len({(box.stride, box.low + box.high) for box in pieces}) == 1
            return _hull(pieces) if line_up else None
        case Pointwise() | Combine() | Join() | Broadcast():
            return _hull(inputs)
        case Input() | Position() | Opaque():
            return None
        case _:
            assert_never(op)


def _hull(inputs: list[Box]) -> Box:
    strides, lows, highs = zip(*inputs, strict=True)
    if any(isinstance(end, sp.Expr) for end in lows + highs):
        return Box(strides[0], sp.Min(*lows), sp.Max(*highs))
    return Box(strides[0], min(lows), max(highs))


def _start_of(table: AxisTable) -> Fraction:
    """Where an even grid must start to lie as far from both ends as the table's first and last reads do."""
    rows = [table.reads[end][table.weights[end] != 0].tolist() or [0] for end in (0, -1)]
    return (Fraction(sum(min(row) + max(row) for row in rows), 2) - table.stride * (len(table.reads) - 1)) / 2
