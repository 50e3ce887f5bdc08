"""Convolutions, pools, pads and resizes compute what ONNX Runtime does, or are opaque."""

from itertools import product

import numpy as np
import pytest

from symconv.errors import SymconvError
from tests.onnx_files.building import Net, assert_lowered, assert_opaque, floats, graph_of, one_node, random, run

SAME = ["SAME_UPPER", "SAME_LOWER"]
COORDINATES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_convolutions(ndim):
    shape = (2, 4, 7, 8, 9)[: ndim + 2]
    paddings = [{}, {"pads": [0, 2, 1][:ndim] + [3, 1, 1][:ndim]}, *({"auto_pad": pad} for pad in [*SAME, "VALID"])]
    for size, stride, dilation, groups, padding in product([2, 3], [1, 2], [1, 2], [1, 2], paddings):
        if dilation == 1 or padding.get("auto_pad") not in SAME:
            weights = random(6, 4 // groups, *[size] * ndim)
            options = {"strides": [stride] * ndim, "dilations": [dilation] * ndim, "group": groups, **padding}
            assert_lowered(one_node("Conv", weights, random(6), shape=shape, **options))


@pytest.mark.parametrize("opset", [7, 20])
def test_transposed_convolutions(opset):
    paddings = [{}, {"pads": [0, 1, 2, 1]}, {"pads": [1] * 4, "output_padding": [1, 0]}, {"auto_pad": "VALID"}]
    for size, stride, dilation, groups in product([3, 4], [2, 3], [1, 2], [1, 2]):
        full = [stride * (n - 1) + dilation * (size - 1) + 1 for n in (7, 8)]
        shapes = [[full[0] - 2, full[1]]] + [[full[0] - 1, full[1] - 3]] * (opset > 10)
        for padding in [*paddings, *({"auto_pad": pad} for pad in SAME), *({"output_shape": s} for s in shapes)]:
            options = {"strides": [stride] * 2, "dilations": [dilation] * 2, "group": groups, **padding}
            weights, bias = random(4, 3, size, size), random(3 * groups)
            assert_lowered(one_node("ConvTranspose", weights, bias, opset=opset, **options))


@pytest.mark.parametrize("opset", [11, 22])
@pytest.mark.parametrize(
    ("op_type", "options"),
    [
        ("MaxPool", {}),
        ("MaxPool", {"dilations": [2, 1]}),
        ("AveragePool", {}),
        ("AveragePool", {"count_include_pad": 1}),
    ],
)
def test_pools(op_type, options, opset):
    paddings = [{"pads": pads, "ceil_mode": up} for pads in ([0] * 4, [1] * 4, [0, 1, 1, 0]) for up in (0, 1)]
    paddings += [{"auto_pad": pad} for pad in ["VALID", *SAME * ("dilations" not in options)]]
    for size, stride, padding in product([2, 3], [1, 2], paddings):
        window = {"kernel_shape": [size] * 2, "strides": [stride] * 2}
        assert_lowered(one_node(op_type, opset=opset, **window, **padding, **options))


@pytest.mark.parametrize(
    ("op_type", "options"),
    [
        ("AveragePool", {"kernel_shape": [2, 3], "dilations": [2, 2], "pads": [1, 1, 0, 1]}),
        ("LpPool", {"kernel_shape": [2, 3], "strides": [2, 1], "pads": [1, 1, 0, 1], "p": 3}),
        ("GlobalAveragePool", {}),
        ("GlobalMaxPool", {}),
        ("GlobalLpPool", {}),
        ("DepthToSpace", {"blocksize": 2}),
        ("DepthToSpace", {"blocksize": 2, "mode": "CRD"}),
        ("SpaceToDepth", {"blocksize": 2}),
    ],
)
def test_other_windows(op_type, options):
    assert_lowered(one_node(op_type, shape=(1, 12, 6, 8), **options))


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pads(mode):
    for pads in (
        [0, 0, 1, 2, 0, 0, 3, 0],
        [0, 0, -1, 2, 0, 0, -2, 1],
        *[[0, 0, -1, 2, 0, 0, 2, -3]] * (mode != "wrap"),
    ):
        assert_lowered(one_node("Pad", pads, 1.5, mode=mode))
    assert_lowered(one_node("Pad", [1, 2], None, [-1], mode=mode))
    if mode != "wrap":
        assert_lowered(one_node("Pad", opset=9, pads=[0, 0, 1, 2, 0, 0, 3, 0], mode=mode, value=2.0))


def test_padded_channels():
    net = Net()
    net.Conv(net.Pad(net.Conv("x", random(4, 4, 3, 3)), [0, 1, 0, 0, 0, 2, 0, 0]), random(2, 7, 3, 3))
    assert_lowered(net.model())


def resized(target, shape=(1, 2, 6, 8), **options):
    if isinstance(target[0], float):
        return one_node("Resize", None, floats(1, 1, *target), shape=shape, **options)
    return one_node("Resize", None, None, [*shape[:2], *target], shape=shape, **options)


@pytest.mark.parametrize("coordinates", COORDINATES)
@pytest.mark.parametrize(
    "options",
    [{"mode": "linear"}, {"mode": "cubic"}, {"mode": "cubic", "cubic_coeff_a": -0.5}]
    + [{"nearest_mode": rounding} for rounding in ROUNDINGS],
    ids=str,
)
def test_resizes(coordinates, options):
    for target in [(2.0, 4.0), (0.5, 1.0), (12, 4), (1, 16)] + [(1.75, 0.6), (11, 5), (3.0, 1.5)] * ("mode" in options):
        assert_lowered(resized(target, coordinate_transformation_mode=coordinates, **options))


@pytest.mark.parametrize("coordinates", [*COORDINATES, "tf_half_pixel_for_nn"])
@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_nearest_resizes_are_right_or_opaque_where_rounding_picks_the_pixel(coordinates, rounding):
    options = {"coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
    targets = [(6, 18), (7, 21), (14, 6), (20, 6), (6, 20), (13, 25), (26, 64), (10, 0.6), (9, 1 / 3), (11, 1.7)]
    models = [resized([target], (1, 2, side), **options) for side, target in targets]
    lowered = [assert_lowered(model) for model in models if graph_of(model).opaque is None]
    moves_every_axis = coordinates == "tf_half_pixel_for_nn" and rounding.endswith("ceil")
    assert len(lowered) >= (0 if moves_every_axis else 5)


@pytest.mark.parametrize("coordinates", ["half_pixel", "pytorch_half_pixel"])
@pytest.mark.parametrize("options", [{"mode": "linear"}, {"mode": "cubic"}, {"mode": "cubic", "cubic_coeff_a": -0.5}])
def test_antialiased_resizes(coordinates, options):
    options = {"antialias": 1, "exclude_outside": 1, "coordinate_transformation_mode": coordinates, **options}
    for target in [(0.5, 0.25), (0.5, 1.0), (2.0, 0.5), (4, 5), (9, 3), (0.75, 0.6), (2, 16)]:
        assert_lowered(resized(target, **options))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_old_spellings_of_resize(mode):
    assert_lowered(one_node("Upsample", opset=7, scales=[1.0, 1.0, 2.0, 3.0], mode=mode))
    assert_lowered(one_node("Upsample", floats(1, 1, 2, 1.5), opset=9, mode=mode))
    assert_lowered(one_node("Resize", floats(1, 1, 2, 2), opset=10, mode=mode))
    assert_lowered(one_node("Resize", floats(), floats(), [1, 4, 14, 16], opset=11, mode=mode))
    assert_lowered(one_node("Resize", None, floats(2, 4), axes=[3, 2], mode=mode))
    assert_lowered(one_node("Resize", None, floats(1, 2, 2, 1), shape=(1, 7, 8, 3), mode=mode), moved_axes=(1, 2))
    for policy in ("not_larger", "not_smaller"):
        assert_lowered(
            one_node("Resize", None, None, [14, 32], axes=[2, 3], keep_aspect_ratio_policy=policy, mode=mode)
        )


@pytest.mark.parametrize(
    "model",
    [
        one_node("Conv", random(2, 4, 1, 1), strides=[4, 4], auto_pad="SAME_UPPER"),
        one_node("ConvTranspose", random(4, 2, 1, 1), strides=[2, 2], auto_pad="SAME_UPPER"),
        one_node("MaxPool", kernel_shape=[2, 2], dilations=[2, 2], auto_pad="SAME_UPPER"),
        one_node("MaxPool", kernel_shape=[2, 2], strides=[2, 2], auto_pad="VALID", ceil_mode=1),
        one_node("ConvTranspose", random(4, 2, 3, 3), strides=[2, 2], output_shape=[16, 18]),
        one_node("Pad", [0, 0, -1, 0, 0, 0, 2, 0], mode="wrap"),
        one_node("Pad", [0, 0, 0, -8, 0, 0, 0, 0]),
        one_node("MaxPool", kernel_shape=[2, 2], pads=[2, 0, 0, 0]),
        resized((1.1, 1.1), mode="linear"),
        resized((0.5, 0.5), mode="linear", antialias=1),
        resized((0.5, 1.1), mode="linear", antialias=1, exclude_outside=1),
        one_node("Resize", None, None, [14, 32], axes=[2, -1], keep_aspect_ratio_policy="not_larger"),
        one_node(
            "AveragePool", kernel_shape=[3, 3], strides=[2, 2], dilations=[2, 2], ceil_mode=1, count_include_pad=1
        ),
        resized((2.0, 2.0), mode="cubic", exclude_outside=1),
    ],
    ids=lambda model: model.graph.node[0].op_type,
)
def test_what_is_disputed_or_not_covered_is_opaque(model):
    assert_opaque(model, model.graph.node[0].name)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_a_float64_resize_keeps_no_trace_of_float32(mode):
    model, image = resized((1 / 3, 1.5), mode=mode), random(1, 2, 6, 8).astype(float)
    plain, mirrored = (run(model, x, precise=True) for x in (image, np.flip(image)))
    assert plain.dtype == np.float64
    np.testing.assert_allclose(np.flip(mirrored), plain, rtol=0, atol=1e-13)


def test_dilated_same_padding_follows_the_specification():
    """ONNX Runtime refuses to run it, so there is nothing to disagree with."""
    graph = graph_of(one_node("Conv", random(2, 4, 3, 2), dilations=[2, 3], auto_pad="SAME_LOWER"))
    assert (graph.nodes[1].op.before, graph.nodes[1].op.after) == ((2, 2), (2, 1))


@pytest.mark.parametrize(
    "model",
    [
        one_node("Conv", random(2, 3, 3, 3)),
        one_node("Conv", random(2, 4, 9, 9)),
        one_node("ConvTranspose", random(3, 2, 3, 3)),
        one_node("ConvTranspose", random(4, 2, 3, 3), strides=[2, 2], output_shape=[30, 30]),
        one_node("Pad", [0, 0, 7, 0, 0, 0, 0, 0], mode="reflect"),
        one_node("SpaceToDepth", blocksize=2),
        one_node("Flatten", axis=5),
        one_node("Mod", 0.75),
        one_node("Clip", random(8)),
        one_node("LayerNormalization", random(2, 1, 1, 1)),
        one_node("Reshape", [1, 4, 8, 8]),
        one_node("Add", np.ones((7, 9), np.float32)),
    ],
    ids=lambda model: model.graph.node[0].op_type,
)
def test_a_shape_that_an_operator_rejects(model):
    with pytest.raises(SymconvError, match=model.graph.node[0].name):
        graph_of(model)


@pytest.mark.parametrize(
    "layer",
    [
        lambda net, x: net.InstanceNormalization(net.Reshape(x, [0, 1, -1]), floats(1), floats(0), name="last"),
        lambda net, x: net.LSTM(x, random(1, 4, 2), random(1, 4, 1), hidden_size=1, name="last"),
        lambda net, x: net.GRU(x, random(1, 3, 2), random(1, 3, 1), hidden_size=1, name="last"),
    ],
)
def test_an_empty_map_is_rejected_before_onnx_runtime_crashes_on_it(layer):
    net = Net((3, 2, 2))
    layer(net, net.Slice("x", [1], [-1], [1]))
    with pytest.raises(SymconvError, match=r"last.*empty"):
        graph_of(net.model())


@pytest.mark.parametrize("sides", [(0, 3, 3), (3, 0, 3), (3, 3, 0)])
def test_a_window_on_an_empty_constant_does_not_end_the_process(sides):
    net = Net((1, 1, 4, 4, 4))
    spread = net.ConvTranspose(np.zeros((1, 2, *sides), np.float32), random(2, 1, 2, 3, 3), strides=[2, 2, 1])
    net.Add("x", net.ReduceSum(spread))
    with pytest.raises(SymconvError, match="has no value at this shape"):
        graph_of(net.model()).output.op.parameters[0].array({})
