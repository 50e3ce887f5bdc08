"""Operators whose results share memory with their argument, and how a write to each reaches that argument."""

from collections.abc import Sequence

import numpy as np

from symconv.frontends import tensors as T
from symconv.frontends.pytorch.rules.dtypes import first
from symconv.frontends.pytorch.rules.registry import RULES, rule
from symconv.sizes import Slice

_MOST_TAPS = 4096


def _put_reshaped(parent: T.Array, value: T.Traced, *_: object) -> T.Traced:
    return T.reshape(value, parent.shape)


rule("alias detach lift_fresh", first, _put_reshaped)(lambda x: x)
rule("contiguous", first)(lambda x, memory_format=None: x)
rule("view _unsafe_view _reshape_alias", first, _put_reshaped)(lambda x, shape, stride=None: T.reshape(x, shape))
rule("reshape", first)(T.reshape)
rule("unsqueeze", first, _put_reshaped)(T.unsqueeze)
RULES["view.dtype"] = None


@rule("flatten.using_ints", first)
def _flatten(x: T.Traced, start: int = 0, end: int = -1) -> T.Traced:
    """Left to PyTorch, it would always be a view, since that is possible with a stand-in's strides."""
    start, end = (x.axis(start), x.axis(end)) if x.ndim else (0, 0)
    if start > end:
        raise T.Misfit("the first axis to flatten comes after the last")
    return T.reshape(x, (*x.shape[:start], -1, *x.shape[end + 1 :]))


@rule("squeeze", first, _put_reshaped)
def _squeeze(x: T.Traced, dims: int | Sequence[int] | None = None) -> T.Traced:
    return T.squeeze(x, range(x.ndim) if dims is None or not x.ndim else [dims] if isinstance(dims, int) else dims)


def _put_permuted(parent: T.Array, value: T.Traced, dims: Sequence[int]) -> T.Traced:
    return T.permute(value, np.argsort([value.axis(dim) for dim in dims]).tolist())


rule("permute", first, _put_permuted)(T.permute)


def _transpose(x: T.Traced, dim0: int = 0, dim1: int = -1) -> T.Traced:
    order = list(range(x.ndim))
    if order:
        order[x.axis(dim0)], order[x.axis(dim1)] = x.axis(dim1), x.axis(dim0)
    return T.permute(x, order)


rule("transpose t", first, lambda parent, value, *dims: _transpose(value, *dims))(_transpose)


def _plainest(parent: T.Array, value: T.Traced) -> T.Array:
    """A filling as the constant that it is, so that it does not seem to read what it replaces."""
    is_part = isinstance(parent, T.Traced) and parent.shape != value.shape
    return value.provenance.values if is_part and isinstance(value.provenance, T.Filling) else value


def _put_sliced(
    parent: T.Array, value: T.Traced, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> T.Traced:
    return T.overwrite(
        parent, dim % parent.ndim, Slice.of(parent.shape[dim], start, end, step), _plainest(parent, value)
    )


@rule("slice", first, _put_sliced)
def _slice(x: T.Traced, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1) -> T.Traced:
    return T.slice_axis(x, dim, start, end, step)


def _put_selected(parent: T.Array, value: T.Traced, dim: int, index: int) -> T.Traced:
    dim, index, column = dim % parent.ndim, index % parent.shape[dim], _plainest(parent, value)
    if isinstance(column, T.Traced) or parent.shape[dim] == 1:
        return _put_sliced(parent, T.unsqueeze(value, dim), dim, index, index + 1)
    return T.overwrite(parent, dim, Slice(index, 1, 1), column.reshape((*value.shape[:dim], 1, *value.shape[dim:])))


rule("select", first, _put_selected)(T.select)


@rule("expand", first)
def _expand(x: T.Traced, size: Sequence[int], implicit: bool = False) -> T.Traced:
    own = (1,) * (len(size) - x.ndim) + x.shape
    if len(size) < x.ndim or any(old != 1 and new not in (-1, old) for old, new in zip(own, size, strict=True)):
        raise T.Misfit(f"a tensor of shape {x.shape} cannot be expanded to {tuple(size)}")
    return T.expand(x, [1 if side == -1 else side for side in size])


@rule("unfold", first)
def _unfold(x: T.Traced, dim: int, size: int, step: int) -> T.Traced:
    dim = x.axis(dim)
    if size > x.shape[dim]:
        raise T.Misfit(f"a window of {size:,} entries does not fit in an axis of {x.shape[dim]}")
    if not 0 < size <= _MOST_TAPS:
        raise T.Unsupported(f"cuts out windows of {size:,} entries")
    if not T.holds_space(x, dim):
        reads = np.arange(0, x.shape[dim] - size + 1, step)[:, None] + np.arange(size)
        windows = T.reshape(T.take(x, dim, reads.ravel()), (*x.shape[:dim], *reads.shape, *x.shape[dim + 1 :]))
        return T.moveaxis(windows, dim + 1, -1)
    windows = T.patches(T.unsqueeze(T.moveaxis(x, dim, -1), -2), [size], stride=[step])
    return T.moveaxis(windows, -1, dim)
