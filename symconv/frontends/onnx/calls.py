"""One node of a model with the values that reach it: what the translation of an operator gets."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import helper

from symconv.frontends import tensors as T
from symconv.frontends.onnx.constants import Constant

Tensor: TypeAlias = T.Traced | Constant
Value: TypeAlias = Tensor | tuple[Tensor, ...]  # a tuple is one of ONNX's sequences
Translation: TypeAlias = Callable[["Call"], Any]  # gives a value, or a list of them for several outputs

# They say how to train, or in which precision or memory order to compute.
_IMMATERIAL = frozenset({"momentum", "ratio", "saturate", "seed", "stash_type", "storage_order"})


class Disputed(T.Unsupported):
    """The specification and ONNX Runtime may differ here, even in the shape of the result."""


class Call:
    """``dtype`` starts as that of the first input, and a translation sets it if the result has another."""

    def __init__(self, node: onnx.NodeProto, opset: int, inputs: Sequence[Any], dtypes: Sequence[Any]) -> None:
        self.node, self.opset, self.inputs, self.dtypes = node, opset, inputs, dtypes
        self.dtype: np.dtype = dtypes[0] if dtypes else np.dtype(np.float32)
        self._attributes = {attribute.name: attribute for attribute in node.attribute}
        self._read = set(_IMMATERIAL)

    def attribute(self, name: str, default: Any = None) -> Any:
        self._read.add(name)
        if name not in self._attributes:
            return default
        value = helper.get_attribute_value(self._attributes[name])
        return value.decode() if isinstance(value, bytes) else value

    def refuse_unread_attributes(self) -> None:
        """An attribute that the translation never looked at must not be one that changes the result."""
        for name in self._attributes.keys() - self._read:
            schema = onnx.defs.get_schema(self.node.op_type, self.opset).attributes.get(name)
            value = helper.get_attribute_value(self._attributes[name])
            if schema is None or value != helper.get_attribute_value(schema.default_value):
                raise Disputed(f"has the setting {name}")

    def optional(self, position: int) -> Any:
        return self.inputs[position] if position < len(self.inputs) else None

    @property
    def x(self) -> T.Traced:
        """The first input, for operators whose other inputs must not depend on the image."""
        if not isinstance(self.inputs[0], T.Traced):
            raise T.Unsupported("takes its weights or settings from the input")
        return self.inputs[0]

    def weights(self, position: int) -> Any:
        """An optional input that must be constant, and that claims about all weights range over."""
        value = self.optional(position)
        if isinstance(value, T.Traced):
            raise T.Unsupported("takes its weights from the input")
        return value and T.Constant(value.shape, value.load, learned=True)

    def setting(self, position: int, name: str, default: Any = None) -> Any:
        """Python numbers from an input, or from the attribute ``name`` that it was in older opsets."""
        value = self.optional(position)
        if isinstance(value, T.Traced):
            raise T.Unsupported(f"takes its {name} from the input")
        return self.attribute(name, default) if value is None else value.load().tolist()
