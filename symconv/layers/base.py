"""What every layer shares."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from typing import Self

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from symconv.arguments import Whole, set_fields
from symconv.errors import SymconvError
from symconv.graph.evaluation import evaluate
from symconv.graph.nodes import Builder, Graph, Layout, Node, Origin
from symconv.graph.numbers import as_numbers, has_symbols
from symconv.graph.weights import Values


class Layer(ABC):
    """An immutable layer. Call it on an array of shape (channels, ...); a single channel has no axis."""

    needs_grid = True

    @property
    def ndim(self) -> int | None:
        """The number of spatial axes, or ``None`` if any will do."""
        return None

    @property
    def takes(self) -> int | None:
        """The number of channels that it takes, or ``None`` if any will do."""
        return None

    @property
    def needs_channels(self) -> int | None:
        """The fewest channels that it works on, or ``None`` if it passes any number on unchanged."""
        return self.takes

    @abstractmethod
    def lower(self, graph: Builder, x: Node, name: str) -> Node:
        """Add the layer's primitives after ``x``. ``name`` is its place in the model."""

    def settings(self) -> str:
        """Its arguments in a few words."""
        return ""

    def children(self) -> tuple[Layer, ...]:
        return ()

    def with_children(self, children: tuple[Layer, ...]) -> Layer:
        return self

    def bound(self, name: str, values: Values) -> Layer:
        """This layer alone, with those of its unknowns replaced that have ``values``."""
        return self

    def sized(self, values: Mapping[sp.Symbol, int]) -> Layer:
        """This layer alone, with numbers for the symbols in its sizes."""
        return self

    def size_symbols(self) -> set[sp.Symbol]:
        """The symbols in the sizes, strides and paddings of the whole model."""
        return {symbol for child in self.children() for symbol in child.size_symbols()}

    def but(self, **fields: object) -> Self:
        """A copy with some fields replaced, by values in their stored form."""
        changed = copy(self)
        set_fields(changed, **fields)
        return changed

    def named_layers(self, name: str = "") -> Iterator[tuple[str, Layer]]:
        """Every layer in the model with its name, as results give it."""
        yield name, self
        for number, child in enumerate(self.children()):
            yield from child.named_layers(child_name(name, number))

    def rebuilt(self, change: Callable[[str, Layer], Layer], name: str = "") -> Layer:
        """The model with ``change(name, layer)`` in place of each layer."""
        children = tuple(child.rebuilt(change, child_name(name, n)) for n, child in enumerate(self.children()))
        return change(name, self.with_children(children) if children else self)

    def with_weights(self, values: Values) -> Layer:
        """The model with numbers for its unknown weights, named as in a counterexample's ``weights``."""
        return self.rebuilt(lambda name, layer: layer.bound(name, values))

    def with_sizes(self, values: Mapping[sp.Symbol, int]) -> Layer:
        """The model with numbers for the symbols in its sizes, strides and paddings."""
        return self.rebuilt(lambda _, layer: layer.sized(values))

    def add_to(self, graph: Builder, x: Node, name: str) -> Node:
        """:meth:`lower`, after checking that ``x`` fits."""
        graph.origin = Origin(name, type(self).__name__, self.settings())
        if not self.children():
            if self.ndim not in (None, len(x.sides)):
                raise SymconvError(f"{graph.origin} has {self.ndim} spatial axes, but its input has {len(x.sides)}.")
            if self.needs_grid and not all(x.grid):
                raise SymconvError(f"{graph.origin} needs a grid, but a global pool before it left none. Reorder them.")
            if self.takes not in (None, x.channels):
                raise SymconvError(
                    f"{graph.origin} takes {self.takes} channel(s), but {x.channels} reach it. Set its in_channels."
                )
        return self.lower(graph, x, name)

    def graph(self, shape: tuple[Whole, ...] | None, *, ndim: int | None = None) -> Graph:
        """The model as primitives, at ``shape`` or on the infinite grid."""
        ndim = self.ndim or ndim
        if shape is None:
            channels = self.needs_channels or 1
            shape = (*([channels] if channels > 1 else []), *(None,) * (ndim or 2))
        elif ndim is None:
            ndim = len(shape) - ((self.needs_channels or 1) > 1)
        ndim = ndim or 2
        if len(shape) not in (ndim, ndim + 1):
            raise SymconvError(
                f"shape={shape} has {len(shape)} axes, but the model has {ndim} spatial ones. Give those, after the "
                "channels if there are several; there is no batch axis. "
                "(Weights have channel axes only when in_channels= or out_channels= says so.)"
            )
        if len(shape) > ndim and self.takes not in (None, shape[0]):
            raise SymconvError(
                f"shape={shape} has {shape[0]} channels for a model of {ndim} spatial ax{'i' if ndim == 1 else 'e'}s, "
                f"which takes {self.takes}. Channels come first and in_channels= sets their number; "
                "a size has one entry for each spatial axis, such as (3, 3)."
            )
        graph = Builder((shape[0] or 1) if len(shape) > ndim else 1, shape[-ndim:])
        y = self.add_to(graph, graph.input, "")
        return graph.finish(y, Layout(shape, tuple(range(len(shape) - ndim, len(shape)))), _layout_of(y))

    def __call__(self, image: ArrayLike) -> np.ndarray:
        array = as_numbers(image, "the image")
        if symbols := self.size_symbols():
            raise SymconvError(f"the sizes {sorted(map(str, symbols))} are symbols; call model.with_sizes(...) first.")
        if not array.ndim or not array.size:
            raise SymconvError(f"the image has the shape {array.shape}; give an array with at least one pixel.")
        if has_symbols(array):
            raise SymconvError("the image holds symbols; give numbers, or use expression() for a pixel in symbols.")
        return evaluate(self.graph(array.shape), image if isinstance(image, np.ndarray) else array)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.settings() or ', '.join(map(repr, self.children()))})"


def child_name(parent: str, child: object) -> str:
    return f"{parent}.{child}" if parent else str(child)


def _layout_of(y: Node) -> Layout:
    shape: list[Whole] = [y.channels] if y.channels > 1 else []
    axes = []
    for side, has_grid in zip(y.sides, y.grid, strict=True):
        axes.append(len(shape) if has_grid else None)
        if has_grid:
            shape.append(side)
    return Layout(tuple(shape), tuple(axes))
