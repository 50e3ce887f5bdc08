"""Exact values in a normal form: polynomials with rational coefficients in atoms, which stand for everything else.

Equal terms have equal values. The converse is not needed. SymPy's own expressions are too slow for whole images.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from fractions import Fraction
from functools import cached_property, reduce
from numbers import Rational
from operator import add, attrgetter, mul
from typing import TypeAlias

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
        return Term(self, {(self._numbers.setdefault(key, len(self._numbers)),): Fraction(1)})

    def coerced(self, value: object) -> Term:
        if isinstance(value, Term):
            return value
        if not isinstance(value, Rational) and not (isinstance(value, float) and math.isfinite(value)):
            raise Intractable
        return Term(self, {(): Fraction(value)} if value else {})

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
    """Immutable. It adds and multiplies like a number, so NumPy can compute with arrays of terms."""

    def __init__(self, terms: Terms, coefficients: dict[Monomial, Fraction]) -> None:
        self._terms, self._coefficients = terms, coefficients

    @property
    def constant(self) -> Fraction | None:
        """Its value, if it is a number."""
        return self._coefficients.get((), Fraction(0)) if self._coefficients.keys() <= {()} else None

    def unsigned(self) -> Term:
        """The same one of the term and its negative for both."""
        return self * -1 if min(self._coefficients.items(), default=((), 0))[1] < 0 else self

    @_never_raising
    def __add__(self, other: object) -> Term:
        small, large = sorted((self._coefficients, self._terms.coerced(other)._coefficients), key=len)
        self._terms.spend(1 + len(small) + len(large) // 64)
        total = dict(large)
        for monomial, coefficient in small.items():
            if summed := coefficient + total.pop(monomial) if monomial in total else coefficient:
                total[monomial] = summed
        return Term(self._terms, total)

    @_never_raising
    def __mul__(self, other: object) -> Term:
        other = self._terms.coerced(other)
        small, large = sorted((self._coefficients, other._coefficients), key=len)
        if len(small) > 1:
            # Sums are not multiplied out.
            return self._terms.atom(sp.Add, self) * self._terms.atom(sp.Add, other)
        self._terms.spend(1 + len(large))
        if () in small and len(large) > 1:  # a weight times a sum, as nearly all products are
            return Term(self._terms, {monomial: small[()] * value for monomial, value in large.items()})
        products = {tuple(sorted(m + n)): a * b for m, a in small.items() for n, b in large.items()}
        for monomial, value in products.items():
            if len(monomial) > _MOST_DEGREE or max(map(int.bit_length, value.as_integer_ratio())) > _MOST_BITS:
                raise Intractable
        return Term(self._terms, products)

    __radd__, __rmul__ = __add__, __mul__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Term) and self._coefficients == other._coefficients

    @cached_property
    def _hash(self) -> int:
        return hash(frozenset((monomial, value.numerator) for monomial, value in self._coefficients.items()))

    def __hash__(self) -> int:
        return self._hash
