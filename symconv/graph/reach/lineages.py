"""Whether two maps are made in the same way, wherever in the input they lie."""

from collections.abc import Hashable
from functools import cached_property

from symconv.graph.identity import operation_key, sampled
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Combine, Join, Pad, Window


class Lineages:
    """Numbers the nodes of a graph, equally where the same operations lead to them, apart from crops, pads and joins.

    It tells chunks that went through one layer from chunks that went through two. That decides a period, never a
    proof, so a sample of each layer's weights will do.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def __call__(self, node: Node) -> int:
        return self._numbers[node]

    @cached_property
    def _numbers(self) -> dict[Node, int]:
        numbers: dict[Node, int] = {}
        known: dict[Hashable, int] = {}
        for node in self._graph.nodes:
            inputs = tuple(numbers[source] for source in node.inputs)
            if isinstance(node.op, Pad | Join):
                numbers[node] = inputs[-1]
            else:
                numbers[node] = known.setdefault((_step(node), inputs), len(known))
        return numbers


def _step(node: Node) -> Hashable:
    op = node.op
    window = (op.size, op.stride, op.dilation, op.op) if isinstance(op, Window) else None
    members = op.members.tobytes() if isinstance(op, Combine) and op.members is not None else None
    return operation_key(op), window, members, tuple(map(sampled, node.weights()))
