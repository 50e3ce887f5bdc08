"""Holds a node against its operator's schema, so that nothing is proved about a file that no runtime would load."""

from functools import lru_cache

import numpy as np
import onnx
from onnx import helper

from symconv.frontends.onnx.calls import Disputed, NodeCall

#: ONNX Runtime's own tools write these into files of any opset, with the meaning that they got in this one.
_EARLY_IN_ONNX_RUNTIME = {"LayerNormalization": 17}
_FLAGS = frozenset(
    """allowzero antialias ceil_mode count_include_pad exclude_outside fmod keepdims new_axis noop_with_empty_axes
    spatial training_mode""".split()  # noqa: SIM905
)


def agreed_opset(op_type: str, opsets: tuple[int, ...]) -> int:
    """The opset that gives an operator its meaning. Of several, the specification takes the newest, a runtime any."""
    if len(opsets) != 1 and len({since_version(op_type, opset) for opset in opsets}) != 1:
        raise Disputed(f"has no one meaning, since the file imports the standard opsets {list(opsets)}")
    return max(opsets[-1], _EARLY_IN_ONNX_RUNTIME.get(op_type, 0))


def since_version(op_type: str, opset: int) -> int | None:
    """The oldest opset in which an operator is what it is in ``opset``, if the installed onnx can tell."""
    if opset > onnx.defs.onnx_opset_version() or not onnx.defs.has(op_type, opset):
        return None
    return onnx.defs.get_schema(op_type, opset).since_version


def refuse_invalid(call: NodeCall) -> None:
    """Raise unless a standard operator has the attributes, and the number and types of inputs, that it needs."""
    node = call.node
    types = tuple(
        None if value is None else (dtype, isinstance(value, tuple))
        for value, dtype in zip(call.inputs, call.dtypes, strict=True)
    )
    attributes = tuple(map(onnx.AttributeProto.SerializeToString, node.attribute[:]))
    if complaint := _complaint(node.op_type, call.opset, types, attributes, tuple(map(bool, node.output[:]))):
        raise Disputed(f"is not valid ONNX ({complaint})")


@lru_cache(4096)  # a network repeats a few kinds of node
def _complaint(
    op_type: str,
    opset: int,
    inputs: tuple[tuple[np.dtype, bool] | None, ...],
    attributes: tuple[bytes, ...],
    outputs: tuple[bool, ...],
) -> str | None:
    if not onnx.defs.has(op_type, opset):
        return f"opset {opset} has no such operator"
    names = [f"input {number}" if known else "" for number, known in enumerate(inputs)]
    node = helper.make_node(op_type, names, [f"output {number}" if used else "" for number, used in enumerate(outputs)])
    node.attribute.extend(map(onnx.AttributeProto.FromString, attributes))
    types = {name: _type(*known) for name, known in zip(names, inputs, strict=True) if known}
    try:
        schema, opsets = onnx.defs.get_schema(op_type, opset), [helper.make_opsetid("", opset)]
        onnx.shape_inference.infer_node_outputs(schema, node, types, opset_imports=opsets)
    except onnx.checker.ValidationError as error:
        return " ".join(str(error).split())
    except onnx.shape_inference.InferenceError:
        pass  # it was given no shapes; those are the translation's to check
    # Runtimes read other values of a flag in different ways.
    return next((f"{a.name} is {a.i}" for a in node.attribute if a.name in _FLAGS and a.i not in (0, 1)), None)


def _type(dtype: np.dtype, is_sequence: bool) -> onnx.TypeProto:
    tensor = helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(dtype), None)
    return helper.make_sequence_type_proto(tensor) if is_sequence else tensor
