import numpy as np
import pytest

from symconv.runtimes.exact import NumpyRuntime


@pytest.fixture(params=["numpy", "torch", "onnxruntime"])
def runtime(request):
    pytest.importorskip(request.param)
    if request.param == "torch":
        from symconv.runtimes.pytorch import TorchRuntime

        return TorchRuntime(np.dtype(np.float32))
    if request.param == "onnxruntime":
        from symconv.runtimes.onnx import OnnxRuntime

        return OnnxRuntime(threads=1)
    return NumpyRuntime()
