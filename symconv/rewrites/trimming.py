"""Drops the taps of weight zero from the ends of kernels, such as those that a mask hides."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from symconv.errors import SymconvError
from symconv.graph import lowerings
from symconv.graph.nodes import Builder, Graph, Node
from symconv.graph.primitives import Stencil, Window
from symconv.graph.weights import Free, Known, Symbolic, Weights, repeated, unit_and_copies


def used_taps(graph: Graph, *, trained: bool) -> dict[Node, np.ndarray]:
    """For each window that leaves some taps out, a mask of the others. ``trained`` kernels count only if asked for."""
    found = {}
    for node in graph.nodes:
        if isinstance(op := node.op, Window) and (used := _used(op, trained)) is not None and not used.all():
            found[node] = used
    return found


def _used(op: Window, trained: bool) -> np.ndarray | None:
    if not all(type(size) is int for size in op.size) or max(op.size) == 1:
        return None
    if isinstance(op.op, Stencil):
        used = np.zeros(op.size, bool)
        for _, tap in op.op.reads:
            used[tap] = True
        return used
    if op.weights is None or isinstance(unit := unit_and_copies(op.weights)[0], Free) or unit.trained > trained:
        return None
    try:
        kernel = unit.codes()
    except SymconvError:  # weights on the meta device
        return None
    return np.ones(op.size, bool) if (kernel[0, 0] != 0).all() else (kernel != 0).any((0, 1))


def trimmed(graph: Graph, taps: Mapping[Node, np.ndarray]) -> Graph:
    """The graph with each kernel cut down to the box around its used ``taps``. A crop before it keeps its place.

    It holds for the weights that the taps were read from.
    """
    boxes = {node: _box(used) for node, used in taps.items() if next(node.weights(), None) is not None}
    boxes = {node: box for node, box in boxes.items() if tuple(map(len, box)) != taps[node].shape}
    if not boxes:
        return graph
    builder = Builder.beside(graph)
    builder.reads_weights |= any(next(node.weights()).trained for node in boxes)
    made = {graph.input: builder.input}
    for node in graph.nodes[1:]:
        builder.origin, op, inputs = node.origin, node.op, [made[source] for source in node.inputs]
        if (box := boxes.get(node)) is not None:
            assert isinstance(op, Window) and op.weights is not None
            before = tuple(-run.start * step for run, step in zip(box, op.dilation, strict=True))
            after = tuple((run.stop - size) * step for run, size, step in zip(box, op.size, op.dilation, strict=True))
            inputs = [lowerings.pad(builder, inputs[0], before, after)]
            op = replace(op, size=tuple(map(len, box)), weights=_within(op.weights, box))
        made[node] = builder.add(op, *inputs)
    return builder.finish(made[graph.output], graph.input_layout, graph.output_layout)


def _box(used: np.ndarray) -> tuple[range, ...]:
    """A kernel of zeros keeps its first tap."""
    return tuple(range(int(along.min()), int(along.max()) + 1) if along.size else range(1) for along in used.nonzero())


def _within(weights: Weights, box: tuple[range, ...]) -> Weights:
    unit, copies = unit_and_copies(weights)
    kept = unit.codes()[tuple(slice(run.start, run.stop) for run in (*map(range, unit.shape[:2]), *box))]
    return repeated(Symbolic(kept) if isinstance(unit, Symbolic) else Known.of(kept, learned=unit.learned), copies)
