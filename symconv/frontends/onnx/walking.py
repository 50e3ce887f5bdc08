"""Walks the nodes of a program at one input size, and builds the graph of primitives."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper

from symconv.errors import SymconvError
from symconv.frontends import tensors as T
from symconv.frontends.model import Shape
from symconv.frontends.onnx.calls import Disputed, NodeCall, Value
from symconv.frontends.onnx.constants import TypedConstant
from symconv.frontends.onnx.folding import infer_types
from symconv.frontends.onnx.nodes import is_standard, reads
from symconv.frontends.onnx.origins import layer_names
from symconv.frontends.onnx.program import Program
from symconv.frontends.onnx.translation import translate
from symconv.frontends.onnx.validity import agreed_opset
from symconv.graph.nodes import Graph, Origin
from symconv.sizes.runs import current_run

_UNDECLARED = onnx.TensorProto.UNDEFINED
_LITERALS = {"value_float": np.float32, "value_floats": np.float32, "value_int": np.int64, "value_ints": np.int64}


class _ShapeUnknown(Exception):
    """Nothing tells the shape of a node's result, so the walk cannot go on from there."""

    def __init__(self, reason: T.Unsupported) -> None:
        self.reason = reason


class _DeadEnd(NamedTuple):
    """A node whose result has no known shape. Whatever depends on it is opaque, for its ``reason``."""

    origin: Origin
    reason: T.Unsupported
    inputs: list[T.Traced]


