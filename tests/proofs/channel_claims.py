"""True claims and near misses for the rules that compare weights and follow channels."""

from fractions import Fraction

import numpy as np
import sympy as sp

import symconv as sc
from symconv import (
    C4,
    D4,
    Abs,
    Conv,
    Flip,
    Formula,
    GroupConv,
    GroupPool,
    LiftConv,
    ReLU,
    Roll,
    Rot90,
    Shift,
    Transpose,
)
from symconv.graph.functions import Attention
from symconv.graph.primitives import Pointwise
from tests.proofs.building import (
    DIVIDE,
    INV,
    LARGER,
    SUBTRACT,
    WINNER,
    E,
    P,
    S,
    attention,
    bank,
    by_shape,
    cat,
    constant,
    conv,
    crop,
    dense,
    dot,
    every,
    fixed,
    gather,
    pad,
    pick,
    pool,
    same,
    scale,
    spread,
    stretch,
    table,
)
from tests.proofs.cases import Claim as C

FLIP, ANY, ID = E(Flip()), E(Flip(), channels="any"), sc.Identity()
ODD, NEGATED = conv([1, -1]), E(Flip(), channels=[[-1]])
PAIR = bank([[[1, 2]], [[2, 1]]])  # a flip exchanges the two channels
EVEN_AND_ODD = bank([[[1, 1]], [[1, -1]]])
SHEAR = [[1, 1], [0, -1]]  # how a flip mixes the two channels of SHEARED
SHEARED = bank([[[0, 1]], [[1, -1]]])
a, b = sp.symbols("a b")
n = sp.Symbol("n", integer=True)

