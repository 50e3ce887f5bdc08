"""What ``analyze`` returns."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from symconv import display
from symconv.arguments import Whole, shape_text, wholes
from symconv.errors import SymconvError
from symconv.frontends.model import Model
from symconv.geometry.axes import Axis
from symconv.geometry.features import feature_graph, global_nodes, last_node_of_each_layer
from symconv.geometry.mirror_sizes import MirrorSizes, Resizer
from symconv.geometry.offsets import Range
from symconv.geometry.survey import NumberSurvey, boundary_rules, surveys
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Stencil, Window
from symconv.graph.reach import Reach
from symconv.graph.spans import Spans
from symconv.graph.spoiling import has_gaps, in_rows, rows_differ, spoiled_map, spoiled_spans
from symconv.rewrites.flips import without_undone_flips


class LayerGeometry(NamedTuple):
    """A row of :attr:`Geometry.layers`: the map after one layer, measured against the model's input."""

    name: str
    kind: str
    channels: int
    sides: tuple[Whole, ...]
    stride: tuple[Fraction | None, ...]
    period: tuple[int | None, ...]
    receptive_field: tuple[int | None, ...]
    context: tuple[tuple[int | None, int | None] | None, ...]
    lookahead: tuple[int | None, ...]
    mirror_offset: tuple[Fraction | None, ...]
    latency: tuple[int | None, ...]
    upper_bounds: tuple[str, ...]


