"""A threshold or a tie can turn rounding into a gap of any size. Scaling the scene a little tells that from a fault.

Scaling keeps the zeros, the order and the exact ties of the input, and draws every rounding error afresh.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from symconv.counterexamples.judge.alignment import NothingToCompare
from symconv.counterexamples.judge.arrays import Pair
from symconv.counterexamples.judge.comparison import Mismatch, differences, largest, widest_gap
from symconv.counterexamples.judge.harnesses.harness import InputRejected
from symconv.counterexamples.judge.trial import FailedTrial, Trial

_HURRIED_NUDGES = 4
_FAR_NUDGE = 2.0**-5
_LEAST_NUDGE = 2.0**-16  # also changes the rounding of any float32 inside the model


class Nudging(NamedTuple):
    """How many ``nudges`` a gap has to survive. After the first few, ``go_on`` is asked before each."""

    nudges: int
    go_on: Callable[[], bool]


def survives_nudges(finding: FailedTrial, nudging: Nudging) -> bool:
    """Whether the mismatch stays as it is when the whole scene is scaled by factors close to 1.

    An input may lie right on one of the model's thresholds, so it is enough that all the larger or all the smaller
    scenes agree.
    """
    refusals = 0
    for sign in (1, -1):
        try:
            if _survives(finding, nudging, sign):
                return True
        except (InputRejected, NothingToCompare):
            refusals += 1
    return refusals == 2 or _tests_equality(finding, nudging)


def _step(finding: FailedTrial) -> float:
    return max(math.sqrt(finding.mismatch.eps), math.sqrt(np.finfo(finding.trial.scene.dtype).eps), _LEAST_NUDGE)


def _nudged(finding: FailedTrial, nudging: Nudging, step: float, count: int) -> Iterator[Trial]:
    trial, found = finding
    least = _HURRIED_NUDGES * (1 if found.output.dtype.kind in "fc" else 2) * count / nudging.nudges
    for number, share in enumerate(np.random.default_rng(count).uniform(0.25, 1, count)):
        if number >= least and not nudging.go_on():
            return
        yield trial.with_scene((trial.scene * (1 + step * share)).astype(trial.scene.dtype))


def _survives(finding: FailedTrial, nudging: Nudging, sign: int) -> bool:
    (trial, found), is_unfelt = finding, False
    is_lone = np.count_nonzero(trial.scene) == 1
    for near in _nudged(finding, nudging, sign * _step(finding), nudging.nudges):
        if (other := near.judge()) is None or not _resembles(found, other):
            return False
        is_unfelt = is_unfelt or (not is_lone and _both_close(found.outputs, other.outputs, 0))
    # A model that first rounds its input to a few bits may never have felt the nudge.
    far = _nudged(finding, nudging, sign * _FAR_NUDGE, math.ceil(nudging.nudges / 4))
    return not is_unfelt or all(_stays(found, other) for other in far)


def _both_close(first: Pair, second: Pair, allowed: float) -> bool:
    return all(gap <= allowed for gap in map(widest_gap, first, second))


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


def _tests_equality(finding: FailedTrial, nudging: Nudging) -> bool:
    """Whether the model picks out exact values, as ``x == 1`` does: every nudge gives one and the same other answer.

    That holds even for nudges in the last bit, after which a rounded sum, as in ``blur(x) == 1``, would hit it again.
    """
    trial, found = finding
    scene, random = trial.scene, np.random.default_rng(0)
    bit = np.finfo(scene.dtype).eps * np.where(scene, scene, largest(scene))
    below = np.where(scene - bit / 2 == scene, scene - bit, scene - bit / 2)
    neighbours = scene - 2 * bit, scene - bit, below, scene + bit, scene + 2 * bit
    others = itertools.chain(
        *(_nudged(finding, nudging, sign * _step(finding), nudging.nudges) for sign in (1, -1)),
        (trial.with_scene(random.integers(5, size=scene.shape).choose(neighbours)) for _ in range(nudging.nudges)),
    )
    allowed = 4 * math.sqrt(max(found.eps, _LEAST_NUDGE**2)) * found.scale
    try:
        answers = (other.run().outputs for other in others)
        first = next(answers)
        if min(map(widest_gap, found.outputs, first)) <= allowed:
            return False
        return all(_both_close(answer, first, allowed) for answer in answers)
    except InputRejected:
        return False
