"""A printed proof says what a student needs, and what it says is true of the model."""

import pickle
import re

import numpy as np
import pytest
import sympy as sp

import symconv as sc
from symconv.proofs.algebra import ORDER, REORDERING, follows
from symconv.proofs.narration.notation import Between, Taps
from symconv.proofs.steps import Step, equation
from tests.proofs.building import INV, E, P, S, bank, conv, same

SOBEL = np.array([[1, 2, 1], [0, 0, 0], [-1, -2, -1]])
GRADIENT = bank(np.array([SOBEL, SOBEL.T])[:, None])
LIFTED = S(sc.LiftConv((3, 3), sc.C4), sc.ReLU(), sc.GroupConv((3, 3), sc.C4, bias=True))
DEEP = S(*[S(sc.Conv((3, 3), padding="same"), sc.ReLU(), sc.Conv((3, 3), padding="same"), sc.MaxPool(2))] * 4)
i, a = sp.symbols("i a", integer=True)
PROOFS = {
    "a stride": (sc.Conv(3, stride=2), E(sc.Shift(4)), None),
    "a roll": (sc.Conv(3, padding="same", mode="circular"), E(sc.Roll(2)), 8),
    "a margin": (sc.Conv(3, padding="same", dilation=2), E(sc.Shift(1), margin=2), 12),
    "a symmetric kernel": (same([[1, 2, 1], [2, 4, 2], [1, 2, 1]]), E(sc.D4), (5, 7)),
    "a row filter": (same([[0.1, 0.3, 0.1]]), E(sc.Flip()), (5, 7)),
    "three axes": (conv(np.ones((2, 2, 2))), E(sc.Rot90()), (4, 4, 4)),
    "a group convolution": (LIFTED, E(sc.Rot90(), channels="any"), (9, 9)),
    "signs": (S(GRADIENT, bank(np.stack([SOBEL, SOBEL.T])[None])), E(sc.Rot90()), (9, 9)),
    "a matrix": (bank([[[0, 1]], [[1, -1]]]), E(sc.Flip(), channels=[[1, 1], [0, -1]]), 3),
    "branches": (P(S(same(SOBEL), sc.Abs()), S(same(SOBEL.T), sc.Abs())), E(sc.Rot90()), (6, 6)),
    "upsampling": (S(sc.AvgPool(2), sc.Upsample(2, mode="linear"), sc.ConvTranspose(2)), E(sc.Shift(2)), None),
    "a formula": (sc.Formula(lambda X, i: X[i - 1] * X[i + 1]), E(sc.Flip()), None),
    "a pool": (S(sc.Conv(3, padding="full"), sc.GlobalPool("sum")), INV(sc.Shift(1)), 6),
    "a user's letters": (sc.Conv(3), E(sc.Shift(a + i)), None),
    "a deep net": (DEEP, E(sc.Shift(0, 16)), None),
}  # fmt: skip


def proof_of(name):
    return sc.prove(*PROOFS[name]).proof


@pytest.mark.parametrize("name", PROOFS)
def test_it_goes_from_the_claim_to_the_conclusion_and_every_lemma_has_a_statement(name):
    for proof in (proof_of(name), proof_of(name).general()):
        assert proof.verify() and pickle.loads(pickle.dumps(proof)).sections == tuple(proof.sections)
        headings = [section.heading for section in proof.sections]
        assert headings[:2] == ["Claim.", "Letters."] and headings[-1] == "Conclusion."
        lemmas = [section for section in proof.sections if section.heading.startswith("Lemma")]
        assert lemmas and all(", then " in section.words and section.steps for section in lemmas)
        cited = {int(n) for step in proof.steps if step.rule.startswith("lemma") for n in re.findall(r"\d+", step.rule)}
        assert cited == set(range(1, len(lemmas) + 1))
    assert max(map(len, str(proof_of(name)).splitlines())) < 150


@pytest.mark.parametrize("name", sorted(set(PROOFS) - {"a matrix", "a pool"}))
def test_it_uses_no_general_lemma(name):
    assert "general lemma" not in str(proof_of(name)).replace("\n", " ")


def test_three_taps_are_proved_with_their_own_numbers():
    proof = proof_of("a stride")
    assert "If X'[i] = X[i - 4], then Y'[i] = Y[i - 2]." in str(proof)
    assert "Sum(K[a]*X[a + 2*(i - 2)], (a, 0, 2))" in str(proof)
    assert not re.search(r"\b[sdk]_0", str(proof)) and "s_0" in str(proof.general())
    assert str(proof.steps[-1].equation) == "Eq(X'_1[i], X_1[i - 2])"


def test_a_users_symbol_is_not_taken_for_an_index():
    assert str(proof_of("a user's letters").steps[-1].equation) == "Eq(X'_1[i_0], X_1[-a - i + i_0])"


@pytest.mark.parametrize("name", ["a group convolution", "signs", "branches", "a symmetric kernel"])
def test_the_kernels_that_are_shown_are_turned_copies(name):
    shown = [step.equation for step in proof_of(name).steps if isinstance(step.equation.lhs, Taps)]
    assert shown
    for left, right in (statement.args for statement in shown):
        sign, turned = right.as_coeff_Mul()
        assert np.array_equal(np.array(left.args), sign * np.rot90(np.array(turned.args[0].args)))


@pytest.mark.parametrize("name", ["a roll", "a margin"])
def test_the_last_line_is_true_where_it_says(name):
    layer, claim, side = PROOFS[name]
    layer, last = layer.with_weights({"weight": [2, 3, 5]}), proof_of(name).steps[-1]
    image = np.random.default_rng(0).integers(1, 99, side)
    moved, plain = layer(np.roll(image, claim.symmetry.offsets[0])), layer(image)
    runs = [condition.args for condition in last.conditions if isinstance(condition, Between)]
    covered = [at for at in range(side) if all(any(a <= x.subs(i, at) <= b for a, b in own) for x, *own in runs)]
    partners = [int(last.equation.rhs.indices[0].subs(i, at).doit()) for at in covered]
    assert len(covered) >= side - 5 and moved[covered].tolist() == plain[partners].tolist()


def test_a_long_proof_stays_short_and_the_general_one_leaves_nothing_out():
    proof = proof_of("a deep net")
    assert [len(own.sections[-2].steps) for own in (proof, proof.general())] == [6, 25]
    turns = proof_of("a symmetric kernel")
    assert [sum(x.heading.startswith("Proof") for x in own.sections) for own in (turns, turns.general())] == [1, 7]
    assert len(turns.sections[-2].steps) == 6


def test_a_sum_is_reordered_only_if_all_of_its_term_is():
    K, X = sp.IndexedBase("K"), sp.IndexedBase("X")

    def reorders(term, limit=a):
        left, right = (sp.Sum(own, (limit, 0, 3)) for own in (term, K[a] * X[a]))
        return follows(Step(REORDERING, equation(left, right)))

    assert reorders(K[ORDER[a]] * X[ORDER[a]])
    assert not reorders(K[a] * X[ORDER[a]]) and not reorders(K[ORDER[a]] * X[ORDER[a]], i)
