"""Opens a model for a shape with open sides (see :mod:`symconv.sizes`)."""

from collections.abc import Callable
from typing import Any, TypeVar

from symconv.errors import SymconvError
from symconv.frontends.model import Model
from symconv.sizes import is_open
from symconv.sizes.exploring import example_in, usual_point
from symconv.sizes.shapes import OpenChannels, OpenShape

_Opened = TypeVar("_Opened")


def opened_at_example(shape: OpenShape, asked: object, opening: Callable[[Any], _Opened]) -> _Opened:
    """What ``opening`` makes of one shape in numbers. Its errors speak of the shape that was ``asked`` for."""
    point = example_in(shape.allowed, usual_point(shape))
    assert point is not None  # the shape was checked to have one
    try:
        return opening(numbers := shape.at(point))
    except SymconvError as error:
        raise type(error)(str(error).replace(repr(numbers), repr(asked))) from error.__cause__


def packed_shape(model: Model, shape: OpenShape) -> OpenShape:
    """The shape of the one array that the model's inputs are packed into."""
    if (packing := model.packing) is None:
        return shape
    sides = []
    for name, own in shape.template.items():  # type: ignore[union-attr]
        if is_open(side for axis, side in enumerate(own) if axis not in packing.axes[name]):
            raise OpenChannels
        sides.append([own[axis] for axis in packing.axes[name]])
    if any(own != sides[0] for own in sides):
        raise SymconvError(f"inputs that move together need equal sides, but shape={shape}. Write them alike.")
    spatial = dict(zip(packing.spatial, sides[0], strict=True))
    return OpenShape(tuple(spatial.get(axis, size) for axis, size in enumerate(packing.shape)))


def users_shape(model: Model, shape: OpenShape) -> OpenShape:
    """The inverse of :func:`packed_shape`."""
    return shape if model.packing is None else OpenShape(model.packing.shapes_at(shape.template))  # type: ignore[arg-type]
