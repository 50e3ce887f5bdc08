"""Tries to prove the relations under which no pixel moves: causality, and agreement with another model."""

from collections.abc import Iterable
from itertools import starmap

from symconv.arguments import shape_text
from symconv.claims.properties import Property
from symconv.claims.relations import Relation
from symconv.proofs.blame.failure import Failure, Unseen
from symconv.proofs.blame.leaks import Leak
from symconv.proofs.blame.seams import Disagreement, unpaired
from symconv.proofs.checker.certificates import ByRules
from symconv.proofs.checker.goals import Goal, OtherShapeError
from symconv.proofs.checker.lags import Timeline
from symconv.proofs.checker.replay import Checked, derive
from symconv.proofs.prover.drafts import with_guesses
from symconv.proofs.prover.pairing import Unpaired, side_by_side
from symconv.proofs.prover.timing import bounded_reads


def attempt_causality(goal: Goal, claim: Property) -> Checked | Failure:
    if goal.plain.opaque:
        return Unseen(goal.relation, node=goal.plain.opaque)
    if not isinstance(outcome := bounded_reads(goal), Timeline):
        return outcome
    if not outcome.methods:
        return Failure(goal.relation, "what it reads has no formula in the symbols among its sizes.")
    if outcome.allows_everything(outcome.cut.latency):
        why = "every output may read the whole input. Use a larger shape, or a smaller latency."
        return Failure(goal.relation, f"there is nothing to compare: {why}", empty=True)
    return Leak(goal.relation, timeline=outcome, sample_rate=claim.sample_rate)


def attempt_agreement(goals: Iterable[Goal], relation: Relation) -> Checked | Failure:
    """The first of the ``goals`` that holds, or else why the very first does not."""
    try:
        outcomes = starmap(_attempt_goal, enumerate(goals))
        if not isinstance(first := next(outcomes), Failure):
            return first
        return next((outcome for outcome in outcomes if not isinstance(outcome, Failure)), first)
    except OtherShapeError as error:
        return Failure(relation, str(error))


def _attempt_goal(number: int, goal: Goal) -> Checked | Failure:
    relation, shapes = goal.relation, [graph.output_layout.shape for graph in (goal.moved, goal.plain)]
    if node := goal.moved.opaque or goal.plain.opaque:
        return Unseen(relation, node=node, whose="" if goal.moved.opaque else "the other model's ")
    if shapes[0] != shapes[1]:
        own, other = (shape_text("n" if side is None else side for side in shape) or "()" for shape in shapes)
        return Failure(relation, f"the model's output has the shape {own}, and the other's {other}.")
    try:
        derivation = derive(goal, with_guesses(goal, side_by_side(goal.moved, goal.plain)))
    except Unpaired as stop:
        return Disagreement(relation, reason=unpaired(goal, *stop.pair))
    return (
        (ByRules(number, derivation.hints), derivation)
        if derivation.holds
        else Disagreement(relation, followed=derivation)
    )
