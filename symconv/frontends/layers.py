"""symconv's own layers, as a model."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import sympy as sp

from symconv.errors import SymconvError
from symconv.frontends.edits import Edit, Trainable
from symconv.frontends.model import FunctionOfAll, Model, Outputs, Shape
from symconv.frontends.usage import Usage
from symconv.graph.evaluation import evaluate
from symconv.graph.nodes import Graph
from symconv.graph.weights import Values
from symconv.layers.base import Layer
from symconv.layers.convolutions import ConvTranspose
from symconv.layers.framing import Windowed
from symconv.layers.pools import Pool
from symconv.layers.weighted import Weighted, constants


class LayerModel(Model):
    """Layers. ``usage.ndim`` is the number of spatial axes to assume if no layer fixes it."""

    source: Layer
    runs_own_code = can_change = False

    def __init__(self, source: Layer, usage: Usage) -> None:
        if usage.output is not None or usage.inputs or usage.packing:
            raise SymconvError(
                "symconv's own layers have one input and one output; give one shape, and drop output= and inputs=."
            )
        super().__init__(source, usage)

    @property
    def ndim(self) -> int | None:
        return self.source.ndim

    @property
    def size_symbols(self) -> frozenset[sp.Symbol]:
        return frozenset(self.source.size_symbols())

    def outputs(self, shape: Shape | None, example: np.ndarray | None = None) -> Mapping[str, Model]:
        return {"": self}

    def trace_all(self, shape: Shape | None) -> Mapping[str, Graph]:
        axes = self.usage.axes
        graph = self.source.graph(shape, ndim=len(axes) if axes else self.usage.ndim)
        layout = graph.input_layout
        if axes and sorted(axis + len(layout.shape) * (axis < 0) for axis in axes) != list(layout.spatial):
            raise SymconvError(
                f"{axes=} will not do for these layers, whose positions lie along the axes {layout.spatial}; drop it."
            )
        return {"": graph}

    @contextmanager
    def running_all(self, *, precise: bool = False) -> Iterator[FunctionOfAll]:
        yield self.infer

    def infer(self, image: np.ndarray) -> Outputs:
        return {"": evaluate(self.graphs(image.shape)[""], image)}

    def with_sizes(self, values: Mapping[sp.Symbol, int]) -> Model:
        return self.about(self.source.with_sizes(values)) if values else self

    def with_weights(self, values: Values) -> Model:
        return self.about(self.source.with_weights(values)) if values else self

    def trainable(self, graph: Graph) -> Trainable:
        return Trainable(graph.unknowns, self.source.with_weights, lambda weights: bool(weights.unknowns))

    def edited(self, edits: Mapping[str, Edit]) -> Model:
        return self.about(
            self.source.rebuilt(lambda name, layer: _edited(name, layer, edits[name]) if name in edits else layer)
        )


def _edited(name: str, layer: Layer, edit: Edit) -> Layer:
    if edit.numbers is not None and isinstance(layer, Weighted):
        own = {"weights": layer.weights, "bias": layer.bias}
        floats = {key: x for key, x in own.items() if isinstance(x, np.ndarray) and x.dtype.kind == "f"}
        layer = layer.but(**{key: constants(edit.numbers(x), key) for key, x in floats.items()})
    if edit._replace(numbers=None) == Edit():
        return layer
    if not isinstance(layer, Windowed):
        raise SymconvError(f"layer {name or layer!r} has no window to edit.")
    frame = replace(layer.frame, mode=edit.mode or layer.mode)
    if edit.size is not None and edit.padding is not None:
        if isinstance(layer, Pool) and layer.any_rank:
            frame = replace(frame, stride=frame.stride * len(edit.size), dilation=frame.dilation * len(edit.size))
            layer = layer.but(any_rank=False)
        frame = replace(frame, size=edit.size, padding=tuple((amount, amount) for amount in edit.padding))
    if edit.leading is not None:
        amounts = [frame.amounts(axis, None) for axis in range(len(frame.size))]
        total = sum(amounts[edit.leading])
        # The padding of a transposed convolution crops its output.
        amounts[edit.leading] = (0, total) if isinstance(layer, ConvTranspose) else (total, 0)
        frame = replace(frame, padding=tuple(amounts))
    if edit.unpadded:
        frame = replace(frame, padding=((0, 0),) * len(frame.size))
    if edit.kernel is not None and isinstance(layer, Weighted) and layer.weights is not None:
        layer = layer.but(weights=constants(edit.kernel(layer.weights), "weights"))
    return layer.but(frame=frame)
