"""Integers have no neighbours to try, but the model may take the same values as floats."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from symconv.counterexamples.judge.alignment import Inconclusive
from symconv.counterexamples.judge.comparison import Mismatch, as_inexact, largest, tolerance, widest_gap
from symconv.counterexamples.judge.noise import FLOAT32_EPSILON
from symconv.counterexamples.judge.trial import FailedTrial

_TRUNCATION = 2  # how far the passes of an integer filter may lie from the same filter in floats
_TRUNCATIONS = 8  # and those of several filters in a row, where the output has many levels
_NEARLY = 1 / 8  # of the output: how far a function of such a filter may, on an ordinary input


class Twin(NamedTuple):
    """A trial of integers, repeated in floats with the same outputs but for truncation.

    ``finding`` is ``None`` if the gap is gone. ``is_finer`` tells that the floats are not truncated.
    """

    finding: FailedTrial | None
    is_finer: bool


class _Floats(NamedTuple):
    """A way to give integers as floats of ``dtype``, in which 1 stands for ``unit``."""

    dtype: type[np.floating]
    unit: int = 1

    def of(self, array: np.ndarray) -> np.ndarray:
        return (array * (1 / self.unit)).astype(self.dtype)


def float_twin(finding: FailedTrial) -> Twin | None:
    """The trial in floats: as it is, as OpenCV takes it, or with the range of 1 that scikit-image gives it."""
    dtype = finding.trial.scene.dtype
    if dtype.kind in "fc":
        return None
    ways = (
        _Floats(np.float64),
        _Floats(np.float32),
        _Floats(np.float64, 1 if dtype.kind == "b" else np.iinfo(dtype).max),
    )
    for twin_of in (_alike_on_the_scene, _alike_on_noise):
        for floats in ways:
            with suppress(Inconclusive):
                if (twin := twin_of(finding, floats)) is not None:
                    return twin
    return None


def _alike_on_the_scene(finding: FailedTrial, floats: _Floats) -> Twin | None:
    trial, found = finding
    twin = trial.with_scene(floats.of(trial.scene))
    runs = twin.run()
    is_finer = found.output.dtype.kind in "biu" and runs.outputs[0].dtype.kind == "f"
    truncation = _TRUNCATIONS if trial.harness.noise.levels else _TRUNCATION
    allowed = truncation if is_finer else tolerance(found.eps, found.scale)
    if max(map(widest_gap, found.outputs, runs.outputs)) > allowed:
        return None
    least = _least_gap(found, level=1) if is_finer else 0
    same = twin.experiment.judge(runs)
    return Twin(FailedTrial(twin, same) if same and same.gap >= least else None, is_finer)


def _alike_on_noise(finding: FailedTrial, floats: _Floats) -> Twin | None:
    """Among small numbers, a logarithm or a stretch makes much of one truncation. On noise it does not.

    The noise reaches past the scene's values, so that an overflow of the integers shows on it.
    """
    (trial, found), harness = finding, finding.trial.harness
    amplitude = min(max(harness.domain.amplitudes[0], 2 * largest(trial.scene)), harness.domain.room)
    image = harness.domain.scaled(np.random.default_rng(0).random(harness.usual_shape), amplitude)
    whole, fine = (as_inexact(harness.run(own, trial.weights)) for own in (image, floats.of(image)))
    unit = min((1, floats.unit), key=lambda unit: widest_gap(whole, fine * unit))
    if not 0 < widest_gap(whole, fine * unit) <= _NEARLY * largest(whole):
        return None
    twin = trial.with_scene(floats.of(trial.scene))
    same = twin.judge()
    is_the_same = same is not None and unit * same.gap >= _least_gap(found, level=found.gap)
    return Twin(FailedTrial(twin, same) if same and is_the_same else None, is_finer=True)


def _least_gap(found: Mismatch, level: float) -> float:
    """One far below a ``level`` is not the gap that the integers showed, nor is one from float32 coefficients."""
    return max(level / 4, min(tolerance(FLOAT32_EPSILON, found.scale), _TRUNCATIONS))
