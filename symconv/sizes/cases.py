"""A case is one run, with the sizes that it stands for."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from symconv.errors import SymconvError
from symconv.sizes.polynomials import Point, Polynomial
from symconv.sizes.regions import SizeRegion
from symconv.sizes.runs import Exempt, Exemption, SizeRun
from symconv.sizes.shapes import OpenChannels, OpenShape
from symconv.sizes.size import Size
from symconv.sizes.stops import Stop

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class Case(Generic[Value]):
    """At every point of ``region``, a computation goes as it did at ``example``.

    Its ``outcome`` is what it returned, the error that it raised, or why it stopped. On the way it found the ``exempt``
    sizes. ``start`` and ``example`` are all that is needed to run it again.
    """

    start: SizeRegion
    example: Point
    region: SizeRegion
    exempt: tuple[Exempt, ...]
    outcome: Value | SymconvError | Stop
    effort: int


def run_case(shape: OpenShape, start: SizeRegion, example: Point, compute: Callable[[Any], Value]) -> Case[Value]:
    """Call ``compute`` with the shape. A variable that ``start`` pins is a number, and equal ones are the same."""
    values: list[Any] = [Size(Polynomial.of(variable)) for variable in shape.variables]
    for place, lengths in enumerate(start.lengths):
        if lengths.first() == lengths.last():
            values[place] = lengths.first()
    for earlier, later in start.equal_variables:
        values[later.place] = values[earlier.place]
    outcome: Value | SymconvError | Stop
    run = SizeRun(start, example)
    try:
        with run.active():
            outcome = compute(shape.at(values))
    except OpenChannels:
        raise
    except (SymconvError, Stop) as error:
        outcome = error
    return Case(start, example, run.region, tuple(dict.fromkeys(run.exempt)), outcome, run.effort)


def exempt_in(cases: Iterable[Case[Any]]) -> list[Exempt]:
    """The sizes that some cases leave out, each set once."""
    return list(dict.fromkeys(exempt for case in cases for exempt in case.exempt))


def exemptions(shape: OpenShape, cases: Iterable[Case[Any]]) -> list[Exemption]:
    """Why some cases leave out sizes that an array can have."""
    return list(dict.fromkeys(why for region, why in exempt_in(cases) if not (region & shape.allowed).is_empty))
