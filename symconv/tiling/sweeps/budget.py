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
from symconv.tiling.graphs import nodes_of
from symconv.tiling.sweeps import costs, pace
from symconv.tiling.sweeps.appetite import Appetite
from symconv.tiling.sweeps.passes import Network, Pass, size_of
from symconv.tiling.sweeps.routes import Route, Terrain
from symconv.wording import bytes_text

_WORKING_SHARE = Fraction(4, 5)  # of the budget; the rest is for bands, and for what their libraries make of them
_CODE_SHARE = Fraction(3, 10)  # of the budget, at most, for compiled kernels; a library keeps those for later calls
_NO_CODE = 8 * 10**6  # bytes of a budget in which none is set aside for those, since they would not fit anyway
_BAND_SHARE = Fraction(1, 25)  # of the working share, for the band that is read and again for those that are written
_KEPT_SHARE = 0.7  # of the working share, at most, for maps that stay in memory
_CHEAPER_THAN_DISK = 64  # operations for each value of a map that is computed again
_TALLY_COPIES = 12  # a statistic's sums are in float64, and are merged out of place
_TOLERATED_HALO = 1.25  # the overhead that is paid for a cluster's blocks, or for maps that stay in memory
_NODE_EFFORT = 2 * 10**6  # operations in the time that a step spends on one node, whatever its size
_DISK_EFFORT = 400  # and in the time that a value takes to disk and back
_TOLERATED_EFFORT = 2 * 10**10  # beyond the arithmetic; a search for less would take as long
_FEWEST_NODES = 32  # in each part of a deep network


class OverBudget(SymconvError):
    """A budget of ``memory`` bytes is less than the ``least`` that will do."""

    def __init__(self, memory: int, least: int) -> None:
        super().__init__(memory, least)
        self.memory, self.least = memory, least

    def __str__(self) -> str:
        return (
            f"memory={bytes_text(self.memory)!r} is too little for this model at this size. "
            f"The least that will do is memory={bytes_text(self.least)!r}, and more is faster."
        )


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
        code = min(Fraction(self.appetite.code), max(self.memory - _NO_CODE, 0) * _CODE_SHARE)
        return int((self.memory * _WORKING_SHARE - code) / self.appetite.itemsize)

    def least_memory(self, values: int) -> int:
        """The inverse of :attr:`room`."""
        size = values * self.appetite.itemsize
        with_a_share = (size - _NO_CODE * _CODE_SHARE) / (_WORKING_SHARE - _CODE_SHARE)
        return math.ceil(max(size / _WORKING_SHARE, min(with_a_share, (size + self.appetite.code) / _WORKING_SHARE)))


@dataclass(frozen=True)
class Schedule:
    """A route for each pass, the kept maps that are ``on_disk``, and the ``request`` that they meet.

    ``held`` is the most values that are in memory beside the strips.
    """

    network: Network
    routes: tuple[Route, ...]
    on_disk: frozenset[Node]
    request: Request
    held: int

    @property
    def band(self) -> int:
        """How many values a band may hold."""
        return int(self.request.room * _BAND_SHARE)

    @property
    def values(self) -> int:
        """The most that it holds at once."""
        return self.held + max(route.values for route in self.routes)

    @property
    def fits(self) -> bool:
        return self.values <= self.request.room

    @property
    def blocks_at_once(self) -> int:
        """How many the budget has room for."""
        return (self.request.room - self.held) // (self.values - self.held)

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
    def effort(self) -> float:
        """The time that it takes, in operations."""
        steps = sum(route.steps * len(route.terrain.work.nodes) for route in self.routes)
        return self.arithmetic + _NODE_EFFORT * steps + _DISK_EFFORT * sum(map(size_of, self.on_disk))

    @property
    def bytes_on_disk(self) -> int:
        passes = range(len(self.routes))
        values = max(sum(size_of(node) for node in self.on_disk if number in self.lives[node]) for number in passes)
        return values * self.request.appetite.itemsize


def schedule(graphs: Mapping[str, Graph], request: Request) -> Schedule:
    """The least cutting that fits the budget. If none does, the error says what would.

    Every layer of a pass has a backlog and adds to the halo. So a deep network may do better in parts, a pass for each.
    """
    nodes = nodes_of(graphs)
    best, parts = _in_parts(graphs, 1, request), 4
    tolerated = _TOLERATED_HALO * costs.of_a_call(nodes) + _TOLERATED_EFFORT
    while parts * _FEWEST_NODES <= len(nodes) and not (best.fits and best.effort <= tolerated):
        found = _in_parts(graphs, parts, request)
        if best.fits and _cost(found) >= _cost(best):
            break
        best, parts = min(best, found, key=_cost), 4 * parts
    if not best.fits:
        raise OverBudget(request.memory, request.least_memory(best.values))
    return best


def _cost(schedule: Schedule) -> tuple[bool, float]:
    """The quickest of those that fit is the best, or else the leanest."""
    return not schedule.fits, schedule.effort if schedule.fits else schedule.values


def _in_parts(graphs: Mapping[str, Graph], parts: int, request: Request) -> Schedule:
    sides = next(iter(graphs.values())).input.sides
    # The first axis is the cheapest to read along, but a longer one leaves narrower strips.
    axis = max(range(len(sides)), key=lambda axis: sides[axis] * (1 if axis else 2))
    every_axis = frozenset(range(len(sides)))
    asked = frozenset({axis, *(other for other in every_axis if request.longest[other] < sides[other])})
    tried = []
    for split in dict.fromkeys([asked, every_axis] if request.chunks is None else [every_axis]):
        network = Network.of(graphs, split, axis if request.chunks is None else None).in_parts(parts)
        for share in (_KEPT_SHARE, 0):
            found, halo_overhead = _attempt(network, axis, share, request)
            if found.fits and halo_overhead <= _TOLERATED_HALO:
                return found
            if found.fits or not share:  # what the others hold depends on the budget
                tried.append(found)
    return min(tried, key=_cost)


def _attempt(network: Network, axis: int, share: float, request: Request) -> tuple[Schedule, float]:
    """A schedule with that ``share`` of the room for kept maps, and by what factor its cuts multiply the arithmetic."""
    sides = network.sides
    rates = [pace.rates(network.nodes, other, side) for other, side in enumerate(sides)]
    regular = [pace.regular_rates(network.nodes, other) for other in range(len(sides))]
    passes, on_disk = _placed(network, int(share * request.room))
    # What strips have freed stays with the process, so every pass leaves room for the most that is ever kept.
    held = max(_held(passes, _lives(network, passes), on_disk))
    # A task of Dask's need not follow on from another along the sweep's axis.
    axes = sorted(network.split - {axis} if request.chunks is None else network.split)
    uncut, routes = 0.0, []
    for work in passes:
        periods = tuple(pace.period(along[node] for node in work.nodes) for along in regular)
        first = _first_route(Terrain(work, request.appetite, axis, rates, periods), request)
        uncut += first.arithmetic
        routes.append(first.fitted(request.room - held, axes, request.longest[axis]))
    found = Schedule(network, tuple(routes), on_disk, request, held)
    return found, found.arithmetic / uncut if uncut else 1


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
