"""Which axes of a function's input hold positions, where the user does not say."""

import itertools
from contextlib import suppress

from symconv import limits
from symconv.claims.properties import Property
from symconv.claims.relations import Relation
from symconv.counterexamples.judge.arrays import Shape
from symconv.counterexamples.judge.harnesses.harness import Template
from symconv.counterexamples.judge.motions import grid_motion
from symconv.errors import SymconvError
from symconv.frontends.usage import Usage

_MOST_CHANNELS = 4  # a longer axis of a three-axis array is taken to be spatial
_MOST_AXES = limits.SPATIAL_AXES + 2


def spatial_axes(shape: Shape, claim: Property, usage: Usage) -> tuple[int, ...]:
    """The axes of ``shape`` that are taken to be spatial: those that the claim moves, and their longest neighbours."""
    if usage.axes is not None:
        if (named := _counted_from_zero(usage.axes, len(shape))) is None:
            raise SymconvError(f"axes={usage.axes} are not distinct axes of shape={shape}; name such.")
        return named
    relations = claim.relations(len(shape))
    moved, ndim = _moved_axes(relations, usage, len(shape)), usage.ndim
    if ndim is not None and ndim > len(shape):
        raise SymconvError(f"ndim={ndim} is more than the {len(shape)} axes of shape={shape}; lower it.")
    others = [axis for axis in range(len(shape)) if axis not in moved]
    if usage.moved_axes:
        others.sort(key=lambda axis: (any(abs(axis - a) == 1 for a in moved), shape[axis] > _MOST_CHANNELS))
    ranked = [*moved, *reversed(others)]
    if ndim is None:
        ndim = min(_usual_ndim(shape, ranked, moved, relations[0]), len(shape) - bool(relations[0].input_channels))
    return tuple(sorted(ranked[: max(ndim, len(moved))]))


def _usual_ndim(shape: Shape, ranked: list[int], moved: tuple[int, ...], relation: Relation) -> int:
    """Two, but for what looks like a volume, or like a signal with a batch and channels."""
    if relation.is_about_time:
        return len(moved)
    if len(shape) in (3, 5) and min(shape[-3:]) > _MOST_CHANNELS and not moved:
        return 3
    if len(shape) == 1:
        return 1
    along, across = shape[ranked[0]], shape[ranked[1]]
    is_signal = len(shape) == 3 and across <= _MOST_CHANNELS < along
    return 1 if is_signal or (across == 1 and relation.region.margin) else 2


def templates(claim: Property, usage: Usage) -> list[Template]:
    """The layouts that a function may take and the claim fits, the plainest first."""
    relations = claim.relations(_MOST_AXES)
    stated = len(usage.axes) if usage.axes else usage.ndim
    if relations[0].is_about_time and not stated:
        return _timelines(usage.moved_axes or ())
    free = (None,) * (stated or max(2, len(_moved_axes(relations, usage, _MOST_AXES))))
    matrix = relations[0].input_channels
    layouts: list[Template] = [] if matrix else [free]
    for batch, count in itertools.product([(), (1,)], [len(matrix)] if matrix else [3, 1]):
        layouts += [(*batch, count, *free), (*batch, *free, count)]
    if not matrix and not stated:
        layouts.append((None,))
    if fitting := [layout for layout in layouts if _fits(layout, claim, usage)]:
        return fitting
    if usage.axes is not None:
        raise SymconvError(f"axes={usage.axes} fit neither a usual layout nor the claim; give shape= too.")
    claim.relations(len(free))  # raises if the symmetry cannot act on so few axes
    return [free]


def _timelines(axes: tuple[int, ...]) -> list[Template]:
    """Layouts with time along ``axes``: with no other axes than it takes, and then with a batch or channels."""
    least = max(axis + 1 if axis >= 0 else -axis for axis in axes)
    layouts: list[Template] = []
    for ndim, count in itertools.product(range(least, min(least + 3, _MOST_AXES + 1)), (1, 2, 3)):
        if len(times := {axis % ndim for axis in axes}) == len(axes):
            last = max(set(range(ndim)) - times, default=None)
            layouts.append(tuple(None if axis in times else count if axis == last else 1 for axis in range(ndim)))
    return list(dict.fromkeys(layouts))


def _fits(template: Template, claim: Property, usage: Usage) -> bool:
    free = tuple(axis for axis, side in enumerate(template) if side is None)
    with suppress(SymconvError):
        if usage.axes is not None:
            return _counted_from_zero(usage.axes, len(template)) == free and bool(claim.relations(len(template), free))
        return set(_moved_axes(claim.relations(len(template)), usage, len(template))) <= set(free)
    return False


def _moved_axes(relations: tuple[Relation, ...], usage: Usage, ndim: int) -> tuple[int, ...]:
    """The axes that the claim itself marks as spatial. "Every shift" marks none, unless it names them."""
    if grid_motion(relations[0], ndim).is_free and not usage.moved_axes:
        return ()
    return tuple(sorted({axis for relation in relations for axis in relation.motion.axes}))


def _counted_from_zero(axes: tuple[int, ...], ndim: int) -> tuple[int, ...] | None:
    found = sorted({axis % ndim for axis in axes if -ndim <= axis < ndim})
    return tuple(found) if len(found) == len(axes) else None
