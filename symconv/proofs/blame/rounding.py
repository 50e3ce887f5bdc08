"""Tells weights that match up to the rounding of their dtype, as filters that were computed from a basis do."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from symconv.graph.primitives import Window
from symconv.graph.weights import unit_and_copies
from symconv.proofs.checker.applications import Application
from symconv.proofs.checker.channels import ChannelMap, Comparison, Mixing, applied, permutation
from symconv.proofs.checker.conclusion import conclude
from symconv.proofs.checker.facts import Fact
from symconv.proofs.checker.faults import FaultKind
from symconv.proofs.checker.replay import Derivation
from symconv.proofs.checker.rules import infer

_ULPS = 16  # of a layer's largest weight
_MOST_FILTERS = 8192  # each is held against every other

#: Magnitudes of weights, in two rows, that should be equal column by column.
Pairs = np.ndarray


class Forgiven(NamedTuple):
    """A derivation in which rounding is no fault, and for each layer that needed this, the weights that differ."""

    derivation: Derivation
    pairs: dict[str, list[Pairs]]


def forgiving(derivation: Derivation) -> Forgiven:
    """The derivation again, with weights compared up to rounding. It proves nothing, even if it has no faults."""
    goal, kinds = derivation.goal, (FaultKind.WEIGHTS, FaultKind.PARAMETERS)
    first = next((step for step in derivation.steps if any(fault.kind in kinds for fault in step.faults)), None)
    if first is None or (isinstance(first.moved.op, Window) and not is_nearly_balanced(first)):
        return Forgiven(derivation, {})
    steps: list[Application] = []
    facts, pairs = list[Fact](), dict[str, list[Pairs]]()
    for old in derivation.steps:
        step = _Lenient(goal, old.hint, old.moved, old.plain, [facts[n] for n in old.hint.premises], old.guess)
        facts.append(infer(step))
        steps.append(step)
        if step.forgiven:
            pairs.setdefault(step.moved.origin.name, []).extend(step.forgiven)
    return Forgiven(Derivation(goal, steps, facts, conclude(goal, facts[-1])) if pairs else derivation, pairs)


def is_nearly_balanced(step: Application) -> bool:
    """Whether the turned kernels are the layer's own up to rounding, in whatever order and with whatever signs."""
    op, turning = step.moved.op, step.goal.turning
    assert isinstance(op, Window) and op.weights is not None
    if not all(isinstance(size, int) for size in op.size) or op.weights.unknowns:
        return False
    kernel = unit_and_copies(op.weights)[0].codes()
    probe = np.random.default_rng(0).normal(size=op.size)
    turned = np.flip(turning.transposed(probe), tuple(axis for axis, sign in enumerate(turning.signs) if sign < 0))
    if kernel.dtype.kind not in "iuf" or probe.shape != turned.shape:
        return False
    taps = kernel.reshape(-1, probe.size)
    own, other = (abs(taps @ x.ravel().astype(np.result_type(taps, np.float32))) for x in (probe, turned))
    gap = 4 * _tolerance(kernel, max(taps.max(), -taps.min()) * abs(probe).sum()) + 1e-12 * own.max()
    return abs(own.max() - other.max()) <= gap and np.allclose(np.sort(own), np.sort(other), 0, gap)


@dataclass(slots=True, eq=False)
class _Lenient(Application):
    """An application that lets weights differ by rounding, and notes those that do."""

    forgiven: list[Pairs] = field(default_factory=list)

    def matched(self, comparison: Comparison, kind: FaultKind) -> ChannelMap:
        channels = self.guess(comparison)
        if self._pairs(comparison, channels) is None:
            channels = nearest_filters(comparison)
        return channels if self.require(self.allows(comparison, channels), kind) else None

    def allows(self, comparison: Comparison, channels: ChannelMap) -> bool:
        pairs = self._pairs(comparison, channels)
        self.forgiven += pairs or ()
        return pairs is not None

    def _pairs(self, comparison: Comparison, channels: ChannelMap) -> list[Pairs] | None:
        if comparison.allows(channels):
            return []
        blank = [(np.zeros((len(moved), 0)),) * 2 for moved, _ in comparison.values]
        if (
            isinstance(channels, Mixing)
            or not _is_rounded(comparison)
            or not Comparison(blank, comparison.labels).allows(channels)
        ):
            return None
        sides = [(moved, applied(channels, plain)) for moved, plain in comparison.values]
        if any(abs(a - b).max() > _tolerance(a, abs(a).max()) for a, b in sides):
            return None
        return [abs(np.stack([a[a != b], np.where(a * b < 0, 0, b)[a != b]])) for a, b in sides]


def _is_rounded(comparison: Comparison) -> bool:
    return all(a.dtype.kind == b.dtype.kind == "f" and a.shape == b.shape and a.size for a, b in comparison.values)


def _tolerance(weights: np.ndarray, size: float) -> float:
    """The rounding of a number of this ``size`` in the dtype of the weights."""
    return _ULPS * float(np.finfo(weights.dtype).eps) * size if weights.dtype.kind == "f" else 0


def nearest_filters(comparison: Comparison) -> ChannelMap:
    """For each moved filter the nearest plain one that is still free, or its negative."""
    count = len(comparison.values[0][0])
    if not _is_rounded(comparison) or count > _MOST_FILTERS:
        return None
    random = np.random.default_rng(0)
    sketches = [(pair, random.normal(size=(pair[0].shape[1], 8))) for pair in comparison.values]
    moved, plain = (np.hstack([pair[run] @ sketch for pair, sketch in sketches]) for run in (0, 1))
    free, found = np.ones(count, bool), []
    for number, row in enumerate(moved):
        allowed = (
            free if comparison.labels is None else free & (comparison.labels[1] == comparison.labels[0][number]).all(1)
        )
        gaps = np.where(allowed, [abs(plain - row).sum(1), abs(plain + row).sum(1)], np.inf)
        is_negated, source = np.unravel_index(gaps.argmin(), gaps.shape)
        found.append((source, -1 if is_negated else 1))
        free[source] = False
    return permutation(*np.array(found).T)


class Snap:
    """A function of weights that gives those which should be equal one magnitude, the least among them."""

    def __init__(self, pairs: Iterable[Pairs]) -> None:
        ends = np.hstack(list(pairs))
        self._old, places = np.unique(ends, return_inverse=True)
        places, self._new = places.reshape(ends.shape), self._old.copy()
        while not np.array_equal(*(own := self._new[places])):
            np.minimum.at(self._new, places, own.min(0)[None].repeat(2, 0))

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        places = np.searchsorted(self._old, abs(weights)).clip(max=len(self._old) - 1)
        return np.where(self._old[places] == abs(weights), np.sign(weights) * self._new[places], weights)
