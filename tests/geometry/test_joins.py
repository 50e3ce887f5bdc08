"""Chunks that are worked on one by one, and joined."""

import math
from fractions import Fraction

import numpy as np
import pytest

from symconv.frontends.layers import LayerModel
from symconv.frontends.usage import Usage
from symconv.geometry.traced import TracedGeometry
from symconv.graph import lowerings
from symconv.graph.nodes import Builder
from symconv.graph.primitives import Join
from symconv.layers.structure import Identity
from tests.geometry.graphs import convolved, cropped, finished, random_chain, reads_by_running


def geometry(builder, node):
    return TracedGeometry(LayerModel(Identity(), Usage()), finished(builder, node), (None,))


def in_chunks(side, chunk, work):
    builder = Builder(1, (side,))
    chunks = [cropped(builder, builder.input, start, min(side, start + chunk)) for start in range(0, side, chunk)]
    return geometry(builder, builder.add(Join(0), *(work(builder, x, n) for n, x in enumerate(chunks))))


@pytest.mark.parametrize(
    ("side", "chunk", "stride", "period"), [(16, 4, 2, 2), (14, 4, 2, 2), (12, 3, 3, 3), (15, 5, Fraction(5, 2), 5)]
)
def test_pooled_chunks(side, chunk, stride, period):
    found = in_chunks(side, chunk, lambda builder, x, n: convolved(builder, x, [1, 1], 2))
    assert (found.stride, found.period, found.receptive_field) == ((stride,), (period,), (2,))
    assert not found.spoiled.any() and found.upper_bounds == ()
    assert found.mirror_offset == ((0,) if chunk == 4 else (None,))


def test_chunks_that_go_through_different_layers_have_no_period():
    found = in_chunks(16, 8, lambda builder, x, n: convolved(builder, x, [1, n + 1], 2))
    assert (found.stride, found.period, found.receptive_field) == ((2,), (None,), (2,))


def test_the_padding_of_each_chunk_spoils_its_seams():
    found = in_chunks(12, 6, lambda builder, x, n: convolved(builder, lowerings.pad(builder, x, (2,), (0,)), [1, 2, 3]))
    assert (np.flatnonzero(found.spoiled).tolist(), found.latency, found.period) == ([0, 1, 6, 7], (0,), (1,))


@pytest.mark.parametrize("seed", range(150))
def test_no_figure_understates_what_a_random_graph_reads(seed):
    rng = np.random.default_rng(seed)
    builder = Builder(1, (int(rng.integers(20, 50)),))
    node = builder.add(Join(0), *(random_chain(rng, builder, builder.input, 0) for _ in range(2)))
    node = random_chain(rng, builder, node, 0)
    found, rows = geometry(builder, node), reads_by_running(finished(builder, node))
    reads, (stride,) = {i: np.flatnonzero(row) for i, row in enumerate(rows) if row.any()}, found.stride
    assert found.latency == (max([0, *(read[-1] + 1 - math.ceil((i + 1) * stride) for i, read in reads.items())]),)
    for i, read in reads.items():
        ((start, stop),) = found.field_of((i,))
        assert found.spoiled[i] or (start <= read[0] and read[-1] < stop <= start + found.receptive_field[0])


def test_maps_side_by_side_are_not_blocks():
    builder = Builder(1, (9,))
    halves = (convolved(builder, cropped(builder, builder.input, start, start + 8), [1, 2]) for start in (0, 1))
    found = geometry(builder, builder.add(Join(0), *halves))
    assert (found.stride, found.period) == ((1,), (None,))
