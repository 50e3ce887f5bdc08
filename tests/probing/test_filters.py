"""Measured geometries of SciPy's, scikit-image's and OpenCV's filters, against what their definitions say."""

import pytest

import symconv as sc

for library in ("scipy", "skimage", "cv2"):
    pytest.importorskip(library)

from tests.probing.filters import FILTERS  # noqa: E402

SLOW = {"splines", "distance", "otsu", "fft, thresholded"}


@pytest.mark.parametrize("name", sorted(FILTERS.keys() - SLOW))
def test_the_figures_of_a_filter(name):
    known = FILTERS[name]
    assert not known.errors(sc.analyze(known.function, known.shape, dtype=known.dtype))
