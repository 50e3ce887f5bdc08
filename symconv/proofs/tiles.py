"""Proves that what a tile keeps equals the whole image's output."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from symconv.claims.tiles import Placement, tile_relation
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Pad, Position, Stencil, Window
from symconv.proofs.checker.certificates import Run
from symconv.proofs.checker.faults import FaultKind
from symconv.proofs.checker.goals import Goal
from symconv.proofs.checker.replay import Derivation, derive
from symconv.proofs.prover.drafts import with_guesses
from symconv.proofs.prover.pairing import Unpaired, side_by_side

_CURED_BY_ROOM = {FaultKind.STRIDE, FaultKind.BRANCHES, FaultKind.BOUNDARY, FaultKind.SKEW, FaultKind.SHAPE}


class Obstacle(NamedTuple):
    """The layer at which a tile parts from the whole.

    With ``computes_otherwise`` it does something else to a tile. If not, it pads, crops or strides so that the tile's
    values lie elsewhere, which a larger tile or halo may cure.
    """

    node: Node
    computes_otherwise: bool


def prove_tiles(whole: Graph, tile: Graph, placements: Sequence[Sequence[Placement]]) -> Obstacle | None:
    """``None`` if a tile is exact at every combination of one of the ``placements`` for each spatial axis."""
    if whole.input_layout.axes != tile.input_layout.axes:
        return Obstacle(whole.output, computes_otherwise=True)
    try:
        hints = side_by_side(tile, whole)
    except Unpaired as unpaired:
        return Obstacle(unpaired.node, computes_otherwise=True)
    for placement in _telling(placements, whole):
        goal = Goal.of(tile_relation(whole.input_layout.spatial, len(whole.input_layout.shape), placement), tile, whole)
        if not (derivation := derive(goal, with_guesses(goal, hints))).holds:
            return _obstacle(derivation)
    return None


def _telling(placements: Sequence[Sequence[Placement]], graph: Graph) -> list[tuple[Placement, ...]]:
    """The rules treat each axis alone, so each placement is needed once, unless a layer reads the position."""
    ops = (node.op for node in graph.nodes)
    if any(isinstance(op, Position) or (isinstance(op, Window) and isinstance(op.op, Stencil)) for op in ops):
        return list(itertools.product(*placements))
    count = max(map(len, placements))
    return [tuple(along[min(number, len(along) - 1)] for along in placements) for number in range(count)]


def _obstacle(derivation: Derivation) -> Obstacle:
    fault = derivation.faults[0]
    if fault.kind not in _CURED_BY_ROOM:
        return Obstacle(fault.node, computes_otherwise=True)
    for step in derivation.steps:
        if step.hint.alone is not None or (isinstance(step.plain.op, Pad) and step.plain.op != step.moved.op):
            return Obstacle(step.moved if step.hint.alone is Run.MOVED else step.plain, computes_otherwise=False)
    return Obstacle(fault.node, computes_otherwise=False)
