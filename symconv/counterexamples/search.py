"""Finds a counterexample: draw trials, confirm the first that fails, shrink it, and confirm it again."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from symconv.claims.properties import Property
from symconv.claims.symmetries import Symmetry
from symconv.counterexamples.alignment import NothingToCompare, Shape
from symconv.counterexamples.black_box import BlackBox
from symconv.counterexamples.candidates import Candidates
from symconv.counterexamples.comparison import Mismatch
from symconv.counterexamples.confirmation import check_repeats, is_beyond_rounding
from symconv.counterexamples.counterexample import Counterexample
from symconv.counterexamples.engine import as_guest, explore
from symconv.counterexamples.options import SearchOptions, as_image
from symconv.counterexamples.recipes import Recipe, recipes
from symconv.counterexamples.rotation import RotationStage
from symconv.counterexamples.shrinking import Shrinker
from symconv.counterexamples.stages import Trial
from symconv.counterexamples.subjects import Rejected
from symconv.counterexamples.tally import Spent, Tally, error_text
from symconv.counterexamples.witnesses import permutes_channels, with_whole_weights, written_up
from symconv.errors import SymconvError
from symconv.frontends.layers import LayerModel
from symconv.frontends.model import Model
from symconv.reports.progress import progress_bar

_BATCH = 16
_ROUND = 150  # recipes in one run of Hypothesis, which remembers them all
_CLEAR = 4e-6  # a gap of this share of the values shows in any plain comparison
_NUDGES = 24


@dataclass(frozen=True)
class Outcome:
    """What a search found. It is ``empty`` if nothing could be compared.

    ``permutes_channels`` tells that the witness would pass with ``channels="any"``.
    """

    counterexample: Counterexample | None
    reason: str
    empty: bool = False
    permutes_channels: bool = False


def find_counterexample(
    model: Model, claim: Property, shape: Shape | None, options: SearchOptions, suspect: Symmetry | None = None
) -> Outcome:
    """Search for an input on which ``claim`` fails, trying the element ``suspect`` first."""
    with as_guest(), ExitStack() as stack:
        tally = Tally(options)
        candidates = Candidates(model, claim, shape, options, suspect, _example(options, shape), stack)
        return _Search(candidates, options, tally, stack).run()


def _own_images(options: SearchOptions, shape: Shape | None) -> list[np.ndarray]:
    """The user's arrays; one that stacks several of ``shape`` counts as those."""
    arrays = () if options.has_strategy else options.images or ()
    return [image for array in arrays for image in (array if array.shape[1:] == shape else [array])]


def _example(options: SearchOptions, shape: Shape | None) -> np.ndarray | None:
    """The largest of a few of the user's images."""
    images = _own_images(options, shape)[:1]
    if options.has_strategy:
        as_guest.write_nothing()
        explore(options.images, lambda image: bool(images.append(np.asarray(image))), seed=0, examples=8)
    return as_image(max(images, key=np.size)) if images else None


