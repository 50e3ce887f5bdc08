"""A part of a graph with several inputs and outputs, which is what a runtime evaluates."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from symconv.graph.nodes import Graph, Node, Origin
from symconv.graph.primitives import Primitive, Scan, result_space


def make(op: Primitive, *inputs: Node, origin: Origin) -> Node:
    """A node that belongs to no builder, and whose inputs are known to fit."""
    return Node(op, inputs, result_space(op, [source.space for source in inputs]), origin)


@dataclass(frozen=True, eq=False)
class GraphProgram:
    """What computes ``outputs`` from ``inputs``. Any node may be an input: what lies before it is then left out.

    Two programs are equal if they apply the same primitives in the same way, so a runtime need compile only one.
    """

    inputs: tuple[Node, ...]
    outputs: tuple[Node, ...]

    @classmethod
    def of(cls, graphs: Iterable[Graph]) -> GraphProgram:
        """One program for graphs that share their input."""
        graphs = list(graphs)
        return cls((graphs[0].input,), tuple(graph.output for graph in graphs))

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """The inputs, then what the first output needs, then the second, and so on. Each follows its own inputs."""
        found = dict.fromkeys(self.inputs)
        pending = list(reversed(self.outputs))
        while pending:
            node = pending[-1]
            missing = [] if node in found else [source for source in node.inputs if source not in found]
            if missing:
                pending += reversed(missing)
            else:
                found[pending.pop()] = None
        return tuple(found)

    @property
    def computed(self) -> tuple[Node, ...]:
        """The nodes that are not inputs."""
        return self.nodes[len(self.inputs) :]

    @cached_property
    def carries(self) -> dict[Node, Node]:
        """For each scan that runs forwards, a node for its last carry, which is how it goes on in a later step."""
        return {
            node: make(replace(op, final=True), *node.inputs, origin=node.origin)
            for node in self.computed
            if isinstance(op := node.op, Scan) and not (op.reverse or op.final)
        }

    @cached_property
    def _structure(self) -> tuple[object, ...]:
        number = {node: count for count, node in enumerate(self.nodes)}
        return (
            tuple(node.space for node in self.inputs),
            tuple((node.op, *map(number.get, node.inputs)) for node in self.computed),
            tuple(map(number.get, self.outputs)),
        )

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, GraphProgram) and self._structure == other._structure)

    def __hash__(self) -> int:
        return hash(self._structure)
