"""Runs a graph on NumPy arrays, exactly on integers and rationals."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import assert_never

import numpy as np

from symconv import limits
from symconv.errors import SymconvError
from symconv.graph.attention import attended
from symconv.graph.compilation import compiled
from symconv.graph.nodes import Graph, Layout, Node, stencil_unknowns
from symconv.graph.numbers import LARGEST_SAFE_INTEGER, as_numbers, divided, like, magnitude, ordered, widened
from symconv.graph.primitives import (
    Attend,
    Broadcast,
    Combine,
    Input,
    Join,
    Opaque,
    Pad,
    Pointwise,
    Position,
    Reduce,
    Resample,
    Scan,
    Spread,
    Stencil,
    Window,
    fold,
)
from symconv.graph.weights import Values, unit_and_copies

_EXACT_IN_FLOATS = 2**53


def evaluate(graph: Graph, image: np.ndarray, values: Values | None = None) -> np.ndarray:
    """The model's output for ``image``, both laid out as the user has them. ``values`` are those of the unknowns.

    Division turns an array of integers into floats, as in NumPy, and an array of objects into fractions.
    """
    numbers = as_numbers(image, "the image")
    if image.dtype == object and numbers.dtype.kind == "i":
        numbers = numbers.astype(object)
    result = run(graph, to_tensor(numbers, graph.input_layout), lambda node, inputs: apply(node, inputs, values or {}))
    if result.dtype == object and image.dtype != object:
        result = as_numbers(result, "the output")
    output = from_tensor(result, graph.output_layout)
    return output.copy() if np.may_share_memory(output, image) or not output.flags.writeable else output


def run(graph: Graph, tensor: np.ndarray, step: Callable[[Node, list[np.ndarray]], np.ndarray]) -> np.ndarray:
    """Carry ``tensor`` through the graph by ``step``, keeping each result only while it is needed."""
    last_reader = {source: node for node in graph.nodes for source in node.inputs}
    results = {graph.input: tensor}
    for node in graph.nodes[1:]:
        size = node.channels * math.prod(node.sides)
        limits.refuse_above(limits.ARRAY_VALUES, size, "the number of values in a feature map", "Use a smaller shape.")
        results[node] = step(node, [results[source] for source in node.inputs])
        for source in node.inputs:
            if last_reader[source] is node:
                results.pop(source, None)
    return results[graph.output]


def to_tensor(array: np.ndarray, layout: Layout) -> np.ndarray:
    """A user's array as (channels, *spatial)."""
    sides = [1 if axis is None else array.shape[axis] for axis in layout.axes]
    return np.moveaxis(array, layout.spatial, range(-len(layout.spatial), 0)).reshape(-1, *sides)


def from_tensor(tensor: np.ndarray, layout: Layout) -> np.ndarray:
    """The inverse of :func:`to_tensor`."""
    spatial = layout.spatial
    channels = [side for axis, side in enumerate(layout.shape) if axis not in spatial]
    array = tensor.reshape([*channels, *(layout.shape[axis] for axis in spatial)])
    return np.moveaxis(array, range(-len(spatial), 0), spatial)


def apply(node: Node, inputs: list[np.ndarray], values: Values) -> np.ndarray:
    """The tensor that ``node`` makes of its ``inputs``."""
    shape = (node.channels, *node.sides)
    match op := node.op:
        case Pad():
            return padded(op, inputs[0])
        case Spread():
            return spread(op, inputs[0])
        case Window():
            return _windowed(op, inputs[0], values)
        case Resample():
            return resampled(op, inputs[0])
        case Pointwise():
            columns = [like(p.array(values), inputs[0]).reshape(-1, *[1] * len(node.sides)) for p in op.parameters]
            return np.broadcast_to(op.function(*inputs, *columns), shape)
        case Combine(members, kind):
            joined = np.concatenate([np.broadcast_to(x, (len(x), *node.sides)) for x in inputs])
            return joined if members is None else _reduced(joined[members], (1,), kind)[:, 0]
        case Join(axis):
            return np.concatenate(inputs, axis + 1)
        case Reduce(axes, kind):
            if kind in ("flatten", "bag"):
                return np.moveaxis(inputs[0], [axis + 1 for axis in axes], range(1, len(axes) + 1)).reshape(shape)
            return _reduced(inputs[0], tuple(axis + 1 for axis in axes), kind)
        case Scan():
            return _scanned(node, op, inputs, values)
        case Attend():
            return attended(node, op, inputs, values)
        case Broadcast():
            return np.broadcast_to(inputs[0], shape)
        case Position():
            return op.values.array(values).reshape(shape)
        case Input() | Opaque():
            raise SymconvError(f"symconv cannot compute {node.origin} itself; run the model instead.")
        case _:
            assert_never(op)


