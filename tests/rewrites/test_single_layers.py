"""For each kind of layer: a rewrite takes it or leaves it as it should, and keeps the function either way."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

import symconv as sc
from symconv.graph import lowerings
from symconv.graph.bands import PAST
from symconv.graph.functions import Recurrent, Running, Slot, Softmax
from symconv.graph.patterns import Index, applied
from symconv.graph.primitives import Attend, Join, Pointwise, Position, Scan, Space, Stencil, Window
from symconv.graph.weights import Known, Symbolic
from symconv.rewrites.batches import unbatched
from symconv.rewrites.carries import with_scans_joined
from symconv.rewrites.composing import composed
from symconv.rewrites.flips import without_undone_flips
from symconv.rewrites.merging import merged_chunks
from symconv.rewrites.mosaics import as_mosaics
from symconv.rewrites.overlaps import with_overlaps_added
from symconv.rewrites.trimming import trimmed, used_taps
from tests.proofs.building import (
    P,
    S,
    cat,
    constant,
    crop,
    dense,
    dot,
    every,
    fixed,
    function,
    gather,
    pad,
    pick,
    pool,
    reverse,
    scale,
    spread,
    stretch,
    table,
)
from tests.rewrites.comparing import call, count, each, rewritten

X, ID, w = Slot.INPUT, sc.Identity(), sp.Symbol("w")


def formula(make, size=1, tap=0):
    """Of one tap, with its numbers left as they are."""
    i, x = sp.symbols("i x")
    return fixed(Window((size,), (1,), (1,), Stencil(make(x), (i,), ((x, (tap,)),))), rank=1)


def sum_and_one(a, b):
    return a + b + 1


BLUR = each([1, 2], copies=2)
# Each stands between two convolutions, and is given with the number of windows and maps that are left.
BETWEEN = {
    "nothing": (ID, 1),
    "a mean": (every(1, size=2, op="mean"), 1),
    "a maximum": (every(1, size=2, op="max"), 3),
    "unlike groups": (each([1], [2]), 1),
    "unlike biases": (each([1], [1], bias=[1, 2]), 1),
    "fractions and symbols": (sc.Conv(weights=[[[Fraction(1, 3)], [w]]] * 2, in_channels=2, out_channels=2), 1),
    "symbols in one branch": (P(ID, sc.Formula(lambda x, i: w * x[i])), 1),
    "unknown weights": (sc.Conv((1,), in_channels=2, out_channels=2), 3),
    "an infinite weight": (each([math.inf], [1.0]), 3),
    "a complex weight": (each([1j], [1.0]), 3),
    "a formula with a float": (formula(lambda x: 0.1 * x), 3),
    "a formula with an infinite term": (formula(lambda x: x - sp.oo), 3),
    "a function of two maps with a bias": (fixed(function("sum", sum_and_one, sum_and_one, inputs=2), ID, ID), 1),
    "a linear formula": (sc.Formula(lambda x, i: 2 * (x[i] - w * x[i + 1]) + 3), 1),
    "a product of pixels": (sc.Formula(lambda x, i: x[i] * x[i + 1]), 3),
    "a sum with a sine": (sc.Formula(lambda x, i: x[i] + sp.sin(x[i + 1])), 3),
    "a formula of the position": (sc.Formula(lambda x, i: i * x[i]), 3),
    "a linear function": (call("lerp", X, 3, 0.25), 1),
    "a sum with a bias": (P(call("add", X, 1), call("sub", 2, X)), 1),
    "a factor for each channel": (scale([2, 3]), 1),
    "a divisor for each channel": (
        fixed(Pointwise(lowerings.pointwise("div", X, Slot.PARAMETER).function, (Known.of(np.array([2, 3])),))),
        3,
    ),
    "an irrational factor": (sc.Pointwise(lambda x: sp.sqrt(2) * x), 3),
    "an infinite term": (call("add", X, math.inf), 3),
    "a function without a formula": (call("gelu"), 3),
    "a channel that is broadcast": (P(ID, pick([[0]])), 4),
    "a statistic that is broadcast": (P(ID, pool("sum")), 3),
    "a mean of channels": (pick([[0, 1], [1, 1]], "mean"), 1),
    "a sum of channels": (pick([[0, 1], [1, 1]]), 1),
    "the largest channel": (pick([[0, 1], [1, 1]], "max"), 2),
    "the largest of one channel": (pick([[1], [0]], "max"), 1),
    "zeros around a result": (pad(1, 0), 2),
    "threes around a result": (S(pad(1, 0, fill=3), BLUR), 2),
    "zeros around a bias": (S(pad(1, 1), call("add", X, 1), pad(1, 1)), 3),
    "a sum whose first branch has a bias": (S(pad(1, 1), P(call("add", X, 1), ID), pad(1, 1)), 3),
    "a sum whose last branch has a bias": (
        S(pad(1, 1), call("lerp", X, X, 0.25, on=(ID, call("add", X, 1))), pad(1, 1)),
        3,
    ),
    "infinite padding further back": (S(pad(1, 0, fill=-math.inf), every(1), each([0, 1], copies=2)), 4),
    "infinite padding before a maximum": (S(pad(1, 0, fill=-math.inf), every(1, size=2, op="max"), BLUR), 3),
    "infinite padding": (S(pad(1, 0, fill=-math.inf), each([0, 1], copies=2), call("relu")), 4),
}


@pytest.mark.parametrize("name", BETWEEN)
@np.errstate(all="ignore")
def test_what_is_multiplied_out(name):
    layer, left = BETWEEN[name]
    assert count(rewritten(composed, S(BLUR, layer, BLUR)), Window | Pointwise) == left


@pytest.mark.parametrize(
    ("model", "taps"),
    [
        (S(pad(2, 0, "reflect"), BLUR, BLUR), [3]),
        (S(pad(1, 1), each([1, 2], bias=[0], copies=2), pad(0, 2), BLUR), [3]),
        (S(pad(1, 1), sc.Formula(lambda x, i: x[i] + x[i + 1] + 1), pad(0, 2), BLUR), [2, 2]),
        (S(pad(1, 0), BLUR, pad(1, 0), BLUR), [3]),
        (P(S(pad(1, 0, "reflect"), every(1), crop(1, 0)), S(pad(1, 0), BLUR)), [2]),
        (each([0, 1, 2], copies=2), [2]),
        (S(call("add", X, 1), pad(1, 1, "reflect"), BLUR), [2]),
        (S(pad(1, 0, "circular"), BLUR, pad(1, 0, "circular"), BLUR), [3]),
        (S(each([1, 2], bias=[1], copies=2), crop(1, 0), BLUR), [3]),
        (P(crop(0, 4), every(2)), [1]),
        (each([1, 0, 2], copies=2), [3]),
        (each([0, 0, 0], copies=2), [1]),
        (each([0, 0, 0, 0], copies=2), [2]),
        (
            S(
                sc.Formula(lambda x, i: (w + 1) * x[i] + x[i + 1]),
                P(sc.Formula(lambda x, i: (w - 1) * x[i]), sc.Formula(lambda x, i: (1 - w) * x[i])),
            ),
            [2],
        ),
    ],
)
def test_the_taps_that_are_left(model, taps):
    assert [node.op.size[0] for node in rewritten(composed, model).nodes if isinstance(node.op, Window)] == taps


GRU = Recurrent("gru", 2, 2)
WEIGHTS, OTHERS = (tuple(Known.of(np.full(shape, n)) for shape in GRU.weight_shapes) for n in (0.2, 0.3))
TOTAL, CELL = Scan(0, Running("sum")), Scan(0, GRU, WEIGHTS)
EARLY, LATE = crop(0, 5), crop(3, 0)
STATE, SUMS = S(EARLY, fixed(replace(CELL, final=True))), S(EARLY, fixed(TOTAL))


def plus(total, scan=TOTAL, name="add"):
    return call(name, X, X, on=(S(LATE, fixed(scan)), total))


@pytest.mark.parametrize(
    ("model", "is_joined"),
    [
        (fixed(CELL, LATE, STATE), True),
        (fixed(replace(CELL, final=True), LATE, STATE), True),
        (fixed(CELL, LATE, cat(S(STATE, pick([[0]])), S(STATE, pick([[1]])))), False),
        (fixed(CELL, LATE, S(STATE, cat(pick([[0]]), pick([[1]])))), True),
        (fixed(CELL, LATE, S(STATE, pick([[1], [0]]))), False),
        (fixed(CELL, LATE, S(STATE, pick([[0, 1], [1, 1]]))), False),
        (fixed(CELL, LATE, S(STATE, cat(pick([[0]]), S(call("neg"), pick([[1]]))))), False),
        (fixed(replace(CELL, weights=OTHERS), LATE, STATE), False),
        (fixed(CELL, LATE, S(EARLY, fixed(CELL), crop(2, 0), pool("sum"))), False),
        (plus(STATE, CELL), False),
        (plus(S(crop(0, 3), fixed(TOTAL))), False),
        (plus(S(EARLY, pool("sum"))), True),
        (plus(S(EARLY, pool("max"))), False),
        (plus(S(EARLY, pool("sum"), pick([[0]]))), False),
        (plus(S(EARLY, pick([[0]]), pool("sum"))), False),
        (plus(S(SUMS, crop(2, 0), pool("sum"))), True),
        (plus(S(SUMS, crop(1, 0), pool("sum"))), False),
        (plus(S(SUMS, crop(1, 1), pool("sum"))), False),
        (plus(S(SUMS, pad(-3, 1), pool("sum"))), False),
        (plus(S(SUMS, pad(1, 0), crop(3, 0), pool("sum"))), False),
        (plus(S(SUMS, crop(0, 2), pool("sum"))), False),
        (plus(S(SUMS, crop(2, 0), pool("sum")), Scan(0, Running("max")), "maximum"), False),
        (call("add", X, X, on=(fixed(TOTAL, LATE, pool("max")), S(EARLY, pool("sum")))), False),
    ],
)
def test_a_scan_is_resumed_only_from_its_own_last_carry(model, is_joined):
    simpler = rewritten(with_scans_joined, S(model))
    last = next(node for node in reversed(simpler.nodes) if isinstance(node.op, Scan))
    assert (last.inputs[0].sides == (8,)) == is_joined


@pytest.mark.parametrize(
    ("layer", "channels"),
    [
        (every(1, size=2, op="max"), 2),
        (each([1, 2], [3, 4], bias=[1, 2], copies=2), 2),
        (each([1, 2], [3, 4], copies=2), 2),
        (call("tanh"), 2),
        (call("mul", X, X, on=(ID, S(pick([[0]]), pick([[0]] * 4)))), 2),
        (fixed(Pointwise(Softmax(((4,),), 4))), 4),
        (fixed(CELL, ID, S(pool("sum"), pick([[0], [1]]))), 4),
        (fixed(CELL, ID, pool("sum")), 2),
        (fixed(Scan(0, Running("sum")), ID, S(pool("sum"), pick([[0], [1], [2], [3]]))), 2),
        (fixed(Attend((PAST,), 2, 2, 2), ID, ID, ID), 2),
        (fixed(Attend((PAST,), 2, 2, 2, bias=applied("mul", Index(-3), Index(-1))), ID, ID, ID), 4),
    ],
)
def test_only_the_images_that_are_read_are_computed(layer, channels):
    model = S(crop(1, 0), layer)
    simpler, kind = rewritten(unbatched, S(model, pick([[2], [3]])), (4, 5)), type(model.graph((4, 5)).output.op)
    assert next(node for node in reversed(simpler.nodes) if isinstance(node.op, kind)).channels == channels


TWICE = S(pick([[0]]), pick([[0], [0]]))


@pytest.mark.parametrize("model", [S(TWICE, dense([[1, 2]])), dot(2, TWICE, ID, rank=1)])
def test_a_layer_that_mixes_channels_keeps_those_that_repeat(model):
    assert [x.channels for x in rewritten(unbatched, model).output.inputs] in ([2], [2, 2])


def in_two(first, second=None, ends=(4, 4)):
    return fixed(Join(0), S(crop(0, ends[0]), first), S(crop(ends[1], 0), second or first), rank=1)


@pytest.mark.parametrize(
    ("model", "is_merged"),
    [
        (in_two(BLUR, ends=(3, 4)), True),
        (in_two(BLUR), False),
        (in_two(P(call("abs"), ID)), True),
        (in_two(P(crop(0, 1), crop(1, 0)), ends=(3, 4)), False),
        (in_two(pick([[1], [0]])), True),
        (in_two(pick([[1], [0]]), pick([[0], [1]])), False),
        (in_two(cat(pick([[0]]), pick([[1]])), cat(ID)), False),
        (in_two(call("abs"), S(crop(1, 0), call("abs")), ends=(4, 3)), True),
        (in_two(call("abs"), call("neg")), False),
        (in_two(every(2)), True),
        (in_two(every(2), ends=(4, 5)), False),
        (in_two(every(1, size=2), every(1), ends=(3, 4)), False),
        (in_two(sc.Formula(lambda x, i: i * x[i])), False),
        (in_two(S(pad(1, 0), BLUR)), False),
        (in_two(P(ID, pool("sum"))), False),
        (in_two(fixed(TOTAL)), False),
    ],
)
def test_which_chunks_are_the_whole(model, is_merged):
    assert count(rewritten(merged_chunks, model), Join) == (not is_merged)


def plus_numbers(numbers, *, learned=False):
    function = lowerings.pointwise("add", X, Slot.PARAMETER).function
    return fixed(Pointwise(function, (Known.of(np.array(numbers), learned=learned),)))


def after(*pieces):
    """The input, with other pieces before it."""
    return fixed(Join(0), *pieces, ID, rank=1)


@pytest.mark.parametrize(
    ("model", "primitives", "reads_weights"),
    [
        (call("add", X, 0), "", False),
        (plus_numbers([0, 0]), "", False),
        (plus_numbers([0, 1]), "Pointwise", False),
        (plus_numbers([0, 0], learned=True), "Pointwise", False),
        (P(ID, constant(np.zeros((2, 8)), learned=True)), "Position Pointwise", False),
        (P(ID, S(pad(8, 0), crop(0, 8))), "", False),
        (P(ID, S(pad(8, 0, fill=1), crop(0, 8))), "Pad Pad Pointwise", False),
        (P(pick([[0]]), S(pad(8, 0), crop(0, 8))), "Combine Pad Pad Pointwise", False),
        (S(pad(2, -2, "circular"), crop(2, 0)), "Pad", False),
        (S(pad(1, 0, fill=3), pad(0, 2, fill=3)), "Pad", False),
        (S(pad(1, 0, fill=math.nan), pad(0, 2, fill=math.nan)), "Pad Pad", False),
        (after(constant([[Fraction(1, 3)] * 2] * 2)), "Position Join", False),
        (after(fixed(Position(Space(2, (2,), (True,)), Symbolic(np.full((2, 2), w))))), "Position Join", False),
        (after(constant([[3, 3]] * 2)), "Pad", False),
        (after(constant([[3, 3]] * 2, learned=True)), "Pad", True),
        (after(S(constant([[3]] * 2), stretch(2))), "Pad", False),
        (after(constant([[3, 4]] * 2)), "Position Join", False),
        (S(gather(table([4, 5, 6, 0, 1, 2])), crop(1, 1)), "Pad Pad Join", False),
        (gather(table([4, 5, 6, 0, 1, 2], [[2]] * 6)), "Resample", False),
        (gather(table([[4, 0], [5, 0], [6, 0]])), "Resample", False),
        (gather(table([4, 5, 6, 0, 1, 2])), "Pad Pad Join", False),
        (gather(table([4, 2, 0])), "Resample", False),
    ],
)
def test_what_a_mosaic_sees_through(model, primitives, reads_weights):
    simpler = rewritten(as_mosaics, S(crop(0, 0), model))
    assert " ".join(type(node.op).__name__ for node in simpler.nodes[1:]) == primitives
    assert simpler.reads_weights == reads_weights


BIAS = Known.of(np.array([1, 2]))
TAPS = Known.of(np.array([[[1, 2, 3]], [[4, 5, 7]]]))


def widened(factor, bias=None, taps=TAPS):
    return S(spread(factor), pad(2, 2), fixed(Window((3,), (1,), (1,), "conv", taps, bias, 2)))


def biased(name, bias=BIAS):
    return fixed(Pointwise(lowerings.pointwise(name, X, Slot.PARAMETER).function, (bias,)))


def beside_zeros(*pieces):
    return S(fixed(Join(0), *pieces, rank=1), fixed(Window((3,), (1,), (1,), "conv", TAPS, None, 2)))


FIRST_HALF, SECOND_HALF = S(crop(0, 4), pad(0, 4)), S(crop(4, 0), pad(4, 0))
ZEROS, UNKNOWN = constant(np.zeros((2, 4))), Symbolic(np.array([w, 2 * w]))


def overlapping(first, second, gap):
    return P(S(crop(0, 4), first, pad(0, gap)), S(crop(4, 0), second, pad(gap, 0)))


@pytest.mark.parametrize(
    ("model", "sums"),
    [
        (overlapping(widened(2), widened(2), 8), 0),
        (overlapping(widened(2), widened(2), 4), 1),
        (overlapping(widened(2), widened(2), 7), 1),
        (P(S(crop(0, 6), pad(0, 4), spread(2)), S(crop(6, 0), pad(2, 0), spread(3))), 1),
        (P(S(FIRST_HALF, spread(2), crop(2, 0)), S(SECOND_HALF, spread(2), crop(2, 0))), 0),
        (P(S(FIRST_HALF, spread(2), pad(2, 0)), S(SECOND_HALF, spread(2), pad(2, 0))), 0),
        (P(S(FIRST_HALF, spread(2), crop(1, 0)), S(SECOND_HALF, spread(2), crop(0, 1))), 1),
        (overlapping(*[S(pad(1, 1), every(1, size=2, op="max"))] * 2, 4), 1),
        (overlapping(pick([[0]]), ID, 4), 1),
        (P(beside_zeros(crop(0, 4), ZEROS), beside_zeros(ZEROS, crop(4, 0))), 0),
        (overlapping(widened(3), widened(3), 12), 0),
        (overlapping(widened(2, BIAS), widened(2), 8), 0),
        (overlapping(widened(2), widened(2, BIAS), 8), 0),
        (overlapping(widened(2, BIAS), widened(2, BIAS), 8), 1),
        (overlapping(widened(2), widened(2, taps=Known.of(np.ones((2, 1, 3)))), 8), 1),
        (overlapping(S(widened(2, BIAS), biased("sub")), widened(2, BIAS), 8), 0),
        (S(overlapping(widened(2), widened(2), 8), biased("add")), 0),
        (S(widened(2, BIAS), biased("add")), 1),
        (S(widened(2, BIAS), biased("mul")), 1),
        (S(widened(2), biased("sub")), 1),
        (S(widened(2, BIAS), biased("sub", Known.of(np.array([1, 2])))), 1),
        (S(widened(2, UNKNOWN), biased("sub", UNKNOWN)), 0),
        (S(widened(2, UNKNOWN), biased("sub")), 1),
        (S(widened(2, BIAS), biased("sub", UNKNOWN)), 1),
        (P(every(1), every(1)), 1),
        (P(S(crop(0, 4), spread(2)), S(crop(0, 0), every(1))), 1),
    ],
)
def test_which_sums_of_convolutions_are_one_convolution(model, sums):
    assert count(rewritten(with_overlaps_added, model), Pointwise) == sums


@pytest.mark.parametrize(
    "layer",
    [
        sc.Formula(lambda x, i: x[i] - 2 * x[i + 1]),
        sc.Conv((2,), in_channels=2),
        S(spread(2), pad(1, 1, fill=1)),
        S(spread(2), pad(1, 1, "reflect")),
        pool("flatten"),
    ],
)
def test_a_flip_is_carried_out_where_a_layer_cannot_take_it_through(layer):
    rewritten(without_undone_flips, S(crop(0, 0), reverse(0), layer, reverse(0), reverse(0), reverse(0)))


@pytest.mark.parametrize(("kernel", "reads_weights"), [([0, 1, 2], True), ([0, w, 2], False), ([1, 0, 2], False)])
def test_trimming_notes_the_zeros_that_training_could_change(kernel, reads_weights):
    model = S(sc.Conv(weights=kernel), sc.Formula(lambda x, i: x[i] + x[i + 2]), sc.Conv((2,)), sc.Conv(weights=[w, 0]))
    simpler = rewritten(lambda graph: trimmed(graph, used_taps(graph, trained=True)), model, (12,))
    assert simpler.reads_weights == reads_weights and simpler.output.op.size == (1,)


def test_only_kernels_of_weights_are_trimmed_and_numbers_stay_numbers():
    model = S(formula(lambda x: 2 * x, size=3, tap=1), BLUR, each([0, 1, 2], copies=2))
    assert [used.tolist() for used in used_taps(model.graph((2, 8)), trained=True).values()] == [[0, 1, 0], [0, 1, 1]]
    simpler = rewritten(lambda graph: trimmed(graph, used_taps(graph, trained=True)), model)
    assert [node.op.size[0] for node in simpler.nodes if isinstance(node.op, Window)] == [3, 2, 2]
    assert simpler.output.op.weights.trained


@pytest.mark.parametrize(("before", "is_merged"), [(1, True), (0, False)])
def test_chunks_may_be_padded_alike_along_another_axis(before, is_merged):
    first, second = pad((1, 0), (0, -4)), pad((before, -4), (1 - before, 0))
    assert count(rewritten(merged_chunks, fixed(Join(1), first, second, rank=2), (3, 8)), Join) == (not is_merged)
