"""The part of an ONNX model that leads from the one free input to the one chosen output."""

from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np
import onnx

from symconv.arguments import shape_text
from symconv.errors import SymconvError
from symconv.frontends.function import pick_output
from symconv.frontends.model import Shape
from symconv.frontends.onnx.constants import Constant, numpy_dtype
from symconv.frontends.onnx.nodes import all_nodes, read_within, reads
from symconv.frontends.onnx.origins import layer_names
from symconv.frontends.onnx.storage import Storage


class Program:
    """``nodes``, in order, compute ``output`` from ``input`` and ``constants``: the weights and the fixed inputs."""

    def __init__(self, storage: Storage, output: Any, inputs: Mapping[Any, Any]) -> None:
        graph = storage.proto.graph
        self.storage = storage
        self.output: str = pick_output({value.name: value.name for value in graph.output}, output)
        declared = {value.name: value for value in graph.input}
        self.nodes, self.read = _needed(graph.node, self.output, declared.keys() | storage.weights.keys())
        if any(isinstance(node.name, bytes) or isinstance(node.op_type, bytes) for node in self.nodes):
            raise SymconvError("it is damaged: the name of a node is not text. Download or export it again.")
        # Old files list their weights among the inputs too.
        true_inputs = [name for name in declared if name not in storage.weights]
        known = storage.weights | dict(_fixed(key, value, declared, true_inputs) for key, value in inputs.items())
        self.constants = {name: value for name, value in known.items() if name in self.read}
        self.input = declared[_free_input([name for name in true_inputs if name not in known], self.read)]
        self.dtype = _element_dtype(self.input)
        tensor = next(value for value in graph.output if value.name == self.output).type.tensor_type
        sides, self.declared_output_type = tensor.shape.dim, tensor.elem_type
        self.declared_output_shape = tuple(side.dim_value for side in sides if all(s.dim_value > 0 for s in sides))
        self.layer_names = layer_names(self.nodes, self.constants)
        self.read.update(name for node in all_nodes(self.nodes) for name in read_within(node))

    def exported_shape(self, shape: Shape) -> Shape:
        """``shape`` with the sizes that the file declares, on the axes that it does not call dynamic."""
        sides = self.input.type.tensor_type.shape.dim
        return tuple(
            sides[axis].dim_value if sides and sides[axis].dim_value > 0 else n for axis, n in enumerate(shape)
        )

    def resolve_shape(self, shape: Shape | None) -> Shape:
        """``shape`` if it has the input's number of axes, or else the input's own."""
        tensor = self.input.type.tensor_type
        sides: list[Any] = [
            side.dim_value if side.dim_value > 0 else side.dim_param or "?" for side in tensor.shape.dim
        ]
        described = f"its input {self.input.name!r} has the shape {shape_text(sides)}"
        if shape is not None:
            if sides and len(shape) != len(sides):
                raise SymconvError(f"shape={shape} has {len(shape)} axes, but {described}. Give all {len(sides)}.")
            return shape
        if not sides:
            raise SymconvError(f"its input {self.input.name!r} has no shape; give shape=, as in (1, 3, 224, 224).")
        dynamic = [f"{axis} ({side})" for axis, side in enumerate(sides) if isinstance(side, str)]
        if dynamic:
            example = tuple(n if isinstance(n, int) else 224 if axis else 1 for axis, n in enumerate(sides))
            which = f"axis {dynamic[0]} is" if len(dynamic) == 1 else f"axes {', '.join(dynamic)} are"
            raise SymconvError(f"{described}, where {which} dynamic. Give a size for each, as in shape={example}.")
        return tuple(sides)


def _needed(nodes: Sequence[onnx.NodeProto], output: str, given: set[str]) -> tuple[list[onnx.NodeProto], set[str]]:
    """The nodes that ``output`` depends on, in the file's order as far as that is a valid one, and what they read."""
    maker: dict[str, int] = {}
    for number, node in enumerate(nodes):
        for name in filter(None, node.output):
            if name in maker or name in given:
                raise SymconvError(f"it gives the name {name!r} to two values. Export the model again.")
            maker[name] = number
    sources: dict[int, list[int]] = {}
    read, pending = {output}, [output]
    while pending:
        name = pending.pop()
        if name not in maker and name not in given:
            raise SymconvError(f"it reads the value {name!r}, which nothing computes. Export the model again.")
        if name in maker and maker[name] not in sources:
            names = reads(nodes[maker[name]])
            sources[maker[name]] = [maker[source] for source in names if source in maker]
            pending += names
            read.update(names)
    ordered: dict[int, None] = {}
    for number in sorted(sources):
        path = [number]
        while path:
            waiting = next((source for source in sources[path[-1]] if source not in ordered), None)
            if waiting is None:
                ordered[path.pop()] = None
            elif len(path) > len(sources):
                raise SymconvError("its nodes form a cycle. Export the model again.")
            else:
                path.append(waiting)
    return [nodes[number] for number in ordered], read


def _fixed(key: Any, value: Any, declared: Mapping[str, onnx.ValueInfoProto], names: list[str]) -> tuple[str, Constant]:
    name = names[key] if isinstance(key, int) and 0 <= key < len(names) else key
    if name not in declared:
        raise SymconvError(f"inputs= names {key!r}, which is not among its inputs; use one of {names}.")
    tensor, dtype = declared[name].type.tensor_type, _element_dtype(declared[name])
    try:
        array = np.asarray(value).astype(dtype)
    except (TypeError, ValueError, RuntimeError) as error:
        raise SymconvError(f"inputs[{key!r}] must be an array of {dtype}: {error}.") from None
    if tensor.HasField("shape") and array.ndim != len(tensor.shape.dim):
        if array.size != 1 or any(side.dim_value > 1 for side in tensor.shape.dim):
            raise SymconvError(f"inputs[{key!r}] has {array.ndim} axes; give an array with {len(tensor.shape.dim)}.")
        array = array.reshape([1] * len(tensor.shape.dim))
    return name, Constant.known(array)


def _free_input(names: list[str], read: Container[str]) -> str:
    names = [name for name in names if name in read] or names
    if not names:
        raise SymconvError("it has no input left for the image; leave that one out of inputs=.")
    if len(names) > 1:
        example = ", ".join(f"{name!r}: array" for name in names[1:])
        raise SymconvError(f"it has {len(names)} inputs, {names}. Fix all but the image, as in inputs={{{example}}}.")
    return names[0]


def _element_dtype(value: onnx.ValueInfoProto) -> np.dtype:
    if not value.type.HasField("tensor_type") or value.type.tensor_type.elem_type == onnx.TensorProto.STRING:
        raise SymconvError(f"its input {value.name!r} is not a tensor of numbers. Export a model that takes one.")
    return numpy_dtype(value.type.tensor_type.elem_type)
