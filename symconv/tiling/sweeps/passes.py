"""Splits a graph into passes over the image, at the layers that need a finished map."""

import math
from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple, assert_never

import numpy as np

from symconv.graph.nodes import Graph, Node, Origin, ancestors
from symconv.graph.primitives import (
    Attend,
    AxisTable,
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
from symconv.tiling.graphs import nodes_of
from symconv.tiling.sweeps.statistics import Statistic, as_statistic, with_plain_variances


class Role(Enum):
    """How a pass comes by a map."""

    COMPUTED = auto()  # from what lies near in the maps before it
    GATHERED = auto()  # as a statistic, by an earlier pass
    LOOKED_UP = auto()  # in maps that earlier passes kept, which it may read anywhere; or it has no inputs


class Pass(NamedTuple):
    """One sweep over the image: from the ``sources`` it computes the other ``nodes``, for the sake of the rest.

    ``lookups`` are those of the sources that are made on demand from stored maps.
    """

    nodes: tuple[Node, ...]
    sources: Collection[Node]
    lookups: tuple[Node, ...]
    kept: tuple[Node, ...]
    statistics: tuple[Statistic, ...]
    outputs: Mapping[str, Node]

    @property
    def targets(self) -> list[Node]:
        return list(dict.fromkeys([*self.kept, *(one.operand for one in self.statistics), *self.outputs.values()]))


@dataclass(frozen=True)
class Network:
    """The ``nodes`` of all of a model's ``outputs``, for an input of ``sides`` that is ``split`` along some axes.

    ``streamed`` is the one of those, if any, along which each block goes from end to end and so can carry a state.
    A pass also ends at each of the maps ``breaks``.
    """

    nodes: tuple[Node, ...]
    outputs: Mapping[str, Node]
    sides: tuple[int, ...]
    split: frozenset[int]
    streamed: int | None
    breaks: frozenset[Node] = frozenset()

    @classmethod
    def of(cls, graphs: Mapping[str, Graph], split: frozenset[int], streamed: int | None) -> "Network":
        nodes = nodes_of(graphs)
        rewritten, new = with_plain_variances(nodes, split)
        ends = {name: new[graph.output] for name, graph in graphs.items()}
        alive = ancestors(*ends.values())
        return cls(tuple(node for node in rewritten if node in alive), ends, nodes[0].sides, split, streamed)

    def in_parts(self, count: int) -> "Network":
        """With breaks that make ``count`` parts of about equally many layers, each where few values cross it."""
        last_reader = {source: node for node in self.nodes for source in node.inputs}
        crossing, alive = {}, 0
        for node in self.nodes:
            alive += size_of(node) - sum(size_of(x) for x in set(node.inputs) if last_reader[x] is node)
            if not (self._is_at_hand(node) or isinstance(node.op, Pad | Spread | Broadcast)):
                crossing[node] = alive
        nodes, length = list(crossing), len(crossing) // count
        choices = (nodes[n * length - length // 4 : n * length + length // 4] for n in range(1, count))
        return replace(self, breaks=frozenset(min(own, key=crossing.__getitem__) for own in choices if own))

    @cached_property
    def roles(self) -> dict[Node, Role]:
        return {node: _role(node, self.split, self.streamed) for node in self.nodes}

    @property
    def gathering_layers(self) -> list[Origin]:
        """Those whose statistics are gathered over the whole image."""
        return list(dict.fromkeys(node.origin for node, role in self.roles.items() if role is Role.GATHERED))

    @cached_property
    def _statistics(self) -> dict[Node, Statistic]:
        """For each gathered node. A mean goes with its variance."""
        found = {node: as_statistic(node) for node in self.nodes if self.roles[node] is Role.GATHERED}
        return found | {one.result: one for one in found.values() if one.variance is not None}

    @cached_property
    def _levels(self) -> dict[Node, int]:
        """The first pass that can have each map."""
        levels: dict[Node, int] = {}
        for node in self.nodes:
            if node in self._statistics:
                levels[node] = levels[self._statistics[node].operand] + 1
            elif self.roles[node] is Role.LOOKED_UP:  # a source can be looked into at once
                levels[node] = max((levels[x] + (not self._is_at_hand(x)) for x in node.inputs), default=0)
            else:
                levels[node] = max(levels[x] + (x in self.breaks) for x in node.inputs)
        return levels

    def _is_at_hand(self, node: Node) -> bool:
        return self.roles[node] is not Role.COMPUTED

    @cached_property
    def looked_into(self) -> frozenset[Node]:
        """The computed maps that must be kept."""
        readers = (node for node in self.nodes if self.roles[node] is Role.LOOKED_UP)
        return self.breaks.union(x for node in readers for x in node.inputs if not self._is_at_hand(x))

    def passes(self, kept: Container[Node]) -> list[Pass]:
        """The passes if ``kept`` maps outlive the one that first computes them, and all others are computed anew."""
        passes: list[Pass] = []
        at_hand = set(filter(self._is_at_hand, self.nodes))
        for statistics, outputs, goals in self._goals:
            nodes = _back_to(at_hand, goals)
            own = tuple(node for node in self.nodes if node in nodes)
            new = tuple(node for node in own if node not in at_hand and (node in kept or node in self.looked_into))
            if new or statistics or outputs:
                sources = dict.fromkeys(node for node in own if node in at_hand)
                lookups = tuple(node for node in sources if node.inputs and self.roles[node] is Role.LOOKED_UP)
                passes.append(Pass(own, sources, lookups, new, statistics, outputs))
            at_hand.update(new)
        return passes

    @cached_property
    def _goals(self) -> list[tuple[tuple[Statistic, ...], dict[str, Node], list[Node]]]:
        """For each pass what it gathers, the outputs that it gives, and the maps that it must compute."""
        levels, goals = self._levels, []
        for level in range(max(levels.values()) + 1):
            statistics = tuple(dict.fromkeys(one for one in self._statistics.values() if levels[one.operand] == level))
            outputs = {name: node for name, node in self.outputs.items() if levels[node] == level}
            maps = [node for node in self.looked_into if levels[node] == level]
            goals.append((statistics, outputs, [*(one.operand for one in statistics), *outputs.values(), *maps]))
        return goals

    def worth_keeping(self) -> set[Node]:
        """The maps to keep so that no layer runs twice, other than those that only move or scale a kept map."""
        at_hand = set(filter(self._is_at_hand, self.nodes))
        stored = at_hand | self.looked_into
        seen: set[Node] = set()
        for _, _, goals in self._goals:
            nodes = _back_to(at_hand | seen, goals)
            for node in nodes & seen:
                stored |= self._roots(node, stored)
            seen |= nodes
        return stored - at_hand - self.looked_into

    def _roots(self, node: Node, at_hand: Container[Node]) -> set[Node]:
        """What to keep for the sake of ``node``."""
        if node in at_hand:
            return set()
        maps = {x for x in node.inputs if x.grid == node.grid}
        is_light = isinstance(node.op, Pad | Spread | Combine | Pointwise) and not _mixes(node)
        if is_light and sum(map(size_of, maps)) <= size_of(node):
            return {root for x in node.inputs for root in self._roots(x, at_hand)}
        return {node}

    def stored_behind(self, source: Node) -> set[Node]:
        """The kept maps and statistics that a source is read from."""
        if self.roles[source] is not Role.LOOKED_UP:
            return {source}
        return {stored for x in source.inputs for stored in self.stored_behind(x)}


def count_passes(passes: Iterable[Pass]) -> int:
    """Without those that only work on what was pooled, as a classifier's head does."""
    return max(1, sum(any(math.prod(source.sides) > 1 for source in work.sources) for work in passes))


def size_of(node: Node) -> int:
    return node.channels * int(math.prod(node.sides))


def _mixes(node: Node) -> bool:
    return isinstance(node.op, Pointwise) and node.op.mixed_channels is not None


def _back_to(at_hand: Container[Node], goals: Iterable[Node]) -> set[Node]:
    """``goals`` and what they depend on, as far back as the maps ``at_hand``."""
    found = set(goals)
    pending = list(found)
    while pending:
        if (node := pending.pop()) not in at_hand:
            pending += [source for source in set(node.inputs) if source not in found]
            found.update(node.inputs)
    return found


def _role(node: Node, split: frozenset[int], streamed: int | None) -> Role:
    match op := node.op:
        case Reduce() if not split.isdisjoint(op.axes):
            return Role.LOOKED_UP if op.op in ("flatten", "bag") else Role.GATHERED
        case Pad():
            is_far = op.mode == "circular" and any(max(op.before[axis], op.after[axis]) > 0 for axis in split)
        case Resample():
            is_far = not all(_rises(op.tables[axis]) for axis in split)
        case Join():
            is_far = op.axis in split
        case Scan() | Attend():
            bands = ((axis, band) for axis in split if (band := op.band(axis)))
            is_far = any(band.last is None or (band.first is None and axis != streamed) for axis, band in bands)
        case Input() | Position() | Opaque():
            is_far = True
        case Reduce() | Spread() | Window() | Pointwise() | Combine() | Broadcast():
            is_far = False
        case _:
            assert_never(op)
    return Role.LOOKED_UP if is_far else Role.COMPUTED


def _rises(table: AxisTable | None) -> bool:
    """Whether later positions read later pixels, give or take the taps of weight zero."""
    if table is None:
        return True
    first = np.where(table.weights != 0, table.reads, table.reads.max() + 1).min(1)
    return bool((np.maximum.accumulate(first) - first <= table.reads.shape[1]).all())
