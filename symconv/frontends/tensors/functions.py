"""The functions that front ends apply element by element. Settings, such as a slope, are further operands."""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
import sympy as sp


class Function(NamedTuple):
    """A function of arrays, whose ``name`` tells it from every other.

    ``parity`` is as for ``Pointwise``, when every operand is traced. ``scales`` tells that a zero as the first
    operand gives zero, whatever the others. ``symbolic`` is the function on SymPy expressions.
    """

    name: str
    compute: Callable[..., Any]
    parity: Literal["odd", "even", "product"] | None = None
    symbolic: Callable[..., Any] | None = None
    scales: bool = False


def _real(function: Callable[..., Any]) -> Callable[..., Any]:
    """``function`` on floats, since NumPy's transcendental functions reject fractions."""
    return lambda *operands: function(*(np.asarray(operand, dtype=float) for operand in operands))


def _truth(test: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: np.asarray(test(*operands)).astype(np.int64)


_erf = np.vectorize(math.erf, otypes=[float])


def _sigmoid(x: Any) -> Any:
    return np.exp(-np.logaddexp(0, -x))


def _clamp(x: Any, low: Any, high: Any) -> Any:
    return np.minimum(np.maximum(x, low), high)


def _softplus(x: Any, beta: Any = 1, threshold: Any = math.inf) -> Any:
    return np.where(x * beta > threshold, x, np.logaddexp(0, x * beta) / beta)


def _gelu_tanh(x: Any) -> Any:
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def _elu(x: Any, alpha: Any, scale: Any = 1, input_scale: Any = 1) -> Any:
    return scale * np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0) * input_scale))


def _batch_norm(x: Any, mean: Any, variance: Any, weight: Any, bias: Any, eps: Any) -> Any:
    return (x - mean) / (variance + eps) ** 0.5 * weight + bias


def _comparison(name: str, test: Callable[..., Any], relation: Callable[..., Any]) -> Function:
    return Function(name, _truth(test), symbolic=lambda a, b: sp.Piecewise((1, relation(a, b)), (0, True)))


