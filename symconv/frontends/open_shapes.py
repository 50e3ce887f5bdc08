"""Opens a model for a shape with open sides (see :mod:`symconv.sizes`)."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Protocol, TypeVar

from symconv.errors import SymconvError
from symconv.frontends.model import Model
from symconv.frontends.recognition import open_model
from symconv.frontends.usage import Usage
from symconv.sizes import is_open
from symconv.sizes.exploring import Exploration, example_in, usual_point
from symconv.sizes.polynomials import Point
from symconv.sizes.shapes import OpenChannels, OpenShape, Template
from symconv.sizes.stops import Unfollowed

MOST_PIXELS = 2**18  # of a size that is only tried
_SIDES_TO_TRY = ((4, 4), (7, 5), (16, 16), (33, 31), (64, 64), (224, 224))


class _HasModels(Protocol):
    @property
    def is_transparent(self) -> bool: ...


_Opened = TypeVar("_Opened", bound=_HasModels)


def points_to_try(shape: OpenShape) -> list[Point]:
    """A few small sizes, for a model of which nothing tells which it takes."""
    points = (example_in(shape.allowed, shape.near(sides)) for sides in _SIDES_TO_TRY)
    return [point for point in dict.fromkeys(points) if point and math.prod(point) <= MOST_PIXELS]


def opened_at_some_size(
    shape: OpenShape, asked: object, opening: Callable[[Template], _Opened], examples: Iterable[Point] = ()
) -> _Opened:
    """What ``opening`` makes of one shape in numbers. Its errors speak of the shape that was ``asked`` for.

    A model may reject the usual size, and a function of tensors then passes for a plain one. So the ``examples`` and
    some other sizes follow.
    """
    usual = example_in(shape.allowed, usual_point(shape))
    assert usual is not None  # the shape was checked to have one
    plain: list[_Opened] = []
    errors: list[SymconvError] = []
    for numbers in map(shape.at, itertools.chain([usual], examples, points_to_try(shape))):
        try:
            if (opened := opening(numbers)).is_transparent:
                return opened
            plain.append(opened)
        except SymconvError as error:
            errors.append(type(error)(str(error).replace(repr(numbers), repr(asked))))
            errors[-1].__cause__ = error.__cause__
    if plain:
        return plain[0]
    raise errors[0]


def accepted_points(shape: OpenShape, sources: Iterable[object], usage: Usage) -> Iterator[Point]:
    """At most one size that all of a user's models take."""
    with suppress(SymconvError):
        models = [open_model(source, shape.at(usual_point(shape)), usage)[0] for source in sources]
        exploration = Exploration(packed_shape(models[0], shape), lambda sides: [own.graphs(sides) for own in models])
        taken = (case.example for case in exploration if isinstance(case.outcome, list | Unfollowed))
        yield from itertools.islice(taken, 1)


def open_model_for(source: object, asked: object, usage: Usage) -> tuple[Model, OpenShape]:
    """A user's model, and the packed form of the shape that was ``asked`` for."""
    given = OpenShape.of(asked)
    model = opened_at_some_size(given, asked, lambda numbers: open_model(source, numbers, usage, symbolic=False)[0])
    return model, packed_shape(model, given)


def packed_shape(model: Model, shape: OpenShape) -> OpenShape:
    """The shape of the one array that the model's inputs are packed into."""
    if (packing := model.packing) is None:
        return shape
    assert isinstance(shape.template, Mapping)
    sides = []
    for name, own in shape.template.items():
        if is_open(side for axis, side in enumerate(own) if axis not in packing.axes[name]):
            raise OpenChannels
        sides.append([own[axis] for axis in packing.axes[name]])
    if any(own != sides[0] for own in sides):
        raise SymconvError(f"inputs that move together need equal sides, but shape={shape}. Write them alike.")
    spatial = dict(zip(packing.spatial, sides[0], strict=True))
    return OpenShape(tuple(spatial.get(axis, size) for axis, size in enumerate(packing.shape)))


def users_shape(model: Model, shape: OpenShape) -> OpenShape:
    """The inverse of :func:`packed_shape`."""
    return shape if model.packing is None else OpenShape(model.packing.shapes_at(shape.sides))
