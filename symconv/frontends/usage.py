"""How a model is to be called, beyond the shape of its input."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypedDict

import numpy as np

from symconv import limits
from symconv.arguments import set_fields, whole, wholes
from symconv.errors import SymconvError

OutputKey: TypeAlias = int | str | Sequence[int | str]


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
    output : int, str or a path of them, optional
        The one output that is meant.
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
    """

    output: OutputKey | None = None
    inputs: Mapping[int | str, object] | None = None
    axes: tuple[int, ...] | None = None
    ndim: int | None = None
    dtype: np.dtype | None = None
    moved_axes: tuple[int, ...] | None = ()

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
        )
        limits.refuse_above(limits.SPATIAL_AXES, self.ndim or len(self.axes or ()), "ndim", "Merge or drop axes.")
