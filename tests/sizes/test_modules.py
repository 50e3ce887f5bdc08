"""Claims about PyTorch models and ONNX files at shapes with open sides."""

import io
import math
import operator
import warnings

import pytest
import sympy as sp

import symconv as sc

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional

from tests.modules import Lambda  # noqa: E402

n = sp.Symbol("n", integer=True, positive=True)
FLIP, LINE, PLANE = sc.Equivariance(sc.Flip()), (1, 1, None), (1, 1, None, None)


def interior(*offsets):
    return sc.Equivariance(sc.Shift(*offsets), interior=True)


def same_padded(x, conv):
    sides = x.shape[2:][::-1]
    totals = [max((math.ceil(side / 2) - 1) * 2 + 3 - side, 0) for side in sides]
    return conv(F.pad(x, [amount for total in totals for amount in (total // 2, total - total // 2)]))


def same_net(depth, conv=nn.Conv2d):
    return nn.Sequential(*(Lambda(same_padded, conv(1, 1, 3, 2)) for _ in range(depth)))


def skip(x, inner):
    return torch.cat([x, F.interpolate(inner(F.max_pool2d(x, 2)), scale_factor=2)], 1).sum(1, keepdim=True)


def tokens(x):
    batch, channels, height, width = x.shape
    rows = F.layer_norm(x.flatten(2).transpose(1, 2), (3,))
    return rows.transpose(1, 2).reshape(batch, channels, height, width)


def centred(x):
    extra = -x.shape[-1] % 3
    return F.avg_pool1d(F.pad(x, (extra // 2, extra - extra // 2)), 3)


def wrapped(x):
    return F.max_pool1d(torch.cat([x[..., -1:], x, x[..., :1]], -1), 3, 1)


def channels_last(x):
    return F.max_pool2d(x.permute(0, 3, 1, 2), 3, 1).permute(0, 2, 3, 1)


class Framed(nn.Module):
    """Pads as EnCodec does, with its sizes in buffers."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv1d(1, 1, 10, 5)
        self.register_buffer("stride", torch.tensor(5))

    def forward(self, x):
        frames = torch.ceil((x.shape[-1] - self.stride) / self.stride + 1).to(torch.int64)
        return self.conv(F.pad(x, (self.stride, frames * self.stride - x.shape[-1])))


def cases_of(result):
    return len(result.proof.certificates)


@pytest.mark.parametrize(("model", "claim", "shape"), [
    (same_net(3), interior(8, 8), PLANE),
    (Lambda(skip, Lambda(skip, nn.Conv2d(1, 1, 3, padding=1))), interior(0, 4), PLANE),
    (Lambda(tokens), sc.Equivariance(sc.D4), (1, 3, None, None)),
    (Lambda(lambda x: x.view(1, 1, x.size(2) // 2, 2, x.size(3) // 2, 2).amax((3, 5))), interior(2, 2), PLANE),
    (Lambda(centred), FLIP, (1, 1, 3 * n + 1)),
    (Framed(), sc.Causal(), LINE),
    (nn.Sequential(nn.AvgPool2d(2, ceil_mode=True), nn.PixelUnshuffle(2), nn.PixelShuffle(2)), interior(4, 4), PLANE),
    (Lambda(lambda x: x.cumsum(1) + x.flip(-1)), FLIP, PLANE),
    (Lambda(lambda x: x / x.std((2, 3), keepdim=True)), sc.Equivariance(sc.Roll()), PLANE),
    (Lambda(lambda x: F.avg_pool2d(x, x.shape[2:]).view(1, -1)), sc.Invariance(sc.D4), PLANE),
    (Lambda(wrapped), sc.Equivariance(sc.Roll()), LINE),
    (Lambda(lambda x: F.interpolate(F.adaptive_avg_pool2d(x, 3), x.shape[2:], mode="bilinear")), FLIP, PLANE),
    (Lambda(lambda x: F.interpolate(F.adaptive_max_pool2d(x, 1), x.shape[2:]) + x), sc.Equivariance(sc.C4), PLANE),
    (nn.Upsample(scale_factor=2, mode="bicubic", align_corners=True), sc.Equivariance(sc.D4), PLANE),
    (Lambda(channels_last), sc.Equivariance(sc.Flip(2)), (1, None, None, 3)),
    (Lambda(lambda x: x.relu() if x.numel() > 5000 else x.abs()), FLIP, PLANE),
    (Lambda(lambda x: x[..., 1:-1, 2:-2] if x.shape[2] == x.shape[3] else x), FLIP, PLANE),
])  # fmt: skip
def test_proved_at_every_size(model, claim, shape):
    result = sc.check(model, claim, shape)
    assert result.verdict == "proved" and result.trial and result.proof.verify()
    assert result.sizes


def test_padding_that_is_computed_from_the_size():
    sizes = sc.check(Lambda(centred), FLIP, LINE).sizes
    for side in (*range(4, 20), 3001, 3002):
        image = torch.randn(1, 1, side, dtype=torch.float64)
        assert ((1, 1, side) in sizes) == torch.allclose(centred(image.flip(-1)), centred(image).flip(-1))


def test_padding_for_a_kernel_that_is_smaller_than_its_stride():
    def skipping(x):
        return F.max_pool2d(F.pad(x, (0, max(-(-x.shape[3] // 2) * 2 - 1 - x.shape[3], 0))), 1, 2)

    assert cases_of(sc.prove(nn.Sequential(*[Lambda(skipping)] * 4), interior(16, 16), PLANE)) == 1


def test_cases_grow_with_neither_the_period_nor_the_product_of_the_axes():
    assert cases_of(sc.prove(same_net(5, nn.Conv3d), interior(32, 32, 32), (1, 1, None, None, None))) == 1
    net = nn.Identity()
    for _ in range(4):
        net = Lambda(lambda x, inner, up: x + up(inner(F.max_pool3d(x, 2))), net, nn.ConvTranspose3d(1, 1, 2, 2))
    result = sc.prove(net, interior(16, 16, 16), (1, 1, None, None, None))
    assert (
        cases_of(result) <= 1 + 3 * 4 and (1, 1, 64, 32, 48) in result.sizes and (1, 1, 64, 32, 40) not in result.sizes
    )


def hidden(is_odd_one):
    return Lambda(lambda x: x.roll(1, -1) if is_odd_one(x.shape[-1]) else x)


@pytest.mark.parametrize(("is_odd_one", "width"), [
    (lambda side: side == 777, 777),
    (lambda side: side > 5000, 5001),
    (lambda side: side % 7 == 3 and side // 7 > 40, 290),
    (lambda side: isinstance(side, int) and side == 777, 777),
    (lambda side: math.ceil(side / 3) == 300, 898),
    (lambda side: round(side * 0.25) == 100, 398),
    (lambda side: side in (90, 777), 90),
    (lambda side: bool(torch.tensor(777) == side), 777),
    (lambda side: min(side, 600) == 600, 600),
    (lambda side: int(float(side) / 2) == 300, 600),
])  # fmt: skip
def test_a_branch_on_the_size_is_followed(is_odd_one, width):
    result = sc.check(hidden(is_odd_one), FLIP, LINE)
    assert result.counterexample.image.shape == (1, 1, width)
    assert (1, 1, width - 1) in result.sizes and (1, 1, width) not in result.sizes


def caught(side):
    try:
        return len(range(side)) == 777
    except BaseException:
        return False


@pytest.mark.parametrize("is_odd_one", [
    lambda side: len(range(side)) == 777,
    lambda side: int(side**0.5) == 27,
    lambda side: operator.index(side) == 777,
    lambda side: str(side) == "777",
    lambda side: f"{side}" == "777",
    lambda side: side in {777},
    lambda side: side * side == 777**2,
    lambda side: side.bit_count() == 4 and side > 776,
    lambda side: torch.tensor(side).item() == 777,
    lambda side: torch.ones(side).sum() == 777,
    lambda side: torch.Size([side]).numel() == 777,
    lambda side: (side * 0.1 * 10) // 1 == 777,
    lambda side: type(side) is int and side == 777,
    lambda side: not isinstance(side, torch.SymInt) and side == 777,
    caught,
])  # fmt: skip
def test_a_branch_that_cannot_be_followed_is_never_missed(is_odd_one):
    assert sc.prove(hidden(is_odd_one), FLIP, (1, 1, 777)).verdict == "unknown"
    result = sc.prove(hidden(is_odd_one), FLIP, LINE)
    assert result.verdict == "unknown" and (1, 1, 777) not in result.sizes


def test_the_layer_that_freezes_the_size_is_named():
    model = nn.Sequential(nn.ReLU(), Lambda(lambda x: x / len(range(x.shape[-1]))))
    result = sc.check(model, FLIP, LINE)
    assert (result.verdict, result.culprit) == ("unknown", "1") and "uses the size as a plain number" in result.reason
    assert (1, 1, 9) in sc.prove(model, FLIP, (1, 1, 9)).sizes
    with pytest.raises(sc.SymconvError, match=r"layer 1 .* plain number"):
        sc.analyze(model, LINE)


def test_sizes_that_the_model_refuses_do_not_count():
    def careful(x):
        height, width = x.shape[2:]
        torch._assert(height % 2 == 0, f"the height {height} is odd")
        if height != width:
            raise ValueError(f"{x.shape} is not square")
        return F.avg_pool2d(x, 2)

    result = sc.check(Lambda(careful), sc.Equivariance(sc.D4), PLANE)
    assert result.verdict == "proved" and result.proof.verify()
    assert [sides for sides in [(8, 8), (8, 10), (9, 9)] if (1, 1, *sides) in result.sizes] == [(8, 8)]
    assert str(sc.analyze(Lambda(careful), (1, 1, 8, 8)).mirror_sizes[0]) == "n = 0 (mod 2)"
    with pytest.raises(sc.SymconvError, match="takes no size"):
        sc.check(Lambda(careful), FLIP, (1, 1, 2 * n + 1, None))


@pytest.mark.parametrize("is_taken", [lambda side: side % 100 == 37, lambda side: side < 100])
def test_a_model_that_rejects_the_usual_example(is_taken):
    def picky(x):
        if not is_taken(x.shape[-1]):
            raise ValueError("not this size")
        return torch.relu(x)

    for result in (
        sc.check(Lambda(picky), sc.Agrees(nn.ReLU()), LINE),
        sc.check(nn.ReLU(), sc.Agrees(Lambda(picky)), LINE),
    ):
        assert result.proof.verify() and (1, 1, 37) in result.sizes and (1, 1, 1024) not in result.sizes


def test_a_function_of_tensors_that_rejects_the_usual_example():
    def short(x):
        if x.shape[-1] > 100:
            raise ValueError("too long")
        return F.relu(x)

    assert (
        str(sc.prove(short, FLIP, LINE).sizes)
        == str(sc.prove(short, sc.Agrees(nn.ReLU()), LINE).sizes)
        == "2 <= n <= 100"
    )


def test_an_average_pool_that_counts_its_pixels_on_a_map_of_ones():
    def pool(x):
        return F.avg_pool2d(F.pad(x, (x.shape[3] % 2, 1, x.shape[2] % 2, 1)), 3, 2)

    net = nn.Sequential(*(Lambda(lambda x: pool(x) / pool(x.new_ones(x.shape))[0, 0]) for _ in range(3)))
    result = sc.check(net, interior(8, 8), PLANE)
    assert result.proof.verify() and cases_of(result) == 1


def test_coordinates_beside_a_side_in_numbers():
    def with_coordinates(x):
        grids = torch.meshgrid(*(torch.arange(side, dtype=x.dtype) for side in x.shape[2:]), indexing="ij")
        return torch.cat([x, torch.stack(grids)[None]], 1)

    assert sc.check(Lambda(with_coordinates), sc.Causal(), (1, 1, 5, None)).proof.verify()


def test_the_scope_speaks_of_all_cases_and_not_of_the_smallest_size():
    conv = nn.Conv1d(1, 1, 3, padding=1)
    conv.weight.data[..., 2] = 0
    masked = Lambda(lambda x, conv: conv(x) if x.shape[-1] > 50 else x, conv)
    assert "taps of weight zero" in str(sc.prove(masked, sc.Causal(), LINE))
    result = sc.check(nn.Conv1d(1, 1, 5, padding=2), sc.Causal(latency=3), LINE)
    assert "at this length" not in str(result) and "agrees on one random input" in str(result)


def test_a_message_that_is_put_together_before_it_is_raised():
    def even(x):
        if x.shape[-1] % 2:
            message = f"the shape {x.shape} is odd"
            message += "." if x.ndim > 1 else "!"
            raise ValueError(message)
        return F.avg_pool1d(x, 2)

    assert sc.prove(Lambda(even), FLIP, LINE).proof.verify()


def test_a_narrow_window_between_two_conditions_on_both_sides():
    model = Lambda(lambda x: x.cumsum(-1) if 3 * x.numel() > 3000 and x.numel() < 1008 else x)
    assert 1000 < sc.check(model, FLIP, PLANE).counterexample.image.size < 1008


def test_an_error_on_symbols_alone_is_no_refusal():
    def picky(x):
        if x.shape[-1] % 2:
            return x.roll(1, -1) * {x.shape[-1]: 1}.popitem()[1]
        return x

    assert sc.check(Lambda(picky), FLIP, LINE).verdict == "refuted"


def test_every_output_and_every_input():
    def pair(left, right):
        return {"sum": left + right, "coarse": F.avg_pool1d(left, 2)}

    result = sc.check(pair, FLIP, {"left": LINE, "right": (1, 2, None)})
    assert (result.verdict, result.output) == ("refuted", "coarse")
    assert {"left": (1, 1, 8), "right": (1, 2, 8)} in result.sizes
    assert {"left": (1, 1, 9), "right": (1, 2, 9)} not in result.sizes


@pytest.mark.parametrize("shape", [(None, 1, 8, 8), (1, None, 8, 8), (None,) * 4])
def test_an_open_batch_or_channel_axis(shape):
    with pytest.raises(sc.SymconvError, match="batch or the channels"):
        sc.check(nn.Conv2d(1, 1, 3), FLIP, shape)


def test_mirror_sizes_where_the_size_is_frozen():
    model = Lambda(lambda x, conv: conv(x) / len(range(x.shape[-1])), nn.Conv1d(1, 1, 3, 2, 1))
    (sizes,) = sc.analyze(model, (1, 1, 16)).mirror_sizes
    assert str(sizes) == "n = 15, 17, and perhaps others" and 101 in sizes and 100 not in sizes


def resized_to_fit(x, conv):
    return x + F.interpolate(conv(x), size=x.shape[2:], mode="bilinear")


@pytest.mark.parametrize(("model", "claim", "shape"), [
    (same_net(2), interior(4, 4), PLANE),
    (Lambda(skip, nn.Conv2d(1, 1, 3, padding=1)), interior(2, 2), PLANE),
    (Lambda(tokens), sc.Equivariance(sc.D4), (1, 3, None, None)),
    (Lambda(lambda x: x[..., 4:] - x[..., 1:-3]), interior(1), LINE),
    (Lambda(lambda x: torch.einsum("bcx,dc->bdx", x, torch.tensor([[1.0], [2.0]]))), FLIP, LINE),
    (nn.Upsample(scale_factor=3), FLIP, LINE),
    (Lambda(lambda x: torch.cat([x, torch.arange(x.shape[2]).float().expand(1, 1, -1)], 1)), sc.Causal(), LINE),
    (Lambda(resized_to_fit, nn.AvgPool2d(3, 2, 1)), FLIP, (1, 1, None, 2 * n + 1)),
    (Lambda(resized_to_fit, nn.Conv2d(1, 1, 3, 2, 1)), interior(2, 2), (1, 1, 2 * n, 2 * n)),
    (Lambda(lambda x: F.avg_pool1d(F.pad(x, (0, -x.shape[-1] % 4)), 4)), sc.Causal(), LINE),
])  # fmt: skip
def test_an_export_with_dynamic_axes(model, claim, shape):
    onnx, file = pytest.importorskip("onnx"), io.BytesIO()
    pytest.importorskip("onnxruntime")
    axes = {"x": {axis: f"side_{axis}" for axis in range(2, len(shape))}}
    with warnings.catch_warnings(action="ignore"):
        example = torch.zeros(*shape[:2], *[16] * (len(shape) - 2))
        torch.onnx.export(model.eval(), (example,), file, input_names=["x"], dynamic_axes=axes, dynamo=False)
    result = sc.check(onnx.load_from_string(file.getvalue()), claim, shape)
    assert result.verdict == "proved" and result.trial and result.proof.verify()


def test_a_cubic_resize_that_keeps_the_size_is_no_copy():
    model = Lambda(lambda x: F.interpolate(x, scale_factor=(1, 1.0625), mode="bicubic"))
    sizes = sc.prove(model, FLIP, (1, 1, 4, None), axes=(2, 3)).sizes
    assert (1, 1, 4, 8) not in sizes and (1, 1, 4, 32) in sizes


@pytest.mark.parametrize("mask", [
    lambda side: torch.ones(side, side).tril(),
    lambda side: torch.arange(side)[:, None] >= torch.arange(side),
])  # fmt: skip
def test_a_branch_at_a_huge_size_builds_no_mask(mask):
    def attend(x):
        y = F.scaled_dot_product_attention(x.mT, x.mT, x.mT, mask(x.shape[-1]).bool()).mT
        return y if x.shape[-1] < 10**6 else -y

    result = sc.prove(Lambda(attend), sc.Causal(), (1, 2, None))
    assert result.verdict == "unknown" and "too large" in result.reason and (1, 2, 10**6 - 1) in result.sizes


def test_a_mask_is_not_built_at_a_size_that_would_fill_the_memory():
    def attend(x):
        ones = torch.ones(x.shape[-1], x.shape[-1], dtype=torch.bool)
        return F.scaled_dot_product_attention(x.mT, x.mT, x.mT, ~(ones.triu(1) & ~ones.triu(18))).mT

    result = sc.prove(Lambda(attend), sc.Causal(), (1, 2, None))
    assert result.verdict == "unknown" and (1, 2, 100) not in result.sizes


def test_a_model_that_stops_the_trace_is_not_run_at_the_size_that_stands_for_large_ones():
    seen = []

    def peek(x):
        if x.numel() > 10**7:
            seen.append(x.sum().item())
        return x

    result = sc.prove(Lambda(peek), sc.Equivariance(sc.Flip()), (1, 1, None))
    assert result.verdict == "unknown" and (1, 1, 10**7) in result.sizes
    assert len(seen) == 1  # for the shapes of its outputs, at the one size that the result explains


def test_padding_by_a_write_into_zeros_along_a_fixed_axis_and_an_open_one():
    def blur(x):
        frame = x.new_zeros(1, 1, x.shape[-2] + 2, x.shape[-1] + 2)
        frame[..., 1:-1, 1:-1] = x
        return F.avg_pool2d(frame, 3, 1)

    assert sc.prove(Lambda(blur), sc.Equivariance(sc.Flip((-2, -1))), (1, 1, 8, None)).verdict == "proved"


def test_sizes_that_are_too_short_to_unfold_are_rejected_and_the_others_proved():
    result = sc.prove(Lambda(lambda x: x.unfold(-1, 5, 1).amax(-1)), FLIP, LINE)
    assert result.verdict == "proved" and (1, 1, 6) in result.sizes and (1, 1, 4) not in result.sizes
