"""What a node costs at each of its positions, and what a list of nodes needs at once."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import assert_never

import numpy as np

from symconv.graph.functions import Attention, Matmul
from symconv.graph.nodes import Node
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
    Window,
)
from symconv.graph.weights import unit_and_copies

SCORE_COPIES = 3  # of attention's scores: before, during and after the softmax


def weights_of(node: Node) -> int:
    """How many numbers its kernel has. Those that only move pixels are not loaded."""
    if isinstance(op := node.op, Window) and op.weights is not None and not op.skips_zeros:
        return int(math.prod(unit_and_copies(op.weights)[0].shape))
    return 0


def arithmetic(node: Node) -> float:
    """About how many multiplications and additions one position takes, where such a pair counts as one."""
    match op := node.op:
        case Window(skips_zeros=True):
            return node.channels
        case Window():
            reads = 1 if op.weights is None else op.weights.shape[1]
            return node.channels * reads * math.prod(op.size) / spread_by(node.inputs[0])
        case Pointwise(function=Attention(shapes=(query, _, value)) as attention):
            return _scores(attention) * (query[-1] + value[-2])
        case Pointwise(function=Matmul(shapes=(left, _))):
            return node.channels * left[-1]
        case Pointwise():
            return node.channels
        case Resample():
            return node.channels * sum(table.reads.shape[1] for table in op.tables if table is not None)
        case Combine(members):
            return 0 if members is None else members.size - len(members)
        case Reduce(axes):
            return node.inputs[0].channels * math.prod(node.inputs[0].sides[axis] for axis in axes)
        case Scan(_, cell, weights):
            return node.inputs[0].channels // cell.inputs * max(1, sum(math.prod(own.shape) for own in weights))
        case Attend():
            keys = node.inputs[1]
            pairs = op.slots(node.inputs[0].space) * op.slots(keys.space) * math.prod(keys.sides[k] for k in op.axes)
            return op.heads * pairs * (op.depth + op.width)
        case Input() | Pad() | Spread() | Join() | Broadcast() | Position() | Opaque():
            return 0
        case _:
            assert_never(op)


def of_a_call(nodes: Iterable[Node]) -> float:
    """The arithmetic of all their positions."""
    return sum(arithmetic(node) * math.prod(node.sides) for node in nodes)


def workspace(node: Node) -> int:
    """How many values one position takes while it is computed, beside its inputs and its result."""
    op = node.op
    if isinstance(op, Pointwise) and isinstance(op.function, Attention):
        return SCORE_COPIES * _scores(op.function)
    if isinstance(op, Resample):
        return node.channels * max((table.reads.shape[1] for table in op.tables if table is not None), default=0)
    return op.members.size if isinstance(op, Combine) and op.members is not None else 0


def unfolded(node: Node) -> int:
    """How many values one position takes in a convolution that is a product of matrices, as PyTorch's plainest is."""
    if not isinstance(op := node.op, Window) or op.weights is None or op.skips_zeros:
        return 0
    spread = spread_by(source := node.inputs[0])
    return -(-(source.channels if spread == 1 else node.channels) * math.prod(op.size) // spread)


def most_alive(nodes: Sequence[Node], positions: Mapping[Node, int], outputs: Collection[Node]) -> int:
    """The most values that exist at once while ``nodes`` are computed in order, each at that many ``positions``."""
    last_reader = {source: node for node in nodes for source in node.inputs}
    alive = most = 0
    for node in nodes:
        alive += node.channels * positions[node]
        most = max(most, alive + workspace(node) * positions[node])
        for source in set(node.inputs):
            if last_reader[source] is node and source in positions and source not in outputs:
                alive -= source.channels * positions[source]
    return most


def _scores(attention: Attention) -> int:
    query, key, _ = attention.shapes
    return math.prod(np.broadcast_shapes(query[:-2], key[:-2])) * query[-2] * key[-1]


def spread_by(node: Node) -> int:
    """One in how many positions is not a zero that was put between pixels."""
    source = node.inputs[0] if isinstance(node.op, Pad) else node
    return math.prod(source.op.factor) if isinstance(source.op, Spread) else 1
