"""Writes the fixed step of a stream as an ONNX file that needs nothing but a runtime."""

import os
from collections.abc import Sequence

import numpy as np
import onnx

from symconv.errors import SymconvError
from symconv.graph.evaluation import to_tensor
from symconv.graph.nodes import Layout, Node
from symconv.graph.primitives import Attend, Pad, Scan
from symconv.rewrites.programs import GraphProgram
from symconv.rewrites.ranges import ranges_read
from symconv.rewrites.steps import NodeSlice, with_entry
from symconv.runtimes.emitting import Emitter, shape_of
from symconv.runtimes.exact import NumpyRuntime
from symconv.runtimes.kernels import Value
from symconv.runtimes.onnx import Writer, declared, integers
from symconv.runtimes.sequences import attended
from symconv.runtimes.views import PaddedView
from symconv.streams.engines import Engine
from symconv.streams.fixed_step import FixedStep, PadEdge

_NO_END_YET = 2**60


def write_step(engine: Engine, path: str | os.PathLike[str]) -> None:
    timeline, steady_from = engine.timeline, engine.planner.steady_from
    if steady_from is None:
        raise SymconvError(
            "the steps of this stream never repeat, as when attention reads the whole past, so no one step can serve "
            "a whole signal. Export a model whose reach is bounded."
        )
    count = -(-engine.shape[engine.axis] // timeline.period) * timeline.period
    model = _File(engine, FixedStep(timeline, count, steady_from)).model()
    try:
        onnx.save(model, os.path.expanduser(path), format="protobuf")
    except OSError as error:
        raise SymconvError(f"cannot write {os.fsdecode(path)}: {error.strerror}. Give another path.") from error


class _Clock:
    """Where a signal stands, in ONNX values: from the ``clock`` before a step, and the ``count`` of its new samples."""

    def __init__(self, writer: Writer, fixed: FixedStep, clock: str, count: str) -> None:
        self._writer, self._fixed, op = writer, fixed, writer.op
        period, full = integers(fixed.timeline.period), integers(fixed.count)
        self._steps, earlier = (op("Gather", clock, integers([entry])) for entry in range(2))
        room = op("Where", op("Less", earlier, op("Mul", self._steps, full)), integers(0), full)
        count = self._checked(count, op("LessOrEqual", count, room), "the chunk is too long, or follows a short one")
        received, self.ended = op("Add", earlier, count), op("Less", count, full)
        self._phase = op("Mod", received, period)
        is_long_enough = op("GreaterOrEqual", received, integers(fixed.shortest))
        accepted = op("And", is_long_enough, op("Gather", fixed.timeline.accepted, self._phase))
        is_fine = op("Or", accepted, op("Not", self.ended))
        if fixed.timeline.longest is not None:
            is_fine = op("And", is_fine, op("LessOrEqual", received, integers(fixed.timeline.longest)))
        received = self._checked(received, is_fine, "the model does not accept a signal of this length")
        self.following = op("Concat", op("Add", self._steps, integers(1)), received, axis=0)
        self._periods = op("Div", received, period)

    def _checked(self, value: str, holds: str, otherwise: str) -> str:
        """ONNX has no assertion, so this indexes out of range, in a node whose name the runtime's error quotes."""
        index = self._writer.op("Where", holds, integers(0), integers(1))
        return self._writer.node("Gather", [value, index], [otherwise], {"name": otherwise})[0]

    def side(self, node: Node) -> str:
        """Of a map of the timeline."""
        op, (table, growth) = self._writer.op, self._fixed.timeline.sides[node]
        side = op("Add", op("Gather", integers(table), self._phase), op("Mul", self._periods, integers(growth)))
        return op("Where", self.ended, side, integers(_NO_END_YET))

    def moved(self, positions: np.ndarray | int, node: Node) -> str:
        """Where ``positions`` of the first step are by now, on a map of the timeline."""
        op = self._writer.op
        return op("Add", integers(positions), op("Mul", self._steps, integers(self._fixed.advance(node))))

    def are_inside(self, positions: np.ndarray, node: Node) -> str:
        """Whether what were ``positions`` in the first step now lie within a map of the timeline."""
        op, now = self._writer.op, self.moved(positions, node)
        return op("And", op("GreaterOrEqual", now, integers(0)), op("Less", now, self.side(node)))


class _EdgeEmitter(Emitter):
    """Writes the boundary rule in place of each window that stands for an edge, and masks the keys of attention."""

    def __init__(self, writer: Writer, fixed: FixedStep, clock: _Clock) -> None:
        super().__init__(writer, fixed.step.program)
        self._op, self._fixed, self._clock = writer.op, fixed, clock

    def emitted(self, node: Node) -> Value | PaddedView:
        piece = self._fixed.step.sources.get(node)
        if piece is not None and piece.node in self._fixed.edges:
            return self._with_rule(self._fixed.edges[piece.node], self._fixed.at_first(piece), node.inputs[0])
        if piece is not None and isinstance(node.op, Attend) and node.op.band(self._fixed.timeline.axis):
            return attended(
                self.kernels, node, node.op, list(map(self.value, node.inputs)), self._present(node.op, piece)
            )
        return super().emitted(node)

    def _present(self, op: Attend, queries: NodeSlice) -> str:
        """For each token of the keys, whether it is valid."""
        axis, source = self._fixed.timeline.axis, queries.node.inputs[1]
        positions = self._fixed.at_first(NodeSlice(source, ranges_read(queries.node, axis, queries.positions)[1]))
        runs = [positions if k == axis else range(source.sides[k]) for k in op.axes] + [range(op.slots(source.space))]
        of_tokens = np.meshgrid(*runs, indexing="ij")[op.axes.index(axis)].ravel()
        return self._op("Where", self._clock.are_inside(of_tokens, self._fixed.originals[source]), 1, 0)

    def _with_rule(self, edge: PadEdge, positions: range, buffer: Node) -> str:
        op, axis, pad, (source,) = self._op, self._fixed.timeline.axis, edge.pad.op, edge.pad.inputs
        assert isinstance(pad, Pad)
        first, side, zero = np.array(positions) - pad.before[axis], self._clock.side(source), integers(0)
        if pad.mode == "constant":
            inside = self._clock.are_inside(first.reshape(-1, *[1] * (len(buffer.sides) - axis - 1)), source)
            return op("Where", inside, self.value(buffer), pad.fill)
        reads, last = self._clock.moved(first, source), op("Sub", side, integers(1))
        if pad.mode == "reflect":
            reads = op("Sub", last, op("Abs", op("Sub", last, op("Abs", reads))))
        else:
            reads = op("Where", op("Less", reads, zero), zero, op("Where", op("Less", reads, side), reads, last))
        places = op("Sub", reads, self._clock.moved(first[0] - edge.back, source))
        # Those of positions that are not valid may lie anywhere.
        return op("Gather", self.value(buffer), op("Mod", places, integers(buffer.sides[axis])), axis=axis + 2)


class _File:
    """The ONNX model of a fixed step, with the user's own layouts around it."""

    def __init__(self, engine: Engine, fixed: FixedStep) -> None:
        self._engine, self._fixed, self._timeline, self._writer = engine, fixed, fixed.timeline, Writer({})
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def model(self) -> onnx.ModelProto:
        fixed, step, op = self._fixed, self._fixed.step, self._writer.op
        chunk, count = self._chunk()
        clock = _Clock(self._writer, fixed, self._input("state_clock", (2,), np.int64), count)
        states = {node: f"state_{number}" for number, node in enumerate(step.held)}
        shapes = dict(zip(step.held, map(shape_of, step.program.inputs), strict=False))
        held = {node: self._input(name, shapes[node]) for node, name in states.items()}
        for carry, (scan, position) in fixed.scans().items():
            has_begun = op("Greater", clock.moved(position, scan), integers(0))
            held[carry] = op("Where", has_begun, held[carry], _first_carry(scan))
        reads = [chunk if read.node is self._timeline.input else self._coordinates(read, clock) for read in step.reads]
        results = _EdgeEmitter(self._writer, fixed, clock).outputs([*held.values(), *reads])
        finished = clock.ended
        written = {
            fixed.originals[piece.node]: (piece, y)
            for piece, y in zip(step.writes, results[len(step.kept) :], strict=True)
        }
        for name, node in self._timeline.outputs.items():
            finished = op("And", finished, self._valid_part(name, *written[node], clock))
        self._output("finished", op("Squeeze", finished), (), np.bool_)
        self._output("next_state_clock", clock.following, (2,), np.int64)
        kept = dict(zip(step.kept, results, strict=False))
        for node, name in states.items():
            self._output(f"next_{name}", kept[node], shapes[node])
        facts = {"chunk": fixed.count, "axis": self._engine.axis, "shortest": fixed.shortest}
        return self._writer.model(self._inputs, self._outputs, {key: str(value) for key, value in facts.items()})

    def _input(self, name: str, shape: Sequence[int | str], dtype: type = np.float32) -> str:
        self._inputs.append(declared(name, shape, dtype))
        return name

    def _output(self, name: str, value: str, shape: Sequence[int | str], dtype: type = np.float32) -> None:
        self._writer.node("Identity", [value], [name])
        self._outputs.append(declared(name, shape, dtype))

    def _chunk(self) -> tuple[str, str]:
        """The input as a tensor, filled up with zeros to a whole chunk, and how many samples it had."""
        writer, timeline, packing = self._writer, self._timeline, self._engine.model.packing
        axis, sides = timeline.axis, timeline.input.sides
        one_pixel = timeline.input_layout.resized((1,) * len(sides))
        numbers = np.arange(timeline.input.channels).reshape(one_pixel)
        tensors, order = [], []
        for name, own in ({"": numbers} if packing is None else packing.unpack(numbers)).items():
            layout = Layout(own.shape, timeline.input_layout.axes if packing is None else packing.axes[name])
            x = self._input(_named("chunk", name), layout.resized(with_entry(sides, axis, "samples")))
            x = writer.transpose(x, _channels_first(layout))
            time = own.ndim - len(sides) + axis
            count = writer.op("Shape", x, start=time, end=time + 1)
            missing = writer.op("Sub", integers(self._fixed.count), count)
            x = writer.op("Pad", x, writer.op("Mul", missing, integers(np.arange(2 * own.ndim) == own.ndim + time)))
            tensors.append(writer.reshape(x, (1, own.size, *with_entry(sides, axis, self._fixed.count))))
            order += to_tensor(own, layout).ravel().tolist()
        x = writer.concatenate(tensors, 1)
        return x if order == sorted(order) else writer.take(x, np.argsort(order), 1), count

    def _coordinates(self, piece: NodeSlice, clock: _Clock) -> str:
        shape = (1, 1, *with_entry(piece.node.sides, self._timeline.axis, -1))
        positions = clock.moved(np.reshape(self._fixed.at_first(piece), shape), self._fixed.originals[piece.node])
        return self._writer.op("CastLike", positions, 0)

    def _valid_part(self, name: str, piece: NodeSlice, y: str, clock: _Clock) -> str:
        """Add an output, cut down to the positions that exist. Returns whether none of those is still to come."""
        op, node, axis = self._writer.op, self._timeline.outputs[name], self._timeline.axis
        layout, positions = self._timeline.layouts[name], self._fixed.at_first(piece)
        shape, order = layout.resized(with_entry(node.sides, axis, len(positions))), _channels_first(layout)
        y = self._writer.transpose(self._writer.reshape(y, tuple(shape[k] for k in order)), np.argsort(order).tolist())
        start = clock.moved(positions.start, node)
        ends = (op("Sub", end, start) for end in (integers(0), clock.side(node)))
        first, stop = (op("Where", op("Less", end, integers(0)), integers(0), end) for end in ends)
        y = op("Slice", y, first, stop, integers([layout.axes[axis]]))
        dtype = self._engine.dtypes.get(name, np.dtype(np.float32))
        dtype = np.dtype(np.float32) if dtype.kind == "f" else dtype
        y = op("CastLike", y, np.zeros((), dtype))
        label = _named("output", name)
        self._output(label, y, layout.resized(with_entry(node.sides, axis, f"{label}_length")), dtype.type)
        return op("LessOrEqual", stop, integers(len(positions)))


def _first_carry(scan: Node) -> np.ndarray | float:
    assert isinstance(scan.op, Scan)
    if not scan.inputs[1:]:
        return scan.op.cell.start
    return NumpyRuntime(np.dtype(np.float32)).compile(GraphProgram((), scan.inputs[1:]))([])[0]


def _named(role: str, name: str) -> str:
    return f"{role}.{name}" if name else role


def _channels_first(layout: Layout) -> list[int]:
    return [*(axis for axis in range(len(layout.shape)) if axis not in layout.spatial), *layout.spatial]
