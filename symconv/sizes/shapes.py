"""Shapes with open sides, as users give them."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from numbers import Integral
from typing import TypeAlias, cast

import sympy as sp

from symconv import limits
from symconv.errors import SymconvError
from symconv.sizes.lengths import Lengths
from symconv.sizes.polynomials import Point, Polynomial, Variable
from symconv.sizes.regions import SizeRegion
from symconv.sizes.size import Size, sized

Sides: TypeAlias = tuple[int, ...]  # of which some may be sizes
Template: TypeAlias = Sides | Mapping[str, Sides]  # of one input, or of several by name


class OpenChannels(SymconvError):
    """An axis that holds no positions was left open."""

    def __init__(self, *_: object) -> None:
        super().__init__(
            "shape leaves an axis open that holds the batch or the channels. Give a number for it; only the axes "
            "that hold positions may be open. If it does hold positions, say so with axes=."
        )


def entries_of(shape: object) -> Sequence[int | sp.Expr]:
    """Those of a user's shape, which may be a lone side."""
    return shape if isinstance(shape, tuple | list | sp.Tuple) else (shape,)


def _inputs(shape: object) -> list[Sequence[object]]:
    return [entries_of(own) for own in (shape.values() if isinstance(shape, Mapping) else [shape])]


def _symbols_of(side: object) -> set[sp.Symbol]:
    return side.free_symbols if isinstance(side, sp.Basic) else set()


def symbols_in(shape: object) -> list[sp.Symbol]:
    """Those that a user's ``shape`` holds."""
    return [symbol for own in _inputs(shape) for side in own for symbol in _symbols_of(side)]


def leaves_sides_open(shape: object) -> bool:
    """Whether a user's ``shape`` has ``None`` or a symbol for some side."""
    return shape is not None and any(side is None or _symbols_of(side) for own in _inputs(shape) for side in own)