FILTERS = {
    "symmetric kernel": C(conv([1, 2, 1], bias=True), FLIP),
    "lopsided kernel": C(conv([1, 2]), FLIP, 3, "weights"),
    "unknown kernel": C(Conv((2,)), FLIP, 3, "weights"),
    "unknown weight of one tap": C(Conv((1, 3), bias=True), E(Flip(0)), (2, 3)),
    "kernel of symbols": C(conv([a * (b + 1), b, a * b + a]), FLIP),
    "kernel of other symbols": C(conv([a, b]), FLIP, 3, "weights"),
    "kernel that only flips": C(conv([[1, 1], [2, 2]]), E(Transpose()), (3, 3), "weights"),
    "kernel that only turns": C(conv(sc.symmetric_kernel((4, 4), C4)), E(C4), (4, 5)),
    "kernel that turns but does not flip": C(conv(sc.symmetric_kernel((4, 4), C4)), E(D4), (4, 4), "weights"),
    "odd kernel": C(ODD, NEGATED, 3),
    "odd kernel, unsigned": C(ODD, ANY, 3, "channels"),
    "odd kernel with a bias": C(conv([1, -1], bias=1), NEGATED, 3, "weights channels"),
    "even kernel, negated": C(conv([1, 1]), NEGATED, 3, "channels"),
    "exchanged filters": C(PAIR, E(Flip(), channels=[1, 0]), 3),
    "exchanged filters, unstated": C(PAIR, FLIP, 3, "channels"),
    "exchanged filters with other biases": C(bank([[[1, 2]], [[2, 1]]], bias=[0, 1]), ANY, 3, "weights"),
    "one tap on exchanged channels": C(S(PAIR, bank([[[1], [2]]])), ANY, 3, "weights"),
    "negated input": C(bank([[[1, 1], [1, -1]]]), E(Flip(), input_channels=[[1, 0], [0, -1]]), (2, 3)),
    "input channels that stay": C(bank([[[1, 1], [1, -1]]]), FLIP, (2, 3), "weights"),
    "group convolutions": C(S(LiftConv((2, 2), C4, bias=True), GroupConv((2, 2), C4), GroupPool(C4)), E(C4), (3, 3)),
    "the wrong direction of a cycle": C(LiftConv((2, 2), C4), E(Rot90(), channels=[1, 2, 3, 0]), (3, 3), "channels"),
    "groups that move together": C(S(PAIR, bank([[[1, 3]], [[3, 1]]], groups=2)), ANY, 4),
    "groups that only look alike": C(S(PAIR, bank([[[1]], [[2]]], groups=2)), ANY, 4, "weights"),
    "filters that match across groups": C(bank([[[1, 2]], [[2, 1]]], groups=2), ANY, (2, 3), "weights"),
    "groups torn apart": C(
        bank([[[1], [2]], [[1], [2]]], groups=2),
        E(Flip(), input_channels=[0, 3, 2, 1], channels="any"),
        (4, 2),
        "channels",
    ),
    "copies from one tap": C(S(LiftConv((1, 1), C4), ReLU(), GroupConv((2, 2), C4), GroupPool(C4)), E(C4), (3, 3)),
    "copies through two layers": C(
        S(LiftConv((1, 1), D4, out_channels=2), GroupConv((1, 1), D4, in_channels=2), GroupConv((2, 2), D4)),
        E(Rot90(), channels="any"),
        (3, 3),
    ),
    "copies from a symmetric filter": C(
        S(LiftConv((2, 2), C4, weights=[[1, 2], [2, 1]]), GroupConv((2, 2), C4)), E(C4, channels="any"), (3, 3)
    ),
    "copies that the claim exchanges": C(LiftConv((1,), Flip()), E(Flip(), channels=[1, 0]), 2),
    "mixed output": C(SHEARED, E(Flip(), channels=SHEAR), 3),
    "wrongly mixed output": C(SHEARED, E(Flip(), channels=[[1, 0], [1, -1]]), 3, "weights channels"),
    "mixed unknowns": C(Conv((2,), out_channels=2), E(Flip(), channels=SHEAR), 3, "weights channels"),
    "mixed output of a second layer": C(S(conv([1, 1]), SHEARED), E(Flip(), channels=SHEAR), 4),
    "one of two channels negated": C(EVEN_AND_ODD, ANY, 3, "channels"),
    "a doubling is no sign": C(
        S(sc.AvgPool((1,)), Abs()),
        E(Flip(), input_channels=[[0, 1], [2, 0]], channels=[1, 0]),
        (2, 2),
        "signs channels",
    ),
    "mixed input": C(bank([[[2], [1]]]), E(Flip(), input_channels=SHEAR), (2, 3)),
    "wrongly mixed input": C(bank([[[1], [2]]]), E(Flip(), input_channels=SHEAR), (2, 3), "weights"),
    "mixed input to groups": C(bank([[[1]], [[2]]], groups=2), E(Flip(), input_channels=SHEAR), (2, 3), "signs"),
    "mixed output of groups": C(
        bank([[[0, 1]], [[1, -1]]], groups=2), E(Flip(), channels=SHEAR), (2, 3), "weights channels"
    ),
    "mixed through a mean": C(sc.AvgPool((2,)), E(Flip(), input_channels=SHEAR, channels=SHEAR), (2, 4)),
    "mixed by another matrix": C(
        sc.AvgPool((2,)), E(Flip(), input_channels=SHEAR, channels=[[1, 2], [0, -1]]), (2, 4), "channels"
    ),
    "doubled is no sign": C(conv([1]), E(Flip(), input_channels=[[2]], channels=[[1]]), 2, "weights"),
    "a swap with a doubling": C(
        sc.AvgPool((1,)), E(Flip(), input_channels=[[0, 1], [2, 0]], channels="any"), (2, 2), "channels"
    ),
    "two rows that read one channel": C(
        sc.AvgPool((1,)),
        E(Flip(), input_channels=[[1, 0, 0], [1, 0, 0], [0, 0, 1]], channels="any"),
        (3, 2),
        "channels",
    ),
    "one row that reads two channels": C(
        sc.AvgPool((1,)),
        E(Flip(), input_channels=[[1, 1, 0], [0, 0, 0], [0, 0, 1]], channels="any"),
        (3, 2),
        "channels",
    ),
}

