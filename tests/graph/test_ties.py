"""Codes are equal only where random expressions in unknown parameters are."""

from fractions import Fraction

import numpy as np
import pytest

import symconv as sc
from symconv.graph.ties import Algebra, Untied

exactly = np.vectorize(Fraction, otypes=[object])


def expressions(seed, algebra):
    """Arrays of handles, each with its exact values at one random point."""
    rng = np.random.default_rng(seed)
    found = [(algebra.unknowns(2, 2), exactly(rng.normal(size=(2, 2))))]
    for _ in range(14):
        (a, x), (b, y) = (found[rng.integers(len(found))] for _ in range(2))
        numbers = rng.choice([0, 1, -1, 2, 3, 0.1, 0.3, 2**-60, 1 + 2**-30], (2, 2)[: rng.integers(3)])
        fixed, axis = (algebra.numbers(numbers), exactly(numbers)), rng.integers(2)
        options = {
            0: (a.T, x.T),
            1: (-a[::-1], -x[::-1]),
            2: (algebra.add(a, b.T), x + y.T),
            3: (algebra.add(a, -b[::-1], fixed[0]), x - y[::-1] + fixed[1]),
            4: (algebra.multiply(a, fixed[0]), x * fixed[1]),
            5: (algebra.multiply(a, b.T), x * y.T),
            6: (algebra.divide(a, algebra.numbers(-3)), x / -3),
            7: (algebra.mean(a, [axis]), x.sum(axis, keepdims=True) / 2),
            8: (algebra.pool("max", a, [axis]), x.max(axis, keepdims=True)),
            9: (algebra.apply("max", a, b, commutes=True), np.maximum(x, y)),
            10: (algebra.matmul(a, b), x @ y),
        }
        found.append(tuple(np.broadcast_to(own, (2, 2)) for own in options[rng.integers(len(options))]))
    return found


def test_equal_codes_have_equal_values():
    ties = 0
    for seed in range(25):
        algebra, values = Algebra(), {0: 0, 1: 1}
        for handles, own in expressions(seed, algebra):
            for code, value in zip(algebra.codes(handles).flat, own.flat, strict=True):
                ties += abs(code) in values
                assert values.setdefault(abs(code), value if code >= 0 else -value) == (value if code >= 0 else -value)
    assert ties > 300


def test_a_sum_of_many_terms_ignores_their_order():
    algebra = Algebra()
    terms = algebra.unknowns(100)
    totals = algebra.codes(algebra.sum(np.stack([terms, terms[::-1], -terms, np.minimum(terms, terms[-2])]), [1]))
    assert totals[0] == totals[1] == -totals[2] != totals[3]


def test_too_much_work_is_given_up():
    with pytest.raises(Untied):
        Algebra().unknowns(2**14, 2**14)


def test_a_group_layer_with_numbers_is_tied_by_construction():
    lift = sc.LiftConv((2, 2), sc.C4, weights=[[1, 2], [3, 5]], bias=3)
    assert sc.prove(lift, sc.Equivariance(sc.C4, channels="any")).proof.all_weights
