"""The sizes at which a claim about the interior has something to compare. At the others it holds for no good reason."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial

from symconv.proofs.checker.conclusion import conclude
from symconv.proofs.checker.replay import Argument, Derivation
from symconv.sizes import Size
from symconv.sizes.cases import run_case
from symconv.sizes.exploring import Exploration, example_in
from symconv.sizes.lengths import Lengths
from symconv.sizes.polynomials import variables_in
from symconv.sizes.regions import SizeRegion, uncovered
from symconv.sizes.sets import united
from symconv.sizes.shapes import OpenShape

_MOST_CRAMPED = 1024  # sizes along an axis that have an interior, but no room to move in it
_LARGE = 2**24  # a side at which every model has an interior, if it has one at any


def with_an_interior(shape: OpenShape, region: SizeRegion, arguments: Sequence[Argument]) -> list[SizeRegion]:
    """The part of a case's ``region`` in which its ``arguments`` compare something, or nearly all of that."""
    derivations = [own for own in arguments if isinstance(own, Derivation) and own.goal.relation.region.interior]
    if not derivations:
        return [region]
    axes, regions = range(derivations[0].goal.plain.ndim), [region]
    exchanges_axes = any(own.goal.turning.source != tuple(axes) for own in derivations)
    for together in [tuple(axes)] if exchanges_axes else [(axis,) for axis in axes]:
        found = united(_roomy(shape, region, derivations, together))
        regions = [both for own in regions for other in found if not (both := own & other).is_empty]
    if not exchanges_axes and not all(isinstance(shift, int) for own in derivations for shift in own.goal.shifts):
        return uncovered(regions, [corner for own in regions for corner in _without_room(shape, own, derivations)])
    return regions


def _without_room(shape: OpenShape, region: SizeRegion, derivations: Sequence[Derivation]) -> Iterator[SizeRegion]:
    """The smallest sizes, if no axis has room there for an offset that is a symbol. It needs that along one only."""
    compares = partial(_compares, derivations, range(derivations[0].goal.plain.ndim))
    least = example_in(region, (1,) * len(shape.variables))
    if least is None or run_case(shape, region, least, compares).outcome is True:
        return
    corner = region
    for place, lengths in enumerate(region.lengths):
        points = ((*least[:place], value, *least[place + 1 :]) for value in itertools.islice(lengths, _MOST_CRAMPED))
        roomy = (
            own[place] for own in points if own in region and run_case(shape, region, own, compares).outcome is True
        )
        if (first := next(roomy, None)) is not None:
            corner = corner.within(place, Lengths.between(1, first - 1))
    yield corner


def _compares(derivations: Sequence[Derivation], axes: Sequence[int], _: object) -> bool:
    return not any(conclude(own.goal, own.facts[-1], axes).empty for own in derivations)


def _roomy(
    shape: OpenShape, region: SizeRegion, derivations: Sequence[Derivation], axes: Sequence[int]
) -> list[SizeRegion]:
    """From the largest sizes down to the first without an interior. Below that, each layer would make a case."""
    sides = [derivations[0].goal.plain.input.sides[axis] for axis in axes]
    places = {place for side in sides if isinstance(side, Size) for place in variables_in(side.polynomial)}
    exploration = Exploration(shape, partial(_compares, derivations, axes), region, (_LARGE,) * len(shape.variables))
    for case in exploration:
        if case.outcome is not True and any(case.example[place] < _LARGE for place in places):
            below = (Lengths.between(1, value if place in places else None) for place, value in enumerate(case.example))
            exploration.skip([SizeRegion(tuple(below))])
    return [case.region for case in exploration.cases if case.outcome is True]
