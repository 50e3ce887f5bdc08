"""Compares a traced graph with the module that it came from."""

import numpy as np
import pytest

from symconv.frontends.recognition import as_model
from symconv.frontends.usage import Usage
from symconv.graph.evaluation import evaluate

torch = pytest.importorskip("torch")


class Lambda(torch.nn.Module):
    """A function as a module in float64."""

    def __init__(self, function):
        super().__init__()
        self.function = function
        self.register_buffer("sets_dtype", torch.zeros((), dtype=torch.float64))

    def forward(self, x):
        return self.function(x)


def as_module(model):
    return model.double() if isinstance(model, torch.nn.Module) else Lambda(model)


def randn(*shape, seed=1):
    return torch.from_numpy(np.random.default_rng(seed).normal(size=shape))


def traced(model, shape, **options):
    usage = Usage(moved_axes=options.pop("axes", None), axes=options.pop("stated", None), **options)
    return as_model(as_module(model), usage).graph(shape)


def assert_computes(graph, module, shape, tolerance=1e-9):
    image = randn(*shape, seed=0)
    with torch.no_grad():
        expected = module.eval()(image.clone()).numpy()
    with np.errstate(all="ignore"):
        actual = evaluate(graph, image.numpy())
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual.astype(np.result_type(expected, float)), expected, rtol=tolerance, atol=tolerance)


def lowered(model, shape, tolerance=1e-9, **options):
    """The model's graph, which must have no opaque node and compute what PyTorch does."""
    module = as_module(model)
    graph = traced(module, shape, **options)
    assert graph.opaque is None, f"{graph.opaque.origin} {graph.opaque.op.reason}"
    assert_computes(graph, module, shape, tolerance)
    return graph


def agrees(model, shape, tolerance=1e-9):
    """Whether PyTorch takes the shape. Then the graph must compute the same, and otherwise the trace must refuse."""
    from symconv.errors import SymconvError

    module = as_module(model)
    try:
        module(randn(*shape))
    except (RuntimeError, ValueError):
        with pytest.raises(SymconvError):
            traced(module, shape)
        return False
    lowered(module, shape, tolerance)
    return True


def primitives(graph):
    return [type(node.op).__name__ for node in graph.nodes[1:]]
