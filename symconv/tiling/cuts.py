"""Where the tiles lie along one axis. Each is computed when asked for, so a plan does not grow with the image."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple


class Scale(NamedTuple):
    """One output along one axis: how many positions it has, and how many input pixels lie between two of them."""

    side: int
    stride: Fraction


class TileSpan(NamedTuple):
    """One tile along one axis: it is given the pixels ``read``, and supplies the outputs that belong to ``core``."""

    read: range
    core: range


@dataclass(frozen=True)
class AxisCut:
    """An axis of ``side`` pixels, cut into ``count`` cores of ``tile`` pixels, of which the last takes what is left.

    A tile reads at least ``before`` and ``after`` pixels around its core. What it reads starts on a multiple of
    ``grain``, which divides ``tile``, and ends on such a multiple before the image's end. All tiles read equally
    many pixels, so that few sizes need tracing; with ``tight_ends`` the first and the last read only what they need.
    """

    side: int
    tile: int
    count: int = 1
    grain: int = 1
    before: int = 0
    after: int = 0
    tight_ends: bool = True

    @cached_property
    def _lead(self) -> int:
        return round_up(self.before, self.grain)

    @cached_property
    def _trail(self) -> int:
        return self.after + (self.side - self.after) % self.grain

    @cached_property
    def _full_size(self) -> int:
        return min(self.side, self._lead + self.tile + self._trail)

    @cached_property
    def window(self) -> int:
        """The most pixels that a tile reads."""
        return max(len(self.part(number).read) for number in self.extremes())

    @property
    def pixels_read(self) -> int:
        """By all tiles together."""
        alike = {self.count // 2: self.count - 2} | {0: 1, self.count - 1: 1}
        return sum(count * len(self.part(number).read) for number, count in alike.items())

    def part(self, number: int) -> TileSpan:
        start, is_last = max(0, number * self.tile - self._lead), number == self.count - 1
        core = range(number * self.tile, self.side if is_last else (number + 1) * self.tile)
        if self.tight_ends and (is_last or number == 0):
            return TileSpan(range(start, self.side if is_last else min(self.side, self.tile + self._trail)), core)
        start = min(start, self.side - self._full_size)
        return TileSpan(range(start, self.side if is_last else start + self._full_size), core)

    def across_a_seam(self) -> TileSpan:
        """One more part of a tile's size. It lies across the seam in the middle, if there is room for that."""
        seam = self.count // 2 * self.tile
        start = min(max(0, seam - self.window // 2) // self.grain * self.grain, self.side - self.window)
        read = range(start, start + self.window)
        core = range(start and start + self._lead, read.stop if read.stop == self.side else read.stop - self._trail)
        return TileSpan(read, core) if core and core.start <= seam else self.part(self.count // 2)

    def numbers(self, pixels: range) -> range:
        """The tiles whose cores meet ``pixels``."""
        return range(min(pixels.start // self.tile, self.count - 1), min(-(-pixels.stop // self.tile), self.count))

    def extremes(self) -> list[int]:
        """The first and last of each run of tiles that differ only in where they lie, or only in what they keep."""
        first_clear, last_clear = self._lead // self.tile, (self.side - self._full_size + self._lead) // self.tile
        turns = (0, 1, first_clear, last_clear, self.count - 1)
        return sorted({number for turn in turns for number in (turn - 1, turn, turn + 1) if 0 <= number < self.count})

    def write(self, part: TileSpan, scale: Scale) -> range:
        """The positions of the whole output that ``part`` supplies."""
        stop = scale.side if part.core.stop == self.side else min(scale.side, part.core.stop // scale.stride)
        return range(part.core.start // scale.stride, stop)

    def keep(self, part: TileSpan, scale: Scale) -> range:
        """Where those lie in the tile's own output."""
        return moved(self.write(part, scale), -(part.read.start // scale.stride))


def moved(run: range, step: int) -> range:
    return range(run.start + step, run.stop + step)


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple
