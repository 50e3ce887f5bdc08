"""Proves the repairs that were found at one size again, at every size that was asked about."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from symconv.arguments import shape_text
from symconv.errors import SymconvError
from symconv.pickling import IfPossible
from symconv.proofs.every_size.coverage import Coverage
from symconv.proofs.every_size.question import OpenQuestion
from symconv.proofs.every_size.settling import Ending
from symconv.proofs.proof import Proof
from symconv.results import KnownRepairs, Repair, Repairs

_SMALL = 60  # primitives in a model that is traced at open sizes while a result is printed


class RepairsAtEverySize:
    """Those of the repairs ``at_one_size`` that hold for all of a ``question``; all of them, if none is proved to.

    The question is ``None`` if its model did not pickle.
    """

    def __init__(self, at_one_size: Repairs, question: OpenQuestion | None) -> None:
        self._at_one_size, self._question = at_one_size, question

    @cached_property
    def cheap(self) -> KnownRepairs:
        found, is_complete = self._at_one_size.cheap
        if all(_is_small(repair.proof) for repair in found):
            return KnownRepairs(self._everywhere(found), is_complete)
        return KnownRepairs(tuple(map(_at_its_size, found)), is_complete=False)

    @cached_property
    def found(self) -> tuple[Repair, ...]:
        return self.cheap.found if self.cheap.is_complete else self._everywhere(self._at_one_size.found)

    def __reduce__(self) -> tuple[Callable[..., Repairs], tuple[object, ...]]:
        if self.cheap.is_complete:
            return KnownRepairs, self.cheap
        return RepairsAtEverySize, (self._at_one_size, IfPossible(self._question))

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


def _is_small(proof: Proof) -> bool:
    graphs = () if proof.opened is None else proof.opened.graphs(proof.packed_shape).values()
    return sum(len(graph.nodes) for graph in graphs) <= _SMALL


def _at_its_size(repair: Repair) -> Repair:
    return replace(repair, description=f"at {shape_text(repair.proof.shape or ())}, {repair.description}")
