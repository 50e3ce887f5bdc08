import numpy as np
import pytest
import sympy as sp
from scipy import ndimage, special

import symconv as sc

IMAGE = np.random.default_rng(0).integers(-5, 6, (6, 7))


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.float32, np.float64, object])
@pytest.mark.parametrize(
    ("layer", "function"),
    [
        (sc.ReLU(), lambda x: x.clip(0)),
        (sc.LeakyReLU(0.25), lambda x: np.where(x > 0, x, x / 4)),
        (sc.Tanh(), np.tanh),
        (sc.Sigmoid(), special.expit),
        (sc.Abs(), np.abs),
        (sc.Pointwise(np.sin), np.sin),
        (sc.Pointwise(special.erf), special.erf),
        (sc.Pointwise(lambda x: x * (1 + sp.erf(x / sp.sqrt(2))) / 2), lambda x: x * special.ndtr(x)),
        (
            sc.Pointwise(lambda x: sp.Piecewise((x, x > 0), (sp.exp(x) - 1, True))),
            lambda x: np.expm1(x.clip(None, 0)) + x.clip(0),
        ),
        (sc.Pointwise(lambda x: sp.Min(sp.Max(x, 0), 3)), lambda x: x.clip(0, 3)),
        (sc.Pointwise(lambda x: x % 3 + x // 2), lambda x: x % 3 + x // 2),
        (sc.Pointwise(lambda x: 0.1 * x + 0.3 * x**2), lambda x: 0.1 * x + 0.3 * x**2),
        (sc.Pointwise(sp.sign), np.sign),
        (sc.Pointwise(sp.Heaviside), lambda x: np.heaviside(x, 0.5)),
        (sc.Pointwise(lambda x: 7), lambda x: np.full_like(x, 7)),
    ],
    ids=lambda value: repr(value) if isinstance(value, sc.Layer) else "",
)
def test_pointwise_maps(layer, function, dtype):
    np.testing.assert_allclose(layer(IMAGE.astype(dtype)).astype(float), function(IMAGE.astype(float)), atol=1e-6)


@pytest.mark.parametrize("dtype", [int, float, object])
@pytest.mark.parametrize(
    ("formula", "function"),
    [
        (
            lambda X, i, j: X[i - 1, j] + X[i + 1, j] + X[i, j - 1] + X[i, j + 1] - 4 * X[i, j],
            lambda x: ndimage.laplace(x)[1:-1, 1:-1],
        ),
        (
            lambda X, i, j: sp.Max(*(X[i + a, j + b] for a in (-1, 0, 1) for b in (-1, 0, 1))),
            lambda x: ndimage.maximum_filter(x, 3)[1:-1, 1:-1],
        ),
        (lambda X, i, j: X[2 * i, 3 * j + 1] * X[2 * i + 1, 3 * j], lambda x: x[::2, 1::3] * x[1::2, :-1:3]),
        (lambda X, i, j: X[i, 2 * j - 1] - X[i, 2 * j], lambda x: x[:, 1::2] - x[:, 2::2]),
        (lambda X, i, j: (-1) ** j * X[i, j], lambda x: x * (-1) ** np.arange(7)),
        (lambda X, i, j: 2 ** (j - 3) * X[i, j], lambda x: x * 2.0 ** np.arange(-3, 4)),
        (lambda X, i, j: j * (X[i, j - 1] + X[i, j]), lambda x: np.arange(1, 7) * (x[:, :-1] + x[:, 1:])),
        (lambda X, i, j: X[i, j] + 0 * X[i + 2, j], lambda x: x[:-2]),
        (lambda X, i, j: sp.Piecewise((0, sp.Eq(j, 0)), (X[i, j], True)), lambda x: x * (np.arange(7) > 0)),
        (lambda X, i: X[i + 1] / 2 - X[i], lambda x: x[:, 1:] / 2 - x[:, :-1]),
    ],
)
def test_formulas(formula, function, dtype):
    np.testing.assert_array_equal(sc.Formula(formula)(IMAGE.astype(dtype)), function(IMAGE))


def test_other_symbols_in_a_formula_are_weights():
    gain = sp.Symbol("gain")
    layer = sc.Formula(lambda X, i: gain * X[i]).with_weights({"gain": 3})
    assert layer(np.array([1, 2])).tolist() == [3, 6]


@pytest.mark.parametrize(
    ("merge", "function"), [("add", np.add), ("multiply", np.multiply), ("concat", lambda *both: np.stack(both))]
)
def test_branches_are_cropped_about_their_centre_and_merged(merge, function):
    layer = sc.Parallel(sc.Identity(), sc.Conv(weights=np.ones((3, 5), int)), merge=merge, crop=True)
    blurred = ndimage.correlate(IMAGE, np.ones((3, 5)))
    np.testing.assert_array_equal(layer(IMAGE), function(IMAGE[1:-1, 2:-2], blurred[1:-1, 2:-2]))


def test_a_global_branch_is_broadcast():
    layer = sc.Parallel(sc.Identity(), sc.GlobalPool("sum"), merge="multiply")
    np.testing.assert_array_equal(layer(IMAGE), IMAGE * IMAGE.sum())


def test_coordinates_are_appended():
    np.testing.assert_array_equal(sc.AddCoords()(IMAGE), [IMAGE, *np.indices(IMAGE.shape)])


@pytest.mark.parametrize(
    ("first", "then", "channels"),
    [
        (sc.ReLU(), 3, 3),
        (sc.Sequential(sc.AddCoords()), 3, 1),
        (sc.Parallel(sc.Identity(), sc.ReLU()), 3, 3),
        (sc.Parallel(sc.Identity(), sc.ReLU(), merge="concat"), 2, 1),
        (sc.GroupPool(sc.C4), 1, 4),
    ],
)
def test_the_input_channels_follow_from_the_first_layer_that_cares(first, then, channels):
    assert sc.Sequential(first, sc.Conv((3, 3), in_channels=then)).graph(None).input.channels == channels


def test_floats_in_a_formula_are_not_taken_for_a_branch():
    layer = sc.Formula(lambda X, i: 0.1 * i * 3 / 7 * X[i] + 1.7 * sp.exp(-0.3 * X[i + 1]) + X[i] ** 0.5)
    np.testing.assert_allclose(layer(np.array([1.0, 4, 0])), [1.7 * np.exp(-1.2) + 1, 1.2 / 7 + 1.7 + 2])
