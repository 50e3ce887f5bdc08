"""Picks one example after another, until the cases cover every size. Nothing here is trusted."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Generic

from symconv import limits
from symconv.sizes.cases import Case, Value, run_case
from symconv.sizes.lengths import Lengths
from symconv.sizes.polynomials import Point, Polynomial, Variable
from symconv.sizes.regions import SizeRegion, uncovered
from symconv.sizes.shapes import OpenShape, Sides
from symconv.sizes.solving import is_solvable, where_nonnegative
from symconv.sizes.stops import Unfollowed

_EFFORT_OF_A_RUN = 3000  # in comparisons, beyond those that it makes
# By the number of open sides. Most models take these, and can be run at them if they must be.
_USUAL_SIDES = {1: (1024,), 2: (320, 256), 3: (96, 64, 128)}
_SMALL_SIDES = (16, 32, 8)


class Exploration(Generic[Value]):
    """The cases of ``compute`` over a shape, each found when the iteration first gets to it.

    ``left`` are the sizes, of all or of those ``within`` a region, that no case covers yet. Some stay if no example
    is found for them, or once the effort is spent.
    """

    def __init__(
        self,
        shape: OpenShape,
        compute: Callable[[Sides], Value],
        within: SizeRegion | None = None,
        near: Point | None = None,
    ) -> None:
        self.shape, self._compute, self._near = shape, compute, near or usual_point(shape)
        self.cases: list[Case[Value]] = []
        self.left = [shape.allowed if within is None else shape.allowed & within]
        self._first = self.left  # those that were not postponed
        self._barren: set[SizeRegion] = set()
        self.effort = 0

    def __iter__(self) -> Iterator[Case[Value]]:
        for number in itertools.count():
            if number == len(self.cases) and not self._explore():
                return
            yield self.cases[number]

    def skip(self, regions: Sequence[SizeRegion]) -> None:
        """Look for no more cases in the regions."""
        left = uncovered(self.left, regions)
        self.left, self._first = left, left if self._first is self.left else uncovered(self._first, regions)

    def postpone(self, region: SizeRegion) -> None:
        """Look for cases in the region only after all others."""
        self._first = uncovered(self._first, [region])

    @property
    def has_only_postponed(self) -> bool:
        return not self._first

    def _explore(self) -> bool:
        for region in [*sorted(self._first, key=_reluctance), *sorted(self.left, key=_reluctance)]:
            if self.effort > limits.SIZE_EFFORT:
                break
            if region in self._barren:
                continue
            self.effort += _EFFORT_OF_A_RUN  # looking in vain takes as long
            with suppress(Unfollowed):  # the region and a tie, or the case, may have no short period in common
                if (example := example_in(region, self._near)) is not None:
                    self._add(run_case(self.shape, _start(self.shape.universe, region), example, self._compute))
                    return True
            self._barren.add(region)
        return False

    def _add(self, case: Case[Value]) -> None:
        self.skip([case.region, *(exempt.region for exempt in case.exempt)])
        self.cases.append(case)
        self.effort += case.effort + sum(map(_effort_to_cut, self.left))


def _effort_to_cut(region: SizeRegion) -> int:
    """Of taking a case out of a region, which holds each of its ties against the others."""
    return 10 + 60 * len(region.ties) ** 2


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
    options = list(map(_nearest, region.lengths, targets))
    return next(itertools.chain(_points(region, options), _solved(region, options)), None)


def _solved(region: SizeRegion, options: Sequence[Sequence[int]]) -> Iterator[Point]:
    """Points at which all variables but one are among the ``options``. The ties are solved for that one."""
    for point, place in itertools.islice(itertools.product(itertools.product(*options), range(len(options))), 256):
        values = [Polynomial.of(Variable(place, "n") if own == place else value) for own, value in enumerate(point)]
        lengths = region.lengths[place]
        for tie in filter(is_solvable, (tie.at(values) for tie in region.ties)):
            lengths &= where_nonnegative(tie)
        yield from _points(region, [_nearest(lengths, [n]) if own == place else [n] for own, n in enumerate(point)])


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
