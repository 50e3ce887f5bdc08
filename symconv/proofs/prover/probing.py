"""Guesses from one random input whether a claim is worth writing out, and how it permutes the channels."""

import numpy as np

from symconv.graph import evaluation
from symconv.graph.nodes import Graph
from symconv.proofs.checker.certificates import ByWritingOut
from symconv.proofs.checker.channels import applied, permutation
from symconv.proofs.checker.goals import Goal
from symconv.proofs.checker.writing_out import compared, is_writable


def worth_writing_out(goal: Goal, relations: int) -> ByWritingOut | None:
    """A certificate, if this goal of a claim's ``relations`` is small and its two sides agree on random numbers."""
    if not is_writable(goal, goal.output_channels):
        return None
    try:
        with np.errstate(all="ignore"):
            return _probed(goal, relations)
    except Exception:  # a user's formula can fail on arrays in any way, which is for the search to report
        return None


def _probed(goal: Goal, relations: int) -> ByWritingOut | None:
    random = np.random.default_rng(0)
    weights = {u: random.normal(size=u.shape) for graph in (goal.moved, goal.plain) for u in graph.unknowns}

    def run(graph: Graph, tensor: np.ndarray) -> np.ndarray:
        values = {unknown.name: weights[unknown] for unknown in graph.unknowns}
        return evaluation.run(graph, tensor, lambda node, x: evaluation.apply(node, x, values))

    channels = goal.output_channels
    for moved, plain in compared(goal, random.standard_normal, run):
        if goal.relation.output_channels == "any":
            channels = permutation(np.argsort(plain.sum(1))[np.argsort(np.argsort(moved.sum(1)))])
        if not np.allclose(moved, applied(channels, plain), 1e-9, 1e-12):
            return None
    return ByWritingOut(channels, relations)
