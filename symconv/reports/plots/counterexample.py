"""A counterexample as a row of pictures."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from symconv import display
from symconv.counterexamples.witness.counterexample import Counterexample, WitnessKind
from symconv.errors import import_extra
from symconv.reports.plots.canvas import BLUE, GREY, ORANGE, AnyAxes, box, panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LABELLED_SIDE = 6  # up to here, each pixel shows its number
_RINGED_SIDE = 32  # from here on, a lone pixel gets a ring
_FEW = 32  # pixels that get a ring each

#: What the panels call the moved input, if there is one, and the two outputs.
_TITLES = {
    WitnessKind.ASYMMETRY: ("moved {} $gx$", "output $f(x)$", "output $f(gx)$"),
    WitnessKind.LEAK: ("{} changed later $x'$", "output $f(x)$", "output $f(x')$"),
    WitnessKind.DISAGREEMENT: (None, "the other model's output", "output $f(x)$"),
}


class _Panel(NamedTuple):
    """An array with these ``spatial`` axes, the index that is ``marked`` in it, and the ``limit`` of its colours."""

    title: str
    array: np.ndarray
    spatial: tuple[int, ...]
    marked: tuple[int, ...] | None
    limit: float


@display.plot.register(Counterexample)
def plot_counterexample(found: Counterexample, axes: AnyAxes = None) -> np.ndarray:
    """Draw the input, the moved input, both outputs and the difference, on as many ``axes`` as are given.

    Of several channels or slices, it shows those in which the witness lies.
    """
    first, shown = found.inputs()[0], list(_panels_of(found))
    sides = [first.image.shape[axis] for axis in first.spatial[-2:]]
    count = len(shown) if found.position is not None else len(shown) + 1  # the last one then tells the two shapes
    is_line = len(sides) == 1 or _is_long_row(sides)
    drawn = panels(axes, count, 1 if is_line else 2)
    if axes is None:
        drawn[0].figure.set_size_inches((7, 1.6 * count) if is_line else (2.4 * count, 3))
        drawn[0].figure.suptitle(f"A counterexample {'under' if found.symmetry else 'to'} {found.subject}")
    for ax, panel in zip(drawn, shown, strict=False):
        _draw(ax, panel)
    for ax in drawn[len(shown) :]:
        ax.set_axis_off()
        shapes = f"the shape is {found.actual},\nnot {found.expected}"
        ax.text(0.5, 0.5, shapes, ha="center", va="center", transform=ax.transAxes)
    return drawn


def _panels_of(found: Counterexample) -> Iterator[_Panel]:
    moved_title, output_title, moved_output_title = _TITLES[found.kind]
    for name, image, moved, spatial in found.inputs():
        label, limit = name.replace("$", r"\$") or "input", _limit(image, moved)
        yield _Panel(f"{label} $x$", image, spatial, None, limit)
        if moved_title:
            yield _Panel(moved_title.format(label), moved, spatial, None, limit)
    actual, expected, limit = found.moved_output, found.expected_output, _limit(found.output, found.moved_output)
    yield _Panel(
        output_title, found.output, found.output_spatial, found.sources[0][1] if found.sources else None, limit
    )
    yield _Panel(moved_output_title, actual, found.output_spatial, found.position, limit)
    if found.position is not None:
        with np.errstate(all="ignore"):
            gap = _numbers(actual) - _numbers(expected)
        same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
        gap = np.ma.masked_where(~found.compared, np.where(same, 0, gap))
        yield _Panel("difference", gap, found.output_spatial, found.position, _limit(gap))


def _is_long_row(sides: list[int]) -> bool:
    """Whether a plane is one long row or column, which reads best as a line."""
    return len(sides) == 2 and min(sides) == 1 and max(sides) > 2 * _LABELLED_SIDE


def _numbers(array: np.ndarray) -> np.ndarray:
    return array.astype(np.result_type(array, float))


def _limit(*arrays: np.ndarray) -> float:
    return max(float(np.ma.masked_invalid(np.abs(_numbers(array))).filled(0).max(initial=0)) for array in arrays) or 1.0


def _draw(ax: Axes, panel: _Panel) -> None:
    title, array, spatial, marked, limit = panel
    if array.dtype.kind == "c":
        array, title = np.abs(array), f"{title}, modulus"
    values = np.ma.asarray(array).astype(float).reshape(array.shape or (1,))
    if not values.size:
        ax.set(title=f"{title}: empty", xticks=[], yticks=[])
        return
    through = marked or np.unravel_index(np.nan_to_num(np.abs(values).filled(0)).argmax(), values.shape)
    shown = spatial[-2:] or (int(np.argmax(values.shape)),)
    if _is_long_row([values.shape[axis] for axis in shown]):
        shown = (max(shown, key=values.shape.__getitem__),)
    index = tuple(slice(None) if axis in shown else int(at) for axis, at in enumerate(through))
    if values[index].size < values.size:
        title += f" at [{', '.join(':' if isinstance(at, slice) else str(at) for at in index)}]"
    ax.set_title(title, fontsize="medium")
    part = np.ma.asarray(values[index])
    place = None if marked is None else [int(through[axis]) for axis in shown]
    (_draw_line if len(shown) == 1 else _draw_image)(ax, part, place, limit)
    ax.locator_params(integer=True, min_n_ticks=1, nbins=5, axis="x" if len(shown) == 1 else "both")


def _draw_line(ax: Axes, values: np.ndarray, place: list[int] | None, limit: float) -> None:
    ax.axhline(0, color=GREY, linewidth=0.5)
    ax.vlines(np.arange(len(values)), 0, values, color=BLUE)
    if len(values) <= 4 * _RINGED_SIDE:
        ax.plot(values, "o", color=BLUE, markersize=4)
    if place is not None:
        ax.axvspan(place[0] - 0.5, place[0] + 0.5, color=ORANGE, alpha=0.4, zorder=0)
    ax.set(xlim=(-0.5, len(values) - 0.5), ylim=(-1.1 * limit, 1.1 * limit))


def _draw_image(ax: Axes, values: np.ma.MaskedArray, place: list[int] | None, limit: float) -> None:
    colours = import_extra("matplotlib", "plot").colormaps["RdBu"].with_extremes(bad="0.8")
    aspect = "equal" if max(values.shape) <= 8 * min(values.shape) else "auto"
    picture = ax.imshow(values, cmap=colours, vmin=-limit, vmax=limit, aspect=aspect, interpolation="nearest")
    if max(values.shape) <= _LABELLED_SIDE:
        for (row, column), value in np.ma.ndenumerate(values):
            colour = "white" if limit / 2 < abs(value) < np.inf else "black"
            ax.text(column, row, f"{value:.3g}", ha="center", va="center", fontsize="small", color=colour)
    else:
        ax.figure.colorbar(picture, cax=ax.inset_axes((1.03, 0, 0.04, 1))).ax.tick_params(labelsize="x-small")
    if max(values.shape) >= _RINGED_SIDE:
        lone = np.argwhere(values.filled(0))
        rings = [place] if place is not None else lone if len(lone) <= _FEW else []
        for row, column in rings:
            ax.plot(column, row, "o", color=ORANGE, markersize=14, fillstyle="none", clip_on=False)
    elif place is not None:
        pixel = [(at, at + 1) for at in place]
        box(ax, pixel, edgecolor=ORANGE, facecolor="none", linewidth=2.5, clip_on=False, zorder=3)
