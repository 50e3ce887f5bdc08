"""Claims that are empty, meaningless or beyond the rules are never proved."""

import numpy as np
import pytest
import sympy as sp

import symconv as sc
from symconv import Conv, Flip, GlobalPool, Roll, Shift, Transpose
from symconv.graph.centres import mirror_centres
from symconv.graph.primitives import Opaque, Pad
from symconv.proofs.mirroring import mirrors
from tests.proofs.building import (
    DIVIDE,
    INV,
    E,
    Op,
    P,
    S,
    bank,
    by_shape,
    cat,
    constant,
    conv,
    crop,
    every,
    fixed,
    pad,
    pool,
    same,
    scale,
    spread,
)

BLUR, SUM = same([1, 2, 1]), GlobalPool("sum")
UNSEEN = Op(lambda x: Opaque(x.space, "is closed"), rank=2)


@pytest.mark.parametrize(
    ("model", "claim", "shape"),
    [
        (conv([1]), E(Shift(4)), 4),
        (conv([1]), E(Shift(-4)), 4),
        (conv([1, 2, 3]), E(Shift(2)), 4),
        (conv([1, 2, 3]), E(Shift()), 3),
        (BLUR, E(Shift(), interior=True), 3),
        (same([[1, 2, 1]]), E(Shift(), interior=True), (3, 1)),
        (same([[1, 2, 1]]), E(Shift(), interior=True), (1, 3)),
        (S(conv([[1, 1]]), sc.Upsample(3)), E(Shift()), (1, 2)),
        (conv([[1, 1]]), E(Shift(0, sp.Symbol("n", integer=True))), (3, 2)),
        (BLUR, E(Shift(2), interior=True), 4),
        (BLUR, E(Flip(), interior=True), 2),
        (conv([1]), E(Flip(), margin=2), 4),
        (conv([1]), E(Roll(1), margin=1), 3),
        (P(conv([1]), pool("max")), E(Flip(), interior=True), 4),
        (S(conv([1]), SUM), INV(Shift(4)), 4),
        (S(conv([1]), SUM), INV(Shift(-4)), 4),
        (sc.ConvTranspose((4, 1), stride=2), E(Shift(1, -1), interior=True), (1, 13)),
    ],
)
def test_a_claim_with_nothing_to_compare_is_empty(model, claim, shape):
    result = sc.prove(model, claim, shape)
    assert (result.verdict, result.empty) == ("unknown", True)


@pytest.mark.parametrize(
    ("model", "claim", "shape", "cause"),
    [
        (conv([1], stride=2), E(Shift(2), stride=1), 8, "lopsided|line up"),
        (conv([1], stride=2), E(Shift(2), stride=1), None, "line up"),
        (S(spread(2), conv([1, 1]), every(2)), E(Flip()), None, "no pixel grid"),
        (S(spread(2, 1), conv([[1], [1]]), every(2, 1)), E(Transpose()), None, "no pixel grid"),
        (P(conv([2**53 + 1, 1]), conv([1.0, 2.0**53])), E(Flip()), 3, "has a kernel"),
        (pad(0, 4), E(Shift(4)), 4, "pads"),
        (UNSEEN, E(Shift(1, 0)), (3, 3), "is closed"),
        (UNSEEN, E(Flip(), channels=[1, 0], stride=(1, 1, 1)), (3, 3), "is closed"),
        (conv([[1]]), E(sc.Rotate(30)), (3, 3), "interpolates"),
        (conv([[1, 1, 1]]), E(Transpose()), (2, 3), "rejects the turned shape"),
        (by_shape(conv([[1]]), S(conv([[1]]), sc.ReLU())), E(Transpose()), (2, 3), "other operations"),
        (sc.Formula(lambda X, i: X[i] * sp.Mod(i, 2)), E(Flip()), None, "changes under"),
        (sc.Formula(lambda X, i: X[i] * i), E(Shift(sp.Symbol("i", integer=True))), None, "changes under"),
    ],
)
def test_what_the_rules_cannot_show_is_unknown(model, claim, shape, cause):
    result = sc.prove(model, claim, shape)
    assert (result.verdict, result.empty) == ("unknown", False)
    assert any(words in result.reason for words in cause.split("|"))


