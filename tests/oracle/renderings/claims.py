"""Claims and symmetries as symconv's, and back."""

import numpy as np

import symconv as sc
from tests.oracle.reference import turns

TURNS = {
    "flip": sc.Flip(),
    "flip_rows": sc.Flip(-2),
    "rot90": sc.Rot90(),
    "rot180": sc.Rot90(2),
    "rot270": sc.Rot90(3),
    "transpose": sc.Transpose(),
    "C4": sc.C4,
    "D4": sc.D4,
    "flips": sc.Group(sc.Flip(-1), sc.Flip(-2)),
    "O": sc.O,
    "Oh": sc.Oh,
}


def render_claim(claim):
    slide = {"shift": sc.Shift, "roll": sc.Roll}.get(claim.symmetry)
    symmetry = slide(*claim.offsets) if slide else TURNS[claim.symmetry]
    if claim.invariance:
        return sc.Invariance(symmetry)
    channels = "any" if claim.any_channels else None
    return sc.Equivariance(symmetry, interior=claim.interior, margin=claim.margin, channels=channels)


def element_of(symmetry, ndim):
    """One of symconv's elements as offsets, or as a matrix."""
    if isinstance(symmetry, sc.Shift | sc.Roll):
        return (0,) * (ndim - len(symmetry.offsets)) + tuple(map(int, symmetry.offsets))
    if isinstance(symmetry, sc.Flip):
        signs = np.ones(ndim, int)
        signs[np.array(symmetry.axis)] = -1
        return np.diag(signs)
    return turns.widened(symmetry.matrix, ndim)
