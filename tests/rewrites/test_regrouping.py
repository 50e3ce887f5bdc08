"""Regrouping keeps the function."""

import numpy as np
import sympy as sp

import symconv as sc
from symconv.graph.evaluation import evaluate
from symconv.graph.weights import Known
from symconv.rewrites.regrouping import regrouped
from tests.proofs.building import P, S, crop, every, fixed, function, pad, pool
from tests.rewrites.comparing import rewritten

ID = sc.Identity()
SCALED = function("scaled", np.multiply, lambda x, p: x * p, parameters=(Known.of(np.array([2])),))
CHOICE = function("choice", np.where, lambda test, a, b: sp.Piecewise((a, sp.Ne(test, 0)), (b, True)), inputs=3)


def test_regrouping_keeps_the_function_and_what_is_shared():
    first = function("first", lambda a, b: a, lambda a, b: a, inputs=2)
    chain = P(sc.ReLU(), S(sc.Pointwise(lambda x: x), fixed(SCALED)), fixed(first, sc.Abs(), ID))
    model = S(crop(1, 0), every(2), crop(0, 1), chain, P(ID, ID), fixed(CHOICE, ID, sc.Abs(), ID), pad(1, -1))
    graph, image = model.graph((12,)), np.arange(12) - 6
    flat = regrouped(graph)
    assert np.array_equal(evaluate(flat, image), model(image))
    assert len(flat.nodes) < len(graph.nodes)


def test_a_function_that_ignores_an_input_still_takes_its_shape():
    first = function("first", lambda a, b: a, lambda a, b: a, inputs=2)
    model = S(crop(1, 0), fixed(first, pool("sum"), ID), pool("sum"))
    assert rewritten(regrouped, model).output.inputs[0].sides == (7,)


def test_brackets_stay_around_a_sum_that_is_read_twice():
    model = S(crop(1, 0), P(ID, sc.Abs()), P(ID, sc.ReLU()))
    assert len(rewritten(regrouped, model).output.inputs) == 2
