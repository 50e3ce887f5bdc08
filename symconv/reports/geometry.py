"""A geometry in words."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from symconv.arguments import shape_text

if TYPE_CHECKING:
    from symconv.geometry.record import Geometry

_MOST_NAMES = 6


def per_axis(values: Iterable[Any], missing: str = "none") -> str:
    """One entry for each axis, such as "32 x 32"."""
    return " x ".join(missing if value is None else str(value) for value in values)


def headline(geometry: Geometry) -> str:
    described = "last feature map" if geometry.is_classifier else "output"
    if None in geometry.shape:
        return f"Geometry of the {described} on the infinite grid."
    return f"Geometry at {shape_text(geometry.shape)}: the {described} has {shape_text(geometry.sides)} pixels."


def summary_rows(geometry: Geometry) -> list[tuple[str, str]]:
    causal = " (causal)" if set(geometry.lookahead) == {0} else ""
    rows = [
        ("Stride", per_axis(geometry.stride)),
        ("Period", per_axis(geometry.period)),
        ("Receptive field", per_axis(geometry.receptive_field, "unbounded")),
        ("Context", per_axis(geometry.context, "unbounded")),
        ("Lookahead", per_axis(geometry.lookahead, "unbounded") + causal),
    ]
    if None not in geometry.mirror_sizes:
        rows.append(("Mirror sizes", _mirror_text(geometry)))
    if None not in geometry.shape:
        rows.append(("Mirror offset", per_axis(geometry.mirror_offset)))
    if geometry.has_size:
        rows.append(("Spoiled", _spoiled_text(geometry)))
    names = geometry.global_layers
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return [*rows, ("Global layers", ", ".join(names[:_MOST_NAMES]) + more or "none")]


def _mirror_text(geometry: Geometry) -> str:
    texts = []
    for sizes in filter(None, geometry.mirror_sizes):
        nearest = sizes.nearest() if geometry.has_size else ()
        hint = f"; nearest {' and '.join(map(str, nearest))}" if nearest and nearest != (sizes.analysed,) else ""
        texts.append(f"{sizes}{hint}")
    return texts[0] if len(set(texts)) == 1 else per_axis(f"[{text}]" for text in texts)


def _spoiled_text(geometry: Geometry) -> str:
    runs, sides = geometry.spoiled_runs, geometry.sides
    clean = [side - sum(stop - start for start, stop in spans) for spans, side in zip(runs, sides, strict=True)]
    if not any(runs) or not all(clean):
        return "every output" if any(runs) else "no output"
    share = 1 - math.prod(clean) / math.prod(sides)
    return f"{100 * share:.3g}% of the outputs; {shape_text(clean)} are free of the boundary"


def layer_rows(geometry: Geometry) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = [
        ("layer", "type", "channels", "size", "stride", "period", "field", "context", "lookahead", "mirror offset")
    ]
    for layer in geometry.layers:
        numbers = (_once(values) for values in layer[4:])
        rows.append((layer.name or "-", layer.kind, str(layer.channels), per_axis(layer.sides, "-"), *numbers))
    return rows


def _once(values: tuple[Any, ...]) -> str:
    return per_axis(values[:1] if len(set(values)) == 1 else values, "-")
