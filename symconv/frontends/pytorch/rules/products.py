"""Matrix products and attention."""

from typing import Any

import numpy as np
import torch

from symconv.frontends import tensors as T
from symconv.frontends.pytorch.rules import dtypes
from symconv.frontends.pytorch.rules.pointwise import apply, scaled
from symconv.frontends.pytorch.rules.registry import rule

rule("matmul mm bmm mv dot")(T.matmul)


@rule("linear")
def _linear(x: Any, weight: Any, bias: Any = None) -> T.Traced:
    is_plain = bias is None or (isinstance(bias, T.Constant) and bias.shape == weight.shape[:1])
    if isinstance(weight, T.Constant) and weight.ndim == 2 and is_plain:
        return T.linear(x, weight, bias)
    order = range(weight.ndim)[::-1]
    result = _product(x, T.permute(weight, order) if isinstance(weight, T.Traced) else weight.transpose(order))
    return result if bias is None else apply("add", result, bias)


def _product(a: Any, b: Any) -> T.Traced:
    if isinstance(a, T.Constant) and isinstance(b, T.Constant):
        raise T.Unsupported("adds its input to a product of weights")
    return T.matmul(a, b)


@rule("addmm baddbmm")
def _add_product(bias: Any, a: Any, b: Any, beta: float = 1, alpha: float = 1) -> T.Traced:
    product = scaled(_product(a, b), alpha)
    return apply("add", product, scaled(bias, beta)) if beta else product


def _additive_mask(args: tuple, options: dict, tensors: list[torch.Tensor]) -> torch.dtype:
    """Attention that hides keys is not global, and its reach has no lowering."""
    mask, _, is_causal = (*args[3:], None, None, None)[:3]
    if is_causal or (mask is not None and mask.dtype is torch.bool):
        raise T.Unsupported("masks its attention")
    return dtypes.floating(args, options, tensors)


@rule("scaled_dot_product_attention", _additive_mask)
def _attention(
    query: Any,
    key: Any,
    value: Any,
    mask: Any = None,
    dropout: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> T.Traced:
    if dropout:
        raise T.Unsupported("draws random numbers (dropout in attention)")
    if isinstance(query, T.Constant) and isinstance(key, T.Constant):
        raise T.Unsupported("attends with fixed queries and keys")
    if enable_gqa and key.shape[-3] != query.shape[-3]:
        heads = np.arange(query.shape[-3]) // (query.shape[-3] // key.shape[-3])
        key, value = T.take(key, -3, heads), T.take(value, -3, heads)
    return T.attention(query, key, value, query.shape[-1] ** -0.5 if scale is None else scale, mask)
