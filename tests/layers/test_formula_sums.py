"""A formula with a sum over an indexed kernel, as a textbook writes it."""

import numpy as np
import pytest
import sympy as sp

import symconv as sc

K, X = sp.IndexedBase("K"), sp.IndexedBase("X")
a, b, i, j = sp.symbols("a b i j", integer=True)
TEXTBOOK = sc.Formula(lambda X, i: sp.Sum(K[a] * X[i - a], (a, 0, 2)))


def test_it_is_a_convolution():
    image = np.array([1, 4, 9, 16, 25])
    for weights in ({"K": [2, 3, 7]}, {"K[0]": 2, "K[1]": 3, "K[2]": 7}):
        assert TEXTBOOK.with_weights(weights)(image).tolist() == np.convolve(image, [2, 3, 7], "valid").tolist()
    assert sc.expression(TEXTBOOK, i) == K[0] * X[i] + K[1] * X[i - 1] + K[2] * X[i - 2]
    assert [unknown.name for unknown in TEXTBOOK.graph(None).unknowns] == ["K[0]", "K[1]", "K[2]"]


def test_claims_range_over_the_kernel():
    proof = sc.prove(TEXTBOOK, sc.Equivariance(sc.Shift())).proof
    assert proof.all_weights and proof.verify()
    witness = sc.check(TEXTBOOK, sc.Equivariance(sc.Flip())).counterexample
    assert witness.weights["K[0]"] != witness.weights["K[2]"]


def test_a_kernel_that_depends_on_the_distance_alone_turns():
    layer = sc.Formula(lambda X, i, j: sp.Sum(K[a**2 + b**2] * X[i - a, j - b], (a, -1, 1), (b, -1, 1)))
    assert sc.prove(layer, sc.Equivariance(sc.D4), (99, 99)).verdict == "proved"


def test_the_index_of_a_sum_may_have_the_name_of_a_position():
    layer = sc.Formula(lambda X, n: sp.Sum(sp.Sum(K[i] * X[n - j], (j, 0, i)), (i, 0, 1)))
    assert sc.expression(layer, a) == (K[0] * X[a] + K[1] * X[a] + K[1] * X[a - 1])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda X, i: sp.Sum(K[a] * X[i - a], (a, 0, b)), "limits that are not numbers"),
        (lambda X, i: sp.Sum(K[a] * X[i - a], (a, -sp.oo, sp.oo)), "limits that are not numbers"),
        (lambda X, i: sp.Sum(K[a] * X[i - a], (a, 0, 10**9)), "limit"),
        (lambda X, i: K[i] * X[i], "LocallyConnected"),
    ],
)
def test_mistakes_are_named(function, message):
    with pytest.raises(sc.SymconvError, match=message):
        sc.Formula(function)


def test_an_array_must_hold_every_entry():
    with pytest.raises(sc.SymconvError, match=r"lacks K\[2\]"):
        TEXTBOOK.with_weights({"K": [1, 2]})
