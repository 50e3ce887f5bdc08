"""How each stand-in would lie in memory if the module ran, as far as that is certain.

No value in the graph depends on this. It only tells that the module could not run, as when it takes a ``view`` of a
transposed tensor. The input is taken to be contiguous.
"""

from collections.abc import Sequence
from enum import Enum, auto
from itertools import repeat
from operator import ge, is_
from typing import TypeAlias

import torch

from symconv.frontends.pytorch.operators import META, Invocation, WouldRaise


class Order(Enum):
    """The two kinds of strides that need not be written out."""

    CONTIGUOUS = auto()
    UNKNOWN = auto()


#: A tensor is one on the meta device with those strides.
Strides: TypeAlias = Order | torch.Tensor

_COPIES = frozenset({"clone", "_to_copy"})
_ALWAYS_CONTIGUOUS = frozenset({"linear", "mm", "bmm", "softmax", "log_softmax", "layer_norm"})
_KEEP_CHANNELS_LAST = frozenset({
    "conv2d", "convolution", "batch_norm", "max_pool2d", "avg_pool2d", "adaptive_avg_pool2d",
})  # fmt: skip
# Each of these pointwise operators takes the order of its first operand.
_KEEP_ORDER = frozenset({
    "add", "sub", "mul", "div", "neg", "abs", "exp", "sqrt", "clamp", "relu", "relu6", "hardtanh", "leaky_relu", "elu",
    "gelu", "silu", "sigmoid", "tanh",
})  # fmt: skip
_OWN_ORDER = frozenset({
    "scaled_dot_product_attention", "index", "_unsafe_index", "matmul", "stft", "_fft_r2c", "_fft_c2r", "_fft_c2c",
})  # fmt: skip
_NOT_REPLAYED = frozenset({"view_as_real", "view_as_complex", "_conj"})  # they need a complex dtype


def of_real(tensor: torch.Tensor) -> Strides:
    is_plain = tensor.ndim < 2 or (tensor.layout is torch.strided and _is_plain(tensor))
    return Order.CONTIGUOUS if is_plain else Order.UNKNOWN


def _is_plain(tensor: torch.Tensor) -> bool:
    """PyTorch also reads the strides of axes of one entry, when it picks a memory format."""
    return tensor.is_contiguous() and (len(steps := tensor.stride()) < 4 or all(map(ge, steps, steps[1:])))


def _of_meta(tensor: torch.Tensor) -> Strides:
    return Order.CONTIGUOUS if _is_plain(tensor) else tensor


def repeats_memory(strides: Strides) -> bool:
    """Whether several entries surely are one place in memory, as after ``expand``."""
    if isinstance(strides, Order):
        return False
    return any(size > 1 and not step for size, step in zip(strides.shape, strides.stride(), strict=True))


def of_result(call: Invocation, given: Sequence[Strides], shape: Sequence[int]) -> Strides:
    """For a lowered call whose tensors have the strides ``given``. Raises if it is a view that cannot be taken."""
    name, first = call.operator.name, given[0]
    if name in _NOT_REPLAYED:
        return Order.UNKNOWN
    if call.operator.is_view or call.operator.reshapes_in_place or name in _COPIES:
        return _replayed(call, first)
    if name in _ALWAYS_CONTIGUOUS:
        return Order.CONTIGUOUS
    if all(map(is_, given, repeat(Order.CONTIGUOUS))):
        return Order.UNKNOWN if name in _OWN_ORDER else Order.CONTIGUOUS
    if isinstance(first, Order) or repeats_memory(first):
        return Order.UNKNOWN
    if name in _KEEP_ORDER and first.shape == shape:
        return _of_meta(first.clone())
    is_channels_last = first.ndim == 4 and first.is_contiguous(memory_format=torch.channels_last)
    if name in _KEEP_CHANNELS_LAST and is_channels_last and not first.is_contiguous() and call.tensors[0].is_cpu:
        return _of_meta(torch.empty(shape, device=META, memory_format=torch.channels_last))
    return Order.UNKNOWN


def _replayed(call: Invocation, strides: Strides) -> Strides:
    """PyTorch takes the same view, or makes the same copy, on the meta device."""
    x, name = call.args[0], call.operator.name
    like = torch.empty(x.shape, device=META) if isinstance(strides, Order) else strides
    memory_format = call.kwargs.get("memory_format")
    try:
        if name in _COPIES:
            result = like.clone(memory_format=memory_format)
        else:
            result = call.func(
                like.detach() if call.operator.reshapes_in_place else like, *call.args[1:], **call.kwargs
            )
    except (RuntimeError, IndexError, ValueError) as error:
        raise WouldRaise(error) from error
    sets_order = name == "contiguous" or memory_format not in (None, torch.preserve_format)
    return Order.UNKNOWN if strides is Order.UNKNOWN and not sets_order else _of_meta(result)
