"""Where the positions of a map lie. A graph tells that, and a function is run to find out."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, cached_property, partial, reduce

import numpy as np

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
from symconv.rewrites.regions import needed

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


def all_of(masks: Iterable[np.ndarray | None]) -> np.ndarray:
    """True where each of the masks is. ``None`` is true everywhere."""
    return reduce(np.logical_and, (mask for mask in masks if mask is not None), np.array(True))


def _inside_margin(sides: Shape, has_grid: Iterable[bool], margin: int) -> list[np.ndarray]:
    along = zip(np.indices(sides, sparse=True), sides, has_grid, strict=True)
    return [np.minimum(index, side - 1 - index) >= margin for index, side, has in along if has and margin]


class GraphGrids:
    """The grids of the maps in a graph that has no opaque node."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self._read = graph, cache(self._read_inside)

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
        masks = []
        if node is self.graph.output:
            masks += _inside_margin(node.sides, node.grid, region.margin)
            masks += [~spoiled_map(self.graph).reshape(node.sides)] if region.interior else []
        else:
            # Of an inner map, a margin leaves what the outputs inside it read.
            for index, runs in zip(np.indices(node.sides, sparse=True), self._read(region.margin), strict=False):
                masks.append((index >= runs[node].start) & (index < runs[node].stop) if node in runs else index < 0)
            masks += [~in_rows(self._spoiled[node], node.sides)] if region.interior else []
        return Grid(axes, node.sides, partial(self.strides, node), all_of(masks) if masks else None)

    def _read_inside(self, margin: int) -> list[dict[Node, range]]:
        """Along each axis, the run of each map that the outputs inside a ``margin`` read, if there is one."""
        nodes, output = self.graph.nodes, self.graph.output
        runs = (range(margin * has, side - margin * has) for side, has in zip(output.sides, output.grid, strict=True))
        return [needed(nodes, {output: run}, (), axis) for axis, run in enumerate(runs) if margin]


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
        if (traced := self._traced(name, shape)) is not None:
            grid = traced.of(traced.graph.output, relation.region, traced.graph.output_layout.axes)
            if relation.stride is None or not relation.is_about_time:
                return grid
        elif relation.is_about_time and output_shape != shape:
            grid = self._timed(name, shape, output_shape, relation.motion.axes)
            if relation.stride is None:
                return grid
        else:
            if relation.region.interior:
                self._box(name, shape).unspoiled(shape)  # raises, and says why that cannot be had
            axes = self._probed_axes(name, shape, output_shape, relation)
            sides = _sides(output_shape, axes)
            masks = _inside_margin(sides, (axis is not None for axis in axes), relation.region.margin)
            grid = Grid(axes, sides, lambda: (Fraction(1),) * len(axes), all_of(masks) if masks else None)
            if relation.stride is None and sides == _sides(shape, self._spatial):
                return grid
        return replace(grid, find_strides=cache(lambda: self._box(name, shape).strides(shape, output_shape, relation)))

    def _timed(self, name: str, shape: Shape, output_shape: Shape, time: tuple[int, ...]) -> Grid:
        """With the axes of ``time`` alone."""
        box = self._box(name, shape)
        found = [box.time_axis(shape, axis) if axis in time else (None, None) for axis in self._spatial]
        axes, strides = zip(*found, strict=True)
        return Grid(axes, _sides(output_shape, axes), lambda: strides)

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


def _sides(shape: Shape, axes: Axes) -> Shape:
    return tuple(1 if axis is None else shape[axis] for axis in axes)
