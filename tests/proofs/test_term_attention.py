"""Attention is written out exactly when its two sides agree on random numbers."""

import itertools

import numpy as np
import pytest

import symconv as sc
from symconv.graph.bands import EVERYTHING, PAST, Band, Bound
from symconv.graph.functions import Attention, Matmul, Slot, Softmax
from symconv.graph.lowerings import pointwise
from symconv.graph.patterns import Entry, Index, applied
from symconv.graph.primitives import Attend, Pointwise
from symconv.graph.weights import Free, Unknown
from tests.proofs.building import E, fixed, pick, pool
from tests.proofs.test_writing_out import holds

HEAD, QUERY, KEY = Index(-3), Index(-2), Index(-1)
TANH, HALF = pointwise("tanh").function, pointwise("mul", Slot.INPUT, 0.5).function
BANDS = {"near": Band(Bound(-1), Bound(1)), "all": EVERYTHING, "past": PAST, "none": Band(Bound(9), Bound(9))}
DISTANCE = applied("abs", applied("sub", QUERY, KEY))
BIASES = {"no": None, "even": applied("mul", DISTANCE, applied("add", HEAD, 1)), "odd": applied("mul", HEAD, KEY)}


def channels(start, count):
    return pick([[n] for n in range(start, start + count)])


@pytest.mark.parametrize("softmax", [True, False])
@pytest.mark.parametrize("bias", BIASES)
@pytest.mark.parametrize("band", BANDS)
def test_attention_within_a_band_keeps_a_flip_if_the_band_and_the_bias_do(band, bias, softmax):
    op = Attend((BANDS[band],), 2, 2, 1, (HALF,), softmax, BIASES[bias])
    model, x = (
        fixed(op, channels(0, 4), channels(4, 4), channels(8, 2), rank=1),
        np.random.default_rng(0).random((10, 4)),
    )
    is_true = band == "none" or (band != "past" and bias != "odd")
    assert np.allclose(model(x[:, ::-1]), model(x)[:, ::-1]) == is_true
    assert holds(model, E(sc.Flip()), x.shape) == is_true


@pytest.mark.parametrize(("steps", "is_true"), [((), False), ((pointwise("abs").function,), True)])
def test_the_steps_act_on_each_score(steps, is_true):
    model = fixed(Attend((EVERYTHING,), 1, 1, 1, steps), *(channels(n, 1) for n in range(3)), rank=1)
    assert holds(model, E(sc.Flip(), input_channels=np.diag([-1, 1, 1])), (3, 2)) == is_true


@pytest.mark.parametrize("pooled", range(3))
def test_queries_keys_or_values_may_be_the_same_for_all_rows(pooled):
    branches = [pool("sum", 0) if number == pooled else sc.Identity() for number in range(3)]
    model = fixed(Attend((None, PAST), 1, 1, 1), *branches, rank=2)
    assert holds(model, E(sc.Flip(-2)), (2, 3)) and not holds(model, E(sc.Flip(-1)), (2, 3))


@pytest.mark.parametrize("softmax", [True, False])
def test_only_without_a_softmax_do_two_signs_cancel(softmax):
    signs = E(sc.Flip(), input_channels=np.diag([-1, 1, -1]))
    operands = [channels(n, 1) for n in range(3)]
    within_a_band = Attend((EVERYTHING,), 1, 1, 1, softmax=softmax)
    over_channels = Pointwise(Attention(((1, 1),) * 3, 1, (HALF, *[Softmax(((1,),), 1)] * softmax)))
    for op in (within_a_band, over_channels):
        assert holds(fixed(op, *operands, rank=1), signs, (3, 2)) != softmax


def test_a_bias_of_unknown_weights_is_not_written_out():
    bias = Entry(Free((3,), Unknown("table", (3,)), None), (DISTANCE,))
    assert not holds(fixed(Attend((EVERYTHING,), 1, 1, 1, bias=bias), *[sc.Identity()] * 3, rank=1), E(sc.Flip()), (3,))


PAIR, SQUARE = (1, 2), (2, 2)
MIXES = {
    "product": Matmul((PAIR, SQUARE), 2),
    "softmax": Softmax((SQUARE,), 4),
    "attention": Attention(((1, 1), PAIR, PAIR), 1, (HALF, Softmax((PAIR,), 2), TANH)),
    "linear attention": Attention(((1, 1), PAIR, PAIR), 1, (TANH,)),
}


@pytest.mark.parametrize("name", MIXES)
def test_a_mix_keeps_just_those_exchanges_of_channels_that_numbers_show_it_to_keep(name):
    mix = MIXES[name]
    counts = [int(np.prod(shape)) for shape in mix.shapes]
    model = fixed(Pointwise(mix), *map(channels, np.cumsum([0, *counts]), counts), rank=1)
    x, answers = np.random.default_rng(0).random((sum(counts), 1)), []
    for order in exchanges(len(x)):
        for result in exchanges(mix.count):
            claim = E(
                sc.Flip(),
                input_channels=np.eye(len(x), dtype=int)[order],
                channels=np.eye(mix.count, dtype=int)[result],
            )
            answers.append(holds(model, claim, x.shape))
            assert answers[-1] == np.allclose(model(x[order]), model(x)[result])
    assert 1 < sum(answers) < len(answers)


def exchanges(count):
    return [list(p) for p in itertools.permutations(range(count)) if all(p[p[n]] == n for n in range(count))]
