"""Finds tiles that are proved to give the whole image's output."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

from symconv.arguments import shape_text
from symconv.claims.tiles import Placement
from symconv.errors import SymconvError
from symconv.frontends.model import Model
from symconv.geometry.axes import Axis, measured
from symconv.graph.nodes import Graph
from symconv.graph.reach import output_reach
from symconv.proofs.tiles import prove_tiles
from symconv.rewrites.flips import without_undone_flips
from symconv.tiling.cuts import AxisCut, Scale, TileSpan, round_up
from symconv.tiling.graphs import input_layout
from symconv.tiling.obstacles import NoTiles, refuse_obstacles
from symconv.tiling.tiles import Target, Tiles

_MOST_SLACK = 64  # pixels added to each side of a tile, beyond a halo's worth, before the plan is refused
_MANY_TILES = 32  # along an axis; two smaller ones at its ends then save less than tracing their sizes costs


class _ComputesOtherwise(NoTiles):
    """The model does something else to a tile, which more room is unlikely to cure."""


def exact_tiles(model: Model, graphs: Mapping[str, Graph], core: Sequence[int]) -> Tiles:
    """Tiles with a core of at least ``core`` pixels, for the outputs with ``graphs``. Raises :class:`NoTiles`."""
    sides = next(iter(graphs.values())).input.sides
    # An axis that is left whole may hold a global layer, such as a norm over frequencies.
    refuse_obstacles(graphs.values(), [axis for axis, side in enumerate(sides) if core[axis] < side])
    axes = {name: [measured(reach) for reach in output_reach(graph)] for name, graph in graphs.items()}
    targets = {
        name: Target(graph.output_layout, tuple(map(_scale, axes[name], sides, graph.output.sides)))
        for name, graph in graphs.items()
    }
    cuts, halo = [], []
    for axis, side in enumerate(sides):
        along = [(axes[name][axis], targets[name].scales[axis]) for name in graphs]
        cut, margin = _tightest(side, core[axis], along)
        cuts.append(cut)
        halo.append(margin)
    first = None
    for attempt, roomier in enumerate(_roomier(cuts)):
        tiles = Tiles(model, tuple(roomier), tuple(halo), targets)
        try:
            _prove(model, graphs, tiles)
        except NoTiles as error:
            first = first or error
            if attempt and isinstance(error, _ComputesOtherwise):
                break
        else:
            return tiles
    assert first is not None
    raise first


def _scale(axis: Axis, side: int, outputs: int) -> Scale:
    return Scale(outputs, Fraction(axis.stride) if axis.context and axis.stride else Fraction(side, outputs))


def _tightest(side: int, core: int, outputs: Sequence[tuple[Axis, Scale]]) -> tuple[AxisCut, int]:
    """The tightest cut that the geometry of all outputs allows, and the halo."""
    contexts = [axis.context for axis, _ in outputs if axis.context is not None and None not in axis.context]
    if len(contexts) < len(outputs):
        return AxisCut(side, side), 0
    period = math.lcm(*(axis.period or 1 for axis, _ in outputs))
    before, after = map(max, zip(*contexts, strict=True))
    tile = round_up(min(core, side), period)
    # A tile's output falls as short of its input as the whole one does, also if that is by a crop.
    covered = min([Fraction(side), *(scale.side * scale.stride for _, scale in outputs)])
    cut = AxisCut(side, tile, math.ceil(covered / tile), period, before, max(after, math.ceil(side - covered)))
    return replace(cut, tight_ends=cut.count < _MANY_TILES), round_up(max(before, after), period)


def _roomier(tight: list[AxisCut]) -> Iterator[list[AxisCut]]:
    """Reflection, crops and padding to a multiple can need larger tiles, or a coarser grain, than the context shows."""
    yield tight
    yield [replace(cut, tight_ends=False) for cut in tight]
    for scale in (2**power for power in itertools.count()):
        cuts = []
        for cut in tight:
            slack = scale * cut.grain
            if cut.count > 1 and slack <= max(cut.grain, cut.before, cut.after) + _MOST_SLACK:
                grain = math.gcd(cut.tile, slack)
                cut = replace(cut, grain=grain, before=cut.before + slack, after=cut.after + slack, tight_ends=False)
            cuts.append(cut)
        if cuts == tight:
            return
        yield cuts


def _prove(model: Model, graphs: Mapping[str, Graph], tiles: Tiles) -> None:
    """Raise unless every tile is exact, by one trace for each size of tile."""
    layout, kinds = input_layout(graphs), [_kinds(cut, with_seam=model.runs_own_code) for cut in tiles.cuts]
    for sides in itertools.product(*kinds):
        if (shape := layout.resized(sides)) == layout.shape:
            continue
        sizes = f"a tile of {shape_text(shape)} than for the whole {shape_text(layout.shape)}"
        try:
            # Only the first tile's trace is needed again, for the plan's snapshot.
            traced = model.graphs(shape) if sides == tiles.sample_sides else model.trace_all(shape)
        except SymconvError as error:
            raise NoTiles(f"the model rejects a tile of {shape_text(shape)}: {error}") from error
        if traced.keys() != graphs.keys():
            raise _ComputesOtherwise(f"the model returns other outputs for {sizes}.")
        for name, target in tiles.targets.items():
            placements = [
                [Placement(part.read.start, cut.keep(part, scale), cut.write(part, scale).start) for part in kind[side]]
                for cut, scale, kind, side in zip(tiles.cuts, target.scales, kinds, sides, strict=True)
            ]
            if (obstacle := prove_tiles(graphs[name], without_undone_flips(traced[name]), placements)) is None:
                continue
            if obstacle.computes_otherwise:
                raise _ComputesOtherwise(f"{obstacle.node.origin} computes something else for {sizes}.")
            raise NoTiles(f"{obstacle.node.origin} pads or crops otherwise for {sizes}.")


def _kinds(cut: AxisCut, *, with_seam: bool) -> dict[int, list[TileSpan]]:
    """For each size that tiles read, the parts that stand for all tiles of that size, and for the one across a seam.

    Tiles that read the same pixels count as one, and those in the middle are exact if the outermost of them are.
    """
    kinds: dict[int, list[TileSpan]] = {}
    for read, run in itertools.groupby(map(cut.part, cut.extremes()), key=lambda part: part.read):
        parts = list(run)
        kinds.setdefault(len(read), []).append(TileSpan(read, range(parts[0].core.start, parts[-1].core.stop)))
    if with_seam and (seam := cut.across_a_seam()) not in kinds[len(seam.read)]:
        kinds[len(seam.read)].append(seam)
    return kinds
