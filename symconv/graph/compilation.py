"""Turns a user's SymPy expression into a function of arrays."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache

import numpy as np
import sympy as sp

from symconv.errors import SymconvError
from symconv.graph.numbers import as_numbers, ordered

_KEEPS_RATIONALS = (sp.Abs, sp.Mod, sp.Piecewise, sp.floor, sp.ceiling, sp.sign)


@lru_cache(maxsize=256)
def compiled(expression: sp.Expr, symbols: tuple[sp.Symbol, ...]) -> Callable[..., np.ndarray]:
    """A function of one array for each symbol, exact on integers and rationals where the expression allows."""
    rational = all(isinstance(call, _KEEPS_RATIONALS) for call in expression.atoms(sp.Function)) and all(
        power.exp.is_integer for power in expression.atoms(sp.Pow)
    )
    fractions = {number: sp.Dummy() for number in expression.atoms(sp.Rational) if rational and not number.is_Integer}
    special = {
        "erf": np.vectorize(math.erf, otypes=[float]),
        "maximum": lambda a, b: np.maximum(ordered(np.asarray(a)), ordered(np.asarray(b))),
        "minimum": lambda a, b: np.minimum(ordered(np.asarray(a)), ordered(np.asarray(b))),
    }
    function = sp.lambdify([*symbols, *fractions.values()], expression.xreplace(fractions), [special, "numpy"])

    def apply(*arrays: np.ndarray) -> np.ndarray:
        if rational and all(array.dtype.kind in "iO" for array in arrays):
            try:
                return _exactly(function, arrays, [Fraction(number.p, number.q) for number in fractions])
            except ZeroDivisionError:
                pass  # floats have a value for it
        floats = [array if array.dtype.kind in "fc" else array.astype(float) for array in arrays]
        try:
            with np.errstate(all="ignore"):
                return np.asarray(function(*floats, *map(float, fractions)))
        except NameError as error:
            raise SymconvError(f"NumPy cannot compute {expression}: {error}. Use functions that it has.") from None

    return apply


def _exactly(function: Callable[..., object], arrays: tuple[np.ndarray, ...], constants: list[Fraction]) -> np.ndarray:
    as_fraction = np.frompyfunc(lambda entry: Fraction(entry) if isinstance(entry, int) else entry, 1, 1)
    result = np.asarray(function(*(as_fraction(array.astype(object)) for array in arrays), *constants))
    if any(array.dtype == object for array in arrays):
        return result.astype(object)
    # Integer arrays give integers where the result is whole, and floats otherwise, as NumPy's division does.
    numbers = as_numbers(result, "the result")
    has_fractions = numbers.dtype == object and any(isinstance(entry, Fraction) for entry in numbers.flat)
    return numbers.astype(float) if has_fractions else numbers
