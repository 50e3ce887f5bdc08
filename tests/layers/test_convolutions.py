import numpy as np
import pytest
import sympy as sp
from scipy import ndimage, signal

import symconv as sc
from tests.layers.reference import NUMPY_MODES, PADDINGS, SCIPY_MODES, amounts, dilated, every, random_window


def by_scipy(image, kernel, *, stride, dilation, padding, mode="zeros", flip=False):
    padded = np.pad(image, amounts(image.shape, kernel.shape, stride, dilation, padding), NUMPY_MODES[mode])
    spread = dilated(kernel if flip else np.flip(kernel), dilation)
    return signal.convolve(padded, spread, "valid", "direct")[every(stride)]


@pytest.mark.parametrize("ndim", [1, 2, 3])
@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize("mode", NUMPY_MODES)
def test_conv_agrees_with_scipy(ndim, padding, mode):
    rng = np.random.default_rng([ndim, PADDINGS.index(padding), len(mode)])
    for trial in range(8):
        size, options, sides = random_window(rng, ndim, padding)
        options |= {"mode": mode, "flip": bool(trial % 2)}
        image, kernel, bias = rng.integers(-9, 10, sides), rng.integers(-9, 10, size), trial // 2
        result = sc.Conv(weights=kernel, bias=bias, **options)(image)
        np.testing.assert_array_equal(result, by_scipy(image, kernel, **options) + bias, strict=True)


@pytest.mark.parametrize(("mode", "scipy_mode"), SCIPY_MODES.items())
def test_the_modes_have_these_names_in_ndimage(mode, scipy_mode):
    rng = np.random.default_rng(0)
    image, kernel = rng.normal(size=(6, 7)), rng.normal(size=(3, 5))
    for flip, function in [(False, ndimage.correlate), (True, ndimage.convolve)]:
        result = sc.Conv(weights=kernel, padding="same", mode=mode, flip=flip)(image)
        np.testing.assert_allclose(result, function(image, kernel, mode=scipy_mode), atol=1e-12)


@pytest.mark.parametrize(("inputs", "outputs", "groups"), [(1, 3, 1), (3, 1, 1), (2, 3, 1), (4, 6, 2), (3, 3, 3)])
@pytest.mark.parametrize("unit", [1, 0.5, 1j])
def test_channels_and_groups(inputs, outputs, groups, unit):
    rng = np.random.default_rng([inputs, outputs])
    for ndim in (1, 2, 3):
        size, options, sides = random_window(rng, ndim, "pairs")
        image, kernels, bias = (
            rng.integers(-9, 10, shape) + unit * rng.integers(-9, 10, shape)
            for shape in [(inputs, *sides), (outputs, inputs // groups, *size), outputs]
        )
        read = np.repeat(np.split(image, groups), outputs // groups, axis=0)
        expected = [
            sum(by_scipy(x, k, **options) for x, k in zip(read[o], kernels[o], strict=True)) + bias[o]
            for o in range(outputs)
        ]
        result = sc.Conv(weights=kernels, bias=bias, groups=groups, **options)(image if inputs > 1 else image[0])
        np.testing.assert_array_equal(result, np.array(expected if outputs > 1 else expected[0]), strict=True)


@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_a_transposed_convolution_is_the_full_convolution_of_the_spread_image(ndim):
    rng = np.random.default_rng(ndim)
    for _ in range(25):
        size, options, sides = random_window(rng, ndim, "valid")
        image, kernels = rng.integers(-9, 10, (2, *sides)), rng.integers(-9, 10, (2, 3, *size))
        spread = [dilated(x, options["stride"]) for x in image]
        full = [
            sum(signal.convolve(spread[i], dilated(kernels[i, o], options["dilation"])) for i in range(2)) + o
            for o in range(3)
        ]
        crops = [tuple(rng.integers((side + 1) // 2, size=2).tolist()) for side in full[0].shape]
        kept = tuple(slice(before, side - after) for (before, after), side in zip(crops, full[0].shape, strict=True))
        layer = sc.ConvTranspose(weights=kernels, in_channels=2, bias=[0, 1, 2], **options | {"padding": crops})
        np.testing.assert_array_equal(layer(image), [channel[kept] for channel in full])


@pytest.mark.parametrize("mode", NUMPY_MODES)
def test_a_locally_connected_layer_has_a_kernel_for_each_position(mode):
    rng = np.random.default_rng(0)
    size, options, sides = random_window(rng, 2, "same")
    options |= {"mode": mode, "in_channels": 2, "out_channels": 3, "bias": [1, 2, 3]}
    image = rng.integers(-9, 10, (2, *sides))
    grid = sc.Conv(weights=np.ones((3, 2, *size)), **options)(image).shape[1:]
    kernels = rng.integers(-9, 10, (3, 2, *size, *grid))
    result = sc.LocallyConnected(size, weights=kernels, **options)(image)
    for i, j in np.ndindex(grid):
        np.testing.assert_array_equal(result[:, i, j], sc.Conv(weights=kernels[..., i, j], **options)(image)[:, i, j])


def test_a_lifting_layer_applies_the_turned_filters():
    rng = np.random.default_rng(0)
    image, kernel = rng.integers(-9, 10, (6, 7)), rng.integers(-9, 10, (3, 3))
    expected = [signal.correlate(image, np.rot90(kernel, k), "valid") for k in range(4)]
    np.testing.assert_array_equal(sc.LiftConv((3, 3), sc.C4, weights=kernel)(image), expected)


@pytest.mark.parametrize("group", [sc.C4, sc.D4, sc.Group(sc.Flip()), sc.O, sc.Oh], ids=repr)
def test_a_group_network_commutes_with_each_element(group):
    rng, size = np.random.default_rng(0), (2,) * max(group.rank, 2)
    network = sc.Sequential(
        sc.LiftConv(size, group, weights=rng.integers(-9, 10, (2, 1, *size)), out_channels=2, bias=[1, 2]),
        sc.ReLU(),
        sc.GroupConv(size, group, weights=rng.integers(-9, 10, (1, 2, len(group), *size)), in_channels=2),
        sc.GroupPool(group),
    )
    image = rng.integers(-9, 10, (4,) * len(size))
    output = network(image)
    assert len(np.unique(output)) > 1
    for element in group.elements():
        np.testing.assert_array_equal(network(element(image)), element(output))


@pytest.mark.parametrize(
    ("size", "group", "count"), [((3, 3), sc.C4, 3), ((5, 5), sc.C4, 7), ((5, 5), sc.D4, 6), ((2, 3), sc.Flip(), 4)]
)
def test_a_symmetric_kernel_has_one_weight_for_each_orbit(size, group, count):
    kernel = sc.symmetric_kernel(size, group)
    assert len(set(kernel.flat)) == count
    assert all(np.array_equal(element(kernel), kernel) for element in group.elements())


def test_numbers_can_be_put_in_for_sizes_and_weights():
    size, stride = sp.symbols("size stride", integer=True, positive=True)
    a = sp.Symbol("a")
    model = sc.Sequential(sc.Conv(size, stride=stride, bias=True), sc.Sequential(sc.Conv(weights=[a, 2 * a])))
    model = model.with_sizes({size: 2, stride: 2}).with_weights({"0.weight": [1, 10], "0.bias": 1, "a": 3})
    assert model(np.array([1, 2, 3, 4])).tolist() == [3 * 22 + 6 * 44]
