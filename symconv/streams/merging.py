"""One timeline of variants that differ only in the ends of their maps."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from symconv.graph.nodes import Node
from symconv.graph.primitives import Join, Pad
from symconv.graph.weights import Known, Repeated, repeated
from symconv.rewrites.programs import GraphProgram
from symconv.rewrites.ranges import is_tail
from symconv.streams.obstacles import StreamObstacle, refusal
from symconv.streams.timeline import Cycle, StreamTimeline, with_end
from symconv.streams.variants import Link, Variant, depends_on_length, mapped


class Merged:
    """The ``timeline`` of some variants. The first one's lengths span two periods, and it starts with them."""

    def __init__(self, variants: Sequence[Variant], *, period: int, longest: int | None, copies_weights: bool) -> None:
        self._first = first = variants[0]
        merger = _Merger(variants, period, copies_weights)
        for node in first.program.nodes:
            if not first.is_end(node):
                merger.add(node)
        self._made = merger.made
        program = GraphProgram((merger.made[first.program.inputs[0]],), tuple(merger.inputs_of(None)))
        accepted = np.zeros(period, bool)
        accepted[merger.lengths % period] = True
        layouts = {name: graph.output_layout for name, graph in first.graphs.items()}
        input_layout, shortest = next(iter(first.graphs.values())).input_layout, int(first.lengths[0])
        self.timeline = StreamTimeline(
            program, first.axis, shortest, longest, accepted, merger.cycles, input_layout, layouts
        )

    def require_same_start(self, other: Variant) -> None:
        """Raise unless ``other`` has the same body, and crops nothing that a stream of the timeline would have used."""
        twins, least = self._first.counterparts(other), self.timeline.least_sides
        readers: list[Node | None] = [None, *twins]
        for reader in readers:
            inputs = self.timeline.program.outputs if reader is None else self._made[reader].inputs
            links = zip(inputs, self._first.links(reader), other.links(reader and twins[reader]), strict=True)
            for x, ours, theirs in links:
                used = np.minimum(least[x].along(other.lengths), least[self._made[ours.source]].along(other.lengths))
                for node in (theirs.source, *theirs.ends):
                    if (other.sides(node) < used).any():
                        raise depends_on_length(node)


class _Merger:
    """Makes a node for each of the first variant's body, with the sides that its counterparts have."""

    def __init__(self, variants: Sequence[Variant], period: int, copies_weights: bool) -> None:
        self._variants, self._period, self._axis = variants, period, variants[0].axis
        self._counterparts = [variants[0].counterparts(variant) for variant in variants]
        self._own = cache(_copied) if copies_weights else lambda value: value
        self._sides: dict[Node, np.ndarray] = {}
        self._late: set[Node] = set()
        self.lengths = np.concatenate([variant.lengths for variant in variants])
        self.made: dict[Node, Node] = {}
        self.cycles: dict[Node, Cycle] = {}

    def add(self, node: Node) -> None:
        twins = [found.get(node, variant.program.inputs[0]) for found, variant in self._pairs()]
        sides = np.concatenate(list(map(Variant.sides, self._variants, twins)))
        bare = self._variants[0].endless[node]
        op = mapped(bare.op, lambda value: self._own(value) if isinstance(value, Known | Repeated) else value)
        self.made[node] = self._made(replace(bare, op=op), self.inputs_of(node), sides)

    def _pairs(self) -> list[tuple[dict[Node, Node], Variant]]:
        return list(zip(self._counterparts, self._variants, strict=True))

    def inputs_of(self, reader: Node | None) -> list[Node]:
        """The new inputs of a node of the body, or with ``None`` the outputs."""
        if reader is not None and not reader.inputs:
            return []
        links = [variant.links(reader and found[reader]) for found, variant in self._pairs()]
        return [self._through_ends(alike) for alike in zip(*links, strict=True)]

    def _through_ends(self, links: Sequence[Link]) -> Node:
        """The longest run of pads serves all variants: one that lacks a pad has it add nothing."""
        owner, longest = max(zip(self._variants, links, strict=True), key=lambda pair: len(pair[1].ends))
        x, waiting = self.made[links[0].source], [list(link.ends) for link in links]
        latest = [link.source for link in links]
        for end in longest.ends:
            for number, ends in enumerate(waiting):
                if ends and _rule(ends[0]) == _rule(end):
                    latest[number] = ends.pop(0)
            x = self._made(owner.endless[end], [x], np.concatenate(list(map(Variant.sides, self._variants, latest))))
        if stray := next((ends[0] for ends in waiting if ends), None):
            raise depends_on_length(stray)
        return x

    def _made(self, bare: Node, inputs: list[Node], sides: np.ndarray) -> Node:
        cycle, side, after = self._cycle(bare, sides), None, 0
        if not cycle.growth:
            side = int(sides[0])
        if isinstance(bare.op, Pad) and is_tail(bare, self._axis):
            after = bare.op.after[self._axis]
        elif isinstance(bare.op, Pad):
            after = int((sides - self._sides[inputs[0]]).max()) - bare.op.before[self._axis]
            if after > 0 and bare.op.mode != "constant" and cycle.growth != self.cycles[inputs[0]].growth:
                raise depends_on_length(bare)
        node = with_end(bare, inputs, self._axis, side, after)
        if is_tail(node, self._axis) or any(x in self._late for x in inputs):
            self._hold_until_the_end(node)
        self._sides[node], self.cycles[node] = sides, cycle
        return node

    def _hold_until_the_end(self, node: Node) -> None:
        """What comes of a signal's last samples may only be put after it."""
        late = [x in self._late for x in node.inputs]
        if node.sides[self._axis] is not None:
            self._late.add(node)
        elif node.op != Join(self._axis) or late.index(True) < [x.sides[self._axis] for x in node.inputs].index(None):
            raise refusal([(node.origin, StreamObstacle.READS_END.value)])

    def _cycle(self, node: Node, sides: np.ndarray) -> Cycle:
        """Raises unless each period adds the same to the side, and one that does not grow is fixed."""
        periods, phases = np.divmod(self.lengths, self._period)
        later = np.flatnonzero(self.lengths == self.lengths[0] + self._period)[0]
        growth, table = int(sides[later] - sides[0]), np.zeros(self._period, np.int64)
        table[phases] = sides - growth * periods
        if growth < 0 or (table[phases] + growth * periods != sides).any() or (not growth and np.ptp(sides)):
            raise depends_on_length(node)
        return Cycle(table if growth else np.full(self._period, sides[0]), growth)


def _rule(end: Node) -> tuple[str, float]:
    assert isinstance(end.op, Pad)
    return end.op.mode, end.op.fill


def _copied(weights: Known | Repeated) -> object:
    """A trace reads a module's own memory, which training changes."""
    if isinstance(weights, Repeated):
        return repeated(Known.of(np.array(weights.unit.array({}))), weights.copies)
    return Known.of(np.array(weights.array({})))