def padded(op: Pad, x: np.ndarray) -> np.ndarray:
    if op.mode != "constant":
        for axis, side in enumerate(x.shape[1:]):
            if op.before[axis] or op.after[axis]:
                x = x.take(fold(op.mode, op.read(axis, np.arange(op.side(axis, side))), side), axis + 1)
        return x
    fill = op.fill
    if x.dtype.kind in "bi" and not (float(fill).is_integer() and abs(fill) < LARGEST_SAFE_INTEGER):
        # Below every integer in use, this stands in for minus infinity without turning them into floats.
        fill, x = (-LARGEST_SAFE_INTEGER, widened(x, 2)) if fill == -math.inf else (fill, x.astype(float))
        fill = op.fill if x.dtype == object else fill
    sides = [op.side(axis, side) for axis, side in enumerate(x.shape[1:])]
    result = np.full((len(x), *sides), fill, dtype=x.dtype)
    to, of = [slice(None)], [slice(None)]
    for before, side, new in zip(op.before, x.shape[1:], sides, strict=True):
        start = max(0, before)
        stop = max(start, min(new, side + before))
        to.append(slice(start, stop))
        of.append(slice(start - before, stop - before))
    result[tuple(to)] = x[tuple(of)]
    return result


def spread(op: Spread, x: np.ndarray) -> np.ndarray:
    result = np.zeros((len(x), *(op.side(axis, side) for axis, side in enumerate(x.shape[1:]))), x.dtype)
    result[(slice(None), *(slice(None, None, factor) for factor in op.factor))] = x
    return result


def at_tap(op: Window, x: np.ndarray, tap: Sequence[int]) -> np.ndarray:
    """What every window reads at one of its taps."""
    reads = (
        slice(op.read(axis, 0, a), op.read(axis, op.side(axis, side) - 1, a) + 1, op.stride[axis])
        for axis, (a, side) in enumerate(zip(tap, x.shape[1:], strict=True))
    )
    return x[(slice(None), *reads)]


def _taps(op: Window, x: np.ndarray) -> Iterator[np.ndarray]:
    return (at_tap(op, x, tap) for tap in np.ndindex(*op.size))


def _windowed(op: Window, x: np.ndarray, values: Values) -> np.ndarray:
    if isinstance(op.op, Stencil):
        return _stencilled(op, op.op, x, values)
    return _convolved(op, x, values) if op.op == "conv" else pooled(op, x)


def pooled(op: Window, x: np.ndarray) -> np.ndarray:
    if op.op == "max":
        largest = reduce(np.maximum, _taps(op, ordered(x)))
        only_padding = x.dtype.kind == "i" and largest.min() == -LARGEST_SAFE_INTEGER
        return np.where(largest == -LARGEST_SAFE_INTEGER, -np.inf, largest) if only_padding else largest
    total = reduce(np.add, _taps(op, widened(x, math.prod(op.size))))
    return divided(total, math.prod(op.size)) if op.op == "mean" else total


