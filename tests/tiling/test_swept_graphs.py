"""Sweeps of random graphs of every primitive, beside their evaluation as a whole."""

from contextlib import nullcontext

import numpy as np
import pytest

import symconv as sc
from symconv.frontends.model import Model
from symconv.frontends.usage import Usage
from symconv.graph.evaluation import evaluate
from tests.runtimes.graphs import random_graph
from tests.tiling.budgets import least_memory

pytestmark = pytest.mark.usefixtures("sweeping")


class Drawn(Model):
    """A graph as a model, which takes only the size that it was drawn at."""

    runs_own_code = can_change = False

    def trace_all(self, shape):
        if shape != self.source.input_layout.shape:
            raise sc.SymconvError("another size.")
        return {"": self.source}

    def running_all(self, *, precise=False):
        return nullcontext(self.infer)

    def infer(self, image):
        return {"": evaluate(self.graph(image.shape), image)}


@pytest.mark.parametrize("seed", range(90))
def test_a_sweep_equals_the_whole(seed):
    graph, x = random_graph(seed)
    model, whole = Drawn(graph, Usage()), evaluate(graph, x)
    plan = sc.plan_tiles(model, x.shape, memory=least_memory(model, x.shape) * (2 + seed % 3))
    np.testing.assert_allclose(plan.run(x), whole, atol=1e-9)
    if seed % 3 == 0:
        lazy = sc.plan_tiles(model, x.shape, tile=2).run(pytest.importorskip("dask.array").from_array(x, chunks=4))
        np.testing.assert_allclose(lazy.compute(scheduler="sync"), whole, atol=1e-9)
