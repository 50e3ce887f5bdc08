"""Side conditions that the prover's own guesses never reach, but a forged certificate or another front end might."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
import sympy as sp

import symconv as sc
from symconv.graph import background
from symconv.graph.evaluation import evaluate
from symconv.graph.nodes import Layout
from symconv.graph.primitives import Pointwise, Window
from symconv.graph.weights import Known
from symconv.layers.base import Layer
from symconv.proofs.checker import channel_rules
from symconv.proofs.checker.axis_rules import pooling_domain
from symconv.proofs.checker.channels import Comparison, Mixing, Permutation, comparable, permutation
from symconv.proofs.checker.conclusion import conclude
from symconv.proofs.checker.facts import Fact, Site, Track
from symconv.proofs.checker.regrouping import exchange_sign, regrouped
from symconv.proofs.checker.replay import Link, replay
from symconv.proofs.checker.rules import infer
from symconv.proofs.checker.settings import cases_of, settings_for
from symconv.proofs.checker.wholes import congruent, quotient
from symconv.proofs.question import Question
from tests.proofs.building import (
    FIRST_CHANNEL,
    INV,
    SUBTRACT,
    E,
    P,
    S,
    bank,
    cat,
    conv,
    crop,
    every,
    fixed,
    pad,
    pool,
    scale,
    stretch,
)

FLIP, ID, SHEAR = E(sc.Flip()), sc.Identity(), [[1, 1], [0, -1]]
START = Link(0, 0, (), ())
TWO = (Known.of(np.array([2])),)
SCALED = Pointwise("scaled", np.multiply, TWO, symbolic=lambda x, p: x * p)
CHOICE = Pointwise("choice", np.where, symbolic=lambda test, a, b: sp.Piecewise((a, sp.Ne(test, 0)), (b, True)))
GREATER = Pointwise("greater", np.greater, symbolic=lambda a, b: sp.Piecewise((1, a > b), (0, True)))


def settings(model, claim, shape):
    question = Question.of(model, claim, shape)
    return list(settings_for(question, cases_of(claim, question.graph)[0]))


@pytest.mark.parametrize(
    ("model", "claim", "links", "complaint"),
    [
        (conv([1]), FLIP, [], "stops short"),
        (conv([1]), FLIP, [START, Link(2, 1, (0,), (0,))], "not there"),
        (conv([1]), FLIP, [START, Link(1, 2, (0,), (0,))], "not there"),
        (conv([1]), FLIP, [START, Link(1, 1, (1,), (0,))], "not there"),
        (conv([1]), INV(sc.Flip()), [START, Link(1, 1, (0,), (0,))], "not what the claim says"),
        (conv([1]), E(sc.Shift(3)), [START, Link(1, 1, (0,), (0,))], "not what the claim says"),
        (conv([1, 2]), FLIP, [START, Link(1, 0, (0,), (), alone=0), Link(1, 1, (1,), (), alone=1)], "other inputs"),
        (cat(ID, conv([1, 2], padding=(0, 1))), FLIP, [START, Link(3, 3, (0, 0), (0, 0))], "other inputs"),
        (P(ID, ID), FLIP, [START, Link(1, 1, (0, 0), (0, 0))], "other inputs"),
        (P(ID, conv([1])), FLIP, [START, Link(1, 2, (0,), (0, 1))], "other inputs"),
    ],
)
def test_a_forged_certificate_is_rejected(model, claim, links, complaint):
    with pytest.raises(sc.SymconvError, match=complaint):
        replay(settings(model, claim, 3)[0], links)


@pytest.mark.parametrize(("source", "signs"), [([0, 0], [1, 1]), ([0, 1], [1, 2]), ([0, 1], [1])])
def test_a_guess_must_be_a_signed_permutation(source, signs):
    zeros = np.zeros((2, 1))
    assert not Comparison([(zeros, zeros)]).allows(Permutation(np.array(source), np.array(signs)))


def test_a_matrix_is_never_applied_to_the_codes_of_unknowns():
    codes, doubling = [(np.array([[2]]), np.array([[1]]))], Mixing(np.array([[2]]))
    assert [Comparison(codes, exact=exact).allows(doubling) for exact in (True, False)] == [True, False]


def test_a_narrow_integer_is_not_its_own_opposite():
    weights = Known.of(np.array([[-128]], np.int8))
    assert not Comparison([comparable(weights, weights)]).allows(permutation(np.arange(1), -1))


def test_infinite_weights_are_not_mixed():
    weights = Known.of(np.array([[np.inf]]))
    assert not Comparison([comparable(weights, weights, exact=True)], exact=True).allows(None)


@pytest.mark.parametrize(
    ("model", "claim", "shape", "count"),
    [
        (bank([[[2], [1]]]), E(sc.Flip(), input_channels=SHEAR), (2, 3), 2),
        (bank([[[0, 1]], [[1, -1]]]), E(sc.Flip(), channels=SHEAR), 3, 4),
    ],
)
def test_a_matrix_is_applied_exactly_or_not_at_all(model, claim, shape, count):
    for limit, verdict in ((count, "proved"), (count - 1, "unknown")):
        with patch.object(channel_rules, "_MOST_EXACT_WEIGHTS", limit):
            assert sc.prove(model, claim, shape).verdict == verdict


def test_tracks_in_opposite_directions_neither_join_nor_conclude():
    (setting,) = settings(P(ID, ID), FLIP, 3)
    along, against = (Fact((Track(2, None, 1),), (sign,)) for sign in (-1, 1))
    site = Site(setting, setting.moved.output, setting.plain.output, [along, against], (0, 1), lambda _: None)
    infer(site)
    assert [fault.kind for fault in site.faults] == ["branches"]
    assert [[fault.kind for fault in conclude(setting, fact).faults] for fact in (along, against)] == [[], ["skew"]]


def test_content_pools_alike_only_inside_two_frames_of_one_size():
    track = Track(-1, support=((1, 3), (0, 2)))
    assert [pooling_domain(track, 1, sides) for sides in ((3, 3), (3, 4), (2, 2))] == ["torus", None, None]


def laid_out(channels, ends):
    """The identity, where ``ends`` gives the input's and the output's layouts for a shape."""

    class LaidOut(Layer):
        ndim = 2

        def lower(self, graph, x, name):
            return x

        def graph(self, shape, ndim=None):
            first, last = ends(shape)
            graph = super().graph((channels, *(shape[axis] for axis in first.axes)))
            return replace(graph, input_layout=first, output_layout=last)

    return LaidOut()


def test_the_turned_shape_must_keep_the_layouts():
    def other_output(shape):
        return Layout(shape, (1, 2)), Layout((*((1, 2) if shape[1] > shape[2] else (2, 1)), *shape[1:]), (2, 3))

    def other_input(shape):
        return (Layout(shape, (0, 1) if shape[1] > shape[2] else (1, 2)),) * 2

    assert "matching shapes" in sc.prove(laid_out(2, other_output), E(sc.Transpose()), (2, 2, 3)).reason
    assert "other axes for space" in sc.prove(laid_out(2, other_input), E(sc.Transpose()), (2, 2, 3)).reason


def test_a_matrix_acts_on_each_image_of_a_batch():
    model = laid_out(6, lambda shape: (Layout(shape, (3, 4)),) * 2)
    result = sc.prove(model, E(sc.Flip(), input_channels=[1, 0], channels="any"), (3, 2, 1, 2, 2))
    assert result.channel_map == {sc.Flip(): (1, 0)}


@pytest.mark.parametrize(
    ("function", "count", "sign"),
    [
        (lambda a, b, c: a * b * c, 3, 1),
        (lambda a, b, c: a + b - c, 3, 0),
        (lambda a, b, c: a * b**2 + b * c**2 + c * a**2, 3, 0),
        (lambda a, b, c: (a - b) * c, 3, 0),
        (lambda a, b: a - b, 2, -1),
    ],
)
def test_operands_change_places_only_if_every_order_gives_the_same(function, count, sign):
    assert exchange_sign(Pointwise("f", function, symbolic=function), count) == sign
    assert exchange_sign(Pointwise("f", function, TWO, symbolic=function), count) == 0


def test_regrouping_keeps_the_function_and_what_is_shared():
    first = Pointwise("first", lambda a, b: a, symbolic=lambda a, b: a)
    chain = P(sc.ReLU(), S(sc.Pointwise(lambda x: x), fixed(SCALED)), fixed(first, sc.Abs(), ID))
    model = S(crop(1, 0), every(2), crop(0, 1), chain, P(ID, ID), fixed(CHOICE, ID, sc.Abs(), ID), pad(1, -1))
    graph, image = model.graph((12,)), np.arange(12) - 6
    flat = regrouped(graph)
    assert np.array_equal(evaluate(flat, image), model(image))
    assert [len(node.inputs) for node in flat.nodes] == [0, 1, 1, 1, 1, 1, 2, 3, 2, 1, 3, 1]


def test_only_a_turn_of_a_graph_that_changes_has_a_second_reading():
    chain, pair = P(conv([1]), ID, ID), P(conv([1]), ID)
    counts = [len(settings(model, claim, 3)) for model, claim in ((chain, FLIP), (pair, FLIP), (chain, E(sc.Shift(1))))]
    assert counts == [2, 1, 1]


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
        (S(conv([1], bias=-1), fixed(FIRST_CHANNEL)), (3,), False),
        (S(conv([1], bias=1), fixed(replace(SCALED, symbolic=lambda x, p=0: x * p))), (3,), False),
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
    graph = S(bank([[[1]], [[1]]], bias=[-1, -2]), sc.ReLU()).graph(None)
    for limit in (1, 2):
        with patch.object(background, "_MOST_LEVELS", limit):
            assert (graph.output in background.blank_nodes(graph)) == (limit == 2)


def test_a_bias_that_is_not_learned_survives_training():
    op = Window((1,), (1,), (1,), "conv", Known.of(np.ones((1, 1, 1))), Known.of(np.zeros(1), learned=False))
    graph = fixed(op, rank=1).graph(None)
    assert graph.output in background.blank_nodes(graph, trained=False)


def test_offsets_that_cancel_become_numbers():
    n = sp.Symbol("n", integer=True)
    assert type(quotient(2 * n, n)) is int
    assert congruent(n * (n + 1), n**2 + n) and not congruent(n, -n) and not congruent(1, -1, 3)
