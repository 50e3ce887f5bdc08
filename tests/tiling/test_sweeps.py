"""Sweeps of symconv's own layers: exact within any budget that they accept."""

import pickle
import shutil
import tracemalloc

import numpy as np
import pytest
import sympy as sp

import symconv as sc
from symconv import zoo
from tests.geometry.networks import random_network
from tests.tiling.budgets import least_memory

pytestmark = pytest.mark.usefixtures("sweeping")

RNG = np.random.default_rng(0)


def conv(inputs, outputs, **options):
    weights = np.random.default_rng([inputs, outputs]).normal(size=(outputs, inputs, 3, 3)) / (3 * inputs**0.5)
    return sc.Conv(weights=weights, in_channels=inputs, out_channels=outputs, padding=1, **options)


RING = sc.Sequential(conv(1, 12), sc.Tanh(), conv(12, 12), conv(12, 1, mode="circular"))


@pytest.mark.parametrize("seed", range(60))
def test_sweeps_of_random_networks_equal_the_whole(seed):
    rng, ndim = np.random.default_rng(seed), 1 + (seed % 3 == 0)
    net = random_network(seed, ndim, ("zeros", "reflect", "replicate", "circular"))
    image = rng.normal(size=rng.integers(40, 120 // ndim, ndim))
    memory = least_memory(net, image.shape) * int(rng.integers(4, 12)) * ndim**2
    plan = sc.plan_tiles(net, image.shape, memory=memory)
    np.testing.assert_allclose(plan.run(image), net(image), atol=1e-9)
    if seed % 4 == 0:
        lazy = plan.run(pytest.importorskip("dask.array").from_array(image, chunks=20))
        np.testing.assert_allclose(lazy.compute(scheduler="sync"), net(image), atol=1e-9)


@pytest.mark.parametrize(
    "net",
    [
        sc.Sequential(sc.Conv(weights=np.full((2, 2), 2**40)), sc.GlobalPool("sum")),
        sc.Sequential(sc.Conv(weights=np.ones((2, 2), int)), sc.GlobalPool("max")),
        sc.Sequential(sc.Conv(weights=[[2**20]]), sc.Conv(weights=[[1, 2, 3]], padding=(0, 1), mode="circular")),
        sc.Sequential(sc.AddCoords(), sc.Conv(weights=np.ones((1, 3, 3, 3), int), in_channels=3)),
        sc.Formula(lambda X, i, j: i * X[i - 1, j] + sp.Mod(j, 3)),
    ],
)
def test_integers_stay_exact_where_no_halo_is_enough(net):
    image = np.arange(30 * 20).reshape(30, 20) ** 5
    assert np.array_equal(sc.plan_tiles(net, image.shape, tile=8).run(image), net(image))


def test_a_sweep_computes_no_halo_twice_and_still_lists_its_tiles():
    net, shape = zoo.padded_unet(depth=2, width=4), (4000, 2000)
    plan = sc.plan_tiles(net, shape)
    assert (plan.passes, plan.scratch, plan.overhead) == (1, 0, pytest.approx(1))
    assert (plan.tile, plan.halo, len(plan)) == ((512, 512), (24, 24), 32)
    assert 1 < sc.plan_tiles(net, shape, memory="2MB").overhead < sc.plan_tiles(net, shape, tile=64).overhead


@pytest.mark.parametrize("side", [100, 320])
def test_memory_stays_within_the_budget(side, tmp_path):
    image = RNG.random((side, side))
    plan, out = sc.plan_tiles(RING, image.shape, memory="1MB"), np.empty(image.shape)
    plan.run(image, out=out, scratch=tmp_path)  # so that imports are not measured
    tracemalloc.start()
    plan.run(image, out=out, scratch=tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6 and (plan.passes, plan.scratch) == (2, 12 * image.nbytes) and not list(tmp_path.iterdir())
    np.testing.assert_allclose(out, RING(image), atol=1e-9)


def test_the_least_budget_is_named_and_will_do():
    image = RNG.random((12, 14))
    plan = sc.plan_tiles(RING, image.shape, memory=least_memory(RING, image.shape))
    np.testing.assert_allclose(plan.run(image), RING(image), atol=1e-9)


@pytest.mark.parametrize("memory", [0, -1, "much", "2 GBs", True, float("nan"), [1]])
def test_an_impossible_budget(memory):
    with pytest.raises(sc.SymconvError, match="memory="):
        sc.plan_tiles(RING, (32, 32), memory=memory)


class Interrupted:
    """An output that is interrupted, and notes what lay in the scratch folder then."""

    def __init__(self, shape, folder):
        self.shape, self.dtype, self.folder, self.files = shape, np.dtype(float), folder, []

    def __setitem__(self, index, values):
        self.files = [path for path in self.folder.rglob("*") if path.is_file()]
        raise KeyboardInterrupt


def test_scratch_goes_away_after_an_interrupt(tmp_path):
    out = Interrupted((400, 400), tmp_path)
    with pytest.raises(KeyboardInterrupt):
        sc.plan_tiles(RING, out.shape, memory="4MB").run(np.ones(out.shape), out=out, scratch=tmp_path)
    assert out.files and not list(tmp_path.iterdir())


def test_too_little_room_for_the_scratch_is_refused_before_the_work(tmp_path, monkeypatch):
    plan, out = sc.plan_tiles(RING, (200, 200), memory="2MB"), np.zeros((200, 200))
    with pytest.raises(sc.SymconvError, match="not a folder"):
        plan.run(np.ones(plan.shape), scratch=tmp_path / "missing")
    full = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
    with pytest.raises(sc.SymconvError, match=r"3\.9 MB of scratch"):
        plan.run(np.ones(plan.shape), out=out)
    assert not out.any()


def test_a_sweep_may_write_over_its_source_and_pickles():
    image = RNG.random((60, 50))
    plan, whole = pickle.loads(pickle.dumps(sc.plan_tiles(RING, image.shape, memory="300kB"))), RING(image)
    np.testing.assert_allclose(plan.run(image, out=image), whole, atol=1e-9)


@pytest.mark.parametrize("width", [64, 400, 1200])
def test_the_least_budget_of_a_module_will_do_and_no_less(width):
    nn, shape = pytest.importorskip("torch.nn"), (1, width, 64, 64)
    least = least_memory(model := nn.Conv2d(width, width, 3, device="meta"), shape)
    assert sc.plan_tiles(model, shape, memory=least).passes == 1
    with pytest.raises(sc.SymconvError, match="too little"):
        sc.plan_tiles(model, shape, memory=least - 10**5)


def test_a_huge_image_is_planned_at_once():
    plan = sc.plan_tiles(zoo.padded_unet(depth=2, width=4), (10**9, 10**9), memory="100MB")
    assert plan.overhead < 1.01 and "blocks side by side" in str(plan)


def test_the_nearest_sizes_are_named():
    net = sc.Parallel(sc.Identity(), sc.Sequential(sc.AvgPool((8, 3)), sc.Upsample((8, 3))))
    with pytest.raises(sc.SymconvError, match=r"nearest.* 96x30 and 104x33"):
        sc.plan_tiles(net, (100, 31))


class Counted:
    """An array with chunks, for all that a plan knows, which counts how often it is used."""

    def __init__(self, array):
        self.array, self.shape, self.dtype, self.uses = array, array.shape, array.dtype, 0

    def __getitem__(self, index):
        self.uses += 1
        return self.array[index]

    def __setitem__(self, index, values):
        self.uses += 1
        self.array[index] = values


def test_chunked_arrays_are_read_and_written_in_bands():
    net, image = sc.Sequential(conv(1, 64), conv(64, 1)), RNG.random((300, 200))
    x, out = Counted(image), Counted(np.empty(image.shape))
    sc.plan_tiles(net, image.shape, memory="4MB").run(x, out=out)
    assert x.uses <= 4 and out.uses <= 4
    np.testing.assert_allclose(out.array, net(image), atol=1e-9)
