"""Layers are exact, immutable and leave their input alone."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

import symconv as sc

LARGEST = 2**63 - 1
LAYERS = [
    sc.Conv(weights=[1, 2], padding="same", bias=1),
    sc.ConvTranspose(weights=[1, 2], stride=2),
    sc.LocallyConnected(1, weights=[[1, 2, 3, 4]]),
    sc.LiftConv(2, sc.Flip(), weights=[1, 2]),
    sc.MaxPool(1),
    sc.AvgPool(2),
    sc.GlobalPool(),
    sc.Upsample(1),
    sc.ReLU(),
    sc.Pointwise(np.sin),
    sc.Formula(lambda X, i: X[i]),
    sc.Identity(),
    sc.AddCoords(),
    sc.Sequential(),
    sc.Parallel(sc.Identity()),
]


@pytest.mark.parametrize(
    ("layer", "image", "expected"),
    [
        (sc.Conv(weights=[1, 1]), np.array([200, 200], np.uint8), [400]),
        (sc.Conv(weights=[1, 1]), np.array([True, True]), [2]),
        (sc.Conv(weights=[1, 1]), np.array([2**64 - 1, 1], np.uint64), [2**64]),
        (sc.Conv(weights=[2**40, 1]), [2**40, 1], [2**80 + 1]),
        (sc.Conv(weights=[[[1], [1]]], in_channels=2), [[2**51], [1]], [2**51 + 1]),
        (sc.Conv(weights=[[[1], [1]]], in_channels=2), [[2**53], [1]], [2**53 + 1]),
        (sc.Conv(weights=[[[9], [1]]], in_channels=2), [[2**61], [1]], [9 * 2**61 + 1]),
        (sc.Conv(weights=[10**30]), [3], [3 * 10**30]),
        (sc.Conv(weights=[1], bias=LARGEST), [1], [LARGEST + 1]),
        (sc.Conv(weights=[0], bias=LARGEST), [LARGEST], [LARGEST]),
        (sc.Conv(weights=[2**63, -1]), [1, 1], [LARGEST]),
        (sc.ConvTranspose(weights=[4], stride=2), [LARGEST], [4 * LARGEST]),
        (sc.LocallyConnected(1, weights=[[1]], bias=LARGEST), [1], [LARGEST + 1]),
        (sc.Sequential(*[sc.Conv(weights=[3])] * 100), [1], [3**100]),
        (sc.Abs(), [-LARGEST - 1], [LARGEST + 1]),
        (sc.MaxPool(2, padding=1), [-LARGEST, -(2**62)], [-LARGEST, -(2**62)]),
        (sc.MaxPool(1), [-(2**62), 2**53 + 1], [-(2**62), 2**53 + 1]),
        (sc.GlobalPool("sum"), [2**61] * 8, 2**64),
        (sc.Upsample(2), [2**53 + 1], [2**53 + 1] * 2),
        (sc.Upsample(70), [2**53 + 1], [2**53 + 1] * 70),
        (sc.Pointwise(lambda x: x**5), [10**6], [10**30]),
        (sc.Pointwise(sp.sign), [-(10**400)], [-1]),
        (sc.Formula(lambda X, i: X[i] * X[i + 1]), [2**40, 2**40 + 1], [2**80 + 2**40]),
        (sc.Parallel(sc.Identity(), sc.Identity(), sc.Identity()), [2**62 - 1], [3 * 2**62 - 3]),
        (sc.Parallel(sc.Identity(), sc.Identity(), merge="multiply"), [2**40 + 1], [(2**40 + 1) ** 2]),
        (sc.Conv(weights=[Fraction(1, 3), sp.Rational(1, 7)]), [1, 1], [Fraction(10, 21)]),
        (sc.Conv(weights=[3], bias=Fraction(1, 3)), [Fraction(1, 7)], [Fraction(16, 21)]),
        (sc.AvgPool(3), np.array([1, 0, 0], object), [Fraction(1, 3)]),
        (sc.MaxPool(2, padding=1), [Fraction(-1, 3)], [Fraction(-1, 3)]),
        (sc.LeakyReLU(Fraction(1, 10)), [Fraction(-1, 3)], [Fraction(-1, 30)]),
    ],
)
def test_integers_and_fractions_stay_exact(layer, image, expected):
    assert layer(image).tolist() == expected


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_fractions_as_weights_do_not_turn_floats_into_objects(dtype):
    result = sc.Conv(weights=[Fraction(1, 4)], bias=Fraction(1, 2))(np.ones(1, dtype))
    assert result.dtype.kind == np.dtype(dtype).kind and result[0] == 0.75


def test_irrational_weights_beside_symbols_are_not_rounded():
    a = sp.Symbol("a")
    assert sc.Conv(weights=[a, sp.sqrt(2)]).weights.tolist() == [a, sp.sqrt(2)]


@pytest.mark.parametrize("mode", ["reflect", "circular"])
def test_padding_far_wider_than_the_image(mode):
    image = np.arange(3)
    expected = np.pad(image, 10**5, {"circular": "wrap"}.get(mode, mode))
    np.testing.assert_array_equal(sc.Conv(weights=[1], padding=10**5, mode=mode)(image), expected)


@pytest.mark.parametrize("layer", LAYERS, ids=repr)
def test_a_layer_is_a_value(layer):
    image = np.array([3.0, -1.0, 4.0, 1.0])
    output = layer(image)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(layer))(image), output)
    output[...] = 0
    assert image.tolist() == [3, -1, 4, 1]
    with pytest.raises(AttributeError):
        layer.frame = None


def test_a_layer_keeps_its_own_copy_of_the_weights():
    kernel = np.array([1.0, 2.0])
    layer = sc.Conv(weights=kernel)
    kernel[:] = 0
    assert layer(np.ones(2)).tolist() == [3]
