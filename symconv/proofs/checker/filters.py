"""The channel rule of a convolution: each moved filter must be a turned plain one."""

import math

import numpy as np

from symconv.graph.primitives import Window
from symconv.graph.weights import one_block
from symconv.proofs.checker.applications import Application
from symconv.proofs.checker.channels import (
    ChannelMap,
    Comparison,
    Mixing,
    Permutation,
    first_block,
    in_blocks,
    is_unsigned,
    same_map,
)
from symconv.proofs.checker.faults import FaultKind
from symconv.proofs.checker.lemmas import Turning

_MOST_EXACT_WEIGHTS = 50_000  # a general matrix is applied in SymPy's numbers, one weight at a time


def convolved(step: Application, op: Window, turning: Turning) -> ChannelMap:
    """How the filters change places. Those that are shared, not turned and fed alike stay where they are."""
    other, before = step.counterpart(op), step.inputs[0].channels
    is_turned = any(size != 1 and turning.turns(axis) for axis, size in enumerate(op.size))
    if before is None and not is_turned and not step.hint.channels and step.shares_weights:
        return None
    if any(fault.kind is FaultKind.ANISOTROPY for fault in step.faults):
        return None  # the kernels do not even have one shape
    if not step.require(all(isinstance(size, int) for size in op.size), FaultKind.WEIGHTS):
        return None
    blocks = _blocks(op, other, before, step.moved.inputs[0].channels)
    comparison = _comparison(step, op, turning, blocks)
    return None if comparison is None else in_blocks(step.matched(comparison, FaultKind.WEIGHTS), blocks)


def _blocks(op: Window, other: Window, before: ChannelMap, channels: int) -> int:
    """Into how many runs of channels the layer falls that are all treated alike, as the images of a batch are."""
    copies = math.gcd(op.copies, other.copies)
    divisors = (blocks for blocks in range(copies, 1, -1) if copies % blocks == 0)
    return next((n for n in divisors if same_map(in_blocks(first_block(before, channels // n), n), before)), 1)


def _comparison(step: Application, op: Window, turning: Turning, blocks: int) -> Comparison | None:
    """The filters of one block, where the moved ones are written over the plain input's channels."""
    other, groups = step.counterpart(op), op.groups // blocks
    before = first_block(step.inputs[0].channels, step.moved.inputs[0].channels // blocks)
    kernels = one_block(op.weights, blocks), one_block(other.weights, blocks)
    count, width, *_ = kernels[0].shape
    is_mixed = Mixing in (type(before), type(step.goal.output_channels))
    exact = is_mixed and math.prod(kernels[0].shape) <= _MOST_EXACT_WEIGHTS
    moved, plain = step.values(*kernels, exact=exact)
    plain = turning.transposed(plain)[tuple(slice(None, None, sign) for sign in (1, 1, *turning.signs))]
    moved, read_groups = moved.reshape(groups, count // groups, width, -1), np.arange(groups)
    if isinstance(before, Mixing):
        if not step.require(exact and groups == 1, FaultKind.SIGNS):
            return None
        moved = before.matrix.T @ moved
    elif before is not None:
        source = before.source.reshape(groups, width)
        read_groups = source[:, 0] // width
        if groups > 1 and not step.require((source // width == read_groups[:, None]).all(), FaultKind.CHANNELS):
            return None
        moved = _over_plain_channels(moved, before)
    values = [(moved.reshape(count, -1), plain.reshape(count, -1))]
    if op.bias is not None:
        moved, plain = step.values(one_block(op.bias, blocks), one_block(other.bias, blocks), exact=exact)
        values.append((moved[:, None], plain[:, None]))
    if groups == 1:
        return Comparison(values, None, exact)
    # A moved filter can only equal a plain one of the group that it reads.
    own, usual = (numbers.repeat(count // groups)[:, None] for numbers in (read_groups, np.arange(groups)))
    return Comparison(values, (own, usual), exact)


def _over_plain_channels(filters: np.ndarray, before: Permutation) -> np.ndarray:
    """Filters of shape (groups, out, in, taps) that read moved channels, as they read the plain ones of a group."""
    groups, _, width, _ = filters.shape
    if not is_unsigned(before):
        filters = filters * before.signs.reshape(groups, 1, width, 1)
    order = before.source.reshape(groups, width).argsort(1)
    if groups == 1:  # several times as fast
        return filters.take(order[0], 2)
    return np.take_along_axis(filters, order[:, None, :, None], 2)
