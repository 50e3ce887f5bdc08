"""Tries to prove a whole claim, and reports the proof or what stood in its way."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from symconv.claims.properties import Case, Property
from symconv.claims.symmetries import Orthogonal, Symmetry
from symconv.proofs.blame import offences
from symconv.proofs.causes import cause
from symconv.proofs.checker.channels import Mixing, is_unsigned, spelled_out
from symconv.proofs.checker.conclusion import conclude
from symconv.proofs.checker.facts import Fault, Setting
from symconv.proofs.checker.replay import Derivation
from symconv.proofs.checker.settings import OtherShapeError, cases_of, settings_for
from symconv.proofs.narration import narrate
from symconv.proofs.probing import by_writing_out
from symconv.proofs.proof import LazySteps, Proof
from symconv.proofs.prover import in_step, with_swapped_branches
from symconv.proofs.question import Question

_EMPTY = "there is nothing to compare: {}. Use a larger shape, or a smaller shift or margin."


@dataclass(frozen=True, eq=False)
class Failure:
    """Why a case was not proved: a ``derivation`` with faults, or else a ``note``. An ``empty`` claim may have both."""

    case: Case | None
    note: str = ""
    derivation: Derivation | None = None
    final: tuple[Fault, ...] = ()
    empty: bool = False
    only: str | None = None  # the one kind of fault that the derivation can tell

    @cached_property
    def faults(self) -> list[Fault]:
        """One fault of each kind for each layer, the culprit's first."""
        found = [] if self.derivation is None else offences(self.derivation, list(self.final))
        found = [fault for fault in found if self.only in (None, fault.kind)]
        first = {(fault.final or fault.node.origin, fault.kind): fault for fault in reversed(found)}
        return [fault for fault in found if first[fault.final or fault.node.origin, fault.kind] is fault]

    @property
    def offenders(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(f.node.origin.name for f in self.faults if not f.final and f.kind != "centre"))

    def causes(self, most: int) -> tuple[list[str], tuple[str, ...]]:
        """A sentence on the first fault of each kind, and the names of the offenders that those leave out."""
        if self.derivation is None:
            return [self.note], ()
        first = {fault.kind: fault for fault in reversed(self.faults)}
        # An output that moves outweighs whatever else is wrong with an invariance.
        leading = sorted(first.values(), key=lambda fault: (fault.kind != "moves", self.faults.index(fault)))[:most]
        named = {fault.node.origin.name for fault in leading if not fault.final}
        sentences = [self.note, *(cause(self.derivation, fault) for fault in leading)]
        return sentences, tuple(name for name in self.offenders if name not in named)


@dataclass(frozen=True, eq=False)
class Success:
    proof: Proof
    channel_map: dict[Symmetry, tuple[int, ...]] | None
    weights: set[type]  # the kinds of trainable weights in the model


def attempt(question: Question, *, thorough: bool = False) -> Success | Failure:
    """With ``thorough``, a small case that the rules do not prove is written out."""
    model, claim, shape, options = question
    graph = model.graph(shape)
    if graph is None:
        return Failure(None, "the model is a plain function, which the prover cannot look into.")
    proved: list[tuple[int, Derivation]] = []
    for case in cases_of(claim, graph):
        outcome = attempt_case(question, case)
        if thorough and isinstance(outcome, Failure) and outcome.derivation is not None:
            derivation = by_writing_out(next(settings_for(question, case)))
            outcome = (0, derivation) if derivation else outcome
        if isinstance(outcome, Failure):
            return outcome
        proved.append(outcome)
    derivations = [derivation for _, derivation in proved]
    proof = Proof(
        model.source,
        claim,
        shape,
        LazySteps(lambda: narrate(derivations)),
        not any(derivation.reads_weights for derivation in derivations),
        tuple((number, tuple(derivation.links) or [derivation.facts[0].channels]) for number, derivation in proved),
        dict(options),
    )
    weights = {type(weights) for node in graph.nodes for weights in node.weights() if weights.learned}
    return Success(proof, _channel_map(claim, derivations), weights)


def attempt_case(question: Question, case: Case) -> tuple[int, Derivation] | Failure:
    """The number of the setting that was proved, and its derivation."""
    try:
        settings = list(settings_for(question, case))
    except OtherShapeError as error:
        return Failure(case, str(error))
    failures = []
    for number, setting in enumerate(settings):
        outcome = _judged(setting, in_step(setting))
        if isinstance(outcome, Failure) and (other := with_swapped_branches(setting)):
            swapped = _judged(setting, other)
            outcome = outcome if isinstance(swapped, Failure) else swapped
        if not isinstance(outcome, Failure):
            return number, outcome
        failures.append(outcome)
    if not failures:
        return Failure(case, f"{case.element.describe()} interpolates, so it can only be searched.")
    flattest = next((setting for setting in settings if setting.plain is not settings[0].plain), settings[0])
    if isinstance(case.element, Orthogonal) and any(node.inputs[1:] for node in flattest.plain.nodes):
        derivation = in_step(flattest, exchanging=True)
        if derivation and isinstance(outcome := _judged(flattest, derivation), Failure):
            return outcome
    return failures[0]


def _judged(setting: Setting, derivation: Derivation | None) -> Derivation | Failure:
    if derivation is None:
        # Held against itself, the plain trace still shows which layers treat the exchanged axes differently.
        alone = Failure(setting.case, "", in_step(replace(setting, moved=setting.plain)), only="anisotropy")
        return (
            alone
            if alone.faults
            else Failure(setting.case, "the model is made of other operations at the turned shape.")
        )
    faults, empty = conclude(setting, derivation.facts[-1])
    if empty and setting.plain.opaque is None:
        what = "the boundary spoils every shared position" if setting.claim.interior else "the frames do not overlap"
        note = _EMPTY.format("the margin leaves no shared position" if setting.claim.margin else what)
        return Failure(setting.case, note, derivation, tuple(faults), empty=True)
    broken = bool(faults) or any(site.faults for site in derivation.sites)
    return Failure(setting.case, "", derivation, tuple(faults)) if broken or empty else derivation


def _channel_map(claim: Property, derivations: list[Derivation]) -> dict[Symmetry, tuple[int, ...]] | None:
    """For each element, the plain channel that each moved one equals; a batch's images share one."""
    maps = {}
    for element, derivation in zip(claim.symmetry.elements(), derivations, strict=True):
        channels, graph = derivation.facts[-1].channels, derivation.setting.plain
        if claim.channels is None or isinstance(channels, Mixing) or not is_unsigned(channels):
            return None
        layout = graph.output_layout
        sizes = [size for axis, size in enumerate(layout.shape) if axis not in layout.axes]
        rows = spelled_out(channels, graph.output.channels).source.reshape(sizes[0] if len(sizes) > 1 else 1, -1)
        shared = np.array_equal(rows, rows[0] + rows.shape[1] * np.arange(len(rows))[:, None])
        maps[element] = tuple((rows[0] if shared else rows.ravel()).tolist())
    return maps
