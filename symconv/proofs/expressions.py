"""Writes single output pixels out as SymPy expressions."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple, assert_never

import numpy as np
import sympy as sp

from symconv import limits
from symconv.arguments import Whole, is_sequence, shape_text, wholes
from symconv.errors import SymconvError
from symconv.graph.formulas import Maximum, index_symbols, largest, pixel_formula
from symconv.graph.functions import Running
from symconv.graph.nodes import Graph, Layout, Node
from symconv.graph.numbers import exact
from symconv.graph.primitives import (
    BOUNDARY_RULES,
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
    fold,
)
from symconv.graph.spans import Spans, complement
from symconv.graph.spoiling import spoiled_spans
from symconv.graph.weights import Coordinates
from symconv.sizes import structure

Place = tuple[Whole, ...]
Image = Callable[[int, Place], sp.Expr]  # a value for each channel and position

PIXELS = sp.IndexedBase("X")


class Anywhere(sp.Symbol):
    """A position that may lie near an edge. Any other symbol stands for one in the interior."""


def may_be_near_an_edge(index: Whole) -> bool:
    return isinstance(index, sp.Expr) and index.has(Anywhere)


class PixelFormula(NamedTuple):
    """A ``value`` for each output pixel of a ``graph``.

    Along an axis, ``positions`` gives the run that has values, and the runs within it that one symbol may stand for.
    """

    graph: Graph
    value: Image
    positions: Callable[[int], tuple[tuple[int, int], Spans]]

    @classmethod
    def of_output(cls, graph: Graph) -> "PixelFormula":
        def value(channel: int, place: Place) -> sp.Expr:
            return Expansion(graph, input_pixels(graph.input_layout)).pixel(graph.output, channel, place)

        return cls(graph, value, lambda axis: ((0, graph.output.sides[axis]), interior_of(graph, axis)))


def interior_of(graph: Graph, axis: int) -> Spans:
    """The outputs along an axis that read no padding, if all of those are computed alike."""
    for op in (node.op for node in graph.nodes):
        is_table = isinstance(op, Position) and not isinstance(op.values, Coordinates)
        if is_table or isinstance(op, Resample | Join | Reduce | Scan | Attend):
            return ()
    return complement(spoiled_spans(graph)[graph.output][axis], graph.output.sides[axis])


def input_pixels(layout: Layout) -> Image:
    """The symbols ``X[...]``, indexed as the user's array is."""
    sizes = [size for axis, size in enumerate(layout.shape) if axis not in layout.axes]

    def pixel(channel: int, position: Place) -> sp.Expr:
        channels, places = iter(np.unravel_index(channel, sizes)), iter(position)
        index = (next(places) if axis in layout.axes else int(next(channels)) for axis in range(len(layout.shape)))
        return PIXELS[tuple(map(sp.expand, index))]

    return pixel


def output_place(graph: Graph, position: object) -> tuple[int, Place]:
    """A user's index into the output, as a channel and a position. Other axes of size 1 may be left out."""
    layout = graph.output_layout
    is_empty = is_sequence(position) and not len(position)
    given = [] if is_empty else list(wholes(position, "position", symbolic=True))
    others = [axis for axis in range(len(layout.shape)) if axis not in layout.axes]
    units = [axis for axis in others if layout.shape[axis] == 1]
    for axis in units if len(given) + len(units) == len(layout.shape) else ():
        given.insert(axis, 0)
    fits = len(given) == len(layout.shape) and all(
        size is None or (-size <= index < size if isinstance(index, int) else axis in layout.axes)
        for axis, (index, size) in enumerate(zip(given, layout.shape, strict=True))
    )
    if not fits:
        shape = shape_text("any" if size is None else size for size in layout.shape) or "()"
        index = tuple(position) if is_sequence(position) else position
        raise SymconvError(f"position={index!r} is not an index into the output, whose shape is {shape}.")
    given = [
        index + size if isinstance(index, int) and index < 0 and size is not None else index
        for index, size in zip(given, layout.shape, strict=True)
    ]
    channel = np.ravel_multi_index([given[axis] for axis in others], [layout.shape[axis] for axis in others])
    return int(channel), tuple(0 if axis is None else given[axis] for axis in layout.axes)


