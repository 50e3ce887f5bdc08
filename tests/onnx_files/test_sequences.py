"""Recurrent layers, cumulative sums and Fourier transforms, against ONNX Runtime."""

import itertools

import numpy as np
import pytest

import symconv as sc
from symconv.graph.bands import PAST, Band, Bound
from symconv.graph.primitives import Attend, Scan
from tests.onnx_files.building import Net, assert_lowered, assert_opaque, one_node, random

STEPS = (9, 2, 3)
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def recurrent(kind, direction="forward", *, full=True, output=0, **attributes):
    net, ways, rows = Net(STEPS), 1 + (direction == "bidirectional"), 4 * GATES[kind]
    given = [random(ways, 2 * rows), None, random(ways, 2, 4), random(ways, 2, 4, seed=2)][: 3 + (kind == "LSTM")]
    weights = random(ways, rows, 3), random(ways, rows, 4), *given * full
    outputs = getattr(net, kind)(
        "x", *weights, outputs=2 + (kind == "LSTM"), name="cell", hidden_size=4, direction=direction, **attributes
    )
    return net.model(outputs[output])


@pytest.mark.parametrize(("kind", "direction"), [*itertools.product(GATES, ["forward", "reverse", "bidirectional"])])
def test_recurrent_layers(kind, direction):
    for output, full in itertools.product(range(2 + (kind == "LSTM")), [False, True]):
        graph = assert_lowered(recurrent(kind, direction, full=full, output=output), axes=(0,))
        assert any(isinstance(node.op, Scan) for node in graph.nodes)
    assert sc.analyze(recurrent(kind, direction), axes=(0,)).latency == (0 if direction == "forward" else None,)


def test_other_gates():
    assert_lowered(recurrent("GRU", linear_before_reset=1), axes=(0,))
    assert_lowered(recurrent("RNN", activations=["Relu"]), axes=(0,))
    assert_opaque(recurrent("RNN", activations=["Sigmoid"]), "cell", axes=(0,))
    assert_opaque(recurrent("LSTM", input_forget=1), "cell", axes=(0,))
    assert_opaque(recurrent("GRU", clip=0.5), "cell", axes=(0,))


@pytest.mark.parametrize(("axis", "exclusive", "reverse"), [*itertools.product([1, -1], [0, 1], [0, 1])])
def test_cumulative_sums(axis, exclusive, reverse):
    assert_lowered(one_node("CumSum", np.int64(axis), exclusive=exclusive, reverse=reverse))


@pytest.mark.parametrize("onesided", [0, 1])
@pytest.mark.parametrize("frame", [(random(8),), (None, np.int64(7)), (np.hanning(8).astype(np.float32), np.int64(8))])
def test_stft(frame, onesided):
    model = one_node("STFT", np.int64(3), *frame, shape=(2, 40, 1), onesided=onesided)
    assert_lowered(model, axes=(1,))
    assert sc.analyze(model, axes=(1,)).stride == (3,)


@pytest.mark.parametrize("length", [None, np.int64(4), np.int64(9)])
@pytest.mark.parametrize(("parts", "inverse", "onesided"), [(1, 0, 0), (1, 0, 1), (2, 0, 0), (2, 1, 0), (2, 1, 1)])
def test_a_transform_of_each_frame(parts, inverse, onesided, length):
    model = one_node("DFT", length, np.int64(2), shape=(1, 5, 6, parts), inverse=inverse, onesided=onesided)
    if inverse and onesided and length is not None:
        assert_opaque(model, "dft0", axes=(1,))
    else:
        assert_lowered(model, axes=(1,))


def attention(*inputs, opset=23, shape=(1, 4, 9, 2), **attributes):
    net = Net(shape, opset)
    net.Attention("x", net.Tanh("x"), net.Sin("x"), *inputs, **attributes)
    return net.model()


def bands_in(graph):
    return [node.op.bands for node in graph.nodes if isinstance(node.op, Attend)]


SLIDING = Band(Bound(-2), Bound(1))


@pytest.mark.parametrize(
    ("model", "band"),
    [
        (attention(is_causal=1), PAST),
        (attention(is_causal=1, shape=(2, 9, 6), q_num_heads=3, kv_num_heads=3, scale=0.2), PAST),
        (attention(SLIDING.mask(9, 9)), SLIDING),
        (attention(SLIDING.mask(9, 9), is_causal=1), SLIDING._replace(last=Bound(0))),
        (attention(np.where(SLIDING.mask(9, 9), random(4, 9, 9), -np.inf).astype(np.float32)), SLIDING),
    ],
)
def test_fused_attention(model, band):
    axis = len(model.graph.input[0].type.tensor_type.shape.dim) - 2
    assert bands_in(assert_lowered(model, axes=(axis,))) == [(band,)]


@pytest.mark.parametrize("options", [{}, {"interleaved": 1}, {"rotary_embedding_dim": 2}])
def test_rotary_positions(options):
    half = options.get("rotary_embedding_dim", 4) // 2
    tables = random(20, half), random(20, half, seed=2), np.arange(3, 12)[None]
    assert_lowered(one_node("RotaryEmbedding", *tables, shape=(1, 3, 9, 4), opset=23, **options), axes=(2,))


def test_a_bias_that_is_computed_from_the_lag_has_a_period():
    net = Net((1, 1, "length", 4))
    places = net.Range(np.int64(0), net.Gather(net.Shape("x"), np.int64(2)), np.int64(1))
    lag = net.Sub(net.Unsqueeze(places, [1]), places)
    bias = net.Where(net.Less(lag, np.int64(0)), -np.inf, net.Mul(net.Cast(lag, to=1), -0.5))
    scores = net.Add(net.MatMul("x", net.Transpose("x", perm=[0, 1, 3, 2])), bias)
    net.MatMul(net.Softmax(scores), "x")
    assert_lowered(net.model(), (1, 1, 12, 4), axes=(2,))
    assert sc.analyze(net.model(), (1, 1, 12, 4), axes=(2,)).period == (1,)
