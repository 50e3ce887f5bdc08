"""Cumulative sums and recurrent layers: a ``Scan`` along space, and a function of each pixel along channels."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, TypeAlias

from symconv.frontends.tensors.indexing import one_kind
from symconv.frontends.tensors.joining import concatenate
from symconv.frontends.tensors.layout import flatten, moveaxis, squeeze, unsqueeze, wrong_axes
from symconv.frontends.tensors.placing import as_traced
from symconv.frontends.tensors.values import Constant, Misfit, Traced, Unsupported, channels, merged, spatial_in
from symconv.graph.functions import Accumulation, Cell, Recurrence, Recurrent, Running, RunningSum
from symconv.graph.nodes import ancestors
from symconv.graph.primitives import Pointwise, Scan, Window
from symconv.graph.weights import Known

RecurrentKind: TypeAlias = Literal["rnn_tanh", "rnn_relu", "gru", "lstm"]


def accumulate(x: Traced, op: Accumulation, axis: int, *, reverse: bool = False) -> Traced:
    """The cumulative sum, or the like, along an axis; with ``reverse`` from its end."""
    if not x.ndim:
        return squeeze(accumulate(unsqueeze(x, 0), op, axis), [0])
    axis = x.axis(axis)
    x, k = one_kind(x, axis)
    if k is not None:
        return x.on(x.graph.add(Scan(k, Running(op), reverse=reverse), x.node))
    if op == "sum" and not reverse:
        return x.on(x.graph.add(Pointwise(RunningSum((x.channel_shape,), x.node.channels, axis - x.ndim)), x.node))
    rows = unsqueeze(moveaxis(x, axis, -1), -1)
    return moveaxis(squeeze(_along_channels(rows, Running(op), (), [], reverse)[0], [-1]), -1, axis)


def recur(
    x: Traced,
    cell: Recurrent,
    weights: Sequence[Constant | None],
    carry: Sequence[Traced | Constant | None] = (),
    *,
    reverse: bool = False,
) -> tuple[Traced, Traced]:
    """Run ``cell`` on (batch, steps, inputs), for (batch, steps, outputs) and the last carry as (batch, carry).

    ``carry`` holds the parts of the first carry, each as (batch, size). Parts and biases that are ``None`` are zero.
    """
    given = [own or Constant.zeros(shape) for own, shape in zip(weights, cell.weight_shapes, strict=True)]
    if x.shape[2:] != (cell.inputs,) or tuple(own.shape for own in given) != cell.weight_shapes:
        raise Misfit(f"a recurrent layer of {cell.inputs} inputs is given a tensor of shape {x.shape}")
    x, k = one_kind(x, 1)
    if k is None and not x.graph.stated and x.shape[1] > 1 and not _has_slid(x):
        raise wrong_axes(x, "steps along an axis of channels")
    x = flatten(x, spatial_in(x.axes[2])) if spatial_in(x.axes[2]) else x
    first = _first_carry(x, cell, carry)
    if k is None:
        return _along_channels(x, cell, given, first, reverse)
    if first and first[0].node.grid[k]:
        raise Unsupported("starts from a state that varies along the axis of its steps")
    op = Scan(k, cell, tuple(Known(own.shape, own.load, own.learned) for own in given), reverse)
    steps, last = (x.graph.add(replace(op, final=final), x.node, *(y.node for y in first)) for final in (False, True))
    return x.on(steps, x.with_axis(2, channels(cell.outputs))), x.on(last, (x.axes[0], channels(cell.carry)))


def _has_slid(x: Traced) -> bool:
    """Whether some earlier window confirms which axes hold positions."""
    return any(isinstance(node.op, Window) and max(node.op.size) > 1 for node in ancestors(x.node))


def _first_carry(x: Traced, cell: Recurrent, parts: Sequence[Traced | Constant | None]) -> list[Traced]:
    """The carry laid out as the batch of ``x`` is, or nothing if it is zero."""
    sizes = [cell.outputs, cell.hidden][: len(parts)]
    values = [part or Constant.zeros((x.shape[0], size)) for part, size in zip(parts, sizes, strict=True)]
    if any(part.shape != (x.shape[0], size) for part, size in zip(values, sizes, strict=True)):
        raise Misfit(f"a state of shape {values[0].shape} does not fit a batch of {x.shape[0]}")
    if all(isinstance(part, Constant) and not part.learned and not part.compact().any() for part in values):
        return []
    laid_out = [
        part if isinstance(part, Traced) else as_traced(part, (x.axes[0], channels(part.shape[1])), x.graph)
        for part in values
    ]
    carry = concatenate(laid_out, 1)
    carry = flatten(carry, spatial_in(carry.axes[1])) if spatial_in(carry.axes[1]) else carry
    if merged(carry.axes[0]) != merged(x.axes[0]):
        raise Unsupported("starts from a state whose spatial axes do not line up with those of its input")
    return [carry]


def _along_channels(
    x: Traced, cell: Cell, weights: Sequence[Constant], carry: list[Traced], reverse: bool
) -> tuple[Traced, Traced]:
    """For (*batch, steps, inputs), where the last two hold no space."""
    batch, steps = math.prod(x.channel_shape[:-2]), x.shape[-2]
    shapes = ((batch, steps, cell.inputs), *[(batch, cell.carry)] * len(carry), *(own.shape for own in weights))
    parameters = tuple(Known((math.prod(own.shape),), own.load, own.learned) for own in weights)

    def result(final: bool, *sizes: int) -> Traced:
        function = Recurrence(shapes, batch * math.prod(sizes), cell, bool(carry), reverse, final)
        node = x.graph.add(Pointwise(function, parameters), x.node, *(y.node for y in carry))
        return Traced(x.graph, node, (*x.axes[:-2], *map(channels, sizes)))

    return result(False, steps, cell.outputs), result(True, cell.carry)
