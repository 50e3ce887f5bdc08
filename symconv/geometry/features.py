"""The feature map that a geometry describes, and the layers that read the whole input."""

from dataclasses import replace

from symconv.arguments import shape_text
from symconv.errors import SymconvError
from symconv.frontends.model import Model, Shape
from symconv.graph.nodes import Graph, Layout, Node, ancestors
from symconv.graph.primitives import Opaque, Pad, Position, Reduce, Window
from symconv.graph.reach import reduced_axes


def transparent_graph(model: Model, shape: Shape | None) -> Graph:
    """The model's graph, if symconv can see into all of it."""
    graph = model.graph(shape)
    if graph is None:
        raise SymconvError(
            f"model={getattr(model.source, '__name__', type(model.source).__name__)} is a plain function, whose "
            "windows symconv cannot see. Give symconv layers, a PyTorch model or an ONNX model, or use search()."
        )
    if (node := graph.opaque) is not None:
        assert isinstance(node.op, Opaque)
        size = f" at {shape_text(shape)}" if shape else ""
        raise SymconvError(
            f"{node.origin} {node.op.reason}, so what the model reads{size} is not known. "
            "Give the part of the model before that layer, or use search(), which runs any model."
        )
    return graph


def feature_graph(graph: Graph) -> Graph:
    """The graph itself, or for a classifier the part up to the last feature map that has a grid."""
    if any(graph.output.grid):
        return graph
    last = _last_map(graph)
    if (pool := _covering_pool(graph)) is not None:
        last = pool.inputs[0]
        last = last.inputs[0] if isinstance(last.op, Pad) and last.origin == pool.origin else last
    needed = ancestors(graph.input, last)
    layout = Layout((last.channels, *last.sides), tuple(range(1, graph.ndim + 1)))
    return replace(graph, nodes=tuple(node for node in graph.nodes if node in needed), output_layout=layout)


def global_nodes(graph: Graph) -> list[Node]:
    """The nodes that read a whole axis of the input."""
    head = None if any(graph.output.grid) else _covering_pool(graph)
    long_axes = {axis for axis, side in enumerate(graph.input.sides) if side != 1} or set(range(graph.ndim))
    reduced = reduced_axes(graph)
    found = [node for node in graph.nodes if node is head or not long_axes.isdisjoint(reduced.get(node, ()))]
    # What flattens the single pixel that such a pool leaves reads nothing more.
    return found if head is None else found[: found.index(head) + 1]


def last_node_of_each_layer(graph: Graph) -> list[Node]:
    """One node for each layer, however often it is called or its own work is interrupted by that of its parts."""
    last = {node.origin[:2]: node for node in graph.nodes[1:] if not isinstance(node.op, Position)}
    kept = set(last.values())
    return [node for node in graph.nodes if node in kept]


def _last_map(graph: Graph) -> Node:
    return next(node for node in reversed(graph.nodes) if all(node.grid) and not isinstance(node.op, Position))


def _covering_pool(graph: Graph) -> Node | None:
    """The average over a whole map that the last one comes from: how older classifiers write their global pool."""
    node = _last_map(graph)
    # A flatten or a squeeze, which is a sum over one pixel, may follow it; a global pool of its own may not.
    if any(isinstance(x.op, Reduce) and x.op.op in ("max", "min", "mean") and node in x.inputs for x in graph.nodes):
        return None
    while node.inputs and all(side == 1 for side in node.sides):
        if isinstance(node.op, Window) and node.op.op in ("mean", "sum") and node.op.size != node.sides:
            return node
        node = node.inputs[0]
    return None
