"""Which way to read a file's array, so that the model accepts it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from symconv.arguments import shape_text
from symconv.errors import SymconvError
from symconv.frontends.model import Model, Shape
from symconv.frontends.recognition import open_model
from symconv.frontends.usage import Usage
from symconv.graph.nodes import Layout
from symconv.layers.base import Layer
from symconv.tiling.graphs import require_accepted, traced

_POSITIONS = "tzyx"
_MOST_EXPLAINED = 3  # readings of an array that the model rejects
#: The layouts in which models take their input, the likeliest first, with all positions as one letter.
_OF_NETWORKS, _OF_LAYERS = ("ncs", "nsc", "cs", "s", "ns", "sc"), ("s", "cs")

#: For each axis of the model's array, that of the file's; ``None`` for one of size 1 that the file lacks.
Order = tuple[int | None, ...]


class InputFit(NamedTuple):
    """A file's array in ``layout`` goes into ``model`` with its axes in ``order``: as ``shape``, in ``taken``."""

    model: Model
    layout: str
    taken: str
    order: Order
    shape: Shape


def parsed(text: str, shape: Shape) -> str:
    """The layout that the user's letters stand for."""
    layout = "".join("s" if letter in _POSITIONS else letter for letter in text.strip().lower())
    is_valid = set(layout) <= set("ncs") and "s" in layout and max(map(layout.count, "nc")) <= 1
    if not is_valid or len(layout) != len(shape):
        raise SymconvError(
            f"--layout {text} will not do for an array of {shape_text(shape)}. Give a letter for each of its axes, as "
            "in yxc: n for a batch, c for channels, and t, z, y or x for positions."
        )
    return layout


def spelled(layout: str) -> str:
    """The inverse of :func:`parsed`."""
    count = layout.count("s")
    letters = iter("t" if count == 1 else _POSITIONS.rjust(count, "s")[-count:])
    return "".join(next(letters) if letter == "s" else letter for letter in layout)


def fitted(source: object, usage: Usage, shape: Shape, stated: str | None) -> InputFit:
    """The one way in which the model ``source`` takes an array of ``shape``, whose layout may be ``stated``."""
    fits: dict[object, InputFit] = {}
    likeliest = []
    for layout in [stated] if stated else readings(len(shape)):
        for number, (taken, order) in enumerate(arrangements(source, shape, layout)):
            own = tuple(1 if axis is None else shape[axis] for axis in order)
            if number == 0:
                likeliest.append((layout, own))
            if (model := _accepting(source, usage, own, taken)) is not None:
                source = model
                # Readings that differ only in where an axis of size 1 lies give the model the same array.
                same = own, tuple(axis for axis, size in zip(order, own, strict=True) if size > 1)
                fits.setdefault(same, InputFit(model, layout, taken, order, own))
                break
    if len(fits) > 1:
        options = " or ".join(f"--layout {spelled(fit.layout)}" for fit in fits.values())
        raise SymconvError(f"the model takes an array of {shape_text(shape)} in several ways; give {options}.")
    if not fits:
        raise _refusal(source, usage, shape, likeliest[:_MOST_EXPLAINED])
    return next(iter(fits.values()))


def readings(rank: int) -> list[str]:
    """A batch without channels is never guessed: any image could be taken for a batch of its rows."""
    return [
        form.replace("s", "s" * count)
        for form in ("s", "cs", "sc", "ncs", "nsc")
        if (count := rank + 1 - len(form)) > 0
    ]


def arrangements(source: object, shape: Shape, layout: str) -> Iterator[tuple[str, Order]]:
    """The layouts in which a model may take an array of ``shape`` and ``layout``, each with the order of its axes."""
    positions = [axis for axis, letter in enumerate(layout) if letter == "s"]
    is_layer = isinstance(source.source if isinstance(source, Model) else source, Layer)
    for form in _OF_LAYERS if is_layer else _OF_NETWORKS:
        if all(letter in form or size == 1 for letter, size in zip(layout, shape, strict=True)):
            axes: dict[str, list[int | None]] = {
                letter: [layout.index(letter) if letter in layout else None] for letter in "nc"
            }
            yield (
                form.replace("s", "s" * len(positions)),
                tuple(k for letter in form for k in axes.get(letter, positions)),
            )


def _accepting(source: object, usage: Usage, shape: Shape, layout: str) -> Model | None:
    """The model, if it takes ``shape`` and finds its positions where ``layout`` has them."""
    try:
        model = open_model(source, shape, usage)[0]
        spatial = next(iter(traced(model, shape).values())).input_layout.spatial
    except SymconvError:
        return None
    return model if spatial == tuple(axis for axis, letter in enumerate(layout) if letter == "s") else None


def _refusal(source: object, usage: Usage, shape: Shape, attempts: list[tuple[str, Shape]]) -> SymconvError:
    """Why no layout will do. What has nothing to do with the layout, such as an opaque layer, is raised as it is."""
    example = "nyx for a stack of images"
    if len(attempts) == 1 and "c" in (stated := attempts[0][0]) and "n" not in stated:
        example = f"{spelled(stated.replace('c', 'n'))} for each channel alone"
    lines = [
        f"the model does not take this array of {shape_text(shape)}. If its axes are not as below, give --layout, such "
        f"as {example}."
    ]
    for layout, own in attempts:
        model = source if isinstance(source, Model) else open_model(source, own, usage)[0]
        try:
            require_accepted(model, own)
            reason = f"in {shape_text(own)} it finds its positions along other axes."
        except SymconvError as error:
            reason = re.sub(r" Give the shape[^.]*\.", "", str(error))  # here that is the command's business
        else:
            traced(model, own)
        lines.append(f"  As {spelled(layout)}: {reason}")
    return SymconvError("\n".join(lines))


def stored(output: Layout, fit: InputFit, *, channels_last: bool) -> tuple[str, Order]:
    """The layout in which to store an output, and the order of the model's axes. It follows the input file's.

    With ``channels_last``, as images and sounds have them, no axis of size 1 stays but those of positions.
    """
    shape, keeps = output.shape, "" if channels_last else fit.layout
    has_batch = "n" in fit.taken and shape[:1] == fit.shape[:1] and 0 not in output.spatial
    letters = ["s" if axis in output.spatial else "n" if has_batch and axis == 0 else "c" for axis in range(len(shape))]
    kept = [axis for axis, letter in enumerate(letters) if letter in f"s{keeps}" or shape[axis] > 1]
    ranks = "csn" if fit.layout.endswith("n") else "nsc" if channels_last or fit.layout.endswith("c") else "ncs"
    kept = sorted(kept, key=lambda axis: ranks.index(letters[axis])) or list(range(len(shape)))[-1:]
    order = tuple(kept.index(axis) if axis in kept else None for axis in range(len(shape)))
    return "".join(letters[axis] for axis in kept), order