MIXED = E(Flip(), input_channels=SHEAR, channels=SHEAR)
SIGNS = {
    "even function": C(S(ODD, Abs()), FLIP, 3),
    "odd function": C(S(ODD, sc.Tanh()), NEGATED, 3),
    "function without parity": C(S(ODD, ReLU()), FLIP, 3, "signs"),
    "function of mixed channels": C(S(sc.AvgPool((1,)), sc.Tanh()), MIXED, (2, 3), "signs channels"),
    "maximum of negated pixels": C(S(ODD, sc.MaxPool(2)), NEGATED, 5, "signs"),
    "minimum of negated pixels": C(S(ODD, pool("min")), NEGATED, 5, "signs"),
    "largest in bins of negated pixels": C(S(ODD, gather(table([[0, 1]]), op="max")), NEGATED, 3, "signs"),
    "mean of negated pixels": C(S(ODD, sc.AvgPool(2)), NEGATED, 5),
    "product of signs": C(P(ODD, conv([1, 1]), merge="multiply"), NEGATED, 3),
    "sum of like signs": C(P(ODD, conv([2, -2])), NEGATED, 3),
    "sum of unlike signs": C(P(ODD, conv([1, 1])), NEGATED, 3, "signs"),
    "sum with one channel": C(P(PAIR, conv([1, 1])), ANY, 3),
    "sum of unlike orders": C(P(PAIR, bank([[[1, 1]], [[2, 2]]])), ANY, 3, "channels"),
    "equal parameters": C(S(PAIR, scale([3, 3])), ANY, 3),
    "unequal parameters": C(S(PAIR, scale([2, 3])), ANY, 3, "parameters"),
    "a mix of channels that stay": C(WINNER.but(rank=1), FLIP, (2, 3)),
    "a mix of channels that move": C(S(PAIR, WINNER), ANY, 3, "channels"),
}

COMBINATIONS = {
    "concatenation": C(cat(conv([1, 1]), PAIR), E(Flip(), channels=[0, 2, 1]), 3),
    "concatenation of mixed channels": C(cat(ID, sc.AvgPool((1,))), E(Flip(), input_channels=SHEAR), (2, 3), "signs"),
    "maximum of a pair": C(S(PAIR, pick([[0, 1]], "max")), FLIP, 3),
    "one of a pair": C(S(PAIR, pick([[0]])), ANY, 3, "channels"),
    "a pair, reordered": C(S(PAIR, pick([[1], [0]])), E(Flip(), channels=[1, 0]), 3),
    "sum of negated channels": C(pick([[0, 1]], "sum", ODD, conv([2, -2])), NEGATED, 3),
    "maximum of negated channels": C(pick([[0, 1]], "max", ODD, conv([2, -2])), NEGATED, 3, "signs"),
    "maxima of plain and of negated channels": C(
        pick([[0, 1], [2, 3]], "max", conv([1, 1]), conv([2, 2]), ODD, conv([2, -2])),
        E(Flip(), channels=[[1, 0], [0, -1]]),
        3,
        "signs",
    ),
    "flattened rows under a turn": C(
        S(conv([[1]]), pool("flatten", 1), pool("sum", 0)), INV(Transpose()), (2, 2), "anisotropy"
    ),
    "flattened rolls of one axis": C(S(conv([[1]]), pool("flatten", 0, 1)), INV(Roll(1, n)), (2, 3), "flatten"),
    "flattened shift": C(S(conv([1]), pool("flatten")), E(Shift(1), channels=[0, 1, 2]), 3, "global"),
    "maximum of one negated channel": C(S(EVEN_AND_ODD, pick([[1]], "max")), NEGATED, 3),
    "sum of one negated channel and another": C(S(EVEN_AND_ODD, pick([[0, 1]])), FLIP, 3, "channels"),
    "flattened flip": C(S(conv([1]), pool("flatten"), dense([[1, 2, 1]])), INV(Flip()), 3),
    "flattened flip, lopsided": C(S(conv([1]), pool("flatten"), dense([[1, 2, 2]])), INV(Flip()), 3, "weights"),
    "flattened roll": C(S(conv([1]), pool("flatten")), E(Roll(1), channels=[2, 0, 1]), 3),
    "flattened rolls": C(S(conv([1]), pool("flatten")), INV(Roll()), 3, "flatten"),
    "flattened pair": C(S(PAIR, pool("flatten")), E(Flip(), channels=[3, 2, 1, 0]), 3),
    "flattened signs": C(S(ODD, pool("flatten")), E(Flip(), channels=[[0, -1], [-1, 0]]), 3),
    "flattened mix": C(S(sc.AvgPool((1,)), pool("flatten")), INV(Flip(), input_channels=SHEAR), (2, 1), "signs"),
    "flattened turn": C(S(conv([[1]]), pool("flatten", 0, 1)), E(Rot90(), channels=[2, 5, 1, 4, 0, 3]), (2, 3)),
    "flattened rows": C(S(conv([[1]]), pool("flatten", 1)), E(Flip(), channels=[2, 1, 0]), (2, 3)),
    "flattened past its period": C(
        S(pad(0, 3, "circular"), conv([1, 1]), pool("flatten")), E(Flip(), channels=[4, 3, 2, 1, 0]), 3
    ),
    "flattened past its period, wrapped": C(
        S(pad(0, 3, "circular"), conv([1, 1]), pool("flatten")), E(Flip(), channels=[1, 0, 4, 3, 2]), 3, "channels"
    ),
    "bags in one order": C(attention(3, pool("sum"), pool("bag"), S(ReLU(), pool("bag"))), INV(Roll(1)), 3),
    "bags in two orders": C(
        attention(4, pool("sum"), S(pad(0, 2, "circular"), pool("bag")), S(spread(2), pool("bag"))),
        INV(Roll(1)),
        2,
        "channels",
    ),
    "a bag as queries": C(
        fixed(Pointwise(Attention(((3, 1), (1, 3), (1, 3)), 3, ())), *[pool("bag")] * 3, rank=1),
        INV(Roll(1)),
        3,
        "channels",
    ),
    "a bag against fixed values": C(
        attention(3, pool("sum"), pool("bag"), constant([[1], [2], [4]])), INV(Roll(1)), 3, "channels"
    ),
    "a bag times fixed weights": C(dot(3, pool("bag"), constant([[1], [2], [4]])), INV(Roll(1)), 3, "channels"),
    "a ufunc that is even": C(S(ODD, sc.Pointwise(np.square)), E(Flip()), 4),
    "a bag left over": C(S(conv([1]), pool("bag")), INV(Flip()), 3, "channels"),
    "a bag read in order": C(S(conv([1]), pool("bag"), pick([[0]])), INV(Flip()), 3, "channels"),
    "a bag mapped in order": C(S(conv([1]), pool("bag"), ReLU()), INV(Flip()), 3, "channels"),
    "a bag of negated pixels": C(
        attention(2, pool("sum"), S(ODD, pool("bag")), S(conv([1, 1]), pool("bag"))), INV(Flip()), 3, "channels"
    ),
}

