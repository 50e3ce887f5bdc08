"""Where a function's gap lies, and whether it is only a displacement. A graph would tell the cause; runs can tell this.

A witness is too small to show either, since all of it is border. So the experiment is run again on a few ordinary
inputs, and what is seen there is an observation about those inputs, not a proof.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce

import numpy as np

from symconv.arguments import shape_text
from symconv.claims.properties import Property
from symconv.counterexamples.judge.alignment import Inconclusive, NothingToCompare
from symconv.counterexamples.judge.arrays import Shape, placed
from symconv.counterexamples.judge.comparison import Mismatch, as_inexact, differences
from symconv.counterexamples.judge.experiments.experiment import Experiment
from symconv.counterexamples.judge.trial import FailedTrial, Trial
from symconv.wording import samples_text

_ROOM = {1: 192, 2: 48, 3: 24}  # what a short side grows by, for so many axes; it keeps the remainders that matter
_BLOCK = 6
_LAGS = 4  # that are put to the test


def observations(first: FailedTrial, shrunk: FailedTrial, claim: Property) -> Iterator[str]:
    """Sentences on a function's finding, ``first`` and ``shrunk``. There are none if its outputs have no positions."""
    trial, found = shrunk
    experiment = trial.experiment
    if not any(harness.is_blind for harness in experiment.harnesses):
        return
    if (ahead := experiment.read_ahead(trial.scene, found)) > 0:
        amount = samples_text(ahead, claim.sample_rate, ndim=len(experiment.relation.motion.axes))
        yield f"an output reads at least {amount} past its own frame; analyze() measures the latency."
    for roomy in _roomier(experiment) if experiment.has_whereabouts and _has_positions(found) else ():
        with suppress(Inconclusive):
            if gaps := list(_gaps(roomy, trial)):
                yield from _seen_in(roomy, gaps, first)
                return


class _Gap:
    """A mismatch, and the difference that still counts as none."""

    def __init__(self, found: Mismatch, allowed: float) -> None:
        self.found, self.allowed, alignment = found, allowed, found.alignment
        plain = alignment.carried(_depths(found.output.shape, alignment.spatial), alignment.shifts[0])
        self._depths = np.minimum(plain, _depths(found.moved_output.shape, alignment.spatial))

    def depth(self, lag: tuple[int, ...]) -> int:
        """The width of the rim that holds the gap, once the expected output has moved on by ``lag``."""
        found, alignment = self.found, self.found.alignment
        expected = placed(found.expected_output, lag, found.moved_output.shape)
        is_wide = np.abs(differences(found.moved_output, expected)) > self.allowed
        is_wide &= alignment.compared & placed(alignment.compared, lag, is_wide.shape, False)
        return int(self._depths.max(initial=0, where=is_wide))

    @property
    def widest_border(self) -> int:
        """A rim that is any wider leaves too little inside to speak of a border."""
        sides = [self.found.moved_output.shape[axis] for axis in self.found.alignment.spatial]
        return min((side for side in sides if side > 1), default=0) // 4


def _has_positions(found: Mismatch) -> bool:
    return len(found.fields) == 1 and bool(found.alignment.spatial) and found.permutation is None


def _roomier(experiment: Experiment) -> Iterator[Experiment]:
    """The experiment with room for a middle, and then as it is."""
    spatial = experiment.harness.spatial
    room = _ROOM.get(len(spatial), 0)
    shape = tuple(n + room * (axis in spatial and n < room) for axis, n in enumerate(experiment.shape))
    if shape != experiment.shape:
        with suppress(NothingToCompare):
            yield type(experiment)(experiment.harness, experiment.relation, shape)
    yield experiment


