"""A geometry as text, HTML and plain data."""

import math
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from functools import singledispatch
from html import escape

from symconv import display
from symconv.arguments import shape_text
from symconv.geometry.every_size import GeometryOfEverySize
from symconv.geometry.measured import MeasuredGeometry
from symconv.geometry.offsets import Range
from symconv.geometry.record import Geometries, Geometry, LayerGeometry
from symconv.geometry.traced import TracedGeometry
from symconv.reports.data import fields, plain
from symconv.reports.tables import folded, html_table, text_table
from symconv.wording import joined, listed, milliseconds

_MOST_NAMES = 6
_COLUMNS = {
    "stride": "stride",
    "period": "period",
    "receptive_field": "field",
    "context": "context",
    "lookahead": "lookahead",
    "latency": "latency",
    "mirror_offset": "mirror offset",
}
_OTHER_DATA = (
    "measured", "shape", "axes", "sides", "window_span", "offset", "mirror_offset_range", "mirror_sizes",
    "global_layers", "upper_bounds", "lower_bounds", "size_dependent",
)  # fmt: skip


@display.as_text.register
def _text(geometry: Geometry) -> str:
    return f"{headline(geometry)}\n{text_table([*summary(geometry)])}"


@display.as_table.register
def _table(geometry: Geometry) -> str:
    return _text(geometry) if geometry.measured else text_table(layer_rows(geometry))


@display.as_html.register
def _html(geometry: Geometry) -> str:
    figures = html_table([*summary(geometry)], caption=headline(geometry))
    if geometry.measured:
        return figures
    return figures + folded("Layer by layer", html_table(layer_rows(geometry), header=True))


@display.as_data.register
def _data(geometry: Geometry) -> dict[str, object]:
    return {
        **fields(geometry, *_COLUMNS, *_OTHER_DATA),
        "spoiled": plain(geometry.spoiled_runs) if geometry.has_size else None,
        "layers": [plain(layer._asdict()) for layer in geometry.layers],
    }


@display.as_text.register
def _text_of_each(geometries: Geometries) -> str:
    return "\n\n".join(f"Output {name!r}\n{geometry}" for name, geometry in geometries.items())


@display.as_table.register
def _table_of_each(geometries: Geometries) -> str:
    return "\n\n".join(f"Output {name!r}\n{geometry.table()}" for name, geometry in geometries.items())


@display.as_html.register
def _html_of_each(geometries: Geometries) -> str:
    return "".join(f"<h4>Output {escape(repr(name))}</h4>{_html(geometry)}" for name, geometry in geometries.items())


@display.as_data.register
def _data_of_each(geometries: Geometries) -> dict[str, object]:
    return {name: geometry.to_dict() for name, geometry in geometries.items()}


def unit_of(geometry: Geometry) -> str:
    """What one position is called."""
    return "sample" if len(geometry.sides) == 1 else "pixel"


def _per_axis(values: Iterable[object], missing: str = "none") -> str:
    """One entry for each axis, such as "32 x 32"."""
    texts = [missing if value is None else str(value) for value in values]
    return missing if set(texts) == {missing} else " x ".join(texts)


def headline(geometry: Geometry) -> str:
    """What is described, in a sentence."""
    described, shape = "last feature map" if geometry.is_classifier else "output", geometry.shape
    if None in geometry.input_sides:
        return f"Geometry of the {described} on the infinite grid."
    at = (
        ", ".join(f"{name} {shape_text(own)}" for name, own in shape.items())
        if isinstance(shape, Mapping)
        else shape_text(shape)
    )
    if None in geometry.sides:
        return f"Geometry of the {described} at {at}."
    sides = shape_text(geometry.sides) if geometry.sides[1:] else geometry.sides[0]
    unit = unit_of(geometry) if geometry.sides == (1,) else f"{unit_of(geometry)}s"
    return f"Geometry at {at}: the {described} has {sides} {unit}."


@singledispatch
def summary(geometry: Geometry) -> Iterator[tuple[str, str]]:
    """The name and the text of each figure."""
    raise NotImplementedError


@summary.register
def _measured_summary(geometry: MeasuredGeometry) -> Iterator[tuple[str, str]]:
    axes = f"ax{'e' if geometry.axes[1:] else 'i'}s {joined(list(map(str, geometry.axes)))}"
    yield "Measured", f"on {geometry.runs:,} {geometry.dtype} inputs, along {axes}; the reach is a lower bound"
    yield "Stride", _per_axis(geometry.stride)
    yield "Period", _figure(geometry, "period", "none seen")
    yield "Receptive field", _figure(geometry, "receptive_field")
    yield "Context", _figure(geometry, "context") if None not in geometry.period else "none"
    if set(geometry.stride) != {None}:
        yield "Lookahead", _figure(geometry, "lookahead")
        yield "Latency", _figure(geometry, "latency")
    yield "Offset", _per_axis(map(_fraction_text, geometry.offset))
    yield "Mirror offset", _per_axis(map(_offset_text, geometry.mirror_offset_range))
    yield "Spoiled", f"by that reach, {_spoiled_text(geometry)}"


