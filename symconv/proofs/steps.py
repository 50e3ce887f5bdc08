"""One line of a derivation."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import sympy as sp


@dataclass(frozen=True)
class Step:
    """A SymPy ``equation``, the ``rule`` that justifies it, and the ``conditions`` that the rule needs.

    ``layer`` names the user's layer that the step is about, and ``part`` the lemma or case that it belongs to.
    """

    rule: str
    equation: sp.Eq
    conditions: tuple[sp.Basic, ...] = ()
    layer: str = ""
    part: str = ""

    @property
    def reason(self) -> str:
        given = f", where {' and '.join(map(_text, self.conditions))}" if self.conditions else ""
        return f"[{self.layer}{': ' if self.layer else ''}{self.rule}{given}]".replace("\n", " ")

    def __str__(self) -> str:
        return f"{_text(self.equation)}    {self.reason}"


def chain_text(steps: Iterable[Step]) -> Iterator[str]:
    """Lines for a terminal. A left side is not repeated where the step before ended on it."""
    previous = None
    for step in steps:
        left, right = step.equation.args
        yield from [f"  {left}"] * (left != previous)
        yield from (f"    = {right}", f"        {step.reason}")
        previous = right


def equation(left: object, right: object) -> sp.Eq:
    """An equality that stays as it is written."""
    return sp.Eq(left, right, evaluate=False)


def _text(statement: sp.Basic) -> str:
    if isinstance(statement, sp.Contains) and isinstance(run := statement.args[1], sp.Range):
        return f"{run.start} <= {statement.args[0]} < {run.stop}"
    return f"{statement.lhs} = {statement.rhs}" if isinstance(statement, sp.Eq) else str(statement)
