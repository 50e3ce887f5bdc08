"""Exact arithmetic on whole arrays of expressions in unknown parameters."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

#: Whole numbers that stand for expressions. 0 and 1 stand for themselves, and -h for the negative of what h does.
#: So any operator that only moves entries, pads with zeros or negates can be run on handles as it is.
Handles: TypeAlias = np.ndarray

_BUDGET = 2**26  # terms that one algebra handles: about two seconds
_WIDEST = 32  # terms of a sum that are kept apart; a longer one becomes an atom


class Untied(Exception):
    """The weights cannot be followed back to their parameters, or it would take too long."""


class _Sums(NamedTuple):
    """A row for each expression: the sum of ``factors`` times ``atoms``, which are handles that are no sums."""

    atoms: np.ndarray
    factors: np.ndarray  # floats, with which nothing is computed unless the result is exact


class Algebra:
    """Hands out handles. Sums are kept as such, and any other function of given operands is one atom."""

    def __init__(self) -> None:
        self.count = 2  # of the handles so far
        self._left = _BUDGET
        self._parameters: dict[Hashable, Handles] = {}
        self._sums: list[tuple[int, _Sums]] = []  # each with the handle of its first row
        self._atoms: dict[Hashable, tuple[np.ndarray, Handles]] = {}  # for each function, its operands and values

    def spend(self, terms: int) -> None:
        self._left -= terms
        if self._left < 0:
            raise Untied

    def unknowns(self, *shape: int) -> Handles:
        """Atoms that equal no others."""
        self.spend(size := math.prod(shape))
        self.count += size
        return np.arange(self.count - size, self.count).reshape(shape)

    def parameter(self, key: Hashable, *shape: int) -> Handles:
        """The same unknowns for the same ``key``."""
        if (key, shape) not in self._parameters:
            self._parameters[key, shape] = self.unknowns(*shape)
        return self._parameters[key, shape]

    def numbers(self, values: np.ndarray | float) -> Handles:
        array = np.asarray(values)
        if array.dtype.kind not in "biuf" or not (abs(array.astype(float)) < 2**53).all():
            return self.unknowns(*array.shape)
        factors = array.astype(float).reshape(-1, 1)
        return self._stored(_Sums(np.ones(factors.shape, np.int64), factors)).reshape(array.shape)

    def add(self, *operands: Handles) -> Handles:
        return self.sum(np.stack(self._broadcast(operands), -1), [-1])[..., 0]

    def sum(self, operand: Handles, axes: Sequence[int]) -> Handles:
        """The ``axes`` stay, with one entry."""
        rows, shape = _as_rows(operand, axes)
        atoms, factors = self._terms(rows)
        return self._stored(_Sums(atoms.reshape(len(rows), -1), factors.reshape(len(rows), -1))).reshape(shape)

    def mean(self, operand: Handles, axes: Sequence[int]) -> Handles:
        total = self.sum(operand, axes)
        return self.divide(total, self.numbers(operand.size // total.size))

    def multiply(self, a: Handles, b: Handles) -> Handles:
        a, b = self._broadcast((a, b))
        for own, other in ((a, b), (b, a)):
            if (numbers := self._as_numbers(other)) is not None and (scaled := self._scaled(own, numbers)) is not None:
                return scaled
        codes = np.stack([self.codes(a), self.codes(b)], -1)
        return self._atom("product", np.sort(abs(codes))) * np.sign(codes).prod(-1)

    def divide(self, a: Handles, b: Handles) -> Handles:
        a, b = self._broadcast((a, b))
        numbers = self._as_numbers(b)
        if numbers is not None and _is_power_of_two(numbers).all():
            return self.multiply(a, self.numbers(1 / numbers).reshape(a.shape))
        codes = np.stack([self.codes(a), self.codes(b)], -1)
        return self._atom("quotient", abs(codes)) * np.sign(codes[..., 0]) * np.where(codes[..., 1] < 0, -1, 1)

    def matmul(self, a: Handles, b: Handles) -> Handles:
        """Of stacks of matrices."""
        return self.sum(self.multiply(a[..., None], b[..., None, :, :]), [-2])[..., 0, :]

    def apply(self, function: Hashable, *operands: Handles, commutes: bool = False) -> Handles:
        """Any function of one entry of each operand."""
        codes = np.stack([self.codes(operand) for operand in self._broadcast(operands)], -1)
        return self._atom((function, len(operands)), np.sort(codes) if commutes else codes)

    def pool(self, function: Hashable, operand: Handles, axes: Sequence[int]) -> Handles:
        """Any function of the entries along ``axes`` that ignores their order. The axes stay, with one entry."""
        rows, shape = _as_rows(self.codes(operand), axes)
        return self._atom((function, "of", rows.shape[1]), np.sort(rows)).reshape(shape)

    def codes(self, handles: Handles) -> Handles:
        """Handles of atoms for the same expressions, which are the same wherever the normal forms are."""
        handles = np.asarray(handles)
        if not self._blocks_among(handles):
            return handles
        return self._as_atoms(self._terms(handles)).reshape(handles.shape)

    def _broadcast(self, operands: Sequence[Handles]) -> Sequence[Handles]:
        self.spend(len(operands) * math.prod(np.broadcast_shapes(*map(np.shape, operands))))
        return np.broadcast_arrays(*operands)

    def _blocks_among(self, handles: Handles) -> list[tuple[int, _Sums]]:
        low, high = abs(handles).min(), abs(handles).max()
        return [(first, block) for first, block in self._sums if first <= high and low < first + len(block.atoms)]

    def _terms(self, handles: Handles) -> _Sums:
        flat = handles.ravel()
        numbers, blocks = abs(flat), []
        for first, block in self._blocks_among(flat):
            if (places := np.flatnonzero((numbers >= first) & (numbers < first + len(block.atoms)))).size:
                blocks.append((places, numbers[places] - first, block))
        width = max((block.atoms.shape[1] for _, _, block in blocks), default=1)
        self.spend(len(flat) * width)
        atoms, factors = np.zeros((len(flat), width), np.int64), np.zeros((len(flat), width))
        atoms[:, 0], factors[:, 0] = numbers, 1
        for places, rows, (own_atoms, own_factors) in blocks:
            atoms[places, : own_atoms.shape[1]] = own_atoms[rows]
            factors[places, : own_atoms.shape[1]] = own_factors[rows]
        return _Sums(atoms, factors * np.sign(flat)[:, None])

    def _as_numbers(self, handles: Handles) -> np.ndarray | None:
        """A column of their values, if they depend on no parameter."""
        if self._terms(handles.flat[:1]).atoms.max() > 1:
            return None
        atoms, factors = self._terms(handles)
        return factors[:, :1] if atoms.max() <= 1 and not factors[:, 1:].any() else None

    def _scaled(self, handles: Handles, numbers: np.ndarray) -> Handles | None:
        """``None`` unless every product of factors is exact."""
        atoms, factors = self._terms(handles)
        with np.errstate(all="ignore"):
            products = factors * numbers
            are_short = (factors.astype(np.float32) == factors) & (numbers.astype(np.float32) == numbers)
        is_exact = (are_short | _is_power_of_two(factors) | _is_power_of_two(numbers)) & (
            abs(np.frexp(products)[1]) < 500
        )
        is_zero = (factors == 0) | (numbers == 0)
        if not (is_zero | (is_exact & (products != 0) & np.isfinite(products))).all():
            return None
        return self._stored(_Sums(atoms, products)).reshape(handles.shape)

    def _stored(self, sums: _Sums) -> Handles:
        sums = _normal(sums)
        if sums.atoms.shape[1] > _WIDEST:
            return self._as_atoms(sums)
        self._sums.append((self.count, sums))
        return self.unknowns(len(sums.atoms))

    def _as_atoms(self, sums: _Sums) -> Handles:
        atoms, factors = sums
        signs = np.sign(factors[:, 0]).astype(np.int64)
        unsigned = factors * signs[:, None] + 0.0  # without -0.0, whose bits differ
        is_atom = (unsigned[:, 0] == 1) & ~unsigned[:, 1:].any(1)
        rows = np.stack([atoms, unsigned.view(np.int64)], -1).reshape(len(atoms), -1)
        return signs * np.where(is_atom, atoms[:, 0], self._atom(("sum", atoms.shape[1] > _WIDEST), rows))

    def _atom(self, function: Hashable, operands: np.ndarray) -> Handles:
        """One for each row of ``operands``: the same as for any equal row before, if zeros at its end are left out."""
        rows = operands.reshape(-1, operands.shape[-1])
        seen, handles = self._atoms.get(function, (rows[:0], np.zeros(0, np.int64)))
        width = max(seen.shape[1], rows.shape[1])
        self.spend((len(seen) + len(rows)) * width // 2)
        rows = np.concatenate([np.pad(own, [(0, 0), (0, width - own.shape[1])]) for own in (seen, rows)])
        firsts = _first_equal_rows(rows)
        handles = np.concatenate([handles, self.unknowns(len(rows) - len(seen))])[firsts]
        is_first = firsts == np.arange(len(rows))
        self._atoms[function] = rows[is_first], handles[is_first]
        return handles[len(seen) :].reshape(operands.shape[:-1])


def _as_rows(array: np.ndarray, axes: Sequence[int]) -> tuple[np.ndarray, list[int]]:
    """A row for the entries along ``axes`` at each place along the others, and the shape of those places."""
    along = [axis % array.ndim for axis in axes] if array.ndim else []
    shape = [1 if axis in along else size for axis, size in enumerate(array.shape)]
    return np.moveaxis(array, along, range(-len(along), 0)).reshape(math.prod(shape), -1), shape


def _is_power_of_two(numbers: np.ndarray) -> np.ndarray:
    return abs(np.frexp(numbers)[0]) == 0.5


def _normal(sums: _Sums) -> _Sums:
    """With falling atoms, each once where its factors add up exactly, and the terms of zero last."""
    atoms, factors = _sorted(sums)
    repeats = (atoms[:, 1:] == atoms[:, :-1]) & (atoms[:, 1:] != 0)
    for term in np.flatnonzero(repeats.any(0)).tolist():
        a, b = factors[:, term].copy(), factors[:, term + 1].copy()
        merges = repeats[:, term] & (a + b - a == b) & (a + b - b == a)
        factors[merges, term], factors[merges, term + 1] = 0, (a + b)[merges]
    return _sorted(_Sums(atoms, factors)) if repeats.any() else _Sums(atoms, factors)


def _sorted(sums: _Sums) -> _Sums:
    atoms = np.where(sums.factors == 0, 0, sums.atoms)
    order = np.argsort(-atoms, 1, kind="stable")[:, : max(1, np.count_nonzero(atoms, 1).max())]
    return _Sums(np.take_along_axis(atoms, order, 1), np.take_along_axis(sums.factors, order, 1))


def _first_equal_rows(rows: np.ndarray) -> np.ndarray:
    """For each row, the number of an equal one that is no later. A hash finds it, and a comparison confirms it."""
    words = rows.view(np.uint64)
    multipliers = np.random.default_rng(0).integers(2**63, size=rows.shape[1], dtype=np.uint64) * 2 + 1
    _, firsts, kinds = np.unique((words ^ (words >> 32)) @ multipliers, return_index=True, return_inverse=True)
    return np.where((rows[firsts[kinds]] == rows).all(1), firsts[kinds], np.arange(len(rows)))
