"""Claims about causality that each method must prove or leave unproved, and certificates that must be rejected."""

from dataclasses import replace

import pytest

import symconv as sc
from symconv.proofs.checker.certificates import ByReads, ByRules, ByWritingOut, Method, Zeros
from symconv.proofs.checker.goals import Goal
from symconv.proofs.checker.replay import Rejected, check
from symconv.proofs.prover.pairing import in_step


def goal_of(graph, claim):
    (relation,) = claim.relations(len(graph.input_layout.shape))
    return Goal.in_place(relation, graph, graph)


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
