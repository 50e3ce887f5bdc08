"""The difference between the two runs at one position, for the relations that move no pixel."""

import math
from typing import Any

import sympy as sp

from symconv.errors import SymconvError
from symconv.proofs.checker.certificates import Zeros
from symconv.proofs.checker.goals import Goal
from symconv.proofs.checker.lags import Timeline
from symconv.proofs.expressions import Expansion, Place, input_pixels, output_place


def disagreement_at(goal: Goal, position: Any) -> sp.Expr:
    """f(x) - other(x)."""
    if goal.moved.output_layout != goal.plain.output_layout:
        raise SymconvError("the outputs of the two models differ in shape, so they have no residual; use check().")
    own, other = (
        Expansion(graph, input_pixels(graph.input_layout)).pixel(graph.output, *output_place(graph, position))
        for graph in (goal.moved, goal.plain)
    )
    return own - other


def leak_at(goal: Goal, position: Any) -> sp.Expr:
    """f(x) - f(x with zeros for all that this position may not read)."""
    graph, timeline = goal.plain, Timeline(goal, Zeros.READ)
    channel, place = output_place(graph, position)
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
    return whole - alone
