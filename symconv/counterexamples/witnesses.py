"""Writes a confirmed trial up as a counterexample."""

from __future__ import annotations

import numpy as np

from symconv.counterexamples.alignment import channel_rows
from symconv.counterexamples.comparison import Mismatch, compare
from symconv.counterexamples.counterexample import Counterexample
from symconv.counterexamples.plane_stage import PlaneStage
from symconv.counterexamples.rotation import RotationStage
from symconv.counterexamples.stages import Trial


def written_up(trial: Trial, found: Mismatch) -> Counterexample:
    stage = trial.stage
    model, frames = stage.subject.runnable(trial.weights), stage.frames(trial.scene)
    if isinstance(stage, PlaneStage):
        model, frames, found = stage.on_own_layers(frames, trial.weights, found) or (model, frames, found)
    alignment = found.alignment
    mask = alignment.masks[0]
    remarks = ["no neighbouring whole shift"] * (len(alignment.shifts) > 1)
    remarks += ["no permutation of the channels"] * (isinstance(stage.channels, str) and bool(found.fields))
    return Counterexample(
        image=np.array(frames[0], order="C"),
        moved=np.array(frames[1], order="C"),
        symmetry=stage.element,
        position=found.position,
        output=found.output,
        moved_output=found.moved_output,
        expected_output=np.array(found.expected_output, order="C"),
        compared=np.array(np.broadcast_to(True if mask is None else mask, found.moved_output.shape)),
        spatial=stage.subject.spatial,
        output_spatial=alignment.spatial,
        sources=() if isinstance(stage, RotationStage) and stage.is_equivariance else _sources(trial, found),
        source_axes=alignment.source_axes,
        weights=trial.weights,
        sizes=trial.sizes,
        remark=f"{' and '.join(remarks)} fits either" if remarks else "",
        model=model,
    )


def _sources(trial: Trial, found: Mismatch) -> tuple[tuple[float, tuple[int, ...]], ...]:
    """The entries of the output that make the expected value, with their shares."""
    if found.position is None:
        return ()
    shape, spatial, channels = found.output.shape, found.alignment.spatial, trial.stage.channels
    source = found.alignment.source(shape, found.position)
    if channels is None or (isinstance(channels, str) and found.permutation is None):
        return ((1, source),)
    numbers = channel_rows(np.arange(found.output.size).reshape(shape), spatial)
    (row,), (column,) = np.nonzero(numbers == np.ravel_multi_index(source, shape))
    if found.permutation is not None:
        shares = {found.permutation[row]: 1}
    else:
        assert isinstance(channels, np.ndarray)
        first = row - row % len(channels)
        shares = {first + k: share for k, share in enumerate(channels[row - first].tolist()) if share}
    return tuple((share, tuple(map(int, np.unravel_index(numbers[k, column], shape)))) for k, share in shares.items())


def permutes_channels(trial: Trial, found: Mismatch) -> bool:
    """Whether the trial would pass if the channels could be permuted."""
    stage = trial.stage
    if stage.channels is not None or not stage.is_equivariance or isinstance(stage, RotationStage):
        return False
    return compare((found.output, found.moved_output), found.alignment, "any", found.eps, lambda: found.scale) is None
