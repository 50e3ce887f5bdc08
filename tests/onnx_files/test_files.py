"""Opening ONNX files, good and bad, and running them."""

import os
import pickle
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

import symconv as sc
from symconv.errors import SymconvError
from symconv.graph.evaluation import evaluate
from tests.onnx_files.building import IMAGE, Net, assert_lowered, graph_of, one_node, opened, random, run

LIGHT = Path(onnx.__file__).parent / "backend/test/data/light"


def conv(channels=32, **options):
    return one_node("Conv", random(channels, 4, 3, 3), random(channels), pads=[1] * 4, **options)


def saved(model, path, external=False):
    onnx.save(model, path, "protobuf", save_as_external_data=external, location="weights.bin")
    return path


@pytest.mark.parametrize("name", ["my modèle.onnx", "model", "model.json"])
@pytest.mark.parametrize("external", [False, True])
def test_a_file_of_any_name_gives_what_its_proto_does(tmp_path, monkeypatch, name, external):
    saved(conv(2048), tmp_path / name, external)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    assert_lowered(f"~/{name}")
    np.testing.assert_array_equal(run(tmp_path / name, random(*IMAGE)), run(conv(2048), random(*IMAGE)))


def test_weights_stored_as_a_list_of_floats(tmp_path):
    model = conv()
    listed = helper.make_tensor("w0", onnx.TensorProto.FLOAT, (32, 4, 3, 3), random(32, 4, 3, 3).ravel().tolist())
    model.graph.initializer[0].CopyFrom(listed)
    np.testing.assert_array_equal(run(saved(model, tmp_path / "m.onnx"), random(*IMAGE)), run(conv(), random(*IMAGE)))


def test_a_proto_is_left_as_it_was():
    model = onnx.shape_inference.infer_shapes(conv())
    before = model.SerializeToString()
    assert_lowered(model, (1, 4, 9, 5))
    run(model, random(*IMAGE), precise=True)
    assert model.SerializeToString() == before


def test_every_truncation_is_one_clear_error(tmp_path):
    data, path = conv(8).SerializeToString(), tmp_path / "cut.onnx"
    for length in [*range(200), *range(len(data) - 200, len(data))]:
        path.write_bytes(data[:length])
        with pytest.raises(SymconvError, match=r"cut\.onnx: .*(cut short|empty)"):
            opened(path)


