"""A graph of primitives, and the builder that front ends fill it with."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, assert_never

import sympy as sp

from symconv import limits
from symconv.arguments import Whole, shape_text
from symconv.errors import SymconvError
from symconv.graph.patterns import entries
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
    Primitive,
    Reduce,
    Resample,
    Scan,
    Sides,
    Space,
    Spread,
    Stencil,
    Window,
    result_space,
)
from symconv.graph.weights import Unknown, Weights, symbol_unknowns
from symconv.sizes import Size, assume_wide, begin_trace, is_open


class Origin(NamedTuple):
    """The user's layer that a primitive came from: its name (empty for the model itself), type and settings."""

    name: str
    kind: str
    settings: str = ""

    def __str__(self) -> str:
        if self.name:
            name = f"layer {self.name}" if self.name[0].isdigit() else self.name
            return f"{name} ({self.kind}{', ' if self.settings else ''}{self.settings})"
        return f"{self.kind} ({self.settings})" if self.settings else self.kind


@dataclass(slots=True, eq=False)
class Node:
    """One application of a primitive."""

    op: Primitive
    inputs: tuple[Node, ...] = field(repr=False)
    space: Space
    origin: Origin

    @property
    def channels(self) -> int:
        return self.space.channels

    @property
    def sides(self) -> Sides:
        return self.space.sides

    @property
    def grid(self) -> tuple[bool, ...]:
        return self.space.grid

    def weights(self) -> Iterator[Weights]:
        match op := self.op:
            case Window():
                yield from (weights for weights in (op.weights, op.bias) if weights is not None)
            case Pointwise():
                yield from op.parameters
            case Position():
                yield op.values
            case Scan():
                yield from op.weights
            case Attend():
                yield from (entry.table for entry in entries(op.bias or 0))
            case Input() | Pad() | Spread() | Resample() | Combine() | Join() | Reduce() | Broadcast() | Opaque():
                pass
            case _:
                assert_never(op)


def ancestors(*nodes: Node) -> set[Node]:
    """``nodes`` and every node that they depend on."""
    found, pending = set(nodes), list(nodes)
    while pending:
        for source in pending.pop().inputs:
            if source not in found:
                found.add(source)
                pending.append(source)
    return found


def descendants(nodes: Iterable[Node], *sources: Node) -> set[Node]:
    """``sources``, and those of ``nodes`` that depend on them. Each of the nodes follows its inputs."""
    found = set(sources)
    for node in nodes:
        if not found.isdisjoint(node.inputs):
            found.add(node)
    return found


class Layout(NamedTuple):
    """How a tensor lies in the user's array of ``shape``.

    ``axes`` holds the array's axis for each spatial axis, in rising order, or ``None`` for a collapsed one.
    The array's other axes, flattened in order, are the channels.
    """

    shape: tuple[Whole, ...]
    axes: tuple[int | None, ...]

    @property
    def spatial(self) -> tuple[int, ...]:
        return tuple(axis for axis in self.axes if axis is not None)

    def resized(self, sides: Sides) -> tuple[Whole, ...]:
        """The array's shape with other ``sides``, one for each spatial axis."""
        new = dict(zip(self.axes, sides, strict=True))
        return tuple(new.get(axis, size) for axis, size in enumerate(self.shape))


@dataclass(frozen=True, eq=False)
class Graph:
    """A model at one input size. ``nodes`` start with the input and end with the output; each follows its inputs.

    ``reads_weights`` tells that the model's own code looked at its weights, so other weights may give another graph.
    """

    nodes: tuple[Node, ...]
    input_layout: Layout
    output_layout: Layout
    reads_weights: bool = False

    @property
    def input(self) -> Node:
        return self.nodes[0]

    @property
    def output(self) -> Node:
        return self.nodes[-1]

    @property
    def ndim(self) -> int:
        """The number of spatial axes."""
        return len(self.input.sides)

    @property
    def infinite(self) -> bool:
        return None in self.input.sides

    @cached_property
    def is_open(self) -> bool:
        """Whether it stands for many input sizes."""
        return is_open(self.input.sides)

    @cached_property
    def opaque(self) -> Node | None:
        """The first node that symconv cannot see into."""
        return next((node for node in self.nodes if isinstance(node.op, Opaque)), None)

    @cached_property
    def unknowns(self) -> tuple[Unknown, ...]:
        found: list[Unknown] = []
        for node in self.nodes:
            found += [unknown for weights in node.weights() for unknown in weights.unknowns]
            if isinstance(node.op, Window) and isinstance(node.op.op, Stencil):
                found += stencil_unknowns(node.op.op)
        return tuple(dict.fromkeys(found))


