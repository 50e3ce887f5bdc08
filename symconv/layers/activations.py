"""Maps that treat each value alone."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from symconv.arguments import set_fields
from symconv.errors import SymconvError
from symconv.graph import primitives
from symconv.graph.functions import Expression, Slot, Ufunc
from symconv.graph.lowerings import pointwise
from symconv.graph.nodes import Builder, Node
from symconv.graph.numbers import as_numbers, exact
from symconv.layers.base import Layer
from symconv.layers.user_functions import Guarded, check_no_branch, expression_of, telling_numbers

_X = sp.Symbol("x")


class Activation(Layer, ABC):
    """A layer that is one function of each value."""

    needs_grid = False

    @abstractmethod
    def primitive(self) -> primitives.Pointwise: ...

    def lower(self, graph: Builder, x: Node, name: str) -> Node:
        return graph.add(self.primitive(), x)


@dataclass(frozen=True, repr=False)
class ReLU(Activation):
    """max(x, 0)."""

    def primitive(self) -> primitives.Pointwise:
        return pointwise("relu")


@dataclass(frozen=True, repr=False)
class LeakyReLU(Activation):
    """x where it is positive, and ``slope * x`` elsewhere."""

    slope: float = 0.01

    def __post_init__(self) -> None:
        slope = as_numbers(self.slope, "slope")
        if slope.ndim or not exact(slope.item()).is_rational:
            raise SymconvError(f"slope={self.slope!r} is not allowed; use one finite real number.")

    def primitive(self) -> primitives.Pointwise:
        return pointwise("leaky_relu", Slot.INPUT, Fraction(*map(int, exact(self.slope).as_numer_denom())))

    def settings(self) -> str:
        return f"slope {self.slope}"


@dataclass(frozen=True, repr=False)
class Tanh(Activation):
    """The hyperbolic tangent."""

    def primitive(self) -> primitives.Pointwise:
        return pointwise("tanh")


@dataclass(frozen=True, repr=False)
class Sigmoid(Activation):
    """1 / (1 + exp(-x))."""

    def primitive(self) -> primitives.Pointwise:
        return pointwise("sigmoid")


@dataclass(frozen=True, repr=False)
class Abs(Activation):
    """The absolute value, of complex numbers too."""

    def primitive(self) -> primitives.Pointwise:
        return pointwise("abs")


@dataclass(frozen=True, init=False, repr=False)
class Pointwise(Activation):
    """Any map of one value: a NumPy ufunc, or a function that SymPy can trace.

    Examples
    --------
    >>> sc.Pointwise(lambda x: x**2 + 1)(np.array([1, 2, 3]))
    array([ 2,  5, 10])
    """

    function: Expression | Ufunc

    def __init__(self, function: Callable[[Any], Any]) -> None:
        if isinstance(function, np.ufunc) and (function.nin, function.nout, function.signature) == (1, 1, None):
            set_fields(self, function=Ufunc(function))
            return
        if not callable(function):
            raise SymconvError(f"function={function!r} is not allowed; give one such as lambda x: x**2, or numpy.sin.")
        expression = expression_of(function, Guarded(_X))
        if others := expression.free_symbols - {_X}:
            raise SymconvError(f"function uses the symbols {others}; for unknown coefficients, use Formula.")
        for number in telling_numbers(function):
            check_no_branch(expression.subs(_X, number), expression_of(function, sp.Integer(number)), number)
        set_fields(self, function=Expression(expression, _X))

    def primitive(self) -> primitives.Pointwise:
        return primitives.Pointwise(self.function)

    def settings(self) -> str:
        return self.function.name
