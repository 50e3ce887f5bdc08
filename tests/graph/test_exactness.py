"""Integers and rationals stay exact through every kind of number, function and primitive, however large they are."""

import math
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

from symconv.graph.compilation import compiled
from symconv.graph.formulas import Maximum
from symconv.graph.functions import FUNCTIONS, Call, Slot, Ufunc
from symconv.graph.numbers import as_numbers, exact, largest
from symconv.graph.primitives import Window
from symconv.graph.weights import Known, repeated
from tests.proofs.building import S, bank, conv, every, fixed, gather, pad, table

X, THIRD, BIG = Slot.INPUT, Fraction(1, 3), 2**62 - 1
x, y = sp.symbols("x y")


def assert_same(actual, expected):
    """The same numbers, of which the same are rounded."""
    actual = np.ravel(actual).tolist()
    assert actual == expected
    assert [isinstance(n, float | complex) for n in actual] == [isinstance(n, float | complex) for n in expected]


@pytest.mark.parametrize(
    ("data", "kind", "numbers"),
    [
        ([2**63, -1], "O", [2**63, -1]),
        ([2**63 + 1, -1], "O", [2**63 + 1, -1]),
        (np.array([1e30, 0.5], np.float32), "f", np.float32([1e30, 0.5]).tolist()),
        (np.array([np.True_, np.int8(3), Fraction(4), sp.Integer(5)], object), "i", [1, 3, 4, 5]),
        ([sp.Rational(1, 3), 2], "O", [THIRD, 2]),
        ([THIRD, 0.5], "f", [1 / 3, 0.5]),
        ([THIRD, 1j], "c", [1 / 3 + 0j, 1j]),
        ([sp.sqrt(2), 1], "f", [math.sqrt(2), 1.0]),
        ([sp.I, 1], "c", [1j, 1 + 0j]),
        ([x, 0.5], "O", [x, sp.S.Half]),
    ],
)
def test_an_array_has_the_plainest_type_that_holds_its_numbers(data, kind, numbers):
    array = as_numbers(data, "data")
    assert array.dtype.kind == kind
    assert_same(array, numbers)


def test_a_fraction_of_machine_integers_does_not_overflow():
    (number,) = as_numbers([Fraction(np.int64(BIG), np.int64(2))], "data")
    assert number * number == Fraction(BIG**2, 4)


def test_a_float_is_the_rational_that_it_holds():
    assert exact(np.float32(0.1)) == sp.Rational(13421773, 2**27) and exact(0.5 + 3j) == sp.S.Half + 3 * sp.I


@pytest.mark.parametrize("terms", [[x], [x, y], [x, 2, 3], [x, -sp.oo], [x, sp.oo], [-sp.oo], [1, 2]])
def test_the_largest_term(terms):
    assert largest(sp.sympify(terms)).subs({x: -5, y: -4}) == sp.Max(*terms).subs({x: -5, y: -4})


@pytest.mark.parametrize("ends", [(0, y), (y - 2, 2)])
def test_a_maximum_is_worked_out_once_its_range_is_known(ends):
    i, j = sp.symbols("i j")
    assert Maximum(i + j, (i, *ends), (j, 0, 1)).doit().subs(y, 2).doit() == 3


@pytest.mark.parametrize(
    ("expression", "a", "b", "expected"),
    [
        (x * y / 3, [BIG], [9], [3 * BIG]),
        (x / y, [4, 1], [2, 2], [2.0, 0.5]),
        (x / 3 + y, [THIRD, 1], [1, 1], [Fraction(10, 9), Fraction(4, 3)]),
        (x / y, np.array([1], object), [3], [THIRD]),
        (x + y, np.array([0.5], object), [1], [1.5]),
        (x + y, [1], [2.0], [3.0]),
        (x / y, [1], [0], [math.inf]),
        (x * y, [1j], [2], [2j]),
        (sp.sqrt(x) + y / 2, [4], [1], [2.5]),
    ],
)
def test_an_expression_is_exact_where_it_can_be(expression, a, b, expected):
    assert_same(compiled(expression, (x, y))(np.array(a), np.array(b)), expected)


@pytest.mark.parametrize(
    ("name", "operands", "arrays", "expected"),
    [
        ("add", (X, X), [[2**62], [2**62]], [2**63]),
        ("add", (X, 2.0), [[BIG]], [BIG + 2]),
        ("add", (X, -2.0), [[BIG]], [BIG - 2]),
        ("add", (X, 0.5), [[THIRD]], [Fraction(5, 6)]),
        ("add", (X, THIRD), [[THIRD]], [2 * THIRD]),
        ("add", (X, THIRD), [[1.0]], [4 / 3]),
        ("minimum", (X, math.inf), [[THIRD]], [THIRD]),
        ("mul", (X, X), [[BIG], [BIG]], [BIG**2]),
        ("mul", (X, X), [[THIRD], [3.0]], [1.0]),
        ("mul", (X, 0.5), [[3]], [1.5]),
        ("exp", (X,), [[0j]], [1 + 0j]),
        ("exp", (X,), [[Fraction(0)]], [1.0]),
        ("abs", (X,), [[3 + 4j]], [5.0]),
    ],
)
def test_a_call_is_exact_where_it_can_be(name, operands, arrays, expected):
    assert_same(Call(FUNCTIONS[name], operands).numpy(*map(np.array, arrays)), expected)


