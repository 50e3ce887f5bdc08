"""How one case of a claim ends."""

from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from symconv.errors import SymconvError
from symconv.frontends.empty_outputs import has_empty_output
from symconv.limits import PastLimit
from symconv.proofs.attempt import Success, attempt, attempt_relation
from symconv.proofs.blame.failure import Failure
from symconv.proofs.question import Question
from symconv.sizes import is_open
from symconv.sizes.cases import Case
from symconv.sizes.runs import Exemption, current_run
from symconv.sizes.shapes import OpenChannels
from symconv.sizes.stops import LeftOut, Unfollowed


class Refusal(NamedTuple):
    """The model does not take the shape."""

    error: SymconvError


class Empty(NamedTuple):
    """Some relation compares nothing, and all the others hold."""


Settled: TypeAlias = Success | Failure | Refusal | Empty


class Ending(Enum):
    """What a case means for a claim about every size."""

    PROVED = auto()
    EXCUSED = auto()  # its sizes do not count, or may be left out
    UNPROVED = auto()


def settle(question: Question, *, thorough: bool = True) -> Settled:
    """Within a run. Raises for a mistake in the claim, or past a limit. If ``thorough``, numbers may be written out."""
    try:
        traces = [model.graphs(question.shape) for model in question.models]
    except (OpenChannels, PastLimit):
        raise
    except SymconvError as error:
        return Refusal(error)
    if all(map(has_empty_output, traces)):
        current_run().leave_out(Exemption.NARROW)
    question.check_output_can_follow()
    outcome = attempt(question, thorough=thorough and not is_open(question.shape))
    if isinstance(outcome, Success) or not _is_empty(outcome):
        return outcome
    parts = question.per_output().values()
    outcomes = (attempt_relation(part, relation) for part in parts for relation in part.relations())
    return next((own for own in outcomes if isinstance(own, Failure) and not _is_empty(own)), Empty())


def _is_empty(failure: Failure) -> bool:
    return failure.empty and not failure.faults


def ending(case: Case[Settled]) -> Ending:
    match case.outcome:
        case Success():
            return Ending.PROVED
        case Refusal() | Empty() | LeftOut():
            return Ending.EXCUSED
        case Failure() | Unfollowed():
            return Ending.UNPROVED
        case error:
            raise error
