"""Computes the nodes whose inputs are all constant: sizes at once, and weights when they are asked for."""

import math
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import TypeGuard

import numpy as np
import onnx
from onnx import helper, numpy_helper

from symconv.frontends import tensors as T
from symconv.frontends.onnx.calls import NodeCall, Value
from symconv.frontends.onnx.closed_forms import closed_form, with_pattern
from symconv.frontends.onnx.constants import TypedConstant, numpy_dtype
from symconv.frontends.onnx.open_sizes import fold_sizes, frozen
from symconv.frontends.onnx.operators.layout import reshaped, slices
from symconv.frontends.onnx.recipes import with_recipes
from symconv.frontends.onnx.runtime import run_node
from symconv.sizes import refuse_large_constant

_SETTINGS_SIZE = 64  # shapes, axes and pads have no more entries than this

Type = tuple[tuple[int, ...], np.dtype]


def _sliced(call: NodeCall, x: np.ndarray, *_: np.ndarray) -> np.ndarray:
    for axis, kept in slices(call, x.shape):
        x = x[(slice(None),) * (axis % x.ndim) + (kept,)]
    return x


def _divided(_: NodeCall, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def _chosen(_: NodeCall, test: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.where(test, a, b)


def _cast(call: NodeCall, x: np.ndarray) -> np.ndarray:
    return x.astype(numpy_dtype(call.attribute("to")))


# Dynamic exports hold hundreds of these, and a session for each would take longer than the rest of a trace.
_SIZE_ARITHMETIC: dict[str, Callable[..., np.ndarray]] = {
    "Add": lambda _, a, b: a + b,
    "Sub": lambda _, a, b: a - b,
    "Mul": lambda _, a, b: a * b,
    "Div": _divided,
    "Mod": lambda call, a, b: (np.fmod if call.attribute("fmod") else np.mod)(a, b),
    "Neg": lambda _, x: -x,
    "Sqrt": lambda _, x: np.sqrt(x),
    "Floor": lambda _, x: np.floor(x),
    "Ceil": lambda _, x: np.ceil(x),
    "Equal": lambda _, a, b: a == b,
    "Where": _chosen,
    "Cast": _cast,
    "Concat": lambda call, *pieces: np.concatenate(pieces, call.attribute("axis")),
    "Gather": lambda call, x, indices: x.take(indices, call.attribute("axis", 0)),
    "Reshape": lambda call, x, _: x.reshape(reshaped(call, x.shape)),
    "Slice": _sliced,
    "Squeeze": lambda call, x, *_: x.squeeze(tuple(call.setting(1, "axes", ())) or None),
    "Transpose": lambda call, x: x.transpose(call.attribute("perm")),
    "Unsqueeze": lambda call, x, *_: np.expand_dims(x, tuple(np.ravel(call.setting(1, "axes")))),
}


def fold(call: NodeCall) -> list[TypedConstant]:
    """The outputs of a standard operator whose inputs are all constant."""
    node = call.node
    if (described := closed_form(call)) is not None:
        return [described]
    if any(isinstance(value, TypedConstant) and value.holds_sizes for value in call.inputs):
        if (folded := fold_sizes(call, _SIZE_ARITHMETIC)) is not None:
            return [folded]
        call.inputs = list(map(frozen, call.inputs))
    inputs = {
        name: value for name, value in zip(node.input, call.inputs, strict=True) if isinstance(value, TypedConstant)
    }
    learned = any(value.learned for value in inputs.values())
    if node.op_type in _SIZE_ARITHMETIC and all(map(_is_setting, inputs.values())):
        with np.errstate(all="ignore"):
            array = _SIZE_ARITHMETIC[node.op_type](call, *(inputs[name].load() for name in node.input if name))
        return with_recipes(call, inputs, [with_pattern(call, TypedConstant.known(array, learned))])

    @cache
    def outputs() -> list[np.ndarray]:
        return run_node(node, call.opset, {name: value.load() for name, value in inputs.items()})

    def output(number: int, shape: tuple[int, ...] = ()) -> np.ndarray:
        refuse_large_constant(math.prod(shape), (math.prod(x.shape) for x in inputs.values() if x.learned))
        return outputs()[number]

    results = [
        TypedConstant.known(output(number), learned)
        if known is None
        else TypedConstant.lazy(*known, partial(output, number, known[0]), learned)
        for number, known in enumerate(infer_types(call))
    ]
    return with_recipes(call, inputs, [with_pattern(call, result) for result in results])


def _is_setting(value: Value | None) -> TypeGuard[TypedConstant]:
    return isinstance(value, TypedConstant) and math.prod(value.shape) <= _SETTINGS_SIZE and value.dtype.kind in "biuf"


def infer_types(call: NodeCall) -> list[Type | None]:
    """The shape and dtype of each output of a standard operator, where ONNX can tell them from its inputs."""
    node, types, settings = call.node, {}, {}
    for name, value, dtype in zip(node.input, call.inputs, call.dtypes, strict=True):
        if isinstance(value, T.Traced | TypedConstant):
            types[name] = helper.make_tensor_type_proto(
                helper.np_dtype_to_tensor_dtype(dtype), list(map(int, value.shape))
            )
        if _is_setting(value):
            settings[name] = numpy_helper.from_array(frozen(value).load(), name)
    found: Mapping[str, onnx.TypeProto]
    try:
        schema, opsets = onnx.defs.get_schema(node.op_type, call.opset), [helper.make_opsetid("", call.opset)]
        found = onnx.shape_inference.infer_node_outputs(schema, node, types, settings, opset_imports=opsets)
    except (onnx.defs.SchemaError, onnx.shape_inference.InferenceError, onnx.checker.ValidationError, KeyError):
        found = {}
    return [_static_type(found[name].tensor_type) if name in found else None for name in node.output]


def _static_type(tensor: onnx.TypeProto.Tensor) -> Type | None:
    if not tensor.HasField("shape") or not all(
        side.HasField("dim_value") and side.dim_value >= 0 for side in tensor.shape.dim
    ):
        return None
    return tuple(side.dim_value for side in tensor.shape.dim), numpy_dtype(tensor.elem_type)
