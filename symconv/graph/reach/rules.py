"""What each primitive does to a reach."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import assert_never

import numpy as np
import sympy as sp

from symconv import limits
from symconv.arguments import Whole
from symconv.errors import SymconvError
from symconv.graph.bands import Band
from symconv.graph.nodes import Graph, Node, ancestors
from symconv.graph.primitives import (
    Attend,
    AxisTable,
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
    Stencil,
    Window,
)
from symconv.graph.reach.joins import JoinedPiece, joined
from symconv.graph.reach.lineages import Lineages
from symconv.graph.reach.record import Reach, check_cycle, moved, whole_ends
from symconv.graph.spans import doubling_steps, pieces_of

_MOST_READS = 4096  # in one cycle of a window, that are followed one by one


def reaches(graph: Graph) -> dict[Node, tuple[Reach, ...]]:
    """The reach of every node, along each axis. The graph has no opaque node and no symbols in its sizes."""
    found: dict[Node, tuple[Reach, ...]] = {}
    axes, lineage, reduced = range(graph.ndim), Lineages(graph), reduced_axes(graph)
    for node in graph.nodes:
        inputs = [found[source] for source in node.inputs]
        match op := node.op:
            case Input():
                found[node] = (Reach(),) * graph.ndim
            case Position():
                found[node] = tuple(Reach(1, (), (), regular=not varies) for varies in node.grid)
            case Pad() | Spread() | Window() | Resample():
                found[node] = tuple([_through(op, axis, inputs[0][axis]) for axis in axes])
            case Reduce():
                found[node] = tuple(
                    _reduced(op, reach) if axis in reduced[node] else reach for axis, reach in enumerate(inputs[0])
                )
            case Pointwise() | Combine() | Broadcast():
                inputs = [
                    own if x.sides == node.sides else tuple(map(_stretched, own, x.sides, node.sides))
                    for x, own in zip(node.inputs, inputs, strict=True)
                ]
                overlaid = map(_overlaid, zip(*inputs, strict=True), node.sides)
                found[node] = inputs[0] if len(inputs) == 1 else tuple(overlaid)
            case Join(along):
                pieces = [
                    JoinedPiece(found[x][along], start, x.sides[along], lineage(x)) for x, start in pieces_of(node)
                ]
                found[node] = tuple(
                    joined(pieces) if axis == along else _overlaid([each[axis] for each in inputs], node.sides[axis])
                    for axis in axes
                )
            case Scan() | Attend():
                found[node] = tuple(_directed(node, op, axis, [own[axis] for own in inputs]) for axis in axes)
            case Opaque():
                raise SymconvError(f"{node.origin} {op.reason}, so what it reads is not known.")
            case _:
                assert_never(op)
    return found


def output_reach(graph: Graph) -> tuple[Reach, ...]:
    return reaches(graph)[graph.output]


def reduced_axes(graph: Graph) -> dict[Node, set[int]]:
    """For each ``Reduce``, and each scan for its last carry, the axes along which positions lose their place.

    One position of a chunk that is joined to others keeps it, as when a loop over frames drops the axis of time. So
    does the carry that one chunk hands to the next.
    """
    found = {node: set(node.op.axes) for node in graph.nodes if isinstance(node.op, Reduce)}
    found |= {node: {node.op.axis} for node in graph.nodes if isinstance(node.op, Scan) and node.op.final}
    for axis in range(graph.ndim if found else 0):
        joins = (node for node in graph.nodes if isinstance(node.op, Join) and node.op.axis == axis)
        for node in ancestors(*joins) & found.keys():
            if isinstance(node.op, Scan) or node.inputs[0].sides[axis] == 1:
                found[node].discard(axis)
    return found


def _reduced(op: Reduce, reach: Reach) -> Reach:
    # Whatever reads flattened positions can tell them apart.
    return Reach(reach.pixels, (), (), reach.regular and op.op != "flatten", whole=True)


def _stretched(reach: Reach, side: Whole, new_side: Whole) -> Reach:
    """One position that is repeated along an axis has no place there."""
    return Reach(reach.pixels, (), (), reach.regular, whole=True) if reach.lows and side == 1 != new_side else reach


def _directed(node: Node, op: Scan | Attend, axis: int, inputs: list[Reach]) -> Reach:
    side, band = node.sides[axis], op.band(axis)
    if not node.grid[axis] and band:
        return Reach(inputs[0].pixels, (), (), all(reach.regular for reach in inputs), whole=True)
    inputs = [
        _through_band(band, reach) if band and number in op.banded else _stretched(reach, x.sides[axis], side)
        for number, (x, reach) in enumerate(zip(node.inputs, inputs, strict=True))
    ]
    reach, period = _overlaid(inputs, side), op.period(axis) if isinstance(op, Attend) else 1
    if period is None or not reach.lows:
        return reach._replace(regular=reach.regular and not band)
    return reach if reach.tabled else reach.repeated(math.lcm(len(reach.lows), period))


def _through_band(band: Band, reach: Reach) -> Reach:
    if not (phases := len(reach.lows)):
        return reach
    check_cycle(count := math.lcm(phases, band.period))
    positions = np.arange(count)
    starts = band.first.at(positions) if band.first else None
    stops = band.last.at(positions) + 1 if band.last else None
    # Keys a whole cycle apart read the same phase, so the outermost cycle on each side decides.
    taps = np.full(count, phases) if starts is None or stops is None else np.minimum(stops - starts, phases)
    lows, highs = np.full(count, -math.inf), np.full(count, math.inf)
    for size in np.unique(taps).tolist():
        chosen, window = taps == size, _doubled(reach, size, 1)
        if starts is not None:
            lows[chosen] = window.ends_at(starts[chosen])[0] if size > 0 else math.inf
        if stops is not None:
            highs[chosen] = window.ends_at(stops[chosen] - size)[1] if size > 0 else -math.inf
    cycles = count // phases
    return reach._replace(
        pixels=reach.pixels * cycles, lows=whole_ends(lows), highs=whole_ends(highs), advance=reach.advance * cycles
    )


def _through(op: Pad | Spread | Window | Resample, axis: int, reach: Reach) -> Reach:
    phases = len(reach.lows)
    match op:
        case Pad():
            return moved(reach, op.before[axis]) if phases and op.before[axis] else reach
        case Spread():
            return _through_spread(op.factor[axis], reach)
        case Resample():
            if (table := op.tables[axis]) is None:
                return reach
            return _through_table(table, reach) if phases else reach._replace(regular=False)
        case Window():
            return _through_window(op, axis, reach) if phases else reach
        case _:
            assert_never(op)


def _through_spread(factor: int, reach: Reach) -> Reach:
    phases = len(reach.lows) * factor
    if not phases:
        return reach._replace(regular=reach.regular and factor == 1)
    check_cycle(phases)
    if reach.regular:
        limits.refuse_above(limits.UPSAMPLING, phases, "the upsampling", "Analyse the model in parts.")
    return reach.reading([() if i % factor else (i // factor,) for i in range(phases)], reach.pixels)


@lru_cache(maxsize=2)
def _windowed(reach: Reach, size: int, stride: int, dilation: int) -> Reach:
    phases = len(reach.lows)
    shared = math.gcd(phases, stride)
    outputs, pixels = phases // shared, reach.pixels * (stride // shared)
    span = dilation * (size - 1) + 1
    length = stride * (outputs - 1) + span
    if outputs > 1 and length <= _MOST_READS and size <= 64:  # slices of one run are the fastest way
        (lows, highs), starts = reach.run(0, length), range(0, stride * outputs, stride)
        lows, highs = (
            [pick(ends[i : i + span : dilation]) for i in starts] for pick, ends in ((min, lows), (max, highs))
        )
        return reach.with_ends(lows, highs, pixels)
    # Taps a whole cycle apart read the same phase, so the outermost cycle on each side decides.
    taps = range(size) if size <= 2 * phases else [*range(phases), *range(size - phases, size)]
    if outputs * len(taps) > _MOST_READS:
        return _doubled(reach, size, dilation).reading([(stride * i,) for i in range(outputs)], pixels)
    return reach.reading([[stride * i + dilation * tap for tap in taps] for i in range(outputs)], pixels)


def _through_window(op: Window, axis: int, reach: Reach) -> Reach:
    if op.size[axis] > 1 or op.stride[axis] > 1:
        reach = _windowed(reach, op.size[axis], op.stride[axis], op.dilation[axis])
    if isinstance(op.op, Stencil):
        cycle = index_cycle(op.op.expression, op.op.position[axis])
        return reach.repeated(math.lcm(len(reach.lows), cycle)) if cycle else reach._replace(regular=False)
    return reach


def _doubled(reach: Reach, size: int, dilation: int) -> Reach:
    """The reach of a long window of stride 1, on arrays and in as many steps as its size has binary digits."""
    ends, phases = np.array([reach.lows, reach.highs], object), len(reach.lows)
    for taps in doubling_steps(size):
        cycles, phase = np.divmod(np.arange(phases) + taps * dilation, phases)
        further = ends[:, phase] + cycles.astype(object) * reach.advance
        ends = np.stack([np.minimum(ends[0], further[0]), np.maximum(ends[1], further[1])])
    return reach._replace(lows=tuple(ends[0]), highs=tuple(ends[1]))


def _through_table(table: AxisTable, reach: Reach) -> Reach:
    """A table has no period, so the whole axis serves as its cycle."""
    check_cycle(len(table.reads))
    pixels = Fraction(reach.pixels, len(reach.lows)) * table.stride * len(table.reads)
    lows, highs = reach.ends_at(table.reads)
    read = table.weights != 0
    ends = (
        whole_ends(lows.min(1, where=read, initial=math.inf)),
        whole_ends(highs.max(1, where=read, initial=-math.inf)),
    )
    return Reach(pixels, *ends, regular=False, whole=reach.whole, tabled=True, advance=math.ceil(pixels))


def _overlaid(inputs: Sequence[Reach], side: Whole) -> Reach:
    """The reach of a map whose position i reads position i of each input."""
    regular, whole = all(reach.regular for reach in inputs), any(reach.whole for reach in inputs)
    placed = [reach for reach in inputs if reach.lows]
    if not placed:
        return inputs[0]._replace(regular=regular, whole=whole)
    first = max(placed, key=lambda reach: reach.regular)
    phases = math.lcm(*(len(reach.lows) for reach in placed))
    drifts = any(
        (reach.pixels * len(first.lows), reach.advance * len(first.lows))
        != (first.pixels * len(reach.lows), first.advance * len(reach.lows))
        for reach in placed
    )
    tabled = drifts or any(reach.tabled for reach in placed)
    if isinstance(side, int) and (drifts or (phases > side and tabled)):
        # As for a table, the whole axis serves as the cycle.
        check_cycle(side)
        pixels, regular = Fraction(first.pixels * side, len(first.lows)), False
        placed = [reach.reading([(i,) for i in range(side)], pixels) for reach in placed]
    elif drifts:
        return first._replace(regular=False, whole=True)  # branches of different scales part without bound
    else:
        placed = [reach.repeated(phases) for reach in placed]
    lows = tuple(map(min, zip(*(reach.lows for reach in placed), strict=True)))
    highs = tuple(map(max, zip(*(reach.highs for reach in placed), strict=True)))
    return Reach(placed[0].pixels, lows, highs, regular, whole, tabled, placed[0].advance)


@lru_cache(maxsize=256)
def index_cycle(expression: sp.Expr, index: sp.Symbol) -> int | None:
    """The least step of ``index`` that provably leaves ``expression`` as it is, among the likely ones."""
    moduli = [int(mod.args[1]) for mod in expression.atoms(sp.Mod) if mod.args[1].is_Integer]
    steps = sorted({*range(1, 17), *moduli, math.lcm(*moduli)})
    return next(
        (step for step in steps if sp.expand(expression.xreplace({index: index + step}) - expression) == 0), None
    )
