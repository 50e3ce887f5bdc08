"""Typesets theorems."""

from symconv import display
from symconv.reports.latex import typeset
from symconv.theory.derivations import Theorem


@display.as_latex.register
def _(theorem: Theorem) -> str:
    return typeset(theorem.steps, theorem.title)
