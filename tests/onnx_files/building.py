"""Writes small ONNX models by hand, and compares their graphs with ONNX Runtime."""

import numpy as np
import onnx
from onnx import helper

from symconv.frontends.onnx import OnnxModel
from symconv.frontends.usage import Usage
from symconv.graph.evaluation import evaluate

IMAGE = (1, 4, 7, 8)


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def floats(*values):
    return np.array(values, np.float32)


class Net:
    """`net.Conv("x", weights, pads=...)` adds a node and gives its output's name. Lists of ints become int64."""

    def __init__(self, shape=IMAGE, opset=20, dtype=np.float32):
        self.opset, self.nodes, self.weights, self.inputs = opset, [], [], []
        self.input("x", shape, dtype)

    def input(self, name, shape, dtype=np.float32):
        self.inputs.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape))
        return name

    def _named(self, value):
        if value is None or isinstance(value, str):
            return value or ""
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        self.weights.append(onnx.numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def __getattr__(self, op_type):
        def add(*inputs, outputs=1, name=None, **attributes):
            name = name or f"{op_type.lower()}{len(self.nodes)}"
            names = [f"{name}:{number}" for number in range(outputs)]
            self.nodes.append(helper.make_node(op_type, list(map(self._named, inputs)), names, name, **attributes))
            return names if outputs > 1 else names[0]

        return add

    def model(self, *outputs):
        outputs = [helper.make_empty_tensor_value_info(name) for name in outputs or self.nodes[-1].output[:1]]
        graph = helper.make_graph(self.nodes, "net", self.inputs, outputs, self.weights)
        domains = {node.domain: 1 for node in self.nodes} | {"": self.opset}
        opsets = [helper.make_opsetid(*entry) for entry in domains.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def one_node(op_type, *inputs, shape=IMAGE, opset=20, **attributes):
    net = Net(shape, opset)
    getattr(net, op_type)("x", *inputs, **attributes)
    return net.model()


def opened(source, **options):
    return OnnxModel(source, Usage(**options))


def graph_of(source, shape=None, **options):
    model = opened(source, **options)
    return model.graph(model.resolve_shape(shape))


def run(source, image, precise=False, **options):
    with opened(source, **options).running(precise=precise) as function:
        return function(image)


def assert_lowered(source, shape=None, tolerance=2e-5, **options):
    """The graph sees through every node, and computes what ONNX Runtime does."""
    graph = graph_of(source, shape, **options)
    assert graph.opaque is None, f"{graph.opaque.origin} {graph.opaque.op.reason}"
    image = random(*graph.input_layout.shape, seed=1)
    expected, found = run(source, image, **options), evaluate(graph, image.astype(float))
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max())
    return graph


def assert_opaque(source, layer, shape=None, **options):
    graph = graph_of(source, shape, **options)
    assert graph.opaque is not None and graph.opaque.origin.name == layer
    return graph
