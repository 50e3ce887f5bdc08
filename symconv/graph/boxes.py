"""Where each output's window lies over the input, as the declared sizes fix it."""

from fractions import Fraction
from typing import Any, NamedTuple

import sympy as sp

from symconv.arguments import Whole
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Pad, Reduce, Resample, Spread, Table, Window


class Box(NamedTuple):
    """The window of position i spans ``low + i * stride`` to ``high + i * stride``, in fractions or symbols.

    After upsampling it may end between input pixels, so it tells where a window is centred and not what it reads.
    """

    stride: Any
    low: Any
    high: Any

    def mirror_offset(self, side: Whole, outputs: Whole) -> Any:
        """How many outputs the grid of the flipped input, flipped back, lies from the plain one."""
        return (side - 1 - self.low - self.high) / self.stride - (outputs - 1)


def boxes(graph: Graph, axis: int) -> dict[Node, Box]:
    """The box along one axis of each node that has a place in the input."""
    found = {graph.input: Box(Fraction(1), 0, 0)}
    for node in graph.nodes[1:]:
        inputs = [found[x] for x in node.inputs if x in found]
        if not inputs or (isinstance(node.op, Reduce) and axis in node.op.axes):
            continue
        stride, low, high = inputs[0]
        match op := node.op:
            case Pad():
                low, high = low - stride * op.before[axis], high - stride * op.before[axis]
            case Spread():
                stride /= op.factor[axis]
            case Window():
                stride, high = stride * op.stride[axis], high + stride * (op.span(axis) - 1)
            case Resample() if table := op.tables[axis]:
                start = stride * _start_of(table)
                stride, low, high = stride * table.stride, low + start, high + start
            case _ if len(inputs) > 1:
                _, lows, highs = zip(*inputs, strict=True)
                symbolic = any(isinstance(end, sp.Expr) for end in lows + highs)
                low, high = (sp.Min(*lows), sp.Max(*highs)) if symbolic else (min(lows), max(highs))
        found[node] = Box(stride, low, high)
    return found


def _start_of(table: Table) -> Fraction:
    """Where an even grid must start to lie as far from both ends as the table's first and last reads do."""
    rows = [table.reads[end][table.weights[end] != 0].tolist() or [0] for end in (0, -1)]
    return (Fraction(sum(min(row) + max(row) for row in rows), 2) - table.stride * (len(table.reads) - 1)) / 2
