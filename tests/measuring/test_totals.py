"""The totals equal those of loops written by hand. These need no framework."""

import json
import pickle
import tracemalloc

import numpy as np
import pytest
import sympy as sp
from scipy import ndimage

import symconv as sc

RANDOM = np.random.default_rng(0)
IMAGE = RANDOM.normal(size=(20, 24))
SMOOTH = ndimage.gaussian_filter(RANDOM.normal(size=(48, 48)), 2)
KERNEL = RANDOM.normal(size=(3, 3))
PADDED = sc.Conv(weights=KERNEL, padding="same")
STRIDED = sc.Conv(weights=KERNEL, stride=2)
FLIP = sc.Equivariance(sc.Flip())


def relative(actual, expected):
    return np.linalg.norm(np.ravel(actual) - np.ravel(expected)) / np.linalg.norm(expected)


def hidden(model):
    return lambda x: model(x)


both_kinds = pytest.mark.parametrize("kind", [lambda model: model, hidden], ids=["layers", "function"])


@both_kinds
def test_both_frames_of_a_shift_are_cut_from_the_image(kind):
    found = sc.measure(kind(PADDED), sc.Equivariance(sc.Shift(-1, 3)), IMAGE)
    plain, moved = PADDED(IMAGE[:-1, 3:]), PADDED(IMAGE[1:, :-3])
    assert found.shape == (19, 21)
    assert found.error == pytest.approx(relative(moved[:-1, 3:], plain[1:, :-3]))
    np.testing.assert_allclose(found.map[:-1, 3:], abs(moved[:-1, 3:] - plain[1:, :-3]), atol=1e-12)
    assert found.compared[:-1, 3:].all() and found.compared.sum() == 18 * 18


def test_the_frame_lies_in_the_middle():
    found = sc.measure(lambda x: x.sum(), sc.Invariance(sc.Shift(0, 2)), IMAGE, (10, 10))
    assert found.worst == pytest.approx(abs(IMAGE[5:15, 6:16].sum() - IMAGE[5:15, 8:18].sum()))


@both_kinds
def test_half_a_pixel_is_the_mean_of_two_neighbours(kind):
    found = sc.measure(kind(STRIDED), sc.Equivariance(sc.Shift(0, 1)), IMAGE)
    plain, moved = STRIDED(IMAGE[:, 1:]), STRIDED(IMAGE[:, :-1])
    assert found.error == pytest.approx(relative(moved[:, 1:], (plain[:, 1:] + plain[:, :-1]) / 2))


@both_kinds
@pytest.mark.parametrize("symmetry", [sc.Shift, sc.Roll])
def test_every_shift_means_one_period(kind, symmetry):
    model = sc.Conv(weights=KERNEL, stride=(2, 3), padding=1)
    found = sc.measure(kind(model), sc.Equivariance(symmetry()), IMAGE)
    assert set(found.by_element) == {symmetry(a, b) for a in range(2) for b in range(3)} - {symmetry(0, 0)}
    assert min(found.by_element.values()) < found.error < max(found.by_element.values())


def test_a_period_of_one_still_shows_the_boundary():
    assert sc.measure(PADDED, sc.Equivariance(sc.Shift(axes=-1)), IMAGE).by_element[sc.Shift(1, axes=-1)] > 0.01
    assert sc.measure(PADDED, sc.Equivariance(sc.Shift(), interior=True), IMAGE).error < 1e-12
    assert sc.measure(hidden(PADDED), sc.Equivariance(sc.Shift(), margin=1), IMAGE).error < 1e-12


def test_a_frame_that_the_model_rejects_loses_a_whole_period():
    skip = sc.Parallel(sc.Identity(), sc.Sequential(sc.MaxPool((2, 2)), sc.Upsample(2)))
    assert sc.measure(skip, sc.Equivariance(sc.Shift(0, 1)), IMAGE).shape == (20, 22)


