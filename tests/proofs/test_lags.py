"""The checker's bounds on what is read, against runs of random graphs; and certificates that it must reject."""

import math
from dataclasses import replace

import numpy as np
import pytest

import symconv as sc
from symconv.graph import raster_reads
from symconv.graph.nodes import Builder
from symconv.proofs.checker.certificates import ByReads, ByRules, ByWritingOut, Method, Zeros
from symconv.proofs.checker.goals import Goal
from symconv.proofs.checker.lags import Timeline
from symconv.proofs.checker.replay import Rejected, check
from symconv.proofs.prover.pairing import in_step
from tests.geometry.graphs import finished, random_chain, reads_by_running


def goal_of(graph, claim):
    (relation,) = claim.relations(len(graph.input_layout.shape))
    return Goal.in_place(relation, graph, graph)


def seen_lag(reads, stride):
    """From whether each output reads each input."""
    return max((j + 1 - math.ceil((i + 1) * stride) for i, j in np.argwhere(reads).tolist()), default=-math.inf)


def test_no_method_bounds_a_random_graph_too_low():
    tight = 0
    for seed in range(250):
        rng = np.random.default_rng(seed)
        builder = Builder(1, (int(rng.integers(1, 40)),))
        graph = finished(builder, random_chain(rng, builder, builder.input, directed=0.1))
        timeline = Timeline(goal_of(graph, sc.Causal()), Zeros.READ)
        seen = seen_lag(reads_by_running(graph), *timeline.strides(graph.output))
        lags = {method: timeline.lags(method)(graph.output) for method in timeline.methods}
        assert lags[Method.EXACT] == seen == min(lags.values()), seed
        tight += lags[Method.PERIODIC] == seen
    assert tight > 35


def random_layer(rng):
    size, pair = rng.integers(1, 4, 2), lambda: tuple(rng.integers(0, 3, 2).tolist())
    weights = rng.integers(0, 2, size)
    options = {"weights": weights + (not weights.any()), "stride": rng.choice([1, 1, 2], 2).tolist()}
    if rng.random() < 0.2:
        return sc.ConvTranspose(**options)
    return sc.Conv(**options, padding=(pair(), pair()), mode=rng.choice(["zeros"] * 5 + ["replicate", "circular"]))


def test_raster_order_is_exact_at_a_size_and_bounded_by_one_cycle(monkeypatch):
    tight = 0
    for seed in range(120):
        rng = np.random.default_rng(seed)
        model, axes = sc.Sequential(*(random_layer(rng) for _ in range(2))), rng.permutation(2).tolist()
        graph, pixels = model.graph((9, 9)), np.eye(81).reshape(81, 9, 9).transpose(0, *np.add(axes, 1))
        timeline = Timeline(goal_of(graph, sc.Causal(axes)), Zeros.SKIPPED)
        rows, columns = timeline.strides(graph.output)
        reads = np.argwhere([model(pixel).transpose(axes) for pixel in pixels]).tolist()
        ends = [(j, 9 * (math.ceil((r + 1) * rows) - 1) + math.ceil((c + 1) * columns) - 1) for j, r, c in reads]
        seen = max((j - end for j, end in ends), default=-math.inf)
        assert timeline.lags(Method.RASTER)(graph.output) == seen, seed
        with monkeypatch.context() as patch:
            patch.setattr(raster_reads, "_MOST_PIXELS", 0)
            bound = timeline.lags(Method.RASTER)(graph.output)
        assert bound >= seen, seed
        tight += bound == seen
    assert tight > 15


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
