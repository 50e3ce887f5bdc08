"""The geometry of a function that was only run. ``symconv.probing`` finds what it reads; here are the sums."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from symconv.geometry.axes import Axis, centre_offset, measured
from symconv.geometry.offsets import Range
from symconv.geometry.record import Geometry, LayerGeometry
from symconv.graph.reach.record import End, Reach, whole_ends
from symconv.graph.spans import Spans
from symconv.graph.spoiling import in_rows


@dataclass(frozen=True)
class Reads:
    """What some outputs were seen to read along one axis, from an input ``side`` to ``outputs`` positions.

    Those from ``start`` on read at least from ``lows`` to ``highs``, which are infinite where no end was seen. With a
    ``period``, they are one cycle. The very first outputs read as far as ``opening``, through the boundary rule too.
    """

    side: int
    outputs: int
    stride: Fraction | None
    period: int | None
    start: int
    lows: tuple[End, ...]
    highs: tuple[End, ...]
    opening: tuple[End, ...] = ()

    @cached_property
    def reach(self) -> Reach:
        """The same reads, moved towards output 0 by whole inputs. Outputs that were not probed read nothing."""
        stride = self.stride or Fraction(1)
        skipped = self.start % stride.denominator
        back = int((self.start - skipped) * stride)
        lows = (math.inf,) * skipped + tuple(low - back for low in self.lows)
        highs = (-math.inf,) * skipped + tuple(high - back for high in self.highs)
        pixels = stride * len(lows)
        return Reach(pixels, lows, highs, regular=self.period is not None, advance=math.ceil(pixels))

    @cached_property
    def inside(self) -> Axis:
        found = measured(self.reach)
        if self.stride is None:
            return Axis(receptive_field=found.receptive_field, window_span=found.window_span)
        return found

    @cached_property
    def at_the_start(self) -> Axis:
        """The figures of the very first outputs."""
        if self.stride is None or not self.opening:
            return Axis()
        return measured(Reach(self.stride * len(self.opening), self.opening, self.opening, regular=False))

    @property
    def lookahead(self) -> int | None:
        inside = self.inside.lookahead
        return None if inside is None else max(inside, self.at_the_start.lookahead or 0)

    @property
    def latency(self) -> int | None:
        if (inside := self.inside.latency) is None or self.stride is None:
            return None
        return max(min(inside, self.side - math.ceil(self.stride)), self.at_the_start.latency or 0)

    @cached_property
    def offset(self) -> Fraction | None:
        return None if self.stride is None else centre_offset(self.reach)

    @property
    def mirror_offset(self) -> Fraction | None:
        if self.stride is None or self.offset is None or self.period is None:
            return None
        return (self.side - self.stride * self.outputs - 2 * self.offset) / self.stride

    def ends_at(self, positions: np.ndarray) -> np.ndarray:
        """The first and last reads of any outputs. Without a period, each is taken to read as the middle one does."""
        if self.period is not None:
            return self.reach.ends_at(positions)
        middle = len(self.lows) // 2
        moves = np.rint((positions - self.start - middle) * float(self.stride or 0))
        return np.add.outer(np.array([self.lows[middle], self.highs[middle]], float), moves)

    @cached_property
    def overhanging(self) -> Spans:
        """The outputs whose reads pass an end of the input."""
        lows, highs = self.ends_at(np.arange(self.outputs))
        edges = np.flatnonzero(np.diff((lows < 0) | (highs >= self.side), prepend=False, append=False)).tolist()
        return tuple(zip(edges[::2], edges[1::2], strict=True))


class MeasuredGeometry(Geometry):
    """The geometry of a function, from so many ``runs`` on inputs of ``dtype``. It holds nothing of the function."""

    measured = True

    def __init__(
        self,
        shape: tuple[int, ...] | Mapping[str, tuple[int, ...]],
        axes: tuple[int, ...],
        reads: Sequence[Reads],
        sample_rate: tuple[float | None, ...],
        dtype: np.dtype,
        runs: int,
    ) -> None:
        self.shape, self.axes, self.sample_rate, self.dtype, self.runs = shape, axes, sample_rate, dtype, runs
        self._reads = tuple(reads)
        self.input_sides, self.sides = tuple(own.side for own in reads), tuple(own.outputs for own in reads)

    @property
    def inside(self) -> tuple[Axis, ...]:
        return tuple(reads.inside for reads in self._reads)

    @property
    def lookahead(self) -> tuple[int | None, ...]:
        return tuple(reads.lookahead for reads in self._reads)

    @property
    def latency(self) -> tuple[int | None, ...]:
        return tuple(reads.latency for reads in self._reads)

    @property
    def offset(self) -> tuple[Fraction | None, ...]:
        return tuple(reads.offset for reads in self._reads)

    @property
    def upper_bounds(self) -> tuple[str, ...]:
        return ()

    @property
    def lower_bounds(self) -> tuple[str, ...]:
        return "receptive_field", "context", "lookahead", "latency", "window_span"

    @cached_property
    def spoiled(self) -> np.ndarray:
        return in_rows(self.spoiled_runs, self.sides)

    @property
    def spoiled_runs(self) -> tuple[Spans, ...]:
        return tuple(reads.overhanging for reads in self._reads)

    @property
    def mirror_offset_range(self) -> tuple[Range | None, ...]:
        offsets = (reads.mirror_offset for reads in self._reads)
        return tuple(None if offset is None else Range(offset, offset) for offset in offsets)

    @property
    def mirror_sizes(self) -> tuple[None, ...]:
        return (None,) * len(self._reads)

    @property
    def layers(self) -> tuple[LayerGeometry, ...]:
        return ()

    def _ends_read_by(self, position: tuple[int, ...]) -> list[tuple[End, End]]:
        ends = (whole_ends(own.ends_at(np.array([i]))[:, 0]) for own, i in zip(self._reads, position, strict=True))
        return [(first, last) for first, last in ends]
