"""Saving, printing and drawing a counterexample."""

import json
import os
import pickle
from copy import copy, deepcopy
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import symconv as sc
from symconv.counterexamples.options import SearchOptions
from symconv.counterexamples.search import find_counterexample
from symconv.frontends.recognition import open_model
from symconv.frontends.usage import Usage
from symconv.reports import counterexample_files
from tests.counterexamples.witnessing import FLIP, lopsided, witness

CASES = {
    "flip": (lopsided, FLIP, None),
    "complex": (lambda x: 1j * lopsided(x), sc.Equivariance(sc.Transpose()), (3, 3)),
    "nan": (lambda x: np.where(lopsided(x) > 0, np.nan, 0), FLIP, (2, 40)),
    "shape": (lambda x: x[:, ::2], sc.Equivariance(sc.Rot90()), None),
    "scalar": (lambda x: x[0], sc.Invariance(sc.Roll()), (5,)),
    "weights": (sc.Conv((3, 3), padding="same", bias=True), sc.Equivariance(sc.Shift(1, -1)), (9, 9)),
    "volume": (lopsided, sc.Equivariance(sc.O), (3, 4, 5)),
    "vector": (lambda x: np.stack([x, 2 * x]), sc.Equivariance(sc.Rot90(), channels="vector"), None),
    "any": (lambda x: np.stack([x, lopsided(x)]), sc.Equivariance(sc.Flip(), channels="any"), None),
    "any angle": (ndimage.sobel, sc.Equivariance(sc.Rotate(30)), (24, 24)),
}


@cache
def example(name):
    return witness(*CASES[name])


def stereo(left, right):
    return lopsided(left[0] * right)


def of_two_inputs(**options):
    model, shape = open_model(stereo, {"left": (2, 4, 5), "right": (4, 5)}, Usage(ndim=2))
    return find_counterexample(model, FLIP, shape, SearchOptions(**options)).counterexample


@pytest.mark.parametrize("name", CASES)
def test_a_file_holds_all_but_the_model(name, tmp_path):
    found, path = example(name), tmp_path / "mon témoin"
    found.save(path)
    loaded = sc.Counterexample.load(str(path))
    assert os.listdir(tmp_path) == [path.name] and loaded.model is None
    np.testing.assert_equal(vars(loaded), {**vars(found), "model": None})
    assert json.dumps(loaded.to_dict(), allow_nan=False) == json.dumps(found.to_dict())


@pytest.mark.parametrize("name", CASES)
def test_the_snippet_fails_without_symconv(name):
    found, names = example(name), {}
    assert "symconv" not in found.snippet()
    names["f"] = found.model
    with pytest.raises(AssertionError):
        exec(found.snippet(), names)
    for field in ("image", "moved", "output", "moved_output"):
        np.testing.assert_array_equal(names[field], getattr(found, field), strict=True)
    np.testing.assert_equal(names.get("weights", {}), found.weights)
    np.testing.assert_equal(names.get("expected", found.expected), found.expected)


@pytest.mark.parametrize("name", ["flip", "shape"])
def test_the_snippet_passes_once_the_fault_is_gone(name):
    names = {"f": lambda x: 3 * x}
    exec(example(name).snippet(), names)
    assert names["moved_output"].shape == names["moved"].shape


def test_the_description():
    found = witness(lambda x: x * (np.arange(x.size) > 0).reshape(x.shape), FLIP, (8, 8), images=np.eye(8))
    assert found.describe() == "one pixel at (0, 0) in an 8x8 image; output (0, 7) is 1 where 0 was expected."
    assert example("shape").describe() == "a blank 1x2 image; the output has the shape 2x1 where 1x1 was expected."
    assert "1.0000001 where 1 was" in witness(lambda x: x * [1, 1 + 1e-7], FLIP, (2,), images=[[1.0, 0]]).describe()


