"""Maps that treat each value alone."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import sympy as sp

from symconv.arguments import set_fields
from symconv.errors import SymconvError
from symconv.graph import primitives
from symconv.graph.compilation import compiled
from symconv.graph.formulas import largest
from symconv.graph.nodes import Builder, Node
from symconv.graph.numbers import as_numbers, exact, ordered
from symconv.layers.base import Layer
from symconv.layers.tracing import Traced, check_no_branch, telling_numbers, traced

_X = sp.Symbol("x")
_POSITIVE_PART, _NEGATIVE_PART = sp.Max(_X, 0, evaluate=False), sp.Min(_X, 0, evaluate=False)


def _rectified(x: np.ndarray) -> np.ndarray:
    return np.maximum(ordered(x), 0)


@lru_cache(maxsize=256)
def _primitive(expression: sp.Expr, function: Callable[[np.ndarray], np.ndarray] | None) -> primitives.Pointwise:
    """The primitive for an expression in x. What it does to signs and to zero is read off the expression."""
    mirrored = expression.xreplace({_X: -_X})
    parity: Literal["odd", "even"] | None = "odd" if mirrored == -expression else None
    return primitives.Pointwise(
        str(expression),
        function or (lambda x: compiled(expression, (_X,))(x)),
        parity="even" if mirrored == expression else parity,
        keeps_zero=(function(np.zeros(1))[0] if function else expression.subs(_X, 0)) == 0,
        symbolic=lambda value: (
            largest([value, sp.S.Zero]) if expression == _POSITIVE_PART else expression.xreplace({_X: value})
        ),
    )


class Activation(Layer, ABC):
    """A map given by an expression in x, and maybe by a faster NumPy function."""

    needs_grid = False

    @abstractmethod
    def definition(self) -> tuple[sp.Expr, Callable[[np.ndarray], np.ndarray] | None]: ...

    def lower(self, graph: Builder, x: Node, name: str) -> Node:
        return graph.add(_primitive(*self.definition()), x)


@dataclass(frozen=True, repr=False)
class ReLU(Activation):
    """max(x, 0)."""

    def definition(self) -> tuple[sp.Expr, Callable[[np.ndarray], np.ndarray]]:
        return _POSITIVE_PART, _rectified


@dataclass(frozen=True, repr=False)
class LeakyReLU(Activation):
    """x where it is positive, and ``slope * x`` elsewhere."""

    slope: float = 0.01

    def __post_init__(self) -> None:
        slope = as_numbers(self.slope, "slope")
        if slope.ndim or not exact(slope.item()).is_rational:
            raise SymconvError(f"slope={self.slope!r} is not allowed; use one finite real number.")

    def definition(self) -> tuple[sp.Expr, None]:
        return _POSITIVE_PART + exact(self.slope) * _NEGATIVE_PART, None

    def settings(self) -> str:
        return f"slope {self.slope}"


@dataclass(frozen=True, repr=False)
class Tanh(Activation):
    """The hyperbolic tangent."""

    def definition(self) -> tuple[sp.Expr, None]:
        return sp.tanh(_X), None


@dataclass(frozen=True, repr=False)
class Sigmoid(Activation):
    """1 / (1 + exp(-x))."""

    def definition(self) -> tuple[sp.Expr, None]:
        return 1 / (1 + sp.exp(-_X)), None


@dataclass(frozen=True, repr=False)
class Abs(Activation):
    """The absolute value, of complex numbers too."""

    def definition(self) -> tuple[sp.Expr, Callable[[np.ndarray], np.ndarray]]:
        return sp.Abs(_X), np.abs


@dataclass(frozen=True, init=False, repr=False)
class Pointwise(Activation):
    """Any map of one value: a NumPy ufunc, or a function that SymPy can trace.

    Examples
    --------
    >>> sc.Pointwise(lambda x: x**2 + 1)(np.array([1, 2, 3]))
    array([ 2,  5, 10])
    """

    expression: sp.Expr
    ufunc: np.ufunc | None

    def __init__(self, function: Callable[[Any], Any]) -> None:
        if isinstance(function, np.ufunc) and (function.nin, function.nout, function.signature) == (1, 1, None):
            set_fields(self, expression=sp.Function(function.__name__)(_X), ufunc=function)
            return
        if not callable(function):
            raise SymconvError(f"function={function!r} is not allowed; give one such as lambda x: x**2, or numpy.sin.")
        expression = traced(function, Traced(_X))
        if others := expression.free_symbols - {_X}:
            raise SymconvError(f"function uses the symbols {others}; for unknown coefficients, use Formula.")
        for number in telling_numbers(function):
            check_no_branch(expression.subs(_X, number), traced(function, sp.Integer(number)), number)
        set_fields(self, expression=expression, ufunc=None)

    def definition(self) -> tuple[sp.Expr, Callable[[np.ndarray], np.ndarray] | None]:
        return self.expression, self.ufunc and _in_floats(self.ufunc)

    def settings(self) -> str:
        return str(self.expression)


@lru_cache
def _in_floats(ufunc: np.ufunc) -> Callable[[np.ndarray], np.ndarray]:
    @np.errstate(all="ignore")
    def apply(x: np.ndarray) -> np.ndarray:
        return as_numbers(ufunc(x if x.dtype.kind in "fc" else x.astype(float)), "the result")

    return apply
