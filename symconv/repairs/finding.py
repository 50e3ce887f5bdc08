"""Tries changes one at a time and then together, and keeps those that the prover accepts."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from symconv import limits
from symconv.claims.properties import Property
from symconv.errors import SymconvError
from symconv.layers.base import Layer
from symconv.proofs.attempt import Failure, Success, attempt
from symconv.proofs.checker.facts import Setting
from symconv.proofs.question import Question
from symconv.repairs import claims, models, sizes
from symconv.repairs.changes import Change
from symconv.results import Repair

Proposer = Callable[[Question, Setting, set[str], Failure], Iterator[Change]]

# A change is only combined with those after it.
_PROPOSERS: tuple[Proposer, ...] = (
    models.symmetric_kernels,
    models.other_padding,
    models.fitting_windows,
    sizes.nearest_sizes,
    sizes.large_enough,
    claims.weaker_claims,
    models.pooled,
)


def find_repairs(question: Question, failure: Failure) -> list[Repair]:
    """The repairs of fewest changes; those that leave the model alone come first."""
    source = question.model.source
    is_large = question.graph is not None and len(question.graph.nodes) > limits.REPAIRED
    if is_large or (isinstance(source, Layer) and source.size_symbols()):
        return []
    pending: list[tuple[tuple[Change, ...], Failure, Sequence[Proposer]]] = [((), failure, _PROPOSERS)]
    repairs: list[Repair] = []
    # Leaving the edge out mends nothing, so the search goes on for a repair that keeps it.
    while pending and all(_leaves_the_edge_out(question, repair.property) for repair in repairs):
        level, pending, edge_needed = pending, [], bool(repairs)
        for made, left, proposers in level:
            for number, proposer in enumerate(proposers):
                for change, outcome in _tried(proposer, made[-1].question if made else question, left):
                    if not isinstance(outcome, Success):
                        if outcome.derivation is not None and not (outcome.empty or outcome.only):
                            pending.append(((*made, change), outcome, proposers[number + 1 :]))
                    elif not (edge_needed and _leaves_the_edge_out(question, change.question.claim)):
                        repairs.append(_repair(question, (*made, change), outcome))
    return sorted(repairs, key=lambda repair: repair.model is not source)


def _leaves_the_edge_out(asked: Question, claim: Property) -> bool:
    return (claim.interior, claim.margin) != (asked.claim.interior, asked.claim.margin)


def _tried(proposer: Proposer, question: Question, failure: Failure) -> Iterator[tuple[Change, Success | Failure]]:
    assert failure.derivation is not None
    kinds = {fault.kind for fault in failure.faults}
    # A change that the model rejects is simply no repair.
    with suppress(SymconvError):
        for change in () if "opaque" in kinds else proposer(question, failure.derivation.setting, kinds, failure):
            with suppress(SymconvError):
                yield change, attempt(change.question)


def _repair(asked: Question, changes: Sequence[Change], success: Success) -> Repair:
    model, claim, shape, _ = changes[-1].question
    words = [change.words for change in sorted(changes, key=lambda change: change.kind != "claim") if change.words]
    if claim is not asked.claim and not any(change.kind == "claim" and change.words for change in changes):
        words.insert(0, claim.describe())
    kind = "+".join(change.kind for change in changes)
    description = f"it is proved {', '.join(words)}."
    return Repair(kind, description, shape if kind == "size" else None, model.source, claim, success.proof)
