import numpy as np
import pytest

import symconv as sc
from symconv.counterexamples.generate.weights import STYLES, draw_weights
from symconv.graph.evaluation import evaluate
from symconv.rewrites.pruning import pruned

WIDE = {"in_channels": 6, "out_channels": 6, "padding": "same", "bias": True}
MODELS = {
    "unet": (sc.zoo.padded_unet(depth=2, width=6), (8, 12)),
    "resnet": (sc.zoo.resnet18(width=4), (3, 32, 32)),
    "turns": (sc.zoo.p4_net(), (9, 9)),
    "others": (
        sc.Sequential(
            sc.Conv((2, 3), **WIDE), sc.Sigmoid(), sc.Conv((3, 3), groups=2, **WIDE), sc.Conv((1, 1), **WIDE),
            sc.GlobalPool("max"),
        ),
        (6, 5, 7),
    ),
}  # fmt: skip


@pytest.mark.parametrize("style", range(STYLES))
@pytest.mark.parametrize("name", MODELS)
def test_pruning_changes_no_output(name, style):
    (model, shape), random = MODELS[name], np.random.default_rng(style)
    image, graph = random.normal(size=shape), model.graph(shape)
    weights = draw_weights(graph, style, random)
    expected = evaluate(graph, image, weights)
    np.testing.assert_allclose(evaluate(pruned(graph, weights), image, weights), expected, rtol=1e-9, atol=1e-12)


def test_one_thread_of_weights_leaves_few_channels():
    graph = sc.zoo.padded_unet(depth=2, width=16).graph((8, 8))
    narrow = pruned(graph, draw_weights(graph, 0, np.random.default_rng(0)))
    assert max(node.channels for node in narrow.nodes) <= 4
