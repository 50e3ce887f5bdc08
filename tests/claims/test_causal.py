"""``Causal`` on layers and plain functions."""

import numpy as np
import pytest
import sympy as sp
from scipy import signal

import symconv as sc

RASTER = (-2, -1)
KERNEL_32 = np.hanning(9).astype(np.float32)


def past(size, stride=1, **options):
    return sc.Conv((size,), stride=stride, padding=((size - stride, 0),), **options)


CENTRED = sc.Conv((5,), padding="same")
MODELS = {
    "stack": (sc.Sequential(past(3), sc.Tanh(), sc.Parallel(sc.Identity(), past(4))), 0, None),
    "encoder": (sc.Sequential(past(4, 2), past(8, 4)), 0, None),
    "replicated": (past(4, mode="replicate"), 0, None),
    "reflected": (sc.Sequential(past(2), past(4, mode="reflect")), 3, "1"),
    "centred": (sc.Sequential(past(2), CENTRED, past(3), CENTRED), 4, "1"),
    "there and back": (sc.Sequential(sc.AvgPool((4,)), sc.Upsample((4,))), 3, "1"),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("shape", [(32,), (None,)])
def test_it_is_proved_from_the_latency_on(name, shape):
    model, latency, _ = MODELS[name]
    assert sc.analyze(model, (32,)).latency == (latency,)
    result = sc.check(model, sc.Causal(latency=latency), shape)
    assert result.verdict == "proved" and result.proof.all_weights and result.proof.verify()
    assert sc.check(model, sc.Causal(latency=latency - 1), shape).verdict == "refuted"


@pytest.mark.parametrize("name", [name for name, (_, latency, _) in MODELS.items() if latency])
def test_a_leak_has_a_culprit_a_witness_and_the_least_latency(name):
    model, latency, culprit = MODELS[name]
    result = sc.check(model, sc.Causal(), (32,))
    found, (at,) = result.counterexample, result.counterexample.position
    assert result.culprit == culprit and f"up to {latency} samples past its own frame" in result.reason
    assert np.array_equal(found.image[: at + 1], found.moved[: at + 1]) and np.count_nonzero(found.moved) == 1
    assert found.model(found.image)[at] != found.model(found.moved)[at]
    assert result.repairs[0].property == sc.Causal(latency=latency)


def test_every_layer_that_adds_to_the_leak_is_named():
    assert sc.prove(MODELS["centred"][0], sc.Causal(), (32,)).offenders == ("1", "3")


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (MODELS["reflected"][0], "with zero padding in layer 1"),
        (past(3, mode="circular"), "with replicate padding"),
        (MODELS["centred"][0], "with all the padding of layers 1 and 3 put before the start"),
        (sc.ConvTranspose((8,), stride=4, padding=2), "put before the start"),
        (sc.Conv((5,), padding="same", mode="reflect"), "put before the start, with zero padding"),
    ],
)
def test_other_padding_is_a_proved_fix(model, words):
    repair = next(repair for repair in sc.prove(model, sc.Causal(), (32,)).repairs if words in repair.description)
    assert repair.property == sc.Causal() and repair.proof.verify()
    assert sc.analyze(repair.model, (32,)).latency == (0,)
    assert repair.model.graph((32,)).output.sides == model.graph((32,)).output.sides


def test_a_short_witness_still_tells_the_latency_of_every_length():
    result = sc.check(MODELS["centred"][0], sc.Causal(), (None,))
    assert "up to 4 samples" in result.reason and result.repairs[0].property.latency == 4


def test_a_sample_rate_gives_milliseconds():
    text = str(sc.prove(sc.Conv((33,), padding="same"), sc.Causal(sample_rate=16000), (64,)))
    assert text.count("16 samples (1 ms)") == 2


def test_the_infinite_grid_takes_symbols():
    k, d = sp.symbols("k d", integer=True, positive=True)
    proved = sc.prove(sc.Conv((k,), dilation=d, padding=((d * (k - 1), 0),)), sc.Causal())
    assert proved.verdict == "proved" and proved.proof.verify()
    assert sc.check(sc.Conv((k,)), sc.Causal()).counterexample.sizes["k"] > 1
    assert sc.check(CENTRED, sc.Causal()).repairs[0].property.latency == 2


