"""Which input pixels each position of a feature map reads, as on the infinite grid."""

from __future__ import annotations

import math
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import sympy as sp

from symconv import limits
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Pad, Position, Reduce, Resample, Spread, Stencil, Table, Window


class Reach(NamedTuple):
    """The reads along one axis. They repeat, ``pixels`` further on in the input, after ``len(lows)`` positions.

    Position i reads from ``lows[i]`` to ``highs[i]``, which are infinite if it reads nothing. Both are empty where the
    axis has no place in the input, as for a constant. ``regular`` is false once the position or the size was read, and
    ``whole`` is true once the whole axis was.
    """

    pixels: int | Fraction = 1
    lows: tuple[Any, ...] = (0,)
    highs: tuple[Any, ...] = (0,)
    regular: bool = True
    whole: bool = False
    tabled: bool = False  # whether its cycle is a whole axis, and so does not really repeat

    @property
    def stride(self) -> Fraction | None:
        return Fraction(self.pixels, len(self.lows)) if self.lows else None

    @property
    def period(self) -> int | None:
        return int(self.pixels) if self.regular else None

    def first(self, position: int) -> Any:
        cycle, phase = divmod(position, len(self.lows))
        return self.lows[phase] + cycle * self.pixels.numerator // self.pixels.denominator

    def last(self, position: int) -> Any:
        cycle, phase = divmod(position, len(self.highs))
        return self.highs[phase] + cycle * self.pixels.numerator // self.pixels.denominator

    def reading(self, reads: list[Any], pixels: int | Fraction) -> Reach:
        """The reach of a map whose position i reads the positions ``reads[i]`` of this one."""
        lows = tuple([min(map(self.first, taps), default=math.inf) for taps in reads])
        highs = tuple([max(map(self.last, taps), default=-math.inf) for taps in reads])
        return Reach(pixels, lows, highs, self.regular, self.whole, self.tabled)

    def repeated(self, phases: int) -> Reach:
        """The same reads, written out for a multiple of their cycle."""
        if phases == len(self.lows):
            return self
        _check_cycle(phases)
        return self.reading([(i,) for i in range(phases)], self.pixels * (phases // len(self.lows)))


def _check_cycle(phases: int) -> None:
    limits.refuse_above(limits.PERIOD, phases, "the number of positions in one period", "Analyse the model in parts.")


def reaches(graph: Graph) -> dict[Node, tuple[Reach, ...]]:
    """The reach of every node, along each axis. The graph has no opaque node and no symbols in its sizes."""
    found: dict[Node, tuple[Reach, ...]] = {graph.input: (Reach(),) * graph.ndim}
    axes = range(graph.ndim)
    for node in graph.nodes[1:]:
        if isinstance(node.op, Position):
            found[node] = tuple(Reach(1, (), (), regular=not varies) for varies in node.grid)
        elif isinstance(node.op, Pad | Spread | Window | Resample | Reduce):
            found[node] = tuple([_through(node.op, axis, found[node.inputs[0]][axis]) for axis in axes])
        elif len(node.inputs) == 1:
            found[node] = found[node.inputs[0]]
        else:
            found[node] = tuple([_joined([found[x][axis] for x in node.inputs], node.sides[axis]) for axis in axes])
    return found


def output_reach(graph: Graph) -> tuple[Reach, ...]:
    return reaches(graph)[graph.output]


def _through(op: Pad | Spread | Window | Resample | Reduce, axis: int, reach: Reach) -> Reach:
    phases = len(reach.lows)
    if isinstance(op, Reduce):
        # Whatever reads flattened positions can tell them apart.
        regular = reach.regular and op.op != "flatten"
        return Reach(reach.pixels, (), (), regular, whole=True) if axis in op.axes else reach
    if not phases:
        uneven = op.factor[axis] > 1 if isinstance(op, Spread) else isinstance(op, Resample) and op.tables[axis]
        return reach._replace(regular=False) if uneven else reach
    if isinstance(op, Pad):
        return reach.reading([(op.read(axis, i),) for i in range(phases)], reach.pixels) if op.before[axis] else reach
    if isinstance(op, Spread):
        factor = op.factor[axis]
        _check_cycle(phases * factor)
        if reach.regular:
            limits.refuse_above(limits.UPSAMPLING, phases * factor, "the upsampling", "Analyse the model in parts.")
        return reach.reading([() if i % factor else (i // factor,) for i in range(phases * factor)], reach.pixels)
    if isinstance(op, Resample):
        return reach if (table := op.tables[axis]) is None else _through_table(table, reach)
    size, stride = op.size[axis], op.stride[axis]
    if size > 1 or stride > 1:
        # Taps a whole cycle apart read the same phase, so the outermost cycle on each side decides.
        taps = range(size) if size <= 2 * phases else [*range(phases), *range(size - phases, size)]
        shared = math.gcd(phases, stride)
        reads = [[op.read(axis, i, tap) for tap in taps] for i in range(phases // shared)]
        reach = reach.reading(reads, reach.pixels * (stride // shared))
    if isinstance(op.op, Stencil):
        cycle = index_cycle(op.op.expression, op.op.position[axis])
        return reach.repeated(math.lcm(len(reach.lows), cycle)) if cycle else reach._replace(regular=False)
    return reach


def _through_table(table: Table, reach: Reach) -> Reach:
    """A table has no period, so the whole axis serves as its cycle."""
    _check_cycle(len(table.reads))
    reads = [row[weights != 0].tolist() for row, weights in zip(table.reads, table.weights, strict=True)]
    pixels = Fraction(reach.pixels, len(reach.lows)) * table.stride * len(reads)
    return reach.reading(reads, pixels)._replace(regular=False, tabled=True)


def _joined(inputs: list[Reach], side: Any) -> Reach:
    regular, whole = all(reach.regular for reach in inputs), any(reach.whole for reach in inputs)
    placed = [reach for reach in inputs if reach.lows]
    if not placed:
        return inputs[0]._replace(regular=regular, whole=whole)
    first = max(placed, key=lambda reach: reach.regular)
    phases = math.lcm(*(len(reach.lows) for reach in placed))
    drifts = any(reach.pixels * len(first.lows) != first.pixels * len(reach.lows) for reach in placed)
    tabled = drifts or any(reach.tabled for reach in placed)
    if isinstance(side, int) and (drifts or (phases > side and tabled)):
        # As for a table, the whole axis serves as the cycle.
        _check_cycle(side)
        pixels, regular = Fraction(first.pixels * side, len(first.lows)), False
        placed = [reach.reading([(i,) for i in range(side)], pixels) for reach in placed]
    elif drifts:
        return first._replace(regular=False, whole=True)  # branches of different scales part without bound
    else:
        placed = [reach.repeated(phases) for reach in placed]
    lows = tuple(map(min, zip(*(reach.lows for reach in placed), strict=True)))
    highs = tuple(map(max, zip(*(reach.highs for reach in placed), strict=True)))
    return Reach(placed[0].pixels, lows, highs, regular, whole, tabled)


@lru_cache(maxsize=256)
def index_cycle(expression: sp.Expr, index: sp.Symbol) -> int | None:
    """The least step of ``index`` that provably leaves ``expression`` as it is, among the likely ones."""
    moduli = [int(mod.args[1]) for mod in expression.atoms(sp.Mod) if mod.args[1].is_Integer]
    steps = sorted({*range(1, 17), *moduli, math.lcm(*moduli)})
    return next(
        (step for step in steps if sp.expand(expression.xreplace({index: index + step}) - expression) == 0), None
    )