def stencil_unknowns(stencil: Stencil) -> tuple[Unknown, ...]:
    own = {*stencil.position, *(symbol for symbol, _ in stencil.reads)}
    return symbol_unknowns(sp.Tuple(*(stencil.expression.free_symbols - own)))


class Builder:
    """Collects nodes. A front end sets ``origin`` to the layer that it is lowering.

    ``reads_weights`` is passed on to the graph.
    """

    def __init__(self, channels: int, sides: Sides) -> None:
        limits.refuse_above(limits.SPATIAL_AXES, len(sides), "the number of spatial axes", "Merge or drop axes.")
        space = Space(channels, sides, (True,) * len(sides))
        self.origin = Origin("", "input")
        self.input = Node(Input(space), (), space, self.origin)
        self.reads_weights = False
        self._nodes = [self.input]
        self.is_open = is_open((channels, *sides))
        if self.is_open:
            begin_trace(channels, sides, lambda: self.origin)

    @classmethod
    def beside(cls, graph: Graph) -> Builder:
        """An empty builder for a rewrite of ``graph``."""
        builder = cls(graph.input.channels, graph.input.sides)
        builder.reads_weights = graph.reads_weights
        return builder

    def add(self, op: Primitive, *inputs: Node) -> Node:
        if len(self._nodes) > limits.PRIMITIVES:
            limits.refuse_above(limits.PRIMITIVES, len(self._nodes), "the number of operations", "Check it in parts.")
        node = Node(op, inputs, result_space(op, [source.space for source in inputs]), self.origin)
        for side in node.sides if self.is_open else ():
            assume_wide(side)
        if isinstance(op, Join):
            self._check_alike(node, op.axis)
        elif inputs and not isinstance(op, Opaque):
            self._check_fit(node)
        self._nodes.append(node)
        return node

    def _check_alike(self, node: Node, axis: int) -> None:
        for piece in node.inputs:
            sides = (*piece.sides[:axis], node.sides[axis], *piece.sides[axis + 1 :])
            if not piece.grid[axis] or piece.space._replace(sides=sides) != node.space:
                shapes = " and ".join(shape_text((x.channels, *x.sides)) for x in node.inputs)
                raise SymconvError(
                    f"at shape={shape_text(self.input.sides)}, {self.origin} joins maps of {shapes} values along "
                    f"spatial axis {axis}. Use a shape at which they agree along the others."
                )

    def _check_fit(self, node: Node) -> None:
        first, units = node.inputs[0], "samples" if len(node.sides) == 1 else "pixels"
        sides = node.space.sides
        if sides is not first.space.sides and any(isinstance(side, (int, Size)) and side < 1 for side in sides):
            needs = ""
            if isinstance(node.op, Window):
                needs = f", whose window spans {shape_text(map(node.op.span, range(len(node.sides))))}"
            raise SymconvError(
                f"shape={shape_text(self.input.sides)} is too small for the model: {shape_text(first.sides)} {units} "
                f"reach {self.origin}{needs}. Use a larger shape, or more padding."
            )
        for other in node.inputs[1:]:
            attended = node.op.axes if isinstance(node.op, Attend) else ()
            if other.sides != node.sides and any(
                has and k not in attended and other.sides[k] != node.sides[k] for k, has in enumerate(other.grid)
            ):
                raise SymconvError(
                    f"at shape={shape_text(self.input.sides)}, {self.origin} joins maps of {shape_text(node.sides)} "
                    f"and {shape_text(other.sides)} {units}. Use a shape at which they agree."
                )

    def finish(self, output: Node, input_layout: Layout, output_layout: Layout) -> Graph:
        """The graph of what ``output`` depends on."""
        needed = ancestors(output) | {self.input}
        nodes = tuple(node for node in self._nodes if node in needed)
        return Graph(nodes, input_layout, output_layout, self.reads_weights)
