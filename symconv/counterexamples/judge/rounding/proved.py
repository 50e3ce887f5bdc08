"""A graph that is proved to keep a claim does so in exact arithmetic. In floats it may tip a threshold all the same."""

from __future__ import annotations

import itertools

import numpy as np

from symconv.counterexamples.judge.comparison import widest_gap
from symconv.counterexamples.judge.trial import FailedTrial
from symconv.errors import SymconvError
from symconv.graph.evaluation import apply, run, to_tensor
from symconv.graph.nodes import Graph, Node

_ULPS = 64
_SAFETY = 4


def graph_explains(finding: FailedTrial) -> bool:
    """Whether rounding errors, put into every feature map of the graph, move its output by about as much as the gap.

    Each set of errors is also put in with the other sign, so that every tie tips in one of the two runs.
    """
    trial, found = finding
    if not found.fields:
        return False
    size = _ULPS * found.eps
    for image, seed in itertools.product(trial.experiment.inputs(trial.scene), range(2)):
        graph = trial.harness.graph(image.shape)
        if graph is None or graph.opaque:
            return False
        try:
            exact, up, down = (_with_errors(graph, image, sign * size, seed) for sign in (0, 1, -1))
        except SymconvError:  # symconv cannot compute this graph itself
            return False
        if _SAFETY * max(widest_gap(up, exact), widest_gap(down, exact)) >= found.gap:
            return True
    return False


def _with_errors(graph: Graph, image: np.ndarray, size: float, seed: int) -> np.ndarray:
    random = np.random.default_rng(seed)

    def step(node: Node, inputs: list[np.ndarray]) -> np.ndarray:
        result = apply(node, inputs, {})
        return result * (1 + size * random.uniform(-1, 1, result.shape)) if result.dtype.kind in "fc" else result

    tensor = to_tensor(image, graph.input_layout)
    with np.errstate(all="ignore"):
        return run(graph, tensor.astype(np.result_type(tensor, float) if tensor.dtype.kind in "fc" else np.int64), step)
