"""How the pixels of one array come from those of another, whatever users call that."""

from enum import Enum, auto
from typing import NamedTuple

import sympy as sp

from symconv.arguments import Whole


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

    def moves(self, axis: int) -> bool:
        return axis in self.axes
