"""What the parts of one printed proof share."""

from collections.abc import Iterable

import sympy as sp

from symconv.proofs.checker.goals import Goal
from symconv.proofs.narration.notation import with_letters
from symconv.proofs.steps import Section, Words
from symconv.wording import joined, plural


def citing(lemmas: Iterable[int]) -> str:
    """Such as "lemmas 1 and 3", or nothing."""
    numbers = [str(number) for number in sorted(set(lemmas))]
    return f"{plural('lemma', len(numbers))} {joined(numbers)}" if numbers else ""


class Telling:
    """Gathers the lemmas that a proof cites and the meanings of its letters, which are printed before its lines.

    A ``general`` proof cites the checker's own lemmas, and leaves nothing out. It has ``count`` arguments, and
    ``first`` is the goal of the one that was told in full. ``findings`` open the conclusion.
    """

    def __init__(self, general: bool, count: int) -> None:
        self.general, self.count = general, count
        self.first: Goal | None = None
        self.findings: Words = ()
        self._lemmas: dict[Section, int] = {}
        self._meanings: dict[Words, None] = {}
        self._tables: dict[tuple[str, str], str] = {}

    def cite(self, lemma: Section) -> int:
        """The number of a lemma, whose heading says what it is for."""
        return self._lemmas.setdefault(lemma, len(self._lemmas) + 1)

    def explain(self, *sentence: str | sp.Basic) -> None:
        """Add a sentence to the legend, unless it is there."""
        self._meanings[with_letters(*sentence)] = None

    def table(self, letter: str, content: str) -> tuple[str, bool]:
        """The name of the table with this content, and whether it is new."""
        is_new, number = (letter, content) not in self._tables, sum(own == letter for own, _ in self._tables) + 1
        return self._tables.setdefault((letter, content), f"{letter}_{number}"), is_new

    @property
    def legend(self) -> Words:
        return tuple(piece for sentence in self._meanings for piece in (" ", *sentence))[1:]

    @property
    def lemma_sections(self) -> list[Section]:
        return [lemma._replace(heading=f"Lemma {n}, for {lemma.heading}.") for lemma, n in self._lemmas.items()]
