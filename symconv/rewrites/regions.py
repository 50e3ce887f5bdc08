"""Cuts a program down to a box of some of its maps, so that each layer computes just what the next one reads.

A tile sends its whole halo through every layer, and lets each of them pad. A region pads only at the image's own
edges, and its halo shrinks from layer to layer. That needs no period, and no second trace.
"""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from symconv.graph.nodes import Node
from symconv.rewrites.programs import GraphProgram
from symconv.rewrites.ranges import ranges_read
from symconv.rewrites.steps import Cutter, Progress, with_entry

#: A run of positions along each spatial axis.
Box: TypeAlias = tuple[range, ...]


class CroppedProgram(NamedTuple):
    """New nodes for a part of a program.

    ``inputs`` tells for each new input which old map it is, and which box of that. ``outputs`` holds for each map that
    was wanted the new node that is its box.
    """

    inputs: Mapping[Node, tuple[Node, Box]]
    outputs: Mapping[Node, Node]

    @property
    def program(self) -> GraphProgram:
        return GraphProgram(tuple(self.inputs), tuple(dict.fromkeys(self.outputs.values())))


def needed(nodes: Sequence[Node], wanted: Mapping[Node, range], given: Container[Node], axis: int) -> dict[Node, range]:
    """Along one axis, the run of each map that the ``wanted`` runs depend on, back to the maps that are ``given``."""
    runs = dict(wanted)
    for node in reversed(nodes):
        if node in runs and node not in given:
            for source, run in zip(node.inputs, ranges_read(node, axis, runs[node]), strict=True):
                if run:
                    other = runs.get(source, run)
                    runs[source] = range(min(run.start, other.start), max(run.stop, other.stop))
    return runs


def region(given: Iterable[Node], wanted: Mapping[Node, Box]) -> CroppedProgram:
    """What computes the ``wanted`` boxes from boxes of the ``given`` maps. It is cut one axis after the other."""
    whole = GraphProgram(tuple(dict.fromkeys(given)), tuple(wanted))
    used = {*wanted, *(source for node in whole.computed for source in node.inputs)}
    inputs = {node: (node, tuple(map(range, node.sides))) for node in whole.inputs if node in used}
    cut = CroppedProgram(inputs, {node: node for node in wanted})
    for axis in range(len(next(iter(wanted)).sides)):
        if any(len(box[axis]) < node.sides[axis] for node, box in wanted.items()):
            cut = _along(axis, cut, {node: box[axis] for node, box in wanted.items()})
    return cut


def _along(axis: int, cut: CroppedProgram, wanted: Mapping[Node, range]) -> CroppedProgram:
    program, ends = cut.program, dict[Node, range]()
    for node, run in wanted.items():
        other = ends.get(cut.outputs[node], run)
        ends[cut.outputs[node]] = range(min(run.start, other.start), max(run.stop, other.stop))
    runs, cutter = needed(program.nodes, ends, cut.inputs, axis), Cutter(program, axis, Progress())
    for node in program.nodes:
        if node in runs and cutter.has_state(node):
            cutter.extend(node, runs[node])
    outputs = {node: cutter.piece(cut.outputs[node], run) for node, run in wanted.items()}
    inputs = {}
    for (node, run), new in cutter.reads.items():
        old, box = cut.inputs.get(node) or (node, tuple(map(range, node.sides)))  # or else it is a Position
        inputs[new] = old, with_entry(box, axis, run)
    return CroppedProgram(inputs, outputs)
