"""A function of elements with its operands in place."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from functools import cached_property, partial, reduce
from types import ModuleType
from typing import TYPE_CHECKING, TypeAlias, TypeVar

import numpy as np
import sympy as sp

from symconv.graph.functions.base import Function, MissingForm, OnnxOp, OnnxValue, Parity
from symconv.graph.functions.foreign import AtenOperator
from symconv.graph.functions.table import Definition
from symconv.graph.numbers import exact

if TYPE_CHECKING:
    from torch import Tensor

Elementwise: TypeAlias = Definition | AtenOperator
Number: TypeAlias = int | float | Fraction
_Operand = TypeVar("_Operand")
_Converted = TypeVar("_Converted")


class Slot(StrEnum):
    """An operand that the node supplies."""

    INPUT = "x"
    PARAMETER = "p"


@dataclass(frozen=True)
class Call(Function):
    """``definition`` of ``operands``. The node's inputs fill their slots in order, and so do its parameters."""

    definition: Elementwise
    operands: tuple[Slot | Number, ...]

    def __post_init__(self) -> None:
        # Equal calls must print and compute alike, so 2.0 is kept as 2.
        object.__setattr__(self, "operands", tuple(n if isinstance(n, Slot) else _plainest(n) for n in self.operands))

    @property
    def name(self) -> str:
        return self.definition.name + ("" if self._only_inputs else f"({', '.join(map(str, self.operands))})")

    @property
    def _only_inputs(self) -> bool:
        return set(self.operands) == {Slot.INPUT}

    @cached_property
    def parity(self) -> Parity | None:
        if self._only_inputs:
            return self.definition.parity
        if self.definition.parity == "product":
            return "odd" if self.operands.count(Slot.INPUT) == 1 else "product"
        match self.definition.name, *self.operands:
            case "pow", Slot.INPUT, int() as power:
                return "odd" if power % 2 else "even"
            case "clamp", Slot.INPUT, int() | float() as low, high if low <= 0 and -low == high:
                return "odd"
        return None

    @cached_property
    def keeps_zero(self) -> bool:
        if Slot.PARAMETER in self.operands:
            return (self.definition.scales and self.operands[0] is Slot.INPUT) or self.definition.name == "mul"
        return bool(self.numpy(*[np.zeros(())] * self.operands.count(Slot.INPUT)) == 0)

    @property
    def has_formula(self) -> bool:
        return self.definition.sympy is not None

    def _filled(
        self, given: Sequence[_Operand], convert: Callable[[Number], _Converted]
    ) -> list[_Operand | _Converted]:
        count = self.operands.count(Slot.INPUT)
        waiting = {Slot.INPUT: iter(given[:count]), Slot.PARAMETER: iter(given[count:])}
        return [next(waiting[n]) if isinstance(n, Slot) else convert(n) for n in self.operands]

    @np.errstate(all="ignore")
    def numpy(self, *arrays: np.ndarray) -> np.ndarray:
        dtype = np.result_type(*arrays)
        result = np.asarray(self.definition.numpy(*self._filled(arrays, _fraction if dtype.kind == "O" else _native)))
        return result.astype(dtype, copy=False) if result.dtype.kind == dtype.kind and dtype.kind in "fc" else result

    def sympy(self, *expressions: sp.Expr) -> sp.Expr:
        if self.definition.sympy is None:
            raise MissingForm.of(self.name, "SymPy")
        return self.definition.sympy(*self._filled(expressions, exact))

    def torch(self, torch: ModuleType, *tensors: Tensor) -> Tensor:
        return self.definition.torch(torch, *self._filled(tensors, _native))

    def onnx(self, op: OnnxOp, *values: OnnxValue) -> str:
        return self.definition.onnx(op, *self._filled(values, _native))


def _plainest(number: Number) -> Number:
    if math.isnan(number):
        return math.nan  # one object, since tuples that hold it are then equal
    if -(2**63) < number < 2**63 and number == int(number):
        return int(number)
    return float(number) if float(number) == number or not isinstance(number, Fraction) else number


def _native(number: Number) -> int | float:
    return float(number) if isinstance(number, Fraction) else number


def _fraction(number: Number) -> Number:
    return Fraction(number) if isinstance(number, float) and math.isfinite(number) else number


@dataclass(frozen=True)
class Folded(Function):
    """An associative function of ``two`` inputs, such as their sum, over any number of them."""

    two: Function

    @property
    def name(self) -> str:
        return self.two.name

    @property
    def parity(self) -> Parity | None:
        return self.two.parity

    @property
    def keeps_zero(self) -> bool:
        return self.two.keeps_zero

    @property
    def has_formula(self) -> bool:
        return self.two.has_formula

    def numpy(self, *arrays: np.ndarray) -> np.ndarray:
        return reduce(self.two.numpy, arrays)

    def sympy(self, *expressions: sp.Expr) -> sp.Expr:
        return reduce(self.two.sympy, expressions)

    def torch(self, torch: ModuleType, *tensors: Tensor) -> Tensor:
        return reduce(partial(self.two.torch, torch), tensors)

    def onnx(self, op: OnnxOp, *values: OnnxValue) -> str:
        first, second, *others = values
        return reduce(partial(self.two.onnx, op), others, self.two.onnx(op, first, second))
