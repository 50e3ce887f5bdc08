"""From the graphs of every length to one timeline, or to the layer that rules a stream out.

The proof for every size gives finitely many *cases*, each a graph for a set of lengths. Those that serve long signals
must merge into one timeline. It then reaches down over shorter lengths for as long as their cases fit it too. A case
below that may do what it likes, unless a stream would have given outputs by then.
"""

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import replace
from functools import partial, reduce
from itertools import islice
from operator import or_
from typing import NamedTuple

import numpy as np

from symconv import limits
from symconv.errors import SymconvError
from symconv.frontends.model import Model, Shape
from symconv.geometry.features import transparent_graph
from symconv.graph.nodes import Graph
from symconv.rewrites.steps import with_entry
from symconv.sizes.cases import Case, exempt_in
from symconv.sizes.exploring import Exploration
from symconv.sizes.lengths import ALL, Lengths, Piece
from symconv.sizes.runs import Exemption
from symconv.sizes.shapes import OpenShape
from symconv.sizes.stops import Unfollowed
from symconv.streams.merging import Merged
from symconv.streams.obstacles import CannotStream, refuse_obstacles
from symconv.streams.timeline import StreamTimeline
from symconv.streams.variants import Variant, period_of_sides

Graphs = Mapping[str, Graph]

_MOST_LISTED = 2 * limits.PERIOD  # short lengths at which sizes are compared: two of the longest periods
_TINY_PERIODS, _MOST_DOUBTED = 8, 32  # how long the signals may be that are left to a trial, and how many


class Doubt(NamedTuple):
    """A tiny ``length`` whose graph is unlike the others, most likely since a front end treats tiny maps apart.

    The ``refusal`` stands unless a trial at that length shows the same early outputs.
    """

    length: int
    refusal: CannotStream


def timeline_of(model: Model, shape: Shape, axis: int) -> tuple[StreamTimeline, list[Doubt]]:
    """For inputs like ``shape``, of every length along the array's ``axis``."""
    if not model.is_transparent:
        transparent_graph(model, shape)  # which explains
    exploration = Exploration(OpenShape.of(with_entry(shape, axis, None)), model.graphs)
    found, covered = [], Lengths([])
    for case in exploration:
        # A run that stops early has not narrowed its lengths yet, so it may claim some that others have served.
        is_stopped = isinstance(case.outcome, Unfollowed)
        found.append(replace(case, region=case.region.within(0, ~covered)) if is_stopped else case)
        covered = reduce(or_, (own.region.lengths[0] for own in case.exempt), covered | _lengths(case))
        if _lengths(found[-1]).first(limits.PERIOD):  # so that a refusal need not wait for the other cases
            _refuse_at_once(found[-1], axis)
    cases = _Cases(found, ~covered, axis)
    merged = cases.merged(copies_weights=model.can_change)
    return merged.timeline, cases.doubts(merged)


