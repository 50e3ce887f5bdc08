"""Exact values in a normal form: polynomials with rational coefficients in atoms, which stand for everything else.

Equal terms have equal values. The converse is not needed. SymPy's own expressions are too slow for whole images.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from fractions import Fraction
from functools import cached_property, reduce
from itertools import chain, product, starmap
from numbers import Rational
from operator import add, attrgetter, mul
from typing import TypeAlias

import numpy as np
import sympy as sp
from sympy.core.function import Application
from sympy.core.relational import Relational

Monomial: TypeAlias = tuple[int, ...]  # the numbers of its atoms, in order

#: What depends on the values of its arguments alone, unlike a sum over an index or a derivative.
_OPERATIONS = (sp.Add, sp.Mul, sp.Pow, Application, Relational, sp.Tuple)
# Repeated squares double the degree and the digits each time.
_MOST_DEGREE = 64
_MOST_BITS = 4096
_LARGEST_ARGUMENT = 1000  # SymPy would work out any power or factorial


class Intractable(Exception):
    """The terms grow too large, or hold something that does not add and multiply like a number."""


def defined(function: Callable[..., sp.Basic], *arguments: sp.Basic) -> sp.Basic:
    """What SymPy makes of a call, unless it has no finite value."""
    try:
        value = sp.sympify(function(*arguments))
    except (ArithmeticError, TypeError, ValueError) as error:
        raise Intractable from error
    if value.has(sp.nan, sp.zoo, sp.oo, -sp.oo):
        raise Intractable
    return value


class Terms:
    """Makes terms that can be compared with each other, and gives up after ``budget`` operations on coefficients."""

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._numbers: dict[Hashable, int] = {}
        self._maxima: dict[Term, frozenset[Term]] = {}

    def spend(self, work: int) -> None:
        self._budget -= work
        if self._budget < 0:
            raise Intractable

    def atom(self, *key: Hashable) -> Term:
        return Term(self, {(self._numbers.setdefault(key, len(self._numbers)),): 1})

    def coerced(self, value: object) -> Term:
        if isinstance(value, Term):
            return value
        if not isinstance(value, Rational) and not (isinstance(value, float) and math.isfinite(value)):
            raise Intractable
        numerator, denominator = map(int, Fraction(value).as_integer_ratio())
        return Term(self, {(): numerator} if numerator else {}, denominator)

    def dot(self, firsts: Iterable[Term], seconds: Iterable[Term]) -> Term:
        """The sum of their products, in one go."""
        pairs = [self._factors(a, b) for a, b in zip(firsts, seconds, strict=True) if a._numerators and b._numerators]
        common = math.lcm(*{small._denominator * large._denominator for small, large in pairs})
        total: dict[Monomial, int] = {}
        self.spend(1 + sum(len(large._numerators) for _, large in pairs))
        for small, large in pairs:
            ((own, factor),) = small._numerators.items()
            factor *= common // (small._denominator * large._denominator)
            for monomial, numerator in large._numerators.items():
                joined = tuple(sorted(own + monomial)) if own else monomial
                total[joined] = total.get(joined, 0) + factor * numerator
        numerators = {monomial: numerator for monomial, numerator in total.items() if numerator}
        digits = max(common, *map(abs, numerators.values()), 0).bit_length()
        if digits > _MOST_BITS or max(map(len, numerators), default=0) > _MOST_DEGREE:
            raise Intractable
        return Term(self, numerators, common)

    def matmul(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """As NumPy's, for two stacks of matrices of terms."""
        stack = np.broadcast_shapes(first.shape[:-2], second.shape[:-2])
        rows, columns = (np.broadcast_to(x, stack + x.shape[-2:]) for x in (first, second.swapaxes(-1, -2)))
        self.spend(rows.size * columns.shape[-2])  # up front, so that giving up is quick
        pairs = (product(rows[place].tolist(), columns[place].tolist()) for place in np.ndindex(stack))
        results = np.fromiter(starmap(self.dot, chain.from_iterable(pairs)), object)
        return results.reshape(*rows.shape[:-1], -1)

    def _factors(self, first: Term, second: Term) -> tuple[Term, Term]:
        """Two with the same product, of which the first has one monomial. Sums are not multiplied out."""
        small, large = first._by_length(second)
        return (small, large) if len(small._numerators) == 1 else (self.atom(sp.Add, small), self.atom(sp.Add, large))

    def largest(self, values: Iterable[object]) -> Term:
        """A maximum of maxima is one maximum, in which order and repeats do not count."""
        terms = [self.coerced(value) for value in values if value != -math.inf]
        members = frozenset().union(*(self._maxima.get(term, [term]) for term in terms))
        self.spend(len(members))
        numbers = sorted((term for term in members if term.constant is not None), key=attrgetter("constant"))
        members = members.difference(numbers[:-1])
        if not members:
            raise Intractable
        if len(members) == 1:
            return next(iter(members))
        result = self.atom(sp.Max, members)
        self._maxima[result] = members
        return result

    def of(self, expression: sp.Basic, values: Mapping[sp.Basic, object]) -> Term:
        """A SymPy expression, with ``values`` for some of its symbols."""
        if expression in values:
            return self.coerced(values[expression])
        if expression.is_Rational:
            return self.coerced(Fraction(expression.p, expression.q))
        if expression.is_Atom:
            return self.atom(defined(sp.sympify, expression))
        if not isinstance(expression, _OPERATIONS):
            raise Intractable
        self.spend(len(expression.args))
        function, arguments = expression.func, [self.of(argument, values) for argument in expression.args]
        if function in (sp.Add, sp.Mul):
            return reduce(add if function is sp.Add else mul, arguments)
        if function is sp.Max:
            return self.largest(arguments)
        numbers = [argument.constant for argument in arguments]
        if all(number is not None and abs(number) <= _LARGEST_ARGUMENT for number in numbers):
            value = defined(function, *map(sp.Rational, numbers))
            return self.of(value, {}) if value.is_Rational else self.atom(value)
        if function is sp.Pow and expression.exp == 2:
            return arguments[0].unsigned() * arguments[0].unsigned()
        if function is sp.Abs or (function is sp.Pow and expression.exp.is_even):
            arguments[0] = arguments[0].unsigned()
        return self.atom(function, *arguments)


