"""Turn a program into one step along an axis, with what later steps will read as its state.

A window of three taps that has made its first 8 outputs still needs inputs 8 and 9. To make 4 more, a step takes those
two as state, joins inputs 10 to 13 to them, applies the same window, and leaves inputs 12 and 13 as the next state::

    held 8..9 ─┐         ┌─► window ─► writes 8..11
               ├─► join ─┤
    reads 10..13         └─► crop ───► kept 12..13

So no position is computed twice. The caller keeps the schedule: it says how far each node is to get, within what
:func:`~symconv.rewrites.ranges.reachable` allows. A stream goes as far as it can, and a sweep a strip at a time.

A *view* only moves or repeats positions, as a pad does. It has no state: its readers look through it at its input. That
leaves each pad and spread in front of its window, where a runtime can fuse them. A scan keeps its carry in place of all
that it has read, and attention keeps the keys and values that are still within its band.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar, assert_never

import numpy as np

from symconv.errors import SymconvError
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
    Primitive,
    Reduce,
    Resample,
    Scan,
    Space,
    Spread,
    Stencil,
    Table,
    Window,
)
from symconv.graph.weights import Known
from symconv.rewrites.programs import GraphProgram, make
from symconv.rewrites.ranges import ENDLESS, end_of, is_tail, ranges_read

_Entry = TypeVar("_Entry")


@dataclass(frozen=True)
class Progress:
    """How many positions of each node are ``done``, and which of them are ``kept`` as state. By default, none."""

    done: Mapping[Node, int] = field(default_factory=dict)
    kept: Mapping[Node, range] = field(default_factory=dict)

    @classmethod
    def at(cls, program: GraphProgram, axis: int, done: Mapping[Node, int], views: Collection[Node] = ()) -> Progress:
        """Where any steps that get to ``done`` end. They keep what is computed and what a later step will read."""
        first = {node: done[node] for node in program.outputs}
        stateless = {node for node in program.computed if is_view(node, axis) or node in views}
        carries = {}
        for node in reversed(program.computed):
            end = end_of(node, axis)
            if not (rest := range(first.get(node, end) if node in stateless else done[node], end)):
                continue
            reads = ranges_read(node, axis, rest)
            if rest.start and (carry := carry_of(program, node, axis)):
                reads, carries[carry] = [rest], range(rest.start - 1, rest.start)
            for source, read in zip(node.inputs, reads, strict=False):
                if read or is_tail(node, axis):
                    start = max(0, min(read.start, _first_read_at_the_end(node, axis, done[source])))
                    first[source] = min(first.get(source, start), start)
        kept = {node: range(first.get(node, done[node]), done[node]) for node in program.nodes if node not in stateless}
        kept |= carries
        return cls(dict(done), {node: positions for node, positions in kept.items() if positions})


class NodeSlice(NamedTuple):
    """Some ``positions`` of a ``node``, along the axis of a step."""

    node: Node
    positions: range


class PlannedStep(NamedTuple):
    """One step, which ends at ``progress``.

    Its ``program`` takes the state of the nodes ``held``, and then ``reads``: new pieces of the inputs and of any
    ``Position``. It returns the state of the nodes ``kept``, and then ``writes``: the new pieces of the outputs. A node
    that is in ``progress.kept`` but not in ``kept`` has the state that it had. ``sources`` tells, for each node of
    the step that applies one of the whole program, which piece it makes.
    """

    program: GraphProgram
    held: tuple[Node, ...]
    reads: tuple[NodeSlice, ...]
    kept: tuple[Node, ...]
    writes: tuple[NodeSlice, ...]
    progress: Progress
    sources: Mapping[Node, NodeSlice]


def step(
    program: GraphProgram, axis: int, progress: Progress, until: Mapping[Node, int], views: Collection[Node] = ()
) -> PlannedStep:
    """The step that takes each node of ``program`` from ``progress`` to ``until[node]`` positions along ``axis``.

    The nodes ``views`` are treated as views too: they are computed for each reader, and never kept.
    """
    cutter = Cutter(program, axis, progress, views)
    for node in program.nodes:
        if cutter.has_state(node) and (fresh := range(progress.done.get(node, 0), until[node])):
            cutter.extend(node, fresh)
    outputs = (
        NodeSlice(node, range(progress.done.get(node, 0), until[node])) for node in dict.fromkeys(program.outputs)
    )
    writes = tuple(piece for piece in outputs if piece.positions)
    written = [cutter.piece(*piece) for piece in writes]
    reached = Progress.at(program, axis, until, views)
    kept = tuple(node for node, positions in reached.kept.items() if positions != progress.kept.get(node))
    results = (*(cutter.piece(node, reached.kept[node]) for node in kept), *written)
    stepped = GraphProgram((*cutter.held.values(), *cutter.reads.values()), results)
    return PlannedStep(stepped, tuple(cutter.held), tuple(cutter.reads), kept, writes, reached, cutter.sources)


def is_view(node: Node, axis: int) -> bool:
    return isinstance(node.op, Pad | Spread | Broadcast | Position) or node.op == Join(axis)


def carry_of(program: GraphProgram, node: Node, axis: int) -> Node | None:
    """Of a scan forwards along ``axis``. As state, the carry has the position that it was last updated at."""
    carry = program.carries.get(node)
    return None if carry is None or carry.grid[axis] == node.grid[axis] else carry


def _first_read_at_the_end(node: Node, axis: int, done: int) -> int:
    """The first position that a pad would read, if an input that has no end yet were to end at ``done``."""
    if not isinstance(op := node.op, Pad) or node.inputs[0].sides[axis] is not None:
        return ENDLESS
    if is_tail(node, axis):
        return done + op.after[axis] - end_of(node, axis)
    if op.after[axis] <= 0:
        return ENDLESS
    return {"constant": ENDLESS, "replicate": done - 1, "reflect": done - 1 - op.after[axis], "circular": 0}[op.mode]


def with_entry(entries: tuple[_Entry, ...], axis: int, entry: _Entry) -> tuple[_Entry, ...]:
    return (*entries[:axis], entry, *entries[axis + 1 :])


class Cutter:
    """Builds the nodes of a step. Each is a piece of a node of the whole program."""

    def __init__(self, program: GraphProgram, axis: int, progress: Progress, views: Collection[Node] = ()) -> None:
        self._axis, self._progress, self._inputs = axis, progress, set(program.inputs)
        self._program, self._views = program, views
        self._fresh: dict[Node, tuple[range, Node]] = {}
        self._cut: dict[Node, dict[range, Node]] = {}
        self.held: dict[Node, Node] = {}
        self.reads: dict[NodeSlice, Node] = {}
        self.sources: dict[Node, NodeSlice] = {}

    def has_state(self, node: Node) -> bool:
        return node in self._inputs or not (is_view(node, self._axis) or node in self._views)

    def extend(self, node: Node, positions: range) -> None:
        """Add the next ``positions`` of a node with state."""
        self._fresh[node] = positions, (self._read if node in self._inputs else self._computed)(node, positions)

    def piece(self, node: Node, positions: range) -> Node:
        cut = self._cut.setdefault(node, {})
        if positions not in cut:
            cut[positions] = (self._recalled if self.has_state(node) else self._computed)(node, positions)
        return cut[positions]

    def _recalled(self, node: Node, positions: range) -> Node:
        """A piece of a node with state, out of what is there already."""
        fresh = [self._fresh[node]] if node in self._fresh else []
        for have, made in (*fresh, *self._cut[node].items()):
            if have.start <= positions.start and positions.stop <= have.stop:
                return self._fitted(made, have, positions)
        kept = self._progress.kept[node]
        if node not in self.held:
            self.held[node] = make(Input(self._space(node, kept)), origin=node.origin)
        parts = [
            self._fitted(made, have, wanted)
            for have, made in ((kept, self.held[node]), *fresh)
            if (wanted := range(max(have.start, positions.start), min(have.stop, positions.stop)))
        ]
        assert sum(part.sides[self._axis] for part in parts) == len(positions), "the schedule is not reachable"
        return self._joined(node, parts)

    def _read(self, node: Node, positions: range) -> Node:
        self.reads[NodeSlice(node, positions)] = made = make(Input(self._space(node, positions)), origin=node.origin)
        return made

    def _computed(self, node: Node, positions: range) -> Node:
        if isinstance(node.op, Scan) and node.op.axis == self._axis:
            return self._scanned(node, node.op, positions)
        axis, ranges = self._axis, ranges_read(node, self._axis, positions)
        pieces = [self.piece(source, read) for source, read in zip(node.inputs, ranges, strict=True) if read]

        def applied(op: Primitive) -> Node:
            made = make(op, *pieces, origin=node.origin)
            self.sources[made] = NodeSlice(node, positions)
            return made

        match op := node.op:
            case Position():
                return self._read(node, positions) if node.grid[axis] else applied(op)
            case Pad() | Spread() if not pieces:
                return self._filled(node, positions, op.fill if isinstance(op, Pad) else 0)
            case Pad():
                before = ranges[0].start + op.before[axis] - positions.start
                after = len(positions) - len(ranges[0]) - before
                op = replace(op, before=with_entry(op.before, axis, before), after=with_entry(op.after, axis, after))
                return applied(op) if any((*op.before, *op.after)) else pieces[0]
            case Spread():
                have = range(ranges[0].start * op.factor[axis], ranges[0].stop * op.factor[axis])
                return self._fitted(applied(op), have, positions)
            case Window(op=Stencil() as stencil) if stencil.position[axis] in stencil.expression.free_symbols:
                moved = stencil.expression.xreplace({stencil.position[axis]: stencil.position[axis] + positions.start})
                return applied(replace(op, op=replace(stencil, expression=moved)))
            case Resample(tables) if (table := tables[axis]) is not None:
                weights = table.weights[positions.start : positions.stop]
                reads = np.where(weights != 0, table.reads[positions.start : positions.stop] - ranges[0].start, 0)
                table = Table(reads, weights, table.stride)
                return applied(replace(op, tables=with_entry(tables, axis, table)))
            case Broadcast():
                return applied(replace(op, sides=with_entry(op.sides, axis, len(positions))))
            case Join(along) if along == axis:
                return self._joined(node, pieces)
            case Attend() if not ranges[1]:
                return self._filled(node, positions, 0)
            case Attend():
                return applied(op.moved(axis, positions.start, ranges[1].start))
            case Window() | Resample() | Pointwise() | Combine() | Join() | Reduce() | Scan():
                return applied(op)
            case Input() | Opaque():
                raise SymconvError(f"symconv cannot compute {node.origin} itself; run the model instead.")
            case _:
                assert_never(op)

    def _scanned(self, node: Node, op: Scan, positions: range) -> Node:
        """A scan along the axis goes on from its carry if that was kept, and otherwise from its very start."""
        carry, ranges = carry_of(self._program, node, self._axis), ranges_read(node, self._axis, positions)
        sources = node.inputs
        if carry is not None and carry in self._progress.kept:
            sources, ranges = (sources[0], carry), [positions, self._progress.kept[carry]]
        pieces = list(map(self.piece, sources, ranges))
        if carry is not None:
            self._fresh[carry] = positions[-1:], make(carry.op, *pieces, origin=node.origin)
        made = make(op, *pieces, origin=node.origin)
        return made if op.final else self._fitted(made, ranges[0], positions)

    def _space(self, node: Node, positions: range) -> Space:
        return node.space._replace(sides=with_entry(node.sides, self._axis, len(positions)))

    def _joined(self, node: Node, parts: list[Node]) -> Node:
        return make(Join(self._axis), *parts, origin=node.origin) if parts[1:] else parts[0]

    def _fitted(self, made: Node, have: range, wanted: range) -> Node:
        """``made``, which holds the positions ``have``, cropped or padded with zeros to those ``wanted``."""
        if have == wanted:
            return made
        zeros = (0,) * len(made.sides)
        before, after = have.start - wanted.start, wanted.stop - have.stop
        op = Pad(with_entry(zeros, self._axis, before), with_entry(zeros, self._axis, after))
        return make(op, made, origin=made.origin)

    def _filled(self, node: Node, positions: range, fill: float) -> Node:
        space = self._space(node, positions)
        values = Known.of(np.broadcast_to(fill, (space.channels, *space.sides)), learned=False)
        return make(Position(space, values), origin=node.origin)
