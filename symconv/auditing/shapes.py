"""The shapes at which a model is audited."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from symconv.errors import SymconvError
from symconv.frontends.model import Shape
from symconv.frontends.recognition import open_model
from symconv.frontends.usage import Usage
from symconv.graph.nodes import Graph
from symconv.proofs.question import UsersShape

#: By the number of spatial axes, the likeliest first.
_USUAL_SIDES = {1: (16_000, 16_384, 4096), 2: (224, 256, 64, 32, 28, 384, 512, 572), 3: (64, 96, 32, 92)}
_FRAMES = (128, 100)  # of a signal that has many channels, and so is a spectrogram or a code
_MOST_SOUND_CHANNELS = 2
_FUNCTION_SIDE, _FUNCTION_LENGTH = 64, 4096


def usual_shape(model: object, usage: Usage) -> UsersShape:
    """The shape that a model declares, or the first usual one that it takes; ``None`` for a function of arrays."""
    try:
        opened, shape = open_model(model, None, usage)
        if shape is not None or not opened.is_transparent:
            return shape
        candidates = _of_layers(next(iter(opened.graphs(None).values())))
    except SymconvError:
        if not callable(model):
            raise
        candidates = _of_a_module(model)
    for shape in candidates:
        if takes(model, shape, usage):
            return shape
    raise SymconvError(
        "the model takes none of the usual shapes. Give that of one input, exactly as the model takes it, such as "
        "shape=(1, 3, 224, 224)."
    )


def like(images: object, function: object, usage: Usage) -> Shape | None:
    """A small part of the first of the user's images, which tells whether a function is meant for colour."""
    first = images[0] if isinstance(images, Sequence) and len(images) else images
    if not isinstance(first, np.ndarray):
        return None
    long_axes = sum(side > _FUNCTION_SIDE for side in first.shape)
    shape = tuple(min(side, _FUNCTION_SIDE if long_axes > 1 else _FUNCTION_LENGTH) for side in first.shape)
    return shape if takes(function, shape, replace(usage, dtype=usage.dtype or first.dtype)) else None


def takes(model: object, shape: UsersShape, usage: Usage) -> bool:
    """Whether the model can be traced at ``shape``, or else run."""
    with suppress(Exception):  # a user's model may raise anything
        opened, sizes = open_model(model, shape, usage)
        assert sizes is not None
        if not opened.is_transparent or any(graph.opaque for graph in opened.graphs(sizes).values()):
            opened.infer(np.random.default_rng(0).random(sizes).astype(opened.dtype))
        return True
    return False


def grown(shape: UsersShape, axes: Sequence[int], sides: Sequence[int]) -> UsersShape:
    """``shape`` with other ``sides`` along ``axes``, which count from the end."""
    if shape is None or isinstance(shape, Mapping):
        return shape and {name: _with_sides(own, axes, sides) for name, own in shape.items()}
    return _with_sides(shape, axes, sides)


def _with_sides(shape: Shape, axes: Sequence[int], sides: Sequence[int]) -> Shape:
    new = dict(zip(axes, sides, strict=True))
    return tuple(new.get(axis - len(shape), side) for axis, side in enumerate(shape))


def _sides(ndim: int, channels: int) -> tuple[int, ...]:
    return _FRAMES if ndim == 1 and channels > _MOST_SOUND_CHANNELS else _USUAL_SIDES.get(ndim, (16,))


def _of_layers(graph: Graph) -> Iterator[Shape]:
    for side in _sides(graph.ndim, graph.input.channels):
        yield tuple(n or side for n in graph.input_layout.shape)


def _of_a_module(model: object) -> Iterator[Shape]:
    """What its first convolution takes, and then what most models do."""
    modules = model.modules() if hasattr(model, "modules") else ()
    first = next(
        (x for x in modules if hasattr(x, "in_channels") and isinstance(getattr(x, "kernel_size", 0), tuple)), None
    )
    layouts = [] if first is None else [(len(first.kernel_size), first.in_channels)]
    for ndim, channels in dict.fromkeys([*layouts, (2, 3), (2, 1), (1, 1)]):
        for side in _sides(ndim, channels):
            yield (1, channels, *[side] * ndim)
