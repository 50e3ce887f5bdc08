"""A *cut* is a map that ends a layer, and through which everything before it reaches the output."""

from abc import ABC, abstractmethod
from collections.abc import Sequence, Set
from dataclasses import dataclass
from itertools import accumulate

from symconv.graph.nodes import Builder, Graph, Layout, Node
from symconv.graph.primitives import Pad
from symconv.proofs.checker.channels import Permutation, is_unsigned
from symconv.proofs.checker.facts import Fact
from symconv.proofs.checker.goals import Goal


def cuts_of(graph: Graph) -> list[int]:
    """Their places in the graph, from the input's to the output's."""
    places = {node: place for place, node in enumerate(graph.nodes)}
    first_reads = [min((places[x] for x in node.inputs), default=place) for node, place in places.items()]
    earliest = list(accumulate(reversed(first_reads), min))[::-1]  # that any node from here on reads
    inner = (
        place
        for place, (node, after) in enumerate(zip(graph.nodes, graph.nodes[1:], strict=False))
        if earliest[place + 1] >= place
        and node.origin.name != after.origin.name
        and node.inputs
        and all(node.grid)
        and not _only_pads(node)
    )
    return [0, *inner, len(graph.nodes) - 1]


def _only_pads(node: Node) -> bool:
    """Whether a layer ends in padding, which is there for the next one to read."""
    amounts = (*node.op.before, *node.op.after) if isinstance(node.op, Pad) else ()
    return any(not isinstance(amount, int) or amount > 0 for amount in amounts)


def excerpt(graph: Graph, start: int, stop: int) -> Graph:
    """The nodes after one cut and up to another, as a model."""
    first = graph.nodes[start]
    builder = Builder(first.channels, first.sides)
    copies = {first: builder.input}
    for node in graph.nodes[start + 1 : stop + 1]:
        copies[node] = builder.add(node.op, *(copies[x] for x in node.inputs))
    last, axes = graph.nodes[stop], tuple(range(1, graph.ndim + 1))
    return builder.finish(copies[last], *(Layout((end.channels, *end.sides), axes) for end in (first, last)))


@dataclass
class Judge(ABC):
    """Tells which stretches between cuts keep the symmetry of a ``goal``. Nodes are given by their places.

    ``facts`` are those that the rules found, faults aside. ``tolerance`` is the relative gap that counts as rounding.
    """

    goal: Goal
    facts: Sequence[Fact | None]
    suspects: Set[Node]
    may_permute: bool
    tolerance: float

    @abstractmethod
    def furthest(self, start: int, stops: list[int]) -> int | None:
        """The last of ``stops`` up to which the stretch from ``start`` keeps the symmetry."""

    @abstractmethod
    def fails(self, start: int, stop: int) -> bool:
        """Whether a stretch that :meth:`furthest` passed over is known to break the symmetry."""

    def order(self, place: int) -> Permutation | None:
        """How a map's channels change places. A change of sign is an offence, so it is left out."""
        channels = fact.channels if (fact := self.facts[place]) and (self.may_permute or not place) else None
        return channels if isinstance(channels, Permutation) and is_unsigned(channels) else None
