"""A proof, as users hold it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any

from symconv.arguments import shape_text
from symconv.claims.properties import Property
from symconv.errors import SymconvError
from symconv.frontends.model import Shape
from symconv.proofs import algebra
from symconv.proofs.checker.channels import ChannelMap
from symconv.proofs.checker.replay import Link, replay, written_out
from symconv.proofs.checker.settings import cases_of, settings_for
from symconv.proofs.narration import narrate
from symconv.proofs.question import Question
from symconv.proofs.steps import Step, chain_text
from symconv.reports import latex

_LEGEND = (
    "A prime marks the run on the moved input. In a lemma, a layer maps X to Y with the kernel K of size k, the stride "
    "s, the dilation d and the padding p; its input moves by t, and its output by u. After the lemmas, the subscript "
    "of X counts the model's operations."
)

#: For each case of the claim, the number of the setting that was proved, and its links; or, if the case was written
#: out, a list that holds its channel map.
Certificate = tuple[tuple[int, tuple[Link, ...] | list[ChannelMap]], ...]


class LazySteps(Sequence[Step]):
    """Steps that are written out when first read, since most proofs never are."""

    def __init__(self, write: Callable[[], tuple[Step, ...]]) -> None:
        self._write = write

    @cached_property
    def _steps(self) -> tuple[Step, ...]:
        return self._write()

    def __getitem__(self, index: Any) -> Any:
        return self._steps[index]

    def __len__(self) -> int:
        return len(self._steps)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self._steps,)

    def __repr__(self) -> str:
        return repr(self._steps)


@dataclass(frozen=True, eq=False, repr=False)
class Proof:
    """Why a claim holds for every input, in exact arithmetic.

    Attributes
    ----------
    model, claim, shape
        What was proved, as it was given.
    steps : sequence of Step
        SymPy equalities, each with its ``rule`` and ``conditions``. A prime marks the run on the moved input.
    all_weights : bool
        Whether it holds without regard to the numbers in the weights, and so survives training. Weights that the model
        ties together, as a symmetric kernel's symbols do, stay tied.
    """

    model: Any
    claim: Property
    shape: Shape | None
    steps: Sequence[Step]
    all_weights: bool
    certificate: Certificate
    options: Mapping[str, Any] = field(default_factory=dict)

    def verify(self) -> bool:
        """Trace the model again and recheck everything. Returns True, or raises :class:`SymconvError`."""
        question = Question.of(self.model, self.claim, self.shape, **self.options)
        graph = question.graph
        cases = () if graph is None else cases_of(self.claim, graph)
        if not cases or len(cases) != len(self.certificate):
            raise SymconvError("the proof does not hold: it covers other cases than the claim has.")
        derivations = []
        for case, (number, links) in zip(cases, self.certificate, strict=True):
            settings = list(settings_for(question, case))
            if number >= len(settings):
                raise SymconvError("the proof does not hold: it is about another kind of claim.")
            derivations.append(
                written_out(settings[number], *links) if isinstance(links, list) else replay(settings[number], links)
            )
        if self.all_weights and any(derivation.reads_weights for derivation in derivations):
            raise SymconvError("the proof does not hold for all weights: it compares the present ones.")
        expected = narrate(derivations)
        if len(self.steps) != len(expected):
            raise SymconvError(f"the proof does not hold: it has {len(self.steps)} steps and needs {len(expected)}.")
        for number, (step, wanted) in enumerate(zip(self.steps, expected, strict=True)):
            if step != wanted or (step.rule in algebra.RULES and not algebra.follows(step)):
                raise SymconvError(f"the proof does not hold: step {number} does not follow: {step}")
        return True

    def latex(self) -> str:
        """The derivation, as an ``aligned`` environment."""
        return latex.typeset(self.steps, _LEGEND)

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"

    def __str__(self) -> str:
        lines = []
        for part, steps in groupby(self.steps, lambda step: step.part):
            lines += [part, *chain_text(steps)]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<Proof of {self.claim!r}{f' at {shape_text(self.shape)}' if self.shape else ''}>"
