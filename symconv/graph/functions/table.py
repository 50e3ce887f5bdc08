"""The table of functions of elements. Settings, such as a slope, are further operands, and may be Python numbers."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import sympy as sp

from symconv.graph.functions.base import OnnxOp, OnnxValue, Parity
from symconv.graph.numbers import exact_product, largest, ordered, widened

if TYPE_CHECKING:
    from torch import Tensor

#: Its signature depends on the library and on the row.
Form: TypeAlias = Callable[..., Any]
Numbers: TypeAlias = np.ndarray | float


@dataclass(frozen=True, eq=False, repr=False)
class Definition:
    """One row of the table: a function by ``name``, as each library computes it. It pickles as its name.

    The forms are ``numpy(*operands)``, ``torch(torch, *operands)``, ``onnx(op, *operands)`` and, if it has a formula,
    ``sympy(*operands)``. ``parity`` holds when every operand is an input. ``scales`` tells that a zero as the first
    operand gives zero, whatever the others.
    """

    name: str
    numpy: Form
    torch: Form
    onnx: Form
    sympy: Form | None = None
    parity: Parity | None = None
    scales: bool = False

    def __reduce__(self) -> tuple[Callable[[str], Definition], tuple[str]]:
        return _named, (self.name,)

    def __repr__(self) -> str:
        return f"FUNCTIONS[{self.name!r}]"


def _named(name: str) -> Definition:
    return FUNCTIONS[name]


def _are_numbers(*operands: object) -> bool:
    """Whether settings are the same in every channel, as a library's fused kernels need."""
    return all(isinstance(operand, int | float) for operand in operands)


# ---- NumPy


def _in_floats(form: Form) -> Form:
    """NumPy's transcendental functions reject fractions."""
    return lambda *operands: form(*(np.asarray(x, complex if np.iscomplexobj(x) else float) for x in operands))


def _truth(test: Form) -> Form:
    return lambda *operands: np.asarray(test(*operands)).astype(np.int64)


def _without_overflow(form: Form) -> Form:
    """A sum or a difference, which turns to Python's integers before int64 overflows."""
    return lambda *operands: form(*(widened(x, 2) if isinstance(x, np.ndarray) else x for x in operands))


def _product(a: Numbers, b: Numbers) -> np.ndarray:
    is_exact = all(np.asarray(x).dtype.kind in "iO" for x in (a, b))
    has_objects = any(isinstance(x, np.ndarray) and x.dtype == object for x in (a, b))
    return exact_product(np.asarray(a), np.asarray(b)) if is_exact or has_objects else np.multiply(a, b)


_erf = np.vectorize(math.erf, otypes=[float])


def _sigmoid(x: Numbers) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


def _clamp(x: Numbers, low: Numbers, high: Numbers) -> np.ndarray:
    return np.minimum(np.maximum(x, low), high)


def _softplus(x: Numbers, beta: Numbers = 1, threshold: Numbers = math.inf) -> np.ndarray:
    return np.where(x * beta > threshold, x, np.logaddexp(0, x * beta) / beta)


def _elu(x: Numbers, alpha: Numbers, scale: Numbers = 1, input_scale: Numbers = 1) -> np.ndarray:
    return scale * np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0) * input_scale))


# ---- PyTorch


def _on_tensors(form: Form) -> Form:
    """Most of PyTorch's functions take no Python numbers, and give truth values a type of their own."""

    def call(torch: ModuleType, *operands: Tensor) -> Tensor:
        like = next(x for x in operands if isinstance(x, torch.Tensor))
        tensors = (torch.as_tensor(x, dtype=like.dtype, device=like.device) for x in operands)
        return form(torch, *tensors).to(like.dtype)

    return call


def _torch(name: str) -> Form:
    """A function of PyTorch's, by its path from the package."""
    return _on_tensors(lambda torch, *tensors: operator.attrgetter(name)(torch)(*tensors))


def _python(form: Form) -> Form:
    """A form that needs only Python's operators."""
    return lambda _, *operands: form(*operands)


