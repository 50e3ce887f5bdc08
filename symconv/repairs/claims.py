"""Proposes what does hold: the shifts of the period, the interior, a margin, a permutation of the channels."""

from collections.abc import Iterator

import sympy as sp

from symconv.arguments import shape_text
from symconv.claims.motions import Edge
from symconv.claims.properties import Equivariance, SymmetryClaim
from symconv.graph.spans import complement
from symconv.graph.spoiling import spoiled_spans
from symconv.proofs.attempt import Success
from symconv.proofs.blame.failure import Failure
from symconv.proofs.checker.faults import FaultKind
from symconv.repairs.changes import Change, Unproved
from symconv.repairs.sizes import with_room


def weaker_claims(unproved: Unproved) -> Iterator[Change]:
    question, claim = unproved.question, unproved.claim
    if unproved.fails_by(FaultKind.MOVES):
        claim = Equivariance(claim.symmetry).but(input_channels=claim.input_channels)
    if claim.follows and claim.channels is None and unproved.fails_by(FaultKind.PERMUTES):
        yield Change("claim", 'with channels="any"', question._replace(claim=claim.but(channels="any")))
    if unproved.is_turn:
        if claim is not question.claim:
            yield Change("claim", "", question._replace(claim=claim))
        return
    steps = _one_period(unproved) if unproved.fails_by(FaultKind.STRIDE) else None
    if steps is not None and None in steps:
        return
    for region in _regions(claim.but(symmetry=claim.symmetry.by(*steps)) if steps else claim, unproved):
        weaker = question._replace(claim=region)
        outcome = None if region is question.claim else unproved.tried(weaker)
        if isinstance(outcome, Failure) and outcome.empty and region.interior:
            weaker = with_room(unproved, weaker) or weaker
            outcome = unproved.tried(weaker)
        if isinstance(outcome, Success):
            words, general = _all_multiples(region, steps) if steps else (region.describe(), region)
            if weaker.shape != question.shape:
                words += f" once the input has one, as at {shape_text(weaker.users_shape or ())}"
            yield Change("claim", words, weaker._replace(claim=general))
            if not region.interior or claim.interior:
                return


def _one_period(unproved: Unproved) -> list[int | None]:
    """The offsets for a step of one period along the axes that the claim moves."""
    layout, moving, periods = unproved.goal.plain.input_layout, unproved.moving_axes(), unproved.periods()
    axes = [layout.axes.index(axis) for axis in unproved.claim.symmetry.locate(len(layout.shape), layout.spatial)]
    return [periods[axis] if axis in moving else 0 for axis in axes]


def _all_multiples(claim: SymmetryClaim, steps: list[int | None]) -> tuple[str, SymmetryClaim]:
    factors, step = sp.symbols("m n p q r s", integer=True), claim.symmetry
    general = claim.but(symmetry=step.by(*(period * m for period, m in zip(steps, factors, strict=False))))
    return claim.describe().replace(step.describe(), step.describe().replace(" by ", " by multiples of ")), general


def _regions(claim: SymmetryClaim, unproved: Unproved) -> Iterator[SymmetryClaim]:
    """The claim as it is, in the interior, and inside the least margin that hides what the boundary spoils."""
    yield claim
    graph = unproved.goal.plain
    if graph.infinite or not claim.follows or claim.interior:
        return
    yield claim.but(interior=True, margin=0)
    if unproved.goal.edge is not Edge.TORUS:
        margins = []
        for spans, side in zip(spoiled_spans(graph)[graph.output], graph.output.sides, strict=True):
            start, stop = max(complement(spans, side), key=lambda run: run[1] - run[0], default=(side, 0))
            margins += [start, side - stop]
        yield claim.but(margin=max(margins))
