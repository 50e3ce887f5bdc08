"""Finds the stretches between cuts that keep a symmetry as a whole, though the rules fault layers within them.

A blur along the rows and one along the columns are such a stretch under a quarter turn.
"""

from collections.abc import Sequence, Set
from dataclasses import replace
from itertools import takewhile
from typing import Literal, NamedTuple

from symconv.claims.relations import EVERYWHERE
from symconv.graph.nodes import Node
from symconv.graph.primitives import Pad, Spread, Window
from symconv.proofs.blame.cuts import Judge, cuts_of, excerpt
from symconv.proofs.blame.failure import Failure
from symconv.proofs.blame.trials import MOST_WORK, Trials, work
from symconv.proofs.checker.channels import is_unsigned
from symconv.proofs.checker.goals import Goal
from symconv.proofs.prover.exchanging import Exchanges
from symconv.proofs.prover.pairing import in_step
from symconv.rewrites.composing import composed

_ROUNDING = 1e-11
_ROUNDING_OF_WEIGHTS = 1e-4  # where filters match only up to the rounding of float32
_MOST_NODES = 100  # of a model on the infinite grid whose every stretch is tried
_MOST_COMPOSED = 6  # layers


class Stretches(NamedTuple):
    """The moved run's nodes that are ``sound``, and those between two cuts that were seen to be ``broken``."""

    sound: set[Node]
    broken: list[Sequence[Node]]


def stretches(failure: Failure, suspects: Set[Node], *, may_permute: bool) -> Stretches:
    """It tries hardest to clear ``suspects``. With ``may_permute``, a sound stretch may permute its channels."""
    derivation, found = failure.derivation, Stretches(set(), [])
    assert derivation is not None
    goal, tolerance = derivation.goal, _ROUNDING_OF_WEIGHTS if failure.rounded else _ROUNDING
    has_plain_channels = is_unsigned(goal.input_channels) and is_unsigned(goal.output_channels)
    if not has_plain_channels or in_step(goal.moved, goal.plain) is None:
        return found
    facts = {(step.moved, step.plain): fact for step, fact in zip(derivation.steps, derivation.facts, strict=True)}
    in_order = [facts.get(pair) for pair in zip(goal.moved.nodes, goal.plain.nodes, strict=True)]
    judge = (Trials if work(goal.plain) <= MOST_WORK else _Proofs)(goal, in_order, suspects, may_permute, tolerance)
    nodes, cuts = goal.moved.nodes, cuts_of(goal.moved)
    while cuts[1:]:
        start, *cuts = cuts
        # The layer after which the symmetry stays lost is the culprit, even if it would do no harm by itself.
        is_culprit = start and not found.broken and judge.fails(0, cuts[0])
        if not is_culprit and (stop := judge.furthest(start, cuts)) is not None:
            found.sound.update(nodes[start + 1 : stop + 1])
            cuts = cuts[cuts.index(stop) :]
        elif is_culprit or judge.fails(start, cuts[0]):
            found.broken.append(nodes[start + 1 : cuts[0] + 1])
    return found


class _Proofs(Judge):
    """For a turn of a model that is too large to run, or has no size: proves a stretch as a model of its own."""

    @property
    def _tries_all(self) -> bool:
        return self.goal.plain.infinite and self.goal.edge is None and len(self.goal.plain.nodes) <= _MOST_NODES

    def fails(self, start: int, stop: int) -> bool:
        return self._tries_all and not start

    def furthest(self, start: int, stops: list[int]) -> int | None:
        if self.goal.edge is not None:
            return None
        if not self._tries_all:  # the rules have judged all but runs of linear layers
            run = takewhile(lambda node: isinstance(node.op, Pad | Spread | Window), self.goal.moved.nodes[start + 1 :])
            end = start + len(list(run))
            stops = [stop for stop in stops if stop <= end][1:_MOST_COMPOSED]
        return next((stop for stop in reversed(stops) if self._is_proved(start, stop)), None)

    def _is_proved(self, start: int, stop: int) -> bool:
        channels: Literal["any"] | None = "any" if self.may_permute else None
        relation = replace(self.goal.relation, follows=True, output_channels=channels, region=EVERYWHERE)
        declared = [excerpt(graph, start, stop) for graph in (self.goal.moved, self.goal.plain)]
        for moved, plain in (declared, map(composed, declared)):
            goal = Goal(relation, moved, plain, self.goal.turning, self.goal.shifts, None, self.order(start))
            if Exchanges(goal).proof() is not None:
                return True
        return False
