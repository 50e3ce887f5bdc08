"""symconv's own layers, as a model."""

from collections.abc import Iterator
from contextlib import contextmanager

from symconv.frontends.model import Function, Model, Shape
from symconv.graph.evaluation import evaluate
from symconv.graph.nodes import Graph
from symconv.layers.base import Layer


class LayerModel(Model):
    """Layers. ``usage.ndim`` is the number of spatial axes to assume on the infinite grid if no layer fixes it."""

    source: Layer

    def trace(self, shape: Shape | None) -> Graph:
        return self.source.graph(shape, ndim=self.usage.ndim)

    @contextmanager
    def running(self, *, precise: bool = False) -> Iterator[Function]:
        yield lambda image: evaluate(self.graph(image.shape) or self.trace(image.shape), image)
