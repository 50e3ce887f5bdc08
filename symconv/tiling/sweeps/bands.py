"""Reads and writes many strips at once, for arrays in which each access decodes whole chunks."""

import math
from collections.abc import Callable

import numpy as np

from symconv.rewrites.regions import Box
from symconv.rewrites.steps import with_entry
from symconv.tiling.sweeps.maps import index_in_map


def _covers(outer: Box, inner: Box) -> bool:
    return all(a.start <= b.start and b.stop <= a.stop for a, b in zip(outer, inner, strict=True))


class ReadAhead:
    """Reads a map whose ``axis`` has the length ``side``, about ``pixels`` at a time."""

    def __init__(self, read: Callable[[Box], np.ndarray], axis: int, side: int, pixels: int) -> None:
        self._read, self._axis, self._side, self._pixels = read, axis, side, pixels
        self._band: tuple[Box, np.ndarray] | None = None

    def read(self, box: Box) -> np.ndarray:
        if self._band is None or not _covers(self._band[0], box):
            self._band, rows = None, box[self._axis]
            count = max(len(rows), self._pixels * len(rows) // math.prod(map(len, box)))
            band = with_entry(box, self._axis, range(rows.start, min(rows.start + count, self._side)))
            self._band = band, self._read(band)
        return self._band[1][index_in_map(box, self._band[0])]


class WriteBehind:
    """Writes strips that follow each other along ``axis`` together, in bands of at most ``values``."""

    def __init__(self, write: Callable[[Box, np.ndarray], None], axis: int, values: int) -> None:
        self._write, self._axis, self._values = write, axis, values
        self._box: Box = ()
        self._strips: list[np.ndarray] = []
        self._held = 0

    def write(self, box: Box, strip: np.ndarray) -> None:
        """Call :meth:`flush` before a strip that does not follow the last one."""
        if self._held + strip.size > self._values:
            self.flush()
        start = self._box[self._axis].start if self._strips else box[self._axis].start
        self._box, self._held = with_entry(box, self._axis, range(start, box[self._axis].stop)), self._held + strip.size
        self._strips.append(strip)
        if self._held >= self._values:
            self.flush()

    def flush(self) -> None:
        if strips := self._strips:
            self._strips, self._held = [], 0
            self._write(self._box, np.concatenate(strips, self._axis + 1) if strips[1:] else strips[0])
