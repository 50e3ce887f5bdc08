"""ONNX Runtime as a runtime. Compiling costs as much as loading the model, and a run has the least overhead."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from symconv.graph.functions import FUNCTIONS, Call, Cell, Function, MissingForm, Recurrent, Running
from symconv.graph.weights import Weights
from symconv.rewrites.programs import GraphProgram
from symconv.runtimes.base import Compiled, Runtime
from symconv.runtimes.emitting import Emitter, shape_of
from symconv.runtimes.kernels import Kernels, Shape, Sliding

#: The name of a value, a constant, or ``None`` for an operand that is left out.
Operand = str | np.ndarray | float | Fraction | None

_OPSET, _IR_VERSION = 18, 8
_FATAL_ONLY = 4
#: For each kind of cell, ONNX's operator, and PyTorch's gates in the order that it takes them.
_RECURRENT = {
    "lstm": ("LSTM", [0, 3, 1, 2]),
    "gru": ("GRU", [1, 0, 2]),
    "rnn_tanh": ("RNN", [0]),
    "rnn_relu": ("RNN", [0]),
}


@dataclass(frozen=True, eq=False)
class OnnxRuntime(Runtime):
    """Computes in float32 on ``threads`` of the CPU; 0 is one for each core. Each program copies its weights."""

    threads: int = 0
    weights: dict[Hashable, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def __reduce__(self) -> tuple[object, ...]:
        return OnnxRuntime, (self.threads,)

    def compile(self, program: GraphProgram) -> Compiled:
        if not program.outputs:
            return lambda inputs: []
        writer = Writer(self.weights)
        inputs = {f"input_{number}": shape_of(node) for number, node in enumerate(program.inputs)}
        outputs = [writer.op("Identity", y) for y in Emitter(writer, program).outputs(list(inputs))]
        model = writer.model(
            [declared(name, shape) for name, shape in inputs.items()], [declared(name, None) for name in outputs]
        )
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = _FATAL_ONLY, self.threads
        options.enable_cpu_mem_arena = False  # which would keep the peak of every program that was ever run
        # The order in which nodes were written. Its own cuts the state out last, and holds on to every map until then.
        options.execution_order = onnxruntime.ExecutionOrder.PRIORITY_BASED
        options.add_session_config_entry("session.force_spinning_stop", "1")
        session = onnxruntime.InferenceSession(
            model.SerializeToString(),
            options,
            ["CPUExecutionProvider"],
            disabled_optimizers=["Pad_Fusion"],  # which loses an input that is also an output
        )
        return lambda arrays: session.run(outputs, dict(zip(inputs, arrays, strict=True)))

    def from_numpy(self, tensor: np.ndarray) -> np.ndarray:
        return np.array(tensor[None], np.float32, order="C")

    def to_numpy(self, array: np.ndarray) -> np.ndarray:
        return array[0]


def declared(name: str, shape: Sequence[int | str] | None, dtype: type = np.float32) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def integers(values: object) -> np.ndarray:
    return np.array(values, np.int64)


class Writer(Kernels):
    """Collects the nodes of an ONNX graph. A value is its name there. ``weights`` holds those that were loaded."""

    def __init__(self, weights: dict[Hashable, np.ndarray]) -> None:
        self._weights, self._nodes = weights, list[onnx.NodeProto]()
        self._initializers: dict[Hashable, onnx.TensorProto] = {}
        self._images: dict[str, str] = {}  # for some signals, the image of one row that they are squeezed from

    def model(
        self,
        inputs: Sequence[onnx.ValueInfoProto],
        outputs: Sequence[onnx.ValueInfoProto],
        metadata: Mapping[str, str] | None = None,
    ) -> onnx.ModelProto:
        read = {*(name for node in self._nodes for name in node.input), *(output.name for output in outputs)}
        nodes = [node for node in self._nodes if node.output[0] in read or node.output[0] not in self._images]
        graph = helper.make_graph(nodes, "step", inputs, outputs, list(self._initializers.values()))
        opsets = [helper.make_opsetid("", _OPSET)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="symconv")
        helper.set_model_props(model, dict(metadata or {}))
        return model

    def op(self, op_type: str, /, *operands: Operand, **attributes: object) -> str:
        """An :class:`~symconv.graph.functions.OnnxOp`."""
        return self.node(op_type, operands, [f"value_{len(self._nodes)}"], attributes)[0]

    def node(
        self,
        op_type: str,
        operands: Sequence[Operand],
        outputs: Sequence[str],
        attributes: Mapping[str, object] | None = None,
    ) -> Sequence[str]:
        names = [self._named(operand) for operand in operands]
        self._nodes.append(helper.make_node(op_type, names, outputs, **(attributes or {})))
        return outputs

    def _named(self, operand: Operand) -> str:
        if operand is None or isinstance(operand, str):
            return operand or ""
        array = operand if isinstance(operand, np.ndarray) else np.array(operand, np.float32)
        return self._initializer((array.dtype, array.shape, array.tobytes()), array)

    def _initializer(self, key: Hashable, array: np.ndarray) -> str:
        if key not in self._initializers:
            self._initializers[key] = numpy_helper.from_array(array, f"constant_{len(self._initializers)}")
        return self._initializers[key].name

    def constant(self, load: Callable[[], np.ndarray], key: Hashable = None) -> str:
        if key is None:
            return self._named(np.asarray(load(), np.float32))
        if key not in self._weights:
            self._weights[key] = np.asarray(load(), np.float32)
        return self._initializer(key, self._weights[key])

    def function(self, function: Function, *operands: str) -> str:
        if isinstance(function, Call) and all(x in self._images for x in operands):
            # With no Squeeze between them, ONNX Runtime fuses an activation into the convolution before it.
            return self._signal(function.onnx(self.op, *map(self._image, operands)))
        return function.onnx(self.op, *operands)

    def _image(self, signal: str) -> str:
        return self._images.get(signal) or self.op("Unsqueeze", signal, integers([2]))

    def _signal(self, image: str) -> str:
        self._images[signal := self.op("Squeeze", image, integers([2]))] = image
        return signal

    def detached(self, x: str) -> str:
        return x

    def reshape(self, x: str, shape: Shape) -> str:
        return self.op("Reshape", x, integers(shape))

    def transpose(self, x: str, order: Sequence[int]) -> str:
        return self.op("Transpose", x, perm=list(order))

    def broadcast(self, x: str, shape: Shape) -> str:
        return self.op("Expand", x, integers(shape))

    def slice(self, x: str, positions: Sequence[range], first_axis: int = 2) -> str:
        rows = [(run.start, run.stop, axis, run.step) for axis, run in enumerate(positions, first_axis)]
        return self.op("Slice", x, *integers(rows).T)

    def take(self, x: str, indices: np.ndarray, axis: int) -> str:
        return self.op("Gather", x, integers(indices), axis=axis)

    def concatenate(self, pieces: Sequence[str], axis: int) -> str:
        return self.op("Concat", *pieces, axis=axis)

    def pad(self, x: str, before: Shape, after: Shape, mode: str = "constant", fill: float = 0) -> str:
        # Never with Pad's operand "axes", which ONNX Runtime overlooks when it moves a transpose through the node.
        amounts = integers([0, 0, *before, 0, 0, *after])
        return self.op("Pad", x, amounts, fill, mode="edge" if mode == "replicate" else mode)

    def enlarge(self, x: str, factor: Shape) -> str:
        return self.op("Resize", x, None, np.array([1, 1, *factor], np.float32), mode="nearest")

    def reduce(self, x: str, axes: Sequence[int], op: str) -> str:
        return self.op(f"Reduce{op.title()}", x, integers(axes))

    def convolve(self, x: str, kernel: str, bias: str | None, sliding: Sliding, groups: int) -> str:
        if len(sliding.size) == 1:  # ONNX Runtime's fastest kernels take images only
            image = Sliding(*((first, *own) for first, own in zip((1, 1, 1, 0, 0), sliding, strict=True)))
            return self._signal(self.convolve(self._image(x), self._image(kernel), bias, image, groups))
        return self.op("Conv", x, kernel, *filter(None, [bias]), group=groups, **_attributes(sliding))

    def convolve_transposed(self, x: str, kernel: str, bias: str | None, sliding: Sliding, groups: int) -> str:
        return self.op("ConvTranspose", x, kernel, *filter(None, [bias]), group=groups, **_attributes(sliding))

    def pool(self, x: str, sliding: Sliding, op: str) -> str:
        if op == "max":
            return self.op("MaxPool", x, **_attributes(sliding))
        return self.op("AveragePool", x, kernel_shape=sliding.size, strides=sliding.stride)

    def scan(self, cell: Cell, x: str, shape: Shape, carry: str | None, weights: Sequence[Weights]) -> tuple[str, str]:
        if isinstance(cell, Running):
            totals = self._running(cell, x, shape[0])
            totals = totals if carry is None else FUNCTIONS[cell.step].onnx(self.op, totals, carry)
            return totals, self.op("Gather", totals, integers(-1))
        if not isinstance(cell, Recurrent) or cell.projection:
            raise MissingForm.of("an LSTM with a projection", "ONNX")
        return self._recurrent(cell, x, shape[1], carry, weights)

    def _running(self, cell: Running, x: str, steps: int) -> str:
        """ONNX accumulates only sums. For the others, each round doubles how far back every entry has looked."""
        if cell.op == "sum":
            return self.op("CumSum", x, integers(0))
        for power in range((steps - 1).bit_length()):
            earlier = self.op("Pad", x, integers([2**power, 0, 0, 0, 0, 0]), cell.start)
            x = FUNCTIONS[cell.step].onnx(self.op, x, self.slice(earlier, [range(steps)], 0))
        return x

    def _recurrent(
        self, cell: Recurrent, x: str, batch: int, carry: str | None, weights: Sequence[Weights]
    ) -> tuple[str, str]:
        (op_type, gates), size = _RECURRENT[cell.kind], cell.hidden

        def in_order(*parts: Weights, shape: Shape) -> str:
            def load() -> np.ndarray:
                return np.stack([own.array({}).reshape(len(gates), -1)[gates] for own in parts]).reshape(shape)

            return self.constant(load, (parts, op_type))

        matrices = [in_order(own, shape=(1, len(gates) * size, -1)) for own in weights[:2]]
        parts = [range(start, start + size) for start in range(0, cell.carry, size)]
        first = [] if carry is None else [self.slice(self.reshape(carry, (1, batch, -1)), [run]) for run in parts]
        attributes: dict[str, object] = {"hidden_size": size}
        attributes |= {"linear_before_reset": int(not cell.resets_first)} if cell.kind == "gru" else {}
        attributes |= {"activations": ["Relu"]} if cell.kind == "rnn_relu" else {}
        operands = [x, *matrices, in_order(*weights[2:], shape=(1, -1)), None, *first]
        names = [f"value_{len(self._nodes)}_{number}" for number in range(1 + len(parts))]
        y, *last = self.node(op_type, operands, names, attributes)
        return self.reshape(y, (-1, batch, size)), self.reshape(self.concatenate(last, 2), (batch, -1))


def _attributes(sliding: Sliding) -> dict[str, Shape]:
    size, stride, dilation, before, after = sliding
    return {"kernel_shape": size, "strides": stride, "dilations": dilation, "pads": (*before, *after)}
