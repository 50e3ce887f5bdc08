"""Recheck a counterexample in the reference's own evaluation."""

from itertools import product

import numpy as np

from tests.oracle.reference import geometry, turns
from tests.oracle.reference.evaluation import box_of, moved_box
from tests.oracle.reference.placing import place
from tests.oracle.reference.truth import Plane, Readings, Reference, finite_readings, moved_images, shifted, truth
from tests.oracle.reference.weights import witness_weights
from tests.oracle.renderings import images_in
from tests.oracle.renderings.claims import element_of

THOROUGH = 25  # rounds of brute force before a claim that was not proved is called true


def is_claimed(claim, element):
    if claim.slides:
        return claim.offsets in ((), element)
    return any(np.array_equal(element, g) for g in turns.claimed(claim.symmetry, len(element)))


def is_moved(claim, element, x, moved):
    kept, expected = moved_images(claim, element, x, np.random.default_rng(0))
    if claim.symmetry == "shift" and not claim.invariance:
        overlap = shifted(np.ones(x.shape[2:], bool), element)
        return x.shape == moved.shape and np.array_equal(moved[:, :, overlap], expected[:, :, overlap])
    return np.array_equal(kept, x) and np.array_equal(moved, expected)


def breaks_on_plane(case, element, x, weights):
    """A witness does not say where it lies on the grid, so each place in a period is tried."""
    plane = Plane(case)
    corners = list(product(*map(range, plane.periods)))
    if any(geometry.reads_position(plane.trunk, axis) for axis in plane.axes):  # no period: try around the origin too
        corners += [tuple(c - n // 2 for c, n in zip(corner, x.shape[2:], strict=True)) for corner in corners]
    for corner in corners:
        box = moved_box(box_of(x.shape[2:]), corner)
        readings = plane.readings(case.claim, element, x, box, plane.seeing(box), weights)
        if not readings.agree(case.claim):
            return True
        if not case.claim.slides and not all(Readings([pair]).agree(case.claim) for pair in readings.pairs):
            return truth(case, THOROUGH) == "false"  # about some centres only, so the others need other images
    # Upsampled branches with different centres leave open which is meant, and a witness is about one centre.
    ambiguous = geometry.upsamples(plane.trunk) and any(len(geometry.centres(plane.trunk, a)) > 1 for a in plane.axes)
    return ambiguous and not case.claim.slides and truth(case, THOROUGH) == "false"


def differs_though_tiny(readings, witness):
    """Outputs far below 1 differ by less than the tolerance. It is no rounding if the reference finds that very gap."""
    gap = abs(witness.actual - witness.expected)
    return all(
        gap > max(1e-6 * abs(actual).max(), 1e-15) and np.isclose(abs(actual - expected), gap, 1e-2, 0).any()
        for actual, expected in readings.pairs
    )


def witness_fault(case, witness):
    """What is wrong with the witness, if anything."""
    claim, element = case.claim, element_of(witness.symmetry, case.ndim)
    x, moved = images_in(case, witness.image), images_in(case, witness.moved)
    weights = witness_weights(place(case), witness.weights)
    if not is_claimed(claim, element):
        return f"{witness.symmetry} is not claimed"
    if case.infinite:
        return None if breaks_on_plane(case, element, x, weights) else "it breaks nothing on the infinite grid"
    shapes = (
        [case.sides] if claim.slides else [tuple(abs(g) @ case.sides) for g in turns.closure(claim.symmetry, case.ndim)]
    )
    if x.shape[2:] not in shapes:
        return f"it has the sides {x.shape[2:]}"
    if not is_moved(claim, element, x, moved):
        return "`moved` is not the image after the symmetry"
    readings = finite_readings(Reference(case, weights), claim, element, x, moved)
    is_broken = not readings.empty and (not readings.agree(claim) or differs_though_tiny(readings, witness))
    return None if is_broken else "it breaks nothing"
