"""Which runtime serves a model."""

import math
import sys
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from symconv.errors import SymconvError, import_extra
from symconv.frontends.model import Model
from symconv.rewrites.programs import GraphProgram
from symconv.runtimes.base import Runtime
from symconv.runtimes.exact import NumpyRuntime

_VALUES_WORTH_COMPILING = 2**24  # in all the maps of a program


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


class Runtimes(NamedTuple):
    """An ``eager`` runtime, which compiles in no time, and a ``tuned`` one for the programs that are run often."""

    eager: Runtime
    tuned: Runtime | None = None

    def for_one_use(self, program: GraphProgram) -> Runtime:
        """NumPy's windows are so much slower than a tuned runtime's that a large program makes up for compiling."""
        if self.tuned is None or not isinstance(self.eager, NumpyRuntime):
            return self.eager
        values = sum(node.channels * math.prod(node.sides) for node in program.nodes)
        return self.tuned if values > _VALUES_WORTH_COMPILING else self.eager


def runtimes_for(model: Model) -> Runtimes:
    """ONNX Runtime also serves a module on the CPU, if it is installed: it has far less overhead for each operator.

    That pays for the small steps of a stream. On the strips of a sweep PyTorch is the quicker one.
    """
    own = runtime_for(model)
    if isinstance(own, NumpyRuntime):
        return Runtimes(own)
    if model.device is None:
        return Runtimes(NumpyRuntime(np.dtype(np.float32)), own)
    if model.device != "cpu" or model.dtype == np.float64 or not (find_spec("onnx") and find_spec("onnxruntime")):
        return Runtimes(own)
    from symconv.runtimes.onnx import OnnxRuntime

    return Runtimes(own, OnnxRuntime(sys.modules["torch"].get_num_threads()))
