"""The geometry of a model that was traced."""

from __future__ import annotations

import math
from fractions import Fraction
from functools import cache, cached_property, partial

import numpy as np

from symconv.frontends.model import Model
from symconv.geometry.axes import Axis, centre_offset
from symconv.geometry.features import feature_graph, global_nodes, last_node_of_each_layer
from symconv.geometry.mirror_sizes import MirrorSizes, Resizer
from symconv.geometry.offsets import Range
from symconv.geometry.record import Geometry, LayerGeometry, single_offset
from symconv.geometry.survey import NumberSurvey, boundary_rules, surveys
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Stencil, Window
from symconv.graph.reach.record import End, Reach
from symconv.graph.spans import Spans
from symconv.graph.spoiling import has_gaps, in_rows, rows_differ, spoiled_map, spoiled_spans
from symconv.rewrites.flips import without_undone_flips


class TracedGeometry(Geometry):
    """The geometry of a graph. It holds for all weights."""

    measured = False

    def __init__(self, model: Model, graph: Graph, sample_rate: tuple[float | None, ...]) -> None:
        features = feature_graph(graph)
        self._graph = without_undone_flips(features)
        self._spoiled_spans = cache(partial(spoiled_spans, self._graph))
        self._surveys, self._resizer = surveys(self._graph, self._spoiled_spans), Resizer(model, graph.input_layout)
        self._has_symbols = not isinstance(self._surveys[0], NumberSurvey)
        shape = graph.input_layout.shape
        self.shape = shape if model.packing is None else dict(model.packing.shapes_at(shape))
        self.input_sides, self.sides, self.sample_rate = graph.input.sides, features.output.sides, sample_rate
        self.global_layers = tuple(dict.fromkeys(node.origin.name or node.origin.kind for node in global_nodes(graph)))
        self.axes = graph.input_layout.spatial
        self.is_classifier = features is not graph
        self.has_size = not self._has_symbols and all(isinstance(side, int) for side in shape)

    @cached_property
    def inside(self) -> tuple[Axis, ...]:
        return tuple(survey.inside(self._graph.output) for survey in self._surveys)

    @cached_property
    def lookahead(self) -> tuple[int | None, ...]:
        return tuple(survey.lookahead(self._graph.output) for survey in self._surveys)

    @cached_property
    def latency(self) -> tuple[int | None, ...]:
        return tuple(survey.latency(self._graph.output) for survey in self._surveys)

    @cached_property
    def offset(self) -> tuple[Fraction | None, ...]:
        return (None,) * len(self.sides) if self._has_symbols else tuple(map(centre_offset, self._reaches))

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
        overstated = self.has_size and any(rows_differ(node, self._spoiled_spans()) for node in self._graph.nodes)
        figures = self._upper_bounds(self._graph.output)
        return (*figures, "spoiled") if overstated else figures

    @property
    def lower_bounds(self) -> tuple[str, ...]:
        return ()

    def _upper_bounds(self, node: Node) -> tuple[str, ...]:
        found = set().union(*(survey.upper_bounds(node) for survey in self._surveys))
        return tuple(name for name in Axis._fields if name in found)

    @cached_property
    def _spoiled_beside_gaps(self) -> np.ndarray | None:
        return spoiled_map(self._graph) if self.has_size and has_gaps(self._graph) else None

    @cached_property
    def _grid(self) -> tuple[int, ...]:
        return tuple(side for side, has_grid in zip(self.sides, self._graph.output.grid, strict=True) if has_grid)

    @cached_property
    def spoiled(self) -> np.ndarray:
        runs, exact = self.spoiled_runs, self._spoiled_beside_gaps
        return in_rows(runs, self.sides).reshape(self._grid) if exact is None else exact

    @cached_property
    def spoiled_runs(self) -> tuple[Spans, ...]:
        self._need_size()
        return self._spoiled_spans()[self._graph.output]

    @cached_property
    def mirror_offset_range(self) -> tuple[Range | None, ...]:
        return tuple(survey.mirror_offsets(self._graph.output) for survey in self._surveys)

    @cached_property
    def mirror_sizes(self) -> tuple[MirrorSizes | None, ...]:
        if self._has_symbols:
            return (None,) * len(self.sides)
        return tuple(MirrorSizes(self._resizer, axis, period) for axis, period in enumerate(self.period))

    @cached_property
    def layers(self) -> tuple[LayerGeometry, ...]:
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
            tuple(single_offset(survey.mirror_offsets(node)) for survey in self._surveys),
            tuple(survey.latency(node) for survey in self._surveys),
            self._upper_bounds(node),
        )

    @cached_property
    def _reaches(self) -> tuple[Reach, ...]:
        return tuple(survey.reach(self._graph.output) for survey in self._surveys if isinstance(survey, NumberSurvey))

    def _ends_read_by(self, position: tuple[int, ...]) -> list[tuple[End, End]]:
        return [
            (reach.first(i), reach.last(i)) if reach.lows and not reach.whole else (-math.inf, math.inf)
            for reach, i in zip(self._reaches, position, strict=True)
        ]

    def __getstate__(self) -> dict[str, object]:
        """Every answer, without the graph, which holds the user's weights and functions."""
        answers = {name for name, value in vars(TracedGeometry).items() if isinstance(value, cached_property)}
        for name in sorted(answers - {"spoiled"}):
            if self.has_size or name != "spoiled_runs":
                getattr(self, name)
        return vars(self) | dict.fromkeys(("_graph", "_surveys", "_spoiled_spans"))
