"""How far each map must be along an axis, for a sweep to be so far.

All of it counts on the infinite grid, where a sweep may start before the image and end after it. The early layers then
start while the late ones still wait, and finish first, so that no step does more than a strip's work.
"""

import math
from collections.abc import Container, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import assert_never

from symconv.graph.nodes import Node
from symconv.graph.primitives import (
    Attend,
    Broadcast,
    Combine,
    Input,
    Join,
    Opaque,
    Pad,
    Pointwise,
    Position,
    Reduce,
    Resample,
    Scan,
    Spread,
    Window,
)


def rates(nodes: Sequence[Node], axis: int, side: int) -> dict[Node, Fraction]:
    """How many positions each map has for one of the input's ``side`` pixels; 0 if it has no grid."""
    regular = regular_rates(nodes, axis)
    return {node: regular[node] or Fraction(node.sides[axis] * node.grid[axis], side) for node in nodes}


def regular_rates(nodes: Sequence[Node], axis: int) -> dict[Node, Fraction]:
    """Those of :func:`rates` that follow from strides and whole factors alone, and 0 for the others."""
    found: dict[Node, Fraction] = {}
    for node in nodes:
        op, rate = node.op, next(filter(None, map(found.get, node.inputs)), Fraction(isinstance(node.op, Input)))
        if isinstance(op, Spread):
            rate *= op.factor[axis]
        elif isinstance(op, Window):
            rate /= op.stride[axis]
        elif isinstance(op, Resample | Join):
            factor = Fraction(node.sides[axis], node.inputs[0].sides[axis])
            rate *= factor if factor.denominator == 1 else 0
        found[node] = rate * node.grid[axis]
    return found


def period(rates: Iterable[Fraction]) -> int:
    """After how many input pixels maps of these regular rates have all moved on by whole positions."""
    return math.lcm(*(rate.denominator for rate in rates))


def demand(nodes: Sequence[Node], wanted: Mapping[Node, int], given: Container[Node], axis: int) -> dict[Node, int]:
    """Up to where each map with a grid is needed, for the ``wanted`` ones to get that far."""
    until = dict(wanted)
    for node in reversed(nodes):
        if node in until and node not in given:
            stop = _stop(node, axis, until[node])
            for source in node.inputs:
                if source.grid[axis]:
                    until[source] = max(stop, until.get(source, stop))
    return until


def backlog(nodes: Sequence[Node], wanted: Mapping[Node, int], given: Container[Node], axis: int) -> dict[Node, int]:
    """How many positions of each map are held for later steps, once the ``wanted`` ones have got that far."""
    until = demand(nodes, wanted, given, axis)
    start = dict(until)
    for node in reversed(nodes):
        if node in until and node not in given:
            # Padding and zeros are made again from their source.
            first = _start(node, axis, start[node] if isinstance(node.op, Pad | Spread) else until[node])
            for source in node.inputs:
                if source in until:
                    start[source] = min(start[source], first)
    return {node: min(until[node] - start[node], node.sides[axis]) for node in until}


def _stop(node: Node, axis: int, stop: int) -> int:
    """How far the inputs are read, for the positions before ``stop``."""
    match op := node.op:
        case Pad():
            first_pixels = {"reflect": op.before[axis] + 1, "replicate": 1}.get(op.mode) if stop > 0 else None
            return op.read(axis, stop) if first_pixels is None else max(op.read(axis, stop), first_pixels)
        case Spread():
            return -(-stop // op.factor[axis])
        case Window():
            return op.read(axis, stop - 1) + op.span(axis)
        case Resample(tables) if (table := tables[axis]) is not None:
            row = min(max(stop - 1, 0), len(table.reads) - 1)
            beyond = Fraction((stop - 1 - row) * node.inputs[0].sides[axis], len(table.reads))
            return int(table.reads[row][table.weights[row] != 0].max(initial=0)) + 1 + math.floor(beyond)
        case Scan() | Attend():
            band = op.band(axis)
            return stop if band is None or band.last is None else max(stop, band.last.at(stop - 1) + 1)
        case Resample() | Pointwise() | Combine() | Join() | Reduce() | Broadcast() | Input() | Position() | Opaque():
            return stop
        case _:
            assert_never(op)


def _start(node: Node, axis: int, start: int) -> int:
    """About where the inputs are first read, for the positions from ``start`` on."""
    op = node.op
    if isinstance(op, Pad):
        copied = 0 if op.mode == "constant" else max(op.before[axis], op.after[axis], 0) + 1
        return op.read(axis, start) - copied
    if isinstance(op, Window):
        return op.read(axis, start)
    if isinstance(op, Attend) and (band := op.band(axis)):
        return start - node.inputs[1].sides[axis] if band.first is None else min(start, band.first.at(start))
    table = op.tables[axis] if isinstance(op, Resample) else None
    return _stop(node, axis, start + 1) - (1 if table is None else table.reads.shape[1] + 1)
