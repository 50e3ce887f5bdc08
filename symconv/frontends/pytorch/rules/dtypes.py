"""The dtype of an operator's result, and what a dtype does to numbers.

The graph computes with real numbers. So rounding from one float to another does not count, and neither does overflow
of int64. Narrower integers wrap around, which :func:`wrapped` writes out. A policy raises ``Unsupported`` where the
graph would compute something else than PyTorch, and ``WouldRaise`` where PyTorch would raise.
"""

from collections.abc import Callable, Hashable
from functools import lru_cache, reduce
from typing import NamedTuple

import torch
from torch._ops import OpOverload

from symconv.frontends import tensors as T
from symconv.frontends.pytorch.operators import Invocation, WouldRaise

Policy = Callable[[Invocation], torch.dtype]

FLOATS = frozenset((torch.float16, torch.bfloat16, torch.float32, torch.float64))
REALS = FLOATS | {torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64}
COMPLEX = frozenset((torch.complex64, torch.complex128))


class NotReal(T.Unsupported):
    """An operator meets complex numbers, for which it may have another rule."""


def _name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _among(dtype: torch.dtype, allowed: frozenset[torch.dtype]) -> torch.dtype:
    if dtype not in allowed:
        raise T.Unsupported(f"computes in {_name(dtype)}")
    return dtype


def _numbers(call: Invocation) -> list[float]:
    return [value for value in (*call.args, *call.kwargs.values()) if isinstance(value, int | float)]


def _range(dtype: torch.dtype) -> range:
    return range(2) if dtype is torch.bool else range(torch.iinfo(dtype).min, torch.iinfo(dtype).max + 1)


def _unchanged_in(dtype: torch.dtype, call: Invocation) -> torch.dtype:
    """PyTorch casts each operand to ``dtype``, which must hold it: -1 would be 255 in uint8, and 0.5 would be 0."""
    if dtype not in FLOATS:
        for number in _numbers(call):
            if number % 1 != 0 or int(number) not in _range(dtype):
                raise T.Unsupported(f"casts the number {number} to {_name(dtype)}")
        for tensor in call.tensors:
            if torch.promote_types(tensor.dtype, dtype) is not dtype:
                raise T.Unsupported(f"casts an operand from {_name(tensor.dtype)} to {_name(dtype)}")
    return dtype


def first(call: Invocation) -> torch.dtype:
    """For operators that move the values of their first argument."""
    for tensor in call.tensors:
        if tensor.dtype not in REALS:
            raise (NotReal if tensor.is_complex() else T.Unsupported)(f"computes in {_name(tensor.dtype)}")
    if complex in map(type, (*call.args, *call.kwargs.values())):
        raise NotReal("computes with complex numbers")
    return call.tensors[0].dtype


def first_of(*allowed: torch.dtype) -> Policy:
    """For operators that move values, and have kernels only for floats and the dtypes ``allowed``."""
    return lambda call: _among(first(call), FLOATS.union(allowed))


def numeric(call: Invocation) -> torch.dtype:
    """For operators that move or pick values, and have no kernel for truth values."""
    return _among(first(call), REALS - {torch.bool})


def filled(call: Invocation) -> torch.dtype:
    """For operators that write numbers among the values of their first argument."""
    return _unchanged_in(first(call), call)


def indexed(call: Invocation) -> torch.dtype:
    """For operators whose other tensors are indices."""
    if any(index.dtype not in (torch.int32, torch.int64) for index in call.tensors[1:]):
        raise T.Unsupported("picks entries by a mask")
    return first(call)


def looked_up(call: Invocation) -> torch.dtype:
    """For a table of weights that tokens index."""
    if (dtype := call.tensors[1].dtype) not in (torch.int32, torch.int64):
        raise WouldRaise(f"its tokens are {_name(dtype)}", instead=torch.int64)
    return first(call)


def _alike(dtype: torch.dtype, tensors: list[torch.Tensor]) -> torch.dtype:
    for tensor in tensors:
        if tensor.dtype is not dtype:
            instead = tensor.dtype if tensor.dtype in FLOATS else None
            raise WouldRaise(f"it is given both {_name(dtype)} and {_name(tensor.dtype)}", instead)
    return dtype


def floating(call: Invocation) -> torch.dtype:
    """For operators that take floats of one dtype, or convert to the one that they are asked for."""
    own = _alike(first(call), call.tensors)
    if "dtype" not in call.operator.arguments:
        return _among(own, FLOATS)
    asked = next((value for value in (*call.args, call.kwargs.get("dtype")) if type(value) is torch.dtype), None)
    return _among(asked or own, FLOATS)


def floating_beside(call: Invocation, others: list[torch.Tensor]) -> torch.dtype:
    """For operators that take floats, where only the ``others`` must have the first one's dtype."""
    return _among(_alike(first(call), others), FLOATS)


