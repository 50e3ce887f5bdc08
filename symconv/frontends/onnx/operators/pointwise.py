"""Operators on each element."""

import math
from functools import partial

import numpy as np

from symconv.frontends import tensors as T
from symconv.frontends.onnx.calls import Disputed, NodeCall, Translation
from symconv.frontends.onnx.constants import TypedConstant, numpy_dtype

PLAIN = {
    name: name.lower()
    for name in """Abs Acos Acosh Add Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Expm1 Floor HardSwish Log Log1p Mish
    Mul Neg Pow Reciprocal Relu Round Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Sub Tan Tanh""".split()  # noqa: SIM905
} | {"PRelu": "leaky_relu"}
TESTS = {
    "And": "logical_and",
    "Equal": "eq",
    "Greater": "gt",
    "GreaterOrEqual": "ge",
    "IsInf": "isinf",
    "IsNaN": "isnan",
    "Less": "lt",
    "LessOrEqual": "le",
    "Not": "logical_not",
    "Or": "logical_or",
    "Xor": "logical_xor",
}


def _plain(function: str, call: NodeCall) -> T.Traced:
    return T.elementwise(function, *call.tensors)


def _wrapping(function: str, call: NodeCall) -> T.Traced:
    """Arithmetic that int32 may not hold."""
    result = _plain(function, call)
    return _wrapped(result, call.dtype) if call.dtype == np.int32 else result


def _wrapped(x: T.Traced, dtype: np.dtype) -> T.Traced:
    levels = np.iinfo(dtype.name)
    return T.elementwise("wrap", x, levels.min, 2**levels.bits)


def _test(function: str, call: NodeCall) -> T.Traced:
    call.dtype = np.dtype(bool)
    return _plain(function, call)


def _with_attributes(function: str, **defaults: float) -> Translation:
    # Attributes are float32, and so are their defaults.
    settings = [(name, float(np.float32(default))) for name, default in defaults.items()]
    return lambda call: T.elementwise(function, call.x, *(call.attribute(*setting) for setting in settings))


def _of_many(function: str, call: NodeCall) -> T.Traced:
    traced = [x for x in call.tensors if isinstance(x, T.Traced)]
    others: list[T.Operand] = [*traced[1:], *(x for x in call.tensors if isinstance(x, TypedConstant))]
    total = traced[0]
    for other in others:
        total = T.elementwise(function, total, other)
    return total


def _celu(call: NodeCall) -> T.Traced:
    if (alpha := call.attribute("alpha", 1.0)) <= 0:
        raise T.Unsupported("has an alpha that is not positive")
    return T.elementwise("elu", call.x, alpha, 1, 1 / alpha)


def _shrink(call: NodeCall) -> T.Traced:
    if (level := call.attribute("lambd", 0.5)) < 0:
        raise T.Unsupported("has a negative threshold")
    return T.elementwise("shrink", call.x, level, call.attribute("bias", 0.0))


def _gelu(call: NodeCall) -> T.Traced:
    return T.elementwise({"none": "gelu", "tanh": "gelu_tanh"}[call.attribute("approximate", "none")], call.x)


def _clip(call: NodeCall) -> T.Traced:
    if any(limit is not None and math.prod(limit.shape) != 1 for limit in map(call.optional, (1, 2))):
        raise Disputed("has a limit that is not one number")
    low, high = (call.optional(n) or call.attribute(name) for n, name in ((1, "min"), (2, "max")))
    if low is not None and high is not None:
        return T.elementwise("clamp", call.tensor(0), low, high)
    if low is None and high is None:
        return call.x
    return T.elementwise("maximum" if high is None else "minimum", call.tensor(0), high if low is None else low)


def _divide(call: NodeCall) -> T.Traced:
    quotient = _plain("div", call)
    return T.elementwise("trunc", quotient) if call.dtype.kind in "iu" else quotient


def _modulo(call: NodeCall) -> T.Traced:
    truncates = call.attribute("fmod")
    if is_float(call.dtype) and not truncates and call.opset < 28:
        raise Disputed("lacks fmod=1, which floats need before opset 28")
    return _plain("fmod" if truncates else "remainder", call)


def _where(call: NodeCall) -> T.Traced:
    call.dtype = np.dtype(call.dtypes[1])
    return _plain("where", call)


