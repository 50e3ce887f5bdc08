"""A tile plan as text, HTML and plain data."""

import math
from collections.abc import Mapping

from symconv import display
from symconv.arguments import shape_text
from symconv.reports.data import fields, plain
from symconv.reports.tables import register_summary
from symconv.tiling.one_call import OneCall
from symconv.tiling.plan import TilePlan
from symconv.tiling.sweeps.sweep import Sweep
from symconv.tiling.tiles import Tiles
from symconv.wording import bytes_text, joined, listed


@display.as_data.register
def _data(plan: TilePlan) -> dict[str, object]:
    names = ("shape", "output_shape", "tile", "halo", "counts", "window", "passes", "scratch", "overhead")
    return {**fields(plan, *names), "tiles": [plain(tile._asdict()) for tile in plan]}


def _shapes(shapes: tuple[int, ...] | Mapping[str, tuple[int, ...]]) -> str:
    if isinstance(shapes, Mapping):
        return joined([f"{shape_text(shape)} ({name})" for name, shape in shapes.items()])
    return shape_text(shapes)


def _headline(plan: TilePlan) -> str:
    if isinstance(plan.method, Sweep):
        subject = "One sweep gives" if plan.passes == 1 else f"A sweep in {plan.passes} passes gives"
    elif isinstance(plan.method, OneCall):
        subject = "One call gives"
    else:
        subject = "1 tile gives" if plan.method.count == 1 else f"{plan.method.count:,} tiles give"
    return f"{subject} the exact output for {_shapes(plan.shape)}, which is {_shapes(plan.output_shape)}."


def _rows(plan: TilePlan) -> list[tuple[str, str]]:
    rows = _tile_rows(plan.method) if isinstance(plan.method, Tiles) else _budget_rows(plan.method)
    return [*rows, ("Overhead", f"{plan.overhead:.2f} times the arithmetic of one whole call")]


def _tile_rows(tiles: Tiles) -> list[tuple[str, str]]:
    unit = "samples" if len(tiles.cuts) == 1 else "pixels"
    return [
        ("Tiles", shape_text(cut.count for cut in tiles.cuts)),
        ("Core", f"{shape_text(cut.tile for cut in tiles.cuts)} {unit}"),
        ("Halo", f"{shape_text(tiles.halo)} {unit} on each side"),
        ("Largest read", f"{shape_text(cut.window for cut in tiles.cuts)} {unit}"),
    ]


def _direction(sweep: Sweep) -> str:
    blocks = max(math.prod(route.counts) for route in sweep.schedule.routes)
    side_by_side = f", in up to {blocks:,} blocks side by side" if blocks > 1 else ""
    return f"along axis {sweep.axis}{side_by_side}"


def _budget_rows(method: Sweep | OneCall) -> list[tuple[str, str]]:
    rows = [("Direction", _direction(method))] if isinstance(method, Sweep) else []
    rows += [
        ("Memory", f"at most {bytes_text(method.request.memory)}"),
        ("Scratch", bytes_text(method.scratch) if method.scratch else "none"),
    ]
    if layers := list(dict.fromkeys(origin.name for origin in method.gathering_layers)):
        note = "a network that was trained on patches saw others"
        rows.append(("Statistics", f"the whole image's, in {listed(layers)}; {note}"))
    return rows


register_summary(TilePlan, _headline, _rows)
