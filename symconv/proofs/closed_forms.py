"""A pixel's formula at a symbolic position and size, as a ``Piecewise``.

Along an axis, every position that reads no padding has one and the same formula, and the few near each edge have their
own. The sizes fall into the cases of :mod:`symconv.sizes`, and the smallest, at which the two edges meet, are written
out one by one. The general pieces are gathered first, and a more special one is kept only where it says something else.
Where the small sizes would take too many pieces, one formula serves them all, in which each read has a guard.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import sympy as sp

from symconv import limits
from symconv.arguments import Whole
from symconv.errors import SymconvError
from symconv.proofs.algebra import indices_expanded
from symconv.proofs.expressions import Anywhere, PixelFormula, output_place
from symconv.proofs.residuals import by_pixel
from symconv.sizes import at_example, is_open
from symconv.sizes.cases import Case
from symconv.sizes.describing import rule_of
from symconv.sizes.exploring import Exploration
from symconv.sizes.lengths import Lengths
from symconv.sizes.polynomials import Polynomial
from symconv.sizes.regions import SizeRegion
from symconv.sizes.shapes import OpenShape, Sides, symbols_in
from symconv.sizes.stops import Unfollowed

_FAR = 2**20  # a size from which on only its remainders may matter
_SHORTEST_PINNED = 9  # interior of a pinned size that is kept as one piece
_WAY_OUT = "Give numbers for the shape and the position."


class _Piece(NamedTuple):
    """The ``value`` where some indices are ``fixed``, and the others lie in the interior, as in ``sample``."""

    value: sp.Expr
    fixed: dict[sp.Symbol, sp.Expr]
    sample: dict[sp.Symbol, sp.Expr]
    fills_a_side: bool  # whether such an interior is that of a side in numbers


class _Pieces(NamedTuple):
    """Those of one case of sizes, the most general first, and what the symbols of the position stand for."""

    pieces: list[_Piece]
    meanings: dict[sp.Symbol, sp.Expr]


def at_one_size(formula: PixelFormula, position: object) -> sp.Expr:
    found, branches = _pieces(formula, position), _Branches()
    for piece in found.pieces:
        branches.add(piece, sp.true, {}, {})
    return branches.piecewise(found.meanings)


def at_every_size(
    formula_at: Callable[[Sides], PixelFormula], shape: OpenShape, asked: object, position: object
) -> sp.Expr:
    """In the symbols of the shape that was ``asked`` for. A side of ``None`` is called n, the next one m, and so on."""
    symbols = [Polynomial.of(variable).as_sympy() for variable in shape.variables]
    branches, meanings = _Branches(), {}

    def pieces_at(sizes: Sides) -> _Pieces:
        is_pinned = any(type(own) is not type(side) for own, side in zip(sizes, shape.sides, strict=True))
        return _pieces(formula_at(sizes), position, _SHORTEST_PINNED if is_pinned else 1)

    cases, unlisted = _cases(shape, pieces_at)
    for pins, case in cases:
        assert isinstance(case.outcome, _Pieces)
        pinned = {symbol: sp.Integer(pin) for symbol, pin in zip(symbols, pins, strict=True) if pin}
        example = dict(zip(symbols, map(sp.Integer, case.example), strict=True))
        condition, meanings = _condition(symbols, pins, case.region), case.outcome.meanings
        for piece in case.outcome.pieces:
            branches.add(_without_floors(piece, symbols, case.region), condition, pinned, example)
    if any(unlisted):
        small = sp.Or(*(symbol <= most for symbol, most in zip(symbols, unlisted, strict=True) if most))
        for pins, case in _cases(shape, lambda sizes: _guarded(formula_at(sizes), position)).accepted:
            assert isinstance(case.outcome, _Pieces)
            branches.put_first(case.outcome.pieces[0].value, small & _condition(symbols, pins, case.region))
            meanings |= case.outcome.meanings
    own = {str(symbol): symbol for symbol in symbols_in(asked)}
    names = {symbol: own.get(symbol.name, sp.Symbol(symbol.name, integer=True, positive=True)) for symbol in symbols}
    return branches.piecewise(meanings | names)


def _pieces(formula: PixelFormula, position: object, shortest: int = 1) -> _Pieces:
    """An interior of fewer than ``shortest`` positions is written out one by one."""
    channel, place = output_place(formula.graph, position)
    symbols = {
        axis: _Index(f"i_{axis}", integer=True) for axis, index in enumerate(place) if isinstance(index, sp.Expr)
    }
    if formula.graph.infinite or not symbols:
        return _Pieces([_Piece(formula.value(channel, place), {}, {}, False)], {})
    options: list[list[Whole]] = [[index] for index in place]
    sample = {}
    for axis, symbol in symbols.items():
        (start, stop), interior = formula.positions(axis)
        interior = tuple(run for run in interior if is_open(run) or run[1] - run[0] >= shortest)
        low, high = max(interior, key=lambda run: at_example(run[1] - run[0]), default=(stop, stop))
        sample[symbol] = sp.Integer(at_example(low + high) // 2)
        counts = int(low - start), int(stop - high)
        limits.refuse_above(limits.PIECES, sum(counts), "the number of positions near the edges", _WAY_OUT)
        edges = [*(start + k for k in range(counts[0])), *(high + k for k in range(counts[1]))]
        options[axis] = [symbol, *edges] if interior else edges
    limits.refuse_above(limits.PIECES, math.prod(map(len, options)), "the number of pieces", _WAY_OUT)
    if not all(options):
        raise SymconvError("no position has a partner in the other output; use a larger shape or a smaller shift.")
    pieces = []
    for at in itertools.product(*options):
        fixed = {symbol: sp.sympify(at[axis]) for axis, symbol in symbols.items() if at[axis] is not symbol}
        sides = [formula.graph.output.sides[axis] for axis, symbol in symbols.items() if symbol not in fixed]
        pieces.append(_Piece(formula.value(channel, at), fixed, sample, int in map(type, sides)))
    pieces.sort(key=lambda piece: len(piece.fixed))
    return _Pieces(pieces, {symbol: place[axis] for axis, symbol in symbols.items()})


def _guarded(formula: PixelFormula, position: object) -> _Pieces:
    """One piece that holds at every position."""
    channel, place = output_place(formula.graph, position)
    at = [Anywhere(f"i_{k}", integer=True) if isinstance(own, sp.Expr) else own for k, own in enumerate(place)]
    meanings = {symbol: own for symbol, own in zip(at, place, strict=True) if isinstance(symbol, Anywhere)}
    return _Pieces([_Piece(formula.value(channel, tuple(at)), {}, {}, False)], meanings)


class _Index(sp.Symbol):
    """A position along an axis. It equals no symbol of a user's."""


