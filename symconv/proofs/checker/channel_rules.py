"""The rules that carry a channel map through each primitive, by comparing the weights of the two runs."""

import math
from itertools import repeat
from typing import assert_never

import numpy as np
import sympy as sp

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
    Stencil,
    Window,
)
from symconv.graph.weights import Known, unit_and_copies
from symconv.proofs.checker import lemmas
from symconv.proofs.checker.applications import Application
from symconv.proofs.checker.band_rules import band_channels
from symconv.proofs.checker.channels import (
    ChannelMap,
    Comparison,
    Mixing,
    is_unsigned,
    permutation,
    same_map,
    spelled_out,
)
from symconv.proofs.checker.facts import AxisMap
from symconv.proofs.checker.faults import FaultKind
from symconv.proofs.checker.filters import convolved
from symconv.proofs.checker.lemmas import Turning
from symconv.proofs.checker.mix_rules import mixed
from symconv.proofs.checker.offsets import OwnSymbol
from symconv.proofs.checker.operands import exchange_sign

_LARGEST_SHARED = 2**16  # weights of a parameter that two branches are checked for sharing


def infer_channels(step: Application, maps: tuple[AxisMap, ...], turning: Turning) -> ChannelMap:
    """The channel map after a step, whose axis ``maps`` are known already.

    It holds for all weights if it can, and otherwise for the present ones.
    """
    if _may_be_tied(step, turning):
        step.by_ties, known = True, len(step.faults)
        channels = _through(step, maps, turning)
        if len(step.faults) == known:
            return channels
        step.by_ties, step.faults[known:] = False, []
    return _through(step, maps, turning)


def _may_be_tied(step: Application, turning: Turning) -> bool:
    """Whether weights will be compared that could be equal by construction. A parameter as it stands has no ties."""
    op, are_two = step.moved.op, step.hint.moved != step.hint.plain
    if step.goal.reads_weights or not isinstance(op, Window | Pointwise):
        return False
    is_turned = isinstance(op, Window) and any(map(turning.turns, range(len(op.size))))
    is_permuted = any(fact.channels for fact in step.inputs)
    if not (are_two or is_turned or is_permuted):
        return False
    for own, copies in map(unit_and_copies, step.moved.weights()):
        is_shared = (are_two and math.prod(own.shape) <= _LARGEST_SHARED) or (is_permuted and copies > 1)
        if isinstance(own, Known) and own.trained and (is_shared or math.prod(own.shape) == 1 or own.recipe.ties):
            return True
    return False


def _through(step: Application, maps: tuple[AxisMap, ...], turning: Turning) -> ChannelMap:
    op = step.moved.op
    if step.goal.turns_kernels and not isinstance(op, Position):
        # Turning a formula's taps does not turn what it reads off the position.
        if isinstance(op, Window) and any(op.reads_position(j) and turning.turns(j) for j in range(len(maps))):
            step.require(_formula(step, op, maps, turning) is None, FaultKind.FORMULA)
        return None
    match op:
        case Input():
            return step.goal.input_channels
        case Position():
            return _position(step, op, maps, turning)
        case Pad() | Spread() | Broadcast():
            return step.inputs[0].channels
        case Join():
            return shared_channels(step)
        case Pointwise():
            return _pointwise(step, op)
        case Scan() | Attend():
            return band_channels(step, op)
        case Combine():
            return _combined(step, op)
        case Window() if op.op == "conv":
            return convolved(step, op, turning)
        case Window() if isinstance(op.op, Stencil):
            return _formula(step, op, maps, turning)
        case Reduce() if op.op == "flatten":
            return _flattened(step, op, turning)
        case Reduce() if op.op == "bag":
            step.require(step.inputs[0].channels is None, FaultKind.CHANNELS)
            return None
        case Window() | Resample() | Reduce():
            step.require(op.op in ("sum", "mean") or is_unsigned(step.inputs[0].channels), FaultKind.SIGNS)
            return step.inputs[0].channels
        case Opaque():
            raise AssertionError("there is no rule for what cannot be seen into")
    assert_never(op)


def shared_channels(step: Application) -> ChannelMap:
    """For pieces that are laid end to end, whose channels must all have moved alike."""
    channels = step.inputs[0].channels
    step.require(all(same_map(fact.channels, channels) for fact in step.inputs), FaultKind.CHANNELS)
    return channels


def _formula(step: Application, op: Window, maps: tuple[AxisMap, ...], turning: Turning) -> ChannelMap:
    """A user's formula needs a lemma of its own, at every offset that the maps pair and for each sign of a channel."""
    before, stencils = step.inputs[0].channels, (op.op, step.counterpart(op).op)
    if step.faults or not step.require(not isinstance(before, Mixing), FaultKind.SIGNS):
        return None
    source, signs = spelled_out(before, step.moved.channels)
    offsets = []
    for axis, along in enumerate(maps):
        free = OwnSymbol(f"u_{axis}", integer=True)
        offset = along.offset if op.reads_position(axis) else None
        offsets.append(free if offset is None else offset + (along.modulus or 0) * free)
        # On the infinite grid, nothing ties the position's origin to the centre of a turn.
        is_adrift = op.reads_position(axis) and step.goal.plain.infinite and turning.turns(axis)
        step.require(not is_adrift, FaultKind.FORMULA)
    new_signs = signs.copy()
    for sign in sorted(set(signs.tolist())):
        found = lemmas.formula_lemma(stencils, op.size, op.stride, turning, tuple(map(sp.sympify, offsets)), sign)
        if found is None:
            step.require(False, FaultKind.FORMULA)
            return None
        new_signs[signs == sign], lemma = found
        step.lemmas.append(lemma)
    return permutation(source, new_signs)


