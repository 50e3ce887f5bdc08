"""A geometry's spoiled map, and the receptive field of one output."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from symconv import display
from symconv.arguments import shape_text
from symconv.errors import import_extra
from symconv.geometry.record import Geometry
from symconv.reports.geometry import unit_of
from symconv.reports.plots.canvas import BLUE, GREY, ORANGE, PALE, AnyAxes, Run, box, frame, panels, swatch

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SAMPLES = 2048  # along each side of a map too large to draw pixel by pixel


@display.plot.register(Geometry)
def _plot(geometry: Geometry, axes: AnyAxes, position: Sequence[int]) -> AnyAxes:
    window, drawn = geometry.field_of(position), panels(axes, 2, len(geometry.sides))
    _spoiled(drawn[0], geometry, position, marked=len(drawn) > 1)
    if len(drawn) > 1:
        _field(drawn[1], position, window, geometry)
    return drawn if axes is None else axes


def _plane(geometry: Geometry, position: Sequence[int]) -> np.ndarray:
    sides = geometry.sides
    if math.prod(sides) <= _SAMPLES**2:
        return np.atleast_2d(geometry.spoiled.reshape(sides)[tuple(position[:-2])])
    samples = [np.array(at) for at in position[:-2]]
    samples += [np.linspace(0, side - 1, min(side, _SAMPLES)).round() for side in sides[-2:]]
    rows = (
        np.searchsorted(np.ravel(runs), places, "right") % 2 == 1
        for runs, places in zip(geometry.spoiled_runs, samples, strict=True)
    )
    return np.atleast_2d(reduce(np.logical_or.outer, rows))


def _spoiled(ax: Axes, geometry: Geometry, position: Sequence[int], *, marked: bool) -> None:
    height, width = (1, *geometry.sides)[-2:]
    colours = import_extra("matplotlib.colors", "plot").ListedColormap([PALE, ORANGE])
    extent = (-0.5, width - 0.5, height - 0.5, -0.5)
    ax.imshow(_plane(geometry, position), cmap=colours, vmin=0, vmax=1, extent=extent, interpolation="nearest")
    handles = [swatch(ORANGE, "spoiled"), swatch(PALE, "clean")]
    if marked:
        handles += ax.plot(*(0, *position)[:-3:-1], "o", color=BLUE, label=f"output {_text(position)}")
    plane = f", plane {_text(position[:-2])}" if len(position) > 2 else ""
    runs = [(0, side) for side in geometry.sides]
    title = "Outputs whose measured reach passes an edge" if geometry.measured else "Outputs that rely on the boundary"
    frame(ax, runs, title + plane, f"output {unit_of(geometry)}", handles)


def _field(ax: Axes, position: Sequence[int], window: Sequence[Run], geometry: Geometry) -> None:
    sides, unit = geometry.input_sides, unit_of(geometry)
    label, bound = (
        ("measured reach (a lower bound)", "at least") if geometry.measured else ("receptive field", "within")
    )
    image: list[Run] = [(0, side) for side in sides]
    handles = [box(ax, image, facecolor=PALE, edgecolor=GREY, label="input")]
    spans = "nothing"
    if all(start < stop for start, stop in window):
        handles.append(box(ax, window, facecolor=(BLUE, 0.35), edgecolor=BLUE, label=label))
        spans = f"{bound} {shape_text(stop - start for start, stop in window)} {unit}s"
        image = [(min(0, start), max(side, stop)) for side, (start, stop) in zip(sides, window, strict=True)]
    frame(ax, image, f"Output {_text(position)} reads {spans}", f"input {unit}", handles)


def _text(position: Sequence[int]) -> str:
    return str(position[0]) if len(position) == 1 else str(tuple(position))
