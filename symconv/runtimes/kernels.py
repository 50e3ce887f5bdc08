"""The array operations that a library must have in order to be a runtime."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from symconv.graph.functions import Cell, Function
from symconv.graph.weights import Weights

Shape: TypeAlias = tuple[int, ...]
#: An array that will be there when the compiled program runs. Only the kernels that made it look inside.
Value: TypeAlias = Any


class Sliding(NamedTuple):
    """How a window moves along each spatial axis, and the zeros that it reads ``before`` and ``after`` its input.

    For a transposed convolution, ``before`` and ``after`` are cropped from its output instead.
    """

    size: Shape
    stride: Shape
    dilation: Shape
    before: Shape
    after: Shape


class Kernels(ABC):
    """Records operations, to be run later. Axes are the arrays' own, which windows take as (batch, channels, ...)."""

    @abstractmethod
    def constant(self, load: Callable[[], np.ndarray], key: Hashable = None) -> Value:
        """Numbers in the runtime's floating type. With a ``key``, they are loaded once for all programs."""

    @abstractmethod
    def function(self, function: Function, *operands: Value) -> Value: ...

    @abstractmethod
    def detached(self, x: Value) -> Value:
        """``x``, in memory that no larger array and no constant shares."""

    @abstractmethod
    def reshape(self, x: Value, shape: Shape) -> Value: ...

    @abstractmethod
    def transpose(self, x: Value, order: Sequence[int]) -> Value: ...

    @abstractmethod
    def broadcast(self, x: Value, shape: Shape) -> Value: ...

    @abstractmethod
    def slice(self, x: Value, positions: Sequence[range], first_axis: int = 2) -> Value:
        """The ``positions`` along each axis from ``first_axis`` on."""

    @abstractmethod
    def take(self, x: Value, indices: np.ndarray, axis: int) -> Value:
        """As in NumPy, for a vector of indices."""

    @abstractmethod
    def concatenate(self, pieces: Sequence[Value], axis: int) -> Value: ...

    @abstractmethod
    def pad(self, x: Value, before: Shape, after: Shape, mode: str = "constant", fill: float = 0) -> Value:
        """Extend the spatial axes by a constant, by replication, or by one reflection."""

    @abstractmethod
    def enlarge(self, x: Value, factor: Shape) -> Value:
        """Repeat each pixel ``factor`` times along each spatial axis."""

    @abstractmethod
    def reduce(self, x: Value, axes: Sequence[int], op: str) -> Value:
        """The "sum", "mean", "max" or "min" over ``axes``, which stay."""

    @abstractmethod
    def convolve(self, x: Value, kernel: Value, bias: Value | None, sliding: Sliding, groups: int) -> Value:
        """For a kernel of the shape (out, in / groups, *size)."""

    @abstractmethod
    def convolve_transposed(self, x: Value, kernel: Value, bias: Value | None, sliding: Sliding, groups: int) -> Value:
        """For a kernel of the shape (in, out / groups, *size)."""

    @abstractmethod
    def pool(self, x: Value, sliding: Sliding, op: str) -> Value:
        """The "max" or the "mean" of each window, without padding. A mean has no dilation."""

    @abstractmethod
    def scan(
        self, cell: Cell, x: Value, shape: Shape, carry: Value | None, weights: Sequence[Weights]
    ) -> tuple[Value, Value]:
        """The outputs and the last carry, for ``x`` of the ``shape`` (steps, batch, inputs)."""
