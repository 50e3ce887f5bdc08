"""Writes a confirmed finding up as a counterexample."""

from __future__ import annotations

from functools import partial
from typing import assert_never

import numpy as np

from symconv.claims.motions import Cut, Motion, OtherModel, Rotation
from symconv.claims.relations import Relation
from symconv.counterexamples.judge.rounding.proved import graph_explains
from symconv.counterexamples.judge.trial import FailedTrial
from symconv.counterexamples.options import Image
from symconv.counterexamples.outcome import Outcome
from symconv.counterexamples.witness.counterexample import Counterexample, WitnessKind
from symconv.frontends.packing import Packing


def refutation(first: FailedTrial, shrunk: FailedTrial, reason: str) -> Outcome:
    """The outcome of a search that found ``first``, and made ``shrunk`` of it."""
    permutes = all(trial.experiment.passes_permuted(found) for trial, found in (shrunk, first))
    return Outcome(
        _written_up(shrunk), reason, permutes_channels=permutes, graph_explains=partial(graph_explains, shrunk)
    )


def _written_up(finding: FailedTrial) -> Counterexample:
    trial, experiment, packing = finding.trial, finding.trial.experiment, finding.trial.harness.model.packing
    model, (image, moved), found, other = experiment.on_own_model(trial.scene, trial.weights, finding.mismatch)
    remarks = ["no neighbouring whole shift"] if found.alignment.shifts[1:] else []
    if isinstance(experiment.channels, str) and found.fields:
        remarks.append("no permutation of the channels")
    kind = _kind_of(experiment.relation)
    return Counterexample(
        image=_as_given(image, packing),
        moved=_as_given(moved, packing),
        symmetry=experiment.relation.symmetry if kind is WitnessKind.ASYMMETRY else None,
        position=found.position,
        output=found.output,
        moved_output=found.moved_output,
        expected_output=np.array(found.expected_output, order="C"),
        compared=np.array(found.alignment.compared),
        spatial=trial.harness.spatial if packing is None else dict(packing.axes),
        output_spatial=found.alignment.spatial,
        sources=experiment.sources(found),
        source_axes=found.alignment.orientation.source,
        weights=trial.weights,
        sizes=trial.sizes,
        remark=f"{' and '.join(remarks)} fits either" if remarks else "",
        model=model,
        other=other,
        kind=kind,
    )


def _kind_of(relation: Relation) -> WitnessKind:
    match motion := relation.motion:
        case Motion() | Rotation():
            return WitnessKind.ASYMMETRY
        case Cut():
            return WitnessKind.LEAK
        case OtherModel():
            return WitnessKind.DISAGREEMENT
    assert_never(motion)


def _as_given(array: np.ndarray, packing: Packing | None) -> Image:
    """An input in the form that the user's model takes."""
    if packing is None:
        return np.array(array, order="C")
    return {name: np.array(part, order="C") for name, part in packing.unpack(array).items()}
