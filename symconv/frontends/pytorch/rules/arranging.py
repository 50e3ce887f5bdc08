"""Operators that copy, pad, join, repeat and gather."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from symconv.frontends import tensors as T
from symconv.frontends.pytorch.operators import Invocation
from symconv.frontends.pytorch.rules import dtypes
from symconv.frontends.pytorch.rules.dtypes import first
from symconv.frontends.pytorch.rules.registry import fixed, rule
from symconv.sizes import Size, larger, smaller

rule("clone", first)(lambda x, memory_format=None: x)
rule("stack", dtypes.promoted)(lambda pieces, dim=0: T.stack(pieces, dim))
rule("flip", first)(T.flip)
rule("zero", first)(lambda x: T.broadcast_like(0, x))


@rule("cat concat concatenate", dtypes.promoted)
def _concatenate(pieces: Sequence[T.Array], dim: int = 0) -> T.Traced:
    joined = T.concatenate(pieces, dim)
    axis = joined.axis(dim)
    for piece in pieces:  # the empty ones must fit too, apart from an empty vector
        if piece.shape not in ((0,), (*joined.shape[:axis], *piece.shape[axis : axis + 1], *joined.shape[axis + 1 :])):
            raise T.Misfit(f"a tensor of shape {piece.shape} does not fit the others")
    return joined


@rule("copy", dtypes.source)
@rule("fill", dtypes.filled)
def _copy(x: T.Array, value: T.Operand, non_blocking: bool = False) -> T.Traced:
    if not isinstance(value, T.Traced):
        return T.broadcast_like(value, T.traced(x))
    # Leading axes of one entry may be dropped, as in assignment.
    value = T.squeeze(value, range(value.ndim - x.ndim))
    if value.shape == x.shape:
        return value
    return T.broadcast_like(value, x) if isinstance(x, T.Traced) else T.expand(value, x.shape)


def _padding_dtype(call: Invocation) -> torch.dtype:
    return dtypes.numeric(call) if call.args[2:3] in (("reflect",), ("replicate",)) else dtypes.filled(call)


@rule("pad", _padding_dtype)
def padded(x: T.Traced, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> T.Traced:
    before, after = list(pad[-2::-2]), list(pad[::-2])
    if mode not in ("constant", "reflect", "replicate", "circular") or (value and mode != "constant"):
        raise T.Misfit(f"there is no padding in mode {mode!r} with the value {value}")
    if len(pad) % 2 or len(before) > x.ndim or (mode != "constant" and x.ndim - len(before) not in (1, 2)):
        raise T.Misfit(f"a tensor of shape {x.shape} cannot be padded by {tuple(pad)}")
    for side, lead, trail in zip(x.shape[x.ndim - len(before) :], before, after, strict=True):
        most = {"reflect": side - 1, "circular": side}.get(mode, math.inf)
        if larger(lead, trail) > most or smaller(lead, 0) + smaller(trail, 0) + side < 0:
            raise T.Misfit(f"an axis of {side} pixels cannot be padded by {lead} and {trail} in mode {mode!r}")
        if (
            mode != "constant"
            and smaller(lead, trail) < 0 < larger(lead, trail)
            and min(lead, trail) + side <= max(lead, trail)
        ):
            raise T.Unsupported(f"pads in mode {mode!r} by more than its crop leaves")
    if mode == "circular":  # unlike the other modes, it sees only what the crop leaves
        x = T.pad(x, [smaller(n, 0) for n in before], [smaller(n, 0) for n in after])
        before, after = [larger(n, 0) for n in before], [larger(n, 0) for n in after]
    return T.pad(x, before, after, mode, value or 0)


rule("constant_pad_nd", dtypes.filled)(lambda x, pad, value=0: padded(x, pad, "constant", value))
rule("_pad_circular", first)(partial(padded, mode="circular"))
rule("reflection_pad1d reflection_pad2d reflection_pad3d", dtypes.numeric)(partial(padded, mode="reflect"))
rule("replication_pad1d replication_pad2d replication_pad3d", dtypes.numeric)(partial(padded, mode="replicate"))


@rule("roll", first)
def _roll(x: T.Traced, shifts: Sequence[int], dims: Sequence[int] = ()) -> T.Traced:
    if not dims:
        return T.reshape(T.roll(T.reshape(x, [-1]), 0, shifts[0]), x.shape)
    for shift, dim in zip(shifts, dims, strict=True):
        x = T.roll(x, dim, shift)
    return x


@rule("repeat", first)
def _repeat(x: T.Traced, repeats: Sequence[int]) -> T.Traced:
    if min(repeats, default=1) < 1 or len(repeats) < x.ndim:
        raise T.Unsupported("makes an empty tensor")
    return T.tile(T.expand(x, (1,) * len(repeats)), repeats)


@rule("repeat_interleave.self_int", first)
def _repeat_each(x: T.Traced, repeats: int, dim: int | None = None, output_size: int | None = None) -> T.Traced:
    x, dim = (T.reshape(x, [-1]), 0) if dim is None else (x, dim)
    if isinstance(side := x.shape[dim := x.axis(dim)], Size):  # whose positions cannot be listed
        copies = T.expand(T.unsqueeze(x, dim + 1), (repeats, *x.shape[dim + 1 :]))
        return T.reshape(copies, (*x.shape[:dim], side * repeats, *x.shape[dim + 1 :]))
    return T.take(x, dim, np.arange(side).repeat(repeats))


@rule("channel_shuffle native_channel_shuffle", first)
def _channel_shuffle(x: T.Traced, groups: int) -> T.Traced:
    return T.reshape(T.moveaxis(T.reshape(x, (x.shape[0], groups, -1, *x.shape[2:])), 1, 2), x.shape)


@rule("index_select", dtypes.indexed)
def _index_select(x: T.Array, dim: int, index: T.Array) -> T.Traced:
    return T.take(T.traced(x), dim, fixed(index, "indices").load().ravel())


@rule("embedding", dtypes.looked_up)
def _embedding(table: T.Array, tokens: T.Array, *_: object) -> T.Traced:
    return T.embedding(T.traced(tokens), fixed(table))


@rule("index _unsafe_index", dtypes.indexed)
def _index(x: T.Array, indices: Sequence[T.Array | None]) -> T.Traced:
    """One array of indices, or for neighbouring axes one each that varies along an axis of its own."""
    arrays = {axis: fixed(index, "indices").load() for axis, index in enumerate(indices) if index is not None}
    start, x = min(arrays), T.traced(x)
    if len(arrays) == 1:
        picked = T.take(x, start, arrays[start].ravel())
        return T.reshape(picked, (*x.shape[:start], *arrays[start].shape, *x.shape[start + 1 :]))
    shapes = [(1,) * (len(arrays) - array.ndim) + array.shape for array in arrays.values()]
    is_grid = all(len(shape) == len(arrays) and math.prod(shape) == shape[n] for n, shape in enumerate(shapes))
    if not is_grid or max(arrays) - start >= len(arrays) or max(a.ndim for a in arrays.values()) < len(arrays):
        raise T.Unsupported("gathers along several axes at once")
    for axis, array in arrays.items():
        x = T.take(x, axis, array.ravel())
    return x


def _put_by_one_mask(call: Invocation) -> torch.dtype:
    given = [index for index in call.args[1] if index is not None]
    if len(given) != 1 or given[0].dtype is not torch.bool or call.args[2].numel() != 1:
        raise T.Unsupported("writes to a list of positions")
    return dtypes.floating_beside(call, [call.args[2]])


@rule("index_put _index_put_impl", _put_by_one_mask)
def _put_by_mask(
    x: T.Array, indices: Sequence[T.Array | None], value: T.Array, accumulate: bool = False, *_: object
) -> T.Traced:
    """``x[mask] = number``."""
    start, mask = next((axis, index) for axis, index in enumerate(indices) if index is not None)
    if accumulate or mask.shape != x.shape[start : start + mask.ndim]:
        raise T.Unsupported("writes to a list of positions")
    mask, value = T.reshaped(mask, (*mask.shape, *[1] * (x.ndim - start - mask.ndim))), T.reshaped(value, ())
    return T.elementwise("where", mask, value, x)
