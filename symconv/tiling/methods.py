"""Chooses between tiles of the user's own model, one call of it, and a sweep of its graph."""

from collections.abc import Mapping
from contextlib import suppress
from statistics import fmean
from typing import NamedTuple

from symconv.arguments import shape_text
from symconv.errors import SymconvError
from symconv.frontends.model import Model
from symconv.graph.nodes import Graph
from symconv.tiling.cutting import exact_tiles
from symconv.tiling.graphs import input_layout, nodes_of
from symconv.tiling.obstacles import NoTiles
from symconv.tiling.one_call import OneCall, bytes_of_a_call
from symconv.tiling.sweeps.appetite import Appetite
from symconv.tiling.sweeps.budget import OverBudget, Request
from symconv.tiling.sweeps.passes import size_of
from symconv.tiling.sweeps.routes import BEST_STRIP_VALUES
from symconv.tiling.sweeps.sweep import Sweep
from symconv.tiling.tiles import Tiles
from symconv.wording import bytes_text

DEFAULT_MEMORY = 10**9
DEFAULT_TILE = 512

Method = Tiles | OneCall | Sweep


class Wish(NamedTuple):
    """What the user asked for, if anything: a tile's ``core`` for each spatial axis, and a budget of ``memory``."""

    core: tuple[int, ...] | None
    memory: int | None


def method_for(model: Model, graphs: Mapping[str, Graph], wish: Wish) -> Method:
    nodes, appetite = nodes_of(graphs), Appetite.of(model, graphs)
    request = Request(wish.memory or DEFAULT_MEMORY, appetite, wish.core or nodes[0].sides)
    if wish.core is not None:
        with suppress(NoTiles):
            tiles = exact_tiles(model, graphs, wish.core)
            if wish.memory is not None:
                _require_room(graphs, tiles, request)
            return tiles
        return Sweep(model, graphs, request)
    call = bytes_of_a_call(graphs, appetite)
    # Strips stay in the processor's cache, so for large maps a sweep is the quicker one.
    if call <= request.memory and fmean(map(size_of, nodes)) <= BEST_STRIP_VALUES:
        return OneCall(model, graphs, request)
    try:
        return Sweep(model, graphs, request)
    except OverBudget as error:
        if call <= request.memory:
            return OneCall(model, graphs, request)
        raise OverBudget(request.memory, min(call, error.least)) from None


def _require_room(graphs: Mapping[str, Graph], tiles: Tiles, request: Request) -> None:
    shape = input_layout(graphs).resized(tuple(cut.window for cut in tiles.cuts))
    if (least := bytes_of_a_call(tiles.model.trace_all(shape), request.appetite)) > request.memory:
        raise SymconvError(
            f"memory={bytes_text(request.memory)!r} is too little for tiles of {shape_text(shape)}. The least that "
            f"will do is memory={bytes_text(least)!r}; or drop tile=, and the plan will fit the budget."
        )
