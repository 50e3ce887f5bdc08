"""Concatenation. Along space, pieces of one tensor become its padding or a rearrangement, and others a ``Join``."""

from collections import Counter
from collections.abc import Sequence
from typing import assert_never

import numpy as np

from symconv.frontends.tensors.closed_forms import sliced
from symconv.frontends.tensors.elementwise import aligned, broadcast_like, elementwise
from symconv.frontends.tensors.indexing import (
    FILL,
    as_padding,
    expand,
    gathered,
    one_kind,
    pad,
    positions,
    slice_axis,
    take,
)
from symconv.frontends.tensors.layout import along, channel_numbers, unsqueeze, with_grid
from symconv.frontends.tensors.placing import as_traced
from symconv.frontends.tensors.values import (
    Array,
    Constant,
    Misfit,
    Part,
    Traced,
    Unsupported,
    channels,
    extent,
    holds_space,
    merged,
    spatial_in,
)
from symconv.frontends.tensors.wrapping import wrapped_around
from symconv.graph import lowerings
from symconv.graph.nodes import Node, ancestors
from symconv.graph.primitives import (
    Attend,
    Broadcast,
    Combine,
    Input,
    Join,
    Opaque,
    Pad,
    Pointwise,
    Position,
    Reduce,
    Resample,
    Scan,
    Spread,
    Window,
    fold,
)
from symconv.sizes import Slice, all_equal, is_open

#: The pixels to read along the axis of a join, and along each other spatial axis that is rearranged.
Reads = dict[int, np.ndarray]


def concatenate(pieces: Sequence[Array], axis: int) -> Traced:
    """Join pieces, at least one of them traced. Empty ones are left out."""
    pieces = [piece for piece in pieces if 0 not in piece.shape]
    first = next(piece for piece in pieces if isinstance(piece, Traced))
    axis = first.axis(axis)
    if not all_equal([(piece.ndim, piece.shape[:axis], piece.shape[axis + 1 :]) for piece in pieces]):
        raise Misfit(f"tensors of shapes {' and '.join(str(p.shape) for p in pieces)} cannot be joined on axis {axis}")
    if len(pieces) == 1:
        return first
    if any(
        isinstance(piece, Traced) and sum(p.size > 1 for p in piece.axes[axis] if p.axis is not None) > 1
        for piece in pieces
    ):
        raise Unsupported("joins further tokens to those of the image, which leaves them no grid")
    pieces = [one_kind(piece, axis)[0] if isinstance(piece, Traced) else piece for piece in pieces]
    spatial = set(spatial_in(*(piece.axes[axis] for piece in pieces if isinstance(piece, Traced))))
    if not spatial and (k := _stepped_along(pieces, axis)) is not None:
        pieces, spatial = [with_grid(x, {axis: k}) if isinstance(x, Traced) else x for x in pieces], {k}
    if len(spatial) > 1:
        raise Unsupported("joins one spatial axis to another")
    return _along_space(pieces, axis, spatial.pop()) if spatial else _along_channels(pieces, axis)


def _stepped_along(pieces: Sequence[Array], axis: int) -> int | None:
    """The spatial axis from which a loop took one frame for each piece, if one did. Any choice gives the same array.

    Frames are also taken to come back where the input has them, as in a buffer of the last few.
    """
    traced = [piece for piece in pieces if isinstance(piece, Traced)]
    free = [k for k in range(len(traced[0].node.grid)) if not any(x.node.grid[k] for x in traced)]
    if not free or any(x.shape[axis] != 1 for x in traced):
        return None
    layout, nodes = traced[0].graph.layout, ancestors(*(x.node for x in traced))
    for k in free:
        frames = [node.inputs[0] for node in nodes if node.op == Reduce((k,), "sum") and node.inputs[0].sides[k] == 1]
        if frames and (traced[0].ndim, axis) == (len(layout.shape), layout.spatial[k]):
            return k
        sources = Counter(frame.inputs[0] for frame in frames if isinstance(frame.op, Pad))
        if any(len(traced) == len(pieces) == source.sides[k] <= count for source, count in sources.items()):
            return k
    return None


def stack(pieces: Sequence[Array], axis: int) -> Traced:
    axis %= pieces[0].ndim + 1
    return concatenate(
        [
            unsqueeze(p, axis) if isinstance(p, Traced) else p.reshape((*p.shape[:axis], 1, *p.shape[axis:]))
            for p in pieces
        ],
        axis,
    )


