"""How a model is to be called, beyond the shape of its input."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypedDict

import numpy as np

from symconv import limits
from symconv.arguments import set_fields, whole, wholes
from symconv.errors import SymconvError
from symconv.frontends.packing import Packing

OutputKey: TypeAlias = int | str | Sequence[Hashable]


class UsageOptions(TypedDict, total=False):
    """The keywords that every verb takes."""

    output: OutputKey | None
    inputs: Mapping[int | str, object] | None
    axes: int | Sequence[int] | None
    ndim: int | None


@dataclass(frozen=True, eq=False)
class Usage:
    """The :class:`UsageOptions` of one call, checked, and what a claim or a search adds to them.

    Attributes
    ----------
    output : int, str, or a sequence of them, optional
        The output that is meant, a path to it, or several keys. By default all are.
    inputs : mapping, optional
        Further inputs, which are held still.
    axes : tuple of int, optional
        Exactly the axes of the input that hold positions.
    ndim : int, optional
        How many axes hold positions.
    dtype : numpy.dtype, optional
        Of the input; by default the model's own.
    moved_axes : tuple of int or None
        Axes that a claim acts on, and that so hold positions; ``None`` if it acts on the trailing ones.
    implied_ndim : int, optional
        How many axes hold positions if nothing else tells, as a claim on the trailing axes takes for granted.
    packing : Packing, optional
        How several inputs lie in one array. ``axes`` are then those of that array.
    """

    output: OutputKey | None = None
    inputs: Mapping[int | str, object] | None = None
    axes: tuple[int, ...] | None = None
    ndim: int | None = None
    dtype: np.dtype | None = None
    moved_axes: tuple[int, ...] | None = ()
    implied_ndim: int | None = None
    packing: Packing | None = None

    @classmethod
    def of(cls, options: Mapping[str, object], others: Sequence[str] = ()) -> Usage:
        """From a verb's keywords, among which those named ``others`` are for something else."""
        known = [*others, *UsageOptions.__annotations__]
        for name in options.keys() - known:
            raise SymconvError(f"{name}= is not an option; use {', '.join(f'{key}=' for key in known)}.")
        return cls(**{name: value for name, value in options.items() if name not in others})  # type: ignore[arg-type]

    def __post_init__(self) -> None:
        if self.inputs is not None and not isinstance(self.inputs, Mapping):
            raise SymconvError(f"inputs is a {type(self.inputs).__name__}; give a dict from argument names to values.")
        set_fields(
            self,
            axes=None if self.axes is None else wholes(self.axes, "axes"),
            ndim=None if self.ndim is None else whole(self.ndim, "ndim", least=1),
            dtype=None if self.dtype is None else np.dtype(self.dtype),
        )
        if self.axes == ():
            raise SymconvError("axes=() names no axis; give those of the input that hold positions, such as (2, 3).")
        if self.axes is not None and self.ndim not in (None, len(self.axes)):
            raise SymconvError(f"axes={self.axes} and ndim={self.ndim} disagree; drop ndim=.")
        limits.refuse_above(limits.SPATIAL_AXES, self.ndim or len(self.axes or ()), "ndim", "Merge or drop axes.")