TURNED = [conv(np.rot90([[1, 2], [3, 5]], turns)) for turns in range(4)]
LEFT, RIGHT = conv([1, 2]), conv([2, 1])
SQUARE, CUBE = (sc.Pointwise(np.frompyfunc(lambda x, n=n: x**n, 1, 1)) for n in (2, 3))
BRANCHES = {
    "exchanged branches": C(P(S(LEFT, ReLU()), S(RIGHT, ReLU())), FLIP, 3),
    "exchanged on the infinite grid": C(P(S(LEFT, ReLU()), S(RIGHT, ReLU()), merge="multiply"), FLIP),
    "exchanged and concatenated": C(cat(LEFT, RIGHT), E(Flip(), channels=[1, 0]), 3),
    "exchanged and pooled": C(pick([[0, 1]], "max", LEFT, RIGHT), FLIP, 3),
    "exchanged and subtracted": C(fixed(SUBTRACT, LEFT, RIGHT), FLIP, 3, "channels"),
    "exchanged and subtracted is odd": C(fixed(SUBTRACT, LEFT, RIGHT), NEGATED, 3),
    "total variation": C(S(fixed(SUBTRACT, crop(1, 0), crop(0, 1)), Abs(), pool("sum")), INV(Flip()), 3),
    "exchanged and divided": C(
        fixed(DIVIDE, S(LEFT, sc.Sigmoid()), S(RIGHT, sc.Sigmoid())), NEGATED, 3, "weights channels"
    ),
    "four corners": C(P(*(crop((r, c), (1 - r, 1 - c)) for r in (0, 1) for c in (0, 1))), E(D4), (3, 4)),
    "even and odd pixels": C(fixed(LARGER, every(2), S(crop(1, 0), every(2))), FLIP, 4),
    "even and odd pixels that leave one out": C(
        fixed(LARGER, S(crop(0, 1), every(2)), S(crop(1, 0), every(2))), FLIP, 5, "branches skew"
    ),
    "slices of slices": C(P(S(every(2), crop(1, 0), every(2)), S(crop(1, 0), every(4))), FLIP, 8),
    "slices beside a sum": C(P(every(2, size=2), S(crop(1, 0), every(2))), FLIP, 4, "stride"),
    "slices beside a weight": C(P(conv([2], stride=2), S(crop(1, 0), every(2))), FLIP, 4, "stride"),
    "slices beside padding": C(P(S(crop(0, 1), pad(1, 0)), S(crop(1, 0), pad(0, 1))), FLIP, 4),
    "four strided corners": C(
        P(*(S(crop((r, 0), (0, 0)), every(2, 1), crop((0, c), (0, 0)), every(1, 2)) for r in (0, 1) for c in (0, 1))),
        E(D4),
        (2, 4),
    ),
    "exchanged crops": C(P(crop(1, 0), crop(0, 1)), FLIP, 3),
    "gradient magnitude": C(P(S(same([[1, 0, -1]]), Abs()), S(same([[1], [0], [-1]]), Abs())), E(D4), (3, 4)),
    "other functions": C(P(S(LEFT, ReLU()), S(RIGHT, Abs())), FLIP, 3, "weights"),
    "other functions of one name": C(P(S(LEFT, SQUARE), S(RIGHT, CUBE)), FLIP, 3, "weights"),
    "other parameters": C(P(S(LEFT, scale([2])), S(RIGHT, scale([3]))), FLIP, 3, "weights"),
    "like parameters": C(P(S(LEFT, scale([2])), S(RIGHT, scale([2]))), FLIP, 3),
    "other pools": C(P(S(LEFT, sc.MaxPool(2)), S(RIGHT, sc.AvgPool(2))), FLIP, 5, "weights"),
    "other fills": C(
        P(S(LEFT, pad(1, 1), conv([1, 1]), Abs()), S(RIGHT, pad(1, 1, fill=1), conv([1, 1]), Abs())), FLIP, 3, "weights"
    ),
    "other modes": C(P(S(LEFT, pad(1, 1, "reflect")), S(RIGHT, pad(1, 1, "replicate"))), FLIP, 3, "weights"),
    "a bias in one branch": C(P(S(LEFT, ReLU()), S(conv([2, 1], bias=1), ReLU())), FLIP, 3, "weights"),
    "a bias named as ours": C(
        P(S(conv([1, 2], bias=True), ReLU()), S(conv([2, 1], bias=sp.Symbol("b_0.0")), ReLU())), FLIP, 3, "weights"
    ),
    "unknowns in each branch": C(P(S(Conv((1,)), LEFT), S(Conv((1,)), RIGHT)), FLIP, 3, "weights"),
    "whole numbers beside floats": C(P(S(LEFT, ReLU()), S(conv([2.0, 1.0]), ReLU())), FLIP, 3),
    "masks across the flip in each branch": C(
        P(
            *(
                P(conv([taps]), constant([mask]), merge="multiply")
                for taps, mask in (([1, 2], [[1], [2]]), ([2, 1], [[1], [3]]))
            )
        ),
        FLIP,
        (2, 3),
        "weights",
    ),
    "product of four turned branches": C(S(P(*TURNED, merge="multiply"), pool("max", 0, 1)), INV(C4), (3, 3)),
    "fractions beside floats": C(P(conv([Fraction(1, 2), 2]), conv([2.0, 0.5])), FLIP, 3),
    "sum of four turned branches": C(P(*(S(turned, ReLU()) for turned in TURNED)), E(C4), (3, 4)),
    "sum of three of them": C(P(*(S(turned, ReLU()) for turned in TURNED[:3])), E(C4), (3, 3), "weights"),
    "maximum of four, from zero": C(
        fixed(
            LARGER, fixed(LARGER, S(TURNED[0], sc.Pointwise(lambda x: 0 + x)), TURNED[1]), fixed(LARGER, *TURNED[2:])
        ),
        E(C4),
        (3, 3),
    ),
    "sums within a maximum": C(fixed(LARGER, P(*TURNED[:2]), P(*TURNED[2:])), E(C4), (3, 3), "weights"),
    "differences of four": C(
        fixed(SUBTRACT, fixed(SUBTRACT, *TURNED[:2]), fixed(SUBTRACT, *TURNED[2:])), E(C4), (3, 3), "weights"
    ),
    "the same at the turned shape": C(
        by_shape(S(conv([[1, 2]]), scale([2])), S(conv([[1], [2]]), scale([2]))), E(Transpose()), (2, 3)
    ),
    "another function at the turned shape": C(by_shape(ReLU(), Abs()), E(Transpose()), (2, 3), "path"),
    "other parameters at the turned shape": C(by_shape(scale([2]), scale([3])), E(Transpose()), (2, 3), "parameters"),
    "other groups at the turned shape": C(
        by_shape(bank([[[[1]]], [[[1]]]], groups=2), bank([[[[1]], [[1]]]] * 2)), E(Transpose()), (2, 2, 3), "path"
    ),
    "other channels at the turned shape": C(by_shape(pick([[0]]), pick([[1]])), E(Transpose()), (2, 2, 3), "channels"),
    "more channels at the turned shape": C(by_shape(pick([[0]]), pick([[0, 1]])), E(Transpose()), (2, 2, 3), "path"),
    "other sides at the turned shape": C(
        by_shape(
            S(pool("max", 0, 1), stretch(2, 2), pool("sum", 0, 1)),
            S(pool("max", 0, 1), stretch(2, 3), pool("sum", 0, 1)),
        ),
        INV(Transpose()),
        (2, 3),
        "global",
    ),
}

