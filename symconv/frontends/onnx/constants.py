"""Values that do not depend on the input. Their type is known at once, and their numbers when someone asks."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from onnx import helper

from symconv import limits
from symconv.errors import SymconvError
from symconv.frontends import tensors


@dataclass(slots=True, eq=False)
class TypedConstant(tensors.Constant):
    """A constant with its dtype."""

    dtype: np.dtype = field(kw_only=True)
    holds_sizes: bool = field(default=False, kw_only=True)  # then it loads as an array of objects

    @classmethod
    def known(cls, array: ArrayLike, learned: bool = False) -> "TypedConstant":
        values = np.asarray(array)
        return cls(values.shape, lambda: values, learned, dtype=values.dtype)

    @classmethod
    def lazy(
        cls, shape: tuple[int, ...], dtype: np.dtype, read: Callable[[], ArrayLike], learned: bool
    ) -> "TypedConstant":
        """The array that ``read`` gives, which is called once at most."""
        return cls(shape, _Once(shape, read).load, learned, dtype=dtype)


class _Once:
    """An array that is read when first asked for. A file has hundreds, and ``functools.cache`` is slow to make."""

    def __init__(self, shape: tuple[int, ...], read: Callable[[], ArrayLike]) -> None:
        self._shape, self._read = shape, read
        self._array: np.ndarray | None = None

    def load(self) -> np.ndarray:
        if self._array is None:
            size = math.prod(self._shape)
            limits.refuse_above(limits.ARRAY_VALUES, size, "the size of a constant", "Use a smaller shape.")
            self._array = np.asarray(self._read())
        return self._array


@cache
def numpy_dtype(element_type: int) -> np.dtype:
    try:
        return np.dtype(helper.tensor_dtype_to_np_dtype(element_type))
    except KeyError:
        raise SymconvError(f"a tensor has the unknown element type {element_type}. Export the model again.") from None
