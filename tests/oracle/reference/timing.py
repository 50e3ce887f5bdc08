"""How far ahead a model reads, by changing its input from each place on and looking at which outputs move."""

from math import inf, prod

import numpy as np

from tests.oracle.reference.truth import TOLERANCE, random_images

MOST_CUTS = 40


def places(sides, axes):
    """The place of each position in raster order along ``axes``."""
    indices = np.indices(sides)
    return np.ravel_multi_index([indices[axis] for axis in axes], [sides[axis] for axis in axes])


def frame_ends(output_sides, sides, axes, strides):
    """For each output position, the place of the last input of its own frame."""
    ends = 0
    for axis in axes:
        p, q = strides[axis].as_integer_ratio()
        ends = ends * sides[axis] + -(-(np.indices(output_sides)[axis] + 1) * p // q) - 1
    return ends


def moves(a, b, tolerance=TOLERANCE):
    """For each position, whether two batches of outputs differ there."""
    size = np.maximum(abs(a), abs(b)).reshape(len(a), -1).max(1, initial=1).reshape(-1, *[1] * (a.ndim - 1))
    return (abs(a - b) > tolerance * size).any((0, 1))


def seen_latency(model, channels, sides, axes, strides, rng, tolerance=TOLERANCE):
    """The most by which an output was seen to read past its frame. The true latency is no less."""
    order, count = places(sides, axes), prod(sides[axis] for axis in axes)
    cuts = range(count) if count <= MOST_CUTS else [0, 1, count - 1, *rng.integers(count, size=MOST_CUTS)]
    x, later = (random_images(rng, channels, sides) for _ in range(2))
    outputs = model(np.concatenate([x, *(np.where(order >= cut, later, x) for cut in cuts)]))
    plain, *changed = np.split(outputs, len(cuts) + 1)
    ends = frame_ends(plain.shape[2:], sides, axes, strides)
    found = ((cut - ends)[moves(plain, output, tolerance)] for cut, output in zip(cuts, changed, strict=True))
    return max((int(lags.max()) for lags in found if lags.size), default=-inf)
