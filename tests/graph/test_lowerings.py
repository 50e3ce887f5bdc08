"""Lowerings of array operations against PyTorch."""

import pickle

import numpy as np
import pytest

import symconv as sc
from symconv.frontends.recognition import as_model
from symconv.frontends.usage import Usage
from symconv.graph.evaluation import evaluate
from tests.pytorch.lowering import Lambda, as_module, assert_computes, lowered, primitives, randn, traced

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional


@pytest.mark.parametrize("value", [np.nan, -np.inf])
@pytest.mark.parametrize(
    "move",
    [
        lambda x: F.pixel_shuffle(x, 2),
        lambda x: F.pixel_unshuffle(x, 2),
        lambda x: F.unfold(x, 3, padding=1),
        lambda x: F.interpolate(x, scale_factor=2),
        lambda x: F.interpolate(x, scale_factor=1.5),
        lambda x: x.view(2, 4, 2, 2, 3, 2).transpose(3, 5).reshape(x.shape),
    ],
)
def test_moving_pixels_spreads_no_nan(move, value):
    image = randn(2, 4, 4, 6)
    image[1, 2, 1, 3] = value
    np.testing.assert_array_equal(evaluate(lowered(move, image.shape), image.numpy()), move(image))


@pytest.mark.parametrize(
    "join",
    [
        lambda x: torch.cat([x[..., :2].sin(), x[..., 2:].cos(), x], -1),
        lambda x: torch.cat([torch.ones(2, 3, 1, 6), x.sin(), torch.zeros(2, 3, 2, 6), x, torch.zeros(2, 3, 3, 6)], 2),
        lambda x: torch.cat([randn(2, 3, 4, 2), x, randn(1, 3, 1, 1).expand(2, 3, 4, 1)], -1),
        lambda x: torch.cat([x.mean(-1, keepdim=True), x], -1),
        lambda x: torch.cat([x.mean((2, 3), keepdim=True).expand(2, 3, 4, 2), x], -1),
        lambda x: torch.cat([x[:, :2].mean(2, keepdim=True).expand(2, 2, 4, 6), x[:, 1:]], -1),
    ],
)
def test_unrelated_pieces_are_joined(join):
    graph = lowered(join, (2, 3, 4, 6))
    assert "Join" in primitives(graph)
    image = randn(2, 3, 4, 6)
    image[0, 1, 2, 3] = np.inf
    np.testing.assert_allclose(evaluate(graph, image.numpy()), join(image))


def test_a_pixel_of_a_join_is_written_from_its_piece():
    model = Lambda(lambda x: torch.cat([x.sin(), x[..., 1:].cos()], -1))
    pixels = [str(sc.expression(model, position=(i,), shape=(1, 1, 3))) for i in (2, 3)]
    assert pixels == ["sin(X[0, 0, 2])", "cos(X[0, 0, 1])"]


def test_the_log_of_a_sum_of_nothing_is_minus_infinity():
    image = np.array([[[-np.inf, np.inf, 0], [-np.inf, 1, 0]]])
    graph = traced(lambda x: x.logsumexp(1, keepdim=True), image.shape)
    np.testing.assert_allclose(evaluate(graph, image), [[[-np.inf, np.inf, np.log(2)]]])


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.Conv2d(4, 6, (2, 3), (1, 2), (1, 2), (2, 2), groups=2),
        lambda: nn.Conv2d(4, 2, 3, padding=1, padding_mode="reflect"),
        lambda: nn.ConvTranspose2d(4, 6, (2, 3), 2, (0, 1), (0, 1), groups=2, dilation=(1, 2)),
        lambda: nn.MaxPool2d(3, 2, 1, ceil_mode=True),
        lambda: nn.AvgPool2d(3, 2, 1, ceil_mode=True),
        lambda: nn.AvgPool2d(3, 2, 1, count_include_pad=False),
        lambda: nn.ConstantPad2d((1, 2, 2, 1), 0.5),
        lambda: nn.Upsample(scale_factor=2, mode="bilinear"),
        lambda: nn.Upsample(scale_factor=(2, 3)),
        lambda: nn.AdaptiveAvgPool2d((4, 4)),
        lambda: nn.AdaptiveMaxPool2d((3, 3)),
        lambda: nn.PixelShuffle(2),
        lambda: nn.PixelUnshuffle(2),
    ],
)
@pytest.mark.parametrize("time", [2, 3])
def test_a_layer_slides_along_time_and_along_channels(make, time):
    module, shape = as_module(make()), (2, 4, 12, 10) if time == 2 else (2, 4, 10, 12)
    graph = as_model(module, Usage(axes=(time,))).graph(shape)
    assert graph.opaque is None and graph.output_layout.axes == (time,)
    assert_computes(graph, module, shape)


@pytest.mark.parametrize("axes", [(1,), (2,)])
def test_a_dense_layer_may_mix_any_axis(axes):
    module = as_module(nn.Sequential(nn.Conv1d(7, 7, 3), nn.Linear(6, 5)))
    graph = as_model(module, Usage(axes=axes)).graph((2, 7, 8))
    assert graph.opaque is None
    assert_computes(graph, module, (2, 7, 8))
    assert graph.output_layout.axes == axes


def test_a_line_of_pixels_is_not_taken_for_channels():
    weights = randn(4, 4)
    model = Lambda(lambda x: torch.einsum("bchw,oc->bohw", x.roll(1, -1), weights))
    assert sc.check(model, sc.Equivariance(sc.Flip(), channels="any"), (1, 4, 1, 6)).verdict == "refuted"
    lowered(nn.Sequential(model, nn.Conv2d(4, 2, (1, 3))), (1, 4, 1, 6))


