"""``analyze`` on a function that cannot be traced."""

import json
import pickle
import random
import warnings

import numpy as np
import pytest

import symconv as sc

COIN = random.Random(0)


def blur(x):
    padded = np.pad(x, 1)
    return padded[:-2, 1:-1] + padded[1:-1, 2:] + padded[2:, 1:-1] + padded[1:-1, :-2]


@pytest.mark.parametrize("seed", range(12))
def test_it_finds_what_the_trace_of_the_same_layers_does(seed):
    draw = np.random.default_rng(seed)
    layers = []
    for _ in range(3):
        size, mode = int(draw.integers(1, 5)), str(draw.choice(["zeros", "reflect"]))
        padding = (tuple(draw.integers(0, size, 2).tolist()),)
        layers.append(
            sc.Conv(weights=draw.random(size) + 0.5, stride=int(draw.integers(1, 3)), padding=padding, mode=mode)
        )
        layers.append([sc.Abs(), sc.MaxPool((2,)), sc.Upsample(2)][draw.integers(3)])
    net = sc.Sequential(*layers)
    traced, found = sc.analyze(net, (1024,)), sc.analyze(lambda x: net(x), (1024,))
    assert found.measured and not traced.measured
    names = [
        "stride",
        "period",
        "receptive_field",
        "context",
        "lookahead",
        "latency",
        "offset",
        "spoiled_runs",
        "sides",
    ]
    assert {name: getattr(found, name) for name in names} == {name: getattr(traced, name) for name in names}


def test_every_form_says_that_the_reach_is_a_lower_bound():
    found = sc.analyze(blur, (16, 16))
    assert "lower bound" in str(found) and "at least 3 x 3" in str(found)
    assert "lower bound" in found._repr_html_() and "lower bound" in found.table() and "measured=True" in repr(found)
    data = json.loads(json.dumps(found.to_dict()))
    assert data["measured"] and "receptive_field" in data["lower_bounds"] and data["receptive_field"] == [3, 3]
    assert found.field_of((0, 5)) == ((-1, 2), (4, 7)) and found.spoiled.sum() == 60
    assert str(pickle.loads(pickle.dumps(found))) == str(found)
    assert "unbounded, as far as the probe can see" in str(sc.analyze(np.cumsum, (16,)))
    axes = found.plot(pytest.importorskip("matplotlib.figure").Figure().subplots(1, 2))
    assert "at least 3x3" in axes[1].get_title() and "lower bound" in axes[1].get_legend().get_texts()[1].get_text()


def test_no_plan_or_proof_rests_on_it():
    sc.analyze(blur, (16, 16))
    assert sc.prove(blur, sc.Equivariance(sc.Shift(), margin=1), (16, 16)).verdict == "unknown"
    for verb in (sc.plan_tiles, sc.stream):
        with pytest.raises(sc.SymconvError, match="function"):
            verb(blur, (16, 16))


def test_layouts():
    def along_rows(x):
        return x + np.roll(x, 1, 1)

    assert sc.analyze(blur).receptive_field == (3, 3)
    assert sc.analyze(along_rows, (1, 200)).axes == (1,)
    assert sc.analyze(along_rows, (2, 20, 20, 3)).receptive_field == (2, 1)
    assert sc.analyze(along_rows, (3, 20, 20)).receptive_field == (2, 1)
    assert sc.analyze(along_rows, (20, 20, 20), axes=1).receptive_field == (2,)
    assert "2 ms" in str(sc.analyze(along_rows, (1, 200), sample_rate=1000))


def test_several_inputs_and_outputs():
    found = sc.analyze(lambda a, b, gain: (gain * a, blur(b)), {"a": (16, 16), "b": (16, 16)}, inputs={"gain": 2})
    assert [found[0].receptive_field, found[1].receptive_field] == [(1, 1), (3, 3)]


def test_it_keeps_to_the_dtype_and_the_bounds():
    def strict(x):
        assert x.dtype == np.int16 and x.min() >= 1000 and x.max() <= 3000
        return blur(x) > 9000

    assert sc.analyze(strict, (16, 16), dtype="int16", bounds=(1000, 3000)).receptive_field == (3, 3)


def test_a_large_image_is_probed_in_strips():
    sizes = []
    found = sc.analyze(lambda x: sizes.append(x.size) or blur(x), (300, 300))
    assert found.receptive_field == (3, 3) and np.median(sizes) == 64 * 300


def test_a_function_of_tensors_is_measured_only_if_its_trace_is_not_whole():
    torch = pytest.importorskip("torch")

    def second_largest(x: torch.Tensor):
        return x.unfold(-1, 5, 1).sort(-1).values[..., -2]

    found = sc.analyze(second_largest, (1, 1, 64))
    assert found.measured and found.receptive_field == (5,)
    assert not sc.analyze(lambda x: torch.nn.functional.max_pool1d(x, 5, 1), (1, 1, 64)).measured


def test_it_leaves_no_trace(monkeypatch):
    monkeypatch.setattr("symconv.randomness.is_alone", lambda: True)  # earlier tests may have left threads

    def noisy(x):
        warnings.warn("unwanted", stacklevel=1)
        random.random()
        return np.log(blur(x))

    state = random.getstate()
    with warnings.catch_warnings(action="error"):
        assert sc.analyze(noisy, (16, 16)).receptive_field == (3, 3)
    assert random.getstate() == state


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x + 0.01 * np.random.default_rng().random(x.shape), "not deterministic"),
        (lambda x: x[::-1] if COIN.random() < 0.5 else x, "not deterministic"),
        (lambda x: 1 / 0, "failed on every input of 16x16.*ZeroDivisionError"),
        (lambda x: None, "no array"),
        (lambda x: "text", "no array"),
        (lambda x: x[40:], "empty"),
        (np.zeros_like, "same output for every"),
        (lambda x: x[x > 0.5], "depends on the values"),
    ],
)
def test_what_cannot_be_measured(function, message):
    with pytest.raises(sc.SymconvError, match=message):
        sc.analyze(function, (16, 16))


def test_a_shape_past_the_limit():
    with pytest.raises(sc.SymconvError, match="limit"):
        sc.analyze(blur, (10**6, 10**6))
