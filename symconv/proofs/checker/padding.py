"""Which padding is the same in two runs whose frames share one end only, as a tile and its image do."""

import numpy as np

from symconv import limits
from symconv.graph.primitives import Pad, fold
from symconv.graph.spans import Spans, complement, intersection, mapped, mapped_back, merged
from symconv.proofs.checker.applications import Application
from symconv.proofs.checker.facts import AxisMap


def unequal_padding(
    step: Application, op: Pad, axis: int, before: AxisMap, after: AxisMap, edges: tuple[Spans, Spans]
) -> tuple[Spans, Spans]:
    """The part of each run's padding, ``edges``, that may differ from its partner. The offsets are numbers."""
    sign, offset, (side, plain_side) = after.sign, after.offset, step.sides(axis)
    assert offset is not None
    partners = mapped_back(edges[1], sign, offset, side)
    if op.mode == "constant":  # a fill equals a fill, and nothing else
        equal = intersection(edges[0], partners)
    else:
        padding = merged(edges[0] + partners, side)
        equal = merged((run for span in padding for run in _folded_alike(step, op, axis, before, after, span)), side)
    return (
        intersection(edges[0], complement(equal, side)),
        intersection(edges[1], complement(mapped(equal, sign, offset, plain_side), plain_side)),
    )


def _folded_alike(
    step: Application, op: Pad, axis: int, before: AxisMap, after: AxisMap, span: tuple[int, int]
) -> list[tuple[int, int]]:
    """The moved positions in ``span`` that, with their partners, read two pixels which are paired."""
    if span[1] - span[0] > limits.PERIOD:
        return []
    sides, positions = step.input_sides(axis), np.arange(*span)
    partners = after.partner(positions)
    reads = fold(op.mode, op.read(axis, positions), sides[0])
    plain_reads = fold(op.mode, step.counterpart(op).read(step.source(axis), partners), sides[1])
    paired = plain_reads == before.partner(reads)
    for pixels, unknown in zip((reads, plain_reads), before.unknown, strict=True):
        paired &= np.searchsorted(np.ravel(unknown), pixels, "right") % 2 == 0
    return [(position, position + 1) for position in positions[paired].tolist()]
