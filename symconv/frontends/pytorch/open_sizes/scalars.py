"""Sizes in tensors of one number, which a model gets by combining a side with a buffer such as its kernel's size."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import torch

from symconv.frontends.pytorch.open_sizes.numbers import plain, wrapped
from symconv.frontends.pytorch.operators import Invocation
from symconv.frontends.pytorch.standins import Memoryless
from symconv.sizes import Size, larger, smaller
from symconv.sizes.size import DOUBLE, SINGLE, FloatSize

_BITS = {torch.float32: SINGLE, torch.float64: DOUBLE}
_COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_ROUNDINGS: dict[str, Callable[[float], int]] = {"floor": math.floor, "ceil": math.ceil, "trunc": math.trunc}
_ARITHMETIC: dict[str, Callable[..., float]] = {
    "add": operator.add,
    "sub": operator.sub,
    "rsub": lambda a, b: b - a,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
}
_OF_WHOLES: dict[str, Callable[..., float]] = {
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "maximum": larger,
    "minimum": smaller,
    "clamp_min": larger,
    "clamp": larger,  # with a lower bound alone
}
_KEEP = ("alias", "clone", "detach", "_to_copy")


class SizeTensor(Memoryless):
    """A tensor without axes that holds ``number``."""

    number: float | FloatSize

    @staticmethod
    def of(number: float | FloatSize, dtype: torch.dtype) -> SizeTensor:
        tensor = SizeTensor.of_shape((), dtype, "cpu")
        tensor.number = number
        return tensor

    def frozen(self) -> torch.Tensor:
        number = float(self.number) if self.dtype.is_floating_point else int(self.number)
        return torch.tensor(number, dtype=self.dtype, device="cpu")


def is_scalar_arithmetic(call: Invocation) -> bool:
    """Whether a call has sizes among its operands, and no tensors but single whole numbers on the CPU."""
    has_size = any(type(value) in (Size, FloatSize, SizeTensor) for value in plain(call.args))
    are_numbers = (type(x) is SizeTensor or (x.dtype is torch.int64 and not x.ndim and x.is_cpu) for x in call.tensors)
    return has_size and bool(call.tensors) and not call.operator.written and all(are_numbers)


def computed(call: Invocation) -> object:
    """The result of scalar arithmetic, or ``None`` if it is not followed."""
    name, options = call.operator.name, {key: value for key, value in call.kwargs.items() if value is not None}
    operands: list[Any] = [_number(value) for value in plain(call.args)]
    if name == "_local_scalar_dense":
        return wrapped(operands[0]) if call.tensors[0].dtype is not torch.float32 else None
    if name not in (*_ARITHMETIC, *_OF_WHOLES, *_COMPARISONS, *_ROUNDINGS, *_KEEP) or operands[2:]:
        return None
    if (name, options) == ("div", {"rounding_mode": "floor"}):
        name = "floor_divide"
    elif options and (name != "_to_copy" or torch.device(options.get("device", "cpu")).type != "cpu"):
        return None
    samples = list(map(_sample, plain(call.args)))
    dtype = torch.result_type(*samples) if name in _COMPARISONS else call.func(*samples, **call.kwargs).dtype
    if dtype is torch.int64:
        operands = list(map(math.trunc, operands))
    elif (
        dtype in _BITS
        and name not in _OF_WHOLES
        and all(getattr(x, "bits", _BITS[dtype]) == _BITS[dtype] for x in operands)
    ):
        operands = [FloatSize.of(0, _BITS[dtype]) + operand for operand in operands]
    else:
        return None
    if name in _COMPARISONS:
        return torch.tensor(_COMPARISONS[name](*operands), device="cpu")
    if name in _ROUNDINGS:
        whole = _ROUNDINGS[name](*operands)
        return SizeTensor.of(FloatSize.of(whole, _BITS[dtype]) if dtype in _BITS else whole, dtype)
    return SizeTensor.of(operands[0] if name in _KEEP else (_ARITHMETIC | _OF_WHOLES)[name](*operands), dtype)


def _number(value: torch.Tensor | float) -> float | FloatSize:
    return value.number if type(value) is SizeTensor else value.item() if isinstance(value, torch.Tensor) else value


def _sample(value: object) -> object:
    """An operand of the same type."""
    if isinstance(value, torch.Tensor):
        return torch.ones((), dtype=value.dtype, device="cpu")
    return {Size: 1, FloatSize: 1.0}.get(type(value), value)
