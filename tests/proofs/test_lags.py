"""Claims about causality that each method must prove or leave unproved, and certificates that must be rejected."""

import math
from dataclasses import replace

import numpy as np
import pytest
import sympy as sp

import symconv as sc
from symconv.graph.functions import Running
from symconv.graph.primitives import Opaque, Pad, Scan, Window
from symconv.graph.weights import Known
from symconv.proofs.checker.certificates import ByReads, ByRules, ByWritingOut, Method, Zeros
from symconv.proofs.checker.goals import Goal
from symconv.proofs.checker.lags import Timeline
from symconv.proofs.checker.replay import Rejected, check
from symconv.proofs.prover.pairing import in_step
from symconv.sizes.cases import run_case
from symconv.sizes.shapes import OpenShape
from tests.proofs.building import (
    Op,
    P,
    S,
    constant,
    conv,
    crop,
    every,
    fixed,
    gather,
    pad,
    pool,
    reverse,
    spread,
    stretch,
    table,
)

k, s = sp.symbols("k s", integer=True, positive=True)
LINE = OpenShape.of((None,))
RASTER, ID = (0, 1), sc.Identity()
PAST_K = sc.Conv((k,), padding=((k - 1, 0),))
TOTAL, BACKWARDS = S(pool("sum"), stretch(4)), fixed(Scan(0, Running("sum"), reverse=True), rank=1)
MASKED = sc.Conv(weights=[[1, 1, 1], [1, 1, 0], [0, 0, 0]], padding="same")
MASKED_FORMULA = S(pad((1, 1), (0, 1)), sc.Formula(lambda X, i, j: X[i - 1, j + 1] + X[i, j - 1]))
FIXED_ZERO = fixed(Window((2,), (1,), (1,), "conv", Known.of(np.array([[[1, 0]]]), learned=False)), rank=1)
# Positions 0, 1, 2, 3, ... read the pixels 1, 0, 3, 2, ...
SWAPPED = P(S(crop(1, 0), every(2), spread(2)), S(every(2), spread(2), pad(1, -1)))


def goal_of(graph, claim):
    (relation,) = claim.relations(len(graph.input_layout.shape))
    return Goal.in_place(relation, graph, graph)


def lags_of(model, claim, shape):
    """The output's lag by each method that applies."""
    graph = model.graph(shape)
    timeline = Timeline(goal_of(graph, claim), Zeros.READ)
    return {method.name: timeline.lags(method)(graph.output) for method in timeline.methods}


