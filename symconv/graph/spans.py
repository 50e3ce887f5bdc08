"""Sets of positions along an axis, as sorted runs, so that their cost does not grow with the image."""

from collections.abc import Iterable, Iterator

import numpy as np

from symconv.graph.nodes import Node
from symconv.graph.primitives import AxisTable, Join, Pad, Spread, Window

Spans = tuple[tuple[int, int], ...]  # disjoint half-open runs


def merged(runs: Iterable[tuple[int, int]], side: int) -> Spans:
    """The union of ``runs``, within an axis of ``side`` positions."""
    result: list[tuple[int, int]] = []
    for start, stop in sorted(runs):
        start, stop = start if start >= 0 else 0, stop if stop <= side else side  # max and min take twice as long
        if start >= stop:
            continue
        if result and start <= result[-1][1]:
            start, earlier_stop = result.pop()
            stop = max(stop, earlier_stop)
        result.append((start, stop))
    return tuple(result)


def complement(spans: Spans, side: int) -> Spans:
    edges = [0, *(edge for run in spans for edge in run), side]
    return merged(zip(edges[::2], edges[1::2], strict=True), side)


def intersection(a: Spans, b: Spans) -> Spans:
    runs = ((max(start, other), min(stop, end)) for start, stop in a for other, end in b)
    return tuple((start, stop) for start, stop in runs if start < stop)


def mapped(spans: Spans, sign: int, offset: int, side: int) -> Spans:
    """The positions ``sign * p + offset`` for p in ``spans``, within ``side``."""
    runs = spans if sign > 0 else ((1 - stop, 1 - start) for start, stop in spans)
    return merged(((start + offset, stop + offset) for start, stop in runs), side)


def mapped_back(spans: Spans, sign: int, offset: int, side: int) -> Spans:
    """The positions within ``side`` that :func:`mapped` takes into ``spans``."""
    return mapped(spans, sign, -sign * offset, side)


def as_mask(spans: Spans, side: int) -> np.ndarray:
    mask = np.zeros(side, bool)
    for start, stop in spans:
        mask[start:stop] = True
    return mask


def padding_of(op: Pad, axis: int, side: int) -> Spans:
    """The positions that a pad adds to an axis of ``side`` pixels."""
    new_side = op.side(axis, side)
    return merged([(0, op.before[axis]), (op.before[axis] + side, new_side)], new_side)


def pieces_of(node: Node) -> Iterator[tuple[Node, int]]:
    """Each input of a join, with the position at which it starts."""
    assert isinstance(node.op, Join)
    start = 0
    for piece in node.inputs:
        yield piece, start
        start += piece.sides[node.op.axis]


def doubling_steps(size: int) -> Iterator[int]:
    """Steps that grow one tap into ``size``: each unites the taps so far with a copy of them that much further on."""
    taps = 1
    while taps < size:
        step = min(taps, size - taps)
        yield step
        taps += step


def hull_of_readers(op: Pad | Spread | Window, axis: int, start: int, stop: int) -> tuple[int, int]:
    """The run of outputs, on the infinite grid, from the first that reads within [start, stop) to the last."""
    if isinstance(op, Pad):
        return start + op.before[axis], stop + op.before[axis]
    if isinstance(op, Spread):
        return start * op.factor[axis], (stop - 1) * op.factor[axis] + 1
    return -((op.span(axis) - 1 - start) // op.stride[axis]), -(-stop // op.stride[axis])


def readers(op: Pad | Spread | Window | AxisTable, axis: int, spans: Spans, side: int, new_side: int) -> Spans:
    """The outputs that read ``spans``, not counting reads through the boundary rule.

    The zeros that a spread puts inside a run are included; the window after it joins them up anyway.
    """
    if not spans:
        return spans
    if not isinstance(op, Pad | Spread | Window):
        hit = (as_mask(spans, side)[op.reads] & (op.weights != 0)).any(1)
        edges = np.flatnonzero(np.diff(hit, prepend=False, append=False)).tolist()
        return tuple(zip(edges[::2], edges[1::2], strict=True))
    runs = []
    for start, stop in spans:
        if isinstance(op, Window) and stop - start < op.dilation[axis]:
            taps, stride = (op.read(axis, 0, tap) for tap in range(op.size[axis])), op.stride[axis]
            runs += [(-((tap - start) // stride), -((tap - stop) // stride)) for tap in taps]
        else:
            runs.append(hull_of_readers(op, axis, start, stop))
    return merged(runs, new_side)
