"""Matrix products and attention."""

import torch

from symconv.frontends import tensors as T
from symconv.frontends.pytorch.operators import Invocation
from symconv.frontends.pytorch.rules import dtypes
from symconv.frontends.pytorch.rules.pointwise import scaled
from symconv.frontends.pytorch.rules.registry import fixed, rule

rule("matmul mm bmm mv dot")(T.matmul)


@rule("linear")
def _linear(x: T.Array, weight: T.Array, bias: T.Array | None = None) -> T.Array:
    is_fixed = isinstance(weight, T.Constant) and weight.ndim == 2 and not isinstance(bias, T.Traced)
    if is_fixed and (bias is None or bias.shape == weight.shape[:1]):
        return T.linear(T.traced(x), fixed(weight), fixed(bias))
    result = _product(x, T.permuted(weight, range(weight.ndim)[::-1]))
    return result if bias is None else T.apply("add", result, bias)


def _product(a: T.Array, b: T.Array) -> T.Traced:
    if isinstance(a, T.Constant) and isinstance(b, T.Constant):
        raise T.Unsupported("adds its input to a product of weights")
    return T.matmul(a, b)


@rule("addmm baddbmm")
def _add_product(bias: T.Array, a: T.Array, b: T.Array, beta: float = 1, alpha: float = 1) -> T.Operand:
    product = scaled(_product(a, b), alpha)
    return T.apply("add", product, scaled(bias, beta)) if beta else product


def _with_any_mask(call: Invocation) -> torch.dtype:
    mask, _, is_causal = (*call.args[3:], None, None, None)[:3]
    if is_causal and mask is not None:
        raise T.Unsupported("is given both a mask and is_causal, on which PyTorch's kernels differ")
    others = [x for x in call.tensors if x.dtype not in (torch.float32, torch.bool) or x is not mask]
    return dtypes.floating_beside(call, others)


@rule("scaled_dot_product_attention", _with_any_mask)
def _attention(
    query: T.Array,
    key: T.Array,
    value: T.Array,
    mask: T.Array | None = None,
    dropout: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> T.Traced:
    if dropout:
        raise T.Unsupported("draws random numbers (dropout in attention)")
    if isinstance(query, T.Constant) and isinstance(key, T.Constant):
        raise T.Unsupported("attends with fixed queries and keys")
    if enable_gqa:
        key, value = (T.for_each_head(x, query.shape[-3]) for x in (key, value))
    # The tracer has made a mask of truth values additive already, since values have no dtype.
    mask = T.lags(query.shape[-2], key.shape[-2], most=0) if is_causal else mask
    masks = [] if mask is None else [T.as_additive(mask) if is_causal else mask]
    return T.attention(query, key, value, query.shape[-1] ** -0.5 if scale is None else scale, masks)
