"""What kind of model it is, as far as that decides what to ask."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum, auto
from fractions import Fraction
from typing import NamedTuple

from symconv.geometry.record import Geometry
from symconv.probing.function import ProbedFunction


class Kind(StrEnum):
    """What becomes of the input's positions."""

    CLASSIFIER = auto()  # the output has none
    IMAGE = auto()
    SIGNAL = auto()


class AxisOutline(NamedTuple):
    """One spatial axis, at ``place`` from the end. ``None`` is unbounded or not known.

    ``step`` is the least shift that is a whole number of outputs, and ``rim`` how many outputs read past an edge.
    """

    place: int
    side: int
    step: int = 1
    period: int | None = None
    field: int | None = None
    latency: int | None = None
    rim: int | None = None
    stride: Fraction | None = None
    sample_rate: float | None = None


class Outline(NamedTuple):
    """Some ``outputs`` of one ``kind``. Unless it ``is_traced``, nothing can be proved of them."""

    kind: Kind
    axes: tuple[AxisOutline, ...]
    is_traced: bool
    outputs: tuple[str, ...]


def outlines_of(geometries: Mapping[str, Geometry], rank: int) -> list[Outline]:
    """One for each kind among the outputs, for an input of ``rank`` axes."""
    by_kind: dict[Kind, dict[str, Geometry]] = {}
    for name, geometry in geometries.items():
        has_grid = not geometry.is_classifier and (not geometry.measured or set(geometry.stride) != {None})
        by_kind.setdefault(_kind(len(geometry.axes), has_grid=has_grid), {})[name] = geometry
    return [_outline(kind, group, rank) for kind, group in by_kind.items()]


def rough_outlines(subjects: Mapping[str, ProbedFunction]) -> list[Outline]:
    """For a model without a geometry, from the shapes of its outputs alone."""
    found: dict[Kind, Outline] = {}
    for name, subject in subjects.items():
        kind = _kind(len(subject.spatial), has_grid=set(subject.output_axes) != {None})
        axes = tuple(
            AxisOutline(axis - len(subject.shape), subject.shape[axis], (stride or Fraction(1)).numerator)
            for axis, stride in zip(subject.spatial, subject.slopes, strict=True)
        )
        outline = found.get(kind, Outline(kind, axes, False, ()))
        found[kind] = outline._replace(outputs=(*outline.outputs, name))
    return list(found.values())


def _kind(ndim: int, *, has_grid: bool) -> Kind:
    return Kind.CLASSIFIER if not has_grid else Kind.SIGNAL if ndim == 1 else Kind.IMAGE


def _outline(kind: Kind, group: Mapping[str, Geometry], rank: int) -> Outline:
    each = list(group.values())
    axes = tuple(_axis(each, number, rank) for number in range(len(each[0].axes)))
    return Outline(kind, axes, not each[0].measured, tuple(group))


def _axis(each: Sequence[Geometry], number: int, rank: int) -> AxisOutline:
    """The figures that serve all these outputs."""
    strides, periods = {own.stride[number] for own in each}, [own.period[number] for own in each]
    return AxisOutline(
        place=each[0].axes[number] - rank,
        side=each[0].input_sides[number],
        step=math.lcm(*(stride.numerator for stride in strides if stride)),
        period=None if None in periods else math.lcm(*filter(None, periods)),
        field=_most(own.receptive_field[number] for own in each),
        latency=_most(own.latency[number] for own in each),
        rim=_most(_rim(own, number) for own in each),
        stride=strides.pop() if len(strides) == 1 else None,
        sample_rate=each[0].sample_rate[number],
    )


def _rim(geometry: Geometry, number: int) -> int | None:
    context, stride, runs = geometry.context[number], geometry.stride[number], geometry.spoiled_runs[number]
    if not runs:
        return 0
    if stride is None or geometry.receptive_field[number] is None:
        return None
    if sum(stop - start for start, stop in runs) < geometry.sides[number] or context is None:
        return max(stop - start for start, stop in runs)
    return math.ceil(max(filter(None, context), default=0) / stride)


def _most(figures: Iterable[int | None]) -> int | None:
    found = list(figures)
    return None if None in found else max(figure or 0 for figure in found)