CONSTANTS = {
    "symmetric mask": C(P(ID, constant([[1, 2, 1]])), FLIP, 3),
    "lopsided mask": C(P(ID, constant([[1, 2, 2]])), FLIP, 3, "position"),
    "mask across the flip": C(P(ID, constant([[[1], [2]]])), FLIP, (2, 3)),
    "mask across the shift": C(P(ID, constant([[[1], [2]]])), E(Shift(0, 1)), (2, 3)),
    "mask along one axis under a turn": C(P(ID, constant([[[1], [2]]])), E(Transpose()), (2, 2), "position"),
    "symmetric mask under a turn": C(P(ID, constant([[[1, 2], [2, 3]]])), E(Transpose()), (2, 2)),
    "lopsided mask under a turn": C(P(ID, constant([[[1, 2], [3, 3]]])), E(Transpose()), (2, 2), "position"),
    "periodic mask": C(P(ID, constant([[1, 2, 1, 2, 1]])), E(Shift(2)), 5),
    "periodic mask, shifted back": C(P(ID, constant([[1, 2, 1, 2, 1]])), E(Shift(-2)), 5),
    "mask that differs at its start": C(P(ID, constant([[3, 2, 1, 2, 1]])), E(Shift(2)), 5, "position"),
    "periodic mask, every shift": C(P(ID, constant([[1, 2, 1, 2, 1]])), E(Shift()), 5, "position"),
    "periodic mask, rolled": C(P(ID, constant([[1, 2, 1, 2]])), E(Roll(2)), 4),
    "mask that does not wrap": C(P(ID, constant([[1, 2, 1, 2, 1]])), E(Roll(2)), 5, "position"),
    "mask beside a pool": C(P(pool("max"), constant([[1, 2, 1]])), FLIP, 3),
    "lopsided mask beside a pool": C(P(pool("max"), constant([[1, 2, 2]])), FLIP, 3, "position"),
    "a mask alone": C(constant([[1, 2, 1]]), FLIP, 3),
    "infinite mask": C(fixed(LARGER, ID, constant([[-np.inf, 0, -np.inf]])), FLIP, 3),
    "mask of bytes": C(cat(ID, constant(np.array([[1, 2], [2, 1], [0, 255]], np.uint8))), ANY, 2, "position"),
    "mask that varies along and across the shift": C(
        P(ID, constant([[[1, 2], [3, 4]]])), E(Shift(0, 1)), (2, 2), "position"
    ),
    "mask under every shift of one axis": C(P(ID, constant([[[1, 1, 2]] * 2])), E(Shift(0, n)), (2, 3), "position"),
    "masks that change places": C(cat(ID, constant([[1, 2], [2, 1]])), ANY, 2),
    "mask on content in the frame": C(
        S(P(ID, constant([[1, 2, 1, 2, 1]]), merge="multiply"), pool("sum")), INV(Shift(1)), 5, "position global"
    ),
    "coordinates": C(sc.AddCoords(), E(Shift(1)), None, "position"),
    "coordinates, transposed": C(S(conv([[1]]), sc.AddCoords()), E(Transpose(), channels=[0, 2, 1]), (2, 3)),
    "coordinates, flipped": C(S(conv([1]), sc.AddCoords()), FLIP, None, "position"),
    "unshared weights": C(sc.LocallyConnected((1,)), E(Shift(1)), 3, "position"),
}

