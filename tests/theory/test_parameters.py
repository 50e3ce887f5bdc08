"""Counting weights."""

import numpy as np
import pytest
import sympy as sp

import symconv as sc

N, K = sp.symbols("n k", integer=True, positive=True)
TIED = sc.Conv(weights=sc.symmetric_kernel((3, 3), sc.C4))


@pytest.mark.parametrize(("model", "shape", "count"), [
    (sc.Conv((3, 3)), None, 9),
    (sc.Conv((3, 3)), (1000, 1000), 9),
    (sc.Conv((K, K), bias=True), None, K**2 + 1),
    (sc.Conv((K, K), stride=2), (N, N), K**2),
    (sc.Conv((3, 3), in_channels=4, out_channels=6, groups=2, bias=True), None, 114),
    (sc.Conv(weights=np.ones((3, 3)), bias=2), None, 10),
    (sc.LocallyConnected((3, 3)), (32, 32), 8100),
    (sc.LocallyConnected((3, 3)), (10**9, 10**9), 9 * (10**9 - 2) ** 2),
    (sc.LocallyConnected((3, 3), padding="same", bias=True), (N, N), 9 * N**2 + 1),
    (sc.Sequential(sc.MaxPool(2), sc.LocallyConnected((1,))), (2 * N,), N),
    (sc.Sequential(TIED, sc.ReLU(), TIED), None, 3),
    (sc.Sequential(sc.Conv((3, 3)), sc.Upsample(2), sc.Conv((3, 3))), (8, 8), 18),
    (sc.Sequential(sc.AddCoords(), sc.Conv((1, 1), in_channels=5)), None, 5),
    (sc.Sequential(sc.LiftConv((3, 3), sc.D4), sc.GroupConv((3, 3), sc.D4)), None, 81),
    (sc.LiftConv((3, 3), sc.D4, weights=np.ones((3, 3))), (5, 5), 9),
    (sc.Formula(lambda X, i: sp.Symbol("a") * (X[i] + X[i + 1])), None, 1),
    (sc.ReLU(), None, 0),
])  # fmt: skip
def test_counts(model, shape, count):
    found = sc.parameter_count(model, shape)
    assert found == count
    assert isinstance(found, int) == isinstance(count, int)


@pytest.mark.parametrize(("model", "shape", "words"), [
    (sc.LocallyConnected((3, 3)), None, "give shape="),
    (sc.Conv((3, 3)), (2, 2), "too small"),
    (np.sin, None, "function"),
])  # fmt: skip
def test_bad_input(model, shape, words):
    with pytest.raises(sc.SymconvError, match=words):
        sc.parameter_count(model, shape)