def _torch_leaky_relu(torch: ModuleType, x: Tensor, slope: Tensor) -> Tensor:
    if _are_numbers(slope):
        return torch.nn.functional.leaky_relu(x, slope)
    if not _are_numbers(x) and x.ndim == slope.ndim > 1 and slope.numel() == slope.shape[1] == x.shape[1]:
        return torch.prelu(x, slope.flatten())
    return _on_tensors(lambda torch, x, slope: torch.where(x > 0, x, x * slope))(torch, x, slope)


def _torch_elu(torch: ModuleType, x: Tensor, alpha: Tensor, scale: Tensor = 1, input_scale: Tensor = 1) -> Tensor:
    if _are_numbers(alpha, scale, input_scale):
        return torch.ops.aten.elu(x, alpha, scale, input_scale)
    return scale * torch.where(x > 0, x, alpha * torch.expm1(x * input_scale))


def _torch_softplus(torch: ModuleType, x: Tensor, beta: Tensor = 1, threshold: Tensor = math.inf) -> Tensor:
    return torch.where(x * beta > threshold, x, -torch.nn.functional.logsigmoid(-x * beta) / beta)


# ---- ONNX


def _onnx(op_type: str, **attributes: object) -> Form:
    return lambda op, *operands: op(op_type, *operands, **attributes)


def _onnx_truth(test: Form) -> Form:
    return lambda op, *operands: op("Where", test(op, *operands), 1, 0)


def _onnx_nonzero(op: OnnxOp, x: OnnxValue) -> OnnxValue:
    return op("Not", op("Equal", x, 0))


def _onnx_logical(op_type: str) -> Form:
    return _onnx_truth(lambda op, *operands: op(op_type, *(_onnx_nonzero(op, x) for x in operands)))


def _onnx_clamp(op: OnnxOp, x: OnnxValue, low: OnnxValue, high: OnnxValue) -> OnnxValue:
    return op("Min", op("Max", x, low), high)


def _onnx_trunc(op: OnnxOp, x: OnnxValue) -> OnnxValue:
    return op("Where", op("Less", x, 0), op("Ceil", x), op("Floor", x))


def _onnx_remainder(op: OnnxOp, a: OnnxValue, b: OnnxValue) -> OnnxValue:
    rest = op("Mod", a, b, fmod=1)
    return op("Where", op("Less", op("Mul", op("Sign", rest), b), 0), op("Add", rest, b), rest)


def _onnx_atan2(op: OnnxOp, y: OnnxValue, x: OnnxValue) -> OnnxValue:
    slope = op("Where", op("Equal", y, 0), 0, op("Div", y, x))
    half_turn = op("Where", op("Less", y, 0), -math.pi, math.pi)
    return op("Add", op("Atan", slope), op("Where", op("Less", x, 0), half_turn, 0))


def _onnx_logaddexp(op: OnnxOp, a: OnnxValue, b: OnnxValue) -> OnnxValue:
    gap = op("Where", op("Equal", a, b), 0, op("Abs", op("Sub", a, b)))  # also between equal infinities
    return op("Add", op("Max", a, b), op("Softplus", op("Neg", gap)))


def _onnx_ignoring_nan(op_type: str, op: OnnxOp, a: OnnxValue, b: OnnxValue) -> OnnxValue:
    return op("Where", op("IsNaN", a), b, op("Where", op("IsNaN", b), a, op(op_type, a, b)))


def _onnx_leaky_relu(op: OnnxOp, x: OnnxValue, slope: OnnxValue) -> OnnxValue:
    if _are_numbers(slope):
        return op("LeakyRelu", x, alpha=float(slope))
    return op("Where", op("Greater", x, 0), x, op("Mul", x, slope))


def _onnx_elu(
    op: OnnxOp, x: OnnxValue, alpha: OnnxValue, scale: OnnxValue = 1, input_scale: OnnxValue = 1
) -> OnnxValue:
    if _are_numbers(alpha, scale, input_scale) and scale == input_scale == 1:
        return op("Elu", x, alpha=float(alpha))
    below = op("Mul", alpha, op("Sub", op("Exp", op("Mul", x, input_scale)), 1))
    return op("Mul", scale, op("Where", op("Greater", x, 0), x, below))


