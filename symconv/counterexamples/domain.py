"""The values that a pixel may take."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symconv.errors import SymconvError

# Past 255 and past 65535, yet far enough from overflow that squares and sums stay finite.
_AMPLITUDES = (1, 1, 1, 2, 5, 20, 255, 1000, 100_000)


@dataclass(frozen=True)
class Domain:
    """The numbers of ``dtype`` from ``low`` to ``high``; for complex ones, the bounds hold for each part.

    If it ``is_for_half`` precision, in which sums soon overflow, the values that are drawn stay small.
    """

    dtype: np.dtype
    low: float
    high: float
    is_for_half: bool = False

    @classmethod
    def of(cls, dtype: np.dtype, bounds: tuple[float, float] | None) -> Domain:
        low, high = bounds or (-math.inf, math.inf)
        if dtype.kind in "fc":
            with np.errstate(over="ignore"):
                rounded = np.array([low, high], np.finfo(dtype).dtype)
            outside = [float(rounded[0]) < low, float(rounded[1]) > high]
            low, high = np.where(outside, np.nextafter(rounded, rounded[::-1]), rounded).tolist()
        else:
            least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
            low, high = math.ceil(max(low, least, -(2**53))), math.floor(min(high, most, 2**53))
        if not low < high:
            raise SymconvError(f"bounds={bounds} leave fewer than two values of dtype {dtype}; widen them.")
        return cls(dtype, low, high, dtype == np.float16)

    @cached_property
    def blank(self) -> float:
        """The value of the background: zero, or the bound nearest to it."""
        return min(max(0, self.low), self.high)

    @cached_property
    def room(self) -> float:
        """How far from the background a value may lie."""
        room = max(self.high - self.blank, self.blank - self.low)
        return min(room, 1000) if self.is_for_half else room

    @cached_property
    def amplitudes(self) -> tuple[float, ...]:
        """How far from the background a texture may reach."""
        room = self.room
        amplitudes = [min(amplitude, room) for amplitude in _AMPLITUDES]
        if self.dtype.kind in "iu":
            return (min(room, 255), *amplitudes[2:])  # a filter that truncates would erase ones
        faint = min(room, 1) / 64
        return (*amplitudes, faint, room) if _AMPLITUDES[-1] < room < 1e30 else (*amplitudes, faint)

    def cast(self, values: np.ndarray) -> np.ndarray:
        """The nearest values in the domain."""
        if self.dtype.kind == "c":
            return (self._clipped(values.real) + 1j * self._clipped(values.imag)).astype(self.dtype)
        values = values.real.astype(float, copy=False)
        return self._clipped(values if self.dtype.kind == "f" else np.rint(values)).astype(self.dtype, copy=False)

    def _clipped(self, values: np.ndarray) -> np.ndarray:
        bounded = math.isfinite(self.low) or math.isfinite(self.high)
        return (np.clip(values, self.low, self.high) if bounded else values) + 0.0  # no negative zeros

    def scaled(self, pattern: np.ndarray, amplitude: float) -> np.ndarray:
        """An image from a ``pattern`` of values between -1 and 1, folded to the side that has room for it."""
        if self.dtype.kind != "c" and self.blank in (self.low, self.high):
            pattern = np.abs(pattern) if self.blank == self.low else -np.abs(pattern)
        return self.cast(self.blank + amplitude * pattern)

    def dense(self, shape: tuple[int, ...], seed: int = 0) -> np.ndarray:
        """An ordinary input: uniform noise of the usual amplitude."""
        return self.scaled(np.random.default_rng(seed).random(shape), self.amplitudes[0])