class Geometry:
    """How a model's output lies over its input. For a classifier, it describes the last map that has a grid.

    Each figure has one entry for each spatial axis, which is ``None`` if it is unbounded or does not exist, and a SymPy
    expression if the layers have symbols for sizes. Each is worked out when it is first read.

    Attributes
    ----------
    shape : tuple
        The input as the model takes it, with ``None`` for an infinite side. Of several inputs, a mapping by name.
    input_sides, sides : tuple
        The sides of the input, and of the map that is described.
    sample_rate : tuple of float
        As it was given to :func:`analyze`, for each axis.
    global_layers : tuple of str
        The names of the layers that read the whole input.
    is_classifier : bool
        Whether the model's own output has no grid, so that the figures describe an earlier map.
    has_size : bool
        Whether the input's size and the layers' sizes are all numbers, which :attr:`spoiled` needs.
    """

    def __init__(self, model: Model, graph: Graph, sample_rate: tuple[float | None, ...]) -> None:
        features = feature_graph(graph)
        self._graph = without_undone_flips(features)
        self._spoiled_spans = cache(partial(spoiled_spans, self._graph))
        self._surveys, self._resizer = surveys(self._graph, self._spoiled_spans), Resizer(model, graph)
        self._has_symbols = not isinstance(self._surveys[0], NumberSurvey)
        shape = graph.input_layout.shape
        self.shape = shape if model.packing is None else dict(model.packing.shapes_at(shape))
        self.input_sides, self.sides, self.sample_rate = graph.input.sides, features.output.sides, sample_rate
        self.global_layers = tuple(dict.fromkeys(node.origin.name or node.origin.kind for node in global_nodes(graph)))
        self.is_classifier = features is not graph
        self.has_size = not self._has_symbols and all(isinstance(side, int) for side in shape)

    @cached_property
    def inside(self) -> tuple[Axis, ...]:
        """For each axis, the figures far from the ends, where no boundary rule plays a part."""
        return tuple(survey.inside(self._graph.output) for survey in self._surveys)

    @property
    def stride(self) -> tuple[Fraction | None, ...]:
        """Input positions for each output position."""
        return tuple(axis.stride for axis in self.inside)

    @property
    def period(self) -> tuple[int | None, ...]:
        """The smallest input shift that moves the output by whole positions, for all weights."""
        return tuple(axis.period for axis in self.inside)

    @property
    def receptive_field(self) -> tuple[int | None, ...]:
        """The widest span of input that one output reads."""
        return tuple(axis.receptive_field for axis in self.inside)

    @property
    def window_span(self) -> tuple[int | None, ...]:
        """The receptive field of the windows alone, without what is read through global layers."""
        return tuple(axis.window_span for axis in self.inside)

    @property
    def context(self) -> tuple[tuple[int | None, int | None] | None, ...]:
        """(before, after): for multiples a, b of the period, outputs [a, b) / stride read [a - before, b + after).

        One of the two is ``None`` if the reads have no bound on that side, as behind a recurrent layer.
        """
        return tuple(axis.context for axis in self.inside)

    @cached_property
    def lookahead(self) -> tuple[int | None, ...]:
        """How far output i reads past the input ⌊i · stride⌋. What the boundary rule reads counts."""
        return tuple(survey.lookahead(self._graph.output) for survey in self._surveys)

    @cached_property
    def latency(self) -> tuple[int | None, ...]:
        """The least L ≥ 0 such that no output i reads at or past ⌈(i + 1) · stride⌉ + L; 0 means causal."""
        return tuple(survey.latency(self._graph.output) for survey in self._surveys)

    @cached_property
    def boundary_rules(self) -> tuple[tuple[str, ...], ...]:
        """The modes of the pads that copy input, such as "reflect". Only with :attr:`has_size` do their reads count."""
        return tuple(boundary_rules(self._graph, axis) for axis in range(self._graph.ndim))

    @cached_property
    def formula_layers(self) -> tuple[str, ...]:
        """The names of the ``Formula`` layers, which number their outputs otherwise at a size than without one."""
        nodes = (node for node in self._graph.nodes if isinstance(node.op, Window) and isinstance(node.op.op, Stencil))
        return tuple(node.origin.name for node in nodes)

    @cached_property
    def upper_bounds(self) -> tuple[str, ...]:
        """The names of the figures that are only upper bounds, along some axis. All others are exact."""
        overstated = self.has_size and any(rows_differ(node, self._spoiled_spans()) for node in self._graph.nodes)
        return self._upper_bounds(self._graph.output) + ("spoiled",) * overstated

    def _upper_bounds(self, node: Node) -> tuple[str, ...]:
        found = set().union(*(survey.upper_bounds(node) for survey in self._surveys))
        return tuple(name for name in Axis._fields if name in found)

    def _need_size(self) -> None:
        if not self.has_size:
            raise SymconvError(
                "which outputs are spoiled depends on the size; give analyze() a shape, with numbers for every size."
            )

    @cached_property
    def _spoiled_beside_gaps(self) -> np.ndarray | None:
        return spoiled_map(self._graph) if self.has_size and has_gaps(self._graph) else None

    @cached_property
    def _grid(self) -> tuple[int, ...]:
        return tuple(side for side, has_grid in zip(self.sides, self._graph.output.grid, strict=True) if has_grid)

    @cached_property
    def spoiled(self) -> np.ndarray:
        """A boolean array over the output grid, true where the value relies on the boundary rule."""
        runs, exact = self.spoiled_runs, self._spoiled_beside_gaps
        return in_rows(runs, self.sides).reshape(self._grid) if exact is None else exact

    @cached_property
    def spoiled_runs(self) -> tuple[Spans, ...]:
        """For each axis, the runs (start, stop) of spoiled outputs. Unlike :attr:`spoiled`, it needs no large array."""
        self._need_size()
        return self._spoiled_spans()[self._graph.output]

    @cached_property
    def mirror_offset_range(self) -> tuple[Range | None, ...]:
        """The (least, most) between which :attr:`mirror_offset` lies, over all outputs and all branches."""
        return tuple(survey.mirror_offsets(self._graph.output) for survey in self._surveys)

    @property
    def mirror_offset(self) -> tuple[Fraction | None, ...]:
        """How far the output grid of the flipped input, flipped back, lies from the plain one, in output positions.

        It is ``None`` where no one number holds, as after uneven resizing or branches that disagree.
        """
        return tuple(map(_single, self.mirror_offset_range))

    @cached_property
    def mirror_sizes(self) -> tuple[MirrorSizes | None, ...]:
        """For each axis, the input sizes at which flipping the input equals flipping the kernels."""
        return tuple(None if self._has_symbols else MirrorSizes(self._resizer, axis) for axis in range(len(self.sides)))

    @cached_property
    def layers(self) -> tuple[LayerGeometry, ...]:
        """The same figures after each layer, in the order in which the layers finish."""
        return tuple(map(self._row, last_node_of_each_layer(self._graph)))

    def _row(self, node: Node) -> LayerGeometry:
        stride, period, field, context, *_ = zip(*(survey.inside(node) for survey in self._surveys), strict=True)
        return LayerGeometry(
            node.origin.name,
            node.origin.kind,
            node.channels,
            node.sides,
            stride,
            period,
            field,
            context,
            tuple(survey.lookahead(node) for survey in self._surveys),
            tuple(_single(survey.mirror_offsets(node)) for survey in self._surveys),
            tuple(survey.latency(node) for survey in self._surveys),
            self._upper_bounds(node),
        )

    @cached_property
    def _reaches(self) -> tuple[Reach, ...]:
        return tuple(survey.reach(self._graph.output) for survey in self._surveys if isinstance(survey, NumberSurvey))

    def field_of(self, position: Sequence[int]) -> tuple[tuple[int, int], ...]:
        """For each axis, the run (start, stop) of input that the output at ``position`` reads. It may overhang."""
        self._need_size()
        position = wholes(position, "position", len(self.sides), least=0)
        if any(index >= side for index, side in zip(position, self.sides, strict=True)):
            raise SymconvError(f"position={position} lies outside the output, whose size is {shape_text(self.sides)}.")
        runs = (
            (reach.first(i), reach.last(i) + 1) if reach.lows and not reach.whole else (0, side)
            for reach, i, side in zip(self._reaches, position, self.input_sides, strict=True)
        )
        return tuple(
            (0 if start == -math.inf else start, side if stop == math.inf else stop) if start < stop else (0, 0)
            for (start, stop), side in zip(runs, self.input_sides, strict=True)
        )

    def table(self) -> str:
        """:attr:`layers` as aligned text."""
        return display.as_table(self)

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain data for JSON.

        ``spoiled`` holds :attr:`spoiled_runs`, ``mirror_sizes`` their printed rules, and fractions are floats.
        """
        return display.as_data(self)

    def plot(self, axes: Any = None, *, position: Sequence[int] | None = None) -> Any:
        """Draw the spoiled map, and the input that one output reads.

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
        self._need_size()
        centre = [side // 2 for side in self.sides]
        return display.plot(
            self, axes, wholes(centre if position is None else position, "position", len(centre), least=0)
        )

    def __getstate__(self) -> dict[str, object]:
        """Every answer, without the graph, which holds the user's weights and functions."""
        answers = {name for name, value in vars(Geometry).items() if isinstance(value, cached_property)}
        for name in sorted(answers - {"spoiled"}):
            if self.has_size or name != "spoiled_runs":
                getattr(self, name)
        for sizes in filter(None, self.mirror_sizes):
            sizes.trace_for_printing()
        return vars(self) | dict.fromkeys(("_graph", "_surveys", "_spoiled_spans"))

    def __str__(self) -> str:
        return display.as_text(self)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)}" for name in ("shape", *Axis._fields[:4]))
        return f"Geometry({fields})"

    def _repr_html_(self) -> str:
        return display.as_html(self)


def _single(offsets: Range | None) -> Fraction | None:
    return offsets.least if offsets and offsets.least == offsets.most else None


class Geometries(Mapping[str, Geometry]):
    """The :class:`Geometry` of each of a model's outputs, by name."""

    def __init__(self, by_name: Mapping[str, Geometry]) -> None:
        self._by_name = dict(by_name)

    def __getitem__(self, name: str | int) -> Geometry:
        """A tuple's outputs are named "0", "1" and so on, and also answer to those numbers."""
        return self._by_name[str(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)

    def __getattr__(self, name: str) -> object:
        hint = f"; pick an output first, from {list(self)}" if name[0] != "_" and hasattr(Geometry, name) else ""
        raise AttributeError(f"the geometries of several outputs have no {name!r}{hint}.")

    def table(self) -> str:
        """The table of each output."""
        return display.as_table(self)

    def to_dict(self) -> dict[str, Any]:
        """:meth:`Geometry.to_dict` of each output, by name."""
        return display.as_data(self)

    def __str__(self) -> str:
        return display.as_text(self)

    def __repr__(self) -> str:
        return f"Geometries({self._by_name!r})"

    def _repr_html_(self) -> str:
        return display.as_html(self)
