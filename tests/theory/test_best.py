"""The best weights, against a least squares fit of the layers' own outputs."""

import math
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

import symconv as sc

A, B = sp.symbols("a b")
LINEAR = [
    sc.Conv((2, 2)),
    sc.Conv((2, 2), flip=True, padding="same", mode="reflect", bias=True, out_channels=2),
    sc.Conv(weights=sc.symmetric_kernel((3, 3), sc.D4)),
    sc.Conv(weights=[[A / 3, 1], [A + B, 2 * B]]),
    sc.Conv(weights=[[1, 2]]),
    sc.ConvTranspose((2, 2), stride=2, out_channels=2),
    sc.LiftConv((2, 2), sc.C4, bias=True),
    sc.LocallyConnected((2, 2)),
    sc.LocallyConnected((1, 2), bias=True, out_channels=2),
    sc.Sequential(sc.LocallyConnected((1, 2)), sc.AvgPool((3, 1))),
    sc.Sequential(sc.AddCoords(), sc.Conv((2, 2), in_channels=3)),
    sc.Sequential(sc.Conv(weights=[[1, -1]]), sc.ReLU(), sc.MaxPool(2), sc.Conv((1, 1), bias=True)),
    sc.Sequential(sc.Conv((2, 2)), sc.Upsample(2, mode="linear")),
    sc.Sequential(sc.Conv((2, 2)), sc.GlobalPool("mean")),
    sc.Parallel(sc.Identity(), sc.Conv((2, 2), padding="same"), sc.LocallyConnected((1, 1))),
    sc.Parallel(sc.Identity(), sc.Conv((1, 1), bias=True), merge="multiply"),
    sc.Formula(lambda X, i, j: A * X[i, j] ** 2 + B * sp.Max(X[i + 1, j], X[i, j]) + 1),
]


def errors(model, images, targets):
    outputs = [np.ravel(model(image)) for image in images]
    return np.array([y - t for y, t in zip(np.ravel(outputs), np.ravel(targets), strict=True) if t == t])


def reference_loss(model, images, targets):
    unknowns = model.graph(images[0].shape).unknowns
    zero = {unknown.name: np.zeros(unknown.shape) for unknown in unknowns}
    offset = errors(model.with_weights(zero), images * 1.0, targets)
    columns = [
        errors(model.with_weights({**zero, unknown.name: unit.reshape(unknown.shape)}), images * 1.0, targets) - offset
        for unknown in unknowns
        for unit in np.eye(math.prod(unknown.shape))
    ]
    design = np.reshape(columns, (-1, len(offset))).T
    return np.sum(np.abs(offset - design @ np.linalg.lstsq(design, offset, rcond=1e-10)[0]) ** 2)


def some_targets(model, images, rng):
    return rng.choice([-1, 0, 2, np.nan], (len(images), *model.graph(images[0].shape).output_layout.shape))


@pytest.mark.parametrize("model", LINEAR, ids=repr)
def test_the_fit_is_exact_on_integers(model):
    rng = np.random.default_rng(0)
    images = rng.integers(0, 3, (8, 4, 4))
    targets = some_targets(model, images, rng)
    floor = sc.loss_floor(model, images, targets)
    assert isinstance(floor.best_loss, sp.Rational)
    assert floor.best_loss >= floor.bound
    assert float(floor.best_loss) == pytest.approx(reference_loss(model, images, targets))
    assert float(np.sum(errors(floor.best, images, targets) ** 2)) == pytest.approx(float(floor.best_loss))


@pytest.mark.parametrize("model", LINEAR[:11], ids=repr)
@pytest.mark.parametrize("unit", [1, 1 + 2j])
def test_the_fit_on_floats(model, unit):
    rng = np.random.default_rng(0)
    images = rng.normal(size=(8, 4, 4)) + unit * rng.normal(size=(8, 4, 4))
    targets = some_targets(model, images, rng)
    floor = sc.loss_floor(model, images, targets)
    assert floor.best_loss == pytest.approx(reference_loss(model, images, targets))
    assert np.sum(np.abs(errors(floor.best, images, targets)) ** 2) == pytest.approx(floor.best_loss)


@pytest.mark.parametrize("scale", [1, Fraction(1, 7), 10**30])
def test_planted_fractions_are_recovered(scale):
    kernel = np.array([Fraction(1, 3), Fraction(-2, 7)])
    images = [np.array([1, 5, 2], object) * scale, np.array([3, 1, 4, 1], object) * scale]
    floor = sc.loss_floor(sc.Conv((2,)), images, [sc.Conv(weights=kernel)(image) for image in images])
    assert floor.best.weights.tolist() == floor.best_weights["weight"].tolist() == kernel.tolist()
    assert floor.best_loss == 0
    assert "reach the floor" in str(floor)


def test_both_numbers_are_printed_when_they_differ():
    floor = sc.loss_floor(sc.Conv((1,)), [[1, 1, 2]], [[1, -1, 3]])
    assert "reach 5, above the floor of 2" in str(floor)


@pytest.mark.parametrize("model", [
    sc.Sequential(sc.Conv((1,)), sc.ReLU()),
    sc.Sequential(sc.Conv((1,)), sc.Conv((1,))),
    sc.Sequential(sc.Conv((1,)), sc.MaxPool(1)),
    sc.Sequential(sc.Conv((1,)), sc.LocallyConnected((1,))),
    sc.Sequential(sc.Conv((1,)), sc.Pointwise(np.sin)),
    sc.Parallel(sc.Conv((1,)), sc.Conv((1,)), merge="multiply"),
    sc.Conv(weights=[A * B]),
    sc.Formula(lambda X, i: sp.Max(A, X[i])),
], ids=repr)  # fmt: skip
def test_a_model_that_is_not_linear_has_a_bound_but_no_best(model):
    floor = sc.loss_floor(model, [[1, 2], [1, 2]], [[1, 0], [-1, 0]])
    assert floor.bound == 2
    assert "not linear" in str(floor)
    with pytest.raises(sc.SymconvError, match="not linear in its weights"):
        _ = floor.best


def test_a_symbol_keeps_its_assumptions():
    floor = sc.loss_floor(sc.Conv(weights=[sp.Symbol("p", positive=True)]), [[1]], [[-1]])
    with pytest.raises(sc.SymconvError, match="p = -1"):
        _ = floor.best
