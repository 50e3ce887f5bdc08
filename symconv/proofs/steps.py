"""One line of a derivation."""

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

    def __str__(self) -> str:
        given = f", where {' and '.join(map(_text, self.conditions))}" if self.conditions else ""
        return f"{_text(self.equation)}    [{self.layer}{': ' if self.layer else ''}{self.rule}{given}]"


def equation(left: object, right: object) -> sp.Eq:
    """An equality that stays as it is written."""
    return sp.Eq(left, right, evaluate=False)


def _text(statement: sp.Basic) -> str:
    if isinstance(statement, sp.Contains) and isinstance(run := statement.args[1], sp.Range):
        return f"{run.start} <= {statement.args[0]} < {run.stop}"
    return f"{statement.lhs} = {statement.rhs}" if isinstance(statement, sp.Eq) else str(statement)
