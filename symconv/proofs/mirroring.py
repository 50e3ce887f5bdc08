"""Whether a model's grids line up under a flip, whatever its kernels."""

from dataclasses import replace

from symconv.claims.relations import Relation
from symconv.claims.symmetries import Flip
from symconv.graph.nodes import Graph
from symconv.proofs.checker.goals import Goal
from symconv.proofs.checker.replay import derive
from symconv.proofs.prover.drafts import with_guesses
from symconv.proofs.prover.pairing import in_step


def mirrors(graph: Graph, axis: int) -> bool:
    """Whether flipping the input along a spatial axis provably equals flipping the kernels, and then the output."""
    layout = graph.input_layout
    relation = Relation.of(Flip(layout.spatial[axis]), len(layout.shape), follows=True)
    goal = replace(Goal.of(relation, graph, graph), turns_kernels=True)
    return derive(goal, with_guesses(goal, in_step(graph, graph) or ())).holds
