"""A tile plan: the cores, and what one tile reads."""

from __future__ import annotations

from typing import TYPE_CHECKING

from symconv import display
from symconv.arguments import shape_text
from symconv.reports.plots.canvas import BLUE, GREY, ORANGE, PALE, AnyAxes, box, frame, panels
from symconv.tiling.plan import TilePlan

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CORES = 32  # along each axis; of a larger plan, the first corner is drawn


@display.plot.register(TilePlan)
def plot_tiles(plan: TilePlan, axes: AnyAxes) -> Axes:
    (ax,) = panels(axes, 1, len(plan.cuts))
    cuts = plan.cuts[-2:]
    shown = [min(cut.count, _MOST_CORES) for cut in cuts]
    view = [(0, cut.part(count - 1).core.stop) for cut, count in zip(cuts, shown, strict=True)]
    box(ax, view, facecolor=PALE)
    for draw, cut, count in zip((ax.axvline, ax.axhline), cuts[::-1], shown[::-1], strict=False):
        for number in range(1, count):
            draw(cut.part(number).core.start - 0.5, color=GREY, linewidth=0.7)
    middle = [cut.part((count - 1) // 2) for cut, count in zip(cuts, shown, strict=True)]
    read = [(part.read.start, part.read.stop) for part in middle]
    core = [(part.core.start, part.core.stop) for part in middle]
    handles = [
        box(ax, read, facecolor=(ORANGE, 0.6), edgecolor=ORANGE, label="what it reads"),
        box(ax, core, facecolor=BLUE, label="one tile's core"),
    ]
    corner = "\n(the first corner)" if shown != [cut.count for cut in cuts] else ""
    title = f"{shape_text(plan.counts)} tiles of {shape_text(plan.tile)}, halo {shape_text(plan.halo)}{corner}"
    frame(ax, view, title, "input pixel", handles[::-1])
    return ax
