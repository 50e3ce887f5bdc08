"""``plan_tiles``: cuts that are checked to give the whole image's output."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Unpack

from symconv.arguments import is_sequence, shape_text, wholes
from symconv.errors import SymconvError
from symconv.frontends.model import Model
from symconv.frontends.recognition import open_model
from symconv.frontends.usage import Usage, UsageOptions
from symconv.geometry.axes import has_symbols, measured
from symconv.geometry.features import transparent_graph
from symconv.graph.nodes import Graph
from symconv.graph.reach import Reach, reaches
from symconv.tiling.cuts import Cut, round_up
from symconv.tiling.exactness import culprit
from symconv.tiling.matching import Mismatch, matched
from symconv.tiling.obstacles import lost_period, refuse_obstacles
from symconv.tiling.plan import TilePlan
from symconv.tiling.runner import Runner

_MOST_SLACK = 64  # pixels added to each side of a tile, beyond a halo's worth, before the plan is refused


def plan_tiles(model: Any, shape: Any = None, tile: Any = 512, **options: Unpack[UsageOptions]) -> TilePlan:
    """Plan to run a model tile by tile, with the same output as on the whole image.

    The model is traced at the size of each kind of tile, to see that it computes there what it does on the whole.

    Parameters
    ----------
    model : layers, torch.nn.Module, or an ONNX path or ModelProto
    shape : tuple of int
        The whole input, exactly as the model takes it.
    tile : int or tuple of int
        The core of a tile in input pixels, for each spatial axis. It is rounded up to the period.
    output, inputs, ndim
        As for :func:`analyze`.

    Raises
    ------
    SymconvError
        If tiles cannot be exact: behind a layer that reads the whole image, the position or the size, or that pads
        circularly along an axis that is cut. The message names the layer, and what to use in its place.

    Examples
    --------
    >>> blur = sc.Conv(weights=np.ones((5, 5)), padding="same")
    >>> plan = sc.plan_tiles(blur, (100, 70), tile=32)
    >>> plan.halo, len(plan)
    ((2, 2), 12)
    >>> image = np.random.default_rng(0).random((100, 70))
    >>> np.allclose(plan.run(image), blur(image))
    True
    """
    usage = Usage.of(options)
    # Apart from the runner's, so that the plan does not keep the traces and their copies of the weights.
    wrapped, shape = open_model(model, shape, usage)
    if shape is None:
        raise SymconvError("shape=None is not allowed; give the shape of the whole input, as the model takes it.")
    graph = transparent_graph(wrapped, shape)
    if has_symbols(graph):
        raise SymconvError("the model's sizes are symbols; give them numbers with model.with_sizes({symbol: number}).")
    tile = _core(tile, graph)
    # An axis that is left whole beside a cut one may hold a global layer, such as a norm over frequencies.
    cut_axes = [axis for axis, side in enumerate(graph.input.sides) if tile[axis] < side]
    for axis in cut_axes or range(graph.ndim):
        refuse_obstacles(graph, axis, is_cut=bool(cut_axes))
    found, cuts, halo = reaches(graph), [], []
    for axis, reach in enumerate(found[graph.output]):
        if axis in cut_axes and not reach.regular:
            raise lost_period(graph, found, axis)
        side, outputs = graph.input.sides[axis], graph.output.sides[axis]
        cut, margin = _cut(reach, side, outputs, tile[axis])
        cuts.append(cut)
        halo.append(margin)
    return TilePlan(
        graph.input_layout,
        graph.output_layout,
        _exact(wrapped, graph, cuts),
        tuple(halo),
        Runner(model, usage),
    )


def _core(tile: Any, graph: Graph) -> tuple[int, ...]:
    shape, spatial = graph.input_layout.shape, graph.input_layout.spatial
    if is_sequence(tile) and len(tile) == len(shape) > graph.ndim:
        # Written like the shape, it must leave the batch and the channels whole.
        sizes = wholes(tile, "tile", least=1)
        if all(sizes[axis] == side for axis, side in enumerate(shape) if axis not in spatial):
            tile = [sizes[axis] for axis in spatial]
    return wholes(tile, "tile", graph.ndim, least=1)


def _cut(reach: Reach, side: int, outputs: int, tile: int) -> tuple[Cut, int]:
    """The tightest cut that the geometry allows, and the halo."""
    stride, period, _, context, *_ = measured(reach)
    if context is None:
        return Cut.whole(side, outputs), 0
    # A tile's output falls as short of its input as the whole one does, also if that is by a crop.
    after = max(context[1], math.ceil(side - outputs * stride))
    cut = Cut(side, outputs, stride, round_up(min(tile, side), period), period, context[0], after)
    return cut, round_up(max(context), period)


def _exact(model: Model, graph: Graph, tight: list[Cut]) -> tuple[Cut, ...]:
    """``tight`` if its tiles are exact, or else the first roomier cuts whose tiles are."""
    first = None
    for attempt, cuts in enumerate(_roomier(tight)):
        try:
            _check(model, graph, cuts)
        except SymconvError as error:
            first = first or error
            if attempt and isinstance(error.__cause__, Mismatch):
                break  # it is not for want of room
        else:
            return tuple(cuts)
    assert first is not None
    raise first


def _roomier(tight: list[Cut]) -> Iterator[list[Cut]]:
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


def _check(model: Model, graph: Graph, cuts: Sequence[Cut]) -> None:
    """Raise unless every tile is exact, by one trace for each size of tile."""
    kinds = [_kinds(cut) for cut in cuts]
    for sides in itertools.product(*kinds):
        shape = graph.input_layout.resized(sides)
        sizes = f"a tile of {shape_text(shape)} than for the whole {shape_text(graph.input_layout.shape)}"
        try:
            traced = graph if sides == graph.input.sides else model.trace(shape)
        except SymconvError as error:
            raise SymconvError(
                f"the model rejects a tile of {shape_text(shape)}, so it cannot be tiled: {error}"
            ) from error
        assert traced is not None
        try:
            steps = matched(graph, traced)
        except Mismatch as mismatch:
            raise SymconvError(
                f"{mismatch.node.origin} computes something else for {sizes}, so tiles would not be exact. "
                "Use fixed numbers in place of those that the model takes from its input's size."
            ) from mismatch
        for axis, side in enumerate(sides):
            for read, write, keep in kinds[axis][side]:
                if node := culprit(steps, axis, read, write, keep):
                    raise SymconvError(
                        f"{node.origin} pads or crops otherwise for {sizes}, so tiles would not be exact. "
                        "Use fixed amounts in its place, or pad the whole image before you tile it."
                    )


def _kinds(cut: Cut) -> dict[int, list[tuple[slice, slice, slice]]]:
    """For each size that tiles read, the (read, write, keep) that stand for all tiles of that size.

    Tiles that read the same pixels count as one, and those in the middle are exact if the outermost of them are.
    """
    kinds: dict[int, list[tuple[slice, slice, slice]]] = {}
    for read, run in itertools.groupby(cut.extremes(), key=cut.read):
        numbers = list(run)
        write, keep = (slice(part(numbers[0]).start, part(numbers[-1]).stop) for part in (cut.write, cut.keep))
        kinds.setdefault(read.stop - read.start, []).append((read, write, keep))
    return kinds
