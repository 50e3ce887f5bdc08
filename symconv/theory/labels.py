"""Finds the outputs that no weights can tell apart.

Each tensor is replaced by labels, such that equal labels mean equal values for all weights, in any image and at any
position. The label 0 means the value zero, so that zero padding and a blank background are seen to be alike. A
primitive gives one label to each distinct row of the labels that it reads.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from symconv import limits
from symconv.graph import evaluation
from symconv.graph.functions import Running
from symconv.graph.identity import operation_key
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import (
    Attend,
    Broadcast,
    Combine,
    Join,
    Pad,
    Pointwise,
    Position,
    Reduce,
    Resample,
    Scan,
    Spread,
    Stencil,
    Window,
)
from symconv.graph.reach import index_cycle
from symconv.graph.weights import Known, Weights, unit_and_copies
from symconv.theory.dataset import Batch
from symconv.theory.rows import Column, number_rows

_MOVES = Pad | Spread | Broadcast  # these only move labels, so they may differ from one size to the next

Nodes = Sequence[Node]  # one step of the model, in the graph of each batch
Plane = list[np.ndarray]  # labels for each batch, as (image, *spatial)


class Labels(NamedTuple):
    """The labels of a tensor. Channels that read the same inputs share a plane."""

    planes: list[Plane]
    plane_of_channel: np.ndarray


def output_groups(batches: list[Batch]) -> np.ndarray:
    """A number for each output of each batch, flattened: equal numbers mean equal outputs for all weights."""
    families: dict[Hashable, list[int]] = {}
    for number, batch in enumerate(batches):
        families.setdefault(_structure(batch.graph) if len(batches) > 1 else None, []).append(number)
    groups, used = {}, 0
    for family in families.values():
        labels = _Labelling([batches[number] for number in family]).output()
        channels = [labels.planes[plane] for plane in labels.plane_of_channel]
        stacks = [np.stack(arrays, 1) for arrays in zip(*channels, strict=True)]
        if len(channels) > 1:
            which = [np.arange(len(channels)).reshape(-1, *[1] * (stack.ndim - 2)) for stack in stacks]
            stacks = number_rows([stacks, which], [stack.shape for stack in stacks])
        groups.update({number: stack.ravel() + used for number, stack in zip(family, stacks, strict=True)})
        used += max(int(stack.max()) for stack in stacks) + 1
    return np.concatenate([groups[number] for number in range(len(batches))])


def _steps(graph: Graph) -> list[Node]:
    return [node for node in graph.nodes[1:] if not isinstance(node.op, _MOVES)]


def _unmoved(node: Node) -> Node:
    while isinstance(node.op, _MOVES):
        node = node.inputs[0]
    return node


def _structure(graph: Graph) -> Hashable:
    """What must agree between traces at two sizes for their labels to be comparable."""
    steps = [graph.input, *_steps(graph)]
    numbers = {node: number for number, node in enumerate(steps)}
    wiring = tuple(tuple(numbers[_unmoved(x)] for x in node.inputs) for node in steps)
    return wiring, tuple((node.origin[:2], node.channels, len(node.sides), _function(node)) for node in steps)


def _function(node: Node) -> Hashable:
    """What a primitive makes of the row that it reads."""
    weights = tuple(_identity(w) for w in node.weights())
    match op := node.op:
        case Window():
            return op.size, op.op, op.groups, weights
        case Pointwise():
            return op.name, weights
        case Combine(members, kind):
            return kind, None if members is None else members.tobytes()
        case Resample(tables, kind):
            return kind, tuple(table and table.reads.shape[1] for table in tables)
        case Position():
            return op.values.learned and weights
        case Scan():
            return operation_key(op), op.axis, op.reverse, weights
        case Attend():
            return operation_key(op), op.axes, weights
    return op if isinstance(op, Reduce | Join) else None


def _identity(weights: Weights) -> Hashable:
    # A module may pick its weights by the input's size, so the layer's name does not settle which they are.
    if isinstance(unit := unit_and_copies(weights)[0], Known):
        numbers = unit.codes()
        return weights.shape, tuple(numbers.flat) if numbers.dtype == object else numbers.tobytes()
    return weights.shape, weights.unknowns


def _value_labels(arrays: list[np.ndarray]) -> Plane:
    """Labels that are equal exactly where the values are, for arrays of one dtype."""
    if arrays[0].dtype == object:
        numbers: dict[Any, int] = {0: 0}
        return [np.array([numbers.setdefault(v, len(numbers)) for v in a.flat]).reshape(a.shape) for a in arrays]
    if arrays[0].dtype.kind == "c":
        parts = [_value_labels([part(array) for array in arrays]) for part in (np.real, np.imag)]
        return number_rows(parts, [array.shape for array in arrays])
    if all(is_whole(array) for array in arrays):
        return [array.astype(np.int64, copy=False) for array in arrays]
    # Adding zero turns -0.0 into 0.0, the only two floats that are equal with different bits.
    return [np.add(array, 0.0, dtype=float).view(np.int64) for array in arrays]


def is_whole(array: np.ndarray) -> bool:
    """Whether an array of NumPy's real numbers holds only integers that a float can count to."""
    if array.dtype.kind != "f":
        return array.dtype.kind in "biu"
    return all((part == np.trunc(part)).all() and np.abs(part).max() < 2**53 for part in (array.flat[:64], array))


