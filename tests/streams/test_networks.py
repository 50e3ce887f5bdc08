import math

import numpy as np
import pytest

import symconv as sc
from tests.streams.running import assert_close, from_file, streamed

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional
Lambda = pytest.importorskip("tests.modules").Lambda


def padded_to_whole_frames(x, down, up):
    """As codecs do: the padding at the end, and the crop that undoes it, follow the length."""
    extra = -x.shape[-1] % 4
    return up(down(F.pad(x, (4, extra), "replicate")))[..., : x.shape[-1]]


def attending(x, mix, least, most):
    q, k, v = mix(x.mT)[:, None].chunk(3, -1)
    lag = torch.arange(x.shape[-1])[:, None] - torch.arange(x.shape[-1])
    return F.scaled_dot_product_attention(q, k, v, (lag >= least) & (lag <= most))[:, 0].mT


def masking(x, gain):
    window = torch.hann_window(16)
    spectrum = torch.stft(x[:, 0], 16, 4, window=window, return_complex=True)
    return torch.istft(spectrum * gain(spectrum.abs().mT).sigmoid().mT, 16, 4, window=window, length=x.shape[-1])[
        :, None
    ]


def vocoder():
    from tests.streams.vocoder import hifi_gan

    return nn.Sequential(nn.Conv1d(2, 80, 1), hifi_gan(8, (4, 2), (3,)))


def recurrent(kind, **options):
    return Lambda(
        lambda x, down, cell: cell(down(x).mT)[0].mT, nn.Conv1d(2, 3, 3, 2, 1), kind(3, 4, batch_first=True, **options)
    )


BUILDERS = {
    "vocoder": vocoder,
    "whole frames": lambda: Lambda(padded_to_whole_frames, nn.Conv1d(2, 3, 8, 4), nn.ConvTranspose1d(3, 1, 8, 4)),
    "ceil mode": lambda: nn.Sequential(nn.MaxPool1d(3, 2, 1, ceil_mode=True), nn.AvgPool1d(3, 3, 1, True, False)),
    "lstm": lambda: recurrent(nn.LSTM, num_layers=2),
    "gru": lambda: recurrent(nn.GRU),
    "running mean": lambda: Lambda(lambda x: x - x.cumsum(-1) / torch.arange(1, x.shape[-1] + 1)),
    "banded attention": lambda: Lambda(lambda x, mix: attending(x, mix, -2, 5), nn.Linear(2, 9)),
    "spectral": lambda: Lambda(masking, nn.Linear(9, 9)),
}


def built(make):
    torch.manual_seed(0)
    return make().eval().requires_grad_(False)


@pytest.mark.parametrize("name", BUILDERS)
def test_a_stream_and_its_exported_step_equal_the_whole(name, tmp_path):
    pytest.importorskip("onnxruntime")
    model = built(BUILDERS[name])
    stream = sc.stream(model, (2, 2, 4))
    stream.export(tmp_path / "step.onnx")
    for total, lengths in [(96, 4), (37, 1), (38, [3, 0, 20]), (19, 4)]:
        x = torch.randn(2, 2, total)
        assert_close(streamed(stream, x, lengths), model(x))
        assert_close(from_file(tmp_path / "step.onnx", x), model(x))


@pytest.mark.parametrize("name", ["vocoder", "whole frames", "ceil mode", "lstm"])
def test_the_shortest_signals_are_exact_too(name):
    model = built(BUILDERS[name])
    stream = sc.stream(model, (1, 2, 1))
    for total in range(1, 10):
        assert_close(streamed(stream, x := torch.randn(1, 2, total), 1), model(x))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: torch.cat([x[..., :1].repeat(1, 1, 2), x, x[..., -2:].tanh()], -1),
        lambda x: torch.cat([x[..., :1].tanh(), F.avg_pool1d(x[..., 1:], 2)], -1),
        lambda x: x - x[..., :3].mean(-1, keepdim=True),
        lambda x: F.pad(x, (0, 2), "circular"),
        lambda x: F.pad(x, (0, 100 - x.shape[-1])) if x.shape[-1] < 100 else x,
        lambda x: F.interpolate(x, scale_factor=1.5, mode="linear"),
        lambda x: x.repeat_interleave(3, -1).cumsum(-1),
        lambda x: torch.lgamma(x.abs() + 1),
    ],
)
def test_what_is_made_of_either_end_comes_in_its_place(function):
    stream = sc.stream(Lambda(function), (1, 2, 4))
    for total in (3, 4, 5, 6, 120):
        assert_close(streamed(stream, x := torch.randn(1, 2, total), 4), function(x))


