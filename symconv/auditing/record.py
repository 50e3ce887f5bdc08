"""What ``audit`` returns."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from symconv import display
from symconv.auditing.outlines import Kind
from symconv.claims.properties import Property
from symconv.geometry.record import Geometry
from symconv.measuring.record import Measurement
from symconv.proofs.question import UsersShape
from symconv.results import Result
from symconv.sizes.sets import Sizes
from symconv.verbs import CheckOptions


@dataclass(frozen=True, eq=False)
class Answer:
    """One ``question`` of an audit, asked as ``check(model, claim, shape, **options)``.

    What could not be had is ``None``. If that is because something went wrong, ``failures`` says what, by the name of
    the field.
    """

    question: str
    claim: Property
    shape: UsersShape
    options: CheckOptions
    result: Result | None = None
    sizes: Sizes | None = None
    measurement: Measurement | None = None
    failures: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """What :func:`audit` found out about a model. Print it for the answers alone, or :meth:`save` the whole page.

    Attributes
    ----------
    name : str
    shape : tuple of int, or a mapping of them
        The input. If none was given, ``is_shape_usual`` is true.
    kinds : tuple of str
        Among "classifier", "image" and "signal": what its outputs are.
    geometries : mapping
        The :class:`Geometry` of each output, by name; a lone one's is "". It is empty if there is none, and
        ``geometry_note`` then says why.
    answers : tuple
        For each ``question`` in words, its ``claim``, ``shape``, ``result``, ``sizes`` and ``measurement``. One that
        could not be had is ``None``, and ``failures`` says why.
    """

    name: str
    shape: UsersShape
    is_shape_usual: bool
    kinds: tuple[Kind, ...]
    geometries: Mapping[str, Geometry]
    geometry_note: str
    answers: tuple[Answer, ...]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML page that needs no network, whole or not at all. Its pictures need the ``plot`` extra."""
        display.save(self, path)

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON."""
        return display.as_data(self)

    def __str__(self) -> str:
        return display.as_text(self)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return display.as_html(self)
