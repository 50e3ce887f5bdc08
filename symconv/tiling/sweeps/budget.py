"""Shares a budget of memory between the maps that outlive a pass and the strips at work."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from symconv.errors import SymconvError
from symconv.graph.nodes import Graph, Node
from symconv.tiling.cuts import round_up
from symconv.tiling.sweeps import costs, pace
from symconv.tiling.sweeps.passes import Network, Pass, size_of
from symconv.tiling.sweeps.routes import Route, Terrain
from symconv.wording import bytes_text

_KEPT_SHARE = 0.6  # of the budget, at most, for maps that stay in memory
_CHEAPER_THAN_DISK = 64  # operations for each value of a map that is computed again
_TALLY_COPIES = 12  # a statistic's sums are in float64, and are merged out of place
_TOLERATED_HALO = 1.25  # the overhead that is paid for a cluster's blocks, or for maps that stay in memory


class Request(NamedTuple):
    """At most ``memory`` bytes, of ``itemsize`` for each value, and pieces of at most ``longest`` pixels a side.

    ``chunks`` tells how long the chunks of a Dask array are, if the run is to be lazy.
    """

    memory: int
    itemsize: int
    longest: tuple[int, ...]
    chunks: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Schedule:
    """A route for each pass, and where the maps between them are kept."""

    network: Network
    routes: tuple[Route, ...]
    on_disk: frozenset[Node]

    @cached_property
    def lives(self) -> dict[Node, range]:
        return _lives(self.network, [route.terrain.work for route in self.routes])

    @property
    def arithmetic(self) -> float:
        return sum(route.arithmetic for route in self.routes)

    @property
    def values_in_memory(self) -> int:
        held = _held(self.routes, self.lives, self.on_disk)
        return max(route.values + own for route, own in zip(self.routes, held, strict=True))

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
    room, every_axis = request.memory // request.itemsize, frozenset(range(len(sides)))
    asked = frozenset({axis, *(other for other in every_axis if request.longest[other] < sides[other])})
    tried = []
    for split in dict.fromkeys([asked, every_axis] if request.chunks is None else [every_axis]):
        network = Network.of(nodes, outputs, split)
        rates = [pace.rates(network.nodes, other, side) for other, side in enumerate(sides)]
        regular = [pace.regular_rates(network.nodes, other) for other in range(len(sides))]
        for share in (_KEPT_SHARE, 0):
            passes, on_disk = _placed(network, int(share * room))
            terrains = [
                Terrain(work, axis, rates, tuple(pace.period(map(own.__getitem__, work.nodes)) for own in regular))
                for work in passes
            ]
            routes = tuple(_first_route(terrain, request) for terrain in terrains)
            held = _held(routes, _lives(network, passes), on_disk) if request.chunks is None else [0] * len(routes)
            axes = sorted(split if request.chunks else split - {axis})
            fitted = tuple(
                r.fitted(room - own, axes, request.longest[axis]) for r, own in zip(routes, held, strict=True)
            )
            tried.append(
                (
                    max(r.values + own for r, own in zip(fitted, held, strict=True)),
                    share,
                    Schedule(network, fitted, on_disk),
                )
            )
            uncut = sum(route.arithmetic for route in routes)
            if tried[-1][0] <= room and tried[-1][2].arithmetic <= _TOLERATED_HALO * uncut:
                return tried[-1][2]
    if fitting := [found for values, _, found in tried if values <= room]:
        return min(fitting, key=lambda found: found.arithmetic)
    least = min(values for values, share, _ in tried if not share) * request.itemsize
    raise SymconvError(
        f"memory={bytes_text(request.memory)!r} is too little for this model at this size. "
        f"The least that will do is memory={bytes_text(least)!r}, and more is faster."
    )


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


def _held(routes: Sequence[Route], lives: Mapping[Node, range], on_disk: frozenset[Node]) -> list[int]:
    """How many values are in memory during each pass, apart from its strips."""
    held = [_TALLY_COPIES * sum(size_of(one.result) for one in route.terrain.work.statistics) for route in routes]
    for node in lives.keys() - on_disk:
        for number in lives[node]:
            held[number] += size_of(node)
    return held
