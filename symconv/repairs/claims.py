"""Proposes what does hold: the shifts of the period, the interior, a margin, a permutation of the channels."""

from collections.abc import Iterator

import sympy as sp

from symconv.arguments import shape_text
from symconv.claims.properties import Equivariance, Invariance, Property
from symconv.claims.symmetries import Orthogonal, Shift, Translation
from symconv.graph.spans import complement
from symconv.graph.spoiling import spoiled_spans
from symconv.proofs.attempt import Failure, Success, attempt
from symconv.proofs.checker.facts import Setting
from symconv.proofs.question import Question
from symconv.repairs.changes import Change, moving_axes, periods
from symconv.repairs.sizes import with_room


def weaker_claims(question: Question, setting: Setting, kinds: set[str], failure: Failure) -> Iterator[Change]:
    claim = question.claim
    if "moves" in kinds:
        claim = Equivariance(claim.symmetry).but(input_channels=claim.input_channels)
    if isinstance(claim, Equivariance) and claim.channels is None and "permutes" in kinds:
        yield Change("claim", 'with channels="any"', question._replace(claim=claim.but(channels="any")))
    if isinstance(setting.case.element, Orthogonal):
        yield from [Change("claim", "", question._replace(claim=claim))] * (claim is not question.claim)
        return
    step = _on_the_period(question, setting, claim) if "stride" in kinds else claim
    for region in () if step is None else _regions(step, setting):
        weaker = question._replace(claim=region)
        outcome = None if region is question.claim else attempt(weaker)
        if isinstance(outcome, Failure) and outcome.empty and region.interior:
            weaker = with_room(weaker, setting) or weaker
            outcome = attempt(weaker)
        if isinstance(outcome, Success):
            words, general = _all_multiples(region) if "stride" in kinds else (region.describe(), region)
            if weaker.shape and weaker.shape != question.shape:
                words += f" once the input has one, as at {shape_text(weaker.shape)}"
            yield Change("claim", words, weaker._replace(claim=general))
            if not region.interior or claim.interior:
                return


def _on_the_period(question: Question, setting: Setting, claim: Property) -> Property | None:
    """The claim for a step of one period along the axes that it moves."""
    layout, moving, found = setting.plain.input_layout, moving_axes(question, setting), periods(setting)
    symmetry = claim.symmetry
    assert isinstance(symmetry, Translation)
    axes = [layout.axes.index(axis) for axis in symmetry.locate(len(layout.shape), layout.spatial)]
    offsets = [found[axis] if axis in moving else 0 for axis in axes]
    return None if None in offsets else claim.but(symmetry=symmetry.by(*offsets))


def _all_multiples(claim: Property) -> tuple[str, Property]:
    step = claim.symmetry
    assert isinstance(step, Translation)
    factors = sp.symbols("m n p q r s", integer=True)
    general = claim.but(symmetry=step.by(*(period * m for period, m in zip(step.offsets, factors, strict=False))))
    words = general.describe().replace(
        general.symmetry.describe(), step.describe().replace(" by ", " by multiples of ")
    )
    return words, general


def _regions(claim: Property, setting: Setting) -> Iterator[Property]:
    """The claim as it is, in the interior, and inside the least margin that hides what the boundary spoils."""
    yield claim
    graph = setting.plain
    if graph.infinite or isinstance(claim, Invariance) or claim.interior:
        return
    yield claim.but(interior=True, margin=0)
    if isinstance(claim.symmetry, Shift):
        margins = []
        for spans, side in zip(spoiled_spans(graph)[graph.output], graph.output.sides, strict=True):
            start, stop = max(complement(spans, side), key=lambda run: run[1] - run[0], default=(side, 0))
            margins += [start, side - stop]
        yield claim.but(margin=max(margins))