@pytest.mark.parametrize(
    ("model", "claim", "shape", "complaint"),
    [
        (Conv((1, 1)), E(Shift(1, 1), stride=(1, 1, 1)), (3, 3), "stride has 3 entries"),
        (
            Conv((1,), out_channels=3),
            E(Flip(), channels=[1, 0]),
            3,
            "^channels acts on 2 channels, but the output has 3",
        ),
        (
            Conv((1,), out_channels=2),
            E(Flip(), input_channels=[1, 0]),
            3,
            "input_channels acts on 2 channels, but the input has 1",
        ),
        (S(conv([1]), SUM), E(Flip()), 3, "Use Invariance"),
        (S(conv([1]), GlobalPool("mean")), INV(Flip()), None, "divides by infinitely many"),
        *(
            (S(*layers, SUM), INV(Shift(1)), None, "diverges")
            for layers in [
                [conv([1], bias=1), sc.ReLU()],
                [conv([1], bias=-1), sc.Abs()],
                [conv([1], bias=-1), conv([-1]), sc.ReLU()],
                [conv([1], bias=-1), sc.AvgPool(2), conv([1])],
                [bank([[[1]], [[1]]], bias=[-1, 1]), sc.ReLU()],
                [Conv((1,), bias=True), sc.ReLU()],
                [Conv((1,), bias=True), sc.Pointwise(lambda x: x - 1)],
                [Conv((1,), bias=sp.Symbol("b")), sc.ReLU()],
                [conv([1], bias=-1000), sc.Sigmoid()],
                [conv([1]), sc.Pointwise(np.cos)],
                [conv([1]), sc.AddCoords()],
                [sc.Formula(lambda X, i: X[i] + 1)],
                [conv([1], bias=1), sc.Formula(lambda X, i: X[i])],
                [P(conv([1]), conv([1], bias=1))],
                [P(conv([1]), pool("max"))],
                [fixed(DIVIDE, conv([1], bias=1), conv([1])), sc.Tanh()],
                [fixed(DIVIDE, conv([1]), conv([1]))],
            ]
        ),
    ],
)
def test_a_claim_without_a_meaning_is_an_error(model, claim, shape, complaint):
    with pytest.raises(sc.SymconvError, match=complaint):
        sc.prove(model, claim, shape)


@pytest.mark.parametrize(
    ("model", "claim", "shape", "all_weights"),
    [
        (conv([1, 2]), E(Shift(1)), 4, True),
        (conv([[1], [2]]), E(Flip()), (3, 3), True),
        (S(conv([1]), scale([2])), E(Flip()), 3, True),
        (conv([1, 1]), E(Flip()), 3, False),
        (S(sc.LiftConv((2,), Flip()), sc.GroupPool(Flip())), E(Flip()), 3, True),
        (P(conv([1]), constant([[1, 2, 1]])), E(Flip()), 3, True),
        (P(conv([1]), constant([[1, 2, 1]], learned=True)), E(Flip()), 3, False),
        (P(conv([[1]]), constant([[[1], [2]]], learned=True)), E(Flip()), (2, 2), True),
        (S(conv([1]), pad(1, 1), SUM), INV(Shift(1)), 3, True),
        (S(conv([1], bias=0), SUM), INV(Shift(1)), 3, True),
        (S(conv([1], bias=0), pad(1, 1), SUM), INV(Shift(1)), 3, False),
        (S(conv([1], bias=0), GlobalPool("max")), INV(Shift(1)), None, True),
        (S(conv([1], bias=-1), sc.ReLU(), SUM), INV(Shift(1)), None, False),
        (S(conv([1], bias=sp.Symbol("b", negative=True)), sc.ReLU(), SUM), INV(Shift(1)), None, True),
    ],
)
def test_a_proof_tells_whether_it_read_weights_that_training_changes(model, claim, shape, all_weights):
    assert sc.prove(model, claim, shape).proof.all_weights == all_weights


