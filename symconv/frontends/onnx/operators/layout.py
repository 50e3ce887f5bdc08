"""Operators that only move values: reshapes, slices, joins, padding and sequences."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from symconv.frontends import tensors as T
from symconv.frontends.onnx.calls import Disputed, NodeCall, Translation
from symconv.sizes import assume_wide_or_empty, larger, smaller

_PAD_MODES = {"constant": "constant", "reflect": "reflect", "edge": "replicate", "wrap": "circular"}


def reshaped(call: NodeCall, shape: Sequence[int]) -> list[int]:
    """The target of a Reshape, where a zero stands for the input's own size."""
    copies = not call.attribute("allowzero")
    return [shape[axis] if size == 0 and copies else size for axis, size in enumerate(call.setting(1, "shape"))]


def slices(call: NodeCall, shape: Sequence[int]) -> Iterator[tuple[int, slice]]:
    """Each axis that a Slice names, and the slice of it that Python would take."""
    starts, ends = call.setting(1, "starts"), call.setting(2, "ends")
    axes, strides = call.setting(3, "axes", range(len(starts))), call.setting(4, "steps", [1] * len(starts))
    if len({axis % len(shape) for axis in axes}) < len(axes):
        raise Disputed("names an axis twice")
    for axis, start, end, stride in zip(axes, starts, ends, strides, strict=True):
        if stride < 0 and end in (2**31 - 1, 2**63 - 1):
            raise Disputed("slices backwards up to the largest integer")
        # Unlike in Python, a backward slice that starts before the axis keeps its first entry.
        yield axis, slice(max(start, -shape[axis]) if stride < 0 else start, end, stride)


def _slice(call: NodeCall) -> T.Traced:
    x = call.x
    for axis, kept in slices(call, x.shape):
        x = T.slice_axis(x, axis, kept.start, kept.stop, kept.step)
    return x


def _flatten(call: NodeCall) -> T.Traced:
    x, axis = call.x, call.attribute("axis", 1)
    if abs(axis) > x.ndim:
        raise T.Misfit(f"axis {axis} is not among those of a tensor of shape {x.shape}")
    return T.reshape(x, (math.prod(x.shape[:axis]), -1))


def _transpose(call: NodeCall) -> T.Traced:
    order = call.attribute("perm", range(call.x.ndim)[::-1])
    if min(order, default=0) < 0:
        raise Disputed("counts axes from the end, which Transpose cannot")
    return T.permute(call.x, order)


def _squeeze(call: NodeCall) -> T.Traced:
    x, axes = call.x, call.setting(1, "axes")
    if axes == []:
        raise Disputed("squeezes an empty list of axes")
    if axes is not None and any(x.shape[x.axis(axis)] != 1 for axis in axes):
        raise T.Misfit(f"the axes {axes} of a tensor of shape {x.shape} are not all of size 1")
    return T.squeeze(x, axes or range(x.ndim))


def _unsqueeze(call: NodeCall) -> T.Traced:
    x, axes = call.x, np.ravel(call.setting(1, "axes")).tolist()
    places = {range(x.ndim + len(axes))[axis] for axis in axes}
    if len(places) < len(axes):
        raise Disputed("names an axis twice")
    for axis in sorted(places):
        x = T.unsqueeze(x, axis)
    return x


def _in_chunks(total: int, size: int) -> list[int]:
    return [min(size, total - start) for start in range(0, total, size)]


