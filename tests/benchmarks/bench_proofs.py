"""Proofs about symconv's own layers beside one random trial, and how their time grows with the job."""

import numpy as np

import symconv as sc
from tests.benchmarks.timing import Row, best_time

INTERIOR = sc.Equivariance(sc.Shift(1, 1), interior=True)


def stack(depth, weights=None):
    return sc.Sequential(*[sc.Conv((3, 3), weights=weights, padding="same"), sc.ReLU()] * (depth // 2))


def d4_net(depth, filters=2):
    middle = sc.GroupConv((3, 3), sc.D4, padding="same", in_channels=filters, out_channels=filters)
    return sc.Sequential(sc.LiftConv((3, 3), sc.D4, out_channels=filters), *[middle] * (depth - 2), sc.GroupPool(sc.D4))


def proof_time(model, claim, shape):
    def prove():
        assert sc.prove(model, claim, shape).verdict == "proved"

    return best_time(prove, repeats=3)


def random_trial(model, shape):
    scene = np.random.default_rng(0).normal(size=[side + 1 for side in shape])
    return np.allclose(model(scene[:-1, :-1])[6:-5, 6:-5], model(scene[1:, 1:])[5:-6, 5:-6])


def run():
    net = stack(10, np.random.default_rng(0).normal(size=(3, 3)))
    for side in (32, 1024):
        theirs = best_time(lambda n=side: random_trial(net, (n, n)))
        ours = proof_time(net, INTERIOR, (side, side))
        yield Row(f"prove a shift, 10 layers at {side:,} pixels a side", ours, "one random trial", theirs, floor=2)

    huge = (10**9, 10**9)
    for depth in (10, 100, 1000):
        seconds = proof_time(stack(depth), INTERIOR, huge)
        note = f"{1e6 * seconds / depth:.0f} µs a layer"
        yield Row(f"prove a shift, {depth:,} layers at a billion pixels a side", seconds, note=note)

    for depth, filters in ((10, 2), (100, 2), (10, 20)):
        seconds = proof_time(d4_net(depth, filters), sc.Equivariance(sc.D4), (64, 64))
        yield Row(f"prove D4 for all weights, {depth} layers of {8 * filters} channels", seconds)

    proof = sc.prove(stack(100), INTERIOR, (512, 512)).proof
    yield Row("verify a proof, 100 layers", best_time(proof.verify))
    yield Row("residual, 4 layers", best_time(lambda: sc.residual(stack(4), INTERIOR, (1, 1), (8, 8))))
    for depth, side in ((2, 8), (20, 128)):
        net, claim = stack(depth), sc.Equivariance(sc.Flip())
        seconds = best_time(lambda net=net, claim=claim, n=side: sc.check(net, claim, (n, n)).counterexample.image, 2)
        yield Row(f"check, a shrunk image and kernels for {depth} layers at {side}x{side}", seconds)
