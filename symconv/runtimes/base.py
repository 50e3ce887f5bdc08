"""What every runtime offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from symconv.rewrites.programs import GraphProgram

#: A tensor as a runtime holds it. Only that runtime looks inside.
Array: TypeAlias = Any
#: From an array for each input of a program to one for each output. It never writes to its inputs.
Compiled: TypeAlias = Callable[[Sequence[Array]], Sequence[Array]]


class Runtime(ABC):
    """Evaluates programs. It pickles without the weights that it has converted."""

    @abstractmethod
    def compile(self, program: GraphProgram) -> Compiled:
        """No output keeps a larger array alive, so holding one costs only its own size."""

    @abstractmethod
    def from_numpy(self, tensor: np.ndarray) -> Array:
        """A tensor of the shape (channels, *sides). No output of a program will share its memory."""

    @abstractmethod
    def to_numpy(self, array: Array) -> np.ndarray:
        """The tensor of the shape (channels, *sides), which may share the array's memory."""

    def copy(self, source: np.ndarray, target: np.ndarray) -> None:
        """Fill ``target`` with what :meth:`to_numpy` gave."""
        target[...] = source
