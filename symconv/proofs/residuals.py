"""The difference between the two sides of a claim at one position."""

from typing import Any

import numpy as np
import sympy as sp

from symconv.claims.motions import Edge
from symconv.errors import SymconvError
from symconv.proofs.checker.channels import ChannelMap, Mixing, is_unsigned
from symconv.proofs.checker.conclusion import travel
from symconv.proofs.checker.facts import Fact
from symconv.proofs.checker.goals import End, Goal
from symconv.proofs.checker.offsets import is_whole
from symconv.proofs.checker.replay import derive
from symconv.proofs.expressions import Expansion, Image, Place, input_pixels, output_place
from symconv.proofs.prover.drafts import with_guesses
from symconv.proofs.prover.pairing import in_step


def residual_at(goal: Goal, position: Any) -> sp.Expr:
    moved, plain = goal.moved, goal.plain
    if not plain.infinite and not all(isinstance(shift, int) for shift in goal.shifts):
        raise SymconvError(f"at a given shape, a residual needs numbers as offsets, not {goal.relation.element!r}.")
    channel, place = output_place(moved, position)
    image = _content(goal) if goal.edge is Edge.BLANK else input_pixels(plain.input_layout)
    shown = _moved(goal, image, "input", goal.shifts, goal.input_channels)
    actual = Expansion(moved, shown).pixel(moved.output, channel, place)
    expansion = Expansion(plain, image)

    def output(channel: int, place: Place) -> sp.Expr:
        if any(side is not None and not 0 <= i < side for i, side in zip(place, plain.output.sides, strict=True)):
            raise SymconvError(
                f"position={position!r} has no partner in the other output; pick one where they overlap."
            )
        return expansion.pixel(plain.output, channel, place)

    if not goal.relation.follows:
        return simplified(actual - output(channel, place))
    if (hints := in_step(moved, plain)) is None:
        raise SymconvError("the model is made of other operations at the turned shape; use a square one.")
    fact = derive(goal, with_guesses(goal, hints)).facts[-1]
    discovered = goal.relation.output_channels == "any" and is_unsigned(fact.channels)
    expected = _moved(goal, output, "output", _steps(goal, fact), fact.channels if discovered else goal.output_channels)
    return simplified(actual - expected(channel, place))


def _steps(goal: Goal, fact: Fact) -> Place:
    steps = tuple(travel(goal, axis, along) for axis, along in enumerate(fact.maps))
    if any(step is None or not is_whole(step) for step in steps):
        raise SymconvError(
            f"{goal.relation.element!r} moves the output by ({', '.join(map(str, steps))}) pixels, so no position has "
            "a partner. Use offsets that the stride divides."
        )
    return steps


def _content(goal: Goal) -> Image:
    """An image whose strips that would leave the frame are zero."""
    image, sides = input_pixels(goal.plain.input_layout), goal.plain.input.sides

    def pixel(channel: int, place: Place) -> sp.Expr:
        stays = all(0 <= i < n and 0 <= i + d < n for i, d, n in zip(place, goal.shifts, sides, strict=True))
        return image(channel, place) if stays else sp.S.Zero

    return pixel


def _moved(goal: Goal, image: Image, end: End, shifts: Place, channels: ChannelMap) -> Image:
    """The symmetry applied to the "input" or the "output"."""
    if goal.plain.infinite:
        offsets = [goal.centred_offset(j, end) if goal.turning.turns(j) else -t for j, t in enumerate(shifts)]
        if None in offsets:
            raise SymconvError(f"about the centre of the model's windows, {goal.relation.element!r} leaves the grid.")
        shifts = tuple(-sp.S(offset) for offset in offsets)

    def pixel(channel: int, place: Place) -> sp.Expr:
        partner = goal.partner(end, place, shifts)
        if isinstance(channels, Mixing):
            row = channels.matrix[channel]
            return sp.Add(*(row[k] * image(int(k), partner) for k in np.flatnonzero(row != 0)))
        if channels is None:
            return image(channel, partner)
        return int(channels.signs[channel]) * image(int(channels.source[channel]), partner)

    return pixel


def simplified(difference: sp.Expr) -> sp.Expr:
    """Expanded so that shared terms cancel, but not inside maxima, which SymPy is slow to rebuild."""
    hidden = {atom: sp.Dummy() for atom in difference.atoms(sp.Max, sp.Min)}
    return sp.expand(difference.xreplace(hidden)).xreplace({dummy: atom for atom, dummy in hidden.items()})
