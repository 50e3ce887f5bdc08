"""Cuts a graph down to a box of some of its maps, so that each layer computes just what the next one reads.

A tile sends its whole halo through every layer, and lets each of them pad. A region pads only at the image's own
edges, and its halo shrinks from layer to layer. That needs no period, and no second trace.
"""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias, assert_never

import numpy as np

from symconv.graph.nodes import Node
from symconv.graph.primitives import (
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
    Spread,
    Stencil,
    Table,
    Window,
    result_space,
)
from symconv.graph.spans import pieces_of

#: A run of positions along each spatial axis.
Box: TypeAlias = tuple[range, ...]


class Region(NamedTuple):
    """New ``nodes``, each after its inputs.

    ``inputs`` tells for each of their ``Input`` nodes which old map it is, and which box of that. ``outputs`` holds for
    each map that was wanted the node that is its box.
    """

    nodes: tuple[Node, ...]
    inputs: Mapping[Node, tuple[Node, Box]]
    outputs: Mapping[Node, Node]


def whole_box(node: Node) -> Box:
    return tuple(map(range, node.sides))


def hull(a: range, b: range) -> range:
    return range(min(a.start, b.start), max(a.stop, b.stop))


def needed(nodes: Sequence[Node], wanted: Mapping[Node, range], given: Container[Node], axis: int) -> dict[Node, range]:
    """Along one axis, the run of each map that the ``wanted`` runs depend on, back to the maps that are ``given``."""
    runs = dict(wanted)
    for node in reversed(nodes):
        if node in runs and node not in given:
            for source, run in zip(node.inputs, reads(node, axis, runs[node]), strict=True):
                runs[source] = hull(runs[source], run) if source in runs else run
    return runs


