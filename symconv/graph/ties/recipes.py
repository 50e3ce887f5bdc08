"""How a constant was made from parameters, and the codes that follow from it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from symconv.graph.ties.algebra import Algebra, Handles, Untied

Load: TypeAlias = Callable[[], np.ndarray]  # gives a constant's numbers

_ULPS = 256  # of the largest weight, by which weights of one code may differ as they were computed


@dataclass(frozen=True, slots=True, eq=False)
class Recipe:
    """``make(algebra, *handles)`` gives a constant's handles from those of its ``inputs``.

    ``ties`` is false if it surely leaves all entries apart, as a parameter does.
    """

    make: Callable[..., Handles]
    inputs: tuple[Recipe, ...] = ()
    ties: bool = True


class Tracked(ABC):
    """A :data:`Load` that also knows how its numbers were made."""

    __slots__ = ()

    @abstractmethod
    def __call__(self) -> np.ndarray: ...

    @abstractmethod
    def recipe(self) -> Recipe: ...


def recipe_of(load: Load, shape: Sequence[int]) -> Recipe:
    """Of a constant that training may change. One of which nothing else is known is a parameter itself."""
    if isinstance(load, Tracked):
        return load.recipe()
    return Recipe(lambda algebra: algebra.parameter(load, *shape), ties=False)


class _Made(Tracked):
    __slots__ = ("_load", "_recipe")

    def __init__(self, load: Load, recipe: Callable[[], Recipe]) -> None:
        self._load, self._recipe = load, recipe

    def __call__(self) -> np.ndarray:
        return self._load()

    def recipe(self) -> Recipe:
        return self._recipe()


def with_recipe(load: Load, recipe: Recipe) -> Load:
    return _Made(load, lambda: recipe)


def rearranged(
    load: Load, shape: Sequence[int], arrange: Callable[[np.ndarray], np.ndarray], *, repeats: bool = False
) -> Load:
    """Loads what ``arrange``, which only moves entries and maybe ``repeats`` them, makes of a constant of ``shape``."""

    def recipe() -> Recipe:
        source = recipe_of(load, shape)
        return Recipe(lambda _, handles: arrange(handles), (source,), repeats or source.ties)

    return _Made(lambda: arrange(load()), recipe)


def tied_codes(recipes: Sequence[Recipe], numbers: Sequence[np.ndarray]) -> list[np.ndarray] | None:
    """For constants that now hold ``numbers``, codes that are equal, opposite or zero only where they always are."""
    algebra = Algebra()
    try:
        made = _followed(algebra, recipes)
        by_recipe = {recipe: algebra.codes(made[recipe]) for recipe in dict.fromkeys(recipes)}
    except Untied:
        return None
    codes = [by_recipe[recipe].reshape(own.shape) for recipe, own in zip(recipes, numbers, strict=True)]
    return codes if _fit(codes, numbers, algebra.count) else None


def _followed(algebra: Algebra, recipes: Sequence[Recipe]) -> dict[Recipe, Handles]:
    made: dict[Recipe, Handles] = {}
    pending = list(recipes)
    while pending:
        if missing := [source for source in pending[-1].inputs if source not in made]:
            pending += missing
        elif (recipe := pending.pop()) not in made:
            made[recipe] = handles = np.asarray(recipe.make(algebra, *(made[source] for source in recipe.inputs)))
            algebra.spend(handles.size // 8)
            if not handles.size:
                raise Untied
    return made


def _fit(codes: Sequence[np.ndarray], numbers: Sequence[np.ndarray], count: int) -> bool:
    """Whether the present numbers bear the codes out, up to rounding.

    They do not if they are not finite, if the model computed them in low precision, or if it changed them unseen.
    """
    if any(own.dtype.kind not in "iuf" for own in numbers):
        return False
    values = np.zeros(count)
    for own_codes, own in zip(codes, numbers, strict=True):
        values[np.abs(own_codes)] = np.sign(own_codes) * own
    for own_codes, own in zip(codes, numbers, strict=True):
        tolerance = _ULPS * np.finfo(own.dtype).eps * abs(own).max() if own.dtype.kind == "f" else 0
        if not (
            abs(np.sign(own_codes) * values[np.abs(own_codes)] - own) <= min(tolerance, abs(own).max() / 1000)
        ).all():
            return False
    return True
