"""The constants of a primitive: numbers, unknowns, or SymPy expressions. None is read before it is needed."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import sympy as sp

from symconv import limits
from symconv.arguments import Whole
from symconv.errors import SymconvError
from symconv.graph.numbers import as_numbers, exact
from symconv.graph.ties import Recipe, recipe_of, tied_codes

Values = Mapping[str, np.ndarray]  # for each unknown, by name


@dataclass(frozen=True)
class Unknown:
    """An array of weights that a claim quantifies over. A user's own ``symbol`` may carry assumptions."""

    name: str
    shape: tuple[Whole, ...] = ()
    symbol: sp.Symbol | None = None

    def value(self, values: Values) -> np.ndarray:
        if self.name not in values:
            raise SymconvError(
                f"the weights {self.name!r} are unknowns, so there is nothing to compute with. "
                "Give the layer numbers as weights=, or call model.with_weights({name: array})."
            )
        return as_numbers(values[self.name], self.name)


class Weights(ABC):
    """An array of constants. ``learned`` is false for those that training never changes."""

    shape: tuple[Whole, ...]
    learned: bool = True

    @property
    def unknowns(self) -> tuple[Unknown, ...]:
        return ()

    @property
    def trained(self) -> bool:
        """Whether these are numbers that further training may change."""
        return False

    @abstractmethod
    def array(self, values: Values) -> np.ndarray:
        """The numbers, once the unknowns have ``values``."""

    @abstractmethod
    def codes(self) -> np.ndarray:
        """Numbers that are equal, opposite or zero only where the weights are, whatever the unknowns."""

    @abstractmethod
    def entry(self, index: tuple[Whole, ...]) -> sp.Expr:
        """One weight as a SymPy expression."""


@dataclass(frozen=True, eq=False)
class Known(Weights):
    """Numbers, which ``load`` returns on demand so that a trace copies nothing."""

    shape: tuple[Whole, ...]
    load: Callable[[], np.ndarray]
    learned: bool = True

    @classmethod
    def of(cls, array: np.ndarray, *, learned: bool = True) -> Known:
        return cls(array.shape, lambda: array, learned)

    @property
    def trained(self) -> bool:
        return self.learned

    def __reduce__(self) -> tuple[Callable[[np.ndarray], Known], tuple[np.ndarray]]:
        return partial(Known.of, learned=self.learned), (self._loaded,)

    @cached_property
    def _loaded(self) -> np.ndarray:
        return np.asarray(self.load()).reshape(self.shape)

    @cached_property
    def recipe(self) -> Recipe:
        """How they are made from parameters."""
        return recipe_of(self.load, self.shape)

    @cached_property
    def _ties(self) -> dict[Known, list[np.ndarray] | None]:
        return {}

    def codes_beside(self, other: Known) -> list[np.ndarray] | None:
        """Like :meth:`codes`, for these weights and the ``other``, but for all values of their parameters."""
        if other not in self._ties:
            self._ties[other] = tied_codes((self.recipe, other.recipe), (self._loaded, other._loaded))
        return self._ties[other]

    def array(self, values: Values) -> np.ndarray:
        return self._loaded

    def codes(self) -> np.ndarray:
        return self._loaded

    def entry(self, index: tuple[Whole, ...]) -> sp.Expr:
        return exact(self._loaded[index])


@dataclass(frozen=True)
class Free(Weights):
    """Unknown weights. ``arrange`` lays the entries of ``unknown`` out in ``shape``, and may repeat them.

    ``flipped`` reverses a kernel's taps, which unlike ``arrange`` also works when its size is a symbol. Two of them are
    equal if they lay one unknown out in one way.
    """

    shape: tuple[Whole, ...]
    unknown: Unknown
    base: sp.IndexedBase
    arrange: Callable[[np.ndarray], np.ndarray] | None = None
    flipped: bool = False

    @property
    def unknowns(self) -> tuple[Unknown, ...]:
        return (self.unknown,)

    def _arranged(self, array: np.ndarray) -> np.ndarray:
        laid_out = (array if self.arrange is None else self.arrange(array)).reshape(self.shape)
        return reversed_taps(laid_out) if self.flipped else laid_out

    def array(self, values: Values) -> np.ndarray:
        return self._arranged(self.unknown.value(values))

    @cached_property
    def _codes(self) -> np.ndarray:
        count = math.prod(self.unknown.shape)
        limits.refuse_above(limits.SEARCH_VALUES, count, "the number of unknown weights", "Use fewer channels.")
        return self._arranged(np.arange(1, count + 1, dtype=np.int32).reshape(self.unknown.shape))

    def codes(self) -> np.ndarray:
        return self._codes

    def entry(self, index: tuple[Whole, ...]) -> sp.Expr:
        if self.arrange is not None:
            index = tuple(map(int, np.unravel_index(self._codes[index] - 1, self.unknown.shape)))
        elif self.flipped:
            index = (*index[:2], *(size - 1 - tap for size, tap in zip(self.shape[2:], index[2:], strict=True)))
        # A single channel has no axis, in the unknown as in an image.
        own = index[len(index) - len(self.unknown.shape) :]
        return self.base[own] if own else self.base.label


