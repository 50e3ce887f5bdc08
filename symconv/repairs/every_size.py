"""Proves the repairs that were found at one size again, at every size that was asked about."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Self

from symconv.arguments import shape_text
from symconv.errors import SymconvError
from symconv.pickling import IfPossible
from symconv.proofs.blame.failure import Failure
from symconv.proofs.every_size.coverage import Coverage
from symconv.proofs.every_size.question import OpenQuestion
from symconv.proofs.every_size.settling import Ending
from symconv.results import KnownRepairs, Repair, Repairs

_QUICK = 100  # primitives, times the cases of sizes, that are proved again while a result is printed


class RepairsAtEverySize:
    """Those of the repairs ``at_one_size`` that hold for all of a ``question``; all of them, if none is proved to.

    The question is ``None`` if its model did not pickle. ``work`` is what its own answer took, in primitives.
    """

    def __init__(self, at_one_size: Repairs, question: OpenQuestion | None, work: int) -> None:
        self._at_one_size, self._question, self._work = at_one_size, question, work

    @classmethod
    def of(cls, at_one_size: Repairs, coverage: Coverage) -> Self:
        question, cases = coverage.question, coverage.exploration.cases
        example = next((case.outcome.goal for case in cases if isinstance(case.outcome, Failure)), None)
        return cls(at_one_size, question, len(cases) * len(example.plain.nodes) if example else 0)

    @cached_property
    def cheap(self) -> KnownRepairs:
        found, is_complete = self._at_one_size.cheap
        if self._work <= _QUICK or not found:
            return KnownRepairs(self._everywhere(found), is_complete)
        return KnownRepairs(tuple(map(_at_its_size, found)), is_complete=False)

    @cached_property
    def found(self) -> tuple[Repair, ...]:
        return self.cheap.found if self.cheap.is_complete else self._everywhere(self._at_one_size.found)

    def __reduce__(self) -> tuple[Callable[..., Repairs], tuple[object, ...]]:
        if self.cheap.is_complete:
            return KnownRepairs, self.cheap
        return RepairsAtEverySize, (self._at_one_size, IfPossible(self._question), self._work)

    def _everywhere(self, repairs: tuple[Repair, ...]) -> tuple[Repair, ...]:
        return tuple(filter(None, map(self._proved_again, repairs))) or tuple(map(_at_its_size, repairs))

    def _proved_again(self, repair: Repair) -> Repair | None:
        if self._question is None or repair.proof.opened is None:
            return None
        example = self._question.example._replace(model=repair.proof.opened, claim=repair.property)
        coverage = Coverage(self._question._replace(example=example))
        with suppress(SymconvError):
            coverage.explore_for_a_verdict()
            if coverage.is_complete and coverage.cases(Ending.PROVED) and not coverage.cases(Ending.UNPROVED):
                return replace(repair, description=f"at every length, {repair.description}", proof=coverage.proof)
        return None


def _at_its_size(repair: Repair) -> Repair:
    return replace(repair, description=f"at {shape_text(repair.proof.shape or ())}, {repair.description}")