def _split(call: NodeCall) -> list[T.Traced]:
    x, axis, count = call.x, call.attribute("axis", 0), len(call.node.output)
    total, sizes = x.shape[x.axis(axis)], call.setting(1, "split")
    if not sizes:
        sizes = _in_chunks(total, -(-total // count)) if call.attribute("num_outputs") else [total // count] * count
    if len(sizes) != count:
        raise T.Misfit(f"an axis of size {total} cannot be split into {count} parts")
    return T.split(x, axis, sizes)


def _split_to_sequence(call: NodeCall) -> tuple[T.Traced, ...]:
    x, axis, sizes = call.x, call.attribute("axis", 0), call.setting(1, "split")
    total, keep = x.shape[x.axis(axis)], call.attribute("keepdims", 1) or sizes is not None
    pieces = T.split(x, axis, sizes if isinstance(sizes, list) else _in_chunks(total, sizes or 1))
    return tuple(piece if keep else T.squeeze(piece, [axis]) for piece in pieces)


def _concatenate(pieces: Sequence[T.Array], axis: int) -> T.Traced:
    return T.concatenate(list(map(as_padding, pieces)), axis)


def as_padding(piece: T.Array) -> T.Array:
    """``piece``, which counts as fixed if it is a block of zeros. Exporters store those as they do weights."""
    if isinstance(piece, T.Traced):
        return piece
    return T.Constant(piece.shape, piece.load, piece.learned and bool(piece.load().any()), piece.pattern)


def _concatenate_sequence(call: NodeCall) -> T.Traced:
    return (T.stack if call.attribute("new_axis") else _concatenate)(call.sequence, call.attribute("axis"))


def _pad(call: NodeCall) -> T.Traced:
    x, pads, mode = call.x, call.setting(1, "pads"), _PAD_MODES[call.attribute("mode", "constant")]
    (fill,) = np.ravel(call.setting(2, "value", 0)).tolist() or [0]
    axes, before, after = call.setting(3, "axes", range(x.ndim)), [0] * x.ndim, [0] * x.ndim
    for axis, lead, trail in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        before[axis], after[axis] = lead, trail
        # ONNX Runtime crops first and mirrors once at most; the specification does neither.
        left = x.shape[axis] + smaller(lead, 0) + smaller(trail, 0)
        assume_wide_or_empty(left)
        is_uneven = mode == "circular" and smaller(lead, trail) < 0 < larger(lead, trail)
        reach = larger(lead, trail) if mode == "reflect" else left * is_uneven
        if reach >= left and larger(lead, trail) > 0:
            raise Disputed(f"pads an axis of size {x.shape[axis]} by {lead} and {trail} in the mode {mode}")
        if x.shape[axis] + lead + trail == 0:
            raise T.Unsupported("crops all of an axis away")
    return T.pad(x, before, after, mode, fill)


def _depth_to_space(call: NodeCall) -> T.Traced:
    x, size = call.x, call.attribute("blocksize")
    if {"DCR": True, "CRD": False}[call.attribute("mode", "DCR")]:
        x = _channels_transposed(x, size * size)
    return T.pixel_shuffle(x, (size, size))


def _space_to_depth(call: NodeCall) -> T.Traced:
    size = call.attribute("blocksize")
    x = T.pixel_unshuffle(call.x, (size, size))
    if {"DCR": True, "CRD": False}[call.attribute("mode", "DCR")]:
        x = _channels_transposed(x, call.x.shape[1])
    return x


def _channels_transposed(x: T.Traced, rows: int) -> T.Traced:
    if x.shape[1] % rows:
        raise T.Misfit(f"{x.shape[1]} channels cannot be split into {rows} blocks")
    return T.take(x, 1, np.arange(x.shape[1]).reshape(rows, -1).T.ravel())


TRANSLATIONS: dict[str, Translation] = {
    "Concat": lambda call: _concatenate(call.tensors, call.attribute("axis")),
    "ConcatFromSequence": _concatenate_sequence,
    "DepthToSpace": _depth_to_space,
    "Expand": lambda call: T.expand(call.x, call.setting(1, "shape")),
    "Flatten": _flatten,
    "Pad": _pad,
    "Reshape": lambda call: T.reshape(call.x, reshaped(call, call.x.shape)),
    "Slice": _slice,
    "SpaceToDepth": _space_to_depth,
    "Split": _split,
    "SplitToSequence": _split_to_sequence,
    "Squeeze": _squeeze,
    "Tile": lambda call: T.tile(call.x, call.setting(1, "repeats")),
    "Transpose": _transpose,
    "Unsqueeze": _unsqueeze,
}
