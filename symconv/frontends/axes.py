"""Which axes of an input hold positions.

The user may state them. Otherwise a network is first traced as (batch, channels, ...), and its own layers confirm that,
show that other axes are meant, or leave a doubt, which is an error that asks for ``axes=``.
"""

from collections.abc import Iterator, Sequence

from symconv import limits
from symconv.errors import SymconvError
from symconv.frontends.usage import Usage
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Attend, Pad, Position, Reduce, Resample, Scan, Spread, Window

Shape = tuple[int, ...]
Axes = tuple[int, ...]


class UnsettledAxes(SymconvError):
    """The model does not tell which axes hold its positions."""


def stated_axes(shape: Shape, usage: Usage) -> Axes | None:
    """``usage.axes`` counted from the front and in rising order, after checking them against ``shape``."""
    if usage.axes is None:
        return None
    stated = _from_the_front(usage.axes, shape)
    if len(set(stated)) < len(stated):
        raise SymconvError(f"axes={usage.axes} names an axis of shape={shape} twice; name each once.")
    if strays := set(_from_the_front(usage.moved_axes or (), shape)) - set(stated):
        raise SymconvError(
            f"the claim acts on axis {min(strays)}, which is not among axes={usage.axes}; add it, or change the claim."
        )
    return stated


def _from_the_front(axes: Sequence[int], shape: Shape) -> Axes:
    rank = len(shape)
    if any(not -rank <= axis < rank for axis in axes):
        raise SymconvError(f"axes={tuple(axes)} are not all among the {rank} axes of shape={shape}; change one.")
    return tuple(sorted(axis % rank for axis in axes))


def candidates(shape: Shape, usage: Usage) -> Iterator[Axes]:
    """The axes that may hold the positions of a network's input, the likeliest first."""
    if (stated := stated_axes(shape, usage)) is not None:
        yield stated
        return
    rank, known = len(shape), set(_from_the_front(usage.moved_axes or (), shape))
    # A trace must not get round a layer that mixes rows by calling the rows channels.
    implied = usage.implied_ndim if (usage.implied_ndim or rank) <= rank - 2 else None
    least = max(usage.ndim or implied or 1, max(known, default=0) - min(known, default=0) + 1)
    if least > rank:
        raise SymconvError(f"shape={shape} has fewer than {least} axes; give the shape exactly as the model takes it.")
    may_end_in_channels = usage.moved_axes is not None
    usual = max(least, rank - 2 if rank > 2 else rank - (shape[0] == 1))
    for count in [usual, *range(usual + 1, min(rank, limits.SPATIAL_AXES + 1)), *range(usual - 1, least - 1, -1)]:
        # Spatial axes are neighbours, and as far back as those that are known allow.
        start = min(rank - count, min(known, default=rank))
        yield tuple(range(start, start + count))
        if may_end_in_channels and count == rank - 2 and known <= set(range(1, rank - 1)) and start > 1:
            yield tuple(range(1, rank - 1))  # channels last, as TensorFlow has them
    if may_end_in_channels and least < rank <= limits.SPATIAL_AXES + 1 and rank - 1 not in known:
        yield tuple(range(rank - 1))  # channels last without a batch, as images are read


def takes_features_along_last_axis(graph: Graph) -> bool:
    """Whether the last spatial axis meets weights for each of its entries before any window slides along it.

    Dense layers and layer norms do that to the features of a (batch, time, features) input.
    """
    last = graph.ndim - 1
    before_windows = {graph.input}
    for node in graph.nodes:
        if isinstance(node.op, Position):
            before_windows.add(node)
        elif before_windows.issuperset(node.inputs) and not _slides(node, last):
            if _is_dense_along(node, last):
                return True
            before_windows.add(node)
    is_scaled = any(isinstance(node.op, Position) and _is_learned_along(node, node.op, last) for node in graph.nodes)
    is_normalised = any(isinstance(node.op, Reduce) and node.op.axes == (last,) for node in before_windows)
    return is_scaled and is_normalised and not any(_slides(node, last) for node in graph.nodes)


def frames_last_axis(graph: Graph) -> bool:
    """Whether some window strides along the last spatial axis alone, and makes a channel or more for each tap."""
    windows = ((node, node.op) for node in graph.nodes if isinstance(node.op, Window))
    return any(op.stride[-1] > 1 and set(op.size[:-1]) <= {1} and node.channels >= op.size[-1] for node, op in windows)


def _slides(node: Node, axis: int) -> bool:
    return isinstance(node.op, Window) and max(node.op.size[axis], node.op.stride[axis]) > 1


def _is_dense_along(node: Node, axis: int) -> bool:
    """Whether it mixes the entries along that axis alone, and not those of several channels too as a head does."""
    if not isinstance(node.op, Window) or node.op.weights is None or not node.op.weights.learned:
        return False
    before = node.inputs[0]
    is_flattened = isinstance(before.op, Reduce) and (before.op.axes, before.op.op) == ((axis,), "flatten")
    return is_flattened and node.op.groups == before.inputs[0].channels


def _is_learned_along(node: Node, op: Position, axis: int) -> bool:
    return op.values.learned and [k for k, side in enumerate(node.sides) if side != 1] == [axis]


def leaves_last_axis_alone(graph: Graph) -> bool:
    """Whether no window, scan or attention runs along the last spatial axis."""
    last = graph.ndim - 1
    return not any(_slides(node, last) or _steps_along(node, last) for node in graph.nodes)


def _steps_along(node: Node, axis: int) -> bool:
    op = node.op
    if isinstance(op, Attend) or (isinstance(op, Reduce) and op.op == "bag"):
        return axis in op.axes
    return isinstance(op, Scan) and op.axis == axis


def has_positions_first(graph: Graph) -> bool:
    """Whether the model does to the first spatial axis what is seldom done to channels.

    That is to filter, shift, scan or enlarge it, or to resample it along with the next. Picking a few of its entries
    does not count, nor does regrouping them.
    """
    if any(_steps_along(node, 0) for node in graph.nodes):
        return True
    if graph.ndim > 1 and all(any(_resamples(node, axis) for node in graph.nodes) for axis in (0, 1)):
        return True
    if any(isinstance(node.op, Spread) and node.op.factor[0] > 1 for node in graph.nodes):
        return graph.output.sides[0] > graph.input.sides[0]
    for node in graph.nodes:
        if isinstance(node.op, Window) and node.op.size[0] > node.op.stride[0]:
            return True
        if isinstance(node.op, Pad) and (node.op.before[0] or node.op.after[0]):
            kept = node.inputs[0].sides[0] + min(node.op.before[0], 0) + min(node.op.after[0], 0)
            if 4 * kept > 3 * node.inputs[0].sides[0]:
                return True
    return False


def _resamples(node: Node, axis: int) -> bool:
    if isinstance(node.op, Resample):
        return node.op.tables[axis] is not None
    return node.op.factor[axis] > 1 if isinstance(node.op, Spread) else _slides(node, axis)


def unsettled(shape: Shape, usual: Axes, other: Axes) -> SymconvError:
    """The error for a model that does not tell which of two sets of axes holds its positions."""
    return UnsettledAxes(
        f"the model does not settle which axes of shape={shape} hold positions. Give axes={other} if its channels "
        f"or features come last, or axes={usual} if they come first."
    )
