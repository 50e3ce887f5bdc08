"""Convolutions and pools. They slide along the trailing axes, as many as their sizes have entries.

Along an axis that holds channels, each window's entries are gathered instead, and then count as channels too.
"""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, TypedDict, Unpack

import numpy as np

from symconv.frontends.tensors.elementwise import elementwise
from symconv.frontends.tensors.indexing import channels_at, positions
from symconv.frontends.tensors.layout import (
    as_space,
    collapse,
    flatten,
    moveaxis,
    per_spatial_axis,
    stays_channels,
    wrong_axes,
)
from symconv.frontends.tensors.reductions import reduce
from symconv.frontends.tensors.values import Constant, Misfit, Traced, Unsupported, channels, spatial_in
from symconv.graph import lowerings
from symconv.graph.nodes import Node
from symconv.graph.primitives import Sides
from symconv.graph.weights import Known, Weights, repeated
from symconv.sizes import surely_zero

Sizes = Sequence[int]


class Sliding(TypedDict, total=False):
    """How a window moves along each axis, and the padding at either end. By default it takes every step, unpadded."""

    stride: Sizes
    dilation: Sizes
    before: Sizes
    after: Sizes


class Slide(NamedTuple):
    """How a window moves along one axis. The defaults leave the axis alone."""

    size: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def reach(self) -> int:
        return self.dilation * (self.size - 1)

    def reads(self, side: int) -> np.ndarray:
        """For each window the entries that it reads, which may lie beyond the ends."""
        count = (side + self.before + self.after - self.reach - 1) // self.stride + 1
        if count < 1:
            raise Misfit(f"a window that spans {self.reach + 1} does not fit an axis of size {side}")
        return self.stride * positions(count)[:, None] + self.dilation * positions(self.size) - self.before

    def transposed_reads(self, side: int) -> np.ndarray:
        """:meth:`reads` of a transposed convolution, for its reversed taps; -1 between entries."""
        padded = Slide(self.size, 1, self.dilation, self.reach - self.before, self.reach - self.after)
        reads = padded.reads(self.stride * (side - 1) + 1)
        return np.where(reads % self.stride, -1, reads // self.stride)

    def overhang(self, side: int) -> int:
        """How far past the padding one more window would end, if it would start within the input."""
        room = side + self.before + self.after - self.reach - 1
        extra = -room % self.stride
        return extra if 0 <= room + extra < side + self.before else 0


_IDLE = Slide()


class _Slides(NamedTuple):
    """The fields of a :class:`Slide`, for each of several axes."""

    size: Sides
    stride: Sides
    dilation: Sides
    before: Sides
    after: Sides

    @classmethod
    def over(cls, x: Traced, size: Sizes, sliding: Sliding) -> "_Slides":
        """Along the trailing axes of ``x``. A setting that is empty has its default."""
        if x.ndim <= len(size):
            raise Misfit(f"a window of {len(size)} axes is given a tensor of shape {x.shape}")
        ones, zeros = (1,) * len(size), (0,) * len(size)
        return cls(
            tuple(size),
            tuple(sliding.get("stride") or ones),
            tuple(sliding.get("dilation") or ones),
            tuple(sliding.get("before") or zeros),
            tuple(sliding.get("after") or zeros),
        )

    def by_axis(self, first: int) -> dict[int, Slide]:
        """By axis, counted from ``first``."""
        return dict(enumerate(map(Slide._make, zip(*self, strict=True)), first))


def _lies_in_space(x: Traced, slides: _Slides) -> bool:
    """Whether the trailing axes are the spatial ones in order, as they mostly are. Idle ones may be collapsed."""
    count = len(x.node.sides)
    if set(map(len, slides)) != {count}:
        return False
    for k, parts in enumerate(x.axes[-count:]):
        if parts:
            if len(parts) > 1 or parts[0].axis != k:
                return False
        elif x.node.grid[k] or tuple([setting[k] for setting in slides]) != _IDLE:
            return False
    return True


def _over_channels(x: Traced, slides: dict[int, Slide]) -> list[int]:
    """The axes of channels that a window slides along."""
    axes = list(slides)
    return [axis for axis in axes if slides[axis] != _IDLE and stays_channels(x, axes, axis)]


def _in_space(x: Traced, slides: dict[int, Slide]) -> tuple[Traced, _Slides]:
    """``x`` with space wherever a slide is not idle, and the slides along the spatial axes."""
    axes, count = list(slides), len(x.node.sides)
    if not x.graph.stated and sum(x.shape[axis] > 1 for axis in axes) > count:
        raise wrong_axes(x, "slides along an axis that holds channels")
    x = as_space(x, axes, [axis for axis, slide in slides.items() if slide != _IDLE])
    return x, _Slides._make(zip(*per_spatial_axis(x, axes, list(slides.values()), _IDLE), strict=True))


def tiled(constant: Constant, copies: int) -> Weights:
    """Weights for ``copies`` groups of channels that are treated alike, such as the images of a batch."""
    return repeated(Known(constant.shape, constant.load, constant.learned), copies)


class _Filters(NamedTuple):
    """A convolution's ``kernel`` of shape (out, in / groups, *size) and its ``bias``.

    ``copies`` of them serve successive runs of the input's channels.
    """

    kernel: Constant
    bias: Constant | None
    groups: int
    copies: int = 1


def _filtered(
    x: Traced,
    filters: _Filters,
    slides: _Slides,
    reads: Callable[[Slide, int], np.ndarray],
    lower: Callable[[Node, _Slides, Weights, Weights | None, int], Node],
) -> Traced:
    """Apply ``filters``: along channels as ``reads`` says, and along space by ``lower``."""
    kernel, bias, groups, copies = filters
    axis, inputs, outputs = x.ndim - len(slides.size) - 1, kernel.shape[1] * groups * copies, kernel.shape[0]
    if x.shape[axis] != inputs or outputs % groups or (bias and bias.shape != (outputs,)):
        raise Misfit(f"a convolution of {inputs} input channels is given a tensor of shape {x.shape}")
    place = axis  # of the channels, while it is applied
    if not _lies_in_space(x, slides):
        x, kernel, slides = _moved_into_space(x, kernel, slides.by_axis(axis + 1), reads)
        if any(part.axis is None for parts in x.axes[axis + 1 :] for part in parts):
            x, place = moveaxis(x, axis, -1), x.ndim - 1
    runs = x.node.channels // (kernel.shape[1] * groups)
    node = lower(x.node, slides, tiled(kernel, runs), tiled(bias, runs) if bias else None, groups * runs)
    result = x.on(node, x.with_axis(place, channels(outputs * copies)))
    return result if place == axis else moveaxis(result, place, axis)


def _moved_into_space(
    x: Traced, kernel: Constant, slides: dict[int, Slide], reads: Callable[[Slide, int], np.ndarray]
) -> tuple[Traced, Constant, _Slides]:
    """The same convolution, sliding along the spatial axes alone."""
    axis = min(slides) - 1
    # One filter that slides along pooled channels is efficient channel attention.
    is_gate = kernel.shape[:-1] == (1, 1) and x.shape[-1] > 1 and not any(x.node.grid)
    for along in list(slides) if is_gate else _over_channels(x, slides):
        x, kernel = _taps_as_inputs(_channels_on(x, axis), kernel, along, reads(slides[along], x.shape[along]))
        slides = slides | {along: _IDLE}
    x, spatial = _in_space(x, slides)
    x = _channels_on(x, axis)
    return x, _in_spatial_order(kernel, per_spatial_axis(x, list(slides), range(2, kernel.ndim), None)), spatial


def _channels_on(x: Traced, axis: int) -> Traced:
    """``x``, where the axis that a convolution takes for its channels holds no space."""
    spatial = spatial_in(x.axes[axis])
    if all(x.node.sides[k] == 1 for k in spatial):
        return collapse(x, spatial)
    if not x.graph.stated:
        raise wrong_axes(x, "takes a spatial axis for its channels")
    return flatten(x, spatial)


def _taps_as_inputs(x: Traced, kernel: Constant, along: int, reads: np.ndarray) -> tuple[Traced, Constant]:
    """The same convolution, with its taps ``along`` an axis of channels among its input channels."""
    axis = x.ndim - kernel.ndim + 1
    x = moveaxis(channels_at(x, along, reads), along + 1, axis + 1)
    x = Traced(x.graph, x.node, (*x.axes[:axis], channels(x.shape[axis] * x.shape[axis + 1]), *x.axes[axis + 2 :]))
    place, (outputs, inputs, *size) = along - axis + 1, kernel.shape
    size[place - 2] = 1
    order = [0, 1, place, *(other for other in range(2, kernel.ndim) if other != place)]
    return x, kernel.transpose(order).reshape((outputs, inputs * reads.shape[1], *size))


def _in_spatial_order(kernel: Constant, places: Sequence[int | None]) -> Constant:
    """``kernel`` with one axis of taps for each spatial axis, given where it has them now."""
    if list(places) == list(range(2, kernel.ndim)):
        return kernel
    used = [0, 1, *(place for place in places if place is not None)]
    shape = (*kernel.shape[:2], *(1 if place is None else kernel.shape[place] for place in places))
    return kernel.transpose([*used, *(place for place in range(kernel.ndim) if place not in used)]).reshape(shape)


def _correlated(x: Traced, filters: _Filters, slides: _Slides, *, only_moves: bool = False) -> Traced:
    def lower(node: Node, own: _Slides, weights: Weights, bias: Weights | None, groups: int) -> Node:
        size, stride, dilation, before, after = own
        node = lowerings.pad(x.graph, node, before, after)
        return lowerings.window(
            x.graph, node, size, stride, dilation, "conv", weights, bias, groups, skips_zeros=only_moves
        )

    return _filtered(x, filters, slides, Slide.reads, lower)


def _transposed(x: Traced, filters: _Filters, slides: _Slides, *, only_moves: bool = False) -> Traced:
    def lower(node: Node, own: _Slides, weights: Weights, bias: Weights | None, groups: int) -> Node:
        _, stride, dilation, before, after = own
        return lowerings.transposed_convolution(
            x.graph, node, weights, bias, stride, dilation, before, after, groups, skips_zeros=only_moves
        )

    return _filtered(x, filters, slides, Slide.transposed_reads, lower)


def convolution(
    x: Traced, weight: Constant, bias: Constant | None = None, *, groups: int = 1, **sliding: Unpack[Sliding]
) -> Traced:
    """Cross-correlate (..., channels, *axes), padded with zeros, with a weight of shape (out, in / groups, *size)."""
    return _correlated(x, _Filters(weight, bias, groups), _Slides.over(x, weight.shape[2:], sliding))


def transposed_convolution(
    x: Traced, weight: Constant, bias: Constant | None = None, *, groups: int = 1, **sliding: Unpack[Sliding]
) -> Traced:
    """For a weight of shape (in, out / groups, *size). The full output loses ``before`` and ``after`` pixels.

    Output padding makes ``after`` smaller, or negative.
    """
    inputs, outputs, *size = weight.shape
    if inputs % groups:
        raise Misfit(f"{inputs} channels cannot be split into {groups} groups")
    shape = (outputs * groups, inputs // groups, *size)
    kernel = weight.moved(shape, lambda array: lowerings.transposed_kernel(array, groups))
    return _transposed(x, _Filters(kernel, bias, groups), _Slides.over(x, size, sliding))


def patches(x: Traced, size: Sizes, **sliding: Unpack[Sliding]) -> Traced:
    """Each window of (..., channels, *axes), padded with zeros, as channels: those of one channel in a run."""
    slides = _Slides.over(x, size, sliding)
    kernel = Constant((_taps(size), 1, *size), lambda: lowerings.one_hot_kernel(tuple(size)), learned=False)
    return _correlated(x, _Filters(kernel, None, 1, x.shape[-len(size) - 1]), slides, only_moves=True)


def fold_patches(x: Traced, size: Sizes, **sliding: Unpack[Sliding]) -> Traced:
    """The transpose of :func:`patches`: each entry goes back to its pixel, where those of several windows add up."""
    slides, taps = _Slides.over(x, size, sliding), _taps(size)
    kernel = Constant(
        (1, taps, *size), lambda: lowerings.transposed_kernel(lowerings.one_hot_kernel(tuple(size))), learned=False
    )
    return _transposed(x, _Filters(kernel, None, 1, max(1, x.shape[-len(size) - 1] // taps)), slides, only_moves=True)


def _taps(size: Sizes) -> int:
    if (taps := math.prod(size)) > 4096:
        raise Unsupported(f"works on patches of {taps:,} pixels")
    return taps


def pool(
    x: Traced,
    op: Literal["max", "sum", "mean"],
    size: Sizes,
    *,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    **sliding: Unpack[Sliding],
) -> Traced:
    """A pool, whose stride is 1 unless given.

    With ``ceil_mode`` the last window may hang over the padding, but it never starts past the input.
    """
    slides = _Slides.over(x, size, sliding).by_axis(x.ndim - len(size))
    first, *others = slides
    # A pool with one axis to spare, which slides along that alone, is part of a local response norm.
    has_spare_axis = len(size) == len(x.node.sides) + 1 and not spatial_in(x.axes[first])
    is_norm = (
        has_spare_axis
        and slides[first].before == slides[first].after == 0
        and all(slides[axis] == _IDLE for axis in others)
    )
    for axis in [first] if is_norm else _over_channels(x, slides):
        x = _pool_channels(x, op, axis, slides[axis], ceil_mode, count_include_pad)
        slides[axis] = _IDLE
    if is_norm:
        return x
    x, spatial = _in_space(x, slides)
    size, stride, dilation, before, after = spatial
    graph, idle = x.graph, (0,) * len(size)
    overhang = tuple(map(Slide.overhang, spatial.by_axis(0).values(), x.node.sides)) if ceil_mode else idle
    ends = tuple(a + b for a, b in zip(after, overhang, strict=True))
    padded = lowerings.pad(graph, x.node, before, ends, "constant", -math.inf if op == "max" else 0)
    if op != "mean" or all(map(surely_zero, overhang if count_include_pad else (*before, *ends))):
        return x.on(lowerings.window(graph, padded, size, stride, dilation, op))
    counted = lowerings.pad(
        graph, lowerings.ones_like(graph, x.node), before, after, "constant", int(count_include_pad)
    )
    counted = lowerings.pad(graph, counted, idle, overhang)
    total, count = (x.on(lowerings.window(graph, node, size, stride, dilation, "sum")) for node in (padded, counted))
    return elementwise("div", total, count)


def _pool_channels(
    x: Traced, op: Literal["max", "sum", "mean"], axis: int, slide: Slide, ceil_mode: bool, count_include_pad: bool
) -> Traced:
    side = x.shape[axis]
    reads = slide._replace(after=slide.after + ceil_mode * slide.overhang(side)).reads(side)
    windows = channels_at(x, axis, reads, -math.inf if op == "max" else 0)
    counted = reads < side + slide.after if count_include_pad else (reads >= 0) & (reads < side)
    if op != "mean" or counted.all():
        return reduce(windows, op, [axis + 1], keepdims=False)
    counts = Constant.of(counted.sum(1).reshape(-1, *[1] * (x.ndim - axis - 1)))
    return elementwise("div", reduce(windows, "sum", [axis + 1], keepdims=False), counts)
