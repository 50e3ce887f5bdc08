"""PyTorch modules and ONNX models, whose code may depend on the size of the input."""

import pickle

import numpy as np
import pytest

import symconv as sc

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional

from tests.tiling.modules import Around, is_run, unet  # noqa: E402


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


def conv(**options):
    return nn.Conv2d(1, 1, 3, **{"padding": 1, **options})


def to_multiple(multiple, *, centred=False):
    def forward(x, layer):
        extra = -x.shape[-1] % multiple
        lead = extra // 2 * centred
        return layer(F.pad(x, (lead, extra - lead, 0, 0), "reflect"))[..., lead : lead + x.shape[-1]]

    return forward


def same_as_tensorflow(x, layer):
    rows, columns = (max(3 - (side - 1) % 2 - 1, 0) for side in x.shape[2:])
    return layer(F.pad(x, (columns // 2, columns - columns // 2, rows // 2, rows - rows // 2)))


def resized_to_skip(x, layer):
    return x + F.interpolate(layer(F.avg_pool2d(x, 2)), size=x.shape[2:], mode="bicubic")


EXACT = {
    "u-net": lambda: unet(2, 2),
    "reflect": lambda: nn.Sequential(nn.ReflectionPad2d((9, 0, 0, 7)), nn.Conv2d(1, 2, (8, 10))),
    "ceil_mode": lambda: nn.Sequential(conv(), nn.AvgPool2d(3, 3, 1, ceil_mode=True, count_include_pad=False)),
    "same": lambda: Around(same_as_tensorflow, nn.Conv2d(1, 1, 3, 2)),
    "to its period": lambda: Around(to_multiple(3), nn.Sequential(nn.MaxPool2d(3), nn.Upsample(scale_factor=3))),
    "to another multiple": lambda: Around(to_multiple(8)),
    "to a multiple, centred": lambda: Around(to_multiple(8, centred=True)),
    "crops": lambda: Around(lambda x, layer: layer(x[..., 5:, :-7])[..., :-3, 2:]),
    "resized to the skip": lambda: Around(resized_to_skip),
    "in place": lambda: nn.Sequential(nn.ELU(inplace=True), conv()),
    "labels": lambda: Around(lambda x, layer: layer(x).argmax(1), nn.Conv2d(1, 3, 3)),
    "channels last": lambda: Around(lambda x, layer: layer(x).permute(0, 2, 3, 1), nn.Conv2d(1, 3, 3)),
    "unshuffle": lambda: nn.Sequential(nn.PixelUnshuffle(2), nn.Conv2d(4, 9, 3, padding=1), nn.PixelShuffle(3)),
}


@pytest.mark.parametrize("name", EXACT)
def test_tiles_equal_the_whole(name):
    model, x = EXACT[name]().double(), torch.randn(2, 1, 68, 100, dtype=torch.float64)
    whole, plan = model(x.clone()).detach(), sc.plan_tiles(model, x.shape, tile=(11, 16))
    assert plan.window[0] < 68 and plan.window[1] < 100
    torch.testing.assert_close(plan.run(x), whole)
    da = pytest.importorskip("dask.array")
    torch.testing.assert_close(torch.as_tensor(plan.run(da.from_array(x.numpy(), chunks=50)).compute()), whole)


REFUSED = {
    "GroupNorm.*whole image": lambda: nn.Sequential(conv(), nn.GroupNorm(1, 1)),
    "InstanceNorm2d.*whole image": lambda: nn.Sequential(conv(), nn.InstanceNorm2d(1)),
    "Upsample.*align_corners=True": lambda: nn.Sequential(nn.Upsample(None, 2, "bilinear", align_corners=True)),
    "AdaptiveAvgPool2d.*something else": lambda: nn.Sequential(conv(), nn.AdaptiveAvgPool2d(30)),
    "Conv2d.*circularly": lambda: nn.Sequential(conv(padding_mode="circular")),
    "position": lambda: Around(lambda x, layer: x + torch.arange(x.shape[-1])),
    "something else for a tile": lambda: Around(lambda x, layer: layer(x) if x.shape[-1] > 50 else x),
    "something else.*whole 1x1x60x60": lambda: Around(lambda x, layer: layer(x) / x.shape[-1]),
    "computes something else": lambda: Around(lambda x, layer: F.conv2d(x, layer.weight * x.shape[-1])),
    "not known": lambda: Around(lambda x, layer: x.sort(-1).values),
}


@pytest.mark.parametrize("message", REFUSED)
def test_tiles_that_would_leave_seams_are_not_listed(message):
    with pytest.raises(sc.SymconvError, match=message):
        list(sc.plan_tiles(REFUSED[message](), (1, 1, 60, 60), tile=12))


@pytest.mark.parametrize(
    "forward",
    [
        lambda x, layer: layer(x)[..., : x.shape[-1] // 2],
        lambda x, layer: layer(x)[..., x.shape[-1] // 4 :],
        lambda x, layer: layer(x)[..., -40:],
        lambda x, layer: layer(F.pad(x, (x.shape[-1] // 100, 0))),
        lambda x, layer: layer(F.pad(x, (1, 1), value=x.shape[-1])),
        lambda x, layer: layer(F.pad(x, (1, 1, 0, 0), "reflect" if x.shape[-1] > 200 else "replicate")),
        lambda x, layer: x + x[..., : 2 + x.shape[-1] // 200, :].sum(2, keepdim=True),
        lambda x, layer: torch.cat([x, layer(x)], -1),
        lambda x, layer: x + x[..., :1],
        lambda x, layer: x + x.flip(-1),
        lambda x, layer: x.roll(3, -1),
    ],
)
def test_code_that_reads_the_size_is_exact(forward):
    model, x = Around(forward), torch.randn(1, 1, 8, 400)
    torch.testing.assert_close(sc.plan_tiles(model, x.shape, tile=(8, 32)).run(x), model(x))


def test_a_view_that_needs_the_usual_memory_order():
    def by_view(x, layer):
        y = layer(x)
        return y.view(1, -1).relu().view_as(y)

    model, x = Around(by_view, nn.Conv2d(3, 4, 3)), torch.randn(1, 3, 30, 30)
    torch.testing.assert_close(sc.plan_tiles(model, x.shape, tile=8).run(x), model(x))


def test_a_norm_along_an_axis_that_stays_whole():
    model, x = nn.Sequential(conv(), nn.LayerNorm(12), conv()), torch.randn(1, 1, 50, 12)
    plan = sc.plan_tiles(model, x.shape, tile=(1, 1, 8, 12))
    assert (plan.halo, plan.counts) == ((2, 0), (7, 1))
    out = torch.empty(plan.output_shape)
    assert pickle.loads(pickle.dumps(plan)).run(x.requires_grad_(), out=out) is out
    torch.testing.assert_close(out, model(x))


def test_a_module_in_training_runs_in_eval_mode_on_a_cluster_and_stays_as_it_was():
    distributed, da = map(pytest.importorskip, ("distributed", "dask.array"))
    model, x = nn.Sequential(conv(), nn.BatchNorm2d(1), nn.Dropout(), conv()), torch.randn(1, 1, 40, 40)
    lazy = sc.plan_tiles(model, x.shape, tile=16).run(da.from_array(x.numpy()))
    with distributed.Client(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"):
        tiled = lazy.compute()
    assert model.training
    np.testing.assert_allclose(tiled, model.eval()(x).detach(), atol=1e-6)


def under_autocast(x, layer):
    with torch.autocast("cpu", torch.float16):
        return layer(x).float() * 1e7


@pytest.mark.parametrize(
    ("forward", "dtype"),
    [
        (under_autocast, torch.float32),
        (lambda x, layer: layer(x / 255 if x.dtype == torch.uint8 else x), torch.uint8),
        (lambda x, layer: F.max_pool2d(x * 2**40 + 1, 3, 1, 1), torch.int64),
        (lambda x, layer: F.embedding(x[:, 0], torch.linspace(0, 1, 256)[:, None]).movedim(-1, 1), torch.int64),
    ],
)
def test_tiles_have_the_dtype_and_the_values_of_a_plain_call(forward, dtype):
    model, x = Around(forward), torch.randint(256, (1, 1, 13, 11)).to(dtype)
    with torch.no_grad():
        whole = model(x)
    tolerance = 1e-2 * whole.abs().max().item() if whole.is_floating_point() else 0
    torch.testing.assert_close(sc.plan_tiles(model, x.shape, tile=4).run(x), whole, rtol=0, atol=tolerance)


def test_an_out_that_requires_gradients_is_refused():
    x = torch.rand(1, 1, 9, 9)
    with pytest.raises(sc.SymconvError, match="detach"):
        sc.plan_tiles(conv(), x.shape, tile=4).run(x, out=x.clone().requires_grad_())


@pytest.mark.parametrize("kind", [torch.clone, torch.Tensor.numpy])
def test_a_model_that_works_in_place_leaves_the_input_alone(kind):
    model, x = Around(lambda x, layer: layer(x.mul_(2))), torch.rand(1, 1, 20, 20)
    given = kind(x.clone())
    torch.testing.assert_close(torch.as_tensor(sc.plan_tiles(model, x.shape, tile=8).run(given)), model(x.clone()))
    assert torch.equal(torch.as_tensor(given), x)


@pytest.mark.parametrize(
    "change",
    [lambda layer: layer.weight.data.mul_(2), lambda layer: vars(layer).update(dilation=(3, 3), padding=(3, 3))],
)
def test_a_plan_says_what_has_changed(change):
    model, x = nn.Sequential(conv(), nn.ReLU(), conv()), torch.rand(1, 1, 20, 20)
    plan = sc.plan_tiles(model, x.shape, tile=8)
    change(model[2])
    with pytest.raises(sc.SymconvError, match=r"layer 2 .* changed"):
        plan.run(x)


def unlike_its_trace(x, layer):
    return layer(x - x.mean() if is_run(x) else x)


@pytest.mark.parametrize("shape", [(1, 1, 40, 40), (1, 1, 8, 20)])
def test_a_run_notices_a_seam(shape):
    x = torch.rand(shape) * torch.arange(shape[-1])
    plan = sc.plan_tiles(Around(unlike_its_trace), shape, tile=8)
    with pytest.raises(sc.SymconvError, match="overlapping tiles differ"):
        plan.run(x)
    da = pytest.importorskip("dask.array")
    with pytest.raises(sc.SymconvError, match="overlapping tiles differ"):
        plan.run(da.from_array(x.numpy())).compute()


def test_rounding_is_not_a_seam():
    def cancels(x, layer):
        noise = torch.rand(x.shape) * 1e-7 if is_run(x) else 0  # stands for another order of sums
        return layer(x * (1 + noise)) - layer(x)

    x = torch.rand(1, 1, 40, 40)
    assert 0 < sc.plan_tiles(Around(cancels), x.shape, tile=8).run(x).abs().max() < 1e-5


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("wrap", [torch.jit.script, nn.utils.parametrizations.weight_norm])
def test_scripted_and_parametrized_modules_pickle(wrap):
    model, x = wrap(conv()), torch.rand(1, 1, 20, 20)
    plan = sc.plan_tiles(model, x.shape, tile=8)
    torch.testing.assert_close(pickle.loads(pickle.dumps(plan)).run(x), model(x))
    lazy = plan.run(pytest.importorskip("dask.array").from_array(x.numpy()))
    np.testing.assert_allclose(pickle.loads(pickle.dumps(lazy)).compute(), model(x).detach(), atol=1e-6)
