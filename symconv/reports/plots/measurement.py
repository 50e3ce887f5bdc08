"""A measurement: the error by element, the map, and the layers that add most."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from symconv import display
from symconv.arguments import one_of
from symconv.claims.symmetries import Rot90, Rotate, Translation
from symconv.errors import SymconvError, import_extra
from symconv.measuring.record import LayerFault, Measurement
from symconv.reports.measurement import label, shown_map
from symconv.reports.plots.canvas import BLUE, GREY, ORANGE, PALE, AnyAxes, swatch

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LAYERS = 12
_LONGEST_LABEL = 32
_COLOURS = {LayerFault.ALIASING: BLUE, LayerFault.PADDING: ORANGE, LayerFault.KERNEL: "#009e73"}
_OTHER_COLOURS = ("#cc79a7", GREY, "#56b4e9", "#d55e00")


@display.plot.register(Measurement)
def _plot(found: Measurement, axes: AnyAxes, show: str | Sequence[str] | None) -> AnyAxes:
    pyplot = import_extra("matplotlib.pyplot", "plot")
    drawers = {"elements": _elements, "map": _map, "layers": _layers}
    if show is None:
        names = worth_showing(found) or ["elements"]
        names = names if axes is None else names[: np.array(axes, object).size]
    else:
        names = [one_of(name, "show", drawers) for name in ([show] if isinstance(show, str) else show)]
    if axes is None and names:
        drawn = np.ravel(pyplot.subplots(1, len(names), figsize=(4.8 * len(names), 3.9), layout="constrained")[1])
    else:
        drawn = np.ravel(np.array(axes, object))
    if len(drawn) != len(names) or not all(isinstance(ax, pyplot.Axes) for ax in drawn):
        raise SymconvError(f"axes={axes!r} is not allowed; give Matplotlib axes for each of {names}, or none.")
    for name, ax in zip(names, drawn, strict=True):
        drawers[name](ax, found)
    return drawn if axes is None else axes


def worth_showing(found: Measurement) -> list[str]:
    """The pictures in which there is something to see."""
    shown = shown_map(found)
    has = {
        "elements": len(found.by_element) > 1,
        "map": shown is not None and shown.gaps.size > 1,
        "layers": any(row.added for row in found.layers),
    }
    return [name for name in has if has[name]]


def _elements(ax: Axes, found: Measurement) -> None:
    errors = found.by_element
    shifts = {key: error for key, error in errors.items() if isinstance(key, Translation)}
    cuts = [(key, error) for key, error in errors.items() if isinstance(key, int)]
    if len(shifts) == len(errors) > 1 and _by_shift(ax, shifts):
        return
    if all(isinstance(key, Rotate | Rot90) for key in errors) and any(isinstance(key, Rotate) for key in errors):
        _curve(ax, {_angle(key): error for key, error in errors.items()}, "measured")
        control = {_angle(key): found.interpolation_by_element.get(key, 0) for key in errors}
        _curve(ax, control, "interpolation alone", color=ORANGE, linestyle="--")
        ax.set(title="Error by angle", xlabel="degrees")
        ax.locator_params("x", steps=[1.5, 3, 4.5, 9])
        ax.legend(frameon=False)
    elif len(cuts) == len(errors):
        _curve(ax, dict(cuts))
        ax.set(title="Error by the place of the cut", xlabel="first input that is silenced")
    else:
        _bars(ax, list(map(repr, errors)), list(errors.values()), BLUE)
        ax.set(title="Error by element", xlabel="relative error")
        return
    ax.set_ylim(bottom=0)


def _angle(key: Hashable) -> float:
    assert isinstance(key, Rotate | Rot90)
    return key.angle if isinstance(key, Rotate) else 90 * key.k


def _curve(ax: Axes, errors: Mapping[float, float], name: str | None = None, **style: object) -> None:
    ax.plot(*zip(*sorted(errors.items()), strict=True), **{"color": BLUE, "marker": ".", "label": name} | style)
    ax.set(ylabel="relative error")
    ax.spines[["top", "right"]].set_visible(False)


def _by_shift(ax: Axes, errors: Mapping[Translation, float]) -> bool:
    """A curve for shifts along one axis, and an image for two. Tells whether they are such."""
    if len({(key.noun, key.axes, key.rank) for key in errors}) > 1:
        return False
    noun, offsets = next(iter(errors)).noun, np.array([key.offsets for key in errors])
    offsets = offsets[:, offsets.any(0)]
    if offsets.shape[1] == 1:
        _curve(ax, dict(zip(offsets[:, 0].tolist(), errors.values(), strict=True)))
        ax.set(xlabel=f"{noun} in pixels", ylim=(0, None))
    elif offsets.shape[1] == 2 and np.prod(np.ptp(offsets, 0) + 1) <= 2 * len(errors):
        least, most = offsets.min(0), offsets.max(0)
        image = np.full(most - least + 1, np.nan)
        image[tuple((offsets - least).T)] = list(errors.values())
        _image(ax, image, "relative error", extent=(least[1] - 0.5, most[1] + 0.5, most[0] + 0.5, least[0] - 0.5))
        ax.set(xlabel=f"{noun} along the last axis", ylabel=f"{noun} along the one before")
    else:
        return False
    ax.set(title=f"Error by {noun}")
    ax.xaxis.get_major_locator().set_params(integer=True)
    return True


def _image(ax: Axes, values: np.ndarray, meaning: str, **style: object) -> None:
    """With grey for NaN."""
    colours = import_extra("matplotlib", "plot").colormaps["magma"].with_extremes(bad=PALE)
    aspect = "equal" if 1 / 8 <= len(values) / values.shape[1] <= 8 else "auto"
    shown = ax.imshow(values, cmap=colours, vmin=0, vmax=np.nanmax(values) or 1, aspect=aspect, **style)
    ax.figure.colorbar(shown, ax=ax, label=meaning, shrink=0.85)
    ax.locator_params(integer=True, nbins=6)


def _map(ax: Axes, found: Measurement) -> None:
    shown = shown_map(found)
    if shown is None or not shown.gaps.ndim:
        why = "the frames differ in size; give one as shape=" if shown is None else "the output has no positions"
        raise SymconvError(f"there is no map to show, since {why}.")
    gaps, compared, title = shown.gaps, shown.compared, f"Where {shown.output} is off"
    if gaps.ndim == 1:
        ax.plot(np.where(compared, gaps, np.nan), color=BLUE)
        ax.set(xlabel="output sample", ylabel="root mean square gap", ylim=(0, None))
        ax.spines[["top", "right"]].set_visible(False)
    else:
        others = tuple(range(gaps.ndim - 2))
        with np.errstate(invalid="ignore"):
            _image(ax, np.sqrt(np.square(gaps).sum(others) / compared.sum(others)), "root mean square gap")
        title += ", over all slices" if others else ""
        ax.set(xlabel="output pixel" if compared.any(others).all() else "output pixel (grey: not compared)")
    ax.set_title(title, parse_math=False)


def _layers(ax: Axes, found: Measurement) -> None:
    if not found.layers:
        raise SymconvError(f"there are no layers to show. {found.layer_table().note}")
    faulty = [row for row in found.layers if row.added]
    rows = sorted(faulty, key=lambda row: -row.added)[:_MOST_LAYERS]
    faults = list(dict.fromkeys(row.faults[0] for row in rows))
    others = [fault for fault in faults if fault not in _COLOURS]
    colours = _COLOURS | {fault: _OTHER_COLOURS[number % len(_OTHER_COLOURS)] for number, fault in enumerate(others)}
    _bars(ax, list(map(label, rows)), [row.added for row in rows], [colours[row.faults[0]] for row in rows])
    title = (
        "Layers that add most" if len(rows) < len(faulty) else "Layers that add error" if rows else "No layer adds any"
    )
    ax.set(title=title, xlabel="relative error that it adds")
    if faults:
        ax.legend(handles=[swatch(colours[fault], fault) for fault in faults], frameon=False, loc="lower right")


def _bars(ax: Axes, names: Sequence[str], values: Sequence[float], colours: object) -> None:
    """From the top down. Names stay text, also with a dollar sign."""
    ax.barh(range(len(names)), np.nan_to_num(values, posinf=0), color=colours)
    short = [name if len(name) <= _LONGEST_LABEL else f"...{name[3 - _LONGEST_LABEL :]}" for name in names]
    ax.set_yticks(range(len(names)), short, parse_math=False)
    ax.set_ylim(max(len(names), 5) - 0.4, -0.6)
    ax.spines[["top", "right"]].set_visible(False)
