"""What ``analyze`` returns."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from symconv.arguments import Whole, shape_text, wholes
from symconv.errors import SymconvError
from symconv.frontends.model import Model
from symconv.geometry.axes import Axis, formulas, has_symbols, measured, numbers
from symconv.geometry.features import feature_graph, global_nodes
from symconv.geometry.mirror_sizes import MirrorSizes, Resizer
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Position
from symconv.graph.reach import output_reach
from symconv.graph.spans import Spans
from symconv.graph.spoiling import spoiled_map, spoiled_spans
from symconv.reports import geometry as wording
from symconv.reports.tables import html_table, text_table


class LayerGeometry(NamedTuple):
    """A row of :attr:`Geometry.layers`: the map after one layer, measured against the model's input."""

    name: str
    kind: str
    channels: int
    sides: tuple[Whole, ...]
    stride: tuple[Fraction | None, ...]
    period: tuple[int | None, ...]
    receptive_field: tuple[int | None, ...]
    context: tuple[tuple[int, int] | None, ...]
    lookahead: tuple[int | None, ...]
    mirror_offset: tuple[Fraction | None, ...]


class Geometry:
    """How a model's output lies over its input. For a classifier, it describes the last map that has a grid.

    The fields from ``stride`` to ``mirror_offset`` have one entry for each spatial axis, which is ``None`` if it is
    unbounded or does not exist, and a SymPy expression if the layers have symbols for sizes.

    Attributes
    ----------
    shape : tuple
        The input as the model takes it, with ``None`` for an infinite side.
    sides : tuple
        The sides of the map that is described.
    stride : tuple of Fraction
        Input pixels for each output pixel.
    period : tuple of int
        The smallest input shift that moves the output by whole pixels, for all weights.
    receptive_field : tuple of int
        The widest span of input that one output pixel reads.
    context : tuple of (before, after)
        For a and b multiples of the period, the outputs [a / stride, b / stride) read the inputs
        [a - before, b + after).
    lookahead : tuple of int
        How far past its own place an output pixel reads; 0 means causal.
    global_layers : tuple of str
        The names of the layers that read the whole image.
    """

    def __init__(self, model: Model, graph: Graph) -> None:
        self._model, self._whole, self._graph = model, graph, feature_graph(graph)
        self.shape, self.sides = graph.input_layout.shape, self._graph.output.sides
        axes = self._measure(self._graph.output) if self._symbolic else map(measured, output_reach(self._graph))
        self.stride, self.period, self.receptive_field, self.context, self.lookahead, _ = zip(*axes, strict=True)
        self.global_layers = tuple(dict.fromkeys(node.origin.name or node.origin.kind for node in global_nodes(graph)))

    @cached_property
    def _symbolic(self) -> bool:
        return has_symbols(self._graph)

    @cached_property
    def _measure(self) -> Callable[[Node], list[Axis]]:
        return formulas(self._graph) if self._symbolic else numbers(self._graph)

    @property
    def has_size(self) -> bool:
        """Whether the input's size and the layers' sizes are all numbers, which :attr:`spoiled` needs."""
        return not self._symbolic and all(isinstance(side, int) for side in self.shape)

    @property
    def is_classifier(self) -> bool:
        """Whether the model's own output has no grid, so that the fields describe an earlier map."""
        return self._graph is not self._whole

    def _need_size(self) -> None:
        if not self.has_size:
            raise SymconvError(
                "which outputs are spoiled depends on the size; give analyze() a shape, with numbers for every size."
            )

    @cached_property
    def spoiled(self) -> np.ndarray:
        """A boolean array over the output grid, true where the value relies on the boundary rule."""
        self._need_size()
        return spoiled_map(self._graph)

    @cached_property
    def spoiled_runs(self) -> tuple[Spans, ...]:
        """For each axis, the runs (start, stop) of spoiled outputs. Unlike :attr:`spoiled`, it needs no large array."""
        self._need_size()
        return spoiled_spans(self._graph)[self._graph.output]

    @cached_property
    def mirror_offset(self) -> tuple[Fraction | None, ...]:
        """How far the output grid of the flipped input, flipped back, lies from the plain one, in output pixels."""
        return tuple(axis.mirror_offset for axis in self._measure(self._graph.output))

    @cached_property
    def mirror_sizes(self) -> tuple[MirrorSizes | None, ...]:
        """For each axis, the input sizes at which flipping the input equals flipping the kernels."""
        resizer = Resizer(self._model, self._whole)
        return tuple(None if self._symbolic else MirrorSizes(resizer, axis) for axis in range(self._graph.ndim))

    @cached_property
    def layers(self) -> tuple[LayerGeometry, ...]:
        """The same numbers after each layer, in the order in which the layers run."""
        maps = (node for node in self._graph.nodes[1:] if not isinstance(node.op, Position))
        last_nodes = ([*nodes][-1] for _, nodes in groupby(maps, key=lambda node: node.origin))
        return tuple(
            LayerGeometry(*node.origin[:2], node.channels, node.sides, *zip(*self._measure(node), strict=True))
            for node in last_nodes
        )

    def table(self) -> str:
        """:attr:`layers` as aligned text."""
        return text_table(wording.layer_rows(self))

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain data for JSON.

        ``spoiled`` holds :attr:`spoiled_runs`, ``mirror_sizes`` their printed rules, and fractions are floats.
        """
        fields = {name: getattr(self, name) for name in ("shape", "sides", *Axis._fields, "mirror_sizes")}
        fields["spoiled"] = self.spoiled_runs if self.has_size else None
        return _plain({**fields, "global_layers": self.global_layers, "layers": [x._asdict() for x in self.layers]})

    def plot(self, axes: Any = None, *, position: Any = None) -> Any:
        """Draw the spoiled map, and the input pixels that one output reads.

        Parameters
        ----------
        axes : two Matplotlib axes, optional
            Given one alone, it draws the spoiled map.
        position : tuple of int, optional
            The output whose receptive field is drawn; by default the central one.

        Returns
        -------
        The axes that were drawn on. Of a volume, they show the plane of the last two axes through ``position``.
        """
        from symconv.reports.plots.geometry import plot_geometry

        self._need_size()
        position = [side // 2 for side in self.sides] if position is None else position
        position = wholes(position, "position", len(self.sides), least=0)
        if any(index >= side for index, side in zip(position, self.sides, strict=True)):
            raise SymconvError(f"position={position} lies outside the output; it has {shape_text(self.sides)} pixels.")
        sides = self._graph.input.sides
        window = [
            (reach.first(i), reach.last(i) + 1) if reach.lows and not reach.whole else (0, side)
            for reach, i, side in zip(output_reach(self._graph), position, sides, strict=True)
        ]
        return plot_geometry(self, sides, position, window, axes)

    def __str__(self) -> str:
        return f"{wording.headline(self)}\n{text_table(wording.summary_rows(self))}"

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)}" for name in ("shape", *Axis._fields[:4]))
        return f"Geometry({fields})"

    def _repr_html_(self) -> str:
        summary = html_table(wording.summary_rows(self), caption=wording.headline(self))
        layers = html_table(wording.layer_rows(self), header=True)
        return f"{summary}<details><summary>Layer by layer</summary>{layers}</details>"


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if isinstance(value, Fraction):
        return int(value) if value.denominator == 1 else float(value)
    return value if value is None or isinstance(value, int) else str(value)
