"""When two primitives are the same operation."""

from typing import assert_never

from symconv.graph.patterns import skeleton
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
    Spread,
    Stencil,
    Window,
)


def operation_key(op: Primitive) -> tuple[object, ...]:
    """What two primitives must share to be the same operation. It is hashable.

    It leaves out what a symmetry or another input size may change, which the caller must compare itself: everything
    that is given for each axis (sizes, tables, a stencil's reads and formula, bands, the axes that are joined, reduced
    or scanned), a scan's direction, the values of weights, and which channels a ``Combine`` takes.
    """
    match op:
        case Input() | Spread() | Join() | Broadcast() | Position():
            return (type(op),)
        case Pad():
            return Pad, op.mode, op.fill
        case Window():
            return Window, Stencil if isinstance(op.op, Stencil) else op.op, op.groups, op.bias is None
        case Resample() | Reduce():
            return type(op), op.op
        case Pointwise():
            return Pointwise, op.function, len(op.parameters)
        case Combine():
            return Combine, op.op, None if op.members is None else op.members.shape
        case Scan():
            return Scan, op.cell, op.final
        case Attend():
            return Attend, op.heads, op.depth, op.width, op.steps, op.softmax, op.bias is None or skeleton(op.bias)
        case Opaque():
            return Opaque, id(op)  # nothing is known to equal it
        case _:
            assert_never(op)
