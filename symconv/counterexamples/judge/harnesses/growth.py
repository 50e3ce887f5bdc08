"""Finds a function's strides, and the time axis of its output, from how that output grows with the input."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from itertools import pairwise

from symconv.counterexamples.judge.alignment import NothingToCompare
from symconv.counterexamples.judge.arrays import Shape
from symconv.counterexamples.judge.harnesses.harness import TimeAxis
from symconv.errors import SymconvError

LARGEST_PROBE = 2**22  # values in an input that is run only for the shape of its output
_LONGEST_PERIOD, _LONGEST_HOP = 64, 2**13


class Growth:
    """An input of ``shape`` that grows along ``axes``. ``output_shape_at`` gives ``None`` for one that is refused."""

    def __init__(self, output_shape_at: Callable[[Shape], Shape | None], shape: Shape, axes: tuple[int, ...]) -> None:
        self._output_shape_at, self._shape, self._axes = cache(output_shape_at), shape, axes

    def _grown(self, by: int) -> Shape | None:
        larger = tuple(n + by if axis in self._axes else n for axis, n in enumerate(self._shape))
        is_affordable = math.prod(larger) <= max(LARGEST_PROBE, 8 * math.prod(self._shape))
        return self._output_shape_at(larger) if is_affordable else None

    def _gain(self, along: int, begin: int, end: int) -> int | None:
        """What the output's axis ``along`` gains while the input's growth goes from ``begin`` to ``end``."""
        first = self._grown(begin)
        last = first and self._grown(end)
        return last[along] - first[along] if first and last and len(first) == len(last) > along else None

    def slope(self, along: int) -> Fraction | None:
        """A short stride: the input's pixels for each pixel of the output's axis ``along``."""
        for period in range(1, _LONGEST_PERIOD + 1):
            if (step := self._gain(along, 0, period)) and step > 0:
                # The same gain at every phase, which tells a hop of 31 from 32, and
                # over enough periods to tell a zoom of 0.98 from 1.
                checks = [(begin, 1) for begin in range(1, max(period, 3) + 1)]
                checks += [(0, n) for n in (2, 3, 7, 64 // period + 8)]
                if all(self._gain(along, begin, begin + n * period) in (None, n * step) for begin, n in checks):
                    return Fraction(period, step)
        return None

    def _hop(self, along: int) -> Fraction | None:
        """A long stride, as the distance between the lengths at which the output gains a frame."""

        def frames(by: int) -> int:
            return -1 if (gain := self._gain(along, 0, by)) is None else gain

        jumps, steps = [0], [2**power for power in range(_LONGEST_HOP.bit_length())]
        for _ in range(3):
            start, count = jumps[-1], frames(jumps[-1])
            far = next((step for step in steps if frames(start + step) != count), 0)
            if not far or frames(start + far) < count:
                return None
            jumps.append(bisect_right(range(start + far), count, start, key=frames))
        hop, gain = jumps[2] - jumps[1], frames(jumps[2]) - frames(jumps[1])
        is_steady = jumps[3] - jumps[2] == hop and self._gain(along, jumps[1], jumps[1] + 8 * hop) == 8 * gain
        return Fraction(hop, gain) if is_steady and gain > 0 else None

    def _by_multiples(self, along: int, side: int) -> Fraction | None:
        """For a model that takes whole blocks only."""
        gain, *others = {self._gain(along, *ends) for ends in pairwise(range(0, 4 * side, side))}
        return Fraction(side, gain) if gain and gain > 0 and not others else None

    def time_axis(self, output_shape: Shape) -> TimeAxis:
        """For an input that grows along time alone, and gives ``output_shape`` as it is."""
        (axis,), takes_others = self._axes, False
        side = self._shape[axis]
        for by in (side, 64, 2048):
            if (larger := self._grown(by)) is None or len(larger) != len(output_shape):
                continue
            takes_others = True
            if growing := [along for along, count in enumerate(larger) if count != output_shape[along]]:
                if growing[1:]:
                    raise NothingToCompare("several axes of the output grow with time")
                (along,) = growing
                return TimeAxis(along, self.slope(along) or self._hop(along) or self._by_multiples(along, side))
        if takes_others or not output_shape:
            raise SymconvError(
                f"Causal needs an output with a time axis, but the model's, of shape {output_shape}, does not grow "
                f"with axis {axis} of the input. Give the part of the model before time goes, or name another axis "
                "with axis=."
            )
        # The model takes this length alone, so only the sides can tell.
        alike = [along for along, count in enumerate(output_shape) if count == side]
        if len(alike) != 1 and len(output_shape) != len(self._shape):
            raise NothingToCompare("the output's time axis cannot be told, since the model takes no other length")
        along = alike[0] if len(alike) == 1 else axis
        ratio = Fraction(side, output_shape[along] or 1)
        return TimeAxis(along, ratio if 1 in ratio.as_integer_ratio() else None)
