"""Arrays on disk and in Dask, as input and as output."""

import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import symconv as sc

NET = sc.Conv(weights=np.arange(18.0).reshape(2, 1, 3, 3), out_channels=2, stride=2, padding=1)
IMAGE = np.random.default_rng(0).random((50, 37))


@pytest.fixture
def plan():
    return sc.plan_tiles(NET, IMAGE.shape, tile=16)


def test_memory_follows_the_tile_between_memory_maps(tmp_path):
    image = np.lib.format.open_memmap(tmp_path / "in.npy", "w+", float, (1500, 1500))
    image[:] = np.arange(1500)
    plan = sc.plan_tiles(NET, image.shape, tile=128)
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", float, plan.output_shape)
    plan.run(image, out=out)  # so that imports are not measured
    tracemalloc.start()
    assert plan.run(np.load(tmp_path / "in.npy", mmap_mode="r"), out=out) is out
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < image.nbytes / 10
    np.testing.assert_allclose(out, NET(image))


def test_progress(plan, capsys):
    plan.run(IMAGE)
    assert not capsys.readouterr().err
    plan.run(IMAGE, progress=True)
    assert "/12" in capsys.readouterr().err


def test_mistaken_arrays_are_refused_before_they_are_harmed(plan):
    with pytest.raises(sc.SymconvError, match=r"plan is for \(50, 37\)"):
        plan.run(IMAGE.T)
    frozen = np.broadcast_to(0.0, plan.output_shape)
    for out, message in [(IMAGE, "output_shape"), ("out.npy", "type str"), (frozen, "read-only")]:
        with pytest.raises(sc.SymconvError, match=message):
            plan.run(IMAGE, out=out)
    with pytest.raises(sc.SymconvError, match="cannot hold"):
        plan.run(IMAGE, out=np.zeros(plan.output_shape, np.uint8))
    with pytest.raises(sc.SymconvError, match="not an array"):
        plan.run([[1, 2], [3]])
    with pytest.raises(sc.SymconvError, match="real numbers"):
        plan.run(IMAGE.astype(str))
    with pytest.raises(sc.SymconvError, match="cannot hold"):
        plan.run(1e5 * IMAGE, out=np.zeros(plan.output_shape, np.float16))
    np.testing.assert_allclose(plan.run(IMAGE, out=np.zeros(plan.output_shape, np.float16)), NET(IMAGE), rtol=1e-3)


@pytest.mark.parametrize("chunks", [7, (50, 5), -1])
def test_dask_reads_nothing_until_asked_and_then_only_what_it_needs(plan, chunks):
    da, reads = pytest.importorskip("dask.array"), []
    source = da.from_array(IMAGE, chunks=chunks)
    lazy = plan.run(source.map_blocks(lambda block: reads.append(block.size) or block, meta=IMAGE[:0, :0]))
    assert not reads and lazy.chunks == ((2,), (8, 8, 8, 1), (8, 8, 3)) and lazy.dtype == float
    np.testing.assert_allclose(lazy[:, :8, :8].compute(), NET(IMAGE)[:, :8, :8])
    assert chunks == -1 or sum(reads) < IMAGE.size
    np.testing.assert_allclose(lazy.compute(), NET(IMAGE))


def test_zarr_directly(plan, tmp_path):
    zarr = pytest.importorskip("zarr")
    zarr.save(tmp_path / "in.zarr", IMAGE)
    out = zarr.open(tmp_path / "out.zarr", mode="w", shape=plan.output_shape, dtype="f8")
    plan.run(zarr.open(tmp_path / "in.zarr"), out=out)
    np.testing.assert_allclose(out[:], NET(IMAGE))
    with pytest.raises(sc.SymconvError, match="read-only"):
        plan.run(IMAGE, out=zarr.open(tmp_path / "out.zarr", mode="r"))


def test_zarr_to_zarr_on_a_local_cluster(plan, tmp_path):
    distributed, zarr, da = map(pytest.importorskip, ("distributed", "zarr", "dask.array"))
    da.from_array(IMAGE, chunks=20).to_zarr(tmp_path / "in.zarr")
    with distributed.Client(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"):
        plan.run(da.from_zarr(tmp_path / "in.zarr")).to_zarr(tmp_path / "out.zarr")
    np.testing.assert_allclose(zarr.load(tmp_path / "out.zarr"), NET(IMAGE))


def test_dask_with_query_planning():
    pytest.importorskip("dask", minversion="2025.4")
    program = """
import dask.array as da, numpy as np, symconv as sc
net, image = sc.Conv(weights=np.ones((3, 3)), padding=1), np.arange(600.0).reshape(30, 20)
plan, x = sc.plan_tiles(net, image.shape, tile=8), da.from_array(image - 1, chunks=7) + 1
assert da.array_expr_enabled()
np.testing.assert_allclose((plan.run(x) - plan.run(2 * x)).compute(), -net(image))
np.testing.assert_allclose(plan.run(x, out=np.empty(image.shape)), net(image))
"""
    subprocess.run(
        [sys.executable, "-c", program], env={**os.environ, "DASK_ARRAY__QUERY_PLANNING": "True"}, check=True
    )


def test_whole_numbers_never_wrap_around_in_out():
    plan, ones = sc.plan_tiles(sc.MaxPool((2, 2)), (8, 8), tile=4), np.ones((8, 8), int)
    assert (plan.run(255 * ones, out=np.zeros((4, 4), np.uint8)) == 255).all()
    with pytest.raises(sc.SymconvError, match="cannot hold"):
        plan.run(256 * ones, out=np.zeros((4, 4), np.uint8))


def test_a_plan_can_be_sliced_to_share_out_the_work(plan):
    assert plan[1::5] == [plan[1], plan[6], plan[11]]
