"""A case as a float32 ONNX model with dynamic sides. Padding and crops that depend on the size are computed in it."""

from dataclasses import dataclass
from functools import reduce
from itertools import product
from types import SimpleNamespace

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from tests.oracle.reference import bands
from tests.oracle.reference.maps import ACTIVATIONS, EPSILON, FORMULAS, SLOPE, formula_first, formula_taps
from tests.oracle.reference.placing import padding, place
from tests.oracle.reference.weights import drawn, norm_groups, norm_numbers, plain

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

    def permuted(self, order):
        return self.op("Transpose", perm=list(map(int, order)))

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
    if layer.ceil:
        options["ceil_mode"] = 1
    if is_pool:
        return (
            x.op("MaxPool", **options) if layer.kind == "max" else x.op("AveragePool", count_include_pad=1, **options)
        )
    kernel, bias = plain(node, *drawn(node))
    kind = "ConvTranspose" if layer.kind == "transposed" else "Conv"
    return x.op(kind, x.floats(kernel), *[x.floats(bias)] * layer.bias, group=layer.groups, **options)


def restyled_convolution(node, x):
    """As one product at each pixel, with the window's taps among the channels."""
    layer, axes = node.layer, "xyz"[: len(node.layer.size)]
    kernel, bias = plain(node, *drawn(node))
    if layer.style == "einsum":
        rows = x.floats(kernel.reshape(kernel.shape[:2]))
        y = padded(layer, x).op("Einsum", rows, equation=f"bc{axes},dc->bd{axes}")
        return y + bias.reshape(-1, *[1] * len(axes)) if layer.bias else y
    if layer.kind == "transposed":
        rows, bias = kernel.reshape(len(kernel), -1).T, bias.repeat(np.prod(layer.size))
        y = x.op("Conv", x.floats(rows[..., None, None]), *[x.floats(bias)] * layer.bias)
        return cropped(layer, y.op("DepthToSpace", blocksize=layer.size[0], mode="CRD"), 1)
    x, rows = padded(layer, x), np.moveaxis(kernel, 1, -1).reshape(len(kernel), -1, 1, 1)
    x = x.op("Slice", [0, 0], x.sides().op("Div", layer.size).op("Mul", layer.size), [2, 3])
    return x.op("SpaceToDepth", blocksize=layer.size[0]).op("Conv", x.floats(rows), *[x.floats(bias)] * layer.bias)


def cropped(layer, x, sign):
    """Less ``sign`` times the layer's padding. A slice also takes its stride."""
    before, after = sign * np.reshape(fixed_pads(layer.but(stride=())), (2, -1))
    steps = per_axis(layer, "step") if layer.kind == "slice" else None
    return x.op("Slice", before, np.where(after, -after, END), list(range(2, 2 + len(before))), steps)


def norm(node, x):
    scale, bias, mean, variance = norm_numbers(node)
    ndim, affine = len(node.source.sides), (x.floats(scale), x.floats(bias))
    match node.layer.op:
        case "batch":
            return x.op("BatchNormalization", *affine, x.floats(mean), x.floats(variance), epsilon=EPSILON)
        case "instance":
            return x.op("InstanceNormalization", *affine, epsilon=EPSILON)
        case "layer":
            order = 0, *range(2, 2 + ndim), 1
            return x.permuted(order).op("LayerNormalization", *affine, epsilon=EPSILON).permuted(np.argsort(order))
    ones = np.ones(norm_groups(node))  # as PyTorch's exporter writes a group norm
    y = x.op("Reshape", [0, len(ones), -1]).op(
        "InstanceNormalization", x.floats(ones), x.floats(0 * ones), epsilon=EPSILON
    )
    return y.op("Reshape", x.op("Shape")) * scale.reshape(-1, *[1] * ndim) + bias.reshape(-1, *[1] * ndim)


def scan(node, x):
    """``x`` is (lines, length, channels), as it is for attention."""
    layer, signs = node.layer, bands.directions(node.layer)
    if layer.op == "cumsum":
        return x.op("CumSum", 1, reverse=int(signs == [-1]))
    order = {"RNN": [0], "GRU": [1, 0, 2], "LSTM": [0, 3, 1, 2]}[layer.op]  # of PyTorch's gates
    own = [
        matrix.reshape(len(order), layer.filters, -1)[order].reshape(matrix.shape) for matrix in bands.matrices(node)
    ]
    options = {"direction": "bidirectional" if signs[1:] else "forward" if signs == [1] else "reverse"}
    options |= {"linear_before_reset": 1} if layer.op == "GRU" else {}
    y = x.permuted([1, 0, 2]).op(
        layer.op, x.floats(own[::2]), x.floats(own[1::2]), hidden_size=layer.filters, **options
    )
    return y.permuted([2, 0, 1, 3]).op("Reshape", [0, 0, -1])


