"""Codes are equal only where random expressions in unknown parameters are."""

from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest

import symconv as sc
from symconv.graph.ties import Algebra, Recipe, Untied, rearranged, recipe_of, tied_codes, with_recipe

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


@pytest.mark.parametrize("start", range(0, 25, 5))
def test_equal_codes_have_equal_values(start):
    ties = 0
    for seed in range(start, start + 5):
        algebra, values = Algebra(), {0: 0, 1: 1}
        for handles, own in expressions(seed, algebra):
            for code, value in zip(algebra.codes(handles).flat, own.flat, strict=True):
                ties += abs(code) in values
                assert values.setdefault(abs(code), value if code >= 0 else -value) == (value if code >= 0 else -value)
    assert ties > 60


def times(algebra, x, *factors):
    for factor in factors:
        x = algebra.multiply(x, algebra.numbers(factor))
    return x


def over(algebra, x, divisor):
    return algebra.divide(x, algebra.numbers(divisor))


# Two expressions in the unknowns a and b, by the algebra s.
EQUAL = {
    "a repeated term": lambda s, a, b: (s.add(a, b, a), s.add(times(s, a, 2), b)),
    "terms that cancel": lambda s, a, b: (s.add(s.add(a, b), -b), a),
    "a factor on either side": lambda s, a, b: (s.multiply(s.numbers(3), a), s.add(a, a, a)),
    "a factor of a sum": lambda s, a, b: (
        times(s, s.add(times(s, a, 3), b), 5),
        s.add(times(s, a, 15), times(s, b, 5)),
    ),
    "a long factor, doubled": lambda s, a, b: (times(s, a, 0.1, 2), times(s, a, 0.2)),
    "a factor of zero": lambda s, a, b: (times(s, s.add(a, b), 0), 0 * a),
    "sums of two lengths": lambda s, a, b: (times(s, np.stack([s.add(a, b), a]), 3)[1], s.add(a, a, a)),
    "a half": lambda s, a, b: (over(s, s.add(a, a), 2), a),
    "the sign of a divisor": lambda s, a, b: (s.divide(a, -b), -s.divide(a, b)),
    "the sign of a sum": lambda s, a, b: (s.codes(np.stack([s.add(-a, -b), s.add(a, b, b[::-1])]))[0], -s.add(a, b)),
    "the operands of a maximum": lambda s, a, b: (s.apply(max, a, b, commutes=True), s.apply(max, b, a, commutes=True)),
    "a function of equal sums": lambda s, a, b: (s.apply(abs, s.add(a, b)), s.apply(abs, s.add(b, a))),
    "a parameter that is read twice": lambda s, a, b: (s.parameter("w", 2), s.parameter("w", 2)),
    "the sum of a number": lambda s, a, b: (s.sum(a[0], [0]), a[0]),
}
UNEQUAL = {
    "the operands of a power": lambda s, a, b: (s.apply(pow, a, b), s.apply(pow, b, a)),
    "two functions": lambda s, a, b: (s.apply(abs, a), s.apply(round, a)),
    "two parameters": lambda s, a, b: (s.parameter("v", 2), s.parameter("w", 2)),
    "a term that rounding would lose": lambda s, a, b: (s.add(a, times(s, a, 2**-60)), a),
    "the same, as the first term": lambda s, a, b: (s.add(times(s, a, 2**-60), a), a),
    "a product that rounds": lambda s, a, b: (times(s, a, 0.1, 3), times(s, a, 0.1 * 3)),
    "the same, in the other order": lambda s, a, b: (times(s, a, 3, 0.1), times(s, a, 0.1 * 3)),
    "the same, beside an exact one": lambda s, a, b: (times(s, a, 0.1, [3, 2])[0], times(s, a, 0.1 * 3)[0]),
    "a product that vanishes": lambda s, a, b: (times(s, a, 2**-400, 2**-900), 0 * a),
    "one that loses digits": lambda s, a, b: (times(s, a, 1 + 2**-20, 2**-1070), times(s, a, 2**-1070)),
    "a third": lambda s, a, b: (over(s, a, 3), times(s, a, 1 / 3)),
    "a third beside a half": lambda s, a, b: (over(s, a, [3, 2])[0], times(s, a, 1 / 3)[0]),
    "a quotient and its inverse": lambda s, a, b: (s.divide(a, b), s.divide(b, a)),
    "a negative divisor": lambda s, a, b: (s.divide(a, -b), s.divide(a, b)),
    "integers that floats confuse": lambda s, a, b: (s.numbers([2**53 + 1, 1])[0], s.numbers([2**53, 1])[0]),
    "complex numbers": lambda s, a, b: (s.numbers(1 + 1j), s.numbers(1 - 1j)),
    "an unknown factor after a number": lambda s, a, b: (s.multiply(a, np.array([1, b[1]]))[1], a[1]),
    "a factor with a tiny term": lambda s, a, b: (s.multiply(a, s.add(s.numbers(1), s.numbers(2**-60))), a),
}


def codes_of(make):
    algebra = Algebra()
    return map(algebra.codes, make(algebra, *algebra.unknowns(2, 2)))


@pytest.mark.parametrize("name", EQUAL)
def test_equal_expressions_have_one_code(name):
    assert np.array_equal(*codes_of(EQUAL[name]))


@pytest.mark.parametrize("name", UNEQUAL)
def test_nearly_equal_expressions_have_two(name):
    assert np.not_equal(*codes_of(UNEQUAL[name])).all()


def test_operands_of_one_hash_are_still_told_apart(monkeypatch):
    zeros = SimpleNamespace(integers=lambda high, size, dtype: np.zeros(size, dtype))
    monkeypatch.setattr(np.random, "default_rng", lambda seed: zeros)
    algebra = Algebra()
    a, b, c = algebra.unknowns(3)
    assert algebra.apply("f", a, b, c) != algebra.apply("f", b, a, c)


MIRRORED = Recipe(lambda algebra: algebra.add(w := algebra.parameter("w", 3), w[::-1]))


@pytest.mark.parametrize(
    ("numbers", "fit"),
    [
        (np.array([3, 7, 3]), True),
        (np.array([3000, 7, 3001]), False),
        (np.array([3, 7, 3 + 1e-14]), True),
        (np.array([3, 7, 3 + 1e-9]), False),
        (np.array([3, 7, 3.02], np.float16), False),
        (np.array([3, np.nan, 3]), False),
        (np.array([3, 7, 3j]), False),
    ],
)
def test_codes_are_given_only_if_the_present_numbers_bear_them_out(numbers, fit):
    plain = recipe_of(lambda: np.ones(2), (2,))
    assert (tied_codes([MIRRORED, plain], [numbers, np.ones(2)]) is not None) == fit


def test_an_empty_constant_has_no_codes():
    assert tied_codes([recipe_of(lambda: np.ones(0), (0,))], [np.ones(0)]) is None


def test_moving_entries_keeps_their_ties():
    made, plain = with_recipe(lambda: np.array([3, 7, 3]), MIRRORED), lambda: np.arange(3)
    rolled = rearranged(made, (3,), lambda array: np.roll(array, 1))
    ((a, b, c),) = tied_codes([rolled.recipe()], [rolled()])
    assert a == b != c and rolled.recipe().ties and not rearranged(plain, (3,), np.flip).recipe().ties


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
