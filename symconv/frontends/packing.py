"""Several inputs that move together, side by side along the channels of one array."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from symconv.arguments import shape_text
from symconv.errors import SymconvError

Shape = tuple[int, ...]
Array = TypeVar("Array")


class Arranging(Protocol[Array]):
    """The operations that unpacking takes, on one kind of array. :mod:`symconv.frontends.tensors` has them."""

    def permute(self, x: Array, order: Sequence[int], /) -> Array: ...
    def reshape(self, x: Array, shape: Sequence[int], /) -> Array: ...
    def split(self, x: Array, axis: int, sizes: Sequence[int], /) -> Sequence[Array]: ...


class _NumPy:
    """:class:`Arranging` for NumPy arrays."""

    def permute(self, x: np.ndarray, order: Sequence[int]) -> np.ndarray:
        return x.transpose(order)

    def reshape(self, x: np.ndarray, shape: Sequence[int]) -> np.ndarray:
        return x.reshape(shape)

    def split(self, x: np.ndarray, axis: int, sizes: Sequence[int]) -> Sequence[np.ndarray]:
        return np.split(x, np.cumsum(sizes[:-1], dtype=int), axis)


@dataclass(frozen=True)
class Packing:
    """Inputs of the ``shapes`` that the user gave, each with its positions along its own ``axes``.

    The packed array has the axes of the first input, so that a claim's axes mean the same on both. Only if that has
    no axis for channels does it get one in front. A batch that all inputs share stays a batch.
    """

    shapes: Mapping[str, Shape]
    axes: Mapping[str, tuple[int, ...]]

    def __post_init__(self) -> None:
        self._common_sides(self.shapes)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.shapes)

    @property
    def gains_an_axis(self) -> bool:
        return not self._pixel(self.names[0])

    @property
    def spatial(self) -> tuple[int, ...]:
        """The axes of the packed array that hold positions."""
        return tuple(axis + self.gains_an_axis for axis in self.axes[self.names[0]])

    @property
    def shape(self) -> Shape:
        """Of the packed array."""
        return _placed((*self._batch, sum(self._counts)), self._common_sides(self.shapes), self.spatial)

    def shapes_at(self, packed: Sequence[int]) -> dict[str, Shape]:
        """The shape of each input when the packed array has the shape ``packed``."""
        sides = tuple(packed[axis] for axis in self.spatial)
        batch = _without(packed, self.spatial)[:-1]
        return {name: _placed(self._pixel_in(batch, name), sides, self.axes[name]) for name in self.names}

    def with_axes_moved(self, amount: int) -> Packing:
        """The same inputs, if their positions lay ``amount`` axes further on."""
        axes = {name: tuple(axis + amount for axis in own) for name, own in self.axes.items()}
        if min(map(min, axes.values())) < 0:
            raise SymconvError(f"some of {self.text()} have too few axes for that.")
        return Packing(self.shapes, axes)

    def text(self, packed: Sequence[int] | None = None) -> str:
        """Such as "left 1x3x32x32, right 1x1x32x32"."""
        shapes = self.shapes if packed is None else self.shapes_at(packed)
        return ", ".join(f"{name} {shape_text(shape)}" for name, shape in shapes.items())

    def pack(self, arrays: Mapping[str, ArrayLike]) -> np.ndarray:
        """One array of all inputs, which may have other sides than ``shapes``."""
        if not isinstance(arrays, Mapping) or set(arrays) != set(self.names):
            given = f"has the keys {list(arrays)}" if isinstance(arrays, Mapping) else f"is a {type(arrays).__name__}"
            raise SymconvError(f"the input {given}; give a dict with an array for each of {list(self.names)}.")
        given_arrays = {name: np.asarray(arrays[name]) for name in self.names}
        first = self.names[0]
        batch = _without(given_arrays[first].shape, self.axes[first])[:-1] if self._shares_batch else self._batch
        for name, array in given_arrays.items():
            if array.ndim != len(self.shapes[name]) or _without(array.shape, self.axes[name]) != self._pixel_in(
                batch, name
            ):
                raise SymconvError(
                    f"the input {name!r} has the shape {array.shape}, but shape= gave {self.shapes[name]}; "
                    "only its sides may differ."
                )
        sides = self._common_sides({name: array.shape for name, array in given_arrays.items()})
        pieces = [
            np.moveaxis(array, self.axes[name], self._trailing).reshape(*batch, count, *sides)
            for (name, array), count in zip(given_arrays.items(), self._counts, strict=True)
        ]
        return np.moveaxis(np.concatenate(pieces, len(batch)), self._trailing, self.spatial)

    def unpack(self, packed: np.ndarray) -> dict[str, np.ndarray]:
        """The inputs in a packed array of any sides. They may be views of it."""
        return self.unpack_by(_NumPy(), packed, packed.shape)

    def unpack_by(self, arranging: Arranging[Array], packed: Array, shape: Shape) -> dict[str, Array]:
        """:meth:`unpack` for another kind of array, of ``shape``."""
        pixel = _without(shape, self.spatial)
        if len(shape) != len(self.shape) or pixel[-1] != sum(self._counts):
            raise SymconvError(f"an array of shape {shape} does not hold {self.text()}; give a dict of arrays.")
        sides = [shape[axis] for axis in self.spatial]
        order = (*_without(range(len(shape)), self.spatial), *self.spatial)
        pieces = arranging.split(arranging.permute(packed, order), len(pixel) - 1, self._counts)
        inputs = {}
        for name, piece in zip(self.names, pieces, strict=True):
            own = self._pixel_in(pixel[:-1], name)
            back = _placed(tuple(range(len(own))), tuple(range(len(own), len(own) + len(sides))), self.axes[name])
            inputs[name] = arranging.permute(arranging.reshape(piece, (*own, *sides)), back)
        return inputs

    @property
    def _trailing(self) -> tuple[int, ...]:
        return tuple(range(-len(self.spatial), 0))

    def _pixel(self, name: str) -> Shape:
        """The sizes of an input's axes that hold no positions."""
        return _without(self.shapes[name], self.axes[name])

    @property
    def _shares_batch(self) -> bool:
        return len({self._pixel(name)[:-1] for name in self.names}) == 1

    @property
    def _batch(self) -> Shape:
        own = self._pixel(self.names[0])[:-1]
        return own if self._shares_batch else (1,) * len(own)

    @property
    def _counts(self) -> list[int]:
        """How many of the packed channels each input takes."""
        return [math.prod(self._pixel(name)[-1 if self._shares_batch else 0 :]) for name in self.names]

    def _pixel_in(self, batch: Shape, name: str) -> Shape:
        return (*batch, *self._pixel(name)[-1:]) if self._shares_batch else self._pixel(name)

    def _common_sides(self, shapes: Mapping[str, Shape]) -> Shape:
        sides = {name: tuple(shape[axis] for axis in self.axes[name]) for name, shape in shapes.items()}
        if len(set(sides.values())) > 1:
            listing = ", ".join(f"{name} has {shape_text(own)}" for name, own in sides.items())
            raise SymconvError(
                f"inputs that move together need equal sides, but {listing}. Hold those that do not move still with "
                "inputs=, or give axes= if other axes hold the positions."
            )
        return sides[self.names[0]]


def _without(shape: Sequence[int], axes: Sequence[int]) -> Shape:
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def _placed(pixel: Shape, sides: Shape, axes: Sequence[int]) -> Shape:
    shape = list(pixel)
    for axis, side in zip(axes, sides, strict=True):
        shape.insert(axis, side)
    return tuple(shape)