class _Labelling:
    """Labels batches whose graphs have one structure, step by step and all together."""

    def __init__(self, batches: list[Batch]) -> None:
        self._graphs = [batch.graph for batch in batches]
        self._counts = [len(batch.images) for batch in batches]
        pads = (node.op for graph in self._graphs for node in graph.nodes if isinstance(node.op, Pad))
        self._fills = list(dict.fromkeys(repr(float(op.fill)) for op in pads))
        channels = range(self._graphs[0].input.channels)
        planes = [_value_labels([batch.images[:, channel] for batch in batches]) for channel in channels]
        self._labels = {self._graphs[0].input: Labels(planes, np.array(channels))}

    def output(self) -> Labels:
        first = self._graphs[0]
        readers = Counter(_unmoved(x) for node in _steps(first) for x in node.inputs)
        for nodes in zip(*map(_steps, self._graphs), strict=True):
            size = sum(map(math.prod, self._shapes(nodes)))
            limits.refuse_above(limits.ARRAY_VALUES, size, "the number of positions in a layer", "Use fewer images.")
            inputs = [self._moved(sources) for sources in zip(*(node.inputs for node in nodes), strict=True)]
            for source in map(_unmoved, nodes[0].inputs):
                readers[source] -= 1
                if not readers[source]:
                    del self._labels[source]
            self._labels[nodes[0]] = self._step(nodes, inputs)
        outputs = [graph.output for graph in self._graphs]
        labels = self._moved(outputs)
        if not _steps(first):  # the labels of pixels are not numbered from 0 up
            return labels._replace(planes=[self._numbered(outputs, [plane]) for plane in labels.planes])
        return labels

    def _shapes(self, nodes: Nodes) -> list[tuple[int, ...]]:
        return [(count, *node.sides) for count, node in zip(self._counts, nodes, strict=True)]

    def _moved(self, nodes: Nodes) -> Labels:
        labels = self._labels[_unmoved(nodes[0])]
        if not any(isinstance(node.op, _MOVES) for node in nodes):
            return labels
        planes = []
        for plane in labels.planes:
            unused = max(int(array.max(initial=0)) for array in plane) + 1
            planes.append([self._move(node, array, unused) for node, array in zip(nodes, plane, strict=True)])
        return labels._replace(planes=planes)

    def _move(self, node: Node, array: np.ndarray, unused: int) -> np.ndarray:
        if not isinstance(op := node.op, _MOVES):
            return array
        array = self._move(node.inputs[0], array, unused)
        if isinstance(op, Pad):
            label = op.fill and unused + self._fills.index(repr(float(op.fill)))
            return evaluation.padded(replace(op, fill=label), array)
        if isinstance(op, Spread):
            return evaluation.spread(op, array)
        return np.broadcast_to(array, (len(array), *node.sides))

    def _numbered(self, nodes: Nodes, columns: Any, keeps_zero: bool = True) -> Plane:
        plane = number_rows(columns, self._shapes(nodes))
        return plane if keeps_zero else [array + 1 for array in plane]

    def _step(self, nodes: Nodes, inputs: list[Labels]) -> Labels:
        node = nodes[0]
        if isinstance(node.op, Position):
            return Labels([self._position(nodes)], np.zeros(node.channels, int))
        if isinstance(node.op, Join):
            inputs = [_in_place(nodes, node.op.axis, number, labels) for number, labels in enumerate(inputs)]
        if isinstance(node.op, Scan | Attend):
            return Labels([self._directed(nodes, node.op, inputs)], np.zeros(node.channels, int))
        planes = [plane for labels in inputs for plane in labels.planes]
        starts = np.cumsum([0, *(len(labels.planes) for labels in inputs)])
        read = _planes_read(node, [x.plane_of_channel + start for x, start in zip(inputs, starts, strict=False)])
        sets: dict[frozenset[int], int] = {}
        owners = [sets.setdefault(frozenset(row), len(sets)) for row in read.tolist()]
        results = [self._plane(nodes, [planes[number] for number in members]) for members in sets]
        return Labels(results, np.repeat(owners, node.channels // len(owners)))

    def _plane(self, nodes: Nodes, sources: list[Plane]) -> Plane:
        """The labels of the channels that read ``sources``."""
        op = nodes[0].op
        if isinstance(op, Pointwise | Combine | Join):
            return self._numbered(nodes, sources, not isinstance(op, Pointwise) or op.keeps_zero)
        source = sources[0] if len(sources) == 1 else self._numbered([node.inputs[0] for node in nodes], sources)
        if isinstance(op, Reduce):
            return _reduced(op, source, self._shapes(nodes))
        if isinstance(op, Resample):
            return self._numbered(nodes, _resampled(nodes, source))
        assert isinstance(op, Window)
        keeps_zero = op.bias is None
        if isinstance(op.op, Stencil):
            keeps_zero = op.op.expression.subs({symbol: 0 for symbol, _ in op.op.reads}) == 0
        return self._numbered(nodes, _windows(nodes, source), keeps_zero)

    def _directed(self, nodes: Nodes, op: Scan | Attend, inputs: list[Labels]) -> Plane:
        """The labels of a scan or of attention, whose channels may all read each other."""
        columns: list[Column] = []
        for number, labels in enumerate(inputs):
            plane = self._numbered([node.inputs[number] for node in nodes], labels.planes)
            for axis in range(len(nodes[0].sides) if number in op.banded else 0):
                plane = _over_bands(nodes, axis, plane) if op.band(axis) else plane
            columns.append(plane)
        if isinstance(op, Attend) and op.bias is not None:
            (axis,) = op.axes
            columns.append(
                [_along(np.arange(n.sides[axis]) % (op.period(axis) or n.sides[axis]), axis, n) for n in nodes]
            )
        return self._numbered(nodes, columns, isinstance(op, Scan) and op.cell == Running("sum"))

    def _position(self, nodes: Nodes) -> Plane:
        constants = [node.op.values for node in nodes]  # type: ignore[union-attr]
        if constants[0].learned:
            places = [np.arange(math.prod(node.sides)).reshape(node.sides) for node in nodes]
            return self._numbered(nodes, [places], keeps_zero=False)
        arrays = [values.codes().reshape(-1, *node.sides) for values, node in zip(constants, nodes, strict=True)]
        return self._numbered(nodes, (_value_labels(list(channel)) for channel in zip(*arrays, strict=True)))


def _in_place(joins: Nodes, axis: int, number: int, labels: Labels) -> Labels:
    """The labels of one piece of a ``Join``, with zeros in the places of the others."""

    def padded(join: Node, array: np.ndarray) -> np.ndarray:
        sides = [piece.sides[axis] for piece in join.inputs]
        ends = (sum(sides[:number]), sum(sides[number + 1 :]))
        return np.pad(array, [ends if k == axis + 1 else (0, 0) for k in range(array.ndim)])

    return labels._replace(planes=[list(map(padded, joins, plane)) for plane in labels.planes])


def _over_bands(nodes: Nodes, axis: int, plane: Plane) -> Plane:
    """A label for the run that each position reads along ``axis``: two windows of one power of two cover it."""
    ops: list[Any] = [node.op for node in nodes]
    ends = [
        op.band(axis).reads(np.arange(node.sides[axis]), array.shape[axis + 1])
        for op, node, array in zip(ops, nodes, plane, strict=True)
    ]
    lengths = [_along(np.maximum(stop - start, 0), axis, nodes[0]) for start, stop in ends]
    shapes = [array.take(start, axis + 1, mode="clip").shape for array, (start, _) in zip(plane, ends, strict=True)]
    firsts, lasts = ([np.zeros(shape, np.int64) for shape in shapes] for _ in range(2))
    width = 1
    while any((length >= width).any() for length in lengths):
        for array, (start, stop), length, first, last in zip(plane, ends, lengths, firsts, lasts, strict=True):
            np.copyto(first, array.take(start, axis + 1, mode="clip"), where=length >= width)
            np.copyto(last, array.take(stop - width, axis + 1, mode="clip"), where=length >= width)
        later = [array.take(np.arange(array.shape[axis + 1]) + width, axis + 1, mode="clip") for array in plane]
        plane, width = number_rows([plane, later], [array.shape for array in plane]), 2 * width
    # Where the run starts is part of what a bias sees.
    lags = [
        _along((start - np.arange(len(start))) * bool(getattr(ops[0], "bias", None)), axis, nodes[0])
        for start, _ in ends
    ]
    return number_rows([firsts, lasts, lengths, lags], shapes)


def _planes_read(node: Node, inputs: list[np.ndarray]) -> np.ndarray:
    """A row of the planes that are read, for each channel or for each run of equally many."""
    match op := node.op:
        case Window(op="conv"):
            return inputs[0].reshape(op.groups, -1)
        case Combine(members):
            return np.concatenate(inputs)[:, None] if members is None else np.concatenate(inputs)[members]
        case Pointwise(mixed_channels=int()):
            return np.concatenate(inputs)[None]
    return np.stack(np.broadcast_arrays(*inputs), 1)


def _along(values: np.ndarray, axis: int, node: Node) -> np.ndarray:
    """A vector, laid along one spatial axis of ``node``."""
    return values.reshape(-1, *[1] * (len(node.sides) - axis - 1))


def _windows(nodes: Nodes, source: Plane) -> Iterator[Column]:
    ops: list[Any] = [node.op for node in nodes]
    for taps in _interchangeable_taps(ops[0]):
        reads = [[evaluation.at_tap(op, array, tap) for tap in taps] for op, array in zip(ops, source, strict=True)]
        yield from zip(*(np.sort(arrays, 0) if len(taps) > 1 else arrays for arrays in reads), strict=True)
    if isinstance(stencil := ops[0].op, Stencil):
        for axis, index in enumerate(stencil.position):
            if stencil.expression.has(index):
                cycle = index_cycle(stencil.expression, index)
                yield [_along(np.arange(n.sides[axis]) % (cycle or n.sides[axis]), axis, n) for n in nodes]


def _interchangeable_taps(op: Window) -> list[list[tuple[int, ...]]]:
    """The taps that are read, together where the weights are equal for good, as those of an upsampling are."""
    if isinstance(op.op, Stencil):
        return [[tap] for _, tap in op.op.reads]
    if op.weights is None or op.weights.learned:
        return [[tap] for tap in np.ndindex(*op.size)]
    alike: dict[bytes, list[tuple[int, ...]]] = {}
    for tap in np.ndindex(*op.size):
        if (weights := op.weights.codes()[:, :, *tap]).any():
            alike.setdefault(weights.tobytes(), []).append(tap)
    return list(alike.values())


def _resampled(nodes: Nodes, source: Plane) -> Iterator[Column]:
    """The labels that each position reads, then the weights that it gives them."""
    tables: list[Any] = [node.op.tables for node in nodes]  # type: ignore[union-attr]
    taps = {axis: table.reads.shape[1] for axis, table in enumerate(tables[0]) if table is not None}
    for choice in np.ndindex(*taps.values()):
        column = []
        for own, array in zip(tables, source, strict=True):
            for axis, tap in zip(taps, choice, strict=True):
                is_read = _along(own[axis].weights[:, tap] != 0, axis, nodes[0])
                array = array.take(own[axis].reads[:, tap], axis + 1) * is_read
            column.append(array)
        yield column
    for axis, count in taps.items():
        for tap in range(count):
            yield _value_labels([_along(own[axis].weights[:, tap], axis, nodes[0]) for own in tables])


def _reduced(op: Reduce, source: Plane, shapes: list[tuple[int, ...]]) -> Plane:
    """A pool over whole axes forgets their order; a maximum forgets repeats too, and a sum forgets zeros."""
    numbers: dict[bytes, int] = {}
    plane = []
    for array, shape in zip(source, shapes, strict=True):
        rows = np.moveaxis(array, [axis + 1 for axis in op.axes], range(-len(op.axes), 0)).reshape(math.prod(shape), -1)
        if op.op in ("max", "min"):
            keys: Any = map(np.unique, rows)
        elif op.op == "sum":
            keys = (np.sort(row[row != 0]) for row in rows)
        else:
            keys = np.sort(rows) if op.op == "mean" else rows
        labels = [numbers.setdefault(key.tobytes(), len(numbers) + 1) if key.any() else 0 for key in keys]
        plane.append(np.reshape(labels, shape))
    return plane
