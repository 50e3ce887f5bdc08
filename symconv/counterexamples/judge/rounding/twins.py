"""Integers have no neighbours to try, but the model may take the same values as floats."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from symconv.counterexamples.judge.alignment import NothingToCompare
from symconv.counterexamples.judge.comparison import tolerance, widest_gap
from symconv.counterexamples.judge.harnesses.harness import InputRejected
from symconv.counterexamples.judge.noise import FLOAT32_EPSILON
from symconv.counterexamples.judge.trial import FailedTrial

_TRUNCATION = 2  # how far the passes of an integer filter may lie from the same filter in floats
_TRUNCATIONS = 8  # and those of several filters in a row, where the output has many levels


class Twin(NamedTuple):
    """A trial of integers, repeated in floats with the same outputs.

    ``finding`` is ``None`` if the gap is gone. ``is_finer`` tells that the outputs have become floats too.
    """

    finding: FailedTrial | None
    is_finer: bool


def float_twin(finding: FailedTrial) -> Twin | None:
    """The trial in floats: as it is, as OpenCV takes it, or with the range of 1 that scikit-image gives it."""
    trial, found = finding
    if trial.scene.dtype.kind in "fc":
        return None
    top = 1 if trial.scene.dtype.kind == "b" else np.iinfo(trial.scene.dtype).max
    truncation = _TRUNCATIONS if trial.harness.noise.levels else _TRUNCATION
    for scene in (trial.scene.astype(float), trial.scene.astype(np.float32), trial.scene * (1 / top)):
        with suppress(InputRejected, NothingToCompare):
            twin = trial.with_scene(scene)
            runs = twin.run()
            is_finer = found.output.dtype.kind in "biu" and runs.outputs[0].dtype.kind == "f"
            allowed = truncation if is_finer else tolerance(found.eps, found.scale)
            if max(map(widest_gap, found.outputs, runs.outputs)) <= allowed:
                same = twin.experiment.judge(runs)
                # A gap far below one level is not the one that the integers showed, and filters of integers
                # often have float32 coefficients.
                least = max(1 / 4, min(tolerance(FLOAT32_EPSILON, found.scale), _TRUNCATIONS)) if is_finer else 0
                return Twin(FailedTrial(twin, same) if same and same.gap >= least else None, is_finer)
    return None