class _Search:
    def __init__(self, candidates: Candidates, options: SearchOptions, tally: Tally, stack: ExitStack) -> None:
        self._candidates, self._options, self._tally = candidates, options, tally
        subject = candidates.subject
        self._is_heavy = subject.is_heavy
        self._screens = subject.is_heavy and not isinstance(subject.model, LayerModel)
        self._nudges = 3 if subject.is_heavy else _NUDGES
        tally.default_examples = 2000 if isinstance(subject, BlackBox) and not options.has_strategy else 400
        self._bar = stack.enter_context(progress_bar(total=tally.examples, unit=" inputs", shown=options.progress))
        self._first: tuple[Trial, Mismatch] | None = None
        self._shrinker: Shrinker | None = None
        self._attempts_left = 0
        self._rough = False

    def run(self) -> Outcome:
        if not isinstance(self._candidates.subject.model, LayerModel):
            with suppress(Rejected, NothingToCompare):
                check_repeats(self._candidates.usual())
        interrupted = False
        try:
            with suppress(Spent):
                self._explore()
            self._shrink(self._still_fails)
        except KeyboardInterrupt:
            if self._first is None:
                raise
            interrupted = True
        if self._first is None:
            return self._nothing_found()
        best = self._first
        with suppress(KeyboardInterrupt):
            best = self._confirm_best() or (None if interrupted else self._shrink_carefully()) or best
        reason = f"A counterexample turned up among {self._tally.tried:,} input{'s' * (self._tally.tried > 1)}."
        permutes = permutes_channels(best[1], best[0]) and permutes_channels(self._first[1], self._first[0])
        return Outcome(written_up(*best), reason, permutes_channels=permutes)

    def _explore(self) -> None:
        candidates, options = self._candidates, self._options
        random, simplest = np.random.default_rng(options.seed), (0,) * len(candidates.counts)
        template: Any = candidates.subject.template
        images = [candidates.own_image(image) for image in _own_images(options, template)]
        turns = range(max(len(candidates.cases), 2 * candidates.has_symbols))
        if self._hunt(partial(candidates.from_image, image, simplest, n, random) for image in images for n in turns):
            return
        strategy = recipes(candidates.counts, template.count(None), options.images if options.has_strategy else None)
        for number in itertools.count():
            seed = options.seed << 32 | number
            explore(strategy, partial(self._recipe_fails, seed), seed=seed, examples=_ROUND)
            if self._first is not None:
                return

    def _recipe_fails(self, seed: int, recipe: Recipe) -> bool:
        if recipe.image is not None and not np.size(recipe.image):
            if self._first is None:
                self._tally.spend()
                self._tally.why_empty = "the strategy draws only empty arrays"
            return False
        batch = self._candidates.batch(recipe, seed, 4 if self._is_heavy else _BATCH)
        if self._shrinker is None:
            if not self._hunt(batch):
                return False
            # Hypothesis simplifies what the pixels cannot: the element, offsets and sizes, or a user's own images.
            simplifies = any(recipe.picks) and self._candidates.has_symbols and not self._is_heavy
            self._attempts_left = 5000 if self._options.has_strategy else 300 * simplifies
            if not self._attempts_left:
                raise Spent
            return True
        for make in batch:
            with suppress(Rejected, NothingToCompare):
                if self._shrinker.attempt(make()):
                    return True
        return False

    def _hunt(self, makers: Iterable[Callable[[], Trial]]) -> bool:
        """Try a batch until one trial fails clearly; a faint failure is kept unless a later one is clearer."""
        tally = self._tally
        for make in makers:
            tally.spend()
            self._bar.update()
            try:
                trial = make()
                found = trial.judge(rough=(rough := self._screens and tally.tried % 8 != 2))
                tally.note_compared(trial.stage.shape)
                if found is not None and (self._first is None or found.clarity > self._first[1].clarity):
                    if confirmed := self._confirmed(trial, None if rough else found, self._nudges):
                        self._first, self._rough = confirmed, rough
                        self._shrinker = Shrinker(trial, self._still_fails)
                    tally.rounded += not confirmed
            except Rejected as rejection:
                tally.rejected += 1
                tally.error = tally.error or rejection.__cause__
            except NothingToCompare as why:
                tally.why_empty = tally.why_empty or str(why)
            if self._first is not None and self._first[1].clarity >= _CLEAR:
                break
        return self._first is not None

    def _confirmed(self, trial: Trial, found: Mismatch | None, nudges: int) -> tuple[Trial, Mismatch] | None:
        """The trial with its mismatch, if that repeats on the user's own model and is more than rounding."""
        if (found := found or trial.judge()) is None:
            return None
        if not self._is_heavy:
            check_repeats(trial, (found.output, found.moved_output))
        is_real = isinstance(trial.stage, RotationStage) or is_beyond_rounding(trial, found, nudges)
        return (trial, found) if is_real else None

    def _still_fails(self, trial: Trial, nudges: int = 0) -> bool:
        assert self._first is not None
        self._attempts_left -= 1
        if self._attempts_left < 0 or self._tally.is_late(shrinking=True):
            raise Spent
        self._bar.update(0)
        try:
            found = trial.judge(rough=self._rough and not nudges)
        except (Rejected, NothingToCompare):
            return False
        if found is None or found.clarity < min(_CLEAR, self._first[1].clarity / 16):
            return False
        return not nudges or is_beyond_rounding(trial, found, nudges)

    def _shrink(self, fails: Callable[[Trial], bool]) -> None:
        if self._shrinker is not None:
            self._bar.set_description("shrinking", refresh=False)
            self._attempts_left = 200 if self._is_heavy else 4000
            self._shrinker = Shrinker(self._shrinker.best, fails)
            is_small = math.prod(self._shrinker.best.stage.shape) <= 2**16 and not self._is_heavy
            restarts = is_small and isinstance(self._candidates.subject, BlackBox)
            with suppress(Spent):
                self._shrinker.shrink(scene=not self._options.has_strategy, restarts=restarts)

    def _confirm_best(self) -> tuple[Trial, Mismatch] | None:
        assert self._first is not None and self._shrinker is not None
        best = with_whole_weights(self._shrinker.best)
        if self._shrinker.best is self._first[0] and not best.weights:
            return self._first
        with suppress(Rejected, NothingToCompare):
            return self._confirmed(best, None, self._nudges // 2)
        return None

    def _shrink_carefully(self) -> tuple[Trial, Mismatch] | None:
        """Shrinking slipped from the fault into rounding, so start again and check each step."""
        assert self._first is not None
        fails = partial(self._still_fails, nudges=self._nudges // 3)
        self._shrinker = Shrinker(self._first[0], fails)
        self._shrink(fails)
        return self._confirm_best()

    def _nothing_found(self) -> Outcome:
        tally, subject = self._tally, self._candidates.subject
        if not tally.compared and tally.error is not None and not tally.why_empty:
            if isinstance(tally.error, SymconvError):
                raise tally.error
            raise SymconvError(
                f"the model failed on all {tally.rejected:,} inputs of dtype {subject.domain.dtype}, the first with "
                f"{error_text(tally.error)}. If it needs certain inputs, say which with shape=, dtype=, ndim=, "
                "bounds= or images=, and name the spatial axes of channels-last data with axes=."
            ) from tally.error
        return Outcome(None, tally.describe(f"{subject.domain.dtype} inputs"), empty=not tally.compared)
