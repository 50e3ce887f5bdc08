"""Finds ``Result.sizes`` when it is first read."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from symconv.errors import SymconvError
from symconv.pickling import IfPossible
from symconv.proofs.every_size.question import OpenQuestion
from symconv.proofs.proof import Proof
from symconv.proofs.question import Question, UsersShape
from symconv.results import KnownSizes, Result, SizeSearch
from symconv.sizes.regions import SizeRegion
from symconv.sizes.sets import Sizes
from symconv.sizes.shapes import OpenShape

if TYPE_CHECKING:
    from symconv.proofs.every_size.coverage import Coverage


class SizesOfCases:
    """For a shape with open sides. If it ``is_void``, the model contradicted its trace, and no size is proved."""

    def __init__(self, coverage: "Coverage", *, is_void: bool = False) -> None:
        self._coverage, self._is_void = coverage, is_void

    @property
    def found(self) -> Sizes:
        return Sizes(self._coverage.question.users_shape) if self._is_void else self._coverage.sizes

    @property
    def at_hand(self) -> Sizes | None:
        return self.found if self._coverage.is_complete else None

    def __reduce__(self) -> tuple[type[KnownSizes], tuple[Sizes, bool]]:
        return KnownSizes, (self.found, True)


class SizesAround:
    """For a shape in numbers, or the infinite grid: the same question with every spatial side left open."""

    def __init__(self, question: Question | None, shape: UsersShape, verdict: str, proof: Proof | None = None) -> None:
        self._question, self._shape, self._verdict, self._proof = question, shape, verdict, proof

    @classmethod
    def of(cls, question: Question, result: Result) -> "SizesAround":
        return cls(question, result.shape, result.verdict, result.proof)

    @cached_property
    def found(self) -> Sizes:
        from symconv.proofs.every_size.coverage import Coverage

        question, proof, shape = self._question, self._proof, self._shape
        if question is None and proof is not None and proof.opened is not None:
            question = Question(proof.opened, proof.claim, proof.packed_shape)
        is_proved = self._verdict == "proved" and shape is not None
        if question is None or not question.is_transparent or question.model.size_symbols:
            return Sizes(OpenShape(shape or ()), [SizeRegion(())] if is_proved else [])
        around = OpenQuestion.around(question)
        sizes = Sizes(around.users_shape)
        with suppress(SymconvError):  # the claim may make sense at this size alone
            sizes = Coverage(around).sizes
        if self._verdict == "refuted" and shape in sizes:
            return Sizes(sizes.shape)  # the model contradicts its trace
        if is_proved and shape not in sizes and (point := sizes.shape.point_of(shape)):
            return Sizes(sizes.shape, [*sizes.regions, SizeRegion.of_point(point)])
        return sizes

    @property
    def at_hand(self) -> None:
        return None

    def __reduce__(self) -> tuple[Callable[..., SizeSearch], tuple[object, ...]]:
        if "found" in vars(self):
            return KnownSizes, (self.found,)
        question = None if self._proof is not None else IfPossible(self._question)  # a proof has the model already
        return SizesAround, (question, self._shape, self._verdict, self._proof)
