"""Tells a real fault from randomness, and from rounding that a threshold, a tie or a cancellation has blown up."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from symconv.counterexamples.alignment import NothingToCompare
from symconv.counterexamples.comparison import Mismatch, differences, largest, tolerance
from symconv.counterexamples.rotation import RotationStage
from symconv.counterexamples.stages import Trial
from symconv.counterexamples.subjects import Rejected, output_of
from symconv.errors import SymconvError

_LEAST_NUDGE = 2.0**-16  # also changes the rounding of any float32 inside the model
_OVERFLOWS = 8  # past this input value, an infinite output is put down to overflow
_TRUNCATION = 2  # how far the passes of an integer filter may lie from the same filter in floats


def check_repeats(trial: Trial, known: tuple[np.ndarray, ...] | None = None) -> np.ndarray:
    """Run the user's own model again, and raise unless it repeats the ``known`` outputs for the frames, or itself."""
    subject, frames = trial.stage.subject, trial.stage.frames(trial.scene)
    try:
        model = subject.runnable(trial.weights)
    except SymconvError as error:
        raise Rejected from error
    for image, first in zip(frames, known or [output_of(model, frames[0])], strict=False):
        again = output_of(model, image)
        if not _close(again, first, tolerance(subject.epsilon(image, first), largest(image, first))):
            raise SymconvError(
                "the model is not deterministic: it gave two different outputs for the same input, so no claim about "
                "it can be judged. Seed its random numbers inside the function, or switch off what is random."
            )
    return again


def _close(first: np.ndarray, second: np.ndarray, allowed: float) -> bool:
    return first.shape == second.shape and bool(np.abs(differences(first, second)).max(initial=0) <= allowed)


def _same_outputs(first: Mismatch, outputs: tuple[np.ndarray, np.ndarray], allowed: float) -> bool:
    return _close(first.output, outputs[0], allowed) and _close(first.moved_output, outputs[1], allowed)


def _outputs(trial: Trial) -> tuple[np.ndarray, np.ndarray]:
    image, moved = trial.stage.frames(trial.scene)
    return trial.stage.subject.run(image, trial.weights), trial.stage.subject.run(moved, trial.weights)


def is_beyond_rounding(trial: Trial, found: Mismatch, nudges: int) -> bool:
    """Whether the mismatch stays as it is when the whole scene is scaled, ``nudges`` times, by factors close to 1.

    Scaling keeps the zeros, the order and the exact ties of the input, and draws every rounding error afresh. An input
    may lie right on one of the model's thresholds, so it is enough that all the larger or all the smaller scenes agree.
    """
    if math.isinf(found.gap) and largest(trial.scene) > _OVERFLOWS and _has_infinity(found):
        return False
    if not trial.scene.any() or isinstance(trial.stage, RotationStage):  # whose controls have covered rounding
        return True
    if trial.scene.dtype.kind in "fc":
        return _survives(trial, found, nudges)
    # Integers have no neighbours to try, but the model may take the same values as floats.
    twin = trial.but(scene=trial.scene.astype(float))
    try:
        outputs = _outputs(twin)
        twin_found = trial.stage.compare(outputs, twin.scene)
    except (Rejected, NothingToCompare):
        return True
    truncates = found.output.dtype.kind in "biu" and outputs[0].dtype.kind == "f"
    if not _same_outputs(found, outputs, _TRUNCATION if truncates else tolerance(found.eps, found.scale)):
        return True
    return twin_found is not None and (_survives(twin, twin_found, nudges) or _tests_equality(twin, twin_found, nudges))


def _has_infinity(found: Mismatch) -> bool:
    return bool(found.fields) and bool(np.isinf(found.output).any() or np.isinf(found.moved_output).any())


def _nudged(trial: Trial, eps: float, direction: int, count: int) -> Iterator[Trial]:
    size = max(math.sqrt(eps), math.sqrt(np.finfo(trial.scene.dtype).eps), _LEAST_NUDGE)
    factors = 1 + direction * size * np.random.default_rng(count).uniform(0.5, 1, count)
    return (trial.but(scene=(trial.scene * factor).astype(trial.scene.dtype)) for factor in factors)


def _survives(trial: Trial, found: Mismatch, nudges: int) -> bool:
    refusals = 0
    for direction in (1, -1):
        try:
            if all(_resembles(found, other.judge()) for other in _nudged(trial, found.eps, direction, nudges)):
                return True
        except (Rejected, NothingToCompare):
            refusals += 1
    return refusals == 2 or (np.count_nonzero(trial.scene) == 1 and _tests_equality(trial, found, nudges))


def _resembles(found: Mismatch, other: Mismatch | None) -> bool:
    if other is None or (other.output.shape, other.moved_output.shape) != (
        found.output.shape,
        found.moved_output.shape,
    ):
        return False
    for field, nudged in zip(found.fields, other.fields, strict=True):
        gaps = np.abs(field)
        notable = min(gaps.max(), found.scale or 1) / 4
        if np.count_nonzero(np.abs(differences(field, nudged)) > notable) > np.count_nonzero(gaps > notable) / 10:
            return False
    return True


def _tests_equality(trial: Trial, found: Mismatch, nudges: int) -> bool:
    """Whether the model picks out exact values, as ``x == 1`` does: every nudge gives one and the same other answer."""
    allowed = 4 * math.sqrt(max(found.eps, _LEAST_NUDGE**2)) * found.scale
    try:
        answers = (_outputs(other) for direction in (1, -1) for other in _nudged(trial, found.eps, direction, nudges))
        first = next(answers)
        if _close(found.output, first[0], allowed) or _close(found.moved_output, first[1], allowed):
            return False
        return all(_close(a, first[0], allowed) and _close(b, first[1], allowed) for a, b in answers)
    except Rejected:
        return False
