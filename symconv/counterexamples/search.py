"""Finds a counterexample: draw trials, confirm the first that fails, shrink it, and confirm it again."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

import numpy as np

from symconv.claims.properties import Property
from symconv.claims.relations import Relation
from symconv.counterexamples.budget import Budget, Tally, error_text
from symconv.counterexamples.generate.engine import Next, explore, writing_nothing
from symconv.counterexamples.generate.images import as_array, given_arrays
from symconv.counterexamples.generate.sketches import Sketch, sketches
from symconv.counterexamples.generate.trials import Maker, Trials
from symconv.counterexamples.guest import as_guest
from symconv.counterexamples.judge.alignment import Inconclusive, NothingToCompare
from symconv.counterexamples.judge.arrays import Shape
from symconv.counterexamples.judge.harnesses.harness import InputRejected
from symconv.counterexamples.judge.rounding import confirmed
from symconv.counterexamples.judge.rounding.nudges import Nudging
from symconv.counterexamples.judge.trial import FailedTrial, Trial
from symconv.counterexamples.options import SearchOptions
from symconv.counterexamples.outcome import Outcome
from symconv.counterexamples.shrink.shrinker import CLEAR, Shrinker, Spent
from symconv.counterexamples.witness.whereabouts import observations
from symconv.counterexamples.witness.writing import refutation
from symconv.errors import SymconvError
from symconv.frontends.model import Model
from symconv.progress import progress_bar
from symconv.wording import plural

_EXAMPLES, _BLIND_EXAMPLES = 400, 2000  # a fault in a function may hide at one size or value; one in layers seldom does
_BATCH, _HEAVY_BATCH = 16, 4
_ROUND = 150  # sketches in one run of Hypothesis, which remembers them all
_NUDGES = 12
_MOST_FALSE_ALARMS = 6  # findings that turn out to be rounding once they are shrunk


def find_counterexample(
    model: Model, claim: Property, shape: Shape | None, options: SearchOptions, suspect: Relation | None = None
) -> Outcome:
    """Search for an input on which ``claim`` fails, trying the relation ``suspect`` first."""
    with as_guest() as stack:
        if options.has_strategy:
            stack.enter_context(writing_nothing)
        trials = Trials(model, claim, shape, options, suspect, _example(model, options, shape), stack)
        return _Search(trials, options, stack).run()


def _example(model: Model, options: SearchOptions, shape: Shape | None) -> np.ndarray | None:
    """The first of the user's images, or the largest of a few that their strategy draws."""
    images = given_arrays(options, model, shape)[:1]

    def keep(image: np.ndarray) -> Next:
        if np.size(image):
            images.append(as_array(image, model))
        return Next.GO_ON

    if options.has_strategy:
        explore(options.images, keep, seed=0, examples=8)
    return max(images, key=np.size, default=None)


