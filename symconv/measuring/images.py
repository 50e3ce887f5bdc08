"""The user's images, one input at a time."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from symconv.counterexamples.options import Image
from symconv.errors import SymconvError
from symconv.tiling.arrays import is_tensor, read

_KEPT_BYTES = 2**22  # of an iterator's first inputs; the very first is kept whatever its size


class Images:
    """One input or an iterable of them. Of a mapping, only the inputs with these ``names`` are read, if any are given.

    They can be read again, for the table of layers. An iterator then gives just its first few.
    """

    def __init__(self, given: object, names: Iterable[str] = ()) -> None:
        self._names = tuple(names)
        self._items = [given] if _is_one_input(given) else _as_iterable(given)
        self._unread = self._each()
        if (first := next(self._unread, None)) is None:
            raise SymconvError("images holds no input; give at least one. An iterator is empty once it has been read.")
        self.first, self._kept = first, list[Image]()

    @property
    def count(self) -> int | None:
        """How many inputs there are, if that can be told without reading them."""
        with suppress(TypeError):  # a loader has a length only if its data set has one
            return len(self._items) if isinstance(self._items, Sized) else None
        return None

    def read(self) -> Iterator[Image]:
        """The one pass over all of them."""
        room = -1 if isinstance(self._items, Sequence) else _KEPT_BYTES
        for image in chain([self.first], self._unread):
            parts = image if isinstance(image, Mapping) else {"": image}
            size = sum(part.nbytes for part in parts.values())
            if size <= room or (room >= 0 and not self._kept):
                copies = {name: part.copy() for name, part in parts.items()}  # a generator may fill one array anew
                self._kept.append(copies if isinstance(image, Mapping) else copies[""])
            room -= size
            yield image

    def read_again(self) -> Iterator[Image]:
        again = iter(()) if isinstance(self._items, Iterator) else self._each()
        return iter(self._kept) if (first := next(again, None)) is None else chain([first], again)

    def _each(self) -> Iterator[Image]:
        items: Any = self._items
        # A data set need not raise at its end.
        return map(self._as_image, items if isinstance(items, Iterable) else map(items.__getitem__, range(len(items))))

    def _as_image(self, item: object) -> Image:
        if isinstance(item, tuple | list) and item and _is_array_or_mapping(item[0]):
            item = item[0]  # a loader's (images, labels)
        if not isinstance(item, Mapping):
            return _as_array(item)
        if not item or not set(self._names) <= item.keys():
            raise SymconvError(f"images holds a dict with the keys {list(item)}; give an array for each input by name.")
        arrays = {name: _as_array(item[name]) for name in self._names or item}
        return arrays if len(arrays) > 1 else arrays.popitem()[1]  # a lone input needs no name


def _is_array_or_mapping(value: object) -> bool:
    return isinstance(value, Mapping) or (hasattr(value, "__array__") and not isinstance(value, np.generic))


def _is_one_input(given: object) -> bool:
    """Whether it is an array, a mapping of inputs, or an array written as nested lists."""
    inner = given
    while isinstance(inner, list | tuple) and inner:
        inner = inner[0]
    return _is_array_or_mapping(given) or (inner is not given and isinstance(inner, int | float | complex | np.number))


def _as_iterable(given: object) -> Iterable[object]:
    is_indexed = hasattr(given, "__getitem__") and isinstance(given, Sized)  # as PyTorch's data sets are
    if isinstance(given, str | bytes | os.PathLike) or not (isinstance(given, Iterable) or is_indexed):
        raise SymconvError(
            f"images is of type {type(given).__name__}; give an array or a tensor as the model takes it, or a list, "
            "generator or data loader of them."
        )
    return given  # type: ignore[return-value]


def _as_array(item: Any) -> np.ndarray:
    try:
        array = read(item, ()) if is_tensor(item) else np.asarray(item)
    except (TypeError, ValueError, RuntimeError) as error:
        raise SymconvError(f"images holds a {type(item).__name__} that is no array of numbers: {error}") from error
    if array.dtype.kind not in "biufc" or not array.ndim or not array.size:
        raise SymconvError(
            f"images holds a value of type {type(item).__name__}, with dtype {array.dtype} and shape {array.shape}; "
            "give arrays of numbers with at least one value."
        )
    return array
