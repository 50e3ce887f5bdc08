"""The input sizes at which flipping the input provably equals flipping the kernels."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from functools import cached_property, partial
from numbers import Integral
from typing import NamedTuple

from symconv import limits
from symconv.arguments import whole
from symconv.errors import SymconvError
from symconv.frontends.model import Model
from symconv.geometry.features import feature_graph
from symconv.graph.nodes import Graph, Layout
from symconv.pickling import IfPossible
from symconv.sizes.describing import lengths_text, rule_of
from symconv.sizes.exploring import Exploration, usual_point
from symconv.sizes.lengths import Lengths
from symconv.sizes.shapes import OpenShape

_NOTHING = Lengths([])
_MOST_ALONE = 64  # sizes in each direction that are proved one by one, where no case covers them


class Resizer:
    """Holds a model for what it does at other sizes than that of ``layout``."""

    def __init__(self, model: Model | None, layout: Layout) -> None:
        self.model, self.layout = model, layout

    def __reduce__(self) -> tuple[type[Resizer], tuple[object, ...]]:
        return Resizer, (IfPossible(self.model), self.layout)

    @property
    def sides(self) -> tuple[int | None, ...]:
        """Those of the input that are numbers."""
        sides = (self.layout.shape[axis] for axis in self.layout.spatial)
        return tuple(side if isinstance(side, int) else None for side in sides)

    def mirrors(self, axis: int, shape: tuple[int, ...]) -> bool | None:
        """``None`` if the model rejects the shape."""
        from symconv.proofs.mirroring import mirrors

        if self.model is None:
            raise SymconvError(
                f"shape={shape} needs a trace, but the model could not be pickled with this geometry; analyze it again."
            )
        try:
            graph: Graph | None = self.model.graph(shape)
        except SymconvError:
            return None
        if graph is None or graph.opaque or graph.input_layout.axes != self.layout.axes:
            return False
        return mirrors(feature_graph(graph), axis)


class _Cases(NamedTuple):
    """The sizes along one axis that are ``proved``, that are ``rejected``, and that ``fail``, each by some case.

    Of the rest, a proof may leave out the ``exempt`` ones.
    """

    proved: Lengths
    rejected: Lengths
    fail: Lengths
    exempt: Lengths

    @property
    def undecided(self) -> Lengths:
        return Lengths.between(1, limits.SIDE) - self.proved - self.rejected - self.fail


class MirrorSizes:
    """The sizes along one axis at which flipping the input is proved to equal flipping the kernels.

    It prints as a rule, such as "n = 1 (mod 32)", which is proved for all sizes but the few at which a map is one pixel
    wide. ``n in sizes`` also answers for those, and is false if the model rejects the size. Where a layer's size
    cannot be left open, it prints the nearest sizes that work, "and perhaps others".

    Attributes
    ----------
    analysed : int or None
        The size that the geometry was found at.
    """

    def __init__(self, resizer: Resizer, axis: int, period: int | None) -> None:
        self._resizer, self._axis, self._period = resizer, axis, period
        self.analysed = resizer.sides[axis]
        self._alone: dict[int, bool] = {}

    def __getstate__(self) -> dict[str, object]:
        str(self), self.nearest()  # a printout needs no model then
        return vars(self)

    @cached_property
    def _cases(self) -> _Cases:
        """With the other sides as they are or, if the model ties them to this one, with any that it takes."""
        sides = self._resizer.sides
        found = self._explored(tuple(None if axis == self._axis else side for axis, side in enumerate(sides)))
        if (
            len(sides) > 1
            and None not in sides
            and not found.proved.has_large_members
            and found.rejected.has_large_members
        ):
            wider = self._explored((None,) * len(sides))
            if wider.proved.has_large_members:
                return wider
        return found

    def _explored(self, sides: tuple[int | None, ...]) -> _Cases:
        shape, place = OpenShape.of(self._resizer.layout.resized(sides)), sides[: self._axis].count(None)
        # At the analysed size the model is known to run, and quickly.
        known = [side for side, given in zip(self._resizer.sides, sides, strict=True) if given is None]
        near = tuple(own or usual for own, usual in zip(known, usual_point(shape), strict=True))
        by_outcome, exempt = dict.fromkeys((True, None, False), _NOTHING), _NOTHING
        for case in Exploration(shape, partial(self._resizer.mirrors, self._axis), near=near):
            lengths, pairs = case.region.lengths, case.region.equal_variables
            if isinstance(case.outcome, bool | None) and len(case.region.ties) == 2 * len(pairs):
                own = lengths[place]
                for a, b in pairs:
                    own &= lengths[a.place] & lengths[b.place] if place in (a.place, b.place) else own
                by_outcome[case.outcome] |= own
            for region, _ in case.exempt:
                if all(a <= b for k, (a, b) in enumerate(zip(lengths, region.lengths, strict=True)) if k != place):
                    exempt |= region.lengths[place]
        proved, rejected, fail = by_outcome.values()
        if len(shape.variables) > 1:  # another side may be at fault, so only what is left after that counts
            return _Cases(proved, _NOTHING, (rejected | fail) - proved - exempt, exempt - proved)
        return _Cases(proved, rejected, fail, exempt - proved)

    def __contains__(self, size: object) -> bool:
        if not isinstance(size, Integral) or not 1 <= int(size) <= limits.SIDE:
            return False
        if "_cases" in vars(self) and int(size) not in self._cases.undecided:
            return int(size) in self._cases.proved
        return self._is_proved_alone(int(size))

    def _is_proved_alone(self, size: int) -> bool:
        """The other axes stay or grow as much, as the model allows."""
        if size not in self._alone:
            sides, growth = self._resizer.sides, size - (self.analysed or 0)
            alone = tuple(size if axis == self._axis or side is None else side for axis, side in enumerate(sides))
            together = tuple(size if None in sides else max(1, (side or 0) + growth) for side in sides)
            answers = (
                self._resizer.mirrors(self._axis, self._resizer.layout.resized(own)) for own in (alone, together)
            )
            self._alone[size] = next((answer for answer in answers if answer is not None), False)
        return self._alone[size]

    def nearest(self, size: int | None = None) -> tuple[int, ...]:
        """The closest working size below ``size`` and the closest above it, as far as there are any.

        ``size`` defaults to the analysed one, and is itself the answer if it works.
        """
        size = (self.analysed or 1) if size is None else whole(size, "size", least=1)
        possible = self._cases.proved | self._cases.undecided
        if size in self:
            return (size,)
        found = (next(filter(self.__contains__, self._outwards(possible, size, step)), None) for step in (-1, 1))
        return tuple(filter(None, found))

    def _outwards(self, possible: Lengths, size: int, step: int) -> Iterator[int]:
        """The sizes from ``size`` on that may work: one period of them, and then the next that is proved."""

        def following(lengths: Lengths, number: int) -> int | None:
            return lengths.first(number + 1) if step > 0 else lengths.last(number - 1)

        number: int | None = size
        for _ in itertools.repeat(None, min(self._period or _MOST_ALONE, _MOST_ALONE)):
            if number is not None and (number := following(possible, number)) is not None:
                yield number
        yield from filter(None, [following(self._cases.proved, size)])

    def __str__(self) -> str:
        proved, _, _, exempt = cases = self._cases
        is_settled = cases.undecided <= exempt
        if proved.has_large_members:
            return lengths_text("n", proved | (exempt & rule_of(proved))) + (
                "" if is_settled else ", and perhaps others"
            )
        if is_settled and (self.analysed or 0) not in exempt:
            return lengths_text("n", proved)
        nearest = self.nearest()
        return f"n = {', '.join(map(str, nearest))}, and perhaps others" if nearest else "no n is known"

    __repr__ = __str__
