"""Picks one example after another, until the cases cover every size. Nothing here is trusted."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic

from symconv import limits
from symconv.sizes.cases import Case, Value, run_case
from symconv.sizes.lengths import Lengths
from symconv.sizes.polynomials import Point, Polynomial
from symconv.sizes.regions import SizeRegion, uncovered
from symconv.sizes.shapes import OpenShape
from symconv.sizes.stops import Unfollowed

_EFFORT_OF_A_RUN = 3000  # in comparisons, beyond those that it makes
# By the number of open sides. Most models take these, and can be run at them if they must be.
_USUAL_SIDES = {1: (1024,), 2: (320, 256), 3: (96, 64, 128)}
_SMALL_SIDES = (16, 32, 8)
_LONG = 2**12


class Exploration(Generic[Value]):
    """The cases of ``compute`` over a shape, each found when the iteration first gets to it.

    ``left`` are the sizes, of all or of those ``within`` a region, that no case covers yet. Some stay if no example
    is found for them, or once the effort is spent.
    """

    def __init__(
        self,
        shape: OpenShape,
        compute: Callable[[Any], Value],
        within: SizeRegion | None = None,
        near: Point | None = None,
    ) -> None:
        self.shape, self._compute, self._near = shape, compute, near or usual_point(shape)
        self.cases: list[Case[Value]] = []
        self.left = [shape.allowed if within is None else shape.allowed & within]
        self.effort = 0

    def __iter__(self) -> Iterator[Case[Value]]:
        for number in itertools.count():
            if number == len(self.cases) and not self._explore():
                return
            yield self.cases[number]

    def _explore(self) -> bool:
        if self.effort > limits.SIZE_EFFORT:
            return False
        for region in sorted(self.left, key=_reluctance):
            if (example := example_in(region, self._near)) is not None and self._is_worth_a_run(example):
                case = run_case(self.shape, _start(self.shape.universe, region), example, self._compute)
                self.cases.append(case)
                self.left = uncovered(self.left, [case.region, *(exempt.region for exempt in case.exempt)])
                self.effort += case.effort + _EFFORT_OF_A_RUN + 10 * len(self.left)
                return True
        return False

    def _is_worth_a_run(self, example: Point) -> bool:
        """A model that was not followed may build tables for pairs of positions, and has no proof for all sizes."""
        return max(example, default=0) <= _LONG or not any(isinstance(case.outcome, Unfollowed) for case in self.cases)


def _reluctance(region: SizeRegion) -> tuple[bool, int]:
    """Huge sizes are slow to trace, and pinned ones cover little. Both come last, since other cases may cover them."""
    ends = [(lengths.first(), lengths.last()) for lengths in region.lengths]
    return any(first and first > 2**15 for first, _ in ends), sum(first == last for first, last in ends)


def usual_point(shape: OpenShape) -> Point:
    """One at which a model is likely to run."""
    return shape.near(_USUAL_SIDES.get(shape.count, _SMALL_SIDES))


def _start(universe: SizeRegion, region: SizeRegion) -> SizeRegion:
    """All sizes, but with the variables that ``region`` pins or equates. A run there needs fewer symbols."""
    for place, lengths in enumerate(region.lengths):
        if lengths.first() == lengths.last():
            universe = universe.within(place, lengths)
    for a, b in region.equal_variables:
        gap, both = Polynomial.of(a) - Polynomial.of(b), universe.lengths[a.place] & universe.lengths[b.place]
        universe = SizeRegion(universe.within(a.place, both).within(b.place, both).lengths, universe.ties | {gap, -gap})
    return universe


def _nearest(lengths: Lengths, targets: Iterable[int]) -> list[int]:
    """For each target the next member or, failing that, the last."""
    return list(dict.fromkeys(filter(None, (lengths.first(target) or lengths.last() for target in targets))))


def _points(region: SizeRegion, options: Sequence[Sequence[int]]) -> Iterator[Point]:
    """The region's points among some ``options`` for each variable, or with equal values where it asks for those."""
    for point in itertools.islice(itertools.product(*options), 4096):
        values = list(point)
        for a, b in region.equal_variables:
            shared = region.lengths[a.place] & region.lengths[b.place]
            values[a.place] = values[b.place] = next(iter(_nearest(shared, [values[a.place]])), 0)
        if tuple(values) in region:
            yield tuple(values)


def example_in(region: SizeRegion, near: Point) -> Point | None:
    """A point of the region, if one is found. Unless ties forbid it, it is the next from ``near`` on."""
    targets = ([n, 2 * n, n // 2, n + 1, min(near), max(near), 1, 4 * n, 2**6 * n, 2**20, limits.SIDE] for n in near)
    return next(_points(region, list(map(_nearest, region.lengths, targets))), None)


def small_points(regions: Iterable[SizeRegion]) -> list[Point]:
    """Some points of the regions, the smallest first: the first few along each variable, and then ever sparser ones."""
    found: set[Point] = set()
    for region in regions:
        options = []
        for lengths in region.lengths:
            ladder = ((lengths.first() or 1) << power for power in range(24))
            options.append(_nearest(lengths, [*itertools.islice(lengths, 4), *ladder]))
        found.update(_points(region, [own[: None if region.ties else 2] for own in options]))
        for step in range(max(map(len, options))):  # all sides grow together
            found.update(_points(region, [own[: step + 1][-1:] for own in options]))
    return sorted(found, key=lambda point: (math.prod(point), max(point), point))
