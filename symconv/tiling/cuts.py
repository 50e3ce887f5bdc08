"""Where the tiles lie along one axis. Each is computed when asked for, so a plan does not grow with the image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from symconv.graph.nodes import Layout


@dataclass(frozen=True)
class Cut:
    """An axis of ``side`` pixels and ``outputs`` outputs, cut into cores of ``tile`` pixels.

    A tile reads at least ``before`` and ``after`` pixels around its core. What it reads starts on a multiple of
    ``grain``, which divides ``tile``, and ends on such a multiple before the image's end. All tiles read equally
    many pixels, so that few sizes need tracing; with ``tight_ends`` the first and the last read only what they need.
    """

    side: int
    outputs: int
    stride: Fraction
    tile: int
    grain: int = 1
    before: int = 0
    after: int = 0
    tight_ends: bool = True

    @classmethod
    def whole(cls, side: int, outputs: int) -> "Cut":
        """An axis that is not cut."""
        return cls(side, outputs, Fraction(side, outputs), side)

    @cached_property
    def count(self) -> int:
        return math.ceil(min(Fraction(self.side), self.outputs * self.stride) / self.tile)

    @cached_property
    def _lead(self) -> int:
        return round_up(self.before, self.grain)

    @cached_property
    def _trail(self) -> int:
        return self.after + (self.side - self.after) % self.grain

    @cached_property
    def _window(self) -> int:
        return min(self.side, self._lead + self.tile + self._trail)

    def core(self, number: int) -> slice:
        return slice(number * self.tile, self.side if number == self.count - 1 else (number + 1) * self.tile)

    def read(self, number: int) -> slice:
        """The input pixels that the tile is given."""
        start, last = max(0, number * self.tile - self._lead), number == self.count - 1
        if self.tight_ends and (last or number == 0):
            return slice(start, self.side if last else min(self.side, self.tile + self._trail))
        start = min(start, self.side - self._window)
        return slice(start, self.side if last else start + self._window)

    def write(self, number: int) -> slice:
        """The outputs that the tile supplies."""
        step = self.tile // self.stride
        return slice(number * step, self.outputs if number == self.count - 1 else (number + 1) * step)

    def keep(self, number: int) -> slice:
        """Where those outputs lie in the tile's own output."""
        write, offset = self.write(number), self.read(number).start // self.stride
        return slice(write.start - offset, write.stop - offset)

    def sizes(self) -> set[int]:
        """How many pixels the tiles read."""
        return {read.stop - read.start for read in map(self.read, self.extremes())}

    def extremes(self) -> list[int]:
        """The first and last of each run of tiles that differ only in where they lie, or only in what they keep."""
        turns = (0, 1, self._lead // self.tile, (self.side - self._window + self._lead) // self.tile, self.count - 1)
        return sorted({number for turn in turns for number in (turn - 1, turn, turn + 1) if 0 <= number < self.count})


def index_of(layout: Layout, runs: Sequence[slice]) -> tuple[slice, ...]:
    """The index into a user's array that takes ``runs`` along the spatial axes, and all of the others."""
    spatial = dict(zip(layout.axes, runs, strict=True))
    return tuple(spatial.get(axis, slice(0, size)) for axis, size in enumerate(layout.shape))


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple
