"""Small claims that only the interplay of layers makes true are written out; their near misses stay unproved."""

import math
from dataclasses import replace

import numpy as np
import pytest
import sympy as sp

import symconv as sc
from symconv.graph import primitives
from symconv.graph.functions import Call, Definition, Slot
from symconv.proofs.attempt import attempt
from symconv.proofs.blame.failure import Failure
from symconv.proofs.checker.channels import Permutation, permutation
from symconv.proofs.checker.goals import goals_for
from symconv.proofs.checker.replay import WrittenOut
from symconv.proofs.checker.writing_out import holds_written_out, is_writable
from symconv.proofs.question import Question
from tests.proofs.building import (
    HIDDEN,
    INV,
    MIRRORED,
    WINNER,
    E,
    P,
    S,
    bank,
    by_shape,
    constant,
    conv,
    crop,
    every,
    fixed,
    function,
    gather,
    pad,
    pick,
    pool,
    same,
    stretch,
    table,
)
from tests.proofs.test_rules import MISSES

ZERO = sc.Pointwise(lambda x: 0 * x)
ZERO_TAPS = same([0, 3, 0])
n = sp.Symbol("n", integer=True, positive=True)

BEYOND_THE_RULES = {
    "a window wider than the image": (S(same([[1, 2, 3, 2, 5]]), sc.ReLU()), E(sc.Flip()), (3, 2)),
    "a sum after a full convolution": (S(sc.Conv(3, padding="full"), sc.GlobalPool("sum")), INV(sc.Flip()), (5,)),
    "a maximum of maxima": (S(sc.MaxPool(2, stride=1), sc.ReLU(), sc.GlobalPool()), INV(sc.Roll()), (4, 5)),
    "pooled coordinates": (S(sc.AddCoords(), sc.Tanh(), sc.GlobalPool("mean")), INV(sc.Flip()), (6,)),
}
TRUE = {
    "a framed shift": (pool("sum"), INV(sc.Shift(-2)), (4,)),
    "every framed shift": (S(sc.Conv(2, padding="full", bias=True), pool("mean")), INV(sc.Shift()), (4,)),
    "every shift along one axis": (same([[0, 1, 0], [0, 1, 0]]), E(sc.Shift(axes=-1)), (3, 3)),
    "every interior shift along one axis": (sc.AvgPool((2, 1), stride=1), E(sc.Shift(axes=-1), interior=True), (20, 8)),
    "the interior": (same([1, 2, 3]), E(sc.Shift(), interior=True), (5,)),
    "a margin": (same([1, 2, 3]), E(sc.Shift(), margin=1), (200,)),
    "a margin on two axes": (same([[1, 2, 3]] * 3), E(sc.Shift(1, 1), margin=1), (4, 4)),
    "the interior of a shorter output": (conv([1, 2]), E(sc.Shift(), interior=True), (17,)),
    "a margin for rolls": (same([1, 2, 3]), E(sc.Roll(), margin=1), (5,)),
    "every roll of a long row": (ZERO_TAPS, E(sc.Roll()), (300,)),
    "as many offsets as allowed": (conv([[1]]), E(sc.Roll(), margin=7), (16, 16)),
    "frames that overlap along one axis only": (S(pad((1, 0), (1, 0)), ZERO), E(sc.Shift()), (1, 2)),
    "a stated roll of one pixel": (pool("sum"), INV(sc.Roll(1)), (1,)),
    "a huge roll": (ZERO_TAPS, E(sc.Roll(10**30)), (3,)),
    "a stride": (conv([1, 2], stride=2), E(sc.Shift(2)), (6,)),
    "signs that come in": (sc.Abs(), E(sc.Flip(), input_channels=[[-1]]), (3,)),
    "signs that go out": (conv([1, -1]), E(sc.Flip(), channels=[[-1]]), (3,)),
    "padding below everything": (S(pad(1, 0, fill=-math.inf), pad(0, 1, fill=-math.inf), every(1, size=3, op="max")),
                                 E(sc.Flip()), (3,)),
    "a maximum over channels": (S(MIRRORED, pick([[0, 1]], "max")), E(sc.Flip()), (3,)),
    "only a concatenation": (fixed(primitives.Combine(None, "max"), sc.Abs(), sc.ReLU()), E(sc.Flip()), (3,)),
    "a function without a formula": (fixed(function("f", np.sin)), E(sc.Flip()), (3,)),
    "a parameter for each channel": (sc.ConvTranspose(1, out_channels=2, bias=True), E(sc.Flip()), (3,)),
    "an even formula": (sc.Formula(lambda X, i: (X[i + 1] - X[i]) ** 2), E(sc.Flip()), (3,)),
    "a maximum along the second axis": (pool("max", 1), E(sc.Flip(0)), (2, 2)),
}  # fmt: skip


def ufunc_named(name, function):
    definition = Definition(name, function, None, None, lambda x: sp.Function(name)(x))
    op = primitives.Pointwise(Call(definition, (Slot.INPUT,)))
    return S(fixed(op), pool("sum", 0, 1))


UNPROVED = {
    "a symbol beside an offset of zero": (conv([[1]]), E(sc.Shift(0, n)), (2, 3)),
    "an opaque layer at the turned shape only": (by_shape(HIDDEN, conv([[1]])), E(sc.Transpose()), (2, 3)),
    "outputs that overlap where the inputs do not": (pad((1, 0), (1, 0)), E(sc.Shift()), (1, 4)),
    "a roll that moves only the output": (pad((1, 0), (1, 0), fill=1), E(sc.Roll()), (1, 4)),
    "an interior that fails only for far offsets": (
        P(S(pad(0, 1), gather(table([0, 1, 2, 2, 2, 0])), ZERO), constant([[1, 1, 0, 0, 0, 2]])),
        E(sc.Shift(), interior=True),
        (2,),
    ),
    "rolls past the input's side": (
        S(pad(2, 3, "circular"), sc.Abs()),
        E(sc.Roll(), margin=1),
        (2,),
    ),
    "no overlap": (sc.Abs(), E(sc.Shift(3)), (3,)),
    "outputs that overlap, of frames that do not": (S(pad(2, 2), ZERO), E(sc.Shift(2)), (2,)),
    "content that cannot stay in the frame": (pool("sum"), INV(sc.Shift(3)), (3,)),
    "no offset that moves anything": (pool("sum", 0, 1), INV(sc.Shift(axes=-1)), (4, 1)),
    "an interior that no offset pairs": (sc.Abs(), E(sc.Roll(), margin=1), (3,)),
    "a fraction of a stride": (S(conv([1, 2], stride=2), ZERO), E(sc.Shift(1)), (6,)),
    "branches with two strides": (S(P(crop(0, 3), every(2)), ZERO), E(sc.Shift(2)), (6,)),
    "no stride": (S(pool("sum"), stretch(3)), E(sc.Shift(1)), (3,)),
    "a symbol as offset": (sc.Abs(), E(sc.Shift(n)), (3,)),
    "steps that each move the channels": (S(sc.Abs(), ZERO), E(sc.Roll(), channels="any"), (3,)),
    "steps that each move the input's channels": (
        sc.Abs(), E(sc.Roll()).but(input_channels=E(sc.Flip(), input_channels=[[-1]]).input_channels), (3,)
    ),
    "too many offsets": (sc.Abs(), E(sc.Roll(), interior=True), (257,)),
    "too many values": (S(bank(np.ones((100, 1, 1))), ZERO), E(sc.Flip()), (1000,)),
    "too many weights": (
        S(sc.Conv(1, out_channels=1300), sc.Conv(1, in_channels=1300, out_channels=1300)), E(sc.Flip()), (1,)
    ),
    "too many reads": (S(ZERO, every(1, size=1300, op="max")), E(sc.Flip()), (2600,)),
    "a general matrix coming in": (ZERO, E(sc.Roll(1), input_channels=[[2]]), (3,)),
    "a general matrix going out": (ZERO, E(sc.Roll(1), channels=[[2]]), (3,)),
    "an opaque layer": (HIDDEN, E(sc.Flip()), (3,)),
    "an opaque layer in one trace": (by_shape(HIDDEN, sc.Abs()), E(sc.Transpose()), (2, 3)),
    "mixed channels": (WINNER, E(sc.Flip()), (3,)),
    "a minimum": (S(crop(0, 1), pool("min")), INV(sc.Flip()), (3,)),
    "two functions of one name": (
        by_shape(ufunc_named("f", np.sin), ufunc_named("f", np.cos)), INV(sc.Transpose()), (2, 3)
    ),
    "floats that round to the same sum": (
        S(pad(0, 2, fill=0.1), pad(0, 1, fill=1e-30), pad(0, 1), gather(table([[3, 5], [4, 6]]))),
        E(sc.Flip()),
        (3,),
    ),
    "infinite constants": (P(ZERO, constant([[np.inf, 1, np.inf]])), E(sc.Flip()), (3,)),
    "a square that is negative": (
        S(conv([sp.I]), sc.Pointwise(lambda x: -(x**2)), sc.ReLU(), conv([1, 2])), E(sc.Flip()), (3,)
    ),
    "a division by the padding": (S(pad(1, 1), sc.Pointwise(lambda x: 1 / x), conv([0, 1, 0])), E(sc.Flip()), (3,)),
    "repeated squares": (S(pad(1, 1, fill=3), *[sc.Pointwise(lambda x: x**2)] * 40), E(sc.Flip()), (2,)),
}  # fmt: skip


