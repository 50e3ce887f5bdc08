"""Cuts a graph on the infinite grid down to a finite frame, with just those outputs that read nothing outside it."""

from dataclasses import replace
from typing import NamedTuple, assert_never

import numpy as np

from symconv.errors import SymconvError
from symconv.graph import lowerings
from symconv.graph.nodes import Builder, Graph, Layout, Node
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
    Spread,
    Stencil,
    Window,
)
from symconv.graph.weights import Coordinates, Free, Known

Shape = tuple[int, ...]


class FinitePart(NamedTuple):
    """A graph on a finite frame, and the place of its first output pixel on the infinite grid."""

    graph: Graph
    corner: tuple[int, ...]


class _Patch(NamedTuple):
    """A finite part of a feature map, and the place of its first pixel on the infinite grid."""

    node: Node
    corner: tuple[int, ...]


def _cut(builder: Builder, patch: _Patch, starts: list[int], stops: list[int]) -> Node:
    node = patch.node
    before = [at - start if has else 0 for at, start, has in zip(patch.corner, starts, node.grid, strict=True)]
    after = [b - at - n if has else 0 for at, n, b, has in zip(patch.corner, node.sides, stops, node.grid, strict=True)]
    return lowerings.pad(builder, node, tuple(before), tuple(after))


def _window(builder: Builder, op: Window, x: _Patch) -> _Patch:
    corner = tuple(-(-at // stride) for at, stride in zip(x.corner, op.stride, strict=True))
    starts = [at * stride for at, stride in zip(corner, op.stride, strict=True)]
    source = _cut(builder, x, starts, [at + n for at, n in zip(x.corner, x.node.sides, strict=True)])
    if isinstance(stencil := op.op, Stencil):
        moved = {index: index + at for index, at in zip(stencil.position, corner, strict=True)}
        op = replace(op, op=replace(stencil, expression=stencil.expression.xreplace(moved)))
    return _Patch(builder.add(op, source), corner)


def _constant(op: Position, starts: list[int], stops: list[int]) -> Position:
    sides = tuple(b - a if has else 1 for a, b, has in zip(starts, stops, op.space.grid, strict=True))
    values, shape = op.values, (op.space.channels, *sides)
    if isinstance(values, Coordinates):
        values = Known.of(np.arange(starts[values.axis - 1], stops[values.axis - 1]).reshape(shape))
    elif isinstance(values, Free):
        unknown = replace(values.unknown, shape=(*values.unknown.shape[: -len(sides)], *sides))
        values = replace(values, shape=shape, unknown=unknown)
    return Position(op.space._replace(sides=sides), values)


def _on_overlap(builder: Builder, node: Node, patches: dict[Node, _Patch]) -> _Patch:
    inputs = [patches[x] for x in node.inputs if x in patches]
    starts, stops = [], []
    for axis in range(len(node.sides)):
        runs = [(x.corner[axis], x.corner[axis] + x.node.sides[axis]) for x in inputs if x.node.grid[axis]] or [(0, 1)]
        starts.append(max(start for start, _ in runs))
        stops.append(min(stop for _, stop in runs))
    sources = [
        builder.add(_constant(x.op, starts, stops))
        if isinstance(x.op, Position)
        else _cut(builder, patches[x], starts, stops)
        for x in node.inputs
    ]
    return _Patch(builder.add(node.op, *sources), tuple(starts))


def finite_part(graph: Graph, corner: tuple[int, ...], sides: Shape) -> FinitePart:
    """The infinite ``graph`` on the frame of ``sides`` at ``corner``."""
    builder = Builder(graph.input.channels, sides)
    builder.reads_weights = graph.reads_weights
    patches = {graph.input: _Patch(builder.input, corner)}
    for node in graph.nodes[1:]:
        builder.origin = node.origin
        match op := node.op:
            case Input() | Position():
                continue
            case Pad():
                x = patches[node.inputs[0]]
                patches[node] = _Patch(x.node, tuple(at + by for at, by in zip(x.corner, op.before, strict=True)))
            case Spread():
                x = patches[node.inputs[0]]
                gap = tuple(factor - 1 for factor in op.factor)  # the zeros before the first pixel are known too
                spread = lowerings.pad(builder, builder.add(op, x.node), gap, (0,) * len(gap))
                patches[node] = _Patch(
                    spread, tuple((at - 1) * f + 1 for at, f in zip(x.corner, op.factor, strict=True))
                )
            case Window():
                patches[node] = _window(builder, op, patches[node.inputs[0]])
            case Pointwise() | Combine() | Reduce() | Broadcast():
                patches[node] = _on_overlap(builder, node, patches)
            case Resample() | Join() | Scan() | Attend() | Opaque():
                raise SymconvError(f"{node.origin} cannot run on the infinite grid; give a shape.")
            case _:
                assert_never(op)
    output = patches[graph.output]
    layouts = _filled(graph.input_layout, sides), _filled(graph.output_layout, output.node.sides)
    return FinitePart(builder.finish(output.node, *layouts), output.corner)


def _filled(layout: Layout, sides: Shape) -> Layout:
    by_axis = dict(zip(layout.axes, sides, strict=True))
    return layout._replace(shape=tuple(by_axis.get(axis, n) for axis, n in enumerate(layout.shape)))
