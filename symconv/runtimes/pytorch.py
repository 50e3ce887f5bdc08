"""PyTorch as a runtime. A compiled program is a list of calls, so compiling costs next to nothing."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import itemgetter, le
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional as F

from symconv.graph.functions import Call, Cell, Function, Recurrent, Slot
from symconv.graph.weights import Weights
from symconv.rewrites.programs import GraphProgram
from symconv.rewrites.steps import with_entry
from symconv.runtimes.base import Compiled, Runtime
from symconv.runtimes.cpu_convolutions import by_phases, with_channels_last
from symconv.runtimes.emitting import Emitter
from symconv.runtimes.kernels import Kernels, Shape, Sliding

_HAS_ONEDNN = torch.backends.mkldnn.is_available()
_VALUES_FOR_THREADS = 2**16  # PyTorch copies fewer on one thread anyway
#: The commonest functions, in forms that write over their first operand.
_IN_PLACE: dict[str, Callable[..., torch.Tensor]] = {
    "add": torch.Tensor.add_,
    "sub": torch.Tensor.sub_,
    "mul": torch.Tensor.mul_,
    "square": torch.Tensor.square_,
    "relu": torch.Tensor.relu_,
}


@dataclass(frozen=True, eq=False)
class TorchRuntime(Runtime):
    """Computes in ``dtype`` on ``device``. It holds one copy of the weights, which all its programs share."""

    dtype: np.dtype
    device: str = "cpu"
    weights: dict[Hashable, torch.Tensor] = field(default_factory=dict, init=False, repr=False)

    def __reduce__(self) -> tuple[object, ...]:
        return TorchRuntime, (self.dtype, self.device)

    def compile(self, program: GraphProgram) -> Compiled:
        tape = _Tape(self, len(program.inputs))
        return tape.finished(Emitter(tape, program).outputs(range(len(program.inputs))))

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        if self._puts_channels_last(array.ndim):
            last = np.require(np.moveaxis(array, 1, -1), self.dtype, ["C", "A", "W"])
            # Flat, since an axis of one position may have a negative stride. As a view it is copied if it is ever
            # returned, so it may share the array's memory.
            return torch.from_numpy(last.ravel()).view(last.shape).movedim(-1, 1)
        return torch.from_numpy(np.array(array, self.dtype, order="C")).to(self.device)

    def _puts_channels_last(self, ndim: int) -> bool:
        """On a CPU, oneDNN's convolutions are fastest with the channels last in memory."""
        return ndim in (4, 5) and (self.device, self.dtype) == ("cpu", np.float32) and _HAS_ONEDNN

    def convolved(
        self, x: torch.Tensor, kernel: torch.Tensor, bias: torch.Tensor | None, *, sliding: Sliding, groups: int
    ) -> torch.Tensor:
        """``sliding`` has the same padding at both ends."""
        _, stride, dilation, padding, _ = sliding
        if self._puts_channels_last(x.ndim):
            x = with_channels_last(x)
            # PyTorch judges a volume without its last axis, and gives a thin slab to a kernel five times slower.
            if x.ndim == 5:
                return torch.mkldnn_convolution(x, kernel, bias, padding, stride, dilation, groups)
        return torch.convolution(x, kernel, bias, stride, padding, dilation, False, [0] * len(stride), groups)

    def scattered(
        self, x: torch.Tensor, kernel: torch.Tensor, bias: torch.Tensor | None, *, sliding: Sliding, groups: int
    ) -> torch.Tensor:
        """A transposed convolution."""
        if self._puts_channels_last(x.ndim):
            x = with_channels_last(x)
            if groups == 1 and (y := by_phases(x, kernel, bias, sliding)) is not None:
                return y
        both, before, after = _split_ends(sliding)
        y = torch.convolution(x, kernel, bias, sliding.stride, both, sliding.dilation, True, [0] * len(both), groups)
        crops = (slice(start, -stop or None) for start, stop in zip(before, after, strict=True))
        return y[..., *crops] if any((*before, *after)) else y

    def from_numpy(self, tensor: np.ndarray) -> torch.Tensor:
        return self.tensor(tensor[None])

    def to_numpy(self, array: torch.Tensor) -> np.ndarray:
        return array[0].cpu().numpy()

    def copy(self, source: np.ndarray, target: np.ndarray) -> None:
        """On all of PyTorch's threads."""
        torch.from_numpy(target).copy_(torch.from_numpy(source))


