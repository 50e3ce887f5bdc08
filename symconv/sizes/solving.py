"""Where a polynomial is not negative: exactly if it has one variable and no product, and else by a bound."""

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from symconv.sizes.lengths import ALL, NONE, Lengths, Piece, refuse_long_period
from symconv.sizes.polynomials import Floor, Polynomial, Variable, variables_in

_MOST_REMAINDERS = 64
_LARGEST_FACTOR = 2**31  # with a period within the limit, int64 then holds every value


@lru_cache(maxsize=4096)
def is_solvable(polynomial: Polynomial) -> bool:
    """Whether it is a periodic function of one variable, plus a multiple of that."""
    return len(variables_in(polynomial)) == 1 and all(
        len(monomial) == 1
        and abs(factor) < _LARGEST_FACTOR
        and (
            not isinstance(atom := monomial[0], Floor)
            or (atom.divisor < _LARGEST_FACTOR and is_solvable(atom.dividend))
        )
        for monomial, factor in polynomial.terms.items()
        if monomial
    )


@lru_cache(maxsize=4096)
def period_of(polynomial: Polynomial) -> int:
    """A step of its variable after which a solvable polynomial has always risen by the same amount."""
    period = 1
    for atom in polynomial.atoms:
        if isinstance(atom, Floor):
            period = math.lcm(
                period, period_of(atom.dividend) * atom.divisor // math.gcd(_rise(atom.dividend), atom.divisor)
            )
    return period


def _rise(polynomial: Polynomial) -> int:
    (place,) = variables_in(polynomial)
    return polynomial.at({place: period_of(polynomial)}) - polynomial.at({place: 0})


@lru_cache(maxsize=1024)
def where_nonnegative(polynomial: Polynomial) -> Lengths:
    """For a solvable polynomial."""
    (place,), period, rise = variables_in(polynomial), period_of(polynomial), _rise(polynomial)
    if rise < 0:
        return ~where_nonnegative(-polynomial - 1)
    refuse_long_period(period)
    # The value at q * period + r is values[r] + constant + q * rise. The constant may be too large for NumPy.
    constant = polynomial.constant
    values = (polynomial - constant).at({place: np.arange(period)})
    least, most = int(values.min()) + constant, int(values.max()) + constant
    if rise == 0:
        return Lengths([Piece(0, ALL if least >= 0 else NONE if most < 0 else (values >= -constant).tobytes())])
    first, last = -(most // rise), -(least // rise)  # the first q at which some r is a member, and at which all are
    refuse_long_period((last - first) * period)
    between = (values + (constant + first * rise) + rise * np.arange(last - first)[:, None] >= 0).tobytes()
    mixed = between.lstrip(NONE)
    start = last * period - len(mixed)
    mixed = mixed.rstrip(ALL)
    return Lengths([Piece(start, mixed or ALL), Piece(start + len(mixed), ALL)])


def is_surely_nonnegative(polynomial: Polynomial, lengths: Sequence[Lengths]) -> bool:
    """Whether a bound shows it, where each variable is among its ``lengths``, none of which is empty."""
    lows, highs = [own.first() or 0 for own in lengths], [own.last() or 0 for own in lengths]  # 0 for no end
    # Every atom rises with every variable. So write each as its least value plus an excess, which is not negative.
    room: dict[object, float] = {}
    for atom in polynomial.atoms:
        own = Polynomial.of(atom)
        is_bounded = all(highs[place] for place in variables_in(own))
        room[atom] = own.at(highs) - own.at(lows) if is_bounded else math.inf
    excesses = Polynomial.of(0) + polynomial.mapped(lambda atom: Polynomial.of(atom) + Polynomial.of(atom).at(lows))
    losses = (
        factor * math.prod(room[atom] for atom in monomial)
        for monomial, factor in excesses.terms.items()
        if monomial and factor < 0 and all(room[atom] for atom in monomial)
    )
    return excesses.constant + sum(losses) >= 0


def is_nonnegative_by_remainders(polynomial: Polynomial, lengths: Sequence[Lengths]) -> bool:
    """Whether the bound shows it for each remainder of the variables, at which its floors are none.

    That decides whether ``n * m`` pixels can be viewed as blocks of 2 by 2.
    """
    floors = [Polynomial.of(atom) for atom in polynomial.atoms if isinstance(atom, Floor)]
    if not floors or not all(map(is_solvable, floors)):
        return False
    periods = [
        math.lcm(*(period_of(own) for own in floors if place in variables_in(own))) for place in range(len(lengths))
    ]
    if math.prod(periods) > _MOST_REMAINDERS:
        return False
    options = []
    for place, (own, period) in enumerate(zip(lengths, periods, strict=True)):
        firsts = ((own & Lengths([Piece(start, ALL + NONE * (period - 1))])).first() for start in range(1, period + 1))
        steps = Polynomial.of(Variable(place, f"step {place}")) - 1
        options.append([steps * period + first for first in firsts if first is not None])
    anywhere = [Lengths.between(1)] * len(lengths)
    return all(is_surely_nonnegative(polynomial.at(values), anywhere) for values in itertools.product(*options))