def _pointwise(step: Application, op: Pointwise) -> ChannelMap:
    """Exchanging the operands of a difference negates every channel."""
    channels = _with_operands_in_order(step, op)
    if step.is_in_order or exchange_sign(op, len(step.inputs)) > 0:
        return channels
    source, signs = spelled_out(channels, step.moved.channels)
    return permutation(source, -signs)


def _with_operands_in_order(step: Application, op: Pointwise) -> ChannelMap:
    """All inputs must have changed places alike. What becomes of their signs is the function's parity."""
    maps = [fact.channels for fact in step.inputs]
    if not any(maps):
        if not step.shares_weights:
            step.compare_parameters(op, repeat(None))
        return None
    if op.mixed_channels:
        return mixed(step, op)
    if not step.require(Mixing not in map(type, maps), FaultKind.SIGNS):
        return None
    inputs = [spelled_out(channels, x.channels) for channels, x in zip(maps, step.moved.inputs, strict=True)]
    source = max((channels.source for channels in inputs), key=len)
    step.require(all(len(x.source) == 1 or np.array_equal(x.source, source) for x in inputs), FaultKind.CHANNELS)
    step.compare_parameters(op, repeat(permutation(source)))
    if all(map(is_unsigned, maps)):
        return permutation(source)
    signs = np.array([np.broadcast_to(channels.signs, step.moved.channels) for channels in inputs])
    if op.parity == "product":
        return permutation(source, signs.prod(0))
    step.require(op.parity and (signs == signs[0]).all(), FaultKind.SIGNS)
    return permutation(source, signs[0] if op.parity == "odd" else 1)


def _combined(step: Application, op: Combine) -> ChannelMap:
    """Each moved output must be made of the very channels that some plain one is, all of one sign."""
    other, maps = step.counterpart(op), [fact.channels for fact in step.inputs]
    if not any(maps) and not step.hint.channels and step.is_in_order and op.takes_as(other):
        return None
    if not step.require(Mixing not in map(type, maps), FaultKind.SIGNS):
        return None
    starts = np.cumsum([0, *(x.channels for x in step.plain.inputs)])
    inputs = [spelled_out(channels, x.channels) for channels, x in zip(maps, step.moved.inputs, strict=True)]
    source = np.concatenate([x.source + starts[k] for x, k in zip(inputs, step.hint.operands, strict=True)])
    signs = np.concatenate([x.signs for x in inputs])
    if op.members is None:
        return permutation(source, signs)
    assert other.members is not None  # the two have one key
    signs = signs[op.members]
    step.require((signs == 1).all() or op.op in ("sum", "mean") or signs.shape[1] == 1, FaultKind.SIGNS)
    labels = np.sort(source[op.members], axis=1), np.sort(other.members, axis=1)
    return step.matched(Comparison([(signs, np.ones_like(signs))], labels), FaultKind.CHANNELS)


def _flattened(step: Application, op: Reduce, turning: Turning) -> ChannelMap:
    """Positions that become channels change places as they did."""
    before = step.inputs[0]
    are_numbers = all(isinstance(before.maps[axis].offset, int | None) for axis in op.axes)
    if step.faults or not step.require(are_numbers, FaultKind.FLATTEN):
        return None
    if not step.require(not isinstance(before.channels, Mixing), FaultKind.SIGNS):
        return None
    x, pooled = step.plain.inputs[0], step.counterpart(op).axes
    places = np.arange(math.prod(x.sides[k] for k in pooled))
    places = turning.transposed(places.reshape([side if k in pooled else 1 for k, side in enumerate(x.sides)]))
    for axis in op.axes:
        along, sides = before.maps[axis], step.input_sides(axis)
        places = places.take(along.sign * np.arange(sides[0]) + along.around(sides), axis, mode="wrap")
    source, signs = spelled_out(before.channels, x.channels)
    return permutation((source[:, None] * places.size + places.ravel()).ravel(), signs.repeat(places.size))


def _position(step: Application, op: Position, maps: tuple[AxisMap, ...], turning: Turning) -> ChannelMap:
    """A constant must hold the same values at the positions that its maps pair."""
    other, varying = step.counterpart(op), [axis for axis, along in enumerate(maps) if along.offset is not None]
    if all(not turning.turns(axis) and maps[axis].offset == 0 for axis in varying) and step.shares_weights:
        return None
    if step.goal.turns_kernels and other.values.learned:
        step.require(all(maps[axis].is_aligned(step.sides(axis)) for axis in varying), FaultKind.POSITION)
        return None
    are_numbers = not step.goal.plain.infinite and all(isinstance(maps[axis].offset, int) for axis in varying)
    if step.faults or not step.require(are_numbers, FaultKind.POSITION):
        return None
    moved, plain = step.values(op.values, other.values)
    plain = turning.transposed(plain)
    for axis in varying:
        along, (side, plain_side) = maps[axis], step.sides(axis)
        partners = along.partner(np.arange(side))
        kept = np.flatnonzero((partners >= 0) & (partners < plain_side) | bool(along.modulus))
        moved, plain = moved.take(kept, axis + 1), plain.take(partners[kept], axis + 1, mode="wrap")
    shape = len(moved), moved.size // len(moved)
    comparison = Comparison([(moved.reshape(shape), plain.reshape(shape))])
    if step.goal.turns_kernels:  # the other rules then follow no channels, so these must stay as they are
        step.require(step.allows(comparison, None), FaultKind.POSITION)
        return None
    return step.matched(comparison, FaultKind.POSITION)
