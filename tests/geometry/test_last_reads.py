"""The last reads of random graphs, against what they are seen to read when they run."""

import math
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest

import symconv as sc
from symconv.graph.last_reads import last_reads
from symconv.graph.nodes import Builder
from tests.geometry.graphs import finished, random_chain, reads_by_running


@pytest.mark.parametrize("directed", [0, 0.5])
@pytest.mark.parametrize("seed", range(200))
def test_last_reads_are_those_of_a_run(seed, directed):
    rng = np.random.default_rng(seed)
    builder = Builder(1, (int(rng.integers(1, 60)),))
    graph = finished(builder, random_chain(rng, builder, builder.input, directed=directed))
    last = [max(np.flatnonzero(row), default=-math.inf) for row in reads_by_running(graph)]
    found = last_reads(graph, 0)[graph.output]
    assert found.at(np.arange(len(last))).tolist() == last

    stride = Fraction(*rng.integers(1, 5, 2).tolist())
    ahead = [read - math.floor(i * stride) for i, read in enumerate(last)]
    late = [read + 1 - math.ceil((i + 1) * stride) for i, read in enumerate(last)]
    for excess, amounts in ((found.lookahead(stride), ahead), (found.latency(stride), late)):
        if max(amounts) == -math.inf:
            assert excess is None
        else:
            assert excess.amount == max(amounts) == amounts[excess.position]


@pytest.mark.parametrize(("mode", "latency"), [("replicate", 0), ("reflect", 8), ("circular", 10**12 - 4)])
def test_the_length_costs_nothing(mode, latency):
    net = sc.Sequential(sc.Conv((4,), stride=4), sc.Conv((3,), padding=((2, 0),), mode=mode))
    found = sc.analyze(net, (10**12,))
    tracemalloc.start()
    figures, peak = (found.latency, found.lookahead), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert figures == ((latency,), (latency + 3,)) and peak < 10**6
