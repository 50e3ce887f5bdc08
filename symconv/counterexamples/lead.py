"""A failing trial, from the moment that it is confirmed until it is a shrunk witness."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from symconv.counterexamples.alignment import NothingToCompare
from symconv.counterexamples.black_box import BlackBox
from symconv.counterexamples.comparison import Mismatch
from symconv.counterexamples.confirmation import check_repeats, is_beyond_rounding
from symconv.counterexamples.shrinking import Shrinker
from symconv.counterexamples.stages import Trial
from symconv.counterexamples.subjects import Rejected
from symconv.counterexamples.tally import Spent

CLEAR = 4e-6  # a gap of this share of the values shows in any plain comparison
_ATTEMPTS, _HEAVY_ATTEMPTS = 4000, 200
_FINAL_NUDGES, _CAREFUL_NUDGES = 32, 4


def confirmed(trial: Trial, found: Mismatch | None, nudges: int, go_on: Callable[[], bool]) -> Mismatch | None:
    """The trial's mismatch, if it repeats on the user's own model and is more than rounding."""
    if (found := found or trial.judge()) is not None and trial.stage.subject.finds_jitter(found.clarity):
        check_repeats(trial)
        found = trial.judge()
    if found is None:
        return None
    if trial.stage.subject.is_heavy:
        nudges = max(nudges // 10, 1) if found.output.dtype.kind in "fc" else nudges // 2
    else:
        check_repeats(trial, (found.output, found.moved_output))
    return found if is_beyond_rounding(trial, found, nudges, go_on) else None


class Lead:
    """``first`` and ``found`` are the trial and its mismatch. ``rough`` runs were enough to see it.

    ``go_on`` is asked before each attempt to shrink it.
    """

    def __init__(self, first: Trial, found: Mismatch, go_on: Callable[[], bool], *, rough: bool) -> None:
        self.first, self.found, self._go_on, self._rough = first, found, go_on, rough
        self.shrinker = Shrinker(first, self._still_fails)
        self.attempts_left = 0

    def _still_fails(self, trial: Trial, nudges: int = 0) -> bool:
        self.attempts_left -= 1
        if self.attempts_left < 0 or not self._go_on():
            raise Spent
        try:
            found = trial.judge(rough=self._rough and not nudges)
        except (Rejected, NothingToCompare):
            return False
        if found is None or found.clarity < min(CLEAR, self.found.clarity / 16):
            return False
        return not nudges or is_beyond_rounding(trial, found, nudges, self._go_on)

    def settle(self, *, shrink_scene: bool) -> tuple[Trial, Mismatch] | None:
        """The shrunk witness, or ``None`` if the failure turns out to be rounding.

        Errors pile up in a large image, where they can tip a threshold nearly every time. In the smallest image that
        still fails they do so only now and then, so that is the one to put to the test.
        """
        self._shrink(shrink_scene)
        if witness := self.best():
            return witness
        # Shrinking may have slipped from a real fault into rounding: start again, and check each step.
        nudges = 1 if self.first.stage.subject.is_heavy else _CAREFUL_NUDGES
        self.shrinker = Shrinker(self.first, partial(self._still_fails, nudges=nudges))
        self._shrink(shrink_scene)
        return self.best()

    def _shrink(self, scene: bool) -> None:
        stage = self.shrinker.best.stage
        self.attempts_left = _HEAVY_ATTEMPTS if stage.subject.is_heavy else _ATTEMPTS
        is_cheap = math.prod(stage.shape) <= 2**16 and not stage.subject.is_heavy
        with suppress(Spent):
            if scene and self.shrinker.best is self.first and (spot := stage.spot(self.found)):
                self.shrinker.aim(spot)
            self.shrinker.shrink(scene=scene, restarts=is_cheap and isinstance(stage.subject, BlackBox))

    def best(self) -> tuple[Trial, Mismatch] | None:
        """The simplest trial so far, if it can be confirmed."""
        trial = _with_whole_weights(self.shrinker.best)
        if self.shrinker.best is self.first and not self.first.weights and not self._go_on():
            return self.first, self.found
        with suppress(Rejected, NothingToCompare):
            if found := confirmed(trial, None, _FINAL_NUDGES, self._go_on):
                return trial, found
        return None


def _with_whole_weights(trial: Trial) -> Trial:
    """The trial with integer arrays for the weights that are whole numbers."""
    whole = {name for name, array in trial.weights.items() if array.dtype.kind == "f" and not (array % 1).any()}
    return trial.but(weights={name: a.astype(int) if name in whole else a for name, a in trial.weights.items()})