def _onnx_softplus(op: OnnxOp, x: OnnxValue, beta: OnnxValue = 1, threshold: OnnxValue = math.inf) -> OnnxValue:
    scaled = op("Mul", x, beta)
    return op("Where", op("Greater", scaled, threshold), x, op("Div", op("Softplus", scaled), beta))


def _onnx_gelu_tanh(op: OnnxOp, x: OnnxValue) -> OnnxValue:
    inner = op("Mul", op("Add", x, op("Mul", op("Pow", x, 3), _GELU_CUBE)), _GELU_SCALE)
    return op("Mul", op("Mul", x, 0.5), op("Add", op("Tanh", inner), 1))


def _onnx_batch_norm(
    op: OnnxOp, x: OnnxValue, mean: OnnxValue, variance: OnnxValue, weight: OnnxValue, bias: OnnxValue, eps: OnnxValue
) -> OnnxValue:
    # A product and a sum with constants, which a runtime folds into the convolution before them.
    factor = op("Div", weight, op("Sqrt", op("Add", variance, eps)))
    return op("Add", op("Mul", x, factor), op("Sub", bias, op("Mul", mean, factor)))


# ---- The table


def _analytic(name: str, numpy: Form, parity: Parity | None = None) -> Definition:
    """A function of one number that PyTorch, ONNX and SymPy all know by ``name``."""
    return Definition(name, _in_floats(numpy), _torch(name), _onnx(name.title()), getattr(sp, name), parity)


def _comparison(name: str, onnx: Form, relation: Form) -> Definition:
    def formula(a: sp.Expr, b: sp.Expr) -> sp.Expr:
        return sp.Piecewise((1, relation(a, b)), (0, True))

    return Definition(name, _truth(getattr(operator, name)), _torch(name), _onnx_truth(onnx), formula)


def _lerp(a: Numbers, b: Numbers, weight: Numbers) -> Numbers:
    return a + weight * (b - a)


_GELU_SCALE, _GELU_CUBE = math.sqrt(2 / math.pi), 0.044715

# Each row reads: name, NumPy, PyTorch, ONNX, SymPy, parity.
# fmt: off
_ARITHMETIC = [
    Definition("add", _without_overflow(np.add), _python(operator.add), _onnx("Add"), operator.add, "odd"),
    Definition("sub", _without_overflow(np.subtract), _python(operator.sub), _onnx("Sub"), operator.sub, "odd"),
    Definition("mul", _product, _python(operator.mul), _onnx("Mul"), operator.mul, "product", scales=True),
    Definition("div", np.true_divide, _python(operator.truediv), _onnx("Div"), operator.truediv, "product",
               scales=True),
    Definition("pow", _in_floats(np.power), _python(operator.pow), _onnx("Pow"), operator.pow),
    Definition("neg", np.negative, _python(operator.neg), _onnx("Neg"), operator.neg, "odd"),
    Definition("abs", np.abs, _python(abs), _onnx("Abs"), sp.Abs, "even"),
    Definition("sign", np.sign, _torch("sign"), _onnx("Sign"), sp.sign, "odd"),
    Definition("square", lambda x: _product(x, x), _torch("square"), lambda op, x: op("Mul", x, x),
               lambda x: x**2, "even"),
    Definition("reciprocal", lambda x: np.true_divide(1, x), _torch("reciprocal"), _onnx("Reciprocal"),
               lambda x: 1 / x, "odd"),
    Definition("maximum", np.maximum, _torch("maximum"), _onnx("Max"), sp.Max),
    Definition("minimum", np.minimum, _torch("minimum"), _onnx("Min"), sp.Min),
    Definition("fmax", np.fmax, _torch("fmax"), partial(_onnx_ignoring_nan, "Max"), sp.Max),
    Definition("fmin", np.fmin, _torch("fmin"), partial(_onnx_ignoring_nan, "Min"), sp.Min),
    Definition("clamp", _clamp, _torch("clamp"), _onnx_clamp, lambda x, low, high: sp.Min(sp.Max(x, low), high)),
    Definition("lerp", _lerp, _python(_lerp), lambda op, a, b, w: op("Add", a, op("Mul", w, op("Sub", b, a))), _lerp),
    Definition("div_or_zero", lambda x, size: x / np.where(size == 0, 1, size),
               _on_tensors(lambda torch, x, size: x / torch.where(size == 0, 1, size)),
               lambda op, x, size: op("Div", x, op("Where", op("Equal", size, 0), 1, size)), scales=True),
    Definition("batch_norm", lambda x, mean, var, weight, bias, eps: (x - mean) / (var + eps) ** 0.5 * weight + bias,
               lambda _, x, mean, var, weight, bias, eps: (x - mean) * (weight / (var + eps) ** 0.5) + bias,
               _onnx_batch_norm,
               lambda x, mean, var, weight, bias, eps: (x - mean) / sp.sqrt(var + eps) * weight + bias),
]

