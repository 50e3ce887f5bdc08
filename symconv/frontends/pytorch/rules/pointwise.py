"""Operators that work element by element."""

import math
from collections.abc import Callable, Hashable
from functools import partial

import torch
from torch._ops import OpOverload

from symconv.frontends import tensors as T
from symconv.frontends.pytorch.operators import Invocation, Operator, tensors_in
from symconv.frontends.pytorch.rules import dtypes
from symconv.frontends.pytorch.rules.registry import RULES, Rule, rule
from symconv.frontends.tensors import apply

_SELU = (1.6732632423543772848170429916717, 1.0507009873554804934193349852946)


def by_pytorch(func: OpOverload, operator: Operator) -> Rule:
    """The rule for any other operator that PyTorch marks as pointwise: PyTorch computes it."""

    def policy(call: Invocation) -> torch.dtype:
        if any(tensor.is_complex() for tensor in call.tensors):
            raise dtypes.NotReal(f"calls {operator.name} on complex numbers")
        if any(tensor.dtype not in dtypes.FLOATS for tensor in call.tensors) or tensors_in(call.kwargs.values()):
            raise T.Unsupported(f"calls the unsupported operator {operator.name}")
        if (dtype := dtypes.pointwise(call)) not in dtypes.FLOATS:
            raise T.Unsupported(f"calls the unsupported operator {operator.name}")
        return dtype

    def lower(*args: object, **options: Hashable) -> T.Traced:
        tensors = [value for value in args if isinstance(value, T.Array)]
        arguments = tuple(... if isinstance(value, T.Array) else value for value in args)
        return T.elementwise(T.AtenOperator(str(func), arguments, tuple(options.items())), *tensors)

    return Rule(lower, policy)


def scaled(value: T.Operand, factor: float) -> T.Operand:
    if factor == 1:
        return value
    return value * factor if isinstance(value, int | float) else apply("mul", value, factor)


def _pointwise(names: str, *, is_typed: bool = False) -> Callable[[Callable[..., T.Operand]], Callable[..., T.Operand]]:
    return rule(names, dtypes.pointwise, is_typed=is_typed)


def _wrapping(names: str, lower: Callable[..., T.Array]) -> None:
    """Register an operator whose result on integers may not fit their dtype."""
    _pointwise(names, is_typed=True)(lambda dtype, *args, **options: dtypes.wrapped(lower(*args, **options), dtype))


for _names, _policy in (
    ("relu floor ceil trunc remainder fmod maximum minimum fmax fmin where", dtypes.pointwise),
    ("reciprocal sqrt rsqrt exp exp2 expm1 log log2 log10 log1p erf erfc atan2 hypot logaddexp", dtypes.pointwise),
    ("sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh", dtypes.pointwise),
    ("sigmoid silu mish hardswish hardsigmoid log_sigmoid lerp", dtypes.pointwise),
    ("eq ne lt le gt ge isnan isinf logical_not logical_and logical_or logical_xor", dtypes.comparing),
):
    RULES.update({name: Rule(partial(apply, name), _policy) for name in _names.split()})
for _name in ("not", "and", "or", "xor"):
    RULES[f"bitwise_{_name}"] = Rule(partial(apply, f"logical_{_name}"), dtypes.bits)
RULES["where."] = None  # with one argument it is ``nonzero``


def _divide(a: T.Operand, b: T.Operand, rounding_mode: str | None = None) -> T.Array:
    quotient = apply("div", a, b)
    return quotient if rounding_mode is None else apply(rounding_mode, quotient)


for _name in ("neg", "abs", "square", "mul"):
    _wrapping(_name, partial(apply, _name))
