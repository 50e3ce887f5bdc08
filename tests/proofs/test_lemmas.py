"""The lemmas say what they should, and a wrong index formula or boundary rule yields none."""

import itertools
from unittest.mock import patch

import pytest
import sympy as sp

import symconv as sc
from symconv.graph.formulas import Maximum
from symconv.graph.primitives import BOUNDARY_RULES, Window
from symconv.proofs.attempt import Success, attempt
from symconv.proofs.blame.failure import Failure
from symconv.proofs.checker import lemmas
from symconv.proofs.checker.lemmas import MOVED_K, MOVED_X, MOVED_Y, K, PoolDomain, Turning, X, Y
from symconv.proofs.checker.offsets import OwnSymbol
from symconv.proofs.question import Question
from symconv.proofs.steps import Step, equation
from tests.proofs.building import (
    INV,
    E,
    S,
    conv,
    pad,
    pool,
    same,
)

STILL, FLIPPED = Turning((0,), (1,)), Turning((0,), (-1,))
a, i, j, t, u = sp.symbols("a i j t u_0", integer=True)
k, s, d, n = sp.symbols("k_0 s_0 d_0 n", integer=True, positive=True)


def lemmas_of(proof):
    parts = itertools.groupby(proof.general().steps, lambda step: step.part)
    return {part.partition(", for ")[2]: list(steps) for part, steps in parts if part.startswith("Lemma")}


def test_the_lemma_of_a_convolution_turns_its_kernel():
    first, hypothesis, *_, last = lemmas.lemma("conv", FLIPPED).steps
    assert first.equation.args == (MOVED_Y[i], sp.Sum(MOVED_K[a] * MOVED_X[s * i + d * a], (a, 0, k - 1)))
    assert hypothesis.conditions[1].args == (MOVED_K[a], K[k - 1 - a])
    assert last.equation.rhs == Y[u - i]


@pytest.mark.parametrize("kind", ["max", "sum", "mean", "pad", "spread", "pointwise"])
@pytest.mark.parametrize("turning", [STILL, FLIPPED])
def test_a_lemma_leads_from_the_moved_output_to_the_plain_one(kind, turning):
    steps = lemmas.lemma(kind, turning).steps
    assert (steps[0].equation.lhs, steps[-1].equation.rhs.base) == (MOVED_Y[i], Y)
    assert steps[-1].equation.rhs.indices[0].coeff(i) == turning.signs[0]


@pytest.mark.parametrize(
    ("arguments", "total"),
    [
        (("sum", 1, PoolDomain.INFINITE), sp.Sum(X[i + t], (i, -sp.oo, sp.oo))),
        (("max", -1, PoolDomain.INTERVAL), Maximum(X[n - 1 - i], (i, 0, n - 1))),
        (("sum", -1, PoolDomain.TORUS), sp.Sum(X[sp.Mod(t - i, n)], (i, 0, n - 1))),
    ],
)
def test_both_pools_equal_one_total(arguments, total):
    assert [step.equation.rhs for step in lemmas.pooling_lemma(*arguments).steps] == [total, total]


def test_each_layer_cites_its_own_lemma_and_each_chain_is_unbroken():
    odd = sc.Formula(lambda X, i: (X[i] + 1) * X[i + 1] - X[i] * (X[i + 1] + 1))
    found = lemmas_of(sc.prove(S(same([1, 2, 1]), odd, sc.Abs(), sc.MaxPool(2), pool("max")), INV(sc.Flip()), 5).proof)
    pooling = found.pop("a whole axis.")
    subjects = ["padding or cropping", "a convolution", "a formula", "a map of each pixel", "a maximum over a window"]
    assert set(found) == {f"{subject}." for subject in subjects}
    assert pooling[0].equation.lhs == Maximum(X[j], (j, 0, n - 1))
    assert found["a formula."][-1].equation.rhs == -Y[OwnSymbol("u_0", integer=True) - i]
    for steps in found.values():
        assert all(first.equation.rhs == second.equation.lhs for first, second in itertools.pairwise(steps))


def test_a_formula_is_not_taken_for_a_sum():
    proof = sc.prove(sc.Formula(lambda X, i: X[i] * X[i + 1]), E(sc.Shift(1))).proof
    assert list(lemmas_of(proof)) == ["a formula."]


def test_an_index_formula_that_is_not_linear_has_no_side_condition():
    bent = patch.object(Window, "read", lambda self, axis, position, tap=0: position**2 + tap)
    with bent, pytest.raises(sc.SymconvError, match="admits no lemma"):
        lemmas.side_condition.__wrapped__("sum", 1)


def test_a_step_that_does_not_follow_never_enters_a_lemma():
    with pytest.raises(sc.SymconvError, match="does not follow"):
        lemmas._checked(Step("algebra", equation(X[i], X[i + 1])))


def test_every_boundary_rule_mirrors_and_only_the_circular_one_wraps():
    assert all(map(lemmas.boundary_mirrors, BOUNDARY_RULES))
    assert list(filter(lemmas.boundary_wraps, BOUNDARY_RULES)) == ["circular"]


@patch.dict(BOUNDARY_RULES, lopsided=lambda r, n: (r + n, 0 * r + n - 1))
def test_a_boundary_rule_is_asked_whether_it_mirrors_and_wraps():
    model = pad((0, 1), (0, 1), "lopsided")
    claims = [E(sc.Flip(0)), E(sc.Flip(1)), E(sc.Roll(0, 1))]
    outcomes = [attempt(Question.of(S(model, conv([[1, 1, 1]])), claim, (2, 4))) for claim in claims]
    assert list(map(type, outcomes)) == [Success, Failure, Failure]


@pytest.mark.parametrize(
    ("kind", "parts"),
    [("conv", {sp.Sum, K}), ("sum", {sp.Sum}), ("max", {Maximum}), ("pad", set()), ("pointwise", {sp.Function("f")})],
)
@pytest.mark.parametrize("sign", [1, -1])
def test_a_lemma_is_one_chain_about_its_own_operation(kind, parts, sign):
    steps = lemmas.lemma.__wrapped__(kind, Turning((0,), (sign,))).steps
    assert all(a.equation.rhs == b.equation.lhs != b.equation.rhs for a, b in itertools.pairwise(steps))
    whole = sp.Tuple(*(condition for step in steps for condition in (step.equation, *step.conditions)))
    assert {part for part in (sp.Sum, Maximum, K, sp.Function("f")) if whole.has(part)} == parts
    assert any(step.rule == "change of index" for step in steps) == (sign < 0 and kind in ("conv", "sum", "max"))


@pytest.mark.parametrize(("op", "total"), [("mean", sp.Sum), ("max", Maximum)])
def test_a_pool_gets_the_lemma_of_its_own_reduction(op, total):
    _, (derivation,) = sc.prove(sc.GlobalPool(op), INV(sc.Flip()), 3).proof.checked()
    assert derivation.steps[-1].lemmas[0].steps[0].equation.has(total)
