"""A fact is accepted only if it pairs all that the relation compares, for random facts and regions."""

from dataclasses import replace

import numpy as np
import pytest
import sympy as sp

import symconv as sc
from symconv.claims.relations import Kept, Region
from symconv.graph.spans import as_mask
from symconv.graph.spoiling import spoiled_map
from symconv.proofs.checker.conclusion import conclude
from symconv.proofs.checker.facts import AxisMap, Fact
from symconv.proofs.checker.goals import Goal
from tests.proofs.building import INV, E, S, crop, pad, same
from tests.proofs.test_facts import paired
from tests.proofs.twins import Twins

SIDE = 8
MODELS = (S(pad(1, 0), crop(0, 1)), S(pad(2, 2), crop(1, 1), crop(1, 1)), same([1] * 5))
GAPPED = S(same([1] * 5), sc.ConvTranspose(weights=[1], stride=2))


def by(shift, *, wraps=False):
    return lambda p: (p - shift) % SIDE if wraps else p - shift


def drawn_claim(draw, kind):
    """A claim, and for each element that it stands for, the plain position that a moved one must equal."""
    options, shift = {"interior": draw.pick(False, True), "margin": draw.pick(0, 0, 1, 3)}, draw.pick(1, 2, -2, 7)
    return {
        "shift": (E(sc.Shift(shift), **options), by(shift)),
        "roll": (E(sc.Roll(shift), **options), by(shift, wraps=True)),
        "flip": (E(sc.Flip(), **options), lambda p: SIDE - 1 - p),
        "still": (INV(draw.pick(sc.Flip(), sc.Roll(shift))), by(0)),
        "kept": (E(sc.Shift(shift)), by(draw.pick(0, 0, -1, -2))),
    }[kind]


def is_accepted(draw, kind):
    graph, (claim, partner) = draw.choice(MODELS).graph((SIDE,)), drawn_claim(draw, kind)
    (relation,), rows = claim.relations(1), np.arange(SIDE)
    covered = (rows >= claim.margin) & (rows < SIDE - claim.margin) & ~(spoiled_map(graph) & claim.interior)
    compared = {(p, partner(p)) for p in range(SIDE) if covered[p] and 0 <= partner(p) < SIDE and covered[partner(p)]}
    if kind == "kept":
        start, stop = draw.pick((0, 3), (2, 6), (5, 8), (-1, 2), (6, 9))
        relation = replace(relation, region=Region(kept=(Kept(start, stop, partner(start)),)))
        compared = {(p, partner(p)) for p in range(start, stop)}
    along = draw.axis_map(draw.pick(*[-1 if kind == "flip" else 1] * 5, 1, -1), SIDE, SIDE)._replace(scale=1)
    if along.offset is not None and draw.random() < 0.7:
        along = along._replace(offset=partner(0))
    conclusion = conclude(Goal.of(relation, graph, graph), Fact((along,)))
    pairs = set(zip(*paired(along, [~as_mask(spans, SIDE) for spans in along.unknown]), strict=True))
    assert conclusion.empty == (not compared)
    assert conclusion.faults or compared <= pairs
    return not conclusion.faults


@pytest.mark.parametrize(
    ("kind", "least"), [("shift", 183), ("roll", 120), ("flip", 172), ("still", 125), ("kept", 93)]
)
def test_what_is_accepted_pairs_all_that_is_compared(kind, least):
    assert sum(is_accepted(Twins(seed), kind) for seed in range(300)) >= least


@pytest.mark.parametrize("shift", [1, sp.Symbol("n", integer=True)])
@pytest.mark.parametrize(("interior", "margin", "holds"), [(True, 0, False), (False, 2, True)])
def test_between_the_taps_of_a_transposed_convolution_the_rows_do_not_tell_the_interior(shift, interior, margin, holds):
    graph, (relation,) = GAPPED.graph((SIDE,)), E(sc.Shift(shift), interior=interior, margin=margin).relations(1)
    along = AxisMap(1, -2 * shift, scale=2, unknown=((), ((0, 2),)))
    assert (not conclude(Goal.of(relation, graph, graph), Fact((along,))).faults) == holds
