"""Pairs the primitives of two traces of one model, to see that it does the same at both sizes."""

from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

import numpy as np

from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Broadcast, Input, Pad, Pointwise, Position
from symconv.graph.weights import Free, Weights


class Step(NamedTuple):
    """A node of the whole image's trace and its counterpart in a tile's, with the steps that they take as inputs.

    Padding may differ, or be absent from one trace: ``pads`` then holds the two, and whether a tile's values are
    still right is for :mod:`symconv.tiling.exactness` to say.
    """

    whole: Node
    tile: Node
    inputs: tuple[int, ...]
    pads: tuple[Pad, Pad] | None


class Mismatch(Exception):
    """The model does something else to a tile, at ``node`` of the whole image's trace."""

    def __init__(self, node: Node) -> None:
        self.node = node


def matched(whole: Graph, tile: Graph) -> list[Step]:
    """The steps that both traces take, each after its inputs and the output last."""
    for ours, theirs in ((whole.input_layout, tile.input_layout), (whole.output_layout, tile.output_layout)):
        channels = ([n for axis, n in enumerate(x.shape) if axis not in x.spatial] for x in (ours, theirs))
        if ours.axes != theirs.axes or next(channels) != next(channels):
            raise Mismatch(whole.output)
    idle = Pad((0,) * whole.ndim, (0,) * whole.ndim)
    steps: list[Step] = []
    numbers: dict[tuple[Node, Node], int] = {}
    pending = [(whole.output, tile.output)]
    while pending:
        a, b = pair = pending[-1]
        pads = None
        if isinstance(a.op, Pad) or isinstance(b.op, Pad):
            pads = (a.op if isinstance(a.op, Pad) else idle, b.op if isinstance(b.op, Pad) else idle)
            sources = [(a if pads[0] is idle else a.inputs[0], b if pads[1] is idle else b.inputs[0])]
        elif type(a.op) is type(b.op) and (len(a.inputs), a.channels, a.grid) == (len(b.inputs), b.channels, b.grid):
            sources = list(zip(a.inputs, b.inputs, strict=True))
        else:
            raise Mismatch(a)
        if missing := [source for source in sources if source not in numbers]:
            pending += missing
        elif pending.pop() not in numbers:
            if pads is None and not _same_operation(a.op, b.op):
                raise Mismatch(a)
            numbers[pair] = len(steps)
            steps.append(Step(a, b, tuple(numbers[source] for source in sources), pads))
    return steps


def _same_operation(a: Any, b: Any) -> bool:
    if isinstance(a, Input | Broadcast):
        return True
    if isinstance(a, Pointwise):
        return a.name == b.name and _equal(a.parameters, b.parameters)
    return _equal(a.values, b.values) if isinstance(a, Position) else _equal(a, b)


def _equal(a: Any, b: Any) -> bool:
    """Equality that looks into weights, since a model may compute them from the size."""
    if a is b or type(a) is not type(b):
        return a is b or (np.isscalar(a) and np.isscalar(b) and a == b)
    if isinstance(a, Free):
        return (a.shape, a.unknown) == (b.shape, b.unknown)
    if isinstance(a, Weights):
        return _equal(a.codes(), b.codes())
    if isinstance(a, np.ndarray):
        return np.array_equal(a, b) or (a.dtype.kind == "f" and np.array_equal(a, b, equal_nan=True))
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(_equal, a, b))
    if is_dataclass(a):
        return all(_equal(getattr(a, field.name), getattr(b, field.name)) for field in fields(a))
    return bool(a == b)
