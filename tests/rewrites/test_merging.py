"""Merging follows chunks back through shared and deep graphs."""

import numpy as np
import pytest

from symconv.graph import lowerings
from symconv.graph.evaluation import evaluate
from symconv.graph.nodes import Builder
from symconv.graph.primitives import Join, Pad, Reduce
from symconv.rewrites.merging import merged_chunks
from tests.geometry.graphs import finished
from tests.rewrites.comparing import count

NEGATE, SIGNAL = lowerings.pointwise("neg"), np.arange(8) ** 2


def centred(builder, x, total):
    return builder.add(lowerings.ADD, x, total)


def centred_by_its_own_copy(builder, x, total):
    return builder.add(lowerings.ADD, x, builder.add(NEGATE, total))


def doubled(builder, x, total):
    return builder.add(lowerings.ADD, x, x)


def negated(builder, x, total):
    return builder.add(NEGATE, x)


@pytest.mark.parametrize(
    ("layer", "depth", "is_merged"),
    [(centred, 1, True), (centred_by_its_own_copy, 1, False), (doubled, 40, True), (negated, 600, False)],
)
def test_which_chunks_are_followed_back(layer, depth, is_merged):
    builder = Builder(1, (8,))
    total = builder.add(Reduce((0,), "sum"), builder.input)
    chunks = [builder.add(crop, builder.input) for crop in (Pad((0,), (-4,)), Pad((-4,), (0,)))]
    for _ in range(depth):
        chunks = [layer(builder, x, total) for x in chunks]
    graph = finished(builder, builder.add(Join(0), *chunks))
    merged = merged_chunks(graph)
    assert np.array_equal(evaluate(merged, SIGNAL), evaluate(graph, SIGNAL))
    assert count(merged, Join) == (not is_merged)
