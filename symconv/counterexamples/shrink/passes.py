"""The ways to simplify a trial. Each proposes simpler ones, for as long as any of them still fails."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np
import sympy as sp

from symconv.counterexamples.generate.weights import allowed_values
from symconv.counterexamples.judge.alignment import Inconclusive
from symconv.counterexamples.judge.trial import Trial

_FEW = 24  # so many values are worth simplifying one by one
_ROUNDS, _RESTARTS = 4, 150


class Attempts(Protocol):
    """What a pass proposes its trials to. One that still fails becomes the ``best``."""

    best: Trial

    def attempt(self, trial: Trial) -> bool: ...


class _Array:
    """One array of the best trial so far: its scene, or the weights ``name``."""

    def __init__(self, attempts: Attempts, name: str | None = None) -> None:
        self._attempts, self._name = attempts, name
        self._domain = attempts.best.harness.domain
        self.blank = self._domain.blank if name is None else 0
        self._marked: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def array(self) -> np.ndarray:
        best = self._attempts.best
        return best.scene if self._name is None else best.weights[self._name]

    @property
    def marked(self) -> np.ndarray:
        """The flat indices of the values that are not blank."""
        if self._marked is None or self._marked[0] is not self.array:
            self._marked = self.array, np.flatnonzero(self.array != self.blank)
        return self._marked[1]

    def attempt_at(self, indices: np.ndarray | int, values: complex | np.ndarray) -> bool:
        """Whether the trial still fails with other values at ``indices``, which are among the marked ones."""
        best, old = self._attempts.best, self.array
        values = np.asarray(values) + 0.0  # no negative zeros
        values = self._domain.cast(values) if self._name is None else values
        if ((values == old.flat[indices]) | (np.isnan(values) & np.isnan(old.flat[indices]))).all():
            return False
        if self._name is None:
            array = old.copy()
        else:  # a large kernel is mostly zeros, which cost nothing until they are written
            array = np.zeros(old.shape, np.result_type(old, float))
            array.flat[self.marked] = old.flat[self.marked]
        array.flat[indices] = values
        return self._attempts.attempt(
            best.with_scene(array) if self._name is None else best.with_weight(self._name, array)
        )


def aim(attempts: Attempts, spot: dict[int, int]) -> None:
    """Keep only what lies around ``spot``, which gives a place along some axes of the scene."""
    target, radius = _Array(attempts), 2
    while len(target.marked) > 2 and 4 * radius < max(target.array.shape[axis] for axis in spot):
        box = tuple(
            slice(max(spot[axis] - radius, 0), spot[axis] + radius + 1) if axis in spot else slice(None)
            for axis in range(target.array.ndim)
        )
        scene = np.full_like(target.array, target.blank)
        scene[box] = target.array[box]
        if attempts.attempt(attempts.best.with_scene(scene)):
            return
        radius *= 4


def descend(attempts: Attempts, *, scene: bool) -> None:
    """Simplify the weights, and the ``scene`` if allowed, until nothing changes."""
    unknowns = (unknown for graph in attempts.best.experiment.graphs for unknown in graph.unknowns)
    symbols = {unknown.name: unknown.symbol for unknown in unknowns if unknown.symbol}
    weights, pixels = (
        [_Array(attempts, name) for name in attempts.best.weights if name not in symbols],
        _Array(attempts),
    )
    is_heavy, crop = attempts.best.harness.is_heavy, partial(_crop, attempts)
    passes = [partial(_simplify_symbol, attempts, name, symbol) for name, symbol in symbols.items()]
    passes += [partial(_thin_out, array) for array in weights]
    if scene:  # a heavy model's budget may not last for both crops
        first = [partial(_thin_out, pixels), crop] if is_heavy else [crop, partial(_thin_out, pixels), crop]
        passes = [*first, *passes, partial(_round_off, pixels)]
    passes += [partial(_round_off, array) for array in weights]
    left_by: dict[Callable[[], None], Trial] = {}
    for _ in range(_ROUNDS):
        for simplify in passes:
            if left_by.get(simplify) is not attempts.best:
                simplify()
                left_by[simplify] = attempts.best
        # Another round on a heavy model is worth its runs only if the scene can still lose pixels.
        if is_heavy and len(pixels.marked) <= 1:
            return


def _simplify_symbol(attempts: Attempts, name: str, symbol: sp.Symbol) -> None:
    for value in sorted(allowed_values(symbol), key=lambda value: (not isinstance(value, int), abs(value))):
        if value == attempts.best.weights[name] or attempts.attempt(attempts.best.with_weight(name, np.array(value))):
            return


def _crop(attempts: Attempts) -> None:
    free = [axis for axis, side in enumerate(attempts.best.harness.template) if side is None]
    groups = [[axis] for axis in free]
    stuck: dict[int, Trial] = {}
    for number, axes in itertools.cycle(enumerate([*groups, free] if free[1:] else groups)):
        if stuck.get(number) is attempts.best:
            return
        _crop_axes(attempts, axes)
        stuck[number] = attempts.best


def _crop_axes(attempts: Attempts, axes: list[int]) -> None:
    """Cut the same amount off each of ``axes``, as much as will do."""
    amount = min(attempts.best.scene.shape[axis] for axis in axes) - 1
    while amount > 0:
        # Which end goes matters, and so does what is left of the size after dividing by a stride.
        if not any(_attempt_cut(attempts, axes, amount, front) for front in dict.fromkeys((0, amount, amount // 2))):
            amount = amount - 1 if amount <= 4 else 1 << ((amount - 1).bit_length() - 1)
        amount = min(amount, *(attempts.best.scene.shape[axis] - 1 for axis in axes))


def _attempt_cut(attempts: Attempts, axes: list[int], amount: int, front: int) -> bool:
    scene = attempts.best.scene
    kept = scene[
        tuple(slice(front, n - amount + front) if a in axes else slice(None) for a, n in enumerate(scene.shape))
    ]
    try:
        experiment = attempts.best.experiment.cropped(kept.shape, tuple(front * (a in axes) for a in range(scene.ndim)))
    except Inconclusive:
        return False
    return attempts.attempt(replace(attempts.best, experiment=experiment, scene=kept))


def restart(attempts: Attempts) -> bool:
    """Where no single pixel can go, another arrangement of fewer pixels nearby may fail all the same."""
    start, random, target, tried = attempts.best, np.random.default_rng(0), _Array(attempts), set()
    for number in range(_RESTARTS):
        marked, shape = target.marked, target.array.shape
        if not 1 < len(marked) <= 4 * _FEW or number >= _RESTARTS * (len(marked) - 1) / 4:
            break
        centre, *sources = random.choice(marked, 1 + random.integers(1, min(len(marked), 7)))
        places = random.integers(-1, 2, (len(sources), len(shape))) + np.unravel_index(centre, shape)
        scene = np.full_like(target.array, target.blank)
        scene.flat[np.ravel_multi_index(tuple(places.T), shape, "clip")] = target.array.flat[sources]
        if (key := hash(scene.tobytes())) not in tried:
            tried.add(key)
            attempts.attempt(attempts.best.with_scene(scene))
    return attempts.best is not start


def _thin_out(target: _Array) -> None:
    """Blank as many values as possible: runs of them, from all at once down to single ones."""
    marked = target.marked
    if not len(marked) or target.attempt_at(marked, target.blank):
        return
    if len(marked) > 2:
        largest = np.abs(target.array.ravel()[marked].astype(complex) - target.blank).argmax()
        if target.attempt_at(np.delete(marked, largest), target.blank):
            return
        _thin_out_slabs(target)
    run = (len(target.marked) + 1) // 2
    while run and len(marked := target.marked) > 1:
        starts = range(0, len(marked), run)
        if len(starts) > 16 * _FEW:
            return
        for start in reversed(starts):
            if len(target.marked) > len(marked[start : start + run]):
                target.attempt_at(marked[start : start + run], target.blank)
        run = min(run // 2, (len(target.marked) + 1) // 2)


def _thin_out_slabs(target: _Array) -> None:
    """Narrow the box around the values, since those that matter together lie together."""
    for axis, end in itertools.product(range(target.array.ndim), (1, -1)):
        width = target.array.shape[axis] // 2
        while width and len(marked := target.marked) > 2:
            along = end * np.unravel_index(marked, target.array.shape)[axis]
            width = min(width, (along.max() - along.min() + 1) // 2)
            if width and not target.attempt_at(marked[along > along.max() - width], target.blank):
                width //= 2


def _round_off(target: _Array) -> None:
    """Replace the values by small whole numbers, together if possible and else one by one."""
    marked = target.marked
    if not len(marked):
        return
    for values in _simpler_together(target.array.ravel()[marked].astype(np.result_type(target.array, float))):
        if np.array_equal(values, target.array.ravel()[marked]) or target.attempt_at(marked, values):
            break
    for index in target.marked if len(target.marked) <= _FEW else ():
        value = target.array.flat[index].item()
        for simpler in _simpler_alone(value):
            if simpler == value or target.attempt_at(index, simpler):
                break
        _lower(target, index)


def _simpler_together(values: np.ndarray) -> Iterator[np.ndarray]:
    yield np.ones(len(values))
    values = np.nan_to_num(values, nan=1, posinf=1, neginf=-1)
    signs = np.sign(values.real) + (1j * np.sign(values.imag) if values.imag.any() else 0)
    yield signs
    sizes = np.abs(values)
    yield signs * (1 + np.unique(sizes, return_inverse=True)[1]) if len(values) <= _FEW else signs
    for top in (2, 3, 5, 10, 20, 50, 100):
        yield np.round(values / sizes.max() * top)
    for digits in range(4):
        yield np.round(values, digits)


def _simpler_alone(value: complex) -> Iterator[complex]:
    yield from (1, -1) if value.real < 0 else (1,)
    if value.imag:
        yield from (1j, value.real, 1j * value.imag)
    if np.isfinite(value):
        yield from (
            np.round(value),
            np.sign(value.real) * np.ceil(abs(value.real)),
            np.round(value, 1),
            np.round(value, 2),
        )


def _lower(target: _Array, index: int) -> None:
    """Bisect a whole number towards zero."""
    value = target.array.flat[index].item()
    if value.imag or not float(value.real).is_integer():
        return
    sign, low, high = np.sign(value.real), max(1, abs(target.blank)), abs(value.real)
    while high - low > 1:
        middle = min((low + high) // 2, 4 * low)
        low, high = (low, middle) if target.attempt_at(index, sign * middle) else (middle, high)
