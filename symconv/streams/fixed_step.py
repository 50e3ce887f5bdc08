"""One step that serves a whole signal, from before its start to past its end.

Each node makes the same number of positions in every step, a fixed delay behind the input. At first those positions are
negative, and at last they lie past the end of the map, so they hold nothing of use. No valid position ever reads them,
except through a pad. So each pad becomes an *edge*: it looks at where its positions lie, and applies the boundary rule.
In the same way attention leaves out the keys that are not valid, and a scan takes its first carry at position 0.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from symconv.errors import SymconvError
from symconv.graph.nodes import Node
from symconv.graph.primitives import Pad, Window
from symconv.rewrites.programs import GraphProgram, make
from symconv.rewrites.ranges import reachable
from symconv.rewrites.steps import NodeSlice, PlannedStep, Progress, carry_of, is_view, step, with_entry
from symconv.streams.timeline import StreamTimeline


class PadEdge(NamedTuple):
    """The boundary rule of ``pad``, for which it reads ``back`` and ``ahead`` of each position of its input."""

    pad: Node
    back: int
    ahead: int


class FixedStep:
    """The step of ``timeline`` for chunks of ``count`` samples, a multiple of its period.

    In ``step``, a window stands in for each of the ``edges``, and reads as far as it does. ``steady_from`` is a length
    past which the start of a signal plays no part.
    """

    def __init__(self, timeline: StreamTimeline, count: int, steady_from: int) -> None:
        self.timeline, self.count = timeline, count
        self.edges: dict[Node, PadEdge] = {}
        self.originals: dict[Node, Node] = {}
        self._program = self._with_edges()
        self._views = {node for node in self._program.computed if node in self.edges or not node.grid[timeline.axis]}
        margins = sum(edge.back + edge.ahead for edge in self.edges.values())
        self._number = 2 * steady_from + margins * timeline.period  # of the step that is planned; any late one will do
        progress = Progress.at(self._program, timeline.axis, self._until(self._number), self._views)
        self.step: PlannedStep = step(
            self._program, timeline.axis, progress, self._until(self._number + 1), self._views
        )

    def advance(self, node: Node) -> int:
        """How many positions a step adds to a node of the timeline."""
        return self.timeline.sides[node].growth * self.count // self.timeline.period

    def at_first(self, piece: NodeSlice) -> range:
        """The positions that a piece of the step has in a signal's first step."""
        earlier = self._number * self.advance(self.originals[piece.node])
        return range(piece.positions.start - earlier, piece.positions.stop - earlier)

    def scans(self) -> dict[Node, tuple[Node, int]]:
        """For each carry in the state, the timeline's scan, and the position that it is at in the first step."""
        carries = ((carry_of(self._program, node, self.timeline.axis), node) for node in self._program.carries)
        return {
            carry: (scan, self.step.progress.done[node] - (self._number + 1) * self.advance(scan))
            for carry, node in carries
            if carry is not None and (scan := self.originals[node])
        }

    @property
    def shortest(self) -> int:
        """The least length at which the timeline holds, and no edge must reflect twice."""
        timeline, length = self.timeline, self.timeline.shortest
        for edge in self.edges.values():
            op, sides = _pad_of(edge.pad), timeline.least_sides[edge.pad.inputs[0]]
            while op.mode == "reflect" and sides.at(length) <= max(op.before[timeline.axis], op.after[timeline.axis]):
                length += 1
        return timeline.next_accepted(length)

    def _with_edges(self) -> GraphProgram:
        program, axis = self.timeline.program, self.timeline.axis
        readers: dict[Node, list[Node]] = {node: [node] for node in program.outputs}
        for node in program.computed:
            for source in node.inputs:
                readers.setdefault(source, []).append(node)
        new = {self.timeline.input: self.timeline.input}
        for node in program.computed:
            if node.grid[axis] and node.sides[axis] is not None:
                raise SymconvError(
                    f"{node.origin} holds a stretch of fixed length, such as the start of the signal, which a step in "
                    "a file cannot follow. Export a model that pads instead."
                )
            new[node] = replace(node, inputs=tuple(new[source] for source in node.inputs))
            if isinstance(op := node.op, Pad) and max(op.before[axis], op.after[axis]) > 0:
                new[node] = self._through_edge(self._edge(node, readers), new[node].inputs[0])
        self.originals |= {made: node for node, made in new.items()}
        return GraphProgram(program.inputs, tuple(new[node] for node in program.outputs))

    def _edge(self, pad: Node, readers: Mapping[Node, list[Node]]) -> PadEdge:
        op, axis = _pad_of(pad), self.timeline.axis
        if op.mode == "constant":
            return PadEdge(pad, 0, 0)
        before, after = max(op.before[axis], 0), max(op.after[axis], 0)
        # A window's own span reaches part of the way to what the rule reads at the start.
        span = min(reader.op.span(axis) if isinstance(reader.op, Window) else 1 for reader in readers[pad])
        copies = 2 if op.mode == "reflect" else 1
        return PadEdge(pad, copies * after, max(0, copies * before + 1 - span))

    def _through_edge(self, edge: PadEdge, x: Node) -> Node:
        op, axis, origin = _pad_of(edge.pad), self.timeline.axis, edge.pad.origin
        zeros, ones = (0,) * len(x.sides), (1,) * len(x.sides)
        x = make(Pad(with_entry(zeros, axis, op.before[axis] + edge.back), zeros), x, origin=origin)
        x = make(Window(with_entry(ones, axis, edge.back + edge.ahead + 1), ones, ones, "sum"), x, origin=origin)
        self.edges[x], self.originals[x] = edge, edge.pad
        across = replace(op, before=with_entry(op.before, axis, 0), after=with_entry(op.after, axis, 0))
        return make(across, x, origin=origin) if any((*across.before, *across.after)) else x

    def _until(self, steps: int) -> dict[Node, int]:
        timeline, received = self.timeline, steps * self.count
        until = {timeline.input: received}
        for node in self._program.computed:
            until[node] = reachable(node, timeline.axis, until)
            if (original := self.originals.get(node)) is not None:
                until[node] = min(until[node], timeline.least_sides[original].at(received))
                if node in self._program.outputs or not (is_view(node, timeline.axis) or node in self._views):
                    until[node] = min(until[node], steps * self.advance(original))  # so the first step misses nothing
                if carry_of(self._program, node, timeline.axis):  # a scan can start only with a step
                    until[node] -= until[node] % self.advance(original)
        return until


def _pad_of(node: Node) -> Pad:
    assert isinstance(node.op, Pad)
    return node.op
