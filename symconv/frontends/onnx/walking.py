"""Walks the nodes of a program at one input size, and builds the graph of primitives."""

from collections.abc import Callable, Sequence

import numpy as np
import onnx
from onnx import helper

from symconv.errors import SymconvError
from symconv.frontends import tensors as T
from symconv.frontends.model import Shape
from symconv.frontends.onnx.calls import Call, Disputed, Value
from symconv.frontends.onnx.constants import Constant
from symconv.frontends.onnx.folding import infer_types
from symconv.frontends.onnx.nodes import is_standard, reads
from symconv.frontends.onnx.origins import layer_names
from symconv.frontends.onnx.program import Program
from symconv.frontends.onnx.translation import translate
from symconv.frontends.onnx.validity import agreed_opset
from symconv.graph.nodes import Graph, Origin

_LITERALS = {"value_float": np.float32, "value_floats": np.float32, "value_int": np.int64, "value_ints": np.int64}


class _ShapeUnknown(Exception):
    """Nothing tells the shape of a node's result, so the walk cannot go on."""

    def __init__(self, reason: T.Unsupported, inputs: list[T.Traced]) -> None:
        self.reason, self.inputs = reason, inputs


class Walk:
    """One pass over a program. Afterwards, ``values`` holds what each name stood for.

    ``output_shape`` is asked only if the pass cannot reach the end.
    """

    def __init__(self, program: Program, output_shape: Callable[[], Shape]) -> None:
        self._program, self._output_shape = program, output_shape
        self.values: dict[str, Value] = {}

    def __call__(self, tracing: T.Tracing) -> Graph:
        program, self._tracing = self._program, tracing
        self.values = {**program.constants, program.input.name: tracing.input}
        self._dtypes = {name: constant.dtype for name, constant in program.constants.items()}
        self._dtypes[program.input.name] = program.dtype
        try:
            self._follow(program.nodes, program.layer_names)
        except _ShapeUnknown as stop:
            return tracing.finish(tracing.opaque(stop.reason, self._output_shape(), stop.inputs))
        output = self.values[program.output]
        if isinstance(output, tuple):
            raise SymconvError("its output is a sequence, not one tensor; pick another with output=.")
        if program.declared_output_type not in (
            0,
            helper.np_dtype_to_tensor_dtype(dtype := self._dtypes[program.output]),
        ):
            reason = f"gives {dtype} where the file declares another type"
            output = tracing.opaque(reason, output.shape)
        elif isinstance(output, Constant):
            output = tracing.opaque("gives an output that does not depend on the input", output.shape)
        return tracing.finish(output)

    def _follow(self, nodes: Sequence[onnx.NodeProto], names: Sequence[str]) -> None:
        for node, name in zip(nodes, names, strict=True):
            self._tracing.graph.origin = origin = Origin(name, node.op_type)
            try:
                self._take(node)
            except T.Misfit as error:
                shape = self._tracing.input.shape
                exported = self._program.exported_shape(shape)
                way_out = f"It was exported for shape={exported}." if exported != shape else "Use another shape."
                raise SymconvError(f"it rejects shape={shape} at {origin}: {error}. {way_out}") from None

    def _call(self, node: onnx.NodeProto) -> Call:
        if not is_standard(node):
            raise Disputed(f"is an operator of the domain {node.domain}")
        opset, inputs = agreed_opset(node.op_type, self._program.storage.opsets), list(node.input)
        return Call(node, opset, [*map(self.values.get, inputs)], [*map(self._dtypes.get, inputs)])

    def _take(self, node: onnx.NodeProto) -> None:
        outputs = node.output
        try:
            call = self._call(node)
            if node.op_type == "If":
                self._branch(call)
                return
            results = self._results(call)
        except Disputed as error:
            raise _ShapeUnknown(error, self._traced_inputs(node)) from None
        except T.Unsupported as error:
            self._hide(call, error, 0)
            return
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            # A schema does not say which values a setting may have. ONNX Runtime will judge them.
            reason = Disputed(f"has unusual inputs or settings ({error})")
            raise _ShapeUnknown(reason, self._traced_inputs(node)) from None
        for name, result in zip(outputs, results, strict=False):
            self._set(name, result, result.dtype if isinstance(result, Constant) else call.dtype)
        if any(name in self._program.read for name in outputs[len(results) :]):
            self._hide(call, T.Unsupported("has a further output"), len(results))

    def _set(self, name: str, value: Value, dtype: np.dtype) -> None:
        if name:
            self.values[name], self._dtypes[name] = value, dtype

    def _results(self, call: Call) -> Sequence[Value]:
        if call.node.op_type == "Constant" and len(call.node.attribute) == 1:
            kind = call.node.attribute[0].name
            if kind == "value":
                return [self._program.storage.constant(call.attribute(kind))]
            if kind in _LITERALS:
                return [Constant.known(np.array(call.attribute(kind), _LITERALS[kind]))]
        return translate(call)

    def _branch(self, call: Call) -> None:
        if not isinstance(call.inputs[0], Constant):
            raise Disputed("branches on the input's values")
        branch = call.attribute("then_branch" if call.inputs[0].load().all() else "else_branch")
        outer = self.values, self._dtypes
        self.values, self._dtypes = dict(self.values), dict(self._dtypes)  # the branch's names may hide others
        for tensor in branch.initializer:
            constant = self._program.storage.constant(tensor)
            self._set(tensor.name, constant, constant.dtype)
        self._follow(branch.node, layer_names(branch.node, self._program.constants))
        results = [(self.values[value.name], self._dtypes[value.name]) for value in branch.output]
        self.values, self._dtypes = outer
        for name, result in zip(call.node.output, results, strict=True):
            self._set(name, *result)

    def _traced_inputs(self, node: onnx.NodeProto) -> list[T.Traced]:
        return [value for value in map(self.values.get, reads(node)) if isinstance(value, T.Traced)]

    def _hide(self, call: Call, reason: T.Unsupported, first: int) -> None:
        """Make the outputs from number ``first`` on opaque."""
        inputs = self._traced_inputs(call.node)
        for name, known in list(zip(call.node.output, infer_types(call), strict=True))[first:]:
            if known is None:
                if name in self._program.read:
                    raise _ShapeUnknown(reason, inputs)
            elif 0 in known[0]:
                self._set(name, Constant.known(np.empty(*known)), known[1])
            else:
                self._set(name, self._tracing.opaque(reason, known[0], inputs), known[1])