@dataclass(frozen=True, eq=False)
class Symbolic(Weights):
    """An array of SymPy expressions, whose symbols are the unknowns."""

    expressions: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return self.expressions.shape

    @cached_property
    def unknowns(self) -> tuple[Unknown, ...]:
        return symbol_unknowns(sp.Tuple(*self.expressions.flat))

    @cached_property
    def _compiled(self) -> Callable[..., list[object]]:
        return sp.lambdify([unknown.symbol for unknown in self.unknowns], list(self.expressions.flat), dummify=True)

    def __reduce__(self) -> tuple[type[Symbolic], tuple[np.ndarray]]:
        return Symbolic, (self.expressions,)  # without the compiled function

    def array(self, values: Values) -> np.ndarray:
        entries = self._compiled(*(unknown.value(values)[()] for unknown in self.unknowns))
        return as_numbers(entries, "weights").reshape(self.shape)

    def codes(self) -> np.ndarray:
        return self.expressions

    def entry(self, index: tuple[Whole, ...]) -> sp.Expr:
        return self.expressions[index]


@dataclass(frozen=True, eq=False)
class Coordinates(Weights):
    """The index along ``axis``, the only one of ``shape`` that is longer than 1."""

    shape: tuple[Whole, ...]
    axis: int
    learned = False

    def array(self, values: Values) -> np.ndarray:
        return self.codes()

    def codes(self) -> np.ndarray:
        limits.refuse_above(
            limits.SEARCH_VALUES, self.shape[self.axis], "a side with coordinates", "Use a smaller shape."
        )
        return np.arange(self.shape[self.axis]).reshape(self.shape)

    def entry(self, index: tuple[Whole, ...]) -> sp.Expr:
        return sp.sympify(index[self.axis])


@dataclass(frozen=True, eq=False)
class Repeated(Weights):
    """``copies`` of ``unit`` along axis 0, for runs of channels that are treated alike, as the images of a batch are.

    :meth:`array` and :meth:`codes` make every copy, so whatever must be cheap reads ``unit`` instead.
    """

    unit: Weights
    copies: int

    @property
    def shape(self) -> tuple[Whole, ...]:  # type: ignore[override]
        return (self.copies * self.unit.shape[0], *self.unit.shape[1:])

    @property
    def learned(self) -> bool:  # type: ignore[override]
        return self.unit.learned

    @property
    def trained(self) -> bool:
        return self.unit.trained

    @property
    def unknowns(self) -> tuple[Unknown, ...]:
        return self.unit.unknowns

    def _copied(self, unit: np.ndarray) -> np.ndarray:
        return np.broadcast_to(unit, (self.copies, *unit.shape)).reshape(self.shape)

    def array(self, values: Values) -> np.ndarray:
        return self._copied(self.unit.array(values))

    def codes(self) -> np.ndarray:
        return self._copied(self.unit.codes())

    def entry(self, index: tuple[Whole, ...]) -> sp.Expr:
        return self.unit.entry((index[0] % self.unit.shape[0], *index[1:]))


def repeated(unit: Weights, copies: int) -> Weights:
    """``copies`` of ``unit`` along axis 0. The result's own unit is never :class:`Repeated`."""
    if copies == 1:
        return unit
    unit, inner = unit_and_copies(unit)
    return Repeated(unit, inner * copies)


def unit_and_copies(weights: Weights) -> tuple[Weights, int]:
    """The inverse of :func:`repeated`."""
    return (weights.unit, weights.copies) if isinstance(weights, Repeated) else (weights, 1)


def one_block(weights: Weights | None, blocks: int) -> Weights:
    """The first of so many equal ``blocks``, whose number divides that of the copies."""
    assert weights is not None
    unit, copies = unit_and_copies(weights)
    return repeated(unit, copies // blocks)


def symbol_unknowns(expression: sp.Basic) -> tuple[Unknown, ...]:
    """An unknown for each free symbol, and for each entry such as ``K[0]``."""
    symbols = expression.free_symbols - {entry.base.label for entry in expression.atoms(sp.Indexed)}
    return tuple(Unknown(str(symbol), (), symbol) for symbol in sorted(symbols, key=str))


def reversed_taps(kernel: np.ndarray) -> np.ndarray:
    """A kernel of shape (out, in, *size), reversed along every spatial axis."""
    return np.flip(kernel, tuple(range(2, kernel.ndim)))
