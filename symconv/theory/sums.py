"""Exact sums over many floats, at the speed of floating point: each is cut into short integers."""

import math
from fractions import Fraction

import numpy as np

_BITS = 18
_ROWS = 2 ** (53 - 2 * _BITS)  # this many products of two digits add up without rounding

as_fractions = np.frompyfunc(Fraction, 1, 1)


def digits(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fractions ``units`` and short whole ``parts``, so that the floats ``values`` are the sum of their products."""
    units, parts, rest = [], [], values.copy()
    while largest := max(rest.max(initial=0), -rest.min(initial=0)):
        exponent = max(math.frexp(largest)[1] - _BITS, -1074)
        unit = math.ldexp(1, exponent)
        part = np.trunc(rest / unit)
        rest -= part * unit
        units.append(Fraction(unit))
        parts.append(part)
    return np.array(units, object), np.array(parts).reshape(len(units), *values.shape)


def gram(rows: np.ndarray) -> np.ndarray:
    """``rows @ rows.T`` in fractions, for floats or for objects that are exact."""
    if rows.dtype == object:
        return rows @ rows.T
    total = np.zeros((len(rows), len(rows)), object)
    for start in range(0, rows.shape[1], _ROWS):
        units, parts = digits(rows[:, start : start + _ROWS])
        if len(units):
            flat = parts.reshape(-1, parts.shape[-1])
            products = (flat @ flat.T).astype(np.int64).astype(object).reshape(parts.shape[:2] * 2)
            whole = np.array([int(unit / units[-1]) for unit in units], object)
            total += (products * np.multiply.outer(whole, whole)[:, None, :, None]).sum((0, 2)) * units[-1] ** 2
    return total


def group_sums(values: np.ndarray, groups: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """``units`` and ``parts`` whose matrix product is the exact sum of real ``values`` in each of ``count`` groups."""
    if values.dtype == object:
        sums = np.zeros(count, object)
        np.add.at(sums, groups, values)
        return np.ones(1, object), sums[None]
    units, parts = digits(values)
    return units, np.array([np.bincount(groups, part, count) for part in parts]).reshape(len(units), count)


def spread_within(values: np.ndarray, groups: np.ndarray) -> Fraction:
    """The summed squared distance of real ``values`` from the means of their groups."""
    sizes = np.bincount(groups)
    if (sizes < 2).any():
        shared = np.flatnonzero((sizes > 1).take(groups))
        values, groups, sizes = values[shared], (np.cumsum(sizes > 1) - 1)[groups[shared]], sizes[sizes > 1]
    units, parts = group_sums(values, groups, len(sizes))
    spread = Fraction(gram(values[None])[0, 0])
    order = np.argsort(sizes, kind="stable")
    for alike in np.split(order, np.flatnonzero(np.diff(sizes[order])) + 1) if len(order) else ():
        spread -= Fraction(_sum_of_squares(units, parts[:, alike]), int(sizes[alike[0]]))
    return spread


def combined(units: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """``units @ parts`` in fractions."""
    return units @ (parts if parts.dtype == object else parts.astype(np.int64).astype(object))


def _sum_of_squares(units: np.ndarray, parts: np.ndarray) -> Fraction:
    if parts.shape[1] > 4 * len(units):
        return units @ gram(parts) @ units
    sums = combined(units, parts)
    return sums @ sums
