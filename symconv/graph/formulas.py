"""Each local primitive as a SymPy formula for one output pixel: what lemmas and expressions are made from."""

import itertools
from collections.abc import Callable, Sequence

import sympy as sp
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.printing.latex import LatexPrinter

from symconv.arguments import Whole
from symconv.graph.numbers import largest
from symconv.graph.primitives import Pad, Spread, Stencil, Window
from symconv.sizes import Size

Pixel = Callable[[tuple[sp.Expr, ...]], sp.Expr]


def index_symbols(ndim: int, letters: str = "ijklmn", suffix: str = "") -> tuple[sp.Symbol, ...]:
    """One integer symbol for each axis."""
    return tuple(sp.Symbol(letter + suffix, integer=True) for letter in letters[:ndim])


class Maximum(ExprWithLimits):
    """The largest value of an expression over ranges of indices, written like ``sympy.Sum``."""

    def __new__(cls, function: sp.Expr, *limits: Sequence[Whole]) -> "Maximum":
        return sp.Expr.__new__(cls, sp.sympify(function), *(sp.Tuple(*limit) for limit in limits))

    is_commutative = True

    def doit(self, **hints: object) -> sp.Expr:
        if not all(low.is_Integer and high.is_Integer for _, low, high in self.limits):
            return self.func(self.function.doit(**hints), *self.limits)
        values = itertools.product(*(sp.Range(low, high + 1) for _, low, high in self.limits))
        terms = (self.function.xreplace(dict(zip(self.variables, value, strict=True))) for value in values)
        return largest([term.doit(**hints) for term in terms])

    def _latex(self, printer: LatexPrinter) -> str:
        ranges = r" \\ ".join(r" \leq ".join(map(printer._print, (low, i, high))) for i, low, high in self.limits)
        return rf"\max_{{\substack{{{ranges}}}}} {printer._print(self.function)}"


def reads(op: Pad | Spread | Window, position: Sequence[Whole], taps: Sequence[Whole] = ()) -> tuple[sp.Expr, ...]:
    """The input position that output ``position`` reads at ``taps``."""
    pairs = itertools.zip_longest(position, taps, fillvalue=0)
    found = (op.read(axis, index, tap) for axis, (index, tap) in enumerate(pairs))
    return tuple(index if type(index) is Size else sp.sympify(index) for index in found)


def pixel_formula(
    op: Pad | Spread | Window,
    image: Pixel,
    position: Sequence[Whole],
    kernel: Pixel | None = None,
    taps: Sequence[sp.Symbol] | None = None,
) -> sp.Expr:
    """One channel's part in the output at ``position``.

    ``image`` must answer beyond its edge by the boundary rule, and between pixels with zero. A window runs over the
    symbols ``taps``, or is written out if there are none.
    """
    if not isinstance(op, Window):
        return image(reads(op, position))
    if isinstance(op.op, Stencil):
        values = {symbol: image(reads(op, position, tap)) for symbol, tap in op.op.reads}
        return op.op.expression.xreplace({**dict(zip(op.op.position, position, strict=True)), **values})

    def term(tap: Sequence[Whole]) -> sp.Expr:
        pixel = image(reads(op, position, tap))
        return pixel if kernel is None else kernel(tuple(tap)) * pixel

    if taps is None:
        terms = [term(tap) for tap in itertools.product(*map(range, op.size))]
        total = largest(terms) if op.op == "max" else sp.Add(*terms)
    else:
        ranges = [(tap, 0, size - 1) for tap, size in zip(taps, op.size, strict=True)]
        total = (Maximum if op.op == "max" else sp.Sum)(term(taps), *ranges)
    return total / sp.Mul(*op.size) if op.op == "mean" else total
