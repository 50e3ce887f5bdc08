"""Runs layers on the infinite grid: a finite frame gives just those outputs that read nothing outside it."""

from __future__ import annotations

import math
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache

import numpy as np

from symconv.claims.relations import Relation
from symconv.counterexamples.domain import Domain
from symconv.counterexamples.judge.alignment import NothingToCompare
from symconv.counterexamples.judge.arrays import Shape
from symconv.counterexamples.judge.harnesses.harness import Harness, InputRejected, TimeAxis, WeightValues
from symconv.counterexamples.judge.harnesses.traced import HEAVY_WORK, Evaluator, TracedLayers, work
from symconv.counterexamples.judge.motions import grid_motion
from symconv.errors import SymconvError
from symconv.frontends.model import Function, Model
from symconv.graph.centres import Centres, mirror_centres
from symconv.graph.evaluation import evaluate
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Position, Reduce
from symconv.graph.reach import Reach, reaches
from symconv.rewrites.finite_part import FinitePart, finite_part


def last_grid(found: dict[Node, tuple[Reach, ...]]) -> tuple[Reach, ...]:
    """The reach of the last feature map that has a place in the input."""
    return next(reach for reach in reversed(found.values()) if all(along.lows for along in reach))


class InfiniteGrid(Harness):
    """Layers without a shape. ``period``, ``field``, ``stride`` and ``centres`` have an entry for each spatial axis.

    A model that reads the position has one centre to turn about, and if the claim ``turns``, frames lie on it.
    """

    is_infinite = True

    def __init__(self, model: Model, domain: Domain, stack: ExitStack, graph: Graph, *, turns: bool) -> None:
        super().__init__(model, domain, stack)
        self._infinite, self._evaluator = graph, Evaluator(graph)
        self.template, self.spatial = graph.input_layout.shape, graph.input_layout.spatial
        found = reaches(graph)
        by_axis = list(zip(*found.values(), strict=True))
        self.period = tuple(math.lcm(*(Fraction(reach.pixels).numerator for reach in axis)) for axis in by_axis)
        self.field = tuple(int(max(map(_width, axis))) for axis in by_axis)
        self.stride = tuple(reach.stride or Fraction(1) for reach in last_grid(found))
        self.is_regular = all(reach.regular for axis in by_axis for reach in axis)
        self.is_global = any(isinstance(node.op, Reduce) for node in graph.nodes)
        self.has_position_maps = any(isinstance(node.op, Position) for node in graph.nodes)
        self.centres = tuple(
            mirror_centres(graph, axis) or _first_centre(reach) for axis, reach in enumerate(last_grid(found))
        )
        self._frames_centre = self.centres if turns and not self.is_regular else None
        self.part = lru_cache(maxsize=32)(self._part)
        sides = iter(field + 2 * period for field, period in zip(self.field, self.period, strict=True))
        self.usual_shape = tuple(n or next(sides) for n in self.template)

    @cached_property
    def is_heavy(self) -> bool:
        with suppress(InputRejected):
            return work(self.graph(self.usual_shape)) > HEAVY_WORK
        return False

    def corner(self, shape: Shape) -> tuple[int, ...]:
        """Where on the grid a frame of ``shape`` starts."""
        return _corner([shape[axis] for axis in self.spatial], self._frames_centre)

    def _part(self, shape: Shape) -> FinitePart:
        try:
            return finite_part(self._infinite, self.corner(shape), tuple(shape[axis] for axis in self.spatial))
        except SymconvError as error:
            raise InputRejected from error

    def graph(self, shape: Shape) -> Graph:
        return self.part(shape).graph

    def run(self, image: np.ndarray, weights: WeightValues, *, rough: bool = False) -> np.ndarray:
        return self._evaluator(self.graph(image.shape), image, weights)

    def runnable(self, weights: WeightValues) -> Function:
        return OnInfiniteGrid(self.model, weights, self._frames_centre)

    def output_axes(self, shape: Shape, output_shape: Shape) -> tuple[int | None, ...]:
        return self._infinite.output_layout.axes

    def strides(self, shape: Shape, output_shape: Shape, relation: Relation) -> tuple[Fraction | None, ...]:
        return self.stride

    def time_axis(self, shape: Shape, axis: int) -> TimeAxis:
        if (along := self._infinite.output_layout.axes[self.spatial.index(axis)]) is None:
            raise NothingToCompare("the output has no time axis")
        return TimeAxis(along, self.stride[self.spatial.index(axis)])

    def unspoiled(self, shape: Shape) -> np.ndarray:
        return np.array(True)

    def output_middle(self, shape: Shape, output_shape: Shape) -> tuple[float, ...]:
        middle = np.array(self.corner(shape)) + (np.array(shape)[list(self.spatial)] - 1) / 2
        inputs, outputs = np.array(self.centres, float).T / 2
        return tuple(outputs + (middle - inputs) / np.array(self.stride, float) - self.part(shape).corner)

    def output_corner(self, shape: Shape, ndim: int) -> list[int]:
        graph, corner = self.part(shape)
        by_axis = dict(zip(graph.output_layout.axes, corner, strict=True))
        return [by_axis.get(axis, 0) for axis in range(ndim)]

    def on_a_frame(self, shape: Shape) -> Harness:
        finite = TracedLayers(self.model, self.domain, ExitStack(), shape)
        finite.other = self.other and self.other.on_a_frame(shape)
        return finite

    def margins(self, relation: Relation) -> list[int]:
        """A global pool has to see the whole response, and background around it."""
        if not self.is_global:
            return super().margins(relation)
        if grid_motion(relation, len(self.template)).edge is not None:
            return [field + period for field, period in zip(self.field, self.period, strict=True)]
        return [max(self.field) + 2 * max(self.period)] * len(self.spatial)

    def _least_sides(self, relation: Relation) -> list[int]:
        """The sides of a frame in which a whole period of outputs can be compared."""
        motion = grid_motion(relation, len(self.template))
        sides = zip(self.spatial, self.field, self.period, self.margins(relation), strict=True)
        least = {a: field + 2 * (period - 1 + margin) + abs(motion.offsets[a]) for a, field, period, margin in sides}
        # Outputs of different strides drift apart when their axes are swapped, so they need more room to overlap.
        strides = dict(zip(self.spatial, self.stride, strict=True))
        drifts = not self.is_global and any(strides[axis] != strides[motion.source[axis]] for axis in strides)
        return [(1 + drifts) * max(side, least[motion.source.index(axis)]) for axis, side in least.items()]

    def enlarged(self, sides: Shape, relation: Relation) -> Shape:
        # Where the model repeats itself under the motion, a much larger frame shows nothing new.
        if self.is_regular and relation.is_on_the_grid:
            sides = tuple(n % 4 + min(n // 16, 4) * period for n, period in zip(sides, self.period, strict=True))
        return tuple(least + n for least, n in zip(self._least_sides(relation), sides, strict=True))

    def shape_around(self, shape: Shape, relation: Relation) -> Shape:
        least = dict(zip(self.spatial, self._least_sides(relation), strict=True))
        return tuple(n + least.get(axis, 0) for axis, n in enumerate(shape))


def _corner(sides: list[int], centres: tuple[Centres, ...] | None) -> tuple[int, ...]:
    if centres is None:
        return (0,) * len(sides)
    return tuple((centre.input + 1 - side) // 2 for centre, side in zip(centres, sides, strict=True))


def _width(reach: Reach) -> float:
    return max([high - low + 1 for low, high in zip(reach.lows, reach.highs, strict=True)] + [1])


def _first_centre(reach: Reach) -> Centres:
    position = next(at for at, low in enumerate(reach.lows) if math.isfinite(low))
    return Centres(reach.first(position) + reach.last(position), 2 * position)


@dataclass(frozen=True, eq=False, repr=False)
class OnInfiniteGrid:
    """Layers without their padding: the outputs, as on the infinite grid, that read nothing outside the image."""

    model: Model
    weights: WeightValues
    centres: tuple[Centres, ...] | None

    def __call__(self, image: np.ndarray) -> np.ndarray:
        image, graph = np.asarray(image), self.model.graphs(None)[""]
        sides = [image.shape[axis] for axis in graph.input_layout.spatial]
        return evaluate(finite_part(graph, _corner(sides, self.centres), tuple(sides)).graph, image, self.weights)

    def __repr__(self) -> str:
        return f"<{self.model.source!r}, on the infinite grid>"
