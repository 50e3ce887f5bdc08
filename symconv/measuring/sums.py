"""Sums of squares, of which every error is made."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass
class Sums:
    """The squared norms of the gaps and of the expected values that were counted so far."""

    gap: float = 0
    expected: float = 0

    def add(self, gap: float, expected: float) -> None:
        self.gap += gap
        self.expected += expected

    @property
    def error(self) -> float:
        """Infinite if there is a gap where nothing but zeros is expected."""
        return math.sqrt(self.gap / self.expected) if self.expected else math.inf if self.gap else 0.0


def squares_by_position(values: np.ndarray, ndim: int) -> np.ndarray:
    """The sum over all but the last ``ndim`` axes, in float64, where the squares of float32 cannot overflow."""
    real, axes = np.abs(values) if values.dtype.kind == "c" else values, list(range(values.ndim))
    return np.einsum(real, axes, real, axes, axes[values.ndim - ndim :], dtype=float, casting="same_kind")


def squares(values: np.ndarray) -> float:
    """The sum over the finite values. It is quick, and as precise as their dtype."""
    flat = values.ravel("K")
    total = float(np.vdot(flat, flat).real)
    if total and not 1e-30 < total < 1e30:
        return float(squares_by_position(np.where(np.isfinite(flat), flat, 0), 0))
    return total
