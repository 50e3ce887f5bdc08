"""Runs layers on the infinite grid: a finite frame gives just those outputs that read nothing outside it."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from symconv.claims.properties import Property
from symconv.claims.symmetries import Translation
from symconv.counterexamples.alignment import Shape
from symconv.counterexamples.domain import Domain
from symconv.counterexamples.subjects import Rejected, Subject, is_heavy, run_graph
from symconv.counterexamples.unknowns import Weights
from symconv.errors import SymconvError
from symconv.frontends.model import Model
from symconv.graph import lowerings
from symconv.graph.centres import Centres, mirror_centres
from symconv.graph.evaluation import evaluate
from symconv.graph.nodes import Builder, Graph, Layout, Node
from symconv.graph.primitives import Pad, Position, Reduce, Spread, Stencil, Window
from symconv.graph.reach import Reach, reaches
from symconv.graph.weights import Coordinates, Free, Known


class Patch(NamedTuple):
    """A finite part of a feature map, and the place of its first pixel on the infinite grid."""

    node: Node
    corner: tuple[int, ...]


def _cut(builder: Builder, patch: Patch, starts: list[int], stops: list[int]) -> Node:
    node = patch.node
    before = [at - start if has else 0 for at, start, has in zip(patch.corner, starts, node.grid, strict=True)]
    after = [b - at - n if has else 0 for at, n, b, has in zip(patch.corner, node.sides, stops, node.grid, strict=True)]
    return lowerings.pad(builder, node, tuple(before), tuple(after))


def _window(builder: Builder, op: Window, x: Patch) -> Patch:
    corner = tuple(-(-at // stride) for at, stride in zip(x.corner, op.stride, strict=True))
    starts = [at * stride for at, stride in zip(corner, op.stride, strict=True)]
    source = _cut(builder, x, starts, [at + n for at, n in zip(x.corner, x.node.sides, strict=True)])
    if isinstance(stencil := op.op, Stencil):
        moved = {index: index + at for index, at in zip(stencil.position, corner, strict=True)}
        op = replace(op, op=replace(stencil, expression=stencil.expression.xreplace(moved)))
    return Patch(builder.add(op, source), corner)


def _constant(op: Position, starts: list[int], stops: list[int]) -> Position:
    sides = tuple(b - a if has else 1 for a, b, has in zip(starts, stops, op.space.grid, strict=True))
    values, shape = op.values, (op.space.channels, *sides)
    if isinstance(values, Coordinates):
        values = Known.of(np.arange(starts[values.axis - 1], stops[values.axis - 1]).reshape(shape))
    elif isinstance(values, Free):
        unknown = replace(values.unknown, shape=(*values.unknown.shape[: -len(sides)], *sides))
        values = replace(values, shape=shape, unknown=unknown)
    return Position(op.space._replace(sides=sides), values)


def _joined(builder: Builder, node: Node, patches: dict[Node, Patch]) -> Patch:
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
    return Patch(builder.add(node.op, *sources), tuple(starts))


def finite_part(graph: Graph, corner: tuple[int, ...], sides: Shape) -> tuple[Graph, tuple[int, ...]]:
    """The infinite ``graph`` on the frame of ``sides`` at ``corner``, and the place of the first output pixel."""
    builder = Builder(graph.input.channels, sides)
    patches = {graph.input: Patch(builder.input, corner)}
    for node in graph.nodes[1:]:
        builder.origin = node.origin
        match op := node.op:
            case Position():
                continue
            case Pad():
                x = patches[node.inputs[0]]
                patches[node] = Patch(x.node, tuple(at + by for at, by in zip(x.corner, op.before, strict=True)))
            case Spread():
                x = patches[node.inputs[0]]
                gap = tuple(factor - 1 for factor in op.factor)  # the zeros before the first pixel are known too
                spread = lowerings.pad(builder, builder.add(op, x.node), gap, (0,) * len(gap))
                patches[node] = Patch(
                    spread, tuple((at - 1) * f + 1 for at, f in zip(x.corner, op.factor, strict=True))
                )
            case Window():
                patches[node] = _window(builder, op, patches[node.inputs[0]])
            case _:
                patches[node] = _joined(builder, node, patches)
    output = patches[graph.output]
    layouts = _filled(graph.input_layout, sides), _filled(graph.output_layout, output.node.sides)
    return builder.finish(output.node, *layouts), output.corner


def _filled(layout: Layout, sides: Shape) -> Layout:
    by_axis = dict(zip(layout.axes, sides, strict=True))
    return layout._replace(shape=tuple(by_axis.get(axis, n) for axis, n in enumerate(layout.shape)))


def last_grid(found: dict[Node, tuple[Reach, ...]]) -> tuple[Reach, ...]:
    """The reach of the last feature map that has a place in the input."""
    return next(reach for reach in reversed(found.values()) if all(along.lows for along in reach))


class Plane(Subject):
    """Layers on the infinite grid. ``period``, ``field`` and ``centres`` have an entry for each spatial axis."""

    def __init__(self, model: Model, claim: Property, domain: Domain, stack: ExitStack, graph: Graph) -> None:
        super().__init__(model, claim, domain, stack)
        self.infinite = graph
        self.template, self.spatial = graph.input_layout.shape, graph.input_layout.spatial
        found = reaches(graph)
        by_axis = list(zip(*found.values(), strict=True))
        self.period = tuple(math.lcm(*(Fraction(reach.pixels).numerator for reach in axis)) for axis in by_axis)
        self.field = tuple(int(max(map(_width, axis))) for axis in by_axis)
        self.stride = tuple(reach.stride or Fraction(1) for reach in last_grid(found))
        self.is_regular = all(reach.regular for axis in by_axis for reach in axis)
        self.is_global = any(isinstance(node.op, Reduce) for node in graph.nodes)
        self.centres = tuple(
            mirror_centres(graph, axis) or _first_centre(reach) for axis, reach in enumerate(last_grid(found))
        )
        self.part = lru_cache(maxsize=32)(self._part)
        sides = {
            axis: field + 2 * period for axis, field, period in zip(self.spatial, self.field, self.period, strict=True)
        }
        with suppress(Rejected):
            self.is_heavy = is_heavy(self.graph(tuple(n or sides[axis] for axis, n in enumerate(self.template))))

    def corner(self, shape: Shape) -> tuple[int, ...]:
        """Where a frame lies. A model that reads the position has one centre to turn about, and the frame is on it."""
        if self.is_regular or isinstance(self.claim.symmetry, Translation):
            return (0,) * len(self.spatial)
        return tuple((c.input + 1 - shape[axis]) // 2 for c, axis in zip(self.centres, self.spatial, strict=True))

    def _part(self, shape: Shape) -> tuple[Graph, tuple[int, ...]]:
        try:
            return finite_part(self.infinite, self.corner(shape), tuple(shape[axis] for axis in self.spatial))
        except SymconvError as error:
            raise Rejected from error

    def graph(self, shape: Shape) -> Graph:
        return self.part(shape)[0]

    def run(self, image: np.ndarray, weights: Weights, *, rough: bool = False) -> np.ndarray:
        return run_graph(self.graph(image.shape), image, weights)

    def runnable(self, weights: Weights) -> Callable[[np.ndarray], np.ndarray]:
        return OnInfiniteGrid(self, weights)

    def output_axes(self, shape: Shape, output_shape: Shape) -> tuple[int | None, ...]:
        return self.infinite.output_layout.axes

    def strides(self, shape: Shape, output_shape: Shape) -> tuple[Fraction | None, ...]:
        return self.stride

    def unspoiled(self, shape: Shape) -> np.ndarray:
        return np.array(True)


def _width(reach: Reach) -> float:
    return max([high - low + 1 for low, high in zip(reach.lows, reach.highs, strict=True)] + [1])


def _first_centre(reach: Reach) -> Centres:
    position = next(at for at, low in enumerate(reach.lows) if math.isfinite(low))
    return Centres(reach.first(position) + reach.last(position), 2 * position)


class OnInfiniteGrid:
    """Layers without their padding: the outputs, as on the infinite grid, that read nothing outside the image."""

    def __init__(self, plane: Plane, weights: Weights) -> None:
        self._plane, self._weights = plane, weights

    def __call__(self, image: np.ndarray) -> np.ndarray:
        image, plane = np.asarray(image), self._plane
        sides = tuple(image.shape[axis] for axis in plane.spatial)
        return evaluate(finite_part(plane.infinite, plane.corner(image.shape), sides)[0], image, self._weights)

    def __repr__(self) -> str:
        return f"<{self._plane.model.source!r}, on the infinite grid>"
