"""Tells a real fault from randomness, and from rounding that a threshold, a tie or a cancellation has blown up."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from symconv.counterexamples.alignment import NothingToCompare
from symconv.counterexamples.comparison import Mismatch, differences, largest, tolerance
from symconv.counterexamples.rotation import RotationStage
from symconv.counterexamples.stages import Trial
from symconv.counterexamples.subjects import Rejected, output_of
from symconv.errors import SymconvError

Nudged = Callable[..., Iterator[Trial]]

_HURRIED_NUDGES = 4
_FAR_NUDGE = 2.0**-5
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


def is_beyond_rounding(trial: Trial, found: Mismatch, nudges: int, go_on: Callable[[], bool]) -> bool:
    """Whether the mismatch stays as it is when the whole scene is scaled, ``nudges`` times, by factors close to 1.

    Scaling keeps the zeros, the order and the exact ties of the input, and draws every rounding error afresh. An input
    may lie right on one of the model's thresholds, so it is enough that all the larger or all the smaller scenes agree.
    After the first few factors, ``go_on`` is asked before each.
    """
    if math.isinf(found.gap) and found.fields and _overflows(trial, found):
        return False
    if not trial.scene.any() or isinstance(trial.stage, RotationStage):  # whose controls have covered rounding
        return True
    least = _HURRIED_NUDGES * (1 if found.output.dtype.kind in "fc" else 2)

    def nudged(trial: Trial, step: float, count: int = nudges) -> Iterator[Trial]:
        for number, share in enumerate(np.random.default_rng(count).uniform(0.25, 1, count)):
            if number >= least * count / nudges and not go_on():
                return
            yield trial.but(scene=(trial.scene * (1 + step * share)).astype(trial.scene.dtype))

    if trial.scene.dtype.kind in "fc":
        return _survives(trial, found, nudged, nudges)
    # Integers have no neighbours to try, but the model may take the same values as floats.
    for twin in _twins(trial):
        with suppress(Rejected, NothingToCompare):
            outputs = _outputs(twin)
            truncates = found.output.dtype.kind in "biu" and outputs[0].dtype.kind == "f"
            if _same_outputs(found, outputs, _TRUNCATION if truncates else tolerance(found.eps, found.scale)):
                same = trial.stage.compare(outputs, twin.scene)
                return same is not None and _survives(twin, same, nudged, nudges)
    return True


def _twins(trial: Trial) -> list[Trial]:
    """The trial in floats: as it is, as OpenCV takes it, and with the range of 1 that scikit-image gives it."""
    scene = trial.scene
    top = 1 if scene.dtype.kind == "b" else np.iinfo(scene.dtype).max
    return [trial.but(scene=twin) for twin in (scene.astype(float), scene.astype(np.float32), scene * (1 / top))]


def _overflows(trial: Trial, found: Mismatch) -> bool:
    """Whether NumPy reports an overflow or underflow, or large values give an infinite output."""
    try:
        with np.errstate(over="raise", under="raise"):
            outputs = _outputs(trial)
    except Rejected:
        return True
    return largest(trial.scene) > _OVERFLOWS and any(np.isinf(output).any() for output in outputs)


def _step(trial: Trial, found: Mismatch) -> float:
    return max(math.sqrt(found.eps), math.sqrt(np.finfo(trial.scene.dtype).eps), _LEAST_NUDGE)


def _survives(trial: Trial, found: Mismatch, nudged: Nudged, nudges: int) -> bool:
    refusals = 0

    def survives(sign: int) -> bool:
        is_unfelt = False
        for near in nudged(trial, sign * _step(trial, found)):
            if (other := near.judge()) is None or not _resembles(found, other):
                return False
            is_unfelt = is_unfelt or _same_outputs(found, (other.output, other.moved_output), 0)
        # A model that first rounds its input to a few bits may never have felt the nudge.
        far = nudged(trial, sign * _FAR_NUDGE, math.ceil(nudges / 4))
        return np.count_nonzero(trial.scene) == 1 or not is_unfelt or all(_stays(found, other) for other in far)

    for sign in (1, -1):
        try:
            if survives(sign):
                return True
        except (Rejected, NothingToCompare):
            refusals += 1
    return refusals == 2 or _tests_equality(trial, found, nudged, nudges)


def _stays(found: Mismatch, trial: Trial) -> bool:
    """Whether ``trial`` still fails where the widest gap was."""
    if (other := trial.judge()) is None:
        return False
    if not found.fields or not other.fields or found.fields[0].shape != other.fields[0].shape:
        return True
    return bool(abs(other.fields[0][found.position]) >= min(found.gap, found.scale or 1) / 4)


def _resembles(found: Mismatch, other: Mismatch) -> bool:
    if (other.output.shape, other.moved_output.shape) != (found.output.shape, found.moved_output.shape):
        return False
    for field, nudged in zip(found.fields, other.fields, strict=True):
        gaps = np.abs(field)
        notable = min(gaps.max(), found.scale or 1) / 4
        if np.count_nonzero(np.abs(differences(field, nudged)) > notable) > np.count_nonzero(gaps > notable) / 10:
            return False
    return True


def _tests_equality(trial: Trial, found: Mismatch, nudged: Nudged, nudges: int) -> bool:
    """Whether the model picks out exact values, as ``x == 1`` does: every nudge gives one and the same other answer.

    That holds even for nudges in the last bit, after which a rounded sum, as in ``blur(x) == 1``, would hit it again.
    """
    scene, random = trial.scene, np.random.default_rng(0)
    bit = np.finfo(scene.dtype).eps * np.where(scene, scene, largest(scene))
    below = np.where(scene - bit / 2 == scene, scene - bit, scene - bit / 2)
    neighbours = scene - 2 * bit, scene - bit, below, scene + bit, scene + 2 * bit
    others = itertools.chain(
        *(nudged(trial, sign * _step(trial, found)) for sign in (1, -1)),
        (trial.but(scene=random.integers(5, size=scene.shape).choose(neighbours)) for _ in range(nudges)),
    )
    allowed = 4 * math.sqrt(max(found.eps, _LEAST_NUDGE**2)) * found.scale
    try:
        answers = map(_outputs, others)
        first = next(answers)
        if _close(found.output, first[0], allowed) or _close(found.moved_output, first[1], allowed):
            return False
        return all(_close(a, first[0], allowed) and _close(b, first[1], allowed) for a, b in answers)
    except Rejected:
        return False
