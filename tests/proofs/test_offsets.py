"""Offsets as numbers, as symbols and as sizes."""

from fractions import Fraction

import pytest
import sympy as sp

from symconv.proofs.checker.offsets import congruent, is_whole, quotient
from symconv.sizes.cases import run_case
from symconv.sizes.shapes import OpenShape

n, s = sp.symbols("n s", integer=True, positive=True)
LINE = OpenShape.of((None,))


@pytest.mark.parametrize(
    ("dividend", "divisor", "result"),
    [
        (6, 3, 2),
        (3, 6, Fraction(1, 2)),
        (2 * s, s, 2),
        (s, 2 * s, Fraction(1, 2)),
        (n * s + n, s + 1, n),
        (2 * n + 4, 2, n + 2),
    ],
)
def test_a_quotient_is_a_plain_number_where_it_can_be(dividend, divisor, result):
    assert (quotient(dividend, divisor), type(quotient(dividend, divisor))) == (result, type(result))


@pytest.mark.parametrize(
    ("a", "b", "modulus", "holds"),
    [
        (5, 2, 3, True),
        (4, 2, 3, False),
        (n + 3, n, 3, True),
        (n, -n, None, False),
        ((n + 1) * s, n * s + s, None, True),
    ],
)
def test_congruence_is_certain(a, b, modulus, holds):
    assert congruent(a, b, modulus) == holds


@pytest.mark.parametrize("example", [12, 13])
def test_a_size_is_whole_in_the_cases_where_it_divides(example):
    case = run_case(
        LINE,
        LINE.universe,
        (example,),
        lambda shape: [
            is_whole(quotient(shape[0], 2)),
            is_whole(quotient(2 * n * shape[0], 2)),
            is_whole(quotient(shape[0], s)),
        ],
    )
    assert case.outcome == [example == 12, True, False]
    assert (example + 2,) in case.region and (example + 1,) not in case.region
