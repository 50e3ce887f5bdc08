"""Functions of all the channels of a pixel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, Literal

import numpy as np

from symconv.graph.functions.base import Function, OnnxOp, OnnxValue

if TYPE_CHECKING:
    from torch import Tensor

_ONNX_INT64 = 7


@dataclass(frozen=True)
class Mix(Function):
    """A function that makes ``count`` channels of operands whose channels are laid out in ``shapes``.

    Its NumPy, PyTorch and ONNX forms take each operand as (*positions, *shape), and keep the positions in front.
    An ``axis`` of a shape therefore counts from the end.
    """

    shapes: tuple[tuple[int, ...], ...]
    count: int

    @property
    def name(self) -> str:
        return f"{type(self).__name__.lower()} of {' and '.join(map(str, self.shapes))}"

    @property
    def mixed_channels(self) -> int:
        return self.count

    @property
    def subscripts(self) -> tuple[tuple[str, ...], ...] | None:
        """A name for each axis of each operand and then of the result, as in ``einsum``.

        Reordering the axes of one name alike in the operands does the same to the result. It is ``None`` for a
        function that minds the order.
        """
        return None

    def _stacked(self, *matrices: str) -> tuple[tuple[str, ...], ...]:
        """The subscripts of stacks of matrices, given two letters for each."""
        return tuple((*map(str, range(len(self.shapes[0]) - 2)), *letters) for letters in matrices)

    def __call__(self, *tensors: np.ndarray) -> np.ndarray:
        return self.by(self.numpy, tensors)

    def by(self, form: Callable[..., np.ndarray], tensors: Sequence[np.ndarray]) -> np.ndarray:
        """Its result for tensors of the shape (channels, *sides), by a ``form`` that stands for NumPy's."""
        operands = zip(tensors, self.shapes, strict=True)
        result = form(*(np.moveaxis(x, 0, -1).reshape(x.shape[1:] + shape) for x, shape in operands))
        return np.moveaxis(result.reshape(*result.shape[: tensors[0].ndim - 1], self.count), -1, 0)


@dataclass(frozen=True)
class Matmul(Mix):
    """The product of two stacks of matrices."""

    @property
    def subscripts(self) -> tuple[tuple[str, ...], ...]:
        return self._stacked("ij", "jk", "ik")

    def numpy(self, *arrays: np.ndarray) -> np.ndarray:
        return np.matmul(*arrays)

    def torch(self, torch: ModuleType, *tensors: Tensor) -> Tensor:
        return torch.matmul(*tensors)

    def onnx(self, op: OnnxOp, *values: OnnxValue) -> str:
        return op("MatMul", *values)


@dataclass(frozen=True)
class Winner(Mix):
    """The index of the first largest or smallest entry along ``axis``."""

    op: Literal["argmax", "argmin"]
    axis: int

    def numpy(self, *arrays: np.ndarray) -> np.ndarray:
        return getattr(arrays[0], self.op)(self.axis)

    def torch(self, torch: ModuleType, *tensors: Tensor) -> Tensor:
        return getattr(tensors[0], self.op)(self.axis).to(tensors[0].dtype)

    def onnx(self, op: OnnxOp, *values: OnnxValue) -> str:
        found = op("ArgMax" if self.op == "argmax" else "ArgMin", *values, axis=self.axis, keepdims=0)
        return op("CastLike", found, *values)


@dataclass(frozen=True)
class Softmax(Mix):
    """The softmax along the last axis."""

    @property
    def subscripts(self) -> tuple[tuple[str, ...], ...]:
        return (tuple(map(str, range(len(self.shapes[0])))),) * 2

    @np.errstate(all="ignore")
    def numpy(self, *arrays: np.ndarray) -> np.ndarray:
        powers = np.exp((arrays[0] - arrays[0].max(-1, keepdims=True)).astype(float))
        return powers / powers.sum(-1, keepdims=True)

    def torch(self, torch: ModuleType, *tensors: Tensor) -> Tensor:
        return torch.softmax(*tensors, -1)

    def onnx(self, op: OnnxOp, *values: OnnxValue) -> str:
        return op("Softmax", *values, axis=-1)


@dataclass(frozen=True)
class RunningSum(Mix):
    """The cumulative sum along ``axis``."""

    axis: int

    def numpy(self, *arrays: np.ndarray) -> np.ndarray:
        return np.cumsum(arrays[0], self.axis)

    def torch(self, torch: ModuleType, *tensors: Tensor) -> Tensor:
        return torch.cumsum(*tensors, self.axis)

    def onnx(self, op: OnnxOp, *values: OnnxValue) -> str:
        return op("CumSum", *values, np.array(self.axis, np.int64))


@dataclass(frozen=True)
class Lookup(Mix):
    """For each index in the input, that row of a table, which is the node's parameter."""

    def numpy(self, *arrays: np.ndarray) -> np.ndarray:
        indices, table = arrays
        return table.reshape(self.shapes[1])[indices.astype(np.int64) % self.shapes[1][0]]

    def torch(self, torch: ModuleType, *tensors: Tensor) -> Tensor:
        indices, table = tensors
        return table.reshape(self.shapes[1])[indices.long()]

    def onnx(self, op: OnnxOp, *values: OnnxValue) -> str:
        indices, table = values
        rows = op("Reshape", table, np.array(self.shapes[1], np.int64))
        return op("Gather", rows, op("Cast", indices, to=_ONNX_INT64))


@dataclass(frozen=True)
class Attention(Mix):
    """``steps(query @ key) @ value.T``. Each step treats all keys alike, so their order does not matter."""

    steps: tuple[Function, ...]

    @property
    def subscripts(self) -> tuple[tuple[str, ...], ...]:
        return self._stacked("qd", "dk", "vk", "qv")

    def numpy(self, *arrays: np.ndarray) -> np.ndarray:
        query, key, value = arrays
        scores = query @ key
        for step in self.steps:
            scores = np.broadcast_to(step.numpy(scores), scores.shape)
        return scores @ value.swapaxes(-1, -2)

    def torch(self, torch: ModuleType, *tensors: Tensor) -> Tensor:
        query, key, value = tensors
        scores = query @ key
        for step in self.steps:
            scores = step.torch(torch, scores)
        return scores @ value.mT

    def onnx(self, op: OnnxOp, *values: OnnxValue) -> str:
        query, key, value = values
        scores = op("MatMul", query, key)
        for step in self.steps:
            scores = step.onnx(op, scores)
        return op("Einsum", scores, value, equation="...qk,...vk->...qv")
