"""Which output positions rely on the boundary rule."""

import math
from collections.abc import Container
from dataclasses import replace
from functools import partial, reduce
from typing import assert_never

import numpy as np

from symconv import limits
from symconv.graph import evaluation
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import (
    Attend,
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
    Sides,
    Spread,
    Window,
)
from symconv.graph.spans import Spans, as_mask, mapped, merged, padding_of, pieces_of, readers


def carried(node: Node, axis: int, inputs: list[Spans]) -> Spans:
    """The positions along ``axis`` that read the given positions of the node's inputs."""
    side = node.sides[axis]
    if not any(inputs):
        return ()
    match op := node.op:
        case Pad() | Spread() | Window():
            return readers(op, axis, inputs[0], node.inputs[0].sides[axis], side)
        case Resample():
            table = op.tables[axis]
            return inputs[0] if table is None else readers(table, axis, inputs[0], node.inputs[0].sides[axis], side)
        case Join(along) if along == axis:
            moved = (mapped(spans, 1, start, side) for spans, (_, start) in zip(inputs, pieces_of(node), strict=True))
            return merged((run for spans in moved for run in spans), side)
        case Scan() | Attend() if band := op.band(axis):
            if any(spans and not x.grid[axis] for spans, x in zip(inputs, node.inputs, strict=True)):
                return ((0, side),)
            runs = [(number in op.banded, run) for number, spans in enumerate(inputs) for run in spans]
            return merged((band.readers(*run, side) if is_banded else run for is_banded, run in runs), side)
        case Pointwise() | Combine() | Join() | Reduce() | Scan() | Attend() | Broadcast():
            collapsed = (spans and not x.grid[axis] for spans, x in zip(inputs, node.inputs, strict=True))
            if not node.grid[axis] or any(collapsed):
                return ((0, side),)
            return inputs[0] if len(inputs) == 1 else merged((run for spans in inputs for run in spans), side)
        case Opaque():
            return ((0, side),)
        case Input() | Position():
            return ()
        case _:
            assert_never(op)


def spoiled_spans(graph: Graph, axes: Container[int] | None = None) -> dict[Node, tuple[Spans, ...]]:
    """For each node and axis, the spoiled rows: a position is spoiled if it lies in such a row of any axis.

    A row that runs through several pieces of a join is spoiled if it is in any of them. If ``axes`` are given, the
    others get no rows.
    """
    spoiled: dict[Node, tuple[Spans, ...]] = {}
    for node in graph.nodes:
        if isinstance(node.op, Pointwise) and len(node.inputs) == 1:  # half of all nodes
            spoiled[node] = spoiled[node.inputs[0]]
            continue
        rows = []
        for axis, side in enumerate(node.sides):
            spans = carried(node, axis, [spoiled[x][axis] for x in node.inputs])
            if axes is not None and axis not in axes:
                spans = ()
            elif isinstance(node.op, Pad):
                spans = merged(spans + padding_of(node.op, axis, node.inputs[0].sides[axis]), side)
            elif isinstance(node.op, Reduce) and axis in node.op.axes:
                spans = ((0, 1),)
            elif isinstance(node.op, Scan | Attend) and (band := node.op.band(axis)):
                spans = merged(spans + band.cut_short(side, node.inputs[node.op.banded[0]].sides[axis]), side)
            rows.append(spans)
        spoiled[node] = tuple(rows)
    return spoiled


def spoiled_map(graph: Graph, node: Node | None = None) -> np.ndarray:
    """A boolean array over the grid of ``node``, by default the output: true where the boundary rule plays a part."""
    node = node or graph.output
    spans = spoiled_spans(graph)
    if has_gaps(graph):
        # A row between the taps of a transposed convolution reads nothing, also where it crosses a spoiled column.
        upto = replace(graph, nodes=graph.nodes[: graph.nodes.index(node) + 1])
        mask = evaluation.run(upto, np.zeros((1, *graph.input.sides), bool), partial(_spoil, spans))[0]
    else:
        mask = in_rows(spans[node], node.sides)
    return mask.reshape([side for side, has_grid in zip(node.sides, node.grid, strict=True) if has_grid])


def has_gaps(graph: Graph) -> bool:
    """Whether some positions may read nothing, so that the spoiled rows do not tell the spoiled map."""
    return any(isinstance(node.op, Spread) and node.op.gaps for node in graph.nodes)


def rows_differ(node: Node, spans: dict[Node, tuple[Spans, ...]]) -> bool:
    """Whether ``node`` joins pieces that have different spoiled rows along another axis."""
    if not isinstance(node.op, Join):
        return False
    return len({(*spans[x][: node.op.axis], *spans[x][node.op.axis + 1 :]) for x in node.inputs}) > 1


def in_rows(rows: tuple[Spans, ...], sides: Sides) -> np.ndarray:
    """A boolean array of ``sides``, true in the given rows of any axis."""
    limits.refuse_above(limits.ARRAY_VALUES, math.prod(sides), "the size of the spoiled map", "Use a smaller shape.")
    return reduce(np.logical_or.outer, map(as_mask, rows, sides))


def _spoil(spans: dict[Node, tuple[Spans, ...]], node: Node, inputs: list[np.ndarray]) -> np.ndarray:
    match op := node.op:
        case Pad():
            return evaluation.padded(replace(op, mode="constant", fill=True), inputs[0])
        case Spread():
            return evaluation.spread(op, inputs[0])
        case Window():
            return evaluation.pooled(replace(op, op="max"), inputs[0])
        case Resample():
            return evaluation.resampled(replace(op, op="max"), inputs[0])
        case Reduce():
            return np.ones((1, *node.sides), bool)
        case Join(axis) if not rows_differ(node, spans):
            return np.concatenate(inputs, 1 + axis)
        case Scan() | Attend():
            read = (_through_bands(node, op, x) if number in op.banded else x for number, x in enumerate(inputs))
            return reduce(np.logical_or, read, np.zeros((1, *node.sides), bool))
        case Join() | Opaque():
            return in_rows(spans[node], node.sides)[None]
        case Input() | Position() | Pointwise() | Combine() | Broadcast():
            return reduce(np.logical_or, inputs, np.zeros((1, *node.sides), bool))
        case _:
            assert_never(op)


def _through_bands(node: Node, op: Scan | Attend, keys: np.ndarray) -> np.ndarray:
    """True where a position's band holds a spoiled key, or is cut short."""
    for axis, side in enumerate(node.sides):
        if band := op.band(axis):
            lines = np.moveaxis(keys, 1 + axis, -1)
            start, stop = band.reads(np.arange(side), count := lines.shape[-1])
            spoiled_before = np.insert(lines.cumsum(-1), 0, 0, -1)
            is_cut_short = as_mask(merged(band.cut_short(side, count), side), side)
            keys = np.moveaxis((spoiled_before[..., stop] > spoiled_before[..., start]) | is_cut_short, -1, 1 + axis)
    return keys
