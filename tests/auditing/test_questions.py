"""Which claims an audit picks, and what it does when some fail to run."""

import json

import numpy as np
import pytest

import symconv as sc

E, I = sc.Equivariance, sc.Invariance  # noqa: E741
BLUR = sc.Conv(weights=np.outer([1, 2, 1], [1, 2, 1]), padding="same")


def verdicts(found):
    assert not any(answer.failures for answer in found.answers)
    return {answer.claim: answer.result.verdict for answer in found.answers}


def blur(x):
    padded = np.pad(x, [(1, 1), (1, 1), *[(0, 0)] * (x.ndim - 2)])
    return x + padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]


def test_a_classifier_is_asked_about_invariance():
    found = sc.audit(sc.Sequential(BLUR, sc.MaxPool(2), sc.GlobalPool("max")), (8, 8))
    assert verdicts(found) == {
        I(sc.Shift(0, 1)): "refuted",
        I(sc.Shift(0, 2)): "refuted",
        I(sc.Flip()): "proved",
        I(sc.Rot90()): "proved",
    }
    sizes = found.answers[2].sizes
    assert (100, 100) in sizes and (101, 101) not in sizes


def test_an_image_model_is_asked_at_a_size_that_has_an_interior():
    found = sc.audit(sc.Sequential(BLUR, sc.MaxPool(2), BLUR, sc.Upsample(2)), (6, 6))
    assert verdicts(found) == {
        E(sc.Shift(0, 1), interior=True): "refuted",
        E(sc.Shift(2, 2), interior=True): "proved",
        E(sc.Shift(2, 2)): "refuted",
        E(sc.Flip()): "proved",
        E(sc.Rot90()): "proved",
    }
    assert found.answers[1].shape > (6, 6) == found.answers[-1].shape


def test_a_signal_is_asked_about_causality():
    found = sc.audit(
        sc.Conv(weights=[1, 2, 3, 4], stride=2, padding=((2, 0),), mode="reflect"), (32,), sample_rate=1000
    )
    assert [answer.result.verdict for answer in found.answers] == ["refuted", "proved", "proved", "refuted"]
    assert found.answers[1].claim == sc.Causal(latency=1, sample_rate=1000) and "1 ms" in found.answers[1].question


def test_a_video_model_is_asked_about_its_axis_of_time():
    video = sc.Conv(weights=np.ones((2, 3, 3)), padding=((1, 0), (1, 1), (1, 1)))
    assert verdicts(sc.audit(video, (6, 8, 8)))[sc.Causal(-3)] == "proved"


def test_a_function_of_colour_images_is_searched_inside_its_measured_rim():
    found = sc.audit(blur, (16, 16, 3))
    assert found.geometries[""].measured
    assert verdicts(found) == {
        E(sc.Shift(1, 1, axes=(-3, -2)), margin=1): "unknown",
        E(sc.Shift(1, 1, axes=(-3, -2))): "refuted",
        E(sc.Flip(-2)): "unknown",
        E(sc.Rot90(axes=(-3, -2))): "unknown",
    }
    assert str(found).count("Seems so") == 3 and "Yes" not in str(found) and "at least 3x3" in str(found)


def test_outputs_of_two_kinds_are_asked_apart():
    found = sc.audit(lambda x: {"map": blur(x), "score": x.max(keepdims=False)[None]}, (12, 12))
    assert {(type(answer.claim), answer.options["output"]) for answer in found.answers} == {(E, "map"), (I, "score")}
    assert all(answer.result is not None for answer in found.answers)


def test_images_are_measured_for_what_is_not_proved():
    net, images = sc.Conv(weights=[[1, 2, 3]], padding="same"), np.random.default_rng(0).random((3, 12, 12))
    found = {answer.claim: answer for answer in sc.audit(net, (12, 12), iter(images)).answers}
    assert found[E(sc.Flip())].measurement.error == pytest.approx(sc.measure(net, E(sc.Flip()), list(images)).error)
    assert found[E(sc.Shift(1, 1))].measurement.images == 3  # in a smaller frame, since they leave no room to shift
    assert found[E(sc.Shift(1, 1), interior=True)].measurement is None


def test_images_tell_a_function_its_layout():
    assert sc.audit(blur, None, [np.random.default_rng(0).random((80, 90, 3))]).shape == (64, 64, 3)


def test_images_that_do_not_fit_cost_only_the_measurements():
    found = sc.audit(sc.Conv(weights=[[1, 2, 3]], padding="same"), (12, 12), [np.zeros((12, 12))])
    assert found.answers[-1].result.verdict == "refuted" and "Not measured" in str(found)


@pytest.mark.parametrize("error", [RuntimeError("out of memory"), SystemExit(3)])
def test_a_claim_that_fails_to_run_leaves_the_others(monkeypatch, tmp_path, error):
    def check(model, claim, *arguments, **options):
        if claim == E(sc.Flip()):
            raise error
        return sc.check(model, claim, *arguments, **options)

    monkeypatch.setattr("symconv.auditing.verb.check", check)
    found = sc.audit(BLUR, (8, 8))
    assert [answer.claim for answer in found.answers if answer.result is None] == [E(sc.Flip())]
    assert found.answers[-1].result.verdict == "proved" and "Not run" in str(found)
    assert type(error).__name__ in json.loads(json.dumps(found.to_dict()))["answers"][-2]["failures"]["result"]


def test_a_module_gets_a_usual_shape_and_one_that_cannot_be_traced_is_measured():
    torch = pytest.importorskip("torch")

    class Median(torch.nn.Module):
        def forward(self, x):
            return x.unfold(-1, 3, 1).sort(-1).values[..., 1]

    found = sc.audit(torch.nn.Sequential(torch.nn.Conv1d(8, 2, 1), Median()))
    assert found.is_shape_usual and found.shape == (1, 8, 128)
    assert found.geometries[""].receptive_field == (3,) and "Median" in found.geometry_note
    assert found.answers[0].result.verdict == "refuted"


@pytest.mark.parametrize(
    ("model", "shape", "options", "message"),
    [
        (sc.Conv((5, 5)), (3, 3), {}, "too small"),
        (lambda x: 1 / 0, (8, 8), {}, "ZeroDivisionError"),
        (lambda x: np.random.default_rng().random(x.shape), (8, 8), {}, "not deterministic"),
        (BLUR, (None, None), {}, "give numbers"),
        (BLUR, (8, 8), {"sample_rate": 8000}, "which of the 2"),
        (BLUR, (8, 8), {"max_seconds": 0}, "max_seconds"),
    ],
)
def test_mistakes(model, shape, options, message):
    with pytest.raises(sc.SymconvError, match=message):
        sc.audit(model, shape, **options)
