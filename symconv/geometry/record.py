"""What ``analyze`` returns."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, ClassVar, NamedTuple

import numpy as np

from symconv import display
from symconv.arguments import Whole, shape_text, wholes
from symconv.errors import SymconvError
from symconv.geometry.axes import Axis
from symconv.geometry.mirror_sizes import MirrorSizes
from symconv.geometry.offsets import Range
from symconv.graph.nodes import Sides
from symconv.graph.reach.record import End
from symconv.graph.spans import Spans


class LayerGeometry(NamedTuple):
    """A row of :attr:`Geometry.layers`: the map after one layer, measured against the model's input."""

    name: str
    kind: str
    channels: int
    sides: tuple[Whole, ...]
    stride: tuple[Fraction | None, ...]
    period: tuple[int | None, ...]
    receptive_field: tuple[int | None, ...]
    context: tuple[tuple[int | None, int | None] | None, ...]
    lookahead: tuple[int | None, ...]
    mirror_offset: tuple[Fraction | None, ...]
    latency: tuple[int | None, ...]
    upper_bounds: tuple[str, ...]


class Geometry(ABC):
    """How a model's output lies over its input. For a classifier, it describes the last map that has a grid.

    Each figure has one entry for each spatial axis, which is ``None`` if it is unbounded or does not exist, and a SymPy
    expression if the layers have symbols for sizes. Each is worked out when it is first read.

    Attributes
    ----------
    measured : bool
        Whether it was found by running a function, and not from a trace. The reach is then only a lower bound.
    axes : tuple of int
        The axes of the input that hold positions.
    shape : tuple
        The input as the model takes it, with ``None`` for an infinite side. Of several inputs, a mapping by name.
    input_sides, sides : tuple
        The sides of the input, and of the map that is described.
    sample_rate : tuple of float
        As it was given to :func:`analyze`, for each axis.
    global_layers : tuple of str
        The names of the layers that read the whole input.
    is_classifier : bool
        Whether the model's own output has no grid, so that the figures describe an earlier map.
    has_size : bool
        Whether the input's size and the layers' sizes are all numbers, which :attr:`spoiled` needs.
    """

    measured: ClassVar[bool]
    shape: Sides | Mapping[str, Sides]
    axes: tuple[int, ...]
    input_sides: Sides
    sides: Sides
    sample_rate: tuple[float | None, ...]
    global_layers: tuple[str, ...] = ()
    is_classifier = False
    has_size = True

    @property
    @abstractmethod
    def inside(self) -> tuple[Axis, ...]:
        """For each axis, the figures far from the ends, where no boundary rule plays a part."""

    @property
    def stride(self) -> tuple[Fraction | None, ...]:
        """Input positions for each output position."""
        return tuple(axis.stride for axis in self.inside)

    @property
    def period(self) -> tuple[int | None, ...]:
        """The smallest input shift that moves the output by whole positions, for all weights."""
        return tuple(axis.period for axis in self.inside)

    @property
    def receptive_field(self) -> tuple[int | None, ...]:
        """The widest span of input that one output reads."""
        return tuple(axis.receptive_field for axis in self.inside)

    @property
    def window_span(self) -> tuple[int | None, ...]:
        """The receptive field of the windows alone, without what is read through global layers."""
        return tuple(axis.window_span for axis in self.inside)

    @property
    def context(self) -> tuple[tuple[int | None, int | None] | None, ...]:
        """For multiples a, b of the period, outputs [a, b) / stride read [a - before, b + after).

        One of the two is ``None`` if the reads have no bound on that side, as behind a recurrent layer.
        """
        return tuple(axis.context for axis in self.inside)

    @property
    @abstractmethod
    def lookahead(self) -> tuple[int | None, ...]:
        """How far output i reads past the input ⌊i · stride⌋. What the boundary rule reads counts."""

    @property
    @abstractmethod
    def latency(self) -> tuple[int | None, ...]:
        """The least L ≥ 0 such that no output i reads at or past ⌈(i + 1) · stride⌉ + L; 0 means causal."""

    @property
    @abstractmethod
    def offset(self) -> tuple[Fraction | None, ...]:
        """How far the middle of what an output reads lies after that of its own frame, in input positions."""

    @property
    @abstractmethod
    def upper_bounds(self) -> tuple[str, ...]:
        """The names of the figures that are only upper bounds, along some axis."""

    @property
    def size_dependent(self) -> tuple[str, ...]:
        """For a shape with open sides, the names of the figures that differ between its sizes.

        Each holds its largest value, or ``None`` if it has none.
        """
        return ()

    @property
    @abstractmethod
    def lower_bounds(self) -> tuple[str, ...]:
        """The names of the figures that are only lower bounds, as those of a measured reach are."""

    def _need_size(self) -> None:
        if not self.has_size:
            raise SymconvError(
                "which outputs are spoiled depends on the size; give analyze() a shape, with numbers for every size."
            )

    @property
    @abstractmethod
    def spoiled(self) -> np.ndarray:
        """A boolean array over the output grid, true where the value relies on the boundary rule."""

    @property
    @abstractmethod
    def spoiled_runs(self) -> tuple[Spans, ...]:
        """For each axis, the runs (start, stop) of spoiled outputs. Unlike :attr:`spoiled`, it needs no large array."""

    @property
    @abstractmethod
    def mirror_offset_range(self) -> tuple[Range | None, ...]:
        """The (least, most) between which :attr:`mirror_offset` lies, over all outputs and all branches."""

    @property
    def mirror_offset(self) -> tuple[Fraction | None, ...]:
        """How far the output grid of the flipped input, flipped back, lies from the plain one, in output positions.

        It is ``None`` where no one number holds, as after uneven resizing or branches that disagree.
        """
        return tuple(map(single_offset, self.mirror_offset_range))

    @property
    @abstractmethod
    def mirror_sizes(self) -> tuple[MirrorSizes | None, ...]:
        """For each axis, the input sizes at which flipping the input equals flipping the kernels."""

    @property
    @abstractmethod
    def layers(self) -> tuple[LayerGeometry, ...]:
        """The same figures after each layer, in the order in which the layers finish."""

    @abstractmethod
    def _ends_read_by(self, position: tuple[int, ...]) -> list[tuple[End, End]]:
        """For each axis, the first and the last input that one output reads. They may be infinite."""

    def field_of(self, position: Sequence[int]) -> tuple[tuple[int, int], ...]:
        """For each axis, the run (start, stop) of input that the output at ``position`` reads. It may overhang."""
        self._need_size()
        position = wholes(position, "position", len(self.sides), least=0)
        if any(index >= side for index, side in zip(position, self.sides, strict=True)):
            raise SymconvError(f"position={position} lies outside the output, whose size is {shape_text(self.sides)}.")
        return tuple(
            (0 if first == -math.inf else first, side if last == math.inf else last + 1) if first <= last else (0, 0)
            for (first, last), side in zip(self._ends_read_by(position), self.input_sides, strict=True)
        )

    def table(self) -> str:
        """:attr:`layers` as aligned text."""
        return display.as_table(self)

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain data for JSON.

        ``spoiled`` holds :attr:`spoiled_runs`, ``mirror_sizes`` their printed rules, and fractions are floats.
        """
        return display.as_data(self)

    def plot(self, axes: Any = None, *, position: Sequence[int] | None = None) -> Any:
        """Draw the spoiled map, and the input that one output reads.

        Parameters
        ----------
        axes : two Matplotlib axes, optional
            Given one alone, it draws the spoiled map.
        position : tuple of int, optional
            The output whose receptive field is drawn; by default the central one.

        Returns
        -------
        The axes that were drawn on. Of a volume, they show the plane of the last two axes through ``position``.
        """
        self._need_size()
        centre = [side // 2 for side in self.sides]
        return display.plot(
            self, axes, wholes(centre if position is None else position, "position", len(centre), least=0)
        )

    def __str__(self) -> str:
        return display.as_text(self)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)}" for name in ("shape", *Axis._fields[:4]))
        return f"Geometry({fields}, measured=True)" if self.measured else f"Geometry({fields})"

    def _repr_html_(self) -> str:
        return display.as_html(self)


def single_offset(offsets: Range | None) -> Fraction | None:
    """The one offset in a range, if it has only one."""
    return offsets.least if offsets and offsets.least == offsets.most else None


class Geometries(Mapping[str, Geometry]):
    """The :class:`Geometry` of each of a model's outputs, by name."""

    def __init__(self, by_name: Mapping[str, Geometry]) -> None:
        self._by_name = dict(by_name)

    def __getitem__(self, name: str | int) -> Geometry:
        """A tuple's outputs are named "0", "1" and so on, and also answer to those numbers."""
        return self._by_name[str(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)

    def __getattr__(self, name: str) -> object:
        hint = f"; pick an output first, from {list(self)}" if name[0] != "_" and hasattr(Geometry, name) else ""
        raise AttributeError(f"the geometries of several outputs have no {name!r}{hint}.")

    def table(self) -> str:
        """The table of each output."""
        return display.as_table(self)

    def to_dict(self) -> dict[str, Any]:
        """:meth:`Geometry.to_dict` of each output, by name."""
        return display.as_data(self)

    def __str__(self) -> str:
        return display.as_text(self)

    def __repr__(self) -> str:
        return f"Geometries({self._by_name!r})"

    def _repr_html_(self) -> str:
        return display.as_html(self)
