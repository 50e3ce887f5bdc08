"""Where the positions of a map lie. A graph tells that, and a function is run to find out."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, cached_property, partial, reduce

import numpy as np

from symconv.claims.motions import Cut
from symconv.claims.relations import Region, Relation
from symconv.counterexamples.domain import Domain
from symconv.counterexamples.judge.arrays import Shape
from symconv.counterexamples.judge.harnesses.black_box import BlackBox
from symconv.errors import SymconvError
from symconv.frontends.model import Model, OneOutput
from symconv.graph.nodes import Graph, Node
from symconv.graph.reach import Reach, reaches
from symconv.graph.spans import Spans
from symconv.graph.spoiling import in_rows, spoiled_map, spoiled_spans

Axes = tuple[int | None, ...]
Strides = tuple[Fraction | None, ...]


@dataclass(frozen=True)
class Grid:
    """The positions of a map, along each spatial axis of the input.

    ``axes`` are those of the map's array, with ``None`` and the side 1 where it has lost one. ``find_strides`` gives
    the input pixels for each position, which may take runs to tell. The claim is about the ``covered`` positions.
    """

    axes: Axes
    sides: Shape
    find_strides: Callable[[], Strides]
    covered: np.ndarray | None = None

    def stride(self, number: int) -> Fraction:
        if (stride := self.find_strides()[number]) is None:
            raise SymconvError("the model's stride cannot be told from the size of its output; give the claim stride=.")
        return stride

    def positions_last(self, array: np.ndarray) -> np.ndarray:
        """A view of the map as (*channels, *sides)."""
        kept = [axis for axis in self.axes if axis is not None]
        others = [axis for axis in range(array.ndim) if axis not in kept]
        return array.transpose(*others, *kept)[(..., *(None if axis is None else slice(None) for axis in self.axes))]


def _covered(sides: Shape, margins: list[float], spoiled: np.ndarray | None) -> np.ndarray | None:
    masks = [] if spoiled is None else [~spoiled.reshape(sides)]
    for index, side, margin in zip(np.indices(sides, sparse=True), sides, margins, strict=True):
        masks += [np.minimum(index, side - 1 - index) >= margin] if margin else []
    return reduce(np.logical_and, masks) if masks else None


class GraphGrids:
    """The grids of the maps in a graph that has no opaque node."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    @cached_property
    def _reaches(self) -> dict[Node, tuple[Reach, ...]]:
        return reaches(self.graph)

    @cached_property
    def _spoiled(self) -> dict[Node, tuple[Spans, ...]]:
        return spoiled_spans(self.graph)

    @property
    def periods(self) -> Shape:
        """The least shift along each axis that moves every map by whole pixels."""
        along = zip(*self._reaches.values(), strict=True)
        return tuple(math.lcm(*(reach.period or 1 for reach in each)) for each in along)

    def strides(self, node: Node) -> Strides:
        sides = zip(self._reaches[node], self.graph.input.sides, node.sides, strict=True)
        return tuple(reach.stride or Fraction(side, own) for reach, side, own in sides)

    def of(self, node: Node, region: Region, axes: Axes | None = None) -> Grid:
        """For a tensor of the shape (channels, *sides), unless its ``axes`` are given."""
        axes = axes or tuple(1 + number if has else None for number, has in enumerate(node.grid))
        margins = [float(region.margin * has) for has in node.grid]
        spoiled = None
        if node is self.graph.output:
            spoiled = spoiled_map(self.graph) if region.interior else None
        elif region.margin or region.interior:
            # An inner map has a margin as wide in the input as the output's.
            scales = zip(margins, self.strides(self.graph.output), self.strides(node), strict=True)
            margins = [margin * float(last or 1) / float(own or 1) for margin, last, own in scales]
            spoiled = in_rows(self._spoiled[node], node.sides) if region.interior else None
        return Grid(axes, node.sides, partial(self.strides, node), _covered(node.sides, margins, spoiled))


class OutputGrids:
    """The grids of the outputs of a ``model``, whose inputs have ``dtype`` and positions along the ``spatial`` axes.

    A model that cannot be seen into is run at other sizes, but only where an output has to move and has another shape.
    """

    def __init__(self, model: Model, spatial: tuple[int, ...], dtype: np.dtype, stack: ExitStack) -> None:
        self._model, self._spatial, self._dtype, self._stack = model, spatial, dtype, stack
        self._traced = cache(self._trace)
        self._boxes: dict[str, BlackBox] = {}

    def _trace(self, name: str, shape: Shape) -> GraphGrids | None:
        graph = self._model.graphs(shape)[name] if self._model.is_transparent else None
        is_usable = graph is not None and not graph.opaque and graph.input_layout.spatial == self._spatial
        return GraphGrids(graph) if graph and is_usable else None

    def _box(self, name: str, shape: Shape) -> BlackBox:
        if name not in self._boxes:
            lone, domain = OneOutput(self._model, name) if name else self._model, Domain.of(self._dtype, None)
            self._boxes[name] = BlackBox.like(lone, domain, self._stack, shape, self._spatial, fixed=True)
        return self._boxes[name]

    def periods(self, shape: Shape) -> Shape | None:
        """Along each spatial axis, if the model's graphs tell them."""
        traced = [self._traced(name, shape) for name in self._model.graphs(shape)]
        if not traced or not all(traced):
            return None
        return tuple(math.lcm(*along) for along in zip(*(grids.periods for grids in traced if grids), strict=True))

    def of(self, name: str, shape: Shape, output_shape: Shape, relation: Relation) -> Grid:
        """For the output ``name``, which has ``output_shape`` if the input has ``shape``."""

        def probed_strides() -> Strides:
            if relation.stride is None and grid.sides == tuple(shape[axis] for axis in self._spatial):
                return (Fraction(1),) * len(grid.sides)
            return self._box(name, shape).strides(shape, output_shape, relation)

        if (traced := self._traced(name, shape)) is not None:
            grid = traced.of(traced.graph.output, relation.region, traced.graph.output_layout.axes)
            overrules_graph = relation.stride is not None and isinstance(relation.motion, Cut)
            return replace(grid, find_strides=probed_strides) if overrules_graph else grid
        if relation.region.interior:
            self._box(name, shape).unspoiled(shape)  # raises, and says why that cannot be had
        axes = self._probed_axes(name, shape, output_shape, relation)
        sides = tuple(1 if axis is None else output_shape[axis] for axis in axes)
        margins = [float(relation.region.margin * (axis is not None)) for axis in axes]
        return (grid := Grid(axes, sides, cache(probed_strides), _covered(sides, margins, None)))

    def _probed_axes(self, name: str, shape: Shape, output_shape: Shape, relation: Relation) -> Axes:
        spatial = self._spatial
        if relation.follows and relation.motion.axes:
            try:
                return self._box(name, shape).output_axes(shape, output_shape)
            except SymconvError:
                if relation.output_channels is None:  # or else it may move in its channels alone
                    raise
        if len(output_shape) == len(shape):
            return spatial
        for by in range(len(output_shape) - spatial[-1] - 1, -spatial[0] - 1, -1):
            if all(output_shape[axis + by] == shape[axis] for axis in spatial):
                return tuple(axis + by for axis in spatial)
        return (None,) * len(spatial)
