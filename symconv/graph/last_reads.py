"""The last input position that each position of each node reads, along one axis, the boundary rule included.

Every tap and every channel counts as read, so the answer holds for all weights: no position reads past it.

Away from the ends of a map the answers repeat, a fixed distance further on in the input. So each node stores its ends
and one cycle of the stretch between, and the cost follows the windows and not the length of the signal. Each rule
below gives a function that is right at every position, and a stretch in which that function repeats.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, assert_never

import numpy as np

from symconv import limits
from symconv.graph.bands import Band, Bound
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import (
    Attend,
    AxisTable,
    Broadcast,
    Combine,
    Input,
    Join,
    Opaque,
    Pad,
    Pointwise,
    Position,
    Reduce,
    Resample,
    Scan,
    Spread,
    Window,
    fold,
)
from symconv.graph.spans import doubling_steps, pieces_of

NOTHING = -math.inf  # the last read of a position that reads no input; floats hold every other one exactly

_MOST_STORED = 16 * limits.PERIOD


class Stretch(NamedTuple):
    """Within [start, stop), a position ``cycle`` further on reads ``advance`` further on."""

    start: int = 0
    stop: int = 0
    cycle: int = 1
    advance: int = 0

    def moved(self, offset: int, side: int) -> Stretch:
        """The part that lies within ``side`` after moving by ``offset``."""
        return self._replace(start=max(self.start + offset, 0), stop=min(self.stop + offset, side))


class Excess(NamedTuple):
    """The most by which any position reads past its mark, and a ``position`` that does."""

    amount: int
    position: int


@dataclass(frozen=True, eq=False)
class LastReads:
    """The last reads of a map of ``side`` positions.

    ``stored`` holds those of ``positions``: all but the ``skipped`` cycles that follow the first cycle of ``stretch``.
    """

    side: int
    stretch: Stretch
    skipped: int
    positions: np.ndarray
    stored: np.ndarray

    @classmethod
    def of(cls, side: int, stretch: Stretch, read: Callable[[np.ndarray], np.ndarray]) -> LastReads:
        """From a function of positions, which repeats within ``stretch``."""
        start, stop, cycle, _ = stretch
        skipped = max(0, (stop - start) // cycle - 1)
        count = side - skipped * cycle
        limits.refuse_above(
            _MOST_STORED, count, "the number of positions whose reads do not repeat", "Use a smaller shape."
        )
        positions = np.arange(count)
        positions[start + cycle :] += skipped * cycle
        return cls(side, stretch, skipped, positions, read(positions))

    def at(self, positions: np.ndarray) -> np.ndarray:
        """The last reads of ``positions``. Those outside the map read nothing."""
        start, _, cycle, advance = self.stretch
        cycles = np.minimum(np.maximum((positions - start) // cycle, 0), self.skipped)
        index = positions - cycles * cycle
        found = self.stored.take(index, mode="clip") + np.where(index < start + cycle, cycles * advance, 0)
        return np.where((positions >= 0) & (positions < self.side), found, NOTHING)

    def lookahead(self, stride: Fraction) -> Excess | None:
        """How far a position i reads past ⌊i · stride⌋ at most; ``None`` if nothing is read."""
        return self._excess(stride, 0)

    def latency(self, stride: Fraction) -> Excess | None:
        """The least latency, which may be negative, such that no i reads at or past ⌈(i + 1) · stride⌉ + latency."""
        return self._excess(stride, stride.numerator - 1)

    def _excess(self, stride: Fraction, extra: int) -> Excess | None:
        """How far a position i reads past ⌊(i · p + extra) / q⌋ at most, where the stride is p / q."""
        (p, q), (start, _, cycle, _) = stride.as_integer_ratio(), self.stretch
        # After lcm(cycle, q) positions the reads and the floor have both repeated, so the excess has changed by a fixed
        # amount. Among the skipped positions it is therefore greatest in the first such run or in the last.
        stop = start + (self.skipped + 1) * cycle
        run = np.arange(min(math.lcm(cycle, q), stop - start) if self.skipped else 0)
        positions = np.concatenate([self.positions, start + run, stop - 1 - run])
        excess = self.at(positions) - (positions // q * p + (positions % q * p + extra) // q)
        most = excess.max()
        return None if most == NOTHING else Excess(int(most), int(positions[excess == most].min()))


def last_reads(graph: Graph, axis: int) -> dict[Node, LastReads]:
    """The last reads of every node along a spatial axis, whose sides and windows are all numbers."""
    found: dict[Node, LastReads] = {}
    for node in graph.nodes:
        found[node] = _last_reads(node, axis, [found[source] for source in node.inputs], graph.input.sides[axis])
    return found


def _last_reads(node: Node, axis: int, inputs: list[LastReads], length: int) -> LastReads:
    side = node.sides[axis]
    match op := node.op:
        case Input():
            return LastReads.of(side, Stretch(0, side, 1, 1), lambda positions: positions.astype(float))
        case Position():
            return _constant(side, NOTHING)
        case Opaque():
            return _constant(side, length - 1)
        case Pad():
            return _padded(inputs[0], op.before[axis], side, op.mode)
        case Spread():
            return _spread(inputs[0], op.factor[axis])
        case Window():
            return _windowed(inputs[0], op.size[axis], op.stride[axis], op.dilation[axis], side)
        case Resample():
            return inputs[0] if (table := op.tables[axis]) is None else _resampled(inputs[0], table)
        case Reduce():
            return _constant(1, _greatest(inputs[0])) if axis in op.axes else inputs[0]
        case Join(along) if along == axis:
            return _joined(inputs, [start for _, start in pieces_of(node)], side)
        case Scan() | Attend() if band := op.band(axis):
            keys = _banded(_latest([inputs[number] for number in op.banded]), band, side)
            others = [x for number, x in enumerate(inputs) if number not in op.banded]
            return _latest([keys, *(x if x.side == side else _constant(side, _greatest(x)) for x in others)])
        case Pointwise() | Combine() | Broadcast() | Join() | Scan() | Attend():
            # An input of another side has one position, which is repeated.
            return _latest([x if x.side == side else _constant(side, _greatest(x)) for x in inputs])
        case _:
            assert_never(op)


def _constant(side: int, last: float) -> LastReads:
    return LastReads.of(side, Stretch(0, side), lambda positions: np.full(len(positions), last, float))


def _greatest(x: LastReads) -> float:
    """Reads never fall from one cycle to the next, so of the skipped cycles only the last matters."""
    return x.at(np.concatenate([x.positions, x.positions + x.skipped * x.stretch.cycle])).max()


def _padded(x: LastReads, before: int, side: int, mode: str) -> LastReads:
    def read(positions: np.ndarray) -> np.ndarray:
        return x.at(positions - before if mode == "constant" else fold(mode, positions - before, x.side))

    return x if (before, side) == (0, x.side) else LastReads.of(side, x.stretch.moved(before, side), read)


def _spread(x: LastReads, factor: int) -> LastReads:
    start, stop, cycle, advance = x.stretch
    stretch = Stretch(start * factor, stop * factor, cycle * factor, advance)
    return LastReads.of(x.side * factor, stretch, lambda at: np.where(at % factor, NOTHING, x.at(at // factor)))


def _windowed(x: LastReads, size: int, stride: int, dilation: int, side: int) -> LastReads:
    for taps in doubling_steps(size):
        x = _with_later(x, taps * dilation)
    start, stop, cycle, advance = x.stretch
    shared = math.gcd(cycle, stride)
    stretch = Stretch(-(-start // stride), -(-stop // stride), cycle // shared, advance * (stride // shared))
    return x if stride == 1 else LastReads.of(side, stretch.moved(0, side), lambda at: x.at(at * stride))


def _with_later(x: LastReads, distance: int) -> LastReads:
    """A window of two taps that lie ``distance`` apart."""
    stretch = x.stretch._replace(stop=x.stretch.stop - distance)
    return LastReads.of(x.side - distance, stretch, lambda at: np.maximum(x.at(at), x.at(at + distance)))


def _banded(x: LastReads, band: Band, side: int) -> LastReads:
    first, last = band
    if first is None:
        return _constant(side, _greatest(x)) if last is None else _at_bound(_so_far(x), last, side, (-1, x.side - 1))
    if last is None:
        return _at_bound(_from_here_on(x), first, side, (0, x.side))
    # With room on both sides no run is cut short, and two windows of the same power of two cover each.
    room = max(0, -first.at(0))
    x = _padded(x, room, room + max(x.side, last.at(side - 1) + 1), "constant")
    first, last = first.moved(0, -room), last.moved(0, -room)
    one_period = np.arange(min(band.period, side))
    windows = [x]
    while 2 ** len(windows) <= (last.at(one_period) - first.at(one_period) + 1).max():
        windows.append(_with_later(windows[-1], 2 ** (len(windows) - 1)))

    def read(positions: np.ndarray) -> np.ndarray:
        starts, stops, found = first.at(positions), last.at(positions) + 1, np.full(len(positions), NOTHING)
        for power, window in enumerate(windows):
            both = np.maximum(window.at(starts), window.at(stops - 2**power))
            found = np.where(stops - starts >= 2**power, both, found)
        return found

    return LastReads.of(side, _between(x.stretch, first, last, side), read)


def _between(stretch: Stretch, first: Bound, last: Bound, side: int) -> Stretch:
    """The positions whose two bounds lie within ``stretch``."""
    cycle = math.lcm(stretch.cycle, first.block, last.block)
    start, stop = first.first_reaching(stretch.start), last.first_reaching(stretch.stop)
    return Stretch(start, stop, cycle, stretch.advance * (cycle // stretch.cycle)).moved(0, side)


def _at_bound(x: LastReads, bound: Bound, side: int, ends: tuple[int, int]) -> LastReads:
    return LastReads.of(side, _between(x.stretch, bound, bound, side), lambda at: x.at(bound.at(at).clip(*ends)))


def _so_far(x: LastReads) -> LastReads:
    """Each position reads itself and all before it."""
    (start, stop, cycle, advance), running = x.stretch, np.maximum.accumulate(x.stored)
    own = np.maximum.accumulate(x.stored[start : start + cycle])

    def read(positions: np.ndarray) -> np.ndarray:
        found = running[np.searchsorted(x.positions, positions, "right") - 1]
        if not x.skipped:
            return found
        cycles, phases = np.divmod(np.minimum(positions - start, (x.skipped + 1) * cycle - 1), cycle)
        skipped = np.maximum(own[phases], own[-1] - advance) + cycles * advance
        return np.where(cycles > 0, np.maximum(found, skipped), found)

    if not x.skipped:
        return LastReads.of(x.side, Stretch(), read)
    lead = running[start + cycle - 1] - own[-1] if own[-1] > NOTHING else math.inf
    if not advance or lead == math.inf:
        return LastReads.of(x.side, Stretch(start + cycle, stop), read)
    # It repeats once the stretch has caught up with what was read before it.
    return LastReads.of(x.side, x.stretch._replace(start=start + cycle * (1 + math.ceil(lead / advance))), read)


def _from_here_on(x: LastReads) -> LastReads:
    """Each position reads itself and all after it. Of the skipped cycles only the last matters."""
    start, _, cycle, _ = x.stretch
    last_cycle = start + x.skipped * cycle
    places = np.union1d(x.positions, last_cycle + np.arange(cycle if x.skipped else 0))
    running = np.maximum.accumulate(x.at(places)[::-1])[::-1]
    stretch = Stretch(start, last_cycle) if x.skipped else Stretch()
    return LastReads.of(x.side, stretch, lambda at: running[np.searchsorted(places, at)])


def _resampled(x: LastReads, table: AxisTable) -> LastReads:
    last = np.where(table.weights != 0, x.at(table.reads), NOTHING).max(axis=1)
    return LastReads.of(len(last), Stretch(), last.take)


def _joined(pieces: Sequence[LastReads], starts: Sequence[int], side: int) -> LastReads:
    def read(positions: np.ndarray) -> np.ndarray:
        parts = np.split(positions, np.searchsorted(positions, starts[1:]))
        return np.concatenate([x.at(part - start) for x, part, start in zip(pieces, parts, starts, strict=True)])

    longest, start = max(zip(pieces, starts, strict=True), key=lambda pair: pair[0].skipped)
    return LastReads.of(side, longest.stretch.moved(start, side), read)


def _latest(inputs: Sequence[LastReads]) -> LastReads:
    """Position i reads position i of each input."""
    if len(inputs) > 1:
        # One that never reads later than another's earliest plays no part, such as a signal beside its global mean.
        top = max(inputs, key=lambda x: x.stored.min())
        inputs = [top, *(x for x in inputs if x is not top and _greatest(x) > top.stored.min())]
    if len(inputs) == 1:
        return inputs[0]
    starts, stops, cycles, _ = zip(*(x.stretch for x in inputs), strict=True)
    cycle = math.lcm(*cycles)
    advances = {x.stretch.advance * (cycle // x.stretch.cycle) for x in inputs}
    stretch = Stretch(max(starts), min(stops), cycle, advances.pop()) if len(advances) == 1 else Stretch()
    return LastReads.of(inputs[0].side, stretch, lambda at: np.max([x.at(at) for x in inputs], axis=0))
