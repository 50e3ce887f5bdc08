"""The reads of one map along one axis, as one cycle."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from symconv import limits

End: TypeAlias = Any  # an input position as an int, or an infinite float where reads have no end or there are none


class Reach(NamedTuple):
    """The reads along one axis. They repeat, ``pixels`` further on in the input, after ``len(lows)`` positions.

    Position i reads from ``lows[i]`` to ``highs[i]``: from minus infinity behind a scan, and from infinity to minus
    infinity if it reads nothing. Both are empty where the axis has no place in the input, as for a constant.
    ``regular`` is false once the position or the size was read, and ``whole`` is true once the whole axis was.
    """

    pixels: int | Fraction = 1
    lows: tuple[End, ...] = (0,)
    highs: tuple[End, ...] = (0,)
    regular: bool = True
    whole: bool = False
    tabled: bool = False  # whether its cycle is a whole axis, and so does not really repeat
    advance: int = 1  # ``pixels``, or a whole number near it where a table's are a fraction

    @property
    def stride(self) -> Fraction | None:
        return Fraction(self.pixels, len(self.lows)) if self.lows else None

    @property
    def period(self) -> int | None:
        return int(self.pixels) if self.regular else None

    @property
    def reads_to_the_end(self) -> bool:
        return math.inf in self.highs

    @property
    def lag(self) -> End:
        """The most by which a position of the cycle reads past the end of its own frame. It may be negative."""
        p, q = (self.stride or Fraction(1)).as_integer_ratio()
        return max([high - (end * p - 1) // q for end, high in enumerate(self.highs, 1)], default=-math.inf)

    def first(self, position: int) -> End:
        cycle, phase = divmod(position, len(self.lows))
        return self.lows[phase] + cycle * self.advance

    def last(self, position: int) -> End:
        cycle, phase = divmod(position, len(self.highs))
        return self.highs[phase] + cycle * self.advance

    def ends_at(self, positions: np.ndarray) -> np.ndarray:
        """:meth:`first` and :meth:`last` of many positions, as floats of the shape (2, *positions.shape)."""
        cycles, phases = np.divmod(positions, len(self.lows))
        return np.array([self.lows, self.highs], float)[:, phases] + cycles * float(self.advance)

    def reading(self, reads: Sequence[Sequence[int]], pixels: int | Fraction) -> Reach:
        """The reach of a map whose position i reads the positions ``reads[i]`` of this one."""
        lows = tuple([min(map(self.first, taps), default=math.inf) for taps in reads])
        highs = tuple([max(map(self.last, taps), default=-math.inf) for taps in reads])
        return self.with_ends(lows, highs, pixels)

    def with_ends(self, lows: Sequence[End], highs: Sequence[End], pixels: int | Fraction) -> Reach:
        """The reach of a map that reads this one, and whose cycle has these ends."""
        advance = -(-self.advance * pixels // self.pixels)
        return Reach(pixels, tuple(lows), tuple(highs), self.regular, self.whole, self.tabled, advance)

    def run(self, start: int, count: int) -> list[list[End]]:
        """:meth:`first` and :meth:`last` of ``count`` positions in a row."""
        cycle, phase = divmod(start, len(self.lows))
        steps = [self.advance * number for number in range(cycle, cycle + (phase + count - 1) // len(self.lows) + 1)]
        return [
            [end + step for step in steps for end in ends][phase : phase + count] for ends in (self.lows, self.highs)
        ]

    def repeated(self, phases: int) -> Reach:
        """The same reads, written out for a multiple of their cycle."""
        if phases == len(self.lows):
            return self
        check_cycle(phases)
        return self.reading([(i,) for i in range(phases)], self.pixels * (phases // len(self.lows)))


def whole_ends(ends: np.ndarray) -> tuple[End, ...]:
    """Floats as the ends of a ``Reach``."""
    if np.isfinite(ends).all():
        return tuple(ends.astype(np.int64).tolist())
    return tuple(int(end) if math.isfinite(end) else end for end in ends.tolist())


def check_cycle(phases: int) -> None:
    limits.refuse_above(limits.PERIOD, phases, "the number of positions in one period", "Analyse the model in parts.")


@lru_cache(maxsize=2)  # the next axis is often alike
def moved(reach: Reach, positions: int) -> Reach:
    """The reach of the same map, once it lies that many ``positions`` further on."""
    if not reach.lows:
        return reach
    lows, highs = reach.run(-positions, len(reach.lows))
    return reach.with_ends(lows, highs, reach.pixels)