_wrapping("add", lambda a, b, alpha=1: apply("add", a, scaled(b, alpha)))
_wrapping("sub", lambda a, b, alpha=1: apply("sub", a, scaled(b, alpha)))
_wrapping("rsub", lambda a, b, alpha=1: apply("sub", b, scaled(a, alpha)))
_wrapping("addcmul", lambda x, a, b, value=1: apply("add", x, scaled(apply("mul", a, b), value)))
_wrapping("div", _divide)
_wrapping("floor_divide", partial(_divide, rounding_mode="floor"))
_pointwise("addcdiv")(lambda x, a, b, value=1: apply("add", x, scaled(apply("div", a, b), value)))
_pointwise("sign sgn")(partial(apply, "sign_zeroing_nan"))
_pointwise("clamp_min max.other")(partial(apply, "maximum"))
_pointwise("clamp_max min.other")(partial(apply, "minimum"))
_pointwise("hardtanh")(lambda x, low=-1, high=1: apply("clamp", x, low, high))
_pointwise("relu6")(lambda x: apply("clamp", x, 0, 6))
_pointwise("leaky_relu")(lambda x, slope=0.01: apply("leaky_relu", x, slope))
_pointwise("elu")(lambda x, alpha=1, scale=1, input_scale=1: apply("elu", x, alpha, scale, input_scale))
_pointwise("selu")(lambda x: apply("elu", x, *_SELU))
_pointwise("celu")(lambda x, alpha=1: apply("elu", x, alpha, 1, 1 / alpha))
_pointwise("gelu")(lambda x, approximate="none": apply("gelu_tanh" if approximate == "tanh" else "gelu", x))
_pointwise("softplus")(lambda x, beta=1, threshold=20: apply("softplus", x, beta, threshold))
_pointwise("threshold")(partial(apply, "threshold_keeping_nan"))
_pointwise("hardshrink")(lambda x, level=0.5: apply("shrink_keeping_nan", x, level, 0))
_pointwise("softshrink")(lambda x, level=0.5: apply("shrink_keeping_nan", x, level, level))
_pointwise("masked_fill")(lambda x, mask, value: apply("where", mask, value, x))
_pointwise("_prelu_kernel")(partial(apply, "leaky_relu"))


@_pointwise("pow", is_typed=True)
def _power(dtype: torch.dtype, base: T.Operand, exponent: T.Operand) -> T.Array:
    """On integers a negative power is cut to a whole number, and a large one loses the digits that wrapping keeps."""
    if dtype not in dtypes.FLOATS and not (isinstance(exponent, int) and (dtype is torch.int64 or exponent <= 2)):
        raise T.Unsupported("raises integers to a power that may be negative or overflow")
    return dtypes.wrapped(apply("pow", base, exponent), dtype)


@_pointwise("round")
def _round(x: T.Traced, decimals: int = 0) -> T.Operand:
    return scaled(apply("round", scaled(x, 10**decimals)), 10**-decimals)


@_pointwise("clamp")
def _clamp(x: T.Array, low: T.Operand | None = None, high: T.Operand | None = None) -> T.Array:
    return apply("clamp", x, -math.inf if low is None else low, math.inf if high is None else high)


@_pointwise("logit")
def _logit(x: T.Array, eps: float | None = None) -> T.Array:
    if eps is not None and eps > 0.5:
        raise T.Unsupported("calls logit with bounds that cross, on which PyTorch's kernels differ")
    x = x if eps is None or eps < 0 else apply("clamp", x, eps, 1 - eps)
    return apply("log", apply("div", x, apply("sub", 1, x)))


@rule("nan_to_num", is_typed=True)
def _nan_to_num(
    dtype: torch.dtype, x: T.Traced, nan: float | None = None, high: float | None = None, low: float | None = None
) -> T.Array:
    largest = torch.finfo(dtype).max
    bounded = apply("where", apply("gt", x, 0), largest if high is None else high, -largest if low is None else low)
    return apply("where", apply("isnan", x), nan or 0, apply("where", apply("isinf", x), bounded, x))


@rule("rrelu")
def _rrelu(x: T.Traced, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False, *_: object) -> T.Array:
    if lower > upper:
        raise T.Misfit("the least slope is larger than the greatest")
    if training:
        raise T.Unsupported("draws random numbers (rrelu)")
    return apply("leaky_relu", x, (lower + upper) / 2)


@rule("glu")
def _glu(x: T.Traced, dim: int = -1) -> T.Array:
    value, gate = T.split(x, dim, [x.shape[x.axis(dim)] // 2] * 2)
    return apply("mul", value, apply("sigmoid", gate))
