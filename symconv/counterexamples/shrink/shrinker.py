"""Keeps the simplest trial that still fails, and confirms it in the end."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from symconv.counterexamples.judge.alignment import Inconclusive
from symconv.counterexamples.judge.rounding import confirmed, is_beyond_rounding
from symconv.counterexamples.judge.rounding.nudges import Nudging
from symconv.counterexamples.judge.trial import FailedTrial, Trial
from symconv.counterexamples.shrink import passes

CLEAR = 4e-6  # a gap of this share of the values shows in any plain comparison
_ATTEMPTS, _HEAVY_ATTEMPTS = 4000, 200
_FINAL_NUDGES, _CAREFUL_NUDGES = 32, 4  # a tie that rounding tips survives each one about half of the time


class Spent(Exception):
    """The attempts or the time to shrink are used up."""


class Shrinker:
    """Shrinks the confirmed finding ``first``. ``best`` is always the simplest trial so far that fails.

    ``rough`` runs were enough to see the failure. ``go_on`` is asked before each attempt.
    """

    def __init__(self, first: FailedTrial, go_on: Callable[[], bool], *, rough: bool) -> None:
        self.first, self.best, self.attempts_left = first, first.trial, 0
        self._go_on, self._rough = go_on, rough
        self._nudges = 0  # that each attempt has to survive

    def attempt(self, trial: Trial) -> bool:
        """Whether ``trial`` fails too, in which case it becomes the best."""
        self.attempts_left -= 1
        if self.attempts_left < 0 or not self._go_on():
            raise Spent
        try:
            found = trial.judge(rough=self._rough and not self._nudges)
        except Inconclusive:
            return False
        if found is None or found.clarity < min(CLEAR, self.first.mismatch.clarity / 16):
            return False
        if self._nudges and not is_beyond_rounding(FailedTrial(trial, found), Nudging(self._nudges, self._go_on)):
            return False
        self.best = trial
        return True

    def shrunk(self, *, scene: bool = True) -> FailedTrial | None:
        """The finding with its weights and its ``scene`` shrunk, or ``None`` if it turns out to be rounding.

        Errors pile up in a large image, where they can tip a threshold nearly every time. In the smallest image that
        still fails they do so only now and then, so that is the one to put to the test.
        """
        self._shrink(scene)
        if finding := self.confirmed_best():
            return finding
        # Shrinking may have slipped from a real fault into rounding: start again, and check each step.
        self.best, self._nudges = self.first.trial, 1 if self.best.harness.is_heavy else _CAREFUL_NUDGES
        self._shrink(scene)
        return self.confirmed_best()

    def _shrink(self, scene: bool) -> None:
        harness, experiment = self.best.harness, self.best.experiment
        self.attempts_left = _HEAVY_ATTEMPTS if harness.is_heavy else _ATTEMPTS
        is_cheap = math.prod(experiment.shape) <= 2**16 and not harness.is_heavy
        with suppress(Spent):
            if scene and self.best is self.first.trial and (spot := experiment.spot(self.first.mismatch)):
                passes.aim(self, spot)
            passes.descend(self, scene=scene)
            if scene and is_cheap and harness.is_blind and passes.restart(self):
                passes.descend(self, scene=scene)

    def confirmed_best(self) -> FailedTrial | None:
        if self.best is self.first.trial and not self.best.weights and not self._go_on():
            return self.first
        trial = replace(self.best, weights={name: _as_integers(array) for name, array in self.best.weights.items()})
        with suppress(Inconclusive):
            if (found := trial.judge()) and confirmed(FailedTrial(trial, found), Nudging(_FINAL_NUDGES, self._go_on)):
                return FailedTrial(trial, found)
        return None


def _as_integers(array: np.ndarray) -> np.ndarray:
    """Weights as an array of integers, if they are whole numbers. The zeros of a large one stay untouched."""
    marked = np.flatnonzero(array != 0)
    if array.dtype.kind != "f" or (array.flat[marked] % 1).any():
        return array
    whole = np.zeros(array.shape, int)
    whole.flat[marked] = array.flat[marked]
    return whole
