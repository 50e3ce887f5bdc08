"""A proof that was tampered with is rejected."""

import pickle
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import sympy as sp

import symconv as sc
from symconv.frontends.recognition import as_model
from symconv.proofs.checker.certificates import ByRules
from symconv.proofs.checker.channels import permutation

NET = sc.Sequential(sc.Conv((3, 3), padding="same"), sc.ReLU(), sc.MaxPool(2))
LIFTED = sc.Sequential(sc.LiftConv((3, 3), sc.C4, stride=2), sc.ReLU(), sc.GroupConv((3, 3), sc.C4))


def shift_proof():
    return sc.prove(NET, sc.Equivariance(sc.Shift(2, 0), interior=True), shape=(12, 12)).proof


def turn_proof():
    return sc.prove(LIFTED, sc.Equivariance(sc.Rot90(), channels="any"), shape=(9, 9)).proof


def assert_rejected(proof, **changes):
    if "steps" in changes:
        steps = iter(changes.pop("steps"))
        changes["sections"] = [x._replace(steps=tuple(islice(steps, len(x.steps)))) for x in proof.sections]
    if "model" in changes:
        changes["opened"] = as_model(changes.pop("model"))
    with pytest.raises(sc.SymconvError, match="does not hold"):
        replace(proof, **changes).verify()


@pytest.mark.parametrize("make", [shift_proof, turn_proof])
def test_every_step_is_an_equality_that_cannot_be_altered_or_dropped(make):
    proof = make()
    proof.verify()
    steps = list(proof.steps)
    for number, step in enumerate(steps):
        assert isinstance(step.equation, sp.Eq) and step.rule
        wrong = replace(step, equation=sp.Eq(step.equation.lhs, step.equation.rhs + 1, evaluate=False))
        assert_rejected(proof, steps=[*steps[:number], wrong, *steps[number + 1 :]])
    assert_rejected(proof, steps=steps[:-1])
    assert_rejected(proof, steps=[replace(steps[0], rule="algebra"), *steps[1:]])


def test_no_sentence_can_be_altered_or_dropped():
    proof = turn_proof()
    sections = list(proof.sections)
    for number, section in enumerate(sections):
        wrong = section._replace(words=(*section.words, "and more"))
        assert_rejected(proof, sections=[*sections[:number], wrong, *sections[number + 1 :]])
    assert_rejected(proof, sections=sections[:-1])


@pytest.mark.parametrize("make", [lambda: shift_proof().general(), turn_proof])
def test_no_side_condition_can_be_dropped(make):
    proof = make()
    steps = list(proof.steps)
    conditional = [number for number, step in enumerate(steps) if step.conditions]
    assert len(conditional) > 3
    for number in conditional:
        weaker = replace(steps[number], conditions=steps[number].conditions[1:])
        assert_rejected(proof, steps=[*steps[:number], weaker, *steps[number + 1 :]])


@pytest.mark.parametrize(
    "changes",
    [
        {"model": sc.Sequential(NET[0], sc.ReLU(), sc.MaxPool(3))},
        {"model": sc.Sequential(sc.Conv((5, 5), padding="same"), sc.ReLU(), sc.MaxPool(2))},
        {"model": sc.Sequential(NET[0], sc.ReLU())},
        {"model": sc.Sequential(*NET.layers, sc.AddCoords())},
        {"model": np.abs},
        {"claim": sc.Equivariance(sc.Shift(1, 0), interior=True)},
        {"claim": sc.Equivariance(sc.Shift(4, 0), interior=True)},
        {"claim": sc.Equivariance(sc.Shift(2, 0))},
        {"claim": sc.Invariance(sc.Shift(2, 0))},
        {"claim": sc.Equivariance(sc.D4)},
        {"packed_shape": (4, 4)},
        {"packed_shape": (14, 14)},
    ],
)
def test_another_model_claim_or_shape_is_rejected(changes):
    assert_rejected(shift_proof(), **changes)


def test_the_checker_does_not_trust_the_certificate():
    proof = turn_proof()
    ((goal, hints),) = proof.certificates
    for wrong in (None, permutation(np.array([1, 2, 3, 0])), permutation(np.array([3, 3, 1, 2]))):
        assert_rejected(proof, certificates=(ByRules(goal, (hints[0], hints[1]._replace(channels=wrong), *hints[2:])),))
    assert_rejected(proof, certificates=(ByRules(goal, hints[:-1]),))
    assert_rejected(proof, certificates=(ByRules(goal, (*hints[:-1], hints[-1]._replace(premises=(1,)))),))
    assert_rejected(proof, certificates=(ByRules(1, hints),))


@pytest.mark.parametrize("verb", [sc.prove, sc.check])
def test_a_prover_that_stops_short_proves_nothing(verb, monkeypatch):
    """Up to its last layer, the model does keep the claim."""
    monkeypatch.setattr("symconv.proofs.attempt.with_guesses", lambda goal, hints: hints[:-1])
    with pytest.raises(sc.SymconvError, match="stops short"):
        verb(sc.Sequential(sc.ReLU(), sc.Conv(weights=[1, 2])), sc.Equivariance(sc.Flip()), 5)


def test_a_proof_about_these_weights_cannot_pass_for_one_about_all():
    proof = sc.prove(sc.Conv(weights=[1, 2, 1]), sc.Equivariance(sc.Flip())).proof
    assert not proof.all_weights
    assert_rejected(proof, all_weights=True)
    assert_rejected(proof, model=sc.Conv(weights=[1, 2, 3]))


def test_each_rule_has_its_lemma_derived():
    _, (derivation,) = shift_proof().checked()
    assert [lemma.kind for step in derivation.steps for lemma in step.lemmas] == ["pad", "conv", "pointwise", "max"]


def test_a_proof_survives_pickling():
    copy = pickle.loads(pickle.dumps(turn_proof()))
    copy.verify()
    assert list(copy.steps) == list(turn_proof().steps)


def test_latex_derives_the_sum_and_keeps_names_as_text():
    odd = sp.Symbol(r"\input{x}_1")
    text = sc.prove(sc.Formula(lambda X, i: odd * X[i]), sc.Equivariance(sc.Shift(1))).proof.latex()
    assert r"\input" not in text and text.count("{") - text.count(r"\{") == text.count("}") - text.count(r"\}")
    assert r"\sum" in turn_proof().latex() and "change of index" in turn_proof().latex()
