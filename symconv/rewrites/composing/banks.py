"""Banks of filters in exact arithmetic."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import sympy as sp

from symconv.graph.weights import Known, Symbolic, Weights, repeated

_FREE_WORK = 20_000  # products in a step that is always taken
_ALL_WORK = 3_000_000  # and in all larger steps of one graph: a few tenths of a second
_MOST_WEIGHTS = 200_000  # of one bank
_COST_OF_SYMBOLS = 300  # a product of SymPy's, in products of whole numbers
_MOST_BITS = 4096  # of a denominator


class Inexact(Exception):
    """A kernel holds something other than rationals and symbols, or would take too long to work out."""


class WorkLeft:
    """The work that is left for one graph."""

    def __init__(self) -> None:
        self._left = _ALL_WORK

    def spend(self, weights: int, products: int, *, symbols: bool = False) -> None:
        work = (products + 10 * weights) * (_COST_OF_SYMBOLS if symbols else 1)
        if weights > _MOST_WEIGHTS or work > max(self._left, _FREE_WORK):
            raise Inexact
        self._left -= work if work > _FREE_WORK else 0


class Bank(NamedTuple):
    """A ``kernel`` of shape (groups, out, in, *size) and a ``bias`` of shape (groups, out), over a ``denominator``.

    They hold Python's whole numbers, or SymPy expressions if there are ``symbols``. ``copies`` of the bank serve
    successive runs of channels, as the images of a batch are served.
    """

    kernel: np.ndarray
    bias: np.ndarray
    denominator: int = 1
    copies: int = 1
    symbols: bool = False

    @classmethod
    def of(cls, kernel: np.ndarray, bias: np.ndarray, copies: int, budget: WorkLeft) -> Bank:
        """From arrays of numbers or expressions, without rounding."""
        budget.spend(kernel.size, 0)
        entries = [_rational(entry) for array in (kernel, bias) for entry in array.ravel().tolist()]
        denominator = math.lcm(*{entry[1] for entry in entries})
        wholes = np.fromiter((top * (denominator // bottom) for top, bottom in entries), object)
        symbols = any(type(top) is not int for top, _ in entries)
        own, other = wholes[: kernel.size].reshape(kernel.shape), wholes[kernel.size :].reshape(bias.shape)
        return cls(own, other, denominator, copies, symbols)

    @classmethod
    def identity(cls, channels: int, ndim: int) -> Bank:
        return cls(np.ones((1,) * (3 + ndim), object), np.zeros((1, 1), object), copies=channels)

    @property
    def size(self) -> tuple[int, ...]:
        return self.kernel.shape[3:]

    def without_repeats(self) -> Bank:
        """Groups that are all alike become copies of one, so that equal maps have equal banks."""
        if (self.kernel != self.kernel[:1]).any() or (self.bias != self.bias[:1]).any():
            return self
        return self._replace(kernel=self.kernel[:1], bias=self.bias[:1], copies=self.copies * len(self.kernel))

    def weights(self, *, learned: bool) -> tuple[Weights, Weights | None]:
        """The kernel and the bias, as a window takes them."""
        groups, out, *rest = self.kernel.shape
        kernel, bias = self.kernel.reshape(groups * out, *rest), self.bias.ravel()
        own, other = (repeated(self._as_weights(array, learned), self.copies) for array in (kernel, bias))
        return own, other if (bias != 0).any() else None

    def _as_weights(self, array: np.ndarray, learned: bool) -> Weights:
        if self.symbols:
            entries = (sp.sympify(entry) / self.denominator for entry in array.flat)
            return Symbolic(np.fromiter(entries, object).reshape(array.shape))
        fractions = (Fraction(entry, self.denominator) for entry in array.flat)
        return Known.of(np.fromiter(fractions, object).reshape(array.shape), learned=learned)


def _rational(entry: object) -> tuple[int | sp.Expr, int]:
    if isinstance(entry, sp.Expr):
        return (int(entry.p), int(entry.q)) if entry.is_Rational else (entry, 1)
    if isinstance(entry, int | Fraction) or (isinstance(entry, float) and math.isfinite(entry)):
        return entry.as_integer_ratio()
    raise Inexact


def _regrouped(bank: Bank, copies: int, groups: int, budget: WorkLeft) -> Bank:
    """The same map in fewer ``copies``, of fewer and larger ``groups`` each."""
    (own, out, width, *size), times = bank.kernel.shape, bank.copies // copies
    merged = own * times // groups
    budget.spend(bank.kernel.size * times * merged, 0)
    parts = np.concatenate([bank.kernel] * times).reshape(groups, merged, out, width, *size)
    kernel = np.zeros((groups, merged, out, merged, width, *size), object)
    for part in range(merged):
        kernel[:, part, :, part] = parts[:, part]
    bias = np.concatenate([bank.bias] * times).reshape(groups, -1)
    return bank._replace(kernel=kernel.reshape(groups, merged * out, merged * width, *size), bias=bias, copies=copies)


def _alike(banks: Sequence[Bank], budget: WorkLeft) -> list[Bank]:
    """With the same copies and groups."""
    copies = math.gcd(*(bank.copies for bank in banks))
    groups = math.gcd(*(len(bank.kernel) * bank.copies // copies for bank in banks))
    return [_regrouped(bank, copies, groups, budget) for bank in banks]


def _tidied(bank: Bank) -> Bank:
    """With symbols multiplied out, so that terms which cancel are zero."""
    if bank.denominator.bit_length() > _MOST_BITS:
        raise Inexact
    if not bank.symbols:
        return bank
    kernel, bias = (np.fromiter(map(sp.expand, x.flat), object).reshape(x.shape) for x in (bank.kernel, bank.bias))
    if any(sp.count_ops(entry) > _COST_OF_SYMBOLS for entry in kernel.flat):
        raise Inexact
    return bank._replace(kernel=kernel, bias=bias)


def chained(first: Bank, second: Bank, steps: Sequence[int], budget: WorkLeft) -> Bank:
    """``second`` after ``first``, where its taps lie ``steps`` of the first one's input apart."""
    first, second = _alike((first, second), budget)
    (groups, out, middle), width = second.kernel.shape[:3], first.kernel.shape[2]
    size = [own + step * (other - 1) for own, step, other in zip(first.size, steps, second.size, strict=True)]
    symbols, products = first.symbols or second.symbols, second.kernel.size * width * math.prod(first.size)
    budget.spend(groups * out * width * math.prod(size), products, symbols=symbols)
    kernel, bias = np.zeros((groups, out, width, *size), object), second.bias * first.denominator
    for channel, *tap in np.ndindex(middle, *second.size):
        factors = second.kernel[:, :, channel, *tap]
        place = (slice(a * step, a * step + own) for a, step, own in zip(tap, steps, first.size, strict=True))
        kernel[:, :, :, *place] += factors.reshape(groups, out, *[1] * (1 + len(size))) * first.kernel[:, None, channel]
        bias += factors * first.bias[:, None, channel]
    return _tidied(Bank(kernel, bias, first.denominator * second.denominator, first.copies, symbols))


def added(banks: Sequence[Bank], starts: Sequence[Sequence[int]], size: Sequence[int], budget: WorkLeft) -> Bank:
    """The sum of banks that lie from their ``starts`` on within a window of ``size``."""
    banks, denominator = _alike(banks, budget), math.lcm(*(bank.denominator for bank in banks))
    shape, symbols = (*banks[0].kernel.shape[:3], *size), any(bank.symbols for bank in banks)
    budget.spend(math.prod(shape), sum(bank.kernel.size for bank in banks), symbols=symbols)
    kernel, bias = np.zeros(shape, object), np.zeros(shape[:2], object)
    for bank, start in zip(banks, starts, strict=True):
        factor = denominator // bank.denominator
        kernel[:, :, :, *(slice(a, a + own) for a, own in zip(start, bank.size, strict=True))] += bank.kernel * factor
        bias += bank.bias * factor
    return _tidied(Bank(kernel, bias, denominator, banks[0].copies, symbols))
