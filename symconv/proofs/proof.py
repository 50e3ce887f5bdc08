"""A proof, as users hold it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, overload

from symconv import display
from symconv.arguments import shape_text
from symconv.claims.properties import Property
from symconv.errors import SymconvError
from symconv.frontends.model import Model, Shape
from symconv.pickling import IfPossible
from symconv.proofs import algebra
from symconv.proofs.checker.certificates import Certificate
from symconv.proofs.checker.goals import goals_for
from symconv.proofs.checker.replay import Argument, Rejected, check
from symconv.proofs.question import Question, UsersShape
from symconv.proofs.steps import Section, Step


class LazySections(Sequence[Section]):
    """Sections that are written out when first read, since most proofs never are."""

    def __init__(self, write: Callable[[], tuple[Section, ...]]) -> None:
        self._write = write

    @cached_property
    def _sections(self) -> tuple[Section, ...]:
        return self._write()

    @overload
    def __getitem__(self, index: int) -> Section: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Section]: ...
    def __getitem__(self, index: int | slice) -> Section | Sequence[Section]:
        return self._sections[index]

    def __len__(self) -> int:
        return len(self._sections)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return tuple, (self._sections,)

    def __repr__(self) -> str:
        return repr(self._sections)


@dataclass(frozen=True, eq=False, repr=False)
class Proof:
    """Why a claim holds for every input, in exact arithmetic.

    Attributes
    ----------
    model, claim, shape
        What was proved, as it was given. After pickling, the model is ``None`` if it does not pickle itself.
    sections : sequence
        What is printed: the claim, the letters, the lemmas, the proof and the conclusion. Each has a ``heading``,
        ``words`` and ``steps``.
    all_weights : bool
        Whether it holds without regard to the numbers in the weights, and so survives training. Weights that the model
        ties together, as a symmetric kernel's symbols do, stay tied.
    """

    opened: Model | None
    claim: Property
    packed_shape: Shape | None
    shape: UsersShape
    sections: Sequence[Section]
    all_weights: bool
    certificates: tuple[Certificate, ...]  # one for each output and relation
    is_general: bool = False

    @property
    def model(self) -> Any:
        return self.opened and self.opened.source

    @property
    def steps(self) -> tuple[Step, ...]:
        """SymPy equalities, each with its ``rule`` and ``conditions``. A prime marks the run on the moved input."""
        return tuple(step for section in self.sections for step in section.steps)

    def general(self) -> Proof:
        """The same proof with nothing left out, from lemmas in which every size, stride and offset is a symbol."""
        return replace(self, sections=self.written(general=True), is_general=True)

    def verify(self) -> bool:
        """Trace the model again and recheck everything. Returns True, or raises :class:`SymconvError`."""
        expected = self.written(general=self.is_general)
        if len(self.sections) != len(expected):
            raise Rejected(f"it has {len(self.sections)} sections and needs {len(expected)}")
        for section, wanted in zip(self.sections, expected, strict=True):
            if section != wanted:
                raise Rejected(f"the checker gives another text under the heading {wanted.heading!r}")
        for number, step in enumerate(self.steps):
            if step.rule in algebra.RULES and not algebra.follows(step):
                raise Rejected(f"step {number} does not follow: {step}")
        return True

    def written(self, *, general: bool) -> tuple[Section, ...]:
        """The sections, as the checker gives them now."""
        from symconv.proofs.narration import narrate

        return narrate(*self.checked(), general=general)

    def checked(self) -> tuple[Question, list[Argument]]:
        """What the checker makes of the certificates, on a fresh trace."""
        if self.opened is None:
            raise SymconvError("the model was left behind when this proof was pickled; prove the claim again.")
        question = Question(self.opened, self.claim, self.packed_shape).afresh()
        parts = question.per_output().values() if question.is_transparent else ()
        goals = [goals_for(part.model, part.shape, relation) for part in parts for relation in part.relations()]
        if not goals or len(goals) != len(self.certificates):
            raise Rejected("it covers other cases than the claim has")
        arguments = list(map(check, goals, self.certificates))
        if self.all_weights and any(argument.reads_weights for argument in arguments):
            raise Rejected("it compares the present weights, and claims all")
        return question, arguments

    def latex(self) -> str:
        """The derivation, as an ``aligned`` environment."""
        return display.as_latex(self)

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"

    def __str__(self) -> str:
        return display.as_text(self)

    def __repr__(self) -> str:
        return f"<Proof of {self.claim!r}{f' at {shape_text(self.shape)}' if self.shape else ''}>"

    def __reduce__(self) -> tuple[Callable[..., Proof], tuple[object, ...]]:
        """Two models go together, so that the weights which they share stay shared."""
        models = IfPossible((self.opened, self.claim.counterpart))
        return _unpickled, (type(self), models, *(getattr(self, field.name) for field in fields(self)[1:]))


def _unpickled(kind: type[Proof], models: tuple[Model, Model | None] | None, claim: Property, *rest: Any) -> Proof:
    model, other = models or (None, None)
    return kind(model, claim if other is None else claim.but(other=other.source, counterpart=other), *rest)
