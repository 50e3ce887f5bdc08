"""Layers that join other layers, or add to what they see."""

from dataclasses import dataclass
from functools import partial, reduce
from typing import assert_never

import numpy as np
import sympy as sp

from symconv import limits
from symconv.arguments import Whole, is_sequence, one_of, set_fields
from symconv.errors import SymconvError
from symconv.graph import lowerings
from symconv.graph.nodes import Builder, Node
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
    Space,
    Spread,
    Window,
)
from symconv.graph.weights import Coordinates
from symconv.layers.base import Layer, child_name
from symconv.layers.formula import Formula
from symconv.sizes import smaller


class Container(Layer):
    """A layer made of ``layers``, which are named by their position."""

    layers: tuple[Layer, ...]
    _nesting: int

    def _hold(self, layers: tuple[Layer, ...]) -> None:
        layers = tuple(layers[0]) if len(layers) == 1 and is_sequence(layers[0]) else layers
        limits.refuse_above(limits.PRIMITIVES, len(layers), "the number of layers", "Check them in parts.")
        for number, layer in enumerate(layers):
            if not isinstance(layer, Layer):
                hint = "call it" if isinstance(layer, type) else "wrap a function in Formula or Pointwise"
                raise SymconvError(f"entry {number} of {type(self).__name__} is {layer!r}, not a layer; {hint}.")
        if len(ranks := {layer.ndim for layer in layers} - {None}) > 1:
            raise SymconvError(
                f"the layers of {type(self).__name__} have {' and '.join(map(str, ranks))} spatial axes; "
                "give every size one entry for each axis, such as (3, 3)."
            )
        nesting = 1 + max((layer._nesting for layer in layers if isinstance(layer, Container)), default=0)
        limits.refuse_above(limits.NESTING, nesting, "the nesting of layers", "List a chain in one Sequential.")
        set_fields(self, layers=layers, _nesting=nesting)

    @property
    def ndim(self) -> int | None:
        return next((ndim for layer in self.layers if (ndim := layer.ndim)), None)

    def children(self) -> tuple[Layer, ...]:
        return self.layers

    def with_children(self, children: tuple[Layer, ...]) -> Layer:
        return self.but(layers=children)

    def __getitem__(self, number: int) -> Layer:
        return self.layers[number]

    def __len__(self) -> int:
        return len(self.layers)


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Sequential(Container):
    """Apply layers one after another. Each place has unknown weights of its own, also if a layer is used twice."""

    needs_grid = False

    def __init__(self, *layers: Layer) -> None:
        self._hold(layers)

    @property
    def takes(self) -> int | None:
        return next((layer.takes for layer in self.layers if layer.needs_channels), None)

    @property
    def needs_channels(self) -> int | None:
        return next((needs for layer in self.layers if (needs := layer.needs_channels)), None)

    def lower(self, graph: Builder, x: Node, name: str) -> Node:
        for number, layer in enumerate(self.layers):
            x = layer.add_to(graph, x, child_name(name, number))
        return x


