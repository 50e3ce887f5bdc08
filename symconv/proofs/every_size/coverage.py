"""The cases of one claim, and the sizes at which they prove it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

from symconv import limits
from symconv.proofs.attempt import Success
from symconv.proofs.every_size.interior import with_an_interior
from symconv.proofs.every_size.proof import CaseCertificate, EverySizeProof
from symconv.proofs.every_size.question import OpenQuestion
from symconv.proofs.every_size.settling import Ending, Settled, ending, settle
from symconv.proofs.proof import LazySections
from symconv.sizes.cases import Case
from symconv.sizes.exploring import Exploration
from symconv.sizes.lengths import Lengths
from symconv.sizes.regions import SizeRegion
from symconv.sizes.sets import Sizes
from symconv.sizes.stops import Unfollowed

_EFFORT_AFTER_A_FAILURE = limits.SIZE_EFFORT // 10
_MOST_POSTPONED = 16  # cases in a row that fail as expected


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
        for case in self._promising():
            has_failed |= ending(case) is Ending.UNPROVED
            if has_failed and self.exploration.effort > _EFFORT_AFTER_A_FAILURE:
                return

    def _promising(self) -> Iterator[Case[Settled]]:
        """All cases, but for those that combine sides of which one has failed beside sides that work.

        Their number is a product over the axes. They come last, and are given up if the first of them fail too.
        """
        proved: list[SizeRegion] = []
        in_vain = 0
        for case in self.exploration:
            yield case
            if ending(case) is Ending.PROVED:
                proved.append(case.region)
                in_vain = 0
            elif ending(case) is Ending.UNPROVED and proved:
                if len(places := _departing(case.region, proved)) == 1:
                    self.exploration.postpone(self.question.shape.universe.within(*places[0]))
                in_vain += self.exploration.has_only_postponed and case is self.exploration.cases[-1]
                if in_vain == _MOST_POSTPONED:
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
            self.question.shape.sides,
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
        proved = (case for case in self._promising() if ending(case) is Ending.PROVED)
        return Sizes(self.question.users_shape, [region for case in proved for region in self._compared(case)])

    def _compared(self, case: Case[Settled]) -> Iterator[SizeRegion]:
        assert isinstance(case.outcome, Success)
        with suppress(Unfollowed):  # the set may lack sizes, so one that cannot be worked out is left out
            yield from with_an_interior(self.question.shape, case.region, case.outcome.arguments)


def _departing(region: SizeRegion, others: list[SizeRegion]) -> list[tuple[int, Lengths]]:
    """The variables that have values in ``region`` which they have in none of the ``others``, with those values."""
    return [
        (place, lengths)
        for place, lengths in enumerate(region.lengths)
        if not any(lengths & other.lengths[place] for other in others)
    ]
