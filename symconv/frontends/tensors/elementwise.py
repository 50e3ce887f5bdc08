"""Functions of each element or of each pixel, with NumPy's broadcasting."""

import math
from collections.abc import Sequence

import numpy as np

from symconv.frontends.tensors.closed_forms import function_of
from symconv.frontends.tensors.coordinates import from_coordinates
from symconv.frontends.tensors.layout import as_space, channel_numbers, collapse, picked, refined, regridded
from symconv.frontends.tensors.placing import placed
from symconv.frontends.tensors.scores import Deferred, mapped_scores
from symconv.frontends.tensors.values import (
    Constant,
    Filling,
    Misfit,
    Operand,
    Part,
    Parts,
    Repeats,
    Traced,
    Unsupported,
    broadcast_shape,
    channel_shape,
    channels,
    merged,
    spatial_in,
    with_rank,
)
from symconv.graph import lowerings
from symconv.graph.functions import Elementwise, Function, Slot
from symconv.graph.nodes import Node
from symconv.graph.primitives import Broadcast, Pointwise, Window
from symconv.graph.weights import Weights
from symconv.sizes import is_open


def apply(name: str, *operands: Operand) -> Traced | Constant:
    """:func:`elementwise` for operands that may all be constants."""
    if isinstance(operands[0], Traced):
        return elementwise(name, *operands)
    fixed = [operand for operand in operands if not isinstance(operand, Traced)]
    if len(fixed) < len(operands):
        return elementwise(name, *operands)
    return function_of(name, *fixed)


def elementwise(function: str | Elementwise | Function, *operands: Operand) -> Traced:
    """Apply a function to operands, at least one of them traced; all of them for a whole ``Function``."""
    if type(function) is str and (alike := _of_one_layout(function, operands)):
        return alike
    if (
        Deferred in map(type, operands)
        and not isinstance(function, Function)
        and (later := _of_scores(function, operands))
    ):
        return later
    if full := [x.shape for x in operands if isinstance(x, Traced) and not isinstance(x.provenance, Repeats)]:
        # The other operand tells where space lies, which an expansion could only guess.
        operands = tuple(_unexpanded(x) if isinstance(x, Traced) and x.shape in full else x for x in operands)
    arrays = [operand for operand in operands if isinstance(operand, Traced | Constant)]
    first = next(array for array in arrays if isinstance(array, Traced))
    graph, axes, beside = first.graph, first.axes, first
    if any(isinstance(array, Constant) or array.axes != axes for array in arrays):
        shape = broadcast_shape(*(array.shape for array in arrays))
        traced, axes = aligned([array for array in arrays if isinstance(array, Traced)], shape)
        beside, remaining = traced[0], iter(traced)
        operands = tuple(next(remaining) if isinstance(operand, Traced) else operand for operand in operands)
    nodes: list[Node] = []
    parameters: list[Weights] = []
    slots: list[Slot | float] = []
    for operand in operands:
        value: Node | Weights | float
        if isinstance(operand, Constant) and operand.pattern is not None and is_open(operand.shape):
            operand = from_coordinates(operand, axes, graph, elementwise)
        if isinstance(operand, Traced):
            value = operand.node if operand.axes == axes else _repeated(operand, axes)
        else:
            value = placed(operand, axes, beside) if isinstance(operand, Constant) else operand
        if isinstance(value, Node):
            nodes.append(value)
            slots.append(Slot.INPUT)
        elif isinstance(value, Weights):
            parameters.append(value)
            slots.append(Slot.PARAMETER)
        else:
            slots.append(value)
    if len(arrays) > 1 and max(node.channels for node in nodes) < (count := math.prod(channel_shape(axes))):
        nodes[0] = picked(graph, nodes[0], np.broadcast_to(0, count))
    op = Pointwise(function) if isinstance(function, Function) else lowerings.pointwise(function, *slots)
    node = graph.add(Pointwise(op.function, tuple(parameters)) if parameters else op, *nodes)
    return Traced(graph, node, axes)


def _of_one_layout(name: str, operands: Sequence[Operand]) -> Traced | None:
    """The usual case, where nothing has to be lined up: numbers, and plain tensors that are laid out alike."""
    first, nodes = None, []
    slots: list[Slot | float] = []
    for x in operands:
        if isinstance(x, (int, float)):
            slots.append(x)
        elif type(x) is Traced and x.provenance is None and (first is None or x.axes == first.axes):
            first = first or x
            nodes.append(x.node)
            slots.append(Slot.INPUT)
        else:
            return None
    return first and first.holding(first.graph.add(lowerings.pointwise(name, *slots), *nodes))


def _of_scores(function: str | Elementwise, operands: Sequence[Operand]) -> Deferred | None:
    shape = broadcast_shape(*(x.shape for x in operands if isinstance(x, Traced | Constant)))
    if (scores := mapped_scores(function, operands, shape)) is None:
        return None

    def make() -> Traced:
        return elementwise(function, *(x.made_as(None) if isinstance(x, Traced) else x for x in operands))

    return Deferred(scores.query.graph, shape, make, scores)


def _unexpanded(x: Traced) -> Traced:
    return x.provenance.source if isinstance(x.provenance, Repeats) else x


