"""The reach of each channel alone, for models that keep positions in their channels.

A ``Reach`` unites all channels. That overstates what is read once a layer picks among channels that read different
things: a pixel shuffle that undoes an unshuffle, or a split of concatenated branches.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple, assert_never

import numpy as np

from symconv.graph.nodes import Graph, Node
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
from symconv.graph.reach.record import Reach, whole_ends
from symconv.graph.weights import unit_and_copies

_MOST_VALUES = 2**24  # channels times taps times positions in one cycle of one node
_SIGNS = np.array([-1.0, 1.0])[:, None, None]


class Narrowed(NamedTuple):
    """The reach of each node along one axis, and the ``loose`` nodes, whose reach may still be too wide."""

    reaches: Mapping[Node, Reach]
    loose: set[Node]


class _Ends(NamedTuple):
    """One cycle of a ``Reach`` for each channel, or for one that stands for all: (2, channels, positions).

    The first reads are negated, so that a maximum unites both ends.
    """

    values: np.ndarray
    advance: int

    @classmethod
    def of(cls, reach: Reach) -> _Ends:
        lows, highs = reach.lows or (math.inf,), reach.highs or (-math.inf,)
        return cls(_SIGNS * np.array([[lows], [highs]], float), reach.advance)

    def at(self, positions: np.ndarray) -> np.ndarray:
        cycles, phases = np.divmod(positions, self.values.shape[2])
        return self.values[:, :, phases] + _SIGNS * cycles * self.advance

    def united(self, reach: Reach) -> Reach:
        lows, highs = map(whole_ends, _SIGNS[:, 0] * self.values.max(1))
        return reach._replace(lows=lows, highs=highs)


def narrowed(graph: Graph, axis: int, plain: Mapping[Node, Reach]) -> Narrowed:
    """``plain``, the reach of each node along ``axis``, without what only channels that were dropped read."""
    if not any(map(_may_pick, graph.nodes)):
        return Narrowed(plain, set())
    special: dict[Node, _Ends] = {}  # of the nodes whose channels do not all have the plain reach
    loose: set[Node] = set()
    for node in graph.nodes:
        reach = plain[node]
        if not loose.isdisjoint(node.inputs):
            loose.add(node)
        if not reach.lows or not (any(x in special for x in node.inputs) or _parts_channels(node, axis, plain)):
            continue
        inputs = [special.get(x) or _Ends.of(plain[x]) for x in node.inputs]
        values = None if reach.tabled or _cost(node, reach) > _MOST_VALUES else _read(node, axis, inputs, reach)
        if values is None:
            loose.add(node)
        elif (values != _Ends.of(reach).values).any():
            special[node] = _Ends(values, reach.advance)
    return Narrowed({**plain, **{node: ends.united(plain[node]) for node, ends in special.items()}}, loose)


def _is_fixed(op: object) -> bool:
    return isinstance(op, Window) and op.weights is not None and not op.weights.learned


def _may_pick(node: Node) -> bool:
    op = node.op
    if isinstance(op, Combine):
        return op.members is not None
    return isinstance(op, Window) and _is_fixed(op) and node.inputs[0].channels > op.groups


def _parts_channels(node: Node, axis: int, plain: Mapping[Node, Reach]) -> bool:
    """Whether the channels of ``node`` may read different things, even if those of each input do not."""
    op = node.op
    if isinstance(op, Combine):
        return len({plain[x] for x in node.inputs}) > 1
    return isinstance(op, Window) and _is_fixed(op) and op.size[axis] > 1 and node.channels > op.groups


def _cost(node: Node, reach: Reach) -> int:
    op = node.op
    if isinstance(op, Window) and op.weights is not None and _is_fixed(op):
        return len(reach.lows) * math.prod(op.weights.shape) // max(1, math.prod(op.size) // max(op.size))
    return len(reach.lows) * node.channels * (max(op.size) if isinstance(op, Window) else 1)


def _read(node: Node, axis: int, inputs: list[_Ends], reach: Reach) -> np.ndarray | None:
    """What each channel reads in one cycle, or ``None`` if that cannot be followed."""
    at = np.arange(len(reach.lows))
    match op := node.op:
        case Pad():
            return inputs[0].at(op.read(axis, at))
        case Spread():
            return np.where(at % op.factor[axis], -np.inf, inputs[0].at(at // op.factor[axis]))
        case Window():
            return _windowed(node, op, axis, inputs[0], at)
        case Resample():
            return inputs[0].values if op.tables[axis] is None else None
        case Reduce():  # along other axes, whose positions may become runs of channels
            return _every(inputs[0].values, node.inputs[0]).repeat(node.channels // node.inputs[0].channels, 1)
        case Combine(members):
            joined = np.concatenate(
                [_every(x.at(at), source) for x, source in zip(inputs, node.inputs, strict=True)], 1
            )
            return joined if members is None else joined[:, members].max(2)
        case Pointwise() if op.mixed_channels:
            return np.max([x.at(at).max(1, keepdims=True) for x in inputs], 0)
        case Join(along) if along == axis:
            return None
        case Pointwise() | Broadcast() | Join():
            return np.max(np.broadcast_arrays(*(x.at(at) for x in inputs)), 0)
        case Input() | Position() | Scan() | Attend() | Opaque():
            return None
        case _:
            assert_never(op)


def _every(values: np.ndarray, node: Node) -> np.ndarray:
    return np.broadcast_to(values, (2, node.channels, values.shape[2]))


def _windowed(node: Node, op: Window, axis: int, x: _Ends, at: np.ndarray) -> np.ndarray:
    taps = np.stack([_every(x.at(op.read(axis, at, tap)), node.inputs[0]) for tap in range(op.size[axis])], 2)
    if op.weights is None:
        return taps.max(2)
    by_group = taps.reshape(2, op.groups, 1, -1, len(at))  # each group's channels and taps in a row
    if not _is_fixed(op):
        return by_group.max(3).repeat(node.channels // op.groups, 2).reshape(2, node.channels, -1)
    unit, copies = unit_and_copies(op.weights)
    others = tuple(2 + k for k in range(len(op.size)) if k != axis)
    used = np.tile((unit.codes() != 0).any(others), (copies, 1, 1)).reshape(op.groups, -1, by_group.shape[3], 1)
    return np.where(used, by_group, -np.inf).max(3).reshape(2, node.channels, -1)
