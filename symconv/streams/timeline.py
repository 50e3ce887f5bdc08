"""A model's graph without an end, and the ends that each total length gives it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from symconv.graph.functions import Call, Slot
from symconv.graph.nodes import Layout, Node
from symconv.graph.primitives import Broadcast, Input, Pad, Pointwise, Position, Primitive
from symconv.rewrites.programs import GraphProgram
from symconv.rewrites.ranges import is_tail, reachable
from symconv.rewrites.steps import Progress, with_entry


class Cycle(NamedTuple):
    """A side as a function of the total length n: ``table[n % period] + growth * (n // period)``."""

    table: np.ndarray
    growth: int

    def at(self, length: int) -> int:
        periods, phase = divmod(length, len(self.table))
        return int(self.table[phase]) + self.growth * periods

    def along(self, lengths: np.ndarray) -> np.ndarray:
        return self.table[lengths % len(self.table)] + self.growth * (lengths // len(self.table))

    def least(self, accepted: np.ndarray) -> Cycle:
        """For each length, the least side at any ``accepted`` length from there on."""
        later = np.where(np.tile(accepted, 2), np.concatenate([self.table, self.table + self.growth]), 2**62)
        return Cycle(np.minimum.accumulate(later[::-1])[::-1][: len(self.table)], self.growth)


@dataclass(frozen=True, eq=False)
class StreamTimeline:
    """What a model computes along the spatial ``axis``, at every total length from ``shortest`` up to any ``longest``.

    In ``program``, a side that grows with the length is ``None``, and a pad adds the most after its input that it does
    at any length. The model takes the length n if ``accepted[n % period]``, and its maps then have the ``sides``.
    ``layouts`` are those of the program's outputs, by their names.
    """

    program: GraphProgram
    axis: int
    shortest: int
    longest: int | None
    accepted: np.ndarray
    sides: Mapping[Node, Cycle]
    input_layout: Layout
    layouts: Mapping[str, Layout]

    @property
    def period(self) -> int:
        return len(self.accepted)

    @property
    def input(self) -> Node:
        return self.program.inputs[0]

    @cached_property
    def outputs(self) -> dict[str, Node]:
        return dict(zip(self.layouts, self.program.outputs, strict=True))

    @cached_property
    def least_sides(self) -> dict[Node, Cycle]:
        """The positions that each map is sure to have, once so many samples have come."""
        return {node: side.least(self.accepted) for node, side in self.sides.items()}

    @cached_property
    def views(self) -> frozenset[Node]:
        """The rectifiers beside a skip, which keeps their input anyway. A second state would cost more than they do."""
        readers = Counter(source for node in self.program.computed for source in node.inputs)
        return frozenset(
            node
            for node in self.program.computed
            if isinstance(node.op, Pointwise) and _is_rectifier(node.op) and readers[node.inputs[0]] > 1
        )

    def progress(self, received: int) -> Progress:
        """Where any steps that have taken ``received`` samples end."""
        return Progress.at(self.program, self.axis, self.known(received), self.views)

    def accepts(self, length: int) -> bool:
        return length >= self.shortest and bool(self.accepted[length % self.period])

    def next_accepted(self, length: int) -> int:
        start = max(length, self.shortest)
        return next(n for n in range(start, start + self.period) if self.accepts(n))

    def known(self, received: int) -> dict[Node, int]:
        """How many positions of each node are settled by the first ``received`` samples, whatever follows them."""
        until = {self.input: received}
        for node in self.program.computed:
            until[node] = max(0, min(reachable(node, self.axis, until), self.least_sides[node].at(received)))
        return until

    def ended(self, length: int) -> dict[Node, Node]:
        """For each node, the one that it is if the signal has that total ``length``."""
        nodes: dict[Node, Node] = {}
        for node in self.program.nodes:
            inputs, side = [nodes[source] for source in node.inputs], self.sides[node].at(length)
            if isinstance(op := node.op, Pad):
                added = side - inputs[0].sides[self.axis]
                before = added - op.after[self.axis] if is_tail(node, self.axis) else op.before[self.axis]
                pad = replace(node, op=replace(op, before=with_entry(op.before, self.axis, before)))
                nodes[node] = with_end(pad, inputs, self.axis, side, added - before)
            else:
                nodes[node] = with_end(node, inputs, self.axis, side, 0)
        return nodes


def _is_rectifier(op: Pointwise) -> bool:
    if not isinstance(call := op.function, Call):
        return False
    return call.definition.name in ("relu", "leaky_relu") and call.operands.count(Slot.INPUT) == 1


def with_end(node: Node, inputs: list[Node], axis: int, side: int | None, after: int) -> Node:
    """``node`` on other ``inputs``, with another ``side`` along ``axis``. A pad then adds ``after`` at the end."""
    space = node.space._replace(sides=with_entry(node.sides, axis, side))
    op: Primitive = node.op
    if isinstance(op, Pad):
        op = replace(op, after=with_entry(op.after, axis, after))
    elif isinstance(op, Input | Position):
        op = replace(op, space=space)
    elif isinstance(op, Broadcast):
        op = replace(op, sides=space.sides)
    return Node(op, tuple(inputs), space, node.origin)
