"""Compares two outputs, up to the rounding that is allowed."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from symconv.counterexamples.judge.alignment import Alignment
from symconv.counterexamples.judge.arrays import Pair, channel_rows, from_channel_rows, mixed
from symconv.counterexamples.judge.matching import best_permutation

#: How the channels of the output move: by a matrix, by any one permutation, or not at all.
Channels: TypeAlias = np.ndarray | Literal["any"] | None

_SHARE_OF_DIGITS = 0.6


@cache
def epsilon(dtype: np.dtype) -> float:
    """The rounding of one operation; nothing is taken to be finer than float64."""
    return max(float(np.finfo(dtype).eps), 2.0**-52) if dtype.kind in "fc" else 2.0**-52


def largest(*arrays: np.ndarray) -> float:
    """The largest finite magnitude."""
    found = 0.0
    for array in arrays:
        sizes = np.abs(as_inexact(array))
        peak = float(sizes.max(initial=0))
        found = max(found, peak if math.isfinite(peak) else float(sizes.max(initial=0, where=np.isfinite(sizes))))
    return found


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


def widest_gap(first: np.ndarray, second: np.ndarray) -> float:
    """Between two arrays; infinite if their shapes differ."""
    return float(np.abs(differences(first, second)).max(initial=0)) if first.shape == second.shape else math.inf


class Allowance(NamedTuple):
    """The gap that counts as equal: the :func:`tolerance` for ``eps``, but ``at_least`` so much.

    ``input_size`` is what the input adds to the size of the values.
    """

    eps: float
    input_size: float = 0
    at_least: float = 0

    def scale_and_gap(self, output_size: float, actual: np.ndarray, expected: np.ndarray) -> tuple[float, float]:
        if actual.dtype.kind in "biu" and expected.dtype.kind in "biu":
            return output_size, self.at_least
        scale = max(output_size, self.input_size)
        return scale, max(tolerance(self.eps, scale), self.at_least)


@dataclass(frozen=True, eq=False)
class Mismatch:
    """Two outputs that break the claim.

    ``fields`` holds the differences under each shift that the claim allows, and is empty if the shapes differ. ``gap``
    is the widest difference under the best of them, and ``scale`` the size of the values.
    """

    output: np.ndarray
    moved_output: np.ndarray
    expected_output: np.ndarray
    alignment: Alignment
    eps: float
    fields: tuple[np.ndarray, ...] = ()
    gap: float = math.inf
    scale: float = 0
    permutation: np.ndarray | None = None

    @property
    def outputs(self) -> Pair:
        return self.output, self.moved_output

    @property
    def clarity(self) -> float:
        """The gap as a share of the values."""
        return self.gap / self.scale if self.scale else math.inf

    @property
    def position(self) -> tuple[int, ...] | None:
        if not self.fields:
            return None
        return tuple(map(int, np.unravel_index(np.abs(self.fields[0]).argmax(), self.fields[0].shape)))

    def beyond(self, allowance: Allowance) -> Mismatch | None:
        """What is left of it under a wider allowance."""
        if not self.fields:
            return self
        if self.permutation is not None:  # other channels may pair up now
            return compare(self.outputs, self.alignment, "any", allowance)
        scale, allowed = allowance.scale_and_gap(self.scale, self.moved_output, self.expected_output)
        if self.gap <= allowed:
            return None
        return (
            self if (allowance.eps, scale) == (self.eps, self.scale) else replace(self, eps=allowance.eps, scale=scale)
        )


def compare(outputs: Pair, alignment: Alignment, channels: Channels, allowance: Allowance) -> Mismatch | None:
    """How the outputs break the claim, if they do by more than the allowance."""
    output, actual = outputs
    if not alignment.shapes_agree:
        return Mismatch(output, actual, alignment.orientation.of_array(output), alignment, allowance.eps)
    acted_on = mixed(output, channels, alignment.spatial, "channels") if isinstance(channels, np.ndarray) else output
    found = []
    for shift, mask in zip(alignment.shifts, alignment.masks, strict=True):
        expected, permutation = alignment.carried(acted_on, shift), None
        unequal = actual != expected
        if not (unequal if mask is None else unequal & mask).any():
            return None
        scale, allowed = allowance.scale_and_gap(largest(*outputs), actual, expected)
        field = _masked(differences(actual, expected), mask)
        if isinstance(channels, str) and np.abs(field).max() > allowed:
            permutation = _pair_channels(actual, expected, mask, alignment.spatial, allowed)
            rows = channel_rows(expected, alignment.spatial)[permutation]
            expected = from_channel_rows(rows, expected.shape, alignment.spatial)
            field = _masked(differences(actual, expected), mask)
        if (gap := float(np.abs(field).max())) <= allowed:
            return None
        found.append((expected, field, gap, permutation))
    expecteds, fields, gaps, permutations = zip(*found, strict=True)
    return Mismatch(output, actual, expecteds[0], alignment, allowance.eps, fields, min(gaps), scale, permutations[0])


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
