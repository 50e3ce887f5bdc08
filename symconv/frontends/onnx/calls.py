"""One node of a model with the values that reach it: what the translation of an operator gets."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import helper

from symconv.frontends import tensors as T
from symconv.frontends.onnx.constants import TypedConstant

Tensor: TypeAlias = T.Traced | TypedConstant  # what a name in the file stands for
Value: TypeAlias = Tensor | tuple[Tensor, ...]  # a tuple is one of ONNX's sequences
Translation: TypeAlias = Callable[["NodeCall"], Value | Sequence[Value]]  # a list stands for several outputs

# They say how to train, or in which precision or memory order to compute.
_IMMATERIAL = frozenset({"momentum", "ratio", "saturate", "seed", "stash_type", "storage_order"})


class Disputed(T.Unsupported):
    """The specification and ONNX Runtime may differ here, even in the shape of the result."""


class NodeCall:
    """A node with the values of its inputs, which remembers the attributes that were read.

    An input that was left out is ``None``. ``dtype`` is that of the result: the first input's, unless the translation
    sets another. It ``is_steered`` once it has read whole numbers that the file computed from its weights.
    """

    def __init__(
        self, node: onnx.NodeProto, opset: int, inputs: Sequence[Value | None], dtypes: Sequence[np.dtype | None]
    ) -> None:
        self.node, self.opset, self.inputs, self.dtypes = node, opset, inputs, dtypes
        self.dtype = np.dtype(dtypes[0] if dtypes else np.float32)
        self._attributes = {attribute.name: attribute for attribute in node.attribute[:]}
        self._read = set(_IMMATERIAL)
        self.is_steered = False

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

    def optional(self, position: int) -> Tensor | None:
        value = self.inputs[position] if position < len(self.inputs) else None
        if isinstance(value, tuple):
            raise Disputed("is given a sequence where it takes a tensor")
        return value

    def tensor(self, position: int) -> Tensor:
        value = self.optional(position)
        if value is None:
            raise Disputed(f"lacks its input {position}")
        return value

    @property
    def tensors(self) -> list[Tensor]:
        return [self.tensor(position) for position in range(len(self.inputs))]

    @property
    def sequence(self) -> tuple[Tensor, ...]:
        """The first input, for operators on a sequence."""
        if not isinstance(self.inputs[0], tuple):
            raise Disputed("is given a tensor where it takes a sequence")
        return self.inputs[0]

    @property
    def x(self) -> T.Traced:
        """The first input, for operators whose other inputs must not depend on the image."""
        if not isinstance(self.inputs[0], T.Traced):
            raise T.Unsupported("takes its weights or settings from the input")
        return self.inputs[0]

    def weights(self, position: int) -> T.Constant:
        """An input that must be constant, and that claims about all weights range over."""
        value = self.tensor(position)
        if isinstance(value, T.Traced):
            raise T.Unsupported("takes its weights from the input")
        return T.Constant(value.shape, value.load, learned=True)

    def optional_weights(self, position: int) -> T.Constant | None:
        return None if self.optional(position) is None else self.weights(position)

    def setting(self, position: int, name: str, default: Any = None) -> Any:
        """Python numbers from an input, or from the attribute ``name`` that it was in older opsets."""
        if self.optional(position) is None:
            return self.attribute(name, default)
        return self.numbers(position, name).tolist()

    def numbers(self, position: int, name: str) -> np.ndarray:
        """An input that decides what the node does, such as its indices."""
        value = self.tensor(position)
        if isinstance(value, T.Traced):
            raise T.Unsupported(f"takes its {name} from the input")
        self.is_steered |= value.learned and value.dtype.kind in "biu"
        return value.load()
