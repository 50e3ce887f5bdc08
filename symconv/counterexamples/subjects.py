"""The model as the search sees it: something to run, and what is known of its grid."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack, suppress
from fractions import Fraction
from functools import cache, reduce

import numpy as np

from symconv.claims.properties import Property
from symconv.counterexamples.alignment import NothingToCompare, Shape
from symconv.counterexamples.comparison import epsilon, largest
from symconv.counterexamples.domain import Domain
from symconv.counterexamples.jitter import jitter
from symconv.counterexamples.sparse import evaluate_sparsely
from symconv.counterexamples.unknowns import Weights
from symconv.errors import SymconvError
from symconv.frontends.function import FunctionModel
from symconv.frontends.layers import LayerModel
from symconv.frontends.model import Function, Model
from symconv.frontends.usage import Usage
from symconv.graph.evaluation import evaluate
from symconv.graph.nodes import Graph
from symconv.graph.primitives import Window
from symconv.graph.reach import output_reach
from symconv.graph.spoiling import spoiled_map

Template = tuple[int | None, ...]  # the shape of an input, with None for the sides that the search chooses

_FAINT = 1e-3
_WEIGHT_ULPS = 32
_JITTERS = 8
_MOST_JITTER = 1 / 8  # of the size of the values
_HEAVY_WORK = 5 * 10**7  # multiplications in one run


class Rejected(Exception):
    """The model refuses an input; the cause is its own error."""


class ArrayFunction:
    """A model as a function of NumPy arrays, in float64 where it can run so. It leaves its input alone."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def __call__(self, image: np.ndarray) -> np.ndarray:
        with self._model.running(precise=True) as function:
            return function(np.array(image, order="C"))

    def __repr__(self) -> str:
        return f"<{getattr(self._model.source, '__name__', type(self._model.source).__name__)}, on NumPy arrays>"


def output_of(function: Function, image: np.ndarray) -> np.ndarray:
    """What ``function`` returns. It gets a copy, which it may change, and may reuse its result."""
    try:
        output = np.array(function(np.array(image, order="C")))
    except Exception as error:
        raise Rejected from error
    if output.dtype.kind in "biufc":
        return output
    try:
        if output.dtype == object and all(entry is not None for entry in output.flat):
            return output.astype(float)
    except (TypeError, ValueError, OverflowError):
        pass
    shown = repr(output.item())[:60] if output.size == 1 else f"an array of dtype {output.dtype}"
    raise Rejected from SymconvError(f"the model returns {shown}; it must return an array of numbers.")