@pytest.mark.parametrize(
    ("model", "side", "lines_up"),
    [
        (Conv((3,), stride=2), 7, True),
        (Conv((3,), stride=2), 8, False),
        (sc.Formula(lambda X, i: X[i] - 2 * X[i + 1]), 4, True),
        (sc.Formula(lambda X, i: (-1) ** i * X[i]), 4, False),
        (sc.Formula(lambda X, i: sp.Mod(i, 2) * X[i]), 4, False),
        (sc.Formula(lambda X, i: sp.Mod(i, 2) * X[i]), 5, True),
        (P(conv([1]), constant([[1, 2, 3]], learned=True)), 3, True),
        (P(conv([1]), constant([[1, 2, 3]])), 3, False),
        (S(P(crop(1, 0), constant([[1, 2, 3]], learned=True)), crop(0, 1)), 4, False),
    ],
)
def test_with_the_kernels_flipped_too_only_the_grids_matter(model, side, lines_up):
    assert mirrors(model.graph((side,)), 0) == lines_up


def test_only_the_position_along_the_flipped_axis_stands_in_the_way():
    graph = sc.Formula(lambda X, i, j: i * X[i, j] + X[i, j + 1]).graph((3, 3))
    assert [mirrors(graph, axis) for axis in (0, 1)] == [False, True]


def test_a_learned_constant_has_to_line_up_along_every_axis():
    model = S(P(crop((0, 1), (0, 0)), constant(np.ones((1, 2, 3)), learned=True)), crop((0, 0), (0, 1)))
    assert not mirrors(model.graph((2, 4)), 1)


@pytest.mark.parametrize(
    ("model", "centres"),
    [
        (conv([1, 2, 3]), (2, 0)),
        (S(same([1, 2, 3]), sc.MaxPool(2), conv([1, 1], dilation=2)), (5, 0)),
        (S(spread(2), conv([1, 1])), (2, 3)),
        (S(sc.MaxPool((3,)), spread(3)), (2, 0)),
        (S(same([1, 2, 3]), sc.MaxPool((3,)), spread(3)), (2, 0)),
        (S(pad(1, 0), sc.MaxPool((3,)), spread(3), pad(1, 0)), (0, 2)),
        (S(spread(2), spread(2), conv([1, 1])), (2, 7)),
        (S(spread(2), conv([1, 1]), conv([1], stride=2)), None),
        (S(conv([1, 1]), pool("max"), pad(1, 0), crop(0, 1)), (1, 0)),
        (P(S(conv([1, 1]), pool("max")), conv([1, 2, 3])), (2, 0)),
        (cat(constant([[1, 2]]), conv([1, 2, 3])), (2, 0)),
    ],
)
def test_the_declared_sizes_fix_the_centre_of_a_flip(model, centres):
    assert mirror_centres(model.graph((4,) if isinstance(model, Op) else None), 0) == centres


@pytest.mark.parametrize(("shift", "verdict"), [(1, "proved"), (2, "unknown")])
def test_outputs_between_the_taps_of_a_transposed_convolution_are_an_interior(shift, verdict):
    model = S(Conv((5, 1), padding="same"), sc.ConvTranspose((3, 2), stride=(2, 3)))
    result = sc.prove(model, E(Shift(0, shift), interior=True), (3, 3))
    assert (result.verdict, result.empty) == (verdict, verdict == "unknown")


def test_a_pool_along_one_axis_leaves_the_centre_of_the_other():
    centres = mirror_centres(S(pool("max", 1), fixed(Pad((1, 0), (0, 0)))).graph(None), 0)
    assert centres == (-2, 0) and type(centres.input) is int


def test_a_layer_that_only_passes_a_fraction_on_is_not_blamed():
    assert sc.prove(S(Conv((1,), stride=2), Conv((3,))), E(Shift(1))).offenders == ("0",)