def _convolved(op: Window, x: np.ndarray, values: Values) -> np.ndarray:
    assert op.weights is not None
    unit, copies = unit_and_copies(op.weights)
    if op.groups % copies:
        unit, copies = op.weights, 1
    kernel = like(unit.array(values), x)
    x = like(x, kernel)
    dtype = np.result_type(x, kernel)
    if dtype.kind == "i":
        growth = magnitude(kernel) * kernel[0].size
        x = widened(x, 2 * growth)
        dtype = x.dtype if x.dtype == object else dtype
        if kernel.shape[1] > 1 and dtype.kind == "i" and magnitude(x) * growth < _EXACT_IN_FLOATS:
            x, kernel = x.astype(float), kernel.astype(float)  # BLAS has no integers, and is many times faster
    groups = op.groups // copies
    kernel = kernel.reshape(groups, len(kernel) // groups, *kernel.shape[1:])
    sides = [op.side(axis, side) for axis, side in enumerate(x.shape[1:])]
    total = np.zeros((copies, *kernel.shape[:2], math.prod(sides)), np.result_type(x, kernel))
    if op.skips_zeros and x.dtype.kind in "fc" and not np.isfinite(x).all():
        _add_nonzero_products(op, kernel, x, total)
    else:
        _add_products(op, kernel, x, total)
    result = total.reshape(-1, *sides).astype(dtype, copy=False)
    return result if op.bias is None else result + like(op.bias.array(values), result).reshape(-1, *[1] * len(sides))


def _add_products(op: Window, kernel: np.ndarray, x: np.ndarray, total: np.ndarray) -> None:
    """For a kernel of shape (groups, out, in, *size) and a total of shape (copies, groups, out, pixels)."""
    multiply = np.multiply if kernel.shape[2] == 1 else np.matmul
    for tap in np.ndindex(*op.size):
        read = at_tap(op, x, tap).reshape(*total.shape[:2], kernel.shape[2], -1)
        total += multiply(np.ascontiguousarray(kernel[..., *tap]), read)


def _add_nonzero_products(op: Window, kernel: np.ndarray, x: np.ndarray, total: np.ndarray) -> None:
    """:func:`_add_products`, one weight at a time."""
    runs = x.reshape(*total.shape[:2], kernel.shape[2], *x.shape[1:])
    for group, row, column, *tap in np.argwhere(kernel).tolist():
        read = at_tap(op, runs[:, group, column], tap).reshape(len(total), -1)
        total[:, group, row] += kernel[group, row, column, *tap] * read


def _stencilled(op: Window, stencil: Stencil, x: np.ndarray, values: Values) -> np.ndarray:
    sides = [op.side(axis, side) for axis, side in enumerate(x.shape[1:])]
    unknowns = stencil_unknowns(stencil)
    symbols = (*(symbol for symbol, _ in stencil.reads), *stencil.position, *(unknown.symbol for unknown in unknowns))
    result = compiled(stencil.expression, symbols)(
        *(at_tap(op, x, tap) for _, tap in stencil.reads),
        *np.indices(sides, sparse=True),
        *(unknown.value(values) for unknown in unknowns),
    )
    return np.broadcast_to(result, (len(x), *sides))


def resampled(op: Resample, x: np.ndarray) -> np.ndarray:
    for axis, table in enumerate(op.tables, 1):
        if table is not None:
            read = np.moveaxis(x, axis, -1)[..., table.reads]
            if op.op == "max":
                x = np.where(table.weights != 0, read, read.min()).max(-1)
            else:
                if table.weights.dtype.kind == "i":
                    read = widened(read, magnitude(table.weights) * table.weights.shape[1])
                x = (np.where(table.weights != 0, read, 0) * table.weights).sum(-1)
            x = np.moveaxis(x, -1, axis)
    return x


def _reduced(x: np.ndarray, axes: tuple[int, ...], kind: str) -> np.ndarray:
    if kind in ("max", "min"):
        return getattr(ordered(x), kind)(axes, keepdims=True)
    count = math.prod(x.shape[axis] for axis in axes)
    total = widened(x, count).sum(axes, keepdims=True)
    return divided(total, count) if kind == "mean" else total


def _scanned(node: Node, op: Scan, inputs: list[np.ndarray], values: Values) -> np.ndarray:
    axis, cell, order = op.axis, op.cell, slice(None, None, -1 if op.reverse else 1)
    others = node.sides[:axis] + node.sides[axis + 1 :]

    def by_step(x: np.ndarray, size: int) -> np.ndarray:
        """As (steps, batch, size), where the batch runs over copies and the other axes."""
        x = np.moveaxis(x.reshape(-1, size, *x.shape[1:]), (axis + 2, 1), (0, -1))
        return np.broadcast_to(x, (*x.shape[:2], *others, size)).reshape(len(x), -1, size)

    carry = by_step(inputs[1], cell.carry)[0] if inputs[1:] else None
    outputs, last = cell.numpy(by_step(inputs[0], cell.inputs)[order], carry, *(w.array(values) for w in op.weights))
    result = last[None] if op.final else outputs[order]
    result = result.reshape(len(result), -1, *others, result.shape[-1])
    return np.moveaxis(result, (0, -1), (axis + 2, 1)).reshape(-1, *node.sides)
