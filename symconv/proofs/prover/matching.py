"""Guesses how a layer permutes its channels, by matching the filters of the two runs."""

import itertools
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import sympy as sp

from symconv.graph.numbers import has_symbols
from symconv.proofs.checker.channels import ChannelMap, Comparison, Permutation, applied, permutation


def match(comparison: Comparison, likely: Sequence[ChannelMap] = ()) -> ChannelMap:
    """A map that ``comparison`` allows, if one is found. Where filters repeat, the ``likely`` ones come first."""
    if not _first_filter_recurs(comparison):
        return None
    for channels in (*likely, None):
        if comparison.allows(channels):
            return channels
    for signs in ((1,), (1, -1)):
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for number, key in enumerate(_keys(comparison, 1, 1)):
            waiting[key].append(number)
        found = []
        for keys in zip(*(_keys(comparison, 0, sign) for sign in signs), strict=True):
            sign, key = next(((sign, key) for sign, key in zip(signs, keys, strict=True) if waiting.get(key)), (0, 0))
            if not sign:
                break
            found.append((waiting[key].popleft(), sign))
        else:
            return permutation(*np.array(found).T)
    return None


def wanted_order(comparison: Comparison, width: int) -> Permutation | None:
    """How the ``width`` channels that some filters read would have to change places for the filters to match."""
    numbers: dict[Hashable, int] = defaultdict(itertools.count(1).__next__)
    moved, plain = (
        np.array([[numbers[tuple(kernel)] for kernel in row] for row in rows.reshape(len(rows), width, -1).tolist()])
        for rows in comparison.values[0]
    )
    filters = match(Comparison([(np.sort(moved), np.sort(plain))]))
    order = match(Comparison([(moved.T, applied(filters, plain).T)]))
    return order if isinstance(order, Permutation) else None


def _first_filter_recurs(comparison: Comparison) -> bool:
    """A quick test that spares a large trained layer the full comparison."""
    moved, plain = comparison.values[0]
    if has_symbols(moved) or has_symbols(plain):
        return True
    return moved.shape == plain.shape and bool((abs(plain[:, :16]) == abs(moved[0, :16])).all(1).any())


def _keys(comparison: Comparison, run: int, sign: int) -> Iterator[Hashable]:
    """For each channel of the moved (0) or plain (1) run, a key that is equal where its rows are."""
    parts = [(pair[run] * sign + 0).astype(np.result_type(*pair), copy=False) for pair in comparison.values]
    parts += [] if comparison.labels is None else [comparison.labels[run].astype(np.int64)]
    return zip(*map(_row_keys, parts), strict=True)


def _row_keys(matrix: np.ndarray) -> list[Hashable]:
    if matrix.dtype == object:
        return [tuple(map(_expanded, row)) for row in matrix]
    data, width = matrix.tobytes(), matrix[:1].nbytes
    return [data[number * width : (number + 1) * width] for number in range(len(matrix))]


def _expanded(entry: object) -> Hashable:
    return sp.expand(entry) if isinstance(entry, sp.Expr) else entry