class _Branches:
    """Those of a ``Piecewise`` that is 0 elsewhere. They come in groups, of which the later ones take precedence."""

    def __init__(self) -> None:
        self._groups: dict[object, list[tuple[sp.Expr, sp.Basic]]] = {None: [(sp.S.Zero, sp.true)]}

    def _in_order(self) -> list[tuple[sp.Expr, sp.Basic]]:
        return [branch for group in reversed(self._groups.values()) for branch in group]

    def add(
        self, piece: _Piece, sizes: sp.Basic, pinned: dict[sp.Symbol, sp.Expr], example: dict[sp.Symbol, sp.Expr]
    ) -> None:
        """For the ``sizes`` of an ``example``, unless the branches so far give the same there."""
        point = example | piece.sample | {symbol: at.xreplace(example).doit() for symbol, at in piece.fixed.items()}
        branches = self._in_order()
        limits.refuse_above(limits.PIECES, len(branches), "the number of pieces", _WAY_OUT)
        so_far = next(value for value, where in branches if where.xreplace(point) == sp.true)
        gap = indices_expanded(so_far.xreplace(piece.fixed).xreplace(pinned)) - piece.value
        if (pinned and piece.fills_a_side) or by_pixel(gap) != 0:
            where = sp.And(sizes, *(sp.Eq(symbol, at) for symbol, at in piece.fixed.items()))
            self._groups.setdefault((sizes, len(piece.fixed)), []).append((piece.value, where))

    def put_first(self, value: sp.Expr, where: sp.Basic) -> None:
        self._groups[where] = [(value, where)]

    def piecewise(self, meanings: dict[sp.Symbol, sp.Expr]) -> sp.Expr:
        return sp.Piecewise(*(sp.Tuple(*branch).xreplace(meanings) for branch in self._in_order()))


class _Cases(NamedTuple):
    """The ``accepted`` cases, each with the value that it pins each variable to, or 0. Fewer pins come first.

    They say nothing of a variable up to its ``unlisted`` value.
    """

    accepted: list[tuple[tuple[int, ...], Case[_Pieces]]]
    unlisted: list[int]


