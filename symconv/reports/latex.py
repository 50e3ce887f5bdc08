"""Typesets derivations. Names that come from users stay text."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator

import sympy as sp
from sympy.printing.latex import LatexPrinter

from symconv.proofs.steps import Section, Step, Words
from symconv.reports.paragraphs import lines_of

_WIDTH, _SMALL_WIDTH = 84, 108  # characters in a line of text, and of a reason
_LONGEST_HEAD = 24  # characters in a left side that shares a line with its right side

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


def formula(expression: sp.Basic) -> str:
    return _Printer({"mul_symbol": r"\,"}).doprint(expression)


def typeset(steps: Iterable[Step], heading: str = "") -> str:
    """A ``heading`` and a chain of equalities."""
    parts = [Section("", (part,), tuple(run)) for part, run in itertools.groupby(steps, lambda step: step.part)]
    return _aligned([*_paragraph((heading,)), *(line for part in parts for line in _lines(part))])


def typeset_sections(sections: Iterable[Section]) -> str:
    """Sections with some room between them."""
    return _aligned([line for section in sections for line in ("", *_lines(section))][1:])


def _aligned(lines: list[str]) -> str:
    return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"


def _lines(section: Section) -> Iterator[str]:
    """Everything starts at the left margin. Each equality has its reason below it."""
    for number, line in enumerate(_paragraph((section.heading, " ", *section.words))):
        opening = rf"&\text{{{section.heading}"
        is_bold = number == 0 and section.heading and line.startswith(opening)
        yield rf"&\textbf{{{section.heading}}}\text{{{line.removeprefix(opening)}" if is_bold else line
    previous, margin = None, ""
    for step in section.steps:
        left, right = step.equation.args
        start = margin
        if left != previous:
            start = formula(left)
            margin = rf"\hphantom{{{start}}}"
            if len(str(left)) > _LONGEST_HEAD:
                yield rf"&\quad {start}"
                start = margin = r"\quad"
        yield rf"&\quad {start} = {formula(right)}"
        for reason in lines_of(("[", *step.justification, "]"), _SMALL_WIDTH):
            yield rf"&\qquad\qquad\quad {{\scriptstyle {_mixed(reason)}}}"
        previous = right


def _paragraph(words: Words) -> list[str]:
    return [f"&{_mixed(line)}" for line in lines_of(words, _WIDTH)]


def _mixed(words: Words) -> str:
    return "".join(text(piece) if isinstance(piece, str) else f"{{{formula(piece)}}}" for piece in words)
