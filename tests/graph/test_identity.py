"""Weights are one, and operations the same, only where nothing can tell them apart."""

import itertools

import numpy as np
import sympy as sp

from symconv.graph.bands import PAST
from symconv.graph.identity import are_one, operation_key
from symconv.graph.patterns import Index
from symconv.graph.primitives import Attend, Combine, Stencil, Window
from symconv.graph.weights import Free, Known, Symbolic, Unknown, repeated

NUMBERS, K, i = np.arange(4.0).reshape(1, 1, 4), sp.IndexedBase("K"), sp.Symbol("i")


def distinct_weights():
    unknown, other = Unknown("a", (4,)), Unknown("b", (4,))
    return [
        None,
        Known.of(NUMBERS),
        Known.of(NUMBERS[..., ::-1]),
        repeated(Known.of(NUMBERS), 2),
        Free((1, 1, 4), unknown, K),
        Free((1, 1, 4), other, K),
        Free((1, 1, 4), unknown, K, flipped=True),
        Free((1, 1, 4), unknown, K, np.flip),
        Free((2, 1, 2), unknown, K),
    ]


def test_weights_are_one_if_they_share_their_memory_or_their_unknown_and_its_layout():
    for (m, a), (n, b) in itertools.product(enumerate(distinct_weights()), enumerate(distinct_weights())):
        assert are_one(a, b) == (m == n)
    assert not are_one(Known.of(NUMBERS), Known.of(NUMBERS.copy()))
    assert not are_one(Known.of(NUMBERS), Symbolic(NUMBERS)) and not are_one(Symbolic(NUMBERS), Known.of(NUMBERS))
    assert are_one(symbols := Symbolic(np.array([i])), symbols)


def test_each_setting_that_no_rule_compares_is_in_the_key():
    sizes, kernel = [(1,)] * 3, Known.of(NUMBERS)
    operations = [
        *(Window(*sizes, op) for op in ("sum", "max", Stencil(i, (i,), ()))),
        *(Window(*sizes, "conv", kernel, bias) for bias in (None, kernel)),
        *(Combine(members) for members in (None, np.zeros((1, 2), int), np.zeros((2, 1), int))),
        *(Attend((PAST,), 1, 1, 1, bias=bias) for bias in (None, Index(-1), Index(-2))),
    ]
    assert len(set(map(operation_key, operations))) == len(operations)
    assert operation_key(Window(*sizes, Stencil(2 * i, (i,), ()))) == operation_key(operations[2])