@both_kinds
def test_a_group_on_an_oblong_image(kind):
    found = sc.measure(kind(PADDED), sc.Equivariance(sc.C4), IMAGE)
    gaps = [PADDED(np.rot90(IMAGE, k)) - np.rot90(PADDED(IMAGE), k) for k in (1, 2, 3)]
    assert found.by_element[sc.Rotate(90)] == pytest.approx(np.linalg.norm(gaps[0]) / np.linalg.norm(PADDED(IMAGE)))
    upright = [np.rot90(gaps[0], -1), gaps[1], np.rot90(gaps[2], -3)]
    np.testing.assert_allclose(found.map, np.sqrt(np.mean(np.square(upright), 0)))


def test_channels_move_as_the_claim_says():
    def gradient(x):
        return np.stack(np.gradient(x))

    assert sc.measure(gradient, sc.Equivariance(sc.D4, channels="vector"), SMOOTH).error < 1e-12
    assert sc.measure(gradient, sc.Equivariance(sc.D4), SMOOTH).error > 1
    assert sc.measure(lambda x: abs(gradient(x)), sc.Equivariance(sc.D4, channels="any"), SMOOTH).error < 1e-12
    field = gradient(SMOOTH)
    divergence = sc.Equivariance(sc.D4, input_channels="vector")
    assert sc.measure(lambda v: np.gradient(v[0])[0] + np.gradient(v[1])[1], divergence, field).error < 1e-12


def test_channels_that_are_dead_at_first_are_paired_later():
    def halves(x):
        return np.stack([np.maximum(np.gradient(x, axis=1) * sign - 1, 0) for sign in (1, -1)] + [x])

    assert sc.measure(halves, sc.Equivariance(sc.Flip(), channels="any"), [IMAGE / 100, IMAGE]).error < 1e-12


@pytest.mark.parametrize("angle", [10, 45, 200])
def test_a_turn_by_any_angle_tells_the_model_from_the_interpolation(angle):
    claim = sc.Equivariance(sc.Rotate(angle))
    round_blur = sc.measure(lambda x: ndimage.gaussian_filter(x, 1.5), claim, SMOOTH)
    flat_blur = sc.measure(lambda x: ndimage.gaussian_filter(x, (0, 3)), claim, SMOOTH)
    assert 0 < round_blur.error < round_blur.interpolation_error < 0.02
    assert flat_blur.error > 5 * max(flat_blur.interpolation_error, round_blur.error)
    assert "Interpolation" in str(flat_blur)


def test_a_turn_goes_the_way_of_rot90():
    nearly, exactly = (sc.measure(PADDED, sc.Equivariance(sc.Rotate(a)), SMOOTH, (30, 30)) for a in (89.999, 90))
    np.testing.assert_allclose(nearly.map[nearly.compared], exactly.map[nearly.compared], atol=1e-3)
    assert exactly.interpolation_error is None


def test_the_corners_of_a_turned_frame_are_not_held_against_the_model():
    ramp = SMOOTH + np.add.outer(np.arange(48), np.arange(48)) ** 2 / 1000
    assert sc.measure(lambda x: np.square(x).sum(), sc.Invariance(sc.Rotate(45)), ramp).error < 0.002


def test_a_list_of_claims_shares_the_plain_run():
    calls = []
    claims = [sc.Invariance(sc.Rotate(angle)) for angle in (30, 90)]
    found = sc.measure(lambda x: calls.append(x) or x[:24].sum(), claims, SMOOTH)
    assert set(found.by_element) == {sc.Rotate(30), sc.Rot90()} and len(calls) == 4  # one of them the round trip


@both_kinds
def test_how_much_leaks_from_the_future(kind):
    signal, centred = IMAGE.ravel()[:100], sc.Conv(weights=[1, 2, 4], padding="same")
    found = sc.measure(kind(centred), sc.Causal(), signal)
    assert found.worst == pytest.approx(max(4 * abs(signal[cut]) for cut in found.by_element))
    assert {1, 99} <= set(found.by_element)
    assert sc.measure(kind(centred), sc.Causal(latency=1), signal).error == 0
    assert sc.measure(kind(sc.Conv(weights=[1, 2], stride=2)), sc.Causal(), signal).error == 0