def _cases(shape: OpenShape, compute: Callable[[Sides], _Pieces]) -> _Cases:
    """A variable is pinned to each value at which it departs from the rule of its large values, if there are few."""
    special: list[set[int]] = [set() for _ in shape.variables]
    count = 1  # of the pieces of a case
    while True:
        are_few = math.prod(1 + len(own) for own in special) * count <= limits.PIECES
        if count == 1 and not are_few:
            raise limits.PastLimit(f"the small sizes are past symconv's limit of {limits.PIECES} pieces. {_WAY_OUT}")
        options = ([0, *sorted(own)] if are_few else [0] for own in special)
        cells = sorted(itertools.product(*options), key=lambda cell: sum(map(bool, cell)))
        found, known = [], sum(map(len, special))
        for pins, case in ((cell, own) for cell in cells for own in _explored(shape, compute, cell, special)):
            found.append((pins, case))
            if isinstance(case.outcome, _Pieces):
                count = max(count, len(case.outcome.pieces))
                for pin, own, lengths in zip(pins, special, case.region.lengths, strict=True):
                    own.update(() if pin else itertools.islice(_departures(lengths), limits.PIECES))
            if sum(map(len, special)) > known:
                break  # and start again
        else:
            if accepted := [(pins, case) for pins, case in found if isinstance(case.outcome, _Pieces)]:
                return _Cases(accepted, [0 if are_few else max(own, default=0) for own in special])
            raise next(case.outcome for _, case in found if isinstance(case.outcome, SymconvError))


def _explored(
    shape: OpenShape, compute: Callable[[Sides], _Pieces], pins: Sequence[int], special: Sequence[set[int]]
) -> Iterator[Case[_Pieces]]:
    region = shape.universe
    for place, (pin, own) in enumerate(zip(pins, special, strict=True)):
        for lengths in [Lengths.between(pin, pin)] if pin else (~Lengths.between(n, n) for n in own):
            region = region.within(place, lengths)
    exploration = Exploration(shape, compute, region)
    for case in exploration:
        if isinstance(case.outcome, Unfollowed):
            raise SymconvError(f"there is no closed form for every size, since {case.outcome}. {_WAY_OUT}")
        if isinstance(case.outcome, limits.PastLimit):
            raise case.outcome
        yield case
    if exploration.effort > limits.SIZE_EFFORT:
        raise SymconvError(f"the sizes fall into too many cases for a closed form. {_WAY_OUT}")


def _without_floors(piece: _Piece, symbols: Sequence[sp.Symbol], region: SizeRegion) -> _Piece:
    """For odd n, ``floor(n/2)`` is ``n/2 - 1/2``. So where a remainder is known, equal pixels come to look alike."""
    value, fixed = piece.value, piece.fixed
    for symbol, lengths in zip(symbols, region.lengths, strict=True):
        pattern = (rule := rule_of(lengths)).pieces[-1].pattern
        if sum(pattern) == 1 < len(pattern) and sp.Tuple(value, *fixed.values()).has(sp.floor):
            count, first = sp.Dummy(integer=True), rule.first()
            there, back = {symbol: len(pattern) * count + first}, {count: (symbol - first) / len(pattern)}
            floors = sp.Tuple(value, *fixed.values()).atoms(sp.floor)
            plain = {own: sp.floor(sp.expand(own.args[0].xreplace(there))).xreplace(back) for own in floors}
            value = by_pixel(indices_expanded(value.xreplace(plain)))
            fixed = {index: sp.expand(at.xreplace(plain)) for index, at in fixed.items()}
    return piece._replace(value=value, fixed=fixed)


def _departures(lengths: Lengths) -> Lengths:
    if lengths.first(_FAR) is None:
        return lengths
    rule = rule_of(lengths)
    return ((rule - lengths) | (lengths - rule)) & Lengths.between(1, _FAR)


def _condition(symbols: Sequence[sp.Symbol], pins: Sequence[int], region: SizeRegion) -> sp.Basic:
    """Of a variable that is not pinned, it asks only the rule that its large values follow."""
    parts = [tie.as_sympy() >= 0 for tie in region.ties]
    for symbol, pin, lengths in zip(symbols, pins, region.lengths, strict=True):
        period = len((rule := rule_of(lengths)).pieces[-1].pattern)
        remainders = (sp.Eq(sp.Mod(symbol, period), n % period) for n in range(1, period + 1) if n in rule)
        parts.append(sp.Eq(symbol, pin) if pin else sp.Or(*remainders))
    return sp.And(*parts)
