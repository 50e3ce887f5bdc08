import numpy as np
import pytest

import symconv as sc

onnx = pytest.importorskip("onnx")
runtime = pytest.importorskip("onnxruntime")

TEXT = """
<ir_version: 9, opset_import: ["" : 18]>
net (float[1, 1, H, W] x) => (float[1, 1, P, Q] y)
<float[1, 1, 3, 3] w = {1, -2, 3, 4, 5, -6, 7, 8, 9}, float[4] scales = {1, 1, 2, 2}, float[1] one = {1}>
{
    strided = Conv <strides = [2, 2], auto_pad = "SAME_UPPER"> (x, w)
    pooled = MaxPool <kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1> (strided)
    y = Resize <mode = "linear", coordinate_transformation_mode = "%s"> (pooled, , scales)
}
"""


@pytest.mark.parametrize("shape", [(1, 1, 61, 50), (1, 1, 64, 47)])
def test_tiles_equal_onnx_runtime_on_the_whole(tmp_path, shape):
    onnx.save(onnx.parser.parse_model(TEXT % "half_pixel"), tmp_path / "net.onnx")
    x = np.random.default_rng(0).random(shape, np.float32)
    (whole,) = runtime.InferenceSession(tmp_path / "net.onnx").run(None, {"x": x})
    plan = sc.plan_tiles(tmp_path / "net.onnx", shape, tile=12)
    np.testing.assert_allclose(plan.run(x), whole, atol=1e-5)
    np.testing.assert_allclose(plan.run(pytest.importorskip("dask.array").from_array(x)), whole, atol=1e-5)


@pytest.mark.parametrize("options", [{"tile": 16}, {"memory": "20kB"}])
def test_aligned_corners_and_a_norm_are_swept(options):
    text = (
        (TEXT % "align_corners")
        .replace("y = Resize", "small = Resize")
        .replace("scales)", "scales)  y = InstanceNormalization (small, one, one)")
    )
    model, x = onnx.parser.parse_model(text), np.random.default_rng(0).random((1, 1, 64, 50), np.float32)
    plan, (whole,) = (
        sc.plan_tiles(model, x.shape, **options),
        runtime.InferenceSession(model.SerializeToString()).run(None, {"x": x}),
    )
    found = plan.run(x)
    assert (found.dtype, found.shape) == (whole.dtype, whole.shape)
    np.testing.assert_allclose(found, whole, atol=1e-4)
    with pytest.raises(sc.SymconvError, match=r"Resize.*align_corners=True"):
        list(plan)


def test_a_model_that_computes_in_half_precision_keeps_its_output_dtype():
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["" : 18]>
        net (float[1, 1, H, W] x) => (float[1, 1, H, W] y) <float gain = {1000000}>
        { half = Cast <to = 10> (x)  full = Cast <to = 1> (half)  y = Mul (full, gain) }
    """)
    output = sc.plan_tiles(model, (1, 1, 8, 8), tile=4).run(np.ones((1, 1, 8, 8), np.float32))
    assert output.dtype == np.float32 and (output == 1e6).all()


@pytest.mark.parametrize("dtype", [complex, str])
def test_what_is_not_real_numbers_is_refused(dtype):
    plan = sc.plan_tiles(onnx.parser.parse_model(TEXT % "half_pixel"), (1, 1, 32, 32), tile=16)
    with pytest.raises(sc.SymconvError, match="real numbers"):
        plan.run(np.ones(plan.shape, dtype))
