"""What the layers should compute, by NumPy and SciPy, and random settings to compare them on."""

import math

import numpy as np

NUMPY_MODES = {"zeros": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}
SCIPY_MODES = {"zeros": "constant", "reflect": "mirror", "replicate": "nearest", "circular": "wrap"}
PADDINGS = ["valid", "same", "full", "number", "per axis", "pairs"]


def random_window(rng, ndim, padding):
    """A size, the other arguments of a layer, and the sides of an image that the window fits."""
    size, stride, dilation = (tuple(rng.integers(1, high, ndim).tolist()) for high in (5, 4, 3))
    padding = {
        "number": int(rng.integers(4)),
        "per axis": tuple(rng.integers(4, size=ndim).tolist()),
        "pairs": tuple(map(tuple, rng.integers(7, size=(ndim, 2)).tolist())),
    }.get(padding, padding)
    least = np.ones(ndim, int) if padding in ("same", "full") else spans(size, dilation)
    sides = tuple((least + rng.integers(6, size=ndim)).tolist())
    return size, {"stride": stride, "dilation": dilation, "padding": padding}, sides


def spans(size, dilation):
    return (np.array(size) - 1) * dilation + 1


def amounts(sides, size, stride, dilation, padding):
    """The padding (before, after) of each axis."""
    span = spans(size, dilation)
    if padding == "same":
        totals = [max((math.ceil(n / s) - 1) * s + k - n, 0) for n, s, k in zip(sides, stride, span, strict=True)]
        return [(total // 2, total - total // 2) for total in totals]
    named = {"valid": 0, "full": span - 1}.get(padding, padding)
    return np.broadcast_to(np.reshape(named, (-1, 2 if np.ndim(named) == 2 else 1)), (len(sides), 2))


def dilated(array, dilation):
    """`array` with zeros between its entries."""
    result = np.zeros(spans(array.shape, dilation), array.dtype)
    result[every(dilation)] = array
    return result


def every(steps):
    return tuple(slice(None, None, step) for step in steps)
