"""Files with several inputs that move together, several outputs, and stated axes."""

import pickle

import numpy as np
import onnx
import onnxruntime
import pytest

import symconv as sc
from symconv.frontends.recognition import open_model
from symconv.frontends.usage import Usage
from symconv.graph.evaluation import evaluate
from tests.onnx_files.building import IMAGE, Net, assert_lowered, opened, random

PAIR = {"x": (1, 3, 12, 16), "right": (1, 1, 12, 16)}
FINE, COARSE = "fine:0", "coarse:0"


def stereo(right=np.float32):
    net = Net(PAIR["x"])
    other = net.Cast(net.input("right", PAIR["right"], right), to=onnx.TensorProto.FLOAT)
    fine = net.Conv(net.Concat("x", other, axis=1), random(2, 4, 3, 3), pads=[1] * 4, name="fine")
    return net.model(fine, net.MaxPool(fine, kernel_shape=[2, 2], strides=[2, 2], name="coarse"))


@pytest.mark.parametrize("right", [np.float32, np.uint8, np.bool_])
@pytest.mark.parametrize("order", [1, -1])
def test_graphs_and_runs_give_every_output_of_onnx_runtime(right, order):
    model, shape = open_model(stereo(right), dict(list(PAIR.items())[::order]), Usage())
    arrays = {"x": random(*PAIR["x"]), "right": (random(*PAIR["right"]).clip(0) * 3).astype(right)}
    session = onnxruntime.InferenceSession(stereo(right).SerializeToString())
    packed, graphs = model.packing.pack(arrays), model.graphs(shape)
    assert graphs[FINE].output in graphs[COARSE].nodes
    with model.running_all(precise=True) as function:
        precise = function(packed)
    copied = pickle.loads(pickle.dumps(model))
    for name, expected in zip([FINE, COARSE], session.run(None, arrays), strict=True):
        np.testing.assert_allclose(copied.assemble(copied.infer(packed))[name], expected, atol=1e-4)
        np.testing.assert_allclose(evaluate(graphs[name], packed.astype(float)), expected, atol=1e-4)
        np.testing.assert_allclose(precise[name], expected, atol=1e-4)
        assert precise[name].dtype == np.float64


def test_a_lone_output_is_an_array_and_not_a_dict():
    net = Net()
    model = opened(net.model(net.Relu("x")))
    np.testing.assert_array_equal(model.assemble(model.infer(random(*IMAGE))), random(*IMAGE).clip(0))


@pytest.mark.parametrize(
    ("shape", "complaint"),
    [
        (PAIR["x"], r"2 inputs.*shape=\{'x'.*inputs=\{'right'"),
        ({"x": PAIR["x"]}, r"also takes \['right'\]"),
        ({**PAIR, "left": PAIR["x"]}, "'left', which is not among"),
        ({"x": PAIR["x"], "right": (1, 12, 16)}, "'right' has the shape 1x1x12x16"),
        ({"x": PAIR["x"], "right": PAIR["x"]}, r"rejects shape=\{'x'.* at fine"),
    ],
)
def test_inputs_that_do_not_match_the_files(shape, complaint):
    with pytest.raises(sc.SymconvError, match=complaint):
        model, shape = open_model(stereo(), shape, Usage())
        model.graphs(shape)


def test_a_size_that_is_built_in_is_found_with_several_inputs():
    net = Net(PAIR["x"])
    net.Resize(net.Add("x", net.input("right", PAIR["right"])), None, None, [1, 3, 24, 32])
    model, shape = open_model(net.model(), {"x": (1, 3, 8, 8), "right": (1, 1, 8, 8)}, Usage())
    with pytest.raises(sc.SymconvError, match=r"exported for shape=\{'x': \(1, 3, 12, 16\)"):
        model.graphs(shape)


def test_an_operator_of_unknown_shape_hides_only_the_outputs_behind_it():
    net = Net()
    places = net.Cast(net.NonZero("x", name="it"), to=onnx.TensorProto.FLOAT)
    hidden, seen = net.ReduceSum(places, keepdims=0), net.Relu("x")
    graphs = opened(net.model(hidden, seen)).graphs(IMAGE)
    assert graphs[hidden].opaque.origin.name == "it" and graphs[seen].opaque is None


def test_a_window_may_slide_along_an_axis_of_channels():
    net = Net((1, 1, 20, 9))
    net.MatMul(net.Conv("x", random(2, 1, 2, 3), pads=[1, 0, 0, 0], strides=[1, 2]), random(4, 5))
    assert assert_lowered(net.model(), axes=(2,)).input_layout.axes == (2,)


def test_stated_axes_leave_the_others_to_be_mixed():
    net = Net((1, 20, 9))
    features = net.MatMul("x", random(9, 5))
    net.Add(features, net.Pad(features, [0, 1, 0, 0, -1, 0]))
    assert assert_lowered(net.model(), axes=(1,)).input_layout.axes == (1,)
    found = sc.analyze(net.model(), axes=(1,))
    assert (found.receptive_field, found.lookahead, found.global_layers) == ((2,), (0,), ())


@pytest.mark.parametrize("right", [np.float32, np.bool_])
def test_a_claim_covers_every_output(right):
    even, odd = (sc.Equivariance(sc.Shift(0, columns), interior=True) for columns in (2, 1))
    assert sc.check(stereo(right), even, PAIR).verdict == "proved"
    assert sc.check(stereo(right), odd, PAIR, output=FINE).verdict == "proved"
    result = sc.check(stereo(right), odd, PAIR)
    assert result.verdict == "refuted" and COARSE in str(result)


def test_several_inputs_and_outputs_are_tiled_at_once():
    arrays = {name: random(*shape) for name, shape in PAIR.items()}
    tiled = sc.plan_tiles(stereo(), PAIR, tile=4).run(arrays)
    whole = onnxruntime.InferenceSession(stereo().SerializeToString()).run(None, arrays)
    for name, expected in zip([FINE, COARSE], whole, strict=True):
        np.testing.assert_allclose(tiled[name], expected, atol=1e-4)
