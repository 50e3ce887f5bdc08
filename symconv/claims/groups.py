"""Finite groups of flips and turns."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from symconv import limits
from symconv.arguments import set_fields, wholes
from symconv.claims.symmetries import Axes, Flip, Orthogonal, Rot90, Symmetry, Transpose, Turn
from symconv.errors import SymconvError

_LARGEST_RANK = 4  # the symmetries of a 5-cube already number 3,840


@dataclass(frozen=True, init=False, repr=False)
class Group(Symmetry):
    """Every flip and turn that ``generators`` produce. Call it with ``axes=`` to act on other axes.

    Examples
    --------
    >>> sc.Group(sc.Flip(-1), sc.Flip(-2)).elements()
    (Flip(), Flip(axis=-2), Rot90(2))
    >>> sc.C4(axes=(0, 1)).elements()[0]
    Rot90(axes=(0, 1))
    """

    generators: tuple[Turn, ...]
    axes: Axes | None
    name: str = field(compare=False)
    _original_axes: Axes | None = field(compare=False)

    def __init__(self, *generators: Orthogonal, name: str | None = None) -> None:
        if not generators or not all(isinstance(generator, Orthogonal) for generator in generators):
            raise SymconvError(f"generators={generators!r} is not allowed; give flips and turns, such as Flip().")
        axes = tuple(sorted({axis for generator in generators for axis in _named_axes(generator)}))
        if axes[0] < 0 <= axes[-1]:
            raise SymconvError(f"generators={generators!r} count axes from both ends; count them from one.")
        limits.refuse_above(_LARGEST_RANK, len(axes), "the number of axes of a group", "Check the generators singly.")
        set_fields(
            self,
            generators=tuple(Turn(embedded(generator, axes)) for generator in generators),
            axes=None if axes == _trailing(len(axes)) else axes,
            name=name or f"Group({', '.join(map(repr, generators))})",
        )
        set_fields(self, _original_axes=self.axes)

    @property
    def rank(self) -> int:
        return self.generators[0].rank

    @cached_property
    def matrices(self) -> tuple[np.ndarray, ...]:
        """One for each member, the identity first, in the order that the generators reach them."""
        found = [np.eye(self.rank, dtype=int)]
        seen = {found[0].tobytes()}
        for member in found:
            for product in (generator.matrix @ member for generator in self.generators):
                if product.tobytes() not in seen:
                    seen.add(product.tobytes())
                    found.append(product)
        return tuple(found)

    @cached_property
    def quotients(self) -> np.ndarray:
        """The number of the member g⁻¹h, at ``[g, h]``."""
        numbers = {matrix.tobytes(): number for number, matrix in enumerate(self.matrices)}
        return np.array([[numbers[(g.T @ h).tobytes()] for h in self.matrices] for g in self.matrices])

    def elements(self) -> tuple[Orthogonal, ...]:
        return tuple(self._named(matrix) for matrix in self.matrices[1:] or self.matrices)

    def on(self, axes: Axes | None) -> Self:
        moved = copy(self)
        moved._set_axes(axes)
        return moved

    def __call__(self, *arrays: object, axes: Sequence[int] | None = None) -> Self:
        if arrays:
            raise SymconvError(f"{self!r} is many transformations; apply one of its elements(), or name axes=.")
        return self.on(self.axes if axes is None else wholes(axes, "axes"))

    def __len__(self) -> int:
        return len(self.matrices)

    def describe(self) -> str:
        return self.name

    def __repr__(self) -> str:
        if self.axes == self._original_axes:
            return self.name
        return f"{self.name}(axes={self.axes or _trailing(self.rank)})"

    def _named(self, matrix: np.ndarray) -> Orthogonal:
        """The member with this matrix, under the name that a user would give it."""
        axes = self.axes or _trailing(self.rank)
        names: list[Orthogonal] = [Flip(axis) for axis in axes]
        if self.rank == 2:
            names += [*(Rot90(k, axes=self.axes) for k in (1, 2, 3)), Transpose(axes=self.axes)]
        return next((n for n in names if np.array_equal(embedded(n, axes), matrix)), Turn(matrix, axes=self.axes))


def _trailing(rank: int) -> Axes:
    return tuple(range(-rank, 0))


def _named_axes(element: Orthogonal) -> Axes:
    return element.axes or _trailing(element.rank)


def embedded(element: Orthogonal, axes: Axes) -> np.ndarray:
    """The element's matrix over ``axes``, which include its own."""
    places = [axes.index(axis) for axis in _named_axes(element)]
    matrix = np.eye(len(axes), dtype=int)
    matrix[np.ix_(places, places)] = element.matrix
    return matrix


def as_group(symmetry: object) -> Group:
    """A group as it is, or the group that one flip or turn generates."""
    if isinstance(symmetry, Group):
        return symmetry
    if isinstance(symmetry, Orthogonal):
        return Group(symmetry)
    raise SymconvError(f"group={symmetry!r} is not a finite group of flips and turns; use C4, D4 or Flip(), say.")


#: The four quarter turns of a square.
C4 = Group(Rot90(), name="C4")
#: The eight turns and flips of a square.
D4 = Group(Rot90(), Flip(), name="D4")
#: The 24 turns of a cube.
O = Group(Rot90(), Rot90(axes=(-3, -2)), name="O")  # noqa: E741
#: The 48 turns and flips of a cube.
Oh = Group(Rot90(), Rot90(axes=(-3, -2)), Flip(), name="Oh")
