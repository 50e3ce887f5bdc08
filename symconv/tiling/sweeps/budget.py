"""Shares a budget of memory between the maps that outlive a pass and the strips at work."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from symconv.errors import SymconvError
from symconv.graph.nodes import Graph, Node
from symconv.tiling.cuts import round_up
from symconv.tiling.sweeps import costs, pace
from symconv.tiling.sweeps.appetite import Appetite
from symconv.tiling.sweeps.passes import Network, Pass, size_of
from symconv.tiling.sweeps.routes import Route, Terrain
from symconv.wording import bytes_text

_WORKING_SHARE = Fraction(4, 5)  # of the budget; the rest is for bands, and for what their libraries make of them
_BAND_SHARE = Fraction(1, 25)  # of the working share, for the band that is read and again for those that are written
_KEPT_SHARE = 0.7  # of the working share, at most, for maps that stay in memory
_CHEAPER_THAN_DISK = 64  # operations for each value of a map that is computed again
_TALLY_COPIES = 12  # a statistic's sums are in float64, and are merged out of place
_TOLERATED_HALO = 1.25  # the overhead that is paid for a cluster's blocks, or for maps that stay in memory


class Request(NamedTuple):
    """At most ``memory`` bytes, for a runtime of that ``appetite``, and pieces of at most ``longest`` pixels a side.

    ``chunks`` tells how long the chunks of a Dask array are, if the run is to be lazy.
    """

    memory: int
    appetite: Appetite
    longest: tuple[int, ...]
    chunks: tuple[int, ...] | None = None

    @property
    def room(self) -> int:
        """How many values the strips and the kept maps may hold."""
        return int(self.memory * _WORKING_SHARE / self.appetite.itemsize)


@dataclass(frozen=True)
class Schedule:
    """A route for each pass, the kept maps that are ``on_disk``, and how many values a ``band`` may hold."""

    network: Network
    routes: tuple[Route, ...]
    on_disk: frozenset[Node]
    band: int

    @property
    def axis(self) -> int:
        return self.routes[0].terrain.axis

    @cached_property
    def lives(self) -> dict[Node, range]:
        return _lives(self.network, [route.terrain.work for route in self.routes])

    @property
    def arithmetic(self) -> float:
        return sum(route.arithmetic for route in self.routes)

    @property
    def values_on_disk(self) -> int:
        passes = range(len(self.routes))
        return max(sum(size_of(node) for node in self.on_disk if number in self.lives[node]) for number in passes)


def schedule(graphs: Mapping[str, Graph], request: Request) -> Schedule:
    """The least cutting that fits the budget. If none does, the error says what would."""
    nodes = list(dict.fromkeys(node for graph in graphs.values() for node in graph.nodes))
    outputs, sides = {name: graph.output for name, graph in graphs.items()}, nodes[0].sides
    # The first axis is the cheapest to read along, but a longer one leaves narrower strips.
    axis = max(range(len(sides)), key=lambda axis: sides[axis] * (1 if axis else 2))
    every_axis = frozenset(range(len(sides)))
    asked = frozenset({axis, *(other for other in every_axis if request.longest[other] < sides[other])})
    fitting, leanest = [], []
    for split in dict.fromkeys([asked, every_axis] if request.chunks is None else [every_axis]):
        network = Network.of(nodes, outputs, split, axis if request.chunks is None else None)
        for share in (_KEPT_SHARE, 0):
            attempt = _attempt(network, axis, share, request)
            if attempt.values > request.room:
                leanest += [attempt.values] * (share == 0)
            elif attempt.halo_overhead <= _TOLERATED_HALO:
                return attempt.schedule
            else:
                fitting.append(attempt.schedule)
    if fitting:
        return min(fitting, key=lambda found: found.arithmetic)
    least = math.ceil(min(leanest) * request.appetite.itemsize / _WORKING_SHARE)
    raise SymconvError(
        f"memory={bytes_text(request.memory)!r} is too little for this model at this size. "
        f"The least that will do is memory={bytes_text(least)!r}, and more is faster."
    )


class _Attempt(NamedTuple):
    """A schedule, the most values that it holds, and how much arithmetic its cuts add."""

    schedule: Schedule
    values: int
    halo_overhead: float


def _attempt(network: Network, axis: int, share: float, request: Request) -> _Attempt:
    """With that ``share`` of the room for kept maps, and the rest for strips."""
    sides = network.sides
    rates = [pace.rates(network.nodes, other, side) for other, side in enumerate(sides)]
    regular = [pace.regular_rates(network.nodes, other) for other in range(len(sides))]
    passes, on_disk = _placed(network, int(share * request.room))
    # Dask holds the kept maps itself, and a task need not follow on from another along the sweep's axis.
    is_lazy = request.chunks is not None
    # What strips have freed stays with the process, so every pass leaves room for the most that is ever kept.
    held = 0 if is_lazy else max(_held(passes, _lives(network, passes), on_disk))
    axes = sorted(network.split if is_lazy else network.split - {axis})
    uncut, routes = 0.0, []
    for work in passes:
        periods = tuple(pace.period(along[node] for node in work.nodes) for along in regular)
        first = _first_route(Terrain(work, request.appetite, axis, rates, periods), request)
        uncut += first.arithmetic
        routes.append(first.fitted(request.room - held, axes, request.longest[axis]))
    found = Schedule(network, tuple(routes), on_disk, int(request.room * _BAND_SHARE))
    values = held + max(route.values for route in routes)
    return _Attempt(found, values, found.arithmetic / uncut if uncut else 1)


def _first_route(terrain: Terrain, request: Request) -> Route:
    """The largest blocks that were asked for. For Dask they follow its chunks, unless that would be mostly halo."""

    def route(widths: Sequence[int]) -> Route:
        block = map(min, map(round_up, widths, terrain.periods), terrain.extents)
        return Route(terrain, tuple(block), 1, holds_blocks=request.chunks is not None)

    whole = route(
        [side if axis == terrain.axis else request.longest[axis] for axis, side in enumerate(terrain.extents)]
    )
    if request.chunks is None:
        return whole
    found = route(request.chunks)
    while found.arithmetic > _TOLERATED_HALO * whole.arithmetic:
        found = route([2 * width for width in found.block])
    return found


def _placed(network: Network, room: int) -> tuple[list[Pass], frozenset[Node]]:
    """The passes, and the maps that go to disk, if ``room`` values may stay in memory."""
    kept = network.worth_keeping()
    passes = network.passes(kept)
    surplus = _surplus(network, passes, room)
    # In order, so that what a map would be computed from again is settled by then.
    effort: dict[Node, float] = {}
    stored = {source for work in passes for source in work.sources} - surplus
    for node in network.nodes if surplus & kept else ():
        effort[node] = costs.arithmetic(node) * math.prod(node.sides) + sum(effort[x] for x in set(node.inputs))
        if node in surplus & kept and effort[node] <= _CHEAPER_THAN_DISK * size_of(node):
            kept.remove(node)
        elif node in stored or node in surplus:
            effort[node] = 0
    passes = network.passes(kept)
    return passes, _surplus(network, passes, room)


def _surplus(network: Network, passes: Sequence[Pass], room: int) -> frozenset[Node]:
    """The kept maps that do not fit, when the smallest come first."""
    lives, used, surplus = _lives(network, passes), [0] * len(passes), set()
    for node in sorted((node for work in passes for node in work.kept), key=size_of):
        if not any(node.grid) or max(used[number] for number in lives[node]) + size_of(node) <= room:
            for number in lives[node]:
                used[number] += size_of(node)
        else:
            surplus.add(node)
    return frozenset(surplus)


def _lives(network: Network, passes: Sequence[Pass]) -> dict[Node, range]:
    """For each kept map and statistic, the passes from the one that makes it to the last that reads it."""
    lives = {}
    for number, work in enumerate(passes):
        for node in (*work.kept, *(node for one in work.statistics for node in one.results)):
            lives[node] = range(number, number + 1)
        for node in {stored for source in work.sources for stored in network.stored_behind(source)}:
            lives[node] = range(lives[node].start, number + 1)
    return lives


def _held(passes: Sequence[Pass], lives: Mapping[Node, range], on_disk: frozenset[Node]) -> list[int]:
    """How many values are in memory during each pass, apart from its strips."""
    held = [_TALLY_COPIES * sum(size_of(one.result) for one in work.statistics) for work in passes]
    for node in lives.keys() - on_disk:
        for number in lives[node]:
            held[number] += size_of(node)
    return held