def attention(node, x):
    layer = node.layer
    query, key, value = (x.op("MatMul", x.floats(matrix)) for matrix in bands.matrices(node))
    scores = query.op("Tanh").op("MatMul", key.op("Tanh").permuted([0, 2, 1]))
    if layer.kind == "windows":
        return scores.op("Softmax").op("MatMul", value)
    places = x.constant(0).op("Range", x.op("Shape").op("Gather", 1), 1)
    blocks = places.op("Div", layer.block)
    lag = blocks.op("Unsqueeze", [1]).op("Sub", blocks)
    before, after = layer.band
    bounds = [] if before is None else [lag.op("LessOrEqual", before)]
    bounds += [] if after is None else [lag.op("GreaterOrEqual", -after)]
    visible = reduce(lambda a, b: a.op("And", b), bounds)
    if layer.op == "linear":
        return (scores * visible.op("Cast", to=TensorProto.FLOAT)).op("MatMul", value) * 0.25
    if layer.op == "biased":
        scores -= places.op("Unsqueeze", [1]).op("Sub", places).op("Cast", to=TensorProto.FLOAT) * (1 / 16)
    return visible.op("Where", scores, x.floats(-np.inf)).op("Softmax").op("MatMul", value)


def along_lines(node, x):
    ndim = len(node.source.sides)
    axis = 2 + node.layer.axis % ndim
    order = *(k for k in range(2 + ndim) if k not in (1, axis)), axis, 1
    x = x.permuted(order)
    lines = x.op("Reshape", x.constant([-1]).op("Concat", x.op("Shape", start=-2), axis=0))
    lines = (scan if node.layer.kind == "scan" else attention)(node, lines)
    return lines.op("Reshape", x.op("Shape", end=-1).op("Concat", [-1], axis=0)).permuted(np.argsort(order))


def in_windows(node, x):
    side, ndim, channels = node.layer.block, len(node.source.sides), node.source.channels
    counts = [x.op("Shape", start=2 + axis, end=3 + axis).op("Div", side) for axis in range(ndim)]
    shape = x.constant([0, 0]).op("Concat", *(part for count in counts for part in (count, [side])), axis=0)
    order = 0, *range(2, 2 + 2 * ndim, 2), *range(3, 2 + 2 * ndim, 2), 1
    tokens = x.op("Reshape", shape).permuted(order)
    y = attention(node, tokens.op("Reshape", [-1, side**ndim, channels]))
    return y.op("Reshape", tokens.op("Shape")).permuted(np.argsort(order)).op("Reshape", x.op("Shape"))


def spectrum(node, x):
    """For signals."""
    layer, x = node.layer, padded(node.layer, x)
    signals = x.op("Reshape", x.constant([-1]).op("Concat", x.sides(), [1], axis=0))
    bins = signals.op("STFT", layer.step(-1), x.floats(bands.cosine_window(layer.op, layer.size[-1])))
    power = (bins * bins).op("ReduceSum", [3], keepdims=0).permuted([0, 2, 1]) * 0.25
    return power.op("Reshape", x.op("Shape", end=1).op("Concat", [node.target.channels, -1], axis=0))


def locally_connected(node, x):
    kernel, bias = drawn(node)
    taps = list(product(*map(range, node.layer.size)))
    terms = [
        read.op("Unsqueeze", [1]) * kernel[:, :, *tap]
        for read, tap in zip(pixels_at(node.layer, x, taps), taps, strict=True)
    ]
    return terms[0].op("Sum", *terms[1:]).op("ReduceSum", [2], keepdims=0) + bias.reshape(-1, *[1] * len(taps[0]))


def with_coordinates(x, ndim):
    shape = x.op("Shape", end=1).op("Concat", [1], x.sides(), axis=0)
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
        case "slice":
            return cropped(layer, x, -1)
        case "norm":
            return norm(node, x)
        case "scan" | "attention":
            return along_lines(node, x)
        case "windows":
            return in_windows(node, x)
        case "spectrum":
            return spectrum(node, x)
        case "upsample":
            return x.op("Resize", None, x.floats([1, 1, *layer.stride]), mode=layer.op)
        case "coords":
            return with_coordinates(x, ndim)
        case "group_pool":
            shape = x.constant([0, node.target.channels, -1]).op("Concat", x.sides(), axis=0)
            return x.op("Reshape", shape).op(f"Reduce{layer.op.title()}", [2], keepdims=0)
        case "global":
            return x.op(f"Reduce{layer.op.title()}", list(range(2, 2 + ndim)), keepdims=int(keep_axes))
        case "parallel":
            return branches(node, x, ndim)
    return restyled_convolution(node, x) if layer.style else window(node, x)


def chain(nodes, x, keep_axes=False):
    for node in nodes:
        x = one_layer(node, Tensor(x.name, x.graph, node.name), keep_axes)
    return x


def port(name, sizes):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, sizes)


def source(case, name, channels):
    return port(name, ["batch", channels, *"dhw"[-case.ndim :]])


def as_model(graph):
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)


def render(case):
    nodes, graph = place(case), helper.make_graph([], "case", [source(case, "x", case.channels)], [])
    graph.output.append(port(chain(nodes, Tensor("x", graph)).name, [None] * (2 + len(nodes[-1].target.sides))))
    return as_model(graph)


def render_with_ports(case, count):
    """Two inputs that are joined, and as outputs both the map after ``count`` layers and the last."""
    sources = [source(case, "first", 1), source(case, "rest", case.channels - 1)]
    nodes, graph = place(case), helper.make_graph([], "case", sources, [])
    early = chain(nodes[:count], Tensor("first", graph).op("Concat", Tensor("rest", graph), axis=1))
    for name, output in {"early": early, "late": chain(nodes[count:], early)}.items():
        graph.node.append(helper.make_node("Identity", [output.name], [name]))
        graph.output.append(port(name, [None] * (2 + case.ndim)))
    return as_model(graph)


def run(model, x):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {"x": x})[0]
