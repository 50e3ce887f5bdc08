"""Which operands may change places."""

from collections.abc import Callable
from functools import lru_cache

import sympy as sp

from symconv.graph.primitives import Combine, Join, Pointwise, Primitive
from symconv.proofs.algebra import follows_by_algebra


def exchange_sign(op: Primitive, count: int) -> int:
    """1 if the rules can follow ``op`` with its inputs in any order, -1 if exchanging its two negates it, or 0."""
    if isinstance(op, Pointwise) and op.symbolic is not None and not op.parameters:
        return _exchange_sign(op.symbolic, count)
    return int(isinstance(op, Combine | Join))


@lru_cache(maxsize=256)
def _exchange_sign(function: Callable[..., sp.Expr], count: int) -> int:
    first, second, *rest = values = sp.symbols(f"x:{count}")
    # One exchange and one cycle generate every order.
    value, exchanged, cycled = function(*values), function(second, first, *rest), function(second, *rest, first)
    if follows_by_algebra(exchanged, value) and follows_by_algebra(cycled, value):
        return 1
    return -int(not rest and follows_by_algebra(exchanged, -value))
