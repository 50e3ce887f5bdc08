"""Reductions over the whole image, gathered a strip at a time."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from symconv.graph.functions import Slot
from symconv.graph.lowerings import ADD, MULTIPLY, pointwise
from symconv.graph.nodes import Node
from symconv.graph.numbers import as_numbers, divided
from symconv.graph.primitives import Input, Pointwise, Primitive, Reduce
from symconv.rewrites.programs import GraphProgram, make
from symconv.rewrites.regions import Box

_SUBTRACT, _SQUARE = pointwise("sub", Slot.INPUT, Slot.INPUT), pointwise("square")
_SQUARES = (_SQUARE.function, pointwise("pow", Slot.INPUT, 2).function, MULTIPLY.function)


class Statistic(NamedTuple):
    """The reduction ``result`` of the map ``operand``. Beside a mean, ``variance`` is gathered in the same pass."""

    operand: Node
    result: Node
    variance: Node | None = None

    @property
    def reduce(self) -> Reduce:
        assert isinstance(self.result.op, Reduce)
        return self.result.op

    @property
    def results(self) -> tuple[Node, ...]:
        return (self.result,) if self.variance is None else (self.result, self.variance)

    def result_box(self, box: Box) -> Box:
        """The results that this box of the operand bears on."""
        return tuple(range(1) if axis in self.reduce.axes else run for axis, run in enumerate(box))

    def of_a_strip(self, sides: tuple[int, ...]) -> GraphProgram:
        """What computes the results for a part of the operand with these ``sides``."""
        x = make(Input(self.operand.space._replace(sides=sides)), origin=self.result.origin)
        result = _added([], self.reduce, x)
        return GraphProgram((x,), (result,) if self.variance is None else (result, _variance([], x, result)))


def with_plain_variances(nodes: Sequence[Node], axes: frozenset[int]) -> tuple[list[Node], dict[Node, Node]]:
    """New nodes, and the new for each old, with var(x) + (mean(x) - m)² for each mean of (x - m)² over ``axes``.

    The latter needs m before it can start, and so a pass of its own. The former is gathered together with m.
    """
    result: list[Node] = []
    new: dict[Node, Node] = {}
    for old in nodes:
        node = replace(old, inputs=tuple(new[source] for source in old.inputs))
        match _deviation(node):
            case (x, centre) if isinstance(op := node.op, Reduce) and not axes.isdisjoint(op.axes):
                mean = _mean_behind(centre, x, op.axes) or _added(result, Reduce(op.axes, "mean"), x, like=node)
                value = _variance(result, x, mean)
                if centre is not mean:
                    value = _added(result, ADD, value, _added(result, _SQUARE, _added(result, _SUBTRACT, mean, centre)))
                if op.op == "sum":
                    count = math.prod(x.sides[axis] for axis in op.axes)
                    value = _added(result, pointwise("mul", Slot.INPUT, count), value)
                new[old] = value
            case _:
                result.append(node)
                new[old] = node
    return result, new


def as_statistic(node: Node) -> Statistic:
    """What to gather for a reduction."""
    match _deviation(node):
        case (x, centre) if centre.inputs == (x,) and centre.op == node.op and _is_mean(node):
            return Statistic(x, centre, node)
    return Statistic(node.inputs[0], node)


def _is_mean(node: Node) -> bool:
    return isinstance(node.op, Reduce) and node.op.op == "mean"


def _deviation(node: Node) -> tuple[Node, Node] | None:
    """x and m, if ``node`` is the sum or mean of (x - m)² over axes along which only x varies."""
    if not isinstance(op := node.op, Reduce) or op.op not in ("sum", "mean"):
        return None
    square = node.inputs[0]
    if not (isinstance(square.op, Pointwise) and square.op.function in _SQUARES and len(set(square.inputs)) == 1):
        return None
    difference = square.inputs[0]
    if not (isinstance(difference.op, Pointwise) and difference.op.function == _SUBTRACT.function):
        return None
    x, centre = difference.inputs
    return (x, centre) if x.space == difference.space and not any(centre.grid[axis] for axis in op.axes) else None


def _mean_behind(centre: Node, x: Node, axes: tuple[int, ...]) -> Node | None:
    """The mean of each channel of ``x``, if ``centre`` is made of that, as a group's mean is."""
    while len(centre.inputs) == 1 and centre.inputs[0] is not x:
        centre = centre.inputs[0]
    return centre if centre.inputs == (x,) and centre.op == Reduce(axes, "mean") else None


def _variance(nodes: list[Node], x: Node, mean: Node) -> Node:
    return _added(nodes, mean.op, _added(nodes, _SQUARE, _added(nodes, _SUBTRACT, x, mean, like=mean)))


def _added(nodes: list[Node], op: Primitive, *inputs: Node, like: Node | None = None) -> Node:
    nodes.append(make(op, *inputs, origin=(like or inputs[0]).origin))
    return nodes[-1]


class StatisticTally:
    """A statistic so far, for an array of results. Floats add up in float64, and whole numbers exactly.

    Variances are merged from each strip's own, about its own mean, so a large offset costs no digits.
    """

    def __init__(self, op: str, shape: tuple[int, ...], like: Sequence[np.ndarray]) -> None:
        self._op, self._dtype = op, like[0].dtype
        wide = np.float64 if self._dtype.kind == "f" else object
        self._count, self._total = np.zeros((1, *shape[1:]), np.int64), np.zeros(shape, wide)
        self._squares = np.zeros(shape, wide) if len(like) > 1 else None

    def add(self, index: tuple[slice, ...], count: int, values: Sequence[np.ndarray]) -> None:
        """Take in the results of a strip, each of which is over ``count`` pixels."""
        value, *variance = (array.astype(self._total.dtype) for array in values)
        squares = variance[0] * count if variance else None
        self._merge(index, np.array(count), value * count if self._op == "mean" else value, squares)

    def joined(self, *others: "StatisticTally") -> "StatisticTally":
        """Take in other tallies for the same results."""
        for other in others:
            self._merge((), other._count, other._total, other._squares)
        return self

    @np.errstate(all="ignore")
    def _merge(
        self, index: tuple[slice, ...], count: np.ndarray, total: np.ndarray, squares: np.ndarray | None
    ) -> None:
        before, ours = self._count[index].astype(self._total.dtype), self._total[index]
        if self._squares is not None:
            gap = total / count - ours / np.maximum(before, 1)
            self._squares[index] += squares + gap * gap * (before * count / (before + count))
        merged = {"max": np.maximum, "min": np.minimum}.get(self._op, np.add)(ours, total)
        self._total[index] = np.where(before == 0, total, merged)
        self._count[index] += count

    def results(self) -> list[np.ndarray]:
        count = int(self._count.flat[0])
        arrays = [divided(self._total, count) if self._op == "mean" else self._total]
        arrays += [] if self._squares is None else [divided(self._squares, count)]
        return [
            array.astype(self._dtype) if self._dtype.kind in "fO" else as_numbers(array, "sums") for array in arrays
        ]
