"""Numbers for the symbols in shapes, sizes and offsets, and for the offsets of "every shift"."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence

import sympy as sp

from symconv import limits
from symconv.arguments import Whole
from symconv.counterexamples.generate.weights import allowed_values
from symconv.errors import SymconvError

Pools = dict[sp.Symbol, tuple[int, ...]]  # the values that each symbol may take, the simplest first

_OFFSETS = (1, 0, -1, 2, 0, 3, -2, 4, -3, 5, 8, 6, 16, 32)
OFFSET_COUNT = len(_OFFSETS) + 2
_SYMBOLIC_SIDE = 5  # the least value of a symbol in the shape that the search starts from


def symbols_in(amounts: Iterable[Whole]) -> set[sp.Symbol]:
    return {symbol for amount in amounts if not isinstance(amount, int) for symbol in amount.free_symbols}


def size_pools(in_shape: set[sp.Symbol], in_model: frozenset[sp.Symbol]) -> Pools:
    pools = {}
    for symbol in sorted(in_shape | in_model, key=str):
        first, count = (_SYMBOLIC_SIDE, 16) if symbol in in_shape else (1, 5)
        pools[symbol] = tuple(sorted(_small_values(symbol, least=0), key=lambda value: (value < first, value))[:count])
    return pools


def offset_pools(symbols: set[sp.Symbol]) -> Pools:
    return {symbol: _small_values(symbol, least=-16) for symbol in sorted(symbols, key=str)}


def _small_values(symbol: sp.Symbol, least: int) -> tuple[int, ...]:
    values = tuple(value for value in allowed_values(symbol) if isinstance(value, int) and least <= value <= 16)
    if not values:
        raise SymconvError(f"no small whole number meets the assumptions on {symbol}; give it a value.")
    return values


def evaluated(amounts: Sequence[Whole], values: Mapping[sp.Symbol, int]) -> tuple[int, ...]:
    return tuple(amount if isinstance(amount, int) else int(amount.subs(values)) for amount in amounts)


def are_affordable(offsets: Sequence[Whole], values: Mapping[sp.Symbol, int]) -> bool:
    """Whether symbolic offsets come out small enough for a frame. Floats estimate them, as k**k**k has no end."""
    floats = {symbol: sp.Float(value) for symbol, value in values.items()}
    spans = (2 * abs(sp.N(by.xreplace(floats))) + 1 for by in offsets if not isinstance(by, int))
    pixels = math.prod(spans, start=sp.S.One)
    return bool(pixels.is_finite and pixels <= limits.SEARCH_SHIFT)


def free_offsets(picks: Sequence[int], sides: Sequence[int | None], turn: int) -> list[int]:
    """Offsets for "every shift". The simplest picks give one pixel along one axis, the last axis first."""
    if not any(picks):
        return [int(axis == (-1 - turn) % len(picks)) for axis in range(len(picks))]
    offsets = [_offset(pick + 5 * turn, side) for pick, side in zip(picks, sides, strict=True)]
    return offsets if any(offsets) else [*offsets[:-1], 1]


def _offset(pick: int, side: int | None) -> int:
    """A small offset, a usual period, or one that goes half or nearly all the way across a given ``side``."""
    options = (*_OFFSETS, (side or 14) // 2, (side or 1) - 1)
    return int(math.fmod(options[pick % len(options)], side or 64))