def _never_raising(operation: Callable[[Term, object], Term]) -> Callable[[Term, object], Term]:
    """For arithmetic that NumPy calls, whose loops over objects crash on an exception. It spends the budget instead."""

    def guarded(term: Term, other: object) -> Term:
        try:
            term._terms.spend(0)
            return operation(term, other)
        except Intractable:
            term._terms._budget = -1
            return term

    return guarded


class Term:
    """Immutable. It adds and multiplies like a number, so NumPy can compute with arrays of terms.

    Its coefficients are ``numerators`` over one ``denominator``. They are reduced only to be compared, since fractions
    would spend most of their time on that.
    """

    def __init__(self, terms: Terms, numerators: dict[Monomial, int], denominator: int = 1) -> None:
        self._terms, self._numerators, self._denominator = terms, numerators, denominator

    @property
    def constant(self) -> Fraction | None:
        """Its value, if it is a number."""
        return Fraction(self._numerators.get((), 0), self._denominator) if self._numerators.keys() <= {()} else None

    def unsigned(self) -> Term:
        """The same one of the term and its negative for both."""
        return self * -1 if min(self._numerators.items(), default=((), 0))[1] < 0 else self

    def _by_length(self, other: Term) -> tuple[Term, Term]:
        return (self, other) if len(self._numerators) <= len(other._numerators) else (other, self)

    @_never_raising
    def __add__(self, other: object) -> Term:
        small, large = self._by_length(self._terms.coerced(other))
        self._terms.spend(1 + len(small._numerators) + len(large._numerators) // 64)
        common = math.lcm(small._denominator, large._denominator)
        scale = common // large._denominator
        total = dict(large._numerators) if scale == 1 else {m: scale * n for m, n in large._numerators.items()}
        factor = common // small._denominator
        for monomial, numerator in small._numerators.items():
            if summed := total.pop(monomial, 0) + factor * numerator:
                total[monomial] = summed
        return Term(self._terms, total, common)

    @_never_raising
    def __mul__(self, other: object) -> Term:
        return self._terms.dot([self], [self._terms.coerced(other)])

    __radd__, __rmul__ = __add__, __mul__

    @cached_property
    def _reduced(self) -> tuple[frozenset[tuple[Monomial, int]], int]:
        common = math.gcd(self._denominator, *self._numerators.values())
        numerators = frozenset((monomial, numerator // common) for monomial, numerator in self._numerators.items())
        return numerators, self._denominator // common

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Term) and self._reduced == other._reduced

    def __hash__(self) -> int:
        return hash(self._reduced)
