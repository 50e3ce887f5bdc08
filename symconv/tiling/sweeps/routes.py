"""The way that one pass takes over the image: block by block, and through each block strip by strip."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from symconv.graph.nodes import Node
from symconv.graph.primitives import Attend, Pad, Spread
from symconv.rewrites.ranges import ranges_read
from symconv.rewrites.regions import Box, needed
from symconv.tiling.cuts import round_up
from symconv.tiling.sweeps import costs, pace
from symconv.tiling.sweeps.appetite import Appetite
from symconv.tiling.sweeps.passes import Pass

_FEWEST_ROWS = 4  # of a strip's finest map, before the other axes are cut; fewer would mostly copy their backlog
BEST_STRIP_VALUES = 2**22  # of a strip's largest map; more falls out of the processor's cache
_ROOMY = 0.7  # of the room that is left is as far as a strip grows for speed alone, since a heap has gaps
_COPIES = 2  # of each value: libraries convert and pad their operands, and a backlog is replaced by the next one


class _Lengths(NamedTuple):
    """Along one axis, how many positions of each map are computed: at most in one block, and in all blocks."""

    most: Mapping[Node, int]
    total: Mapping[Node, int]


@dataclass(frozen=True)
class Terrain:
    """A pass that sweeps along ``axis``, with each map's rate and the pass's period along every axis."""

    work: Pass
    appetite: Appetite
    axis: int
    rates: Sequence[Mapping[Node, Fraction]]
    periods: tuple[int, ...]
    _lengths: dict[tuple[int, int], _Lengths] = field(default_factory=dict, repr=False)

    @cached_property
    def extents(self) -> tuple[int, ...]:
        """How many input pixels its targets span."""
        return tuple(
            max((math.ceil(node.sides[axis] / rates[node]) for node in self.work.targets if rates[node]), default=1)
            for axis, rates in enumerate(self.rates)
        )

    @cached_property
    def _middle(self) -> dict[Node, int]:
        """How far each target is when the sweep is half way."""
        rates, pixel = self.rates[self.axis], self.extents[self.axis] // 2
        return {node: math.floor(pixel * rates[node]) for node in self.work.targets if rates[node]}

    @cached_property
    def backlog(self) -> dict[Node, int]:
        return pace.backlog(self.work.nodes, self._middle, self.work.sources, self.axis)

    @cached_property
    def delay(self) -> int:
        """By how many input pixels the sources are read ahead of the targets."""
        rates, until = self.rates[self.axis], pace.demand(self.work.nodes, self._middle, self.work.sources, self.axis)
        reached = max((math.ceil(until[node] / rates[node]) for node in self.work.sources if node in until), default=0)
        return max(0, reached - self.extents[self.axis] // 2)

    @cached_property
    def weights(self) -> int:
        """How many values the runtime's copies of its weights take."""
        computed = (node for node in self.work.nodes if node not in self.work.sources)
        return self.appetite.weight_copies * sum(map(costs.weights_of, computed))

    def runs(self, axis: int, width: int, number: int) -> dict[Node, range]:
        """What that one of the blocks of ``width`` input pixels supplies of each target. The last takes the rest."""
        is_last, runs = (number + 1) * width >= self.extents[axis], {}
        for node in self.work.targets:
            start, stop = (
                min(math.floor(n * width * self.rates[axis][node]), node.sides[axis]) for n in (number, number + 1)
            )
            if run := range(start, node.sides[axis] if is_last else stop):
                runs[node] = run
        return runs

    def lengths(self, axis: int, width: int) -> _Lengths:
        """The blocks in the middle are taken to be alike."""
        if (axis, width) not in self._lengths:
            count = -(-self.extents[axis] // width)
            most, total = dict.fromkeys(self.work.nodes, 1), dict.fromkeys(self.work.nodes, 0)
            for number, alike in ({(count - 1) // 2: count - 2} | {0: 1, count - 1: 1}).items():
                for node, run in needed(
                    self.work.nodes, self.runs(axis, width, number), self.work.sources, axis
                ).items():
                    most[node], total[node] = max(most[node], len(run)), total[node] + alike * len(run)
            self._lengths[axis, width] = _Lengths(most, total)
        return self._lengths[axis, width]


@dataclass(frozen=True)
class Route:
    """Blocks of ``block`` input pixels along each axis, each swept in strips of ``strip``.

    With ``holds_blocks`` all that a block reads and supplies is in memory at once, as in a task of Dask's.
    """

    terrain: Terrain
    block: tuple[int, ...]
    strip: int
    holds_blocks: bool = False

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple(-(-extent // width) for extent, width in zip(self.terrain.extents, self.block, strict=True))

    @property
    def is_one_step(self) -> bool:
        """Whether a strip is a whole block, which then goes through one layer after the other without a backlog."""
        return self.strip >= self.block[self.terrain.axis]

    @property
    def steps(self) -> int:
        """About how many there are in all. The first layers start before the last ones do."""
        rows = self.block[self.terrain.axis] + self.terrain.delay
        return math.prod(self.counts) * (1 if self.is_one_step else -(-rows // self.strip))

    def blocks(self) -> Iterator[dict[Node, Box]]:
        """For each block, the box that it supplies of each target. Together they cover every target once."""
        for numbers in itertools.product(*map(range, self.counts)):
            along = list(map(self.terrain.runs, itertools.count(), self.block, numbers))
            targets = (node for node in along[0] if all(node in runs for runs in along))
            if boxes := {node: tuple(runs[node] for runs in along) for node in targets}:
                yield boxes

    @cached_property
    def arithmetic(self) -> float:
        work, totals = self.terrain.work, [lengths.total for lengths in self._lengths]
        computed = (node for node in work.nodes if node not in work.sources)
        # A variance squares each value before it adds it.
        gathered = (node for one in work.statistics for node in (*one.results, *one.results[1:]))
        own = sum(costs.arithmetic(node) * math.prod(total[node] for total in totals) for node in computed)
        return own + costs.of_a_call(gathered)

    @cached_property
    def values(self) -> int:
        """The most values that it holds at once."""
        terrain, work = self.terrain, self.terrain.work
        ends = {*work.sources, *work.targets}
        passing = sum(node.channels * self._strip_positions[node] for node in ends)
        whole = ends if self.holds_blocks else ()
        blocks = sum(node.channels * self._breadths[node] * self._heights[node] for node in whole)
        at_work = costs.most_alive(work.nodes, self._strip_positions, ends) + max(map(self._scores, work.nodes))
        unfolding = work.nodes if terrain.appetite.unfolds else ()
        unfolded = max((costs.unfolded(node) * self._strip_positions[node] for node in unfolding), default=0)
        looked_at = sum(map(self._looked_at, work.lookups))
        return _COPIES * (self._held + blocks + at_work + looked_at) + passing + unfolded + terrain.weights

    def _read_by_a_strip(self, node: Node) -> list[tuple[range, ...]]:
        """The box of each input that the last strip of a map reads."""
        lengths = [own.most[node] for own in self._lengths]
        lengths[self.terrain.axis] = self._rows(node)
        ends = [range(side - length, side) for side, length in zip(node.sides, lengths, strict=True)]
        return list(zip(*(ranges_read(node, axis, run) for axis, run in enumerate(ends)), strict=True))

    def _looked_at(self, node: Node) -> int:
        """How many values one strip of a lookup is made from. Circular padding reads only what it gives."""
        if isinstance(node.op, Pad):
            return 0
        boxes = zip(node.inputs, self._read_by_a_strip(node), strict=True)
        return sum(x.channels * math.prod(map(len, box)) for x, box in boxes)

    def _scores(self, node: Node) -> int:
        """Attention within bands pairs each query of a strip with each key that any of them reads."""
        if not isinstance(op := node.op, Attend):
            return 0
        keys = math.prod(len(self._read_by_a_strip(node)[1][axis]) for axis in op.axes)
        slots = op.slots(node.inputs[0].space) * op.slots(node.inputs[1].space)
        return costs.SCORE_COPIES * op.heads * slots * keys * self._strip_positions[node]

    @cached_property
    def _held(self) -> int:
        """The values of all backlogs."""
        work, backlog = self.terrain.work, {} if self.is_one_step else self.terrain.backlog
        holders = (node for node in backlog if node in work.sources or not isinstance(node.op, Pad | Spread))
        return sum(node.channels * backlog[node] * self._breadths[node] for node in holders)

    @property
    def _lengths(self) -> list[_Lengths]:
        return list(map(self.terrain.lengths, itertools.count(), self.block))

    @cached_property
    def _heights(self) -> Mapping[Node, int]:
        return self._lengths[self.terrain.axis].most

    @cached_property
    def _breadths(self) -> dict[Node, int]:
        """How many positions each map has across the sweep's axis."""
        across = [lengths.most for axis, lengths in enumerate(self._lengths) if axis != self.terrain.axis]
        return {node: math.prod(most[node] for most in across) for node in self.terrain.work.nodes}

    @cached_property
    def _strip_positions(self) -> dict[Node, int]:
        """Of each map in one step."""
        positions = {node: self._rows(node) * breadth for node, breadth in self._breadths.items()}
        if self.terrain.appetite.writes_zeros:
            return positions
        return {node: -(-count // costs.spread_by(node)) for node, count in positions.items()}

    def _rows(self, node: Node) -> int:
        """Its positions along the sweep's axis in one step. Padding also takes in those that its window read before."""
        if self.is_one_step:
            return self._heights[node]
        terrain = self.terrain
        rows = math.ceil(self.strip * terrain.rates[terrain.axis][node])
        if isinstance(node.op, Pad):
            rows += terrain.backlog.get(node, 0)
        return min(max(rows, 1), self._heights[node])

    def narrower(self, axes: Sequence[int]) -> "Route | None":
        """With more blocks along that one of ``axes`` on which they are longest, unless they are a period long."""
        periods = self.terrain.periods
        if not (axes := [axis for axis in axes if self.block[axis] > periods[axis]]):
            return None
        axis = max(axes, key=self.block.__getitem__)
        count = self.counts[axis] + 1 + self.counts[axis] // 4
        width = min(
            round_up(-(-self.terrain.extents[axis] // count), periods[axis]),
            round_up(self.block[axis], periods[axis]) - periods[axis],
        )
        return replace(self, block=(*self.block[:axis], width, *self.block[axis + 1 :]))

    def fitted(self, room: int, axes: Sequence[int], longest_strip: int) -> "Route":
        """The route that holds at most ``room`` values with the least cutting along ``axes``, or else the leanest."""
        terrain = self.terrain
        whole = replace(self, strip=self.block[terrain.axis])
        if whole.strip <= longest_strip and whole.values <= _ROOMY * room and not whole._is_past_its_best:
            return whole
        row = 1 / (max(terrain.rates[terrain.axis][node] for node in terrain.work.nodes) or Fraction(1))  # in pixels
        route = replace(self, strip=min(math.ceil(_FEWEST_ROWS * row), longest_strip))
        while route.values > room:
            if (narrower := route.narrower(axes)) is None:
                return replace(route, strip=min(max(1, math.floor(row)), longest_strip))
            route = narrower
        period, most = terrain.periods[terrain.axis], route.values + _ROOMY * (room - route.values)
        while route.strip < (longest := min(route.block[terrain.axis], longest_strip)):
            doubled = 2 * route.strip
            longer = replace(route, strip=min(doubled if doubled < period else doubled // period * period, longest))
            if longer.values > most or longer._is_past_its_best:
                break
            route = longer
        return route

    @property
    def _is_past_its_best(self) -> bool:
        """Each step copies the backlogs and goes through the weights, so the larger those are, the longer the best."""
        largest = max(node.channels * count for node, count in self._strip_positions.items())
        return largest > min(max(BEST_STRIP_VALUES, self._held // 4, self.terrain.weights // 4), 4 * BEST_STRIP_VALUES)
