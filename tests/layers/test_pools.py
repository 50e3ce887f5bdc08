import numpy as np
import pytest
from scipy import ndimage

import symconv as sc
from tests.layers.reference import NUMPY_MODES, PADDINGS, amounts, dilated, every, random_window


def by_scipy(image, function, size, *, stride, dilation, padding, mode):
    pads = amounts(image.shape, size, stride, dilation, padding)
    padded = np.pad(image, pads, NUMPY_MODES[mode]) if mode else np.pad(image, pads, constant_values=-np.inf)
    footprint = dilated(np.ones(size, bool), dilation)
    fits = tuple(slice(k // 2, n - (k - 1) // 2) for k, n in zip(footprint.shape, padded.shape, strict=True))
    return ndimage.generic_filter(padded, function, footprint=footprint)[fits][every(stride)]


@pytest.mark.parametrize("ndim", [1, 2, 3])
@pytest.mark.parametrize("padding", PADDINGS)
def test_pools_agree_with_scipy(ndim, padding):
    rng = np.random.default_rng([ndim, PADDINGS.index(padding)])
    for mode in [None, None, None, *NUMPY_MODES]:
        size, options, sides = random_window(rng, ndim, padding)
        image = rng.integers(-9, 10, sides)
        for pool, function, default in [(sc.MaxPool, np.max, None), (sc.AvgPool, np.mean, "zeros")]:
            expected = by_scipy(image.astype(float), function, size, mode=mode or default, **options)
            for dtype in (int, float):
                np.testing.assert_allclose(pool(size, mode=mode, **options)(image.astype(dtype)), expected, atol=1e-12)


def test_a_window_of_nothing_but_padding_has_no_maximum():
    assert sc.MaxPool(1, padding=1)(np.array([5])).tolist() == [-np.inf, 5, -np.inf]


def test_the_stride_defaults_to_the_size_and_a_lone_size_fits_any_rank():
    assert sc.MaxPool(2)(np.arange(5)).tolist() == [1, 3]
    assert sc.MaxPool(2)(np.arange(8).reshape(2, 4)).tolist() == [[5, 7]]
    assert sc.MaxPool((2,))(np.arange(8).reshape(2, 4)).tolist() == [[1, 3], [5, 7]]


@pytest.mark.parametrize("reduction", ["max", "mean", "sum"])
def test_global_and_group_pools(reduction):
    image = np.random.default_rng(0).integers(-9, 10, (8, 3, 5))
    function = getattr(np, reduction)
    each_channel = sc.Sequential(sc.MaxPool((1, 1)), sc.GlobalPool(reduction))
    np.testing.assert_allclose(each_channel(image), function(image, axis=(1, 2)))
    np.testing.assert_allclose(sc.GroupPool(sc.C4, reduction)(image), function(image.reshape(2, 4, 3, 5), axis=1))


@pytest.mark.parametrize("factor", [(2,), (3,), (1, 4), (2, 3), (2, 1, 3), (70,)])
@pytest.mark.parametrize(("mode", "order"), [("nearest", 0), ("linear", 1)])
@pytest.mark.parametrize("side", [1, 2, 5])
def test_upsampling_agrees_with_scipy(factor, mode, order, side):
    image = np.random.default_rng(0).normal(size=(side,) * len(factor))
    expected = ndimage.zoom(image, factor, order=order, mode="nearest", grid_mode=True)
    np.testing.assert_allclose(sc.Upsample(factor, mode=mode)(image), expected, atol=1e-12)
