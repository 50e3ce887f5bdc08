"""Computes the nodes whose inputs are all constant: sizes at once, and weights when they are asked for."""

import math
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from symconv.frontends import tensors as T
from symconv.frontends.onnx.constants import Constant, numpy_dtype
from symconv.frontends.onnx.operators.layout import reshaped, slices
from symconv.frontends.onnx.runtime import run_node
from symconv.frontends.onnx.steps import Step

_SETTINGS_SIZE = 64  # shapes, axes and pads have no more entries than this

Type = tuple[tuple[int, ...], np.dtype]


def _sliced(step: Step, x: np.ndarray, *_: np.ndarray) -> np.ndarray:
    for axis, kept in slices(step, x.shape):
        x = x.take(np.array(kept, int), axis)
    return x


def _divided(_: Step, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def _cast(step: Step, x: np.ndarray) -> np.ndarray:
    return x.astype(numpy_dtype(step.attribute("to")))


# Dynamic exports hold hundreds of these, and a session for each would take longer than the rest of a trace.
_SIZE_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "Add": lambda _, a, b: a + b,
    "Sub": lambda _, a, b: a - b,
    "Mul": lambda _, a, b: a * b,
    "Div": _divided,
    "Mod": lambda step, a, b: (np.fmod if step.attribute("fmod") else np.mod)(a, b),
    "Neg": lambda _, x: -x,
    "Sqrt": lambda _, x: np.sqrt(x),
    "Floor": lambda _, x: np.floor(x),
    "Ceil": lambda _, x: np.ceil(x),
    "Equal": lambda _, a, b: a == b,
    "Where": lambda _, test, a, b: np.where(test, a, b),
    "Cast": _cast,
    "Concat": lambda step, *pieces: np.concatenate(pieces, step.attribute("axis")),
    "Gather": lambda step, x, indices: x.take(indices, step.attribute("axis", 0)),
    "Reshape": lambda step, x, _: x.reshape(reshaped(step, x.shape)),
    "Slice": _sliced,
    "Squeeze": lambda step, x, *_: x.squeeze(tuple(step.setting(1, "axes", ())) or None),
    "Transpose": lambda step, x: x.transpose(step.attribute("perm")),
    "Unsqueeze": lambda step, x, *_: np.expand_dims(x, tuple(np.ravel(step.setting(1, "axes")))),
}


def fold(step: Step) -> list[Constant]:
    """The outputs of a standard operator whose inputs are all constant."""
    node = step.node
    inputs = {name: value for name, value in zip(node.input, step.inputs, strict=True) if name}
    learned = any(value.learned for value in inputs.values())
    if node.op_type in _SIZE_ARITHMETIC and all(map(_is_setting, inputs.values())):
        with np.errstate(all="ignore"):
            array = _SIZE_ARITHMETIC[node.op_type](step, *(value.load() for value in step.inputs if value))
        return [Constant.known(array, learned)]

    @cache
    def outputs() -> list[np.ndarray]:
        return run_node(node, step.opset, {name: value.load() for name, value in inputs.items()})

    def output(number: int) -> np.ndarray:
        return outputs()[number]

    return [
        Constant.known(output(number), learned)
        if known is None
        else Constant.lazy(*known, partial(output, number), learned)
        for number, known in enumerate(infer_types(step))
    ]


def _is_setting(value: Any) -> bool:
    return isinstance(value, Constant) and math.prod(value.shape) <= _SETTINGS_SIZE and value.dtype.kind in "biuf"


def infer_types(step: Step) -> list[Type | None]:
    """The shape and dtype of each output of a standard operator, where ONNX can tell them from its inputs."""
    node, types, settings = step.node, {}, {}
    for name, value, dtype in zip(node.input, step.inputs, step.dtypes, strict=True):
        if isinstance(value, T.Traced | Constant):
            types[name] = helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(dtype), value.shape)
        if _is_setting(value):
            settings[name] = numpy_helper.from_array(value.load(), name)
    found: Mapping[str, onnx.TypeProto]
    try:
        schema, opsets = onnx.defs.get_schema(node.op_type, step.opset), [helper.make_opsetid("", step.opset)]
        found = onnx.shape_inference.infer_node_outputs(schema, node, types, settings, opset_imports=opsets)
    except (onnx.defs.SchemaError, onnx.shape_inference.InferenceError, onnx.checker.ValidationError, KeyError):
        found = {}
    return [_static_type(found[name].tensor_type) if name in found else None for name in node.output]


def _static_type(tensor: onnx.TypeProto.Tensor) -> Type | None:
    if not tensor.HasField("shape") or not all(side.HasField("dim_value") for side in tensor.shape.dim):
        return None
    return tuple(side.dim_value for side in tensor.shape.dim), numpy_dtype(tensor.elem_type)
