"""``stream``: reads the user's arguments."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Unpack

from symconv.arguments import array_shape, whole
from symconv.errors import SymconvError
from symconv.frontends.model import Shape
from symconv.frontends.recognition import open_model
from symconv.frontends.usage import Usage, UsageOptions
from symconv.rewrites.steps import with_entry
from symconv.sizes.exploring import usual_point
from symconv.sizes.shapes import OpenShape
from symconv.streams.record import Stream


def stream(model: object, shape: object, axis: int = -1, **options: Unpack[UsageOptions]) -> Stream:
    """Run a model chunk by chunk, with the outputs of one call on the whole signal, and compute nothing twice.

    Parameters
    ----------
    model : layers, torch.nn.Module, a function of tensors, or an ONNX path or ModelProto
    shape : tuple of int, or a mapping of them
        A usual chunk, as the model would take it. Chunks of that length are the fastest, and any other works too.
    axis : int
        The axis of ``shape`` that is time.
    output, inputs, axes, ndim
        As for :func:`analyze`.

    Raises
    ------
    SymconvError
        If early outputs depend on the end of the signal or on its length, as behind a norm over time, a recurrent
        layer that runs backwards, or padding in front that is computed from the length. The message names the layer.

    Examples
    --------
    >>> smooth = sc.Conv(weights=[1, 2, 1], padding=1)
    >>> live = sc.stream(smooth, (2,))
    >>> live.push([1, 0]), live.push([0, 5, 0]), live.flush()
    (array([2]), array([ 1,  5, 10]), array([5]))
    >>> smooth(np.array([1, 0, 0, 5, 0]))
    array([ 2,  1,  5, 10,  5])
    """
    axis = whole(axis, "axis")
    if shape is None:
        raise SymconvError(f"{shape=} is not allowed; give the shape of a usual chunk, as the model takes it.")
    usage = replace(Usage.of(options, ["axis"]), moved_axes=(axis,))
    # The model may well reject a chunk by itself, so it is opened at a length that it is likely to take.
    if isinstance(shape, Mapping):
        chunks = {name: _chunk(own, axis) for name, own in shape.items()}
        longer: object = {name: _lengthened(own, axis) for name, own in chunks.items()}
    else:
        chunks = {"": _chunk(shape, axis)}
        longer = _lengthened(chunks[""], axis)
    if len(counts := {own[axis] for own in chunks.values()}) > 1:
        raise SymconvError(f"{shape=} has chunks of different lengths; hold an input still with inputs=.")
    opened, sizes = open_model(model, longer, usage, symbolic=False)
    assert sizes is not None
    return Stream(opened, with_entry(sizes, axis % len(sizes), counts.pop()), axis % len(sizes))


def _chunk(shape: object, axis: int) -> Shape:
    sizes = array_shape(shape)
    if not -len(sizes) <= axis < len(sizes):
        raise SymconvError(f"{axis=} is not among the {len(sizes)} axes of shape={sizes}; give the one that is time.")
    return sizes


def _lengthened(shape: Shape, axis: int) -> Shape:
    open_shape = OpenShape.of(with_entry(shape, axis % len(shape), None))
    return open_shape.sides_at(usual_point(open_shape))
