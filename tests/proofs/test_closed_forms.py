"""A residual or an expression at a symbolic position and size is the one in numbers, wherever that exists."""

import itertools

import numpy as np
import pytest
import sympy as sp

import symconv as sc
from tests.proofs.building import INV, E, S

X, K = sp.IndexedBase("X"), sp.IndexedBase("K")
i, j = sp.symbols("i j", integer=True)
n, m = sp.symbols("n m", integer=True, positive=True)
SAME = sc.Conv(3, padding="same")
CLAIMS = {
    "zeros": (SAME, E(sc.Shift(1))),
    "a longer shift, backwards": (sc.Conv(3, padding="same", dilation=2), E(sc.Shift(-3))),
    "reflected": (sc.Conv(5, padding="same", mode="reflect"), E(sc.Shift(1))),
    "a roll": (SAME, E(sc.Roll(2))),
    "a flip": (sc.Conv(3, padding=[(2, 0)], mode="replicate"), E(sc.Flip())),
    "a flip that stays": (SAME, INV(sc.Flip())),
    "a stride": (sc.Conv(3, stride=2, padding=1), E(sc.Shift(2))),
    "padding by the size": (sc.Conv(3, stride=2, padding="same"), E(sc.Flip())),
    "aliasing": (sc.Conv(2, stride=3), E(sc.Shift(2))),
    "aliasing of a roll": (sc.Conv(3, stride=2, padding=1, mode="circular"), E(sc.Roll(1))),
    "two layers": (S(SAME, sc.ReLU(), sc.AvgPool(2, stride=1)), E(sc.Shift(1))),
    "upsampling": (sc.Upsample(2, mode="linear"), E(sc.Shift(1))),
}