def reads(node: Node, axis: int, run: range) -> list[range]:
    """For each input of ``node``, a run of it that is enough to compute ``run``. None of them is empty."""
    if not node.inputs:
        return []
    side = node.inputs[0].sides[axis]
    match op := node.op:
        case Pad():
            return [_padded_reads(op.mode, op.read(axis, run.start), op.read(axis, run.stop), side)]
        case Spread():
            return [range(run.start // op.factor[axis], -(-run.stop // op.factor[axis]))]
        case Window():
            stop = side if run.stop == node.sides[axis] else op.read(axis, run.stop - 1) + op.span(axis)
            return [range(op.read(axis, run.start), stop)]
        case Resample():
            return [run if (table := op.tables[axis]) is None else _table_reads(table, run)]
        case Reduce():
            return [range(side) if axis in op.axes else run]
        case Join() if op.axis == axis:
            return [_clipped(run.start - at, run.stop - at, piece.sides[axis]) for piece, at in pieces_of(node)]
        case Join() | Pointwise() | Combine() | Broadcast():
            return [run if source.grid[axis] else range(1) for source in node.inputs]
        case Input() | Position() | Opaque():
            return [range(source.sides[axis]) for source in node.inputs]
        case _:
            assert_never(op)


def _clipped(start: int, stop: int, side: int) -> range:
    """What lies inside the axis, or else the nearest pixel."""
    start = min(max(start, 0), side - 1)
    return range(start, max(start + 1, min(stop, side)))


def _padded_reads(mode: str, start: int, stop: int, side: int) -> range:
    """A rule must see the same edge, and the same pixels behind it."""
    if mode == "circular" and (start < 0 or stop > side):
        return range(side)
    if mode == "reflect":
        return _clipped(min(start, 2 * side - 1 - stop), max(stop, 1 - start), side)
    return _clipped(start, stop, side)


def _table_reads(table: Table, run: range) -> range:
    rows = slice(run.start, run.stop)
    read = table.reads[rows][table.weights[rows] != 0]
    return range(int(read.min()), int(read.max()) + 1) if read.size else range(1)


def region(nodes: Sequence[Node], wanted: Mapping[Node, Box], given: Container[Node]) -> Region:
    """What computes the ``wanted`` boxes from boxes of the ``given`` maps, among which is every one without inputs."""
    axes = range(len(nodes[0].sides))
    along = [needed(nodes, {node: box[axis] for node, box in wanted.items()}, given, axis) for axis in axes]
    cutting, inputs = _Cutting(), {}
    for node in nodes:
        if node in along[0]:
            box = tuple(runs[node] for runs in along)
            if node in given:
                inputs[cutting.take(node, box)] = node, box
            else:
                cutting.compute(node, box)
    outputs = {node: cutting.part(node, box) for node, box in wanted.items()}
    return Region(tuple(cutting.nodes), inputs, outputs)


class _Cutting:
    """A region under construction. For each old node it has a new one, which holds some box of it."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._made: dict[Node, tuple[Node, Box]] = {}

    def take(self, node: Node, box: Box) -> Node:
        new = self._add(Input(node.space._replace(sides=tuple(map(len, box)))), node)
        self._made[node] = new, box
        return new

    def part(self, node: Node, box: Box) -> Node:
        """Exactly that box of ``node``."""
        return self._framed(node, node, box, Pad((), ()))

    def compute(self, node: Node, box: Box) -> None:
        boxes = list(zip(*(reads(node, axis, run) for axis, run in enumerate(box)), strict=True))
        match op := node.op:
            case Pad():
                frame = tuple(_moved(run, -before) for run, before in zip(box, op.before, strict=True))
                self._made[node] = self._framed(node, node.inputs[0], frame, op), box
                return
            case Join():
                self._made[node] = self._joined(node, op, box, boxes), box
                return
            case Spread():
                box = tuple(range(run.start * n, run.stop * n) for run, n in zip(boxes[0], op.factor, strict=True))
            case Window():
                op = replace(op, op=_counted_from(op.op, box)) if isinstance(op.op, Stencil) else op
            case Resample():
                op = replace(op, tables=tuple(map(_rows, op.tables, box, boxes[0])))
            case Broadcast():
                op = replace(op, sides=tuple(map(len, box)))
            case Pointwise() | Combine() | Reduce():
                pass
            case Input() | Position() | Opaque():
                raise AssertionError(f"{node.origin} must be given")
            case _:
                assert_never(op)
        self._made[node] = self._add(op, node, *map(self.part, node.inputs, boxes)), box

    def _framed(self, like: Node, source: Node, frame: Box, rule: Pad) -> Node:
        """The box ``frame`` of ``source``, which may reach past its edges by the boundary rule of ``rule``."""
        made, held = self._made[source]
        before = [run.start - wanted.start for run, wanted in zip(held, frame, strict=True)]
        after = [wanted.stop - run.stop for run, wanted in zip(held, frame, strict=True)]
        if rule.mode == "constant":
            # Far out in the padding, all places are alike.
            nearer = [max(0, -min(a, b) - len(run)) for a, b, run in zip(before, after, held, strict=True)]
            steps = [step if a < b else -step for step, a, b in zip(nearer, before, after, strict=True)]
            before, after = np.add(before, steps).tolist(), np.subtract(after, steps).tolist()
        if not any(before) and not any(after):
            return made
        mode, fill = (rule.mode, rule.fill) if max(*before, *after) > 0 else ("constant", 0)
        return self._add(Pad(tuple(before), tuple(after), mode, fill), like, made)

    def _joined(self, node: Node, op: Join, box: Box, boxes: Sequence[Box]) -> Node:
        run = box[op.axis]
        pieces = [
            self.part(piece, own)
            for (piece, at), own in zip(pieces_of(node), boxes, strict=True)
            if at < run.stop and run.start < at + piece.sides[op.axis]
        ]
        return self._add(op, node, *pieces) if len(pieces) > 1 else pieces[0]

    def _add(self, op: Primitive, like: Node, *inputs: Node) -> Node:
        self.nodes.append(Node(op, inputs, result_space(op, [source.space for source in inputs]), like.origin))
        return self.nodes[-1]


def _moved(run: range, step: int) -> range:
    return range(run.start + step, run.stop + step)


def _rows(table: Table | None, run: range, read: range) -> Table | None:
    if table is None:
        return None
    rows = slice(run.start, run.stop)
    return Table(np.clip(table.reads[rows] - read.start, 0, len(read) - 1), table.weights[rows], table.stride)


def _counted_from(stencil: Stencil, box: Box) -> Stencil:
    shift = {index: index + run.start for index, run in zip(stencil.position, box, strict=True)}
    return replace(stencil, expression=stencil.expression.xreplace(shift))