class _Entry(NamedTuple):
    """Puts ``function`` of the arrays in the slots ``operands`` into the slot ``result``.

    ``in_place`` does the same by writing over the first operand.
    """

    function: Callable[..., torch.Tensor]
    operands: tuple[int, ...]
    result: int
    in_place: Callable[..., torch.Tensor] | None = None


class _Tape(Kernels):
    """Records calls. A value is the number of the slot that will hold it."""

    def __init__(self, runtime: TorchRuntime, inputs: int) -> None:
        self._runtime, self._calls = runtime, list[_Entry]()
        self._slots: list[torch.Tensor | None] = [None] * inputs
        self._fresh: set[int] = set()  # the slots whose arrays have memory of their own

    def finished(self, outputs: Sequence[int]) -> Compiled:
        last_reader = {slot: call for call in self._calls for slot in call.operands}
        readers, kept = Counter([*outputs, *(slot for call in self._calls for slot in call.operands)]), set(outputs)
        calls = []
        for call in self._calls:
            function, operands, result, in_place = call
            if in_place is not None and operands[0] in self._fresh and readers[operands[0]] == 1:
                function = partial(_in_place_if_it_fits, in_place, function)
            spent = [slot for slot in operands if last_reader[slot] is call and slot not in kept]
            calls.append((function, operands, result, spent))

        @torch.no_grad()
        def run(inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
            slots: list[Any] = [*inputs, *self._slots[len(inputs) :]]
            with torch.autocast(torch.device(self._runtime.device).type, enabled=False):
                for function, operands, result, spent in calls:
                    slots[result] = function(*[slots[slot] for slot in operands])
                    for slot in spent:
                        slots[slot] = None
            return [slots[slot] for slot in outputs]

        return run

    def _slot(self, tensor: torch.Tensor | None = None) -> int:
        self._slots.append(tensor)
        return len(self._slots) - 1

    def _call(self, function: Callable[..., torch.Tensor], *operands: int | None) -> int:
        slots = tuple(self._slot() if slot is None else slot for slot in operands)
        self._calls.append(_Entry(function, slots, self._slot()))
        return self._calls[-1].result

    def constant(self, load: Callable[[], np.ndarray], key: Hashable = None) -> int:
        weights = {} if key is None else self._runtime.weights
        if key not in weights:
            weights[key] = self._runtime.tensor(load())
        return self._slot(weights[key])

    def function(self, function: Function, *operands: int) -> int:
        result = self._call(partial(function.torch, torch), *operands)
        if isinstance(function, Call) and function.definition.name in _IN_PLACE:
            self._fresh.add(result)
            if function.operands[0] is Slot.INPUT and len(function.operands) == len(operands):
                self._calls[-1] = self._calls[-1]._replace(in_place=_IN_PLACE[function.definition.name])
        return result

    def detached(self, x: int) -> int:
        is_constant = self._slots[x] is not None
        return self._call(lambda x: x.clone() if is_constant or x._base is not None else x, x)

    def reshape(self, x: int, shape: Shape) -> int:
        return self._call(lambda x: x.reshape(shape), x)

    def transpose(self, x: int, order: Sequence[int]) -> int:
        return self._call(lambda x: x.permute(order), x)

    def broadcast(self, x: int, shape: Shape) -> int:
        return self._call(lambda x: x.expand(shape), x)

    def slice(self, x: int, positions: Sequence[range], first_axis: int = 2) -> int:
        index = (*[slice(None)] * first_axis, *(slice(run.start, run.stop, run.step) for run in positions))
        return self._call(lambda x: x[index], x)

    def take(self, x: int, indices: np.ndarray, axis: int) -> int:
        return self._call(partial(_taken, axis, torch.tensor(indices.astype(np.int64), device=self._runtime.device)), x)

    def concatenate(self, pieces: Sequence[int], axis: int) -> int:
        return self._call(partial(_concatenated, axis), *pieces)

    def pad(self, x: int, before: Shape, after: Shape, mode: str = "constant", fill: float = 0) -> int:
        amounts = [amount for ends in zip(before[::-1], after[::-1], strict=True) for amount in ends]
        return self._call(lambda x: F.pad(x, amounts, mode, float(fill)), x)

    def enlarge(self, x: int, factor: Shape) -> int:
        def enlarged(x: torch.Tensor) -> torch.Tensor:
            return F.interpolate(
                x, [side * n for side, n in zip(x.shape[2:], factor, strict=True)], mode="nearest-exact"
            )

        return self._call(enlarged, x)

    def reduce(self, x: int, axes: Sequence[int], op: str) -> int:
        function = {"sum": torch.sum, "mean": torch.mean, "max": torch.amax, "min": torch.amin}[op]
        return self._call(lambda x: function(x, axes, keepdim=True), x)

    def convolve(self, x: int, kernel: int, bias: int | None, sliding: Sliding, groups: int) -> int:
        both, before, after = _split_ends(sliding)
        if any((*before, *after)):
            x = self.pad(x, before, after)
        even = sliding._replace(before=both, after=both)
        self._fresh.add(y := self._call(partial(self._runtime.convolved, sliding=even, groups=groups), x, kernel, bias))
        return y

    def convolve_transposed(self, x: int, kernel: int, bias: int | None, sliding: Sliding, groups: int) -> int:
        return self._call(partial(self._runtime.scattered, sliding=sliding, groups=groups), x, kernel, bias)

    def pool(self, x: int, sliding: Sliding, op: str) -> int:
        size, stride, dilation, *_ = sliding
        if op == "max":
            return self._call(lambda x: getattr(F, f"max_pool{len(size)}d")(x, size, stride, 0, dilation), x)
        return self._call(lambda x: getattr(F, f"avg_pool{len(size)}d")(x, size, stride), x)

    def scan(self, cell: Cell, x: int, shape: Shape, carry: int | None, weights: Sequence[Weights]) -> tuple[int, int]:
        def numbers(own: Weights, shape: Shape) -> int:
            return self.constant(lambda: own.array({}).reshape(shape), (own, "scan"))

        tensors = map(numbers, weights, cell.weight_shapes) if isinstance(cell, Recurrent) else ()
        both = self._call(partial(cell.torch, torch), x, carry, *tensors)
        return self._call(itemgetter(0), both), self._call(itemgetter(1), both)


def _concatenated(axis: int, *pieces: torch.Tensor) -> torch.Tensor:
    """``torch.cat`` copies an image with its channels last on one thread, and ``copy_`` on all of them."""
    largest = max(pieces, key=torch.numel)
    if largest.numel() < _VALUES_FOR_THREADS or largest.is_contiguous():
        return torch.cat(pieces, axis)
    lengths = [piece.shape[axis] for piece in pieces]
    shape = with_entry(largest.shape, axis, sum(lengths))
    dtype = reduce(torch.promote_types, (piece.dtype for piece in pieces))
    y = torch.empty_permuted(shape, _memory_order(largest), dtype=dtype, device=largest.device)
    for part, piece in zip(y.split(lengths, axis), pieces, strict=True):
        part.copy_(piece)
    return y


def _memory_order(x: torch.Tensor) -> list[int]:
    """Its axes, from the slowest to the fastest."""
    return sorted(range(x.ndim), key=x.stride, reverse=True)


def _taken(axis: int, indices: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    """In the order of ``x`` in memory, so that all that lies behind the axis is copied in one piece."""
    order = _memory_order(x)
    stored, place = x.permute(order), order.index(axis)
    y = stored.reshape(math.prod(stored.shape[:place]), x.shape[axis], -1).index_select(1, indices)
    return y.view(*stored.shape[:place], -1, *stored.shape[place + 1 :]).movedim(tuple(range(x.ndim)), order)


def _in_place_if_it_fits(
    in_place: Callable[..., torch.Tensor], plain: Callable[..., torch.Tensor], x: torch.Tensor, *others: torch.Tensor
) -> torch.Tensor:
    fits = all(other.ndim == x.ndim and all(map(le, other.shape, x.shape)) for other in others)
    return (in_place if fits else plain)(x, *others)


def _split_ends(sliding: Sliding) -> tuple[Shape, Shape, Shape]:
    """The padding that both ends share, which is all that PyTorch's windows take, and what each has beyond that."""
    both = tuple(map(min, sliding.before, sliding.after))
    before, after = (tuple(n - m for n, m in zip(end, both, strict=True)) for end in (sliding.before, sliding.after))
    return both, before, after
