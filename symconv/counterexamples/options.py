"""The options of a search."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from symconv import limits
from symconv.arguments import is_sequence, set_fields, whole
from symconv.errors import SymconvError

Image = np.ndarray | Mapping[str, np.ndarray]  # one input, or several by name


@dataclass(frozen=True, eq=False)
class SearchOptions:
    """How to search for a counterexample: the keywords that :func:`~symconv.search` explains, once they are checked."""

    seed: int = 0
    dtype: Any = None
    max_examples: int | None = None
    max_seconds: float | None = None
    bounds: tuple[float, float] | None = None
    images: Any = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        set_fields(
            self,
            seed=whole(self.seed, "seed", least=0),
            dtype=None if self.dtype is None else as_dtype(self.dtype),
            max_examples=None if self.max_examples is None else whole(self.max_examples, "max_examples", least=1),
            bounds=as_bounds(self.bounds),
            images=self.images if self.images is None or self.has_strategy else _as_images(self.images),
        )
        if self.max_seconds is not None and not (_is_number(self.max_seconds) and 0 < self.max_seconds < math.inf):
            raise SymconvError(f"max_seconds={self.max_seconds!r} is not allowed; use a positive, finite number.")
        if self.progress not in (None, True, False):
            raise SymconvError(f"progress={self.progress!r} is not allowed; use True, False or None.")

    @property
    def has_strategy(self) -> bool:
        """Whether ``images`` is a Hypothesis strategy."""
        strategies = sys.modules.get("hypothesis.strategies")
        return strategies is not None and isinstance(self.images, strategies.SearchStrategy)


def _is_number(value: object) -> bool:
    return isinstance(value, Real | np.bool_) and not math.isnan(value)


def as_dtype(dtype: object) -> np.dtype:
    """The ``dtype`` argument; a PyTorch dtype goes by its name."""
    try:
        name: Any = str(dtype).removeprefix("torch.") if type(dtype).__module__ == "torch" else dtype
        found = np.dtype(name)
    except (TypeError, ValueError):
        found = np.dtype(object)
    if found.kind not in "biufc":
        raise SymconvError(f"dtype={dtype!r} is not allowed; use a floating, integer, bool or complex NumPy dtype.")
    return found


def as_bounds(bounds: object) -> tuple[float, float] | None:
    """The ``bounds`` argument, with infinity for a missing end."""
    if bounds is None:
        return None
    if is_sequence(bounds) and len(bounds) == 2:
        low, high = (-math.inf if bounds[0] is None else bounds[0]), (math.inf if bounds[1] is None else bounds[1])
        if _is_number(low) and _is_number(high) and low < high:
            return float(low), float(high)
    raise SymconvError(f"bounds={bounds!r} is not allowed; use (low, high) with low < high, such as (0, 1).")


def _as_images(images: Any) -> tuple[Image, ...]:
    try:
        arrays = (images,) if hasattr(images, "__array__") or isinstance(images, Mapping) else tuple(images)
        if not any(hasattr(array, "__array__") or isinstance(array, Mapping) for array in arrays):
            arrays = (np.asarray(arrays),)  # one image, written as nested lists
        return tuple(map(as_image, arrays))
    except (TypeError, ValueError):
        raise SymconvError(
            f"images is of type {type(images).__name__}; give an array, a list of arrays or a Hypothesis strategy."
        ) from None


def as_image(image: object) -> Image:
    """One of the user's own images."""
    return {name: _as_array(part) for name, part in image.items()} if isinstance(image, Mapping) else _as_array(image)


def _as_array(image: object) -> np.ndarray:
    array = np.asarray(image)
    if array.dtype.kind not in "biufc" or not array.ndim or not array.size:
        raise SymconvError(
            f"images holds an array of dtype {array.dtype} and shape {array.shape}; "
            "give arrays of numbers with at least one value, or a Hypothesis strategy for such."
        )
    limits.refuse_above(limits.SEARCH_VALUES, array.size, "the number of values in an input", "Crop it.")
    return array
