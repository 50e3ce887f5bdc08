"""Convolutions and pools. They slide along the trailing axes, as many as their sizes have entries."""

import math
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from symconv.frontends.tensors.elementwise import elementwise
from symconv.frontends.tensors.indexing import pad, take
from symconv.frontends.tensors.layout import as_space, collapse, moveaxis, per_spatial_axis, reshape
from symconv.frontends.tensors.reductions import reduce
from symconv.frontends.tensors.values import Constant, Misfit, Traced, Unsupported, WrongAxes, channels, spatial_in
from symconv.graph import lowerings
from symconv.graph.nodes import Node
from symconv.graph.primitives import Sides
from symconv.graph.weights import Known

Sizes = Sequence[int]


def tiled(constant: Constant, copies: int) -> Known:
    """Weights for ``copies`` groups of channels that are treated alike, such as the images of a batch."""
    if copies == 1:
        return Known(constant.shape, constant.load, constant.learned)
    shape = (copies * constant.shape[0], *constant.shape[1:])
    return Known(shape, lambda: np.broadcast_to(constant.load(), (copies, *constant.shape)), constant.learned)


def _sliding(x: Traced, ones: Sequence[Sizes], zeros: Sequence[Sizes]) -> tuple[Traced, list[Sides]]:
    """``x`` with space wherever the settings are not idle, and the settings for each spatial axis.

    Those in ``ones`` are idle at 1, and those in ``zeros`` at 0. Empty ones are idle throughout.
    """
    count = len(ones[0])
    if x.ndim <= count:
        raise Misfit(f"a window of {count} axes is given a tensor of shape {x.shape}")
    axes = range(x.ndim - count, x.ndim)
    if count > len(x.node.sides) and sum(size > 1 for size in x.shape[-count:]) > len(x.node.sides):
        raise WrongAxes("slides along an axis that holds channels")
    settings = [(values or (idle,) * count, idle) for group, idle in ((ones, 1), (zeros, 0)) for values in group]
    needed = [a for n, a in enumerate(axes) if any(values[n] != idle for values, idle in settings)]
    x = as_space(x, axes, needed)
    return x, [per_spatial_axis(x, axes, values, idle) for values, idle in settings]


def _across_channels(
    x: Traced,
    kernel: Constant,
    bias: Constant | None,
    groups: int,
    lower: Callable[[Node, Known, Known | None, int], Node],
) -> Traced:
    """Apply a ``kernel`` of shape (out, in / groups, *size) by ``lower(node, weights, bias, groups)``."""
    count = kernel.ndim - 2
    axis, outputs = x.ndim - count - 1, kernel.shape[0]
    if x.shape[axis] != kernel.shape[1] * groups or outputs % groups or (bias and bias.shape != (outputs,)):
        raise Misfit(f"a convolution of {kernel.shape[1] * groups} input channels is given a tensor of shape {x.shape}")
    if spatial := spatial_in(x.axes[axis]):
        if any(x.node.sides[k] > 1 for k in spatial):
            raise WrongAxes("takes a spatial axis for its channels (if the input has its channels last, give axes=)")
        x = collapse(x, spatial)
    places = per_spatial_axis(x, range(axis + 1, x.ndim), range(2, kernel.ndim), None)
    if places != tuple(range(2, kernel.ndim)):
        used = [0, 1, *(place for place in places if place is not None)]
        shape = (*kernel.shape[:2], *(1 if place is None else kernel.shape[place] for place in places))
        kernel = kernel.transpose([*used, *(place for place in range(kernel.ndim) if place not in used)]).reshape(shape)
    if inner := any(part.axis is None for parts in x.axes[axis + 1 :] for part in parts):
        x = moveaxis(x, axis, -1)
    copies = x.node.channels // (kernel.shape[1] * groups)
    node = lower(x.node, tiled(kernel, copies), tiled(bias, copies) if bias else None, groups * copies)
    result = x.on(node, x.with_axis(x.ndim - 1 if inner else axis, channels(outputs)))
    return moveaxis(result, -1, axis) if inner else result


def convolution(
    x: Traced,
    weight: Constant,
    bias: Constant | None = None,
    *,
    stride: Sizes = (),
    dilation: Sizes = (),
    before: Sizes = (),
    after: Sizes = (),
    groups: int = 1,
) -> Traced:
    """Cross-correlate (..., channels, *axes), padded with zeros, with a weight of shape (out, in / groups, *size)."""
    if (
        weight.shape[:-1] == (1, 1)
        and x.shape[-2:-1] == (1,)
        and x.shape[-1] > 1
        and not spatial_in(x.axes[-1])
        and not any(x.node.grid)
    ):
        settings = (
            values[0] if values else idle for values, idle in ((stride, 1), (dilation, 1), (before, 0), (after, 0))
        )
        return _along_channels(x, weight, bias, *settings)
    x, (size, stride, dilation, before, after) = _sliding(x, [weight.shape[2:], stride, dilation], [before, after])

    def lower(node: Node, weights: Known, biases: Known | None, groups: int) -> Node:
        node = lowerings.pad(x.graph, node, tuple(before), tuple(after))
        return lowerings.window(x.graph, node, size, tuple(stride), tuple(dilation), "conv", weights, biases, groups)

    return _across_channels(x, weight, bias, groups, lower)