class _Search:
    """The state of one search. It has a ``_shrinker`` from the moment that a finding is confirmed."""

    def __init__(self, trials: Trials, options: SearchOptions, stack: ExitStack) -> None:
        self._trials, self._harness, self._options = trials, trials.harness, options
        is_blind = self._harness.is_blind and not options.has_strategy
        self._budget, self._tally = Budget.of(options, _BLIND_EXAMPLES if is_blind else _EXAMPLES), Tally()
        bar = progress_bar(total=self._budget.examples, unit=" inputs", shown=options.progress)
        self._bar = stack.enter_context(bar)
        self._shrinker: Shrinker | None = None
        self._false_alarms = 0

    def run(self) -> Outcome:
        try:
            shrunk = self._shrunk_finding()
        except KeyboardInterrupt:
            if self._shrinker is None:
                raise
            shrunk = self._shrinker.first
            with suppress(KeyboardInterrupt):
                shrunk = self._shrinker.confirmed_best() or shrunk
        if shrunk is None or self._shrinker is None:
            return self._nothing_found()
        reason = f"A counterexample turned up among {self._tally.tried:,} {plural('input', self._tally.tried)}."
        first = self._shrinker.first
        outcome = refutation(first, shrunk, reason)
        if self._budget.may_shrink():
            with suppress(KeyboardInterrupt):
                outcome = replace(outcome, seen=tuple(observations(first, shrunk, self._trials.claim)))
        return outcome

    def _shrunk_finding(self) -> FailedTrial | None:
        for play_round in self._rounds():
            if self._false_alarms == _MOST_FALSE_ALARMS or not self._tally.has_room(self._budget):
                break
            play_round()
            if self._shrinker is not None:
                self._bar.set_description("shrinking", refresh=False)
                if shrunk := self._shrinker.shrunk(scene=not self._options.has_strategy):
                    return shrunk
                self._bar.set_description(refresh=False)
                self._shrinker, self._false_alarms = None, self._false_alarms + 1
                self._tally.rounded += 1
        return None

    def _rounds(self) -> Iterator[Callable[[], None]]:
        """The user's own images, then runs of Hypothesis without end."""
        trials, options, template = self._trials, self._options, self._harness.template
        random = np.random.default_rng(options.seed)
        images = given_arrays(options, self._harness.model, template)
        yield from [partial(self._try_all, trials.on_image(image, random)) for image in images]
        strategy = sketches(trials.counts, template.count(None), options.images if options.has_strategy else None)
        for seed in itertools.count(options.seed << 32):
            yield partial(explore, strategy, partial(self._try_sketch, seed), seed=seed, examples=_ROUND)

    def _try_sketch(self, seed: int, sketch: Sketch) -> Next:
        makers = self._trials.batch(sketch, seed, _HEAVY_BATCH if self._harness.is_heavy else _BATCH)
        if self._shrinker is not None:
            return _attempt_all(self._shrinker, makers)
        self._try_all(makers)
        if self._shrinker is None:
            return Next.GO_ON if self._tally.has_room(self._budget) else Next.STOP
        # Hypothesis simplifies what cropping and blanking cannot: offsets and sizes, or the user's own strategy.
        if self._options.has_strategy:
            self._shrinker.attempts_left = 5000
        elif any(sketch.picks[1:]) and not self._harness.is_heavy:
            self._shrinker.attempts_left = 300
        return Next.SHRINK if self._shrinker.attempts_left else Next.STOP

    def _try_all(self, makers: Iterable[Maker]) -> None:
        """Try a batch until one trial fails clearly; a faint failure is kept unless a later one is clearer."""
        tally = self._tally
        for make in makers:
            is_enough = self._shrinker is not None and (self._clarity >= CLEAR or self._harness.is_heavy)
            if is_enough or not tally.has_room(self._budget):
                return
            tally.tried += 1
            self._bar.update()
            try:
                self._try(make())
            except InputRejected as rejection:
                tally.rejected += 1
                tally.error = tally.error or rejection.__cause__
            except NothingToCompare as why:
                tally.why_empty = tally.why_empty or str(why)

    def _try(self, trial: Trial) -> None:
        tally, harness = self._tally, self._harness
        # A large network runs in its own precision, but now and then in float64, where fainter faults show.
        rough = harness.is_heavy and harness.model.runs_own_code and tally.tried % 16 != 3
        runs = trial.run(rough=rough)
        found = trial.experiment.judge(runs)
        tally.note_compared(trial.experiment.shape)
        if not tally.tested:
            why = None if found else trial.experiment.why_vacuous(runs)
            tally.tested, tally.why_empty = why is None, why or tally.why_empty
        if found is not None and found.clarity > self._clarity:
            found = trial.judge() if rough else found
            if found and self._is_worth_shrinking(FailedTrial(trial, found)):
                self._shrinker = Shrinker(FailedTrial(trial, found), self._goes_on, rough=rough)
            else:
                tally.rounded += 1

    def _is_worth_shrinking(self, finding: FailedTrial) -> bool:
        """A first look, which spares the time to shrink most rounding. The witness itself gets a harder one."""
        trial, found = finding
        nudging = Nudging(_NUDGES << self._false_alarms, self._goes_on)
        return trial.experiment.is_plainly_real(trial.scene, found) or confirmed(finding, nudging)

    @property
    def _clarity(self) -> float:
        """Of the finding so far."""
        return -1 if self._shrinker is None else self._shrinker.first.mismatch.clarity

    def _goes_on(self) -> bool:
        self._bar.update(0)
        return self._budget.may_shrink()

    def _nothing_found(self) -> Outcome:
        tally, dtype = self._tally, self._harness.domain.dtype
        if not tally.tested and tally.error is not None and not tally.why_empty:
            if isinstance(tally.error, SymconvError):
                raise tally.error
            raise SymconvError(
                f"the model failed on all {tally.rejected:,} inputs of dtype {dtype}, the first with "
                f"{error_text(tally.error)}. If it needs certain inputs, say which with shape=, dtype=, ndim=, "
                "bounds= or images=, and name the spatial axes of channels-last data with axes=."
            ) from tally.error
        return Outcome(
            None, tally.describe(f"{dtype} inputs", self._options.seed, self._budget), empty=not tally.tested
        )


def _attempt_all(shrinker: Shrinker, makers: Iterable[Maker]) -> Next:
    """Whether a sketch that Hypothesis has simplified still gives a trial that fails."""
    try:
        for make in makers:
            with suppress(Inconclusive):
                if shrinker.attempt(make()):
                    return Next.SHRINK
    except Spent:
        return Next.STOP
    return Next.GO_ON
