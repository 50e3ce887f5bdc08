"""A case as a float32 ONNX model with dynamic sides. Padding and crops that depend on the size are computed in it."""

from dataclasses import dataclass
from functools import reduce
from itertools import product
from types import SimpleNamespace

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from tests.oracle.reference.maps import ACTIVATIONS, FORMULAS, SLOPE, formula_first, formula_taps
from tests.oracle.reference.placing import padding, place
from tests.oracle.reference.weights import drawn, plain

PAD_MODES = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}
END = 2**62


@dataclass(frozen=True)
class Tensor:
    """A value in a graph under construction. ``x.op("Relu")`` adds a node that reads it."""

    name: str
    graph: object
    layer: str = ""

    def constant(self, value, dtype=np.int64):
        name = f"c{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.array(value, dtype), name))
        return Tensor(name, self.graph, self.layer)

    def floats(self, value):
        return value if isinstance(value, Tensor) else self.constant(value, np.float32)

    def op(self, kind, *others, **attributes):
        """Other inputs are tensors, ``None`` to leave one out, or whole numbers."""
        inputs = ["" if x is None else (x if isinstance(x, Tensor) else self.constant(x)).name for x in others]
        name = f"t{len(self.graph.node)}"
        self.graph.node.append(
            helper.make_node(kind, [self.name, *inputs], [name], f"{self.layer}.{name}", **attributes)
        )
        return Tensor(name, self.graph, self.layer)

    def sides(self):
        return self.op("Shape", start=2)

    def count(self, axis):
        """0, 1, ... along an axis, in floats."""
        side = self.op("Shape").op("Gather", axis)
        return self.constant(0).op("Range", side, 1).op("Cast", to=TensorProto.FLOAT)

    def __add__(self, other):
        return self.op("Add", self.floats(other))

    def __sub__(self, other):
        return self.op("Sub", self.floats(other))

    def __mul__(self, other):
        return self.op("Mul", self.floats(other))


ONNX = SimpleNamespace(
    relu=lambda x: x.op("Relu"),
    leaky=lambda x: x.op("LeakyRelu", alpha=SLOPE),
    abs=lambda x: x.op("Abs"),
    tanh=lambda x: x.op("Tanh"),
    sigmoid=lambda x: x.op("Sigmoid"),
    maximum=lambda x, y: x.op("Max", y),
    alternating=lambda j: j.op("Mod", j.floats(2), fmod=1).op("Abs") * -2 + 1,
)


def per_axis(layer, method):
    return [getattr(layer, method)(axis) for axis in range(len(layer.size))]


def fixed_pads(layer):
    if layer.padding == "same" and max(per_axis(layer, "step")) > 1:
        return None
    return [p for side in zip(*(padding(layer, axis) for axis in range(len(layer.size))), strict=True) for p in side]


def padded(layer, x):
    pads, axes = fixed_pads(layer), list(range(2, 2 + len(layer.size)))
    if pads is None:
        last = x.sides().op("Sub", 1).op("Mod", per_axis(layer, "step")).op("Add", 1)
        total = x.constant(per_axis(layer, "span")).op("Sub", last).op("Max", 0)
        pads = total.op("Div", 2).op("Concat", total.op("Add", 1).op("Div", 2), axis=0)
    elif not any(pads):
        return x
    if layer.mode in PAD_MODES:
        return x.op("Pad", pads, None, axes, mode=PAD_MODES[layer.mode])
    return x.op("Pad", pads, x.floats(0 if layer.mode == "zeros" else -np.inf), axes)


def pixels_at(layer, x, taps):
    x, axes = padded(layer, x), list(range(2, 2 + len(layer.size)))
    starts = np.array(taps) * per_axis(layer, "gap")
    ends = starts + 1 - per_axis(layer, "span")
    return [
        x.op("Slice", a, np.where(b, b, END), axes, per_axis(layer, "step")) for a, b in zip(starts, ends, strict=True)
    ]


