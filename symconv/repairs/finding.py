"""Tries changes one at a time and then together, and keeps those that the prover accepts."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import assert_never

from symconv import limits
from symconv.claims.motions import Cut, Motion, OtherModel, Rotation
from symconv.claims.relations import Relation
from symconv.errors import SymconvError
from symconv.pickling import IfPossible
from symconv.proofs.attempt import Success, attempt_relation
from symconv.proofs.blame.failure import Failure
from symconv.proofs.question import Question
from symconv.repairs import claims, latency, models, sizes
from symconv.repairs.changes import Change, Effort, Unproved
from symconv.results import KnownRepairs, Repair, Repairs

Proposer = Callable[[Unproved], Iterator[Change]]

# A change is only combined with those after it.
_PROPOSERS: tuple[Proposer, ...] = (
    models.snapped_weights,
    models.symmetric_kernels,
    models.other_padding,
    models.fitting_windows,
    sizes.nearest_sizes,
    sizes.large_enough,
    claims.weaker_claims,
    models.pooled,
)
_AGAINST_LEAKS: tuple[Proposer, ...] = (latency.leading_padding, latency.constant_padding, latency.least_latency)
_EFFORT_TO_PRINT = 800


class RepairSearch:
    """The repairs for a question that ended in a failure."""

    def __init__(self, question: Question, failure: Failure) -> None:
        self._question, self._failure = question, failure

    @cached_property
    def cheap(self) -> KnownRepairs:
        effort = Effort(_EFFORT_TO_PRINT)
        return KnownRepairs(_find(self._question, self._failure, effort), is_complete=effort.was_enough)

    @cached_property
    def found(self) -> tuple[Repair, ...]:
        if "cheap" in vars(self) and self.cheap.is_complete:
            return self.cheap.found
        return _find(self._question, self._failure, Effort())

    def __reduce__(self) -> tuple[Callable[..., Repairs], tuple[object, ...]]:
        question = None if self.cheap.is_complete else IfPossible(self._question)
        return _resumed, (self.cheap, question, self._failure.relation, self._failure.output)


def _resumed(cheap: KnownRepairs, question: Question | None, relation: Relation, output: str) -> Repairs:
    """The search after pickling, which goes on if the model came along."""
    failure = None if question is None else attempt_relation(question.per_output()[output], relation)
    if question is None or not isinstance(failure, Failure):
        return cheap
    search = RepairSearch(question, failure)
    search.cheap = cheap
    return search


def _find(question: Question, failure: Failure, effort: Effort) -> tuple[Repair, ...]:
    """The repairs of fewest changes; those that leave the model alone come first."""
    if question.model.size_symbols or any(len(graph.nodes) > limits.REPAIRED for graph in question.graphs.values()):
        return ()
    pending: list[tuple[tuple[Change, ...], Failure, Sequence[Proposer]]] = [((), failure, _proposers(failure))]
    found: list[tuple[tuple[Change, ...], Success]] = []
    # Leaving the edge out or allowing a latency mends nothing, so the search goes on for a repair that does.
    while pending and all(_only_asks_less(question, changes[-1]) for changes, _ in found):
        level, pending, edge_needed = pending, [], bool(found)
        for made, left, proposers in level:
            for number, change, outcome in _tried(proposers, made[-1].question if made else question, left, effort):
                if isinstance(outcome, Success):
                    if not (edge_needed and _only_asks_less(question, change)):
                        found.append(((*made, change), outcome))
                elif outcome.is_located and not outcome.empty:
                    pending.append(((*made, change), outcome, proposers[number + 1 :]))
    found.sort(key=lambda repair: repair[0][-1].question.model is not question.model)
    return tuple(_repair(question, changes, success) for changes, success in found)


def _proposers(failure: Failure) -> tuple[Proposer, ...]:
    assert failure.relation is not None
    match motion := failure.relation.motion:
        case Motion() | Rotation():
            return _PROPOSERS
        case Cut():
            return _AGAINST_LEAKS
        case OtherModel():
            return ()
    assert_never(motion)


def _only_asks_less(asked: Question, change: Change) -> bool:
    claim = change.question.claim
    return (claim.region, claim.latency) != (asked.claim.region, asked.claim.latency)


def _tried(
    proposers: Sequence[Proposer], question: Question, failure: Failure, effort: Effort
) -> Iterator[tuple[int, Change, Success | Failure]]:
    if (goal := failure.goal) is None:
        return
    unproved = Unproved(question, failure, goal, effort)
    for number, proposer in enumerate(proposers):
        # A change that the model rejects is simply no repair.
        with suppress(SymconvError):
            for change in proposer(unproved):
                with suppress(SymconvError):
                    yield number, change, unproved.tried(change.question)


def _repair(asked: Question, changes: Sequence[Change], success: Success) -> Repair:
    question = changes[-1].question
    words = [change.words for change in sorted(changes, key=lambda change: change.kind != "claim") if change.words]
    if question.claim is not asked.claim and not any(change.kind == "claim" and change.words for change in changes):
        words.insert(0, question.claim.describe())
    kind = "+".join(change.kind for change in changes)
    shape = question.users_shape if kind == "size" else None
    return Repair(kind, f"it is proved {', '.join(words)}.", shape, question.claim, success.proof)
