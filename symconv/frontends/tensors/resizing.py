"""Changes of resolution along the trailing axes: interpolation, adaptive pools and pixel shuffles."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Literal

import numpy as np

from symconv.frontends.tensors.elementwise import elementwise
from symconv.frontends.tensors.indexing import channels_at, pad, positions
from symconv.frontends.tensors.layout import as_space, per_spatial_axis, permute, reshape, stays_channels, with_grid
from symconv.frontends.tensors.reductions import reduce
from symconv.frontends.tensors.values import Constant, Misfit, Part, Traced, channels
from symconv.frontends.tensors.windows import patches, pool
from symconv.graph import lowerings
from symconv.graph.interpolation import Kernel, Sampling, interpolate
from symconv.graph.open_tables import OpenTable, SamplingGrid
from symconv.graph.primitives import AxisTable, Resample, Table
from symconv.sizes import is_open


def _trailing(x: Traced, count: int) -> range:
    if count > x.ndim:
        raise Misfit(f"a tensor of shape {x.shape} has fewer than {count} axes")
    return range(x.ndim - count, x.ndim)


def _channel_axes(x: Traced, settings: Sequence[object]) -> list[int]:
    """Those of the trailing axes, one for each setting, that hold channels and must stay so."""
    axes = _trailing(x, len(settings))
    # One frame of a video has lost its axis of time, which is not the last of the two that are resized.
    is_crowded = x.graph.stated and sum(setting is not None for setting in settings) > len(x.node.sides)
    spatial = axes if is_crowded else axes[-len(x.node.sides) :]
    return [axis for axis in axes if stays_channels(x, spatial if axis in spatial else axes, axis)]


def _resample_channels(
    x: Traced, axis: int, reads: np.ndarray, weights: np.ndarray, op: Literal["sum", "max"]
) -> Traced:
    """Read an axis of channels as a ``Table`` reads one of space."""
    taps = channels_at(x, axis, np.where(weights != 0, reads, -1), 0 if op == "sum" else -math.inf)
    if op == "sum":
        taps = elementwise("mul", taps, Constant.of(weights.reshape(*weights.shape, *[1] * (x.ndim - axis - 1))))
    return reduce(taps, op, [axis + 1], keepdims=False)


def _spread_out(x: Traced, sizes: Sequence[int | None]) -> tuple[Traced, list[int]]:
    """``x`` with its collapsed axes repeated to ``sizes``, and the axes that are still to be resized."""
    axes = _trailing(x, len(sizes))
    wanted = {axis: size for axis, size in zip(axes, sizes, strict=True) if size is not None}
    done = [axis for axis, size in wanted.items() if not x.axes[axis] and size == 1]
    # Leading axes that stay as they are, such as batch and channels, do not count.
    spatial = list(axes[-len(x.node.sides) :])
    if len(spatial) == len(x.node.sides):
        places = {a: k for k, a in enumerate(spatial) if wanted.get(a, 1) > 1 and not x.axes[a] and not x.node.grid[k]}
        x = with_grid(x, places, wanted) if places else x
        done += places
    left = [axis for axis in wanted if axis not in done]
    return as_space(x, spatial if set(left) <= set(spatial) else axes, left), left


def resize(x: Traced, samplings: Sequence[Sampling | None]) -> Traced:
    """Interpolate the trailing axes; ``None`` leaves one alone."""
    samplings = list(samplings)
    for axis in _channel_axes(x, samplings):
        if sampling := samplings[axis - x.ndim]:
            reads, weights = sampling.taps()
            x = _resample_channels(x, axis, reads.clip(0, x.shape[axis] - 1), weights, "sum")
            samplings[axis - x.ndim] = None
    x, left = _spread_out(x, [sampling and sampling.outputs for sampling in samplings])
    chosen = [samplings[axis - x.ndim] for axis in left]
    return x.on(interpolate(x.graph, x.node, per_spatial_axis(x, left, chosen, None)))


def antialias(x: Traced, samplings: Sequence[Sampling | None]) -> Traced:
    """:func:`resize` with kernels that widen with the step, and whose weights inside the image sum to 1."""
    if not any(samplings):
        return x
    # Zeros around the image take the place of the end pixels that a sampling repeats.
    zeros = [int(sampling is not None) for sampling in samplings]
    wide = [sampling and _widened(sampling) for sampling in samplings]
    total, weight = (resize(pad(y, zeros, zeros), wide) for y in (x, elementwise("second", x, 1)))
    return elementwise("div", total, weight)


def _widened(sampling: Sampling) -> Sampling:
    kernel, width = sampling.kernel, max(float(sampling.step), 1)
    wide = Kernel(lambda distance: kernel.weight(distance / width), math.ceil(kernel.radius * width))
    return sampling._replace(start=sampling.start + 1, kernel=wide)


def resample(x: Traced, tables: Sequence[AxisTable | None], op: Literal["sum", "max"] = "sum") -> Traced:
    """Read the trailing axes through tables, whose reads lie inside; ``None`` leaves an axis alone."""
    axes = _trailing(x, len(tables))
    across = _channel_axes(x, tables)
    for axis in across:
        if table := tables[axis - x.ndim]:
            x = _resample_channels(x, axis, table.reads, table.weights, op)
    used = [axis for axis in axes if tables[axis - x.ndim] is not None and axis not in across]
    if not used:
        return x
    spatial = axes[-len(x.node.sides) :]
    x = as_space(x, spatial if used[0] in spatial else axes, used)
    return x.on(x.graph.add(Resample(per_spatial_axis(x, axes, tables, None), op), x.node))


def adaptive_pool(x: Traced, op: Literal["mean", "max"], sizes: Sequence[int]) -> Traced:
    """Output i of m pools the pixels from floor(i n / m) up to ceil((i + 1) n / m)."""
    axes = _trailing(x, len(sizes))
    x = reduce(x, op, pooled := [axis for axis, size in zip(axes, sizes, strict=True) if size == 1])
    if len(pooled) == len(axes):
        return x
    across = _channel_axes(x, sizes)
    if is_open(sides := x.shape[axes[0] :]):  # even bins are not told from others, which would split every case
        bins = (OpenTable(size, SamplingGrid.CELLS, f"{op} of a bin") for size in sizes)
        x = resample(
            x,
            [own if is_open([n]) else None for own, n in zip(bins, sides, strict=True)],
            "max" if op == "max" else "sum",
        )
    x, _ = _spread_out(x, [None if n == x.shape[a] or a in across else n for a, n in zip(axes, sizes, strict=True)])
    sides = x.shape[axes[0] :]
    even = [1 if side % size else side // size for side, size in zip(sides, sizes, strict=True)]
    if any(size > 1 for size in even):
        x = pool(x, op, even, stride=even)
    tables = [_bins(side, size, op) if side % size else None for side, size in zip(sides, sizes, strict=True)]
    return resample(x, tables, "max" if op == "max" else "sum")


def _bins(side: int, size: int, op: str) -> Table:
    edges = positions(size + 1)[:, None] * side
    first, end = edges[:-1] // size, -(-edges[1:] // size)
    reads = first + positions(int((end - first).max()))
    inside = (reads < end).astype(np.int64)
    return Table(reads * inside, inside if op == "max" else inside / (end - first), Fraction(side, size))


def pixel_shuffle(x: Traced, factor: Sequence[int]) -> Traced:
    """(..., channels * prod(factor), *axes) to (..., channels, *larger axes), in PyTorch's order."""
    count = len(factor)
    first = _trailing(x, count + 1)[0]
    lead, sides = x.shape[:first], x.shape[first + 1 :]
    is_image = [*x.axes[first + 1 :]] == [(Part(side, k),) for k, side in enumerate(x.node.sides)]
    if is_image and not is_open(sides) and 1 in sides and x.shape[first] % math.prod(factor) == 0:
        # A reshape could not tell where an axis of one pixel goes.
        node = lowerings.pixel_shuffle(x.graph, x.node, tuple(factor))
        return x.on(node, x.with_axis(first, channels(x.shape[first] // math.prod(factor))))
    x = reshape(x, (*lead, -1, *factor, *sides))
    order = [axis for n in range(first + 1, first + 1 + count) for axis in (n + count, n)]
    larger = [side * u for side, u in zip(sides, factor, strict=True)]
    x = reshape(permute(x, [*range(first + 1), *order]), (*lead, -1, *larger))
    axes, across = _trailing(x, count), _channel_axes(x, factor)
    return as_space(x, axes, [axis for axis, u in zip(axes, factor, strict=True) if u > 1 and axis not in across])


def pixel_unshuffle(x: Traced, factor: Sequence[int]) -> Traced:
    """The inverse of :func:`pixel_shuffle`."""
    first = _trailing(x, len(factor) + 1)[0]
    sides = x.shape[first + 1 :]
    if any(side % u for side, u in zip(sides, factor, strict=True)):
        raise Misfit(f"a tensor of shape {x.shape} cannot be cut into blocks of {tuple(factor)}")
    return patches(x, factor, stride=factor)
