"""The one trial that people write by hand: a random input, moved, and the two outputs compared.

It follows a proof, as a check that the trace is true to the model. It does not need Hypothesis.
"""

from __future__ import annotations

import math
from contextlib import suppress

import numpy as np

from symconv.claims.properties import Property
from symconv.claims.relations import Relation
from symconv.counterexamples.budget import Budget, error_text
from symconv.counterexamples.generate import symbols
from symconv.counterexamples.generate.images import domain_for
from symconv.counterexamples.guest import as_guest
from symconv.counterexamples.judge.alignment import Inconclusive, NothingToCompare
from symconv.counterexamples.judge.arrays import Orientation, Shape
from symconv.counterexamples.judge.experiments import experiment_type
from symconv.counterexamples.judge.experiments.experiment import Runs
from symconv.counterexamples.judge.harnesses import harness_for, other_model
from symconv.counterexamples.judge.harnesses.harness import Harness, InputRejected
from symconv.counterexamples.judge.harnesses.traced import work
from symconv.counterexamples.judge.motions import grid_motion, orientation_of
from symconv.counterexamples.judge.rounding import confirmed
from symconv.counterexamples.judge.rounding.nudges import Nudging
from symconv.counterexamples.judge.rounding.proved import graph_explains
from symconv.counterexamples.judge.trial import FailedTrial, Trial
from symconv.counterexamples.options import SearchOptions
from symconv.counterexamples.outcome import Outcome
from symconv.counterexamples.shrink.shrinker import Shrinker
from symconv.counterexamples.witness.writing import refutation
from symconv.errors import SymconvError
from symconv.frontends.model import Model
from symconv.graph.nodes import Graph

_COSTLY_WORK = 2 * 10**10  # multiplications in one run: about half a second on one core
_COSTLY_TRAFFIC = 2**29  # values in all feature maps together
_COSTLY_MAP = 2**25  # values in one
_NUDGES = 32


def is_costly(graph: Graph) -> bool:
    """Whether two or three runs would take more than a second or two of one core, or hundreds of megabytes."""
    sizes = [node.channels * math.prod(node.sides) for node in graph.nodes]
    return max(sizes) > _COSTLY_MAP or sum(sizes) > _COSTLY_TRAFFIC or work(graph) > _COSTLY_WORK


def ordinary_trial(model: Model, claim: Property, shape: Shape, options: SearchOptions) -> Outcome:
    """Try a proved ``claim`` on one dense random input, under each generator of its symmetry.

    Unless it sees a gap, or has to try gentler values, it costs just those runs, in the model's own precision.
    It is ``empty`` if it could compare nothing, and raises if the model fails on the input.
    """
    with as_guest() as stack:
        harness = harness_for(model, claim, shape, domain_for(model, other_model(claim), options), stack)
        generators = _generators(claim.relations(len(shape), harness.spatial), len(shape))
        relations = [_with_small_offsets(relation, shape) for relation in generators]
        with suppress(InputRejected):
            if not (outcome := _tried(harness, relations, options, gentle=False)).empty:
                return outcome
        try:  # a root, a logarithm or a lookup table takes only some values
            return _tried(harness, relations, options, gentle=True)
        except InputRejected as rejection:
            if isinstance(error := rejection.__cause__ or rejection, SymconvError):
                raise error from error.__cause__
            raise SymconvError(f"the model fails on a random input with {error_text(error)}; mend that.") from error


def _tried(harness: Harness, relations: list[Relation], options: SearchOptions, *, gentle: bool) -> Outcome:
    """Each relation on one random scene, which is ``gentle`` if its values lie between 0 and 1."""
    budget, why_empty, last = Budget.of(options, 1), [], None
    for relation in relations:
        try:
            experiment = experiment_type(harness, relation)(harness, relation, harness.usual_shape)
            pattern = np.random.default_rng(options.seed).uniform(0 if gentle else -1, 1, experiment.scene_shape)
            trial = Trial(experiment, harness.domain.scaled(pattern, 1 if gentle else harness.domain.amplitudes[0]))
            last = _run_after(trial, last)
            if experiment.judge(last) is not None and (outcome := _refutation(trial, budget)):
                return outcome
            why_empty.append(experiment.why_vacuous(last))
        except NothingToCompare as why:
            why_empty.append(str(why))
    if all(why_empty):
        return Outcome(None, f"Nothing could be compared: {why_empty[0]}.", empty=True)
    return Outcome(None, f"The model itself kept the claim on a random {harness.domain.dtype} input.")


def _run_after(trial: Trial, last: Runs | None) -> Runs:
    """Rough runs, which take over the ``last`` plain run if that was on the same input."""
    inputs = trial.experiment.inputs(trial.scene)
    if last is None or not np.array_equal(inputs[0], last.inputs[0]):
        return trial.run(rough=True)
    moved_output = trial.experiment.harnesses[1].run(inputs[1], {}, rough=True)
    return Runs(trial.scene, {}, inputs, (last.outputs[0], moved_output), rough=True)


def _refutation(trial: Trial, budget: Budget) -> Outcome | None:
    """The witness, if a gap in the model's own precision is more than rounding."""
    try:
        if (found := trial.judge()) is None:
            return None
        first = FailedTrial(trial, found)
        if not confirmed(first, Nudging(_NUDGES, budget.may_shrink)) or graph_explains(first):
            return None
    except Inconclusive:
        return None
    if (shrunk := Shrinker(first, budget.may_shrink, rough=trial.harness.is_heavy).shrunk()) is None:
        return None
    # Small whole numbers may tie where the random input did not.
    return refutation(first, first if graph_explains(shrunk) else shrunk, "The model itself fails on a random input.")


def _generators(relations: tuple[Relation, ...], ndim: int) -> list[Relation]:
    """Those of the relations that do not follow from the ones before them."""
    chosen: list[Relation] = []
    reached = [Orientation.upright(ndim)]
    for relation in relations:
        if not chosen or orientation_of(relation, ndim) not in reached:
            chosen.append(relation)
            for member in reached:  # which grows meanwhile, until it is the whole group
                products = (member.then(orientation_of(generator, ndim)) for generator in chosen)
                reached += [product for product in dict.fromkeys(products) if product not in reached]
    return chosen


def _with_small_offsets(relation: Relation, shape: Shape) -> Relation:
    """A relation that stands for many translations, for one of them."""
    motion = grid_motion(relation, len(shape))
    if motion.is_free:
        return relation.by([min(1, shape[axis] - 1) for axis in motion.axes])
    if pools := symbols.offset_pools(symbols.symbols_in(motion.offsets)):
        least = {symbol: pool[0] for symbol, pool in pools.items()}
        return relation.by(symbols.evaluated([motion.offsets[axis] for axis in motion.axes], least))
    return relation
