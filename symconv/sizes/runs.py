"""One run of a computation at open sizes, which notes for which sizes it would have gone the same way."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import StrEnum
from typing import Generic, NamedTuple, NoReturn, TypeVar

from symconv.errors import SymconvError
from symconv.sizes.polynomials import Point, Polynomial, variables_in
from symconv.sizes.regions import SizeRegion
from symconv.sizes.solving import is_solvable, where_nonnegative
from symconv.sizes.stops import LeftOut, Unfollowed

_Value = TypeVar("_Value")
_MOST_FROZEN = 32  # values on either side of the example's; each takes a run of its own

CURRENT: ContextVar[SizeRun | None] = ContextVar("run", default=None)


class Exemption(StrEnum):
    """Why a proof may leave sizes out. Each completes "sizes at which"."""

    NARROW = "a feature map is at most one pixel wide"
    ROUNDING = "the model's own floating-point arithmetic on sizes may round"


class Exempt(NamedTuple):
    """Sizes that are left out, and why."""

    region: SizeRegion
    why: Exemption


class SizeRun:
    """Answers each comparison of sizes as it comes out at the ``example``.

    ``region`` shrinks from ``start`` to the points at which every answer so far is the same, and ``effort`` counts the
    comparisons. During a trace, ``locate`` names the layer, and ``may_recover`` tells whether the model might catch an
    error of that layer. It ``has_empty_map`` once a crop has left nothing of a short side.
    """

    def __init__(self, start: SizeRegion, example: Point) -> None:
        if example not in start:
            raise SymconvError(f"the example {example} is not among the sizes that it stands for.")
        self.start, self.region, self.example = start, start, example
        self.exempt: list[Exempt] = []
        self.locate: Callable[[], object] = lambda: "the proof"
        self.may_recover: Callable[[], bool] = lambda: False
        self.has_empty_map = False
        self.effort = 0
        self.stop: Unfollowed | None = None
        self._signs: dict[Polynomial, bool] = {}  # answers that hold in the whole region
        self._zero: dict[Polynomial, bool] = {}

    @contextmanager
    def active(self) -> Iterator[SizeRun]:
        token = CURRENT.set(self)
        try:
            yield self
        finally:
            CURRENT.reset(token)
            if self.stop is not None:
                raise self.stop

    def is_nonnegative(self, polynomial: Polynomial) -> bool:
        self.effort += 1
        if (answer := self._signs.get(polynomial)) is None:
            answer = self._signs[polynomial] = polynomial.at(self.example) >= 0
            self.region = self.region.where(polynomial if answer else -polynomial - 1)
        return answer

    def is_zero(self, polynomial: Polynomial) -> bool:
        self.effort += 1
        if polynomial not in self._zero:
            if polynomial.at(self.example) and is_solvable(polynomial):  # both signs are one case
                zeros = where_nonnegative(polynomial) & where_nonnegative(-polynomial)
                self.region = self.region.within(min(variables_in(polynomial)), ~zeros)
                self._zero[polynomial] = False
            else:
                self._zero[polynomial] = not (
                    self.is_nonnegative(polynomial - 1) or not self.is_nonnegative(polynomial)
                )
        return self._zero[polynomial]

    def is_surely_nonnegative(self, polynomial: Polynomial) -> bool:
        """Whether that holds in the whole region, which it leaves as it is."""
        self.effort += 10  # a trace asks this of every map, and takes that much longer for it
        if polynomial not in self._signs and self.region.implies(polynomial):
            self._signs[polynomial] = True
        return self._signs.get(polynomial, False)

    def assume(self, polynomial: Polynomial, why: Exemption) -> None:
        """Go on where ``polynomial`` is not negative. The other sizes are left out, and need no run of their own."""
        if not self.is_surely_nonnegative(polynomial):
            self.exempt.append(Exempt(self.region.where(-polynomial - 1), why))
            if not self.is_nonnegative(polynomial):
                raise LeftOut

    def assume_nonzero(self, polynomial: Polynomial, why: Exemption) -> None:
        """As :meth:`assume`, leaving out only the sizes at which ``polynomial`` is zero."""
        self.exempt.append(Exempt(self.region.where(polynomial).where(-polynomial), why))
        if self.is_zero(polynomial):
            raise LeftOut

    def leave_out(self, why: Exemption) -> NoReturn:
        """End the run, and leave out all the sizes that it still stands for."""
        self.exempt.append(Exempt(self.region, why))
        self.stop = None
        raise LeftOut

    def frozen(self, polynomial: Polynomial) -> int:
        """Its value as a plain number, which holds only where it has that value. Raises if it may have many."""
        value = polynomial.at(self.example)
        if not all(self.is_surely_nonnegative((polynomial - value) * sign + _MOST_FROZEN) for sign in (1, -1)):
            raise self.unfollowed("uses the size as a plain number")
        self.is_zero(polynomial - value)
        return value

    def unfollowed(self, predicate: str) -> Unfollowed:
        """The error that ends the run. It is kept, since a model may catch anything."""
        if self.stop is None:
            self.stop = Unfollowed(f"{(place := self.locate())} {predicate}")
            self.stop.layer = getattr(place, "name", None)
        return self.stop

    def absorb(self, other: SizeRun) -> None:
        """Rely on all that another run with the same example has relied on."""
        self.region &= other.region
        self.exempt += other.exempt
        self.stop = self.stop or other.stop


class Retelling(SizeRun):
    """A run that only puts a finished case into words. Nothing rests on it, so a size may serve as a key."""


def is_in_a_run() -> bool:
    return CURRENT.get() is not None


def current_run() -> SizeRun:
    if (run := CURRENT.get()) is None:
        raise SymconvError("an open size has no value outside the call that it was made for; give a shape in numbers.")
    return run


class Memory(Generic[_Value]):
    """Results from earlier runs. Each serves a later one whose example lies in the region that it holds for."""

    def __init__(self) -> None:
        self._found: list[tuple[Hashable, SizeRun, _Value]] = []

    def get(self, key: Hashable, compute: Callable[[], _Value]) -> _Value:
        run = current_run()
        for own, earlier, value in self._found:
            if own == key and len(earlier.example) == len(run.example) and run.example in earlier.region:
                run.absorb(earlier)
                return value
        # A run of its own finds the widest region, whatever this one has compared so far.
        alone = SizeRun(run.start, run.example)
        try:
            with alone.active():
                value = compute()
        finally:
            run.absorb(alone)
            run.effort += alone.effort
        self._found.append((key, alone, value))
        return value
