"""Checks, from a trace at a tile's own size, that what the tile keeps equals the whole image's output."""

from typing import NamedTuple

import numpy as np

from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Broadcast, Input, Pad, Reduce, Resample, Spread, Window, fold
from symconv.graph.spans import Spans, complement, intersection, mapped, merged, padding_of
from symconv.graph.spoiling import carried
from symconv.tiling.matching import Mismatch, Step, matched


class _Place(NamedTuple):
    """Position p of a tile's map holds the whole map's value at ``p + offset``, unless it is in ``wrong``.

    A collapsed axis has no offset.
    """

    offset: int | None
    wrong: Spans


def culprit(steps: list[Step], axis: int, read: slice, write: slice, keep: slice) -> Node | None:
    """A layer that makes a tile differ from the whole along one axis, or ``None`` if it is exact.

    The tile reads ``read`` of the input, and ``keep`` of its output should equal ``write`` of the whole one.
    """
    image = next(step for step in steps if isinstance(step.whole.op, Input))
    ends, missing = (read.start == 0, read.stop == image.whole.sides[axis]), _lost(image, axis)
    places: list[_Place] = []
    blamed = None
    for step in steps:
        inputs = [places[number] for number in step.inputs]
        lost = _lost(step, axis)
        offsets = {place.offset for place in inputs} - {None}
        if step.pads:
            place = _padded(*step.pads, axis, inputs[0], steps[step.inputs[0]], ends)
            blamed = blamed or (step.whole if step.pads[0] != step.pads[1] else None)
        elif len(offsets) > 1 or (
            _needs_whole_axis(step, axis) and (any(offsets) or _lost(steps[step.inputs[0]], axis))
        ):
            return blamed or step.whole
        else:
            op, offset = step.whole.op, offsets.pop() if offsets else None
            if not step.whole.grid[axis]:
                offset = None
            elif not step.inputs or (isinstance(op, Broadcast) and offset is None):
                # A constant fits anywhere, so it is placed like any map that loses as many positions.
                offset = read.start * lost // (missing or 1)
            elif isinstance(op, Spread) and offset:
                offset *= op.factor[axis]
            elif isinstance(op, Window) and offset:
                offset, phase = divmod(offset, op.stride[axis])
                if phase:
                    return blamed or step.whole
            place = _Place(offset, carried(step.tile, axis, [place.wrong for place in inputs]))
        start, size = place.offset or 0, step.tile.sides[axis]
        beyond = complement(merged([(-start, size + lost - start)], size), size)
        places.append(_Place(place.offset, merged(place.wrong + beyond, size)))
    offset, wrong = places[-1]
    fits = (offset or 0) == write.start - keep.start and 0 <= keep.start < keep.stop <= steps[-1].tile.sides[axis]
    return None if fits and not intersection(wrong, ((keep.start, keep.stop),)) else blamed or steps[-1].whole


def _lost(step: Step, axis: int) -> int:
    return step.whole.sides[axis] - step.tile.sides[axis]


def _needs_whole_axis(step: Step, axis: int) -> bool:
    op = step.whole.op
    return axis in op.axes if isinstance(op, Reduce) else isinstance(op, Resample) and op.tables[axis] is not None


def _padded(whole: Pad, tile: Pad, axis: int, place: _Place, source: Step, ends: tuple[bool, bool]) -> _Place:
    """A tile's padding is right only at an end of the image, where it holds what the whole image's padding does."""
    side, whole_side, start = source.tile.sides[axis], source.whole.sides[axis], place.offset or 0
    wrong = [*mapped(place.wrong, 1, tile.before[axis], tile.side(axis, side))]
    for first, stop in padding_of(tile, axis, side):
        reads = tile.read(axis, np.arange(first, stop))
        right = np.where(reads < 0, ends[0] and start == 0, ends[1] and start + side == whole_side)
        right &= (whole.mode, whole.fill) == (tile.mode, tile.fill)
        if tile.mode != "constant":
            landed = fold(tile.mode, reads, side)
            right &= landed + start == fold(tile.mode, reads + start, whole_side)
            right &= np.searchsorted(np.ravel(place.wrong), landed, "right") % 2 == 0
        if len(found := np.flatnonzero(~right)):
            wrong.append((first + int(found[0]), first + int(found[-1]) + 1))
    offset = None if place.offset is None else start + whole.before[axis] - tile.before[axis]
    return _Place(offset, tuple(wrong))


class Placement(NamedTuple):
    """Where a tile starts, what it keeps, and where that goes."""

    start: int
    keep: range
    write_start: int


class Obstacle(NamedTuple):
    """The layer at which a tile parts from the whole."""

    node: Node
    computes_otherwise: bool


def prove_tiles(whole: Graph, tile: Graph, placements: list[list[Placement]]) -> Obstacle | None:
    try:
        steps = matched(whole, tile)
    except Mismatch as mismatch:
        return Obstacle(mismatch.node, True)
    for axis, along in enumerate(placements):
        for start, keep, at in along:
            read = slice(start, start + tile.input.sides[axis])
            if node := culprit(steps, axis, read, slice(at, at + len(keep)), slice(keep.start, keep.stop)):
                return Obstacle(node, False)
    return None