def test_damage_anywhere_is_an_error_or_harmless(tmp_path):
    path = tmp_path / "witness.npz"
    example("flip").save(path)
    whole = path.read_bytes()
    for at in range(0, len(whole), 13):
        path.write_bytes(whole[:at])
        with pytest.raises(sc.SymconvError, match="damaged"):
            sc.Counterexample.load(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
        try:
            assert sc.Counterexample.load(path).to_dict() == example("flip").to_dict()
        except sc.SymconvError as error:
            assert "damaged" in str(error)


def test_other_files_are_refused(tmp_path, monkeypatch):
    path = tmp_path / "witness.npz"
    with pytest.raises(sc.SymconvError, match="cannot be read"):
        sc.Counterexample.load(path)
    np.savez(path, header=np.array([{}]))
    with pytest.raises(sc.SymconvError, match="not a counterexample"):
        sc.Counterexample.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(counterexample_files, "VERSION", counterexample_files.VERSION + 1)
        sc.search(np.flip, sc.Causal(), (3,)).counterexample.save(path)
    with pytest.raises(sc.SymconvError, match="newer"):
        sc.Counterexample.load(path)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "witness.npz"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(sc.SymconvError, match="No space"):
        example("flip").save(path)
    assert os.listdir(tmp_path) == [path.name] and path.read_text() == "old"


@pytest.mark.parametrize("name", CASES)
def test_plots_take_and_return_axes(name):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    axes = figure.subplots(1, 5)
    assert list(example(name).plot(axes)) == list(axes)
    assert axes[1].get_title().startswith("moved input")
    if name == "flip":
        assert np.array_equal(axes[4].images[0].get_array(), example(name).moved_output - example(name).expected_output)


def test_saving_again_keeps_the_files_permissions(tmp_path):
    found, path = witness(lopsided, FLIP), tmp_path / "private.npz"
    found.save(path)
    path.chmod(0o600)
    mode = path.stat().st_mode
    found.save(path)
    assert path.stat().st_mode == mode


def test_a_name_that_no_file_can_have_is_refused():
    with pytest.raises(sc.SymconvError, match="path="):
        sc.Counterexample.load("a\0b")


def test_a_witness_with_two_inputs(tmp_path):
    found, names = of_two_inputs(), {"f": stereo}
    assert {name: x.shape for name, x in found.image.items()} == {"left": (2, 4, 5), "right": (4, 5)}
    np.testing.assert_equal(found.moved, {name: np.flip(x, -1) for name, x in found.image.items()})
    np.testing.assert_equal([found.model(found.moved), found.model(**found.moved)], [stereo(**found.moved)] * 2)
    assert found.describe().startswith("left: one pixel at") and "; right: one pixel at" in found.describe()
    assert list(json.loads(json.dumps(found.to_dict()))["image"]) == ["left", "right"]
    found.save(tmp_path / "pair.npz")
    np.testing.assert_equal(vars(sc.Counterexample.load(tmp_path / "pair.npz")), {**vars(found), "model": None})
    with pytest.raises(AssertionError):
        exec(found.snippet(), names)
    np.testing.assert_equal(names["moved"], found.moved)
    axes = pytest.importorskip("matplotlib.figure").Figure().subplots(1, 7)
    assert found.plot(axes)[3].get_title().startswith("moved right")


def test_images_for_two_inputs_are_mappings():
    image = {"left": np.ones((2, 4, 5), np.int16), "right": np.ones((4, 5), np.int16)}
    assert of_two_inputs(images=[image], max_examples=1).image["right"].dtype == np.int16
    with pytest.raises(sc.SymconvError, match="give a dict"):
        of_two_inputs(images=np.ones((3, 4, 5)))
    with pytest.raises(sc.SymconvError, match="one input"):
        sc.search(lopsided, FLIP, images=image)


def test_a_file_of_the_first_release_opens_whole():
    found = sc.Counterexample.load(Path(__file__).with_name("version_1.npz"))
    assert (found.symmetry, found.spatial, found.output_spatial, found.source_axes) == (sc.Flip(), (0,), (0,), (0,))
    model = sc.Conv((found.sizes["k"],), padding="same").with_weights(found.weights)
    np.testing.assert_equal([model(found.image), model(found.moved)], [found.output, found.moved_output])
    assert found.compared[found.position] and found.expected == found.output[found.sources[0][1]] != found.actual
    assert found.describe() == (
        "one sample at 0 in a signal of length 2, with k = 2, weight[0] = 1 and the other weights 0; "
        "output 0 is 0 where 1 was expected."
    )


@pytest.mark.parametrize(
    ("model", "keeps_model"),
    [
        (lopsided, True),
        (lambda x: lopsided(x), False),
        (sc.Conv((2, 2)), True),
        (sc.Parallel(sc.Identity(), sc.Conv((3, 3))), True),
    ],
)
def test_every_witness_pickles(model, keeps_model):
    found = witness(model, FLIP)
    again = pickle.loads(pickle.dumps(found))
    assert again.to_dict() == found.to_dict()
    assert np.array_equal(again.model(found.moved), found.moved_output) if keeps_model else again.model is None
    assert copy(found).model is deepcopy(found).model is found.model
