"""A proof for every size is checked anew, case by case."""

import pickle
from dataclasses import replace

import pytest

import symconv as sc
from symconv.proofs.every_size.proof import CaseCertificate
from symconv.sizes.shapes import OpenShape
from tests.proofs.building import HIDDEN, E, S, by_shape, conv

FLIP = E(sc.Flip())


def proof_of(model, claim=FLIP):
    return sc.prove(model, claim, (None,)).proof


def test_the_sizes_that_do_not_count_are_told():
    text = " ".join(str(proof_of(conv([1, 2, 3, 2, 1]), E(sc.Flip(), margin=2))).split())
    assert "There is nothing to compare at" in text and "Case." in text and "of the same kind" not in text


def test_a_proof_without_its_case_is_rejected():
    proof = proof_of(conv([1, 2, 1]))
    assert proof.verify() and pickle.loads(pickle.dumps(proof)).verify()
    with pytest.raises(sc.SymconvError, match="no case covers"):
        replace(proof, certificates=()).verify()
    with pytest.raises(sc.SymconvError, match="no certificate for"):
        replace(proof, certificates=tuple(case._replace(certificates=None) for case in proof.certificates)).verify()
    with pytest.raises(sc.SymconvError):
        replace(proof, opened=None).verify()


def test_a_proof_of_nothing_but_excuses_is_rejected():
    proof = proof_of(sc.Abs(), E(sc.Shift(1)))
    excuse = CaseCertificate(OpenShape.of((None,)).universe, (5,), None)
    with pytest.raises(sc.SymconvError, match="compares nothing"):
        replace(proof, claim=E(sc.Shift(1), margin=10**15), certificates=(excuse,)).verify()


def test_a_proof_is_rejected_for_a_model_that_uses_its_size_as_a_number():
    class Frozen(sc.Layer):
        ndim = 1

        def lower(self, graph, x, name):
            float(x.sides[0])
            return x

    proof = proof_of(S(sc.Abs()))
    with pytest.raises(sc.SymconvError, match="cannot follow the size"):
        replace(proof, opened=proof.opened.about(S(sc.Abs(), Frozen()))).verify()


@pytest.mark.parametrize("claim", [FLIP, sc.Causal(), sc.Agrees(by_shape(sc.Abs(), sc.Abs()))], ids=repr)
def test_sizes_at_which_a_layer_is_opaque_are_not_excused(claim):
    result = sc.prove(by_shape(HIDDEN, sc.Abs()), claim, (None, None))
    assert result.verdict == "unknown" and (4, 5) in result.sizes and (5, 4) not in result.sizes


def test_only_the_general_text_derives_every_case():
    proof = sc.prove(by_shape(sc.ReLU(), sc.Abs()), FLIP, (None, None)).proof
    short, general = (" ".join(str(own).split()) for own in (proof, proof.general()))
    assert "Case 2." in short and "of the same kind" in short and "of the same kind" not in general
    assert ("abs" in short.lower()) != ("relu" in short.lower()) and "The model rejects" not in short
