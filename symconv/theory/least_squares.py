"""Least squares for blocks of rows that share few unknowns, exactly or in floats."""

from collections import Counter
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from sympy import QQ
from sympy.polys.matrices import DomainMatrix

from symconv import limits
from symconv.theory.sums import as_fractions, gram


class Block(NamedTuple):
    """Some outputs: ``offset + weights[unknowns] @ features`` should be ``targets``."""

    unknowns: np.ndarray
    features: np.ndarray
    offset: np.ndarray
    targets: np.ndarray


def least_squares(blocks: list[Block], count: int, *, exactly: bool) -> tuple[np.ndarray, Any]:
    """The ``count`` weights of least summed squared error, and that error.

    Each block eliminates the unknowns that are its own, so that the cost follows the number of blocks.
    """
    uses = Counter(unknown for block in blocks for unknown in block.unknowns.tolist())
    shared = np.array(sorted(unknown for unknown, number in uses.items() if number > 1), int)
    if exactly:
        # Elimination takes n³ steps on fractions of about n digits.
        work = len(shared) ** 4 + sum(sum(uses[u] == 1 for u in block.unknowns.tolist()) ** 4 for block in blocks)
        size = round(work**0.25)
        limits.refuse_above(limits.EXACT_FIT, size, "the size of the exact fit", "Use .bound, or fewer channels.")
    solve = _solve_exactly if exactly else _solve_in_floats
    dtype = object if exactly else np.result_type(float, *{part.dtype for block in blocks for part in block[1:]})
    # The normal equations of the shared unknowns, with the targets as one more row and column.
    reduced = np.zeros((len(shared) + 1,) * 2, dtype)
    eliminated = []
    for block in blocks:
        products = _products(block, exactly)
        is_own = np.append(~np.isin(block.unknowns, shared), False)
        own, rest = np.flatnonzero(is_own), np.flatnonzero(~is_own)
        places = np.append(np.searchsorted(shared, block.unknowns[rest[:-1]]), len(shared))
        solution = solve(products[np.ix_(own, own)], products[np.ix_(own, rest)])
        reduced[np.ix_(places, places)] += products[np.ix_(rest, rest)] - products[np.ix_(rest, own)] @ solution
        eliminated.append((block.unknowns[own], places, solution))
    weights = np.zeros(count, dtype)
    weights[shared] = solve(reduced[:-1, :-1], reduced[:-1, -1:])[:, 0]
    signed = np.append(-weights[shared], 1)
    for unknowns, places, solution in eliminated:
        weights[unknowns] = solution @ signed[places]
    if exactly:
        return weights, reduced[-1] @ signed
    errors = (block.offset + weights[block.unknowns] @ block.features - block.targets for block in blocks)
    return weights, sum(float(np.vdot(error, error).real) for error in errors)


def _products(block: Block, exactly: bool) -> np.ndarray:
    """The inner products among a block's features and what the offset leaves of its targets."""
    if not exactly:
        rows = np.vstack([block.features, block.targets - block.offset])
        return rows.conj() @ rows.T
    rows = np.vstack([block.features, block.targets, block.offset])
    products = gram(as_fractions(rows) if rows.dtype == object else rows)
    products[-2] -= products[-1]
    products[:, -2] -= products[:, -1]
    return products[:-1, :-1]


def _solve_in_floats(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    # Scaled to a unit diagonal, so that a channel in small units is not mistaken for rounding.
    scale = np.sqrt(np.abs(matrix.diagonal()))[:, None]
    scale[scale == 0] = 1
    return np.linalg.lstsq(matrix / scale / scale.T, right / scale, rcond=1e-14)[0] / scale


def _solve_exactly(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    """A solution of normal equations, which always have one. Unknowns that they leave open are zero."""
    rows = [[QQ(entry.numerator, entry.denominator) for entry in row] for row in np.hstack([matrix, right])]
    echelon, pivots = DomainMatrix(rows, (len(rows), len(rows) + right.shape[1]), QQ).rref()
    solution = np.zeros(right.shape, object)
    for pivot, row in zip(pivots, echelon.to_list(), strict=False):
        solution[pivot] = [Fraction(int(entry.numerator), int(entry.denominator)) for entry in row[len(rows) :]]
    return solution
