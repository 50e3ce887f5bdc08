"""What every function of a pixel offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, Literal, Protocol, TypeAlias

import numpy as np
import sympy as sp

from symconv.errors import SymconvError

if TYPE_CHECKING:
    from torch import Tensor

#: The name of a value in an ONNX graph, or a constant.
OnnxValue: TypeAlias = str | float | np.ndarray

#: What a change of sign does: "odd" if f(-x, -y) = -f(x, y), "even" if f(-x, -y) = f(x, y), and "product" if each
#: input's sign comes out alone.
Parity: TypeAlias = Literal["odd", "even", "product"]


class OnnxOp(Protocol):
    """Adds a node of ONNX's opset 18, and returns its output.

    An operand that is a Python number stands for a constant of the graph's floating type, and a NumPy array for one of
    its own type.
    """

    def __call__(self, op_type: str, /, *operands: OnnxValue, **attributes: object) -> str: ...


class MissingForm(SymconvError):
    """A function that some library cannot compute."""

    @classmethod
    def of(cls, name: str, library: str) -> MissingForm:
        return cls(f"symconv cannot compute {name} with {library}. Run the model itself, or use another function.")


class Function(ABC):
    """A function of a node's inputs, followed by its parameters. Equal functions compute the same."""

    @property
    @abstractmethod
    def name(self) -> str:
        """How it prints. Different functions may print alike."""

    @property
    def parity(self) -> Parity | None:
        return None

    @property
    def keeps_zero(self) -> bool:
        """Whether inputs of zero give zero, whatever the parameters."""
        return False

    @property
    def mixed_channels(self) -> int | None:
        """How many channels it makes, or ``None`` if channel c of the result depends on channel c alone."""
        return None

    @property
    def has_formula(self) -> bool:
        """Whether the SymPy form exists."""
        return False

    def __call__(self, *tensors: np.ndarray) -> np.ndarray:
        """Its value on arrays of shape (channels, *spatial), up to broadcasting."""
        return self.numpy(*tensors)

    @abstractmethod
    def numpy(self, *arrays: np.ndarray) -> np.ndarray: ...

    def sympy(self, *expressions: sp.Expr) -> sp.Expr:
        raise MissingForm.of(self.name, "SymPy")

    def torch(self, torch: ModuleType, *tensors: Tensor) -> Tensor:
        raise MissingForm.of(self.name, "PyTorch")

    def onnx(self, op: OnnxOp, *values: OnnxValue) -> str:
        raise MissingForm.of(self.name, "ONNX")


@dataclass(frozen=True, slots=True)
class SymbolicForm:
    """``function.sympy``, but equal for equal functions, which bound methods are not."""

    function: Function

    def __call__(self, *expressions: sp.Expr) -> sp.Expr:
        return self.function.sympy(*expressions)
