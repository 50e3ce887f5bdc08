"""Finds a counterexample: draw trials, confirm the first that fails, shrink it, and confirm it again."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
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
from symconv.counterexamples.confirmation import check_repeats
from symconv.counterexamples.counterexample import Counterexample
from symconv.counterexamples.engine import as_guest, explore
from symconv.counterexamples.lead import CLEAR, Lead, confirmed
from symconv.counterexamples.options import SearchOptions, as_image
from symconv.counterexamples.recipes import Recipe, recipes
from symconv.counterexamples.stages import Trial
from symconv.counterexamples.subjects import Rejected
from symconv.counterexamples.tally import Spent, Tally, error_text
from symconv.counterexamples.witnesses import permutes_channels, written_up
from symconv.errors import SymconvError
from symconv.frontends.layers import LayerModel
from symconv.frontends.model import Model
from symconv.progress import progress_bar

_EXAMPLES, _BLIND_EXAMPLES = 400, 2000  # a fault in a function may hide at one size or value; one in layers seldom does
_BATCH, _HEAVY_BATCH = 16, 4
_ROUND = 150  # recipes in one run of Hypothesis, which remembers them all
_NUDGES = 12
_MOST_FALSE_LEADS = 6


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
        candidates = Candidates(model, claim, shape, options, suspect, _example(options, shape), stack)
        return _Search(candidates, options, stack).run()


def _own_images(options: SearchOptions, shape: Shape | None) -> list[np.ndarray]:
    """The user's arrays; one that stacks several of ``shape`` counts as those."""
    arrays = () if options.has_strategy else options.images or ()
    return [image for array in arrays for image in (array if array.shape[1:] == shape else [array])]


def _example(options: SearchOptions, shape: Shape | None) -> np.ndarray | None:
    """The largest of a few of the user's images."""
    images = _own_images(options, shape)[:1]
    if options.has_strategy:

        def keep(image: Any) -> bool:
            images.extend([np.asarray(image)] if np.size(image) else [])
            return False

        as_guest.write_nothing()
        explore(options.images, keep, seed=0, examples=8)
    return as_image(max(images, key=np.size)) if images else None


class _Search:
    def __init__(self, candidates: Candidates, options: SearchOptions, stack: ExitStack) -> None:
        self._candidates, self._options = candidates, options
        subject = candidates.subject
        self._screens = subject.is_heavy and not isinstance(subject.model, LayerModel)
        is_blind = isinstance(subject, BlackBox) and not options.has_strategy
        self._tally = Tally(options, _BLIND_EXAMPLES if is_blind else _EXAMPLES)
        bar = progress_bar(total=self._tally.examples, unit=" inputs", shown=options.progress)
        self._bar = stack.enter_context(bar)
        self._lead: Lead | None = None
        self._false_leads = 0

    def run(self) -> Outcome:
        if not isinstance(self._candidates.subject.model, LayerModel):
            with suppress(Rejected, NothingToCompare):
                trial = self._candidates.usual()
                trial.stage.subject.note_gain(trial.stage.frames(trial.scene)[0], check_repeats(trial))
        try:
            witness = self._witness()
        except KeyboardInterrupt:
            if self._lead is None:
                raise
            witness = self._lead.first, self._lead.found
            with suppress(KeyboardInterrupt):
                witness = self._lead.best() or witness
        if witness is None or self._lead is None:
            return self._nothing_found()
        reason = f"A counterexample turned up among {self._tally.tried:,} input{'s' * (self._tally.tried > 1)}."
        permutes = permutes_channels(*witness) and permutes_channels(self._lead.first, self._lead.found)
        return Outcome(written_up(*witness), reason, permutes_channels=permutes)

    def _witness(self) -> tuple[Trial, Mismatch] | None:
        for explore_more in self._rounds():
            try:
                explore_more()
            except Spent:
                if self._lead is None:
                    break
            if self._lead is not None:
                self._bar.set_description("shrinking", refresh=False)
                if witness := self._lead.settle(shrink_scene=not self._options.has_strategy):
                    return witness
                self._bar.set_description(refresh=False)
                self._lead, self._false_leads = None, self._false_leads + 1
                self._tally.rounded += 1
                if self._false_leads == _MOST_FALSE_LEADS:
                    break
        return None

    def _rounds(self) -> Iterator[Callable[[], object]]:
        """The user's own images, then runs of Hypothesis without end."""
        candidates, options = self._candidates, self._options
        random, simplest = np.random.default_rng(options.seed), (0,) * len(candidates.counts)
        template: Any = candidates.subject.template
        turns = range(max(len(candidates.cases), 2 * candidates.has_symbols))
        for image in [candidates.own_image(image) for image in _own_images(options, template)]:
            yield partial(self._hunt, [partial(candidates.from_image, image, simplest, turn, random) for turn in turns])
        strategy = recipes(candidates.counts, template.count(None), options.images if options.has_strategy else None)
        for seed in itertools.count(options.seed << 32):
            yield partial(explore, strategy, partial(self._recipe_fails, seed), seed=seed, examples=_ROUND)

    def _recipe_fails(self, seed: int, recipe: Recipe) -> bool:
        is_heavy = self._candidates.subject.is_heavy
        batch = self._candidates.batch(recipe, seed, _HEAVY_BATCH if is_heavy else _BATCH)
        if self._lead is not None:
            for make in batch:
                with suppress(Rejected, NothingToCompare):
                    if self._lead.shrinker.attempt(make()):
                        return True
            return False
        if (lead := self._hunt(batch)) is None:
            return False
        # Hypothesis simplifies what cropping and blanking cannot: offsets and sizes, or the user's own strategy.
        if self._options.has_strategy:
            lead.attempts_left = 5000
        elif any(recipe.picks[1:]) and not is_heavy:
            lead.attempts_left = 300
        else:
            raise Spent
        return True

    def _hunt(self, makers: Iterable[Callable[[], Trial]]) -> Lead | None:
        """Try a batch until one trial fails clearly; a faint failure is kept unless a later one is clearer."""
        tally = self._tally
        for make in makers:
            tally.spend()
            self._bar.update()
            try:
                self._try(make())
            except Rejected as rejection:
                tally.rejected += 1
                tally.error = tally.error or rejection.__cause__
            except NothingToCompare as why:
                tally.why_empty = tally.why_empty or str(why)
            if self._lead is not None and (self._lead.found.clarity >= CLEAR or self._candidates.subject.is_heavy):
                break
        return self._lead

    def _try(self, trial: Trial) -> None:
        # A large network runs in its own precision, but now and then in float64, where fainter faults show.
        rough = self._screens and self._tally.tried % 16 != 3
        found = trial.judge(rough=rough)
        self._tally.note_compared(trial.stage.shape)
        if found is not None and (self._lead is None or found.clarity > self._lead.found.clarity):
            if found := confirmed(trial, None if rough else found, _NUDGES << self._false_leads, self._goes_on):
                self._lead = Lead(trial, found, self._goes_on, rough=rough)
            else:
                self._tally.rounded += 1

    def _goes_on(self) -> bool:
        self._bar.update(0)
        return not self._tally.is_late(shrinking=True)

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
