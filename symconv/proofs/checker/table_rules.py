"""The rules for an axis that is read through a table, and for the table that reverses it."""

from functools import cache

import numpy as np
import sympy as sp

from symconv.graph.nodes import Node
from symconv.graph.open_tables import OUTPUTS, POSITION, SIDE, OpenTable, SamplingGrid
from symconv.graph.primitives import Resample, Table
from symconv.graph.spans import mapped
from symconv.proofs.checker.applications import Application
from symconv.proofs.checker.certificates import Run
from symconv.proofs.checker.facts import AxisMap
from symconv.proofs.checker.faults import FaultKind
from symconv.proofs.checker.offsets import aligned_offset, quotient


def resampled(step: Application, op: Resample, axis: int, before: AxisMap) -> AxisMap:
    """Aligned axes stay aligned if the two tables mirror each other."""
    k, sign, sides = step.source(axis), before.sign, step.input_sides(axis)
    match op.tables[axis], step.counterpart(op).tables[k]:
        case None, None:
            return before
        case Table() as moved, Table() as plain:
            is_alike = _entries(moved, sign, sides[0]) == _entries(plain, 1, sides[1])
            step.require(before.is_aligned(sides) and is_alike, FaultKind.TABLE, axis)
            scale = before.scale and quotient(before.scale, plain.stride)
            return AxisMap(sign, aligned_offset(sign, plain.outputs), None, scale, step.carried(axis, [before]))
        case OpenTable() as moved, OpenTable() as plain:
            is_alike = moved == plain and centres_mirror(moved.centres)
            step.require(before.is_aligned(sides) and before.is_clean and is_alike, FaultKind.TABLE, axis)
            return AxisMap(sign, aligned_offset(sign, plain.outputs))
    step.require(False, FaultKind.ANISOTROPY, axis)
    return AxisMap(sign)


@cache
def centres_mirror(centres: SamplingGrid) -> bool:
    """Whether outputs that are as far from either end have centres that are so too, whatever the sizes."""
    centre = centres.value
    return bool(sp.cancel(centre.subs(POSITION, OUTPUTS - 1 - POSITION) - (SIDE - 1 - centre)) == 0)


def _entries(table: Table, sign: int, side: int) -> tuple[bytes, ...]:
    """The outputs, pixels and weights of its reads, sorted, with both axes reversed if ``sign`` is -1."""
    weights = table.weights[::sign]
    outputs, taps = np.nonzero(weights)
    reads = (sign * table.reads + aligned_offset(sign, side))[::sign][outputs, taps]
    columns = weights[outputs, taps].astype(float), reads.astype(np.int64), outputs
    order = np.lexsort(columns)
    return str(len(weights)).encode(), *(column[order].tobytes() for column in columns)


def is_reversal(node: Node) -> bool:
    """Whether all that a node does is to reverse some axes."""
    return isinstance(node.op, Resample) and all(
        table is None or table.reverses(side) for table, side in zip(node.op.tables, node.inputs[0].sides, strict=True)
    )


def reversed_alone(step: Application, axis: int, run: Run) -> AxisMap:
    """The map after one run has reversed some axes."""
    before, op = step.inputs[0].maps[axis], (step.moved, step.plain)[run].op
    assert isinstance(op, Resample)
    if op.tables[(axis, step.source(axis))[run]] is None or before.offset is None:
        return before
    side, unknown = step.sides(axis)[run], list(before.unknown)
    unknown[run] = mapped(unknown[run], -1, side - 1, side)
    offset = before.offset + before.sign * (side - 1) if run is Run.MOVED else side - 1 - before.offset
    return AxisMap(-before.sign, offset, before.modulus, before.scale, (unknown[0], unknown[1]))
