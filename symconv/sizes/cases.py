"""A case is one run, with the sizes that it stands for."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from symconv.errors import SymconvError
from symconv.sizes.polynomials import Point, Polynomial
from symconv.sizes.regions import SizeRegion
from symconv.sizes.runs import Exempt, Exemption, SizeRun
from symconv.sizes.shapes import OpenChannels, OpenShape, Sides
from symconv.sizes.size import sized
from symconv.sizes.stops import Stop

Value = TypeVar("Value")
_Outcome_co = TypeVar("_Outcome_co", covariant=True)


@dataclass(frozen=True, eq=False)
class Case(Generic[_Outcome_co]):
    """At every point of ``region``, a computation goes as it did at ``example``.

    Its ``outcome`` is what it returned, the error that it raised, or why it stopped. On the way it found the ``exempt``
    sizes. ``start`` and ``example`` are all that is needed to run it again.
    """

    start: SizeRegion
    example: Point
    region: SizeRegion
    exempt: tuple[Exempt, ...]
    outcome: _Outcome_co | SymconvError | Stop
    effort: int


def run_case(shape: OpenShape, start: SizeRegion, example: Point, compute: Callable[[Sides], Value]) -> Case[Value]:
    """Call ``compute`` with the shape. A variable that ``start`` pins is a number, and equal ones are the same."""
    values = [sized(Polynomial.of(variable)) for variable in shape.variables]
    for place, lengths in enumerate(start.lengths):
        if lengths.first() == lengths.last():
            values[place] = example[place]
    for earlier, later in start.equal_variables:
        values[later.place] = values[earlier.place]
    outcome: Value | SymconvError | Stop
    run = SizeRun(start, example)
    try:
        with run.active():
            outcome = compute(shape.sides_at(values))
    except OpenChannels:
        raise
    except (SymconvError, Stop) as error:
        outcome = error
    return Case(start, example, run.region, tuple(dict.fromkeys(run.exempt)), outcome, run.effort)


def run_at(shape: OpenShape, point: Point, compute: Callable[[Sides], Value]) -> Case[Value]:
    """The case of one size alone, at which ``compute`` gets numbers."""
    return run_case(shape, SizeRegion.of_point(point), point, compute)


def exempt_in(cases: Iterable[Case[object]]) -> list[Exempt]:
    """The sizes that some cases leave out, each set once."""
    return list(dict.fromkeys(exempt for case in cases for exempt in case.exempt))


def exemptions(shape: OpenShape, cases: Iterable[Case[object]]) -> list[Exemption]:
    """Why some cases leave out sizes that an array can have."""
    return list(dict.fromkeys(why for region, why in exempt_in(cases) if not (region & shape.allowed).is_empty))
