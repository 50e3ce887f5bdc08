"""The prover derives its lemmas from `pixel_formula`, so it must say what the evaluator computes."""

import numpy as np
import pytest
import sympy as sp

import symconv as sc
from symconv.graph.evaluation import apply, run
from symconv.graph.formulas import index_symbols, pixel_formula
from symconv.graph.numbers import exact
from symconv.graph.primitives import BOUNDARY_RULES, Pad, Spread, Window
from tests.layers.reference import NUMPY_MODES, random_window


def reader(op, tensor):
    """The image as the formula wants it: the boundary rule beyond its edge, and zero between its pixels."""

    def pixel(position):
        if not all(index.is_Integer for index in position):
            return sp.Integer(0)
        inside = []
        for index, side in zip(map(int, position), tensor.shape, strict=True):
            while not 0 <= index < side:
                if op.mode == "constant":
                    return exact(op.fill)
                index = BOUNDARY_RULES[op.mode](index, side)[index > 0] if side > 1 else 0
            inside.append(index)
        return exact(tensor[tuple(inside)])

    return pixel


def written_out(op, image, kernel, position):
    return pixel_formula(op, image, position, kernel)


def with_symbols(op, image, kernel, position):
    """The formula as the prover sees it, in symbols for the position and the taps, with numbers put in afterwards."""
    X, K = sp.Function("X"), sp.Function("K")
    indices, taps = index_symbols(len(position)), index_symbols(len(position), "abc")
    formula = pixel_formula(op, lambda at: X(*at), indices, kernel and (lambda at: K(*at)), taps)
    formula = formula.subs(dict(zip(indices, position, strict=True))).doit()
    return formula.xreplace({read: (image if read.func == X else kernel)(read.args) for read in formula.atoms(X, K)})


def assert_formulas_agree(layer, sides, rng):
    seen = []

    def step(node, inputs):
        op, result = node.op, apply(node, inputs, {})
        assert isinstance(op, Pad | Spread | Window)
        kernel = (lambda tap: op.weights.entry((0, 0, *tap))) if getattr(op, "weights", None) else None
        corners = [(0,) * len(sides), tuple(side - 1 for side in node.sides)]
        for position in [*corners, *map(tuple, rng.integers(node.sides, size=(3, len(sides))).tolist())]:
            for formula in (written_out, with_symbols):
                assert formula(op, reader(op, inputs[0][0]), kernel, position) == exact(result[0][position])
        seen.append(op)
        return result

    run(layer.graph(sides), rng.integers(-9, 10, (1, *sides)).astype(object), step)
    assert seen


@pytest.mark.parametrize("ndim", [1, 2, 3])
@pytest.mark.parametrize("mode", NUMPY_MODES)
def test_padded_windows(ndim, mode):
    rng = np.random.default_rng([ndim, len(mode)])
    size, options, sides = random_window(rng, ndim, "pairs")
    convolution = sc.Conv(weights=rng.integers(-9, 10, size), mode=mode, flip=ndim == 2, **options)
    for layer in (convolution, sc.MaxPool(size, mode=mode, **options), sc.AvgPool(size, mode=mode, **options)):
        assert_formulas_agree(layer, sides, rng)


@pytest.mark.parametrize(
    "layer",
    [
        sc.MaxPool((3, 2), stride=2, padding=1),
        sc.ConvTranspose(weights=[[1, 2, 3], [4, 5, 6]], stride=(2, 3), dilation=(2, 1), padding=((1, 0), (0, 2))),
        sc.Upsample((2, 3)),
        sc.Formula(lambda X, i, j: X[2 * i - 1, j] * X[2 * i, j + 2] - sp.Abs(X[2 * i + 1, j + 1])),
        sc.Formula(lambda X, i, j: (i - 2 * j) * X[i - 1, j + 1] + (-1) ** j * X[i, j]),
    ],
    ids=repr,
)
def test_other_layers(layer):
    assert_formulas_agree(layer, (6, 5), np.random.default_rng(0))