@pytest.mark.parametrize(
    "content",
    [b"PK\x03\x04" + bytes(60), b"<!DOCTYPE html>", b"version https://git-lfs.github.com/spec/v1\n", bytes(9)],
)
def test_other_kinds_of_file(tmp_path, content):
    (tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(SymconvError, match=r"m\.onnx: .*not an ONNX model"):
        opened(tmp_path / "m.onnx")


@pytest.mark.parametrize("name", ["absent.onnx", ""])
def test_a_path_that_is_no_file(tmp_path, name):
    with pytest.raises(SymconvError, match=f"{(tmp_path / name).name}: "):
        opened(tmp_path / name)


def test_external_weights_that_are_short_or_missing(tmp_path):
    path = saved(conv(), tmp_path / "m.onnx", external=True)
    with pytest.raises(SymconvError, match="Give the model's path"):
        opened(onnx.load(path, load_external_data=False))
    (tmp_path / "weights.bin").write_bytes(bytes(10))
    with pytest.raises(SymconvError, match=r"m\.onnx: .*weights\.bin.*cut short"):
        opened(path)
    (tmp_path / "weights.bin").unlink()
    with pytest.raises(SymconvError, match=r"m\.onnx: .*weights\.bin.*missing"):
        opened(path)


@pytest.mark.parametrize("location", ["../weights.bin", "{folder}/weights.bin", "link.bin"])
def test_weights_outside_the_models_folder_are_not_read(tmp_path, location):
    model = onnx.load(saved(conv(), tmp_path / "m.onnx", external=True), load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location.format(folder=tmp_path)
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/link.bin").symlink_to(tmp_path / "weights.bin")
    (tmp_path / "inner/m.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(SymconvError, match=r"m\.onnx: .*lies outside"):
        opened(tmp_path / "inner/m.onnx")


def test_a_download_cache_that_links_to_the_model_and_its_weights(tmp_path):
    (tmp_path / "blobs").mkdir()
    saved(conv(), tmp_path / "blobs/1", external=True)
    (tmp_path / "blobs/weights.bin").rename(tmp_path / "blobs/2")
    (tmp_path / "snapshot").mkdir()
    for name, blob in (("m.onnx", "1"), ("weights.bin", "2")):
        (tmp_path / "snapshot" / name).symlink_to(tmp_path / "blobs" / blob)
    assert_lowered(tmp_path / "snapshot/m.onnx")


def test_a_damaged_file_is_read_or_refused_but_never_crashes(tmp_path):
    net, rng = Net(), np.random.default_rng(0)
    x = net.MaxPool(net.Conv("x", random(2, 4, 1, 1), pads=[1] * 4), kernel_shape=[2, 2])
    net.Reshape(net.Resize(x, None, np.float32([1, 1, 2, 2]), mode="linear"), net.Concat([1], [-1], axis=0))
    data, refused = net.model().SerializeToString(), 0
    for place in range(len(data)):
        (tmp_path / "m.onnx").write_bytes(data[:place] + rng.bytes(1) + data[place + 1 :])
        try:
            graph_of(tmp_path / "m.onnx")
        except SymconvError as error:
            assert "m.onnx: " in str(error)
            refused += 1
    assert refused > len(data) / 2


def test_weights_are_not_read_from_a_file_that_has_changed(tmp_path):
    graph = graph_of(saved(conv(), tmp_path / "m.onnx"))
    saved(conv(64), tmp_path / "m.onnx")
    with pytest.raises(SymconvError, match="has changed"):
        evaluate(graph, random(*IMAGE))


def test_a_constant_may_share_its_name_with_large_weights(tmp_path):
    net = Net((1, 1, 8, 8))
    smooth = net.Conv("x", np.ones((1, 1, 17, 17), np.float32), pads=[8] * 4)
    lopsided = helper.make_tensor("w0", onnx.TensorProto.FLOAT, (1, 1, 17, 17), np.arange(289.0))
    net.Conv(smooth, net.Constant(value=lopsided), pads=[8] * 4)
    assert sc.check(saved(net.model(), tmp_path / "m.onnx"), sc.Equivariance(sc.Flip())).verdict == "refuted"


def test_weights_that_do_not_fill_their_shape(tmp_path):
    model = conv()
    model.graph.initializer[0].dims[0] += 1
    with pytest.raises(SymconvError, match=r"m\.onnx: .*'w0' do not fill"):
        opened(saved(model, tmp_path / "m.onnx"))


def output_of(model, image):
    with model.running() as function:
        return function(image)


def test_a_copy_runs_the_nodes_that_were_opened(tmp_path):
    path, image = saved(one_node("Relu"), tmp_path / "m.onnx"), random(*IMAGE)
    model = opened(path)
    early = pickle.dumps(model)
    saved(one_node("Tanh"), path)
    for each in (model, pickle.loads(early), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(output_of(each, image), image.clip(0))


@pytest.mark.parametrize("holder", ["m.onnx", "weights.bin"])
def test_a_copy_reads_the_weights_that_were_opened_or_none(tmp_path, holder):
    path, image = saved(conv(), tmp_path / "m.onnx", external=holder != "m.onnx"), random(*IMAGE)
    model, holder = opened(path), tmp_path / holder
    early, data, status = pickle.dumps(opened(path)), holder.read_bytes(), holder.stat()

    def replace(content):
        while holder.stat().st_ctime_ns == status.st_ctime_ns or holder.read_bytes() != content:
            holder.write_bytes(content)  # the file system's clock ticks coarsely
            os.utime(holder, ns=(status.st_atime_ns, status.st_mtime_ns))

    replace(data[:2000] + bytes(4) + data[2004:])
    for each in (model, pickle.loads(early), pickle.loads(pickle.dumps(model))):
        with pytest.raises(SymconvError, match=r"m\.onnx.*has changed"):
            output_of(each, image)
    replace(data)  # as another machine would hold it
    np.testing.assert_array_equal(output_of(pickle.loads(early), image), run(conv(), image))


def test_input_of_another_dtype_may_be_rounded_but_not_cut_or_wrapped():
    net = Net((1, 1, 2), dtype=np.uint8)
    net.Cast("x", to=onnx.TensorProto.FLOAT)
    assert run(net.model(), np.array([[[3.0, 255.0]]])).tolist() == [[[3, 255]]]
    for value in (0.5, -1, 256, np.nan):
        with pytest.raises(SymconvError, match="takes uint8, which cannot hold"):
            run(net.model(), np.array([[[3, value]]]))
    differences = Net((1, 1, 1, 2))
    differences.Abs(differences.Conv("x", np.float32([[[[1, -1]]]])))
    assert sc.check(differences.model(), sc.Equivariance(sc.Flip()), dtype="uint8").verdict != "refuted"
    assert run(differences.model(), np.uint8([[[[1, 3]]]])).item() == 2


@pytest.mark.parametrize("module", ["onnx", "onnxruntime"])
def test_a_missing_extra(tmp_path, monkeypatch, module):
    path = saved(conv(), tmp_path / "m.onnx")
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(SymconvError, match="'onnx' extra"):
        sc.check(path, sc.Equivariance(sc.Flip()))


def test_tracing_reads_no_large_weights(tmp_path):
    paths = [saved(conv(2**16), tmp_path / "a.onnx"), saved(conv(2**16), tmp_path / "b.onnx", external=True)]
    for source in [*paths, conv(2**16), LIGHT / "light_vgg19.onnx"]:
        graph_of(source)  # imports
        tracemalloc.start()
        graph_of(source)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 2**22


def test_dynamic_axes_need_a_shape():
    model = conv(shape=("batch", 4, None, 8))
    with pytest.raises(SymconvError, match=r"0 \(batch\), 2 \(\?\) are dynamic.*shape=\(1, 4, 224, 8\)"):
        graph_of(model)
    with pytest.raises(SymconvError, match="has 2 axes"):
        graph_of(model, (8, 8))
    with pytest.raises(SymconvError, match="has no shape"):
        graph_of(conv(shape=None))
    assert_lowered(model, (2, 4, 5, 8))


def test_inputs_that_are_held_still():
    net = Net()
    scaled = net.Mul(net.Conv("x", random(2, 4, 3, 3)), net.input("gain", [1]))
    model = net.model(scaled, net.Add(scaled, net.input("offset", [2, 1, 1])))
    with pytest.raises(SymconvError, match=r"2 inputs.*inputs=\{'gain'"):
        graph_of(model, output=0)
    with pytest.raises(SymconvError, match="'gian', which is not among its inputs"):
        graph_of(model, output=0, inputs={"gian": 2})
    with pytest.raises(SymconvError, match="give an array with 3"):
        graph_of(model, output=1, inputs={"gain": 2, "offset": [1, 2]})
    assert_lowered(model, output=-1, inputs={"gain": 2, 2: random(2, 1, 1)})
    once, twice = (run(model, random(*IMAGE), output=scaled, inputs={"gain": gain}) for gain in (1, 2))
    np.testing.assert_array_equal(2 * once, twice)


def test_nodes_out_of_order_missing_or_in_a_cycle():
    net = Net()
    output = net.Relu(net.Conv(net.Tanh("x"), random(2, 4, 3, 3)))
    net.nodes.reverse()
    assert_lowered(net.model(output))
    for source, complaint in [("lost", "nothing computes"), (output, "cycle")]:
        net.nodes[-1].input[0] = source
        with pytest.raises(SymconvError, match=complaint):
            graph_of(net.model(output))


def test_a_file_older_than_onnx_runtime_runs(tmp_path):
    net = Net(opset=6)
    net.Add(net.Conv("x", random(32, 4, 3, 3)), random(32), broadcast=1, axis=1)
    for weights in net.weights:
        net.input(weights.name, weights.dims)
    model = net.model()
    model.ir_version = 3
    path = saved(model, tmp_path / "old.onnx")
    assert_lowered(path)
    fresh = one_node("Conv", random(32, 4, 3, 3), random(32))
    np.testing.assert_allclose(run(path, random(*IMAGE)), run(fresh, random(*IMAGE)), atol=1e-5)


@pytest.mark.parametrize("path", sorted(LIGHT.glob("*.onnx")), ids=lambda path: path.stem)
def test_the_old_zoo_is_seen_through(path):
    graph = graph_of(path)
    assert graph.opaque is None and graph.output.channels == 1000


@pytest.mark.parametrize(
    ("op_type", "inputs", "options"),
    [
        ("Reshape", [[1, 224]], {}),
        ("Reshape", [[1, -1, 7, 8]], {}),
        ("Resize", [None, None, [1, 4, 14, 16]], {"mode": "linear"}),
        ("Slice", [[1, 1], [6, 7], [2, 3]], {}),
        ("ConvTranspose", [random(4, 2, 4, 4)], {"output_shape": [8, 9]}),
    ],
)
def test_a_size_built_into_a_static_file_is_not_stretched_to_another(op_type, inputs, options):
    net = Net()
    getattr(net, op_type)(net.Conv("x", random(4, 4, 1, 1)), *inputs, name="it", **options)
    assert_lowered(net.model())
    for attempt in (lambda: graph_of(net.model(), (1, 4, 8, 7)), lambda: run(net.model(), random(1, 4, 8, 7))):
        with pytest.raises(SymconvError, match=r"exported for shape=\(1, 4, 7, 8\), and it .*dynamic axes"):
            attempt()


def test_sizes_that_follow_the_input_or_are_meant_to_be_fixed():
    net = Net()
    x = net.Slice(net.Conv("x", random(4, 4, 3, 3)), [1, 0], [-1, 2], [2, 3])
    net.Gemm(net.Reshape(net.GlobalAveragePool(net.Reshape(x, [1, 4, -1])), [1, 4]), random(4, 3))
    assert_lowered(net.model(), (1, 4, 12, 9))
    to_one_size = one_node("Resize", None, None, [1, 4, 14, 16], mode="linear", shape=(1, 4, "h", "w"))
    assert assert_lowered(to_one_size, (1, 4, 9, 9)).output.sides == (14, 16)


def test_a_running_model_serves_threads_and_survives_pickling(tmp_path):
    images = [random(1, 4, side, side) for side in range(3, 20)]
    model = opened(saved(conv(), tmp_path / "m.onnx"))
    with model.running() as function, ThreadPoolExecutor(4) as pool:
        for image, found in zip(images, pool.map(pickle.loads(pickle.dumps(model)).infer, images), strict=True):
            np.testing.assert_array_equal(found[""], function(image))


def test_the_dtype_returned_is_never_finer_than_the_computation():
    def dtypes(build):
        net = Net()
        build(net, net.Conv("x", random(2, 4, 3, 3)))
        return [run(net.model(), random(*IMAGE).astype(float), precise).dtype for precise in (False, True)]

    half, single, scale = onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT, (0.1, np.int8(0))
    assert dtypes(lambda net, x: net.Relu(x)) == [np.float32, np.float64]
    assert dtypes(lambda net, x: net.Cast(net.Cast(x, to=half), to=single)) == [np.float16, np.float64]
    assert dtypes(lambda net, x: net.DequantizeLinear(net.QuantizeLinear(x, *scale), *scale)) == [
        np.float16,
        np.float64,
    ]
    assert dtypes(lambda net, x: net.Cast(net.LRN(x, size=3), to=onnx.TensorProto.DOUBLE)) == [np.float32] * 2


def test_rounding_that_tips_a_quantiser_is_no_counterexample():
    net, x, half = Net((1, 4, 16, 16)), "x", np.round(random(4, 4, 3, 3) * 4) / 10
    for _ in range(3):
        x = net.Conv(x, half + half[..., ::-1], pads=[1] * 4)
        x = net.DequantizeLinear(net.QuantizeLinear(x, 0.3, np.int8(0)), 0.3, np.int8(0))
    result = sc.search(net.model(), sc.Equivariance(sc.Flip()), max_examples=300)
    assert result.verdict == "unknown" and "no counterexample" in str(result)
    assert sc.search(net.model(), sc.Equivariance(sc.Flip(-2)), max_examples=300).verdict == "refuted"


def test_the_float64_copy_is_dropped_where_it_disagrees_with_onnx_runtime():
    model = one_node("Conv", random(2, 4, 1, 1), strides=[4, 4], auto_pad="SAME_UPPER")
    np.testing.assert_array_equal(run(model, random(*IMAGE), precise=True), run(model, random(*IMAGE)), strict=True)


def test_a_plan_keeps_the_proto_as_it_was():
    model, image = one_node("Conv", random(32, 4, 3, 3), pads=[1] * 4, shape=(1, 4, 16, 16)), random(1, 4, 16, 16)
    expected, plan = run(model, image), sc.plan_tiles(model, image.shape, tile=8)
    model.graph.node[0].attribute[0].ints[:] = [2, 2, 0, 0]
    model.graph.initializer[0].raw_data = bytes(32 * 4 * 3 * 3 * 4)
    np.testing.assert_allclose(plan.run(image), expected, atol=1e-5)
