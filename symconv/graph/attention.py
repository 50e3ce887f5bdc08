"""What ``Attend`` computes, and what a graph that has one takes for granted."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from symconv import limits
from symconv.graph.nodes import Graph, Node
from symconv.graph.patterns import array_of
from symconv.graph.primitives import Attend, Space
from symconv.graph.weights import Values

#: A score at or below this hides its key as minus infinity does, unless other scores are about as large.
VAST = -1e30
#: One at or below this does so if the other scores are known to be small.
LOW = -1e3


def pair_table(op: Attend, query: Space, key: Space, values: Values | None = None) -> np.ndarray:
    """The bias of each pair of tokens as (heads or 1, queries, keys), which is ``op.hidden`` outside the bands.

    Tokens are numbered by their position along the attended axes, and last by their slot.
    """
    pairs = [(query.sides[k], key.sides[k]) for k in op.axes] + [(op.slots(query), op.slots(key))]
    count = math.prod(map(math.prod, pairs))
    limits.refuse_above(limits.ARRAY_VALUES // op.heads, count, "the number of attended pairs", "Use a smaller shape.")
    masks = [band.mask(*sides) for band, sides in zip(filter(None, op.bands), pairs, strict=False)]
    visible = reduce(np.kron, masks, np.ones((1, 1), bool))
    visible = np.kron(visible, np.ones(pairs[-1], bool))[None]
    if op.bias is None:
        return np.where(visible, float(not op.softmax), op.hidden)
    return np.where(visible, array_of(op.bias, [range(op.heads), *map(range, visible.shape[1:])], values), op.hidden)


def _token_order(op: Attend) -> list[int]:
    """From (heads, slots, size, *sides) to (*other axes, heads, *attended axes, slots, size)."""
    return [*(3 + k for k in range(len(op.bands)) if k not in op.axes), 0, *(3 + k for k in op.axes), 1, 2]


def as_tokens(op: Attend, inputs: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """The queries, keys and values, each as (*other axes, heads, tokens, size)."""
    for x, size in zip(inputs, (op.depth, op.depth, op.width), strict=True):
        tokens = x.reshape(op.heads, -1, size, *x.shape[1:]).transpose(_token_order(op))
        yield tokens.reshape(*tokens.shape[: len(op.bands) - len(op.axes) + 1], -1, size)


def from_tokens(node: Node, op: Attend, tokens: np.ndarray) -> np.ndarray:
    """The tensor of ``node``, given its result for each query."""
    shape = (*tokens.shape[:-2], *(node.sides[k] for k in op.axes), -1, op.width)
    return tokens.reshape(shape).transpose(np.argsort(_token_order(op))).reshape(-1, *node.sides)


@np.errstate(all="ignore")
def attended(node: Node, op: Attend, inputs: Sequence[np.ndarray], values: Values) -> np.ndarray:
    """The tensor that ``node`` makes of its queries, keys and values."""
    query, key, value = as_tokens(op, [x.astype(float) for x in inputs])
    scores, table = query @ key.swapaxes(-1, -2), pair_table(op, node.inputs[0].space, node.inputs[1].space, values)
    for step in op.steps:
        scores = np.broadcast_to(step.numpy(scores), scores.shape)
    if op.softmax:
        scores = np.where(table == op.hidden, op.hidden, scores + table)
        top = scores.max(-1, keepdims=True)
        weights = np.exp(scores - np.where(top == op.hidden, 0, top))
        weights = weights / np.where(top == op.hidden, 1, weights.sum(-1, keepdims=True))
    else:
        weights = np.where(table == op.hidden, 0, scores * table)
    return from_tokens(node, op, weights @ value)


def assumptions(graph: Graph) -> list[str]:
    """What must hold for the graph to equal the model, beyond exact arithmetic, each as a sentence."""
    finite = (node for node in graph.nodes if isinstance(node.op, Attend) and math.isfinite(node.op.hiding))
    if (node := next(finite, None)) is None:
        return []
    assert isinstance(node.op, Attend)
    condition = f"while no score passes {-VAST / 10:.0e}" if node.op.hiding <= VAST else "since the scores are bounded"
    return [
        f"it takes the score {node.op.hiding:.2g}, by which {node.origin} hides keys, for minus infinity. "
        f"In floating point their weight is exactly 0, {condition}."
    ]
