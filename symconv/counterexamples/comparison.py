"""Compares the two outputs of a trial, up to rounding."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from symconv.counterexamples.alignment import Alignment, channel_rows, from_channel_rows, mixed
from symconv.counterexamples.matching import best_permutation

_SHARE_OF_DIGITS = 0.6


@cache
def epsilon(dtype: np.dtype) -> float:
    """The rounding of one operation; nothing is taken to be finer than float64."""
    return max(float(np.finfo(dtype).eps), 2.0**-52) if dtype.kind in "fc" else 2.0**-52


def largest(*arrays: np.ndarray) -> float:
    """The largest finite magnitude."""
    sizes = [np.abs(as_inexact(array)) for array in arrays]
    peak = max(float(size.max(initial=0)) for size in sizes)
    if math.isfinite(peak) and not any(np.isnan(size.max(initial=0)) for size in sizes):
        return peak
    return max(float(size.max(initial=0, where=np.isfinite(size))) for size in sizes)


def tolerance(eps: float, scale: float) -> float:
    """The one rule: floats are equal if they agree in 60% of the digits of the largest input or output value."""
    return eps**_SHARE_OF_DIGITS * scale


def as_inexact(array: np.ndarray) -> np.ndarray:
    return array if array.dtype.kind in "fc" and array.itemsize > 2 else array.astype(float)


def differences(actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """``actual - expected``; zero where both are NaN or the same infinity, and infinite where only one is."""
    difference = np.asarray(as_inexact(actual) - as_inexact(expected))
    if actual.dtype.kind in "iu" and expected.dtype.kind in "iu":
        return np.where((difference == 0) & (actual != expected), 1, difference)  # past 2**53
    if not np.isfinite(difference).all():
        same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
        difference = np.where(same, 0, np.where(np.isfinite(difference), difference, np.inf))
    return difference


@dataclass(frozen=True, eq=False)
class Mismatch:
    """Two outputs that break the claim. ``fields`` holds the differences under each shift that the claim allows."""

    output: np.ndarray
    moved_output: np.ndarray
    expected_output: np.ndarray
    alignment: Alignment
    fields: tuple[np.ndarray, ...]
    eps: float
    scale: float
    permutation: np.ndarray | None = None

    @cached_property
    def gap(self) -> float:
        return min((float(np.abs(field).max()) for field in self.fields), default=math.inf)

    @property
    def clarity(self) -> float:
        """The gap as a share of the values."""
        return self.gap / self.scale if self.scale else math.inf

    @property
    def position(self) -> tuple[int, ...] | None:
        if not self.fields:
            return None
        return tuple(map(int, np.unravel_index(np.abs(self.fields[0]).argmax(), self.fields[0].shape)))


def compare(
    outputs: tuple[np.ndarray, np.ndarray],
    alignment: Alignment,
    channels: np.ndarray | str | None,
    eps: float,
    input_size: Callable[[], float] = float,
    *,
    at_least: float = 0,
) -> Mismatch | None:
    """How the outputs break the claim, if they do, by more than rounding and ``at_least``.

    ``input_size`` gives what the input adds to the size of the values.
    """
    output, actual = outputs
    if not alignment.shapes_agree:
        return Mismatch(output, actual, alignment.turned(output), alignment, (), eps, 0)
    acted_on = mixed(output, channels, alignment.spatial, "channels") if isinstance(channels, np.ndarray) else output
    found, scale = [], None
    for shift, mask in zip(alignment.shifts, alignment.masks, strict=True):
        expected, permutation = alignment.carried(acted_on, shift), None
        unequal = actual != expected
        if not (unequal if mask is None else unequal & mask).any():
            return None
        exact = actual.dtype.kind in "biu" and expected.dtype.kind in "biu"
        scale = max(largest(*outputs), 0 if exact else input_size()) if scale is None else scale
        allowed = max(0 if exact else tolerance(eps, scale), at_least)
        field = _masked(differences(actual, expected), mask)
        if isinstance(channels, str) and np.abs(field).max() > allowed:
            permutation = _pair_channels(actual, expected, mask, alignment.spatial, allowed)
            rows = channel_rows(expected, alignment.spatial)[permutation]
            expected = from_channel_rows(rows, expected.shape, alignment.spatial)
            field = _masked(differences(actual, expected), mask)
        if np.abs(field).max() <= allowed:
            return None
        found.append((expected, field, permutation))
    expected, _, permutation = found[0]
    return Mismatch(output, actual, expected, alignment, tuple(f for _, f, _ in found), eps, scale or 0, permutation)


def _masked(field: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    return field if mask is None else np.where(mask, field, 0)


def _pair_channels(
    actual: np.ndarray, expected: np.ndarray, mask: np.ndarray | None, spatial: tuple[int, ...], allowed: float
) -> np.ndarray:
    ours, theirs = (channel_rows(_masked(array, mask), spatial) for array in (actual, expected))
    # A weighted mean differs by no more than the widest gap, so it rules out most pairs at once.
    shares = np.random.default_rng(0).dirichlet(np.ones(ours.shape[1]))
    our_means, their_means = (
        np.nan_to_num(rows.real.astype(float), posinf=0, neginf=0) @ shares for rows in (ours, theirs)
    )
    slack = 2 * allowed + 1e-9 * largest(ours, theirs)

    def partners_of(channel: int) -> list[int]:
        near = np.flatnonzero(np.abs(their_means - our_means[channel]) <= slack)
        gaps = np.abs(differences(np.broadcast_to(ours[channel], (len(near), ours.shape[1])), theirs[near]))
        return near[gaps.max(1, initial=0) <= allowed].tolist()

    return best_permutation(len(ours), partners_of)
