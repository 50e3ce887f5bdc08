"""The geometry of a model at a shape with open sides.

Between the sizes of one case (see :mod:`symconv.sizes`), only padding tells the windows apart. Where that is computed
from the size it repeats, so one size for each amount gives every figure that the case has.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import sympy as sp

from symconv.errors import SymconvError
from symconv.frontends.model import Model
from symconv.frontends.open_shapes import open_model_for, users_shape
from symconv.frontends.usage import Usage
from symconv.geometry.analysis import SampleRate, geometry_of
from symconv.geometry.axes import Axis
from symconv.geometry.features import feature_graph, last_node_of_each_layer, transparent_graph
from symconv.geometry.mirror_sizes import Resizer
from symconv.geometry.offsets import Range
from symconv.geometry.record import LayerGeometry
from symconv.geometry.traced import TracedGeometry
from symconv.graph.nodes import Graph
from symconv.graph.primitives import Pad
from symconv.sizes import Size
from symconv.sizes.describing import rule_of
from symconv.sizes.exploring import Exploration, example_in
from symconv.sizes.polynomials import Floor, Point, SizeSymbol, variables_in
from symconv.sizes.regions import SizeRegion
from symconv.sizes.shapes import OpenShape, Sides
from symconv.sizes.solving import is_solvable, period_of
from symconv.sizes.stops import Unfollowed

_LARGE, _LARGER = 2**13, 2**14  # sides at which the two ends of a usual model do not meet
_MOST_SIZES = 1024
_FIGURES = ("stride", "period", "receptive_field", "window_span", "context", "lookahead", "latency", "offset")


class _Trace(NamedTuple):
    """The feature ``graphs`` of a case that the model accepts."""

    region: SizeRegion
    example: Point
    graphs: Mapping[str, Graph]


def geometries_of_every_size(
    source: object, asked: object, usage: Usage, sample_rate: SampleRate
) -> dict[str, GeometryOfEverySize]:
    """The geometry of each output, for a user's model and shape."""
    model, shape = open_model_for(source, asked, usage)
    if not model.is_transparent:
        raise SymconvError("a plain function is measured at one size; give its shape in numbers.")
    cases = _accepted_cases(model, shape)
    outputs = model.outputs(shape.sides_at(cases[0].example))
    return {name: GeometryOfEverySize(output, name, shape, cases, sample_rate) for name, output in outputs.items()}


def _accepted_cases(model: Model, shape: OpenShape) -> Sequence[_Trace]:
    """The traces for all sizes that the model takes, the widest case first. Raises if some cannot be had."""

    def traced(sides: Sides) -> Mapping[str, Graph]:
        outputs = model.outputs(sides)
        return {name: feature_graph(transparent_graph(output, sides)) for name, output in outputs.items()}

    exploration = Exploration(shape, traced)
    for case in exploration:
        if isinstance(case.outcome, Unfollowed):
            raise SymconvError(f"{case.outcome}, so the geometry is not known for every size. Give a shape in numbers.")
    if exploration.left:
        raise SymconvError("the model tells too many cases of sizes apart. Give numbers, or a form such as 32*n.")
    cases = [_Trace(own.region, own.example, own.outcome) for own in exploration if isinstance(own.outcome, Mapping)]
    if not cases:
        errors = (case.outcome for case in exploration.cases if isinstance(case.outcome, SymconvError))
        raise next(errors, SymconvError(f"some map is one pixel wide at every size {shape}; give a shape in numbers."))
    return sorted(cases, key=lambda case: -sum(lengths.has_large_members for lengths in case.region.lengths))


def _amounts(graph: Graph) -> list[Size]:
    """The paddings that move a map, and depend on the size."""
    pads = (node.op for node in graph.nodes if isinstance(node.op, Pad))
    return [amount for op in pads for amount in op.before if isinstance(amount, Size)]


def _telling_points(shape: OpenShape, case: _Trace, graph: Graph, side: int) -> Iterator[Point]:
    """Points of the case from about ``side`` on, one for each set of paddings along each axis."""
    amounts, seen = [amount.polynomial for amount in _amounts(graph)], set()
    start = example_in(case.region, shape.near([side])) or case.example
    options = []
    for place, lengths in enumerate(case.region.lengths):
        own = [amount for amount in amounts if place in variables_in(amount)]
        period = math.lcm(*map(period_of, filter(is_solvable, own)))
        first = start[place] if lengths.has_large_members else max(1, start[place] - period + 1)
        period = math.lcm(period, len(rule_of(lengths).pieces[0].pattern))
        options.append([n for n in range(first, first + period) if n in lengths])
    for point in itertools.chain([start], itertools.zip_longest(*options)):
        full = tuple(value or own for value, own in zip(point, start, strict=True))
        if full in case.region and (key := tuple(amount.at(full) for amount in amounts)) not in seen:
            seen.add(key)
            yield full


def _largest(values: Sequence[Any]) -> Any:
    """Of one figure at several sizes; ``None`` if it is at some."""
    if None in values:
        return None
    return tuple(map(_largest, zip(*values, strict=True))) if isinstance(values[0], tuple) else max(values)


