"""Walks the nodes of a program at one input size, and builds the graph of primitives."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx

from symconv.errors import SymconvError
from symconv.frontends import tensors as T
from symconv.frontends.model import Shape
from symconv.frontends.onnx.calls import Call, Disputed
from symconv.frontends.onnx.constants import Constant
from symconv.frontends.onnx.folding import infer_types
from symconv.frontends.onnx.origins import layer_names
from symconv.frontends.onnx.program import Program, reads
from symconv.frontends.onnx.translation import translate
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
        self.values: dict[str, Any] = {}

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
        if isinstance(output, Constant):
            output = tracing.opaque("gives an output that does not depend on the input", output.shape)
        return tracing.finish(output)

    def _follow(self, nodes: Sequence[onnx.NodeProto], names: Sequence[str]) -> None:
        for node, name in zip(nodes, names, strict=True):
            self._tracing.graph.origin = origin = Origin(name, node.op_type)
            inputs = list(node.input)
            call = Call(
                node, self._program.storage.opset, [*map(self.values.get, inputs)], [*map(self._dtypes.get, inputs)]
            )
            try:
                self._take(call)
            except T.Misfit as error:
                shape = self._tracing.input.shape
                exported = self._program.exported_shape(shape)
                way_out = f"It was exported for shape={exported}." if exported != shape else "Use another shape."
                raise SymconvError(f"it rejects shape={shape} at {origin}: {error}. {way_out}") from None

    def _take(self, call: Call) -> None:
        outputs = call.node.output
        try:
            if call.node.op_type == "If" and not call.node.domain:
                self._branch(call)
                return
            results = self._results(call)
        except T.Unsupported as error:
            self._hide(call, error, 0)
            return
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            # Files are not validated first, so a node may lack what its operator needs. ONNX Runtime will say so.
            self._hide(call, Disputed(f"has unusual inputs or settings ({error})"), 0)
            return
        for name, result in zip(outputs, results, strict=False):
            self._set(name, result, result.dtype if isinstance(result, Constant) else call.dtype)
        if any(name in self._program.read for name in outputs[len(results) :]):
            self._hide(call, T.Unsupported("has a further output"), len(results))

    def _set(self, name: str, value: Any, dtype: np.dtype) -> None:
        if name:
            self.values[name], self._dtypes[name] = value, dtype

    def _results(self, call: Call) -> list[Any]:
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
        for tensor in branch.initializer:
            constant = self._program.storage.constant(tensor)
            self._set(tensor.name, constant, constant.dtype)
        self._follow(branch.node, layer_names(branch.node, self._program.constants))
        for name, value in zip(call.node.output, branch.output, strict=True):
            self._set(name, self.values[value.name], self._dtypes[value.name])

    def _hide(self, call: Call, reason: T.Unsupported, first: int) -> None:
        """Make the outputs from number ``first`` on opaque."""
        values = [self.values.get(name) for name in reads(call.node)]
        inputs = [value for value in values if isinstance(value, T.Traced)]
        if isinstance(reason, Disputed):
            raise _ShapeUnknown(reason, inputs)
        for name, known in list(zip(call.node.output, infer_types(call), strict=True))[first:]:
            if known is None:
                if name in self._program.read:
                    raise _ShapeUnknown(reason, inputs)
            elif 0 in known[0]:
                self._set(name, Constant.known(np.empty(*known)), known[1])
            else:
                self._set(name, self._tracing.opaque(reason, known[0], inputs), known[1])
