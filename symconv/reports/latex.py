"""Typesets derivations. Names that come from users stay text."""

from __future__ import annotations

import itertools
import textwrap
from collections.abc import Iterable
from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter

from symconv.proofs.steps import Step

# Outside \text, these work alike in LaTeX, MathJax and KaTeX, which disagree on escapes inside it.
_SPECIAL = {
    **{character: "\\" + character for character in "#$%&_{}"},
    "\\": r"\backslash ",
    "^": r"\wedge ",
    "~": r"\sim ",
    "<": "{<}",
    ">": "{>}",
}


def text(words: str) -> str:
    """``words`` as upright text within a formula."""
    runs = itertools.groupby(" ".join(words.split("\n")), _SPECIAL.__contains__)
    return "".join("".join(map(_SPECIAL.__getitem__, run)) if odd else rf"\text{{{''.join(run)}}}" for odd, run in runs)


class _Printer(LatexPrinter):
    def _print_Symbol(self, symbol: sp.Symbol, style: str = "plain") -> str:
        if set(symbol.name) & (set(_SPECIAL) - {"_"}):
            return text(symbol.name)
        return super()._print_Symbol(symbol, style)

    def _print_Indexed(self, pixel: sp.Indexed) -> str:
        return rf"{self._print(pixel.base)}\left[{', '.join(map(self._print, pixel.indices))}\right]"


def formula(expression: Any) -> str:
    return _Printer({"mul_symbol": r"\,"}).doprint(expression)


def typeset(steps: Iterable[Step], heading: str = "") -> str:
    """An ``aligned`` environment: chains of equalities, each with its reason on the line below."""
    lines = _paragraph(heading)
    for part, members in itertools.groupby(steps, lambda step: step.part):
        if part and lines:
            lines[-1] += r"\\"
        lines += _paragraph(part)
        previous = None
        for step in members:
            left, right = step.equation.args
            lines.append(f"{'' if left == previous else formula(left)} &= {formula(right)}")
            previous = right
            reason = text(f"{step.layer}: {step.rule}" if step.layer else step.rule)
            conditions = r",\ ".join(map(formula, step.conditions))
            lines.append(rf"&\qquad {{\scriptstyle {reason}{text(', with ') + conditions if conditions else ''}}}")
    return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"


def _paragraph(words: str) -> list[str]:
    return [f"&{text(line)}" for line in textwrap.wrap(words, 84)]
