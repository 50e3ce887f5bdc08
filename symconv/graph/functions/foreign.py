"""Functions of elements that the table lacks: a user's own, and PyTorch's rarer ones."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, reduce
from types import ModuleType
from typing import TYPE_CHECKING, ClassVar, TypeVar, cast

import numpy as np
import sympy as sp

from symconv.graph.compilation import compiled
from symconv.graph.functions.base import Function, MissingForm, OnnxOp, OnnxValue, Parity
from symconv.graph.functions.table import FUNCTIONS, Definition
from symconv.graph.numbers import as_numbers

if TYPE_CHECKING:
    from torch import Tensor

_Value = TypeVar("_Value")

#: The table's names for SymPy's classes, where they differ by more than their case.
_RENAMED = {
    sp.Max: "maximum", sp.Min: "minimum", sp.Mod: "remainder", sp.ceiling: "ceil", sp.Eq: "eq", sp.Ne: "ne",
    sp.Lt: "lt", sp.Le: "le", sp.Gt: "gt", sp.Ge: "ge", sp.And: "logical_and", sp.Or: "logical_or",
    sp.Not: "logical_not",
}  # fmt: skip
_EVEN = {np.absolute, np.fabs, np.square, np.cos, np.cosh}
_ODD = {
    np.negative, np.positive, np.sign, np.reciprocal, np.cbrt, np.rint, np.trunc, np.sin, np.tan, np.sinh, np.tanh,
    np.arcsin, np.arctan, np.arcsinh, np.arctanh,
}  # fmt: skip


@dataclass(frozen=True)
class Expression(Function):
    """A SymPy ``expression`` in one ``variable``. What it does to signs and to zero is read off the expression."""

    expression: sp.Expr
    variable: sp.Symbol

    @cached_property
    def name(self) -> str:
        return str(self.expression)

    @cached_property
    def parity(self) -> Parity | None:
        mirrored = self.sympy(-self.variable)
        return "even" if mirrored == self.expression else "odd" if mirrored == -self.expression else None

    @cached_property
    def keeps_zero(self) -> bool:
        return bool(self.expression.subs(self.variable, 0) == 0)

    @property
    def has_formula(self) -> bool:
        return True

    def numpy(self, *arrays: np.ndarray) -> np.ndarray:
        return compiled(self.expression, (self.variable,))(*arrays)

    def sympy(self, *expressions: sp.Expr) -> sp.Expr:
        return self.expression.xreplace({self.variable: expressions[0]})

    def torch(self, torch: ModuleType, *tensors: Tensor) -> Tensor:
        return self._by_table(tensors[0], "PyTorch", lambda row, *operands: row.torch(torch, *operands))

    def onnx(self, op: OnnxOp, *values: OnnxValue) -> str:
        return self._by_table(values[0], "ONNX", lambda row, *operands: row.onnx(op, *operands))

    def _by_table(self, x: object, library: str, apply: Callable[..., _Value]) -> _Value:
        """The expression at ``x``, where ``apply(definition, *operands)`` computes each step."""

        def value(term: sp.Basic) -> object:
            if term == self.variable:
                return x
            if term.is_number and term.is_extended_real:
                return float(term)
            if isinstance(term, sp.Heaviside):
                return value(term.rewrite(sp.Piecewise))
            if isinstance(term, sp.Piecewise):
                where = FUNCTIONS["where"]
                result: object = np.nan
                for choice, test in reversed(term.args):
                    result = value(choice) if test == sp.true else apply(where, value(test), value(choice), result)
                return result
            row: Definition | None = FUNCTIONS.get(_RENAMED.get(type(term), type(term).__name__.lower()))
            if row is None or isinstance(term, sp.core.function.AppliedUndef):
                raise MissingForm.of(self.name, library)
            operands = [value(operand) for operand in term.args]
            return reduce(lambda a, b: apply(row, a, b), operands) if operands[1:] else apply(row, *operands)

        result = value(self.expression)
        return apply(FUNCTIONS["second"], x, result) if isinstance(result, float) else cast(_Value, result)


@dataclass(frozen=True)
class Ufunc(Function):
    """A NumPy ufunc of one operand, computed in floats. To SymPy it is an undefined function."""

    ufunc: np.ufunc

    @property
    def name(self) -> str:
        return f"{self.ufunc.__name__}(x)"

    @property
    def parity(self) -> Parity | None:
        return "even" if self.ufunc in _EVEN else "odd" if self.ufunc in _ODD else None

    @cached_property
    def keeps_zero(self) -> bool:
        return bool(self.numpy(np.zeros(1))[0] == 0)

    @property
    def has_formula(self) -> bool:
        return True

    @np.errstate(all="ignore")
    def numpy(self, *arrays: np.ndarray) -> np.ndarray:
        (x,) = arrays
        return as_numbers(self.ufunc(x if x.dtype.kind in "fc" else x.astype(float)), "the result")

    def sympy(self, *expressions: sp.Expr) -> sp.Expr:
        return sp.Function(self.ufunc.__name__)(*expressions)


@dataclass(frozen=True)
class AtenOperator:
    """A pointwise operator of PyTorch's on floats, which PyTorch itself computes. It serves as a ``Definition`` does.

    ``overload`` reads like "aten.lgamma.default". The operands take the places of ``...`` among the ``arguments``.
    """

    overload: str
    arguments: tuple[Hashable, ...] = (...,)
    options: tuple[tuple[str, Hashable], ...] = ()

    sympy: ClassVar[None] = None
    parity: ClassVar[None] = None
    scales: ClassVar[bool] = False

    @property
    def name(self) -> str:
        return self.overload

    def numpy(self, *operands: object) -> np.ndarray:
        import torch
        from torch.utils._python_dispatch import _disable_current_modes

        with _disable_current_modes():
            return self.torch(torch, *(torch.from_numpy(np.array(x, float)) for x in operands)).numpy()

    def torch(self, torch: ModuleType, *operands: Tensor) -> Tensor:
        like = next(x for x in operands if isinstance(x, torch.Tensor))
        tensors = (torch.as_tensor(x, dtype=like.dtype, device=like.device) for x in operands)
        operator = reduce(getattr, self.overload.split("."), torch.ops)
        return operator(*(next(tensors) if value is ... else value for value in self.arguments), **dict(self.options))

    def onnx(self, op: OnnxOp, *operands: OnnxValue) -> str:
        raise MissingForm.of(self.name, "ONNX")
