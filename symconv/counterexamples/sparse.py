"""Evaluates wide layers quickly when most of their weights are zero, as they are in a witness."""

import numpy as np

from symconv.graph.evaluation import apply, at_tap, from_tensor, run, to_tensor
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Window
from symconv.graph.weights import Free, Values

_WORTHWHILE = 2**15  # multiplications for each tap


def evaluate_sparsely(graph: Graph, image: np.ndarray, values: Values) -> np.ndarray:
    """The output for a floating ``image``. Convolutions leave out the channels and taps that are all zero."""

    def step(node: Node, inputs: list[np.ndarray]) -> np.ndarray:
        op = node.op
        if not (isinstance(op, Window) and isinstance(op.weights, Free) and op.groups == 1):
            return apply(node, inputs, values)
        if node.channels * inputs[0].size < _WORTHWHILE or not np.isfinite(inputs[0].sum()):  # 0 * inf is NaN
            return apply(node, inputs, values)
        kernel = op.weights.array(values)
        rows = np.union1d(np.flatnonzero(kernel.reshape(len(kernel), -1).any(1)), [0])
        columns = np.union1d(np.nonzero(kernel[rows].any(0))[0], [0])
        taps, read = kernel[np.ix_(rows, columns)], inputs[0][columns]
        result = np.zeros((node.channels, *node.sides), np.result_type(read, taps))
        for tap in np.argwhere(taps.any((0, 1))).tolist():
            result[rows] += np.tensordot(np.moveaxis(taps, (0, 1), (-2, -1))[tuple(tap)], at_tap(op, read, tap), 1)
        return result if op.bias is None else result + op.bias.array(values).reshape(-1, *[1] * len(node.sides))

    return from_tensor(run(graph, to_tensor(image, graph.input_layout), step), graph.output_layout)
