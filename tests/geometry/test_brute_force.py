"""The geometry of random networks, against what they are seen to read when they run."""

import math
from fractions import Fraction

import numpy as np
import pytest

import symconv as sc
from symconv.graph import evaluation
from symconv.graph.primitives import Pad
from tests.geometry.networks import random_network


def fitting(seed, ndim, side):
    """The network of this seed, and a shape at which its branches agree."""
    net = random_network(seed, ndim)
    for shape in ((n,) * ndim for n in range(side, side + 8)):
        try:
            net.graph(shape)
        except sc.SymconvError:
            continue
        return net, shape
    raise AssertionError(f"{net} takes no size from {side}")


def touched_by_padding(net, shape):
    """With positive weights and a black image, an output is lit only if white padding reaches it."""

    def step(node, inputs):
        if isinstance(node.op, Pad):
            return evaluation.padded(Pad(node.op.before, node.op.after, fill=1), inputs[0])
        return evaluation.apply(node, inputs, {})

    return evaluation.run(net.graph(shape), np.zeros((1, *shape)), step)[0] > 0


@pytest.mark.parametrize("seed", range(150))
def test_spoiled_outputs_are_those_that_padding_reaches(seed):
    net, shape = fitting(seed, 1 + seed % 2, 40)
    assert np.array_equal(sc.analyze(net, shape).spoiled, touched_by_padding(net, shape))


@pytest.mark.parametrize("seed", range(100))
def test_fields_agree_with_the_pixels_that_outputs_read(seed):
    net, shape = fitting(seed, 1, 200)
    found, graph = sc.analyze(net, shape), net.graph(shape)
    (stride,), (period,) = found.stride, found.period
    lit = np.array([evaluation.evaluate(graph, pixel) for pixel in np.eye(shape[0])]).T > 0
    start = shape[0] // 2 // period * period
    outputs = range(int(start / stride), int((start + period) / stride))
    reads = {i: np.flatnonzero(lit[i]) for i in outputs if lit[i].any()}
    assert found.receptive_field == (max(read[-1] - read[0] + 1 for read in reads.values()),)
    first, last = min(read[0] for read in reads.values()), max(read[-1] for read in reads.values())
    assert found.context == ((max(0, start - first), max(0, last + 1 - start - period)),)
    assert found.lookahead == (max(0, *(read[-1] - math.floor(i * stride) for i, read in reads.items())),)

    image = np.random.default_rng(seed).random(shape)
    plain, moved = net(image), net(np.roll(image, period))
    assert (Fraction(period) / stride).denominator == 1
    np.testing.assert_allclose(moved[outputs.stop : outputs.stop + len(outputs)], plain[outputs.start : outputs.stop])
