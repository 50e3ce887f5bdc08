"""Where flips and turns are centred on the infinite grid."""

import math
from typing import NamedTuple

import sympy as sp

from symconv.arguments import Whole
from symconv.graph.boxes import boxes
from symconv.graph.nodes import Graph


class Centres(NamedTuple):
    """Twice the centres along an axis: a flip takes input p to ``input - p``, and output p to ``output - p``."""

    input: Whole
    output: Whole


def mirror_centres(graph: Graph, axis: int) -> Centres | None:
    """The centre of output pixel 0's window, as the declared sizes fix it.

    After upsampling, an early place on or between output pixels that lies over the middle, or else the edge, of a
    pixel in every feature map, or else in the input at least; ``None`` if there is no such place. Past a global pool,
    the pooled map stands in for the output.
    """
    found = boxes(graph, axis)
    grids = [
        (sp.sympify(stride), sp.sympify(ends))
        for stride, ends in dict.fromkeys((s, a + b) for s, a, b in found.values())
    ]
    stride, low, high = found[next(reversed(found))]
    for fitted in (grids, grids[:1]):
        # Each grid admits one remainder of the output, so the candidates thin out from grid to grid.
        output, step = 0, 1
        for own, ends in sorted(fitted, key=lambda grid: _phases(grid[0] / stride)):
            cycle = math.lcm(step, _phases(own / stride))
            places = (
                n for n in range(output, cycle, step) if sp.expand((stride * n + low + high - ends) / own).is_integer
            )
            output, step = next(places, -1), cycle
            if output < 0:
                break
        else:
            if step > 1:
                # Half a period on is a centre too. A quarter turn needs the same choice along both of its axes.
                _, output = min((_on_edges(stride * n + low + high, fitted), n) for n in (output, output + step))
            doubled = sp.expand(stride * output + low + high)
            return Centres(int(doubled) if doubled.is_Integer else doubled, output)
    return None


def _on_edges(doubled: sp.Expr, grids: list[tuple[sp.Expr, sp.Expr]]) -> list[bool]:
    """For each grid, whether a centre lies between two of its pixels."""
    return [bool(sp.expand((doubled - ends) / own).is_odd) for own, ends in grids]


def _phases(ratio: sp.Expr) -> int:
    """After how many outputs a grid whose pixels are ``ratio`` outputs wide repeats."""
    return int(ratio.p) if ratio.is_Rational else 1
