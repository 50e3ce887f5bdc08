"""What a scan does at each step: a cell takes its carry and an input, and gives an output and the next carry."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from symconv.graph.functions.base import MissingForm
from symconv.graph.functions.mixes import Mix
from symconv.graph.functions.table import FUNCTIONS
from symconv.graph.numbers import ordered, widened

if TYPE_CHECKING:
    from torch import Tensor

Accumulation: TypeAlias = Literal["sum", "prod", "max", "min", "logsumexp"]


class Cell(ABC):
    """One step of a scan, which has so many ``inputs`` and ``outputs``, and a ``carry`` of so many numbers.

    Its forms run all steps: they take (steps, batch, inputs), a carry of shape (batch, carry) or ``None`` for one that
    holds ``start`` throughout, and the weights. They return (steps, batch, outputs) and the last carry.
    """

    inputs: int

    @property
    @abstractmethod
    def outputs(self) -> int: ...

    @property
    @abstractmethod
    def carry(self) -> int: ...

    @property
    @abstractmethod
    def start(self) -> float: ...

    @abstractmethod
    def numpy(self, x: np.ndarray, carry: np.ndarray | None, *weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...

    @abstractmethod
    def torch(self, torch: ModuleType, x: Tensor, carry: Tensor, *weights: Tensor) -> tuple[Tensor, Tensor]: ...


@dataclass(frozen=True)
class Running(Cell):
    """The sum, or the like, of all inputs so far. That is its output and its carry."""

    op: Accumulation
    inputs = outputs = carry = 1

    @property
    def start(self) -> float:
        return {"sum": 0, "prod": 1, "min": math.inf}.get(self.op, -math.inf)

    @property
    def step(self) -> str:
        """The name of the function that takes the carry and an input to the next carry."""
        return {"sum": "add", "prod": "mul", "max": "maximum", "min": "minimum", "logsumexp": "logaddexp"}[self.op]

    @np.errstate(all="ignore")
    def numpy(self, x: np.ndarray, carry: np.ndarray | None, *weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        terms = x if carry is None else np.concatenate([carry[None], x])
        if self.op == "sum":
            totals = widened(terms, len(terms)).cumsum(0)
        elif self.op == "prod":
            totals = (terms.astype(object) if terms.dtype.kind == "i" else terms).cumprod(0)
        elif self.op == "logsumexp":
            totals = np.logaddexp.accumulate(terms.astype(float))
        else:
            totals = getattr(np, self.step).accumulate(ordered(terms))
        return totals[-len(x) :], totals[-1]

    def torch(self, torch: ModuleType, x: Tensor, carry: Tensor, *weights: Tensor) -> tuple[Tensor, Tensor]:
        totals = torch.logcumsumexp(x, 0) if self.op == "logsumexp" else getattr(torch, f"cum{self.op}")(x, 0)
        totals = totals.values if self.op in ("max", "min") else totals
        totals = totals if carry is None else FUNCTIONS[self.step].torch(torch, totals, carry)
        return totals, totals[-1]


@dataclass(frozen=True)
class Recurrent(Cell):
    """One direction of one layer of an RNN, a GRU or an LSTM, as PyTorch defines them.

    Its weights are PyTorch's too: ``weight_ih``, ``weight_hh``, ``bias_ih``, ``bias_hh``, and with a ``projection``
    also ``weight_hr``. An LSTM's carry is h followed by c. With ``resets_first``, a GRU applies its reset gate before
    the product with the weights, as ONNX does by default.
    """

    kind: Literal["rnn_tanh", "rnn_relu", "gru", "lstm"]
    inputs: int
    hidden: int
    projection: int = 0
    resets_first: bool = False
    start = 0

    @property
    def outputs(self) -> int:
        return self.projection or self.hidden

    @property
    def carry(self) -> int:
        return self.outputs + self.hidden if self.kind == "lstm" else self.outputs

    @property
    def weight_shapes(self) -> tuple[tuple[int, ...], ...]:
        rows = self.hidden * {"gru": 3, "lstm": 4}.get(self.kind, 1)
        shapes = (rows, self.inputs), (rows, self.outputs), (rows,), (rows,), (self.projection, self.hidden)
        return shapes[: 5 if self.projection else 4]

    @np.errstate(all="ignore")
    def numpy(self, x: np.ndarray, carry: np.ndarray | None, *weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from_input, *others = (np.asarray(array, float) for array in weights)
        state = np.zeros((x.shape[1], self.carry)) if carry is None else carry.astype(float)
        result = np.empty((*x.shape[:2], self.outputs))
        for number, fed in enumerate(x.astype(float) @ from_input.T + others[1]):
            state = self._step(fed, state, others[0], *others[2:])
            result[number] = state[:, : self.outputs]
        return result, state

    def _step(
        self, fed: np.ndarray, state: np.ndarray, matrix: np.ndarray, bias: np.ndarray, *projection: np.ndarray
    ) -> np.ndarray:
        sigmoid, size = FUNCTIONS["sigmoid"].numpy, self.hidden
        own = state[:, : self.outputs] @ matrix.T + bias
        if self.kind == "lstm":
            enter, keep, new, show = np.split(fed + own, 4, 1)
            memory = sigmoid(keep) * state[:, self.outputs :] + sigmoid(enter) * np.tanh(new)
            shown = sigmoid(show) * np.tanh(memory)
            return np.hstack([shown @ projection[0].T if projection else shown, memory])
        if self.kind == "gru":
            reset, keep = np.split(sigmoid(fed[:, :-size] + own[:, :-size]), 2, 1)
            old = (reset * state) @ matrix[-size:].T + bias[-size:] if self.resets_first else reset * own[:, -size:]
            return (1 - keep) * np.tanh(fed[:, -size:] + old) + keep * state
        return np.tanh(fed + own) if self.kind == "rnn_tanh" else np.maximum(fed + own, 0)

    def torch(self, torch: ModuleType, x: Tensor, carry: Tensor, *weights: Tensor) -> tuple[Tensor, Tensor]:
        if self.resets_first:
            raise MissingForm.of("a GRU that resets its state first", "PyTorch")
        state = x.new_zeros(1, x.shape[1], self.carry) if carry is None else carry[None]
        if self.kind == "lstm":
            state = [part.contiguous() for part in state.split([self.outputs, self.hidden], -1)]
        # With biases, one layer, no dropout, not in training, one way, and the steps first.
        result, *last = getattr(torch, self.kind)(x, state, weights, True, 1, 0.0, False, False, False)
        return result, torch.cat(last, -1)[0]


@dataclass(frozen=True)
class Recurrence(Mix):
    """A scan along channels that are laid out as (batch, steps, inputs), as across the frequencies of one frame.

    If it ``has_carry``, a second input of shape (batch, carry) starts it. The parameters are the cell's weights.
    It gives (batch, steps, outputs), or if ``final`` the last carry.
    """

    cell: Cell
    has_carry: bool = False
    reverse: bool = False
    final: bool = False

    def numpy(self, *arrays: np.ndarray) -> np.ndarray:
        return self._run(np, self.cell.numpy, arrays)

    def torch(self, torch: ModuleType, *tensors: Tensor) -> Tensor:
        return self._run(torch, lambda *operands: self.cell.torch(torch, *operands), tensors)

    def _run(
        self, library: ModuleType, form: Callable[..., tuple[Tensor, Tensor]], operands: tuple[Tensor, ...]
    ) -> Tensor:
        """NumPy and PyTorch agree on all the functions that are used here."""
        x, count = operands[0], 1 + self.has_carry
        lead, carry = x.shape[:-2], None
        if self.has_carry:
            lead = library.broadcast_shapes(lead, operands[1].shape[:-1])
            carry = library.broadcast_to(operands[1], (*lead, self.cell.carry)).reshape(-1, self.cell.carry)
        x = library.broadcast_to(x, (*lead, *x.shape[-2:])).reshape(-1, *x.shape[-2:]).swapaxes(0, 1)
        weights = (own.reshape(shape) for own, shape in zip(operands[count:], self.shapes[count:], strict=True))
        y, last = form(library.flip(x, (0,)) if self.reverse else x, carry, *weights)
        y = last if self.final else (library.flip(y, (0,)) if self.reverse else y).swapaxes(0, 1)
        return y.reshape(*lead, -1)
