"""Which runtime serves a model."""

import numpy as np

from symconv.errors import SymconvError, import_extra
from symconv.frontends.model import Model
from symconv.runtimes.base import Runtime
from symconv.runtimes.exact import NumpyRuntime


def runtime_for(model: Model) -> Runtime:
    """The model's own library. It computes in float64 for inputs of that dtype, and otherwise in float32."""
    if not model.runs_own_code:
        return NumpyRuntime()
    if model.dtype.kind == "c":
        raise SymconvError("symconv cannot run this model in pieces on complex input; stack its two parts as channels.")
    dtype = np.dtype(np.float64 if model.dtype == np.float64 else np.float32)
    if model.device == "meta":
        raise SymconvError("the model is on the meta device, so it cannot run; load its weights first.")
    if model.device is not None:
        from symconv.runtimes.pytorch import TorchRuntime

        return TorchRuntime(dtype, model.device)
    if dtype == np.float64:  # ONNX Runtime has no convolution in it
        return NumpyRuntime(dtype)
    import_extra("onnxruntime", "onnx")
    from symconv.runtimes.onnx import OnnxRuntime

    return OnnxRuntime()
