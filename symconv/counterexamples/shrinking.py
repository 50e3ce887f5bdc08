"""Makes a failing trial simple: a small frame, few non-zero values, and small whole numbers."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from symconv.counterexamples.alignment import NothingToCompare
from symconv.counterexamples.stages import Trial
from symconv.counterexamples.subjects import Rejected
from symconv.counterexamples.unknowns import allowed_values

_FEW = 24  # so many values are worth simplifying one by one
_RESTARTS = 150


class Slot:
    """One array of a trial: its scene, or the weights ``name``."""

    def __init__(self, shrinker: Shrinker, name: str | None = None) -> None:
        self._shrinker, self._name = shrinker, name
        self._domain = shrinker.best.stage.subject.domain
        self.blank = self._domain.blank if name is None else 0

    @property
    def array(self) -> np.ndarray:
        best = self._shrinker.best
        return best.scene if self._name is None else best.weights[self._name]

    @property
    def marked(self) -> np.ndarray:
        """The flat indices of the values that are not blank."""
        return np.flatnonzero(self.array != self.blank)

    def attempt(self, array: np.ndarray) -> bool:
        best = self._shrinker.best
        array = self._domain.cast(array) if self._name is None else np.asarray(array + 0.0)
        if np.array_equal(array, self.array, equal_nan=True):
            return False
        trial = best.but(scene=array) if self._name is None else best.but(weights={**best.weights, self._name: array})
        return self._shrinker.attempt(trial)

    def attempt_at(self, indices: np.ndarray | int, values: object) -> bool:
        array = self.array.astype(np.result_type(self.array, float), order="C")
        array.reshape(-1)[indices] = values
        return self.attempt(array)


class Shrinker:
    """``best`` is always the simplest trial so far for which ``fails`` was true."""

    def __init__(self, trial: Trial, fails: Callable[[Trial], bool]) -> None:
        self.best, self._fails = trial, fails

    def attempt(self, trial: Trial) -> bool:
        if self._fails(trial):
            self.best = trial
            return True
        return False

    def aim(self, spot: dict[int, int]) -> None:
        """Keep only what lies around ``spot``, which gives a place along some axes of the scene."""
        slot, radius = Slot(self), 2
        while len(slot.marked) > 2 and 4 * radius < max(slot.array.shape[axis] for axis in spot):
            box = tuple(
                slice(max(spot[axis] - radius, 0), spot[axis] + radius + 1) if axis in spot else slice(None)
                for axis in range(slot.array.ndim)
            )
            scene = np.full_like(slot.array, slot.blank)
            scene[box] = slot.array[box]
            if self.attempt(self.best.but(scene=scene)):
                return
            radius *= 4

    def shrink(self, *, scene: bool, restarts: bool) -> None:
        """Simplify the weights, and the ``scene`` if allowed. ``restarts`` are for models that are cheap to run."""
        self._descend(scene)
        if scene and restarts and self._restart():
            self._descend(scene)

    def _descend(self, scene: bool) -> None:
        graph = self.best.stage.subject.graph(self.best.stage.shape)
        symbols = {unknown.name: unknown.symbol for unknown in graph.unknowns if unknown.symbol} if graph else {}
        slots = [Slot(self, name) for name in self.best.weights if name not in symbols]
        for _ in range(4):
            before = self.best
            if scene:
                if not self.best.stage.subject.is_heavy:  # whose budget may not last for both
                    self._crop()
                _thin_out(Slot(self))
                self._crop()
            for name, symbol in symbols.items():
                values = sorted(allowed_values(symbol), key=lambda value: (not isinstance(value, int), abs(value)))
                for value in itertools.takewhile(lambda value: value != self.best.weights[name], values):  # noqa: B023
                    if self.attempt(self.best.but(weights={**self.best.weights, name: np.array(value)})):
                        break
            for slot in slots:
                _thin_out(slot)
            for slot in [*[Slot(self)] * scene, *slots]:
                _round_off(slot)
            if self.best is before:
                return

    def _crop(self) -> None:
        free = [axis for axis, side in enumerate(self.best.stage.subject.template) if side is None]
        groups = [[axis] for axis in free]
        while any([self._crop_axes(axes) for axes in groups]) or (len(free) > 1 and self._crop_axes(free)):  # noqa: C419
            pass

    def _crop_axes(self, axes: list[int]) -> bool:
        """Cut the same amount off each of ``axes``, as much as will do."""
        start = self.best
        amount = min(start.scene.shape[axis] for axis in axes) - 1
        while amount > 0:
            # Which end goes matters, and so does what is left of the size after dividing by a stride.
            if not any(self._attempt_cut(axes, amount, front) for front in dict.fromkeys((0, amount, amount // 2))):
                amount = amount - 1 if amount <= 4 else 1 << ((amount - 1).bit_length() - 1)
            amount = min(amount, *(self.best.scene.shape[axis] - 1 for axis in axes))
        return self.best is not start

    def _attempt_cut(self, axes: list[int], amount: int, front: int) -> bool:
        scene = self.best.scene
        kept = scene[
            tuple(slice(front, n - amount + front) if a in axes else slice(None) for a, n in enumerate(scene.shape))
        ]
        try:
            stage = self.best.stage.cropped(kept.shape)
        except (NothingToCompare, Rejected):
            return False
        return self.attempt(self.best.but(stage=stage, scene=kept))

    def _restart(self) -> bool:
        """Where no single pixel can go, another arrangement of fewer pixels nearby may fail all the same."""
        start, random = self.best, np.random.default_rng(0)
        for number in range(_RESTARTS):
            slot = Slot(self)
            places = np.argwhere(slot.array != slot.blank)
            if not 1 < len(places) <= 4 * _FEW or number >= _RESTARTS * (len(places) - 1) / 4:
                break
            corner = places[random.integers(len(places))]
            scene = np.full_like(slot.array, slot.blank)
            for _ in range(random.integers(1, min(len(places), 7))):
                place = np.clip(corner + random.integers(-1, 2, scene.ndim), 0, np.array(scene.shape) - 1)
                scene[tuple(place)] = slot.array[tuple(places[random.integers(len(places))])]
            self.attempt(self.best.but(scene=scene))
        return self.best is not start


def _thin_out(slot: Slot) -> None:
    """Blank as many values as possible: runs of them, from all at once down to single ones."""
    marked = slot.marked
    if not len(marked) or slot.attempt_at(marked, slot.blank):
        return
    if len(marked) > 2:
        largest = np.abs(slot.array.ravel()[marked].astype(complex) - slot.blank).argmax()
        if slot.attempt_at(np.delete(marked, largest), slot.blank):
            return
        _thin_out_slabs(slot)
    run = (len(slot.marked) + 1) // 2
    while run and len(marked := slot.marked) > 1:
        starts = range(0, len(marked), run)
        if len(starts) > 16 * _FEW:
            return
        for start in reversed(starts):
            if len(slot.marked) > len(marked[start : start + run]):
                slot.attempt_at(marked[start : start + run], slot.blank)
        run = min(run // 2, (len(slot.marked) + 1) // 2)


def _thin_out_slabs(slot: Slot) -> None:
    """Narrow the box around the values, since those that matter together lie together."""
    for axis, end in itertools.product(range(slot.array.ndim), (1, -1)):
        width = slot.array.shape[axis] // 2
        while width and len(marked := slot.marked) > 2:
            along = end * np.unravel_index(marked, slot.array.shape)[axis]
            width = min(width, (along.max() - along.min() + 1) // 2)
            if width and not slot.attempt_at(marked[along > along.max() - width], slot.blank):
                width //= 2


def _round_off(slot: Slot) -> None:
    """Replace the values by small whole numbers, together if possible and else one by one."""
    marked = slot.marked
    if not len(marked):
        return
    for values in _simpler_together(slot.array.ravel()[marked].astype(np.result_type(slot.array, float))):
        if np.array_equal(values, slot.array.ravel()[marked]) or slot.attempt_at(marked, values):
            break
    for index in slot.marked if len(slot.marked) <= _FEW else ():
        value = slot.array.flat[index].item()
        for simpler in _simpler_alone(value):
            if simpler == value or slot.attempt_at(index, simpler):
                break
        _lower(slot, index)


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


def _lower(slot: Slot, index: int) -> None:
    """Bisect a whole number towards zero."""
    value = slot.array.flat[index].item()
    if value.imag or not float(value.real).is_integer():
        return
    sign, low, high = np.sign(value.real), max(1, abs(slot.blank)), abs(value.real)
    while high - low > 1:
        middle = min((low + high) // 2, 4 * low)
        low, high = (low, middle) if slot.attempt_at(index, sign * middle) else (middle, high)