def test_strictly_causal_needs_a_delay():
    delayed = sc.Formula(lambda X, i: X[i - 1] + X[i - 3])
    assert sc.check(delayed, sc.Causal(latency=-1)).verdict == "proved"
    assert sc.check(delayed, sc.Causal(latency=-2)).verdict == "refuted"
    assert sc.check(sc.Sequential(sc.ReLU(), past(3)), sc.Causal(latency=-1), (8,)).culprit == "1"


@pytest.mark.parametrize("shape", [(6, 7), (None, None), None])
@pytest.mark.parametrize(
    ("last_rows", "axis", "latency", "verdict"),
    [
        ([[4, 0, 0], [0, 0, 0]], RASTER, -1, "proved"),
        ([[4, 5, 0], [0, 0, 0]], RASTER, -1, "refuted"),
        ([[4, 5, 0], [0, 0, 0]], RASTER, 0, "proved"),
        ([[4, 5, 6], [0, 0, 0]], RASTER, 0, "refuted"),
        ([[4, 5, 6], [0, 0, 0]], RASTER, 1, "proved"),
        ([[4, 5, 0], [7, 0, 0]], RASTER, 1, "refuted"),
        ([[4, 5, 0], [0, 0, 0]], (-1, -2), 0, "refuted"),
        ([[4, 5, 6], [0, 0, 0]], -2, 0, "proved"),
    ],
)
def test_raster_order(shape, last_rows, axis, latency, verdict):
    masked = sc.Conv(weights=[[1, 2, 3], *last_rows], padding="same")
    assert sc.check(masked, sc.Causal(axis, latency), shape).verdict == verdict


def test_a_latency_in_raster_order_can_span_rows():
    assert sc.prove(sc.Conv((3, 3), padding="same"), sc.Causal(RASTER), (6, 7)).repairs[0].property.latency == 8


def test_a_proof_that_rests_on_zeros_says_so():
    a, b = sp.symbols("a b")
    numbers, symbols = (sc.check(sc.Conv(weights=w, padding="same"), sc.Causal(), (8,)) for w in ([1, 2, 0], [a, b, 0]))
    assert not numbers.proof.all_weights and "taps of weight zero" in numbers.reason and numbers.proof.verify()
    assert symbols.proof.all_weights


def test_the_proof_gives_a_bound_for_each_layer():
    proof, i = sc.prove(MODELS["encoder"][0], sc.Causal(), (32,)).proof, sp.Symbol("i", integer=True)
    assert [step.equation.rhs for step in proof.steps[-3:]] == [i, 2 * i + 1, 8 * i + 7]
    assert "Lemma 2, for a window" in str(proof) and r"r_{2}" in proof.latex() and proof.general().verify()


def test_a_latency_that_allows_everything_proves_nothing_about_a_global_layer():
    normed = sc.Parallel(sc.Identity(), sc.GlobalPool("mean"))
    assert sc.check(normed, sc.Causal(latency=7), (8,)).empty and sc.check(past(3), sc.Causal(), (1,)).empty
    assert sc.check(normed, sc.Causal(latency=6), (8,)).verdict == "refuted"
    assert "whole input" in sc.check(past(3, mode="circular"), sc.Causal(latency=7), (8,)).reason


def test_the_residual_holds_the_terms_that_read_ahead():
    K, X = map(sp.IndexedBase, "KX")
    assert sc.residual(CENTRED, sc.Causal(latency=1), 3, shape=8) == K[4] * X[5]
    assert sc.residual(past(3), sc.Causal(), 3, shape=8) == 0