@pytest.mark.parametrize(
    ("model", "options", "shape", "lags"),
    [
        (PAST_K, {}, None, {"FORMULA": 0}),
        (sc.Conv((k,), stride=s), {}, None, {"FORMULA": k - s}),
        (fixed(Pad((-k,), (0,)), rank=1), {}, None, {"FORMULA": k}),
        (S(sc.Conv((k,)), sc.ReLU()), {"stride": 1}, None, {"FORMULA": math.inf}),
        (P(PAST_K, every(2)), {}, None, {"FORMULA": math.inf}),
        (S(PAST_K, spread(2)), {}, None, {}),
        (sc.Conv((k, k)), {"axis": RASTER}, None, {}),
        (pad(2, -2, "circular"), {}, None, {"PERIODIC": -2, "BY_CHANNEL": -2}),
        (pad(2, -2, "circular"), {}, (6,), {"PERIODIC": math.inf, "EXACT": 4}),
        (pad(0, 2, "circular"), {}, (6,), {"PERIODIC": 0, "EXACT": 0}),
        (S(constant([[[1]]]), stretch(2, 2)), {"axis": RASTER}, None, {"RASTER": -math.inf}),
        (every(2), {"stride": 1}, (8,), {"PERIODIC": math.inf, "EXACT": 3, "BY_CHANNEL": math.inf}),
        (S(SWAPPED, crop(0, 1), pad(0, 1, "reflect")), {}, (8,), {"PERIODIC": math.inf, "EXACT": 1}),
        (S(SWAPPED, pad(1, 0, "reflect")), {}, (8,), {"PERIODIC": 1, "EXACT": 0}),
        (S(SWAPPED, pad(2, 0, "replicate")), {}, (8,), {"PERIODIC": 1, "EXACT": 1}),
        (S(spread(3), pad(4, 0, "reflect")), {}, (4,), {"PERIODIC": 1, "EXACT": 1}),
        (S(every(2), pad(0, 1, "reflect")), {}, (8,), {"PERIODIC": -1, "EXACT": -1}),
        (P(S(constant([[1, 2]]), pad(1, 1, "reflect")), ID), {}, (4,), {"PERIODIC": 0, "EXACT": 0}),
        (S(pool("max"), stretch(2)), {}, None, {"PERIODIC": math.inf, "BY_CHANNEL": math.inf}),
        (FIXED_ZERO, {}, (4,), {"PERIODIC": 1, "EXACT": 1, "BY_CHANNEL": 1}),
        (gather(table([0, 0])), {}, (4,), {"PERIODIC": math.inf, "EXACT": 0, "BY_CHANNEL": math.inf}),
        (S(pool("sum"), stretch(2)), {}, (8,), {"PERIODIC": math.inf, "EXACT": 4, "BY_CHANNEL": math.inf}),
        (sc.Conv((2, 2), padding=((1, 0), (0, 1))), {"axis": RASTER}, None, {"RASTER": 1}),
        (sc.Conv((2, 1)), {"axis": RASTER}, None, {"RASTER": math.inf}),
        (pad((1, 0), (-1, 0)), {"axis": RASTER}, None, {"RASTER": -1}),
        (every(1, 2), {"axis": RASTER, "stride": 1}, None, {"RASTER": math.inf}),
        (spread(1, 2), {"axis": RASTER, "stride": (1, 0.75)}, None, {"RASTER": math.inf}),
        (pad((3, 0), (-3, 0)), {"axis": RASTER}, (2, 2), {"RASTER": -math.inf}),
    ],
)
def test_each_method_that_applies_gives_its_bound(model, options, shape, lags):
    assert lags_of(model, sc.Causal(**options), shape) == lags


@pytest.mark.parametrize(
    ("model", "options", "shape", "answer"),
    [
        (PAST_K, {}, None, "proved"),
        (PAST_K, {"latency": -1}, None, "unknown"),
        (PAST_K, {"latency": 1}, None, "proved"),
        (sc.Conv((k,)), {"latency": 9}, None, "unknown"),
        (P(S(reverse(0), pad(4, -4)), pad(4, -4)), {"latency": -9}, 4, "proved"),
        (TOTAL, {"latency": 2}, 4, "unknown"),
        (TOTAL, {"latency": 3}, 4, "empty"),
        (BACKWARDS, {"latency": 3}, 4, "empty"),
        (S(TOTAL, every(2)), {"latency": 2}, 4, "empty"),
        (S(TOTAL, every(2)), {"latency": 1}, 4, "unknown"),
        (P(S(crop(0, 1), pool("sum"), stretch(4)), ID), {"latency": 2}, 4, "proved"),
        (conv([1, 1]), {"latency": 3}, 4, "proved"),
        (conv([1]), {}, 1, "empty"),
        (conv([[1]]), {"axis": RASTER, "latency": 2}, (1, 3), "proved"),
        (S(pool("sum", 1), stretch(2, 3)), {"axis": RASTER, "latency": 4}, (2, 3), "proved"),
        (S(pool("sum", 1), stretch(2, 3)), {"axis": RASTER, "latency": 5}, (2, 3), "empty"),
        (S(pool("sum", 0, 1), stretch(2, 3)), {"axis": RASTER, "latency": 7}, (4, 3), "unknown"),
        (S(pool("sum", 0, 1), stretch(2, 3)), {"axis": RASTER, "latency": 8}, (4, 3), "empty"),
    ],
)
def test_a_claim_that_keeps_nothing_from_a_global_layer_is_empty(model, options, shape, answer):
    result = sc.prove(model, sc.Causal(**options), shape)
    assert ("empty" if result.empty else result.verdict) == answer


