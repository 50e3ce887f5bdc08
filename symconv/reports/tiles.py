"""A tile plan as text, HTML and plain data."""

import math
from collections.abc import Mapping

from symconv import display
from symconv.arguments import shape_text
from symconv.reports.tables import html_table, text_table
from symconv.tiling.plan import TilePlan
from symconv.wording import joined


@display.as_text.register
def _text(plan: TilePlan) -> str:
    return f"{_headline(plan)}\n{text_table(_rows(plan))}"


@display.as_html.register
def _html(plan: TilePlan) -> str:
    return html_table(_rows(plan), caption=_headline(plan))


@display.as_data.register
def _data(plan: TilePlan) -> dict[str, object]:
    names = ("shape", "output_shape", "tile", "halo", "counts", "window")
    return {**{name: _plain(getattr(plan, name)) for name in names}, "tiles": [_plain(tile._asdict()) for tile in plan]}


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return [value.start, value.stop] if isinstance(value, slice) else value


def _shapes(shapes: tuple[int, ...] | Mapping[str, tuple[int, ...]]) -> str:
    if isinstance(shapes, Mapping):
        return joined([f"{shape_text(shape)} ({name})" for name, shape in shapes.items()])
    return shape_text(shapes)


def _headline(plan: TilePlan) -> str:
    count = math.prod(plan.counts)
    return (
        f"{count:,} tile{'s give' if count > 1 else ' gives'} the exact output for {_shapes(plan.shape)}, "
        f"which is {_shapes(plan.output_shape)}."
    )


def _rows(plan: TilePlan) -> list[tuple[str, str]]:
    return [
        ("Tiles", shape_text(plan.counts)),
        ("Core", f"{shape_text(plan.tile)} pixels"),
        ("Halo", f"{shape_text(plan.halo)} pixels on each side"),
        ("Largest read", f"{shape_text(plan.window)} pixels"),
    ]