@pytest.mark.parametrize("shape", [None, (3,), (640,)])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: signal.lfilter([0.1], [1, -0.9], x),
        lambda x: signal.fftconvolve(x, np.hanning(9))[: len(x)],
        lambda x: signal.oaconvolve(x, KERNEL_32)[: len(x)],
        lambda x: x.sum() - np.cumsum(x[::-1])[::-1] + x,
        lambda x: np.repeat(x, 4),
    ],
)
def test_rounding_is_no_leak(function, shape):
    result = sc.check(function, sc.Causal(), shape, max_examples=100)
    assert result.verdict == "unknown" and not result.empty


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x - x.mean(),
        lambda x: x / (1 + abs(x).max()),
        lambda x: x + 1e-13 * np.roll(x, -1),
        lambda x: np.convolve(x, [1, 2, 1])[1:-1],
    ],
)
def test_a_leaking_function_gets_a_tiny_witness(function):
    found = sc.check(function, sc.Causal()).counterexample
    assert found.image.shape == (2,) and found.image[0] == found.moved[0] and found.position == (0,)


def test_the_stride_of_a_function_comes_from_the_size_of_its_output():
    def frames(x):
        return x[: len(x) // 160 * 160].reshape(-1, 160).max(1)

    assert not sc.check(frames, sc.Causal(), (700,), max_examples=40).empty
    assert sc.check(frames, sc.Causal(latency=-1), (700,), max_examples=200).verdict == "refuted"
    assert sc.check(frames, sc.Causal(stride=80), (700,)).verdict == "refuted"


def test_a_function_may_move_its_time_axis():
    assert sc.check(lambda x: x.cumsum(-1).T, sc.Causal(), (8, 8), max_examples=40).verdict == "unknown"
    assert sc.check(lambda x: x.cumsum(0)[::-1], sc.Causal(axis=0), (8, 3)).verdict == "refuted"


def test_the_users_own_signals_are_tried():
    clip = np.sin(np.arange(200.0))
    assert sc.search(
        lambda x: np.convolve(x, [1, 1, 1], "same"), sc.Causal(), images=clip, max_examples=8
    ).counterexample


def test_assert_holds_takes_it():
    sc.assert_holds(past(3), sc.Causal(), (8,), proof=True)
    with pytest.raises(AssertionError, match="not causal"):
        sc.assert_holds(CENTRED, sc.Causal(), (8,))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: sc.Causal(latency=0.5), "whole number"),
        (lambda: sc.Causal(axis=(1, 1)), "twice"),
        (lambda: sc.Causal(sample_rate=0), "samples in a second"),
        (lambda: sc.Causal(stride=(1, 2)), "2 entries"),
        (lambda: sc.check(past(3), sc.Causal), "call it"),
        (lambda: sc.check(past(3), sc.Causal(axis=-2)), "axis=-2"),
        (lambda: sc.check(np.abs, sc.Causal(axis=3), (8,)), "axis=3"),
        (lambda: sc.check(sc.Conv((3,), in_channels=2), sc.Causal(axis=0), (2, 8)), "axis=0"),
        (lambda: sc.check(sc.Sequential(past(3), sc.GlobalPool()), sc.Causal(), (8,)), "time axis"),
        (lambda: sc.check(np.sum, sc.Causal(), (8,)), "time axis"),
        (lambda: sc.check(lambda x: x.sum(keepdims=True), sc.Causal()), "time axis"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(sc.SymconvError, match=words):
        call()


def test_the_fixes_for_an_open_length_are_proved_at_every_length():
    model = sc.Sequential(sc.Conv((5,), padding=((4, 0),), mode="reflect"), sc.Tanh())
    result = sc.check(model, sc.Causal(), (None,))
    assert {repair.kind for repair in result.repairs} == {"claim", "padding"}
    for repair in result.repairs:
        assert repair.proof.shape == (None,) and repair.proof.verify() and "at every length" in str(repair)


def test_the_leak_of_a_function_is_given_in_milliseconds_too():
    result = sc.check(lambda x: np.append(x[4:], np.zeros(4)), sc.Causal(sample_rate=8000), (32,))
    assert "reads at least 4 samples (0.5 ms) past its own frame" in result.reason
