"""What is expected of each inner map under one change, and why each layer may fall short of it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple, assert_never

import numpy as np

from symconv.claims.motions import Cut, Motion, OtherModel, Rotation
from symconv.counterexamples.judge.alignment import NothingToCompare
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
from symconv.graph.spoiling import in_rows
from symconv.measuring.changes import InputChange, Move
from symconv.measuring.expectations import Expectation, Pose, posed
from symconv.measuring.grids import GraphGrids, Grid
from symconv.measuring.record import LayerFault
from symconv.measuring.table.rules import Rules
from symconv.proofs.checker.channels import ChannelMap
from symconv.proofs.checker.facts import Fact
from symconv.proofs.checker.faults import FaultKind
from symconv.proofs.checker.goals import channel_map
from symconv.rewrites.programs import GraphProgram

Programs = Mapping[int, GraphProgram]
Grids = Mapping[Node, tuple[Grid, Grid]]

#: The checker's faults in a user's words. Any other is that the two runs differ.
_WORDS = {
    kind: word
    for word, kinds in {
        LayerFault.KERNEL: (
            *(FaultKind.WEIGHTS, FaultKind.ANISOTROPY, FaultKind.FORMULA),
            *(FaultKind.PERMUTES, FaultKind.DIRECTION),
        ),
        LayerFault.ALIASING: (FaultKind.STRIDE, FaultKind.BLOCKS),
        LayerFault.RESIZING: (FaultKind.TABLE,),
        LayerFault.POSITION: (FaultKind.POSITION,),
        LayerFault.GLOBAL: (FaultKind.GLOBAL, FaultKind.FLATTEN, FaultKind.MEMORY),
        LayerFault.CHANNELS: (FaultKind.PARAMETERS, FaultKind.SIGNS, FaultKind.CHANNELS),
        LayerFault.PADDING: (FaultKind.BOUNDARY, FaultKind.SEAM),
        LayerFault.OFFSET: (FaultKind.SKEW, FaultKind.BRANCHES),
        LayerFault.MOVES: (FaultKind.MOVES,),
    }.items()
    for kind in kinds
}


class Pairing(NamedTuple):
    """The graphs of the two runs for one output, which is their last node if they are ``complete``."""

    plain: GraphGrids
    moved: GraphGrids
    complete: bool


class Expected(NamedTuple):
    """What is expected of the ``positions`` and ``channels`` of one map. Its layer's padding reaches the ``rim``."""

    positions: Expectation
    channels: ChannelMap
    rim: np.ndarray | None = None


@dataclass
class Judgement:
    """What is expected of each node of the plain run that can be compared, and the faults of each numbered stage."""

    expected: dict[Node, Expected] = field(default_factory=dict)
    faults: dict[int, tuple[LayerFault, ...]] = field(default_factory=dict)


def judged(change: InputChange, pairings: Sequence[Pairing], programs: Sequence[GraphProgram]) -> Judgement:
    """For the ``programs`` of the stages of the plain run."""
    found, region = Judgement(), change.relation.region
    for pairing in pairings:
        twin = dict(zip(pairing.plain.graph.nodes, pairing.moved.graph.nodes, strict=True))
        own = {n: each for n, each in enumerate(programs) if n not in found.faults and twin.keys() >= {*each.nodes}}
        needed = {x for program in own.values() for x in (*program.inputs, *program.outputs)}
        grids = {x: (pairing.plain.of(x, region), pairing.moved.of(twin[x], region)) for x in needed}
        if isinstance(change, Move):
            _by_rules(found, change, pairing, own, grids)
        else:
            _by_primitives(found, change, pairing, own, grids)
    return found


