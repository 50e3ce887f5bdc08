"""Writing over the source gives the exact output, however the two arrays alias."""

import shutil

import numpy as np
import pytest

import symconv as sc

BLUR = sc.Conv(weights=np.arange(25.0).reshape(5, 5), padding="same")
IMAGE = np.random.default_rng(0).random((40, 40))


def mapped(folder, name="image.npy"):
    if not (folder / name).exists():
        np.save(folder / name, IMAGE)
    return np.load(folder / name, mmap_mode="r+")


def stored(folder):
    store = pytest.importorskip("zarr").open(folder / "image.zarr", shape=IMAGE.shape, chunks=(10, 10), dtype="f8")
    store[:] = IMAGE
    return store


def dataset(folder):
    return pytest.importorskip("h5py").File(folder / "image.h5", "a").require_dataset("x", (40, 40), "f8", data=IMAGE)


def dask_array():
    return pytest.importorskip("dask.array")


def linked(folder):
    first = mapped(folder)
    (folder / "link.npy").hardlink_to(folder / "image.npy")
    return first, mapped(folder, "link.npy")


def tensor_and_its_array(_):
    tensor = pytest.importorskip("torch").tensor(IMAGE)
    return tensor, tensor.numpy()


PAIRS = {
    "itself": lambda _: (x := IMAGE.copy(), x),
    "a view": lambda _: (x := IMAGE.copy(), x[::-1].T),
    "a buffer": lambda _: (x := IMAGE.copy(), np.frombuffer(x.data).reshape(x.shape)),
    "mapped twice": lambda folder: (np.asarray(mapped(folder)), mapped(folder)),
    "a hard link": linked,
    "zarr twice": lambda folder: (stored(folder), stored(folder)),
    "dask of zarr": lambda folder: (dask_array().from_zarr(stored(folder), inline_array=True) + 0, stored(folder)),
    "a dask closure": lambda _: (dask_array().zeros((40, 40)).map_blocks(lambda _: x, dtype=float), x := IMAGE.copy()),
    "hdf5 twice": lambda folder: (dataset(folder), dataset(folder)),
    "xarray": lambda _: (pytest.importorskip("xarray").DataArray(x := IMAGE.copy()), x),
    "a tensor": lambda _: (x := pytest.importorskip("torch").tensor(IMAGE), x.T),
    "a tensor's array": tensor_and_its_array,
    "a tensor of a map": lambda folder: (pytest.importorskip("torch").from_numpy(mapped(folder)), mapped(folder)),
}


@pytest.mark.parametrize("name", PAIRS)
def test_writing_over_the_source(name, tmp_path):
    x, out = PAIRS[name](tmp_path)
    assert sc.plan_tiles(BLUR, IMAGE.shape, tile=10).run(x, out=out) is out
    np.testing.assert_allclose(out[:], BLUR(IMAGE))


def test_a_large_output_waits_in_scratch_that_goes_away(tmp_path):
    image = np.random.default_rng(0).random((500, 400))
    plan, whole = sc.plan_tiles(BLUR, image.shape, tile=128), BLUR(image)
    np.testing.assert_allclose(plan.run(image, out=image, scratch=tmp_path), whole)
    assert not list(tmp_path.iterdir())


def test_a_failure_leaves_the_source_as_it_was(tmp_path):
    image = np.ones((1000, 600), np.float16)
    image[-1] = 60000
    with pytest.raises(sc.SymconvError, match="cannot hold"):
        sc.plan_tiles(BLUR, image.shape, tile=256).run(image, out=image, scratch=tmp_path)
    assert (image[:-1] == 1).all() and not list(tmp_path.iterdir())


def test_only_what_may_alias_needs_room_on_disk(tmp_path, monkeypatch):
    full = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
    image = np.ones((500, 400))
    plan = sc.plan_tiles(sc.ReLU(), image.shape, tile=256)
    for out in np.empty_like(image), np.lib.format.open_memmap(tmp_path / "out.npy", "w+", float, image.shape):
        assert (plan.run(image, out=out) == 1).all()
    with pytest.raises(sc.SymconvError, match=r"1\.6 MB of scratch.*only 1 kB free"):
        plan.run(image, out=image)
