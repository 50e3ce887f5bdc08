"""Every form of a function agrees with its NumPy form, and a graph is plain data."""

import math
import pickle

import numpy as np
import pytest
import sympy as sp

import symconv as sc
from symconv.graph import functions
from symconv.graph.evaluation import evaluate
from symconv.graph.functions import FUNCTIONS, Call, Expression, Folded, MissingForm, Slot, Ufunc
from symconv.graph.identity import operation_key
from symconv.graph.lowerings import pointwise
from symconv.graph.primitives import Opaque, Pad, Pointwise, Space

X, P = Slot.INPUT, Slot.PARAMETER
BINARY = """add sub mul div pow maximum minimum fmax fmin div_or_zero atan2 hypot logaddexp remainder fmod leaky_relu
eq ne lt le gt ge logical_and logical_or logical_xor second"""
SETTINGS = {
    **dict.fromkeys(BINARY.split(), (0.75,)),
    "batch_norm": (0.5, 2, 1.5, -1, 0.25),
    "clamp": (-1, 1),
    "dequantize": (0.5, 3),
    "elu": (1.5, 2, 0.5),
    "hardsigmoid": (0.25, 0.5),
    "lerp": (2, 0.25),
    "quantize": (0.5, 3, 0, 6),
    "shrink": (0.5, 0.25),
    "shrink_keeping_nan": (0.5, 0.25),
    "softplus": (2, 3),
    "threshold": (0.5, 7),
    "threshold_keeping_nan": (0.5, 7),
    "where": (2, 3),
    "wrap": (-2, 4),
}
VALUES = np.array([-2.5, -1.5, -1, -0.75, -0.25, 0, 0.25, 0.5, 0.75, 1, 1.5, 3.25])
x = sp.Symbol("x")


def cases():
    """Each function with operands for it: its settings as numbers, as parameters, and as inputs."""
    for name, definition in FUNCTIONS.items():
        settings = SETTINGS.get(name, ())
        yield Call(definition, (X, *settings)), [VALUES]
        if settings:
            yield Call(definition, (X, *[P] * len(settings))), [VALUES, *(np.full(12, float(n)) for n in settings)]
        if name in BINARY.split():
            yield Call(definition, (X, X)), [np.repeat(VALUES, 12), np.tile(VALUES, 12)]
    yield Call(FUNCTIONS["sub"], (1, X)), [VALUES]
    yield Call(FUNCTIONS["elu"], (X, 1.5)), [VALUES]
    yield Folded(Call(FUNCTIONS["mul"], (X, X))), [VALUES, VALUES + 1, VALUES - 2]
    for expression in (
        x**3 / 3 + sp.sin(x) * sp.Max(x, 0, x**2),
        sp.Piecewise((x, (x > 0) & (x < 1)), (sp.exp(x) - 1, True)),
        sp.Heaviside(x) + sp.floor(x) % 3,
        sp.Integer(7),
    ):
        yield Expression(expression, x), [VALUES]
    a, b, c = np.random.default_rng(0).normal(size=(3, 5, 2, 3, 3))
    shape = (2, 3, 3)
    yield functions.Matmul((shape, shape), 18), [a, b[:1]]
    yield functions.Winner((shape,), 6, "argmax", -2), [a]
    yield functions.Winner((shape,), 9, "argmin", -3), [a]
    yield functions.RunningSum((shape,), 18, -2), [a]
    yield functions.Lookup(((12,), (5, 18)), 216), [np.arange(12.0)[None] % 5, a.reshape(1, 5, 18)]
    steps = (Call(FUNCTIONS["mul"], (X, 0.5)), functions.Softmax((shape,), 18))
    yield functions.Attention((shape,) * 3, 18, steps), [a, b[:1], c[:1]]


CASES = list(cases())
each_case = pytest.mark.parametrize(("function", "arrays"), CASES, ids=[function.name for function, _ in CASES])


def assert_agrees(actual, function, arrays, tolerance):
    expected = np.broadcast_to(function.numpy(*arrays), actual.shape)
    assert function.mixed_channels or actual.shape == arrays[0].shape
    np.testing.assert_allclose(actual, expected.astype(float), rtol=tolerance, atol=tolerance)


@each_case
def test_the_pytorch_form(function, arrays):
    torch = pytest.importorskip("torch")
    result = function.torch(torch, *map(torch.tensor, arrays))
    assert result.dtype == torch.float64
    assert_agrees(result.numpy(), function, arrays, 1e-12)


@each_case
def test_the_onnx_form(function, arrays):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    nodes, constants = [], []

    def named(operand):
        if isinstance(operand, str):
            return operand
        array = operand if isinstance(operand, np.ndarray) else np.array(operand, np.float32)
        constants.append(onnx.numpy_helper.from_array(array, f"c{len(constants)}"))
        return constants[-1].name

    def op(op_type, *operands, **attributes):
        nodes.append(onnx.helper.make_node(op_type, list(map(named, operands)), [f"n{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    feeds = {f"x{n}": array.astype(np.float32) for n, array in enumerate(arrays)}
    output = onnx.helper.make_tensor_value_info(function.onnx(op, *feeds), onnx.TensorProto.FLOAT, None)
    inputs = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, a.shape) for name, a in feeds.items()]
    graph = onnx.helper.make_graph(nodes, "f", inputs, [output], constants)
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 18)], ir_version=9)
    (result,) = runtime.InferenceSession(model.SerializeToString()).run(None, feeds)
    assert_agrees(result, function, arrays, 2e-5)


