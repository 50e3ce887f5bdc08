"""Matrix products and attention."""

import math
from collections.abc import Sequence

import numpy as np

from symconv.frontends.tensors.attending import Overcome, attend
from symconv.frontends.tensors.elementwise import apply, elementwise
from symconv.frontends.tensors.indexing import take
from symconv.frontends.tensors.layout import as_channels, flatten, moveaxis, reshape, squeeze, unsqueeze
from symconv.frontends.tensors.reductions import reduce, softmax
from symconv.frontends.tensors.scores import Deferred, with_keys_along
from symconv.frontends.tensors.values import (
    Array,
    Constant,
    Misfit,
    Operand,
    Parts,
    Scores,
    Traced,
    Unsupported,
    broadcast_shape,
    channel_shape,
    channels,
    extent,
    spatial_in,
    with_rank,
)
from symconv.frontends.tensors.windows import tiled
from symconv.graph import lowerings
from symconv.graph.functions import Lookup, Matmul
from symconv.graph.nodes import ancestors
from symconv.graph.primitives import Pointwise, Reduce
from symconv.graph.weights import Known


def linear(x: Traced, weight: Constant, bias: Constant | None = None) -> Traced:
    """``x @ weight.T + bias``, for a weight of shape (out, in) and a bias of shape (out,)."""
    outputs, inputs = weight.shape
    if x.shape[-1:] != (inputs,) or (bias is not None and bias.shape != (outputs,)):
        raise Misfit(f"a linear layer of {inputs} inputs is given a tensor of shape {x.shape}")
    x = as_channels(x, x.ndim - 1, "applies a dense matrix")
    ones, copies = (1,) * len(x.node.sides), x.node.channels // inputs
    weights = tiled(weight.reshape((outputs, inputs, *ones)), copies)
    biases = tiled(bias, copies) if bias else None
    node = lowerings.window(x.graph, x.node, ones, ones, ones, "conv", weights, biases, copies)
    return Traced(x.graph, node, x.with_axis(x.ndim - 1, channels(outputs)))


def embedding(indices: Traced, table: Constant) -> Traced:
    """``table[indices]``, for a table of shape (rows, width)."""
    rows, width = table.shape
    function = Lookup((indices.channel_shape, table.shape), indices.node.channels * width)
    op = Pointwise(function, (Known((rows * width,), table.load, table.learned),))
    return Traced(indices.graph, indices.graph.add(op, indices.node), (*indices.axes, channels(width)))


def matmul(a: Array, b: Array) -> Traced:
    """As in NumPy; at least one of the two is traced."""
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[-min(2, b.ndim)]:
        raise Misfit(f"tensors of shapes {a.shape} and {b.shape} cannot be multiplied")
    if b.ndim == 1:
        return squeeze(matmul(a, unsqueeze(b, 1) if isinstance(b, Traced) else b.reshape((*b.shape, 1))), [-1])
    if a.ndim == 1:
        return squeeze(matmul(unsqueeze(a, 0) if isinstance(a, Traced) else a.reshape((1, *a.shape)), b), [-2])
    if isinstance(a, Constant):
        assert isinstance(b, Traced)
        return moveaxis(matmul(moveaxis(b, -1, -2), _swapped(a)), -1, -2)
    if isinstance(b, Traced):
        return _product(a, b)
    if math.prod(b.shape[:-2]) == 1:
        result = linear(a, _swapped(b).reshape(b.shape[:-3:-1]))
        return reshape(result, (1,) * (b.ndim - a.ndim) + result.shape)
    terms = elementwise("mul", unsqueeze(a, -1), b.reshape((*b.shape[:-2], 1, *b.shape[-2:])))
    return reduce(terms, "sum", [-2], keepdims=False)


def _swapped(matrix: Constant) -> Constant:
    return matrix.transpose([*range(matrix.ndim - 2), matrix.ndim - 1, matrix.ndim - 2])


def _batch(a: Traced, b: Traced) -> tuple[Traced, Traced, tuple[Parts, ...]]:
    """Both with one rank, and the parts of the axes before the last two."""
    a, b = (with_rank(x, max(a.ndim, b.ndim)) for x in (a, b))
    broadcast_shape(a.shape[:-2], b.shape[:-2])
    pairs = list(zip(a.axes[:-2], b.axes[:-2], strict=True))
    if any(p and q and p != q for p, q in pairs):
        raise Unsupported("multiplies tensors whose spatial axes do not line up")
    return a, b, tuple(p or q for p, q in pairs)


