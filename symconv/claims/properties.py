"""What all claims share, and those about a symmetry: equivariance and invariance."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import ClassVar, Literal, Self, TypeAlias

from symconv.arguments import is_sequence, set_fields, whole
from symconv.claims.actions import Matrix, channel_matrices
from symconv.claims.relations import EVERYWHERE, Element, Region, Relation
from symconv.claims.symmetries import Symmetry
from symconv.errors import SymconvError

Strides: TypeAlias = float | Fraction | Sequence[float | Fraction] | None


class Property(ABC):
    """A claim about a model. All that it means is in the relations that it yields."""

    #: The outputs that it compares.
    region = EVERYWHERE
    #: The model of the plain run, if that is another one: as the user gave it, and as the verb has opened it.
    other: object = None
    counterpart: object = None
    #: How far past its own frame an output may read, if the claim is about that.
    latency: int | None = None
    #: Input samples in a second, if the user tells.
    sample_rate: float | None = None

    @abstractmethod
    def relations(self, ndim: int, spatial: Sequence[int] | None = None) -> tuple[Relation, ...]:
        """What must hold for an input of ``ndim`` axes, of which ``spatial`` hold positions."""

    @abstractmethod
    def describe(self, element: Element | None = None, where: str = "") -> str:
        """The claim in words, as a whole or for the ``element`` of one relation. ``where`` names the grid."""

    @property
    def moved_axes(self) -> tuple[int, ...] | None:
        """The axes that it names, which so hold positions; ``None`` if it acts on the trailing ones."""
        return ()

    @property
    def implied_ndim(self) -> int | None:
        """How many axes it takes to hold positions, if nothing else tells."""
        return None

    def but(self, **changes: object) -> Self:
        """The same claim with some fields replaced, by values in their stored form."""
        changed = copy(self)
        set_fields(changed, **changes)
        return changed


class SymmetryClaim(Property):
    """A claim about what a model does under a symmetry: one relation for each of its elements."""

    follows: ClassVar[bool]  # whether the output moves with the input
    symmetry: Symmetry
    input_channels: tuple[Matrix, ...] | None
    channels: tuple[Matrix, ...] | Literal["any"] | None = None
    interior: bool = False
    margin: int = 0
    stride: tuple[Fraction, ...] | None = None

    def _set_symmetry(self, symmetry: object, input_channels: object) -> None:
        if not isinstance(symmetry, Symmetry):
            hint = f"call it: {symmetry.__name__}()" if isinstance(symmetry, type) else "use Shift(1, 0) or D4, say"
            raise SymconvError(f"symmetry={symmetry!r} is not a symmetry; {hint}.")
        matrices = None if input_channels is None else channel_matrices(input_channels, symmetry, "input_channels")
        set_fields(self, symmetry=symmetry, input_channels=matrices)

    @property
    def region(self) -> Region:  # type: ignore[override]
        return Region(self.interior, self.margin)

    @property
    def moved_axes(self) -> tuple[int, ...] | None:
        return self.symmetry.axes

    @property
    def implied_ndim(self) -> int | None:
        return self.symmetry.implied_ndim

    def relations(self, ndim: int, spatial: Sequence[int] | None = None) -> tuple[Relation, ...]:
        return tuple(
            replace(
                Relation.of(element, ndim, follows=self.follows),
                input_channels=self.input_channels[number] if self.input_channels else None,
                output_channels=self.channels[number] if isinstance(self.channels, tuple) else self.channels,
                region=self.region,
                stride=self.stride,
                as_given=given,
            )
            for number, (given, element) in enumerate(
                zip(self.symmetry.elements(), self.symmetry.placed(ndim, spatial).elements(), strict=True)
            )
        )

    def describe(self, element: Element | None = None, where: str = "") -> str:
        words = "equivariant" if self.follows else "invariant"
        words += f" to {(element or self.symmetry).describe()}"
        if self.interior:
            words += " in the interior"
        if self.margin:
            words += f" inside a margin of {self.margin}"
        if where:
            words += f" {where}"
        if self.channels is not None:
            words += ", up to a channel permutation" if self.channels == "any" else ", with the given channel action"
        return words

    def __repr__(self) -> str:
        options = {name: getattr(self, name) for name in ("interior", "margin", "channels", "input_channels", "stride")}
        shown = [f"{k}={'...' if isinstance(v, tuple) else repr(v)}" for k, v in options.items() if v]
        return f"{type(self).__name__}({', '.join([repr(self.symmetry), *shown])})"


@dataclass(frozen=True, init=False, repr=False)
class Equivariance(SymmetryClaim):
    """The claim f(g x) = g f(x): transforming the input transforms the output.

    Parameters
    ----------
    symmetry : Symmetry
        One transformation, or a group.
    interior : bool
        Compare only positions that the boundary spoils in neither output.
    margin : int
        Compare only positions at least this many output pixels from the edge, in both outputs.
    channels : "any", "vector", matrix, mapping or callable, optional
        How the output's channels move: ``f(g x)[c]`` is the sum of ``M[c, k] * (g f(x))[k]``. ``"any"`` allows one
        permutation for each element. ``"vector"`` turns them as the components of a vector. A mapping gives ``M``
        for the generators of a group, and a callable gives it for any element.
    input_channels : optional
        How the input's channels move, in the same forms but for ``"any"``.
    stride : number or tuple, optional
        For a function, input pixels per output pixel. By default it is the slope of the output's size.
    """

    follows = True
    symmetry: Symmetry
    interior: bool
    margin: int
    channels: tuple[Matrix, ...] | Literal["any"] | None
    input_channels: tuple[Matrix, ...] | None
    stride: tuple[Fraction, ...] | None

    def __init__(
        self,
        symmetry: Symmetry,
        *,
        interior: bool = False,
        margin: int | None = 0,
        channels: object = None,
        input_channels: object = None,
        stride: Strides = None,
    ) -> None:
        self._set_symmetry(symmetry, input_channels)
        if channels is not None and not (isinstance(channels, str) and channels == "any"):
            channels = channel_matrices(channels, symmetry, "channels")
        margin = whole(margin or 0, "margin", least=0)
        set_fields(self, interior=bool(interior), margin=margin, channels=channels, stride=as_strides(stride))


@dataclass(frozen=True, init=False, repr=False)
class Invariance(SymmetryClaim):
    """The claim f(g x) = f(x): transforming the input leaves the output as it was.

    Under a :class:`Shift` it covers the images whose content stays in the frame. ``input_channels`` is as for
    :class:`Equivariance`.
    """

    follows = False
    symmetry: Symmetry
    input_channels: tuple[Matrix, ...] | None

    def __init__(self, symmetry: Symmetry, *, input_channels: object = None) -> None:
        self._set_symmetry(symmetry, input_channels)


def as_strides(stride: Strides) -> tuple[Fraction, ...] | None:
    """A stated stride as fractions; a lone entry stands for every axis."""
    if stride is None:
        return None
    try:
        entries = stride if is_sequence(stride) else [stride]
        strides = tuple(Fraction(str(entry)).limit_denominator(10**6) for entry in entries)
    except (ValueError, ZeroDivisionError):
        strides = ()
    if not strides or min(strides) <= 0:
        raise SymconvError(f"stride={stride!r} is not allowed; use positive numbers, one for all axes or for each.")
    return strides


def as_property(claim: object) -> Property:
    """The ``property`` argument of a verb."""
    if isinstance(claim, Property):
        return claim
    if isinstance(claim, type) and issubclass(claim, Property):
        raise SymconvError(f"property={claim.__name__} is a class; call it: {claim.__name__}(...).")
    inner, others = (repr(claim), "") if isinstance(claim, Symmetry) else ("...", ", Causal() or Agrees(...)")
    raise SymconvError(f"property={claim!r} is not a claim; use Equivariance({inner}) or Invariance({inner}){others}.")
