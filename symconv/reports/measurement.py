"""A measurement as text, HTML and plain data."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from html import escape
from typing import NamedTuple

import numpy as np

from symconv import display
from symconv.arguments import shape_text
from symconv.claims.symmetries import Translation
from symconv.graph.nodes import Origin
from symconv.measuring.record import LayerFault, LayerTable, MeasuredLayer, Measurement
from symconv.reports.data import fields, plain
from symconv.reports.tables import folded, html_table, text_table
from symconv.wording import joined, plural

#: What follows "through" in a sentence.
FAULTS = {
    LayerFault.KERNEL: "kernels that lack the symmetry",
    LayerFault.ALIASING: "aliasing at its stride",
    LayerFault.RESIZING: "resampling",
    LayerFault.POSITION: "values that vary with the position",
    LayerFault.GLOBAL: "reading the whole frame",
    LayerFault.CHANNELS: "channels that do not change places as they should",
    LayerFault.PADDING: "the padding that it reads",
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
    return f"{text_table(_layer_rows(table))}\n{table.note}".rstrip() if table.rows else table.note


@display.as_html.register
def _html(found: Measurement) -> str:
    page, table = html_table([*summary(found)], caption=headline(found)), found.layer_table.made
    return page + folded("Layer by layer", layers_html(table)) if table is not None and table.rows else page


@display.as_data.register
def _data(found: Measurement) -> dict[str, object]:
    names = ("images", "shape", "error", "worst", "consistency", "by_element", "by_output", "interpolation_error")
    table = found.layer_table.made
    return {
        "claims": list(map(repr, found.claims)),
        **fields(found, *names, "interpolation_by_element", "map", "compared"),
        "layers": None if table is None else [plain(row._asdict()) for row in table.rows],
        "culprit": None if table is None else found.culprit,
        "layers_note": None if table is None else table.note,
    }


def share(error: float) -> str:
    """An error as people say it: 3.2%, or 1e-07 where that is no more than rounding."""
    return f"{float(f'{100 * error:.2g}'):g}%" if 1e-4 <= error < math.inf else f"{error:.1g}"


def headline(found: Measurement) -> str:
    words = [claim.describe() for claim in found.claims]
    claims = joined(words) if len(words) <= 2 else f"{words[0]}, and {len(words) - 1} more claims"
    shown = shown_map(found)
    noun = "signal" if shown and shown.gaps.ndim == 1 else "image"
    frame = "" if found.shape is None else f" in a frame of {shape_text(found.shape)}"
    images = f"{found.images:,} {plural(noun, found.images)}"
    return f"Off by {share(found.error)} from being {claims}, on {images}{frame}."


class GapMap(NamedTuple):
    """The ``gaps`` of one output, where they were ``compared``, and what a sentence calls that ``output``."""

    gaps: np.ndarray
    compared: np.ndarray
    output: str


def shown_map(found: Measurement) -> GapMap | None:
    """Of several outputs, that of the one with positions that is furthest off. Frames of several sizes leave none."""
    if isinstance(found.map, np.ndarray) and isinstance(found.compared, np.ndarray):
        return GapMap(found.map, found.compared, "the output")
    if not (isinstance(found.map, Mapping) and isinstance(found.compared, Mapping)):
        return None
    maps = {
        name: GapMap(gaps, compared, repr(name))
        for name, gaps in found.map.items()
        if gaps is not None and (compared := found.compared[name]) is not None
    }
    return maps[max(maps, key=lambda name: (maps[name].gaps.ndim > 0, found.by_output[name]))] if maps else None


def summary(found: Measurement) -> Iterator[tuple[str, str]]:
    yield "Error", f"{found.error:.3g} of the expected output's norm"
    if found.interpolation_error is not None:
        yield "Interpolation", f"{found.interpolation_error:.3g} for a turn and the turn back, which is not the model's"
    yield "Largest gap", f"{found.worst:.3g}"
    if found.consistency is not None:
        percent = math.floor(1000 * found.consistency) / 10  # rounded down, so that 100% means every time
        yield "Consistency", f"the largest channel stays the same {percent:g}% of the time"
    if len(found.by_element) > 1 and found.error:
        *_, last = found.by_element
        # The last shift shows which period the model was taken to have.
        count = f"{len(found.by_element):,}, up to {last!r}: " if isinstance(last, Translation) else ""
        yield "By element", count + _extremes([*found.by_element.items()])
    if len(found.by_output) > 1 and found.error:
        yield "By output", _extremes([*found.by_output.items()])
    if (shown := shown_map(found)) and shown.gaps.size > 1 and found.error:
        gaps, compared, output = shown
        position = tuple(map(int, np.unravel_index(gaps.argmax(), gaps.shape)))
        where = f"position {position[0] if gaps.ndim == 1 else position} of {output}"
        yield "Where", f"most at {where}, {gaps.max():.3g} on average; the median is {np.median(gaps[compared]):.3g}"
    if (table := found.layer_table.made) is not None and (row := table.culprit) is not None:
        through = joined([FAULTS[fault] for fault in row.faults])
        yield "Culprit", f"{Origin(row.name, row.kind, row.settings)} adds {row.added:.3g}, through {through}"


def _extremes(errors: Sequence[tuple[Hashable, float]]) -> str:
    least, *_, most = (f"{error:.3g} for {_named(key)}" for key, error in sorted(errors, key=lambda pair: pair[1]))
    return f"from {least} to {most}"


def _named(key: Hashable) -> str:
    return f"a cut at {key}" if isinstance(key, int) else repr(key)


def label(row: MeasuredLayer) -> str:
    """The layer's name. One that has none, or only a number, is called by what it does."""
    if not row.name:
        return operator if (operator := row.settings.partition(",")[0]).isidentifier() else row.kind
    return f"{row.name} ({row.kind})" if row.name[0].isdigit() else row.name


def layers_html(table: LayerTable) -> str:
    """The table of layers, and its note."""
    return html_table(_layer_rows(table), header=True) + (f"<p>{escape(table.note)}</p>" if table.note else "")


def _layer_rows(table: LayerTable) -> list[list[str]]:
    rows = [["layer", "kind", "error", "added", "through"]]
    for row in table.rows:
        kind = f"{row.kind} ({row.settings})" if row.settings else row.kind
        error = "-" if row.error is None else f"{row.error:.3g}"
        rows.append([row.name or "-", kind, error, f"{row.added:.3g}", ", ".join(row.faults)])
    return rows