def test_floats_keep_their_type():
    single = np.ones(1, np.float32)
    assert Call(FUNCTIONS["exp"], (X,)).numpy(single).dtype == single.dtype
    assert Call(FUNCTIONS["add"], (X, THIRD)).numpy(single).dtype == single.dtype
    assert Call(FUNCTIONS["mul"], (X, X)).numpy(single, np.array([THIRD])).dtype.kind == "f"
    assert Ufunc(np.square).numpy(np.array([1j])) == -1


def test_calls_are_equal_if_their_numbers_are():
    def call(number):
        return Call(FUNCTIONS["add"], (X, number))

    assert call(float("nan")) == call(float("nan")) and call(THIRD) != call(1 / 3)
    assert [call(n).name for n in (2.0, Fraction(1, 2), THIRD)] == ["add(x, 2)", "add(x, 0.5)", "add(x, 1/3)"]


LARGEST = every(1, size=2, op="max")


@pytest.mark.parametrize(
    ("model", "image", "expected"),
    [
        (conv([3, 3, 3]), [2**60] * 3, [9 * 2**60]),
        (conv([100] * 100), [2**50] * 100, [10**4 * 2**50]),
        (conv([3], bias=BIG), [2**59], [3 * 2**59 + BIG]),
        (conv([1], bias=BIG), [BIG], [2 * BIG]),
        (bank([[[2**27 + 1], [1]]]), [[2**27 + 1], [0]], [(2**27 + 1) ** 2]),
        (bank([[[THIRD], [1]]]), [[1], [1]], [4 * THIRD]),
        (conv([THIRD]), [3.0], [1.0]),
        (conv([1j]), [THIRD], [1j / 3]),
        (gather(table([[0, 1, 2]])), [BIG] * 3, [3 * BIG]),
        (gather(table([[0, 1]], [[9, 1]])), [2**60, 1], [9 * 2**60 + 1]),
        (gather(table([[0] * 10], [[10] * 10])), [2**57], [100 * 2**57]),
        (gather(table([[0, 1, 2]], [[1, 1, 0]]), op="max"), [3, 4, 9], [4]),
        (pad(1, 0, fill=0.5), [THIRD], [0.5, THIRD]),
        (pad(1, 0, fill=2), [2**60 + 1], [2, 2**60 + 1]),
        (pad(1, 0, fill=0.5), [1], [0.5, 1.0]),
        (pad(1, 0, fill=1e30), [1], [1e30, 1.0]),
        (pad(1, 0, fill=math.inf), [1], [math.inf, 1.0]),
        (S(pad(1, 0, fill=-math.inf), LARGEST), [-(2**60) - 1], [-(2**60) - 1]),
        (S(pad(1, 0, fill=-math.inf), LARGEST), [-BIG], [-BIG]),
        (S(pad(2, 0, fill=-math.inf), LARGEST), [1], [-math.inf, 1.0]),
        (S(pad(2, 0, fill=-math.inf), LARGEST), [BIG], [-math.inf, float(BIG)]),
        (pad(2, 1, "reflect"), [7], [7] * 4),
    ],
)
def test_a_primitive_is_exact_where_it_can_be(model, image, expected):
    assert_same(model(np.array(image)), expected)


def test_integers_come_back_as_machine_integers_if_they_fit():
    assert conv([4, -4])(np.array([BIG, BIG - 1])).dtype == np.int64
    assert conv([4, -4])(np.array([2, 1], object)).dtype == object


def test_only_a_window_that_skips_zeros_ignores_what_they_weigh():
    kernel, image = Known.of(np.array([[[0.0, 1]]])), np.array([np.nan, 2])
    plain, skipping = (fixed(Window((2,), (1,), (1,), "conv", kernel, skips_zeros=s), rank=1) for s in (False, True))
    assert np.isnan(plain(image)) and skipping(image) == 2


def test_copies_of_a_kernel_may_lie_in_one_group():
    kernel = repeated(Known.of(np.array([[[1], [10]]])), 2)
    assert fixed(Window((1,), (1,), (1,), "conv", kernel), rank=1)(np.array([[1], [2]])).tolist() == [[21], [21]]