class Expansion:
    """The pixels of a graph, in terms of those of ``image``."""

    def __init__(self, graph: Graph, image: Image) -> None:
        way_out = "Use prove() for a whole network, or write out a part of it."
        limits.refuse_above(limits.EXPRESSION_DEPTH, len(graph.nodes), "the number of operations to write out", way_out)
        self._image, self._way_out, self._terms = image, way_out, 0
        self._numbers = {node: number for number, node in enumerate(graph.nodes)}
        self._written: dict[Hashable, tuple[sp.Expr, int]] = {}

    def pixel(self, node: Node, channel: int, position: Place) -> sp.Expr:
        """On a finite grid, a symbolic index is taken to lie in the interior, unless it is :class:`Anywhere`."""
        indices = (int(index) if isinstance(index, sp.Integer) else index for index in position)
        position = tuple(index if has_grid else 0 for index, has_grid in zip(indices, node.grid, strict=True))
        key = (node, channel := channel if node.channels > 1 else 0, structure(position))
        before = self._terms
        if key not in self._written:
            self._written[key] = sp.sympify(self._write(node, channel, position)), max(1, self._terms - before)
        # A shared part counts each time that it is used, as it does when the result is printed or expanded.
        value, terms = self._written[key]
        self._terms = before + terms
        limits.refuse_above(limits.EXPRESSION_TERMS, self._terms, "the number of terms to write out", self._way_out)
        return value

    def _write(self, node: Node, channel: int, position: Place) -> sp.Expr:
        match op := node.op:
            case Input():
                return self._image(channel, position)
            case Position():
                return op.values.entry((channel, *position))
            case Broadcast():
                return self.pixel(node.inputs[0], channel, position)
            case Pad():
                return self._padded(op, node.inputs[0], channel, position)
            case Spread():
                return self._spread(op, node.inputs[0], channel, position)
            case Window():
                return self._window(op, node, channel, position)
            case Resample():
                return self._resampled(op, node.inputs[0], channel, position)
            case Pointwise():
                return self._pointwise(op, node, channel, position)
            case Combine():
                joined = [(x, number) for x in node.inputs for number in range(x.channels)]
                members = [channel] if op.members is None else op.members[channel]
                return _reduced(op.op, [self.pixel(*joined[member], position) for member in members])
            case Join(axis):
                return self._joined(node, axis, channel, position)
            case Reduce():
                return self._pooled(op, node, channel, position)
            case Scan(cell=Running(kind)):
                return self._accumulated(op, kind, node, channel, position)
            case Scan() | Attend():
                raise SymconvError(f"{node.origin} mixes many positions, so its output is too long for an expression.")
            case Opaque():
                raise SymconvError(f"{node.origin} {op.reason.rstrip('.')}, so its output has no expression.")
            case _:
                assert_never(op)

    def _joined(self, node: Node, axis: int, channel: int, position: Place) -> sp.Expr:
        index, pieces = position[axis], iter(node.inputs)
        while index >= (piece := next(pieces)).sides[axis]:
            index -= piece.sides[axis]
        return self.pixel(piece, channel, (*position[:axis], index, *position[axis + 1 :]))

    def _padded(self, op: Pad, x: Node, channel: int, position: Place) -> sp.Expr:
        read, inside = [op.read(axis, index) for axis, index in enumerate(position)], []
        for axis, (index, side) in enumerate(zip(read, x.sides, strict=True)):
            if side is None or (isinstance(index, sp.Expr) and not may_be_near_an_edge(index)):
                continue
            if op.mode != "constant":
                read[axis] = _folded(op.mode, index, side)
            elif isinstance(index, sp.Expr):
                inside += [index >= 0, index < sp.sympify(side)]
            elif not 0 <= index < side:
                return exact(op.fill)
        value = self.pixel(x, channel, tuple(read))
        return sp.Piecewise((value, sp.And(*inside)), (exact(op.fill), True)) if inside else value

    def _spread(self, op: Spread, x: Node, channel: int, position: Place) -> sp.Expr:
        pairs = list(zip(position, op.factor, strict=True))
        on_a_pixel = sp.And(*(sp.Eq(i % u, 0) if isinstance(i, sp.Expr) else i % u == 0 for i, u in pairs))
        if on_a_pixel == sp.false:
            return sp.S.Zero
        read = tuple(i / u if isinstance(i, sp.Expr) else i // u for i, u in pairs)
        return sp.Piecewise((self.pixel(x, channel, read), on_a_pixel), (0, True))

    def _indices(self, node: Node) -> tuple[sp.Symbol, ...]:
        """Nested sums that share an index would capture it, so each layer has its own."""
        return index_symbols(len(node.sides), "abcefg", f"_{self._numbers[node]}")

    def _window(self, op: Window, node: Node, channel: int, position: Place) -> sp.Expr:
        x, weights = node.inputs[0], op.weights
        taps = None if all(isinstance(size, int) for size in op.size) else self._indices(node)
        if weights is None:
            return pixel_formula(op, lambda read: self.pixel(x, channel, read), position, None, taps)
        width = weights.shape[1]
        first = channel // (node.channels // op.groups) * width

        def part(k: int) -> sp.Expr:
            return pixel_formula(
                op,
                lambda at: self.pixel(x, first + k, at),
                position,
                lambda tap: weights.entry((channel, k, *tap)),
                taps,
            )

        return sp.Add(*map(part, range(width)), 0 if op.bias is None else op.bias.entry((channel,)))

    def _resampled(self, op: Resample, x: Node, channel: int, position: Place) -> sp.Expr:
        rows = (
            [(index, 1)] if table is None else zip(table.reads[index].tolist(), table.weights[index], strict=True)
            for index, table in zip(position, op.tables, strict=True)
        )
        terms = [
            sp.Mul(*map(exact, weights)) * self.pixel(x, channel, read)
            for read, weights in (zip(*taps, strict=True) for taps in itertools.product(*rows))
            if all(weights)
        ]
        return _reduced(op.op, terms)

    def _pointwise(self, op: Pointwise, node: Node, channel: int, position: Place) -> sp.Expr:
        if op.mixed_channels:
            values = [self.pixel(x, k, position) for x in node.inputs for k in range(x.channels)]
            return sp.Function(f"mix_{self._numbers[node]}")(channel, *values)
        values = [self.pixel(x, channel, position) for x in node.inputs]
        return (op.symbolic or sp.Function(op.name))(*values, *(p.entry((channel,)) for p in op.parameters))

    def _accumulated(self, op: Scan, kind: str, node: Node, channel: int, position: Place) -> sp.Expr:
        (x, *carry), axis = node.inputs, op.axis
        band = op.band(axis)
        assert band is not None
        start, stop = band.reads(np.array(int(position[axis])), x.sides[axis])
        terms = [self.pixel(first, channel, position) for first in carry]
        terms += [self.pixel(x, channel, (*position[:axis], i, *position[axis + 1 :])) for i in range(start, stop)]
        if kind == "logsumexp":
            return sp.log(sp.Add(*map(sp.exp, terms)))
        return sp.Mul(*terms) if kind == "prod" else _reduced(kind, terms)

    def _pooled(self, op: Reduce, node: Node, channel: int, position: Place) -> sp.Expr:
        x = node.inputs[0]

        def at(channel: int, indices: Iterable[Whole]) -> sp.Expr:
            chosen = dict(zip(op.axes, indices, strict=True))
            return self.pixel(x, channel, tuple(chosen.get(axis, index) for axis, index in enumerate(position)))

        sides = [x.sides[axis] for axis in op.axes]
        if None in sides:
            indices = self._indices(node)[: len(sides)]
            return (sp.Sum if op.op == "sum" else Maximum)(at(channel, indices), *((i, -sp.oo, sp.oo) for i in indices))
        if op.op in ("flatten", "bag"):
            channel, place = divmod(channel, math.prod(sides))
            return at(channel, map(int, np.unravel_index(place, sides)))
        limits.refuse_above(limits.EXPRESSION_TERMS, math.prod(sides), "the number of pooled pixels", self._way_out)
        return _reduced(op.op, [at(channel, indices) for indices in np.ndindex(*sides)])


def _folded(mode: str, index: Whole, side: Whole) -> Whole:
    if type(index) is type(side) is int:
        return int(fold(mode, np.array(index), side))
    if side == 1:
        return 0
    if isinstance(index, sp.Expr):
        last = sp.sympify(side - 1)
        if mode == "replicate":
            return sp.Piecewise((0, index < 0), (last, index > last), (index, True))
        return sp.Mod(index, last + 1) if mode == "circular" else last - abs(sp.Mod(index, 2 * last) - last)
    while not 0 <= index < side:
        index = BOUNDARY_RULES[mode](index, side)[index >= 0]
    return index


def _reduced(reduction: str, terms: list[sp.Expr]) -> sp.Expr:
    if reduction in ("max", "min"):
        return largest(terms) if reduction == "max" else -largest([-term for term in terms])
    return sp.Add(*terms) / (len(terms) if reduction == "mean" else 1)
