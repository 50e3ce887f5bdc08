"""Values that do not depend on the input. Their type is known at once, and their numbers when someone asks."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from symconv import limits
from symconv.errors import SymconvError

_SETTINGS_SIZE = 64  # shapes, axes and pads have no more entries than this

Type = tuple[tuple[int, ...], np.dtype]


@dataclass(frozen=True, eq=False)
class Constant:
    """An array that ``load`` reads or computes on demand."""

    shape: tuple[int, ...]
    dtype: np.dtype
    load: Callable[[], np.ndarray]

    @classmethod
    def of(cls, array: Any) -> "Constant":
        array = np.asarray(array)
        return cls(array.shape, array.dtype, lambda: array)

    @cached_property
    def array(self) -> np.ndarray:
        limits.refuse_above(limits.ARRAY_VALUES, math.prod(self.shape), "the size of a constant", "Use a smaller shape.")
        return np.asarray(self.load())


def numpy_dtype(element_type: int) -> np.dtype:
    try:
        return np.dtype(helper.tensor_dtype_to_np_dtype(element_type))
    except KeyError:
        raise SymconvError(f"a tensor has the unknown element type {element_type}. Export the model again.") from None


def infer_types(node: onnx.NodeProto, opset: int, inputs: Mapping[str, Any]) -> list[Type | None]:
    """The shape and dtype of each output of a standard operator, where ONNX can tell them from those of ``inputs``."""
    types = {
        name: helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
        for name, value in inputs.items()
    }
    settings = {
        name: numpy_helper.from_array(value.array, name)
        for name, value in inputs.items()
        if isinstance(value, Constant) and len(value.shape) <= 1 and math.prod(value.shape) <= _SETTINGS_SIZE
    }
    schema, opsets = onnx.defs.get_schema(node.op_type, opset), [helper.make_opsetid("", opset)]
    found = onnx.shape_inference.infer_node_outputs(schema, node, types, settings, opset_imports=opsets)
    return [_static_type(found[name].tensor_type) if name in found else None for name in node.output]


def _static_type(tensor: onnx.TypeProto.Tensor) -> Type | None:
    if not tensor.HasField("shape") or not all(side.HasField("dim_value") for side in tensor.shape.dim):
        return None
    return tuple(side.dim_value for side in tensor.shape.dim), numpy_dtype(tensor.elem_type)


def fold(node: onnx.NodeProto, opset: int, inputs: Mapping[str, Constant]) -> list[Constant]:
    """The outputs of a standard operator whose inputs are all constant."""

    @cache
    def outputs() -> list[np.ndarray]:
        arrays = {name: value.array for name, value in inputs.items()}
        function = helper.make_function("", "", list(arrays), node.output, [node], [helper.make_opsetid("", opset)])
        try:
            with np.errstate(all="ignore"):
                return ReferenceEvaluator(function).run(None, arrays)
        except Exception as error:  # the reference operators raise whatever NumPy does
            raise SymconvError(f"the constant {node.output[0]!r} ({node.op_type}) has no value: {error}") from error

    def output(number: int) -> np.ndarray:
        return outputs()[number]

    return [
        Constant.of(output(number)) if known is None else Constant(*known, partial(output, number))
        for number, known in enumerate(infer_types(node, opset, inputs))
    ]
