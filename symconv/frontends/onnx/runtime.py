"""Runs a program with ONNX Runtime, at any size that its operators allow."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from symconv.errors import CannotRun, SymconvError, import_extra
from symconv.frontends.onnx.nodes import STANDARD_DOMAINS, all_nodes, inner_tensors, is_standard, subgraphs
from symconv.frontends.onnx.program import Program
from symconv.frontends.onnx.signature import Arrays
from symconv.frontends.onnx.validity import since_version

if TYPE_CHECKING:
    from onnxruntime import SessionOptions

_FATAL_ONLY = 4
_LARGE = 2**16  # values; such weights are handed over beside the model, which protobuf limits to 2 GB
_WEIGHTS_ARE_NOT_INPUTS = 4  # the IR version from which that is so
_RUNS_EVERY_OPSET_UP_TO = 21
_NOT_IN_NUMPY = re.compile(r"bfloat16|float[468]e|int[24]\b")
_ROUNDS_TO_FEW_LEVELS = {"QuantizeLinear", "DynamicQuantizeLinear", "QLinearConv", "QLinearMatMul"}


class Session:
    """A thread-safe function from a program's inputs that move to its outputs.

    ``precision`` is the coarsest dtype of float that values pass through.
    """

    def __init__(self, program: Program) -> None:
        runtime = import_extra("onnxruntime", "onnx")
        self._signature, self._outputs, self.precision = program.signature, list(program.outputs), _precision(program)
        options, model = _options(), bare_model(program, program.signature.dtypes)
        self._large = {}  # the session does not own these
        for name, constant in program.constants.items():
            if math.prod(constant.shape) >= _LARGE and constant.dtype.kind == "f" and constant.dtype.itemsize > 1:
                model.graph.initializer.append(_placeholder(name, constant.shape, constant.dtype))
                self._large[name] = runtime.OrtValue.ortvalue_from_numpy(np.ascontiguousarray(constant.load()))
            else:
                model.graph.initializer.append(numpy_helper.from_array(constant.load(), name))
        if self._large:
            options.add_external_initializers(list(self._large), list(self._large.values()))
        self._run = _loaded(model, options)

    def unrounded(self, image: np.ndarray) -> Arrays:
        feed = self._signature.unpack(image, self._signature.dtypes)
        results = self._run(feed, f"it rejects {self._signature.argument(image.shape)}")
        if not all(isinstance(result, np.ndarray) for result in results):
            raise SymconvError("it has an output that is not one tensor; pick another with output=.")
        return dict(zip(self._outputs, results, strict=True))

    def __call__(self, image: np.ndarray) -> Arrays:
        """The outputs, with floats no finer than ``precision``."""
        return {name: self._rounded(result) for name, result in self.unrounded(image).items()}

    def _rounded(self, result: np.ndarray) -> np.ndarray:
        if result.dtype.kind == "f" and result.dtype.itemsize > self.precision.itemsize:
            with np.errstate(over="ignore"):
                return result.astype(self.precision)
        return result


def run_node(node: onnx.NodeProto, opset: int, inputs: Arrays) -> list[np.ndarray]:
    """The outputs of one standard operator."""
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), None)
        for name, array in inputs.items()
    ]
    graph = helper.make_graph([node], "node", declared, list(map(helper.make_empty_tensor_value_info, node.output)))
    options = _options()
    options.intra_op_num_threads = 1
    model = _model(graph, [helper.make_opsetid("", _oldest_equal_opset([node], opset))])
    feed = {name: np.asarray(array, order="C") for name, array in inputs.items()}
    complaint = f"its constant {node.output[0]!r} has no value at this shape"
    if all(feed[name].size for name in node.input[:1] if name):  # ONNX Runtime's windows crash on an empty map
        with suppress(CannotRun):  # the operator or a type is too new for it
            return _loaded(model, options)(feed, complaint)
    from onnx.reference import ReferenceEvaluator

    try:
        with np.errstate(all="ignore"):
            return list(map(np.asarray, ReferenceEvaluator(model).run(None, feed)))
    except Exception as error:  # its operators raise whatever NumPy does
        raise CannotRun(f"{complaint}; onnx's reference implementation says: {error}") from None


def _oldest_equal_opset(nodes: Sequence[onnx.NodeProto], opset: int) -> int:
    """An opset in which these nodes mean the same. ONNX Runtime refuses the newest, even where nothing has changed."""
    versions = (since_version(node.op_type, opset) or opset for node in all_nodes(nodes) if is_standard(node))
    return max([min(opset, _RUNS_EVERY_OPSET_UP_TO), *versions])


def _options() -> "SessionOptions":
    runtime = import_extra("onnxruntime", "onnx")
    options = runtime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    # Fusions may change values, as when quantised operators are merged into ones that saturate.
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return options


def _loaded(model: onnx.ModelProto, options: "SessionOptions") -> Callable[[Arrays, str], list[np.ndarray]]:
    """A function of the model's inputs, and of what to say if it fails."""
    runtime = import_extra("onnxruntime", "onnx")
    quiet = runtime.RunOptions()
    quiet.log_severity_level = _FATAL_ONLY
    try:
        session = runtime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception as error:  # ONNX Runtime's exceptions share no other base
        raise CannotRun(f"ONNX Runtime cannot load it: {error}") from None
    for value in (*session.get_inputs(), *session.get_outputs()):
        if _NOT_IN_NUMPY.search(value.type):
            raise CannotRun(f"ONNX Runtime cannot exchange {value.name!r}, a {value.type}, with NumPy.")

    def run(feed: Arrays, complaint: str) -> list[np.ndarray]:
        try:
            return session.run(None, feed, quiet)
        except Exception as error:
            raise SymconvError(f"{complaint}; ONNX Runtime says: {error}") from None

    return run


