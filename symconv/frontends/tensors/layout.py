"""Reshapes and permutes, and the moves between space and channels that they call for."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import TypeVar

import numpy as np

from symconv import limits
from symconv.frontends.tensors.scores import Deferred, deferred, permuted_scores, reshaped_scores
from symconv.frontends.tensors.values import (
    Array,
    Misfit,
    Part,
    Parts,
    Scores,
    Traced,
    Unsupported,
    WrongAxes,
    completed_shape,
    merged,
    spatial_in,
)
from symconv.graph import lowerings
from symconv.graph.interpolation import FLOOR, Sampling, interpolate
from symconv.graph.nodes import Builder, Node
from symconv.graph.primitives import Broadcast, Combine, Pointwise, Reduce, Window
from symconv.sizes import assume_wide, is_open

_Value = TypeVar("_Value")
MIXES = "mixes positions with channels or with each other"


def channel_numbers(shape: Sequence[int]) -> np.ndarray:
    """The channels of a node, numbered and laid out in ``shape``."""
    if math.prod(shape) > limits.CHANNELS:
        raise Unsupported(f"rearranges more than {limits.CHANNELS:,} channels")
    return np.arange(math.prod(shape)).reshape(shape)


def picked(graph: Builder, node: Node, numbers: np.ndarray) -> Node:
    """The channels ``numbers`` of ``node``. Picks in a row become one, so that those that cancel vanish."""
    if numbers.size > limits.CHANNELS:
        raise Unsupported(f"makes more than {limits.CHANNELS:,} channels")
    numbers, earlier = numbers.ravel(), node.op
    members = earlier.members if isinstance(earlier, Combine) and len(node.inputs) == 1 else None
    if members is not None and members.shape[1] == 1:
        node, numbers = node.inputs[0], members[numbers, 0]
    if len(numbers) == node.channels and (numbers == np.arange(len(numbers))).all():
        return node
    return graph.add(Combine(numbers[:, None]), node)


def _transposed(graph: Builder, node: Node, shape: Sequence[int], order: Sequence[int]) -> Node:
    moved = [axis for axis in order if shape[axis] > 1]
    return node if moved == sorted(moved) else picked(graph, node, channel_numbers(shape).transpose(order))


def permute(x: Traced, order: Sequence[int]) -> Traced:
    order = [x.axis(axis) for axis in order]
    if sorted(order) != list(range(x.ndim)):
        raise Misfit(f"{order} is no order of the axes of a tensor of shape {x.shape}")
    if isinstance(x.provenance, Scores):
        scores = permuted_scores(x.provenance, x.shape, order)
        return deferred(x, [x.shape[axis] for axis in order], lambda y: permute(y, order), scores)
    return Traced(x.graph, _transposed(x.graph, x.node, x.channel_shape, order), [x.axes[axis] for axis in order])


def moveaxis(x: Traced, source: int, destination: int) -> Traced:
    order = list(range(x.ndim))
    order.insert(x.axis(destination), order.pop(x.axis(source)))
    return permute(x, order)


def unsqueeze(x: Traced, axis: int) -> Traced:
    if not -x.ndim - 1 <= axis <= x.ndim:
        raise Misfit(f"a tensor of shape {x.shape} cannot get a new axis {axis}")
    axis %= x.ndim + 1
    if type(x) is Deferred:
        return _later(x, (*x.shape[:axis], 1, *x.shape[axis:]), lambda y: unsqueeze(y, axis))
    return Traced(x.graph, x.node, (*x.axes[:axis], (), *x.axes[axis:]))


def _later(x: Deferred, shape: Sequence[int], step: Callable[[Traced], Traced]) -> Deferred:
    """A ``step`` that only changes the shape."""
    scores = reshaped_scores(x.provenance, x.shape, shape) if isinstance(x.provenance, Scores) else None
    return deferred(x, shape, step, scores)


def permuted(value: Array, order: Sequence[int]) -> Array:
    return permute(value, order) if isinstance(value, Traced) else value.transpose(order)


def reshaped(value: Array, shape: Sequence[int]) -> Array:
    return reshape(value, shape) if isinstance(value, Traced) else value.reshape(shape)


def squeeze(x: Traced, axes: Iterable[int]) -> Traced:
    """Drop those of ``axes`` that have the size 1."""
    dropped = {x.axis(axis) for axis in axes if x.shape[x.axis(axis)] == 1}
    if type(x) is Deferred:
        return _later(x, [n for axis, n in enumerate(x.shape) if axis not in dropped], lambda y: squeeze(y, dropped))
    x = collapse(x, spatial_in(*(x.axes[axis] for axis in dropped)))
    return Traced(x.graph, x.node, [parts for axis, parts in enumerate(x.axes) if axis not in dropped])


def collapse(x: Traced, spatial: Iterable[int]) -> Traced:
    """Take the grid from spatial axes of one pixel."""
    spatial = tuple(sorted(spatial))
    if not spatial:
        return x
    pool = x.node.op
    if isinstance(pool, Window) and pool.op in ("max", "sum", "mean"):
        source = x.node.inputs[0]
        if pool.size == source.sides and spatial == tuple(range(len(pool.size))):
            # A pool as large as its input is a global one, and only as such is it seen to be invariant.
            node = x.graph.add(Reduce(spatial, pool.op), source)
            node.origin = x.node.origin
            return x.on(node)
    return x.on(x.graph.add(Reduce(spatial, "sum"), x.node))


def reshape(x: Traced, shape: Sequence[int]) -> Traced:
    """As in NumPy, with at most one -1."""
    sizes = completed_shape(x.shape, shape)
    if len(sizes) == x.ndim and sizes == x.shape:
        return x
    if isinstance(x.provenance, Scores) and type(x) is Deferred:
        return _later(x, sizes, lambda y: reshape(y, sizes))
    if not sizes:
        return squeeze(x, range(x.ndim))
    try:
        axes, blocks = _regrouped(x, sizes)
    except Unsupported:  # blocks of one size may be cut into another once they are pixels again
        axes, blocks = _regrouped(x := with_pixels_restored(x, range(x.ndim)), sizes)
    if blocks:
        factor = tuple(blocks.get(axis, 1) for axis in range(len(x.node.sides)))
        node = lowerings.patches(x.graph, x.node, factor, factor, (1,) * len(factor))
        axes, _ = _regrouped(x := _absorbed(x, node, blocks), sizes)
    result = Traced(x.graph, x.node, axes)
    if not any(map(_is_interleaved, axes)):
        return result
    x.graph.interleaved_by.setdefault(x.node, x.graph.origin)
    # Repeats that become pixels are an enlargement, which only shows while no other layer has come between.
    return with_pixels_restored(result, range(result.ndim)) if _repeats_channels(x.node) else result


def _repeats_channels(node: Node) -> bool:
    is_pick = isinstance(node.op, Combine) and len(node.inputs) == 1 and node.op.members is not None
    return is_pick and node.channels > node.inputs[0].channels


def _is_interleaved(parts: Parts) -> bool:
    return len(parts) > 1 and parts[0].axis is not None and len(spatial_in(parts)) == 1


def with_pixels_restored(x: Traced, axes: Iterable[int]) -> Traced:
    """The same array, where those of ``axes`` that lie as the input's spatial ones do have no channels in between."""
    layout = x.graph.layout
    spatial = layout.spatial if x.ndim == len(layout.shape) else ()
    return with_shuffle_done(x, (axis for axis in axes if axis in spatial))


