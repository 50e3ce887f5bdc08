"""A framework may return an empty tensor where an input is too small. Its graph is then opaque."""

from collections.abc import Mapping

from symconv.graph.nodes import Graph
from symconv.graph.primitives import Opaque

RETURNS_NOTHING = "returns an empty tensor"  # the reason why such an output is opaque


def has_empty_output(graphs: Mapping[str, Graph]) -> bool:
    return any(
        isinstance(op := graph.output.op, Opaque) and (op.reason == RETURNS_NOTHING or 0 in graph.output_layout.shape)
        for graph in graphs.values()
    )