_ANALYTIC = [
    _analytic("sqrt", np.sqrt),
    _analytic("exp", np.exp),
    _analytic("log", np.log),
    _analytic("sin", np.sin, "odd"),
    _analytic("cos", np.cos, "even"),
    _analytic("tan", np.tan, "odd"),
    _analytic("sinh", np.sinh, "odd"),
    _analytic("cosh", np.cosh, "even"),
    _analytic("tanh", np.tanh, "odd"),
    _analytic("asin", np.arcsin, "odd"),
    _analytic("acos", np.arccos),
    _analytic("atan", np.arctan, "odd"),
    _analytic("asinh", np.arcsinh, "odd"),
    _analytic("acosh", np.arccosh),
    _analytic("atanh", np.arctanh, "odd"),
    _analytic("erf", _erf, "odd"),
    Definition("erfc", np.vectorize(math.erfc, otypes=[float]), _torch("erfc"),
               lambda op, x: op("Sub", 1, op("Erf", x)), sp.erfc),
    Definition("rsqrt", _in_floats(lambda x: 1 / np.sqrt(x)), _torch("rsqrt"),
               lambda op, x: op("Reciprocal", op("Sqrt", x)), lambda x: 1 / sp.sqrt(x)),
    Definition("exp2", _in_floats(np.exp2), _torch("exp2"), lambda op, x: op("Pow", 2, x), lambda x: 2**x),
    Definition("expm1", _in_floats(np.expm1), _torch("expm1"), lambda op, x: op("Sub", op("Exp", x), 1),
               lambda x: sp.exp(x) - 1),
    Definition("log2", _in_floats(np.log2), _torch("log2"), lambda op, x: op("Div", op("Log", x), math.log(2)),
               lambda x: sp.log(x, 2)),
    Definition("log10", _in_floats(np.log10), _torch("log10"), lambda op, x: op("Div", op("Log", x), math.log(10)),
               lambda x: sp.log(x, 10)),
    Definition("log1p", _in_floats(np.log1p), _torch("log1p"), lambda op, x: op("Log", op("Add", x, 1)),
               lambda x: sp.log(1 + x)),
    Definition("atan2", _in_floats(np.arctan2), _torch("atan2"), _onnx_atan2, sp.atan2),
    Definition("hypot", _in_floats(np.hypot), _torch("hypot"),
               lambda op, a, b: op("Sqrt", op("Add", op("Mul", a, a), op("Mul", b, b))),
               lambda a, b: sp.sqrt(a**2 + b**2), "even"),
    Definition("logaddexp", _in_floats(np.logaddexp), _torch("logaddexp"), _onnx_logaddexp),
]

