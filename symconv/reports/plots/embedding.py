"""Plots inside a page. Each panel is a picture of its own, so that a narrow screen can stack them."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Callable
from html import escape
from io import BytesIO
from typing import TYPE_CHECKING

from symconv.counterexamples.budget import error_text
from symconv.errors import SymconvError, import_extra
from symconv.silence import silenced

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DOTS_PER_INCH = 160


def missing_extra() -> str | None:
    """What to install for pictures, if anything."""
    try:
        import_extra("matplotlib.figure", "plot")
    except SymconvError as error:
        return str(error)
    return None


def pictures(plot: Callable[[list[Axes]], object], count: int, inches: tuple[float, float], css_class: str) -> str:
    """The HTML of what ``plot`` draws on so many axes. A plot that fails leaves a note, and not a broken page."""
    if missing_extra():
        return ""
    figures = [import_extra("matplotlib.figure", "plot").Figure(inches, layout="constrained") for _ in range(count)]
    try:
        with silenced():
            plot(axes := [figure.subplots() for figure in figures])
            images = [_image(ax) for ax in axes if ax.get_title()]
    except Exception as error:
        return f'<p class="note">{escape(f"The picture could not be drawn: {error_text(error)}.")}</p>'
    return f'<div class="pictures {css_class}">{"".join(images)}</div>'


def _image(ax: Axes) -> str:
    ax.figure.savefig(png := BytesIO(), format="png", dpi=_DOTS_PER_INCH)
    description = escape(ax.get_title().replace("$", ""))
    return f'<img alt="{description}" src="data:image/png;base64,{b64encode(png.getvalue()).decode()}">'