def _product(a: Traced, b: Traced) -> Traced:
    if _as_weights(a, -1) is None and _as_weights(b, -2) is not None:
        # Values times transposed weights, as attention with the channels first has it.
        return moveaxis(_product(moveaxis(b, -1, -2), moveaxis(a, -1, -2)), -1, -2)
    if (scores := _as_weights(a, -1)) is not None:
        try:
            return attend(scores, a.shape, b) or _of_matrices(a, b)
        except Overcome as mask:
            return _past_a_finite_mask(scores, _of_matrices(a, b), b, mask.score)
    a, b, batch = _batch(a, b)
    if set(spatial_in(a.axes[-2])).isdisjoint(spatial_in(b.axes[-1])) or spatial_in(a.axes[-1], b.axes[-2]):
        return _of_matrices(a, b)
    shape = (*map(extent, batch), a.shape[-2], b.shape[-1])
    return Deferred(a.graph, shape, lambda: _of_matrices(a, b), Scores(a, b, (a.ndim - 2, a.ndim - 1)))


def _as_weights(x: Traced, inner: int) -> Scores | None:
    """``x`` as matrices of scores whose keys lie along the ``inner`` axis of a product."""
    scores = with_keys_along(x, inner)
    return scores if scores and min(scores.places) == x.ndim - 2 else None


def _of_matrices(a: Traced, b: Traced) -> Traced:
    a, b, batch = _batch(a, b)
    rows, inner, columns = spatial_in(a.axes[-2]), spatial_in(b.axes[-2]), spatial_in(b.axes[-1])
    if a.axes[-1] != b.axes[-2]:
        a, b, inner = flatten(a, spatial_in(a.axes[-1])), flatten(b, inner), ()
    if set(rows) & set(columns):
        b = flatten(b, columns)
    axes = (*batch, a.axes[-2], b.axes[-1])
    held = [*spatial_in(*axes), *inner]
    if len(set(held)) < len(held):
        raise Unsupported("pairs each position with every other")
    function = Matmul((a.channel_shape, b.channel_shape), math.prod(channel_shape(axes)))
    node = a.graph.add(Pointwise(function), a.node, b.node)
    if inner:
        node = a.graph.add(Reduce(tuple(sorted(inner)), "sum"), node)
    return Traced(a.graph, node, axes)


def _past_a_finite_mask(scores: Scores, result: Traced, value: Traced, score: float) -> Traced:
    """``result``, whose nodes that read all keys say why, since the user meant them to read only some."""
    words = f"its mask of {score:g} is finite, so large scores overcome it, unlike -inf"
    for node in ancestors(result.node) - ancestors(scores.query.node, scores.key.node, value.node):
        if isinstance(node.op, Reduce):
            node.origin = node.origin._replace(settings=words)
    return result


def attention(
    query: Array,
    key: Array,
    value: Array,
    scale: float,
    masks: Sequence[Operand] = (),
    *,
    cap: float = 0,
) -> Traced:
    """``softmax(query @ key.T * scale + sum(masks)) @ value``, where the query or the key is traced.

    A query that sees no key gives zeros.
    With a ``cap``, the scores go through ``cap * tanh(scores / cap)``.
    """
    scores = matmul(query, moveaxis(key, -1, -2) if isinstance(key, Traced) else _swapped(key))
    scores = elementwise("mul", scores, scale)
    if cap:
        scores = elementwise("mul", elementwise("tanh", elementwise("div", scores, cap)), cap)
    for mask in masks:
        scores = elementwise("add", scores, mask)
    return matmul(softmax(scores, -1, is_safe=bool(masks)), value)


def as_additive(is_visible: Array) -> Array:
    """A mask of truth values as one to add to the scores."""
    return apply("where", is_visible, 0, -math.inf)


def for_each_head(x: Array, heads: int) -> Array:
    """Keys or values as (..., heads, tokens, features), each head repeated for its group of queries."""
    if heads % x.shape[-3]:
        raise Misfit(f"{heads} heads cannot be split into {x.shape[-3]} groups")
    owners = np.arange(heads) // (heads // x.shape[-3])
    if x.shape[-3] == heads:
        return x
    if isinstance(x, Traced):
        return take(x, -3, owners)
    return Constant((*x.shape[:-3], heads, *x.shape[-2:]), lambda: x.load().take(owners, -3), x.learned)
