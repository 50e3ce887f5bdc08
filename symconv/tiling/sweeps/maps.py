"""Reads a box of a pass's source: the model's input, a kept map, or what is looked up in those."""

import itertools
from collections.abc import Callable, Container, Iterator

import numpy as np

from symconv.graph.nodes import Node
from symconv.graph.primitives import Input, Pad, Position
from symconv.rewrites.regions import Box, region
from symconv.runtimes.exact import NumpyRuntime
from symconv.tiling.arrays import Index

#: Gives a box of the input or of a stored map, as (channels, *sides).
Fetch = Callable[[Node, Box], np.ndarray]


def index_in_map(box: Box, corner: Box | None = None) -> Index:
    """The index of ``box`` into an array of (channels, *sides) that holds the whole map, or its box ``corner``."""
    starts = [0] * len(box) if corner is None else [run.start for run in corner]
    return (slice(None), *(slice(run.start - at, run.stop - at) for run, at in zip(box, starts, strict=True)))


def read(node: Node, box: Box, stored: Container[Node], fetch: Fetch) -> np.ndarray:
    if node in stored or isinstance(node.op, Input):
        return fetch(node, box)
    if isinstance(node.op, Position):
        return node.op.values.array({}).reshape(node.channels, *node.sides)[index_in_map(box)]
    if _wraps(node):
        runs = _wrapped(node, box)
        pieces = np.empty([1, *map(len, runs)], object)
        for place, piece in zip(np.ndindex(pieces.shape), itertools.product(*runs), strict=True):
            pieces[place] = read(node.inputs[0], piece, stored, fetch)
        return np.block(pieces.tolist()) if pieces.size > 1 else pieces.flat[0]
    cut = region(node.inputs, {node: box})
    inputs = [read(old, own, stored, fetch) for old, own in cut.inputs.values()]
    values: np.ndarray = NumpyRuntime().compile(cut.program)(inputs)[0]
    return values


def fetched(node: Node, box: Box, stored: Container[Node]) -> Iterator[tuple[Node, Box]]:
    """Boxes that cover all that :func:`read` fetches for any part of ``box``."""
    if node in stored or isinstance(node.op, Input):
        yield node, box
    elif _wraps(node):
        for piece in dict.fromkeys(itertools.product(*_wrapped(node, box))):
            yield from fetched(node.inputs[0], piece, stored)
    elif node.inputs:
        for source, own in region(node.inputs, {node: box}).inputs.values():
            yield from fetched(source, own, stored)


def _wraps(node: Node) -> bool:
    return isinstance(node.op, Pad) and node.op.mode == "circular"


def _wrapped(node: Node, box: Box) -> list[list[range]]:
    """For each axis, the runs of the input that lie end to end in that box of a circular padding."""
    assert isinstance(node.op, Pad)
    runs = []
    for run, before, side in zip(box, node.op.before, node.inputs[0].sides, strict=True):
        start, stop = run.start - before, run.stop - before
        laps = range(start // side * side, stop, side)
        runs.append([range(max(start - lap, 0), min(stop - lap, side)) for lap in laps])
    return runs