def test_the_frames_of_a_function_lie_along_another_axis():
    def spectra(x):
        return abs(np.fft.rfft(np.lib.stride_tricks.sliding_window_view(x, 8)[::4]))

    errors = [sc.measure(spectra, sc.Causal(latency=latency), IMAGE.ravel()).error for latency in (3, 4)]
    assert errors[0] > errors[1] == 0


def test_a_turn_of_a_small_output():
    assert sc.measure(sc.AvgPool((4, 4)), sc.Equivariance(sc.Rotate(20)), SMOOTH[:16, :16]).interpolation_error > 0


def test_raster_order():
    masked = sc.Conv(weights=[[1, 1, 1], [1, 1, 0], [0, 0, 0]], padding="same")
    errors = [sc.measure(masked, sc.Causal((0, 1), latency), IMAGE).error for latency in (0, -1)]
    assert errors[0] == 0 < errors[1]


def test_two_models_on_a_colour_photograph():
    photo = RANDOM.integers(0, 255, (12, 14, 3), np.uint8)
    claim = sc.Agrees(lambda x: ndimage.uniform_filter(x, (3, 3, 1)))
    found = sc.measure(lambda x: ndimage.uniform_filter(x, (3, 3, 1), mode="constant"), claim, photo)
    assert found.map.shape == (12, 14) and found.map[1:-1, 1:-1].max() <= 1 and 50 < found.worst < 255
    assert list(found.by_element) == [claim] and found.layers == () and found.culprit is None


def test_several_inputs_and_outputs():
    def stereo(left, right):
        return {"sum": left + right, "slope": np.diff(left, axis=-1)}

    found = sc.measure(stereo, FLIP, [{"left": IMAGE, "right": IMAGE**2}] * 2)
    assert found.by_output == pytest.approx({"sum": 0, "slope": 2}) and found.images == 2
    assert found.map["slope"].shape == (20, 23) and found.shape == {"left": (20, 24), "right": (20, 24)}


def test_images_of_several_sizes():
    images = [IMAGE[:n] for n in range(10, 20)]
    whole, framed = sc.measure(PADDED, FLIP, images), sc.measure(PADDED, FLIP, images, (8, 8))
    actual, expected = ([PADDED(x[:, ::-1]) for x in images], [PADDED(x)[:, ::-1] for x in images])
    assert whole.error == pytest.approx(relative(np.concatenate(actual), np.concatenate(expected)))
    assert whole.map is None and whole.shape is None and whole.culprit == ""
    assert framed.map.shape == (8, 8)


def test_a_function_that_changes_its_input_and_reuses_its_result():
    image, result = IMAGE.copy(), np.empty(IMAGE.shape)

    def careless(x):
        result[...] = x.cumsum(-1)
        x[...] = 0
        return result

    assert sc.measure(careless, FLIP, image).error == sc.measure(lambda x: x.cumsum(-1), FLIP, IMAGE).error
    assert np.array_equal(image, IMAGE)


@pytest.mark.parametrize("scale", [1e-30, 1e30, 1j])
def test_the_error_does_not_depend_on_the_scale(scale):
    usual, scaled = (sc.measure(lambda x, s=s: x.cumsum(-1) * s, FLIP, IMAGE.astype("f4")) for s in (1, scale))
    assert scaled.error == pytest.approx(usual.error, rel=1e-5)


def test_memory_does_not_grow_with_the_images():
    def peak(count):
        tracemalloc.start()
        sc.measure(lambda x: x.cumsum(-1), FLIP, (np.full((256, 256), n + 1.0) for n in range(count)))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(60) < 1.1 * peak(15)


def test_the_progress_bar(capsys):
    sc.measure(PADDED, sc.Equivariance(sc.C4), [IMAGE] * 2, progress=True)
    assert "run" in capsys.readouterr().err
    sc.measure(PADDED, sc.Equivariance(sc.C4), [IMAGE] * 2)
    assert capsys.readouterr() == ("", "")


