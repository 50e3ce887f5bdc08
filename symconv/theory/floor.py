"""The floor that an architecture puts under the loss on a dataset."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any, NamedTuple, Unpack

import numpy as np
import sympy as sp

from symconv import limits
from symconv.errors import SymconvError
from symconv.frontends.model import Model
from symconv.frontends.usage import Usage, UsageOptions
from symconv.graph.evaluation import to_tensor
from symconv.graph.numbers import exact
from symconv.theory.dataset import Dataset, open_dataset
from symconv.theory.fitting import Fit, best_fit
from symconv.theory.labels import output_groups
from symconv.theory.sums import combined, gram, group_sums, spread_within

_SHOWN = 3  # conflicts in the printed result


class Place(NamedTuple):
    """A ``target``, at ``position`` in the output for the image numbered ``image``."""

    image: int
    position: tuple[int, ...]
    target: Any

    def __str__(self) -> str:
        return f"{_number_text(self.target)} at {self.position} of image {self.image}"


class LossFloor:
    """What :func:`loss_floor` returns. All but ``bound`` is computed when it is first read.

    Attributes
    ----------
    bound : sympy.Rational
        The exact minimum of ``loss``, which no weights can beat.
    """

    def __init__(self, model: Model, data: Dataset) -> None:
        self._model, self._data = model, data
        groups = output_groups(data.batches)
        self._groups = groups if len(groups) == len(data.targets) else groups[data.present]
        self._parts = [data.targets.real, data.targets.imag] if data.targets.dtype.kind == "c" else [data.targets]
        self.bound = exact(sum(spread_within(part, self._groups) for part in self._parts))

    @cached_property
    def loss(self) -> sp.Expr:
        """The summed squared error, with one symbol for the score of each group of targets."""
        sizes = np.bincount(self._groups)
        used = np.flatnonzero(sizes)
        limits.refuse_above(limits.SCORES, len(used), "the number of scores in the loss", "Use .bound and .conflicts.")
        is_real = len(self._parts) == 1
        names = ["s"] if len(used) == 1 else [f"s{number}" for number in range(len(used))]
        scores = [sp.Symbol(name, real=is_real or None) for name in names]
        terms = []
        for part, component in zip(self._parts, [sp.Id] if is_real else [sp.re, sp.im], strict=True):
            units, sums = group_sums(part, self._groups, len(sizes))
            terms.append(exact(gram(part[None])[0, 0]))
            totals = combined(units, sums[:, used])
            for score, size, total in zip(map(component, scores), sizes[used].tolist(), totals, strict=True):
                terms += [size * score**2, exact(-2 * total) * score]
        return sp.Add(*terms)

    @cached_property
    def conflicts(self) -> list[tuple[Place, ...]]:
        """The groups whose targets disagree. Each holds a ``(image, position, target)`` for every one of its places."""
        rows = np.flatnonzero(self._disagrees[self._groups])
        conflicts: dict[int, list[Place]] = {}
        for group, place in sorted(zip(self._groups[rows].tolist(), self._places(rows), strict=True), key=_by_place):
            conflicts.setdefault(group, []).append(place)
        return [tuple(places) for places in conflicts.values()]

    @property
    def best(self) -> Any:
        """A copy of the model with the weights of least loss. It must be linear in its unknown weights."""
        return self._fit.model

    @property
    def best_weights(self) -> dict[str, np.ndarray]:
        """The weights of ``best``, by name. They are fractions unless the images hold floats that need rounding."""
        return self._fit.weights

    @property
    def best_loss(self) -> Any:
        """The loss of ``best``. It is above ``bound`` if the weights cannot set every score freely."""
        return self._fit.loss

    @cached_property
    def _fit(self) -> Fit:
        return best_fit(self._model, self._data, self._groups, roughly=False)

    @cached_property
    def _disagrees(self) -> np.ndarray:
        """For each group, whether its targets differ."""
        targets = self._data.targets
        some = np.zeros(self._groups.max() + 1, targets.dtype)
        some[self._groups] = targets
        return np.bincount(self._groups, targets != some[self._groups]) > 0

    def _places(self, rows: np.ndarray) -> list[Place]:
        images: list[int] = []
        positions: list[tuple[int, ...]] = []
        for batch, numbers, places in self._data.locate(rows):
            layout = batch.graph.output_layout
            in_array = to_tensor(np.arange(math.prod(layout.shape)).reshape(layout.shape), layout).ravel()[places]
            images += batch.numbers[numbers].tolist()
            indices = [index.tolist() for index in np.unravel_index(in_array, layout.shape or 1)]
            positions += zip(*indices, strict=True) if layout.shape else [()] * len(places)
        return list(map(Place, images, positions, self._data.targets[rows].tolist()))

    def __repr__(self) -> str:
        targets, groups = len(self._groups), int(np.count_nonzero(np.bincount(self._groups)))
        conflicts = np.flatnonzero(self._disagrees)
        lines = [
            f"Floor:    no weights reach a loss below {_number_text(self.bound)}.",
            f"Groups:   {_counted(targets, 'target')} in {_counted(groups, 'group')} of outputs that must be equal; "
            f"the targets disagree in {len(conflicts) or 'none'}.",
        ]
        for group in conflicts[:_SHOWN]:
            rows = np.flatnonzero(self._groups == group)
            values = self._data.targets[rows]
            pair = self._places(rows[[0, int(np.argmax(values != values[0]))]])
            lines.append(f"Conflict: {pair[0]}, but {pair[1]}.")
        return "\n".join([*lines, f"Best:     {self._best_text()}"])

    def _best_text(self) -> str:
        try:
            loss = best_fit(self._model, self._data, self._groups, roughly=True).loss
        except SymconvError as error:
            return str(error)
        rounding = 1e-12 * float(np.sum(np.abs(self._data.targets) ** 2)) if isinstance(loss, float) else 0
        if loss - self.bound <= rounding:
            return "the best weights reach the floor."
        return f"the best weights reach {_number_text(loss)}, above the floor of {_number_text(self.bound)}."


def _by_place(entry: tuple[int, Place]) -> tuple[Any, ...]:
    return entry[1][:2]


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _number_text(number: Any) -> str:
    if isinstance(number, float | complex):
        return f"{number:.10g}"
    number = exact(number)
    return str(number) if number.q < 10**6 and abs(number.p) < 10**18 else f"about {number.evalf(10)}"


def loss_floor(model: object, images: object, targets: object, **options: Unpack[UsageOptions]) -> LossFloor:
    """The least summed squared error that an architecture allows on a dataset, whatever its weights.

    Outputs with equal receptive fields, with padding and stride phase counted, get equal scores. Where their targets
    differ, some loss remains.

    Parameters
    ----------
    model : layers, torch.nn.Module, or ONNX path or ModelProto
    images : sequence of arrays
        Each exactly as the model takes it, or a mapping of its several inputs. Their sizes may differ.
    targets : sequence of arrays
        One for each image, in the shape of its output. NaN means that there is no target.
    output, inputs, axes, ndim : optional
        As in :func:`check`. The targets are for one output.

    Returns
    -------
    LossFloor

    Examples
    --------
    >>> floor = sc.loss_floor(sc.Conv((2,)), [[1, 2, 1, 2]], [[1, np.nan, -1]])
    >>> floor.loss, floor.bound
    (2*s**2 + 2, 2)
    """
    opened, data = open_dataset(model, images, targets, Usage.of(options))
    if len({batch.graph.unknowns for batch in data.batches}) > 1:
        raise SymconvError("images differ in size, but the model has weights for each position; give one size.")
    return LossFloor(opened, data)
