"""Puts a relation in terms of the graphs of its two runs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Literal, assert_never
from weakref import WeakKeyDictionary

from symconv.arguments import Whole, shape_text
from symconv.claims.actions import Matrix
from symconv.claims.motions import Cut, Edge, Motion, OtherModel, Rotation
from symconv.claims.relations import Relation
from symconv.errors import SymconvError
from symconv.frontends.model import Model, Shape
from symconv.graph.background import blank_nodes
from symconv.graph.centres import Centres, mirror_centres
from symconv.graph.nodes import Graph, Layout, Node
from symconv.graph.spoiling import has_gaps, spoiled_spans
from symconv.proofs.checker.channels import ChannelMap, stated
from symconv.proofs.checker.lemmas import Turning
from symconv.proofs.checker.offsets import aligned_offset, is_whole, quotient
from symconv.rewrites.batches import unbatched
from symconv.rewrites.carries import with_scans_joined
from symconv.rewrites.composing import composed
from symconv.rewrites.frames import with_frames_on_grid
from symconv.rewrites.merging import merged_chunks
from symconv.rewrites.mosaics import as_mosaics
from symconv.rewrites.overlaps import with_overlaps_added
from symconv.rewrites.regrouping import regrouped

End = Literal["input", "output"]

# They put together what a tiler or a streamer computes piece by piece.
_STITCHES = (with_frames_on_grid, unbatched, as_mosaics, with_scans_joined)
_REWRITES = (
    (merged_chunks, "Layers that run on adjacent slices, and are joined, are written as running on the whole."),
    (composed, "Successive linear layers are multiplied out, exactly, into one convolution with no outer taps of 0."),
)
# Every element of a group asks for these again.
_REWRITTEN: WeakKeyDictionary[Graph, dict[object, Graph | None]] = WeakKeyDictionary()
_CENTRES: WeakKeyDictionary[Graph, list[Centres | None]] = WeakKeyDictionary()


class OtherShapeError(SymconvError):
    """The graphs of the two runs cannot be compared, as when the model rejects the shape of the turned input."""


@dataclass(frozen=True, eq=False)
class Goal:
    """What one derivation must show: a relation, along the spatial axes of the ``moved`` and the ``plain`` graph.

    ``turning``, ``shifts`` and ``edge`` tell how the input moves. With ``turns_kernels``, the moved run has every
    kernel turned as well. ``rewriting`` is a sentence on how the graphs differ from the model's own, if they do.
    """

    relation: Relation
    moved: Graph
    plain: Graph
    turning: Turning
    shifts: tuple[Whole, ...]
    edge: Edge | None
    input_channels: ChannelMap = None
    output_channels: ChannelMap = None
    turns_kernels: bool = False
    rewriting: str = ""

    @classmethod
    def of(cls, relation: Relation, moved: Graph, plain: Graph) -> Goal:
        motion, spatial = relation.motion, plain.input_layout.spatial
        assert isinstance(motion, Motion)
        source = tuple(spatial.index(motion.source[axis]) for axis in spatial)
        output = relation.output_channels
        return cls(
            relation,
            moved,
            plain,
            Turning(source, tuple(motion.signs[axis] for axis in spatial)),
            tuple(motion.offsets[axis] for axis in spatial),
            # No frame has an edge on the infinite grid, and none enters if nothing slides.
            Edge.SCENE if motion.edge is Edge.BLANK and (plain.infinite or not any(motion.offsets)) else motion.edge,
            channel_map(relation.input_channels, plain, "input"),
            None if output == "any" or plain.opaque else channel_map(output, plain, "output"),
        )

    @classmethod
    def in_place(cls, relation: Relation, moved: Graph, plain: Graph) -> Goal:
        """For a relation that moves no pixel."""
        upright = Turning(tuple(range(plain.ndim)), (1,) * plain.ndim)
        return cls(relation, moved, plain, upright, (0,) * plain.ndim, None)

    @property
    def reads_weights(self) -> bool:
        """Whether the graphs themselves are for the present weights alone."""
        return self.moved.reads_weights or self.plain.reads_weights

    @cached_property
    def blank(self) -> dict[Node, bool]:
        """The plain nodes whose background is zero, and whether training could change that."""
        always = blank_nodes(self.plain, trained=False)
        return {node: node not in always for node in blank_nodes(self.plain)}

    def partner(self, end: End, position: Sequence[Whole], shifts: Sequence[Whole]) -> tuple[Whole, ...]:
        """The plain position of the input or output that a moved one shows, if that end moves by ``shifts``."""
        sides, turning = getattr(self.plain, end).sides, self.turning
        offsets = [aligned_offset(sign, sides[k]) - shift for k, sign, shift in zip(*turning, shifts, strict=True)]
        found = turning.partner(position, offsets)
        return tuple(i % side if self.edge is Edge.TORUS and side else i for i, side in zip(found, sides, strict=True))

    def centred_offset(self, axis: int, end: End) -> Whole | None:
        """The offset of a turn at the input or output on the infinite grid, if it takes pixels to pixels."""
        own, other = (_centres(self.plain)[k] for k in (axis, self.turning.source[axis]))
        if own is None or other is None:
            return None
        offset = quotient(getattr(other, end) - self.turning.signs[axis] * getattr(own, end), 2)
        return offset if is_whole(offset) else None


def goals_for(model: Model, shape: Shape | None, relation: Relation) -> Iterator[Goal]:
    """The goals of a relation, any one of which is enough to prove it. A turn by an angle has none."""
    if (graph := model.graph(shape)) is None:
        return
    match motion := relation.motion:
        case Motion():
            yield from _goals_of_a_motion(model, shape, relation, motion, graph)
        case Rotation():
            return
        case Cut():
            yield Goal.in_place(relation, graph, graph)
        case OtherModel(other):
            assert isinstance(other, Model)
            if (expected := other.graph(shape)) is None:
                return
            if expected.input_layout != graph.input_layout:
                raise OtherShapeError("the two models take different axes for positions; name them with axes=.")
            goal = reduce(_after, _STITCHES, Goal.in_place(relation, graph, expected))
            yield goal
            if (added := _after(goal, with_overlaps_added)) is not goal:
                yield _after(added, as_mosaics)
            yield from _simplified(goal)
        case _:
            assert_never(motion)


def _goals_of_a_motion(
    model: Model, shape: Shape | None, relation: Relation, motion: Motion, plain: Graph
) -> Iterator[Goal]:
    moved = plain if shape is None else _turned_graph(model, shape, motion, plain.input_layout)
    goal = Goal.of(relation, moved, plain)
    yield from _also_as_a_roll(goal)
    if goal.edge is None:
        if (turning := _without_single_pixels(goal)) != goal.turning:
            yield replace(goal, turning=turning)
        if (flat := _after(goal, regrouped)) is not goal:
            yield flat
    for simpler in _simplified(goal):
        flat = _after(simpler, regrouped) if goal.edge is None else simpler
        if _asks_the_same(flat, goal):
            yield from _also_as_a_roll(flat)


def _also_as_a_roll(goal: Goal) -> Iterator[Goal]:
    """While the content stays in the frame, a shift is also a roll."""
    yield goal
    if goal.edge is Edge.BLANK:
        yield replace(goal, edge=Edge.TORUS)


def _simplified(goal: Goal) -> Iterator[Goal]:
    """The goal after one more rewrite each time, of those that change something."""
    for rewrite, sentence in _REWRITES:
        if (simpler := _after(goal, rewrite)) is not goal:
            goal = replace(simpler, rewriting=f"{goal.rewriting} {sentence}".strip())
            yield goal


def _after(goal: Goal, rewrite: Callable[[Graph], Graph]) -> Goal:
    """The goal with both graphs rewritten, or itself if that changes neither."""
    plain = _rewritten(goal.plain, rewrite)
    moved = plain if goal.moved is goal.plain else _rewritten(goal.moved, rewrite)
    return goal if (moved, plain) == (goal.moved, goal.plain) else replace(goal, moved=moved, plain=plain)


def _rewritten(graph: Graph, rewrite: Callable[[Graph], Graph]) -> Graph:
    if graph.is_open:  # each case must make the rewrite's comparisons of sizes itself
        return rewrite(graph)
    known = _REWRITTEN.setdefault(graph, {})
    if rewrite not in known:
        known[rewrite] = None if (result := rewrite(graph)) is graph else result  # or it would keep its key alive
    return known[rewrite] or graph


def _centres(graph: Graph) -> list[Centres | None]:
    if graph not in _CENTRES:
        _CENTRES[graph] = [mirror_centres(graph, axis) for axis in range(graph.ndim)]
    return _CENTRES[graph]


def _asks_the_same(simpler: Goal, goal: Goal) -> bool:
    """A relation takes its interior, and on the infinite grid its centres, from the layers as they are declared."""
    pairs = {(simpler.moved, goal.moved), (simpler.plain, goal.plain)}
    if goal.plain.infinite:
        axes = [axis for axis in range(goal.plain.ndim) if goal.turning.turns(axis)]
        return all(_centres(new)[axis] == _centres(old)[axis] for new, old in pairs for axis in axes)
    return not goal.relation.region.interior or all(
        not has_gaps(old) and spoiled_spans(new)[new.output] == spoiled_spans(old)[old.output] for new, old in pairs
    )


def channel_map(matrix: Matrix | None, graph: Graph, end: End) -> ChannelMap:
    """A user's matrix for the channels of the input or output, applied to each image of a batch."""
    if matrix is None:
        return None
    layout: Layout = getattr(graph, f"{end}_layout")
    channels = getattr(graph, end).channels
    sizes = [size for axis, size in enumerate(layout.shape) if axis not in layout.axes and size > 1]
    if len(matrix) not in (channels, *sizes[-1:], 1):
        option = "input_channels" if end == "input" else "channels"
        raise SymconvError(
            f"{option} acts on {len(matrix)} channels, but the {end} has {(sizes or [1])[-1]}. Resize the matrices."
        )
    return stated(matrix, channels // len(matrix))


def _without_single_pixels(goal: Goal) -> Turning:
    """The same turn, less what it does to axes of one pixel, where it moves nothing."""
    source, signs = goal.turning
    ends = [goal.plain.input, goal.plain.output] if goal.relation.follows else [goal.plain.input]
    single = [all(node.sides[k] == 1 for node in ends) for k in source]
    stays = all(single[axis] or k == axis for axis, k in enumerate(source))
    signs = tuple(1 if is_single else sign for is_single, sign in zip(single, signs, strict=True))
    return Turning(tuple(sorted(source)) if stays else source, signs)


def _turned_graph(model: Model, shape: Shape, motion: Motion, layout: Layout) -> Graph:
    sizes = tuple(shape[axis] for axis in motion.source)
    try:
        graph = model.graph(sizes)
    except SymconvError as error:
        raise OtherShapeError(f"the model rejects the turned shape {shape_text(sizes)}: {error}") from error
    assert graph is not None
    if graph.input_layout.axes != layout.axes:
        raise OtherShapeError(f"the model takes other axes for space at the turned shape {shape_text(sizes)}.")
    return graph