def test_a_model_with_a_longest_signal_says_so():
    stream = sc.stream(Lambda(lambda x: x.relu() if x.shape[-1] <= 50 else x.view(-7)), (1, 1, 25))
    assert stream.push(torch.ones(1, 1, 50)).shape == (1, 1, 50)
    with pytest.raises(sc.SymconvError, match="at most 50 samples"):
        stream.push(torch.ones(1, 1, 1))


def test_a_model_of_one_length_is_refused():
    with pytest.raises(sc.SymconvError, match="only signals of about 16 samples"):
        sc.stream(Lambda(lambda x: x + torch.ones(16).cumsum(0) * x.view(1, 1, 16)), (1, 1, 4))


def test_attention_to_the_whole_past_streams_but_has_no_one_step(tmp_path):
    pytest.importorskip("onnx")
    model, x = (
        built(lambda: Lambda(lambda x, mix: attending(x, mix, 0, math.inf), nn.Linear(2, 9))),
        torch.randn(1, 2, 30),
    )
    stream = sc.stream(model, (1, 2, 4))
    assert_close(streamed(stream, x, 4), model(x))
    assert stream.state_size is None
    with pytest.raises(sc.SymconvError, match="never repeat"):
        stream.export(tmp_path / "step.onnx")


def test_a_file_that_was_exported_at_one_length(tmp_path):
    pytest.importorskip("onnxscript")
    model, x = built(vocoder), torch.randn(1, 2, 77)
    torch.onnx.export(model, (torch.zeros(1, 2, 16),), tmp_path / "model.onnx", verbose=False)
    assert_close(streamed(sc.stream(tmp_path / "model.onnx", (1, 2, 4)), x, 4), model(x))


