"""Evaluates wide layers quickly when most of their weights are zero, as they are in a witness."""

from dataclasses import replace

import numpy as np

from symconv.graph.evaluation import apply, from_tensor, run, to_tensor
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Window
from symconv.graph.weights import Free, Known, Values

_WIDE = 256  # pairs of channels


def evaluate_sparsely(graph: Graph, image: np.ndarray, values: Values) -> np.ndarray:
    """The output for a floating ``image``. Convolutions leave out the channels that their kernels do not touch."""

    def step(node: Node, inputs: list[np.ndarray]) -> np.ndarray:
        op = node.op
        if not (isinstance(op, Window) and isinstance(op.weights, Free) and op.groups == 1):
            return apply(node, inputs, values)
        if node.channels * len(inputs[0]) < _WIDE:
            return apply(node, inputs, values)
        kernel = op.weights.array(values)
        rows = np.union1d(np.flatnonzero(kernel.reshape(len(kernel), -1).any(1)), [0])
        columns = np.union1d(np.nonzero(kernel[rows].any(0))[0], [0])
        narrow = replace(op, weights=Known.of(kernel[np.ix_(rows, columns)]), bias=None)
        part = apply(replace(node, op=narrow), [inputs[0][columns]], values)
        result = np.zeros((node.channels, *node.sides), part.dtype)
        result[rows] = part
        return result if op.bias is None else result + op.bias.array(values).reshape(-1, *[1] * len(node.sides))

    return from_tensor(run(graph, to_tensor(image, graph.input_layout), step), graph.output_layout)
