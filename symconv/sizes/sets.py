"""The sets of shapes that users hold."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from functools import cached_property

from symconv.sizes.describing import region_data, region_text
from symconv.sizes.regions import SizeRegion, uncovered
from symconv.sizes.shapes import OpenShape


class Sizes:
    """The shapes at which a claim is proved. Test one with ``shape in sizes``, or print the rule.

    A shape that is not among them may fail, be rejected by the model, leave the claim nothing to compare, or have been
    left out of the proof.

    Examples
    --------
    >>> halve = sc.Conv(weights=[1, 2, 1], stride=2, padding=1)
    >>> sizes = sc.prove(halve, sc.Equivariance(sc.Flip()), (None,)).sizes
    >>> sizes, (1_000_001,) in sizes
    (n = 1 (mod 2), n >= 3, True)
    """

    def __init__(self, shape: OpenShape, regions: Iterable[SizeRegion] = ()) -> None:
        self.shape, self._given = shape, list(regions)

    @cached_property
    def regions(self) -> list[SizeRegion]:
        """As few as a quick search finds."""
        return united(self._given)

    def __contains__(self, shape: object) -> bool:
        point = self.shape.point_of(shape)
        return point is not None and any(point in region for region in self._given)

    def __bool__(self) -> bool:
        return bool(self.regions)

    def to_dict(self) -> dict[str, object]:
        """Plain data for JSON: the printed ``rule``, and ``cases`` that each give the values of every symbol.

        Those are runs from ``least`` to ``most`` (``None`` if endless) with some ``remainders`` by a ``modulus``.
        """
        cases = [region_data(self.shape.variables, region) for region in self.regions]
        return {"shape": repr(self.shape), "rule": str(self), "cases": cases}

    def __str__(self) -> str:
        if not self.regions:
            return "no size"
        if not self.shape.variables:
            return repr(self.shape)
        rule = "; or ".join(region_text(self.shape.variables, region) for region in self.regions)
        is_plain = self.shape.count == 1 and self.shape.variables[0].name in map(repr, _sides(self.shape))
        return rule if is_plain else f"{self.shape} with {rule}"

    __repr__ = __str__


def _sides(shape: OpenShape) -> Iterable[object]:
    template = shape.template
    return template if isinstance(template, tuple) else itertools.chain(*template.values())


def united(regions: Sequence[SizeRegion]) -> list[SizeRegion]:
    """The same points in fewer regions. Each grows along one variable after another, as far as the others cover it."""
    pending = [region for region in regions if not region.is_empty]
    every = list(pending)
    kept: list[SizeRegion] = []
    while pending:
        region = pending.pop(0)
        for tie in sorted(region.ties, key=repr):
            if not uncovered([wider := SizeRegion(region.lengths, region.ties - {tie})], every):
                region = wider
        for place in range(len(region.lengths)):
            lengths = region.lengths[place]
            for other in every:
                lengths |= other.lengths[place]
            wider = SizeRegion((*region.lengths[:place], lengths, *region.lengths[place + 1 :]), region.ties)
            for gap in uncovered([wider], every):
                lengths -= gap.lengths[place]
            region = SizeRegion(
                (*wider.lengths[:place], lengths | region.lengths[place], *wider.lengths[place + 1 :]), wider.ties
            )
        kept = [*(own for own in kept if uncovered([own], [region])), region]
        pending = [own for own in pending if uncovered([own], kept)]
    return kept
