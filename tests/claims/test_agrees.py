"""``Agrees`` on layers and plain functions."""

import numpy as np
import pytest
import sympy as sp
from scipy import ndimage, signal

import symconv as sc

KERNEL_32 = np.hanning(9).astype(np.float32)
MIRRORED_BOX = sc.Conv(weights=np.ones((3, 3)) / 9, padding="same", mode="reflect")


def blur(mode="zeros", weights=None):
    return sc.Sequential(sc.Conv((3,), weights=weights, padding="same", mode=mode), sc.ReLU())


@pytest.mark.parametrize("shape", [None, (9,), (None,)])
def test_unknowns_of_one_name_are_the_same(shape):
    result = sc.check(blur(), sc.Agrees(sc.Sequential(*blur().layers, sc.Identity())), shape)
    assert result.verdict == "proved" and result.proof.all_weights and result.proof.verify()


def test_equal_numbers_give_a_proof_for_these_weights():
    one = blur(weights=[1, 2, 3])
    assert sc.prove(one, sc.Agrees(one), (9,)).proof.all_weights
    assert not sc.prove(one, sc.Agrees(blur(weights=[1, 2, 3])), (9,)).proof.all_weights
    result = sc.check(one, sc.Agrees(blur(weights=[1, 2, 4])), (9,))
    assert (result.verdict, result.culprit) == ("refuted", "0") and "other weights" in result.reason


def test_another_boundary_rule_differs_at_the_ends_alone():
    result = sc.check(blur(), sc.Agrees(blur("reflect")), (9,))
    found = result.counterexample
    assert "pads with zeros where the other model pads in reflect mode" in result.reason
    assert "proved equal outside samples 0 and 8" in result.reason and found.position in ((0,), (8,))
    assert (found.model(found.image)[found.position], found.other(found.image)[found.position]) == (
        found.actual,
        found.expected,
    )
    assert sc.check(blur(), sc.Agrees(blur("reflect"))).verdict == "proved"  # the infinite grid has no ends


def test_the_infinite_grid_is_searched_too():
    assert "1 sample earlier" in sc.check(sc.Conv((3,), padding=1), sc.Agrees(sc.Conv((3,)))).reason
    pooled = [sc.Sequential(sc.Conv(weights=weights), sc.GlobalPool("sum")) for weights in ([1, 2], [3], [4])]
    assert sc.check(pooled[0], sc.Agrees(pooled[1]), max_examples=30).verdict != "refuted"
    assert sc.check(pooled[0], sc.Agrees(pooled[2])).verdict == "refuted"


def test_outputs_of_different_shapes_are_unequal():
    found = sc.check(sc.Conv((3,)), sc.Agrees(sc.Conv((3,), padding=1)), (8,)).counterexample
    assert (found.position, found.actual, found.expected) == (None, (6,), (8,))
    assert sc.check(np.abs, sc.Agrees(lambda x: abs(x)[None])).verdict == "refuted"


@pytest.mark.parametrize("shape", [(8, 8), None])
def test_a_function_is_held_against_layers(shape):
    mirror, reflect = (lambda x, mode=mode: ndimage.uniform_filter(x, 3, mode=mode) for mode in ("mirror", "reflect"))
    same = sc.check(mirror, sc.Agrees(MIRRORED_BOX), shape, max_examples=60)
    assert same.verdict == "unknown" and not same.empty
    assert sc.check(MIRRORED_BOX, sc.Agrees(reflect), shape).verdict == "refuted"
    assert "the other model is a plain function" in sc.prove(MIRRORED_BOX, sc.Agrees(mirror), (8, 8)).reason


@pytest.mark.parametrize("dtype", ["float64", "float32", "uint8"])
def test_rounding_in_two_libraries_never_refutes(dtype):
    cv2 = pytest.importorskip("cv2")

    def opencv(border):
        return lambda x: cv2.GaussianBlur(x, (9, 9), 1.0, borderType=border)

    claim = sc.Agrees(lambda x: ndimage.gaussian_filter(x, 1.0, radius=4))
    same = sc.check(opencv(cv2.BORDER_REFLECT), claim, (20, 20), dtype=dtype, max_examples=40)
    assert same.verdict == "unknown" and not same.empty
    assert sc.check(opencv(cv2.BORDER_REFLECT_101), claim, (20, 20), dtype=dtype).verdict == "refuted"


def test_a_kernel_in_float32_is_rounding_and_a_small_error_is_not():
    claim = sc.Agrees(lambda x: np.convolve(x, KERNEL_32))
    assert sc.check(lambda x: signal.fftconvolve(x, KERNEL_32), claim, (64,), max_examples=60).verdict == "unknown"
    assert sc.check(lambda x: np.convolve(x, KERNEL_32) * 1.001, claim, (64,)).verdict == "refuted"


def test_several_outputs_are_matched_by_name_or_else_by_order():
    def named(x):
        return {"low": np.minimum(x, 0), "high": np.maximum(x, 0)}

    def reordered(x):
        return dict(reversed(named(x).items()))

    assert sc.check(named, sc.Agrees(reordered), (4,), max_examples=20).verdict == "unknown"
    assert sc.check(named, sc.Agrees(lambda x: (np.minimum(x, 0), abs(x))), (4,), max_examples=20).output == "high"


def test_the_residual_is_the_difference():
    K, X = map(sp.IndexedBase, "KX")
    zeros, mirrored = (sc.Conv((3,), padding="same", mode=mode) for mode in ("zeros", "reflect"))
    assert [sc.residual(mirrored, sc.Agrees(zeros), at, shape=5) for at in (0, 1)] == [K[0] * X[1], 0]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: sc.Agrees(np.ones(3)), "type ndarray"),
        (lambda: sc.check(sc.ReLU(), sc.Agrees(sc.Conv((3, 3))), (8,)), "must take the same input"),
        (lambda: sc.check(np.abs, sc.Agrees(lambda x: x @ np.ones((5, 5))), (8,)), "must take the same input"),
        (lambda: sc.check(sc.Conv((3,)), sc.Agrees(sc.Conv((5,))), (8,)), "cannot be the same"),
        (lambda: sc.check(sc.Conv((3,)), sc.Agrees(sc.Sequential(sc.Conv((3,)))), (8,)), "of one name"),
        (lambda: sc.check(np.abs, sc.Agrees(lambda x: (x, x)), (8,)), "1 output and the other 2"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(sc.SymconvError, match=words):
        call()
