"""The reach of scans and of attention in a band, against what they are seen to read when they run."""

import math
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest

from symconv.graph.bands import PAST, Band, Bound
from symconv.graph.functions import Running
from symconv.graph.last_reads import last_reads
from symconv.graph.nodes import Builder
from symconv.graph.primitives import Attend, Pad, Scan, Spread
from symconv.graph.reach import output_reach
from symconv.graph.spans import as_mask
from symconv.graph.spoiling import spoiled_spans
from tests.geometry.graphs import convolved, finished, random_band, reads_by_running, summed_over


@pytest.mark.parametrize("seed", range(60))
def test_a_band_is_moved_and_mirrored_as_its_mask_is(seed):
    rng = np.random.default_rng(seed)
    band, (query, key) = random_band(rng), rng.integers(0, 6, 2).tolist()
    mask = band.mask(20, 23)
    assert np.array_equal(band.moved(query, key).mask(20 - query, 23 - key), mask[query:, key:])
    assert np.array_equal(band.mirrored().moved(-19, -22).mask(20, 23), mask[::-1, ::-1])
    start, stop = band.readers(key, key + 3, 20)
    assert set(np.flatnonzero(mask[:, key : key + 3].any(1))) <= set(range(start, stop))


@pytest.mark.parametrize("seed", range(80))
def test_reach_and_spoiling_of_a_band_among_windows(seed):
    rng = np.random.default_rng(seed)
    builder, band = Builder(1, (150,)), random_band(rng)
    x = builder.add(Spread((int(rng.integers(1, 4)),)), builder.input)
    x = convolved(builder, x, [1, 2, 3], int(rng.integers(1, 3)))
    graph = finished(builder, y := summed_over(builder, x, band, x.sides[0]))
    reads, (reach,), side = reads_by_running(graph), output_reach(graph), y.sides[0]
    for i in range(side // 2, side // 2 + 12):
        seen = np.flatnonzero(reads[i])
        if len(seen):
            assert reach.first(i) == (seen[0] if band.first else -math.inf)
            assert reach.last(i) == (seen[-1] if band.last else math.inf)
        else:
            assert reach.first(i) > reach.last(i)
    endless = band.moved(0, -50).mask(side, side + 100)
    spoiled = as_mask(spoiled_spans(graph)[y][0], side)
    assert (spoiled >= (endless[:, :50].any(1) | endless[:, -50:].any(1))).all()
    assert spoiled[20:-20].any() != band.is_bounded


@pytest.mark.parametrize(
    ("band", "latency"), [(PAST, 0), (Band(Bound(-900), Bound(7, 8)), 7), (Band(Bound(0), None), None)]
)
def test_the_length_costs_nothing(band, latency):
    builder, length = Builder(1, (10**12,)), 10**12
    x = builder.add(Scan(0, Running("sum")), builder.add(Pad((1,), (-1,)), builder.input))
    graph = finished(builder, builder.add(Attend((band,), 1, 1, 1), builder.input, x, builder.input))
    tracemalloc.start()
    found, peak = last_reads(graph, 0)[graph.output].latency(Fraction(1)), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.amount == (length - 1 if latency is None else latency) and peak < 10**6