class Subject(ABC):
    """A model with numbers for all its sizes. ``spatial`` are the spatial axes of its input."""

    template: Template
    spatial: tuple[int, ...]
    is_heavy = False
    _gain = 1.0
    _dense: np.ndarray | None = None  # an image on which the jitter is yet to be measured
    _jitter, _dense_input, _dense_output = 0.0, 1.0, 1.0
    input_share = 1.0  # how much the input counts towards the size of the values

    def __init__(self, model: Model, claim: Property, domain: Domain, stack: ExitStack) -> None:
        self.model, self.claim, self.domain = model, claim, domain
        self._function = cache(lambda precise: stack.enter_context(model.running(precise=precise)))

    def run(self, image: np.ndarray, weights: Weights, *, rough: bool = False) -> np.ndarray:
        """The output for ``image``; a ``rough`` run is in the model's own precision, which is faster."""
        return output_of(self._function(not rough), image)

    def note_gain(self, image: np.ndarray, output: np.ndarray) -> None:
        """Learn from a dense image how faint the model is. An untrained network may shrink its input by 1e-12.

        Its rounding shrinks with it, so against the full size of the input no fault would ever show.
        """
        if output.dtype.kind not in "fc" or not largest(output) or not largest(image):
            return
        self.input_share = min(largest(output) / largest(image) / _FAINT, 1)
        if isinstance(self.model, FunctionModel) or epsilon(output.dtype) > epsilon(np.dtype(float)):
            self._dense, self._dense_input, self._dense_output = image, largest(image), largest(output)
        if epsilon(self.model.dtype) > epsilon(output.dtype):
            self._gain = largest(output) / largest(image)
            if (blank := self.run(np.zeros_like(image), {})).shape == output.shape:
                self._gain = largest(output - blank) / largest(image)

    def finds_jitter(self, clarity: float) -> bool:
        """Measure the jitter, the first time that a gap is so faint that it could be the cause."""
        if self._dense is None or clarity > _MOST_JITTER:
            return False
        image, self._dense = self._dense, None
        with suppress(Rejected):
            self._jitter = jitter(lambda faded: self.run(faded, {}), image)
        return self._jitter > 0

    def hidden_rounding(self, scene: np.ndarray, outputs: tuple[np.ndarray, np.ndarray]) -> float:
        """The gap that the model's jitter, or the rounding of its stored weights, can open whatever the dtype."""
        gap = 0.0
        if outputs[0].dtype.kind in "fc" and self._jitter:
            size = max(largest(*outputs), self.input_share * max(largest(scene), self._dense_input))
            gap = min(_JITTERS * self._jitter * max(largest(*outputs) / self._dense_output, 1), _MOST_JITTER * size)
        if outputs[0].dtype.kind in "fc" and epsilon(self.model.dtype) > epsilon(outputs[0].dtype):
            size = max(largest(*outputs), self._gain * largest(scene))
            gap = max(gap, _WEIGHT_ULPS * epsilon(self.model.dtype) * size)
        return gap

    def runnable(self, weights: Weights) -> Callable[[np.ndarray], np.ndarray]:
        """The user's own model, with these weights."""
        return ArrayFunction(self.model)

    def graph(self, shape: Shape) -> Graph | None:
        """The graph to draw unknown weights for."""
        return None

    def epsilon(self, image: np.ndarray, output: np.ndarray) -> float:
        """The rounding of one of the operations that made ``output``."""
        return max(epsilon(image.dtype), epsilon(output.dtype))

    @abstractmethod
    def output_axes(self, shape: Shape, output_shape: Shape) -> tuple[int | None, ...]:
        """For each spatial axis, the output's; ``None`` if it was collapsed."""

    @abstractmethod
    def strides(self, shape: Shape, output_shape: Shape) -> tuple[Fraction | None, ...]:
        """Input pixels per output pixel along each spatial axis; ``None`` if that cannot be told."""

    @abstractmethod
    def unspoiled(self, shape: Shape) -> np.ndarray:
        """A mask of the outputs that do not rely on the boundary."""

    def covered(self, shape: Shape, output_shape: Shape) -> np.ndarray:
        """A mask of the outputs that the claim's ``interior`` and ``margin`` leave."""
        masks = [self.unspoiled(shape) if self.claim.interior else np.ones((1,) * len(output_shape), bool)]
        for axis in self.output_axes(shape, output_shape):
            if axis is not None and self.claim.margin:
                index = np.indices(output_shape, sparse=True)[axis]
                masks.append(np.minimum(index, output_shape[axis] - 1 - index) >= self.claim.margin)
        return reduce(np.logical_and, masks)

    def focus(self, shape: Shape) -> tuple[slice, ...]:
        """The box of the input that the covered outputs read."""
        return (slice(None),) * len(shape)


def is_heavy(graph: Graph) -> bool:
    """Whether one run takes so many multiplications that runs have to be few."""
    total = 0
    for node in graph.nodes:
        taps = math.prod(node.op.size) if isinstance(node.op, Window) else 1
        if isinstance(node.op, Window) and node.op.weights is not None:
            taps *= node.op.weights.shape[1]
        total += node.channels * math.prod(node.sides) * taps
    return total > _HEAVY_WORK