def normalizing(call: Invocation) -> torch.dtype:
    """For norms, whose weights and statistics may be float32 beside a narrower float."""
    is_narrow = call.tensors[0].dtype in (torch.float16, torch.bfloat16)
    return floating_beside(
        call, [x for x in call.tensors if x.dtype is not torch.float32] if is_narrow else call.tensors
    )


def promoted(call: Invocation) -> torch.dtype:
    """The common dtype of tensors that are joined."""
    first(call)
    return reduce(torch.promote_types, (tensor.dtype for tensor in call.tensors))


def total(call: Invocation) -> torch.dtype:
    return floating(call) if first(call) in FLOATS or call.kwargs.get("dtype") else torch.int64


def truths(call: Invocation) -> torch.dtype:
    return _among(call.tensors[0].dtype, frozenset([torch.bool]))


def source(call: Invocation) -> torch.dtype:
    """For a copy, whose values are cast when they are written."""
    if any(tensor.is_complex() for tensor in call.tensors):
        raise NotReal("copies complex numbers")
    return _among(call.tensors[1].dtype, REALS)


def positions(call: Invocation) -> torch.dtype:
    """For operators that tell where the largest or smallest number is."""
    numeric(call)
    return torch.int64


class _Sample(NamedTuple):
    """All that a pointwise operator's dtype takes from a tensor."""

    dtype: torch.dtype
    has_axes: bool


def _sample(value: Hashable) -> Hashable:
    # The type tells 1 from 1.0 and True, which are equal.
    return _Sample(value.dtype, value.ndim > 0) if isinstance(value, torch.Tensor) else (type(value), value)


@lru_cache(maxsize=4096)
def _rehearsed(func: OpOverload, samples: tuple, names: tuple[str, ...], default: torch.dtype) -> torch.dtype:
    """The dtype that PyTorch returns for one pixel. The last samples are the arguments with the ``names``."""
    values = [
        torch.ones((1,) * sample.has_axes, dtype=sample.dtype, device="cpu") if type(sample) is _Sample else sample[1]
        for sample in samples
    ]
    count = len(values) - len(names)
    try:
        return func(*values[:count], **dict(zip(names, values[count:], strict=True))).dtype
    except (RuntimeError, TypeError, ValueError, OverflowError) as error:
        raise WouldRaise(error) from error


def _asked(call: Invocation) -> torch.dtype:
    first(call)
    return _of_one_pixel(call)


def _of_one_pixel(call: Invocation) -> torch.dtype:
    samples = tuple(map(_sample, (*call.args, *call.kwargs.values())))
    return _rehearsed(call.func, samples, tuple(call.kwargs), torch.get_default_dtype())


def of_complex(dtype: torch.dtype) -> torch.dtype:
    return _among(dtype, COMPLEX)


def complex_pointwise(call: Invocation) -> torch.dtype:
    """For pointwise operators on complex numbers."""
    if "out" in call.kwargs:
        raise T.Unsupported("writes complex numbers into another tensor")
    return _among(_of_one_pixel(call), COMPLEX | FLOATS)


def pointwise(call: Invocation) -> torch.dtype:
    """For pointwise operators that compute in the dtype of their result."""
    return _unchanged_in(_asked(call), call)


def comparing(call: Invocation) -> torch.dtype:
    """For pointwise operators that compute in the common dtype of their operands, and return truth values."""
    _asked(call)
    if len(call.args) > 1:
        _unchanged_in(_rehearsed(torch.ops.aten.mul.Tensor, tuple(map(_sample, call.args)), (), torch.float32), call)
    return torch.bool


def bits(call: Invocation) -> torch.dtype:
    """For bitwise operators, which are logical ones on truth values."""
    return _among(pointwise(call), frozenset([torch.bool]))


def wrapped(value: T.Array, dtype: torch.dtype) -> T.Array:
    """What ``dtype`` keeps of a result, which is whole if the dtype is."""
    if dtype in FLOATS or dtype is torch.int64:
        return value
    if dtype is torch.bool:
        return T.apply("ne", value, 0)
    return T.apply("wrap", value, _range(dtype).start, len(_range(dtype)))


def cast(value: T.Array | T.Complex, old: torch.dtype, new: torch.dtype) -> T.Array | T.Complex:
    """``value`` converted. A float that int32 cannot hold is left as it is, since PyTorch leaves that undefined."""
    if new in COMPLEX and old in REALS | COMPLEX:
        return value if isinstance(value, T.Complex) or old in COMPLEX else T.Complex.of(value, 0)
    if old is new or torch.promote_types(_among(old, REALS), _among(new, REALS)) is new or new in FLOATS:
        return value
    assert not isinstance(value, T.Complex)
    if old in FLOATS and new is not torch.bool:
        value = T.apply("trunc", value)
    return value if old in FLOATS and new is torch.int32 else wrapped(value, new)
