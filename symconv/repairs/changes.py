"""What the proposers of repairs share."""

import math
from typing import NamedTuple

from symconv.claims.properties import SymmetryClaim
from symconv.errors import SymconvError
from symconv.graph.reach import reaches
from symconv.proofs.attempt import Success, attempt
from symconv.proofs.blame.failure import Failure
from symconv.proofs.checker.faults import FaultKind
from symconv.proofs.checker.goals import Goal
from symconv.proofs.question import Question


class Change(NamedTuple):
    """Another question to try. ``words`` follow "it is proved", and are empty if only the claim differs."""

    kind: str
    words: str
    question: Question


class TooCostly(SymconvError):
    """A change would take more than the effort that is left."""


class Effort:
    """The work that may go into repairs, counted in operations to trace so that it does not depend on the machine."""

    def __init__(self, budget: float = math.inf) -> None:
        self._left = budget
        self.was_enough = True

    def spend(self, operations: float) -> None:
        if operations > self._left:
            self.was_enough = False
            raise TooCostly
        self._left -= operations


class Unproved(NamedTuple):
    """A question, and the ``goal`` at which its proof failed: what a proposer works from."""

    question: Question
    failure: Failure
    goal: Goal
    effort: Effort

    @property
    def claim(self) -> SymmetryClaim:
        """For the proposers that only a symmetry's faults call on."""
        assert isinstance(self.question.claim, SymmetryClaim)
        return self.question.claim

    @property
    def is_turn(self) -> bool:
        return self.goal.edge is None

    def fails_by(self, *kinds: FaultKind) -> bool:
        return not self.failure.kinds.isdisjoint(kinds)

    def tried(self, question: Question) -> Success | Failure:
        """The prover's answer to another question. One about the same trace costs less."""
        is_traced = question.model is self.question.model and question.shape == self.question.shape
        self.effort.spend(len(self.goal.plain.nodes) / (4 if is_traced else 1))
        return attempt(question)

    def moving_axes(self) -> list[int]:
        """The spatial axes along which any element of the claim moves the input."""
        layout = self.goal.plain.input_layout
        axes = self.claim.symmetry.locate(len(layout.shape), layout.spatial)
        motions = [relation.motion for relation in self.claim.relations(len(layout.shape), layout.spatial)]
        return [layout.axes.index(axis) for axis in sorted(axes) if any(motion.moves(axis) for motion in motions)]

    def periods(self) -> list[int | None]:
        """Along each spatial axis, the least shift that moves every output by whole pixels."""
        by_output = (
            [reach.period for reach in reaches(graph)[graph.output]] for graph in self.question.graphs.values()
        )
        return [None if None in own else math.lcm(*own) for own in zip(*by_output, strict=True)]
