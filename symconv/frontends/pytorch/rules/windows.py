"""Convolutions and pools."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np

from symconv.frontends import tensors as T
from symconv.frontends.pytorch.rules.dtypes import first_of, numeric
from symconv.frontends.pytorch.rules.registry import Indices, each_axis, fixed, rule

Sizes = Sequence[int]


def _check_rank(x: T.Traced, count: int) -> None:
    if x.ndim - count not in (1, 2):
        raise T.Misfit(f"a window of {count} axes is given a tensor of shape {x.shape}")


@rule("convolution _convolution")
def _convolution(
    x: T.Array,
    weight: T.Array,
    bias: T.Array | None,
    stride: Sizes,
    padding: Sizes | str,
    dilation: Sizes,
    transposed: bool,
    output_padding: Sizes,
    groups: int,
    *_: object,
) -> T.Traced:
    x, count = T.traced(x), weight.ndim - 2
    _check_rank(x, count)
    stride, dilation = each_axis(stride, count), each_axis(dilation, count)
    if isinstance(padding, str):
        if padding == "same" and max(stride) > 1:
            raise T.Misfit("padding='same' does not go with a stride")
        totals = [d * (k - 1) if padding == "same" else 0 for d, k in zip(dilation, weight.shape[2:], strict=True)]
        before, after = tuple(total // 2 for total in totals), tuple(total - total // 2 for total in totals)
    else:
        before = after = each_axis(padding, count)
    if min(before) < 0 or min(*stride, *dilation) < 1:
        raise T.Misfit("the padding is negative, or the stride or the dilation is not positive")
    if transposed:
        after = tuple(crop - extra for crop, extra in zip(after, each_axis(output_padding, count), strict=True))
        sides = zip(x.shape[-count:], weight.shape[2:], stride, dilation, before, after, strict=True)
        if any((n - 1) * s + d * (k - 1) < lead + trail for n, k, s, d, lead, trail in sides):
            raise T.Misfit("the padding crops the whole result")
    settings: T.Sliding = {"stride": stride, "dilation": dilation, "before": before, "after": after}
    if isinstance(weight, T.Traced) and not transposed:
        y = _dynamic_convolution(x, weight, groups, settings)
        return T.scale_and_shift(y, None, bias and T.reshaped(bias, (*bias.shape, *[1] * count)))
    lower = T.transposed_convolution if transposed else T.convolution
    return lower(x, fixed(weight), fixed(bias), groups=groups, **settings)


def _dynamic_convolution(x: T.Traced, weight: T.Traced, groups: int, settings: T.Sliding) -> T.Traced:
    """With filters that a head computes from the whole image, as in CondConv."""
    if any(T.holds_space(weight, axis) for axis in range(weight.ndim)):
        raise T.Unsupported("takes its weights from the input's pixels")
    axis = x.ndim - weight.ndim + 1
    patches = T.moveaxis(T.patches(x, weight.shape[2:], **settings), axis, -1)
    columns = T.reshape(patches, (*patches.shape[:-1], groups, -1, 1))
    products = T.matmul(T.reshape(weight, (groups, weight.shape[0] // groups, -1)), columns)
    return T.moveaxis(T.reshape(products, (*patches.shape[:-1], -1)), -1, axis)


def _plain_convolution(
    count: int,
    x: T.Array,
    weight: T.Array,
    bias: T.Array | None = None,
    stride: Sizes = (1,),
    padding: Sizes | str = (0,),
    dilation: Sizes = (1,),
    groups: int = 1,
) -> T.Traced:
    if weight.ndim != count + 2:
        raise T.Misfit(f"a convolution of {count} axes is given weights of shape {weight.shape}")
    return _convolution(x, weight, bias, stride, padding, dilation, False, (0,), groups)


rule("_convolution_mode")(lambda x, weight, *settings: _plain_convolution(weight.ndim - 2, x, weight, *settings))


def _pool(
    count: int,
    x: T.Traced,
    op: Literal["max", "mean", "sum"],
    size: Sizes,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes = (1,),
    **options: bool,
) -> T.Traced:
    _check_rank(x, count)
    size, padding = each_axis(size, count), each_axis(padding, count)
    if count == 3 and op != "max" and any(side < taps for side, taps in zip(x.shape[-3:], size, strict=True)):
        raise T.Misfit("PyTorch takes no volume that is smaller than the window, whatever the padding")
    if any(2 * amount > taps for amount, taps in zip(padding, size, strict=True)):
        raise T.Misfit("the padding is more than half the window")
    if min(*size, *stride, *dilation) < 1 or min(padding) < 0:
        raise T.Misfit("the padding is negative, or the size, the stride or the dilation is not positive")
    stride, dilation = each_axis(stride or size, count), each_axis(dilation, count)
    return T.pool(x, op, size, stride=stride, dilation=dilation, before=padding, after=padding, **options)


def _max_pool(
    count: int,
    x: T.Traced,
    size: Sizes,
    stride: Sizes = (),
    padding: Sizes = (0,),
    dilation: Sizes = (1,),
    ceil_mode: bool = False,
) -> T.Traced:
    return _pool(count, x, "max", size, stride, padding, dilation, ceil_mode=ceil_mode)


def _average_pool(
    count: int,
    x: T.Traced,
    size: Sizes,
    stride: Sizes = (),
    padding: Sizes = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor: int | None = None,
) -> T.Traced:
    if divisor is not None:
        return T.elementwise("div", _pool(count, x, "sum", size, stride, padding, ceil_mode=ceil_mode), divisor)
    return _pool(count, x, "mean", size, stride, padding, ceil_mode=ceil_mode, count_include_pad=count_include_pad)


def _adaptive_pool(count: int, op: Literal["max", "mean"], x: T.Traced, sizes: Sizes) -> T.Traced:
    _check_rank(x, count)
    if len(sizes) != count:
        raise T.Misfit(f"a pool of {count} axes is given the size {tuple(sizes)}")
    if any(size < 1 for size in sizes):
        raise T.Unsupported("makes an empty tensor")
    return T.adaptive_pool(x, op, sizes)


def _adaptive_max_pool(count: int, x: T.Traced, sizes: Sizes) -> tuple[T.Traced, Indices]:
    values = _adaptive_pool(count, "max", x, sizes)
    return values, Indices(values)


def _max_pool_with_indices(
    count: int, x: T.Traced, size: Sizes, stride: Sizes = (), padding: Sizes = (0,), dilation: Sizes = (1,), *rest: bool
) -> tuple[T.Traced, Indices]:
    values, size = _max_pool(count, x, size, stride, padding, dilation, *rest), each_axis(size, count)
    has_blocks = each_axis(stride or size, count) == size and not any((*padding, *rest)) and max(dilation) == 1
    return values, Indices(values, blocks=T.BlockWinners(x, size) if has_blocks else None)


@rule("max_unpool2d max_unpool3d", first_of())
def _max_unpool(values: T.Array, indices: T.Array, sides: Sizes, *_: object) -> T.Traced:
    """Each value goes to the place in its block where the pool found the first of its largest entries."""
    blocks, count = indices.provenance if isinstance(indices, T.Traced) else None, len(sides)
    if (
        not isinstance(blocks, T.BlockWinners)
        or blocks.source.shape[-count:] != tuple(sides)
        or values.shape != indices.shape
    ):
        raise T.Unsupported("unpools with indices that are not those of a pool over blocks at that size")
    (x, size), lead, pooled = blocks, values.shape[:-count], values.shape[-count:]
    if len(size) != count:
        raise T.Unsupported("unpools along other axes than it pooled")
    winners = T.winner(T.reshape(T.patches(x, size, stride=size), (*lead, -1, *pooled)), "argmax", len(lead))
    is_winner = T.elementwise("eq", winners, T.Constant.of(np.arange(math.prod(size)).reshape(-1, *[1] * count)))
    placed = T.elementwise("where", is_winner, T.unsqueeze(T.traced(values), len(lead)), 0)
    unpooled = T.pixel_shuffle(T.reshape(placed, (*lead[:-1], -1, *pooled)), size)
    return T.pad(unpooled, [0] * count, [side % taps for side, taps in zip(sides, size, strict=True)])


for _n in (1, 2, 3):
    rule(f"conv{_n}d")(partial(_plain_convolution, _n))
    rule(f"max_pool{_n}d", first_of() if _n == 1 else numeric)(partial(_max_pool, _n))
    rule(f"max_pool{_n}d_with_indices", numeric)(partial(_max_pool_with_indices, _n))
    rule(f"avg_pool{_n}d")(partial(_average_pool, _n))
    rule(f"adaptive_avg_pool{_n}d _adaptive_avg_pool{_n}d")(partial(_adaptive_pool, _n, "mean"))
    rule(f"adaptive_max_pool{_n}d")(partial(_adaptive_max_pool, _n))


@rule("im2col")
def _unfold(x: T.Traced, size: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes) -> T.Traced:
    _check_rank(x, 2)
    size, dilation, padding, stride = (each_axis(values, 2) for values in (size, dilation, padding, stride))
    patches = T.patches(x, size, stride=stride, dilation=dilation, before=padding, after=padding)
    return T.reshape(patches, (*patches.shape[:-2], -1))


@rule("col2im")
def _fold(x: T.Traced, sides: Sizes, size: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes) -> T.Traced:
    sides, size, dilation, padding, stride = (each_axis(v, 2) for v in (sides, size, dilation, padding, stride))
    rooms = [n + 2 * p - d * (k - 1) - 1 for n, p, d, k in zip(sides, padding, dilation, size, strict=True)]
    blocks = T.reshape(T.traced(x), (*x.shape[:-1], *(room // s + 1 for room, s in zip(rooms, stride, strict=True))))
    after = [p - room % s for p, room, s in zip(padding, rooms, stride, strict=True)]
    return T.fold_patches(blocks, size, stride=stride, dilation=dilation, before=padding, after=after)