_ROUNDING = [
    _analytic("floor", np.floor),
    Definition("ceil", _in_floats(np.ceil), _torch("ceil"), _onnx("Ceil"), sp.ceiling),
    Definition("round", _in_floats(np.rint), _torch("round"), _onnx("Round"), parity="odd"),
    Definition("trunc", _in_floats(np.trunc), _torch("trunc"), _onnx_trunc, parity="odd"),
    Definition("remainder", np.mod, _torch("remainder"), _onnx_remainder, parity="odd"),
    Definition("fmod", _in_floats(np.fmod), _torch("fmod"), _onnx("Mod", fmod=1), parity="odd"),
    # A cast to an integer type whose values are the ``count`` from ``low`` on.
    Definition("wrap", _in_floats(lambda x, low, count: (np.trunc(x) - low) % count + low),
               _on_tensors(lambda torch, x, low, count: (x.trunc() - low) % count + low),
               lambda op, x, low, count:
                   op("Add", _onnx_remainder(op, op("Sub", _onnx_trunc(op, x), low), count), low)),
    Definition("quantize", _in_floats(lambda x, scale, zero, *ends: _clamp(np.rint(x / scale) + zero, *ends)),
               _on_tensors(lambda torch, x, scale, zero, *ends: torch.clamp((x / scale).round() + zero, *ends)),
               lambda op, x, scale, zero, *ends:
                   _onnx_clamp(op, op("Add", op("Round", op("Div", x, scale)), zero), *ends)),
    Definition("dequantize", lambda x, scale, zero: (x - zero) * scale, lambda _, x, scale, zero: (x - zero) * scale,
               lambda op, x, scale, zero: op("Mul", op("Sub", x, zero), scale)),
]

_ACTIVATIONS = [
    Definition("relu", lambda x: np.maximum(ordered(x), 0), lambda torch, x: torch.relu(x), _onnx("Relu"),
               lambda x: largest([sp.sympify(x), sp.S.Zero])),
    Definition("leaky_relu", lambda x, slope: np.where(ordered(np.asarray(x)) > 0, x, _product(x, slope)),
               _torch_leaky_relu, _onnx_leaky_relu, lambda x, slope: sp.Max(x, 0) + slope * sp.Min(x, 0), scales=True),
    Definition("sigmoid", _in_floats(_sigmoid), _torch("sigmoid"), _onnx("Sigmoid"), lambda x: 1 / (1 + sp.exp(-x))),
    Definition("log_sigmoid", _in_floats(lambda x: -np.logaddexp(0, -x)), _torch("nn.functional.logsigmoid"),
               lambda op, x: op("Neg", op("Softplus", op("Neg", x)))),
    Definition("silu", _in_floats(lambda x: x * _sigmoid(x)), _torch("nn.functional.silu"),
               lambda op, x: op("Mul", x, op("Sigmoid", x)), lambda x: x / (1 + sp.exp(-x))),
    Definition("mish", _in_floats(lambda x: x * np.tanh(_softplus(x))), _torch("nn.functional.mish"), _onnx("Mish")),
    Definition("gelu", _in_floats(lambda x: x / 2 * (1 + _erf(x / math.sqrt(2)))), _torch("nn.functional.gelu"),
               lambda op, x: op("Mul", op("Mul", x, op("Add", op("Erf", op("Div", x, math.sqrt(2))), 1)), 0.5)),
    Definition("gelu_tanh", _in_floats(lambda x: x / 2 * (1 + np.tanh(_GELU_SCALE * (x + _GELU_CUBE * x**3)))),
               lambda torch, x: torch.nn.functional.gelu(x, approximate="tanh"), _onnx_gelu_tanh),
    Definition("softsign", lambda x: x / (1 + np.abs(x)), _torch("nn.functional.softsign"), _onnx("Softsign"),
               parity="odd"),
    Definition("hardswish", lambda x: x * _clamp(x + 3, 0, 6) / 6, _torch("nn.functional.hardswish"),
               _onnx("HardSwish")),
    Definition("hardsigmoid", lambda x, slope=1 / 6, offset=0.5: _clamp(x * slope + offset, 0, 1),
               lambda _, x, slope=1 / 6, offset=0.5: (x * slope + offset).clamp(0, 1),
               lambda op, x, slope=1 / 6, offset=0.5: _onnx_clamp(op, op("Add", op("Mul", x, slope), offset), 0, 1)),
    Definition("softplus", _in_floats(_softplus), _torch_softplus, _onnx_softplus),
    Definition("elu", _in_floats(_elu), _torch_elu, _onnx_elu, scales=True),
    Definition("threshold", lambda x, level, value: np.where(x > level, x, value),
               _on_tensors(lambda torch, x, level, value: torch.where(x > level, x, value)),
               lambda op, x, level, value: op("Where", op("Greater", x, level), x, value)),
    Definition("shrink", lambda x, level, bias: np.where(np.abs(x) > level, x - np.sign(x) * bias, 0),
               lambda torch, x, level, bias: torch.where(x.abs() > level, x - x.sign() * bias, 0),
               lambda op, x, level, bias:
                   op("Where", op("Greater", op("Abs", x), level), op("Sub", x, op("Mul", op("Sign", x), bias)), 0)),
    # PyTorch's functions of these names differ from ONNX's at NaN.
    Definition("sign_zeroing_nan", lambda x: np.where(x != x, 0, np.sign(x)), _torch("sign"),
               lambda op, x: op("Where", op("IsNaN", x), 0, op("Sign", x)), sp.sign, "odd"),
    Definition("threshold_keeping_nan", lambda x, level, value: np.where(x <= level, value, x),
               _on_tensors(lambda torch, x, level, value: torch.where(x <= level, value, x)),
               lambda op, x, level, value: op("Where", op("LessOrEqual", x, level), value, x)),
    Definition("shrink_keeping_nan", lambda x, level, bias: np.where(np.abs(x) <= level, 0, x - np.sign(x) * bias),
               lambda torch, x, level, bias: torch.where(x.abs() <= level, 0, x - x.sign() * bias),
               lambda op, x, level, bias:
                   op("Where", op("LessOrEqual", op("Abs", x), level), 0,
                      op("Sub", x, op("Mul", op("Sign", x), bias)))),
]