def window(node, x):
    layer, pads = node.layer, fixed_pads(node.layer)
    options = {"kernel_shape": layer.size, "strides": per_axis(layer, "step"), "dilations": per_axis(layer, "gap")}
    native = layer.mode == ("ignore" if layer.kind == "max" else "zeros")
    is_pool = layer.kind in ("max", "avg")
    if native and pads and not (is_pool and (np.array(pads) >= layer.size * 2).any()):
        options["pads"] = pads
    elif native and not pads and not layer.dilation and (np.array(layer.size) >= layer.stride).all():
        options["auto_pad"] = "SAME_UPPER"
    else:
        x = padded(layer, x)
    if is_pool:
        return (
            x.op("MaxPool", **options) if layer.kind == "max" else x.op("AveragePool", count_include_pad=1, **options)
        )
    kernel, bias = plain(node, *drawn(node))
    kind = "ConvTranspose" if layer.kind == "transposed" else "Conv"
    return x.op(kind, x.floats(kernel), *[x.floats(bias)] * layer.bias, group=layer.groups, **options)


def locally_connected(node, x):
    kernel, bias = drawn(node)
    taps = list(product(*map(range, node.layer.size)))
    terms = [
        read.op("Unsqueeze", [1]) * kernel[:, :, *tap]
        for read, tap in zip(pixels_at(node.layer, x, taps), taps, strict=True)
    ]
    return terms[0].op("Sum", *terms[1:]).op("ReduceSum", [2], keepdims=0) + bias.reshape(-1, *[1] * len(taps[0]))


def with_coordinates(x, ndim):
    shape = x.constant([1, 1]).op("Concat", x.sides(), axis=0)
    grids = [
        x.count(2 + axis).op("Reshape", [-1] + [1] * (ndim - 1 - axis)).op("Expand", shape) for axis in range(ndim)
    ]
    return x.op("Concat", *grids, axis=1)


def branches(node, x, ndim):
    parts = [Tensor(chain(nodes, x, keep_axes=True).name, x.graph, node.name) for nodes, _ in node.branches]
    if node.layer.crop:
        least = parts[0].sides().op("Min", *(part.sides() for part in parts[1:]))
        starts = [part.sides().op("Sub", least).op("Div", 2) for part in parts]
        parts = [
            p.op("Slice", a, a.op("Add", least), list(range(2, 2 + ndim))) for p, a in zip(parts, starts, strict=True)
        ]
    if node.layer.op == "concat":
        return parts[0].op("Concat", *parts[1:], axis=1)
    return reduce(Tensor.__add__ if node.layer.op == "add" else Tensor.__mul__, parts)


def one_layer(node, x, keep_axes):
    layer, ndim = node.layer, len(node.source.stride)
    match layer.kind:
        case "activation":
            return ACTIVATIONS[layer.op](x, ONNX)
        case "formula":
            pixels = pixels_at(layer, x, formula_taps(layer))
            return FORMULAS[layer.op](pixels, pixels[0].count(-1) + formula_first(layer, -1), ONNX)
        case "local":
            return locally_connected(node, x)
        case "upsample":
            return x.op("Resize", None, x.floats([1, 1, *layer.stride]), mode=layer.op)
        case "coords":
            return with_coordinates(x, ndim)
        case "group_pool":
            shape = x.constant([1, node.target.channels, -1]).op("Concat", x.sides(), axis=0)
            return x.op("Reshape", shape).op(f"Reduce{layer.op.title()}", [2], keepdims=0)
        case "global":
            return x.op(f"Reduce{layer.op.title()}", list(range(2, 2 + ndim)), keepdims=int(keep_axes))
        case "parallel":
            return branches(node, x, ndim)
    return window(node, x)


def chain(nodes, x, keep_axes=False):
    for node in nodes:
        x = one_layer(node, Tensor(x.name, x.graph, node.name), keep_axes)
    return x


def render(case):
    nodes = place(case)
    source = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, case.channels, *"dhw"[-case.ndim :]])
    graph = helper.make_graph([], "case", [source], [])
    output = chain(nodes, Tensor("x", graph))
    graph.output.append(
        helper.make_tensor_value_info(output.name, TensorProto.FLOAT, [None] * (2 + len(nodes[-1].target.sides)))
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)


def run(model, x):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return np.concatenate([session.run(None, {"x": image[None].astype(np.float32)})[0] for image in x]).astype(float)
