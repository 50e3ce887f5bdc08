"""Slices, gathers, repeats and padding."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import accumulate

import numpy as np

from symconv import limits
from symconv.frontends.tensors.layout import (
    along,
    as_space,
    channel_numbers,
    collapse,
    enlarged,
    picked,
    squeeze,
    with_grid,
)
from symconv.frontends.tensors.values import (
    Misfit,
    Repeats,
    Traced,
    Unsupported,
    broadcast_shape,
    channels,
    spatial_in,
)
from symconv.graph import lowerings
from symconv.graph.functions import Slot
from symconv.graph.nodes import Builder, Node
from symconv.graph.open_tables import reversal
from symconv.graph.primitives import BOUNDARY_RULES, Combine, Resample, Table, fold
from symconv.sizes import Slice, assume_wide_or_empty, is_open, surely_zero

FILL = -1  # among the pixels to read, a place that holds a constant instead


def one_kind(x: Traced, axis: int) -> tuple[Traced, int | None]:
    """``x``, where ``axis`` is either one spatial axis, which is returned too, or channels alone."""
    parts = x.axes[axis]
    if len(parts) > 1:
        x = collapse(x, [part.axis for part in parts if part.size == 1 and part.axis is not None])
    if not spatial_in(x.axes[axis]):
        return x, None
    x = as_space(x, [axis])
    return x, x.axes[axis][0].axis


def positions(count: int) -> np.ndarray:
    if count > limits.PERIOD * 16:
        raise Unsupported(f"rearranges an axis of {count:,} pixels")
    return np.arange(count)


def slice_axis(x: Traced, axis: int, start: int | None, stop: int | None, step: int = 1) -> Traced:
    """``x[start:stop:step]`` along one axis, as in Python."""
    axis = x.axis(axis)
    kept = Slice.of(x.shape[axis], start, stop, step)
    if (step == 1 or (step < 0 and x.shape[axis] == 1)) and surely_zero(kept.count - x.shape[axis]):
        return x
    if not kept.count:
        raise Unsupported("makes an empty tensor")
    x, k = one_kind(x, axis)
    if k is not None and step == -1 and is_open([kept.count]):
        x = slice_axis(x, axis, kept.last, kept.start + 1)
        table = reversal(x.shape[axis])
        return x.on(x.graph.add(Resample(along(x.node, k, table, None)), x.node))
    if k is None or step < 0:
        return take(x, axis, kept.start + step * positions(kept.count))
    # What the stride drops by itself is not cropped, so that x[::2] is a window and nothing else.
    end = x.shape[axis] if kept.last + step >= x.shape[axis] else kept.last + 1
    node = lowerings.pad(x.graph, x.node, along(x.node, k, -kept.start, 0), along(x.node, k, end - x.shape[axis], 0))
    if step > 1:
        ones = along(node, k, 1, 1)
        node = lowerings.window(x.graph, node, ones, along(node, k, step, 1), ones, "sum")
    return x.on(node)


def select(x: Traced, axis: int, index: int) -> Traced:
    """``x[index]`` along one axis, which goes."""
    size = x.shape[x.axis(axis)]
    if not -size <= index < size:
        raise Misfit(f"index {index} is outside an axis of size {size}")
    return squeeze(slice_axis(x, axis, index % size, index % size + 1), [axis])


def split(x: Traced, axis: int, sizes: Sequence[int]) -> list[Traced]:
    if sum(sizes) != x.shape[x.axis(axis)]:
        raise Misfit(f"an axis of size {x.shape[axis]} cannot be split into {list(sizes)}")
    return [slice_axis(x, axis, end - size, end) for size, end in zip(sizes, accumulate(sizes), strict=True)]


def take(x: Traced, axis: int, indices: np.ndarray) -> Traced:
    """The entries at a 1-D array of ``indices``, which may be negative, along one axis."""
    axis = x.axis(axis)
    size = x.shape[axis]
    if not len(indices):
        raise Unsupported("makes an empty tensor")
    if indices.min() < -size or indices.max() >= size:
        raise Misfit(f"an index is outside an axis of size {size}")
    indices = indices.astype(np.int64) % size
    x, k = one_kind(x, axis)
    if k is None:
        return channels_at(x, axis, indices)
    steps = np.unique(np.diff(indices))
    if len(steps) == 1 and steps[0] > 0:
        return slice_axis(x, axis, int(indices[0]), int(indices[-1]) + 1, int(steps[0]))
    return x.on(gathered(x.graph, x.node, k, indices))


def as_padding(reads: np.ndarray, side: int) -> tuple[int, str] | None:
    """The amount before and the mode of the padding that reads so from an axis of ``side`` pixels, if one does."""
    places = np.arange(len(reads))
    if side > 1 and len(reads) == side and np.array_equal(reads, places[::-1]):
        return None  # as a crop of its reflection, a flip would not be seen as one
    offsets, counts = np.unique((places - reads)[reads != FILL], return_counts=True)
    # The most common offset is that of the unpadded part, unless the padding is as long: then the central one is.
    likely = sorted(offsets[counts == counts.max()].tolist(), key=lambda n: abs(2 * n + side - len(reads)))
    for before in likely[:3]:
        plain = places - before
        inside = (plain >= 0) & (plain < side)
        for mode in ("constant", *reversed(BOUNDARY_RULES)):
            if np.array_equal(reads, np.where(inside, plain, FILL) if mode == "constant" else fold(mode, plain, side)):
                return before, mode
    return None


def gathered(graph: Builder, node: Node, axis: int, reads: np.ndarray, fill: float = 0) -> Node:
    """Read the pixels ``reads`` along a spatial axis: by padding or repeating if they are so ordered."""
    side, places = node.sides[axis], np.arange(len(reads))
    if padding := as_padding(reads, side):
        before, mode = padding
        amounts = along(node, axis, before, 0), along(node, axis, len(reads) - side - before, 0)
        return lowerings.pad(graph, node, *amounts, mode, fill if mode == "constant" else 0)
    copies = len(reads) // side
    if copies and len(reads) == copies * side and np.array_equal(reads, places // copies):
        return enlarged(graph, node, along(node, axis, copies, 1))
    if (reads == FILL).any():
        node = lowerings.pad(graph, node, along(node, axis, 1, 0), along(node, axis, 1, 0), "constant", fill)
        reads = reads + 1
    table = Table(reads[:, None], np.ones((len(reads), 1), np.int64), Fraction(side, len(reads)))
    return graph.add(Resample(along(node, axis, table, None)), node)


def flip(x: Traced, axes: Iterable[int]) -> Traced:
    for axis in axes:
        x = slice_axis(x, axis, None, None, -1)
    return x


def roll(x: Traced, axis: int, shift: int) -> Traced:
    axis = x.axis(axis)
    size = x.shape[axis]
    shift = (shift + size // 2) % size - size // 2
    if not shift:
        return x
    x, k = one_kind(x, axis)
    if k is None:
        return take(x, axis, np.roll(positions(size), shift))
    return x.on(lowerings.pad(x.graph, x.node, along(x.node, k, shift, 0), along(x.node, k, -shift, 0), "circular"))


def expand(x: Traced, shape: Sequence[int]) -> Traced:
    """Broadcast ``x`` against ``shape``."""
    shape = broadcast_shape(x.shape, shape)
    if shape == x.shape:
        return x
    x = Traced(x.graph, x.node, ((),) * (len(shape) - x.ndim) + x.axes)
    unexpanded = x
    grown = [axis for axis, size in enumerate(shape) if size != x.shape[axis]]
    # A collapsed axis is taken to come back where the input has it. Any choice gives the same array.
    layout = x.graph.layout
    extra = len(shape) - len(layout.shape)  # such as an axis of groups
    usual = enumerate(axis + extra for axis in layout.spatial) if extra >= 0 else ()
    places = {axis: k for k, axis in usual if axis in grown and not x.axes[axis] and not x.node.grid[k]}
    if places:
        x = with_grid(x, places, {axis: shape[axis] for axis in places})
    for axis in grown:
        if axis not in places:
            x = take(x, axis, np.zeros_like(positions(shape[axis])))
    return x.made_as(Repeats(unexpanded))


def tile(x: Traced, counts: Sequence[int]) -> Traced:
    """``x`` repeated along each of its axes."""
    for axis, count in zip(range(x.ndim), counts, strict=True):
        if x.shape[axis] == 1:
            x = expand(x, [count, *[1] * (x.ndim - axis - 1)])
        elif count != 1:
            x = take(x, axis, np.tile(np.arange(x.shape[axis]), count))
    return x


def pad(x: Traced, before: Sequence[int], after: Sequence[int], mode: str = "constant", fill: float = 0) -> Traced:
    """Pad the trailing axes in a mode of ``Pad``. Negative amounts crop, and the mode sees the input uncropped."""
    amounts = [[0] * len(x.node.sides), [0] * len(x.node.sides)]
    for axis, (lead, trail) in enumerate(zip(before, after, strict=True), x.ndim - len(before)):
        if not (surely_zero(lead) and surely_zero(trail)):
            assume_wide_or_empty(x.shape[axis] + lead + trail)
            if mode == "constant" and x.shape[axis] + lead + trail == 0:
                raise Unsupported("makes an empty tensor")
            if x.shape[axis] + lead + trail < 1:
                raise Misfit(f"padding by {lead} and {trail} leaves nothing of an axis of size {x.shape[axis]}")
            x, k = one_kind(x, axis)
            if k is None:
                x = _pad_channels(x, axis, lead, trail, mode, fill)
            else:
                amounts[0][k], amounts[1][k] = lead, trail
    return x.on(
        lowerings.pad(x.graph, x.node, tuple(amounts[0]), tuple(amounts[1]), mode, fill if mode == "constant" else 0)
    )


def _pad_channels(x: Traced, axis: int, before: int, after: int, mode: str, fill: float) -> Traced:
    size = x.shape[axis]
    reads = positions(size + before + after) - before
    return channels_at(x, axis, reads if mode == "constant" else fold(mode, reads, size), fill)


def channels_at(x: Traced, axis: int, reads: np.ndarray, fill: float = 0) -> Traced:
    """The entries ``reads`` of an axis of channels, in as many axes as they have, and ``fill`` beyond its ends."""
    if reads.size * x.node.channels // x.shape[axis] > limits.CHANNELS:
        raise Unsupported(f"makes more than {limits.CHANNELS:,} channels")
    inside = (reads >= 0) & (reads < x.shape[axis])
    numbers = channel_numbers(x.channel_shape).take(reads * inside, axis)
    axes = (*x.axes[:axis], *map(channels, reads.shape), *x.axes[axis + 1 :])
    if inside.all():
        return Traced(x.graph, picked(x.graph, x.node, numbers), axes)
    filler = x.graph.add(lowerings.pointwise("second", Slot.INPUT, fill), picked(x.graph, x.node, np.zeros(1, int)))
    members = np.where(inside.reshape(*reads.shape, *[1] * (x.ndim - axis - 1)), numbers, x.node.channels)
    return Traced(x.graph, x.graph.add(Combine(members.reshape(-1, 1)), x.node, filler), axes)