@pytest.mark.parametrize(
    ("model", "axis", "all_weights"),
    [
        (sc.Conv(weights=[1, 2, 0], padding="same"), -1, False),
        (sc.Conv(weights=[1, 0, 2], padding=((2, 0),)), -1, True),
        (MASKED, RASTER, False),
        (MASKED_FORMULA, RASTER, True),
        (S(MASKED_FORMULA, MASKED), RASTER, False),
        (S(MASKED_FORMULA, sc.Conv(weights=[[0, 1]], padding=((0, 0), (1, 0)))), RASTER, True),
        (sc.Conv(weights=[[1, k, 0]], padding="same"), RASTER, True),
    ],
)
def test_only_zeros_that_training_could_change_cost_a_proof_for_all_weights(model, axis, all_weights):
    assert sc.prove(model, sc.Causal(axis), (5,) * model.ndim).proof.all_weights == all_weights


@pytest.mark.parametrize(
    ("model", "axis", "shape", "method"),
    [
        (Op(lambda x: Opaque(x.space, "is closed"), rank=1), -1, (4,), Method.EXACT),
        (pad(2, -2, "circular"), -1, (4,), Method.BY_CHANNEL),
        (conv([[1], [1]]), RASTER[::-1], (4, 4), Method.RASTER),
        (conv([[1], [1]]), RASTER[::-1], (4, 4), Method.PERIODIC),
        (S(crop(0, 3), pool("sum")), -1, (4,), Method.EXACT),
        (S(crop((0, 0), (0, 3)), pool("sum", 1)), RASTER, (4, 4), Method.RASTER),
    ],
)
def test_a_method_is_rejected_where_it_does_not_apply(model, axis, shape, method):
    with pytest.raises(Rejected):
        check([goal_of(model.graph(shape), sc.Causal(axis))], ByReads(method, Zeros.READ))


def test_a_stated_stride_is_that_of_the_output_alone():
    graph = S(every(2), sc.ReLU()).graph((8,))
    timeline = Timeline(goal_of(graph, sc.Causal(stride=4)), Zeros.READ)
    assert [timeline.strides(node) for node in graph.nodes] == [(1,), (2,), (4,)]


def test_padding_that_follows_the_length_splits_no_case():
    model = Op(lambda x: Pad((0,), (x.sides[0] % 2,), "reflect"), rank=1)
    case = run_case(LINE, LINE.universe, (6,), lambda shape: lags_of(model, sc.Causal(), shape))
    assert case.outcome == {"PERIODIC": 0} and (7,) in case.region


def test_forged_certificates_are_rejected():
    graph = sc.Conv((3,), padding="same").graph((8,))
    leaking, allowed = goal_of(graph, sc.Causal()), goal_of(graph, sc.Causal(latency=1))
    assert check([allowed], ByReads(Method.PERIODIC, Zeros.READ))
    forgeries = [ByReads(method, zeros) for method in Method for zeros in Zeros]
    for certificate in (*forgeries, ByRules(0, tuple(in_step(graph, graph))), ByWritingOut(None)):
        with pytest.raises(Rejected):
            check([leaking], certificate)
    with pytest.raises(Rejected):
        check([goal_of(graph, sc.Agrees(abs))], ByReads(Method.PERIODIC, Zeros.READ))


def test_a_proof_that_rests_on_zeros_cannot_claim_all_weights():
    proof = sc.prove(sc.Conv(weights=[1, 2, 0], padding="same"), sc.Causal(), (8,)).proof
    with pytest.raises(Rejected, match="claims all"):
        replace(proof, all_weights=True).verify()
