"""The patterns of tensors that do not depend on the input: what ``arange`` and ``ones`` give, and what is made of that.

Each rule takes an operator's arguments, with constants for its tensors, and returns a constant that has a pattern.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any

import torch

from symconv.frontends import tensors as T
from symconv.frontends.pytorch.operators import Invocation, WouldRaise, replaced
from symconv.frontends.pytorch.rules import dtypes
from symconv.frontends.pytorch.rules.registry import find, rule
from symconv.frontends.tensors import closed_forms as C
from symconv.frontends.tensors.masks import is_nowhere
from symconv.sizes import Slice

Form = Callable[..., T.Constant]
_KNOWN = dtypes.REALS | dtypes.COMPLEX
_OF_ELEMENTS = (dtypes.pointwise, dtypes.comparing, dtypes.bits)
_HALVES = (torch.float16, torch.bfloat16)
_KEPT_EXACTLY = (torch.int32, torch.int64, torch.float32, torch.float64)


def _ramp(*numbers: Any, **_: object) -> T.Constant:
    start, stop, step = (0, *numbers, 1) if len(numbers) == 1 else (*numbers, 1)[:3]
    count = math.ceil((stop - start) / step) if float in map(type, (start, stop, step)) else -((start - stop) // step)
    return C.ramp(count, start, step)


def _filled(shape: Sequence[int], value: Any, **_: object) -> T.Constant:
    if isinstance(value, complex):
        raise T.Unsupported("fills with a complex number")
    return C.described(shape, C.pattern_of(value))


#: Those that read no numbers.
FACTORIES: dict[str, Form] = {
    "arange": _ramp,
    "eye": lambda rows, columns=None, **_: C.lags(rows, rows if columns is None else columns, 0, 0),
    "scalar_tensor": lambda value, **_: _filled((), value),
    "full": _filled,
    "full_like": lambda x, value, **_: _filled(x.shape, value),
    "new_full": lambda x, shape, value, **_: _filled(shape, value),
    "fill": lambda x, value: _filled(x.shape, value),
    "zero": lambda x: _filled(x.shape, 0),
}
for _name, _value in (("zeros", 0), ("ones", 1), ("empty", 0)):
    FACTORIES[_name] = lambda shape, value=_value, **_: _filled(shape, value)
    FACTORIES[f"{_name}_like"] = lambda x, value=_value, **_: _filled(x.shape, value)
    FACTORIES[f"new_{_name}"] = lambda x, shape, value=_value, **_: _filled(shape, value)


def _reshape(x: T.Constant, shape: Sequence[int], *_: object) -> T.Constant:
    return T.Constant.reshape(x, T.completed_shape(x.shape, shape))


def _unsqueeze(x: T.Constant, dim: int) -> T.Constant:
    dim = range(x.ndim + 1)[dim]
    return x.reshape((*x.shape[:dim], 1, *x.shape[dim:]))


def _squeeze(x: T.Constant, dims: int | Sequence[int] | None = None) -> T.Constant:
    axes = range(x.ndim)
    named = axes if dims is None or not x.ndim else [axes[dim] for dim in ([dims] if isinstance(dims, int) else dims)]
    return x.reshape([size for axis, size in enumerate(x.shape) if axis not in named or size != 1])


def _transpose(x: T.Constant, first: int = 0, second: int = -1) -> T.Constant:
    order = list(range(x.ndim))
    if order:
        order[first], order[second] = order[second], order[first]
    return x.transpose(order)


def _expand(x: T.Constant, sizes: Sequence[int], **_: object) -> T.Constant:
    own = (1,) * (len(sizes) - x.ndim) + x.shape
    shape = tuple(old if new == -1 else new for old, new in zip(own, sizes, strict=True))
    if T.broadcast_shape(own, shape) != shape:
        raise T.Misfit(f"a tensor of shape {x.shape} cannot be expanded to {shape}")
    return x.expand(shape)


def kept_by_slice(size: int, start: int | None = None, end: int | None = None, step: int = 1) -> Slice:
    """PyTorch writes a missing end as a huge number."""
    return Slice.of(size, start, None if type(end) is int and end >= 2**62 else end, step, is_map=False)


def _select(x: T.Constant, dim: int, index: int) -> T.Constant:
    if not -x.shape[dim] <= index < x.shape[dim]:
        raise T.Misfit(f"index {index} is outside an axis of size {x.shape[dim]}")
    return _squeeze(C.sliced(x, dim, Slice(index + x.shape[dim] if index < 0 else index, 1, 1)), dim)


def _flip(x: T.Constant, dims: Sequence[int]) -> T.Constant:
    for dim in dims:
        x = C.sliced(x, dim, Slice(x.shape[dim] - 1, -1, x.shape[dim]))
    return x


def _index(x: T.Constant, indices: Sequence[T.Constant | None]) -> T.Constant:
    first = next(axis for axis, index in enumerate(indices) if index is not None)
    arrays = [index for index in indices[first:] if index is not None]
    if len(arrays) < len(indices) - first:
        raise T.Unsupported("gathers along axes that are not neighbours")
    return C.gathered(x, first, arrays)


def _pad(x: T.Constant, amounts: Sequence[int], value: float = 0) -> T.Constant:
    for axis, (before, after) in enumerate(zip(amounts[::2], amounts[1::2], strict=True)):
        if before < 0 or after < 0:
            raise T.Unsupported("crops a constant by padding")
        x = C.padded(x, -1 - axis, before, after, C.pattern_of(_filled((), value)))
    return x


rule("tril", dtypes.first)(lambda x, diagonal=0: triangle(x, most=diagonal))
rule("triu", dtypes.first)(lambda x, diagonal=0: triangle(x, least=diagonal))


def _any(x: T.Constant) -> T.Constant:
    return C.described((), int(not is_nowhere(x)))


def _put_sliced(x: T.Constant, value: T.Constant, dim: int = 0, *settings: Any) -> T.Constant:
    return C.overwritten(x, dim, kept_by_slice(x.shape[dim], *settings), value)


def _put_selected(x: T.Constant, value: T.Constant, dim: int, index: int) -> T.Constant:
    place = index + x.shape[dim] if index < 0 else index
    return C.overwritten(x, dim, Slice(place, 1, 1), _unsqueeze(value, dim))


def triangle(x: Any, **lags: Any) -> Any:
    """The entries of ``x`` at some lags, and zeros in place of the others."""
    if x.ndim < 2:
        raise T.Misfit(f"a tensor of shape {x.shape} holds no matrices")
    return T.apply("where", C.lags(*x.shape[-2:], **lags), x, 0)


FORMS: dict[str, Form] = {
    **dict.fromkeys(("alias", "detach", "clone", "contiguous", "lift_fresh"), lambda x, **_: x),
    **dict.fromkeys(("view", "_unsafe_view", "_reshape_alias", "reshape"), _reshape),
    **dict.fromkeys(("transpose", "t"), _transpose),
    **dict.fromkeys(("mm", "bmm", "matmul"), C.product),
    "any": _any,
    "all": lambda x: C.function_of("logical_not", _any(C.function_of("logical_not", x))),
    "unsqueeze": _unsqueeze,
    "squeeze": _squeeze,
    "permute": lambda x, dims: x.transpose([range(x.ndim)[dim] for dim in dims]),
    "expand": _expand,
    "slice": lambda x, dim=0, *settings: C.sliced(x, dim, kept_by_slice(x.shape[dim], *settings)),
    "select": _select,
    "flip": _flip,
    "repeat": C.tiled,
    "cat": lambda pieces, dim=0: C.joined(pieces, dim),
    "stack": lambda pieces, dim=0: C.joined([_unsqueeze(piece, dim) for piece in pieces], dim),
    "constant_pad_nd": _pad,
    "index": _index,
    "index_select": lambda x, dim, index: C.gathered(x, dim, [index.reshape((math.prod(index.shape),))]),
    "embedding": lambda table, index, *_: C.gathered(table, 0, [index]),
    "cumsum": lambda x, dim, **_: C.running_sum(x, dim),
    "tril": lambda x, diagonal=0: triangle(x, most=diagonal),
    "triu": lambda x, diagonal=0: triangle(x, least=diagonal),
}


#: For a view, its parent after a write to it: ``put(parent, value, *args)``.
PUTS: dict[str, Form] = {
    "slice": _put_sliced,
    "select": _put_selected,
}
for _name in ("alias", "detach", "view", "unsqueeze", "squeeze"):
    PUTS[_name] = lambda x, value, *_: value.reshape(x.shape)


def values_made(call: Invocation) -> int:
    """About how many values an operator on real tensors makes: as many as it is told to, or as its operands span."""
    if call.operator.name in ("arange", "eye"):
        numbers = [number for number in call.args if isinstance(number, int | float)]
        return math.prod(FACTORIES[call.operator.name](*numbers).shape) if numbers and numbers[2:] != [0] else 0
    if "conv" in call.operator.name:  # a kernel's axes are not the map's
        return call.tensors[0].numel()
    if isinstance(size := dict(zip(call.operator.arguments, call.args, strict=False)).get("size"), Sequence):
        return math.prod(size)
    shapes = [x.shape[::-1] for x in call.tensors]
    if call.operator.name == "repeat":
        return call.tensors[0].numel() * math.prod(call.args[1])
    return math.prod(map(max, zip_longest(*shapes, fillvalue=1)))


def closed_form(call: Invocation, dtype: torch.dtype, constant: Callable[[torch.Tensor], Any]) -> Any:
    """The result, of ``dtype``, of an operator on constants, or ``None`` unless a pattern can be told for it.

    It raises ``Misfit`` if the operands do not fit.
    """
    given = [tensor.dtype for tensor in call.tensors]
    if not _KNOWN.issuperset([dtype, *given]) or "out" in call.kwargs or call.operator.overload == "dtype":
        return None
    if not (dtype.is_floating_point or dtype.is_complex) and any(own in _HALVES for own in given):
        return None  # what is decided in so few bits may differ from what the pattern says
    try:
        return _followed(call, dtype, given, *replaced((call.args, call.kwargs), constant))
    except (T.Unsupported, WouldRaise, IndexError):
        return None


def _followed(call: Invocation, dtype: torch.dtype, given: list[torch.dtype], args: Any, options: Any) -> Any:
    name, plain = call.operator.name, find(call.operator)
    if name == "arange":
        is_exact = dtype in _KEPT_EXACTLY and (dtype in dtypes.FLOATS or float not in map(type, args))
        return _ramp(*args) if is_exact else None
    if name in FACTORIES:
        return dtypes.cast(FACTORIES[name](*args, **options), torch.float64, dtype)
    if name == "_to_copy":
        return dtypes.cast(args[0], given[0], dtype)
    if name == "copy":
        return dtypes.cast(_expand(_reshape(args[1], args[1].shape[-args[0].ndim :]), args[0].shape), given[1], dtype)
    if name in FORMS:
        is_by_mask = name == "index" and not {torch.bool, torch.uint8}.isdisjoint(given[1:])
        is_partial = name in ("all", "any") and call.operator.overload != ""
        is_cast = name in ("cumsum", "constant_pad_nd") and dtype not in _KEPT_EXACTLY[1:]
        if is_by_mask or is_partial or is_cast or (dtype.is_complex and not call.operator.is_view):
            return None
        form = partial(FORMS[name], **options)
        return args[0].each(lambda part: form(part, *args[1:])) if dtype.is_complex else form(*args)
    if plain is not None and (name in ("polar", "complex") or plain.dtype in _OF_ELEMENTS):
        return dtypes.cast(plain.lowering(own := plain.dtype(call))(*args, **options), own, dtype)
    return None
