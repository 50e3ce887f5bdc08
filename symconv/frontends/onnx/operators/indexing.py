"""Gathers and scatters whose indices treat each axis alone: what exporters make of indexing and in-place writes."""

import math
from collections.abc import Sequence

import numpy as np

from symconv.frontends import tensors as T
from symconv.frontends.onnx.calls import NodeCall, Translation
from symconv.frontends.onnx.operators.layout import as_padding
from symconv.sizes import Slice

_MOST_TAPS = 64
_NO_GRID = "has indices that do not form a grid"


def _gather(call: NodeCall) -> T.Traced:
    indices, x = call.numbers(1, "indices"), call.x
    axis = x.axis(call.attribute("axis", 0))
    if not indices.ndim:
        return T.select(x, axis, int(indices))
    if indices.ndim == 2 and min(indices.shape) <= _MOST_TAPS:
        # This is how unfold is exported: the shorter axis runs over the taps of a window.
        taps = int(np.argmin(indices.shape))
        return T.stack([T.take(x, axis, line) for line in np.moveaxis(indices, taps, 0)], axis + taps)
    return T.reshape(T.take(x, axis, indices.ravel()), (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))


def _grid_lines(points: np.ndarray) -> list[np.ndarray]:
    """The lists of indices whose product, in order, is ``points`` of shape (..., axes)."""
    lines: list[np.ndarray] = []
    rest = points.reshape(-1, points.shape[-1])
    while rest.shape[1] > 1:
        # The later axes run through their whole grid before this one moves on.
        changes = np.flatnonzero(np.diff(rest[:, 0])) + 1
        # Where an index repeats, as in upsampling, only the shape of the points tells where a row ends.
        row = math.prod(points.shape[len(lines) + 1 : -1]) if points.ndim - 1 == points.shape[-1] else 1
        block = int(np.gcd.reduce([len(rest), *changes, row if row > 1 else 0]))
        blocks = rest.reshape(-1, block, rest.shape[1])
        if (blocks[..., 1:] != blocks[:1, :, 1:]).any():
            raise T.Unsupported(_NO_GRID)
        lines.append(blocks[:, 0, 0])
        rest = blocks[0, :, 1:]
    return [*lines, rest[:, 0]]


def _gather_nd(call: NodeCall) -> T.Traced:
    points, x = call.numbers(1, "indices"), call.x
    if batch_axes := call.attribute("batch_dims"):
        places = np.moveaxis(np.indices(points.shape[:-1])[:batch_axes], 0, -1)
        points = np.concatenate([places, points], -1)
    for axis, line in enumerate(_grid_lines(points)):
        x = T.take(x, axis, line)
    return T.reshape(x, (*points.shape[:-1], *x.shape[points.shape[-1] :]))


def _line_along(call: NodeCall) -> tuple[int, np.ndarray]:
    """The axis of an elementwise gather or scatter, and the indices that every row along it shares."""
    shape, indices = call.tensor(0).shape, call.numbers(1, "indices")
    axis = range(len(shape))[call.attribute("axis", 0)]
    rows = np.moveaxis(indices, axis, -1)
    line = rows[(0,) * (rows.ndim - 1)]
    if rows.shape[:-1] != shape[:axis] + shape[axis + 1 :] or (rows != line).any():
        raise T.Unsupported(_NO_GRID)
    return axis, line


def _gather_elements(call: NodeCall) -> T.Traced:
    axis, line = _line_along(call)
    return T.take(call.x, axis, line)


def _scatter_elements(call: NodeCall) -> T.Traced:
    axis, line = _line_along(call)
    return _scatter(call, [*map(np.arange, call.tensor(0).shape[:axis]), line])


def _scatter(call: NodeCall, lines: Sequence[np.ndarray]) -> T.Traced:
    x, _, updates = map(as_padding, call.tensors)
    box = []
    for line, size in zip(lines, x.shape, strict=False):
        if line.min() < -size or line.max() >= size:
            raise T.Misfit(f"an index is outside an axis of size {size}")
        places = (line % size).tolist()
        box.append(range(places[0], places[-1] + 1, max(1, places[:2][-1] - places[0])))
        if places != list(box[-1]):
            raise T.Unsupported("writes to places that are not evenly spaced")
    shape = (*map(len, box), *x.shape[len(box) :])
    result = _written(x, box, T.reshaped(updates, shape), 0)
    return result if isinstance(result, T.Traced) else T.broadcast_like(result, call.x)


def _written(x: T.Array, box: Sequence[range], updates: T.Array, axis: int) -> T.Array:
    """``x`` with ``updates`` in the box, which spans it whole along the axes before ``axis``."""
    if axis == len(box):
        return updates
    kept = box[axis]
    if len(kept) == x.shape[axis]:
        return _written(x, box, updates, axis + 1)
    part: T.Array
    if isinstance(x, T.Traced):
        part = T.slice_axis(x, axis, kept.start, kept.stop, kept.step)
    else:
        part = T.Constant.of(
            x.load()[(slice(None),) * axis + (slice(kept.start, kept.stop, kept.step),)], learned=x.learned
        )
    return T.overwrite(x, axis, Slice(kept.start, kept.step, len(kept)), _written(part, box, updates, axis + 1))


TRANSLATIONS: dict[str, Translation] = {
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "ScatterElements": _scatter_elements,
    "ScatterND": lambda call: _scatter(call, _grid_lines(call.numbers(1, "indices"))),
}
