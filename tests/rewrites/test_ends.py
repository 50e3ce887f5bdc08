"""For the sake of blame, a rewrite can be kept from reaching back past the end of a layer."""

import numpy as np
import pytest

import symconv as sc
from symconv.graph.evaluation import evaluate
from symconv.graph.primitives import Join, Pad
from symconv.rewrites.merging import merged_chunks
from symconv.rewrites.regrouping import regrouped
from tests.proofs.building import S, crop, fixed

HALVES = fixed(Join(0), S(crop(0, 4), sc.Abs()), S(crop(4, 0), sc.Abs()), rank=1)


@pytest.mark.parametrize(("rewrite", "later"), [(regrouped, crop(0, 1)), (merged_chunks, HALVES)])
def test_a_crop_that_ends_a_layer_stays_in_that_layer(rewrite, later):
    graph, x = S(crop(1, 0), later).graph((9,)), np.arange(9) - 4
    for ends, stays in (((), False), ({graph.nodes[1]}, True), ({graph.output}, False)):
        rewritten = rewrite(graph, ends)
        crops = [node.origin.name for node in rewritten.nodes if isinstance(node.op, Pad)]
        assert ("0" in crops) == stays and np.array_equal(evaluate(rewritten, x, {}), evaluate(graph, x, {}))


def test_a_join_of_other_things_than_chunks_leaves_the_graph_itself():
    graph = fixed(Join(0), sc.Abs(), sc.ReLU(), rank=1).graph((4,))
    assert merged_chunks(graph) is graph