def with_shuffle_done(x: Traced, axes: Iterable[int]) -> Traced:
    """The same array, where the channels that a reshape put between the pixels of ``axes`` are pixels too."""
    pending = [axis for axis in axes if _is_interleaved(x.axes[axis])]
    return refined(x, {spatial_in(x.axes[axis])[0]: x.shape[axis] for axis in pending}) if pending else x


def _regrouped(x: Traced, shape: Sequence[int]) -> tuple[list[Parts], dict[int, int]]:
    """The parts of each axis of ``shape``, and for each spatial axis that it cuts, the size of the blocks."""
    left = list(merged(part for parts in x.axes for part in parts))
    axes: list[Parts] = []
    blocks: dict[int, int] = {}
    for axis in reversed(range(len(shape))):
        need, taken = shape[axis], []
        if need == 1 and left and left[-1].size == 1:
            taken.append(left.pop())
        while need > 1:
            part = left.pop()
            if is_cut := is_open([part.size]) and not is_open([need]):
                assume_wide(part.size // need)  # so a side is never a factor of a number
            if not is_cut and need % part.size == 0:
                taken.append(part)
            elif part.size % need == 0:
                left.append(Part(part.size // need, part.axis))
                taken.append(Part(need))
                if part.axis is not None:
                    blocks[part.axis] = blocks.get(part.axis, 1) * need
            else:
                raise Unsupported(f"reshapes {x.shape} to {tuple(shape)}, which {MIXES}")
            need //= taken[-1].size
        # A spatial axis of one pixel that gets no array axis of its own stays with its spatial neighbour.
        beside_space = bool(taken) and taken[-1].axis is not None and shape[axis - 1] > 1
        while left and left[-1].size == 1 and (axis == 0 or beside_space):
            taken.append(left.pop())
        axes.append(tuple(reversed(taken)))
    return axes[::-1], blocks


def _absorbed(x: Traced, node: Node, blocks: dict[int, int]) -> Traced:
    """Lay out ``node``, in which each channel of ``x`` became a run of ``blocks`` pixels of some spatial axes."""
    sizes = [part.size for parts in x.axes for part in parts if part.axis is None]
    place = {axis: len(sizes) + number for number, axis in enumerate(sorted(blocks))}
    old = iter(range(len(sizes)))
    order, axes = [], []
    for parts in x.axes:
        new = []
        for part in parts:
            if part.axis is None:
                order.append(next(old))
            if part.axis is None or node.grid[part.axis]:
                new.append(part)
            if part.axis is not None and part.axis in blocks:
                order.append(place[part.axis])
                new.append(Part(blocks[part.axis]))
        axes.append(merged(new))
    return x.on(_transposed(x.graph, node, [*sizes, *(blocks[axis] for axis in place)], order), axes)


def flatten(x: Traced, spatial: Iterable[int], *, ordered: bool = True) -> Traced:
    """The same array, with the pixels along some spatial axes as channels."""
    blocks = {axis: x.node.sides[axis] for axis in sorted(spatial)}
    if math.prod(blocks.values()) == 1:
        x = collapse(x, blocks)
        return Traced(x.graph, x.node, map(merged, x.axes))
    return _absorbed(x, x.graph.add(Reduce(tuple(blocks), "flatten" if ordered else "bag"), x.node), blocks)


def wrong_axes(x: Traced, reason: str) -> Unsupported:
    """The error for an operation that might have a lowering if other axes were the spatial ones."""
    if x.graph.stated:
        return Unsupported(reason)
    return WrongAxes(f"{reason} (if other axes of the input hold the positions, give axes=)")


def as_channels(x: Traced, axis: int, action: str) -> Traced:
    """``x``, where ``axis`` holds no space. Space goes only if all of it lies there, as it does before a classifier."""
    spatial = spatial_in(x.axes[axis])
    if not spatial:
        return x
    if not x.graph.stated and len(spatial) < sum(x.node.grid) and any(x.node.sides[k] > 1 for k in spatial):
        raise wrong_axes(x, f"{action} along a spatial axis")
    return flatten(x, spatial)


def with_grid(x: Traced, places: dict[int, int], sides: dict[int, int] | None = None) -> Traced:
    """Give the array axes ``places`` the collapsed spatial axes that it names, one pixel long or up to ``sides``."""
    wanted = {k: (sides or {}).get(axis, 1) for axis, k in places.items()}
    op = Broadcast(
        tuple(wanted.get(k, side) for k, side in enumerate(x.node.sides)),
        tuple(has or k in wanted for k, has in enumerate(x.node.grid)),
    )
    axes = [(Part(1, places[axis]), *parts) if axis in places else parts for axis, parts in enumerate(x.axes)]
    return x.on(regridded(x.graph, x.node, op), axes)


def regridded(graph: Builder, node: Node, op: Broadcast) -> Node:
    """``op`` of ``node``. Axes that were only squeezed away come back as they were, with their place on the grid."""
    if isinstance(node.op, Reduce) and node.op.op == "sum":
        source = node.inputs[0]
        if source.sides == node.sides and all(op.grid[k] and op.sides[k] == 1 for k in node.op.axes):
            node = source
    return node if (node.sides, node.grid) == (op.sides, op.grid) else graph.add(op, node)


def _has_place(x: Traced, axes: Sequence[int], axis: int) -> bool:
    """Whether a spatial axis is free for ``axis``, one of the ``axes`` that a layer slides along."""
    if len(axes) != len(x.node.sides):
        return False
    k = list(axes).index(axis)
    if x.graph.stated:
        is_free = not x.node.grid[k]
    else:
        is_free = x.node.sides[k] == 1 and k not in spatial_in(*(x.axes[a] for a in axes))
    return is_free and not _is_apart(x, k, axis)


def _is_apart(x: Traced, k: int, axis: int) -> bool:
    """Whether the spatial axis ``k`` only passes for ``axis`` by having one pixel, as a batch of one does.

    A claim that names the batch or the channels is about those, and not about the rows that a layer slides along.
    """
    layout = x.graph.layout
    rank, home = len(layout.shape), layout.spatial[k]
    if layout.spatial[-1] == rank - 1 or (x.ndim, axis) == (rank, home) or layout.shape[home] != 1:
        return False
    return x.shape[axis] > 1 or (x.ndim == rank and x.axes[home] == (Part(1, k),))


def stays_channels(x: Traced, axes: Sequence[int], axis: int) -> bool:
    """Whether a layer that slides along ``axes`` must take ``axis`` for channels.

    That is so if the user stated the axes, or if the layer works within windows of the image that lie in the batch.
    """
    if spatial_in(x.axes[axis]) or _has_place(x, axes, axis):
        return False
    return x.graph.stated or is_within_windows(x, axes)


def is_within_windows(x: Traced, axes: Sequence[int]) -> bool:
    """Whether ``axes`` may be the sides of a window, since all the spatial axes together make up the batch."""
    return 0 not in axes and 1 < len(axes) == len(x.node.sides) == len(spatial_in(x.axes[0]))


def as_space(x: Traced, axes: Sequence[int], needed: Iterable[int] | None = None) -> Traced:
    """``x``, where each of ``needed`` (all of ``axes`` by default) is exactly one spatial axis."""
    needed = [a for a in (axes if needed is None else needed) if len(x.axes[a]) != 1 or x.axes[a][0].axis is None]
    if not needed:
        return x
    if any(_is_interleaved(x.axes[axis]) for axis in needed):  # a shuffle of all axes at once treats them alike
        x = with_pixels_restored(x, range(x.ndim))
    crowded = [x.axes[axis] for axis in needed if len(spatial_in(x.axes[axis])) > 1]
    x = collapse(x, [k for k in spatial_in(*crowded) if x.node.sides[k] == 1])
    places = {axis: list(axes).index(axis) for axis in needed if not spatial_in(x.axes[axis])}
    if places:
        if not all(_has_place(x, axes, axis) for axis in places):
            raise wrong_axes(x, "slides along an axis of channels")
        x = with_grid(collapse(x, [k for k in places.values() if x.node.grid[k]]), places)
    for axis in needed:
        if x.axes[axis][0].axis is None or len(spatial_in(x.axes[axis])) > 1:
            raise Unsupported(f"works along an axis that {MIXES}")
    return refined(x, {spatial_in(x.axes[axis])[0]: x.shape[axis] for axis in needed})


def is_tidy(x: Traced) -> bool:
    """Whether each spatial axis has an array axis to itself, and they are in order."""
    spatial = spatial_in(*x.axes)
    return list(spatial) == sorted(spatial) and all(len(parts) == 1 for parts in x.axes if spatial_in(parts))


def tidied(x: Traced) -> Traced:
    """The same array, laid out as the output of a graph must be."""
    x, layout = _without_strays(x), x.graph.layout
    holders = [axis for axis, parts in enumerate(x.axes) if spatial_in(parts)]
    long = [axis for axis in layout.spatial if layout.shape[axis] > 1]
    looks_like_input = bool(long) and x.ndim == len(layout.shape) and all(x.shape[axis] > 1 for axis in long)
    if looks_like_input and len(holders) < len(layout.spatial) and set(holders) <= set(layout.spatial):
        # An image that a dense layer made is still an image.
        x = as_space(x, layout.spatial)
    elif len(holders) == 1 and (x.axes[holders[0]][0].axis is None or len(spatial_in(*x.axes)) > 1):
        x = flatten(x, spatial_in(*x.axes))
    else:
        x = as_space(x, holders)
    if not is_tidy(x):
        raise Unsupported("returns the spatial axes in another order than it takes them")
    return x


def _without_strays(x: Traced) -> Traced:
    """``x`` with each spatial axis of one pixel back where the input has it, if a reshape left it beside another.

    Such an axis may be anywhere in the array, and must not make its neighbour look flattened.
    """
    layout, axes = x.graph.layout, list(x.axes)
    for k, home in enumerate(layout.spatial if x.ndim == len(layout.shape) else ()):
        stray = Part(1, k)
        if not axes[home] and any(stray in parts and len(parts) > 1 for parts in axes):
            axes = [tuple(part for part in parts if part != stray) for parts in axes]
            axes[home] = (stray,)
    return Traced(x.graph, x.node, axes)


def refined(x: Traced, sides: Mapping[int, int]) -> Traced:
    """The same array with longer ``sides`` for some spatial axes, made of the channels that lie within each pixel."""
    factor = tuple(sides.get(k, side) // side for k, side in enumerate(x.node.sides))
    if math.prod(factor) == 1:
        return x
    if math.prod(factor) ** 2 > limits.ARRAY_VALUES // 64:
        raise Unsupported(f"lays {math.prod(factor):,} channels out as positions")
    source = x.node
    while source not in x.graph.interleaved_by and isinstance(source.op, Pointwise | Combine):
        source = source.inputs[0]
    with x.graph.within(x.graph.interleaved_by.get(source, x.graph.origin)):
        return _shuffled(x, factor)


def _shuffled(x: Traced, factor: tuple[int, ...]) -> Traced:
    runs: list[Part] = []  # the channels in order, each run with the spatial axis that it goes to
    kept = []
    for parts in x.axes:
        left, block = [], Part(1)
        for part in merged(parts):
            if part.axis is None:
                left.append(Part(part.size // block.size))
                runs += [block, left[-1]]
                block = Part(1)
            else:
                left.append(part)
                block = Part(factor[part.axis], part.axis)
        kept.append(merged(left))
    runs = [run for run in runs if run.size > 1]
    order = sorted(range(len(runs)), key=lambda n: runs[n].order)
    node = _transposed(x.graph, x.node, [run.size for run in runs], order)
    if isinstance(node.op, Combine) and len(node.inputs) == 1 and (members := node.op.members) is not None:
        blocks = members.reshape(-1, math.prod(factor) * members.shape[1])
        if members.shape[1] == 1 and (blocks == blocks[:, :1]).all():
            return x.on(enlarged(x.graph, picked(x.graph, node.inputs[0], blocks[:, 0]), factor), kept)
    return x.on(lowerings.pixel_shuffle(x.graph, node, factor), kept)


def enlarged(graph: Builder, node: Node, factor: Sequence[int]) -> Node:
    """Each pixel as a block of copies. Unlike a shuffle of repeated channels, this is seen to commute with flips."""
    samplings = [Sampling(n * u, Fraction(1, u), Fraction(0), FLOOR) for n, u in zip(node.sides, factor, strict=True)]
    return interpolate(graph, node, samplings)


def along(node: Node, axis: int, value: _Value, default: _Value) -> tuple[_Value, ...]:
    """``value`` for one spatial axis and ``default`` for the others."""
    return tuple(value if k == axis else default for k in range(len(node.sides)))


def per_spatial_axis(x: Traced, axes: Sequence[int], values: Sequence[_Value], default: _Value) -> tuple[_Value, ...]:
    """``values``, one for each of the array's ``axes``, as one for each spatial axis."""
    result = [default] * len(x.node.sides)
    for axis, value in zip(axes, values, strict=True):
        parts = x.axes[axis]
        if len(parts) == 1 and parts[0].axis is not None:
            result[parts[0].axis] = value
    return tuple(result)