def _model(graph: onnx.GraphProto, opsets: Sequence[onnx.OperatorSetIdProto]) -> onnx.ModelProto:
    version = max(_WEIGHTS_ARE_NOT_INPUTS, helper.find_min_ir_version_for(opsets, ignore_unknown=True))
    return helper.make_model(graph, opset_imports=opsets, ir_version=version)


def bare_model(program: Program, dtypes: Mapping[str, np.dtype]) -> onnx.ModelProto:
    """A copy of the program without its constants, and without any of the sizes that the file declares."""
    proto = program.storage.proto
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtypes[name]), [None] * len(sides) or None)
        for name, sides in program.signature.sides.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(value.name) for value in program.outputs.values()]
    graph = helper.make_graph(program.nodes, "model", inputs, outputs)
    for node in all_nodes(graph.node):
        for inner in subgraphs(node):
            inner.ClearField("value_info")
            for value in (*inner.input, *inner.output):
                for side in value.type.tensor_type.shape.dim:
                    side.Clear()  # a Scan must still know the number of axes
    for tensor in inner_tensors(graph.node):
        if tensor.data_location == TensorProto.EXTERNAL:
            tensor.CopyFrom(numpy_helper.from_array(program.storage.constant(tensor).load(), tensor.name))
    opsets = [helper.make_opsetid(entry.domain, entry.version) for entry in proto.opset_import]
    for entry in opsets:
        if entry.domain in STANDARD_DOMAINS and not proto.functions:
            entry.version = _oldest_equal_opset(program.nodes, entry.version)
    model = _model(graph, opsets)
    model.functions.extend(proto.functions)
    return model


def _placeholder(name: str, shape: tuple[int, ...], dtype: np.dtype) -> TensorProto:
    tensor = TensorProto(name=name, dims=shape, data_type=helper.np_dtype_to_tensor_dtype(dtype))
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="memory")
    return tensor


def _precision(program: Program) -> np.dtype:
    """The coarsest floats in use. Whatever is coarser than float16, or quantised, counts as float16."""
    types = set(map(helper.np_dtype_to_tensor_dtype, program.signature.dtypes.values()))
    for node in all_nodes(program.nodes):
        if node.op_type in _ROUNDS_TO_FEW_LEVELS:
            return np.dtype(np.float16)
        if node.op_type in ("DequantizeLinear", "LayerNormalization", "GroupNormalization", "RMSNormalization"):
            types.add(TensorProto.FLOAT)  # they work in float32 whatever they are given
        if node.op_type == "CastLike":
            types.update(tensor.data_type for tensor in inner_tensors(program.nodes))
            types.update(helper.np_dtype_to_tensor_dtype(constant.dtype) for constant in program.constants.values())
        types.update(attribute.i for attribute in node.attribute if attribute.name == "to")
    floats = {name for name, number in TensorProto.DataType.items() if number in types and "FLOAT" in name}
    return np.dtype(np.float16 if floats - {"FLOAT"} else np.float32 if floats else np.float64)
