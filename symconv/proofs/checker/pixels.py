"""The pixels that a relation compares, listed one by one. That is only for small sizes and offsets that are numbers."""

import math
from collections.abc import Sequence

import numpy as np

from symconv.arguments import Whole
from symconv.graph.nodes import Graph, Node
from symconv.graph.spans import Spans, as_mask, merged
from symconv.graph.spoiling import spoiled_map
from symconv.proofs.checker.goals import End, Goal

_MOST_VALUES = 100_000  # in all feature maps together


def is_small(graph: Graph) -> bool:
    if graph.infinite or graph.is_open or graph.opaque is not None:
        return False
    return sum(node.channels * math.prod(node.sides) for node in graph.nodes) <= _MOST_VALUES


def partners(goal: Goal, end: End, shifts: Sequence[Whole]) -> tuple[np.ndarray, np.ndarray]:
    """The moved positions of the "input" or "output" that show a plain one, and those, each as (axes, positions)."""
    moved, plain = (getattr(graph, end).sides for graph in (goal.moved, goal.plain))
    p = np.indices(moved).reshape(len(moved), -1)
    q = np.array(goal.partner(end, list(p.astype(object)), shifts), object)  # an offset may exceed 64 bits
    inside = ((q >= 0) & (q < np.array(plain)[:, None])).all(0)
    return p[:, inside], q[:, inside].astype(int)


def covered(goal: Goal, graph: Graph) -> np.ndarray:
    """A mask of the outputs of one run that lie in the relation's region."""
    output, region = graph.output, goal.relation.region
    rows = [as_mask(inside_margin(output, axis, region.margin), side) for axis, side in enumerate(output.sides)]
    mask = np.all(np.meshgrid(*rows, indexing="ij"), axis=0)
    return mask & ~spoiled_map(graph).reshape(output.sides) if region.interior else mask


def inside_margin(node: Node, axis: int, margin: int) -> Spans:
    """The positions that lie ``margin`` or more from both ends. A collapsed axis has no ends."""
    side = node.sides[axis]
    return merged([(margin, side - margin)], side) if node.grid[axis] else ((0, 1),)