def _gaps(experiment: Experiment, witness: Trial) -> Iterator[_Gap]:
    """Those on noise, on blocks, and on copies of the witness, which may hold the only values that fail."""
    domain, shape = experiment.harness.domain, experiment.scene_shape
    noise = np.random.default_rng(0).random(shape)
    sizes = [_BLOCK if axis in experiment.harness.spatial else 1 for axis in range(len(shape))]
    blocks = noise[np.ix_(*(np.arange(n) // size for n, size in zip(shape, sizes, strict=True)))]
    amplitude = max(domain.amplitudes[0], min(float(np.abs(as_inexact(witness.scene)).max()), domain.room))
    scenes = [domain.scaled(pattern, amplitude) for pattern in (noise, blocks * (blocks > 0.4))]
    scenes.append(
        witness.scene[np.ix_(*(np.arange(n) % own for n, own in zip(shape, witness.scene.shape, strict=True)))]
    )
    for scene in scenes:
        found = experiment.judge(experiment.run(scene, witness.weights))
        if found is not None and _has_positions(found) and (gap := _gap(experiment, scene, found)):
            yield gap


def _gap(experiment: Experiment, scene: np.ndarray, found: Mismatch) -> _Gap | None:
    """Unless all of it may be rounding, as one level of many is."""
    allowed = 0.0
    for noise in (harness.noise for harness in experiment.harnesses):
        allowance = noise.allowance(found.eps, scene, found.outputs)
        level = 1.5 * noise.levels.step if noise.levels else 0
        allowed = max(
            allowed, level, allowance.scale_and_gap(found.scale, found.moved_output, found.expected_output)[1]
        )
    return _Gap(found, allowed) if found.gap > allowed else None


def _seen_in(experiment: Experiment, gaps: list[_Gap], first: FailedTrial) -> Iterator[str]:
    found, widest = gaps[0].found, gaps[0].widest_border
    if not widest:
        return
    ndim, tried = len(found.alignment.spatial), f"on a few inputs of {shape_text(experiment.shape)}"
    own = _gap(first.trial.experiment, first.trial.scene, first.mismatch) if _has_positions(first.mismatch) else None
    depth = max(gap.depth((0,) * found.moved_output.ndim) for gap in [*gaps, *filter(None, [own])])
    if depth <= widest:
        yield f"{tried}, the gap lay only at the border, within {samples_text(depth, ndim=ndim)} of it."
    elif (mixing := _lag_for_each_offset(experiment, found)) is None:
        yield f"{tried}, the gap also lay far from the edges."
    elif (displacement := _displacement(gaps, mixing)) is None:
        yield f"{tried}, the gap also lay far from the edges, and no displacement of the output was found to remove it."
    else:
        offset, rim = displacement
        back = ", ".join(f"{0 - by:g}" for by in offset)
        amount = f"({back})" if ndim > 1 else back
        rest = f", but for {samples_text(rim, ndim=ndim)} along the edges" if rim else ""
        yield f"{tried}, moving the output by a fixed offset of {amount} would have removed the gap{rest}."
        if (offset % 1).any():
            unit = "sample" if ndim == 1 else "pixel"
            yield f"a window of even size has no middle, and moves its output by half a {unit}."


def _displacement(gaps: list[_Gap], mixing: np.ndarray) -> tuple[np.ndarray, int] | None:
    """An offset of the output, in half pixels, that accounts for all the gap outside a rim; and that rim's width."""
    spatial, widest = list(gaps[0].found.alignment.spatial), gaps[0].widest_border
    for lag in _likeliest_lags(gaps):
        along = np.array(lag)[spatial]
        offset = np.rint(2 * np.linalg.lstsq(mixing, along, rcond=None)[0]) / 2
        fits = along.any() and np.array_equal(mixing @ offset, along) and np.abs(along).max() <= 2 * widest
        if fits and (rim := max(gap.depth(lag) for gap in gaps)) <= widest:
            return offset, rim
    return None


def _depths(shape: Shape, spatial: tuple[int, ...]) -> np.ndarray:
    """How many positions lie between each one and the nearest edge, itself included."""
    indices = np.indices(shape, sparse=True)
    depths = [np.minimum(indices[axis] + 1, shape[axis] - indices[axis]) for axis in spatial if shape[axis] > 1]
    return np.broadcast_to(reduce(np.minimum, depths or [np.array(1)]), shape)


def _lag_for_each_offset(experiment: Experiment, found: Mismatch) -> np.ndarray | None:
    """The matrix from a displacement of the function's output to the lag between the two outputs, unless it is zero.

    A flip turns the displacement of one output round, so the two lie twice as far apart.
    """
    spatial, turn = found.alignment.spatial, found.alignment.orientation
    if not experiment.relation.follows:
        return None
    if experiment.harness.other is not None:
        return np.eye(len(spatial))
    turning = np.array([[turn.signs[axis] * (turn.source[axis] == other) for other in spatial] for axis in spatial])
    mixing = np.eye(len(spatial)) - turning
    return mixing if mixing.any() else None


def _likeliest_lags(gaps: list[_Gap]) -> Iterator[tuple[int, ...]]:
    """The peaks of the outputs' cross-correlation, sharpened by evening out the frequencies. The edges count little."""
    spatial, shape = gaps[0].found.alignment.spatial, gaps[0].found.moved_output.shape
    others = tuple(axis for axis in range(len(shape)) if axis not in spatial)

    taper = np.sqrt(_depths(shape, spatial) - 1)

    def spectrum(output: np.ndarray) -> np.ndarray:
        values = np.nan_to_num(as_inexact(output), posinf=0, neginf=0)
        return np.fft.fftn(taper * (values - values.mean(spatial, keepdims=True)), axes=spatial)

    cross = np.zeros([n if axis in spatial else 1 for axis, n in enumerate(shape)], complex)
    for found in (gap.found for gap in gaps[:2]):  # copies of the witness repeat, and so match at many lags
        product = (spectrum(found.moved_output) * spectrum(found.expected_output).conj()).sum(others, keepdims=True)
        cross += product / (np.sqrt(np.abs(product) * np.abs(product).mean()) + math.ulp(0))
    for peak in np.argsort(-np.fft.ifftn(cross, axes=spatial).real, axis=None)[:_LAGS]:
        place = np.unravel_index(peak, cross.shape)
        yield tuple(int((at + n // 2) % n - n // 2) for at, n in zip(place, cross.shape, strict=True))
