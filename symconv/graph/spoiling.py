"""Which output positions rely on the boundary rule."""

import math
from dataclasses import replace
from functools import reduce

import numpy as np

from symconv import limits
from symconv.graph import evaluation
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Pad, Reduce, Resample, Spread, Window
from symconv.graph.spans import Spans, as_mask, merged, padding_of, readers


def carried(node: Node, axis: int, inputs: list[Spans]) -> Spans:
    """The positions along ``axis`` that read the given positions of the node's inputs."""
    side = node.sides[axis]
    if not any(inputs):
        return ()
    step = node.op.tables[axis] if isinstance(node.op, Resample) else node.op
    if isinstance(step, Pad | Spread | Window | tuple):
        return readers(step, axis, inputs[0], node.inputs[0].sides[axis], side)
    if not node.grid[axis] or any(spans and not x.grid[axis] for spans, x in zip(inputs, node.inputs, strict=True)):
        return ((0, side),)
    return inputs[0] if len(inputs) == 1 else merged((run for spans in inputs for run in spans), side)


def spoiled_spans(graph: Graph) -> dict[Node, tuple[Spans, ...]]:
    """For each node and axis, the spoiled rows: a position is spoiled if it lies in such a row of any axis."""
    spoiled: dict[Node, tuple[Spans, ...]] = {}
    for node in graph.nodes:
        rows = []
        for axis, side in enumerate(node.sides):
            spans = carried(node, axis, [spoiled[x][axis] for x in node.inputs])
            if isinstance(node.op, Pad):
                spans = merged(spans + padding_of(node.op, axis, node.inputs[0].sides[axis]), side)
            elif isinstance(node.op, Reduce) and axis in node.op.axes:
                spans = ((0, 1),)
            rows.append(spans)
        spoiled[node] = tuple(rows)
    return spoiled


def spoiled_map(graph: Graph, node: Node | None = None) -> np.ndarray:
    """A boolean array over the grid of ``node``, by default the output: true where the boundary rule plays a part."""
    node = node or graph.output
    limits.refuse_above(
        limits.ARRAY_VALUES, math.prod(node.sides), "the size of the spoiled map", "Use a smaller shape."
    )
    if any(isinstance(other.op, Spread) and other.op.gaps for other in graph.nodes):
        # A row between the taps of a transposed convolution reads nothing, also where it crosses a spoiled column.
        upto = replace(graph, nodes=graph.nodes[: graph.nodes.index(node) + 1])
        mask = evaluation.run(upto, np.zeros((1, *graph.input.sides), bool), _spoil)[0]
    else:
        rows = (as_mask(spans, side) for spans, side in zip(spoiled_spans(graph)[node], node.sides, strict=True))
        mask = reduce(np.logical_or.outer, rows)
    return mask.reshape([side for side, has_grid in zip(node.sides, node.grid, strict=True) if has_grid])


def _spoil(node: Node, inputs: list[np.ndarray]) -> np.ndarray:
    match op := node.op:
        case Pad():
            return evaluation.padded(replace(op, mode="constant", fill=True), inputs[0])
        case Spread():
            return evaluation.spread(op, inputs[0])
        case Window():
            return evaluation.pooled(replace(op, op="max"), inputs[0])
        case Resample():
            return evaluation.resampled(replace(op, op="max"), inputs[0])
    if isinstance(op, Reduce):
        return np.ones((1, *node.sides), bool)
    return reduce(np.logical_or, inputs, np.zeros((1, *node.sides), bool))
