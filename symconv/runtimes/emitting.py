"""Every primitive in a library's kernels. Each tensor is an array of the shape (1, channels, *sides)."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import assert_never

import numpy as np

from symconv.errors import SymconvError
from symconv.graph.functions import FUNCTIONS, Attention, Call, Matmul, Mix, Recurrence, Slot
from symconv.graph.lowerings import MULTIPLY, pointwise
from symconv.graph.nodes import Node
from symconv.graph.primitives import (
    Attend,
    AxisTable,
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
    Window,
    fold,
)
from symconv.graph.weights import Weights
from symconv.rewrites.programs import GraphProgram
from symconv.runtimes.kernels import Kernels, Shape, Value
from symconv.runtimes.sequences import attended, scanned, scanned_channels
from symconv.runtimes.views import PaddedView
from symconv.runtimes.windows import windowed

_WHERE = pointwise("where", Slot.INPUT, Slot.INPUT, Slot.INPUT).function


def shape_of(node: Node) -> Shape:
    return (1, node.channels, *node.sides)


class Emitter:
    """Writes one program in ``kernels``. Zeros that pad or spread a tensor are written only if a reader needs that."""

    def __init__(self, kernels: Kernels, program: GraphProgram) -> None:
        self.kernels, self._program = kernels, program
        self._views: dict[Node, PaddedView] = {}
        self._values: dict[Node, Value] = {}
        self._scans: dict[object, tuple[Value, Value]] = {}
        self._norms = _foldable_norms(program)

    def outputs(self, inputs: Sequence[Value]) -> list[Value]:
        self._values.update(zip(self._program.inputs, inputs, strict=True))
        wanted = set(self._program.outputs)
        for node in self._program.computed:
            made = self.emitted(node)
            if isinstance(made, PaddedView):
                self._views[node] = made
            else:
                self._values[node] = made
            if node in wanted:  # now, so that a larger array that it is cut from can go
                self._values[node] = self.kernels.detached(self.value(node))
        return [self.value(node) for node in self._program.outputs]

    def value(self, node: Node) -> Value:
        if node not in self._values:
            self._values[node] = self._views[node].written(self.kernels)
        return self._values[node]

    def _view(self, node: Node) -> PaddedView:
        return self._views.get(node) or PaddedView.of(self._values[node], shape_of(node))

    def emitted(self, node: Node) -> Value | PaddedView:
        kernels = self.kernels
        match op := node.op:
            case Pad() if max(*op.before, *op.after) > 0 and (op.mode, op.fill) != ("constant", 0):
                return self._padded(op, node.inputs[0])
            case Pad() | Spread():
                return self._view(node.inputs[0]).then(op)
            case Window():
                return windowed(kernels, op, self._view(node.inputs[0]), self._norms.get(node))
            case Resample():
                x = self.value(node.inputs[0])
                for axis, table in enumerate(op.tables):
                    x = x if table is None else self._resampled(x, axis, len(op.tables), table, op.op)
                return x
            case Pointwise():
                return self.value(node.inputs[0]) if node.inputs[0] in self._norms else self._pointwise(node, op)
            case Combine():
                return self._combined(node, op)
            case Join(axis):
                return kernels.concatenate(list(map(self.value, node.inputs)), axis + 2)
            case Reduce(axes, "flatten" | "bag"):
                order = [0, 1, *(k + 2 for k in axes), *(k + 2 for k in range(len(node.sides)) if k not in axes)]
                return kernels.reshape(kernels.transpose(self.value(node.inputs[0]), order), shape_of(node))
            case Reduce(axes, kind):
                return kernels.reduce(self.value(node.inputs[0]), [axis + 2 for axis in axes], kind)
            case Broadcast():
                return kernels.broadcast(self.value(node.inputs[0]), shape_of(node))
            case Position():
                return kernels.constant(lambda: op.values.array({}).reshape(shape_of(node)))
            case Scan():
                same = (replace(op, final=False), node.inputs)  # one call gives the outputs and the last carry
                if same not in self._scans:
                    self._scans[same] = scanned(kernels, node, op, list(map(self.value, node.inputs)))
                return self._scans[same][op.final]
            case Attend():
                return attended(kernels, node, op, list(map(self.value, node.inputs)))
            case Input() | Opaque():
                raise SymconvError(f"symconv cannot compute {node.origin} itself; run the model instead.")
            case _:
                assert_never(op)

    def _padded(self, op: Pad, source: Node) -> Value | PaddedView:
        x, sides = self.value(source), source.sides
        before, after = (tuple(max(amount, 0) for amount in end) for end in (op.before, op.after))
        is_short = all(max(amounts) < side for *amounts, side in zip(before, after, sides, strict=True))
        if op.mode == "constant" or (op.mode != "circular" and is_short and len(sides) <= 3):
            x = self.kernels.pad(x, before, after, op.mode, op.fill)
            crop = Pad(tuple(min(n, 0) for n in op.before), tuple(min(n, 0) for n in op.after))
            return PaddedView.of(x, (1, source.channels, *map(sum, zip(before, sides, after, strict=True)))).then(crop)
        for axis, side in enumerate(sides):
            if op.before[axis] or op.after[axis]:
                x = self.kernels.take(x, fold(op.mode, op.read(axis, np.arange(op.side(axis, side))), side), axis + 2)
        return x

    def _resampled(self, x: Value, axis: int, ndim: int, table: AxisTable, op: str) -> Value:
        kernels, column = self.kernels, (-1, *[1] * (ndim - axis - 1))
        terms: list[Value] = []
        for reads, weights in zip(table.reads.T, table.weights.T, strict=True):
            if terms and not weights.any():
                continue
            term = kernels.take(x, np.where(weights != 0, reads, 0), axis + 2)
            factors = kernels.constant(weights.reshape(column).copy)
            if op == "sum" and (weights != 1).any():
                term = kernels.function(MULTIPLY.function, term, factors)
            if not weights.all():
                neutral = kernels.constant(np.array(0 if op == "sum" else -math.inf).copy)
                term = kernels.function(_WHERE, factors, term, neutral)
            terms.append(term)
        merge = pointwise("add" if op == "sum" else "maximum", Slot.INPUT, Slot.INPUT).function
        return reduce(lambda a, b: kernels.function(merge, a, b), terms)

    def _vector(self, weights: Weights, ndim: int) -> Value:
        shape = (1, -1, *[1] * ndim)
        return self.kernels.constant(lambda: weights.array({}).reshape(shape), (weights, ndim))

    def _pointwise(self, node: Node, op: Pointwise) -> Value:
        ndim = len(node.sides)
        parameters = () if isinstance(op.function, Recurrence) else op.parameters  # a scan lays out its own
        operands = [*map(self.value, node.inputs), *(self._vector(weights, ndim) for weights in parameters)]
        if not isinstance(op.function, Mix):
            return self.kernels.function(op.function, *operands)
        sides = [*(source.sides for source in node.inputs), *[(1,) * ndim] * len(parameters)]
        return self._mixed(node, op, op.function, operands, sides)

    def _mixed(self, node: Node, op: Pointwise, mix: Mix, operands: list[Value], sides: list[Shape]) -> Value:
        kernels, ndim = self.kernels, len(node.sides)
        pixels = [
            kernels.reshape(kernels.transpose(x, [0, *range(2, ndim + 2), 1]), (*own, *shape))
            for x, own, shape in zip(operands, sides, mix.shapes, strict=False)
        ]
        shared = [k for k in range(ndim) if node.sides[k] > 1 and all(own[k] == 1 for own in sides[1:])]
        if isinstance(mix, Recurrence):
            y = scanned_channels(kernels, mix, pixels, node.sides, op.parameters)
        elif shared and isinstance(mix, Matmul | Attention):
            y = self._with_more_rows(mix, pixels, sides[0], node.sides, shared)
        else:
            y = kernels.function(mix, *pixels)
        return kernels.transpose(kernels.reshape(y, (1, *node.sides, mix.count)), [0, ndim + 1, *range(1, ndim + 1)])

    def _with_more_rows(self, mix: Mix, pixels: list[Value], own: Shape, sides: Shape, shared: list[int]) -> Value:
        """A product whose other factors are the same along the ``shared`` axes, with those as rows of the first.

        A library would otherwise copy the other factors for each position.
        """
        kernels, ndim, (*stack, rows, columns) = self.kernels, len(sides), mix.shapes[0]
        others = [k for k in range(ndim) if k not in shared]
        order = [*others, *range(ndim, ndim + len(stack)), *shared, ndim + len(stack), ndim + len(stack) + 1]
        kept = [1 if k in shared else side for k, side in enumerate(own)]
        first = kernels.reshape(kernels.transpose(pixels[0], order), (*kept, *stack, -1, columns))
        stacks = np.broadcast_shapes(*(shape[:-2] for shape in mix.shapes))
        unfolded = (*(sides[k] for k in others), *stacks, *(sides[k] for k in shared), rows, -1)
        y = kernels.reshape(kernels.function(mix, first, *pixels[1:]), unfolded)
        return kernels.transpose(y, np.argsort(order).tolist())

    def _combined(self, node: Node, op: Combine) -> Value:
        kernels = self.kernels
        pieces = [
            self.value(x) if x.sides == node.sides else kernels.broadcast(self.value(x), (1, x.channels, *node.sides))
            for x in node.inputs
        ]
        x = kernels.concatenate(pieces, 1) if pieces[1:] else pieces[0]
        if op.members is None:
            return x
        members = op.members.ravel()
        if (run := range(members[0], members[0] + len(members))) and np.array_equal(members, run):
            x = x if len(run) == sum(source.channels for source in node.inputs) else kernels.slice(x, [run], 1)
        else:
            x = kernels.take(x, members, 1)
        if op.members.shape[1] == 1:
            return x
        x = kernels.reduce(kernels.reshape(x, (1, *op.members.shape, *node.sides)), [2], op.op)
        return kernels.reshape(x, shape_of(node))


def _foldable_norms(program: GraphProgram) -> dict[Node, Pointwise]:
    """The convolutions whose only reader is a batch norm with stored statistics, each with that norm."""
    readers = Counter([*program.outputs, *program.inputs, *(x for node in program.computed for x in node.inputs)])
    found = {}
    for node in program.computed:
        if isinstance(op := node.op, Pointwise) and isinstance(op.function, Call) and len(op.parameters) == 4:
            source = node.inputs[0]
            is_norm = op.function.definition is FUNCTIONS["batch_norm"] and op.function.operands[0] is Slot.INPUT
            is_dense = isinstance(source.op, Window) and source.op.op == "conv" and not source.op.skips_zeros
            fits = len(node.inputs) == 1 and all(vector.shape == (source.channels,) for vector in op.parameters)
            if is_norm and is_dense and fits and readers[source] == 1:
                found[source] = op
    return found
