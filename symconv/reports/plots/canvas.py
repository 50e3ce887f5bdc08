"""What the pictures of a grid share: their axes, and boxes of pixels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from symconv.errors import SymconvError, import_extra

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.patches import Rectangle

BLUE, ORANGE, PALE, GREY = "#0072b2", "#e69f00", "#e8eef2", "#555555"

Run = tuple[float, float]
#: The user's ``axes=``: one, several, or None for new ones.
AnyAxes: TypeAlias = "Axes | Sequence[Axes] | np.ndarray | None"


def panels(axes: AnyAxes, count: int, ndim: int) -> np.ndarray:
    """The user's ``axes`` as a flat array, or ``count`` new ones for a grid of ``ndim`` axes."""
    pyplot = import_extra("matplotlib.pyplot", "plot")
    if axes is None:
        layout, size = ((count, 1), (8, 1.9 * count)) if ndim == 1 else ((1, count), (4.8 * count, 5.6))
        axes = pyplot.subplots(*layout, figsize=size, layout="compressed")[1]
    found = np.ravel(np.array(axes, object))
    if not 1 <= len(found) <= count or not all(isinstance(ax, pyplot.Axes) for ax in found):
        raise SymconvError(f"axes={axes!r} is not allowed; give up to {count} Matplotlib axes, or none for new ones.")
    return found


def swatch(colour: str, label: str) -> Artist:
    """An entry for a legend."""
    return import_extra("matplotlib.patches", "plot").Patch(color=colour, label=label)


def box(ax: Axes, runs: Sequence[Run], **style: object) -> Rectangle:
    """Draw the pixels within the half-open ``runs`` of the last two axes."""
    (top, bottom), (left, right) = [(0, 1), *runs][-2:]
    rectangle = import_extra("matplotlib.patches", "plot").Rectangle
    return ax.add_patch(rectangle((left - 0.5, top - 0.5), right - left, bottom - top, **style))


def frame(ax: Axes, runs: Sequence[Run], title: str, unit: str, handles: Sequence[Artist]) -> None:
    """Show the pixels within ``runs`` as an image is shown, with the legend below."""
    (top, bottom), (left, right) = [(0, 1), *runs][-2:]
    ax.set(xlim=(left - 0.5, right - 0.5), ylim=(bottom - 0.5, top - 0.5), title=title, xlabel=unit)
    ax.set_aspect("equal" if len(runs) > 1 and 1 / 8 <= (bottom - top) / (right - left) <= 8 else "auto")
    ax.locator_params(integer=True, nbins=6)
    if len(runs) == 1:
        ax.set_yticks([])
    below = import_extra("matplotlib.transforms", "plot").offset_copy(ax.transAxes, ax.figure, y=-32, units="points")
    ax.legend(
        handles=handles, loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=below, ncols=3, frameon=False
    )
