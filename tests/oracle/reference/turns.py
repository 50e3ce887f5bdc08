"""Flips and turns as signed permutation matrices, acting on the trailing axes of an array."""

from functools import cache

import numpy as np

QUARTER, MIRROR = ((0, -1), (1, 0)), ((-1,),)
GENERATORS = {
    "flip": [MIRROR],
    "flip_rows": [((-1, 0), (0, 1))],
    "rot90": [QUARTER],
    "rot180": [((-1, 0), (0, -1))],
    "rot270": [((0, 1), (-1, 0))],
    "transpose": [((0, 1), (1, 0))],
    "C4": [QUARTER],
    "D4": [QUARTER, MIRROR],
    "flips": [MIRROR, ((-1, 0), (0, 1))],
    "O": [QUARTER, ((0, -1, 0), (1, 0, 0), (0, 0, 1))],
    "Oh": [QUARTER, ((0, -1, 0), (1, 0, 0), (0, 0, 1)), MIRROR],
}
GROUPS = ("C4", "D4", "flips", "O", "Oh")


def rank(name):
    return max(map(len, GENERATORS[name]))


def widened(matrix, ndim):
    """The same turn of the last axes, among ``ndim``."""
    whole = np.eye(ndim, dtype=int)
    whole[-len(matrix) :, -len(matrix) :] = matrix
    return whole


@cache
def closure(name, ndim):
    """The group that ``name`` generates, breadth first from the identity."""
    found = [np.eye(ndim, dtype=int)]
    for element in found:
        for generator in GENERATORS[name]:
            product = widened(generator, ndim) @ element
            if not any(np.array_equal(product, other) for other in found):
                found.append(product)
    return tuple(found)


def claimed(name, ndim):
    return closure(name, ndim)[1 : None if name in GROUPS else 2]


def sources(matrix):
    """For each axis of a turned array, the axis that it shows and the direction."""
    return [(int(np.flatnonzero(row)[0]), int(row.sum())) for row in matrix]


def swaps_axes(name):
    return any(0 in np.diag(generator) for generator in GENERATORS[name])


def turned(array, matrix):
    lead = array.ndim - len(matrix)
    axes, signs = zip(*sources(matrix), strict=True)
    moved = array.transpose(*range(lead), *(lead + axis for axis in axes))
    return moved[(..., *(slice(None, None, sign) for sign in signs))]
