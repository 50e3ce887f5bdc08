"""The symbols of a printed proof, and the few forms that SymPy would rewrite or lacks."""

from collections.abc import Iterable, Sequence

import sympy as sp
from sympy.printing.printer import Printer

from symconv.proofs.steps import Words


def with_letters(*pieces: str | sp.Basic) -> Words:
    """Our own text, in which ``$K$`` stands for that symbol."""
    runs = (enumerate(piece.split("$")) if isinstance(piece, str) else [(0, piece)] for piece in pieces)
    return tuple(sp.Symbol(part) if number % 2 else part for run in runs for number, part in run if part != "")


class Letters:
    """The letters for indices. They keep clear of the names of a user's own symbols, which are ``taken``."""

    def __init__(self, ndim: int, taken: Iterable[str]) -> None:
        self._taken = set(taken)
        self.position, self.taps, self.offsets = (
            tuple(map(self._symbol, row[:ndim])) for row in ("ijlpqr", "abeghs", "uvwxyz")
        )
        self.new_taps = tuple(self._symbol(f"{tap}'") for tap in self.taps)
        self.channel, self.input_channel, self.channel_count, self.map_number = map(self._symbol, "ckmn")

    def _symbol(self, name: str) -> sp.Symbol:
        while name in self._taken:
            name += "_0"
        return sp.Symbol(name, integer=True)


def entry(name: str, indices: Sequence[sp.Expr]) -> sp.Expr:
    """An entry of the array ``name``, or the name alone if it has no axes."""
    return sp.IndexedBase(name)[tuple(indices)] if indices else sp.Symbol(name)


def together(values: Sequence[sp.Expr]) -> sp.Basic:
    """One value for each axis, as ``(i, j)``, or as ``i`` if there is one axis."""
    return sp.Tuple(*values) if values[1:] else sp.sympify(values[0])


def on_grid(indices: Sequence[sp.Expr], grid: Sequence[bool]) -> list[sp.Expr]:
    """The indices along the axes that are not collapsed."""
    return [index for index, has_grid in zip(indices, grid, strict=True) if has_grid]


class Wrapped(sp.Function):
    """An index modulo a side. Unlike ``sympy.Mod``, it keeps the index as it is written until ``doit()``."""

    def doit(self, **hints: object) -> sp.Expr:
        return sp.Mod(*self.args)

    def _sympystr(self, printer: Printer) -> str:
        return " mod ".join(printer._print(x).join("()" if not x.is_Atom else ["", ""]) for x in self.args)

    def _latex(self, printer: Printer) -> str:
        return r" \bmod ".join(printer._print(x).join("()" if not x.is_Atom else ["", ""]) for x in self.args)


class Between(sp.Basic):
    """Says that an index lies in one of some runs, each given by its first and its last position."""

    def _written(self, printer: Printer, at_most: str, alternative: str, nowhere: str) -> str:
        index, *runs = self.args
        parts = [at_most.join(map(printer._print, (first, index, last))) for first, last in runs]
        return alternative.join(parts).join("()" if parts[1:] else ["", ""]) or printer._print(index) + nowhere

    def _sympystr(self, printer: Printer) -> str:
        return self._written(printer, " <= ", " or ", " takes no value")

    def _latex(self, printer: Printer) -> str:
        return self._written(printer, r" \leq ", r"\text{ or }", r" \in \emptyset")


class Taps(sp.Expr):
    """A small kernel. Its arguments are its rows."""

    is_commutative, is_number = True, False

    def _sympystr(self, printer: Printer) -> str:
        rows = [f"[{', '.join(map(printer._print, row))}]" for row in self.args]
        return f"[{', '.join(rows)}]" if rows[1:] else rows[0]

    def _latex(self, printer: Printer) -> str:
        rows = r" \\ ".join(" & ".join(map(printer._print, row)) for row in self.args)
        return rf"\begin{{pmatrix}} {rows} \end{{pmatrix}}"


class Turned(sp.Function):
    """A kernel, turned or flipped as the image is."""

    def _sympystr(self, printer: Printer) -> str:
        return f"turned({printer._print(self.args[0])})"

    def _latex(self, printer: Printer) -> str:
        return rf"\operatorname{{turned}} {printer._print(self.args[0])}"
