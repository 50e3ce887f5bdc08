"""A sample of the catalogue of filters; ``python -m tests.counterexamples.catalogue`` searches all of it."""

import pytest

pytest.importorskip("cv2")
pytest.importorskip("skimage")

from tests.counterexamples.catalogue import FAULTY, SYMMETRIC, search


@pytest.mark.parametrize(
    "name",
    [
        "spectrum in dB, float64",
        "SciPy gaussian twice, uint8",
        "OpenCV lanczos resize, float64",
        "SciPy gaussian of floats up to 255, float64",
        "Pillow gaussian, uint8",
        "Pillow gaussian of floats up to 1, float64",
        "OpenCV bilateral, uint8",
        "OpenCV cubic resize, uint8",
        "OpenCV linear resize, float64",
        "a mean, truncated, float32",
        "a stretched gaussian, uint8",
        "Pillow unsharp mask, uint8",
    ],
)
def test_rounding_does_not_refute(name):
    result = search(SYMMETRIC[name], max_examples=300)
    assert result.verdict == "unknown" and not result.empty


@pytest.mark.parametrize("name", FAULTY)
def test_a_planted_fault_does(name):
    assert search(FAULTY[name]).verdict == "refuted"