def assert_agrees(general, in_numbers, shapes, symbols=(n,), indices=(i,)):
    compared = 0
    for shape in shapes:
        for at in itertools.product(
            *(
                sorted({*range(5), *range(side // 2, side // 2 + 2), *range(max(side - 4, 0), side), 2 * side - 1})
                for side in shape
            )
        ):
            try:
                expected = in_numbers(at, shape)
            except sc.SymconvError:  # no such position, no partner, or too small a shape
                continue
            value = general.xreplace(dict(zip((*symbols, *indices), map(sp.Integer, (*shape, *at)), strict=True)))
            assert sp.expand(value - expected) == 0, (shape, at)
            compared += 1
    assert compared >= 4


@pytest.mark.parametrize("name", CLAIMS)
def test_a_residual_holds_for_every_size(name):
    model, claim = CLAIMS[name]
    general = sc.residual(model, claim, i, shape=(n,))
    assert_agrees(general, lambda *at: sc.residual(model, claim, *at), [(side,) for side in (*range(1, 10), 100, 101)])


@pytest.mark.parametrize("name", ["zeros", "a roll", "a stride"])
def test_one_size_with_a_symbolic_position(name):
    assert_agrees(sc.residual(*CLAIMS[name], i, 12), lambda *at: sc.residual(*CLAIMS[name], *at), [(12,)])


@pytest.mark.parametrize("symmetry", [sc.Shift(1, 1), sc.Rot90()])
def test_two_axes(symmetry):
    layer, claim = sc.Conv((3, 2), padding="same"), E(symmetry)
    general = sc.residual(layer, claim, (i, j), shape=(None, None))
    shapes = [(2, 2), (2, 7), (7, 3), (6, 5)]
    assert_agrees(general, lambda *at: sc.residual(layer, claim, *at), shapes, (n, m), (i, j))


@pytest.mark.parametrize(("mode", "symmetry"), [
    ("zeros", sc.Shift(1, 1)), ("zeros", sc.Roll(1, 2)), ("reflect", sc.Shift(1, 0)), ("replicate", sc.Rot90()),
    ("circular", sc.Shift(0, 1)),
])  # fmt: skip
def test_a_wide_kernel_has_one_formula_for_the_small_sizes(mode, symmetry):
    layer, claim = sc.Conv((2, 2), dilation=5, padding="same", mode=mode), E(symmetry)
    general = sc.residual(layer, claim, (i, j), shape=(None, None))
    shapes = [(1, 3), (4, 3), (2, 8)]
    assert general.has(sp.LessThan)
    assert_agrees(general, lambda *at: sc.residual(layer, claim, *at), shapes, (n, m), (i, j))


def test_an_expression_holds_for_every_size():
    layer = sc.Conv(3, stride=2, padding=1, mode="reflect")
    general = sc.expression(layer, i, shape=(n,))
    assert_agrees(general, lambda *at: sc.expression(layer, *at), [(side,) for side in (2, 3, 4, 9, 10)])


def test_the_interior_is_zero_and_each_edge_has_its_term():
    general = sc.residual(SAME, E(sc.Shift(1)), i, shape=(n,))
    assert general.args[-3:] == ((K[0] * X[-1], sp.Eq(i, 1)), (-K[2] * X[n - 1], sp.Eq(i, n - 1)), (0, True))
    assert len(general.args) == 4  # and both terms where the edges meet
    assert sc.residual(SAME, E(sc.Shift(1)), -1, shape=(2 * m + 5,)) == -K[2] * X[2 * m + 4]
    assert sc.residual(sc.Conv(3), E(sc.Shift(1)), i, shape=(None,)) == 0


def test_two_boundary_rules_disagree_at_the_edges_alone():
    general = sc.residual(sc.Conv(3, padding="same", mode="circular"), sc.Agrees(SAME), i, (n + 2,))
    assert general == sp.Piecewise((K[0] * X[n + 1], sp.Eq(i, 0)), (K[2] * X[0], sp.Eq(i, n + 1)), (0, True))


def test_terms_are_grouped_by_pixel():
    assert sc.residual(sc.Conv(3), E(sc.Flip()), 0, 3) == (K[0] - K[2]) * X[2] + (K[2] - K[0]) * X[0]


def test_a_condition_on_the_kernel_can_be_read_off_for_every_odd_size():
    general = sc.residual(sc.Conv(3, stride=2, padding=1), E(sc.Flip()), i, (n,))
    (inside,) = (value for value, where in general.args if where == sp.Eq(sp.Mod(n, 2), 1))
    assert inside == (K[0] - K[2]) * X[n - 2 * i] + (K[2] - K[0]) * X[n - 2 * i - 2]


def test_aliasing_is_held_against_the_nearest_whole_shift():
    halve = sc.Conv(weights=[1], stride=3)
    residuals = [sc.residual(halve, E(sc.Shift(d)), i) for d in (1, 2, -2)]
    assert residuals == [X[3 * i - 1] - X[3 * i], X[3 * i - 2] - X[3 * i - 3], X[3 * i + 2] - X[3 * i + 3]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sc.residual(S(SAME, sc.GlobalPool("sum")), INV(sc.Shift(1)), (), (n,)), "no closed form"),
        (lambda: sc.residual(SAME, E(sc.Roll(10**6)), i, (10**7,)), "limit"),
        (lambda: sc.residual(SAME, E(sc.Shift(9)), i, (5,)), "no position has a partner"),
        (lambda: sc.residual(SAME, E(sc.Shift(1)), (i, j), (n,)), "not an index"),
        (lambda: sc.residual(SAME, E(sc.Shift(1)), sp.Symbol("x"), (n,)), "integer=True"),
        (lambda: sc.expression(sc.Conv(3, out_channels=2), (i, 0), (5,)), "not an index"),
        (lambda: sc.residual(SAME, sc.Causal(), i, (n,)), "no closed form"),
        (lambda: sc.residual(sc.Conv((2, 2), dilation=30, padding="same"), E(sc.Shift(1, 1)), (i, j), (n, m)), "limit"),
        (lambda: sc.expression(np.abs, i, (n,)), "plain function"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(sc.SymconvError, match=message):
        call()
