"""Tries to prove a whole claim. The prover proposes certificates, and only what the checker accepts is a success."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import assert_never

import numpy as np

from symconv.claims.motions import Cut, Motion, OtherModel, Rotation
from symconv.claims.relations import Relation
from symconv.claims.symmetries import Symmetry
from symconv.proofs.blame.failure import Failure
from symconv.proofs.checker.certificates import ByRules, ByWritingOut, Zeros
from symconv.proofs.checker.channels import Mixing, is_unsigned, spelled_out
from symconv.proofs.checker.goals import Goal, OtherShapeError, goals_for
from symconv.proofs.checker.lags import Timeline
from symconv.proofs.checker.replay import Argument, Bounded, Checked, Derivation, Rejected, check, derive
from symconv.proofs.proof import LazySections, Proof
from symconv.proofs.prover.drafts import with_guesses
from symconv.proofs.prover.exchanging import Exchanges, may_exchange
from symconv.proofs.prover.pairing import in_step
from symconv.proofs.prover.probing import worth_writing_out
from symconv.proofs.question import Question
from symconv.proofs.steps import Section


@dataclass(frozen=True, eq=False)
class Success:
    """A proof, and for each element the plain channel that each moved one equals, if the claim leaves that open."""

    proof: Proof
    channel_map: dict[Symmetry, tuple[int, ...]] | None
    arguments: tuple[Argument, ...] = ()

    @property
    def remarks(self) -> list[str]:
        """Sentences on what the proof rests on."""
        if any(timeline.zeros is Zeros.SKIPPED for timeline in self._timelines):
            return ["it rests on taps of weight zero, which must stay zero, as they do under a mask."]
        return []

    @property
    def forbids_nothing(self) -> bool:
        """Whether the length is so short that a latency lets every output read the whole input."""
        return any(timeline.allows_everything(timeline.cut.latency) for timeline in self._timelines)

    @property
    def _timelines(self) -> list[Timeline]:
        return [argument.timeline for argument in self.arguments if isinstance(argument, Bounded)]


def attempt(question: Question, *, thorough: bool = False) -> Success | Failure:
    """With ``thorough``, a small case that the rules do not prove is written out."""
    if not question.is_transparent:
        which = "the other model" if question.model.is_transparent else "the model"
        return Failure(note=f"{which} is a plain function, which the prover cannot look into.")
    checked: list[Checked] = []
    for name, part in question.per_output().items():
        for relation in part.relations():
            outcome = attempt_relation(part, relation, thorough=thorough)
            if isinstance(outcome, Failure):
                return replace(outcome, output=name)
            checked.append(outcome)
    certificates, arguments = zip(*checked, strict=True)
    all_weights = not any(argument.reads_weights for argument in arguments)
    sections = LazySections(lambda: _narrated(question, arguments))
    proof = Proof(
        question.model, question.claim, question.shape, question.users_shape, sections, all_weights, certificates
    )
    return Success(proof, _channel_map(question, arguments), arguments)


def _narrated(question: Question, arguments: tuple[Argument, ...]) -> tuple[Section, ...]:
    from symconv.proofs.narration import narrate  # most proofs are never read

    return narrate(question, arguments)


def attempt_relation(question: Question, relation: Relation, *, thorough: bool = False) -> Checked | Failure:
    """For a model with one output."""
    match motion := relation.motion:
        case Motion() | Rotation():
            return _attempt_symmetry(question, relation, thorough=thorough)
        case Cut():
            from symconv.proofs.unmoved_attempts import attempt_causality

            return attempt_causality(next(goals_for(question.model, question.shape, relation)), question.claim)
        case OtherModel():
            from symconv.proofs.unmoved_attempts import attempt_agreement

            return attempt_agreement(goals_for(question.model, question.shape, relation), relation)
    assert_never(motion)


def _attempt_symmetry(question: Question, relation: Relation, *, thorough: bool) -> Checked | Failure:
    goals: list[Goal] = []
    first: Derivation | None = None
    try:
        for number, goal in enumerate(goals_for(question.model, question.shape, relation)):
            goals.append(goal)
            if (hints := in_step(goal.moved, goal.plain)) is not None:
                derivation = derive(goal, with_guesses(goal, hints))
                if derivation.holds:
                    return ByRules(number, derivation.hints), derivation
                first = first if number else derivation
            if checked := _checked(goals, _by_exchanging(number, goal)):
                return checked
    except OtherShapeError as error:
        return Failure(relation, str(error))
    if not goals:
        return Failure(relation, f"{relation.element.describe()} interpolates, so it can only be searched.")
    if thorough and first is not None:
        certificate = worth_writing_out(goals[0], len(question.relations()))
        if checked := _checked(goals, certificate):
            return checked
    return Failure.of(goals[0], first)


def _by_exchanging(number: int, goal: Goal) -> ByRules | None:
    if not may_exchange(goal):
        return None
    exchanges = Exchanges(goal)
    if (hints := exchanges.proof()) is None and (again := exchanges.second_try()) is not None:
        hints = again.proof()
    return None if hints is None else ByRules(number, tuple(hints))


def _checked(goals: list[Goal], certificate: ByRules | ByWritingOut | None) -> Checked | None:
    try:
        return None if certificate is None else (certificate, check(goals, certificate))
    except Rejected:
        return None


def _channel_map(question: Question, arguments: tuple[Argument, ...]) -> dict[Symmetry, tuple[int, ...]] | None:
    """A batch's images share one map. There is none for several outputs."""
    maps = {}
    if len(question.graphs) > 1:
        return None
    for argument in arguments:
        channels, goal = argument.channels, argument.goal
        if goal.relation.output_channels is None or isinstance(channels, Mixing) or not is_unsigned(channels):
            return None
        layout = goal.plain.output_layout
        sizes = [size for axis, size in enumerate(layout.shape) if axis not in layout.axes]
        rows = spelled_out(channels, goal.plain.output.channels).source.reshape(sizes[0] if len(sizes) > 1 else 1, -1)
        shared = np.array_equal(rows, rows[0] + rows.shape[1] * np.arange(len(rows))[:, None])
        maps[goal.relation.name] = tuple((rows[0] if shared else rows.ravel()).tolist())
    return maps
