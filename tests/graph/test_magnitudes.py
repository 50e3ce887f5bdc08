"""A bound on the scores of attention holds for every input."""

import math

import numpy as np
import pytest

import symconv as sc
from symconv.graph import lowerings
from symconv.graph.bands import PAST
from symconv.graph.functions import AtenOperator, Folded, Recurrent, Running, Slot
from symconv.graph.magnitudes import greatest_score
from symconv.graph.primitives import Attend, Combine, Pad, Pointwise, Scan
from symconv.graph.weights import Known
from tests.proofs.building import S, bank, constant, crop, every, fixed, gather, pick, pool, scale, spread, table

X, ID = Slot.INPUT, sc.Identity()


def call(name, *operands, on=()):
    return fixed(lowerings.pointwise(name, *operands), *on, rank=1)


def normed(*divisor, name="div", x=ID):
    return call(name, X, X, on=(x, S(*divisor)))


SQUARE, ROOT, TANH = call("square"), call("sqrt"), call("tanh")
MEAN, TOTAL = pick([[0, 1, 2, 3]], "mean"), pick([[0, 1, 2, 3]])
CENTRED = call("sub", X, X, on=(ID, MEAN))
SUM = Pointwise(Folded(lowerings.ADD.function))
GRU = Recurrent("gru", 4, 2)


def recurrent(cell, *inputs, final=False):
    weights = tuple(Known.of(np.ones(shape)) for shape in cell.weight_shapes)
    return fixed(Scan(0, cell, weights, final=final), *inputs, rank=1)


