"""Causality: an output reads nothing that comes after it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real

from symconv import limits
from symconv.arguments import set_fields, whole, wholes
from symconv.claims.motions import Cut
from symconv.claims.properties import Property, Strides, as_strides
from symconv.claims.relations import Element, Relation
from symconv.errors import SymconvError
from symconv.wording import samples_text


@dataclass(frozen=True, init=False, repr=False)
class Causal(Property):
    """The claim that output i reads no input at or past ``ceil((i + 1) * stride) + latency``.

    That is nothing after its own frame, apart from the latency. What the boundary rule reads counts.

    Parameters
    ----------
    axis : int or tuple of int
        The input's axis of time. Several axes mean raster order, in which the last one named runs fastest.
    latency : int
        How many input samples past its own frame an output may read. -1 means "strictly before".
    stride : number or tuple, optional
        Input samples per output sample. By default the model tells, or for a function the slope of its output's size.
    sample_rate : float, optional
        Input samples in a second, with which the result also gives milliseconds.

    Examples
    --------
    >>> sc.check(sc.Conv((3,), padding=((2, 0),)), sc.Causal(), shape=(16,)).verdict
    'proved'
    >>> sc.check(sc.Conv((3,), padding="same"), sc.Causal(), shape=(16,)).repairs[0].property
    Causal(latency=1)
    """

    axes: tuple[int, ...]
    latency: int
    stride: tuple[Fraction, ...] | None
    sample_rate: float | None

    def __init__(
        self,
        axis: int | Sequence[int] = -1,
        latency: int = 0,
        *,
        stride: Strides = None,
        sample_rate: float | None = None,
    ) -> None:
        set_fields(self, axes=wholes(axis, "axis"), latency=whole(latency, "latency"), stride=as_strides(stride))
        limits.refuse_above(limits.SIDE, abs(self.latency), "latency", "Use a smaller one.")
        limits.refuse_above(limits.SPATIAL_AXES, len(self.axes), "the number of axes in axis", "Merge or drop axes.")
        if len(set(self.axes)) < len(self.axes):
            raise SymconvError(f"{axis=} names an axis twice; name distinct ones.")
        if self.stride is not None and len(self.stride) not in (1, len(self.axes)):
            raise SymconvError(f"{stride=} has {len(self.stride)} entries; give one, or one for each of {axis=}.")
        is_number = isinstance(sample_rate, Real) and not isinstance(sample_rate, bool)
        if sample_rate is not None and not (is_number and 0 < sample_rate < math.inf):
            raise SymconvError(f"{sample_rate=} is not allowed; give the samples in a second, such as 16000.")
        set_fields(self, sample_rate=sample_rate and float(sample_rate))

    @property
    def axis(self) -> int | tuple[int, ...]:
        return self.axes if self.axes[1:] else self.axes[0]

    @property
    def moved_axes(self) -> tuple[int, ...]:
        return self.axes

    @property
    def implied_ndim(self) -> int | None:
        return -min(self.axes) if max(self.axes) < 0 else None

    def relations(self, ndim: int, spatial: Sequence[int] | None = None) -> tuple[Relation, ...]:
        allowed = tuple(range(ndim) if spatial is None else spatial)
        axes = tuple(axis + ndim if axis < 0 else axis for axis in self.axes)
        if not set(axes) <= set(allowed) or len(set(axes)) < len(axes):
            there = "the input has" if spatial is None else "the positions of the input lie along"
            raise SymconvError(
                f"axis={self.axis} will not do, since {there} the axes {allowed}. "
                "Name time among them, counted as NumPy does, and no axis twice."
            )
        cut = Cut(axes, self.latency)
        return (Relation(cut, cut, follows=True, stride=self.stride),)

    def describe(self, element: Element | None = None, where: str = "") -> str:
        words = ["strictly causal" if self.latency == -1 else "causal"]
        if self.axes != (-1,):
            words.append("in raster order" if self.axes[1:] else f"along axis {self.axis}")
        if self.latency not in (0, -1):
            words.append(f"with a latency of {samples_text(self.latency, self.sample_rate, ndim=len(self.axes))}")
        return " ".join(filter(None, [*words, where]))

    def __repr__(self) -> str:
        stride = tuple(int(s) if s.denominator == 1 else float(s) for s in self.stride or ())
        options = {
            "axis": None if self.axis == -1 else self.axis,
            "latency": self.latency or None,
            "stride": stride[0] if len(stride) == 1 else stride or None,
            "sample_rate": self.sample_rate and f"{self.sample_rate:.10g}",
        }
        return f"Causal({', '.join(f'{name}={value}' for name, value in options.items() if value is not None)})"
