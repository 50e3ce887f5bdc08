"""Equal terms have equal values, the usual identities give equal terms, and the work is bounded."""

import math
from fractions import Fraction

import pytest
import sympy as sp

from symconv.proofs.checker.terms import Intractable, Terms

x, y, z, k = sp.symbols("x y z k")
f = sp.Function("f")


def term(terms, expression, *values):
    """The term of an expression, with those of ``values`` put in for x, y and z."""
    values = [terms.of(sp.sympify(value), {}) for value in values]
    return terms.of(expression, dict(zip((x, y, z), values, strict=False)))


@pytest.mark.parametrize(
    ("left", "right", "equal"),
    [
        ((x + y, k, -k), (sp.S.Zero,), True),
        ((x + y, k + z, k), (2 * k + z,), True),
        ((x * y, 3, k + z), (3 * k + 3 * z,), True),
        ((x * y, 0, k + z), (sp.S.Zero,), True),
        ((x * y, k, k + z), (k**2 + k * z,), True),
        ((x * y, k + 1, z + 1), (x * y, z + 1, k + 1), True),
        ((x * y, k + 1, z + 1), (x * y, k + 1, z + 2), False),
        ((x * y,), (x + y,), False),
        ((x * y, k + 1, k + 1), (k**2 + k + 1,), False),
        (((x + 1) * (y + 1) + (x + 2) * (y + 2),), ((x + 1) * (y + 2) + (x + 2) * (y + 1),), False),
        ((x / 3,), (x / 2,), False),
        ((x**2, k - z), (x**2, z - k), True),
        ((x**4, k - z), (x**4, z - k), True),
        ((x**3, k - z), (x**3, z - k), False),
        ((x**4,), (x**2,), False),
        ((abs(x), k - z), (abs(x), z - k), True),
        ((abs(x), k - z), (abs(x), k + z), False),
        ((sp.cos(x), k - z), (sp.sin(x), k - z), False),
        ((f(x), -k), (f(x), k), False),
        ((x**y, 0, 2 * k), (x**y, 0, 2 * z), False),
        ((x ** (2 * sp.Symbol("n", integer=True)), 0), (x,), False),
        ((sp.tanh(x), 0), (sp.S.Zero,), True),
        ((x**y, 1000, 1), (sp.Integer(1000),), True),
        ((sp.tanh(x), 1), (sp.tanh(x), 2), False),
        ((x**y, 2, 10**12), (x**y, 2, 10**12), True),
        ((sp.Max(x, y), sp.Max(k, z, 0), sp.Max(k, 1)), (sp.Max(k, z, 1),), True),
        ((sp.Max(x, y), sp.Max(k, 0), 1), (sp.Max(k, 0),), False),
        ((sp.Max(x, y), k, k), (k,), True),
        ((sp.Max(x, y), k + 2, 1), (k + 2,), False),
        ((sp.Max(x, y),), (sp.Min(x, y),), False),
        ((sp.Max(x, 0), -((sp.I * k) ** 2)), (sp.S.Zero,), False),
        ((sp.Max(-(x**2), 0), sp.I * k), (sp.S.Zero,), False),
        ((sp.Piecewise((x, x > 0), (y, True)),), (sp.Piecewise((x, x >= 0), (y, True)),), False),
    ],
)
def test_terms_are_equal_only_if_their_values_are(left, right, equal):
    terms = Terms(1000)
    assert (term(terms, *left) == term(terms, *right)) == equal


@pytest.mark.parametrize(
    "arguments",
    [
        (1 / x, 0),
        (sp.log(x), 0),
        (sp.Mod(x, y), 1, 0),
        (sp.oo * x,),
        (-sp.oo,),
        (sp.oo,),
        (sp.nan,),
        (sp.Sum(k * x, (k, 0, 2)),),
        (sp.Derivative(f(x), x),),
    ],
)
def test_what_is_no_finite_function_of_its_arguments_has_no_term(arguments):
    with pytest.raises(Intractable):
        term(Terms(1000), *arguments)


@pytest.mark.parametrize("number", [math.inf, -math.inf, math.nan, 1j])
def test_a_coefficient_is_rational(number):
    with pytest.raises(Intractable):
        Terms(10).coerced(number)


def test_floats_are_not_rounded():
    terms = Terms(100)
    assert (terms.coerced(0.1) + 0.2).constant == Fraction(0.1) + Fraction(0.2) != Fraction(0.1 + 0.2)
    assert terms.coerced(10**400).constant == 10**400
    assert terms.coerced(1) != 1


def test_minus_infinity_loses_every_maximum_but_is_no_value():
    terms = Terms(100)
    assert terms.largest([-math.inf, terms.atom(x)]) == terms.atom(x)
    with pytest.raises(Intractable):
        terms.largest([-math.inf])


@pytest.mark.parametrize(("start", "squares"), [(x, 6), (sp.Integer(2), 11), (sp.S.Half, 11)])
def test_repeated_squares_are_given_up(start, squares):
    value = (terms := Terms(1000)).of(start, {})
    for _ in range(squares + 1):
        terms.spend(0)
        value *= value  # NumPy may call this, so it does not raise
    with pytest.raises(Intractable):
        terms.spend(0)


def test_products_that_cancel_leave_a_number():
    terms = Terms(100)
    atom, one = terms.atom(x), terms.coerced(1)
    assert terms.dot([atom, atom, one], [one, one * -1, one]).constant == 1


def test_one_monomial_of_too_high_a_degree_is_enough_to_give_up():
    terms = Terms(10_000)
    power = math.prod([terms.atom(x)] * 64)
    with pytest.raises(Intractable):
        terms.dot([terms.atom(y)], [power + 1])


def test_the_limits_themselves_are_allowed():
    assert (Terms(10).coerced(2**4094) * 2).constant == 2**4095


@pytest.mark.parametrize(
    ("work", "cost"), [(lambda a, b: a + b, 4), (lambda a, b: a * b, 129), (lambda a, b: b * 0, 1)]
)
def test_work_is_paid_from_the_budget(work, cost):
    terms = Terms(10_000)
    long, short = sum(map(terms.atom, range(128))), terms.atom(x)
    terms.spend(terms._budget - cost)
    work(long, short)
    with pytest.raises(Intractable):
        terms.spend(1)