def overwrite(x: Array, axis: int, kept: Slice, values: Array) -> Traced:
    """``x`` with ``values`` at the rising positions ``kept`` along one axis; one of the two is traced."""
    size, (start, step, count) = x.shape[axis], kept
    if step == 1 or count == 1:
        return concatenate([_cut(x, axis, 0, start), values, _cut(x, axis, kept.last + 1, size)], axis)
    if isinstance(values, Constant) and isinstance(x, Traced):
        values = broadcast_like(values, slice_axis(x, axis, start, kept.last + 1, step))
    if isinstance(values, Traced) and holds_space(values, axis):
        spread = _spread(values, axis, kept, size)
        if isinstance(x, Constant) and _fill(x) == 0:
            return spread
        return elementwise("where", _spread(elementwise("second", values, 1), axis, kept, size), spread, x)
    order = positions(size)
    order[start : kept.last + 1 : step] = size + np.arange(count)
    return take(concatenate([x, values], axis), axis, order)


def _spread(x: Traced, axis: int, kept: Slice, size: int) -> Traced:
    """``x`` at the positions ``kept`` among ``size`` zeros, along an axis that holds space."""
    x, k = one_kind(x, axis)
    assert k is not None
    amounts = along(x.node, k, kept.start, 0), along(x.node, k, size - 1 - kept.last, 0)
    return x.on(lowerings.spread_and_pad(x.graph, x.node, along(x.node, k, kept.step, 1), *amounts, gaps=True))


def _cut(x: Array, axis: int, start: int, stop: int) -> Array:
    if isinstance(x, Traced):
        return slice_axis(x, axis, start, stop) if start < stop else Constant.of(np.zeros(0))
    if x.pattern is not None and is_open(x.shape):
        return sliced(x, axis, Slice(start, 1, stop - start))
    shape = (*x.shape[:axis], stop - start, *x.shape[axis + 1 :])
    fill = x.pattern if isinstance(x.pattern, int | float) else None
    return Constant(shape, lambda: x.load()[(slice(None),) * axis + (slice(start, stop),)], x.learned, fill)


def _along_channels(pieces: Sequence[Array], axis: int) -> Traced:
    traced = [piece for piece in pieces if isinstance(piece, Traced)]
    template = None if all_equal([x.with_axis(axis, ()) for x in traced]) else _template(traced, axis)
    tensors = []
    for piece in pieces:
        if template is not None or isinstance(piece, Constant):
            like = take(template or traced[0], axis, np.zeros(piece.shape[axis], int))
            piece = broadcast_like(piece, like)
        tensors.append(piece)
    first, members = tensors[0], None
    if max(first.channel_shape[:axis], default=1) > 1:
        starts = np.cumsum([0, *(x.node.channels for x in tensors)])
        numbers = [channel_numbers(x.channel_shape) + start for x, start in zip(tensors, starts, strict=False)]
        members = np.concatenate(numbers, axis).reshape(-1, 1)
    node = first.graph.add(Combine(members), *(x.node for x in tensors))
    return Traced(first.graph, node, first.with_axis(axis, channels(sum(x.shape[axis] for x in tensors))))


def _along_space(pieces: Sequence[Array], axis: int, k: int) -> Traced:
    traced = [piece for piece in pieces if isinstance(piece, Traced)]
    first = traced[0]
    fills = {_fill(piece) for piece in pieces if isinstance(piece, Constant)}
    is_alike = all(x.with_axis(axis, ()) == first.with_axis(axis, ()) for x in traced)
    if None in fills or len(fills) > 1 or not is_alike or any(x.shape[axis] != x.node.sides[k] for x in traced):
        return _side_by_side(pieces, axis, k)
    if is_open(x.shape[axis] for x in traced):  # its pixels cannot be listed
        return wrapped_around(pieces, k) or _side_by_side(pieces, axis, k)
    fill = next(iter(fills), 0) or 0
    sources = {x: _sources(x.node, k, fill) for x in traced}
    options = {}
    for base in sources[first]:
        if base.grid[k] and all(base in found for found in sources.values()):
            parts = [sources[p][base] if isinstance(p, Traced) else {k: np.full(p.shape[axis], FILL)} for p in pieces]
            if reads := _joined(parts, k):
                options[base] = reads
                if _is_crop(base) and base.origin.name != first.graph.origin.name:
                    break  # that layer keeps the blame for it
    pads = (node for node in reversed(options) if all(as_padding(r, node.sides[a]) for a, r in options[node].items()))
    node = next(pads, next((node for node in options if len(options[node]) == 1), None))
    if node is None:
        return _side_by_side(pieces, axis, k)
    for a, line in sorted(options[node].items()):
        node = gathered(first.graph, node, a, line, fill)
    return first.on(node, first.with_axis(axis, (Part(1, k),)))


def _is_crop(node: Node) -> bool:
    return isinstance(node.op, Pad) and max(*node.op.before, *node.op.after) <= 0


def _joined(parts: list[Reads], k: int) -> Reads | None:
    """What pieces of one node read when joined along axis ``k``, if those that read any pixel agree on the others."""
    live = [part for part in parts if all(line.max() > FILL for line in part.values())]
    if not live or any(part.keys() != live[0].keys() for part in live):
        return None
    if any(a != k and not np.array_equal(line, live[0][a]) for part in live for a, line in part.items()):
        return None
    is_live = set(map(id, live))
    return live[0] | {k: np.concatenate([p[k] if id(p) in is_live else np.full_like(p[k], FILL) for p in parts])}


