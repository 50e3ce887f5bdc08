"""The graphs that a plan rests on."""

from symconv.errors import SymconvError
from symconv.frontends.model import Model, Shape
from symconv.geometry.features import transparent_graph
from symconv.graph.nodes import Graph
from symconv.rewrites.flips import without_undone_flips


def traced(model: Model, shape: Shape) -> dict[str, Graph]:
    """The graph of each output, if symconv can see into all of them."""
    if model.size_symbols:
        raise SymconvError("the model's sizes are symbols; give them numbers with model.with_sizes({symbol: number}).")
    outputs = model.outputs(shape) if model.is_transparent else {"": model}
    return {name: without_undone_flips(transparent_graph(output, shape)) for name, output in outputs.items()}