@dataclass(frozen=True, repr=False)
class Identity(Layer):
    """Pass the input on: the skip of a :class:`Parallel`."""

    needs_grid = False

    def lower(self, graph: Builder, x: Node, name: str) -> Node:
        return x


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Parallel(Container):
    """Apply each branch to the input, and join the results.

    Parameters
    ----------
    *branches : Layer
    merge : "add", "multiply" or "concat"
    crop : bool
        Cut larger results down to the smallest, about their centre, as the 2015 U-Net does with its skips.

    Examples
    --------
    >>> residual = sc.Parallel(sc.Identity(), sc.Conv(weights=[1, 1, 1], padding="same"))
    >>> residual(np.array([0, 1, 0]))
    array([1, 2, 1])
    """

    merge: str
    crop: bool

    def __init__(self, *branches: Layer, merge: str = "add", crop: bool = False) -> None:
        self._hold(branches)
        if not self.layers:
            raise SymconvError("Parallel needs at least one branch.")
        set_fields(self, merge=one_of(merge, "merge", ("add", "multiply", "concat")), crop=bool(crop))

    @property
    def takes(self) -> int | None:
        return next((takes for layer in self.layers if (takes := layer.takes)), None)

    @property
    def needs_channels(self) -> int | None:
        return max(layer.needs_channels or int(self.merge == "concat") for layer in self.layers) or None

    def lower(self, graph: Builder, x: Node, name: str) -> Node:
        origin, layers = graph.origin, self.layers
        if self.crop and None in x.sides:
            # Crops must line the branches up as they do at every size.
            layers = self.rebuilt(
                lambda _, part: part.but(framed=True) if isinstance(part, Formula) else part
            ).children()
        results = [layer.add_to(graph, x, child_name(name, number)) for number, layer in enumerate(layers)]
        graph.origin = origin
        if self.crop:
            results = _cropped(graph, x, results)
        if self.merge == "concat":
            return graph.add(Combine(), *results)
        if len(counts := {result.channels for result in results} - {1}) > 1:
            raise SymconvError(f"{origin} joins {counts} channels; make them equal, or use merge='concat'.")
        return reduce(partial(graph.add, lowerings.ADD if self.merge == "add" else lowerings.MULTIPLY), results)

    def settings(self) -> str:
        return self.merge

    def __repr__(self) -> str:
        return (
            f"Parallel({', '.join(map(repr, self.layers))}, merge={self.merge!r}{', crop=True' if self.crop else ''})"
        )


def _cropped(graph: Builder, x: Node, results: list[Node]) -> list[Node]:
    if not all(all(result.grid) for result in results):
        raise SymconvError(f"{graph.origin} cannot crop a branch that ends in a global pool; drop crop=True.")
    sides = [y.sides if None not in y.sides else [_growth(x, y, axis) for axis in range(len(y.sides))] for y in results]
    columns = zip(*sides, strict=True)
    has_symbols = any(isinstance(side, sp.Expr) for own in sides for side in own) and not graph.is_open
    least = [sp.Min(*column) if has_symbols else reduce(smaller, column) for column in columns]
    cropped = []
    for y, own in zip(results, sides, strict=True):
        excess = [side - low for side, low in zip(own, least, strict=True)]
        if has_symbols:
            excess = [int(amount) if amount.is_Integer else amount for amount in map(sp.floor, excess)]
        cropped.append(lowerings.pad(graph, y, tuple(-(n // 2) for n in excess), tuple(n // 2 - n for n in excess)))
    return cropped


def _growth(x: Node, y: Node, axis: int) -> Whole:
    """How much longer ``y`` is than its share of ``x`` at sizes that every stride fits, for the infinite grid."""
    growth, scale = sp.Integer(0), sp.Integer(1)
    while y is not x:
        match op := y.op:
            case Pad():
                growth += scale * op.side(axis, 0)
            case Spread():
                scale *= op.factor[axis]
            case Window():
                scale /= op.stride[axis]
                growth += scale * (op.stride[axis] - op.span(axis))
            case (
                Input() | Scan() | Attend() | Resample() | Pointwise() | Combine() | Join() | Reduce() | Broadcast()
                | Position() | Opaque()
            ):  # fmt: skip
                pass  # none of these changes a side on the infinite grid
            case _:
                assert_never(op)
        y = y.inputs[0]
    return growth


@dataclass(frozen=True, repr=False)
class AddCoords(Layer):
    """Append one channel for each spatial axis, holding the index along it.

    Examples
    --------
    >>> sc.AddCoords()(np.array([7, 8, 9]))
    array([[7, 8, 9],
           [0, 1, 2]])
    """

    @property
    def needs_channels(self) -> int:
        return 1

    def lower(self, graph: Builder, x: Node, name: str) -> Node:
        coordinates = []
        for varying in np.eye(len(x.sides), dtype=bool).tolist():
            sides = tuple(side if varies else 1 for side, varies in zip(x.sides, varying, strict=True))
            values = Coordinates((1, *sides), 1 + varying.index(True))
            coordinates.append(graph.add(Position(Space(1, sides, tuple(varying)), values)))
        return graph.add(Combine(), x, *coordinates)
