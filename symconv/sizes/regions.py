"""Sets of points, and whether some of them cover another."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from symconv.sizes.lengths import Lengths
from symconv.sizes.polynomials import Point, Polynomial, Variable, variables_in
from symconv.sizes.solving import is_nonnegative_by_remainders, is_solvable, is_surely_nonnegative, where_nonnegative


@dataclass(frozen=True)
class SizeRegion:
    """The points at which each variable is among its ``lengths``, and none of the ``ties`` is negative.

    A tie is a comparison that cannot be solved, such as one between two sides. So a region with ties may hold no point
    although it is not ``is_empty``, which only makes a proof fail.
    """

    lengths: tuple[Lengths, ...]
    ties: frozenset[Polynomial] = frozenset()

    @staticmethod
    def of_point(point: Point) -> SizeRegion:
        return SizeRegion(tuple(Lengths.between(value, value) for value in point))

    def __contains__(self, point: Point) -> bool:
        is_inside = all(value in own for value, own in zip(point, self.lengths, strict=True))
        return is_inside and all(tie.at(point) >= 0 for tie in self.ties)

    def within(self, place: int, lengths: Lengths) -> SizeRegion:
        """The part where one variable is among ``lengths``."""
        return SizeRegion((*self.lengths[:place], self.lengths[place] & lengths, *self.lengths[place + 1 :]), self.ties)

    def where(self, polynomial: Polynomial) -> SizeRegion:
        """The part where ``polynomial`` is not negative."""
        if is_solvable(polynomial):
            return self.within(min(variables_in(polynomial)), where_nonnegative(polynomial))
        return self if self.implies(polynomial) else SizeRegion(self.lengths, self.ties | {_reduced(polynomial)})

    def implies(self, polynomial: Polynomial) -> bool:
        """Whether ``polynomial`` is surely not negative here."""
        if is_solvable(polynomial):
            (place,) = variables_in(polynomial)
            return self.lengths[place] <= where_nonnegative(polynomial)
        excesses = [polynomial, *(_reduced(polynomial) - tie for tie in self.ties)]
        if not all(self.lengths) or any(is_surely_nonnegative(excess, self.lengths) for excess in excesses):
            return True
        return is_nonnegative_by_remainders(polynomial, self.lengths)

    @property
    def equal_variables(self) -> list[tuple[Variable, Variable]]:
        """The pairs that ties make equal, with the earlier one first."""
        named = sorted({atom for tie in self.ties for atom in tie.atoms if isinstance(atom, Variable)})
        gaps = {(a, b): Polynomial.of(a) - Polynomial.of(b) for a, b in itertools.combinations(named, 2)}
        return [pair for pair, gap in gaps.items() if {gap, -gap} <= self.ties]

    @property
    def is_empty(self) -> bool:
        """Whether it surely holds no point."""
        return (
            not all(self.lengths)
            or any(self.implies(-tie - 1) for tie in self.ties)
            or any(not self.lengths[a.place] & self.lengths[b.place] for a, b in self.equal_variables)
        )

    def __and__(self, other: SizeRegion) -> SizeRegion:
        return SizeRegion(
            tuple(a & b for a, b in zip(self.lengths, other.lengths, strict=True)), self.ties | other.ties
        )

    def without(self, other: SizeRegion) -> Iterator[SizeRegion]:
        """Regions that together hold its points outside ``other``."""
        if not all(map(operator.and_, self.lengths, other.lengths)) or (other.ties and (self & other).is_empty):
            yield self
            return
        rest = self
        for place, lengths in enumerate(other.lengths):
            if outside := rest.lengths[place] - lengths:
                yield rest.within(place, outside)
                rest = rest.within(place, lengths)
        for tie in sorted(other.ties - self.ties, key=repr):
            yield rest.where(-tie - 1)
            rest = rest.where(tie)


def _reduced(tie: Polynomial) -> Polynomial:
    """One that is negative at the same points, without a common factor: ``n*m - 2`` for ``3*n*m - 5``."""
    return tie // (math.gcd(*(factor for monomial, factor in tie.terms.items() if monomial)) or 1)


def uncovered(regions: Iterable[SizeRegion], covers: Iterable[SizeRegion]) -> list[SizeRegion]:
    """Regions that hold every point of ``regions`` that none of the ``covers`` holds."""
    left = list(regions)
    for cover in covers:
        left = [part for region in left for part in region.without(cover) if not part.is_empty]
    return left
