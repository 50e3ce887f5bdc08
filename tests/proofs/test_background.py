"""What a model gives far from the content is taken for zero only if it is."""

import numpy as np
import pytest
import sympy as sp

import symconv as sc
from symconv.graph import background
from symconv.graph.primitives import Window
from symconv.graph.weights import Known
from tests.proofs.building import SUBTRACT, WINNER, P, S, bank, conv, fixed, function, pad, pool, scale, stretch

ID = sc.Identity()
GREATER = function("greater", np.greater, lambda a, b: sp.Piecewise((1, a > b), (0, True)), inputs=2)
UNSURE = S(pool("max"), stretch(3))
SIGN = fixed(GREATER, UNSURE, conv([1]))


@pytest.mark.parametrize(
    ("model", "shape", "is_blank"),
    [
        (pad(1, 1, fill=1), None, True),
        (pad(1, 1, fill=1), (3,), False),
        (pad(1, 1, "reflect", fill=1), (3,), True),
        (S(pad(1, 1, fill=-1), sc.ReLU()), (3,), True),
        (S(UNSURE, pad(1, 1)), (3,), False),
        (S(conv([1], bias=-1), scale([2])), (3,), False),
        (S(conv([1], bias=-1), WINNER), (3,), False),
        (S(conv([1], bias=1), scale([2])), (3,), False),
        (S(SIGN, fixed(SUBTRACT, ID, sc.MaxPool(3, stride=1, padding=1, mode="reflect"))), (3,), False),
        (P(S(bank([[[1]], [[1]]], bias=[0, 1]), sc.Pointwise(sp.log)), ID, merge="multiply"), (3,), True),
        (
            S(
                bank([[[1]], [[1]]], bias=[0, 1]),
                sc.Pointwise(lambda x: 1 / x),
                sc.Pointwise(lambda x: 1 / x - 1),
                sc.ReLU(),
            ),
            (3,),
            False,
        ),
    ],
)
def test_a_background_is_zero_only_if_each_of_its_values_is(model, shape, is_blank):
    graph = model.graph(shape)
    assert (graph.output in background.blank_nodes(graph)) == is_blank


def test_a_background_of_too_many_values_is_left_unknown():
    for count, is_blank in ((3, True), (5000, False)):
        graph = S(bank([[[1]]] * count, bias=-1 - np.arange(count)), sc.ReLU()).graph(None)
        assert (graph.output in background.blank_nodes(graph)) == is_blank


def test_a_bias_that_is_not_learned_survives_training():
    op = Window((1,), (1,), (1,), "conv", Known.of(np.ones((1, 1, 1))), Known.of(np.zeros(1), learned=False))
    graph = fixed(op, rank=1).graph(None)
    assert graph.output in background.blank_nodes(graph, trained=False)
