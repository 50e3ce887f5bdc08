"""A model's graphs, cut into calls of its layers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from symconv.graph.nodes import Graph, Node, Origin, descendants
from symconv.graph.primitives import Opaque
from symconv.proofs.prover.pairing import in_step
from symconv.rewrites.programs import GraphProgram


class NoTable(Exception):
    """The layers of a model cannot be measured. The message is a sentence that says why."""


class Stage(NamedTuple):
    """The call of the layer ``origin`` that has this ``number`` among its calls. It computes its own constants."""

    origin: Origin
    number: int
    program: GraphProgram


def visible_part(graph: Graph) -> Graph:
    """All that depends on no opaque node."""
    hidden = descendants(graph.nodes, *(node for node in graph.nodes if isinstance(node.op, Opaque)))
    return replace(graph, nodes=tuple(node for node in graph.nodes if node not in hidden)) if hidden else graph


def stages_of(graphs: Sequence[Graph]) -> list[Stage]:
    """For graphs that share their nodes, in the order that they run."""
    nodes = list(dict.fromkeys(node for graph in graphs for node in graph.nodes))
    varying = descendants(nodes, nodes[0])
    runs = [dict.fromkeys(run) for _, run in groupby(filter(varying.__contains__, nodes[1:]), lambda x: x.origin)]
    inputs = [dict.fromkeys(x for node in run for x in node.inputs if x in varying and x not in run) for run in runs]
    needed = {x for own in inputs for x in own} | {graph.output for graph in graphs}
    calls, stages = Counter[Origin](), []
    for (*others, last), own in zip(runs, inputs, strict=True):
        outputs = (*filter(needed.__contains__, others), last)
        stages.append(Stage(last.origin, calls[last.origin], GraphProgram(tuple(own), outputs)))
        calls[last.origin] += 1
    return stages


def twins(graphs: Sequence[Graph], others: Sequence[Graph]) -> Mapping[Node, Node]:
    """For each node of some graphs, the one in the same place of the ``others``."""
    pairs = list(zip(graphs, others, strict=True))
    if any(in_step(graph, other) is None for graph, other in pairs):
        raise NoTable("The two runs are made of different operations, so their layers cannot be paired.")
    return {x: y for graph, other in pairs for x, y in zip(graph.nodes, other.nodes, strict=True)}
