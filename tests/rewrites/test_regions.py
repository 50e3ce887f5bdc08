"""A region of a graph gives that box of the whole."""

import numpy as np
import pytest
import sympy as sp

import symconv as sc
from symconv.graph.evaluation import apply
from symconv.graph.nodes import Builder
from symconv.graph.primitives import Broadcast, Join, Pad, Reduce, Resample, Table
from symconv.rewrites.regions import region
from tests.geometry.networks import random_network


def values(nodes, given):
    found = dict(given)
    for node in nodes:
        if node not in found:
            found[node] = apply(node, [found[source] for source in node.inputs], {})
    return found


def part(array, box):
    return array[(slice(None), *(slice(run.start, run.stop) for run in box))]


def assert_regions_are_exact(nodes, seed):
    rng = np.random.default_rng(seed)
    whole = values(nodes, {nodes[0]: rng.normal(size=(nodes[0].channels, *nodes[0].sides))})
    for _ in range(8):
        wanted = {
            node: tuple(range(*sorted(rng.choice(side + 1, 2, replace=False).tolist())) for side in node.sides)
            for node in (nodes[-1], nodes[rng.integers(len(nodes))])
        }
        cut = region(nodes[:1], wanted)
        found = values(
            cut.program.nodes,
            {
                new: part(whole[old] if old in whole else apply(old, [], {}), box)
                for new, (old, box) in cut.inputs.items()
            },
        )
        for node, box in wanted.items():
            np.testing.assert_allclose(found[cut.outputs[node]], part(whole[node], box), atol=1e-9)


@pytest.mark.parametrize("seed", range(60))
def test_random_networks(seed):
    ndim = 1 + seed % 2
    net = random_network(seed, ndim, ("zeros", "reflect", "replicate", "circular"))
    assert_regions_are_exact(net.graph((47, 40)[:ndim]).nodes, seed)


def test_a_formula_still_counts_from_the_images_corner():
    assert_regions_are_exact(sc.Formula(lambda X, i: X[i - 1] * sp.Mod(i, 3) + i).graph((30,)).nodes, 0)


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
@pytest.mark.parametrize("seed", range(4))
def test_wide_padding_joins_tables_and_reductions(mode, seed):
    graph = Builder(2, (5, 6))
    padded = graph.add(Pad((12, -2), (9, 8), mode, 3), graph.input)
    pooled = graph.add(Reduce((0,), "max"), padded)
    repeated = graph.add(Broadcast((4, 12), (True, True)), pooled)
    joined = graph.add(Join(0), repeated, padded)
    table = Table(np.arange(12)[::-1, None] * [1, 0], np.ones((12, 2)) * [2, 0], 1)
    resampled = graph.add(Resample((None, table)), joined)
    assert_regions_are_exact([graph.input, padded, pooled, repeated, joined, resampled], seed)


def test_the_halo_shrinks_from_layer_to_layer():
    blur = sc.Conv(weights=np.ones(3), padding=1)
    nodes = sc.Sequential(blur, blur, blur).graph((100,)).nodes
    assert [node.sides[0] for node in region(nodes[:1], {nodes[-1]: (range(40, 50),)}).program.nodes] == [
        16,
        14,
        12,
        10,
    ]
