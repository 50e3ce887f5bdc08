"""Sweeps of PyTorch modules and ONNX files, through the layers that no halo covers."""

import gc
import platform
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import symconv as sc

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional

from tests.tiling.modules import Around, is_run, unet  # noqa: E402
from tests.tiling.test_several import PAIR, Pyramid  # noqa: E402

pytestmark = pytest.mark.usefixtures("sweeping")

SHAPE, LARGE = (2, 1, 72, 56), (1, 1, 256, 200)


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        yield


def conv(inputs=4, outputs=4, **options):
    return nn.Conv2d(inputs, outputs, 3, **{"padding": 1, **options})


def between(*layers):
    return nn.Sequential(conv(1), *(x if isinstance(x, nn.Module) else Around(x, conv()) for x in layers), conv(4, 2))


def attend(x, _):
    tokens = F.avg_pool2d(x, 4).flatten(2).mT
    mixed = F.scaled_dot_product_attention(tokens, tokens, tokens).mT.unflatten(2, (x.shape[2] // 4, -1))
    return x + F.interpolate(mixed, scale_factor=4)


def ramp(shape=SHAPE):
    return torch.randn(shape) * torch.linspace(0.1, 9, shape[-1]) + 20 * torch.linspace(0, 1, shape[-2])[:, None]


def assert_close(found, whole):
    torch.testing.assert_close(torch.as_tensor(found), whole, atol=2e-5 * whole.abs().max().item(), rtol=0)


#: The model, and how many passes it takes.
GLOBAL = {
    "instance norms": (lambda: between(nn.InstanceNorm2d(4), nn.ReLU(), conv(stride=2), nn.InstanceNorm2d(4)), 3),
    "group norm": (lambda: between(nn.GroupNorm(2, 4), nn.SiLU()), 2),
    "layer norm": (lambda: between(lambda x, _: F.layer_norm(x, x.shape[1:])), 2),
    "std": (lambda: between(lambda x, _: x / x.std((2, 3), keepdim=True)), 2),
    "range": (lambda: between(lambda x, _: (x - x.amin()) / x.amax()), 2),
    "excite": (lambda: between(lambda x, layer: x * layer(x.mean((2, 3), keepdim=True)).sigmoid()), 2),
    "strip pools": (lambda: between(lambda x, _: x * x.mean(2, keepdim=True) + x.amax(3, keepdim=True)), 2),
    "image pool": (lambda: between(lambda x, _: x + F.interpolate(F.adaptive_avg_pool2d(x, 1), x.shape[2:])), 2),
    "pyramid pool": (lambda: between(lambda x, _: x + F.interpolate(F.adaptive_avg_pool2d(x, 5), x.shape[2:])), None),
    "softmax": (lambda: between(lambda x, _: x.flatten(2).softmax(2).view_as(x) * 1000), 3),
    "attention": (lambda: between(attend), 2),
    "circular": (lambda: between(conv(padding_mode="circular"), lambda x, _: x.roll((5, -30), (2, 3))), 3),
    "align_corners": (lambda: between(nn.MaxPool2d(2), nn.Upsample(None, 2, "bicubic", align_corners=True)), 1),
    "flip": (lambda: between(lambda x, layer: x + layer(x.flip(2, 3))), 2),
    "end to end": (lambda: between(lambda x, layer: torch.cat([x, layer(x)], 2)), 2),
    "position": (lambda: between(lambda x, _: x + torch.arange(x.shape[2])[:, None] * torch.arange(x.shape[3])), 1),
    "size": (lambda: between(lambda x, layer: layer(x) / x.shape[-1]), 1),
    "classifier": (lambda: nn.Sequential(between(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(2, 3)), 1),
    "dense head": (lambda: nn.Sequential(between(nn.MaxPool2d(8)), nn.Flatten(), nn.Linear(126, 3)), 1),
}


@pytest.mark.parametrize("name", GLOBAL)
def test_layers_that_no_halo_covers(name):
    build, passes = GLOBAL[name]
    model, x = build(), ramp()
    plan, whole = sc.plan_tiles(model, SHAPE, tile=24), model(x)
    assert_close(plan.run(x), whole)
    assert passes in (plan.passes, None)
    assert_close(sc.plan_tiles(model, SHAPE, memory="600kB").run(x), whole)
    with pytest.raises(sc.SymconvError, match="no tiles to list"):
        list(plan)
    assert_close(plan.run(pytest.importorskip("dask.array").from_array(x.numpy(), chunks=30)).compute(), whole)


def test_a_skip_around_a_roll_is_not_computed_again():
    model, x = between(*[lambda x, layer: x + layer(x).roll(3, 2)] * 3), ramp()
    plan = sc.plan_tiles(model, SHAPE, tile=(8, 56))
    assert (plan.passes, plan.overhead) == (4, pytest.approx(1))
    assert_close(plan.run(x), model(x))


def test_statistics_are_stable_beside_a_large_offset():
    x = torch.randn(1, 1, 400, 64) + 3000
    found = sc.plan_tiles(nn.InstanceNorm2d(1), x.shape, tile=16).run(x)
    np.testing.assert_allclose(found, F.instance_norm(x.double()), atol=1e-3)


def test_maps_stay_in_memory_are_computed_again_or_go_to_disk():
    cheap, dear, x = nn.Sequential(conv(1, 16), nn.InstanceNorm2d(16), conv(16, 1)), spills(), ramp(LARGE)
    for model, memory, scratch, is_repeated in [
        (cheap, "20MB", 0, False),
        (cheap, "2MB", 0, True),
        (dear, "2MB", 64 * x.numel(), False),
    ]:
        plan = sc.plan_tiles(model, x.shape, memory=memory)
        assert (plan.scratch, plan.overhead > 1.2) == (scratch, is_repeated)
        assert_close(plan.run(x), model(x))
    assert "trained on patches" in str(plan) and "2 passes" in plan._repr_html_()


@pytest.mark.parametrize("memory", ["400kB", "3MB"])
def test_a_u_net(memory):
    model, x = unet(3, 2), ramp((1, 1, 200, 264))
    plan = sc.plan_tiles(model, x.shape, memory=memory)
    assert_close(plan.run(x), model(x))
    assert (plan.overhead > 1.01) == (memory == "400kB")


def test_a_deep_network_is_swept_in_parts_where_one_pass_would_not_fit():
    blocks = [Around(lambda x, layer: x + 0.1 * layer(x).tanh(), conv(8, 8)) for _ in range(40)]
    model, x = (
        nn.Sequential(conv(1, 8), Around(lambda x, inner: x + inner(x), nn.Sequential(*blocks))),
        ramp((1, 1, 90, 70)),
    )
    plan = sc.plan_tiles(model, x.shape, memory="500kB")
    assert plan.passes > 1 and plan.overhead < 1.3
    assert_close(plan.run(x), model(x))


def test_a_kernel_of_one_tap_along_a_stride():
    model, x = nn.ConvTranspose2d(1, 1, 1, 2), ramp()
    assert_close(sc.plan_tiles(model, SHAPE, memory="100kB").run(x), model(x))
    row = np.ones((1, 1, 1, 9), np.float32)[:, :, ::-1]
    assert_close(sc.plan_tiles(model, row.shape).run(row), model(torch.ones(row.shape)))


def test_a_volume():
    model = nn.Sequential(
        nn.Conv3d(1, 4, 3, 2, 1), nn.InstanceNorm3d(4), nn.PReLU(), nn.ConvTranspose3d(4, 2, 3, 2, 1, 1)
    )
    x = ramp((1, 1, 21, 30, 27))
    assert_close(sc.plan_tiles(model, x.shape, memory="60kB").run(x), model(x))


def test_several_inputs_and_outputs():
    model, x = Pyramid(), {name: torch.rand(shape) for name, shape in PAIR.items()}
    plan = sc.plan_tiles(model, PAIR, memory="30kB")
    assert "sweep" in str(plan)
    torch.testing.assert_close(plan.run(x), model(**x))


def test_another_dtype_takes_the_passes_that_it_needs():
    model = Around(lambda x, layer: layer(x if x.is_floating_point() else x / x.max()))
    x = (torch.rand(1, 1, 32, 32) * torch.linspace(10, 255, 32)).to(torch.uint8)
    assert_close(sc.plan_tiles(model, x.shape, tile=8).run(x), model(x))


def test_a_model_that_differs_from_its_trace_is_not_swept():
    model = Around(lambda x, layer: F.instance_norm(layer(x)) + is_run(x))
    with pytest.raises(sc.SymconvError, match="differs by 1 from what its trace computes"):
        sc.plan_tiles(model, SHAPE, tile=16).run(ramp())


def test_a_sweep_says_what_has_changed_and_leaves_its_input_alone():
    model, x = nn.Sequential(Around(lambda x, layer: layer(x.mul_(2))), nn.InstanceNorm2d(1)), ramp()
    plan, given = sc.plan_tiles(model, SHAPE), x.clone()
    assert_close(plan.run(given), model(x.clone()))
    assert torch.equal(given, x)
    model[0].layer.weight.data += 1
    with pytest.raises(sc.SymconvError, match=r"0\.layer .* changed"):
        plan.run(x)


def test_passes_on_a_cluster_of_processes(tmp_path):
    distributed, da = map(pytest.importorskip, ("distributed", "dask.array"))
    model, x = between(nn.GroupNorm(2, 4), attend, nn.InstanceNorm2d(4)), ramp((1, 1, 96, 80))
    lazy = sc.plan_tiles(model, x.shape).run(da.from_array(x.numpy(), chunks=48))
    assert lazy.npartitions == 4
    spilling = sc.plan_tiles(wide := spills(), LARGE, memory="2MB")
    spilled = spilling.run(da.from_array((large := ramp(LARGE)).numpy(), chunks=100), scratch=tmp_path)
    with distributed.Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"):
        assert_close(lazy.compute(), model(x))
        assert_close(spilled.compute(), wide(large))
    assert not list(tmp_path.iterdir())


def spills():
    """At the shape ``LARGE`` it keeps a map of 3.3 MB."""
    return nn.Sequential(conv(1, 16), conv(16, 16), nn.InstanceNorm2d(16), conv(16, 1))


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_under_dask_large_maps_wait_in_scratch_files(is_interrupted, tmp_path):
    da, callbacks = map(pytest.importorskip, ("dask.array", "dask.callbacks"))
    model, x, sizes = spills(), ramp(LARGE), [0]
    lazy = sc.plan_tiles(model, LARGE, memory="2MB").run(da.from_array(x.numpy(), chunks=100), scratch=tmp_path)

    def look(*_):
        sizes.append(sum(path.stat().st_size for path in tmp_path.iterdir()))
        if is_interrupted and sizes[-1]:
            raise KeyboardInterrupt

    with callbacks.Callback(posttask=look), suppress(KeyboardInterrupt):
        assert_close(lazy.compute(scheduler="sync"), model(x))
    gc.collect()
    assert max(sizes) > 0 and (max(sizes) == 64 * x.numel()) != is_interrupted and not list(tmp_path.iterdir())


def test_under_dask_too_little_room_is_refused_before_a_graph_is_made(tmp_path):
    x = pytest.importorskip("dask.array").zeros(LARGE, dtype="f4")
    with pytest.raises(sc.SymconvError, match="not a folder"):
        sc.plan_tiles(spills(), LARGE, memory="2MB").run(x, scratch=tmp_path / "missing")


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it reads Linux's count of pages")
def test_gaps_in_the_heap_do_not_break_the_budget():
    program = """
import resource, torch, symconv as sc
from tests.streams.vocoder import hifi_gan
def peak_after(frames):
    sc.plan_tiles(model, (1, 80, frames), memory="120MB").run(torch.rand(1, 80, frames))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
model = hifi_gan()
print(-peak_after(8) + peak_after(1000))
"""
    root = Path(__file__).parents[2]
    assert float(subprocess.check_output([sys.executable, "-c", program], cwd=root)) < 140  # or else it is 280


def test_whole_numbers_do_not_round():
    model, x = Around(lambda x, _: (x * 2**40 + 1).long() - x.amax().long()), torch.randint(256, (1, 1, 30, 30))
    plan = sc.plan_tiles(model, x.shape, tile=8)
    assert torch.equal(plan.run(x), model(x))
    with pytest.raises(sc.SymconvError, match="whole numbers that float32"):
        plan.run(x.float())


def test_a_model_without_weights_yet_is_planned():
    plan = sc.plan_tiles(unet(2, 2).to("meta"), (1, 1, 4000, 4000))
    assert (plan.passes, plan.scratch) == (1, 0)
    with pytest.raises(sc.SymconvError, match="meta device"):
        plan.run(np.zeros(plan.shape, np.float32))


def test_a_recurrent_layer_carries_its_state_from_strip_to_strip():
    model, x = Around(lambda x, layer: layer(x.mT)[0].mT.cumsum(-1), nn.LSTM(3, 5, batch_first=True)), ramp((1, 3, 900))
    plan = sc.plan_tiles(model, x.shape, memory="20kB", axes=2)
    assert (plan.passes, plan.overhead) == (1, pytest.approx(1))
    assert_close(plan.run(x), model(x))