i = sp.Symbol("i", integer=True)
CHECKERED = Formula(lambda X, i: X[i] * sp.Mod(i, 2))
FORMULAS = {
    "formula under a shift": C(Formula(lambda X, i: X[i] * X[i + 1] ** 2), E(Shift())),
    "formula under a flip": C(Formula(lambda X, i: (X[i - 1] + X[i + 1]) * X[i]), FLIP),
    "lopsided formula": C(Formula(lambda X, i: X[i] * X[i + 1] ** 2), FLIP, 3, "formula"),
    "strided formula": C(Formula(lambda X, i: sp.Max(X[2 * i], X[2 * i + 1])), FLIP, 4),
    "odd formula": C(Formula(lambda X, i: X[i] - X[i + 1]), NEGATED, 3),
    "formula of negated channels": C(S(EVEN_AND_ODD, Formula(lambda X, i: X[i] * X[i + 1])), FLIP, 4),
    "formula that keeps signs": C(
        S(EVEN_AND_ODD, Formula(lambda X, i: X[i] + X[i + 1])), E(Flip(), channels=[[1, 0], [0, -1]]), 4
    ),
    "formula without parity": C(S(ODD, Formula(lambda X, i: X[i] + 1)), FLIP, 3, "formula"),
    "formula of mixed channels": C(Formula(lambda X, i: X[i] ** 2), MIXED, (2, 3), "signs channels"),
    "formula under a turn": C(
        Formula(lambda X, i, j: X[i, j] * X[i + 1, j + 1] + X[i + 1, j] * X[i, j + 1]), E(D4), (3, 4)
    ),
    "oblong formula under a turn": C(
        Formula(lambda X, i, j: X[i, j] + X[i + 2, j]), E(Transpose()), None, "anisotropy"
    ),
    "position with a period": C(CHECKERED, E(Shift(2)), 5),
    "position within its period": C(CHECKERED, E(Shift(1)), 5, "formula"),
    "position under a roll": C(CHECKERED, E(Roll(2)), 4),
    "position that does not wrap": C(CHECKERED, E(Roll(2)), 5, "formula"),
    "position under a flip": C(CHECKERED, FLIP, 5),
    "position off centre": C(CHECKERED, FLIP, 4, "formula"),
    "position after a pool": C(S(pool("max"), stretch(4), CHECKERED), FLIP, 4, "formula"),
    "position across a roll": C(Formula(lambda X, i, j: X[i, j] * i), E(Roll(0, 1)), (2, 3)),
    "formula that has to be expanded": C(Formula(lambda X, i: (X[i] + 1) * X[i + 1] + X[i]), FLIP),
    "position across a flip": C(Formula(lambda X, i, j: X[i, j] * i), FLIP),
    "position under a transposition": C(Formula(lambda X, i, j: X[i, j] * i), E(Transpose()), (2, 2), "formula"),
    "offset named as the index": C(Formula(lambda X, i: X[i] * sp.Mod(i, 3)), E(Shift(3 * i))),
    "position times the background": C(S(CHECKERED, pad(1, 1), pool("sum")), INV(Shift(2)), 5),
    "a formula that has no value at zero": C(
        S(Formula(lambda X, i: sp.Max(X[i] / X[i + 1], 0)), pad(1, 1), pool("sum")), INV(Shift(1)), 4, "global"
    ),
}

CLAIMS = FILTERS | SIGNS | COMBINATIONS | BRANCHES | CONSTANTS | FORMULAS
