"""Finds the time axis of a function's output, and its stride, from how that output grows with the input."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from symconv.counterexamples.judge.alignment import NothingToCompare
from symconv.counterexamples.judge.arrays import Shape
from symconv.errors import SymconvError

#: The shape of the output once the input has grown by so much along time; ``None`` if the model refuses that.
Growth = Callable[[int], Shape | None]
Slope = Callable[[Growth, int], Fraction | None]

_GROWTHS = (64, 2048)
_LONGEST_HOP = 2**13


class TimeAxis(NamedTuple):
    """The axis of the output ``along`` which time runs, and the input positions for each of its own, if known."""

    along: int
    stride: Fraction | None


def find_time_axis(shape: Shape, axis: int, output_shape: Shape, grown: Growth, slope: Slope) -> TimeAxis:
    """For an input of ``shape`` with time along ``axis``. ``slope`` finds a stride that is short."""
    side, takes_others = shape[axis], False
    for by in (side, *_GROWTHS):
        if (larger := grown(by)) is None or len(larger) != len(output_shape):
            continue
        takes_others = True
        if growing := [along for along, count in enumerate(larger) if count != output_shape[along]]:
            if growing[1:]:
                raise NothingToCompare("several axes of the output grow with time")
            (along,) = growing
            return TimeAxis(along, slope(grown, along) or _hop(grown, along) or _by_multiples(grown, along, side))
    if takes_others or not output_shape:
        raise SymconvError(
            f"Causal needs an output with a time axis, but the model's, of shape {output_shape}, does not grow with "
            f"axis {axis} of the input. Give the part of the model before time goes, or name another axis with axis=."
        )
    # The model takes this length alone, so only the sides can tell.
    alike = [along for along, count in enumerate(output_shape) if count == side]
    if len(alike) != 1 and len(output_shape) != len(shape):
        raise NothingToCompare("the output's time axis cannot be told, since the model takes no other length")
    along = alike[0] if len(alike) == 1 else axis
    ratio = Fraction(side, output_shape[along] or 1)
    return TimeAxis(along, ratio if 1 in ratio.as_integer_ratio() else None)


def _hop(grown: Growth, along: int) -> Fraction | None:
    """A long stride, as the distance between the lengths at which the output gains a frame."""

    def frames(by: int) -> int:
        return -1 if (shape := grown(by)) is None or len(shape) <= along else shape[along]

    jumps = [0]
    for _ in range(3):
        start, count = jumps[-1], frames(jumps[-1])
        far = next((2**power for power in range(_LONGEST_HOP.bit_length()) if frames(start + 2**power) != count), 0)
        if not far or frames(start + far) < count:
            return None
        jumps.append(bisect_right(range(start + far), count, start, key=frames))
    hop, gain = jumps[2] - jumps[1], frames(jumps[2]) - frames(jumps[1])
    is_steady = jumps[3] - jumps[2] == hop and frames(jumps[1] + 8 * hop) == frames(jumps[1]) + 8 * gain
    return Fraction(hop, gain) if is_steady and gain > 0 else None


def _by_multiples(grown: Growth, along: int, side: int) -> Fraction | None:
    """For a model that takes whole blocks only."""
    shapes = [grown(count * side) for count in range(4)]
    frames = [shape[along] for shape in shapes if shape is not None and len(shape) > along]
    gains = {after - before for before, after in pairwise(frames)}
    return Fraction(side, gains.pop()) if len(frames) == 4 and len(gains) == 1 and min(gains) > 0 else None
