"""Operators that work element by element."""

import math
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import _disable_current_modes

from symconv.frontends import tensors as T
from symconv.frontends.pytorch.operators import Operator, replaced, tensors_in
from symconv.frontends.pytorch.rules import dtypes
from symconv.frontends.pytorch.rules.registry import RULES, Rule, rule

_TRUTH = dtypes.always(torch.bool)
_SELU = (1.6732632423543772848170429916717, 1.0507009873554804934193349852946)


def apply(name: str, *operands: Any) -> Any:
    """A function of operands that may all be constants."""
    if any(isinstance(operand, complex) for operand in operands):
        raise T.Unsupported("computes with complex numbers")
    if any(isinstance(operand, T.Traced) for operand in operands):
        return T.elementwise(name, *operands)
    arrays = [operand if isinstance(operand, T.Constant) else T.Constant.of(operand) for operand in operands]
    return T.Constant(
        tuple(torch.broadcast_shapes(*(array.shape for array in arrays))),
        lambda: T.FUNCTIONS[name].compute(*(array.load() for array in arrays)),
        any(array.learned for array in arrays),
    )


def by_pytorch(func: Any, operator: Operator) -> Rule:
    """The rule for any other operator that PyTorch marks as pointwise: PyTorch computes it."""

    def policy(args: tuple, options: dict, tensors: list[torch.Tensor]) -> torch.dtype:
        samples, keywords = replaced((args, options), lambda x: torch.ones((1,) * min(x.ndim, 1), dtype=x.dtype))
        dtype = func(*samples, **keywords).dtype
        if not {dtype, *(tensor.dtype for tensor in tensors)} <= dtypes.FLOATS or tensors_in(options.values()):
            raise T.Unsupported(f"calls the unsupported operator {operator.name}")
        return dtype

    def lower(*args: Any, **options: Any) -> T.Traced:
        places = [n for n, value in enumerate(args) if isinstance(value, T.Traced | T.Constant)]
        settings = [None if n in places else value for n, value in enumerate(args)]

        def compute(*arrays: Any) -> np.ndarray:
            with _disable_current_modes():
                given = {n: torch.from_numpy(np.array(array, float)) for n, array in zip(places, arrays, strict=True)}
                return func(*(given.get(n, value) for n, value in enumerate(settings)), **options).numpy()

        return T.elementwise(T.Function(f"{func}{settings}{options or ''}", compute), *(args[n] for n in places))

    return Rule(lower, policy)


def scaled(value: Any, factor: float) -> Any:
    if factor == 1:
        return value
    return value * factor if isinstance(value, int | float) else apply("mul", value, factor)


for _names, _policy in (
    ("neg abs sign square relu floor ceil trunc remainder fmod", dtypes.arithmetic),
    ("reciprocal sqrt rsqrt exp exp2 expm1 log log2 log10 log1p erf erfc sigmoid atan2 hypot logaddexp", dtypes.real),
    ("sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh", dtypes.real),
    ("silu mish hardswish hardsigmoid log_sigmoid lerp", dtypes.floating),
    ("eq ne lt le gt ge isnan isinf logical_not logical_and logical_or logical_xor", _TRUTH),
    ("maximum minimum where", dtypes.promoted),
    ("mul", dtypes.product),
):
    RULES.update({name: Rule(partial(apply, name), _policy) for name in _names.split()})
for _name in ("not", "and", "or", "xor"):
    RULES[f"bitwise_{_name}"] = Rule(partial(apply, f"logical_{_name}"), dtypes.bits)
RULES["where."] = None  # with one argument it is ``nonzero``

