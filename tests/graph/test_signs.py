"""What a function says of signs and of zero: all that holds for a few, and nothing for their near misses."""

import numpy as np
import pytest
import sympy as sp

import symconv as sc
from symconv.graph.background import blank_nodes
from symconv.graph.functions import FUNCTIONS, Call, Expression, Slot, Ufunc
from tests.proofs.building import S, conv, fixed, function, pad

X, P, x = Slot.INPUT, Slot.PARAMETER, sp.Symbol("x")


@pytest.mark.parametrize(
    ("name", "operands", "parity", "keeps_zero"),
    [
        ("mul", (X, X), "product", True),
        ("mul", (X, 3), "odd", True),
        ("mul", (P, X), "odd", True),
        ("div", (X, P), "odd", True),
        ("div", (P, X), "odd", False),
        ("add", (X, X), "odd", True),
        ("add", (X, 1), None, False),
        ("add", (X, P), None, False),
        ("pow", (X, 3), "odd", True),
        ("pow", (X, 2.0), "even", True),
        ("pow", (X, 0), "even", False),
        ("pow", (X, 2.5), None, True),
        ("pow", (2, X), None, False),
        ("clamp", (X, -1.5, 1.5), "odd", True),
        ("clamp", (X, 0, 0), "odd", True),
        ("clamp", (X, -1, 2), None, True),
        ("clamp", (X, -1, -1), None, False),
        ("clamp", (X, 1, -1), None, False),
        ("leaky_relu", (X, P), None, True),
        ("leaky_relu", (P, X), None, False),
    ],
)
def test_a_call(name, operands, parity, keeps_zero):
    call = Call(FUNCTIONS[name], operands)
    assert (call.parity, call.keeps_zero) == (parity, keeps_zero)


@pytest.mark.parametrize(
    ("expression", "parity", "keeps_zero"),
    [(x**3 + sp.sin(x), "odd", True), (1 / x, "odd", False), (sp.cos(x), "even", False), (x**2 + x, None, True)],
)
def test_an_expression(expression, parity, keeps_zero):
    own = Expression(expression, x)
    assert (own.parity, own.keeps_zero) == (parity, keeps_zero)


def test_a_ufunc_keeps_zero_if_its_value_there_is_zero():
    assert Ufunc(np.expm1).keeps_zero and not Ufunc(np.exp).keeps_zero


@pytest.mark.parametrize(
    ("layers", "is_blank"),
    [
        ([conv([1], bias=-1), sc.ReLU()], True),
        ([conv([1], bias=1), sc.ReLU()], False),
        ([conv([1], bias=-1), pad(1, 1, fill=2), sc.ReLU()], False),
        ([conv([1], bias=True), pad(1, 1), sc.ReLU()], False),
        ([conv([1], bias=-1), fixed(function("no formula", np.abs))], False),
    ],
)
def test_a_background_is_blank_only_if_it_is_surely_zero(layers, is_blank):
    graph = S(*layers).graph((4,))
    assert (graph.output in blank_nodes(graph)) == is_blank