def _along_channels(
    x: Traced, weight: Constant, bias: Constant | None, stride: int, dilation: int, before: int, after: int
) -> Traced:
    """One filter that slides along pooled channels, as in efficient channel attention."""
    size = weight.shape[-1]
    starts = np.arange(0, before + x.shape[-1] + after - dilation * (size - 1), stride)
    if not len(starts):
        raise Misfit(f"a window of {size} taps does not fit a tensor of shape {x.shape}")
    reads = starts[:, None] + dilation * np.arange(size)
    windows = reshape(take(pad(x, [before], [after]), -1, reads.ravel()), (*x.shape[:-1], len(starts), 1, size))
    return reshape(convolution(moveaxis(windows, -1, -2), weight.reshape((1, size, 1)), bias), (*x.shape[:-1], -1))


def transposed_convolution(
    x: Traced,
    weight: Constant,
    bias: Constant | None = None,
    *,
    stride: Sizes = (),
    dilation: Sizes = (),
    before: Sizes = (),
    after: Sizes = (),
    groups: int = 1,
) -> Traced:
    """For a weight of shape (in, out / groups, *size). The full output loses ``before`` and ``after`` pixels.

    Output padding makes ``after`` smaller, or negative.
    """
    inputs, outputs, *size = weight.shape
    if inputs % groups:
        raise Misfit(f"{inputs} channels cannot be split into {groups} groups")
    x, (_, *settings) = _sliding(x, [size, stride, dilation], [before, after])
    shape = (outputs * groups, inputs // groups, *size)
    kernel = Constant(shape, lambda: lowerings.transposed_kernel(weight.load(), groups), weight.learned)

    def lower(node: Node, weights: Known, biases: Known | None, groups: int) -> Node:
        strides, dilations, lead, trail = settings
        return lowerings.transposed_convolution(x.graph, node, weights, biases, strides, dilations, lead, trail, groups)

    return _across_channels(x, kernel, bias, groups, lower)


def pool(
    x: Traced,
    op: Literal["max", "sum", "mean"],
    size: Sizes,
    *,
    stride: Sizes = (),
    dilation: Sizes = (),
    before: Sizes = (),
    after: Sizes = (),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Traced:
    """A pool, whose stride is 1 unless given.

    With ``ceil_mode`` the last window may hang over the padding, but it never starts past the input.
    """
    settings = [values or (idle,) * len(size) for values, idle in ((size, 1), (stride, 1), (dilation, 1))]
    leads_channels = len(size) == len(x.node.sides) + 1 < x.ndim and not spatial_in(x.axes[-len(size)])
    if leads_channels and not any((*before, *after, ceil_mode)) and {n for s in settings for n in s[1:]} == {1}:
        return _pool_channels(x, op, x.ndim - len(size), *(values[0] for values in settings))
    x, (size, stride, dilation, before, after) = _sliding(x, [size, stride, dilation], [before, after])
    graph, idle = x.graph, (0,) * len(size)
    overhang = tuple(map(_overhang, x.node.sides, size, stride, dilation, before, after)) if ceil_mode else idle
    ends = tuple(a + b for a, b in zip(after, overhang, strict=True))
    padded = lowerings.pad(graph, x.node, before, ends, "constant", -math.inf if op == "max" else 0)
    if op != "mean" or not any(overhang if count_include_pad else (*before, *ends)):
        return x.on(lowerings.window(graph, padded, size, stride, dilation, op))
    counted = lowerings.pad(
        graph, lowerings.ones_like(graph, x.node), before, after, "constant", int(count_include_pad)
    )
    counted = lowerings.pad(graph, counted, idle, overhang)
    total, count = (x.on(lowerings.window(graph, node, size, stride, dilation, "sum")) for node in (padded, counted))
    return elementwise("div", total, count)


def _pool_channels(
    x: Traced, op: Literal["max", "sum", "mean"], axis: int, size: int, stride: int, dilation: int
) -> Traced:
    """A pool across neighbouring channels alone, as in local response norm."""
    reads = np.arange(0, x.shape[axis] - dilation * (size - 1), stride)[:, None] + dilation * np.arange(size)
    windows = reshape(take(x, axis, reads.ravel()), (*x.shape[:axis], *reads.shape, *x.shape[axis + 1 :]))
    return reduce(windows, op, [axis + 1], keepdims=False)


def _overhang(side: int, size: int, stride: int, dilation: int, before: int, after: int) -> int:
    room = side + before + after - dilation * (size - 1) - 1
    extra = -room % stride
    return extra if 0 <= room + extra < side + before else 0


def patches(
    x: Traced, size: Sizes, *, stride: Sizes = (), dilation: Sizes = (), before: Sizes = (), after: Sizes = ()
) -> Traced:
    """Each window of (..., channels, *axes), padded with zeros, as channels: those of one channel in a run."""
    count, taps = x.shape[-len(size) - 1], math.prod(size)
    if taps > 4096:
        raise Unsupported(f"cuts out patches of {taps:,} pixels")
    weight = Constant(
        (count * taps, 1, *size),
        lambda: np.tile(np.eye(taps, dtype=np.int64), (count, 1)).reshape(-1, 1, *size),
        learned=False,
    )
    return convolution(x, weight, stride=stride, dilation=dilation, before=before, after=after, groups=count)
