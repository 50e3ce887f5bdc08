"""The table of rules. A rule takes an operator's arguments, with traced values and constants for its tensors."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from symconv.frontends import tensors as T
from symconv.frontends.pytorch.operators import Operator
from symconv.frontends.pytorch.rules import dtypes
from symconv.frontends.pytorch.standins import UNCERTAIN, View


class Rule(NamedTuple):
    """For a view, ``put(parent, value, *args)`` is the parent after ``value`` was written to the view."""

    lower: Callable[..., Any]
    dtype: dtypes.Policy
    put: Callable[..., Any] | None = None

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
    blocks: tuple[T.Traced, tuple[int, ...]] | None = None


#: By name, or by name and overload. ``None`` marks an overload that does something else than the others.
RULES: dict[str, Rule | None] = {}


def rule(names: str, dtype: dtypes.Policy = dtypes.floating, put: Callable[..., Any] | None = None) -> Callable:
    """Register a function for the operators ``names``, which are separated by spaces."""

    def register(lower: Callable[..., Any]) -> Callable[..., Any]:
        RULES.update(dict.fromkeys(names.split(), Rule(lower, dtype, put)))
        return lower

    return register


def find(operator: Operator) -> Rule | None:
    return RULES.get(f"{operator.name}.{operator.overload}", RULES.get(operator.name))


def each_axis(values: Sequence[int], count: int) -> tuple[int, ...]:
    """A setting for each of ``count`` axes, where one may stand for all."""
    return tuple(values) * count if len(values) == 1 else tuple(values)


def fixed(value: Any, what: str = "weights") -> Any:
    """``value``, which must not depend on the input."""
    if isinstance(value, T.Traced):
        raise T.Unsupported(f"computes its {what} from the input")
    return value


def traced(value: Any) -> T.Traced:
    """The operand of an operator whose other tensors are settings."""
    if not isinstance(value, T.Traced):
        raise T.Unsupported("takes its settings from the input")
    return value