class _Cases:
    """The cases of a finished exploration. Those of the ``long`` lengths are the ``main`` variants."""

    def __init__(self, cases: list[Case[Graphs]], uncovered: Lengths, axis: int) -> None:
        self._all, self._uncovered, self._axis = cases, uncovered, axis
        self._traced = [case for case in self._all if isinstance(case.outcome, Mapping)]
        if not self._traced:
            raise _why_none(self._all)
        horizon, self._longest = self._horizon()
        starts = [piece.start for case in self._traced for piece in _lengths(case).pieces]
        self._start = max(start for start in starts if start <= horizon // 2 + 1)
        self._long = Lengths.between(self._start, horizon)
        self._require_covered(self._long)
        for case in self._all:
            if _lengths(case) & self._long:
                _refuse_at_once(case, axis)
        main = [case for case in self._traced if _lengths(case) & self._long]
        self._spatial = _spatial_axis(_graphs(main[0]), axis)
        self._period = self._period_of(main)
        self._main = [self._repeating(case) for case in main]

    def _horizon(self) -> tuple[int, int | None]:
        """The greatest length that the graphs speak of, and the same again if the model rejects those beyond.

        If it does not, they are too long for an array, or for its own floats to hold. A stream then goes on exactly.
        """
        starts = (own.region.lengths[0].first() for own in exempt_in(self._all) if own.why is Exemption.ROUNDING)
        limit = min([limits.SIDE, *(start - 1 for start in starts if start is not None)])
        accepted = reduce(or_, map(_lengths, self._traced))
        if 2 * (last := accepted.last(limit) or limit) >= limit:
            return limit, None
        self._require_covered(beyond := Lengths.between(last + 1, limit))
        for case in self._all:
            if _lengths(case) & beyond:
                _refuse_at_once(case, self._axis)
        if not accepted.last(last // 2 + 1):
            errors = (f" For a longer one: {case.outcome}" for case in self._all if _lengths(case) & beyond)
            raise SymconvError(
                f"the model cannot stream: it accepts only signals of about {last:,} samples, so its length is built "
                f"in. Give one that takes any length, such as an export with a dynamic axis.{next(errors, '')}"
            )
        return last, last

    def _require_covered(self, lengths: Lengths) -> None:
        if self._uncovered & lengths:
            raise CannotStream("it has more ways to treat a length than symconv can follow")

    def _period_of(self, cases: list[Case[Graphs]]) -> int:
        pieces = ([piece for piece in _lengths(case).pieces if piece.start <= self._start][-1] for case in cases)
        periods = [period_of_sides(_graphs(case), self._spatial) for case in cases]
        period = math.lcm(*periods, *(len(piece.pattern) for piece in pieces))
        limits.refuse_above(limits.PERIOD, period, "the period of the model's lengths", "Stream a part of the model.")
        return period

    def _repeating(self, case: Case[Graphs]) -> Variant:
        """A case of the long lengths, at those of two periods, which must stand for all."""
        lengths, start = _lengths(case), self._start
        pattern = bytes(length in lengths for length in range(start, start + self._period))
        if ALL not in pattern or not lengths & self._long <= Lengths([Piece(start, pattern)]):
            raise CannotStream(f"it changes what it computes at a length of {lengths.first(start):,}")
        listed = start + np.flatnonzero(np.frombuffer(2 * pattern, bool))
        return Variant(_graphs(case), self._spatial, listed, repeats=True)

    def _listed(self, case: Case[Graphs], lengths: Lengths) -> Variant:
        if isinstance(case.outcome, Unfollowed):
            _refuse_at_once(case, self._axis)
        listed = np.fromiter(islice(lengths, _MOST_LISTED), np.int64)
        return Variant(_graphs(case), self._spatial, listed, repeats=len(listed) == _MOST_LISTED)

    def merged(self, *, copies_weights: bool) -> Merged:
        merge = partial(Merged, period=self._period, longest=self._longest, copies_weights=copies_weights)
        merged = merge(variants := self._main)
        regular = Lengths([Piece(0, merged.timeline.accepted.tobytes())])
        missing = regular & Lengths.between(1, self._start - 1)
        while last := missing.last():
            case = next((case for case in self._traced if last in _lengths(case)), None)
            if case is None or last > _MOST_LISTED:
                break
            try:
                variants = [*variants, self._listed(case, _lengths(case) & missing)]
                merged = merge(variants)
            except SymconvError:
                break
            missing -= _lengths(case)
        # A length that only a short case takes is not the timeline's either.
        others = reduce(or_, map(_lengths, self._traced)) - regular
        shortest = 1 + max(missing.last() or 0, others.last(self._start) or 0)
        merged.timeline = replace(merged.timeline, shortest=shortest)
        return merged

    def doubts(self, merged: Merged) -> list[Doubt]:
        """Raises unless each case too short for the timeline begins as it does, or ends before the first output."""
        timeline = merged.timeline

        def gives_outputs(length: int) -> bool:
            return any(map(timeline.known(length).get, timeline.program.outputs))

        at_stake = Lengths.between(
            bisect_left(range(timeline.shortest), True, key=gives_outputs), timeline.shortest - 1
        )
        self._require_covered(at_stake)
        found = []
        for case in self._all:
            if isinstance(case.outcome, Mapping | Unfollowed) and (lengths := _lengths(case) & at_stake):
                try:
                    merged.require_same_start(self._listed(case, lengths))
                except CannotStream as refusal:
                    found += [Doubt(length, refusal) for length in islice(lengths, _MOST_DOUBTED + 1)]
                    if len(found) > _MOST_DOUBTED or found[-1].length > _TINY_PERIODS * self._period:
                        raise
        return found


def _lengths(case: Case[Graphs]) -> Lengths:
    return case.region.lengths[0]


def _graphs(case: Case[Graphs]) -> Graphs:
    assert isinstance(case.outcome, Mapping)
    return case.outcome


def _spatial_axis(graphs: Graphs, axis: int) -> int:
    layout = next(iter(graphs.values())).input_layout
    if axis not in layout.axes:
        raise SymconvError(f"{axis=} holds channels; give one of the axes {layout.spatial}, which hold positions.")
    return layout.axes.index(axis)


def _refuse_at_once(case: Case[Graphs], axis: int) -> None:
    """Raise if a case shows by itself that the model cannot stream."""
    if isinstance(case.outcome, Unfollowed):
        raise CannotStream(
            f"{case.outcome}, so it is not known that the early outputs are the same at every total length"
        )
    if isinstance(graphs := case.outcome, Mapping):
        nodes = dict.fromkeys(node for graph in graphs.values() for node in graph.nodes)
        outputs = {name: graph.output for name, graph in graphs.items()}
        refuse_obstacles(nodes, outputs, _spatial_axis(graphs, axis))


def _why_none(cases: list[Case[Graphs]]) -> SymconvError:
    if unfollowed := [case.outcome for case in cases if isinstance(case.outcome, Unfollowed)]:
        return CannotStream(str(unfollowed[0]))
    errors = (case.outcome for case in cases if isinstance(case.outcome, SymconvError))
    return next(errors, CannotStream("it accepts no length at which its maps are longer than one sample"))
