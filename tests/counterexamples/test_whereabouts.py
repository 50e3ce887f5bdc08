"""What a function's refutation says about where its gap lies."""

import numpy as np
import pytest

import symconv as sc

ndimage, cv2 = pytest.importorskip("scipy.ndimage"), pytest.importorskip("cv2")

E, FLIP = sc.Equivariance, sc.Equivariance(sc.Flip())


def seen(function, claim, shape=None, **options):
    result = sc.search(function, claim, shape, **options)
    assert result.verdict == "refuted"
    return " ".join(text for label, text in result.findings if label == "Seen")


def closing(x):
    return cv2.morphologyEx(x, cv2.MORPH_CLOSE, np.ones((4, 4), np.uint8))


@pytest.mark.parametrize(
    ("function", "symmetry", "shape", "width"),
    [
        (lambda x: ndimage.uniform_filter(x, 5), sc.Shift(0, 1), None, 2),
        (lambda x: ndimage.median_filter(x, 7), sc.Roll(), (12, 12), 3),
        (lambda x: ndimage.gaussian_filter(x, 1), sc.Shift(3), (64,), 4),
        (lambda x: np.pad(x[:, 1:], ((0, 0), (1, 0))), sc.Flip(), None, 1),
    ],
)
def test_a_gap_at_the_border_goes_with_that_margin(function, symmetry, shape, width):
    assert f"only at the border, within {width} " in seen(function, E(symmetry), shape)
    assert sc.search(function, E(symmetry, margin=width), shape, max_examples=50).verdict == "unknown"


@pytest.mark.parametrize("dtype", ["uint8", "float64"])
@pytest.mark.parametrize(("symmetry", "offset"), [(sc.Flip(), "(0, -1)"), (sc.Rot90(), "(-1, -1)")])
def test_closing_with_an_even_box_moves_every_shape(symmetry, offset, dtype):
    assert f"fixed offset of {offset} would have removed" in seen(closing, E(symmetry), dtype=dtype)

    def mended(x):
        return np.roll(closing(x), (-1, -1), (0, 1))

    assert sc.search(mended, E(symmetry, margin=5), (24, 24), dtype=dtype, max_examples=50).verdict == "unknown"


def test_an_even_window_is_half_a_pixel_off():
    text = seen(lambda x: ndimage.uniform_filter(x, 4), FLIP, (16, 16))
    assert "fixed offset of (0, -0.5)" in text and "even size" in text


def test_channels_last():
    assert "offset of (-1, -1)" in seen(closing, E(sc.Rot90(axes=(0, 1))), (16, 16, 3), dtype="uint8")


def test_two_functions_that_are_a_delay_apart():
    claim = sc.Agrees(lambda x: np.convolve(x, np.ones(7), "same"))
    assert "fixed offset of -3 would" in seen(lambda x: np.convolve(x, np.ones(7))[: len(x)], claim, (32,))


def test_two_boundary_rules():
    claim = sc.Agrees(lambda x: ndimage.uniform_filter(x, 5, mode="mirror"))
    assert "only at the border, within 2 pixels" in seen(lambda x: ndimage.uniform_filter(x, 5), claim, (8, 8))


@pytest.mark.parametrize(
    ("function", "claim"),
    [
        (lambda x: ndimage.sobel(x, 1), FLIP),
        (lambda x: ndimage.convolve1d(x, [1.0, 2, 4]), FLIP),
        (lambda x: x.cumsum(-1), FLIP),
        (lambda x: ndimage.uniform_filter(x, (3, 5)), E(sc.Rot90())),
        (lambda x: x * np.arange(x.shape[-1]), E(sc.Shift(0, 1))),
        (
            lambda x: np.where(x > 200, np.arange(x.shape[-1]), ndimage.uniform_filter(x, 3)),
            E(sc.Shift(0, 1), margin=1),
        ),
    ],
)
def test_any_other_gap_is_put_down_to_neither(function, claim):
    text = seen(function, claim)
    assert "far from the edges" in text and "border" not in text and "offset" not in text


def test_nothing_is_said_without_positions_or_where_a_graph_tells_the_cause():
    assert not seen(lambda x: x[0, 0], sc.Invariance(sc.Flip()))
    assert not seen(sc.Conv((2, 2), padding="same"), FLIP, (8, 8))
