import copy
import gc
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest

import symconv as sc
from tests.streams.running import assert_close, from_file, streamed

TAPS = [1, -2, 3, 5, -1]
CAUSAL = sc.Conv(weights=TAPS, padding=((4, 0),))
MODELS = {
    "causal": CAUSAL,
    "valid": sc.Conv(weights=TAPS, dilation=2),
    "reflected": sc.Sequential(*[sc.Conv(weights=TAPS, padding=2, mode="reflect")] * 2),
    "replicated": sc.Conv(weights=TAPS, padding=((3, 6),), mode="replicate", stride=2),
    "down and up": sc.Sequential(CAUSAL, sc.MaxPool(3, stride=2, padding=1), sc.ConvTranspose(weights=TAPS, stride=3)),
    "skip": sc.Parallel(sc.Identity(), sc.Sequential(sc.ReLU(), sc.Conv(weights=TAPS, padding=2))),
    "interpolated": sc.Sequential(sc.AvgPool(2), sc.Upsample(3, mode="linear"), CAUSAL),
}


def signal(*shape):
    return np.random.default_rng(shape).integers(-9, 10, shape)


@pytest.mark.parametrize("name", MODELS)
def test_every_length_is_the_whole_or_is_rejected_as_the_model_rejects_it(name):
    model, stream = MODELS[name], sc.stream(MODELS[name], (2,))
    for total in (*range(1, 14), 100):
        try:
            whole = model(x := signal(total))
        except sc.SymconvError:
            with pytest.raises(sc.SymconvError):
                streamed(stream, x, 2)
            continue
        for lengths in (1, 2, [3, 0, 1, 40]):
            np.testing.assert_allclose(streamed(stream, x, lengths), whole, atol=1e-12)


@pytest.mark.parametrize("name", MODELS)
def test_an_exported_step_gives_the_whole(name, tmp_path):
    pytest.importorskip("onnxruntime")
    for count in (1, 7):
        sc.stream(MODELS[name], (count,)).export(tmp_path / "step.onnx")
        for total in (12, 13, 14, 41):
            assert_close(from_file(tmp_path / "step.onnx", signal(total)), MODELS[name](signal(total)))


def test_an_exported_step_fails_on_what_it_cannot_serve(tmp_path):
    pytest.importorskip("onnxruntime")
    sc.stream(MODELS["valid"], (4,)).export(tmp_path / "step.onnx")
    with pytest.raises(Exception, match="does not accept a signal of this length"):
        from_file(tmp_path / "step.onnx", signal(5))
    with pytest.raises(sc.SymconvError, match="cannot write"):
        sc.stream(CAUSAL, (4,)).export(tmp_path / "missing" / "step.onnx")


def test_integers_and_fractions_stay_exact():
    stream = sc.stream(CAUSAL, (2,))
    for x in (signal(9) * 10**17, signal(9) * Fraction(1, 3)):
        assert streamed(stream, x, 2).tolist() == CAUSAL(x).tolist()


@pytest.mark.parametrize(
    ("name", "latency", "counts"),
    [("causal", 0, [1, 1, 1, 1, 1, 1]), ("reflected", 4, [0, 0, 0, 0, 1, 1]), ("skip", 2, [0, 0, 1, 1, 1, 1])],
)
def test_outputs_come_as_soon_as_they_are_known(name, latency, counts):
    stream = sc.stream(MODELS[name], (1,))
    assert [len(stream.push([1])) for _ in counts] == counts
    assert stream.latency == latency


@pytest.mark.parametrize("axis", [-2, -1])
def test_any_axis_of_an_image_streams_with_its_coordinates(axis):
    model = sc.Sequential(sc.AddCoords(), sc.Conv(weights=signal(2, 3, 3, 3), in_channels=3, padding=1, stride=2))
    x = signal(1, 30, 30)
    assert_close(streamed(sc.stream(model, np.take(x, [0], axis).shape, axis), x, 3, axis), model(x))


def test_a_formula_sees_the_position_in_the_whole_signal():
    model = sc.Formula(lambda x, i: i * x[i] + x[i + 1])
    assert streamed(sc.stream(model, (4,)), signal(30), 4).tolist() == model(signal(30)).tolist()


def test_only_some_lengths_may_fit():
    model = sc.Parallel(sc.Identity(), sc.Sequential(sc.MaxPool((4,)), sc.Upsample(4)))
    stream = sc.stream(model, (4,))
    with pytest.raises(sc.SymconvError, match=r"21 samples\. The next length that it takes is 24"):
        streamed(stream, signal(21), 5)
    assert streamed(stream, signal(24), 5).tolist() == model(signal(24)).tolist()


def test_memory_does_not_grow_with_time():
    stream, chunk, held = sc.stream(MODELS["down and up"], (1024,)), np.ones(1024), []
    tracemalloc.start()
    for count in (50, 500):
        for _ in range(count):
            stream.push(chunk)
        gc.collect()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] - held[0] < 100_000  # the signal itself takes 4 MB


def test_a_copy_goes_on_by_itself_and_buffers_may_be_reused():
    stream, x = sc.stream(CAUSAL, (4,)), signal(12)
    early = stream.push(buffer := x[:6].copy())
    buffer[:] = early[:] = 0
    forks = copy.copy(stream), copy.deepcopy(stream)
    stream.push(x)
    assert [fork.push(x[6:]).tolist() for fork in forks] == [CAUSAL(x)[6:].tolist()] * 2


def test_a_stream_prints_its_figures():
    stream = sc.stream(MODELS["skip"], (8,))
    assert stream.to_dict() == {"shape": [8], "axis": 0, "latency": 2, "period": 1, "state_size": 4}
    assert "Latency  2 samples" in str(stream) and "4 values" in stream._repr_html_()
    assert stream.flush().shape == (0,)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sc.stream(sc.Sequential(CAUSAL, sc.GlobalPool("max")), (4,)), r"1 \(GlobalPool.*whole signal"),
        (lambda: sc.stream(sc.Conv(weights=TAPS, padding=2, mode="circular"), (4,)), "pads circularly"),
        (lambda: sc.stream(sc.Conv((3,)), (4,)).push(signal(4)), "unknowns"),
        (lambda: sc.stream(np.cumsum, (4,)), "plain function"),
        (lambda: sc.stream(CAUSAL, None), "usual chunk"),
        (lambda: sc.stream(CAUSAL, (0,)), "at least 1"),
        (lambda: sc.stream(CAUSAL, (4,), axis=1), "axis=1 is not among"),
        (lambda: sc.stream(CAUSAL, (1, 4), axis=0), "axis=0 holds channels"),
        (lambda: sc.stream(CAUSAL, (4,)).push(signal(2, 4)), r"has the shape \(2, 4\)"),
        (lambda: sc.stream(CAUSAL, (4,)).push(["a"]), "real numbers"),
        (lambda: sc.stream(CAUSAL, (4,)).push([[1], []]), "not an array"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(sc.SymconvError, match=message):
        make()
