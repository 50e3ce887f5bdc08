"""Tells a fault from rounding that has been blown up past any tolerance. Each way in which that happens has one test.

============================================ ================ ===================================================
A threshold or a tie tips                    ``nudges``       the gap goes when the scene is scaled a little
A cancellation is magnified, as by a log     ``conditioning`` the input's last bits move the output as far
Sums round to the levels of the output       ``levels``       the gap is a level or two, and comes and goes
The input is integers, which cannot be moved ``twins``        the same function on floats has no such gap
============================================ ================ ===================================================

``proved`` has one more test, for a gap in a model whose graph is proved to have none.
"""

from __future__ import annotations

import math

import numpy as np

from symconv.counterexamples.judge.comparison import largest, tolerance
from symconv.counterexamples.judge.harnesses.harness import InputRejected
from symconv.counterexamples.judge.noise import FLOAT32_EPSILON
from symconv.counterexamples.judge.rounding.conditioning import is_ill_conditioned
from symconv.counterexamples.judge.rounding.levels import Dithered, persists_within, under_dither
from symconv.counterexamples.judge.rounding.nudges import Nudging, survives_nudges
from symconv.counterexamples.judge.rounding.twins import float_twin
from symconv.counterexamples.judge.trial import FailedTrial

_OVERFLOWS = 8  # past this input value, an infinite output is put down to overflow


def confirmed(finding: FailedTrial, nudging: Nudging) -> bool:
    """Whether the mismatch repeats on the user's own model, and is more than rounding."""
    trial, found = finding
    if trial.harness.is_heavy:
        nudges = max(nudging.nudges // 10, 1) if found.output.dtype.kind in "fc" else nudging.nudges // 2
        return is_beyond_rounding(finding, nudging._replace(nudges=nudges))
    inputs = trial.experiment.inputs(trial.scene)
    for harness, image, output in zip(trial.experiment.harnesses, inputs, found.outputs, strict=True):
        harness.check_repeats(image, trial.weights, output)
    return is_beyond_rounding(finding, nudging)


def is_beyond_rounding(finding: FailedTrial, nudging: Nudging) -> bool:
    """Whether the gap passes each test that applies to its dtypes."""
    trial, found = finding
    if math.isinf(found.gap) and found.fields and _overflows(finding):
        return False
    if trial.experiment.has_controls:
        return True
    if trial.scene.dtype.kind == "f" and trial.experiment.is_plainly_real(trial.scene, found):
        return not trial.scene.any() or survives_nudges(finding, nudging._replace(nudges=1))
    match under_dither(finding):
        case Dithered.PERSISTS:
            return _is_a_persistent_fault(finding)
        case Dithered.COMES_AND_GOES:
            twin = float_twin(finding)
            return twin is not None and twin.is_finer and _is_a_fault_in_floats(twin.finding, nudging)
    if not trial.scene.any():
        return True
    if trial.scene.dtype.kind in "fc":
        return _is_a_fault_in_floats(finding, nudging)
    twin = float_twin(finding)
    if twin is None:  # only floats could show whether it computes in float32
        is_exact = not trial.harness.is_blind or found.output.dtype.kind in "biu"
        return is_exact or found.clarity > tolerance(FLOAT32_EPSILON, 1)
    return _is_a_fault_in_floats(twin.finding, nudging)


def _is_a_persistent_fault(finding: FailedTrial) -> bool:
    """Rounding too can lean one way every time: beside values that the model clips, or all around a peak."""
    twin = float_twin(finding)
    if twin is None or not twin.is_finer:
        return persists_within(finding, share=0.9)
    # Of two models, one may round down and the other to the nearest.
    return twin.finding is not None or (finding.trial.harness.other is None and persists_within(finding, share=0))


def _is_a_fault_in_floats(finding: FailedTrial | None, nudging: Nudging) -> bool:
    return finding is not None and survives_nudges(finding, nudging) and not is_ill_conditioned(finding)


def _overflows(finding: FailedTrial) -> bool:
    """Whether NumPy reports an overflow or underflow, or large values give an infinite output.

    In half precision an overflow is common, and the next layer makes NaN of it.
    """
    trial, found = finding
    try:
        with np.errstate(over="raise", under="raise"):
            outputs = trial.run().outputs
    except InputRejected:
        return True
    if largest(trial.scene) <= _OVERFLOWS:
        return False
    is_half = found.eps > FLOAT32_EPSILON or any(harness.jitter for harness in trial.experiment.harnesses)
    return is_half or any(np.isinf(output).any() for output in outputs)
