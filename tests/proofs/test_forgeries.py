"""Certificates and graphs that the prover and the front ends never make, and that the checker must still refuse."""

from dataclasses import replace

import numpy as np
import pytest

import symconv as sc
from symconv.graph.nodes import Layout
from symconv.graph.primitives import Pad
from symconv.graph.weights import Known
from symconv.layers.base import Layer
from symconv.proofs.checker.axis_rules import pooling_domain
from symconv.proofs.checker.certificates import ByRules, Hint, Run
from symconv.proofs.checker.channels import Mixing, Permutation
from symconv.proofs.checker.facts import AxisMap
from symconv.proofs.checker.goals import Goal, goals_for
from symconv.proofs.checker.operands import exchange_sign
from symconv.proofs.checker.replay import check
from symconv.proofs.prover.pairing import in_step
from symconv.proofs.question import Question
from tests.proofs.building import INV, E, P, S, bank, cat, conv, fixed, function, pad, pool

FLIP, ID, SHEAR = E(sc.Flip()), sc.Identity(), [[1, 1], [0, -1]]
START = Hint(0, 0)


def replay(model, claim, hints, shape=3):
    question = Question.of(model, claim, shape)
    return check(goals_for(question.model, question.shape, question.relations()[0]), ByRules(0, hints))


@pytest.mark.parametrize(
    ("model", "claim", "hints", "complaint"),
    [
        (conv([1]), FLIP, [], "stops short"),
        (conv([1]), FLIP, [START, Hint(2, 1, (0,), (0,))], "not there"),
        (conv([1]), FLIP, [START, Hint(1, 2, (0,), (0,))], "not there"),
        (conv([1]), FLIP, [START, Hint(1, 1, (1,), (0,))], "not there"),
        (conv([1]), INV(sc.Flip()), [START, Hint(1, 1, (0,), (0,))], "not what the claim says"),
        (conv([1]), E(sc.Shift(3)), [START, Hint(1, 1, (0,), (0,))], "compares nothing"),
        (
            conv([1, 2]),
            FLIP,
            [START, Hint(1, 0, (0,), (), alone=Run.MOVED), Hint(1, 1, (1,), (), alone=Run.PLAIN)],
            "other inputs",
        ),
        (cat(ID, conv([1, 2], padding=(0, 1))), FLIP, [START, Hint(3, 3, (0, 0), (0, 0))], "other inputs"),
        (P(ID, ID), FLIP, [START, Hint(1, 1, (0, 0), (0, 0))], "other inputs"),
        (P(ID, conv([1])), FLIP, [START, Hint(1, 2, (0,), (0, 1))], "other inputs"),
    ],
)
def test_a_forged_certificate_is_rejected(model, claim, hints, complaint):
    with pytest.raises(sc.SymconvError, match=complaint):
        replay(model, claim, hints)


@pytest.mark.parametrize(
    ("weights", "guess"),
    [
        (np.zeros((2, 1, 2)), Permutation(np.array([0, 0]), np.array([1, 1]))),
        (np.zeros((2, 1, 2)), Permutation(np.array([0, 1]), np.array([1, 2]))),
        (np.zeros((2, 1, 2)), Permutation(np.array([0, 1]), np.array([1]))),
        (np.array([[[-128, -128]]], np.int8), Permutation(np.array([0]), np.array([-1]))),
        (np.array([[[1, 1]], [[2, 2]]]), Mixing(np.array([[1, 0], [2, 0]]))),
        (np.array([[[1, 1]], [[1, 1]]]), Mixing(np.array([[1, 0]]))),
    ],
)
def test_a_guess_must_be_a_signed_permutation_of_equal_filters(weights, guess):
    with pytest.raises(sc.SymconvError, match="side condition fails"):
        replay(bank(weights), E(sc.Flip(), channels="any"), [START, Hint(1, 1, (0,), (0,), channels=guess)])


def test_a_sum_over_the_infinite_grid_needs_a_background_of_zero():
    graph, (relation,) = S(conv([1], bias=1), pool("sum")).graph(None), INV(sc.Flip()).relations(1)
    with pytest.raises(sc.SymconvError, match="side condition fails"):
        check([Goal.of(relation, graph, graph)], ByRules(0, tuple(in_step(graph, graph))))


def test_frames_of_two_sizes_do_not_pool_alike_although_both_hold_the_content():
    along = AxisMap(1, 0, support=((1, 2), (1, 2)))
    assert pooling_domain(along, (4, 4)) and not pooling_domain(along, (4, 5))


def test_one_run_may_not_pad_a_bag_alone():
    bag = S(conv([1]), pool("bag"))
    hints = [START, Hint(1, 1, (0,), (0,)), Hint(2, 2, (1,), (0,)), Hint(3, 2, (2,), alone=Run.MOVED)]
    with pytest.raises(sc.SymconvError, match="side condition fails"):
        replay(S(bag, fixed(Pad((0,), (0,)))), INV(sc.Flip()), [*hints, Hint(3, 3, (3,), alone=Run.PLAIN)])


@pytest.mark.parametrize(
    ("formula", "sign"),
    [(lambda a, b, c: a * b * c, 1), (lambda a, b, c: a + b - c, 0), (lambda a, b, c: (a - b) * c, 0)],
)
def test_three_operands_change_places_only_if_no_order_matters(formula, sign):
    assert exchange_sign(function("f", formula, formula, inputs=3), 3) == sign


def test_padding_that_one_run_takes_alone_is_not_forgotten():
    hints = [START, Hint(1, 0, (0,), alone=Run.MOVED), Hint(1, 1, (1,), alone=Run.PLAIN)]
    with pytest.raises(sc.SymconvError, match="not what the claim says"):
        replay(pad(1, 1), E(sc.Roll(1)), hints)


@pytest.mark.parametrize(
    ("model", "claim", "shape"),
    [
        (bank([[[2], [1]]]), E(sc.Flip(), input_channels=SHEAR), (2, 3)),
        (bank([[[0, 1]], [[1, -1]]]), E(sc.Flip(), channels=SHEAR), 3),
    ],
)
def test_a_matrix_is_applied_exactly(model, claim, shape):
    off = model.but(weights=model.weights + np.array(1e-12) * (model.weights == 1))
    assert [sc.prove(own, claim, shape).verdict for own in (model, off)] == ["proved", "unknown"]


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
    ("formula", "verdict"),
    [
        (lambda a, b, c: a * b * c, "proved"),
        (lambda a, b, c: a - b + c * 0 + a * c, "unknown"),
        (lambda a, b, c: a * b**2 + b * c**2 + c * a**2, "unknown"),
        (lambda a, b, c: (a - b) * c, "unknown"),
    ],
)
def test_operands_change_places_only_if_every_order_gives_the_same(formula, verdict):
    model = fixed(function("f", formula, formula, inputs=3), conv([1, 2]), conv([2, 1]), conv([1, 1]))
    assert sc.prove(model, FLIP).verdict == verdict


def test_operands_do_not_change_places_with_a_parameter():
    def formula(a, b, p):
        return a * p + b

    scaled = function("f", formula, formula, inputs=2, parameters=(Known.of(np.array([2])),))
    assert sc.check(fixed(scaled, conv([1, 2]), conv([2, 1])), FLIP, 4).verdict == "refuted"
