"""Where terms cancel, what is left is rounding, and a logarithm, a root or a division makes it large."""

from __future__ import annotations

import numpy as np

from symconv.counterexamples.judge.alignment import Inconclusive
from symconv.counterexamples.judge.comparison import differences
from symconv.counterexamples.judge.trial import FailedTrial

_ULPS = 32
_FURTHER = 256
_PATTERNS = 3


def is_ill_conditioned(finding: FailedTrial) -> bool:
    """Whether the last bits of the input move the output, at the widest gap, by about as much as that gap.

    They do at a tie too, which is a fault. But there the output jumps, and stays put when the same change of the input
    is made larger.
    """
    trial, found = finding
    if (position := found.position) is None or found.moved_output.dtype.kind not in "fc":
        return False
    step = _ULPS * max(found.eps, float(np.finfo(trial.scene.dtype).eps))
    if step * _FURTHER > 0.01:  # half precision has no bits to spare
        return False
    notable, random = min(found.gap, found.scale or 1), np.random.default_rng(0)

    def output_for(scene: np.ndarray) -> np.ndarray:
        output = trial.experiment.harnesses[1].run(trial.experiment.inputs(scene)[1], trial.weights)
        return np.asarray(output[position] if output.shape == found.moved_output.shape else np.nan)

    try:
        for _ in range(1 if trial.harness.is_heavy else _PATTERNS):
            scene = (trial.scene * (1 + step * random.uniform(-1, 1, trial.scene.shape))).astype(trial.scene.dtype)
            near = output_for(scene)
            if abs(differences(near, np.asarray(found.moved_output[position]))) >= notable / 4:
                further = output_for(trial.scene + _FURTHER * (scene - trial.scene))
                if abs(differences(further, near)) >= notable / 16:
                    return True
    except Inconclusive:
        pass
    return False