class Traced(Subject):
    """Layers or a network at a given shape, whose graph tells the geometry."""

    def __init__(self, model: Model, claim: Property, domain: Domain, stack: ExitStack, shape: Shape) -> None:
        super().__init__(model, claim, domain, stack)
        graph = model.graph(shape)
        assert graph is not None
        self.template, self.spatial = shape, graph.input_layout.spatial
        self.is_heavy = is_heavy(graph)
        self._reach = cache(lambda shape: output_reach(self.graph(shape)))
        self._spoiled = cache(lambda shape: spoiled_map(self.graph(shape)))

    def graph(self, shape: Shape) -> Graph:
        try:
            graph = self.model.graph(shape)
        except SymconvError as error:
            raise Rejected from error
        assert graph is not None
        return graph

    def run(self, image: np.ndarray, weights: Weights, *, rough: bool = False) -> np.ndarray:
        if not isinstance(self.model, LayerModel):
            return super().run(image, weights, rough=rough)
        return run_graph(self.graph(image.shape), image, weights)

    def runnable(self, weights: Weights) -> Callable[[np.ndarray], np.ndarray]:
        if not isinstance(self.model, LayerModel):
            return super().runnable(weights)
        layer = self.model.source.with_weights(weights) if weights else self.model.source
        return layer if layer.ndim else ArrayFunction(LayerModel(layer, Usage(ndim=len(self.spatial))))

    def epsilon(self, image: np.ndarray, output: np.ndarray) -> float:
        # A network's front end widens the input, and answers in the precision that it really had.
        return super().epsilon(image, output) if isinstance(self.model, LayerModel) else epsilon(output.dtype)

    def _seen_through(self, shape: Shape) -> Graph:
        if (graph := self.graph(shape)).opaque:
            raise NothingToCompare(f"symconv cannot see into {graph.opaque.origin} at the shape {shape}")
        return graph

    def output_axes(self, shape: Shape, output_shape: Shape) -> tuple[int | None, ...]:
        return self._seen_through(shape).output_layout.axes

    def strides(self, shape: Shape, output_shape: Shape) -> tuple[Fraction | None, ...]:
        graph = self._seen_through(shape)
        sides = zip(self._reach(shape), graph.input.sides, graph.output.sides, strict=True)
        return tuple(reach.stride or Fraction(side, output_side) for reach, side, output_side in sides)

    def unspoiled(self, shape: Shape) -> np.ndarray:
        layout = self._seen_through(shape).output_layout
        return ~self._spoiled(shape).reshape([n if a in layout.spatial else 1 for a, n in enumerate(layout.shape)])

    def focus(self, shape: Shape) -> tuple[slice, ...]:
        box, graph = list(super().focus(shape)), self.graph(shape)
        if (self.claim.interior or self.claim.margin) and not graph.opaque:
            covered = self.covered(shape, graph.output_layout.shape)
            for axis, along, reach in zip(self.spatial, graph.output_layout.axes, self._reach(shape), strict=True):
                if along is not None and reach.lows and not reach.whole and covered.any():
                    rows = np.flatnonzero(np.moveaxis(covered, along, 0).reshape(covered.shape[along], -1).any(1))
                    start, stop = max(reach.first(int(rows[0])), 0), min(reach.last(int(rows[-1])) + 1, shape[axis])
                    box[axis] = slice(start, stop) if start < stop else box[axis]
        return tuple(box)


def run_graph(graph: Graph, image: np.ndarray, weights: Weights) -> np.ndarray:
    if any(weights[unknown.name].shape != unknown.shape for unknown in graph.unknowns):
        raise Rejected from SymconvError(f"at the shape {image.shape} the model needs weights of another shape.")
    if weights and image.dtype.kind == "f":
        return output_of(lambda copy: evaluate_sparsely(graph, copy, weights), image)
    return output_of(lambda copy: evaluate(graph, copy, weights), image)
