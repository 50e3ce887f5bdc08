"""The rules that carry an axis map through each primitive, one axis at a time."""

from typing import assert_never

from symconv.arguments import Whole
from symconv.claims.motions import Edge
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
from symconv.graph.spans import hull_of_readers, intersection, merged, padding_of
from symconv.proofs.checker import lemmas
from symconv.proofs.checker.applications import Application
from symconv.proofs.checker.band_rules import along_band
from symconv.proofs.checker.channels import is_unsigned
from symconv.proofs.checker.facts import AxisMap, Span
from symconv.proofs.checker.faults import FaultKind
from symconv.proofs.checker.join_rules import joined, merged_branches
from symconv.proofs.checker.lemmas import Local, PoolDomain
from symconv.proofs.checker.offsets import aligned_offset, is_whole, quotient
from symconv.proofs.checker.padding import unequal_padding
from symconv.proofs.checker.table_rules import resampled
from symconv.sizes import Size, is_open, surely_zero
from symconv.sizes.arithmetic import gcd


def infer_axis(step: Application, axis: int, sign: int) -> AxisMap:
    """The map along one axis of the moved run, whose inputs run in the direction ``sign``."""
    match op := step.moved.op:
        case Input():
            return _input(step, axis, sign)
        case Position():
            return _position(step, axis, sign)
        case Pointwise() | Combine():
            return merged_branches(step, axis, sign)
        case Broadcast():
            before = step.inputs[0].maps[axis]
            step.require(before.offset is None or step.sides(axis) == step.input_sides(axis), FaultKind.BRANCHES, axis)
            return before
        case Join():
            step.require(step.source(op.axis) == step.counterpart(op).axis, FaultKind.ANISOTROPY, axis)
            if axis == op.axis and not step.faults:
                return joined(step, axis, sign)
            return merged_branches(step, axis, sign)._replace(support=None)
        case Reduce():
            return _reduced(step, op, axis, step.inputs[0].maps[axis])
        case Scan() | Attend():
            return along_band(step, op, axis, sign)
        case Resample():
            return resampled(step, op, axis, step.inputs[0].maps[axis])
        case Pad() | Spread() | Window():
            before = step.inputs[0].maps[axis]
            if _is_idle(op, axis) and _is_idle(step.counterpart(op), step.source(axis)):
                return before
            if before.offset is None:  # a constant fits anywhere, and its edges show from here on
                before = AxisMap(sign, aligned_offset(sign, step.input_sides(axis)[1]))
            return _padded(step, op, axis, before) if isinstance(op, Pad) else _slid(step, op, axis, before)
        case Opaque():
            raise AssertionError("there is no rule for what cannot be seen into")
    assert_never(op)


def _input(step: Application, axis: int, sign: int) -> AxisMap:
    """What the relation says of the two inputs."""
    goal, side, shift = step.goal, step.moved.sides[axis], step.goal.shifts[axis]
    if goal.turning.turns(axis):
        offset = aligned_offset(sign, side) if side else goal.centred_offset(axis, "input")
        return AxisMap(sign, offset if step.require(offset is not None, FaultKind.CENTRE, axis) else 0, scale=1)
    modulus = side if goal.edge is Edge.TORUS and shift != 0 else None
    return AxisMap(sign, -shift, modulus, 1, support=((0, side), (0, side)) if goal.edge is Edge.BLANK else None)


def _position(step: Application, axis: int, sign: int) -> AxisMap:
    """The map that was guessed. The rule for channels compares the values along it."""
    varies, (side, plain_side) = step.moved.grid[axis], step.sides(axis)
    step.require(varies == step.plain.grid[step.source(axis)], FaultKind.POSITION, axis)
    if not varies:
        return AxisMap(sign)
    guess = step.hint.maps[axis] if step.hint.maps else AxisMap(sign)
    if guess.offset is None:
        return AxisMap(sign, aligned_offset(sign, plain_side))
    return AxisMap(sign, guess.offset, guess.modulus if side == plain_side == guess.modulus else None)


def _is_idle(op: Local, axis: int) -> bool:
    """Whether each position along the axis reads itself alone, and alike."""
    match op:
        case Pad():
            return surely_zero(op.before[axis]) and surely_zero(op.after[axis])
        case Spread():
            return op.factor[axis] == 1
        case Window():
            return op.size[axis] == 1 and op.stride[axis] == 1 and not op.reads_position(axis)
    assert_never(op)