_TABLE = [
    Function("neg", np.negative, "odd", lambda x: -x),
    Function("abs", np.abs, "even", sp.Abs),
    Function("sign", np.sign, "odd", sp.sign),
    Function("square", np.square, "even", lambda x: x**2),
    Function("reciprocal", lambda x: np.true_divide(1, x), "odd", lambda x: 1 / x),
    Function("sqrt", _real(np.sqrt), None, sp.sqrt),
    Function("rsqrt", _real(lambda x: 1 / np.sqrt(x)), None, lambda x: 1 / sp.sqrt(x)),
    Function("exp", _real(np.exp), None, sp.exp),
    Function("exp2", _real(np.exp2), None, lambda x: 2**x),
    Function("expm1", _real(np.expm1), None, lambda x: sp.exp(x) - 1),
    Function("log", _real(np.log), None, sp.log),
    Function("log2", _real(np.log2), None, lambda x: sp.log(x, 2)),
    Function("log10", _real(np.log10), None, lambda x: sp.log(x, 10)),
    Function("log1p", _real(np.log1p), None, lambda x: sp.log(1 + x)),
    *(
        Function(name, _real(getattr(np, name.replace("a", "arc", name[0] == "a"))), "odd", getattr(sp, name))
        for name in ("sin", "tan", "sinh", "tanh", "asin", "atan", "asinh", "atanh")
    ),
    Function("cos", _real(np.cos), "even", sp.cos),
    Function("cosh", _real(np.cosh), "even", sp.cosh),
    Function("acos", _real(np.arccos), None, sp.acos),
    Function("acosh", _real(np.arccosh), None, sp.acosh),
    Function("erf", _erf, "odd", sp.erf),
    Function("erfc", np.vectorize(math.erfc, otypes=[float]), None, sp.erfc),
    Function("floor", _real(np.floor), None, sp.floor),
    Function("ceil", _real(np.ceil), None, sp.ceiling),
    Function("round", _real(np.rint), "odd"),
    Function("trunc", _real(np.trunc), "odd"),
    Function("isnan", _truth(_real(np.isnan)), "even"),
    Function("isinf", _truth(_real(np.isinf)), "even"),
    Function("relu", lambda x: np.maximum(x, 0), None, lambda x: sp.Max(x, 0)),
    Function("sigmoid", _real(_sigmoid), None, lambda x: 1 / (1 + sp.exp(-x))),
    Function("log_sigmoid", _real(lambda x: -np.logaddexp(0, -x))),
    Function("silu", _real(lambda x: x * _sigmoid(x)), None, lambda x: x / (1 + sp.exp(-x))),
    Function("mish", _real(lambda x: x * np.tanh(_softplus(x)))),
    Function("gelu", _real(lambda x: x / 2 * (1 + _erf(x / math.sqrt(2))))),
    Function("gelu_tanh", _real(_gelu_tanh)),
    Function("softsign", lambda x: x / (1 + np.abs(x)), "odd"),
    Function("hardswish", lambda x: x * _clamp(x + 3, 0, 6) / 6),
    Function("hardsigmoid", lambda x, slope=1 / 6, offset=0.5: _clamp(x * slope + offset, 0, 1)),
    Function("softplus", _real(_softplus)),  # x, beta, threshold
    Function("elu", _real(_elu), scales=True),  # x, alpha, scale, input_scale
    Function(
        "leaky_relu",
        lambda x, slope: np.where(x > 0, x, x * slope),
        symbolic=lambda x, slope: sp.Max(x, 0) + slope * sp.Min(x, 0),
        scales=True,
    ),
    Function("threshold", lambda x, level, value: np.where(x > level, x, value)),
    Function("shrink", lambda x, level, bias: np.where(np.abs(x) > level, x - np.sign(x) * bias, 0)),
    Function("clamp", _clamp, None, lambda x, low, high: sp.Min(sp.Max(x, low), high)),
    Function("add", np.add, "odd", lambda a, b: a + b),
    Function("sub", np.subtract, "odd", lambda a, b: a - b),
    Function("mul", np.multiply, "product", lambda a, b: a * b, scales=True),
    Function("div", np.true_divide, "product", lambda a, b: a / b, scales=True),
    Function("pow", _real(np.power), None, lambda a, b: a**b),
    Function("maximum", np.maximum, None, sp.Max),
    Function("minimum", np.minimum, None, sp.Min),
    Function("remainder", np.mod, "odd"),
    Function("fmod", _real(np.fmod), "odd"),
    Function("atan2", _real(np.arctan2), None, sp.atan2),
    Function("hypot", _real(np.hypot), "even", lambda a, b: sp.sqrt(a**2 + b**2)),
    Function("logaddexp", _real(np.logaddexp)),
    Function("lerp", lambda a, b, weight: a + weight * (b - a), None, lambda a, b, weight: a + weight * (b - a)),
    _comparison("eq", np.equal, sp.Eq),
    _comparison("ne", np.not_equal, sp.Ne),
    _comparison("lt", np.less, sp.Lt),
    _comparison("le", np.less_equal, sp.Le),
    _comparison("gt", np.greater, sp.Gt),
    _comparison("ge", np.greater_equal, sp.Ge),
    Function("logical_not", _truth(lambda x: x == 0), "even"),
    Function("logical_and", _truth(lambda a, b: (a != 0) & (b != 0)), "even"),
    Function("logical_or", _truth(lambda a, b: (a != 0) | (b != 0)), "even"),
    Function("logical_xor", _truth(lambda a, b: (a != 0) ^ (b != 0)), "even"),
    Function(
        "where",
        lambda test, a, b: np.where(test != 0, a, b),
        symbolic=lambda test, a, b: sp.Piecewise((a, sp.Ne(test, 0)), (b, True)),
    ),
    Function("batch_norm", _batch_norm, None, _batch_norm),
    Function("second", lambda _, value: value, None, lambda _, value: value),
]

FUNCTIONS = {function.name: function for function in _TABLE}
