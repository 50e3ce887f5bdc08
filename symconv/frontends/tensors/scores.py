"""Attention scores, from the product of queries and keys up to their product with the values.

Scores pair each position with every other, which a graph can hold only with all keys as channels. So they are
*deferred*: each operation on them is written down, and gets its nodes only if something other than attention reads it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from symconv.errors import SymconvError
from symconv.frontends.tensors.values import (
    Constant,
    InputBuilder,
    Operand,
    Provenance,
    RowMaxima,
    Scores,
    ScoreStep,
    Traced,
    Unsupported,
    channels,
)
from symconv.graph.functions import Elementwise, Slot
from symconv.graph.patterns import axes_of
from symconv.graph.primitives import Opaque, Space

SOFTMAX, LESS_MAXIMA, ZERO_FOR_NAN = "softmax", "less the maxima", "zero for NaN"  # the steps that are no functions


class Deferred(Traced):
    """An array of ``shape`` that ``make`` lowers once its node or its layout is asked for."""

    __slots__ = ("_make", "_origin")

    def __init__(
        self, graph: InputBuilder, shape: Sequence[int], make: Callable[[], Traced], provenance: Provenance | None
    ) -> None:
        self.graph, self.shape, self.provenance = graph, tuple(shape), provenance
        self._make, self._origin = make, graph.origin

    def __getattr__(self, name: str) -> object:
        if name not in ("node", "axes"):
            raise AttributeError(name)
        graph = self.graph
        with graph.within(self._origin):
            try:
                made = self._make()
                self.node, self.axes = made.node, made.axes
            except (Unsupported, SymconvError) as error:
                ndim = len(graph.input.sides)
                opaque = Opaque(Space(math.prod(self.shape), (1,) * ndim, (False,) * ndim), str(error))
                self.node, self.axes = graph.add(opaque, graph.input), tuple(map(channels, self.shape))
        return getattr(self, name)


def deferred(x: Traced, shape: Sequence[int], step: Callable[[Traced], Traced], made: Provenance | None) -> Deferred:
    """What ``step`` will make of ``x``."""
    return Deferred(x.graph, shape, lambda: step(x.made_as(None)), made)


def with_keys_along(x: Traced, axis: int) -> Scores | None:
    """``x`` as scores whose keys lie along ``axis``. Until a step works along the keys, either factor may hold them."""
    if not isinstance(scores := x.provenance, Scores) or x.axis(axis) not in scores.places:
        return None
    if x.axis(axis) == scores.places[1]:
        return scores
    if any(step.function in (SOFTMAX, LESS_MAXIMA) for step in scores.history):
        return None
    history = tuple(
        ScoreStep(function, tuple(c.transpose([0, 2, 1]) if isinstance(c, Constant) else c for c in operands))
        for function, operands in scores.history
    )
    return scores._replace(places=scores.places[::-1], history=history, is_swapped=not scores.is_swapped)


def permuted_scores(scores: Scores, shape: Sequence[int], order: Sequence[int]) -> Scores | None:
    """The queries and the keys may go anywhere, but the other axes must keep their order."""
    batch = [axis for axis in order if axis not in scores.places and shape[axis] != 1]
    query, key = map(list(order).index, scores.places)
    return scores._replace(places=(query, key)) if batch == sorted(batch) else None


def reshaped_scores(scores: Scores, old: Sequence[int], new: Sequence[int]) -> Scores | None:
    """The queries and the keys must each keep an axis to themselves."""
    places: list[int] = []
    for place in scores.places:
        before = math.prod(old[:place])
        fitting = (axis for axis in range(len(new)) if axis not in places and math.prod(new[:axis]) == before)
        if (found := next((axis for axis in fitting if new[axis] == old[place]), None)) is None:
            return None
        places.append(found)
    return scores._replace(places=(places[0], places[1]))


def mapped_scores(function: str | Elementwise, operands: Sequence[Operand], shape: Sequence[int]) -> Scores | None:
    """The scores after a function of elements whose result has ``shape``, if it still treats them as scores."""
    first, *others = (operand for operand in operands if isinstance(operand, Traced))
    if not isinstance(scores := first.provenance, Scores) or first.shape != tuple(shape):
        return None
    if not others:
        return scores.then(function, *(_as_operand(operand, scores, shape) for operand in operands))
    other = others[0].provenance
    if function == "sub" and isinstance(other, RowMaxima) and others[0].ndim == len(shape):
        along = with_keys_along(first, other.axis)
        return along and along.then(LESS_MAXIMA)
    if function == "where" and operands[0] is first and isinstance(other, Scores) and _is_zero(operands[1]):
        is_about_them = scores.query is other.query and scores.key is other.key and scores.places == other.places
        if is_about_them and scores.history == (*other.history, ScoreStep("isnan", (Slot.INPUT,))):
            return other.then(ZERO_FOR_NAN) if others[0].shape == first.shape else None
    return None


def _number(operand: Operand) -> Operand:
    if isinstance(operand, Constant) and not operand.learned and all(size == 1 for size in operand.shape):
        return operand.load().item()
    return operand


def _is_zero(operand: Operand) -> bool:
    return not isinstance(number := _number(operand), Traced | Constant) and number == 0


def _as_operand(operand: Operand, scores: Scores, shape: Sequence[int]) -> Slot | float | Constant:
    """A constant is laid out as (batch, queries, keys), with the size 1 where it does not vary."""
    if not isinstance(operand := _number(operand), Constant):
        return Slot.INPUT if isinstance(operand, Traced) else operand
    others = [axis for axis in range(len(shape)) if axis not in scores.places]
    own = operand.reshape((1,) * (len(shape) - operand.ndim) + operand.shape).transpose([*others, *scores.places])
    batch, matrix = [shape[axis] for axis in others], own.shape[-2:]
    if _varies_with_batch(own):
        return own.expand((*batch, *matrix)).reshape((math.prod(batch), *matrix))
    return replace(own, shape=(1, *matrix), load=lambda: own.load()[(0,) * len(batch)][None])


def _varies_with_batch(x: Constant) -> bool:
    if all(size == 1 for size in x.shape[:-2]):
        return False
    if x.pattern is not None:
        return min(axes_of(x.pattern), default=0) < -2
    return math.prod(replace(x, learned=x.is_trainable).compact().shape[:-2]) > 1
