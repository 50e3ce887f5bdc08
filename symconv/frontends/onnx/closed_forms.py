"""Constants with an open side, such as a mask that a file builds from its input's length, as patterns."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from symconv.frontends import tensors as T
from symconv.frontends.onnx.calls import NodeCall, Value
from symconv.frontends.onnx.constants import TypedConstant, numpy_dtype
from symconv.frontends.onnx.operators.layout import reshaped, slices
from symconv.frontends.onnx.operators.pointwise import PLAIN, TESTS, is_float, is_wide_integer
from symconv.frontends.onnx.operators.products import visible_triangle
from symconv.frontends.tensors import closed_forms as C
from symconv.sizes import Slice, is_open


def _operand(call: NodeCall, position: int) -> T.Constant:
    value = call.tensor(position)
    assert isinstance(value, TypedConstant)
    is_one_size = value.holds_sizes and math.prod(value.shape) == 1
    return C.described(value.shape, value.load().item()) if is_one_size else value


def _operands(call: NodeCall) -> list[T.Constant]:
    return [_operand(call, position) for position in range(len(call.inputs))]


def _range(call: NodeCall) -> T.Constant:
    start, stop, step = (call.setting(*each) for each in enumerate(("start", "limit", "delta")))
    return C.ramp(math.ceil((stop - start) / step) if is_float(call.dtype) else -((start - stop) // step), start, step)


def _unsqueeze(call: NodeCall) -> T.Constant:
    x, axes = _operand(call, 0), np.ravel(call.setting(1, "axes")).tolist()
    rank, sizes = x.ndim + len(axes), iter(x.shape)
    return x.reshape([1 if axis in axes or axis - rank in axes else next(sizes) for axis in range(rank)])


def _squeeze(call: NodeCall) -> T.Constant:
    x, axes = _operand(call, 0), call.setting(1, "axes")
    is_dropped = (size == 1 if axes is None else k in axes or k - x.ndim in axes for k, size in enumerate(x.shape))
    return x.reshape(T.completed_shape(x.shape, [n for n, goes in zip(x.shape, is_dropped, strict=True) if not goes]))


def _slice(call: NodeCall) -> T.Constant:
    x = _operand(call, 0)
    for axis, kept in slices(call, x.shape):
        x = C.sliced(x, axis, Slice.of(x.shape[axis], kept.start, kept.stop, kept.step, is_map=False))
    return x


def _expand(call: NodeCall) -> T.Constant:
    x = _operand(call, 0)
    return C.described(T.broadcast_shape(x.shape, call.setting(1, "shape")), C.pattern_of(x))


def _cast(call: NodeCall) -> T.Constant:
    x, source = _operand(call, 0), call.dtype
    call.dtype = numpy_dtype(call.attribute("to")) if len(call.inputs) == 1 else np.dtype(call.dtypes[1])
    if call.dtype.kind == "b":
        return C.function_of("ne", x, 0)
    return C.function_of("trunc", x) if is_float(source) and call.dtype.kind == "i" else x


def _test(name: str, call: NodeCall) -> T.Constant:
    call.dtype = np.dtype(bool)
    return C.function_of(name, *_operands(call))


def _divide(call: NodeCall) -> T.Constant:
    quotient = C.function_of("div", *_operands(call))
    return quotient if is_float(call.dtype) else C.function_of("trunc", quotient)


def _where(call: NodeCall) -> T.Constant:
    call.dtype = np.dtype(call.dtypes[1])
    return C.function_of("where", *_operands(call))


def _running_sum(call: NodeCall) -> T.Constant:
    (axis,) = np.ravel(call.setting(1, "axis")).tolist()
    return C.running_sum(_operand(call, 0), axis)


_FORMS: dict[str, Callable[[NodeCall], T.Constant]] = {
    **{name: partial(lambda own, call: C.function_of(own, *_operands(call)), own) for name, own in PLAIN.items()},
    **{name: partial(_test, own) for name, own in TESTS.items()},
    "Cast": _cast,
    "CastLike": _cast,
    "Concat": lambda call: C.joined(_operands(call), call.attribute("axis")),
    "CumSum": _running_sum,
    "Div": _divide,
    "Expand": _expand,
    "Gather": lambda call: C.gathered(_operand(call, 0), call.attribute("axis", 0), [_operand(call, 1)]),
    "MatMul": lambda call: C.product(*_operands(call)),
    "Max": lambda call: reduce(partial(C.function_of, "maximum"), _operands(call)),
    "Min": lambda call: reduce(partial(C.function_of, "minimum"), _operands(call)),
    "Mod": lambda call: C.function_of("fmod" if call.attribute("fmod") else "remainder", *_operands(call)),
    "Range": _range,
    "Reshape": lambda call: (x := _operand(call, 0)).reshape(T.completed_shape(x.shape, reshaped(call, x.shape))),
    "Slice": _slice,
    "Squeeze": _squeeze,
    "Tile": lambda call: C.tiled(_operand(call, 0), call.setting(1, "repeats")),
    "Transpose": lambda call: (x := _operand(call, 0)).transpose(call.attribute("perm", range(x.ndim)[::-1])),
    "Trilu": lambda call: C.function_of("where", visible_triangle(call), _operand(call, 0), 0),
    "Unsqueeze": _unsqueeze,
    "Where": _where,
}


def typed(value: T.Constant, dtype: np.dtype) -> TypedConstant:
    return TypedConstant(value.shape, lambda: value.load().astype(dtype), value.learned, value.pattern, dtype=dtype)


def _is_exact(dtype: np.dtype | None) -> bool:
    return dtype is None or dtype.name in ("bool", "float32", "float64") or is_wide_integer(dtype)


def _holds_sizes(value: Value | None) -> bool:
    return isinstance(value, TypedConstant) and value.holds_sizes


def closed_form(call: NodeCall) -> TypedConstant | None:
    """The output of an operator on constants that meets or makes an open side, if that is followed."""
    name = call.node.op_type
    cuts_to_size = name in ("Expand", "Slice", "Tile") and not _holds_sizes(call.inputs[0])
    makes_one = (name == "Range" or cuts_to_size) and any(map(_holds_sizes, call.inputs))
    meets_one = any(isinstance(x, TypedConstant) and is_open(x.shape) for x in call.inputs)
    return _followed(call) if makes_one or meets_one else None


def with_pattern(call: NodeCall, output: TypedConstant) -> TypedConstant:
    """``output`` with its pattern, if it comes from a Range. That tells a bias by the lag from one by the position."""
    if call.node.op_type == "Range" or any(isinstance(x, TypedConstant) and x.pattern is not None for x in call.inputs):
        with suppress(T.Misfit):
            if (described := _followed(call)) is not None and described.shape == output.shape:
                return replace(output, pattern=described.pattern)
    return output


def _followed(call: NodeCall) -> TypedConstant | None:
    name, given = call.node.op_type, call.dtype
    if name not in _FORMS:
        return None
    try:
        result = _FORMS[name](call)
        call.refuse_unread_attributes()
    except T.Unsupported:
        result = None
    dtype, call.dtype = call.dtype, given
    # A narrow float may round, but what is decided in one could differ from what the pattern says.
    is_followed = is_float(dtype) or all(map(_is_exact, (dtype, *call.dtypes)))
    return typed(result, dtype) if result is not None and result.pattern is not None and is_followed else None
