"""The parts of a printed derivation."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import sympy as sp

#: Running text, with formulas between its strings.
Words: TypeAlias = tuple[str | sp.Basic, ...]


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
    def justification(self) -> Words:
        words: list[str | sp.Basic] = [f"{self.layer}: {self.rule}" if self.layer else self.rule]
        for number, condition in enumerate(self.conditions):
            words += [" and " if number else ", where ", condition]
        return tuple(words)

    @property
    def reason(self) -> str:
        return f"[{''.join(map(as_text, self.justification))}]".replace("\n", " ")

    def __str__(self) -> str:
        return f"{as_text(self.equation)}    {self.reason}"


class Section(NamedTuple):
    """A part of a proof: a claim, a lemma or a case. Its ``words`` say what its ``steps`` show."""

    heading: str
    words: Words = ()
    steps: tuple[Step, ...] = ()


def chain_text(steps: Iterable[Step]) -> Iterator[str]:
    """Lines for a terminal. A left side is not repeated where the step before ended on it."""
    previous = None
    for step in steps:
        left, right = step.equation.args
        if left != previous:
            yield f"  {left}"
        yield from (f"    = {right}", f"        {step.reason}")
        previous = right


def equation(left: object, right: object) -> sp.Eq:
    """An equality that stays as it is written."""
    return sp.Eq(left, right, evaluate=False)


def as_text(piece: str | sp.Basic) -> str:
    return f"{piece.lhs} = {piece.rhs}" if isinstance(piece, sp.Eq) else str(piece)