def _cast(call: NodeCall) -> T.Traced:
    source = call.dtype
    call.dtype = target = numpy_dtype(call.attribute("to")) if len(call.inputs) == 1 else np.dtype(call.dtypes[1])
    if target.kind == "b":
        return T.elementwise("ne", call.x, 0)
    if is_float(target) or np.can_cast(source, target):
        return call.x
    if target.kind not in "iu":
        raise T.Unsupported(f"casts to {target}")
    if is_wide_integer(target) and (is_float(source) or target.itemsize == 8):  # a float out of range has no rule
        return T.elementwise("trunc", call.x)
    return _wrapped(call.x, target)


def is_float(dtype: np.dtype) -> bool:
    """Whether rounding to ``dtype`` is only rounding, which exact arithmetic leaves out."""
    return dtype.name in ("float16", "bfloat16", "float32", "float64")


def is_wide_integer(dtype: np.dtype) -> bool:
    return dtype.kind == "i" and dtype.itemsize >= 4


def per_element(values: np.ndarray | int, shape: tuple[int, ...], axis: int, block_size: int) -> np.ndarray:
    """The scale or zero point of a quantiser, as float64 that broadcasts against a tensor of ``shape``."""
    values = np.asarray(values, float)
    if values.size == 1:
        return values.reshape(())
    if block_size:
        return values.take(np.arange(shape[axis]) // block_size, axis)
    return values.reshape(-1, *[1] * (len(shape) - 1 - axis % len(shape)))


def _scale_and_zero(call: NodeCall) -> list[T.Operand]:
    layout = call.x.shape, call.attribute("axis", 1), call.attribute("block_size", 0)
    scale, zero = call.weights(1), call.optional_weights(2) or T.Constant.of(0)
    arrays = [per_element(values.load(), *layout) for values in (scale, zero)]
    return [T.Constant.of(array) if array.ndim else array.item() for array in arrays]


def _quantize(call: NodeCall) -> T.Traced:
    call.dtype = np.dtype(np.uint8 if call.optional(2) is None else call.dtypes[2])
    if call.dtype.kind not in "iu":
        raise T.Unsupported(f"quantises to {call.dtype}")
    levels = np.iinfo(call.dtype.name)
    return T.elementwise("quantize", call.x, *_scale_and_zero(call), levels.min, levels.max)


def _dequantize(call: NodeCall) -> T.Traced:
    call.dtype = np.dtype(call.dtypes[1])
    return T.elementwise("dequantize", call.x, *_scale_and_zero(call))


def _dropout(call: NodeCall) -> T.Traced:
    if call.setting(2, "training_mode"):
        raise T.Unsupported("drops values at random (export the model in eval mode)")
    return call.x


#: Those that mean the same on integers and truth values of any width.
FOR_ANY_DTYPE: dict[str, Translation] = {
    **{name: partial(_test, function) for name, function in TESTS.items()},
    "Cast": _cast,
    "CastLike": _cast,
    "Clip": _clip,
    "DequantizeLinear": _dequantize,
    "Max": partial(_of_many, "maximum"),
    "Min": partial(_of_many, "minimum"),
    "Where": _where,
}
FOR_WIDE_INTEGERS = frozenset({"Abs", "Add", "Div", "Mod", "Mul", "Neg", "Relu", "Sign", "Sub"})

TRANSLATIONS: dict[str, Translation] = {
    **FOR_ANY_DTYPE,
    **{name: partial(_plain, function) for name, function in PLAIN.items()},
    **{name: partial(_wrapping, PLAIN[name]) for name in ("Abs", "Add", "Mul", "Neg", "Sub")},
    "Celu": _celu,
    "Div": _divide,
    "Dropout": _dropout,
    "Elu": _with_attributes("elu", alpha=1),
    "Gelu": _gelu,
    "HardSigmoid": _with_attributes("hardsigmoid", alpha=0.2, beta=0.5),
    "LeakyRelu": _with_attributes("leaky_relu", alpha=0.01),
    "Mean": lambda call: T.elementwise("div", _of_many("add", call), len(call.inputs)),
    "Mod": _modulo,
    "QuantizeLinear": _quantize,
    "Selu": _with_attributes("elu", alpha=1.6732632423543772, gamma=1.0507009873554805),
    "Shrink": _shrink,
    "Sum": partial(_of_many, "add"),
    "Swish": lambda call: T.elementwise("silu", call.x),
    "ThresholdedRelu": lambda call: T.elementwise("threshold", call.x, call.attribute("alpha", 1.0), 0),
}
