"""An output with many levels, such as a uint8 blur, is off by a level or two wherever its sums happen to round."""

from __future__ import annotations

from enum import Enum, auto

import numpy as np

from symconv.counterexamples.judge.alignment import Inconclusive
from symconv.counterexamples.judge.comparison import as_inexact
from symconv.counterexamples.judge.noise import Levels
from symconv.counterexamples.judge.trial import FailedTrial, Trial

_MOST_STEPS = 2.5  # the widest gap that rounding to levels opens
_MOST_DITHERED_STEPS = 4.5  # and on the rare input among so many
_DITHERS = 32
_DITHER = 0.1  # of the inputs' range


class Dithered(Enum):
    """What becomes of a gap when noise of some levels is added to the scene, which draws all rounding afresh."""

    PERSISTS = auto()  # some position is off in the same direction every time
    COMES_AND_GOES = auto()  # none is
    TOO_WIDE = auto()  # it is or gets wider than rounding to levels can explain


def under_dither(finding: FailedTrial) -> Dithered:
    trial, found = finding
    levels = _levels(trial)
    if levels is None or found.gap > _MOST_STEPS * levels.step:
        return Dithered.TOO_WIDE
    signs, random = np.sign(found.fields), np.random.default_rng(0)
    lowest, highest = np.array([np.inf]), np.array([-np.inf])
    for _ in range(_DITHERS):
        try:
            other = _dithered(trial, levels, random).judge()
        except Inconclusive:
            return Dithered.TOO_WIDE
        if other is None:
            return Dithered.COMES_AND_GOES
        if other.gap > _MOST_DITHERED_STEPS * levels.step or np.shape(other.fields) != signs.shape:
            return Dithered.TOO_WIDE
        signs = np.where(np.sign(other.fields) == signs, signs, 0)
        if not all(each.any() for each in signs):
            return Dithered.COMES_AND_GOES
        lowest, highest = np.minimum(lowest, other.moved_output), np.maximum(highest, other.moved_output)
    # Where the model clips its input first, the noise never reaches the sums, and they round as they did.
    is_felt = highest - lowest > _MOST_STEPS * levels.step
    return Dithered.PERSISTS if all((each * is_felt).any() for each in signs) else Dithered.COMES_AND_GOES


def persists_within(finding: FailedTrial, share: float) -> bool:
    """Whether a gap that persists still does with the scene clipped to a ``share`` of the levels' reach."""
    (trial, found), levels = finding, _levels(finding.trial)
    assert levels is not None
    domain = trial.harness.domain
    scene = domain.cast(np.clip(as_inexact(trial.scene), domain.blank, domain.blank + share * levels.reach))
    if np.array_equal(scene, trial.scene):
        return True
    return under_dither(FailedTrial(trial.with_scene(scene), found)) is not Dithered.COMES_AND_GOES


def _levels(trial: Trial) -> Levels | None:
    """The coarser of those of the two runs."""
    return max(filter(None, (harness.noise.levels for harness in trial.experiment.harnesses)), default=None)


def _dithered(trial: Trial, levels: Levels, random: np.random.Generator) -> Trial:
    """Every pixel rises by its own amount, or falls where it has no room. Their mean varies too, for wide blurs."""
    domain, scene = trial.harness.domain, as_inexact(trial.scene)
    noise = random.random(scene.shape) * random.uniform(0.3, 1) * _DITHER * levels.reach
    return trial.with_scene(domain.cast(np.where(scene + noise > domain.high, scene - noise, scene + noise)))