def _slid(step: Application, op: Local, axis: int, before: AxisMap) -> AxisMap:
    """Apply the lemma of a pad, spread or window: its side condition fixes the new offset."""
    other, k, sign = step.counterpart(op), step.source(axis), before.sign
    values = lemmas.parameters(op, other, axis, k)
    if not step.require(values, FaultKind.ANISOTROPY, axis):
        return AxisMap(sign, aligned_offset(sign, step.plain.sides[k]), scale=before.scale)
    a, b, c = lemmas.side_condition(lemmas.kind_of(op), sign)(*values)
    assert before.offset is not None
    offset = quotient(a * before.offset - c, b)
    if b != 1 and not step.require(is_whole(offset), FaultKind.STRIDE, axis) and sign < 0:
        offset = aligned_offset(sign, step.plain.sides[k])  # to find the other offenders
    modulus = before.modulus and a * before.modulus // gcd(a * before.modulus, b)
    scale = before.scale and quotient(before.scale * a, b)
    unknown = before.unknown if before.is_clean else step.carried(axis, [before])
    return AxisMap(sign, offset, modulus, scale, unknown, before.support and _support(step, op, axis, before.support))


def _support(step: Application, op: Local, axis: int, before: tuple[Span, Span]) -> tuple[Span, Span] | None:
    """The outputs that read the content, if the background stays constant along the axis."""
    other, k = step.counterpart(op), step.source(axis)
    # Zeros between the pixels of a background, like the position itself, make it vary.
    varies = other.reads_position(k) if isinstance(other, Window) else isinstance(other, Spread)
    if varies and not step.is_blank(step.plain):
        return None
    return hull_of_readers(op, axis, *before[0]), hull_of_readers(other, k, *before[1])


def _padded(step: Application, op: Pad, axis: int, before: AxisMap) -> AxisMap:
    """Padding is unknown, unless the boundary rule is sure to give both runs the same."""
    sides, sign = step.input_sides(axis), before.sign
    if sides[0] is None or step.goal.relation.region.interior:  # there is no padding, or no fact speaks of it
        return _slid(step, op, axis, before)
    edges = padding_of(op, axis, sides[0]), padding_of(step.counterpart(op), step.source(axis), sides[1])
    if not any(edges):
        return _slid(step, op, axis, before)
    fills_alike = op.mode == "constant" and (op.fill == 0 or is_unsigned(step.inputs[0].channels))
    folds_alike = op.mode != "constant" and before.is_clean
    wraps = folds_alike and lemmas.boundary_wraps(op.mode)
    if wraps and before.is_periodic(sides):
        return _slid(step, op, axis, before)
    if before.is_aligned(sides) and (fills_alike or (folds_alike and lemmas.boundary_mirrors(op.mode))):
        offset, modulus = aligned_offset(sign, sides[0]), sides[0] if wraps else None
        return _slid(step, op, axis, before._replace(offset=offset, modulus=modulus, support=None))
    after = _slid(step, op, axis, before)
    can_fold = op.mode != "constant" and not is_open(sides)  # folded reads are compared pixel by pixel
    if after.support is not None:
        if op.mode == "constant" and step.is_blank(step.plain):  # outside the support, the endless tensor is zero too
            edges = intersection(edges[0], after.support[:1]), intersection(edges[1], after.support[1:])
    elif isinstance(before.offset, int | Size) and before.modulus is None and (fills_alike or can_fold):
        edges = unequal_padding(step, op, axis, before, after, edges)
    side, plain_side = step.sides(axis)
    unknown = merged(after.unknown[0] + edges[0], side), merged(after.unknown[1] + edges[1], plain_side)
    return after._replace(unknown=unknown)


def pooling_domain(along: AxisMap, sides: tuple[Whole, Whole]) -> PoolDomain | None:
    """Why both runs hold the same values along a whole axis, if they do: the domain of the pooling lemma."""
    if sides[0] != sides[1] or not along.is_clean:
        return None
    if sides[0] is None:
        return PoolDomain.INFINITE
    if along.is_aligned(sides):
        return PoolDomain.INTERVAL
    # With the content in both frames, what leaves at one end and what enters at the other are both background.
    return PoolDomain.TORUS if along.holds_the_content(sides) or along.is_periodic(sides) else None


def _reduced(step: Application, op: Reduce, axis: int, before: AxisMap) -> AxisMap:
    """Two runs that pool the same values along an axis are constant along it."""
    pooled = axis in op.axes, step.source(axis) in step.counterpart(op).axes
    if not any(pooled):
        return before
    domain = pooling_domain(before, step.input_sides(axis))
    if step.require(all(pooled), FaultKind.ANISOTROPY, axis) and step.require(domain, FaultKind.GLOBAL, axis):
        is_sum = op.op not in ("max", "min")
        if domain is PoolDomain.INFINITE and is_sum:
            step.require(step.is_blank(step.plain.inputs[0]), FaultKind.BACKGROUND, axis)
        step.lemmas.append(lemmas.pooling_lemma("sum" if is_sum else "max", before.sign, domain))
    return AxisMap(before.sign)
