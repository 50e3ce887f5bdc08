"""The model's own output. This is also what checks the reference, against PyTorch and ONNX Runtime."""

import numpy as np

from tests.oracle.cases import rebuilt
from tests.oracle.reference.placing import place
from tests.oracle.reference.truth import Reference, close
from tests.oracle.reference.weights import draw_weights
from tests.oracle.renderings import render, run

TOLERANCES = {"float64": 1e-9, "float32": 2e-3}


def is_precise(case):
    """Whether the model runs, and with so little rounding that its values can be held against the reference's."""
    return not case.infinite and case.dtype in TOLERANCES


def with_numbers(case):
    return case.but(layers=rebuilt(case.layers, lambda layer: layer.but(unknown=False)))


def sample(case):
    """An input, and the reference's output for it."""
    x = np.random.default_rng(0).normal(size=(case.batch, case.channels, *case.sides)).astype(np.float32).astype(float)
    return x, Reference(case, draw_weights(place(case)))(x)


def compare_values(case, counts):
    if not is_precise(case):
        return
    case = with_numbers(case)
    x, expected = sample(case)
    actual = run(case, render(case), x)
    counts["outputs"] += 1
    if not close(expected, actual, TOLERANCES[case.dtype]):
        yield "wrong values", f"{actual.ravel()[:6]} in {actual.shape}, not {expected.ravel()[:6]} in {expected.shape}"
