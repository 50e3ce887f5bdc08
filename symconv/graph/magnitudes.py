"""Bounds on a map's values that hold for every input, with the present weights.

They exist behind a norm or a bounded activation. That tells whether a finite mask, such as -1e9, really hides its keys.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple, assert_never

import numpy as np

from symconv.graph.functions import FUNCTIONS, Call, Function, Recurrent, Slot
from symconv.graph.identity import operation_key
from symconv.graph.intervals import ANYTHING, Interval, interval_of
from symconv.graph.nodes import Node
from symconv.graph.primitives import (
    Attend,
    Broadcast,
    Combine,
    Input,
    Join,
    Opaque,
    Pad,
    Pointwise,
    Position,
    Reduce,
    Resample,
    Scan,
    Spread,
    Window,
)
from symconv.graph.weights import Weights, unit_and_copies

_DEEPEST = 100  # operations back from a map
_ROUNDING = 2  # the factor by which floats may overshoot a bound, at the very most


def greatest_score(op: Attend, query: Node, key: Node) -> float:
    """A bound on the size of every score, without its bias."""
    ranges = _Ranges()
    scores = _around_zero(_ROUNDING * op.depth * _size(ranges.of(query)) * _size(ranges.of(key)))
    for step in op.steps:
        scores = _mapped(step, [scores], [])
    return _size(scores)


def _size(x: Interval) -> float:
    return max(-x.low, x.high)


def _around_zero(size: float) -> Interval:
    return Interval.around((-size, size))


def _hull(intervals: Sequence[Interval], *numbers: float) -> Interval:
    return Interval.around([*numbers, *(end for x in intervals for end in x)])


def _of_weights(weights: Weights | None) -> Interval:
    if weights is None or weights.unknowns:
        return Interval(0, 0) if weights is None else ANYTHING
    numbers = unit_and_copies(weights)[0].codes()
    return Interval.around((numbers.min(), numbers.max()))


def _mapped(function: Function, inputs: Sequence[Interval], parameters: Sequence[Weights]) -> Interval:
    if not isinstance(function, Call) or function.definition.name not in FUNCTIONS:
        return ANYTHING
    given = {Slot.INPUT: iter(inputs), Slot.PARAMETER: map(_of_weights, parameters)}
    operands = (next(given[x]) if isinstance(x, Slot) else Interval.around([float(x)]) for x in function.operands)
    return interval_of(function.definition.name, *operands)


class _Ranges:
    """The interval of each map that is asked for."""

    def __init__(self) -> None:
        self._found: dict[Node, Interval] = {}

    def of(self, node: Node, depth: int = 0) -> Interval:
        if node not in self._found:
            if (size := _size_if_normalised(node)) is not None:
                self._found[node] = _around_zero(size)
            else:
                inputs = [self.of(x, depth + 1) if depth < _DEEPEST else ANYTHING for x in node.inputs]
                self._found[node] = _range(node, inputs)
        return self._found[node]


def _range(node: Node, inputs: list[Interval]) -> Interval:
    match op := node.op:
        case Pad():
            return _hull(inputs, op.fill)
        case Spread() | Join() | Broadcast():
            return _hull(inputs, 0)
        case Window(op="conv", weights=kernel) if kernel is not None and not kernel.unknowns:
            rows = np.abs(unit_and_copies(kernel)[0].codes())
            gain = float(rows.reshape(len(rows), -1).sum(1).max())
            return interval_of("add", _around_zero(gain * _size(inputs[0])), _of_weights(op.bias))
        case Window() | Reduce():
            return inputs[0] if op.op in ("max", "min", "mean", "flatten", "bag") else ANYTHING
        case Combine(members):
            terms = members.shape[1] if members is not None and op.op == "sum" else 1
            return interval_of("mul", _hull(inputs), Interval(terms, terms))
        case Pointwise():
            return _mapped(op.function, inputs, op.parameters)
        case Position():
            return _of_weights(op.values) if type(math.prod(node.sides)) is int else ANYTHING
        case Scan(cell=Recurrent(kind, projection=0), final=False) if kind != "rnn_relu" and len(inputs) == 1:
            return Interval(-1, 1)
        case Attend():
            return _hull(inputs[2:], 0) if op.softmax else ANYTHING
        case Input() | Resample() | Scan() | Opaque():
            return ANYTHING
        case _:
            assert_never(op)


class _Cover(NamedTuple):
    """Channel c of a map is at least ``factor * abs(source[j]) ** power``, for each channel j in ``members[c]``.

    With a negative power it is at most that, and not below zero.
    """

    source: Node
    members: np.ndarray
    power: float = 2
    factor: float = 1

    def raised(self, power: float) -> _Cover:
        return self._replace(power=self.power * power, factor=self.factor**power)


def _call(node: Node) -> tuple[object, ...]:
    """The name of the function that a node applies and its operands, or nothing."""
    op = node.op
    return (
        (op.function.definition.name, *op.function.operands)
        if isinstance(op, Pointwise) and isinstance(op.function, Call)
        else ()
    )


def _cover(node: Node, depth: int = 0) -> _Cover | None:
    call = _call(node)
    if call in (("square", Slot.INPUT), ("pow", Slot.INPUT, 2)) or (
        call[:1] == ("mul",) and node.inputs[:1] == node.inputs[1:]
    ):
        return _Cover(node.inputs[0], np.arange(node.channels)[:, None])
    if len(node.inputs) != 1 or depth > 8 or (inner := _cover(node.inputs[0], depth + 1)) is None:
        return None
    if isinstance(op := node.op, Combine) and op.members is not None:
        count = op.members.shape[1]
        if count > 1 and (inner.power < 0 or op.op == "min"):
            return None
        members = inner.members[op.members].reshape(len(op.members), -1)
        return inner._replace(members=members, factor=inner.factor / (count if op.op == "mean" else 1))
    match call:
        case ("sqrt" | "rsqrt" | "reciprocal") as name, _:
            is_turned = name != "sqrt" and inner.power < 0
            return None if is_turned else inner.raised({"sqrt": 0.5, "rsqrt": -0.5, "reciprocal": -1}[name])
        case "pow", Slot.INPUT, (0.5 | -0.5) as power if inner.power > 0:
            return inner.raised(power)
        case "add" | "maximum", Slot.INPUT, int() | float() as number if number >= 0 and inner.power > 0:
            return inner
        case "div", Slot.INPUT, int() | float() as number if number > 0:
            return inner._replace(factor=inner.factor / number)
    return None


def _size_if_normalised(node: Node) -> float | None:
    """The bound on a map that is divided by its own norm over channels."""
    if (call := _call(node)) not in (("mul", Slot.INPUT, Slot.INPUT), ("div", Slot.INPUT, Slot.INPUT)):
        return None
    (x, divisor), gain = node.inputs, 1.0
    cover = _cover(divisor)
    cover = cover and (cover.raised(-1) if call[0] == "div" else cover)
    if cover is None or cover.power != -1 or cover.members.size > 2**24:
        return None
    if _call(x) in (("mul", Slot.INPUT, Slot.PARAMETER), ("mul", Slot.PARAMETER, Slot.INPUT)):
        x, gain = x.inputs[0], _size(_of_weights(next(x.weights())))
    is_covered = (cover.members == np.arange(node.channels)[:, None]).any(1).all()
    return gain * cover.factor if is_covered and x.channels == node.channels and _is_same(x, cover.source) else None


def _is_same(a: Node, b: Node, depth: int = 4) -> bool:
    """Whether two maps are surely equal, as when a mean is subtracted once for the norm and once for the result."""
    if a is b:
        return True
    if not depth or not isinstance(a.op, Pointwise | Combine) or operation_key(a.op) != operation_key(b.op):
        return False
    own, other = [x.op.members if isinstance(x.op, Combine) else list(map(id, x.weights())) for x in (a, b)]
    pairs = zip(a.inputs, b.inputs, strict=False)
    return (
        np.array_equal(np.asarray(own), np.asarray(other))
        and len(a.inputs) == len(b.inputs)
        and all(_is_same(x, y, depth - 1) for x, y in pairs)
    )
