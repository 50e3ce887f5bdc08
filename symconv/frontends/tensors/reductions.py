"""Reductions over channels and over space, and the normalisations made of them."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from symconv.frontends.tensors.elementwise import elementwise
from symconv.frontends.tensors.layout import channel_numbers, collapse, reshape, reshaped, squeeze, with_pixels_restored
from symconv.frontends.tensors.scores import SOFTMAX, ZERO_FOR_NAN, deferred, with_keys_along
from symconv.frontends.tensors.values import (
    Constant,
    Misfit,
    Operand,
    RowMaxima,
    Scores,
    Traced,
    Unsupported,
    holds_space,
    spatial_in,
)
from symconv.graph import lowerings
from symconv.graph.functions import Slot, Winner
from symconv.graph.primitives import Combine, Pointwise, Reduce
from symconv.graph.weights import Known, repeated
from symconv.sizes import Size


def reduce(x: Traced, op: Literal["sum", "mean", "max", "min"], axes: Iterable[int], keepdims: bool = True) -> Traced:
    axes = sorted({x.axis(axis) for axis in axes})
    if isinstance(x.provenance, Scores):
        made = RowMaxima(axes[0]) if op == "max" and len(axes) == 1 else None
        kept = deferred(x, [1 if k in axes else n for k, n in enumerate(x.shape)], lambda y: reduce(y, op, axes), made)
        return kept if keepdims else squeeze(kept, axes)
    x = with_pixels_restored(x, axes)  # or the map before a global pool would seem to have a stride
    node, shape = x.node, x.channel_shape
    if spatial := spatial_in(*(x.axes[axis] for axis in axes)):
        node = x.graph.add(Reduce(tuple(sorted(spatial)), op), node)
    if (count := math.prod(shape[axis] for axis in axes)) > 1:
        members = np.moveaxis(channel_numbers(shape), axes, range(-len(axes), 0)).reshape(-1, count)
        node = x.graph.add(Combine(members, op), node)
    result = Traced(x.graph, node, [() if axis in axes else parts for axis, parts in enumerate(x.axes)])
    return result if keepdims else squeeze(result, axes)


def winner(x: Traced, op: Literal["argmax", "argmin"], axis: int, keepdims: bool = True) -> Traced:
    """The index of the first largest or smallest entry along an axis of channels."""
    axis = x.axis(axis)
    if holds_space(x, axis):
        raise Unsupported("returns a position as a value")
    x = collapse(x, spatial_in(x.axes[axis]))
    function = Winner((x.channel_shape,), x.node.channels // x.shape[axis], op, axis - x.ndim)
    result = Traced(x.graph, x.graph.add(Pointwise(function), x.node), x.with_axis(axis, ()))
    return result if keepdims else squeeze(result, [axis])


def variance(x: Traced, axes: Sequence[int], correction: float = 0) -> Traced:
    """The variance, with ``axes`` kept."""
    squares = reduce(elementwise("square", elementwise("sub", x, reduce(x, "mean", axes))), "sum", axes)
    if isinstance(count := math.prod(x.shape[axis] for axis in axes), Size):  # a graph holds sizes only as sides
        counted = elementwise("sub", reduce(elementwise("ones", x), "sum", axes), correction)
        return elementwise("div", squares, elementwise("maximum", counted, 0))
    return elementwise("div", squares, max(0, count - correction))


def norm(x: Traced, order: float, axes: Sequence[int]) -> Traced:
    """The vector norm, with ``axes`` kept."""
    if order == 2:
        return elementwise("sqrt", reduce(elementwise("square", x), "sum", axes))
    if order == 0:
        return reduce(elementwise("ne", x, 0), "sum", axes)
    size = elementwise("abs", x)
    if math.isinf(order):
        return reduce(size, "max" if order > 0 else "min", axes)
    return elementwise("pow", reduce(elementwise("pow", size, order), "sum", axes), 1 / order)


def log_sum_exp(x: Traced, axes: Sequence[int]) -> Traced:
    """With ``axes`` kept."""
    top = reduce(x, "max", axes)
    top = elementwise("where", elementwise("isinf", top), 0, top)  # inf - inf has no value
    return elementwise(
        "add", elementwise("log", reduce(elementwise("exp", elementwise("sub", x, top)), "sum", axes)), top
    )


def log_softmax(x: Traced, axis: int) -> Traced:
    return elementwise("sub", x, log_sum_exp(x, [axis]))


def softmax(x: Traced, axis: int, *, is_safe: bool = False) -> Traced:
    """If it ``is_safe``, it is zero where every entry is minus infinity."""
    if (scores := with_keys_along(x, axis)) is not None:
        scores = scores.then(SOFTMAX).then(ZERO_FOR_NAN) if is_safe else scores.then(SOFTMAX)
        return deferred(x, x.shape, lambda y: softmax(y, axis, is_safe=is_safe), scores)
    top = reduce(x, "max", [axis])
    powers = elementwise("exp", elementwise("sub", x, top))
    shares = elementwise("div", powers, reduce(powers, "sum", [axis]))
    return elementwise("where", elementwise("eq", top, -math.inf), 0, shares) if is_safe else shares


def standardize(x: Traced, axes: Sequence[int], eps: float, *, centre: bool = True) -> Traced:
    """Zero mean, unless ``centre`` is false, and unit mean square over ``axes``."""
    if centre:
        x = elementwise("sub", x, reduce(x, "mean", axes))
    squares = reduce(elementwise("square", x), "mean", axes)
    return elementwise("mul", x, elementwise("rsqrt", elementwise("add", squares, eps)))


def scale_and_shift(x: Traced, weight: Operand | None, bias: Operand | None) -> Traced:
    x = x if weight is None else elementwise("mul", x, weight)
    return x if bias is None else elementwise("add", x, bias)


def _per_channel(x: Traced, values: Operand) -> Operand:
    """A vector laid along axis 1 of ``x``."""
    if not isinstance(values, Traced | Constant):
        return values
    if x.ndim < 2 or math.prod(values.shape) != x.shape[1]:
        raise Misfit(f"a norm of {math.prod(values.shape)} channels is given a tensor of shape {x.shape}")
    shape = (x.shape[1], *[1] * (x.ndim - 2))
    return reshaped(values, shape)


def batch_norm(
    x: Traced, mean: Operand, var: Operand, weight: Operand | None, bias: Operand | None, eps: float
) -> Traced:
    """Batch norm with stored statistics, on (batch, channels, ...)."""
    vectors = (mean, var, 1 if weight is None else weight, 0 if bias is None else bias)
    runs = x.channel_shape
    stored = [vector for vector in vectors if isinstance(vector, Constant) and vector.shape == runs[1:2]]
    if len(stored) == 4 and 1 != runs[1] == x.shape[1] and runs[0] * runs[1] == x.node.channels:
        # The usual case, where working out how each vector broadcasts would take a tenth of a trace's time.
        parameters = [repeated(Known(v.shape, v.load, v.learned), runs[0]) for v in stored]
        op = lowerings.pointwise("batch_norm", Slot.INPUT, *[Slot.PARAMETER] * 4, eps)
        return x.holding(x.graph.add(Pointwise(op.function, tuple(parameters)), x.node))
    return elementwise("batch_norm", x, *(_per_channel(x, vector) for vector in vectors), eps)


def group_norm(x: Traced, groups: int, weight: Operand | None, bias: Operand | None, eps: float) -> Traced:
    """Group norm on (batch, channels, ...). With a group for each channel, it is instance norm."""
    if x.ndim < 2 or x.shape[1] % groups:
        raise Misfit(f"a tensor of shape {x.shape} cannot be split into {groups} groups")
    grouped = reshape(x, (x.shape[0], groups, -1, *x.shape[2:]))
    x = reshape(standardize(grouped, range(2, grouped.ndim), eps), x.shape)
    return scale_and_shift(x, *(None if values is None else _per_channel(x, values) for values in (weight, bias)))


def layer_norm(x: Traced, count: int, weight: Operand | None, bias: Operand | None, eps: float) -> Traced:
    """Layer norm over the last ``count`` axes."""
    return scale_and_shift(standardize(x, range(-count, 0), eps), weight, bias)
