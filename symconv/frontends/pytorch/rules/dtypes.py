"""The dtype of an operator's result. The graph computes with real numbers, so what wraps around is not lowered."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import torch

from symconv.frontends import tensors as T

#: From an operator's arguments, its keyword arguments, and the tensors among both.
Policy = Callable[[tuple, dict, list[torch.Tensor]], torch.dtype]

FLOATS = frozenset((torch.float16, torch.bfloat16, torch.float32, torch.float64))
_WIDE = FLOATS | {torch.int32, torch.int64}
REALS = _WIDE | {torch.bool, torch.uint8, torch.int8, torch.int16}


def _among(dtype: torch.dtype, allowed: frozenset) -> torch.dtype:
    if dtype not in allowed:
        raise T.Unsupported(f"computes in {str(dtype).removeprefix('torch.')}")
    return dtype


def first(args: tuple, options: dict, tensors: list[torch.Tensor]) -> torch.dtype:
    """For operators that move the values of their first argument."""
    for tensor in tensors:
        _among(tensor.dtype, REALS)
    return tensors[0].dtype


def floating(args: tuple, options: dict, tensors: list[torch.Tensor]) -> torch.dtype:
    """For operators that take floats, or convert to the ones that they are asked for."""
    asked = next((value for value in (*args, options.get("dtype")) if type(value) is torch.dtype), None)
    own = first(args, options, tensors)
    return _among(asked or own, FLOATS)


def promoted(args: tuple, options: dict, tensors: list[torch.Tensor]) -> torch.dtype:
    """For operators that choose among their operands."""
    dtype = first(args, options, tensors)
    if dtype in FLOATS and all(tensor.dtype is dtype for tensor in tensors):
        return dtype
    samples = [torch.zeros((1,) * min(tensor.ndim, 1), dtype=tensor.dtype) for tensor in tensors]
    numbers = [] if isinstance(args[0], list) else [value for value in args if isinstance(value, int | float)]
    return reduce(torch.add, [*samples[1:], *numbers], samples[0]).dtype


def arithmetic(args: tuple, options: dict, tensors: list[torch.Tensor]) -> torch.dtype:
    return _among(promoted(args, options, tensors), _WIDE)


def product(args: tuple, options: dict, tensors: list[torch.Tensor]) -> torch.dtype:
    return _among(promoted(args, options, tensors), _WIDE | {torch.bool})


def real(args: tuple, options: dict, tensors: list[torch.Tensor]) -> torch.dtype:
    """For operators that turn whole numbers into floats."""
    dtype = promoted(args, options, tensors)
    return dtype if dtype in FLOATS else torch.get_default_dtype()


def total(args: tuple, options: dict, tensors: list[torch.Tensor]) -> torch.dtype:
    own = first(args, options, tensors)
    return floating(args, options, tensors) if own in FLOATS or options.get("dtype") else torch.int64


def bits(args: tuple, options: dict, tensors: list[torch.Tensor]) -> torch.dtype:
    """For bitwise operators, which are logical ones on truth values."""
    return _among(promoted(args, options, tensors), frozenset([torch.bool]))


def truths(args: tuple, options: dict, tensors: list[torch.Tensor]) -> torch.dtype:
    return _among(tensors[0].dtype, frozenset([torch.bool]))


def source(args: tuple, options: dict, tensors: list[torch.Tensor]) -> torch.dtype:
    """For a copy, whose values are cast when they are written."""
    return _among(tensors[1].dtype, REALS)


def always(dtype: torch.dtype) -> Policy:
    def policy(args: tuple, options: dict, tensors: list[torch.Tensor]) -> torch.dtype:
        first(args, options, tensors)
        return dtype

    return policy


def cast(value: Any, old: torch.dtype, new: torch.dtype) -> Any:
    """``value`` converted. Rounding from one float to another does not count."""
    if old is new or _among(new, REALS) in FLOATS or old is torch.bool:
        return value
    if new is torch.bool:
        return T.elementwise("ne", value, 0)
    value = T.elementwise("trunc", value) if old in FLOATS else value
    if new in _WIDE:
        return value
    limits = torch.iinfo(new)
    wrapped = T.elementwise("remainder", T.elementwise("sub", value, limits.min), 2**limits.bits)
    return T.elementwise("add", wrapped, limits.min)
