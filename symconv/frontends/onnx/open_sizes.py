"""The arithmetic that a file does on its own shapes, where some sides are open (see :mod:`symconv.sizes`).

A constant that holds sizes is an array of objects, and keeps the dtype that the file gives it.
"""

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from symconv.frontends.onnx.calls import NodeCall, Value
from symconv.frontends.onnx.constants import TypedConstant, numpy_dtype
from symconv.sizes import Size, larger, smaller
from symconv.sizes.runs import current_run
from symconv.sizes.size import DOUBLE, SINGLE, FloatSize

_BITS = {np.dtype(np.float32): SINGLE, np.dtype(np.float64): DOUBLE}
_MOVES = frozenset({"Concat", "Gather", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze", "Where"})
_COMPARISONS = {
    "Equal": operator.eq,
    "Less": operator.lt,
    "LessOrEqual": operator.le,
    "Greater": operator.gt,
    "GreaterOrEqual": operator.ge,
}
_ARITHMETIC: dict[str, Callable[..., object]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Neg": operator.neg,
    "Abs": abs,
}


def _larger_float(a: float, b: float) -> float:
    return a if a >= b else b


_OF_FLOATS: dict[str, Callable[..., object]] = {
    "Div": operator.truediv,
    "Floor": math.floor,
    "Ceil": math.ceil,
    "Max": _larger_float,
}


def _truncated_quotient(a: int, b: int) -> int:
    return a // b if (a >= 0) == (b >= 0) else -(-a // b)


_OF_WHOLES: dict[str, Callable[..., object]] = {"Div": _truncated_quotient, "Max": larger, "Min": smaller}


def of_sizes(
    numbers: Iterable[object], shape: tuple[int, ...], dtype: np.dtype, learned: bool = False
) -> TypedConstant:
    """An ordinary constant, unless there are sizes among the ``numbers``."""
    array = np.fromiter(numbers, object).reshape(shape)
    if not any(isinstance(number, Size | FloatSize) for number in array.flat):
        return TypedConstant.known(array.astype(dtype), learned)
    return TypedConstant(shape, lambda: array, learned, dtype=dtype, holds_sizes=True)


def _objects(constant: TypedConstant) -> np.ndarray:
    return constant.load().astype(object)


def frozen(value: Value | None) -> Any:
    """A value with plain numbers for its sizes."""
    if not isinstance(value, TypedConstant) or not value.holds_sizes:
        return value
    return TypedConstant.known(value.load().astype(value.dtype), value.learned)


def fold_sizes(call: NodeCall, usual: Mapping[str, Callable[..., np.ndarray]]) -> TypedConstant | None:
    """The output of an operator on constants, some of which hold sizes; ``None`` if it is not followed.

    ``usual`` computes operators on plain arrays, which serves for those that only move entries.
    """
    name, inputs = call.node.op_type, [value for value in call.inputs if isinstance(value, TypedConstant)]
    learned = any(value.learned for value in inputs)
    if name in _MOVES:
        holds_data = range(len(inputs)) if name == "Concat" else (1, 2) if name == "Where" else (0,)
        moved = usual[name](call, *(_objects(x) if n in holds_data else frozen(x).load() for n, x in enumerate(inputs)))
        entries, shape = (moved.flat, moved.shape) if isinstance(moved, np.ndarray) else ([moved], ())
        return of_sizes(entries, shape, inputs[holds_data[0]].dtype, learned)
    own = inputs[0].dtype
    if name == "Clip" and len(inputs) == 2 and call.inputs[1] is not None:  # with a lower bound alone
        name = "Max"
    dtype = numpy_dtype(call.attribute("to")) if name == "Cast" else np.dtype(bool) if name in _COMPARISONS else own
    if (function := _function(call, name, own, dtype)) is None or (name in ("Max", "Min") and len(inputs) != 2):
        return None
    arrays = np.broadcast_arrays(*map(_objects, inputs))
    rows = ([_held(number, own) for number in row] for row in zip(*(array.flat for array in arrays), strict=True))
    return of_sizes((_held(function(*row), dtype) for row in rows), arrays[0].shape, dtype, learned)


def _function(call: NodeCall, name: str, own: np.dtype, dtype: np.dtype) -> Callable[..., object] | None:
    is_whole = own.kind == "i"
    if not {own, dtype} <= {*_BITS, np.dtype(np.int32), np.dtype(np.int64), np.dtype(bool)}:
        return None
    if name == "Cast":
        return bool if dtype.kind == "b" else math.trunc if dtype.kind == "i" else operator.pos
    if name == "Mod" and is_whole:
        return (lambda a, b: a - b * _truncated_quotient(a, b)) if call.attribute("fmod") else operator.mod
    return (_COMPARISONS | _ARITHMETIC | (_OF_WHOLES if is_whole else _OF_FLOATS)).get(name)


def _held(number: object, dtype: np.dtype) -> object:
    """A number as ``dtype`` holds it."""
    if dtype == np.int32 and isinstance(number, Size):
        FloatSize.of(number, 30)  # leaves out the sizes at which it could overflow
    if dtype not in _BITS or not isinstance(number, Size | FloatSize):
        return float(dtype.type(number)) if dtype in _BITS else number
    if isinstance(number, Size):
        return FloatSize.of(number, _BITS[dtype])
    if number.bits != _BITS[dtype]:
        raise current_run().unfollowed("converts a float that it computed from the size")
    return number