class OpenShape:
    """A ``template`` whose sides are ints, or each a multiple of one of the ``variables`` plus a number.

    ``symbols`` are the names of those variables that the user wrote as symbols.
    """

    def __init__(self, template: Template, symbols: Collection[str] = ()) -> None:
        self.template, self.symbols = template, frozenset(symbols)
        self._open = [side for own in _inputs(template) for side in own if isinstance(side, Size)]
        self.variables = sorted(set(map(_variable, self._open)))

    @staticmethod
    def of(shape: object) -> OpenShape:
        """From what a user gave. Among several inputs, the first ``None`` of each is one side, and so on."""
        inputs = _inputs(shape)
        symbols = symbols_in(shape)
        taken = set(map(str, symbols))
        if len(taken) < len(set(symbols)):
            raise SymconvError(f"shape={shape} has two symbols of one name; make each with one call of sympy.symbols.")
        names = (name for name in itertools.chain("nmklpq", map("n{}".format, itertools.count(1))) if name not in taken)
        variables: dict[object, Variable] = {}

        def opened(side: object, nones: Iterator[int]) -> int:
            if side is not None and not _symbols_of(side):
                return cast(int, side)  # opening the model checks that
            key, scale, offset = (next(nones), 1, 0) if side is None else _line(side, shape)
            if key not in variables:
                variables[key] = Variable(len(variables), next(names) if side is None else str(key))
            return sized(Polynomial.of(variables[key]) * scale + offset)

        sides = [tuple(map(opened, own, itertools.repeat(itertools.count()))) for own in inputs]
        found = OpenShape(dict(zip(shape, sides, strict=True)) if isinstance(shape, Mapping) else sides[0], taken)
        if found.allowed.is_empty:
            raise SymconvError(
                f"shape={shape} has a side that is below 1 or above {limits.SIDE:,} for every positive value of its "
                "symbols. Write it like 32*n + 1."
            )
        return found

    @property
    def universe(self) -> SizeRegion:
        """The points at which every side is at least 1."""
        region = SizeRegion((Lengths.between(1),) * len(self.variables))
        for side in self._open:
            region = region.where(side.polynomial - 1)
        return region

    @property
    def allowed(self) -> SizeRegion:
        """The points at which no side is past the limit either. A proof need cover no others."""
        region = self.universe
        for side in self._open:
            region = region.where(-side.polynomial + limits.SIDE)
        return region

    @property
    def sides(self) -> Sides:
        """The template of a shape that has one input, into which several may have been packed."""
        assert not isinstance(self.template, Mapping)
        return self.template

    def sides_at(self, values: Sequence[int]) -> Sides:
        """:attr:`sides` with a number, or another size, for each variable."""
        return _filled(self.sides, values)

    def at(self, values: Sequence[int]) -> Template:
        """As :meth:`sides_at`, for any number of inputs."""
        if isinstance(self.template, Mapping):
            return {name: _filled(own, values) for name, own in self.template.items()}
        return self.sides_at(values)

    def point_of(self, shape: object) -> Point | None:
        """The values of the variables that give ``shape``, if some do."""
        if isinstance(self.template, Mapping):
            if not isinstance(shape, Mapping) or shape.keys() != self.template.keys():
                return None
            shape = {name: shape[name] for name in self.template}
        own, given = _inputs(self.template), _inputs(shape.tolist() if hasattr(shape, "tolist") else shape)
        if list(map(len, own)) != list(map(len, given)):
            return None
        values = {}
        for side, number in zip(itertools.chain(*own), itertools.chain(*given), strict=True):
            if not isinstance(number, Integral):
                return None
            if isinstance(side, Size):
                variable = _variable(side)
                values[variable.place] = (int(number) - side.polynomial.constant) // side.polynomial.terms[variable,]
        point = tuple(values[place] for place in range(len(values)))
        return point if list(map(tuple, given)) == list(map(tuple, _inputs(self.at(point)))) else None

    def near(self, sides: Sequence[int]) -> Point:
        """For each variable in turn, a value at which its first side is about as long as the next of ``sides``."""
        slopes = {
            monomial[0]: factor
            for side in self._open[::-1]
            for monomial, factor in side.polynomial.terms.items()
            if monomial
        }
        return tuple(max(1, side // abs(slopes[own])) for own, side in zip(self.variables, itertools.cycle(sides)))

    @property
    def count(self) -> int:
        """How many sides of an input are open."""
        return len(self._open) // len(_inputs(self.template))

    def __repr__(self) -> str:
        return repr(self.template)


def _filled(sides: Sides, values: Sequence[int]) -> Sides:
    return tuple([side.polynomial.at(values) if isinstance(side, Size) else side for side in sides])


def _variable(side: Size) -> Variable:
    (variable,) = side.polynomial.atoms
    assert isinstance(variable, Variable)
    return variable


def _line(side: sp.Basic, shape: object) -> tuple[sp.Symbol, int, int]:
    """The symbol, factor and constant of a side such as ``32*n + 1``."""
    symbol, *others = sorted(side.free_symbols, key=str)
    if not all(isinstance(own, sp.Symbol) and own.is_integer and not own.is_nonpositive for own in side.free_symbols):
        raise SymconvError(
            f"shape={shape} has a symbol that is not a positive whole number. Use None for any side, or declare "
            "symbols with sympy.symbols(..., integer=True, positive=True)."
        )
    line = side.as_poly(symbol) if isinstance(side, sp.Expr) and not others and side.is_polynomial(symbol) else None
    if line is None or line.degree() != 1 or not all(factor.is_Integer for factor in line.all_coeffs()):
        raise SymconvError(
            f"shape={shape} has the side {side}, but an open side must be a whole multiple of one symbol plus a whole "
            "number, such as 32*n + 1. Use None for any side, and test the sizes that you mean against result.sizes."
        )
    if symbol.is_even or symbol.is_odd:
        raise SymconvError(f"shape={shape} has a symbol that is even or odd; write the side as 2*n or 2*n - 1 instead.")
    scale, offset = map(int, line.all_coeffs())
    limits.refuse_above(limits.SIZE_PERIOD, abs(scale), "the factor of a symbol in shape", "Use a smaller one.")
    return symbol, scale, offset
