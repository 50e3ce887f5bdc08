"""A graph without its undone flips computes what the graph did."""

import numpy as np
import pytest

import symconv as sc
from symconv.graph.evaluation import evaluate
from symconv.graph.nodes import Builder
from symconv.graph.primitives import Resample
from symconv.rewrites.flips import without_undone_flips
from tests.geometry.graphs import convolved, finished, flipped, random_chain


def test_random_graphs_between_two_flips():
    rewritten = 0
    for seed in range(300):
        rng = np.random.default_rng(seed)
        builder = Builder(1, (int(rng.integers(2, 30)),))
        graph = finished(builder, flipped(builder, random_chain(rng, builder, flipped(builder, builder.input))))
        signal, simpler = rng.integers(-9, 10, graph.input.sides), without_undone_flips(graph)
        assert np.array_equal(evaluate(simpler, signal), evaluate(graph, signal)), seed
        rewritten += simpler is not graph
    assert rewritten > 250


def test_a_flip_that_stays_leaves_the_graph_alone():
    builder = Builder(1, (8,))
    graph = finished(builder, convolved(builder, flipped(builder, builder.input), [1, 2]))
    assert without_undone_flips(graph) is graph


def bodies(nn):
    return {
        "plain": nn.Conv2d(1, 1, 5, padding=2),
        "lopsided": nn.Sequential(nn.ReflectionPad2d((2, 0, 0, 1)), nn.Conv2d(1, 1, (2, 3))),
        "hourglass": nn.Sequential(nn.Conv2d(1, 2, 3, 2, 1), nn.ReLU(), nn.ConvTranspose2d(2, 1, 4, 2, 1)),
        "shuffled": nn.Sequential(nn.MaxPool2d(2), nn.Conv2d(1, 4, 3, padding=1), nn.PixelShuffle(2)),
        "resized": nn.Sequential(nn.AvgPool2d(3, 2, 1), nn.Upsample(scale_factor=2, mode="bilinear")),
        "normed": nn.Sequential(nn.Conv2d(1, 2, 3, padding=1), nn.GroupNorm(1, 2), nn.Conv2d(2, 1, 1)),
    }


@pytest.mark.parametrize("name", ["plain", "lopsided", "hourglass", "shuffled", "resized", "normed"])
def test_averaging_over_flips_and_turns_is_local(name):
    torch = pytest.importorskip("torch")
    from symconv.frontends.recognition import as_model
    from tests.tiling.modules import Around

    def averaged(x, body):
        turns = [body(x.rot90(k, (2, 3))).rot90(-k, (2, 3)) for k in range(4)]
        return torch.stack([*turns, body(x.flip(-1)).flip(-1), body(x.flip(2, 3)).flip(2, 3)]).mean(0)

    torch.manual_seed(0)
    model, x = Around(averaged, bodies(torch.nn)[name]).double(), torch.rand(2, 1, 16, 20).double()
    simpler = without_undone_flips(as_model(model).graph(tuple(x.shape)))
    assert not any(isinstance(node.op, Resample) for node in simpler.nodes)
    np.testing.assert_allclose(evaluate(simpler, x.numpy()), model(x).detach(), atol=1e-12)

    found = sc.analyze(model, x.shape)
    assert found.upper_bounds == () and None not in found.period
    if name != "normed":
        reads = torch.func.jacrev(model)(x[:1])[0, 0, 8, :, 0, 0].ne(0).any(1)[8:12]
        assert max(int(row.nonzero().max() - row.nonzero().min()) + 1 for row in reads) <= found.receptive_field[1] < 12
        assert not found.spoiled[6:10, 6:14].any()
