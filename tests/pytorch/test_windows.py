"""Convolutions, pools, padding and interpolation against PyTorch, over their parameters."""

import itertools

import numpy as np
import pytest

from symconv.graph.evaluation import evaluate
from symconv.graph.primitives import Pad
from tests.pytorch.lowering import agrees, lowered, primitives, randn, torch, traced

nn, F = torch.nn, torch.nn.functional
pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")


def draws(count, seed):
    """For each case, the number of axes and a function that draws a whole number in a range for each."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    for case in range(count):
        ndim = case % 3 + 1
        yield rng, ndim, lambda low, high, ndim=ndim: tuple(rng.integers(low, high + 1, ndim).tolist())


@pytest.mark.parametrize("mode", ["zeros", "reflect", "replicate", "circular"])
def test_convolutions(mode):
    taken = 0
    for rng, ndim, draw in draws(60, 0):
        groups, padding = int(rng.integers(1, 3)), [draw(0, 3), draw(0, 3), "same", "valid"][rng.integers(4)]
        stride = 1 if padding == "same" else draw(1, 3)
        conv = getattr(nn, f"Conv{ndim}d")(
            2 * groups, 4, draw(1, 4), stride, padding, draw(1, 2), groups, bool(rng.integers(2)), mode
        )
        taken += agrees(conv, (*[(), (1,), (2,)][rng.integers(3)], 2 * groups, *draw(2, 9)))
    assert 20 < taken < 60


def test_transposed_convolutions():
    taken = 0
    for rng, ndim, draw in draws(90, 1):
        groups, stride = int(rng.integers(1, 3)), draw(1, 3)
        extra = tuple(int(rng.integers(step)) for step in stride)
        conv = getattr(nn, f"ConvTranspose{ndim}d")(
            2 * groups, 6, draw(1, 4), stride, draw(0, 2), extra, groups, True, draw(1, 2)
        )
        taken += agrees(conv, (*[(), (1,), (2,)][rng.integers(3)], 2 * groups, *draw(3, 6)))
    assert taken > 60


@pytest.mark.parametrize("ceil_mode", [False, True])
def test_pools(ceil_mode):
    taken = 0
    for rng, ndim, draw in draws(150, 2):
        size = draw(1, 4)
        padding = tuple(int(rng.integers(taps // 2 + 1)) for taps in size)
        shape = (*[(), (1,), (2,)][rng.integers(3)], 2, *draw(4, 9))
        taken += agrees(
            getattr(nn, f"MaxPool{ndim}d")(size, draw(1, 4), padding, draw(1, 2), ceil_mode=ceil_mode), shape
        )
        options = {"divisor_override": 3} if ndim > 1 and not rng.integers(4) else {}
        pool = getattr(nn, f"AvgPool{ndim}d")(size, draw(1, 4), padding, ceil_mode, bool(rng.integers(2)), **options)
        taken += agrees(pool, shape)
    assert taken > 250


@pytest.mark.parametrize("kind", ["Avg", "Max"])
def test_adaptive_pools(kind):
    for _, ndim, draw in draws(60, 3):
        lowered(getattr(nn, f"Adaptive{kind}Pool{ndim}d")(draw(1, 6)), (2, 2, *draw(1, 9)))


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
def test_padding_and_cropping(mode):
    for before, after in itertools.product(range(-2, 7), repeat=2):
        pad = lambda x: F.pad(x, (before, after, 1, 0), mode, 1.5 if mode == "constant" else None)  # noqa: B023, E731
        if min(before, after) >= 0 or max(before, after) < 3:
            agrees(pad, (1, 2, 4, 5))


def test_padding_of_channels():
    lowered(lambda x: F.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, 1, 2)), (2, 3, 4, 4))


def wrap(x, n=2):
    x = torch.cat([x[..., -n:], x, x[..., :n]], -1)
    return torch.cat([x[..., -n:, :], x, x[..., :n, :]], -2)


def wrap_by_writing(x):
    y = x.new_empty(*x.shape[:-1], x.shape[-1] + 2)
    y[..., 1:-1] = x
    y[..., 0] = x[..., -1]
    y[..., -1:] = y[..., 1:2]
    return y


@pytest.mark.parametrize(
    ("function", "pad"),
    [
        (wrap, Pad((2, 2), (2, 2), "circular")),
        (wrap_by_writing, Pad((0, 1), (0, 1), "circular")),
        (lambda x: torch.cat([x[..., -1:], x[..., :-1]], -1), Pad((0, 1), (0, -1), "circular")),
        (lambda x: x[..., torch.arange(-1, 8) % 7], Pad((0, 1), (0, 1), "circular")),
        (lambda x: torch.cat([x[..., 1:3].flip(-1), x], -1), Pad((0, 2), (0, 0), "reflect")),
        (lambda x: torch.cat([torch.zeros_like(x[..., :2]), x], -1), Pad((0, 2), (0, 0))),
        (lambda x: torch.cat([x[..., :1].repeat(1, 1, 1, 2), x], -1), Pad((0, 2), (0, 0), "replicate")),
    ],
)
def test_padding_made_by_hand_is_one_pad(function, pad):
    assert [node.op for node in lowered(function, (2, 2, 6, 7)).nodes[1:]] == [pad]


def test_a_count_of_the_pixels_in_each_window_does_not_read_the_position():
    def pool(x):
        return F.avg_pool2d(F.pad(x, (0, 1, 0, 1)), 3, 2)

    graph = lowered(lambda x: pool(x) / pool(x.new_ones(1, 1, 6, 8))[0, 0], (2, 3, 6, 8))
    assert "Position" not in primitives(graph)
    lowered(lambda x: pool(x) / pool(x.new_ones(1, 1, 7, 9)).add_(1), (2, 3, 6, 8))
    lowered(lambda x: pool(x) * pool(x.new_ones(1, 1, 7, 9)), (2, 3, 6, 8))


SMOOTH = {1: ["linear"], 2: ["bilinear", "bicubic"], 3: ["trilinear"]}


def test_interpolation():
    for rng, ndim, draw in draws(240, 4):
        mode = str(rng.choice(["nearest", "nearest-exact", "area", *SMOOTH[ndim], *SMOOTH[ndim]]))
        options = {"align_corners": bool(rng.integers(2))} if mode in SMOOTH[ndim] else {}
        if rng.integers(2):
            options["size"] = draw(1, 12)
        else:
            options["scale_factor"] = tuple(rng.choice([0.5, 1, 1.5, 2, 3, 4, 0.75, 2.3], ndim).tolist())
            options["recompute_scale_factor"] = bool(rng.integers(2))
        lowered(lambda x: F.interpolate(x, mode=mode, **options), (1, 2, *draw(4, 9)))  # noqa: B023


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("size", [(6, 4), (5, 12), (24, 7), (1, 3)])
def test_antialiased_interpolation(mode, size):
    lowered(lambda x: F.interpolate(x, size, mode=mode, antialias=True), (1, 2, 12, 12))


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
def test_nearest_pixels_follow_the_rounding_of_pytorch(mode):
    refused = 0
    pairs = [(side, size) for side in (2, 6, 14, 26, 28, 39) for size in range(1, 150, 3)]
    for side, size in pairs:
        graph = traced(lambda x: F.interpolate(x, (3, size), mode=mode), (1, 4, 3, side))  # noqa: B023
        if graph.opaque:
            refused += 1
            continue
        image = torch.arange(side).expand(1, 4, 3, side)
        actual = evaluate(graph, image.numpy())
        for dtype, layout in itertools.product(
            (torch.float32, torch.float64), (torch.contiguous_format, torch.channels_last)
        ):
            expected = F.interpolate(image.to(dtype).contiguous(memory_format=layout), (3, size), mode=mode)
            np.testing.assert_array_equal(actual, expected)
    assert refused < len(pairs) / 20


def test_a_whole_scale_is_a_window_and_aligned_corners_are_a_table():
    assert "Resample" not in primitives(lowered(nn.Upsample(scale_factor=3, mode="bicubic"), (1, 1, 5, 5)))
    assert "Resample" in primitives(lowered(nn.UpsamplingBilinear2d(scale_factor=2), (1, 1, 5, 5)))


@pytest.mark.parametrize(
    "model",
    [
        nn.PixelShuffle(2),
        nn.PixelUnshuffle(2),
        nn.ChannelShuffle(2),
        nn.LPPool2d(2, 2),
        nn.Sequential(nn.Unfold(3, 1, 1, 2), nn.Fold((6, 8), 3, 1, 1, 2)),
        nn.Sequential(nn.Unfold((2, 3), 2), nn.Fold((6, 8), (2, 3), 2)),
        lambda x: x.unfold(2, 3, 1).unfold(3, 2, 2).amax((-1, -2)),
        lambda x: F.max_pool2d(x, 2, return_indices=True)[0],
        lambda x: F.conv2d(x, randn(4, 4, 3, 3).flip(-1) * 2, padding=1),
        lambda x: F.conv3d(x[:, None], randn(2, 1, 1, 3, 3)),
        lambda x: F.conv1d(x.permute(0, 2, 1, 3).flatten(0, 1), randn(2, 4, 3)).unflatten(0, (2, 6)).transpose(1, 2),
        lambda x: F.interpolate(F.adaptive_avg_pool2d(x, 1), x.shape[2:], mode="bilinear"),
    ],
)
def test_other_windows(model):
    lowered(model, (2, 4, 6, 8))
