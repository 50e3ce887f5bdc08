"""When two primitives are the same operation."""

from collections.abc import Hashable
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
from symconv.graph.weights import Free, Known, Weights, unit_and_copies

_SAMPLED = 1024  # weights of a layer that are compared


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


def are_one(a: Weights | None, b: Weights | None) -> bool:
    """Whether two weights share their memory or their unknowns, and so stay equal whatever training does."""
    if a is b or a is None or b is None:
        return a is b
    (own, copies), (other, other_copies) = unit_and_copies(a), unit_and_copies(b)
    if copies != other_copies:
        return False
    if isinstance(own, Known) and isinstance(other, Known):
        return own is other or own.codes().__array_interface__ == other.codes().__array_interface__
    return isinstance(own, Free) and own == other


def sampled(weights: Weights) -> Hashable:
    """A key that is equal for equal weights, and for others only by chance. It must not decide a proof."""
    codes = unit_and_copies(weights)[0].codes()
    return weights.unknowns, tuple(codes.flat[:: 1 + codes.size // _SAMPLED].tolist())
