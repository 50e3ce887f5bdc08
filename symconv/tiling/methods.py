"""Chooses between tiles of the user's own model and a sweep of its graph."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from symconv.arguments import shape_text
from symconv.errors import SymconvError
from symconv.frontends.model import Model
from symconv.graph.nodes import Graph
from symconv.tiling.cutting import exact_tiles
from symconv.tiling.obstacles import NoTiles
from symconv.tiling.sweeps import costs
from symconv.tiling.sweeps.appetite import Appetite
from symconv.tiling.sweeps.budget import Request
from symconv.tiling.sweeps.sweep import Sweep
from symconv.tiling.tiles import Tiles
from symconv.wording import bytes_text

DEFAULT_MEMORY = 10**9
DEFAULT_TILE = 512
_ONE_CALL_BYTES = 2**26  # below this, one call of the model is quicker than setting up a sweep
_CALL_COPIES = 2  # a model's own code holds on to maps that its graph would let go


class Wish(NamedTuple):
    """What the user asked for, if anything: a tile's ``core`` for each spatial axis, and a budget of ``memory``."""

    core: tuple[int, ...] | None
    memory: int | None


def method_for(model: Model, graphs: Mapping[str, Graph], wish: Wish) -> Tiles | Sweep:
    sides, memory = next(iter(graphs.values())).input.sides, wish.memory or DEFAULT_MEMORY
    appetite = Appetite.of(model, graphs)
    itemsize = appetite.itemsize
    with suppress(NoTiles):
        if wish.core is not None:
            tiles = exact_tiles(model, graphs, wish.core)
            if wish.memory is not None:
                _require_room(model, graphs, tiles, wish.memory, itemsize)
            return tiles
        if _values_of_a_call(graphs) * itemsize <= min(memory, _ONE_CALL_BYTES):
            return exact_tiles(model, graphs, sides)
    return Sweep(model, graphs, Request(memory, appetite, wish.core or sides))


def _require_room(model: Model, graphs: Mapping[str, Graph], tiles: Tiles, memory: int, itemsize: int) -> None:
    shape = next(iter(graphs.values())).input_layout.resized(tuple(cut.window for cut in tiles.cuts))
    if (least := _values_of_a_call(model.trace_all(shape)) * itemsize) > memory:
        raise SymconvError(
            f"memory={bytes_text(memory)!r} is too little for tiles of {shape_text(shape)}. The least that will do is "
            f"memory={bytes_text(least)!r}; or drop tile=, and the plan will fit the budget."
        )


def _values_of_a_call(graphs: Mapping[str, Graph]) -> int:
    nodes = list(dict.fromkeys(node for graph in graphs.values() for node in graph.nodes))
    positions = {node: math.prod(node.sides) for node in nodes}
    return _CALL_COPIES * costs.most_alive(nodes, positions, [graph.output for graph in graphs.values()])