rule("add", dtypes.arithmetic)(lambda a, b, alpha=1: apply("add", a, scaled(b, alpha)))
rule("sub", dtypes.arithmetic)(lambda a, b, alpha=1: apply("sub", a, scaled(b, alpha)))
rule("rsub", dtypes.arithmetic)(lambda a, b, alpha=1: apply("sub", b, scaled(a, alpha)))
rule("addcmul", dtypes.arithmetic)(lambda x, a, b, value=1: apply("add", x, scaled(apply("mul", a, b), value)))
rule("addcdiv", dtypes.real)(lambda x, a, b, value=1: apply("add", x, scaled(apply("div", a, b), value)))
rule("pow", dtypes.arithmetic)(partial(apply, "pow"))
rule("sgn", dtypes.arithmetic)(partial(apply, "sign"))
rule("clamp_min", dtypes.promoted)(partial(apply, "maximum"))
rule("clamp_max", dtypes.promoted)(partial(apply, "minimum"))
rule("max.other fmax", dtypes.promoted)(partial(apply, "maximum"))
rule("min.other fmin", dtypes.promoted)(partial(apply, "minimum"))
rule("hardtanh", dtypes.first)(lambda x, low=-1, high=1: apply("clamp", x, low, high))
rule("relu6", dtypes.first)(lambda x: apply("clamp", x, 0, 6))
rule("leaky_relu")(lambda x, slope=0.01: apply("leaky_relu", x, slope))
rule("elu")(lambda x, alpha=1, scale=1, input_scale=1: apply("elu", x, alpha, scale, input_scale))
rule("selu")(lambda x: apply("elu", x, *_SELU))
rule("celu")(lambda x, alpha=1: apply("elu", x, alpha, 1, 1 / alpha))
rule("gelu")(lambda x, approximate="none": apply("gelu_tanh" if approximate == "tanh" else "gelu", x))
rule("softplus")(lambda x, beta=1, threshold=20: apply("softplus", x, beta, threshold))
rule("threshold", dtypes.first)(partial(apply, "threshold"))
rule("hardshrink")(lambda x, level=0.5: apply("shrink", x, level, 0))
rule("softshrink")(lambda x, level=0.5: apply("shrink", x, level, level))
rule("_prelu_kernel")(partial(apply, "leaky_relu"))
rule("masked_fill")(lambda x, mask, value: apply("where", mask, value, x))
rule("floor_divide", dtypes.arithmetic)(lambda a, b: apply("floor", apply("div", a, b)))


@rule("div", dtypes.real)
@rule("div.Tensor_mode div.Scalar_mode")
def _divide(a: Any, b: Any, rounding_mode: str | None = None) -> T.Traced:
    quotient = apply("div", a, b)
    return quotient if rounding_mode is None else apply(rounding_mode, quotient)


@rule("round", dtypes.arithmetic)
def _round(x: T.Traced, decimals: int = 0) -> T.Traced:
    return scaled(apply("round", scaled(x, 10**decimals)), 10**-decimals)


@rule("clamp", dtypes.promoted)
def _clamp(x: Any, low: Any = None, high: Any = None) -> T.Traced:
    return apply("clamp", x, -math.inf if low is None else low, math.inf if high is None else high)


@rule("logit", dtypes.real)
def _logit(x: T.Traced, eps: float | None = None) -> T.Traced:
    x = x if eps is None else apply("clamp", x, eps, 1 - eps)
    return apply("log", apply("div", x, apply("sub", 1, x)))


@rule("nan_to_num")
def _nan_to_num(x: T.Traced, nan: float | None = None, high: float | None = None, low: float | None = None) -> T.Traced:
    bounded = apply("where", apply("gt", x, 0), _or(high, math.inf), _or(low, -math.inf))
    return apply("where", apply("isnan", x), nan or 0, apply("where", apply("isinf", x), bounded, x))


def _or(limit: float | None, infinity: float) -> float:
    return math.copysign(torch.finfo(torch.float32).max, infinity) if limit is None else limit


@rule("rrelu")
def _rrelu(x: T.Traced, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False, *_: Any) -> T.Traced:
    if training:
        raise T.Unsupported("draws random numbers (rrelu)")
    return apply("leaky_relu", x, (lower + upper) / 2)


@rule("glu")
def _glu(x: T.Traced, dim: int = -1) -> T.Traced:
    value, gate = T.split(x, dim, [x.shape[x.axis(dim)] // 2] * 2)
    return apply("mul", value, apply("sigmoid", gate))
