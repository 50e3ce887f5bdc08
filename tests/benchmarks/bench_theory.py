"""The floor under the loss beside `numpy.unique`, and proofs for group networks of growing depth."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import symconv as sc
from tests.benchmarks.timing import Row, best_time

PIXELS = {
    "binary": lambda rng, shape: rng.integers(0, 2, shape),
    "8-bit": lambda rng, shape: rng.integers(0, 256, shape),
    "float": lambda rng, shape: rng.random(shape),
}


def floor_time(images):
    targets = np.random.default_rng(1).choice([-1.0, 1.0], (len(images), 30, 30))
    return best_time(lambda: sc.loss_floor(sc.Conv((3, 3)), images, targets).bound)


def unique_time(images):
    patches = sliding_window_view(images, (3, 3), axis=(1, 2)).reshape(-1, 9)
    return best_time(lambda: np.unique(patches, axis=0), repeats=2)


def d4_network(depth):
    body = [layer for _ in range(depth - 1) for layer in (sc.ReLU(), sc.GroupConv((3, 3), sc.D4))]
    return sc.Sequential(sc.LiftConv((3, 3), sc.D4), *body)


def proof_time(depth):
    def prove(network):
        assert sc.prove(network, sc.Equivariance(sc.D4, channels="any")).verdict == "proved"

    return best_time(prove, repeats=3, setup=lambda: (d4_network(depth),))


def run():
    for kind, draw in PIXELS.items():
        images = draw(np.random.default_rng(0), (4000, 32, 32))
        ours = floor_time(images[:1000])
        yield Row(f"loss_floor, 1,000 {kind} images of 32x32", ours, "numpy.unique", unique_time(images[:1000]), 10)
        yield Row(f"loss_floor, 4,000 {kind} images of 32x32", floor_time(images), "4 times 1,000 images", 4 * ours)
    ten = proof_time(10)
    yield Row("prove a D4 network of 10 layers", ten)
    yield Row("prove a D4 network of 40 layers", proof_time(40), "4 times 10 layers", 4 * ten)
