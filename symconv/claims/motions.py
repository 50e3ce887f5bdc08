"""How the moved run differs from the plain one, whatever users call that: in its pixels, or in its model."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

import numpy as np
import sympy as sp

from symconv.arguments import Whole
from symconv.pickling import IfPossible


class Edge(Enum):
    """What enters the frame when the content slides."""

    SCENE = auto()  # anything: both frames are cut from a larger scene
    BLANK = auto()  # zeros, and only zeros leave
    TORUS = auto()  # what left at the other end


class AnyOffset(sp.Symbol):
    """Stands for every offset along an axis. It equals no symbol of a user's, whatever its name."""


class Motion(NamedTuple):
    """Axis j of the result is axis ``source[j]``, reversed if ``signs[j]`` is -1, and then slid by ``offsets[j]``.

    It acts on ``axes``. A translation has an ``edge``, and a flip or turn has none.
    """

    axes: tuple[int, ...]
    source: tuple[int, ...]
    signs: tuple[int, ...]
    offsets: tuple[Whole, ...]
    edge: Edge | None = None

    def moves(self, axis: int) -> bool:
        return (self.source[axis], self.signs[axis], self.offsets[axis]) != (axis, 1, 0)

    @property
    def is_free(self) -> bool:
        """Whether it stands for every offset along its axes."""
        return any(isinstance(offset, AnyOffset) for offset in self.offsets)


class Rotation(NamedTuple):
    """A turn of two ``axes`` by ``angle`` degrees, which takes pixels to places between pixels."""

    axes: tuple[int, ...]
    angle: float

    @property
    def matrix(self) -> np.ndarray:
        """How it turns a vector whose components follow its axes."""
        cos, sin = math.cos(math.radians(self.angle)), math.sin(math.radians(self.angle))
        return np.array([[cos, -sin], [sin, cos]])

    def moves(self, axis: int) -> bool:
        return axis in self.axes


class Cut(NamedTuple):
    """The two inputs are equal up to some place along ``axes``, several of which are in raster order.

    Output i must then be equal too, if that place is at or past ``ceil((i + 1) * stride) + latency``.
    """

    axes: tuple[int, ...]
    latency: int

    def moves(self, axis: int) -> bool:
        return False

    def describe(self) -> str:
        return "a change of later input"


@dataclass(frozen=True)
class OtherModel:
    """The two inputs are the same, and the plain run is made by ``model``. A verb has opened that, as a ``Model``."""

    model: object

    axes = ()

    def moves(self, axis: int) -> bool:
        return False

    def describe(self) -> str:
        return "a change of model"

    def __reduce__(self) -> tuple[type["OtherModel"], tuple[IfPossible]]:
        return OtherModel, (IfPossible(self.model),)


#: How the moved run differs from the plain one. Code that reads a relation matches every kind.
Difference: TypeAlias = Motion | Rotation | Cut | OtherModel