class GeometryOfEverySize(TracedGeometry):
    """A figure that is :attr:`size_dependent` holds its largest value, or ``None`` if it grows with the size."""

    def __init__(
        self, model: Model, name: str, shape: OpenShape, cases: Sequence[_Trace], sample_rate: SampleRate
    ) -> None:
        graphs = [trace.graphs[name] for trace in cases]

        def at(side: int, most: int) -> list[TracedGeometry]:
            each = (_telling_points(shape, case, graph, side) for case, graph in zip(cases, graphs, strict=True))
            points = [point for own in each for point in itertools.islice(own, most)]
            if len(points) > _MOST_SIZES:
                raise SymconvError("the model pads in too many ways. Give numbers, or a form such as 32*n.")
            return [geometry_of(model, shape.sides_at(point), sample_rate) for point in points]

        self._each = at(_LARGE, _MOST_SIZES + 1)
        self._pair = self._each[0], at(_LARGER, 1)[0]
        first = next(_telling_points(shape, cases[0], graphs[0], _LARGE))
        super().__init__(model, transparent_graph(model, shape.sides_at(first)), self._each[0].sample_rate)
        regions = (case.region for case in cases)
        widest = [
            own for own, region in zip(graphs, regions, strict=True) if all(n.has_large_members for n in region.lengths)
        ]
        self._open = (widest or graphs)[0]
        self._agree = all(own.output.sides == self._open.output.sides for own in widest)
        self._resizer = Resizer(model, self._open.input_layout)
        self.shape, self.has_size = _in_symbols(users_shape(model, shape).template), False
        self.input_sides = _in_symbols(self._open.input.sides)
        self.sides = _in_symbols(self._open.output.sides) if self._agree else (None,) * self._open.ndim
        self.global_layers = tuple(dict.fromkeys(layer for own in self._each for layer in own.global_layers))

    def _merged(self, figure: str, each: Sequence[object], larger: object) -> tuple[Any, ...]:
        """One figure, from objects that have it at each telling size, and at a larger one."""
        merged = []
        for values, far in zip(
            zip(*(getattr(own, figure) for own in each), strict=True), getattr(larger, figure), strict=True
        ):
            is_exact = figure in ("stride", "period", "offset")
            top = _largest(values)
            grows = _largest([top, far]) != top
            merged.append(None if grows or (is_exact and len(set(values)) > 1) else top)
        return tuple(merged)

    @cached_property
    def inside(self) -> tuple[Axis, ...]:
        each = [Axis(*zip(*own.inside, strict=True)) for own in (*self._each, self._pair[1])]
        return tuple(map(Axis, *(self._merged(figure, each[:-1], each[-1]) for figure in Axis._fields)))

    @cached_property
    def lookahead(self) -> tuple[int | None, ...]:
        return self._merged("lookahead", self._each, self._pair[1])

    @cached_property
    def latency(self) -> tuple[int | None, ...]:
        return self._merged("latency", self._each, self._pair[1])

    @cached_property
    def offset(self) -> tuple[Fraction | None, ...]:
        return self._merged("offset", self._each, self._pair[1])

    @cached_property
    def size_dependent(self) -> tuple[str, ...]:
        every = (*self._each, self._pair[1])
        names = [figure for figure in _FIGURES if len({getattr(own, figure) for own in every}) > 1]
        return tuple(names) if all(map(self._mirrors_alike, range(self._open.ndim))) else (*names, "mirror_offset")

    @cached_property
    def upper_bounds(self) -> tuple[str, ...]:
        return tuple(figure for figure in _FIGURES if any(figure in own.upper_bounds for own in self._each))

    def _mirrors_alike(self, axis: int) -> bool:
        """Without a floor in any side the offset is linear in the size, so two sizes tell whether it is constant."""
        numbers = (node.sides[axis] for node in self._open.nodes)
        atoms = (
            atom
            for side in (*numbers, *_amounts(self._open))
            if isinstance(side, Size)
            for atom in side.polynomial.atoms
        )
        offsets = {own.mirror_offset_range[axis] for own in (*self._each, self._pair[1])}
        return len(offsets) == 1 and not any(isinstance(atom, Floor) for atom in atoms)

    @cached_property
    def mirror_offset_range(self) -> tuple[Range | None, ...]:
        return tuple(
            own if self._mirrors_alike(axis) else None for axis, own in enumerate(self._each[0].mirror_offset_range)
        )

    @cached_property
    def layers(self) -> tuple[LayerGeometry, ...]:
        sides = {node.origin[:2]: _in_symbols(node.sides) for node in last_node_of_each_layer(self._open)}
        *each, far = ({row[:2]: row for row in own.layers} for own in (*self._each, self._pair[1]))
        rows = []
        for key, row in each[0].items():
            same = [own[key] for own in each if key in own]
            figures: dict[str, Any] = {
                name: self._merged(name, same, far.get(key, row)) for name in _FIGURES if name in row._fields
            }
            offsets = tuple(own if self._mirrors_alike(axis) else None for axis, own in enumerate(row.mirror_offset))
            own_sides = sides.get(key) if self._agree else None
            rows.append(row._replace(sides=own_sides or (None,) * len(row.sides), mirror_offset=offsets, **figures))
        return tuple(rows)

    def __getstate__(self) -> dict[str, object]:
        _ = self.size_dependent
        return super().__getstate__() | dict.fromkeys(("_each", "_pair", "_open"))


def _in_symbols(sides: Any) -> Any:
    """Sizes as SymPy expressions in ordinary symbols."""
    if isinstance(sides, Mapping):
        return {name: _in_symbols(own) for name, own in sides.items()}
    if isinstance(sides, tuple):
        return tuple(map(_in_symbols, sides))
    if not isinstance(sides, Size):
        return sides
    expression = sp.sympify(sides)
    return expression.xreplace(
        {own: sp.Symbol(own.name, integer=True, positive=True) for own in expression.atoms(SizeSymbol)}
    )
