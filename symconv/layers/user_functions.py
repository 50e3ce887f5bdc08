"""Calls a user's Python function on symbols, and notices when Python itself branches on one."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any, NoReturn

import numpy as np
import sympy as sp

from symconv import limits
from symconv.errors import SymconvError
from symconv.graph.numbers import exact

_DECIDED_ONCE = "Python would decide an `if` or `==` on an index or pixel once, for every position"
_ADVICE = (
    "Build the result from SymPy's functions (sympy.Max, sympy.exp, ...), and write a choice as "
    "sympy.Piecewise((a, sympy.Eq(j, 0)), (b, True)) instead of with `if`."
)


class Guarded:
    """An expression that refuses to be branched on. SymPy's own answers ``j == 0`` with False, whatever j is."""

    __hash__ = None  # type: ignore[assignment]
    __array_ufunc__ = None

    def __init__(self, expression: sp.Expr) -> None:
        self._expression = expression

    def _sympy_(self) -> sp.Expr:
        return self._expression

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._expression, name)

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError(_DECIDED_ONCE)

    __eq__ = __ne__ = __bool__ = __index__ = _refuse


def _forward(name: str, *, reflected: bool = False) -> Callable[..., object]:
    def method(*operands: object) -> object:
        result = getattr(operator, name)(*map(sp.sympify, operands[::-1] if reflected else operands))
        return Guarded(result) if isinstance(result, sp.Expr) else result

    return method


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    setattr(Guarded, f"__r{_name}__", _forward(_name, reflected=True))
    setattr(Guarded, f"__{_name}__", _forward(_name))
for _name in ("neg", "pos", "abs", "lt", "le", "gt", "ge"):
    setattr(Guarded, f"__{_name}__", _forward(_name))


@contextmanager
def _refusing_comparisons() -> Iterator[None]:
    """Refuse ``sympy.Abs(j) == 0`` in a user's code: SymPy's functions return bare expressions, not ``Guarded``."""
    compared: list[sp.Expr] = []

    def watch(frame: FrameType, event: str, argument: object) -> None:
        if frame.f_code.co_name in ("__eq__", "__ne__") and frame.f_back is not None:
            library = frame.f_back.f_globals.get("__name__", "").partition(".")[0]
            operands = [frame.f_locals[name] for name in frame.f_code.co_varnames[: frame.f_code.co_argcount]]
            if library not in ("sympy", "symconv", *sys.stdlib_module_names):
                compared.extend(operand for operand in operands if isinstance(operand, sp.Expr))

    earlier = sys.gettrace()
    sys.settrace(watch)
    try:
        yield
    finally:
        sys.settrace(earlier)
    if any(operand.free_symbols for operand in compared):
        raise TypeError(_DECIDED_ONCE)


def expression_of(function: Callable[..., object], *arguments: object) -> sp.Expr:
    """What ``function`` returns for ``arguments``, as an exact SymPy expression."""
    try:
        with _refusing_comparisons():
            result = sp.sympify(function(*arguments), strict=True)
    except SymconvError:
        raise
    except Exception as error:
        raise SymconvError(f"the function could not be traced: {error}. {_ADVICE}") from error
    if not isinstance(result, sp.Expr) or result.is_Matrix:
        raise SymconvError(f"the function returned {result}, which is not a number. {_ADVICE}")
    return exact(_term_by_term(result).doit() if result.has(sp.Sum, sp.Product) else result)


def _term_by_term(expression: sp.Expr) -> sp.Expr:
    """With each sum between numbers written out. SymPy would look for a closed form of a long one."""
    if not isinstance(expression, sp.Sum | sp.Product):
        has_total = expression.has(sp.Sum, sp.Product)
        return expression.func(*map(_term_by_term, expression.args)) if has_total else expression
    *inner, (index, low, high) = expression.limits
    if not (low.is_Integer and high.is_Integer and low <= high):
        return expression
    count = math.prod(int(b - a) + 1 for _, a, b in expression.limits if (b - a).is_Integer)
    limits.refuse_above(limits.FORMULA_TERMS, count, "the number of terms in a sum", "Use Conv for a large kernel.")
    term = expression.func(expression.function, *inner) if inner else expression.function
    terms = (_term_by_term(term.subs(index, value)) for value in range(low, high + 1))
    return sp.Add(*terms) if isinstance(expression, sp.Sum) else sp.Mul(*terms)


def check_no_branch(symbolic: sp.Expr, concrete: sp.Expr, where: object) -> None:
    """Raise unless a trace on symbols, with numbers put in, agrees with a trace on those numbers."""
    if symbolic != concrete and not _agree(symbolic, concrete):
        raise SymconvError(f"the function gives {concrete} at {where}, but {symbolic} by its trace. {_ADVICE}")


def _agree(a: sp.Expr, b: sp.Expr) -> bool:
    """Equal but for rounding, which floats in the user's code cause in another place on numbers than on symbols."""
    unknowns = sorted(sp.Tuple(a, b).atoms(sp.Indexed) | sp.Tuple(a, b).free_symbols, key=str)
    if sp.Tuple(a, b).has(sp.nan, sp.zoo):
        return True
    try:
        for sign in (1, -1):
            values = {unknown: sign * sp.Rational(3 + 2 * n, 7) for n, unknown in enumerate(unknowns)}
            own, other = (complex(side.xreplace(values)) for side in (a, b))
            if not np.isclose(own, other, 1e-9, 1e-12, equal_nan=True):
                return False
    except (TypeError, ValueError):
        return sp.simplify(a - b) in (0, sp.nan)
    return True


def telling_numbers(function: Callable[..., object]) -> list[int]:
    """Numbers at which a hidden branch would show: a few small ones, and those that the code mentions."""

    def mentioned(code: CodeType) -> Iterator[int]:
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                yield from mentioned(constant)
            elif type(constant) is int and abs(constant) < 10**6:
                yield constant

    code = getattr(function, "__code__", None)
    return list(dict.fromkeys([0, 1, 2, 3, *(mentioned(code) if code else [])]))[:16]
