"""The cases of one claim, and the sizes at which they prove it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import cast

from symconv import limits
from symconv.frontends.model import Shape
from symconv.proofs.attempt import Success
from symconv.proofs.every_size.interior import with_an_interior
from symconv.proofs.every_size.proof import CaseCertificate, EverySizeProof
from symconv.proofs.every_size.question import OpenQuestion
from symconv.proofs.every_size.settling import Ending, Settled, ending, settle
from symconv.proofs.proof import LazySections
from symconv.sizes.cases import Case
from symconv.sizes.exploring import Exploration
from symconv.sizes.regions import SizeRegion
from symconv.sizes.sets import Sizes

_EFFORT_AFTER_A_FAILURE = limits.SIZE_EFFORT // 10


class Coverage:
    """Finds cases as they are needed: to the end for a proof or for :attr:`sizes`, and fewer to refute."""

    def __init__(self, question: OpenQuestion) -> None:
        self.question = question
        self.exploration = Exploration(question.shape, lambda shape: settle(question.with_shape(shape)))

    def cases(self, *endings: Ending) -> list[Case[Settled]]:
        """Those that have been found so far and end so."""
        return [case for case in self.exploration.cases if ending(case) in endings]

    def explore_for_a_verdict(self) -> None:
        """Once a case is unproved, only the smallest such size is of interest."""
        has_failed = False
        for case in self.exploration:
            has_failed |= ending(case) is Ending.UNPROVED
            if has_failed and self.exploration.effort > _EFFORT_AFTER_A_FAILURE:
                return

    @property
    def is_complete(self) -> bool:
        """Whether the cases that have been found cover every size."""
        return not self.exploration.left

    @cached_property
    def proof(self) -> EverySizeProof:
        """It verifies only if every case is proved or excused."""
        example, cases = self.question.example, self.exploration.cases
        proofs = [case.outcome.proof if isinstance(case.outcome, Success) else None for case in cases]
        proof = EverySizeProof(
            example.model,
            example.claim,
            cast(Shape, self.question.shape.template),
            self.question.asked,
            (),
            all(own.all_weights for own in proofs if own),
            tuple(
                CaseCertificate(c.start, c.example, None if own is None else own.certificates)
                for c, own in zip(cases, proofs, strict=True)
            ),
        )
        return replace(proof, sections=LazySections(partial(proof.written, general=False)))

    @cached_property
    def sizes(self) -> Sizes:
        proved = (case for case in self.exploration if ending(case) is Ending.PROVED)
        return Sizes(self.question.users_shape, [region for case in proved for region in self._compared(case)])

    def _compared(self, case: Case[Settled]) -> Iterator[SizeRegion]:
        assert isinstance(case.outcome, Success)
        yield from with_an_interior(self.question.shape, case.region, case.outcome.arguments)
