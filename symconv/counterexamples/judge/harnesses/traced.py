"""Networks and layers at a given shape, whose graph tells their geometry."""

from __future__ import annotations

import math
from contextlib import ExitStack
from fractions import Fraction
from functools import cache, cached_property

import numpy as np

from symconv import limits
from symconv.claims.relations import Relation
from symconv.counterexamples.domain import Domain
from symconv.counterexamples.judge.alignment import NothingToCompare
from symconv.counterexamples.judge.arrays import Shape
from symconv.counterexamples.judge.harnesses.harness import (
    ArrayFunction,
    Harness,
    InputRejected,
    TimeAxis,
    WeightValues,
    layers_of,
    output_of,
)
from symconv.errors import SymconvError
from symconv.frontends.model import Function, Model
from symconv.graph.evaluation import evaluate
from symconv.graph.nodes import Graph
from symconv.graph.primitives import Window
from symconv.graph.reach import output_reach
from symconv.graph.spoiling import spoiled_map
from symconv.rewrites.pruning import pruned

HEAVY_WORK = 5 * 10**7  # multiplications in one run
_MANY_TAPS = 256  # each takes a call of NumPy, however few the pixels


def work(graph: Graph) -> int:
    """About how many multiplications one run takes."""
    total = 0
    for node in graph.nodes:
        taps = math.prod(node.op.size) if isinstance(node.op, Window) else 1
        if isinstance(node.op, Window) and node.op.weights is not None:
            taps *= node.op.weights.shape[1]
        total += node.channels * math.prod(node.sides) * taps
    return total


class TracedNetwork(Harness):
    """A model that runs its own code, and whose graph is whole at the given shape."""

    def __init__(self, model: Model, domain: Domain, stack: ExitStack, shape: Shape) -> None:
        super().__init__(model, domain, stack)
        self.template = self.usual_shape = shape
        self.spatial = self.graph(shape).input_layout.spatial
        self._reach = cache(lambda shape: output_reach(self.graph(shape)))
        self._spoiled = cache(lambda shape: spoiled_map(self.graph(shape)))

    @cached_property
    def is_heavy(self) -> bool:
        return work(self.graph(self.usual_shape)) > HEAVY_WORK

    def graph(self, shape: Shape) -> Graph:
        try:
            graph = self.model.graph(shape)
        except SymconvError as error:
            raise InputRejected from error
        assert graph is not None
        return graph

    def _whole_graph(self, shape: Shape) -> Graph:
        if (graph := self.graph(shape)).opaque:
            raise NothingToCompare(f"symconv cannot see into {graph.opaque.origin} at the shape {shape}")
        return graph

    def output_axes(self, shape: Shape, output_shape: Shape) -> tuple[int | None, ...]:
        return self._whole_graph(shape).output_layout.axes

    def strides(self, shape: Shape, output_shape: Shape, relation: Relation) -> tuple[Fraction | None, ...]:
        return self._strides(shape)

    def time_axis(self, shape: Shape, axis: int) -> TimeAxis:
        number = self.spatial.index(axis)
        if (along := self._whole_graph(shape).output_layout.axes[number]) is None:
            raise NothingToCompare("the output has no time axis")
        return TimeAxis(along, self._strides(shape)[number])

    def _strides(self, shape: Shape) -> tuple[Fraction, ...]:
        graph = self._whole_graph(shape)
        sides = zip(self._reach(shape), graph.input.sides, graph.output.sides, strict=True)
        return tuple(reach.stride or Fraction(side, output_side) for reach, side, output_side in sides)

    def unspoiled(self, shape: Shape) -> np.ndarray:
        layout = self._whole_graph(shape).output_layout
        return ~self._spoiled(shape).reshape([n if a in layout.spatial else 1 for a, n in enumerate(layout.shape)])

    def read_by(self, shape: Shape, outputs: np.ndarray) -> tuple[slice, ...]:
        box, axes = list(super().read_by(shape, outputs)), self.graph(shape).output_layout.axes
        for axis, along, reach in zip(self.spatial, axes, self._reach(shape), strict=True):
            if along is not None and reach.lows and not reach.whole and outputs.any():
                rows = np.flatnonzero(np.moveaxis(outputs, along, 0).reshape(outputs.shape[along], -1).any(1))
                start, stop = max(reach.first(int(rows[0])), 0), min(reach.last(int(rows[-1])) + 1, shape[axis])
                box[axis] = slice(start, stop) if start < stop else box[axis]
        return tuple(box)


class TracedLayers(TracedNetwork):
    """symconv's own layers, which run by evaluating their graph with numbers for its unknown weights."""

    def __init__(self, model: Model, domain: Domain, stack: ExitStack, shape: Shape) -> None:
        super().__init__(model, domain, stack, shape)
        self._evaluator = Evaluator(self.graph(shape))

    def run(self, image: np.ndarray, weights: WeightValues, *, rough: bool = False) -> np.ndarray:
        return self._evaluator(self.graph(image.shape), image, weights)

    def runnable(self, weights: WeightValues) -> Function:
        own = {unknown.name for unknown in self.graph(self.usual_shape).unknowns}
        model = self.model.with_weights({name: array for name, array in weights.items() if name in own})
        # Layers of any rank would take every axis of the array for a spatial one.
        return layers_of(model) if model.ndim else ArrayFunction(model)


class Evaluator:
    """Evaluates the graphs of one model. A heavy graph is pruned first, once for all runs with the same weights."""

    def __init__(self, graph: Graph) -> None:
        taps = max((math.prod(node.op.size) for node in graph.nodes if isinstance(node.op, Window)), default=1)
        limits.refuse_above(limits.SEARCH_TAPS, taps, "the number of taps in a window", "Search a smaller one.")
        self._has_many_taps = taps > _MANY_TAPS
        self._last: tuple[Graph, WeightValues, Graph] | None = None

    def __call__(self, graph: Graph, image: np.ndarray, weights: WeightValues) -> np.ndarray:
        if any(weights[unknown.name].shape != unknown.shape for unknown in graph.unknowns):
            raise InputRejected from SymconvError(f"at the shape {image.shape} the model needs other weights.")
        return output_of(lambda copy: evaluate(self._ready(graph, weights), copy, weights), image)

    def _ready(self, graph: Graph, weights: WeightValues) -> Graph:
        if self._last is None or self._last[0] is not graph or self._last[1] is not weights:
            is_worthwhile = weights and (self._has_many_taps or work(graph) > HEAVY_WORK / 8)
            self._last = graph, weights, pruned(graph, weights) if is_worthwhile else graph
        return self._last[2]