def goals(model, claim, shape):
    """For each relation, its goals."""
    question = Question.of(model, claim, shape)
    return [list(goals_for(question.model, question.shape, relation)) for relation in question.relations()]


def holds(*question):
    return all(any(holds_written_out(s, s.output_channels) for s in case) for case in goals(*question))


@pytest.mark.parametrize("name", BEYOND_THE_RULES)
def test_what_the_rules_miss_is_proved_and_checks(name):
    assert isinstance(attempt(Question.of(*BEYOND_THE_RULES[name])), Failure)
    proof = sc.prove(*BEYOND_THE_RULES[name]).proof
    proof.verify()
    assert "same terms" in proof.latex()


@pytest.mark.parametrize("name", TRUE)
def test_a_true_claim_has_equal_terms(name):
    first = goals(*TRUE[name])[0][0]
    assert holds_written_out(first, first.output_channels)


@pytest.mark.parametrize("name", TRUE)
def test_the_true_claims_are_right_by_search(name):
    assert sc.search(*TRUE[name], max_examples=5).verdict == "unknown"


@pytest.mark.parametrize("name", UNPROVED)
def test_what_is_false_empty_or_out_of_reach_does_not_hold(name):
    assert not holds(*UNPROVED[name])


@pytest.mark.parametrize("case", MISSES)
def test_no_near_miss_of_the_rules_has_equal_terms(case):
    assert not holds(*case[:3])


@pytest.mark.parametrize(
    ("options", "channels", "allowed"),
    [
        ({"channels": "any"}, permutation(np.array([1, 0])), True),
        ({"channels": "any"}, permutation(np.array([0, 0])), False),
        ({"channels": "any"}, Permutation(np.array([0]), np.array([1])), False),
        ({"channels": "any"}, permutation(np.array([1, 0]), -1), False),
        ({}, permutation(np.array([1, 0])), False),
    ],
)
def test_the_channel_map_must_be_one_that_the_claim_allows(options, channels, allowed):
    goal = goals(S(MIRRORED, ZERO), E(sc.Flip(), **options), (3,))[0][0]
    assert holds_written_out(goal, channels) == allowed


def test_the_proof_is_about_its_own_model_and_weights():
    proof = sc.prove(*BEYOND_THE_RULES["a window wider than the image"]).proof
    assert not proof.all_weights and sc.prove(*BEYOND_THE_RULES["a sum after a full convolution"]).proof.all_weights
    with pytest.raises(sc.SymconvError, match="differ when they are written out"):
        replace(proof, opened=proof.opened.about(S(same([[1, 2, 3, 2 + 1e-12, 5]]), sc.ReLU()))).verify()


def test_the_weights_of_either_trace_count_unless_they_are_fixed():
    plain, weighted = pool("sum", 0, 1), S(conv([[1]]), sc.Conv((1, 1)), ZERO, pool("sum", 0, 1))
    for traces in ((weighted, S(ZERO, plain)), (S(ZERO, plain), weighted)):
        goal = goals(by_shape(*traces), INV(sc.Transpose()), (2, 3))[0][0]
        assert WrittenOut(goal, None).reads_weights
    assert sc.prove(S(P(ZERO, constant([[1, 2, 4]])), pool("sum")), INV(sc.Flip()), (3,)).proof.all_weights


@pytest.mark.parametrize(
    "layer",
    [
        sc.Formula(lambda X, i: sp.gamma(X[i]) + X[i + 1]),
        sc.Formula(lambda X, i: sp.Sum(n * X[i], (n, 1, 3)) + X[i + 1]),
        conv([sp.I * n, 1]),
    ],
)
def test_what_cannot_be_run_stays_unknown(layer):
    assert sc.prove(layer, E(sc.Flip()), (4,)).verdict == "unknown"


def test_a_large_image_is_not_written_out():
    assert [is_writable(goals(sc.Abs(), E(sc.Flip()), (side,))[0][0], None) for side in (50_000, 50_001)] == [
        True,
        False,
    ]
    assert sc.prove(*BEYOND_THE_RULES["a maximum of maxima"][:2], (1000, 1000)).verdict == "unknown"
