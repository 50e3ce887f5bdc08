"""What the verbs return."""

from __future__ import annotations

import builtins
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, NoReturn, Protocol

from symconv import display
from symconv.claims.properties import Property
from symconv.claims.symmetries import Symmetry
from symconv.counterexamples.witness.counterexample import Counterexample
from symconv.errors import SymconvError
from symconv.proofs.proof import Proof
from symconv.proofs.question import UsersShape
from symconv.sizes.sets import Sizes
from symconv.sizes.shapes import OpenShape


class NotABooleanError(SymconvError, TypeError):
    """A result was used as true or false."""


@dataclass(frozen=True, eq=False, repr=False)
class Repair:
    """A change after which the claim is proved.

    Attributes
    ----------
    kind : str
        ``"size"``, ``"claim"``, ``"padding"``, ``"window"``, ``"kernel"``, ``"rounding"`` or ``"pool"``, or
        several joined by "+".
    description : str
    shape : tuple of int or None
        An input shape at which the claim holds for the model as it is. Other repairs have ``None`` here, and the
        shape that they were proved at in ``proof.shape``.
    model
        The model that was proved: a changed copy, or the user's own if that needs no change.
    property : Equivariance, Invariance or Causal
        The claim that was proved.
    proof : Proof
    """

    kind: str
    description: str
    shape: UsersShape
    property: Property
    proof: Proof

    @builtins.property
    def model(self) -> Any:
        return self.proof.model

    def __str__(self) -> str:
        return self.description

    def __repr__(self) -> str:
        return f"<Repair: {self.description}>"


class Repairs(Protocol):
    """Finds a result's repairs when they are first read."""

    @property
    def found(self) -> tuple[Repair, ...]: ...

    @property
    def cheap(self) -> KnownRepairs:
        """Those that can be found while a result is printed."""


class KnownRepairs(NamedTuple):
    """The repairs that were ``found``. Unless it ``is_complete``, costlier changes were left untried."""

    found: tuple[Repair, ...] = ()
    is_complete: bool = True

    @property
    def cheap(self) -> KnownRepairs:
        return self


class SizeSearch(Protocol):
    """Finds a result's sizes when they are first read."""

    @property
    def found(self) -> Sizes: ...

    @property
    def at_hand(self) -> Sizes | None:
        """The same, if a result prints them."""


class KnownSizes(NamedTuple):
    """The sizes that were ``found``, which a result prints if it ``is_shown``."""

    found: Sizes = Sizes(OpenShape(()))
    is_shown: bool = False

    @property
    def at_hand(self) -> Sizes | None:
        return self.found if self.is_shown else None


class Finding(NamedTuple):
    """One line of a result's explanation."""

    label: str
    text: str


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The answer to a claim. Print it, or compare its ``verdict``: ``bool(result)`` raises.

    Attributes
    ----------
    verdict : "proved", "refuted" or "unknown"
    reason : str
        What the proof covers, what breaks the claim, or why neither is known.
    culprit : str or None
        The first layer after which the claim is lost for good; if the verdict is unknown, where the proof stops.
        It is named as in ``named_modules()`` or by its position in a ``Sequential``; a lone layer's name is "".
    offenders : tuple of str
        The culprit, and the other layers that would break the claim if all the rest were mended.
    proof : Proof or None
    counterexample : Counterexample or None
    channel_map : dict or None
        If ``channels=`` was proved with permutations, a tuple for each group element g: channel c of f(g x) is channel
        ``channel_map[g][c]`` of g f(x).
    empty : bool
        Whether the claim had nothing to compare.
    output : str or None
        Which of several outputs was refuted or not proved.
    trial : bool
        Whether a proof was followed by one ordinary trial on the model itself.
    claim, shape
        What was asked.
    """

    verdict: Literal["proved", "refuted", "unknown"]
    claim: Property
    shape: UsersShape
    findings: tuple[Finding, ...]
    infinite: bool = False
    offenders: tuple[str, ...] = ()
    proof: Proof | None = None
    counterexample: Counterexample | None = None
    channel_map: dict[Symmetry, tuple[int, ...]] | None = None
    empty: bool = False
    output: str | None = None
    trial: bool = False
    repair_search: Repairs = field(default_factory=KnownRepairs)
    size_search: SizeSearch = field(default_factory=KnownSizes)

    @property
    def reason(self) -> str:
        return "; ".join(text.removesuffix(".") for _, text in self.findings) + "."

    @property
    def culprit(self) -> str | None:
        return self.offenders[0] if self.offenders else None

    @property
    def repairs(self) -> tuple[Repair, ...]:
        """Changes after which the claim is proved. They are looked for when first read."""
        return self.repair_search.found

    @property
    def sizes(self) -> Sizes:
        """The shapes at which the claim is proved, found when first read.

        They have the form that was asked for or, if no side was open, any spatial sides.
        """
        return self.size_search.found

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data for JSON."""
        return display.as_data(self)

    def __bool__(self) -> NoReturn:
        raise NotABooleanError(
            f"a result is neither true nor false, since it may be unknown; this one is {self.verdict}. "
            'Test result.verdict == "proved", or use assert_holds().'
        )

    def __str__(self) -> str:
        return display.as_text(self)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return display.as_html(self)
