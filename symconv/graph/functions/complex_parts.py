"""The way from a model's complex input to the real numbers that a graph computes with, and back to a complex output."""

from dataclasses import dataclass

import numpy as np

from symconv.graph.functions.base import Function, Parity


class _Linear(Function):
    @property
    def parity(self) -> Parity:
        return "odd"

    @property
    def keeps_zero(self) -> bool:
        return True


@dataclass(frozen=True)
class PartOf(_Linear):
    """The real or the imaginary ``part`` of a number."""

    part: str

    @property
    def name(self) -> str:
        return self.part

    def numpy(self, *arrays: np.ndarray) -> np.ndarray:
        return getattr(np.asarray(arrays[0], complex), self.part)


@dataclass(frozen=True)
class ComplexOf(_Linear):
    """The number that has a real and an imaginary part."""

    @property
    def name(self) -> str:
        return "complex"

    def numpy(self, *arrays: np.ndarray) -> np.ndarray:
        result = np.empty(np.broadcast_shapes(*(x.shape for x in arrays)), complex)
        result.real, result.imag = arrays
        return result
