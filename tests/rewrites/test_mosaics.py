"""The rewrites for two models, on random graphs: each must compute what it did before."""

from dataclasses import replace

import numpy as np

from symconv.errors import SymconvError
from symconv.graph import lowerings
from symconv.graph.evaluation import evaluate
from symconv.graph.functions import Running
from symconv.graph.nodes import Builder, Layout
from symconv.graph.primitives import Join, Pad, Scan
from symconv.rewrites.carries import with_scans_joined
from symconv.rewrites.mosaics import as_mosaics
from tests.geometry.graphs import cropped, finished, random_chain


def random_move(rng, builder, nodes):
    x, other = (nodes[number] for number in rng.integers(len(nodes), size=2))
    axis, kind = int(rng.integers(2)), rng.integers(5)
    if kind < 2:
        amounts = (tuple(rng.integers(-3, 3, 2).tolist()) for _ in range(2))
        mode = rng.choice(["constant", "constant", "circular", "replicate"])
        return builder.add(Pad(*amounts, mode, int(rng.choice([0, 0, 0, 7]))), x)
    if kind == 2:
        return builder.add(lowerings.pointwise("neg"), x)
    more = tuple((a - b) * (kind == 3 or k != axis) for k, (a, b) in enumerate(zip(x.sides, other.sides, strict=True)))
    other = builder.add(Pad(more, (0, 0)), other)
    return builder.add(lowerings.ADD if kind == 3 else Join(axis), x, other)


def test_a_mosaic_of_random_moves_computes_the_same():
    shorter = 0
    for seed in range(300):
        rng, builder = np.random.default_rng(seed), Builder(1, (5, 6))
        nodes = [builder.input]
        for _ in range(10):
            try:
                nodes.append(random_move(rng, builder, nodes[-3:]))
            except SymconvError:  # nothing was left
                continue
        graph = builder.finish(nodes[-1], Layout((5, 6), (0, 1)), Layout(nodes[-1].sides, (0, 1)))
        image, mosaic = rng.integers(1, 99, (5, 6)), as_mosaics(graph)
        assert np.array_equal(evaluate(mosaic, image), evaluate(graph, image)), seed
        shorter += len(mosaic.nodes) < len(graph.nodes)
    assert shorter > 10


def test_other_primitives_stay_as_they_are():
    for seed in range(100):
        rng, builder = np.random.default_rng(seed), Builder(1, (12,))
        graph, signal = finished(builder, random_chain(rng, builder, builder.input, 2, 0.2)), rng.integers(1, 9, 12)
        assert np.allclose(evaluate(with_scans_joined(as_mosaics(graph)), signal), evaluate(graph, signal)), seed


def test_only_the_carry_of_the_same_scan_is_resumed():
    total, signal = Scan(0, Running("sum")), np.arange(1, 9)
    for first, is_joined in ((total, True), (Scan(0, Running("max")), False), (replace(total, reverse=True), False)):
        builder = Builder(1, (8,))
        carry = builder.add(replace(first, final=True), cropped(builder, builder.input, 0, 3))
        graph = finished(builder, builder.add(total, cropped(builder, builder.input, 4, 8), carry))
        joined = with_scans_joined(graph)
        assert np.array_equal(evaluate(joined, signal), evaluate(graph, signal))
        assert any(isinstance(node.op, Join) for node in joined.nodes) == is_joined
