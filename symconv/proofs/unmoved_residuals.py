"""The difference between the two runs at one position, for the relations that move no pixel."""

import math
from functools import partial

import sympy as sp

from symconv.errors import SymconvError
from symconv.graph.spans import intersection
from symconv.proofs.checker.certificates import Zeros
from symconv.proofs.checker.goals import Goal
from symconv.proofs.checker.lags import Timeline
from symconv.proofs.expressions import Expansion, PixelFormula, Place, input_pixels
from symconv.proofs.residuals import by_pixel


def disagreement_formula(goal: Goal) -> PixelFormula:
    """f(x) - other(x)."""
    if goal.moved.output_layout != goal.plain.output_layout:
        raise SymconvError("the outputs of the two models differ in shape, so they have no residual; use check().")
    own, other = map(PixelFormula.of_output, (goal.moved, goal.plain))
    return PixelFormula(
        goal.moved,
        lambda channel, place: by_pixel(own.value(channel, place) - other.value(channel, place)),
        lambda axis: (own.positions(axis)[0], intersection(own.positions(axis)[1], other.positions(axis)[1])),
    )


def leak_formula(goal: Goal) -> PixelFormula:
    """f(x) - f(x with zeros for all that a position may not read)."""
    return PixelFormula(goal.plain, partial(_leak, goal), lambda axis: ((0, goal.plain.output.sides[axis]), ()))


def _leak(goal: Goal, channel: int, place: Place) -> sp.Expr:
    graph, timeline = goal.plain, Timeline(goal, Zeros.READ)
    rows = [graph.input.sides[axis] for axis in timeline.axes[1:]]
    if (
        graph.opaque
        or not timeline.methods
        or None in rows
        or not all(sp.S(place[k]).is_Integer for k in timeline.axes)
    ):
        raise SymconvError("the residual of a leak needs numbers for the position and the sizes; give those.")

    def in_order(coordinates: list[int]) -> int:
        return sum(at * math.prod(rows[number:]) for number, at in enumerate(coordinates))

    strides, pixels = timeline.strides(graph.output), input_pixels(graph.input_layout)
    ends = [math.ceil((int(place[axis]) + 1) * stride) - 1 for axis, stride in zip(timeline.axes, strides, strict=True)]

    def past(channel: int, at: Place) -> sp.Expr:
        is_allowed = in_order([at[axis] for axis in timeline.axes]) <= in_order(ends) + timeline.cut.latency
        return pixels(channel, at) if is_allowed else sp.S.Zero

    whole, alone = (Expansion(graph, image).pixel(graph.output, channel, place) for image in (pixels, past))
    return by_pixel(whole - alone)
