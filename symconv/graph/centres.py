"""Where flips and turns are centred on the infinite grid."""

import math
from typing import NamedTuple

import sympy as sp

from symconv import limits
from symconv.arguments import Whole
from symconv.graph.boxes import boxes
from symconv.graph.nodes import Graph


class Centres(NamedTuple):
    """Twice the centres along an axis: a flip takes input p to ``input - p``, and output p to ``output - p``."""

    input: Whole
    output: Whole


def mirror_centres(graph: Graph, axis: int) -> Centres | None:
    """The centre of output pixel 0's window, as the declared sizes fix it.

    After upsampling, the first place on or between output pixels that lies over the middle or the edge of a pixel in
    every feature map, or else in the input at least; ``None`` if there is no such place. Past a global pool, the
    pooled map stands in for the output.
    """
    found = boxes(graph, axis)
    grids = [
        (sp.sympify(stride), sp.sympify(ends))
        for stride, ends in dict.fromkeys((s, a + b) for s, a, b in found.values())
    ]
    stride, low, high = found[next(reversed(found))]
    ratios = [own / stride for own, _ in grids]
    phases = math.lcm(*(ratio.p for ratio in ratios if ratio.is_Rational))
    candidates = [sp.expand(stride * output + low + high) for output in range(min(phases, limits.PERIOD))]
    for fitted in (grids, grids[:1]):
        for output, doubled in enumerate(candidates):
            if all(sp.expand((doubled - ends) / own).is_integer for own, ends in fitted):
                return Centres(int(doubled) if doubled.is_Integer else doubled, output)
    return None
