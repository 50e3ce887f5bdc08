"""What a claim asks for: a relation between two runs. The checker, the search and the measurements all read it.

The *plain* run is on any input, and the *moved* run on an input that the relation makes of that one. All axes here are
those of the user's input array, counted from 0.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Literal, NamedTuple, TypeAlias

import sympy as sp

from symconv.arguments import Whole
from symconv.claims.actions import Matrix
from symconv.claims.motions import Cut, Difference, Edge, Motion, OtherModel, Rotation
from symconv.claims.symmetries import Symmetry

#: What one relation is about, as users name it. Only a symmetry has other names than its ``Difference``.
Element: TypeAlias = Symmetry | Cut | OtherModel


class Kept(NamedTuple):
    """Along one spatial axis, the moved outputs from ``start`` to ``stop`` are the plain ones from ``partner`` on."""

    start: int
    stop: int
    partner: int


class Region(NamedTuple):
    """The outputs that are compared.

    They are those that both runs have, if in the ``interior`` and ``margin`` pixels or more from the edge; or else
    just those that are ``kept`` along each spatial axis.
    """

    interior: bool = False
    margin: int = 0
    kept: tuple[Kept, ...] | None = None


EVERYWHERE = Region()


@dataclass(frozen=True)
class Relation:
    """How two inputs relate, how their outputs then should, and where.

    Attributes
    ----------
    element : Symmetry, Cut or OtherModel
        The one transformation that this relation is about, as users name it.
    motion : Motion, Rotation, Cut or OtherModel
        How the moved run differs from the plain one.
    follows : bool
        Whether the output moves as the input does, or stays put.
    input_channels, output_channels : matrix, optional
        How the channels move. ``"any"`` allows any one permutation of the output's.
    region : Region
    stride : tuple of Fraction, optional
        Input pixels per output pixel, if the user states it; a lone entry stands for every axis.
    """

    element: Element
    motion: Difference
    follows: bool
    input_channels: Matrix | None = None
    output_channels: Matrix | Literal["any"] | None = None
    region: Region = EVERYWHERE
    stride: tuple[Fraction, ...] | None = None
    as_given: Symmetry | None = field(default=None, compare=False)

    @property
    def symmetry(self) -> Symmetry:
        """The element of a ``Motion`` or a ``Rotation``."""
        assert isinstance(self.element, Symmetry)
        return self.element

    @property
    def name(self) -> Symmetry:
        """The element as the claim lists it, before its axes were spelled out."""
        return self.as_given or self.symmetry

    @classmethod
    def of(cls, element: Symmetry, ndim: int, *, follows: bool) -> Relation:
        """The relation for one transformation of an array with ``ndim`` axes."""
        motion = element.movement(ndim)
        if isinstance(motion, Motion) and motion.edge is Edge.SCENE and not follows:
            # No output could stay put if anything might enter the frame.
            motion = motion._replace(edge=Edge.BLANK)
        return cls(element, motion, follows)

    @staticmethod
    def among(relations: Sequence[Relation], element: Symmetry | None, ndim: int) -> Relation:
        """The one of a claim's ``relations`` that is about ``element``, which may give numbers for their offsets."""
        if element is None:
            return relations[0]
        motion = element.movement(ndim)
        if isinstance(motion, Motion) and motion.edge is not None:
            return relations[0].by([motion.offsets[axis] for axis in relations[0].motion.axes])
        return next(
            (relation for relation in relations if relation.symmetry.movement(ndim)[1:] == motion[1:]), relations[0]
        )

    @property
    def is_on_the_grid(self) -> bool:
        """Whether it takes pixels to pixels, as a proof needs."""
        return not isinstance(self.motion, Rotation)

    @property
    def moves_pixels(self) -> bool:
        """Whether it is about a symmetry."""
        return isinstance(self.motion, Motion | Rotation)

    @property
    def offset_symbols(self) -> set[sp.Symbol]:
        """The user's symbols in the offsets of a translation."""
        return sp.Tuple(*self.motion.offsets).free_symbols if isinstance(self.motion, Motion) else set()

    @property
    def is_about_time(self) -> bool:
        """Whether its axes are those of time, so that no others need hold positions."""
        return isinstance(self.motion, Cut)

    @property
    def turns(self) -> bool:
        """Whether it flips or turns the input about a centre."""
        return isinstance(self.motion, Rotation) or (isinstance(self.motion, Motion) and self.motion.edge is None)

    @property
    def wraps(self) -> bool:
        return isinstance(self.motion, Motion) and self.motion.edge is Edge.TORUS

    def by(self, offsets: Sequence[Whole]) -> Relation:
        """The same relation for a translation by other ``offsets``, one for each of ``motion.axes``."""
        assert isinstance(self.motion, Motion) and self.motion.edge is not None
        element = self.symmetry.by(*offsets)
        motion = element.movement(len(self.motion.offsets))
        assert isinstance(motion, Motion)
        return replace(self, element=element, motion=motion._replace(edge=self.motion.edge))