_LOGIC = [
    _comparison("eq", _onnx("Equal"), sp.Eq),
    _comparison("ne", lambda op, a, b: op("Not", op("Equal", a, b)), sp.Ne),
    _comparison("lt", _onnx("Less"), sp.Lt),
    _comparison("le", _onnx("LessOrEqual"), sp.Le),
    _comparison("gt", _onnx("Greater"), sp.Gt),
    _comparison("ge", _onnx("GreaterOrEqual"), sp.Ge),
    Definition("isnan", _truth(_in_floats(np.isnan)), _torch("isnan"), _onnx_truth(_onnx("IsNaN")), parity="even"),
    Definition("isinf", _truth(_in_floats(np.isinf)), _torch("isinf"), _onnx_truth(_onnx("IsInf")), parity="even"),
    Definition("logical_not", _truth(lambda x: x == 0), _torch("logical_not"), _onnx_logical("Not"), parity="even"),
    Definition("logical_and", _truth(lambda a, b: (a != 0) & (b != 0)), _torch("logical_and"), _onnx_logical("And"),
               parity="even"),
    Definition("logical_or", _truth(lambda a, b: (a != 0) | (b != 0)), _torch("logical_or"), _onnx_logical("Or"),
               parity="even"),
    Definition("logical_xor", _truth(lambda a, b: (a != 0) ^ (b != 0)), _torch("logical_xor"), _onnx_logical("Xor"),
               parity="even"),
    Definition("where", lambda test, a, b: np.where(test != 0, a, b),
               _on_tensors(lambda torch, test, a, b: torch.where(test != 0, a, b)),
               lambda op, test, a, b: op("Where", op("Equal", test, 0), b, a),
               lambda test, a, b: sp.Piecewise((a, sp.Ne(test, 0)), (b, True))),
    # These two take only their shape from the first operand.
    Definition("second", lambda _, value: value, _on_tensors(lambda torch, *pair: torch.broadcast_tensors(*pair)[1]),
               lambda op, x, value: op("Expand", value, op("Shape", x)), lambda _, value: value),
    Definition("ones", np.ones_like, _torch("ones_like"), lambda op, x: op("Expand", 1, op("Shape", x)),
               lambda _: sp.S.One, "even"),
]
# fmt: on

FUNCTIONS = {row.name: row for row in (*_ARITHMETIC, *_ANALYTIC, *_ROUNDING, *_ACTIVATIONS, *_LOGIC)}
