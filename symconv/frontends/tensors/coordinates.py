"""A constant that varies along an open side, as functions of the coordinates."""

import math
from collections.abc import Callable, Sequence

from symconv.frontends.tensors.values import Constant, InputBuilder, Operand, Parts, Traced, Unsupported, channels
from symconv.graph.functions import Lookup
from symconv.graph.patterns import Applied, Entry, Index, Pattern, applied, axes_of
from symconv.graph.primitives import Broadcast, Pointwise, Position, Space
from symconv.graph.weights import Coordinates, Known
from symconv.sizes import Size


def from_coordinates(
    constant: Constant, axes: Sequence[Parts], graph: InputBuilder, elementwise: Callable[..., Traced]
) -> Operand:
    """``constant``, which has a pattern, in a form that broadcasts to ``axes`` and holds no table of an open length."""
    shape = (1,) * (len(axes) - constant.ndim) + constant.shape
    pattern = constant.pattern
    assert pattern is not None
    is_open = {axis for axis, size in enumerate(shape, -len(shape)) if isinstance(size, Size)}

    def value(part: Pattern) -> Operand:
        if not isinstance(part, Index | Entry | Applied):
            return part if isinstance(part, int | float) else float(part)
        if is_open.isdisjoint(varying := axes_of(part)):
            return Constant.of_pattern([n if axis in varying else 1 for axis, n in enumerate(shape, -len(shape))], part)
        if isinstance(part, Index):
            return _coordinates(axes, part.axis, graph, axes_of(pattern) - is_open)
        if isinstance(part, Applied):
            return elementwise(part.name, *map(value, part.operands))
        place: Pattern = 0
        for index, size in zip(part.operands, part.table.shape, strict=True):
            place = applied("add", applied("mul", place, size), index)
        # An entry that is not used may lie outside the table.
        places = value(applied("remainder", place, math.prod(part.table.shape)))
        assert isinstance(places, Traced)
        return _looked_up(places, part)

    return value(pattern)


def _coordinates(axes: Sequence[Parts], axis: int, graph: InputBuilder, beside: set[int]) -> Traced:
    """Along ``axis``. They are repeated along the spatial axes ``beside`` it, which would else pass for channels."""
    if len(axes[axis]) != 1 or (part := axes[axis][0]).axis is None:
        raise Unsupported("numbers the entries of an axis that is not one of positions")
    grid = tuple(k == part.axis for k in range(len(graph.input.sides)))
    sides = tuple(part.size if has else 1 for has in grid)
    node = graph.add(Position(Space(1, sides, grid), Coordinates((1, *sides), 1 + part.axis)))
    kept = {k: axes[k][0] for k in (axis, *beside) if len(axes[k]) == 1 and axes[k][0].axis is not None}
    if len(kept) > 1:
        sizes = {own.axis: own.size for own in kept.values()}
        spatial = range(len(grid))
        node = graph.add(Broadcast(tuple(sizes.get(k, 1) for k in spatial), tuple(k in sizes for k in spatial)), node)
    return Traced(graph, node, [parts if k in kept else channels(1) for k, parts in enumerate(axes, -len(axes))])


def _looked_up(places: Traced, entry: Entry) -> Traced:
    table, count = entry.table, math.prod(entry.table.shape)
    function = Lookup((places.channel_shape, (count, 1)), places.node.channels)
    op = Pointwise(function, (Known((count,), lambda: table.array({}), table.learned),))
    return places.on(places.graph.add(op, places.node))
