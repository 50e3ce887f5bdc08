"""Where flips and turns are centred on the infinite grid."""

import math
from typing import NamedTuple

import sympy as sp

from symconv import limits
from symconv.arguments import Whole
from symconv.graph.nodes import Graph
from symconv.graph.primitives import Pad, Position, Reduce, Spread, Window


class Centres(NamedTuple):
    """Twice the centres along an axis: a flip takes input p to ``input - p``, and output p to ``output - p``."""

    input: Whole
    output: Whole


def mirror_centres(graph: Graph, axis: int) -> Centres | None:
    """The centre of output pixel 0's window, as the declared sizes fix it.

    After upsampling, the first place on or between output pixels that lies over the middle or the edge of a pixel at
    every level; ``None`` if there is no such place. Past a global pool, the pooled map stands in for the output.
    """
    path: list[Pad | Spread | Window] = []
    node = graph.output
    while node.inputs:
        if isinstance(node.op, Reduce) and axis in node.op.axes:
            path.clear()
        elif isinstance(node.op, Pad | Spread | Window):
            path.append(node.op)
        node = max(node.inputs, key=lambda x: (not isinstance(x.op, Position), x.grid[axis]))
    phases = math.prod(op.factor[axis] for op in path if isinstance(op, Spread))
    for output in range(min(phases, limits.PERIOD)):
        doubled: Whole = output
        for op in path:
            last_tap = op.size[axis] - 1 if isinstance(op, Window) else 0
            doubled = sp.sympify(op.read(axis, doubled, last_tap) + op.read(axis, 0))
            if not doubled.is_integer:
                break
        else:
            return Centres(int(doubled) if sp.sympify(doubled).is_Integer else doubled, output)
    return None