def test_several_inputs_and_outputs_in_the_models_own_structure(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")

    def model(near, far):
        gap = near - F.pad(far, (2, -2))
        return {"gap": gap, "levels": (F.max_pool1d(gap, 2), gap.argmax(1))}

    x = {"near": torch.randn(2, 3, 20), "far": torch.randn(2, 1, 20)}
    stream, whole = sc.stream(model, {"near": (2, 3, 4), "far": (2, 1, 4)}), model(**x)
    parts = [stream.push({name: own[..., a:b] for name, own in x.items()}) for a, b in [(0, 5), (5, 20)]]
    parts.append(stream.flush())
    assert_close(torch.cat([part["gap"] for part in parts], -1), whole["gap"])
    for number, level in enumerate(whole["levels"]):
        torch.testing.assert_close(torch.cat([part["levels"][number] for part in parts], -1), level)
    stream.export(tmp_path / "step.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "step.onnx")
    state = {own.name: np.zeros(own.shape, "int64" if "int64" in own.type else "f") for own in session.get_inputs()[2:]}
    chunks = {f"chunk.{name}": own[..., :4].numpy() for name, own in x.items()}
    gap, winners = session.run(["output.gap", "output.levels.1"], chunks | state)
    assert_close(gap, whole["gap"][..., :4])
    assert winners.tolist() == whole["levels"][1][..., :4].tolist()


def test_time_need_not_be_the_last_axis():
    model = built(
        lambda: Lambda(lambda x, conv, dense: dense(conv(x.mT).mT), nn.Conv1d(5, 4, 3, padding=1), nn.Linear(4, 2))
    )
    x = torch.randn(1, 23, 5)
    assert_close(streamed(sc.stream(model, (1, 4, 5), axis=1, axes=1), x, 4, 1), model(x))


def test_a_video_streams_along_time_with_a_norm_over_each_frame():
    model = built(lambda: Lambda(lambda x, conv: conv(x - x.mean((3, 4), keepdim=True)), nn.Conv3d(1, 2, 3, padding=1)))
    x = torch.randn(1, 1, 9, 6, 5)
    assert_close(streamed(sc.stream(model, (1, 1, 2, 6, 5), axis=2), x, 2, 2), model(x))


def test_the_dtype_follows_the_models_own():
    def halved(x):
        return F.avg_pool1d(x / 255 if x.dtype == torch.uint8 else x, 2)

    stream = sc.stream(halved, (1, 1, 4))
    for x in (torch.rand(1, 1, 8), torch.rand(1, 1, 8).double(), torch.arange(8, dtype=torch.uint8)[None, None]):
        torch.testing.assert_close(torch.cat([stream.push(x), stream.flush()], -1), halved(x))
    stream.push(x)
    with pytest.raises(sc.SymconvError, match="began in uint8"):
        stream.push(x.float())


def test_training_the_module_later_does_not_reach_the_stream():
    model, x = built(vocoder), torch.randn(1, 2, 200)
    stream, whole = sc.stream(model, (1, 2, 4)), model(x)
    for weights in model.parameters():
        weights.zero_()
    assert_close(streamed(stream, x, 3), whole)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.avg_pool1d(F.pad(x, (x.shape[-1] % 2, 0)), 2),
        lambda x: F.pad(x, (-x.shape[-1] % 8 // 2, 1)),
        lambda x: x / x.shape[-1],
        lambda x: x.relu() if x.shape[-1] > 100_000 else x.tanh(),
        lambda x: x.relu() if x.shape[-1] == 777 else x.tanh(),
        lambda x: x * 2 if x.shape[-1] % 97 == 5 else x * 3,
        lambda x: x[..., x.shape[-1] // 2 :],
        lambda x: F.pad(x[..., :-5], (0, 5)) if x.shape[-1] == 777 else x,
        lambda x: x - x[..., -1:],
        lambda x: x.flip(-1),
        lambda x: x.roll(1, -1),
        lambda x: x.softmax(-1),
        lambda x: torch.cat([x, x.relu()], -1),
        lambda x: F.interpolate(x, scale_factor=2, mode="linear", align_corners=True),
    ],
)
def test_early_outputs_that_depend_on_the_length_are_refused_with_the_layer(function):
    with pytest.raises(sc.SymconvError, match=r"cannot stream: .*layer 1 \(Lambda"):
        sc.stream(nn.Sequential(nn.Conv1d(2, 2, 1), Lambda(function)), (1, 2, 4))


def test_every_layer_that_reads_the_end_is_named():
    model = nn.Sequential(nn.GroupNorm(1, 2), recurrent(nn.GRU, bidirectional=True))
    with pytest.raises(sc.SymconvError, match=r"GroupNorm.*whole signal; .*GRU.*backwards"):
        sc.stream(model, (1, 2, 4))


def sliding_unless_short(x, width, short):
    """As transformers does, it leaves the window out of the mask of a ``short`` signal."""
    tokens, n = x.mT[:, None], x.shape[-1]
    if n <= short:
        return F.scaled_dot_product_attention(tokens, tokens, tokens, is_causal=True)[:, 0].mT
    lag = torch.arange(n)[:, None] - torch.arange(n)
    return F.scaled_dot_product_attention(tokens, tokens, tokens, (lag >= 0) & (lag < width))[:, 0].mT


def test_a_sliding_window_may_be_left_out_while_the_signal_fits_into_it():
    model, x = Lambda(lambda x: sliding_unless_short(x, 40, short=40)), torch.randn(1, 2, 50)
    live = sc.stream(model, (1, 2, 5))
    for signal in (x, x[..., :40]):
        torch.testing.assert_close(torch.cat([*map(live.push, signal.split(5, -1)), live.flush()], -1), model(signal))
    with pytest.raises(sc.SymconvError, match="total length"):
        sc.stream(Lambda(lambda x: sliding_unless_short(x, 40, short=41)), (1, 2, 5))
