from unittest.mock import patch

import pytest
import sympy as sp

from symconv.graph.formulas import Maximum
from symconv.proofs import algebra
from symconv.proofs.algebra import follows, follows_by_algebra, follows_by_reindexing
from symconv.proofs.steps import Step, equation

X = sp.IndexedBase("X")
a, b, c, t = sp.symbols("a b c t", integer=True)
n = sp.Symbol("n", integer=True, positive=True)
TOTAL = sp.Sum(X[a], (a, 0, n - 1))


@pytest.mark.parametrize(
    ("value", "limits", "follows"),
    [
        (n - 1 - b, (0, n - 1), True),
        (b - 2, (2, n + 1), True),
        (sp.Mod(b + t, n), (0, n - 1), True),
        (n - b, (0, n - 1), False),
        (b, (0, n), False),
        (2 * b, (0, (n - 1) / 2), False),
        (b + sp.S.Half, (-sp.S.Half, n - sp.Rational(3, 2)), False),
        (sp.Mod(b, n), (0, n), False),
        (sp.Mod(b, n + 1), (0, n), False),
        (b + b**2, (0, n - 1), False),
        (sp.Mod(b + b**2, n), (0, n - 1), False),
        (sp.Mod(b, n), (2, n + 1), True),
        (t, (0, n - 1), False),
    ],
)
def test_a_change_of_index_must_be_a_bijection_of_the_ranges(value, limits, follows):
    assert follows_by_reindexing(TOTAL, sp.Sum(X[value], (b, *limits)), {a: value}) == follows


def test_a_change_of_index_keeps_everything_else():
    same = sp.Sum(X[b], (b, 0, n - 1))
    assert follows_by_reindexing(TOTAL / n, same / n, {a: b})
    assert not follows_by_reindexing(TOTAL / n, same, {a: b})
    assert not follows_by_reindexing(TOTAL, Maximum(X[b], (b, 0, n - 1)), {a: b})
    assert not follows_by_reindexing(TOTAL, sp.Sum(X[b + 1], (b, 0, n - 1)), {a: b})
    assert not follows_by_reindexing(TOTAL, sp.Sum(X[b], (b, 0, n - 1), (c, 0, 1)), {a: b})
    assert not follows_by_reindexing(sp.Sum(b * X[a], (a, 0, 3)), sp.Sum(b * X[b], (b, 0, 3)), {a: b})
    diagonal = sp.Sum(X[b, b], (b, 0, 1), (c, 0, 1))
    assert not follows_by_reindexing(sp.Sum(X[a, t], (a, 0, 1), (t, 0, 1)), diagonal, {a: b, t: b})


def test_a_change_of_index_needs_one_total_over_a_box():
    assert not follows_by_reindexing(TOTAL, X[b], {a: b})
    assert not follows_by_reindexing(TOTAL, sp.Sum(X[b], (b, 0, n - 1)), {a: b, n: c})
    triangle, box = sp.Sum(X[a], (a, 0, t), (t, 0, n)), sp.Sum(X[b], (b, 0, t), (c, 0, n))
    assert not follows_by_reindexing(triangle, box, {a: b, t: c})


@pytest.mark.parametrize(
    ("expression", "terms"),
    [
        ((a + b + c) ** 2, 6),
        ((a + b + c) ** -2, 6),
        ((a + b + c) * (t + X[a + 1]), 6),
        (sp.tanh((a + b) ** 3), 4),
        (sp.atan2((a + b) ** 3, t + 1), 4),
        (2 ** ((a + b) ** 3), 4),
    ],
)
def test_nothing_is_expanded_past_a_number_of_terms(expression, terms):
    assert algebra._terms(expression) == terms
    with patch.object(algebra, "_MOST_TERMS", 3):
        assert algebra._terms(expression) > 3


def test_an_identity_that_is_too_long_to_expand_is_not_shown():
    left, right = (a + b) ** 2, a**2 + 2 * a * b + b**2
    for most, shown in ((6, True), (5, False)):
        with patch.object(algebra, "_MOST_TERMS", most):
            assert follows_by_algebra(left, right) == shown


def test_a_step_needs_a_known_rule_and_equal_sides():
    assert follows(Step("algebra", equation(t * (t + 1), t**2 + t)))
    assert not follows(Step("algebra", equation(t, t + 1)))
    assert not follows(Step("definition", equation(t, t)))
    assert follows_by_algebra(sp.oo * X[t * (t + 1)], sp.oo * X[t**2 + t])


@pytest.mark.parametrize(
    ("base", "exponent", "equal"), [(-1, a, True), (2, a, False), (-1, sp.Symbol("x", real=True), False)]
)
def test_only_a_whole_power_of_minus_one_is_its_own_inverse(base, exponent, equal):
    assert follows_by_algebra(base**exponent * X[a], base**-exponent * X[a]) == equal


PERMUTED = X[algebra.ORDER[a]]


@pytest.mark.parametrize(
    ("left", "right", "holds"),
    [
        (sp.Sum(PERMUTED * X[0], (a, 0, n - 1)), sp.Sum(X[a] * X[0], (a, 0, n - 1)), True),
        (sp.Sum(PERMUTED, (a, 0, n - 1)), 2 * TOTAL, False),
        (sp.Sum(a * PERMUTED, (a, 0, n - 1)), sp.Sum(a * X[a], (a, 0, n - 1)), False),
        (sp.Sum(PERMUTED, (a, 0, n - 1)) * PERMUTED, TOTAL * X[a], False),
        (sp.Sum(X[X[a]], (a, 0, n - 1)), TOTAL, False),
        (sp.Sum(PERMUTED, (a, 0, n - 1)) + sp.Sum(X[b], (b, 0, 1)), TOTAL + sp.Sum(X[b], (b, 0, 1)), False),
        (sp.Sum(X[algebra.ORDER[0]] * X[a], (a, 0, n - 1)), sp.Sum(X[0] * X[a], (a, 0, n - 1)), False),
    ],
)
def test_a_sum_may_drop_a_permutation_only_where_nothing_else_reads_its_index(left, right, holds):
    assert follows(Step(algebra.REORDERING, equation(left, right))) == holds