def test_it_goes_to_json_and_to_another_process():
    found = sc.measure(PADDED, sc.Equivariance(sc.C4), IMAGE)
    assert found.to_dict()["layers"] is None
    with pytest.raises(sc.SymconvError, match="layers=True"):
        _ = pickle.loads(pickle.dumps(found)).layers
    assert pickle.loads(pickle.dumps((found.layers, found)))[1].layers == found.layers
    data = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert data["by_element"]["Rot90(2)"] == found.by_element[sc.Rot90(2)] and data["map"] == found.map.tolist()
    assert data["layers"][0]["faults"] == ["kernel"]


@pytest.mark.parametrize(
    ("model", "claim", "images", "shape", "words"),
    [
        (PADDED, FLIP, [], None, "no input"),
        (PADDED, FLIP, iter(()), None, "no input"),
        (PADDED, FLIP, None, None, "type NoneType"),
        (PADDED, FLIP, "photos/", None, "type str"),
        (PADDED, FLIP, ["a.png"], None, "arrays of numbers"),
        (PADDED, FLIP, np.zeros((0, 4)), None, "at least one value"),
        (PADDED, FLIP, [IMAGE, IMAGE[0]], None, "2 axes"),
        (PADDED, FLIP, IMAGE, (30, 8), "too small for a frame"),
        (lambda x: x, FLIP, np.ones((9, 9, 9)), (4, 4, 4), "or give axes="),
        (lambda x: x[::2] if x[0] == 1 else 1 / 0, sc.Causal(), np.ones(8), None, "random input"),
        (PADDED, FLIP, IMAGE * 0, None, "zero at every"),
        (PADDED, FLIP, [IMAGE, IMAGE * np.nan], None, "not finite"),
        (PADDED, sc.Flip(), IMAGE, None, r"claim=Flip\(\) is not a claim"),
        (PADDED, [], IMAGE, None, "no claim"),
        (PADDED, [FLIP, sc.Agrees(PADDED)], IMAGE, None, "alone"),
        (PADDED, sc.Equivariance(sc.Shift(0, 12)), IMAGE, None, "too small for the shift"),
        (PADDED, sc.Invariance(sc.Shift(0, 30)), IMAGE, None, "too small for the shift"),
        (PADDED, sc.Equivariance(sc.Shift(0, 1)), IMAGE, IMAGE.shape, "need 20x25"),
        (PADDED, sc.Equivariance(sc.Shift(0, sp.Symbol("k", integer=True))), IMAGE, None, "give numbers"),
        (PADDED, sc.Equivariance(sc.Flip(), margin=10), IMAGE, None, "nothing to measure"),
        (PADDED, sc.Equivariance(sc.Rotate(30)), IMAGE[:3], None, "too small to turn"),
        (PADDED, sc.Causal(latency=100), IMAGE, None, "whole input"),
        (PADDED, sc.Agrees(STRIDED), IMAGE, None, "shape 20x24"),
        (STRIDED, FLIP, IMAGE[:2], None, "too small for the model"),
        (sc.Conv((3, 3)), FLIP, IMAGE, None, "weights"),
        (sc.Conv(weights=KERNEL, stride=300), sc.Equivariance(sc.Shift()), IMAGE, None, "limit"),
        (sc.GlobalPool("mean"), FLIP, IMAGE, None, "Invariance"),
        (lambda x: x.sum(), FLIP, IMAGE, None, "Invariance"),
        (lambda x: x @ x, FLIP, IMAGE, None, "rejects an input of 20x24"),
        (lambda x: None, FLIP, IMAGE, None, "no array"),
        (lambda x: 1 / (x * 0), FLIP, IMAGE, None, "not finite"),
        (lambda x: x[: len(x[x > 0]) // 20], FLIP, [IMAGE, IMAGE + 1], None, "changes its shape"),
        (lambda x: x, sc.Equivariance(sc.Flip(), interior=True), IMAGE, None, "margin="),
    ],
)
def test_bad_input(model, claim, images, shape, words):
    with pytest.raises(sc.SymconvError, match=words):
        sc.measure(model, claim, images, shape)
