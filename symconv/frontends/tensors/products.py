"""Matrix products and attention."""

import math

from symconv.frontends.tensors.elementwise import broadcast_shape, elementwise
from symconv.frontends.tensors.layout import as_channels, flatten, moveaxis, reshape, squeeze, unsqueeze
from symconv.frontends.tensors.reductions import reduce, softmax
from symconv.frontends.tensors.values import (
    Constant,
    Misfit,
    Operand,
    Parts,
    Scores,
    SwappedScores,
    Traced,
    Unsupported,
    channel_shape,
    channels,
    spatial_in,
)
from symconv.frontends.tensors.windows import tiled
from symconv.graph import lowerings
from symconv.graph.functions import Attention, Lookup, Matmul
from symconv.graph.primitives import Pointwise, Reduce
from symconv.graph.weights import Known

Matrix = Traced | Constant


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


def matmul(a: Matrix, b: Matrix) -> Traced:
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
    rank = max(a.ndim, b.ndim)
    a, b = (Traced(x.graph, x.node, ((),) * (rank - x.ndim) + x.axes, x.provenance) for x in (a, b))
    broadcast_shape(a.shape[:-2], b.shape[:-2])
    pairs = list(zip(a.axes[:-2], b.axes[:-2], strict=True))
    if any(p and q and p != q for p, q in pairs):
        raise Unsupported("multiplies tensors whose spatial axes do not line up")
    return a, b, tuple(p or q for p, q in pairs)


def _product(a: Traced, b: Traced) -> Traced:
    if isinstance(
        b.provenance, SwappedScores
    ):  # values times transposed scores, as attention with the channels first has it
        return moveaxis(_product(b.provenance.scores, moveaxis(a, -1, -2)), -1, -2)
    a, b, batch = _batch(a, b)
    rows, inner, columns = spatial_in(a.axes[-2]), spatial_in(b.axes[-2]), spatial_in(b.axes[-1])
    if isinstance(a.provenance, Scores) and inner and not columns and a.provenance.key.axes[-1] == b.axes[-2]:
        return _attend(a.provenance, b, (*batch, a.axes[-2], b.axes[-1]))
    key = b
    if a.axes[-1] != b.axes[-2]:
        a, b, inner = flatten(a, spatial_in(a.axes[-1])), flatten(b, inner), ()
    if pairs_positions := bool(set(rows) & set(columns)):
        b = flatten(b, columns)
    axes = (*batch, a.axes[-2], b.axes[-1])
    held = [*spatial_in(*axes), *inner]
    if len(set(held)) < len(held):
        raise Unsupported("pairs each position with every other")
    function = Matmul((a.channel_shape, b.channel_shape), math.prod(channel_shape(axes)))
    node = a.graph.add(Pointwise(function), a.node, b.node)
    if inner:
        node = a.graph.add(Reduce(tuple(sorted(inner)), "sum"), node)
    is_scores = pairs_positions and not spatial_in(a.axes[-1], key.axes[-2])
    return Traced(a.graph, node, axes, Scores(a, key) if is_scores else None)


def _attend(scores: Scores, value: Traced, axes: tuple[Parts, ...]) -> Traced:
    """Scores times values. Keys and values are read in one order, and the sum over them forgets it."""
    if len(set(spatial_in(*axes))) < len(spatial_in(*axes)):
        raise Unsupported("pairs each position with every other")
    query, key = scores.query, scores.key
    tokens = spatial_in(value.axes[-2])
    # With the tokens last, no channels have to be reordered between a bag and its reader.
    key, value = (_bag(x, tokens) for x in (key, moveaxis(value, -2, -1)))
    query, key = (Traced(x.graph, x.node, ((),) * (value.ndim - x.ndim) + x.axes) for x in (query, key))
    shapes = (query.channel_shape, key.channel_shape, value.channel_shape)
    function = Attention(shapes, math.prod(channel_shape(axes)), scores.steps)
    return Traced(value.graph, value.graph.add(Pointwise(function), query.node, key.node, value.node), axes)


def _bag(x: Traced, tokens: tuple[int, ...]) -> Traced:
    last = x.axes[-1]
    ordered = (
        *(part for part in last if part.axis is None),
        *sorted((p for p in last if p.axis is not None), key=lambda p: p.order),
    )
    return flatten(Traced(x.graph, x.node, x.with_axis(x.ndim - 1, ordered)), tokens, ordered=False)


def attention(query: Matrix, key: Matrix, value: Matrix, scale: float, bias: Operand | None = None) -> Traced:
    """``softmax(query @ key.T * scale + bias) @ value``, where the query or the key is traced."""
    scores = matmul(query, moveaxis(key, -1, -2) if isinstance(key, Traced) else _swapped(key))
    scores = elementwise("mul", scores, scale)
    return matmul(softmax(scores if bias is None else elementwise("add", scores, bias), -1), value)
