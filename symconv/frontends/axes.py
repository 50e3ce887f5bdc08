"""Which axes of an input may hold positions."""

from collections.abc import Iterator, Sequence

from symconv import limits
from symconv.errors import SymconvError
from symconv.frontends.usage import Usage

Shape = tuple[int, ...]
Axes = tuple[int, ...]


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
