"""Pointwise, normalising, reducing and rearranging operators, and control flow, against ONNX Runtime."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

import symconv as sc
from symconv.frontends.onnx.precise import STAYS_IN_FLOAT64
from symconv.frontends.onnx.translation import TRANSLATIONS
from symconv.graph.evaluation import evaluate
from tests.onnx_files.building import IMAGE, Net, assert_lowered, assert_opaque, graph_of, random, run

FLOAT = onnx.TensorProto.FLOAT
UNARY = """Abs Atan Ceil Celu Cos Cosh Dropout Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity LeakyRelu Mish Neg
Reciprocal Relu Round Selu Sigmoid Sign Sin Sinh Softplus Softsign Tanh ThresholdedRelu""".split()  # noqa: SIM905
REDUCTIONS = ["Mean", "Sum", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp"]
COMPARISONS = ["Greater", "Less", "GreaterOrEqual", "LessOrEqual", "Equal"]
ROW = (4, 1, 1)
BLOCK_SCALES = 2 ** np.round(random(1, 4, 7, 3) - 4)


def call(op_type, *inputs, **attributes):
    return lambda net, x: getattr(net, op_type)(x, *inputs, **attributes)


def quantised(net, x, scale, zero, **options):
    return net.DequantizeLinear(net.QuantizeLinear(x, scale, zero, **options), scale, zero, **options)


def group_norm(net, x):
    normalised = net.InstanceNormalization(net.Reshape(x, [0, 2, -1]), random(2), random(2, seed=1))
    return net.Mul(net.Reshape(normalised, net.Shape(x)), random(*ROW))


def squeeze_excite(net, x):
    gate = net.Gemm(net.Flatten(net.GlobalAveragePool(x)), random(4, 4), random(4), transB=1)
    return net.Mul(x, net.Unsqueeze(net.Sigmoid(gate), [2, 3]))


def attention(net, x):
    tokens = net.Transpose(net.Reshape(x, [1, 4, -1]), perm=[0, 2, 1])
    query, key, value = (net.MatMul(tokens, random(4, 4, seed=seed)) for seed in range(3))
    scores = net.Softmax(net.Mul(net.MatMul(query, net.Transpose(key, perm=[0, 2, 1])), 0.125))
    return net.Reshape(net.Transpose(net.MatMul(scores, value), perm=[0, 2, 1]), net.Shape(x))


def fused_attention(net, x, **options):
    tokens = net.Transpose(net.Reshape(x, [1, 2, 2, -1]), perm=[0, 1, 3, 2])
    mixed = net.Attention(tokens, net.Tanh(tokens), net.Abs(tokens), name="it", **options)
    return net.Reshape(net.Transpose(mixed, perm=[0, 1, 3, 2]), net.Shape(x))


def channels_last(net, x):
    x = net.LayerNormalization(net.Transpose(x, perm=[0, 2, 3, 1]), random(4), random(4, seed=1))
    return net.Transpose(net.Add(net.MatMul(x, random(4, 6)), random(6)), perm=[0, 3, 1, 2])


def grid(*lines):
    return np.stack(np.meshgrid(*lines, indexing="ij"), -1)


def computed_crop(net, x):
    half = net.Div(net.Gather(net.Shape(x), [3]), [2])
    return net.Slice(x, net.Cast(net.ConstantOfShape([1]), to=onnx.TensorProto.INT64), half, [3])


CASES = [
    *((20, call(op_type)) for op_type in UNARY),
    *((20, lambda net, x, op=op: getattr(net, op)(net.Exp(x))) for op in ("Sqrt", "Log")),
    *((20, call(op, alpha=0.75)) for op in ("LeakyRelu", "Elu", "Celu", "Selu", "HardSigmoid", "ThresholdedRelu")),
    (20, call("Gelu", approximate="tanh")),
    (20, call("Shrink", lambd=0.75, bias=0.25)),
    (9, call("Clip", min=-1.0, max=0.5)),
    (9, call("Clip", min=0.0)),
    (20, call("Clip", 0.0, 6.0)),
    (20, call("Clip", None, 0.5)),
    (20, call("PRelu", random(*ROW))),
    (20, call("Pow", 3.0)),
    (20, call("Mod", 0.75, fmod=1)),
    *((20, call(op, random(*shape))) for op in ("Add", "Sub", "Mul", "Div", "Max", "Min") for shape in (ROW, (7, 8))),
    *((20, lambda net, x, op=op: getattr(net, op)(random(*ROW), net.Exp(x))) for op in ("Sub", "Div")),
    *((20, lambda net, x, op=op: getattr(net, op)(x, net.Tanh(x), net.Abs(x))) for op in ("Sum", "Mean", "Max", "Min")),
    *((20, lambda net, x, op=op: net.Where(getattr(net, op)(net.Relu(x), 0.0), x, 2.0)) for op in COMPARISONS[::2]),
    (20, lambda net, x: net.Cast(net.Or(net.Less(x, 0.0), net.Not(net.LessOrEqual(x, 1.0))), to=FLOAT)),
    (20, lambda net, x: net.Cast(net.Div(net.Cast(x, to=onnx.TensorProto.INT32), np.int32(2)), to=FLOAT)),
    (20, lambda net, x: net.Cast(net.Cast(x, to=onnx.TensorProto.BOOL), to=FLOAT)),
    (20, lambda net, x: net.Mul(x, net.CastLike([2], x))),
    (20, lambda net, x: quantised(net, x, 0.0625, np.uint8(100))),
    (20, lambda net, x: quantised(net, x, np.float32([1, 2, 4, 8]) / 64, np.int8([0, 1, 2, 3]), axis=1)),
    (20, lambda net, x: net.Conv(x, net.DequantizeLinear(np.int8(9 * random(2, 4, 3, 3)), 0.5, np.int8(1)))),
    *(
        (v, call("BatchNormalization", random(4), random(4, seed=1), random(4, seed=2), random(4) ** 2))
        for v in (7, 20)
    ),
    (7, call("BatchNormalization", *(random(4, 7, 8, seed=n) ** 2 for n in range(4)), spatial=0)),
    (
        21,
        lambda net, x: quantised(
            net, x, 2 ** np.round(random(1, 2, 7, 8) - 4), np.int8(random(1, 2, 7, 8)), block_size=2
        ),
    ),
    (21, lambda net, x: quantised(net, x, BLOCK_SCALES, np.int8(random(1, 4, 7, 3)), block_size=3, axis=-1)),
    (20, call("GatherND", np.broadcast_to([[5], [0]], (1, 4, 2, 1)), batch_dims=2)),
    (20, call("InstanceNormalization", random(4), random(4, seed=1), epsilon=0.5)),
    (21, call("GroupNormalization", random(4), random(4, seed=1), num_groups=2)),
    (20, call("LayerNormalization", random(4, 7, 8), axis=1)),
    (23, fused_attention),
    (23, lambda net, x: fused_attention(net, x, scale=0.25)),
    (23, call("RMSNormalization", random(4, 7, 8), axis=1)),
    *((20, call("LpNormalization", axis=1, p=p)) for p in (1, 2)),
    *((20, call("LRN", size=size, alpha=0.5, beta=0.6, bias=2.0)) for size in (3, 5)),
    *((v, call(op, axis=axis)) for op in ("Softmax", "LogSoftmax") for v in (11, 13) for axis in (1, 2, -1)),
    *((20, call(f"Reduce{op}", axes, keepdims=keep)) for op in REDUCTIONS for axes, keep in (([1], 1), ([-1, 2], 0))),
    *((11, call(f"Reduce{op}", axes=[2, 3])) for op in REDUCTIONS),
    (20, call("ReduceMean")),
    (20, call("CumSum", np.int64(1))),
    (20, call("ReduceSum", noop_with_empty_axes=1)),
    (20, call("ArgMax", axis=1)),
    (20, call("ArgMin", axis=1, keepdims=0)),
    (9, call("Slice", starts=[1, -5], ends=[100, -1], axes=[1, 3])),
    (20, call("Slice", [1, 0], [2**63 - 1, -1], [-2, -1], [2, 3])),
    (20, call("Slice", [-1], [-(2**63)], [3], [-1])),
    (20, call("Slice", [-100], [-100], [1], [-1])),
    (20, call("Gather", [3, -4, 1], axis=1)),
    (20, call("Gather", np.int64(2), axis=1)),
    (20, call("Gather", [0, 0, 5, 2], axis=3)),
    (20, call("Gather", [[0, 1, 2, 3], [2, 3, 4, 5]], axis=3)),
    (20, call("Gather", [[0, 1], [2, 3], [4, 5]], axis=2)),
    (20, call("GatherND", grid([0], [3, 1], [0, 0, 1, 6]))),
    (20, call("GatherND", grid([0], [3, 1], [0, 0, 0, 1, 1, 1], [2, 2, 3, 3]))),
    (20, call("GatherElements", np.broadcast_to([7, 0, 1], (1, 4, 7, 3)), axis=-1)),
    (20, call("ScatterElements", np.full((1, 4, 7, 1), -1), np.zeros((1, 4, 7, 1), np.float32), axis=3)),
    (20, call("ScatterND", grid([0], [1, 3], [2, 3, 4]), random(1, 2, 3, 8))),
    (20, lambda net, x: net.ScatterND(random(1, 4, 9, 8), grid([0], range(4), range(1, 8)), x)),
    (20, call("Einsum", random(3, 4), equation="bchw, oc -> bohw")),
    (20, lambda net, x: net.Einsum(x, net.Tanh(x), equation="bchw,bdhw->bdc")),
    (20, lambda net, x: net.Einsum(x, net.Tanh(x), equation="bc...,bc...->b...")),
    (11, lambda net, x: net.Mul(*net.Split(x, axis=1, outputs=2))),
    (11, lambda net, x: net.Split(x, axis=1, split=[1, 3], outputs=2)[1]),
    (20, lambda net, x: net.Split(x, axis=1, num_outputs=2, outputs=2)[1]),
    (20, lambda net, x: net.Split(x, axis=2, num_outputs=2, outputs=2)[1]),
    (20, lambda net, x: net.Concat(*net.Split(x, [3, 5], axis=3, outputs=2)[::-1], axis=3)),
    (20, lambda net, x: net.SequenceAt(net.SplitToSequence(x, np.int64(3), axis=1), np.int64(-1))),
    (20, lambda net, x: net.Concat(x, net.Relu(x), random(1, 2, 7, 8), axis=-3)),
    (11, lambda net, x: net.Unsqueeze(net.Squeeze(x, axes=[0]), axes=[0, 2])),
    (20, call("Squeeze")),
    (20, lambda net, x: net.Expand(net.GlobalMaxPool(x), [1, 7, 8])),
    (20, call("Tile", [1, 2, 1, 1])),
    (20, lambda net, x: net.Reshape(net.Transpose(net.Reshape(x, [1, 2, 2, 7, 8]), perm=[0, 2, 1, 3, 4]), list(IMAGE))),
    (20, lambda net, x: net.Gemm(net.Flatten(x), random(224, 3), random(1, 3), alpha=0.5, beta=2.0)),
    (20, lambda net, x: net.Gemm(random(224, 3), net.Flatten(x), transA=1, transB=1)),
    *((20, build) for build in (group_norm, squeeze_excite, attention, channels_last, computed_crop)),
]


def after_a_convolution(build, opset=20):
    net = Net(opset=opset)
    return net.model(build(net, net.Conv("x", random(4, 4, 3, 3) / 4, pads=[1] * 4)))


MODELS = [after_a_convolution(build, opset) for opset, build in CASES]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: "-".join(node.op_type for node in model.graph.node[1:4]))
def test_operator(model):
    graph, image = assert_lowered(model, tolerance=1e-4), random(*IMAGE, seed=1).astype(float)
    precise = run(model, image, precise=True)
    if precise.dtype == np.float64:
        assert {node.op_type for node in model.graph.node} <= STAYS_IN_FLOAT64
        # These hold constants that one side rounds to float32; that changes the function, but not from pixel to pixel.
        digits = 6 if model.graph.node[1].op_type in ("HardSwish", "Gelu", "BatchNormalization") else 11
        np.testing.assert_allclose(evaluate(graph, image), precise, rtol=0, atol=10**-digits * np.abs(precise).max())


def test_the_reference_page_lists_the_operators_that_are_covered():
    page = (Path(__file__).parents[2] / "docs/reference/onnx.rst").read_text(encoding="utf-8")
    table = page[page.index("\nOperators\n") : page.index("\nWhat stays opaque\n")]
    assert set(re.findall(r"``(\w+)``", table)) == {*TRANSLATIONS, "Constant", "If"}


def test_a_keras_model_keeps_its_channels_last():
    net = Net((1, 9, 8, 3), opset=13)
    x = net.Transpose(net.Mul("x", random(3)), perm=[0, 3, 1, 2])
    net.Transpose(net.Conv(x, random(5, 3, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER"), perm=[0, 2, 3, 1])
    graph = assert_lowered(net.model(), moved_axes=())
    assert graph.input_layout.axes == graph.output_layout.axes == (1, 2)
    assert all(assert_lowered(net.model(), moved_axes=(axis,)).input_layout.axes == (1, 2) for axis in (1, 2, -2))


def test_a_symmetry_without_axes_stays_on_the_trailing_ones():
    net = Net((1, 6, 6, 6))
    net.Transpose(net.Conv(net.Transpose("x", perm=[0, 3, 1, 2]), random(6, 6, 1, 1)), perm=[0, 2, 3, 1])
    assert sc.check(net.model(), sc.Equivariance(sc.Roll(0, 1))).verdict == "refuted"
    assert sc.check(net.model(), sc.Equivariance(sc.Roll(0, 1, axes=(1, 2)))).verdict == "proved"


def branches(condition):
    def build(net, x):
        def branch(op_type):
            output = helper.make_tensor_value_info(op_type, FLOAT, IMAGE)
            return helper.make_graph([helper.make_node(op_type, [x], [op_type])], op_type, [], [output])

        return net.Neg(net.If(condition(net, x), then_branch=branch("Relu"), else_branch=branch("Tanh"), name="if"))

    return after_a_convolution(build)


def test_a_branch_on_the_size_is_followed_at_each_size():
    model = branches(lambda net, x: net.Equal(net.Gather(net.Shape(x), [3]), [8]))
    assert_lowered(model)
    assert_lowered(model, (1, 4, 7, 9))


def test_a_branch_on_data_is_opaque_but_runs():
    model = branches(lambda net, x: net.Greater(net.ReduceMax(x, keepdims=0), 0.0))
    assert assert_opaque(model, "if").output_layout.shape == IMAGE
    assert run(model, random(*IMAGE)).max() == 0


@pytest.mark.parametrize(
    "build",
    [
        call("Hardmax", name="it"),
        call("ReduceSum", [1], keepdims=2, name="it"),
        call("Relu", domain="com.example", name="it"),
        call("RandomNormalLike", name="it"),
        call("Dropout", 0.5, np.True_, name="it"),
        lambda net, x: net.Add(x, net.RandomNormal(shape=[1], name="it")),
        call("GatherND", [[0, 0, 1], [0, 1, 2]], name="it"),
        call("ScatterND", [[0, 0], [0, 0]], random(2, 7, 8), name="it"),
        call("ScatterND", [[0, 0]], random(1, 7, 8), reduction="add", name="it"),
        call("ArgMax", axis=1, select_last_index=1, name="it"),
        call("GatherND", np.arange(4).reshape(1, 4, 1), batch_dims=2, name="it"),
        call("Einsum", equation="bchw->bc", name="it"),
        lambda net, x: net.Add(*[net.Cast(x, to=onnx.TensorProto.INT8)] * 2, name="it"),
        lambda net, x: net.Conv(x, x, name="it"),
        lambda net, x: net.Cast(net.NonZero(x, name="it"), to=FLOAT),
        lambda net, x: net.MaxPool(x, kernel_shape=[2, 2], outputs=2, name="it")[1],
        lambda net, x: net.BatchNormalization(x, *[random(4)] * 4, training_mode=1, outputs=3, name="it")[0],
    ],
)
def test_what_is_not_understood_is_opaque(build):
    assert_opaque(after_a_convolution(lambda net, x: net.Abs(build(net, x))), "it")


def test_an_attribute_that_no_translation_reads_is_opaque_unless_it_has_its_default():
    assert_opaque(after_a_convolution(lambda net, x: net.ArgMax(x, axis=1, select_last_index=1, name="it")), "it")
    assert_lowered(after_a_convolution(lambda net, x: net.ArgMax(x, axis=1, select_last_index=0, name="it")))


def test_only_the_chosen_output_counts():
    net = Net()
    model = net.model(net.Relu("x"), net.Mystery("x", domain="com.example"))
    assert_lowered(model, output=0)


def test_local_functions():
    model = after_a_convolution(call("Leak", domain="mine", slope=0.25))
    body = helper.make_node("LeakyRelu", ["a"], ["b"])
    body.attribute.append(onnx.AttributeProto(name="alpha", ref_attr_name="slope", type=onnx.AttributeProto.FLOAT))
    opsets = [helper.make_opsetid("", 20)]
    model.functions.append(helper.make_function("mine", "Leak", ["a"], ["b"], [body], opsets, ["slope"]))
    assert_lowered(model)


def test_layers_take_the_names_of_modules():
    net, x = Net(), "x"
    for name in ["/layer1/layer1.0/relu/Relu", "/layer1/layer1.0/relu_1/Relu", "/2/2.0/Relu", "/Relu", "dense/BiasAdd"]:
        x = net.Relu(x, name=name)
    net.Relu(x)
    net.nodes[-1].metadata_props.add(key="pkg.torch.onnx.name_scopes", value="['', 'up', 'up.3', 'relu']")
    names = [node.origin.name for node in graph_of(net.model()).nodes[1:]]
    assert names == ["layer1.0.relu", "layer1.0.relu", "2.0", "/Relu", "dense/BiasAdd", "up.3"]
