"""Which position of the plain output is compared with which of the moved one."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from symconv.counterexamples.judge.arrays import Orientation, Pair, Shape, placed


class Inconclusive(Exception):
    """A trial tells nothing about the claim."""


class NothingToCompare(Inconclusive):
    """The claim covers no position here, or its positions cannot be told. The message says why."""


class Alignment:
    """The way from the plain output onto the moved one: it takes an ``orientation``, then slides by ``offsets``.

    Without offsets, the shapes must agree. An offset that is not whole stands for each of its whole neighbours, which
    are the ``shifts``. For each of them, ``masks`` marks the compared positions of the moved output (``None``: all):
    those that both outputs have, and that are ``covered`` in both.
    """

    def __init__(
        self,
        shapes: tuple[Shape, Shape],
        spatial: tuple[int, ...],
        orientation: Orientation | None = None,
        offsets: Sequence[Fraction | int] | None = None,
        *,
        wraps: bool = False,
        covered: Pair | None = None,
    ) -> None:
        self.spatial, self._wraps = spatial, wraps
        self._plain_shape, self._moved_shape = shapes
        self.orientation = orientation or Orientation.upright(len(shapes[0]))
        self.shapes_agree = offsets is not None or self.orientation.of_shape(shapes[0]) == shapes[1]
        neighbours = [sorted({math.floor(by), math.ceil(by)}) for by in offsets or [0] * len(shapes[0])]
        self.shifts = list(itertools.product(*neighbours))
        self.masks: list[np.ndarray | None] = [None]
        if self.shapes_agree and (covered is not None or offsets is not None):
            plain, moved = map(np.broadcast_to, covered or (np.array(True),) * 2, shapes)
            self.masks = [self.carried(plain, shift) & moved for shift in self.shifts]
            if not all(np.any(mask) for mask in self.masks):
                raise NothingToCompare("the two outputs share no position that the claim covers")

    @property
    def compared(self) -> np.ndarray:
        """True at the compared positions of the moved output, under the first of the shifts."""
        return np.broadcast_to(True if self.masks[0] is None else self.masks[0], self._moved_shape)

    def carried(self, output: np.ndarray, shift: tuple[int, ...]) -> np.ndarray:
        """The plain output, where the claim puts it in the moved one."""
        if self._wraps:
            return np.roll(output, shift, tuple(range(output.ndim)))
        return placed(self.orientation.of_array(output), shift, self._moved_shape)

    def source(self, position: tuple[int, ...]) -> tuple[int, ...]:
        """The position in the plain output that is carried to ``position``."""
        source = [0] * len(position)
        for at, by, origin, sign in zip(position, self.shifts[0], *self.orientation, strict=True):
            source[origin] = (at - by if sign > 0 else by - at - 1) % self._plain_shape[origin]
        return tuple(source)
