"""Which positions each position reads along an axis that has a direction.

Attention to the last 6 keys is ``Band(Bound(-5), Bound(0))``. A scan reads all that came before,
``Band(None, Bound(0))``. Attention to its own chunk of 4 and the one before is ``Band(Bound(-4, 4), Bound(3, 4))``.
"""

from __future__ import annotations

import math
from typing import NamedTuple, TypeVar

import numpy as np

from symconv.arguments import Whole

#: One position, which may be a size or a SymPy expression, or an array of them.
Positions = TypeVar("Positions", int, np.ndarray)


class Bound(NamedTuple):
    """One end of a band. It lies ``offset`` past the start of a position's block; blocks start at ``-phase``."""

    offset: Whole
    block: int = 1
    phase: Whole = 0

    def at(self, position: Positions) -> Positions:
        return self.offset + (position if self.block == 1 else position - (position + self.phase) % self.block)

    def first_reaching(self, key: int) -> int:
        """The least position whose bound lies at ``key`` or past it."""
        return -((self.offset - self.phase - key) // self.block) * self.block - self.phase

    def moved(self, position: Whole, key: Whole) -> Bound:
        """The same bound, with positions counted from ``position`` and keys from ``key``."""
        phase = 0 if self.block == 1 else (self.phase + position) % self.block
        return Bound(self.offset + position - key, self.block, phase)

    def mirrored(self) -> Bound:
        """The same bound, with positions and keys negated."""
        return Bound(self.block - 1 - self.offset, self.block, (-self.phase - 1) % self.block)


class Band(NamedTuple):
    """Position i reads the keys from ``first.at(i)`` to ``last.at(i)``. Without a bound, it reads up to that end."""

    first: Bound | None
    last: Bound | None

    @property
    def period(self) -> int:
        """The least step by which positions and keys can move together."""
        return math.lcm(*(bound.block for bound in self if bound))

    @property
    def is_bounded(self) -> bool:
        return None not in self

    def moved(self, position: Whole, key: Whole) -> Band:
        return Band(*(bound and bound.moved(position, key) for bound in self))

    def mirrored(self) -> Band:
        return Band(*(bound and bound.mirrored() for bound in reversed(self)))

    def reads(self, positions: np.ndarray, keys: int) -> tuple[np.ndarray, np.ndarray]:
        """The start and the stop of the run that each position reads among ``keys``. It is empty unless they rise."""
        start = np.zeros_like(positions) if self.first is None else self.first.at(positions)
        stop = np.full_like(positions, keys) if self.last is None else self.last.at(positions) + 1
        return start.clip(0, keys), stop.clip(0, keys)

    def mask(self, side: int, keys: int) -> np.ndarray:
        """Whether each of ``side`` positions reads each key."""
        start, stop = self.reads(np.arange(side)[:, None], keys)
        return (start <= np.arange(keys)) & (np.arange(keys) < stop)

    def readers(self, start: int, stop: int, side: int) -> tuple[int, int]:
        """A run that holds all those of ``side`` positions that read a key within [start, stop)."""
        return (
            0 if self.last is None else self.last.first_reaching(start),
            side if self.first is None else self.first.first_reaching(stop),
        )

    def cut_short(self, side: int, keys: int) -> tuple[tuple[int, int], ...]:
        """The runs of positions that would read more if there were keys beyond the two ends."""
        if self.first is None or self.last is None:
            return ((0, side),)
        return (0, self.first.first_reaching(0)), (self.last.first_reaching(keys), side)


EVERYTHING = Band(None, None)
PAST = Band(None, Bound(0))
FUTURE = Band(Bound(0), None)
