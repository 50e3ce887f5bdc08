"""Which input pixels each position of a feature map reads, as on the infinite grid."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias, assert_never

import numpy as np
import sympy as sp

from symconv import limits
from symconv.arguments import Whole
from symconv.errors import SymconvError
from symconv.graph.nodes import Graph, Node, ancestors
from symconv.graph.primitives import (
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
    Spread,
    Stencil,
    Table,
    Window,
)
from symconv.graph.recipes import Recipes
from symconv.graph.spans import doubling_steps, pieces_of

End: TypeAlias = Any  # an input position as an int, or an infinite float where nothing is read

_MOST_READS = 4096  # in one cycle of a window, that are followed one by one


class Reach(NamedTuple):
    """The reads along one axis. They repeat, ``pixels`` further on in the input, after ``len(lows)`` positions.

    Position i reads from ``lows[i]`` to ``highs[i]``, which are infinite if it reads nothing. Both are empty where the
    axis has no place in the input, as for a constant. ``regular`` is false once the position or the size was read, and
    ``whole`` is true once the whole axis was.
    """

    pixels: int | Fraction = 1
    lows: tuple[End, ...] = (0,)
    highs: tuple[End, ...] = (0,)
    regular: bool = True
    whole: bool = False
    tabled: bool = False  # whether its cycle is a whole axis, and so does not really repeat
    advance: int = 1  # ``pixels``, or a whole number near it where a table's are a fraction

    @property
    def stride(self) -> Fraction | None:
        return Fraction(self.pixels, len(self.lows)) if self.lows else None

    @property
    def period(self) -> int | None:
        return int(self.pixels) if self.regular else None

    def first(self, position: int) -> End:
        cycle, phase = divmod(position, len(self.lows))
        return self.lows[phase] + cycle * self.advance

    def last(self, position: int) -> End:
        cycle, phase = divmod(position, len(self.highs))
        return self.highs[phase] + cycle * self.advance

    def ends_at(self, positions: np.ndarray) -> np.ndarray:
        """:meth:`first` and :meth:`last` of many positions, as floats of the shape (2, *positions.shape)."""
        cycles, phases = np.divmod(positions, len(self.lows))
        return np.array([self.lows, self.highs], float)[:, phases] + cycles * float(self.advance)

    def reading(self, reads: Sequence[Sequence[int]], pixels: int | Fraction) -> Reach:
        """The reach of a map whose position i reads the positions ``reads[i]`` of this one."""
        lows = tuple([min(map(self.first, taps), default=math.inf) for taps in reads])
        highs = tuple([max(map(self.last, taps), default=-math.inf) for taps in reads])
        advance = -(-self.advance * pixels // self.pixels)
        return Reach(pixels, lows, highs, self.regular, self.whole, self.tabled, advance)

    def repeated(self, phases: int) -> Reach:
        """The same reads, written out for a multiple of their cycle."""
        if phases == len(self.lows):
            return self
        _check_cycle(phases)
        return self.reading([(i,) for i in range(phases)], self.pixels * (phases // len(self.lows)))


def whole_ends(ends: np.ndarray) -> tuple[End, ...]:
    """Floats as the ends of a ``Reach``."""
    if np.isfinite(ends).all():
        return tuple(ends.astype(np.int64).tolist())
    return tuple(int(end) if math.isfinite(end) else end for end in ends.tolist())


def _check_cycle(phases: int) -> None:
    limits.refuse_above(limits.PERIOD, phases, "the number of positions in one period", "Analyse the model in parts.")


def reaches(graph: Graph) -> dict[Node, tuple[Reach, ...]]:
    """The reach of every node, along each axis. The graph has no opaque node and no symbols in its sizes."""
    found: dict[Node, tuple[Reach, ...]] = {}
    axes, recipe, reduced = range(graph.ndim), Recipes(graph), reduced_axes(graph)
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
                pieces = [_Piece(found[x][along], start, x.sides[along], recipe(x)) for x, start in pieces_of(node)]
                found[node] = tuple(
                    _joined(pieces) if axis == along else _overlaid([each[axis] for each in inputs], node.sides[axis])
                    for axis in axes
                )
            case Opaque():
                raise SymconvError(f"{node.origin} {op.reason}, so what it reads is not known.")
            case _:
                assert_never(op)
    return found


def output_reach(graph: Graph) -> tuple[Reach, ...]:
    return reaches(graph)[graph.output]


def reduced_axes(graph: Graph) -> dict[Node, set[int]]:
    """For each ``Reduce``, the axes along which positions lose their place.

    One position of a chunk that is joined to others keeps it, as when a loop over frames drops the axis of time.
    """
    found = {node: set(node.op.axes) for node in graph.nodes if isinstance(node.op, Reduce)}
    for axis in range(graph.ndim if found else 0):
        joins = (node for node in graph.nodes if isinstance(node.op, Join) and node.op.axis == axis)
        for node in ancestors(*joins) & found.keys():
            if node.inputs[0].sides[axis] == 1:
                found[node].discard(axis)
    return found


def _reduced(op: Reduce, reach: Reach) -> Reach:
    # Whatever reads flattened positions can tell them apart.
    return Reach(reach.pixels, (), (), reach.regular and op.op != "flatten", whole=True)


def _stretched(reach: Reach, side: Whole, new_side: Whole) -> Reach:
    """One position that is repeated along an axis has no place there."""
    return Reach(reach.pixels, (), (), reach.regular, whole=True) if reach.lows and side == 1 != new_side else reach


def _through(op: Pad | Spread | Window | Resample, axis: int, reach: Reach) -> Reach:
    phases = len(reach.lows)
    match op:
        case Pad():
            return _moved(reach, op.before[axis]) if phases and op.before[axis] else reach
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
    _check_cycle(phases)
    if reach.regular:
        limits.refuse_above(limits.UPSAMPLING, phases, "the upsampling", "Analyse the model in parts.")
    return reach.reading([() if i % factor else (i // factor,) for i in range(phases)], reach.pixels)


@lru_cache(maxsize=2)  # the next axis is often alike
def _moved(reach: Reach, positions: int) -> Reach:
    return reach.reading([(i - positions,) for i in range(len(reach.lows))], reach.pixels)


@lru_cache(maxsize=2)
def _windowed(reach: Reach, size: int, stride: int, dilation: int) -> Reach:
    phases = len(reach.lows)
    shared = math.gcd(phases, stride)
    outputs, pixels = phases // shared, reach.pixels * (stride // shared)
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


def _through_table(table: Table, reach: Reach) -> Reach:
    """A table has no period, so the whole axis serves as its cycle."""
    _check_cycle(len(table.reads))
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
        _check_cycle(side)
        pixels, regular = Fraction(first.pixels * side, len(first.lows)), False
        placed = [reach.reading([(i,) for i in range(side)], pixels) for reach in placed]
    elif drifts:
        return first._replace(regular=False, whole=True)  # branches of different scales part without bound
    else:
        placed = [reach.repeated(phases) for reach in placed]
    lows = tuple(map(min, zip(*(reach.lows for reach in placed), strict=True)))
    highs = tuple(map(max, zip(*(reach.highs for reach in placed), strict=True)))
    return Reach(placed[0].pixels, lows, highs, regular, whole, tabled, placed[0].advance)


class _Piece(NamedTuple):
    """An input of a join: its ``side`` positions are those from ``start``, and ``recipe`` tells how they are made."""

    reach: Reach
    start: int
    side: int
    recipe: int

    def reads(self, count: int) -> list[tuple[End, End]]:
        """The ends of what its first ``count`` positions read."""
        if not self.reach.lows:
            return [(math.inf, -math.inf)] * count
        return [(self.reach.first(i), self.reach.last(i)) for i in range(count)]


def _joined(pieces: list[_Piece]) -> Reach:
    whole = any(piece.reach.whole for piece in pieces)
    if not any(piece.reach.lows for piece in pieces):
        return Reach(1, (), (), regular=False, whole=whole)
    reach = _as_one_map(pieces) or _as_blocks(pieces) or _as_table(pieces)
    return reach._replace(whole=whole, regular=reach.regular and all(piece.reach.regular for piece in pieces))


def _main(pieces: list[_Piece]) -> _Piece:
    """The longest piece with a place in the input. Of equal ones it is the last, as the first may be a special case."""
    return max((piece for piece in reversed(pieces) if piece.reach.lows), key=lambda piece: piece.side)


def _as_one_map(pieces: list[_Piece]) -> Reach | None:
    """The reach of the main piece, continued to both sides, if the others read just what it would."""
    main = _main(pieces)
    if any(piece.reach.tabled or not piece.reach.lows for piece in pieces):
        return None
    reach = _moved(main.reach, main.start)
    steady = pieces[1:] if _starts_up(pieces[0], reach) else pieces
    for piece in steady:
        # Two cycles that agree agree for good.
        count = min(piece.side, 2 * math.lcm(len(piece.reach.lows), len(reach.lows)))
        if piece.reads(count) != [(reach.first(i), reach.last(i)) for i in range(piece.start, piece.start + count)]:
            return None
    return reach._replace(regular=len({piece.recipe for piece in steady}) == 1)


def _starts_up(piece: _Piece, reach: Reach) -> bool:
    """Whether a first piece acts as a boundary rule of ``reach``, as the first frame of a causal video encoder does.

    It stands where ``reach`` would read before the input, and reads as far ahead and no further back.
    """
    return reach.first(piece.side - 1) < 0 and all(
        reach.first(i) <= low and high == reach.last(i) for i, (low, high) in enumerate(piece.reads(piece.side))
    )


def _as_blocks(pieces: list[_Piece]) -> Reach | None:
    """The reach of equal pieces at equal distances, each of which is then one cycle."""
    first = pieces[0]
    if len(pieces) < 2 or len({(piece.side, piece.recipe) for piece in pieces}) > 1:
        return None
    _check_cycle(first.side)
    reads = [piece.reads(first.side) for piece in pieces]
    step = max(high for _, high in reads[1]) - max(high for _, high in reads[0])
    if not 0 < step < math.inf or any(
        own != [(low + n * step, high + n * step) for low, high in reads[0]] for n, own in enumerate(reads)
    ):
        return None
    lows, highs = zip(*reads[0], strict=True)
    return Reach(step, lows, highs, tabled=any(piece.reach.tabled for piece in pieces), advance=step)


def _as_table(pieces: list[_Piece]) -> Reach:
    """As for a table, the whole axis serves as the cycle. It has the stride of the main piece."""
    main, side = _main(pieces).reach, sum(piece.side for piece in pieces)
    _check_cycle(side)
    lows, highs = zip(*(ends for piece in pieces for ends in piece.reads(piece.side)), strict=True)
    pixels = Fraction(main.pixels * side, len(main.lows))
    return Reach(pixels, lows, highs, regular=False, tabled=True, advance=math.ceil(pixels))


@lru_cache(maxsize=256)
def index_cycle(expression: sp.Expr, index: sp.Symbol) -> int | None:
    """The least step of ``index`` that provably leaves ``expression`` as it is, among the likely ones."""
    moduli = [int(mod.args[1]) for mod in expression.atoms(sp.Mod) if mod.args[1].is_Integer]
    steps = sorted({*range(1, 17), *moduli, math.lcm(*moduli)})
    return next(
        (step for step in steps if sp.expand(expression.xreplace({index: index + step}) - expression) == 0), None
    )
