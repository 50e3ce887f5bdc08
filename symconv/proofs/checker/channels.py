"""How the channels of the moved run come from those of the plain one. ``None`` stands for the identity."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple, TypeAlias

import numpy as np
import sympy as sp

from symconv.claims.actions import Matrix
from symconv.graph.numbers import exact
from symconv.graph.weights import Free, Known, Weights, unit_and_copies


class Permutation(NamedTuple):
    """Moved channel c is ``signs[c]`` times plain channel ``source[c]``."""

    source: np.ndarray
    signs: np.ndarray

    def is_valid(self, count: int) -> bool:
        """Whether it takes each of ``count`` channels once, as it is or negated. A guess need not."""
        signs = self.signs.tolist()
        return (
            sorted(self.source.tolist()) == list(range(count))
            and signs.count(1) + signs.count(-1) == len(signs) == count
        )


class Mixing(NamedTuple):
    """Moved channel c is the sum of ``matrix[c, k]`` times plain channel k, in SymPy's numbers."""

    matrix: np.ndarray


ChannelMap: TypeAlias = Permutation | Mixing | None


def permutation(source: np.ndarray, signs: np.ndarray | int = 1) -> Permutation | None:
    """The map, which is ``None`` if it leaves every channel as it is."""
    channels = Permutation(source, np.full(len(source), signs, np.int8))
    return None if (source == np.arange(len(source))).all() and is_unsigned(channels) else channels


def spelled_out(channels: ChannelMap, count: int) -> Permutation:
    """A map that mixes nothing, with arrays for the identity too."""
    assert not isinstance(channels, Mixing)
    return channels or Permutation(np.arange(count), np.ones(count, np.int8))


def is_unsigned(channels: ChannelMap) -> bool:
    """Whether the channels only change places, which no maximum or constant notices."""
    return channels is None or (isinstance(channels, Permutation) and -1 not in channels.signs.tolist())


def stated(matrix: Matrix, copies: int) -> ChannelMap:
    """A user's matrix, for each of ``copies`` images in a batch."""
    array = np.kron(np.eye(copies, dtype=int), np.array(matrix, dtype=object))
    used = array != 0
    if (used.sum(0) == 1).all() and (used.sum(1) == 1).all() and (abs(array[used]) == 1).all():
        return permutation(used.argmax(1), array[used])
    return Mixing(np.frompyfunc(exact, 1, 1)(array))


def first_block(channels: ChannelMap, count: int) -> ChannelMap:
    """What a map does among its first ``count`` channels, if it keeps those apart from the others."""
    if isinstance(channels, Mixing):
        return Mixing(channels.matrix[:count, :count])
    if channels is None or count >= len(channels.source):
        return channels
    return permutation(channels.source[:count], channels.signs[:count])


def in_blocks(channels: ChannelMap, blocks: int) -> ChannelMap:
    """The map that does the same to each of ``blocks`` runs of channels."""
    if channels is None or blocks == 1:
        return channels
    if isinstance(channels, Mixing):
        return Mixing(np.kron(np.eye(blocks, dtype=int), channels.matrix))
    starts = len(channels.source) * np.arange(blocks)[:, None]
    return Permutation((starts + channels.source).ravel(), np.tile(channels.signs, blocks))


def applied(channels: ChannelMap, rows: np.ndarray) -> np.ndarray:
    """What the map makes of a matrix with one row for each plain channel."""
    if isinstance(channels, Mixing):
        return channels.matrix @ rows
    if channels is None:
        return rows
    return rows[channels.source] if is_unsigned(channels) else rows[channels.source] * channels.signs[:, None]


def same_map(a: ChannelMap, b: ChannelMap) -> bool:
    return type(a) is type(b) and all(map(np.array_equal, a or (), b or ()))


class Comparison(NamedTuple):
    """Pairs of matrices (moved, plain) with a row for each channel. A map must take each plain one to the moved one.

    ``labels`` only change places. ``exact`` tells that ``values`` hold the weights themselves and not their codes.
    """

    values: Sequence[tuple[np.ndarray, np.ndarray]]
    labels: tuple[np.ndarray, np.ndarray] | None = None
    exact: bool = False

    def allows(self, channels: ChannelMap) -> bool:
        count = len(self.values[0][0])
        if isinstance(channels, Permutation) and not channels.is_valid(count):
            return False
        if isinstance(channels, Mixing) and not (self.exact and channels.matrix.shape == (count, count)):
            return False
        if self.labels is not None:
            own, other = self.labels
            if isinstance(channels, Mixing) or not np.array_equal(own, other[spelled_out(channels, count).source]):
                return False
        return all(_equal(moved, applied(channels, plain)) for moved, plain in self.values)


def _equal(a: np.ndarray, b: np.ndarray) -> bool:
    if object not in (a.dtype, b.dtype):
        return np.array_equal(a, b)
    # The difference of two infinities or NaNs is not 0, although SymPy calls them equal.
    return all(
        x == y if type(x) is type(y) in (Fraction, sp.Symbol) else sp.expand(x - y) == 0
        for x, y in zip(a.flat, b.flat, strict=True)
    )


def comparable(moved: Weights, plain: Weights, *, exact: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Two arrays whose entries are equal or opposite only where those of the weights are."""
    coded = [unit.unknown if isinstance(unit, Free) else None for unit, _ in map(unit_and_copies, (moved, plain))]
    if coded[0] != coded[1]:
        # Unknowns equal nothing but themselves, whatever a user's symbols are called.
        return np.full(moved.shape, np.nan), np.full(plain.shape, np.nan)
    own, other = moved.codes(), plain.codes()
    if exact or own.dtype.kind != other.dtype.kind:
        return _entries(moved), _entries(plain)
    if coded[0] is not None or own.dtype.kind not in "biu":
        return own, other
    # Narrow and unsigned integers would wrap around when their sign changes.
    wide = object if own.dtype.kind == "u" else np.int64
    return own.astype(wide), other.astype(wide)


def tied(moved: Weights, plain: Weights) -> tuple[np.ndarray, np.ndarray] | None:
    """As :func:`comparable`, but for all values of the parameters from which two trained weights are computed."""
    (own, copies), (other, other_copies) = unit_and_copies(moved), unit_and_copies(plain)
    if not (isinstance(own, Known) and isinstance(other, Known) and own.trained and other.trained):
        return None
    if (codes := own.codes_beside(other)) is None:
        return None
    return np.concatenate(codes[:1] * copies), np.concatenate(codes[1:] * other_copies)


def _entries(weights: Weights) -> np.ndarray:
    entries = [weights.entry(index) for index in np.ndindex(*weights.shape)]
    return np.fromiter(entries, object).reshape(weights.shape)