def aligned(tensors: Sequence[Traced], shape: Sequence[int]) -> tuple[list[Traced], tuple[Parts, ...]]:
    """The tensors with the rank of ``shape``, and its parts, which each of their axes has unless it is broadcast."""
    tensors = [with_rank(x, len(shape)) for x in tensors]
    for full in (x.axes for x in tensors if x.shape == shape):
        if all(not own or own == parts for x in tensors for own, parts in zip(x.axes, full, strict=True)):
            return tensors, full
    # Channels that lie within pixels become space where another operand has space alone.
    whole = [
        a
        for a in range(len(shape))
        if any(
            x.axes[a][:1] and x.axes[a][0].axis is not None and len(x.axes[a]) == 1 and x.shape[a] > 1 for x in tensors
        )
    ]
    tensors = [as_space(x, whole, [a for a in whole if x.shape[a] > 1]) for x in tensors]
    tensors = _equally_fine(tensors)
    long = {k for x in tensors for k, side in enumerate(x.node.sides) if side > 1}
    axes: list[Parts] = []
    for axis, size in enumerate(shape):
        options = [x.axes[axis] for x in tensors if x.shape[axis] == size]
        taken = long.union(spatial_in(*axes))
        best = max(options, key=lambda parts: len(spatial_in(parts)), default=channels(size))
        best = merged(part for part in best if part.size > 1 or part.axis not in taken)
        axes.append(best if all(parts == best for parts in options) or size == 1 else _without_units(best))
    result = []
    for x in tensors:
        strays = [
            part.axis
            for own, parts in zip(x.axes, axes, strict=True)
            for part in own
            if part.axis is not None and part.size == 1 and part not in parts
        ]
        x = collapse(x, strays)
        if any(own and merged(own) != parts for own, parts in zip(x.axes, axes, strict=True)):
            raise Unsupported("joins tensors whose spatial axes do not line up")
        result.append(x)
    if len(set(spatial_in(*axes))) < len(spatial_in(*axes)):
        raise Unsupported("pairs each position with every other")
    return result, tuple(axes)


def _equally_fine(tensors: list[Traced]) -> list[Traced]:
    """The tensors, with their blocks put back into space where another has the same tokens on a finer grid."""
    result = []
    for x in tensors:
        sides: dict[int, int] = {}
        for other in tensors:
            for own, finer in zip(x.axes, other.axes, strict=True):
                if own != finer and _blocks_of(merged(own), merged(finer)):
                    sides |= {p.axis: max(p.size, sides.get(p.axis, 1)) for p in finer if p.axis is not None}
        result.append(refined(x, sides))
    return result


def _blocks_of(coarse: Parts, fine: Parts) -> bool:
    """Whether cutting each spatial part of ``fine`` into blocks of channels can give ``coarse``."""
    sides = {part.axis: part.size for part in coarse}
    cut: list[Part] = []
    for part in fine:
        count = part.size if part.axis is None else sides.get(part.axis)
        if count is None or part.size % count:
            return False
        cut += [Part(count, part.axis), Part(part.size // count)]
    return merged(cut) == coarse


def _without_units(parts: Parts) -> Parts:
    return merged(part for part in parts if part.size > 1)


def _repeated(x: Traced, axes: Sequence[Parts]) -> Node:
    """The node of ``x`` with one channel, or with all those of ``axes``."""
    wanted = channel_shape(axes)
    if x.node.channels in (1, math.prod(wanted)):
        return x.node
    return picked(x.graph, x.node, np.broadcast_to(channel_numbers(x.channel_shape), wanted))


def broadcast_like(value: Operand, like: Traced) -> Traced:
    """``value`` with the shape and the layout of ``like``."""
    if not isinstance(value, Traced):
        if isinstance(value, Constant) and broadcast_shape(value.shape, like.shape) != like.shape:
            raise Misfit(f"a tensor of shape {value.shape} does not broadcast to {like.shape}")
        filling = (value if isinstance(value, Constant) else Constant.of_pattern((), value)).expand(like.shape)
        return elementwise("second", like, value).made_as(Filling(filling))
    if broadcast_shape(value.shape, like.shape) != like.shape:
        raise Misfit(f"a tensor of shape {value.shape} does not broadcast to {like.shape}")
    (value, _), axes = aligned([value, like], like.shape)
    value = value.on(
        picked(value.graph, value.node, np.broadcast_to(channel_numbers(value.channel_shape), channel_shape(axes))),
        value.axes,
    )
    sides = {part.axis: part.size for parts in axes for part in parts}
    grid = tuple(k in sides for k in range(len(value.node.grid)))
    if grid == value.node.grid:
        return Traced(value.graph, value.node, axes)
    op = Broadcast(tuple(sides.get(k, 1) for k in range(len(grid))), grid)
    return Traced(value.graph, regridded(value.graph, value.node, op), axes)


def ones_on_grid(shape: Sequence[int], x: Traced) -> Traced:
    """Ones whose trailing axes lie on the nearest grid of their size before the last window that ``x`` comes from."""
    node, count, is_before = x.node, len(x.node.sides), False
    while not is_before or node.sides != tuple(shape[-count:]) or not all(node.grid):
        if not node.inputs:
            raise Unsupported("makes a map of a size that no window reads")
        node, is_before = node.inputs[0], is_before or isinstance(node.op, Window)
    node = lowerings.ones_like(x.graph, picked(x.graph, node, np.broadcast_to(0, math.prod(shape[:-count]))))
    return Traced(x.graph, node, [*map(channels, shape[:-count]), *((Part(n, k),) for k, n in enumerate(node.sides))])
