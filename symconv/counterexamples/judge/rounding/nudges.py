"""A threshold or a tie can turn rounding into a gap of any size. Scaling the scene a little tells that from a fault.

Scaling keeps the zeros, the order and the exact ties of the input, and draws every rounding error afresh.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from symconv.counterexamples.judge.alignment import Inconclusive
from symconv.counterexamples.judge.comparison import Mismatch, differences, largest, widest_gap
from symconv.counterexamples.judge.harnesses.harness import InputRejected
from symconv.counterexamples.judge.trial import FailedTrial, Trial

_HURRIED_NUDGES = 4  # that are made however late it is
_FAR_NUDGE = 2.0**-5  # some units of bfloat16 or of a byte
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
        except Inconclusive:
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
    is_lone, notable = np.count_nonzero(trial.scene) == 1, _notable(found)
    for near in _nudged(finding, nudging, sign * _step(finding), nudging.nudges):
        runs = near.run()
        moves = list(map(widest_gap, found.outputs, runs.outputs))
        if sum(moves) > notable and not _resembles(found, near.experiment.judge(runs)):
            return False
        # One model rounds a lone pixel alike in both runs. Of two models, either may be the coarse one.
        is_unfelt |= not all(moves) if trial.harness.other else not (is_lone or any(moves))
    if not is_unfelt:
        return True
    # A model that first rounds its input to a few bits may never have felt the nudge.
    far = _nudged(finding, nudging, sign * _FAR_NUDGE, math.ceil(nudging.nudges / 4))
    if any(harness.jitter for harness in trial.experiment.harnesses):
        far = map(partial(_with_noise, np.random.default_rng(0)), far)
    return all(_stays(found, other) for other in far)


def _with_noise(random: np.random.Generator, trial: Trial) -> Trial:
    """In half precision the response to a blank ground rounds too, and no scaling draws that afresh."""
    domain = trial.harness.domain
    noise = _FAR_NUDGE * domain.amplitudes[0] * random.random(trial.scene.shape)
    return trial.with_scene(np.minimum(trial.scene + noise, domain.high).astype(trial.scene.dtype))


def _notable(found: Mismatch) -> float:
    """The change of an output that bears on the gap."""
    return min(found.gap, found.scale or 1) / 4


def _stays(found: Mismatch, trial: Trial) -> bool:
    """Whether ``trial`` still fails where the widest gap was, and in the same direction."""
    if (other := trial.judge()) is None:
        return False
    if not found.fields or not other.fields or found.fields[0].shape != other.fields[0].shape:
        return True
    was, now = found.fields[0][found.position], other.fields[0][found.position]
    return bool(abs(now) >= _notable(found) and np.real(now * np.conj(was)) > 0)


def _resembles(found: Mismatch, other: Mismatch | None) -> bool:
    if other is None or (other.output.shape, other.moved_output.shape) != (
        found.output.shape,
        found.moved_output.shape,
    ):
        return False
    notable = _notable(found)
    return all(
        np.count_nonzero(np.abs(differences(field, nudged)) > notable) <= np.count_nonzero(np.abs(field) > notable) / 10
        for field, nudged in zip(found.fields, other.fields, strict=True)
    )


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
        return all(max(map(widest_gap, answer, first)) <= allowed for answer in answers)
    except InputRejected:
        return False