def _fill(constant: Constant) -> float | None:
    """The one number that a constant holds for good, if there is one."""
    values = constant.compact()
    return values.item() if values.size == 1 and not constant.learned else None


def _sources(node: Node, k: int, fill: float) -> dict[Node, Reads]:
    """The nodes of which ``node`` only rearranges the pixels, nearest first, with those pixels."""
    reads = {k: positions(node.sides[k])}
    found = {node: reads}
    while len(node.inputs) == 1 and (steps := _steps(node, k, fill)) is not None:
        moved = {a: np.where(reads[a] == FILL, FILL, step[reads[a]]) for a, step in steps.items() if a in reads}
        node = node.inputs[0]
        found[node] = reads = {
            a: line
            for a, line in (reads | steps | moved).items()
            if a == k or not np.array_equal(line, np.arange(node.sides[a]))
        }
    return found


def _steps(node: Node, k: int, fill: float) -> Reads | None:
    """The pixels of its input that ``node`` reads, if it does nothing else."""
    sides = node.inputs[0].sides
    if any(is_open(pair) and not all_equal(pair) for pair in zip(sides, node.sides, strict=True)):
        return None  # the pixels along that axis cannot be listed
    match op := node.op:
        case Pad():
            if op.mode == "constant" and op.fill != fill and max(*op.before, *op.after) > 0:
                return None
            lines = {a: op.read(a, positions(n)) for a, n in enumerate(node.sides) if op.before[a] or op.after[a]}
            if op.mode == "constant":
                return {a: np.where((line < 0) | (line >= sides[a]), FILL, line) for a, line in lines.items()}
            return {a: fold(op.mode, line, sides[a]) for a, line in lines.items()}
        case Window():
            if op.op != "sum" or max(op.size) > 1:
                return None
            return {a: op.read(a, positions(n)) for a, n in enumerate(node.sides) if op.stride[a] > 1}
        case Resample():
            tables = {a: table for a, table in enumerate(op.tables) if table}
            only_picks = all(table.weights.shape[1] == 1 and (table.weights == 1).all() for table in tables.values())
            return {a: table.reads[:, 0] for a, table in tables.items()} if only_picks else None
        case Reduce():
            return {} if op == Reduce((k,), "sum") and sides[k] == 1 else None
        case Input() | Spread() | Pointwise() | Combine() | Join() | Broadcast() | Position() | Opaque():
            return None
        case Scan() | Attend():
            return None
        case _:
            assert_never(op)


def _side_by_side(pieces: Sequence[Array], axis: int, k: int) -> Traced:
    """Unrelated pieces as a ``Join``. A plain number at either end is padding."""
    for end in (0, -1):
        piece = pieces[end]
        if isinstance(piece, Constant) and (fill := _fill(piece)) is not None:
            idle = [0] * (piece.ndim - axis)
            amounts = [piece.shape[axis], *idle[1:]]
            if end == 0:
                return pad(concatenate(pieces[1:], axis), amounts, idle, fill=fill)
            return pad(concatenate(pieces[:-1], axis), idle, amounts, fill=fill)
    like = _template([piece for piece in pieces if isinstance(piece, Traced)], axis)
    nodes = [_laid_out(p, like, axis) if isinstance(p, Traced) else _as_map(p, like) for p in pieces]
    return like.on(like.graph.add(Join(k), *nodes))


def _template(tensors: Sequence[Traced], axis: int) -> Traced:
    """One slice along ``axis``, laid out with space wherever one of ``tensors`` has it."""
    slices = [slice_axis(x, axis, 0, 1) for x in tensors]
    if all_equal([x.axes for x in slices]):
        return slices[0]
    fitted, axes = aligned(slices, slices[0].shape)
    return broadcast_like(fitted[0], Traced(fitted[0].graph, max((x.node for x in fitted), key=_count_grids), axes))


def _count_grids(node: Node) -> int:
    return sum(node.grid)


def _laid_out(piece: Traced, like: Traced, axis: int) -> Node:
    """The node of ``piece`` in the layout of ``like``, which is one pixel long along ``axis``."""
    wanted = like.with_axis(axis, (Part(piece.shape[axis], like.axes[axis][0].axis),))
    if piece.axes != wanted:
        piece = broadcast_like(piece, expand(like, piece.shape))
    if tuple(map(merged, piece.axes)) != tuple(map(merged, wanted)):
        raise Unsupported("joins tensors whose spatial axes do not line up")
    return piece.node


def _as_map(piece: Constant, like: Traced) -> Node:
    """A constant in the layout of ``like``, but with its own length. It reads nothing of the input."""
    axes = [
        parts if size == extent(parts) else (Part(size, parts[0].axis),)
        for parts, size in zip(like.axes, piece.shape, strict=True)
    ]
    return as_traced(piece, axes, like.graph).node
