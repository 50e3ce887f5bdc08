"""The graphs that serve some of the lengths, and whether two such begin a signal alike."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeGuard

import numpy as np
import sympy as sp

from symconv.graph.functions import Definition
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Attend, Pad, Position, Primitive
from symconv.graph.weights import Coordinates, Weights, unit_and_copies
from symconv.rewrites.programs import GraphProgram
from symconv.rewrites.ranges import ENDLESS
from symconv.rewrites.steps import with_entry
from symconv.sizes import Size
from symconv.sizes.polynomials import SizeSymbol
from symconv.sizes.solving import is_solvable, period_of
from symconv.streams.obstacles import CannotStream, StreamObstacle, refusal
from symconv.streams.timeline import with_end

if TYPE_CHECKING:
    from _typeshed import DataclassInstance


def depends_on_length(node: Node) -> CannotStream:
    return refusal([(node.origin, StreamObstacle.READS_LENGTH.value)])


def period_of_sides(graphs: Mapping[str, Graph], axis: int) -> int:
    """A number of samples that makes every side longer by a fixed amount, and moves every band by whole periods."""
    periods = {1}
    for node in GraphProgram.of(graphs.values()).nodes:
        if isinstance(side := node.sides[axis], Size):
            if not is_solvable(side.polynomial):
                raise depends_on_length(node)
            period = period_of(side.polynomial)
            rise = side.polynomial.at((period,)) - side.polynomial.at((0,))
            block = (node.op.period(axis) or 1) if isinstance(node.op, Attend) else 1
            periods.add(period * block // math.gcd(block, rise))
    return math.lcm(*periods)


class Link(NamedTuple):
    """How a node reads one of its inputs: ``source`` through ``ends``, pads that change only its end, first to last."""

    source: Node
    ends: tuple[Node, ...]


class Variant:
    """Graphs with sizes in them, which hold at the ``lengths``, and if it ``repeats`` whole periods further on too.

    A trace leaves out a pad of nothing, so pads of the end alone come and go with the length. All other nodes are the
    variant's *body*.
    """

    def __init__(self, graphs: Mapping[str, Graph], axis: int, lengths: np.ndarray, *, repeats: bool) -> None:
        self.graphs, self.axis, self.lengths, self.repeats = graphs, axis, lengths, repeats
        self.program = GraphProgram.of(graphs.values())

    def sides(self, node: Node) -> np.ndarray:
        """Along the axis, at each of the lengths."""
        return self._values(node.sides[self.axis])

    def _values(self, number: object) -> np.ndarray:
        return number.polynomial.at((self.lengths,)) if isinstance(number, Size) else np.full_like(self.lengths, number)

    @cached_property
    def endless(self) -> dict[Node, Node]:
        """Each node without its inputs and its end, in plain numbers. Raises if anything else follows the length."""
        return {node: self._without_end(node) for node in self.program.nodes}

    def _without_end(self, node: Node) -> Node:
        def settled(value: object) -> object:
            if isinstance(value, sp.Basic) and value.atoms(SizeSymbol):
                raise depends_on_length(node)
            if not isinstance(value, Size):
                return value
            if not is_solvable(value.polynomial) or len(np.unique(values := self._values(value))) > 1:
                raise depends_on_length(node)
            return int(values[0])

        if isinstance(node.sides[self.axis], sp.Basic):
            raise depends_on_length(node)
        bare = with_end(node, [], self.axis, None if node.grid[self.axis] else 1, 0)
        if isinstance(pad := node.op, Pad) and self._is_tail(node, pad):
            bare.op = replace(pad, before=with_entry(pad.before, self.axis, -ENDLESS))
        if isinstance(op := bare.op, Position) and isinstance(op.values, Coordinates):
            bare.op = replace(op, values=replace(op.values, shape=(1, *bare.sides)))
        return replace(bare, op=mapped(bare.op, settled), space=mapped(bare.space, settled))

    def _is_tail(self, node: Node, pad: Pad) -> bool:
        """Whether it takes a fixed number of positions, counted from the end."""
        if np.ptp(self.sides(node)) or not np.ptp(before := self._values(pad.before[self.axis])):
            return False
        return bool(before.max() <= 0 and self._values(pad.after[self.axis]).max() <= 0)

    def is_end(self, node: Node) -> bool:
        op = self.endless[node].op
        return isinstance(op, Pad) and not any((*op.before, *op.after))

    def links(self, reader: Node | None) -> list[Link]:
        """For each input of a node of the body, or with ``None`` for each output."""
        found = []
        for node in self.program.outputs if reader is None else reader.inputs:
            ends: tuple[Node, ...] = ()
            while self.is_end(node):
                node, ends = node.inputs[0], (node, *ends)
            found.append(Link(node, ends))
        return found

    def counterparts(self, other: Variant) -> dict[Node, Node]:
        """For each node of the body, the one of ``other`` that does the same. If none does, the error names it."""
        if _output_forms(self) != _output_forms(other):
            raise depends_on_length(self.program.outputs[0])
        found: dict[Node, Node] = {}
        pending = list(zip(self.links(None), other.links(None), strict=True))
        while pending:
            (node, _), (twin, _) = pending.pop()
            if found.get(node) is twin:
                continue
            ours, theirs = self.endless[node], other.endless[twin]
            is_alike = len(node.inputs) == len(twin.inputs) and _are_equal(
                (other._as_it_acts(ours.op, twin), ours.space), (other._as_it_acts(theirs.op, twin), theirs.space)
            )
            if node in found or not is_alike:
                raise depends_on_length(twin if isinstance(twin.op, Pad) or not node.inputs else node)
            found[node] = twin
            pending += zip(self.links(node), other.links(twin), strict=True)
        return found

    def _as_it_acts(self, op: Primitive, node: Node) -> Primitive:
        """``op`` in the place of ``node``. Models leave a sliding window out of the mask if the signal fits into it."""
        if not isinstance(op, Attend) or self.repeats or not (band := op.band(self.axis)):
            return op
        if band.first is not None and band.first.at(int(self.sides(node).max()) - 1) > 0:
            return op
        return replace(op, bands=with_entry(op.bands, self.axis, band._replace(first=None)))


def _output_forms(variant: Variant) -> list[object]:
    layouts = {name: graph.output_layout for name, graph in variant.graphs.items()}
    return [(name, layout.axes, layout.resized((1,) * len(layout.axes))) for name, layout in layouts.items()]


def mapped(value: Any, function: Callable[[object], object]) -> Any:
    """A primitive, or any part of one, with ``function`` applied to its numbers and its weights."""
    if isinstance(value, tuple):
        parts = [mapped(part, function) for part in value]
        return type(value)(*parts) if hasattr(value, "_fields") else tuple(parts)
    if not _is_record(value):
        return function(value)
    parts = [(field.name, getattr(value, field.name)) for field in fields(value)]
    changed = {name: new for name, old in parts if (new := mapped(old, function)) is not old}
    return replace(value, **changed) if changed else value


def _is_record(value: object) -> TypeGuard[DataclassInstance]:
    return is_dataclass(value) and not isinstance(value, Weights | Definition)


def _are_equal(a: object, b: object) -> bool:
    """For primitives and their parts. Weights are equal if their numbers are."""
    if a is b:
        return True
    if isinstance(a, Coordinates) or isinstance(b, Coordinates):
        return isinstance(a, Coordinates) and isinstance(b, Coordinates) and a.axis == b.axis
    if isinstance(a, Weights) and isinstance(b, Weights):
        return a.shape == b.shape and _are_equal(unit_and_copies(a)[0].codes(), unit_and_copies(b)[0].codes())
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return np.array_equal(a, b, equal_nan=a.dtype.kind == b.dtype.kind == "f")
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(map(_are_equal, a, b))
    if _is_record(a) and type(a) is type(b):
        return all(_are_equal(getattr(a, field.name), getattr(b, field.name)) for field in fields(a))
    return not isinstance(a, np.ndarray) and not isinstance(b, np.ndarray) and bool(a == b)