def _by_rules(found: Judgement, move: Move, pairing: Pairing, programs: Programs, grids: Grids) -> None:
    plain = pairing.plain.graph
    rules = Rules(move, plain, pairing.moved.graph, plain.output if pairing.complete else None)
    poses = {node: rules.pose(node, own) for node, (own, _) in grids.items()}
    for number, program in programs.items():
        kinds, facts = rules.alone(program, poses)
        found.faults[number] = _in_order(_WORDS.get(kind, LayerFault.DIFFERS) for kind in kinds)
        for node, fact in facts.items():
            with suppress(NothingToCompare):
                positions = posed(*grids[node], poses[node])
                # A seam is nowhere in the fact, which then says nothing of the positions that wrap around.
                has_rim = FaultKind.BOUNDARY in kinds and FaultKind.SEAM not in kinds
                rim = _rim(*grids[node], poses[node], fact)[positions.box] if has_rim else None
                found.expected[node] = Expected(positions, rules.channels(node), rim)


def _rim(plain: Grid, moved: Grid, pose: Pose, fact: Fact) -> np.ndarray:
    """The positions of the moved map at which either run has read padding that the other has not."""
    along_plain = (fact.maps[pose.orientation.source.index(axis)] for axis in range(len(plain.sides)))
    plain = replace(plain, covered=~in_rows(tuple(along.unknown[1] for along in along_plain), plain.sides))
    moved = replace(moved, covered=~in_rows(tuple(along.unknown[0] for along in fact.maps), moved.sides))
    try:
        return ~posed(plain, moved, pose).compared
    except NothingToCompare:
        return np.ones(moved.sides, bool)


def _by_primitives(found: Judgement, change: InputChange, pairing: Pairing, programs: Programs, grids: Grids) -> None:
    """The checker has no rule that moves an inner map here, so its channels are taken to stay."""
    graph, matrix = pairing.plain.graph, change.relation.output_channels
    for number, program in programs.items():
        found.faults[number] = _suspected(change, program)
        for node in program.outputs:
            is_output = pairing.complete and node is graph.output
            with suppress(NothingToCompare):
                positions = (change.of_output if is_output else change.following)(*grids[node])
                channels = channel_map(matrix, graph, "output") if is_output and isinstance(matrix, tuple) else None
                found.expected[node] = Expected(positions, channels)
            if is_output and not change.relation.follows and max(node.sides) > 1:
                found.faults[number] = (LayerFault.MOVES,)


def _suspected(change: InputChange, program: GraphProgram) -> tuple[LayerFault, ...]:
    faults = {fault for node in program.computed for fault in _across_positions(node)}
    match motion := change.relation.motion:
        case Motion() | Rotation():
            # The disc that is compared lies clear of most padding.
            return _in_order(faults - {LayerFault.PADDING} or faults)
        case Cut():
            if LayerFault.GLOBAL in faults:
                return (LayerFault.GLOBAL,)
            folds = any(isinstance(node.op, Pad) and node.op.mode != "constant" for node in program.computed)
            looks = bool(faults - {LayerFault.POSITION, LayerFault.PADDING}) or (bool(faults) and not folds)
            return (LayerFault.PADDING,) * folds + (LayerFault.LOOKAHEAD,) * looks
        case OtherModel():
            return (LayerFault.DIFFERS,)
    assert_never(motion)


def _across_positions(node: Node) -> tuple[LayerFault, ...]:
    """The ways in which a node does not treat each position alone, and like all others."""
    match op := node.op:
        case Window():
            suspects = {LayerFault.KERNEL: op.size, LayerFault.ALIASING: op.stride}
            return tuple(fault for fault, amounts in suspects.items() if max(amounts) > 1)
        case Scan() | Attend():
            return (LayerFault.KERNEL,)
        case Pad() | Join():
            return (LayerFault.PADDING,)
        case Spread() | Resample():
            return (LayerFault.RESIZING,)
        case Reduce():
            return (LayerFault.GLOBAL,)
        case Position():
            return (LayerFault.POSITION,) * any(node.grid)
        case Input() | Pointwise() | Combine() | Broadcast() | Opaque():
            return ()
        case _:
            assert_never(op)


def _in_order(faults: Iterable[LayerFault]) -> tuple[LayerFault, ...]:
    return tuple(filter(set(faults).__contains__, LayerFault))
