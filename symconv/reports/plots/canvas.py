"""What the pictures of a grid share: their axes, and boxes of pixels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from symconv.errors import SymconvError, import_extra

BLUE, ORANGE, PALE, GREY = "#0072b2", "#e69f00", "#e8eef2", "#555555"

Run = tuple[float, float]


def panels(axes: Any, count: int, ndim: int) -> np.ndarray:
    """The user's ``axes`` as a flat array, or ``count`` new ones for a grid of ``ndim`` axes."""
    pyplot = import_extra("matplotlib.pyplot", "plot")
    if axes is None:
        layout, size = ((count, 1), (8, 1.9 * count)) if ndim == 1 else ((1, count), (4.8 * count, 5.6))
        axes = pyplot.subplots(*layout, figsize=size, layout="compressed")[1]
    found = np.ravel(axes)
    if not 1 <= len(found) <= count or not all(isinstance(ax, pyplot.Axes) for ax in found):
        raise SymconvError(f"axes={axes!r} is not allowed; give up to {count} Matplotlib axes, or none for new ones.")
    return found


def box(ax: Any, runs: Sequence[Run], **style: Any) -> Any:
    """Draw the pixels within the half-open ``runs`` of the last two axes."""
    (top, bottom), (left, right) = [(0, 1), *runs][-2:]
    rectangle = import_extra("matplotlib.patches", "plot").Rectangle
    return ax.add_patch(rectangle((left - 0.5, top - 0.5), right - left, bottom - top, **style))


def frame(ax: Any, runs: Sequence[Run], title: str, unit: str, handles: Sequence[Any]) -> None:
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