@pytest.mark.parametrize(("function", "arrays"), [case for case in CASES if case[0].has_formula])
def test_the_sympy_form(function, arrays):
    expected = np.broadcast_to(function.numpy(*arrays), arrays[0].shape)
    points = [n for n in range(0, len(expected), 1 if len(expected) == 12 else 7) if math.isfinite(expected[n])]
    assert len(points) > 2
    for n in points:
        value = function.sympy(*(sp.Rational(array[n]) for array in arrays))
        assert value is sp.nan or float(value) == pytest.approx(expected[n], abs=1e-12)  # SymPy has no atan2(0, 0)


@each_case
def test_what_a_function_says_of_signs_and_zero_is_true(function, arrays):
    count = function.operands.count(X) if isinstance(function, Call) else len(arrays)
    inputs, parameters = arrays[:count], arrays[count:]
    value = function.numpy(*arrays)
    if function.parity:
        negated = [-inputs[0], *inputs[1:]] if function.parity == "product" else [-array for array in inputs]
        actual, sign = function.numpy(*negated, *parameters), 1 if function.parity == "even" else -1
        np.testing.assert_allclose(actual, sign * value, atol=1e-12)
    if function.keeps_zero:
        assert not function.numpy(*map(np.zeros_like, inputs), *parameters).any()
    assert pickle.loads(pickle.dumps(function)) == function


def test_an_operator_of_pytorch_is_plain_data():
    pytest.importorskip("torch")
    function = Call(functions.AtenOperator("aten.xlogy.Tensor", (..., ...)), (X, 4))
    copy = pickle.loads(pickle.dumps(function))
    assert copy == function and copy.keeps_zero
    np.testing.assert_allclose(copy.numpy(VALUES), VALUES * math.log(4))


def test_a_missing_form_is_named():
    with pytest.raises(MissingForm, match=r"cbrt.*ONNX"):
        Ufunc(np.cbrt).onnx(None, "x")
    with pytest.raises(MissingForm, match=r"gamma.*PyTorch"):
        Expression(sp.gamma(x), x).torch(None, "x")


@pytest.mark.parametrize(
    "model",
    [
        sc.Sequential(sc.Conv(weights=[[1, 2], [3, 4]]), sc.LeakyReLU(), sc.Pointwise(np.sin), sc.Upsample(2)),
        sc.Parallel(sc.Pointwise(lambda x: x**2), sc.Formula(lambda X, i, j: X[i, j] * j), merge="multiply"),
        sc.Sequential(sc.ConvTranspose((2, 2), stride=2, bias=True), sc.LocallyConnected((2, 2), bias=True)),
        sc.Sequential(sc.AddCoords(), sc.Conv(weights=[[[[x]], [[2]], [[3]]]], in_channels=3)),
    ],
)
def test_a_graph_pickles(model):
    graph, random = model.graph((4, 4), ndim=2), np.random.default_rng(0)
    image, values = random.normal(size=(4, 4)), {u.name: random.normal(size=u.shape) for u in graph.unknowns}
    expected, copy = evaluate(graph, image, values), pickle.loads(pickle.dumps(graph))
    np.testing.assert_array_equal(evaluate(copy, image, values), expected)
    assert [operation_key(node.op) for node in copy.nodes] == [operation_key(node.op) for node in graph.nodes]


def test_operations_are_the_same_by_what_they_compute():
    square, cube = (Pointwise(Ufunc(np.frompyfunc(lambda x, n=n: x**n, 1, 1))) for n in (2, 3))
    space = Space(1, (4,), (True,))
    assert square.name == cube.name
    different = [square, cube, pointwise("sub", X, 1), pointwise("sub", 1, X), pointwise("sub", X, 2)]
    different += [Pad((1,), (1,)), Pad((1,), (1,), fill=1), Opaque(space, "hides"), Opaque(space, "hides")]
    assert len(set(map(operation_key, different))) == len(different)
    assert operation_key(Pad((1,), (1,))) == operation_key(Pad((0,), (2,)))
    assert Pointwise(Call(FUNCTIONS["sub"], (X, 1.0))).symbolic == pointwise("sub", X, 1).symbolic


@pytest.mark.parametrize(("parity", "sign", "count"), [("even", 1, 5), ("odd", -1, 15)])
def test_what_a_ufunc_says_of_signs_is_true(parity, sign, count):
    ufuncs = {own for own in vars(np).values() if isinstance(own, np.ufunc) and Ufunc(own).parity == parity}
    assert len(ufuncs) == count and all(np.allclose(own(-0.7), sign * own(0.7)) for own in ufuncs)
