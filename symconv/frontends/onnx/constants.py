"""Values that do not depend on the input. Their type is known at once, and their numbers when someone asks."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from onnx import helper

from symconv import limits
from symconv.errors import SymconvError
from symconv.frontends import tensors


@dataclass(frozen=True, eq=False)
class Constant(tensors.Constant):
    """A constant with its dtype."""

    dtype: np.dtype = field(kw_only=True)

    @classmethod
    def known(cls, array: Any, learned: bool = False) -> "Constant":
        array = np.asarray(array)
        return cls(array.shape, lambda: array, learned, dtype=array.dtype)

    @classmethod
    def lazy(cls, shape: tuple[int, ...], dtype: np.dtype, read: Callable[[], Any], learned: bool) -> "Constant":
        """The array that ``read`` gives, which is called once at most."""

        @cache
        def load() -> np.ndarray:
            limits.refuse_above(limits.ARRAY_VALUES, math.prod(shape), "the size of a constant", "Use a smaller shape.")
            return np.asarray(read())

        return cls(shape, load, learned, dtype=dtype)


def numpy_dtype(element_type: int) -> np.dtype:
    try:
        return np.dtype(helper.tensor_dtype_to_np_dtype(element_type))
    except KeyError:
        raise SymconvError(f"a tensor has the unknown element type {element_type}. Export the model again.") from None
