"""A measurement as text, HTML and plain data."""

import math
from collections.abc import Hashable, Iterator, Mapping
from html import escape
from typing import Any

import numpy as np

from symconv import display
from symconv.arguments import shape_text
from symconv.graph.nodes import Origin
from symconv.measuring.record import LayerFault, LayerTable, MeasuredLayer, Measurement
from symconv.reports.tables import html_table, text_table
from symconv.wording import joined

#: What follows "through" in a sentence.
FAULTS = {
    LayerFault.KERNEL: "kernels that lack the symmetry",
    LayerFault.ALIASING: "aliasing at its stride",
    LayerFault.RESIZING: "resampling",
    LayerFault.POSITION: "values that vary with the position",
    LayerFault.GLOBAL: "reading the whole frame",
    LayerFault.CHANNELS: "channels that do not change places as they should",
    LayerFault.PADDING: "its padding",
    LayerFault.OFFSET: "an output that lies off centre",
    LayerFault.MOVES: "an output that moves with the input",
    LayerFault.LOOKAHEAD: "reading later input",
    LayerFault.DIFFERS: "computing something else",
}


@display.as_text.register
def _text(found: Measurement) -> str:
    return f"{headline(found)}\n{text_table([*summary(found)])}"


@display.as_table.register
def _table(found: Measurement) -> str:
    table = found.layer_table()
    return "\n".join(filter(None, [text_table(layer_rows(table)) * bool(table.rows), table.note]))


@display.as_html.register
def _html(found: Measurement) -> str:
    page, table = html_table([*summary(found)], caption=headline(found)), found.layer_table.made
    if table is None or not table.rows:
        return page
    layers = html_table(layer_rows(table), header=True) + f"<p>{escape(table.note)}</p>" * bool(table.note)
    return f"{page}<details><summary>Layer by layer</summary>{layers}</details>"


@display.as_data.register
def _data(found: Measurement) -> dict[str, Any]:
    names = ("images", "shape", "error", "worst", "consistency", "by_element", "by_output", "interpolation_error")
    data = {name: getattr(found, name) for name in (*names, "interpolation_by_element", "map", "compared")}
    table = found.layer_table.made
    data |= {"layers": None, "culprit": None, "layers_note": None}
    if table is not None:
        data |= {"layers": [row._asdict() for row in table.rows], "culprit": found.culprit, "layers_note": table.note}
    return {"claims": list(map(repr, found.claims)), **_plain(data)}


def _plain(value: object) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return list(map(_plain, value))
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        return None  # JSON has no infinity
    return str(value) if isinstance(value, str) else value


def share(error: float) -> str:
    """An error as people say it: 3.2%, or 1e-07 where that is no more than rounding."""
    return f"{float(f'{100 * error:.2g}'):g}%" if 1e-4 <= error < math.inf else f"{error:.1g}"


def headline(found: Measurement) -> str:
    words = [claim.describe() for claim in found.claims]
    claims = joined(words) if len(words) <= 2 else f"{words[0]}, and {len(words) - 1} more claims"
    noun = "signal" if np.ndim(lone_map(found)[0]) == 1 else "image"  # type: ignore[arg-type]
    frame = "" if found.shape is None else f" in a frame of {shape_text(found.shape)}"
    images = f"{found.images:,} {noun}{'s' * (found.images != 1)}"
    return f"Off by {share(found.error)} from being {claims}, on {images}{frame}."


def lone_map(found: Measurement) -> tuple[np.ndarray | None, np.ndarray | None, str]:
    """The map, where it was compared, and the name of its output: of several, the one that is furthest off."""
    if not (isinstance(found.map, Mapping) and isinstance(found.compared, Mapping)):
        return found.map, found.compared, ""  # type: ignore[return-value]
    maps = found.map
    name = max(maps, key=lambda name: (np.ndim(maps[name]) > 0, found.by_output[name]))  # type: ignore[arg-type]
    return maps[name], found.compared[name], name


def summary(found: Measurement) -> Iterator[tuple[str, str]]:
    yield "Error", f"{found.error:.3g} of the expected output's norm"
    if found.interpolation_error is not None:
        yield "Interpolation", f"{found.interpolation_error:.3g} for a turn and the turn back, which is not the model's"
    yield "Largest gap", f"{found.worst:.3g}"
    if found.consistency is not None:
        # Rounded down, so that 100% means every time.
        yield (
            "Consistency",
            f"the largest channel stays the same {math.floor(1000 * found.consistency) / 10:g}% of the time",
        )
    breakdowns: dict[str, Mapping[Any, float]] = {"By element": found.by_element, "By output": found.by_output}
    for title, errors in breakdowns.items():
        if len(errors) > 1 and found.error:
            least, *_, most = (f"{errors[key]:.3g} for {_named(key)}" for key in sorted(errors, key=errors.__getitem__))
            yield title, f"from {least} to {most}"
    gaps, compared, name = lone_map(found)
    if gaps is not None and compared is not None and gaps.size > 1 and found.error:
        position = tuple(map(int, np.unravel_index(gaps.argmax(), gaps.shape)))
        where = f"position {position[0] if gaps.ndim == 1 else position} of {repr(name) if name else 'the output'}"
        typical = float(np.median(gaps[compared]))
        yield "Where", f"most at {where}, {gaps.max():.3g} on average; the median is {typical:.3g}"
    if (table := found.layer_table.made) is not None and (row := table.culprit) is not None:
        through = joined([FAULTS[fault] for fault in row.faults])
        yield "Culprit", f"{Origin(row.name, row.kind, row.settings)} adds {row.added:.3g}, through {through}"


def _named(key: Hashable) -> str:
    return f"a cut at {key}" if isinstance(key, int) else repr(key)


def label(row: MeasuredLayer) -> str:
    """The layer's name. One that has none, or only a number, is called by what it does."""
    if not row.name:
        return operator if (operator := row.settings.partition(",")[0]).isidentifier() else row.kind
    return f"{row.name} ({row.kind})" if row.name[0].isdigit() else row.name


def layer_rows(table: LayerTable) -> list[list[str]]:
    rows = [["layer", "kind", "error", "added", "through"]]
    for row in table.rows:
        kind = f"{row.kind} ({row.settings})" if row.settings else row.kind
        error = "-" if row.error is None else f"{row.error:.3g}"
        rows.append([row.name or "-", kind, error, f"{row.added:.3g}", ", ".join(row.faults)])
    return rows
