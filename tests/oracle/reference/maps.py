"""The activations and formulas, written once for any library of arrays or symbols."""

from itertools import product

ACTIVATIONS = {
    "relu": lambda x, lib: lib.relu(x),
    "leaky": lambda x, lib: lib.leaky(x),
    "abs": lambda x, lib: lib.abs(x),
    "tanh": lambda x, lib: lib.tanh(x),
    "sigmoid": lambda x, lib: lib.sigmoid(x),
    "square": lambda x, lib: x * x,
}
SLOPE = 0.25
EPSILON = 0.25  # of the norms: large, so that one of two values is no step function

# Each takes the pixels at `formula_taps`, the index along the last axis, and the library.
FORMULAS = {
    "corners": lambda x, j, lib: lib.abs(sum(x[1:], x[0])),
    "larger": lambda x, j, lib: lib.maximum(x[0], x[-1]),
    "ends": lambda x, j, lib: x[0] + x[-1],
    "gap": lambda x, j, lib: lib.abs(x[0] - x[-1]) + x[0] * x[-1],
    "energy": lambda x, j, lib: x[1] * x[1] - x[0] * x[-1] * 2,
    "slope": lambda x, j, lib: x[-1] - x[0] * 2,
    "cancelled": lambda x, j, lib: x[0] * (j + 1) - x[0] * j + x[-1],
    "ramp": lambda x, j, lib: x[0] * j + x[-1] * 16,
    "checker": lambda x, j, lib: x[0] * lib.alternating(j) + x[-1] * 2,
}


def formula_taps(layer):
    """The places in its box that a formula reads."""
    if layer.op == "corners":
        return list(product(*(sorted({0, k - 1}) for k in layer.size)))
    first, middle, last = zip(*((0, k // 2, k - 1) for k in layer.size), strict=True)
    return [first, middle, last] if layer.op == "energy" else [first, last]


def formula_first(layer, axis):
    """The least index at which the box fits."""
    return -(layer.start // layer.step(axis))