def test_a_convolution_within_windows_is_local():
    within = as_module(nn.Sequential(nn.Conv2d(2, 2, 3, padding=1), nn.BatchNorm2d(2), nn.MaxPool2d(2)))

    def by_windows(x):
        windows = x.view(2, 2, 3, 4, 4, 4).permute(0, 2, 4, 1, 3, 5).reshape(-1, 2, 4, 4)
        return within.eval()(windows).view(2, 3, 4, 2, 2, 2).permute(0, 3, 1, 4, 2, 5).reshape(2, 2, 6, 8)

    lowered(by_windows, (2, 2, 12, 16))
    assert tuple(sc.analyze(Lambda(by_windows), (2, 2, 12, 16)).period) == (4, 4)


def test_a_frame_that_loses_and_regains_its_axis_stays_local():
    graph = lowered(lambda x: torch.cat([x.sin()[..., -1].unsqueeze(-1), x.cos()], -1), (1, 2, 4, 6))
    assert "Reduce" not in primitives(graph)


def test_a_batch_shares_one_copy_of_the_weights():
    module = nn.Sequential(nn.Conv2d(8, 8, 3), nn.BatchNorm2d(8), nn.PReLU(8), nn.PixelShuffle(2), nn.Upsample(None, 2))
    graphs = (lowered(module, (batch, 8, 4, 4)) for batch in (1, 64))
    one, many = (len(pickle.dumps([list(node.weights()) for node in graph.nodes])) for graph in graphs)
    assert many < 1.2 * one


class TwoGates(nn.Module):
    """A gate over the channels on each side of a mirror, equal only until the first step of training."""

    def __init__(self):
        super().__init__()
        self.a, self.b = (nn.Conv1d(1, 1, 3, padding=1, bias=False) for _ in range(2))
        self.b.load_state_dict(self.a.state_dict())

    def forward(self, x):
        a, b = (x * conv(x.mean((2, 3))[:, None]).sigmoid()[:, 0, :, None, None] for conv in (self.a, self.b))
        return F.pad(a, (1, -1)) + F.pad(b, (-1, 1))


def test_equal_filters_over_channels_are_not_all_weights():
    lowered(TwoGates(), (2, 4, 6, 6))
    result = sc.prove(TwoGates(), sc.Equivariance(sc.Flip()), (1, 4, 6, 6))
    assert result.verdict == "proved" and not result.proof.all_weights


class WindowAttention(nn.Module):
    """A Swin block on tokens: attention within windows of 2x2 pixels, which may be shifted under a mask."""

    def __init__(self, shift):
        super().__init__()
        self.shift, self.project = shift, nn.Linear(3, 9)

    def forward(self, x):
        n, c, h, w = x.shape

        def windows(image):
            return image.reshape(len(image), h // 2, 2, w // 2, 2, -1).transpose(2, 3).flatten(3, 4).flatten(0, 2)

        tokens = x.flatten(2).mT
        q, k, v = self.project(windows(tokens.reshape(n, h, w, c).roll((-self.shift,) * 2, (1, 2)))).chunk(3, -1)
        regions = torch.zeros(1, h, w, 1, dtype=x.dtype)
        regions[:, h - self.shift :] += 1
        regions[:, :, w - self.shift :] += 2
        mask = -100 * (windows(regions) != windows(regions).mT).to(x.dtype)
        y = ((q @ k.mT).view(n, -1, 4, 4) + mask).view(-1, 4, 4).softmax(-1) @ v
        y = y.view(n, h // 2, w // 2, 2, 2, c).transpose(2, 3).reshape(n, h, w, c).roll((self.shift,) * 2, (1, 2))
        return (tokens + y.reshape(n, h * w, c)).mT.reshape(x.shape)


@pytest.mark.parametrize("shift", [0, 1])
def test_window_attention_is_local_beside_a_skip(shift):
    module, shape = WindowAttention(shift), (2, 3, 12, 16)
    graph = lowered(module, shape)
    assert_computes(pickle.loads(pickle.dumps(graph)), module, shape)
    found = sc.analyze(module, shape)
    assert (tuple(found.period), list(found.global_layers)) == ((2, 2), [])
    assert sc.prove(module, sc.Equivariance(sc.Shift(2, 2), interior=True), shape).verdict == "proved"
    assert sc.check(module, sc.Equivariance(sc.Shift(0, 1), interior=True), shape).verdict == "refuted"


@pytest.mark.filterwarnings("ignore:torch.meshgrid")
def test_swinir_has_a_geometry_and_exact_tiles_unless_its_windows_wrap():
    swinir = pytest.importorskip("spandrel.architectures.SwinIR")
    plain, shifted = (
        swinir.SwinIR(
            img_size=16, embed_dim=4, depths=[n], num_heads=[2], window_size=4, upscale=2, upsampler="pixelshuffle"
        )
        for n in (1, 2)
    )
    for shape in ((1, 3, 16, 16), (1, 3, 14, 23)):  # its stored mask, and one that it computes
        lowered(shifted, shape, 1e-6)
    assert tuple(sc.analyze(shifted, (1, 3, 48, 48)).period) == (4, 4)
    image = randn(1, 3, 48, 48)
    with torch.no_grad():
        expected = plain.double().eval()(image)
    np.testing.assert_allclose(sc.plan_tiles(plain, image.shape, tile=16).run(image), expected, atol=1e-9)
