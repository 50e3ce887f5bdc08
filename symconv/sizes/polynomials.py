"""Exact expressions for sizes: polynomials with whole coefficients in the open sides and in floors of quotients.

Equal polynomials have equal values, and the form is normal enough that ``(n + 1) // 2 // 2`` is ``(n + 1) // 4``.
The converse is not needed: an identity that the form misses is found when a comparison is solved.
"""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple, TypeAlias, TypeVar, cast

import sympy as sp


class SizeSymbol(sp.Symbol):
    """A variable in SymPy. It equals no symbol of a user's, whatever its name."""


class Variable(NamedTuple):
    """A positive whole number that is left open; ``place`` is its place in a point."""

    place: int
    name: str


class Floor(NamedTuple):
    """``dividend // divisor``. No coefficient of the dividend is negative, so it rises with every variable."""

    dividend: Polynomial
    divisor: int


Atom: TypeAlias = Variable | Floor
Monomial: TypeAlias = tuple[Atom, ...]
_Value = TypeVar("_Value")  # whatever computes like a whole number: an array, a polynomial, a SymPy expression
Point: TypeAlias = tuple[int, ...]  # a value for each variable


class Polynomial:
    """Immutable. ``terms`` holds the coefficient of each monomial, and none of them is zero."""

    __slots__ = ("_key", "terms")

    def __init__(self, terms: Mapping[Monomial, int]) -> None:
        self.terms = {monomial: factor for monomial, factor in terms.items() if factor}
        self._key = frozenset(self.terms.items())

    @staticmethod
    def of(value: int | Atom) -> Polynomial:
        return Polynomial({(): value} if isinstance(value, int) else {(value,): 1})

    @property
    def constant(self) -> int:
        """The term without atoms."""
        return self.terms.get((), 0)

    @property
    def is_constant(self) -> bool:
        return len(self.terms) == (() in self.terms)

    @property
    def atoms(self) -> set[Atom]:
        return {atom for monomial in self.terms for atom in monomial}

    def __add__(self, other: Polynomial | int) -> Polynomial:
        terms = dict(self.terms)
        for monomial, factor in [((), other)] if isinstance(other, int) else other.terms.items():
            terms[monomial] = terms.get(monomial, 0) + factor
        return Polynomial(terms)

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        if isinstance(other, int):
            return Polynomial({monomial: factor * other for monomial, factor in self.terms.items()})
        return _product(self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Polynomial:
        return self * -1

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self + -other

    def __floordiv__(self, divisor: int) -> Polynomial:
        return _floor(self, divisor) if divisor > 0 else _floor(-self, -divisor)

    def exact_quotient(self, divisor: Polynomial) -> Polynomial | None:
        """The polynomial that gives this one when multiplied by ``divisor``, if long division finds one."""
        quotient, rest, lead = Polynomial({}), self, max(divisor.terms, key=_rank)
        while rest.terms:
            top = max(rest.terms, key=_rank)
            if not Counter(lead) <= Counter(top) or rest.terms[top] % divisor.terms[lead]:
                return None
            term = Polynomial(
                {tuple((Counter(top) - Counter(lead)).elements()): rest.terms[top] // divisor.terms[lead]}
            )
            quotient, rest = quotient + term, rest - term * divisor
        return quotient

    def mapped(self, value_of: Callable[[Atom], _Value]) -> _Value:
        """Its value, given that of each atom."""
        products = [reduce(operator.mul, map(value_of, atoms), factor) for atoms, factor in self.terms.items()]
        return cast(_Value, sum(products))

    def at(self, point: Sequence[_Value] | Mapping[int, _Value]) -> _Value:
        """Its value, given a number or an array for each variable."""
        return self.mapped(
            lambda atom: (
                point[atom.place]
                if isinstance(atom, Variable)
                else operator.floordiv(atom.dividend.at(point), atom.divisor)
            )
        )

    def as_sympy(self) -> sp.Expr:
        return sp.sympify(self.mapped(_as_sympy))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __reduce__(self) -> tuple[type[Polynomial], tuple[object, ...]]:
        return Polynomial, (self.terms,)

    def __repr__(self) -> str:
        """Such as "2*((n + 1)//2) - n"."""
        words: list[str] = []
        for monomial in sorted(self.terms, key=lambda own: (self.terms[own] < 0, -len(own), _rank(own))):
            factor = self.terms[monomial]
            is_product = len(monomial) > 1 or abs(factor) != 1 or not (words or factor > 0)
            texts = [f"({_text(atom)})" if is_product and type(atom) is Floor else _text(atom) for atom in monomial]
            if abs(factor) != 1 or not texts:
                texts.insert(0, str(abs(factor)))
            if words:
                words.append("-" if factor < 0 else "+")
            words.append(("-" if factor < 0 and not words else "") + "*".join(texts))
        return " ".join(words) or "0"


@lru_cache(maxsize=4096)
def variables_in(polynomial: Polynomial) -> frozenset[int]:
    """The places of the variables that it depends on."""
    places = ({atom.place} if isinstance(atom, Variable) else variables_in(atom.dividend) for atom in polynomial.atoms)
    return frozenset().union(*places)


@lru_cache(maxsize=4096)
def _text(atom: Atom) -> str:
    if isinstance(atom, Variable):
        return atom.name
    return f"({atom.dividend})//{atom.divisor}" if len(atom.dividend.terms) > 1 else f"{atom.dividend}//{atom.divisor}"


def _rank(monomial: Monomial) -> tuple[int, list[str]]:
    """An order of monomials that multiplying keeps."""
    return len(monomial), list(map(_text, monomial))


@lru_cache(maxsize=4096)
def _product(a: Polynomial, b: Polynomial) -> Polynomial:
    terms: Counter[Monomial] = Counter()
    for one, factor in a.terms.items():
        for other, multiple in b.terms.items():
            terms[tuple(sorted(one + other, key=_text))] += factor * multiple
    return Polynomial(terms)


@lru_cache(maxsize=4096)
def _floor(dividend: Polynomial, divisor: int) -> Polynomial:
    uneven = [factor for monomial, factor in dividend.terms.items() if monomial and factor % divisor]
    if uneven and max(uneven) < 0:  # so that a quotient which is rounded up is one floor, and is seen to rise
        return -_floor(-dividend + (divisor - 1), divisor)
    whole = Polynomial({monomial: factor // divisor for monomial, factor in dividend.terms.items()})
    if not uneven:
        return whole
    common = math.gcd(divisor, *uneven)
    rest = Polynomial({monomial: factor % divisor // common for monomial, factor in dividend.terms.items()})
    divisor //= common
    for inner in sorted(rest.atoms, key=_text):
        if isinstance(inner, Floor) and rest.terms.get((inner,)) == 1:
            merged = (rest - Polynomial.of(inner)) * inner.divisor + inner.dividend
            return whole + _floor(merged, divisor * inner.divisor)
    return whole + Polynomial.of(Floor(rest, divisor))


def _as_sympy(atom: Atom) -> sp.Expr:
    if isinstance(atom, Variable):
        return SizeSymbol(atom.name, integer=True, positive=True)
    return sp.floor(atom.dividend.as_sympy() / atom.divisor, evaluate=False)
