"""What a file means where that is not in its nodes alone: functions, opsets, scopes, and being valid at all."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, parser

import symconv as sc
from symconv.graph.evaluation import evaluate
from tests.onnx_files.building import IMAGE, Net, assert_lowered, assert_opaque, graph_of, one_node, random, run

FLIP = sc.Equivariance(sc.Flip())


def parsed(body, functions="", opsets='"": 20, "local": 1'):
    header = f"<ir_version: 10, opset_import: [{opsets}]>"
    return parser.parse_model(f"{header} net (float[1, 1, 12, 12] x) => (y) {{ {body} }} {functions}")


FUNCTIONS = """
    <domain: "local", opset_import: ["": 20]>
    Down <s: ints = [2, 2]> (a) => (b) { b = MaxPool <kernel_shape = [1, 1], strides: ints = @s> (a) }
    <domain: "local", opset_import: ["local": 1]>
    Silent (a) => (b) { b = local.Down(a) }
    <domain: "local", opset_import: ["local": 1]>
    Passing <t> (a) => (b) { b = local.Down <s: ints = @t> (a) }
    <domain: "local", opset_import: ["local": 1]>
    Overriding <t: ints = [3, 3]> (a) => (b) { b = local.Passing <t: ints = @t> (a) }
"""


@pytest.mark.parametrize(
    ("call", "stride"),
    [
        ("Down", 2),
        ("Down <s = [4, 4]>", 4),
        ("Silent", 2),
        ("Passing", 2),
        ("Passing <t = [4, 4]>", 4),
        ("Overriding", 3),
    ],
)
def test_default_attributes_of_local_functions(call, stride):
    model, image = parsed(f"y = local.{call} (x)", FUNCTIONS), random(1, 1, 12, 12)
    before = model.SerializeToString()
    assert sc.analyze(model).period == (stride, stride)
    np.testing.assert_array_equal(run(model, image), image[..., ::stride, ::stride])
    assert model.SerializeToString() == before


def test_a_branch_has_its_own_names():
    model = parsed("""
        k = Constant <value_float = 2.0> ()
        yes = Constant <value = bool {1}> ()
        inner = If (yes) <
            then_branch = a () => (float[1, 1, 12, 12] p) <float k = {5.0}> { p = Mul(x, k) },
            else_branch = b () => (float[1, 1, 12, 12] q) { q = Neg(x) }>
        y = Add(inner, k)""")
    image = random(1, 1, 12, 12).astype(float)
    np.testing.assert_allclose(evaluate(graph_of(model), image), 5 * image + 2)


def test_two_standard_opsets_leave_open_only_what_differs_between_them():
    opsets = '"ai.onnx": 13, "": 12'
    assert_opaque(parsed("y = Softmax <axis = 1> (x)", opsets=opsets), "y")
    assert_lowered(parsed("y = MaxPool <kernel_shape = [2, 2]> (x)", opsets=opsets))


def test_the_newest_opset_is_folded_and_run():
    net = Net(opset=29)
    net.Conv("x", net.Abs(random(4, 4, 3, 3)), pads=[1] * 4)
    assert sc.check(net.model(), FLIP).verdict == "refuted"


def test_constants_that_onnx_runtime_cannot_compute_are_folded_too():
    net, weights = Net(opset=29), np.float32([1, 2, 1]) * np.ones((4, 4, 3, 3), np.float32)
    coarse = net.Cast(net.Cast(weights, to=onnx.TensorProto.BFLOAT16), to=onnx.TensorProto.FLOAT)
    net.Conv("x", net.Expm1(coarse), pads=[1] * 4)
    assert sc.prove(net.model(), FLIP).verdict == "proved"
    expected = run(one_node("Conv", np.expm1(weights), pads=[1] * 4), random(*IMAGE))
    np.testing.assert_allclose(evaluate(graph_of(net.model()), random(*IMAGE)), expected, atol=1e-4)


@pytest.mark.parametrize("shape", [(1, 1, 12, 12), (1, 1, 5, 7)])
def test_a_scan_is_searched_at_any_size(shape):
    model = parsed("""
        axis = Constant <value_ints = [3]> ()
        start = ReduceMax <keepdims = 0> (x, axis)
        last, y = Scan (start, x) <num_scan_inputs = 1, scan_input_axes = [3], scan_output_axes = [3],
            body = add (float[1, 1, 12] sum, float[1, 1, 12] next) => (float[1, 1, 12] new, float[1, 1, 12] out) {
                new = Add(sum, next)
                out = Identity(new)
            }>""")
    image = random(*shape)
    np.testing.assert_allclose(run(model, image), image.cumsum(3) + image.max(3, keepdims=True), atol=1e-5)
    assert sc.check(model, FLIP, shape).verdict == "refuted"


def declaring(element_type):
    model = one_node("Relu")
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("relu0:0", element_type, IMAGE))
    return model


@pytest.mark.parametrize(
    "model",
    [
        one_node("Add", np.float64(1).reshape(1)),
        one_node("Conv", np.ones((4, 4, 1, 1), np.int64)),
        one_node("Not"),
        one_node("Transpose", perm=[0, 1, 2, -1]),
        one_node("Slice", [0, 1], [5, 5], [2, -2]),
        one_node("Unsqueeze", [0, 0]),
        one_node("Relu", 1.0),
        one_node("Gelu", opset=17),
        one_node("LeakyRelu", alpha=1),
        one_node("Clip", min=0.0),
        one_node("Upsample", np.float32([1, 1, 2, 2])),
        parsed("y = Relu(x) y = Tanh(x)"),
        declaring(onnx.TensorProto.INT64),
    ],
    ids=lambda model: model.graph.node[0].op_type,
)
def test_nothing_is_proved_about_a_file_that_cannot_be_loaded(model):
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        onnxruntime.InferenceSession(model.SerializeToString())
    try:
        result = sc.prove(model, FLIP)
    except sc.SymconvError as error:
        assert "Export the model again" in str(error)
    else:
        assert result.verdict == "unknown" and result.culprit is not None


def test_a_proof_is_for_the_present_weights_if_they_choose_the_indices():
    net = Net((1, 1, 4, 4))
    net.Gather("x", net.ArgMax(np.eye(4, dtype=np.float32), keepdims=0), axis=3)
    result = sc.prove(net.model(), sc.Equivariance(sc.Flip()))
    assert result.verdict == "proved" and not result.proof.all_weights


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_int32_wraps(dtype):
    net, own = Net(), onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    whole = net.Mul(net.Cast(net.Mul("x", 3.0), to=own), dtype(2**30))
    net.Cast(net.Cast(whole, to=onnx.TensorProto.INT32), to=onnx.TensorProto.FLOAT)
    assert_lowered(net.model())
