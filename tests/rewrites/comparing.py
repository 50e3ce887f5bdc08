"""Small layers to rewrite, and the comparison of a rewritten graph with the given one."""

import numpy as np

from symconv.graph import lowerings
from symconv.graph.evaluation import evaluate
from symconv.graph.primitives import Window
from symconv.graph.weights import Known, repeated
from tests.proofs.building import fixed


def call(name, *operands, on=()):
    return fixed(lowerings.pointwise(name, *operands), *on, rank=1)


def each(*kernels, bias=None, copies=1, stride=1):
    """A kernel for each channel."""
    weights, bias = (own and repeated(Known.of(np.array(own)), copies) for own in ([[k] for k in kernels], bias))
    return fixed(Window(weights.shape[2:], (stride,), (1,), "conv", weights, bias, len(kernels) * copies), rank=1)


def rewritten(rewrite, model, shape=(2, 8)):
    """The model's graph after the rewrite, which must have kept its values."""
    graph, rng = model.graph(shape), np.random.default_rng(0)
    simpler, image = rewrite(graph), rng.normal(size=shape)
    values = {unknown.name: rng.normal(size=unknown.shape) for unknown in graph.unknowns}
    own, other = (np.asarray(evaluate(one, image, values), complex) for one in (simpler, graph))
    assert own.shape == other.shape and np.allclose(own, other, equal_nan=True)
    return simpler


def count(graph, kind):
    return sum(isinstance(node.op, kind) for node in graph.nodes)
