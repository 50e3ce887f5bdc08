"""Operators on complex tensors. Most are the rule for real ones, applied to each part."""

from collections.abc import Sequence
from functools import cache, partial, reduce

import torch

from symconv.frontends import tensors as T
from symconv.frontends.pytorch.operators import Invocation, Operator, WouldRaise
from symconv.frontends.pytorch.rules import dtypes
from symconv.frontends.pytorch.rules.registry import Lowering, Rule, find
from symconv.frontends.tensors.complex_values import Number

_MOVES = frozenset(
    """alias detach lift_fresh contiguous clone view _unsafe_view _reshape_alias reshape flatten squeeze unsqueeze
    permute transpose t slice select expand unfold flip roll repeat repeat_interleave index_select index _unsafe_index
    pad constant_pad_nd reflection_pad1d reflection_pad2d replication_pad1d replication_pad2d sum mean cumsum
    zero""".split()  # noqa: SIM905
)
_JOINS = frozenset({"cat", "concat", "concatenate", "stack"})
_WRITES = frozenset({"copy", "fill"})
_PRODUCTS = frozenset({"matmul", "mm", "bmm", "mv", "dot", "linear", "conv1d", "conv2d", "convolution"})


def _part(name: str, value: object) -> object:
    """That part of an argument. Settings and indices serve both parts."""
    if isinstance(value, list):
        return [_part(name, item) for item in value]
    return getattr(value, name) if isinstance(value, T.Complex) else value


def _on_each_part(lower: Lowering, first: object, *others: object, **options: object) -> T.Complex:
    # A tensor's contents are in one piece until an operator has parted them.
    first = T.Complex.parted(first) if isinstance(first, T.Traced | T.Constant) else first
    parts = (lower(*(_part(name, value) for value in (first, *others)), **options) for name in ("real", "imag"))
    return T.Complex.of(*parts)


def _as_complex(value: Number | complex) -> T.Complex:
    number = _number(value)
    return number if isinstance(number, T.Complex) else T.Complex.of(number, 0)


def _joined(lower: Lowering, pieces: Sequence[T.Complex | T.Array], dim: int = 0) -> T.Complex:
    return _on_each_part(lower, list(map(_as_complex, pieces)), dim)


def _written(lower: Lowering, target: T.Complex, value: Number, *_: bool) -> T.Complex:
    return _on_each_part(lower, target, _as_complex(value))


def _of_first(call: Invocation) -> torch.dtype:
    return dtypes.of_complex(call.tensors[0].dtype)


def _promoted(call: Invocation) -> torch.dtype:
    return dtypes.of_complex(reduce(torch.promote_types, (tensor.dtype for tensor in call.tensors)))


def _moved(call: Invocation) -> torch.dtype:
    """Values keep their dtype, and no real tensor or number may get among them."""
    name, values = call.operator.name, call.tensors[:1] if "index" in call.operator.name else call.tensors
    asked = [value for value in (*call.args, *call.kwargs.values()) if isinstance(value, torch.dtype)]
    fill = call.args[3 if name == "pad" else 2 :] if name in ("pad", "constant_pad_nd") else ()
    is_picked = any(index.dtype not in (torch.int32, torch.int64) for index in call.tensors[len(values) :])
    if asked or any(fill) or is_picked or any(tensor.dtype is not values[0].dtype for tensor in values):
        raise T.Unsupported(f"calls {name} on complex numbers together with others")
    return dtypes.of_complex(values[0].dtype)


def _alike(call: Invocation) -> torch.dtype:
    if len({tensor.dtype for tensor in call.tensors}) > 1:
        raise WouldRaise("it is given several dtypes")
    return dtypes.of_complex(call.tensors[0].dtype)


def _bilinear(lower: Lowering, a: T.Complex, b: T.Complex, bias: T.Complex | None = None, *others: object) -> T.Complex:
    def times(x: T.Array, y: T.Array, added: T.Array | None) -> T.Array:
        return lower(x, y, added, *others) if added is not None or others else lower(x, y)

    real = T.apply("sub", times(a.real, b.real, None if bias is None else bias.real), times(a.imag, b.imag, None))
    return T.Complex.of(
        real, T.apply("add", times(a.real, b.imag, None if bias is None else bias.imag), times(a.imag, b.real, None))
    )


def _number(value: Number | complex) -> Number:
    return T.Complex.of(value.real, value.imag) if isinstance(value, complex) else value


def _times(a: Number, alpha: complex) -> Number:
    factor = _number(alpha)
    if factor == 1:
        return a
    if isinstance(a, T.Complex) or isinstance(factor, T.Complex):
        return T.complex_product(a, factor)
    return T.apply("mul", a, factor)


def _negated(a: Number) -> Number:
    return a.each(partial(T.apply, "neg")) if isinstance(a, T.Complex) else T.apply("neg", a)


def _power(z: Number, power: Number) -> T.Complex:
    if not isinstance(z, T.Complex) or not isinstance(power, int | float):
        raise T.Unsupported("raises to a power that is complex or a tensor")
    return T.complex_power(z, power)


def _chosen(test: T.Array, a: Number, b: Number) -> T.Complex:
    a, b = _as_complex(a), _as_complex(b)
    return T.Complex.of(T.apply("where", test, a.real, b.real), T.apply("where", test, a.imag, b.imag))


_POINTWISE: dict[str, Lowering] = {
    "abs": T.Complex.magnitude,
    "angle": T.Complex.angle,
    "_conj": T.Complex.conjugate,
    "_conj_physical": T.Complex.conjugate,
    "conj_physical": T.Complex.conjugate,
    "neg": _negated,
    "add": lambda a, b, alpha=1: T.complex_sum(a, _times(b, alpha)),
    "sub": lambda a, b, alpha=1: T.complex_sum(a, _negated(_times(b, alpha))),
    "rsub": lambda a, b, alpha=1: T.complex_sum(b, _negated(_times(a, alpha))),
    "mul": T.complex_product,
    "div": lambda a, b, rounding_mode=None: T.complex_quotient(a, b),
    "reciprocal": partial(T.complex_quotient, 1),
    "square": partial(_power, power=2),
    "sqrt": partial(_power, power=0.5),
    "pow": _power,
    "exp": lambda z: T.polar(T.apply("exp", z.real), z.imag),
    "log": lambda z: T.Complex.of(T.apply("log", z.magnitude()), z.angle()),
    "sgn": lambda z: T.Complex.of(*(T.apply("div_or_zero", part, z.magnitude()) for part in (z.real, z.imag))),
    "where": _chosen,
    "masked_fill": lambda z, mask, value: _chosen(mask, value, z),
}


@cache
def complex_rule(operator: Operator) -> Rule | None:
    """The rule for an operator that meets complex numbers, which stand among its arguments as ``Complex``."""
    if operator.name in _POINTWISE and (operator.name, operator.overload) != ("where", ""):
        lower = _POINTWISE[operator.name]
        return Rule(lambda *args, **options: lower(*map(_number, args), **options), dtypes.complex_pointwise)
    if (plain := find(operator)) is None:
        return None
    if operator.name in _PRODUCTS:
        return Rule(partial(_bilinear, plain.lower), _alike)
    if operator.name in _JOINS:
        return Rule(partial(_joined, plain.lower), _promoted)
    if operator.name in _WRITES:
        return Rule(partial(_written, plain.lower), _of_first)
    if operator.name in _MOVES:
        return Rule(partial(_on_each_part, plain.lower), _moved, plain.put and partial(_on_each_part, plain.put))
    return None
