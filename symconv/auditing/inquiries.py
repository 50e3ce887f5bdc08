"""The questions that fit each kind of model, in plain words and as claims."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, assert_never

from symconv.auditing.outlines import AxisOutline, Kind, Outline
from symconv.claims.causal import Causal
from symconv.claims.properties import Equivariance, Invariance, Property
from symconv.claims.symmetries import Flip, Rot90, Shift, Symmetry
from symconv.wording import samples_text


class Inquiry(NamedTuple):
    """A ``question``, to which "yes" means that ``claim`` holds. It may need larger ``sides`` to compare anything."""

    question: str
    claim: Property
    sides: tuple[int, ...] | None = None

    def hangs_on_the_size(self, rank: int) -> bool:
        """Whether another size may mend it. It does not mend a shift or a leak, short of leaving nothing to compare."""
        return any(relation.turns for relation in self.claim.relations(rank))


def inquiries(outline: Outline) -> Iterator[Inquiry]:
    """The most telling first."""
    match outline.kind:
        case Kind.CLASSIFIER:
            yield from _of_a_classifier(outline)
        case Kind.IMAGE:
            yield from _shifts(outline)
            yield from _turns(outline)
            yield from (inquiry for axis in _time_axes(outline) for inquiry in _causality(outline, axis))
        case Kind.SIGNAL:
            yield from _causality(outline, outline.axes[0])
            yield from _shifts(outline)
            if not outline.is_traced and outline.axes[0].latency != 0:  # a filter that may be meant to have zero phase
                yield from _turns(outline)
        case _:
            assert_never(outline.kind)


def _of_a_classifier(outline: Outline) -> Iterator[Inquiry]:
    last, subject = outline.axes[-1], "signal" if len(outline.axes) == 1 else "image"
    stays = f"Does the output stay the same when the {subject}"
    for by in dict.fromkeys([1, last.period or 1]):
        if by < last.side:
            period = ", one whole period" if by > 1 else ""
            yield Inquiry(
                f"{stays} shifts by {_amount(outline, by)}{period}?", Invariance(_along_the_last(outline, by))
            )
    if subject == "image":
        yield Inquiry(f"{stays} is mirrored?", Invariance(Flip(last.place)))
        if last.side == outline.axes[-2].side:
            yield Inquiry(f"{stays} turns by 90 degrees?", Invariance(Rot90(**_on(outline.axes[-2:]))))


def _shifts(outline: Outline) -> Iterator[Inquiry]:
    """By the least step and by the period in the interior, so that one cause shows at a time; then up to the border."""
    last, rims = outline.axes[-1], [axis.rim for axis in outline.axes]
    periods = [axis.period or axis.step for axis in outline.axes]
    follows, border = "Does the output follow a shift by", "ends" if outline.kind is Kind.SIGNAL else "border"
    has_interior = None not in rims and any(rims)
    away, sides = (f", away from the {border}", _with_an_interior(outline)) if has_interior else ("", None)
    region: dict[str, Any] = {}
    if has_interior:
        region = {"interior": True} if outline.is_traced else {"margin": max(filter(None, rims))}
    if periods[-1] > last.step:
        claim = _following(outline, _along_the_last(outline, last.step), **region)
        yield Inquiry(f"{follows} {_amount(outline, last.step)}{away}?", claim, sides)
    whole = Shift(*periods, **_on(outline.axes))
    amount = _amount(outline, periods[0]) if len(set(periods)) == 1 else str(tuple(periods))
    if periods[-1] > last.step:
        amount += ", one whole period"
    sides = sides or tuple(
        axis.side + 2 * by if axis.side < 2 * by else axis.side for axis, by in zip(outline.axes, periods, strict=True)
    )
    yield Inquiry(f"{follows} {amount}{away}?", _following(outline, whole, **region), sides)
    if has_interior:
        fits = all(2 * by <= axis.side for axis, by in zip(outline.axes, periods, strict=True))
        question = f"Does it follow that shift right up to the {border}?"
        yield Inquiry(question, _following(outline, whole), None if fits else sides)


def _turns(outline: Outline) -> Iterator[Inquiry]:
    last, flipped = outline.axes[-1], "reversed" if outline.kind is Kind.SIGNAL else "mirrored"
    yield Inquiry(f"Does a {flipped} input give the same output, {flipped}?", Equivariance(Flip(last.place)))
    if len(outline.axes) > 1 and (last.side, last.step) == (outline.axes[-2].side, outline.axes[-2].step):
        turn = Rot90(**_on(outline.axes[-2:]))
        yield Inquiry("Does an input that is turned by 90 degrees give the same output, turned?", Equivariance(turn))


def _time_axes(outline: Outline) -> list[AxisOutline]:
    """Those that were given a sample rate, or along which a model reads only the past, unlike along others."""
    reads_ahead = any(axis.latency != 0 for axis in outline.axes)
    return [
        axis
        for axis in outline.axes
        if axis.sample_rate or (reads_ahead and axis.latency == 0 and (axis.field or math.inf) > axis.step)
    ]


def _causality(outline: Outline, axis: AxisOutline) -> Iterator[Inquiry]:
    along = f" along axis {axis.place}" if len(outline.axes) > 1 else ""
    claim = Causal(axis.place, sample_rate=axis.sample_rate)
    yield Inquiry(f"Is it causal{along}: does each output read nothing after its own frame?", claim)
    if axis.latency and 2 * axis.latency < axis.side:
        wait = samples_text(axis.latency, axis.sample_rate, ndim=len(outline.axes))
        yield Inquiry(f"Is it causal{along} if it may wait for {wait}?", claim.but(latency=axis.latency))


def _with_an_interior(outline: Outline) -> tuple[int, ...]:
    """Sides that leave some periods of outputs clear of the boundary. They grow by whole periods, as models demand."""

    def side(axis: AxisOutline) -> int:
        period = axis.period or axis.step
        needed = max(axis.field or 0, math.ceil(2 * (axis.rim or 0) * (axis.stride or axis.step))) + 3 * period + 1
        return axis.side + period * max(math.ceil((needed - axis.side) / period), 0)

    return tuple(map(side, outline.axes))


def _following(outline: Outline, shift: Symmetry, **region: Any) -> Equivariance:
    """A function is told its stride, which the sizes of its outputs may not show."""
    strides = [axis.stride for axis in outline.axes if axis.stride is not None]
    is_told = not outline.is_traced and len(strides) == len(outline.axes) and set(strides) != {1}
    return Equivariance(shift, **region, stride=strides if is_told else None)


def _along_the_last(outline: Outline, by: int) -> Shift:
    return Shift(*[0] * (len(outline.axes) - 1), by, **_on(outline.axes))


def _on(axes: Sequence[AxisOutline]) -> dict[str, Any]:
    """The keyword that moves a symmetry onto these axes, unless they are the trailing ones."""
    places = tuple(axis.place for axis in axes)
    return {} if places == tuple(range(-len(places), 0)) else {"axes": places}


def _amount(outline: Outline, count: int) -> str:
    return samples_text(count, outline.axes[-1].sample_rate, ndim=len(outline.axes))
