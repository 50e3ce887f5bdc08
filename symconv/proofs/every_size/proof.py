"""A proof for every size."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from symconv.arguments import shape_text
from symconv.proofs.checker.certificates import Certificate
from symconv.proofs.checker.replay import Argument, Rejected
from symconv.proofs.every_size.settling import Empty, Ending, Refusal, ending, settle
from symconv.proofs.narration import narrate
from symconv.proofs.proof import Proof
from symconv.proofs.question import Question
from symconv.proofs.steps import Section
from symconv.sizes.cases import Case, exempt_in, exemptions, run_case
from symconv.sizes.describing import region_text
from symconv.sizes.polynomials import Point
from symconv.sizes.regions import SizeRegion, uncovered
from symconv.sizes.runs import Retelling
from symconv.sizes.sets import united
from symconv.sizes.shapes import OpenShape, Sides
from symconv.sizes.stops import Stop


class _Checked(NamedTuple):
    """The outcome of a case that the checker accepted."""

    question: Question
    arguments: list[Argument]


class CaseCertificate(NamedTuple):
    """Where to run the checker, and its ``certificates``. There are none for sizes that do not count."""

    start: SizeRegion
    example: Point
    certificates: tuple[Certificate, ...] | None


@dataclass(frozen=True, eq=False, repr=False)
class EverySizeProof(Proof):
    """Its ``packed_shape`` holds sizes, and it has a :class:`CaseCertificate` for each case."""

    certificates: tuple[CaseCertificate, ...]  # type: ignore[assignment]

    def written(self, *, general: bool) -> tuple[Section, ...]:
        shape = OpenShape(self.packed_shape or ())
        if self.opened is None:
            return super().written(general=general)  # which says that the model is gone
        asked = Question(self.opened, self.claim, None).afresh()
        cases = [self._replayed(asked, shape, case) for case in self.certificates]
        covers = [*(case.region for case in cases), *(exempt.region for exempt in exempt_in(cases))]
        for gap in uncovered([shape.allowed], covers):
            raise Rejected(f"no case covers {region_text(shape.variables, gap)}")
        if not any(map(_is_proved, cases)):
            raise Rejected("the claim compares nothing")
        return tuple(_sections(shape, cases, general=general))

    def _replayed(self, asked: Question, shape: OpenShape, given: CaseCertificate) -> Case[object]:
        """A case as the checker finds it, on a fresh trace. Raises unless it is proved or does not count."""
        if given.certificates is None:
            case = run_case(shape, given.start, given.example, lambda sides: settle(asked._replace(shape=sides)))
            if ending(case) is not Ending.EXCUSED:
                raise Rejected(f"it has no certificate for {region_text(shape.variables, case.region)}")
            return case
        checked = run_case(shape, given.start, given.example, partial(self._checked, given.certificates))
        if isinstance(checked.outcome, Stop):
            raise Rejected(f"the checker cannot follow the size {shape_text(shape.at(given.example))}")
        if isinstance(checked.outcome, Exception):
            raise checked.outcome
        return checked

    def _checked(self, certificates: tuple[Certificate, ...], sides: Sides) -> _Checked:
        return _Checked(*Proof(self.opened, self.claim, sides, sides, (), self.all_weights, certificates).checked())


def _is_proved(case: Case[object]) -> bool:
    return isinstance(case.outcome, _Checked)


def _sections(shape: OpenShape, cases: Sequence[Case[object]], *, general: bool) -> Iterator[Section]:
    """The first case that is proved in full or, if ``general``, all of them."""
    proved = list(filter(_is_proved, cases))
    told = [_told(case, general=general) for case in proved[: None if general else 1]]
    rule = partial(_rule, shape)
    words = [
        f"The claim is about every size {shape} that the model takes. Each case below is derived with "
        f"{' and '.join(variable.name for variable in shape.variables)} left open, and holds wherever the comparisons "
        "of sizes that it makes come out the same."
    ]
    for kind, what in ((Refusal, "The model rejects"), (Empty, "There is nothing to compare at")):
        if regions := [case.region for case in cases if isinstance(case.outcome, kind)]:
            words.append(f"{what} {rule(regions)}.")
    words += [f"Sizes at which {why} are left out." for why in exemptions(shape, cases)]
    yield from (*told[0][:1], Section("Sizes.", (" ".join(words),)))
    for number, case in enumerate(proved):
        rest = "" if number < len(told) else " The checker has accepted a derivation of the same kind."
        yield Section(f"Case {number + 1}." if proved[1:] else "Case.", (f"It holds for {rule([case.region])}.{rest}",))
        yield from told[number][1:-1] if number < len(told) else ()
    claim, ending_words = told[0][-1].heading, told[0][-1].words[-1:]
    yield Section(claim, ("No other size is left. ", *ending_words))


def _rule(shape: OpenShape, regions: Sequence[SizeRegion]) -> str:
    return "; or ".join(region_text(shape.variables, region) for region in united(regions))


def _told(case: Case[object], *, general: bool) -> tuple[Section, ...]:
    assert isinstance(case.outcome, _Checked)
    with Retelling(case.region, case.example).active():
        return narrate(*case.outcome, general=general)
