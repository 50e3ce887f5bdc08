"""Small claims that only the interplay of layers makes true are written out; their near misses stay unproved."""

from dataclasses import replace

import pytest

import symconv as sc
from symconv.proofs.attempt import Failure, attempt
from symconv.proofs.checker.settings import cases_of, settings_for
from symconv.proofs.checker.writing_out import holds_written_out
from symconv.proofs.question import Question
from tests.proofs.building import INV, E, P, S, conv, same
from tests.proofs.test_rules import MISSES

ROW = [[1, 2, 1]]
COLUMN = [[1], [2], [1]]
TRUE = {
    "separable": (S(same(ROW), same(COLUMN), sc.ReLU()), E(sc.D4), (5, 6)),
    "zero outer taps": (same([0, 3, 0]), E(sc.Shift()), (6,)),
    "a sum after a full convolution": (S(sc.Conv(3, padding="full"), sc.GlobalPool("sum")), INV(sc.Flip()), (5,)),
    "a maximum of maxima": (S(sc.MaxPool(2, stride=1), sc.ReLU(), sc.GlobalPool()), INV(sc.Roll()), (4, 5)),
    "pooled coordinates": (S(sc.AddCoords(), sc.Tanh(), sc.GlobalPool("mean")), INV(sc.Flip()), (6,)),
    "branches that sum to a box": (P(same([0, 1, 1]), same([1, 0, 0])), E(sc.Flip()), (5,)),
}


def written_out(model, claim, shape):
    question = Question.of(model, claim, shape)
    settings = (next(settings_for(question, case)) for case in cases_of(claim, question.graph))
    return all(holds_written_out(setting, None) for setting in settings)


@pytest.mark.parametrize("name", TRUE)
def test_what_the_rules_miss_is_proved_and_checks(name):
    assert isinstance(attempt(Question.of(*TRUE[name])), Failure)
    proof = sc.prove(*TRUE[name]).proof
    proof.verify()
    assert "written out" in proof.latex()


@pytest.mark.parametrize("case", MISSES)
def test_no_near_miss_of_the_rules_has_equal_terms(case):
    assert not written_out(*case[:3])


def test_the_proof_is_about_its_own_model_and_weights():
    proof = sc.prove(*TRUE["separable"]).proof
    assert not proof.all_weights and sc.prove(*TRUE["a sum after a full convolution"]).proof.all_weights
    with pytest.raises(sc.SymconvError, match="differ when they are written out"):
        replace(proof, model=S(same(ROW), same([[1], [2 + 1e-12], [1]]), sc.ReLU())).verify()


def test_a_large_image_is_not_written_out():
    assert sc.prove(S(conv(ROW), conv(COLUMN)), E(sc.Transpose()), (1000, 1000)).verdict == "unknown"
