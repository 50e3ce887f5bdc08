"""The table of rules. A rule takes an operator's arguments, with traced values and constants for its tensors."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

import torch

from symconv.frontends import tensors as T
from symconv.frontends.pytorch.operators import Operator
from symconv.frontends.pytorch.rules import dtypes
from symconv.frontends.pytorch.standins import UNCERTAIN, View

_Fixed = TypeVar("_Fixed", T.Constant, T.Constant | None)


#: Its arguments follow the operator's schema, and it returns values, ``Complex`` ones, or a tuple with ``Indices``.
Lowering: TypeAlias = Callable[..., Any]


class Rule(NamedTuple):
    """How one operator is lowered.

    ``lower`` takes its arguments, and if ``is_typed`` first the dtype that the policy ``dtype`` gives its result.
    For a view, ``put(parent, value, *args)`` is the parent after ``value`` was written to the view.
    """

    lower: Lowering
    dtype: dtypes.Policy
    put: Lowering | None = None
    is_typed: bool = False

    def lowering(self, dtype: torch.dtype) -> Lowering:
        """The function of the operator's arguments, for a result of ``dtype``."""
        return partial(self.lower, dtype) if self.is_typed else self.lower

    def view(self, name: str, args: tuple) -> View:
        put = self.put
        if put is None:
            return UNCERTAIN
        return View(
            lambda parent: self.lower(parent, *args), lambda parent, value: put(parent, value, *args), name, args
        )


class Indices(NamedTuple):
    """A second result that tells where the values ``like`` came from, which is opaque unless ``found``."""

    like: T.Traced
    found: T.Traced | None = None
    blocks: T.BlockWinners | None = None


#: By name, or by name and overload. ``None`` marks an overload that does something else than the others.
RULES: dict[str, Rule | None] = {}


def rule(
    names: str,
    dtype: dtypes.Policy = dtypes.floating,
    put: Lowering | None = None,
    *,
    is_typed: bool = False,
) -> Callable[[Lowering], Lowering]:
    """Register a function for the operators ``names``, which are separated by spaces."""

    def register(lower: Lowering) -> Lowering:
        RULES.update(dict.fromkeys(names.split(), Rule(lower, dtype, put, is_typed)))
        return lower

    return register


def find(operator: Operator) -> Rule | None:
    return RULES.get(f"{operator.name}.{operator.overload}", RULES.get(operator.name))


def each_axis(values: Sequence[int], count: int) -> tuple[int, ...]:
    """A setting for each of ``count`` axes, where one may stand for all."""
    return tuple(values) * count if len(values) == 1 else tuple(values)


def fixed(value: T.Traced | _Fixed, what: str = "weights") -> _Fixed:
    """``value``, which must not depend on the input."""
    if isinstance(value, T.Traced):
        raise T.Unsupported(f"computes its {what} from the input")
    return value
