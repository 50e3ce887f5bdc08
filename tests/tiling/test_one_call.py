"""A job that fits its budget whole is one call of the model."""

import numpy as np
import pytest

import symconv as sc
from tests.tiling.budgets import least_memory

torch = pytest.importorskip("torch")
nn = torch.nn


def normed(width=4):
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(1, width, 3), nn.InstanceNorm2d(width), nn.Conv2d(width, width, 3))


def test_a_small_job_calls_the_model_once():
    model, x, calls = normed(), torch.rand(1, 1, 40, 30), []
    model.register_forward_hook(lambda *_: calls.append(1))
    plan, whole = sc.plan_tiles(model, x.shape), model(x)
    calls.clear()
    torch.testing.assert_close(plan.run(x), whole)
    assert len(calls) == 1 and (plan.passes, plan.scratch, plan.overhead) == (2, 0, 1)
    assert "One call" in str(plan) and "trained on patches" in str(plan)


@pytest.mark.parametrize(("side", "memory"), [(100, "100kB"), (3000, "10GB")])
def test_what_does_not_fit_the_budget_or_the_cache_is_swept(side, memory):
    assert "sweep" in str(sc.plan_tiles(normed(), (1, 1, side, side), memory=memory))


def test_the_least_budget_may_be_that_of_a_call():
    model, x = normed(256), torch.rand(1, 1, 6, 6)
    least = least_memory(model, x.shape)
    assert least < model[2].weight.nbytes  # of which a sweep would hold a copy
    torch.testing.assert_close(sc.plan_tiles(model, x.shape, memory=least).run(x), model(x), atol=1e-4, rtol=0)


def test_a_call_follows_new_weights_but_not_a_new_shape():
    model, x = normed(), torch.rand(1, 1, 20, 20)
    plan = sc.plan_tiles(model, x.shape)
    model[2].weight.data += 1
    torch.testing.assert_close(plan.run(x), model(x), atol=1e-4, rtol=0)
    model[2].padding = (1, 1)
    with pytest.raises(sc.SymconvError, match="another shape"):
        plan.run(x)


def test_a_dask_array_is_still_swept_in_blocks():
    model, x = normed(), torch.rand(1, 1, 100, 100)
    lazy = sc.plan_tiles(model, x.shape).run(pytest.importorskip("dask.array").from_array(x.numpy(), chunks=50))
    assert lazy.npartitions == 4
    np.testing.assert_allclose(lazy.compute(), model(x).detach(), atol=1e-4)


def test_tiles_that_do_not_fit_the_budget_are_refused():
    net = nn.Conv2d(1, 8, 3, padding=1)
    assert len(sc.plan_tiles(net, (1, 1, 99, 99), tile=50, memory=least_memory(net, (1, 1, 99, 99), tile=50))) == 4