@summary.register
def _traced_summary(geometry: TracedGeometry) -> Iterator[tuple[str, str]]:
    yield "Stride", "depends on the size" if "stride" in geometry.size_dependent else _per_axis(geometry.stride)
    yield "Period", _figure(geometry, "period", "none")
    yield "Receptive field", _figure(geometry, "receptive_field")
    if geometry.window_span != geometry.receptive_field:
        yield "Windows alone", _figure(geometry, "window_span")
    yield "Context", _figure(geometry, "context", "unbounded" if None in geometry.receptive_field else "none")
    yield "Lookahead", _figure(geometry, "lookahead")
    yield "Latency", _figure(geometry, "latency") + _latency_remark(geometry)
    if None not in geometry.mirror_sizes:
        yield "Mirror sizes", _mirror_text(geometry)
    if "mirror_offset" in geometry.size_dependent:
        yield "Mirror offset", "depends on the size"
    elif None not in geometry.input_sides:
        yield "Mirror offset", _per_axis(map(_offset_text, geometry.mirror_offset_range))
    if geometry.has_size:
        yield "Spoiled", ("at most " if "spoiled" in geometry.upper_bounds else "") + _spoiled_text(geometry)
    yield "Global layers", listed(geometry.global_layers, _MOST_NAMES) if geometry.global_layers else "none"
    if geometry.formula_layers and None in geometry.input_sides:
        yield "Numbering", "a Formula keeps its own index here; at a size, its output 0 is the first whose window fits"
    elif geometry.formula_layers:
        yield "Numbering", "a Formula's output 0 is the first whose window fits; without a size, it keeps its own index"


def _figure(geometry: Geometry, name: str, missing: str = "unbounded") -> str:
    if name in geometry.size_dependent:
        values = getattr(geometry, name)
        return "depends on the size" if None in values else f"at most {_per_axis(values)} (it depends on the size)"
    values = getattr(geometry, name)
    rates = geometry.sample_rate if name != "period" else (None,) * len(values)
    text = _per_axis(map(_with_time, values, rates), missing)
    if name in geometry.lower_bounds:
        bound = "" if set(values) == {None} else "at least "
        return bound + text + (", as far as the probe can see" if missing in text else "")
    if name not in geometry.upper_bounds:
        return text
    return "no bound was found" if set(values) == {None} else f"at most {text} (an upper bound)"


def _with_time(value: object, rate: float | None) -> object:
    counts = value if isinstance(value, tuple) else (value,)
    if isinstance(value, tuple) and None in value:
        return f"({', '.join('unbounded' if count is None else str(_with_time(count, rate)) for count in value)})"
    if rate is None or not all(isinstance(count, int) for count in counts) or not any(counts):
        return value
    return f"{value} = {' and '.join(milliseconds(count, rate) for count in counts)} ms"


def _latency_remark(geometry: TracedGeometry) -> str:
    """Whether the model is causal, and why the latency is not the one far from the ends."""
    rules = " and ".join(dict.fromkeys(mode for modes in geometry.boundary_rules for mode in modes))
    inside = [axis.latency for axis in geometry.inside]
    if rules and not (geometry.has_size or isinstance(geometry, GeometryOfEverySize)) and rules != "replicate":
        return f" (without what {rules} padding reads, which needs numbers for all sizes)"
    pairs = [
        (own, far)
        for own, far, period in zip(geometry.latency, inside, geometry.period, strict=True)
        if geometry.has_size and period and own is not None and far is not None
    ]
    if rules and any(own > far for own, far in pairs):
        return f" (through {rules} padding; {_per_axis(inside, 'unbounded')} away from the ends)"
    if any(own < far for own, far in pairs):
        return f" (at this size; {_per_axis(inside, 'unbounded')} on a longer input)"
    return " (causal)" if set(geometry.latency) == {0} else ""


def _offset_text(offsets: Range | None) -> str | None:
    if offsets is None or offsets.least == offsets.most:
        return offsets and str(offsets.least)
    return f"between {_fraction_text(offsets.least)} and {_fraction_text(offsets.most)}"


def _fraction_text(number: Fraction | None) -> str | None:
    return None if number is None else str(number) if number.denominator <= 1024 else f"{float(number):.3g}"


def _mirror_text(geometry: Geometry) -> str:
    texts = []
    for sizes in filter(None, geometry.mirror_sizes):
        nearest = sizes.nearest() if geometry.has_size else ()
        hint = f"; nearest {' and '.join(map(str, nearest))}" if nearest and nearest != (sizes.analysed,) else ""
        texts.append(f"{sizes}{hint}")
    return texts[0] if len(set(texts)) == 1 else _per_axis(f"[{text}]" for text in texts)


def _spoiled_text(geometry: Geometry) -> str:
    runs, sides = geometry.spoiled_runs, geometry.sides
    clean = [side - sum(stop - start for start, stop in spans) for spans, side in zip(runs, sides, strict=True)]
    if not any(runs) or not all(clean):
        return "every output" if any(runs) else "no output"
    share = 1 - math.prod(clean) / math.prod(sides)
    return f"{100 * share:.3g}% of the outputs; {shape_text(clean)} are free of the boundary"


def layer_rows(geometry: Geometry) -> list[tuple[str, ...]]:
    """The table of layers, with its headings first."""
    rows: list[tuple[str, ...]] = [("layer", "type", "channels", "size", *_COLUMNS.values())]
    for layer in geometry.layers:
        figures = (_cell(layer, name) for name in _COLUMNS)
        rows.append((layer.name or "-", layer.kind, str(layer.channels), _per_axis(layer.sides, "-"), *figures))
    return rows


def _cell(layer: LayerGeometry, name: str) -> str:
    values = getattr(layer, name)
    text = _per_axis(values[:1] if len(set(values)) == 1 else values, "-")
    return f"<= {text}" if name in layer.upper_bounds and set(values) != {None} else text
