import numpy as np
import pytest
import sympy as sp
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage, signal

import symconv as sc
from tests.counterexamples.witnessing import D4, FLIP, holds, lopsided, witness


def in_blocks(x):
    return np.hstack([ndimage.uniform_filter(x[:, at : at + 60], 3) for at in range(0, x.shape[1], 60)])


def one_pattern(x):
    hook = np.array([[1, 0, 0], [1, 1, 0], [0, 0, 1]], bool)
    return ndimage.binary_hit_or_miss(x > 0, hook, ~hook)


def first_of_ties(x):
    return (np.arange(x.size).reshape(x.shape) == x.argmax()) & (x > 0)


def on_the_left(change):
    return lambda x: np.hstack([change(x[:, :1]), x[:, 1:]])


def in_half(x):
    x = x.astype(np.float16)
    for axis in (0, 1):
        x = (np.roll(x, 1, axis) + 2 * x + np.roll(x, -1, axis)) / 4
    return x.astype(float)


# function, options, non-zero pixels in the witness
FAULTS = {
    "even median": (lambda x: ndimage.median_filter(x, 4), {}, 1),
    "odd widths": (lambda x: lopsided(x) if x.shape[1] % 2 else x, {}, 1),
    "one width": (lambda x: lopsided(x) if x.shape[1] == 37 else x, {}, 1),
    "one square": (lambda x: lopsided(x) if x.shape == (28, 28) else x, {}, 1),
    "signals only": (lambda x: np.convolve(x, [1, 1], "same"), {}, 1),
    "half precision inside": (lambda x: lopsided(in_half(x)), {}, 1),
    "faint after a kink": (lambda x: np.tanh(np.maximum(mean(x), 0.5)) + 1e-7 * lopsided(x), {}, 1),
    "wide images": (in_blocks, {}, 1),
    "whole blocks only": (lambda x: lopsided(x.reshape(len(x) // 32, 32, -1, 32).max((1, 3))), {}, 1),
    "one corner": (lambda x: x * (np.arange(x.size) > 0).reshape(x.shape), {"shape": (150, 150)}, 1),
    "large values": (on_the_left(lambda x: np.minimum(x, 300)), {}, 1),
    "negative values": (on_the_left(np.abs), {}, 1),
    "one exact value": (lambda x: lopsided(x == 2), {"dtype": int}, 1),
    "a pair of ones": (lambda x: (x == 1) & np.roll(x == 1, 1, 1), {}, 2),
    "one pattern": (one_pattern, {}, 4),
    "ties": (first_of_ties, {}, 2),
    "imaginary part": (on_the_left(np.conj), {"dtype": complex}, 1),
    "off by one": (on_the_left(lambda x: x + (x > 100)), {"dtype": np.uint8}, 1),
    "an overflow of integers alone": (
        lambda x: (x + np.roll(x, 1, 1)) / 2 + np.roll(x, -1, 1) / 2,
        {"dtype": np.uint16},
        2,
    ),
    "booleans": (lopsided, {"dtype": bool}, 1),
    "NaN on one side": (on_the_left(lambda x: np.where(x > 0, np.nan, x)), {}, 1),
    "faint": (lambda x: x + 1e-7 * lopsided(x), {}, 1),
    "faint output": (lambda x: 1e-14 * lopsided(x), {}, 1),
    "signals": (lopsided, {"ndim": 1}, 1),
    "volumes": (lambda x: lopsided(x) if x.shape[0] > 40 else x, {"ndim": 3}, 1),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", FAULTS)
def test_faults_are_found_and_shrunk(name, seed):
    function, options, pixels = FAULTS[name]
    found = witness(function, FLIP, seed=seed, **options)
    assert np.count_nonzero(found.image) == pixels
    assert np.array_equal(found.image, np.round(found.image.astype(complex)))
    assert np.array_equal(found.moved, np.flip(found.image, -1))
    assert found.image.dtype == options.get("dtype", float)
    assert found.image.shape == options.get("shape", found.image.shape)


def test_the_witness_is_cropped_and_its_value_least():
    found = witness(on_the_left(lambda x: np.minimum(x, 300)), FLIP)
    assert sorted(found.image.flat) == [0, 301]
    assert witness(in_blocks, FLIP).image.shape == (1, 61)


def mean(x):
    return ndimage.uniform_filter(x, 3)


def by_fft(x):
    return signal.fftconvolve(x, np.ones((3, 3), x.dtype), "same")


ROUNDING = {
    "fft": (by_fft, np.float32),
    "float32 inside": (lambda x: 0.3 * by_fft(x.astype(np.float32)).astype(float), float),
    "half precision": (lambda x: x - x.mean(), np.float16),
    "float16 inside": (in_half, float),
    "float16 on a side branch": (lambda x: x + in_half(x), np.float32),
    "float16 behind integers": (lambda x: in_half(x / 255), np.uint8),
    "threshold on float16": (lambda x: in_half(x) > 0.3, float),
    "a large offset inside": (lambda x: ndimage.gaussian_filter(x + 1e4, 1.5) - 1e4, np.float32),
    "integers scaled to 1": (lambda x: (255 * mean(x * (1 / 255 if x.dtype == "u1" else 1))).astype("u1"), np.uint8),
    "overflow times zero": (lambda x: np.prod(x) + 0 * x, float),
    "threshold at zero": (lambda x: by_fft(x) > 0, float),
    "threshold at a tie": (lambda x: mean(x) >= 1 / 3, float),
    "residue of a running sum": (lambda x: mean(x) != 0, float),
    "a mean that equals 1": (lambda x: mean(x.astype(float)) == 1, bool),
    "a sum that equals 1": (lambda x: by_fft(x) == 1, float),
    "a count that equals 3": (lambda x: by_fft(x.astype(float)) == 3, int),
    "tied maxima": (lambda x: mean(x) == ndimage.maximum_filter(mean(x), 3), float),
    "cancellation": (lambda x: np.sqrt(np.abs(mean(x * x) - mean(x) ** 2)), float),
    "zero over zero": (lambda x: mean(x) / mean(x * x), float),
    "overflow": (lambda x: mean(np.exp(x)), np.float32),
    "nothing but rounding": (lambda x: mean(x) - ndimage.correlate(x, np.ones((3, 3)) / 9), float),
    "truncating passes": (lambda x: ndimage.gaussian_filter(x, 1), np.uint8),
    "threshold on integers": (lambda x: mean(x.astype(float)) > 1, int),
    "a truncated blur, magnified": (lambda x: (5.0 * x - 4.0 * mean(x)).clip(0, 255).astype("u1"), np.uint8),
    "a logarithm of a truncated blur": (lambda x: np.log1p(mean(x).astype(float)), np.uint8),
    "float32 behind integers": (
        lambda x: 0.3 * by_fft(np.frombuffer(x, "u1").reshape(x.shape) / np.float32(7)).astype(float),
        np.uint8,
    ),
    "in place": (lambda x: np.negative(x, out=x), float),
    "NaN in the same places": (np.log, float),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ROUNDING)
def test_rounding_never_refutes(name):
    function, dtype = ROUNDING[name]
    assert holds(function, D4, dtype=dtype)


def test_underflow_never_refutes():
    assert holds(lambda x: np.log(np.prod(np.abs(x) + 0.5)), sc.Invariance(sc.D4), seed=1, max_examples=600)


def test_a_real_fault_is_found_among_tipped_thresholds():
    assert np.count_nonzero(witness(lambda x: ndimage.uniform_filter(x, 4) > 0, FLIP).image) == 1


def test_a_function_may_reuse_its_result():
    buffer = np.zeros((6, 6))
    witness(lambda x: np.add(lopsided(x), 0, out=buffer), sc.Invariance(sc.Flip()), (6, 6))


def test_a_margin_holds_on_every_axis_of_both_outputs():
    def blur(x):
        return ndimage.uniform_filter(x, 5)

    witness(blur, sc.Equivariance(sc.Shift(), margin=1))
    assert holds(blur, sc.Equivariance(sc.Shift(), margin=2))
    assert holds(lambda x: np.vstack([lopsided(x[:1]), x[1:]]), sc.Equivariance(sc.Flip(), margin=1))


def test_anything_may_enter_an_equivariant_shift_but_nothing_an_invariant_one():
    found = witness(lambda x: x - x.sum(), sc.Equivariance(sc.Shift(0, 2)), (4, 6))
    assert np.array_equal(found.moved[:, 2:], found.image[:, :-2])
    assert not found.compared[:, :2].any()
    assert holds(np.sum, sc.Invariance(sc.Shift()))
    found = witness(lambda x: x[0, 2], sc.Invariance(sc.Shift(0, -2)), (4, 6))
    assert not found.image[:, :2].any() and not found.moved[:, -2:].any()


@pytest.mark.parametrize(
    ("function", "offsets"),
    [
        (lambda x: x[::2, ::3], (2, 6)),
        (lambda x: np.repeat(x, 3, 1), (1, 1)),
        (lambda x: np.repeat(x, 2, 1)[:, ::3], (0, 3)),
        (lambda x: x[:, 4:] - x[:, :-4], (0, 2)),
        (lambda x: x.reshape(len(x) // 8, 8, -1, 8).max((1, 3)), (8, 16)),
        (lambda x: x.sum(1), (1, 0)),
    ],
)
def test_the_stride_is_the_slope_of_the_output_size(function, offsets):
    assert holds(function, sc.Equivariance(sc.Shift(*offsets)))


def test_a_stride_that_cannot_be_measured_has_to_be_given():
    def halve(x):
        return x.reshape(4, 2).max(1)

    result = sc.search(halve, sc.Equivariance(sc.Shift(2)), (8,))
    assert result.empty and "stride=" in str(result)
    assert holds(halve, sc.Equivariance(sc.Shift(2), stride=2), (8,))
    assert holds(halve, sc.Equivariance(sc.Roll(2)), (8,))


def test_one_witness_defeats_both_neighbours_of_half_a_pixel():
    found = witness(lambda x: x[::2], sc.Equivariance(sc.Roll(1)), (8,))
    assert all(not np.array_equal(found.moved_output, np.roll(found.output, by)) for by in (0, 1))
    # Whichever phase is stronger, the output moves by one of the neighbours; only a tie breaks that.
    found = witness(lambda x: max(x[::2], x[1::2], key=lambda p: np.abs(p).sum()), sc.Equivariance(sc.Roll(1)), (8,))
    assert np.abs(found.image[::2]).sum() == np.abs(found.image[1::2]).sum()


def test_outputs_of_different_shapes_are_unequal():
    found = witness(lambda x: x[:, ::2], sc.Equivariance(sc.Transpose()), (4, 6))
    assert (found.position, found.actual, found.expected) == (None, (6, 2), (3, 4))


def test_a_group_covers_the_turned_shape():
    def faulty_when_tall(x):
        return lopsided(x) if x.shape == (7, 5) else x

    assert holds(faulty_when_tall, sc.Equivariance(sc.Rot90(2)), (5, 7))
    witness(faulty_when_tall, sc.Equivariance(sc.C4), (5, 7))


def test_channels_first_and_last_are_found_without_a_shape():
    shares = np.array([0.3, 0.6, 0.1])
    assert holds(lambda x: np.einsum("ijc,c->ij", x, shares), sc.Equivariance(sc.D4(axes=(0, 1))))
    assert holds(lambda x: np.einsum("cij,c->ij", x, shares), D4)
    assert holds(lambda x: x[..., None] * shares, D4)
    assert holds(lambda x: x * shares[:, None, None], sc.Equivariance(sc.Roll()), (3, 8, 8))
    assert witness(lambda x: lopsided(np.einsum("ijc,c->ij", x, shares)), sc.Equivariance(sc.Flip(1))).image.ndim == 3


def gradient(x):
    return np.stack(np.gradient(x))


def test_channel_actions():
    assert holds(gradient, sc.Equivariance(sc.D4, channels="vector"))
    assert holds(lambda v: gradient(v[0])[0] + gradient(v[1])[1], sc.Equivariance(sc.D4, input_channels="vector"))
    assert holds(lambda x: np.abs(gradient(x)), sc.Equivariance(sc.D4, channels="any"))
    assert "no permutation" in witness(gradient, sc.Equivariance(sc.D4, channels="any")).describe()
    assert "channels=" in str(sc.search(lambda x: np.abs(gradient(x)), sc.Equivariance(sc.Rot90())))
    assert "channels=" not in str(sc.search(gradient, FLIP))


@pytest.mark.parametrize(
    ("function", "kind"),
    [
        (lambda x: ndimage.gaussian_filter(x, 2), sc.Equivariance),
        (ndimage.laplace, sc.Equivariance),
        (lambda x: x > 0.5, sc.Equivariance),
        (lambda x: np.log(np.abs(x)), sc.Equivariance),
        (np.sum, sc.Invariance),
        (np.max, sc.Invariance),
        (lambda x: (x > 0.5).sum(), sc.Invariance),
    ],
)
def test_interpolation_is_not_blamed_on_the_model(function, kind):
    assert holds(function, kind(sc.Rotate(30)), max_examples=150)


def test_a_direction_shows_under_any_turn():
    witness(ndimage.sobel, sc.Equivariance(sc.Rotate(30)))
    witness(lambda x: x, sc.Invariance(sc.Rotate(45)), (16, 16))


def test_bounds_hold_for_the_witness():
    found = witness(lopsided, FLIP, bounds=(0.25, 0.5), dtype=np.float32)
    assert found.image.min() >= 0.25 and found.image.max() <= 0.5
    assert holds(on_the_left(np.abs), FLIP, bounds=(0, None))


def test_the_users_images_are_tried_first_and_shrunk():
    def rare(x):
        return lopsided(x) if (abs(x - 4242.0) < 0.5).any() else x

    image = np.random.default_rng(0).integers(5000, size=(40, 50)).astype(np.uint16)
    image[20, 30] = 4242
    found = witness(rare, FLIP, images=[image], max_examples=1)
    assert found.image.dtype == np.uint16 and sorted(found.image.flat) == [0, 4242]
    assert witness(rare, FLIP, (1, 40, 50), images=image).image.shape == (1, 40, 50)


def test_a_witness_stays_within_the_users_strategy():
    found = witness(lopsided, FLIP, images=arrays(np.int16, (2, 3), elements=st.integers(5, 9)))
    assert found.image.dtype == np.int16 and found.image.tolist() == [[5] * 3] * 2


def test_an_unknown_says_what_was_tried_and_rejected():
    reason = sc.search(lambda x: x if len(x) % 2 else 1 / 0, FLIP, max_examples=100).reason
    assert "float64 inputs" in reason and "rejected" in reason and "ZeroDivisionError" in reason


@pytest.mark.parametrize(
    ("function", "claim", "options", "words"),
    [
        (lambda x: 1 / 0, FLIP, {}, "ZeroDivisionError"),
        (lambda x: None, FLIP, {}, "returns no array"),
        (lambda x: x + np.random.default_rng().random(x.shape), FLIP, {}, "not deterministic"),
        (lambda x: x * np.random.default_rng().random() if x.min() < 0 else x, FLIP, {}, "not deterministic"),
        (np.sum, FLIP, {}, "Invariance"),
        (np.ravel, FLIP, {}, "Invariance"),
        (mean, sc.Equivariance(sc.Flip(), interior=True), {}, "margin="),
        (gradient, sc.Equivariance(sc.Flip(), channels=np.eye(3)), {}, "3 channels"),
        (mean, FLIP, {"dtype": str}, "dtype="),
        (mean, FLIP, {"seed": -1}, "seed="),
        (mean, FLIP, {"max_examples": 0}, "max_examples="),
        (mean, FLIP, {"max_seconds": np.nan}, "max_seconds="),
        (mean, FLIP, {"bounds": (1, 0)}, "bounds="),
        (mean, FLIP, {"bounds": (0.2, 0.8), "dtype": int}, "bounds="),
        (mean, FLIP, {"images": 3}, "images"),
        (mean, FLIP, {"images": np.ones((3, 3)), "shape": (4, 4)}, "images"),
        (mean, FLIP, {"images": st.nothing()}, "images"),
        (mean, FLIP, {"shape": (10**5, 10**5)}, "limit"),
    ],
)
def test_mistakes_are_named(function, claim, options, words):
    with pytest.raises(sc.SymconvError, match=words):
        sc.search(function, claim, **options)


@pytest.mark.parametrize(
    ("function", "shape", "words"),
    [
        (lambda x: x * np.nan, None, "NaN"),
        (lambda x: x[500:, 500:], None, "empty"),
        (lambda x: x.reshape(1, 1), None, "changed none"),
        (np.abs, (5, 1), "changed none"),
    ],
)
def test_a_search_that_tested_nothing_is_empty(function, shape, words):
    result = sc.search(function, FLIP, shape)
    assert result.empty and words in result.reason


def test_an_input_that_the_symmetry_leaves_alone_can_still_refute():
    assert not witness(lambda x: np.arange(2.0 * x.size), FLIP, (1,)).image.any()


@pytest.mark.parametrize(
    ("shape", "axis"), [((1, 1, 60), -1), ((3, 2, 60), -1), ((1, 60), -1), ((1, 1, 1, 60), -1), ((1, 60, 2), 1)]
)
def test_a_margin_leaves_the_batch_and_the_channels_of_a_signal_whole(shape, axis):
    def smooth(x):
        return ndimage.uniform_filter1d(x, 9, axis)

    found = witness(smooth, sc.Equivariance(sc.Shift(1, axes=axis), margin=3), shape)
    assert "signal" in found.describe() and "sample" in found.describe()
    assert holds(smooth, sc.Equivariance(sc.Shift(1, axes=axis), margin=4), shape)


def test_a_shift_by_symbols_stays_small():
    k, sizes = sp.Symbol("k", integer=True, positive=True), []
    assert holds(lambda x: sizes.append(x.size) or x, sc.Equivariance(sc.Shift(2**k, k**k**k)))
    assert max(sizes) < 10**5


@pytest.mark.parametrize("length", [4096, 4080])
def test_the_stride_of_an_stft_whose_window_shrinks_on_short_inputs(length):
    signal = pytest.importorskip("scipy.signal")
    for stride in (None, 32):
        claim = sc.Equivariance(sc.Shift(32 * 40), margin=2, stride=stride)
        result = sc.search(lambda x: np.abs(signal.stft(x, nperseg=64)[2]), claim, (length,), max_examples=20)
        assert result.verdict == "unknown"
    assert not result.empty
