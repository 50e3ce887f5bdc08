"""The difference between the two sides of a claim, pixel by pixel."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import sympy as sp

from symconv.arguments import Whole
from symconv.claims.motions import Edge
from symconv.claims.relations import Region
from symconv.errors import SymconvError
from symconv.graph.spans import Spans, intersection, mapped, merged
from symconv.proofs.checker.channels import ChannelMap, Mixing, is_unsigned
from symconv.proofs.checker.conclusion import travel
from symconv.proofs.checker.facts import Span
from symconv.proofs.checker.goals import End, Goal
from symconv.proofs.checker.offsets import aligned_offset, is_whole
from symconv.proofs.checker.replay import derive
from symconv.proofs.expressions import (
    PIXELS,
    Expansion,
    Image,
    PixelFormula,
    Place,
    input_pixels,
    interior_of,
    may_be_near_an_edge,
)
from symconv.proofs.prover.drafts import with_guesses
from symconv.proofs.prover.pairing import in_step


def residual_formula(goal: Goal) -> PixelFormula:
    residual = _Residual(goal)
    return PixelFormula(goal.moved, residual.value, residual.positions)


class _Residual:
    """The moved output less what the relation expects of it. The output should move by ``_steps``."""

    def __init__(self, goal: Goal) -> None:
        if not goal.plain.infinite and not all(isinstance(shift, int) for shift in goal.shifts):
            raise SymconvError(f"at a given shape, a residual needs numbers as offsets, not {goal.relation.element!r}.")
        self._goal = goal
        self._image = _content(goal) if goal.edge is Edge.BLANK else input_pixels(goal.plain.input_layout)
        self._travels: Place = (0,) * goal.plain.ndim
        self._channels = goal.output_channels
        if goal.relation.follows:
            if (hints := in_step(goal.moved, goal.plain)) is None:
                raise SymconvError("the model is made of other operations at the turned shape; use a square one.")
            inside = replace(goal, relation=replace(goal.relation, region=Region(interior=True)))  # edges play no part
            fact = derive(inside, with_guesses(inside, hints)).facts[-1]
            self._travels = tuple(travel(goal, axis, along) for axis, along in enumerate(fact.maps))
            if any(amount is None for amount in self._travels):
                raise SymconvError("the output has no one stride, so no position has a partner. State it as stride=.")
            if goal.relation.output_channels == "any" and is_unsigned(fact.channels):
                self._channels = fact.channels
        self._steps = tuple(map(_nearest, self._travels))

    def value(self, channel: int, place: Place) -> sp.Expr:
        goal, sides = self._goal, self._goal.plain.output.sides
        expansion = Expansion(goal.plain, self._image)

        def output(channel: int, at: Place) -> sp.Expr:
            if not all(n is None or isinstance(i, sp.Expr) or 0 <= i < n for i, n in zip(at, sides, strict=True)):
                raise SymconvError(f"position={place} has no partner in the other output; pick one where they overlap.")
            return expansion.pixel(goal.plain.output, channel, at)

        shown = _moved(goal, self._image, "input", goal.shifts, goal.input_channels)
        expected = _moved(goal, output, "output", self._steps, self._channels) if goal.relation.follows else output
        return by_pixel(
            Expansion(goal.moved, shown).pixel(goal.moved.output, channel, place) - expected(channel, place)
        )

    def positions(self, axis: int) -> tuple[Span, Spans]:
        goal, side = self._goal, self._goal.moved.output.sides[axis]
        source, sign = goal.turning.source[axis], goal.turning.signs[axis]
        if not goal.relation.follows:
            both = intersection(interior_of(goal.moved, axis), interior_of(goal.plain, axis))
            return (0, side), both if goal.edge is None else ()
        # A roll wraps around in the input where it does in the output, to within a pixel if that moves by a fraction.
        slack = int(goal.edge is Edge.TORUS and self._steps[axis] != self._travels[axis])
        plain_side = goal.plain.output.sides[source]
        partners = intersection(interior_of(goal.plain, source), merged([(slack, plain_side - slack)], plain_side))
        offset = -sign * (aligned_offset(sign, plain_side) - self._steps[axis])
        shared = ((0, side),) if goal.edge is Edge.TORUS else mapped(((0, plain_side),), sign, offset, side)
        return shared[0] if shared else (0, 0), intersection(
            interior_of(goal.moved, axis), mapped(partners, sign, offset, side)
        )


def _nearest(steps: Whole) -> Whole:
    """The whole number of pixels that is nearest; of two, the smaller move."""
    if is_whole(steps):
        return steps
    if not isinstance(steps, Fraction):
        return sp.floor(steps)
    return -((Fraction(1, 2) - abs(steps)) // 1) * (1 if steps > 0 else -1)


def _content(goal: Goal) -> Image:
    """An image whose strips that would leave the frame are zero."""
    image, sides = input_pixels(goal.plain.input_layout), goal.plain.input.sides

    def pixel(channel: int, place: Place) -> sp.Expr:
        stays = all(0 <= i < n and 0 <= i + d < n for i, d, n in zip(place, goal.shifts, sides, strict=True))
        return image(channel, place) if stays else sp.S.Zero

    return pixel


def _moved(goal: Goal, image: Image, end: End, shifts: Place, channels: ChannelMap) -> Image:
    """The symmetry applied to the "input" or the "output". In the interior, no roll wraps around."""
    if goal.plain.infinite:
        offsets = [goal.centred_offset(j, end) if goal.turning.turns(j) else -t for j, t in enumerate(shifts)]
        if None in offsets:
            raise SymconvError(f"about the centre of the model's windows, {goal.relation.element!r} leaves the grid.")
        shifts = tuple(-sp.S(offset) for offset in offsets)
    unwrapped, sides = replace(goal, edge=None), getattr(goal.plain, end).sides

    def pixel(channel: int, place: Place) -> sp.Expr:
        partner = unwrapped.partner(end, place, shifts)
        if goal.edge is Edge.TORUS and not goal.plain.infinite:
            partner = tuple(map(_wrapped, partner, sides))
        if isinstance(channels, Mixing):
            row = channels.matrix[channel]
            return sp.Add(*(row[k] * image(int(k), partner) for k in np.flatnonzero(row != 0)))
        if channels is None:
            return image(channel, partner)
        return int(channels.signs[channel]) * image(int(channels.source[channel]), partner)

    return pixel


def _wrapped(index: Whole, side: Whole) -> Whole:
    if may_be_near_an_edge(index):
        return sp.Mod(index, sp.sympify(side))
    return index if isinstance(index, sp.Expr) else index % side


def by_pixel(difference: sp.Expr) -> sp.Expr:
    """Expanded so that shared terms cancel, with one term for each pixel, or product or function of pixels.

    Maxima and guarded reads are left as they are, since SymPy is slow to rebuild them.
    """
    guarded = filter(may_be_near_an_edge, difference.atoms(sp.Piecewise))
    hidden = {atom: sp.Dummy() for atom in (*difference.atoms(sp.Max, sp.Min), *guarded)}
    shown = {dummy: atom for atom, dummy in hidden.items()}
    factors: dict[sp.Expr, list[sp.Expr]] = {}
    for term in sp.Add.make_args(sp.expand(difference.xreplace(hidden)).xreplace(shown)):
        varying, fixed = sp.sift(sp.Mul.make_args(term), lambda factor: factor.has(PIXELS), binary=True)
        factors.setdefault(sp.Mul(*varying), []).append(sp.Mul(*fixed))
    return sp.Add(*(sp.Add(*own) * pixels for pixels, own in factors.items()))