class NodeWalk:
    """One pass over a program, which gives the graph of each output. Afterwards ``values`` holds what names stood for.

    ``output_shapes`` is asked once, and only if an output lies behind a dead end.
    """

    def __init__(self, program: Program, output_shapes: Callable[[Shape], Mapping[str, Shape]]) -> None:
        self._program, self._output_shapes = program, output_shapes
        self._shapes: Mapping[str, Shape] = {}
        self.values: dict[str, Value] = {}

    def __call__(self, tracing: T.Tracing) -> dict[str, Graph]:
        program, signature, self._tracing = self._program, self._program.signature, tracing
        inputs = tracing.unpacked() if signature.packing else dict.fromkeys(signature.dtypes, tracing.input)
        self.values = {**program.constants, **inputs}
        self._dtypes = {name: constant.dtype for name, constant in program.constants.items()} | signature.dtypes
        self._dead_ends: dict[str, _DeadEnd] = {}
        self._origins: dict[str, Origin] = {}
        self._follow(program.nodes, program.layer_names)
        return {name: tracing.finish(self._output(name)) for name in program.outputs}

    def _output(self, name: str) -> T.Traced:
        tracing, declared = self._tracing, self._program.outputs[name]
        if end := self._dead_ends.get(declared.name):
            tracing.graph.origin = end.origin
            self._shapes = self._shapes or self._output_shapes(tracing.input.shape)
            return tracing.opaque(end.reason, self._shapes[name], end.inputs)
        tracing.graph.origin = self._origins.get(declared.name, tracing.graph.origin)
        output, dtype = self.values[declared.name], self._dtypes[declared.name]
        if isinstance(output, tuple):
            raise SymconvError(f"its output {declared.name!r} is a sequence; pick a tensor with output=.")
        if isinstance(output, TypedConstant):
            return tracing.opaque("gives an output that does not depend on the input", output.shape)
        if declared.type.tensor_type.elem_type not in (_UNDECLARED, helper.np_dtype_to_tensor_dtype(dtype)):
            return tracing.opaque(f"gives {dtype} where the file declares another type", output.shape)
        return output

    def _follow(self, nodes: Sequence[onnx.NodeProto], names: Sequence[str]) -> None:
        for node, name in zip(nodes, names, strict=True):
            if self._dead_ends and (ends := [*filter(None, map(self._dead_ends.get, reads(node)))]):
                self._dead_ends.update(dict.fromkeys(node.output, ends[0]))
                continue
            self._tracing.graph.origin = origin = Origin(name, node.op_type)
            self._origins.update(dict.fromkeys(node.output[:], origin))
            try:
                self._take(node)
            except _ShapeUnknown as stop:
                if self._tracing.is_open:
                    raise current_run().unfollowed(str(stop.reason)) from None
                end = _DeadEnd(origin, stop.reason, self._traced_inputs(node))
                self._dead_ends.update(dict.fromkeys(node.output, end))
            except T.Misfit as error:
                signature, shape = self._program.signature, self._tracing.input.shape
                exported = signature.exported_shape(shape)
                way_out = (
                    "Use another shape."
                    if exported == shape
                    else f"It was exported for {signature.argument(exported)}."
                )
                raise SymconvError(f"it rejects {signature.argument(shape)} at {origin}: {error}. {way_out}") from None

    def _call(self, node: onnx.NodeProto) -> NodeCall:
        if not is_standard(node):
            raise Disputed(f"is an operator of the domain {node.domain}")
        opset, inputs = agreed_opset(node.op_type, self._program.storage.opsets), node.input[:]
        return NodeCall(node, opset, [*map(self.values.get, inputs)], [*map(self._dtypes.get, inputs)])

    def _take(self, node: onnx.NodeProto) -> None:
        outputs = node.output[:]
        try:
            call = self._call(node)
            if node.op_type == "If":
                self._branch(call)
                return
            results = self._results(call)
            self._tracing.graph.reads_weights |= call.is_steered
        except Disputed as error:
            raise _ShapeUnknown(error) from None
        except T.Unsupported as error:
            self._hide(call, error, 0)
            return
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            # A schema does not say which values a setting may have. ONNX Runtime will judge them.
            raise _ShapeUnknown(Disputed(f"has unusual inputs or settings ({error})")) from None
        for name, result in zip(outputs, results, strict=False):
            self._set(name, result, result.dtype if isinstance(result, TypedConstant) else call.dtype)
        if any(name in self._program.read for name in outputs[len(results) :]):
            self._hide(call, T.Unsupported("has a further output"), len(results))

    def _set(self, name: str, value: Value, dtype: np.dtype) -> None:
        if name:
            self.values[name], self._dtypes[name] = value, dtype

    def _results(self, call: NodeCall) -> Sequence[Value]:
        if call.node.op_type == "Constant" and len(call.node.attribute) == 1:
            kind = call.node.attribute[0].name
            if kind == "value":
                constant = self._program.storage.constant(call.attribute(kind))
                # An exporter writes the numbers in a model's code so, some as vectors of one entry.
                return [replace(constant, learned=False) if constant.shape == (1,) else constant]
            if kind in _LITERALS:
                return [TypedConstant.known(np.array(call.attribute(kind), _LITERALS[kind]))]
        return translate(call)

    def _branch(self, call: NodeCall) -> None:
        if not isinstance(call.inputs[0], TypedConstant):
            raise Disputed("branches on the input's values")
        branch = call.attribute("then_branch" if call.numbers(0, "condition").all() else "else_branch")
        self._tracing.graph.reads_weights |= call.is_steered
        inner = copy(self)  # a scope of its own, since the branch's names may hide others
        inner.values, inner._dtypes, inner._dead_ends = dict(self.values), dict(self._dtypes), {}
        for tensor in branch.initializer:
            constant = self._program.storage.constant(tensor)
            inner._set(tensor.name, constant, constant.dtype)
        inner._follow(branch.node, layer_names(branch.node, self._program.constants))
        for name, value in zip(call.node.output, branch.output, strict=True):
            if value.name in inner._dead_ends:
                self._dead_ends[name] = inner._dead_ends[value.name]
            else:
                self._set(name, inner.values[value.name], inner._dtypes[value.name])

    def _traced_inputs(self, node: onnx.NodeProto) -> list[T.Traced]:
        return [value for value in map(self.values.get, reads(node)) if isinstance(value, T.Traced)]

    def _hide(self, call: NodeCall, reason: T.Unsupported, first: int) -> None:
        """Make the outputs from number ``first`` on opaque."""
        if self._tracing.is_open:  # ONNX infers shapes in numbers only
            raise _ShapeUnknown(reason)
        inputs = self._traced_inputs(call.node)
        for name, known in list(zip(call.node.output, infer_types(call), strict=True))[first:]:
            if known is None:
                if name in self._program.read:
                    raise _ShapeUnknown(reason)
            elif 0 in known[0]:
                self._set(name, TypedConstant.known(np.empty(*known)), known[1])
            else:
                self._set(name, self._tracing.opaque(reason, known[0], inputs), known[1])