BOUNDS = {
    "the input": (ID, math.inf),
    "a bounded activation": (TANH, 1),
    "a shifted one": (S(call("sigmoid"), call("sub", X, 3)), 3),
    "a convolution": (S(TANH, bank([[[1], [-2], [3], [0]], [[1], [0], [0], [0]]], bias=[-4, 1])), 10),
    "unknown weights": (S(TANH, sc.Conv((1,), in_channels=4)), math.inf),
    "a convolution without a bias": (S(TANH, bank([[[1], [-2], [3], [0]]])), 6),
    "an unknown bias": (S(TANH, bank([[[1], [-2], [3], [0]]], bias=True)), math.inf),
    "a function of one's own": (S(TANH, sc.Pointwise(lambda x: 9 * x)), math.inf),
    "an operator that the table lacks": (S(TANH, call("mul", X, 0), call(AtenOperator("aten.i0.default"))), math.inf),
    "padding": (S(TANH, fixed(Pad((1,), (0,), fill=5))), 5),
    "inserted zeros": (S(call("sigmoid"), call("add", X, 4), spread(2), call("sub", X, 5)), 5),
    "a maximum": (S(TANH, every(1, size=2, op="max")), 1),
    "a sum": (S(TANH, every(1, size=2)), math.inf),
    "a sum of channels": (S(TANH, TOTAL), 4),
    "a mean of channels": (S(TANH, MEAN), 1),
    "joined channels": (fixed(Combine(), TANH, S(TANH, scale([1, 2, -3, 1]))), 3),
    "a table": (S(TANH, gather(table([0], [[9]]))), math.inf),
    "a constant": (call("mul", X, X, on=(TANH, constant([[1, -6, 2]]))), 6),
    "a gated cell": (recurrent(GRU), 1),
    "one that starts anywhere": (recurrent(GRU, ID, S(pool("sum"), pick([[0], [1]]))), math.inf),
    "the memory of a cell": (recurrent(Recurrent("lstm", 4, 2), final=True), math.inf),
    "a cell without a gate": (recurrent(Recurrent("rnn_relu", 4, 2)), math.inf),
    "a running sum": (S(TANH, fixed(Scan(0, Running("sum")))), math.inf),
    "attention": (fixed(Attend((PAST,), 1, 4, 4), ID, ID, TANH), 1),
    "attention without a softmax": (fixed(Attend((PAST,), 1, 4, 4, softmax=False), ID, ID, TANH), math.inf),
    "a norm": (normed(SQUARE, TOTAL, ROOT), 1),
    "a root mean square": (normed(call("pow", X, 2), MEAN, call("add", X, 0.1), call("rsqrt"), name="mul"), 2),
    "with a gain": (normed(SQUARE, TOTAL, call("div", X, 9), call("pow", X, 0.5), x=scale([1, -2, 1, 1])), 6),
    "by a reciprocal": (normed(call("mul", X, X, on=(ID, ID)), TOTAL, ROOT, call("reciprocal"), name="mul"), 1),
    "a layer norm": (normed(CENTRED, SQUARE, MEAN, call("pow", X, -0.5), name="mul", x=CENTRED), 2),
    "the norm of another map": (normed(CENTRED, SQUARE, TOTAL, ROOT), math.inf),
    "of other channels": (
        normed(call("sub", X, X, on=(ID, pick([[0]]))), SQUARE, TOTAL, ROOT, x=call("sub", X, X, on=(ID, pick([[1]])))),
        math.inf,
    ),
    "of another function": (normed(call("relu"), SQUARE, TOTAL, ROOT, x=call("neg")), math.inf),
    "of another factor": (
        normed(scale([1] * 4), call("neg"), SQUARE, TOTAL, ROOT, x=S(scale([9] * 4), call("neg"))),
        math.inf,
    ),
    "of another window": (
        normed(every(1, size=3, op="mean"), SQUARE, TOTAL, ROOT, x=S(crop(1, 0), every(1, size=2, op="mean"))),
        math.inf,
    ),
    "of a map with one more term": (
        normed(fixed(SUM, ID, ID, call("neg")), SQUARE, TOTAL, ROOT, x=fixed(SUM, ID, ID)),
        math.inf,
    ),
    "of a map that is cropped otherwise": (normed(crop(1, 0), SQUARE, TOTAL, ROOT, x=crop(0, 1)), math.inf),
    "of a multiple": (normed(call("mul", X, 0.5), TOTAL, ROOT), math.inf),
    "of a plain product": (normed(call("mul", X, X, on=(ID, TANH)), TOTAL, ROOT), math.inf),
    "of joined channels": (normed(SQUARE, fixed(Combine()), TOTAL, ROOT), math.inf),
    "of each channel alone": (normed(SQUARE, call("rsqrt"), pick([[0], [1], [2], [3]], "min"), name="mul"), 1),
    "a root of a reciprocal": (normed(SQUARE, TOTAL, call("add", X, 0), call("reciprocal"), ROOT, name="mul"), 1),
    "two reciprocals": (normed(SQUARE, TOTAL, call("reciprocal"), call("rsqrt")), math.inf),
    "of half the channels": (normed(SQUARE, pick([[0, 1]]), ROOT), math.inf),
    "of the least channel": (normed(SQUARE, pick([[0, 1, 2, 3]], "min"), ROOT), math.inf),
    "of a product": (normed(call("mul", X, X, on=(ID, call("abs"))), call("abs"), TOTAL, ROOT), math.inf),
    "without a root": (normed(SQUARE, TOTAL), math.inf),
    "less a number": (normed(SQUARE, TOTAL, call("add", X, -0.1), ROOT), math.inf),
    "a sum of reciprocals": (normed(SQUARE, call("rsqrt"), TOTAL, name="mul"), math.inf),
    "a reciprocal plus a number": (normed(SQUARE, TOTAL, call("rsqrt"), call("add", X, 1), name="mul"), math.inf),
    "a product with the norm": (normed(SQUARE, TOTAL, ROOT, name="mul"), math.inf),
}


@pytest.mark.parametrize("name", BOUNDS)
def test_the_bound_on_a_map_is_found_and_holds(name):
    model, bound = BOUNDS[name]
    graph, one = model.graph((4, 3)), constant([[1]]).graph((1,)).output
    halved = Attend((PAST,), 1, 3, 1, steps=(lowerings.pointwise("div", X, 2).function,))
    assert greatest_score(halved, graph.output, one) == pytest.approx(3 * bound)  # twice the truth, for rounding
    for seed in range(10 if bound < math.inf else 0):
        assert abs(model(np.random.default_rng(seed).normal(0, 10.0 ** (seed % 3), (4, 3)))).max() <= bound + 1e-9
