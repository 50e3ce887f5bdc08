"""Traced tensors, constants, and the ways in which an operation on them fails."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from symconv.errors import SymconvError
from symconv.graph.functions import Elementwise, Slot
from symconv.graph.nodes import Builder, Layout, Node, Origin
from symconv.graph.patterns import Index, Pattern, array_of, axes_of, entries, reshaped, substituted
from symconv.graph.ties import rearranged
from symconv.sizes import is_open


class Unsupported(Exception):
    """An operation that has no lowering. The text follows the layer's name in a sentence."""


class WrongAxes(Unsupported):
    """An operation that might have a lowering if other axes of the input were the spatial ones."""


class Misfit(SymconvError):
    """Operands whose shapes do not fit together."""


class Part(NamedTuple):
    """A factor of an array axis: the whole spatial ``axis`` of the graph, or with ``None`` a run of channels."""

    size: int
    axis: int | None = None

    @property
    def order(self) -> int:
        """Where a node has it: the channels come first."""
        return -1 if self.axis is None else self.axis


Parts: TypeAlias = tuple[Part, ...]


class InputBuilder(Builder):
    """A builder that remembers how the input lies in the user's array.

    ``stated`` tells that the user named the spatial axes. They are then never doubted, and all others hold channels.
    ``interleaved_by`` has the layer whose reshape laid a node's channels between its pixels, which adds no node yet.
    """

    def __init__(self, layout: Layout, *, stated: bool = False) -> None:
        channels = math.prod(size for axis, size in enumerate(layout.shape) if axis not in layout.axes)
        super().__init__(channels, tuple(layout.shape[axis] for axis in layout.spatial))
        self.layout, self.stated = layout, stated
        self.interleaved_by: dict[Node, Origin] = {}

    @contextmanager
    def within(self, origin: Origin) -> Iterator[None]:
        """Add nodes on behalf of an earlier layer."""
        later, self.origin = self.origin, origin
        try:
            yield
        finally:
            self.origin = later


class ScoreStep(NamedTuple):
    """A function of attention scores, which stand at its slot. Its constants are laid out as (batch, queries, keys)."""

    function: str | Elementwise
    operands: tuple[Slot | float | Constant, ...] = ()


class Scores(NamedTuple):
    """``query @ key`` after the steps of its ``history``.

    The queries and the keys now lie along the axes ``places``. If it ``is_swapped``, the two have changed their roles.
    """

    query: Traced
    key: Traced
    places: tuple[int, int]
    history: tuple[ScoreStep, ...] = ()
    is_swapped: bool = False

    def then(self, function: str | Elementwise, *operands: Slot | float | Constant) -> Scores:
        return self._replace(history=(*self.history, ScoreStep(function, operands)))


class RowMaxima(NamedTuple):
    """The largest of each query's scores, whose keys lay along ``axis``."""

    axis: int


class Filling(NamedTuple):
    """The ``values`` of a tensor that takes nothing but its shape from the input."""

    values: Constant


class Repeats(NamedTuple):
    """Repeats of ``source`` along some of its axes of size 1."""

    source: Traced


class BlockWinners(NamedTuple):
    """The place of the largest entry in each block of ``size`` pixels of ``source``."""

    source: Traced
    size: tuple[int, ...]


#: How a tensor was made, where the operation that reads it next has a better lowering if it knows.
Provenance: TypeAlias = Scores | RowMaxima | Filling | Repeats | BlockWinners


class Traced:
    """An array that depends on the input.

    ``axes`` holds the parts of each array axis, outermost first. Every spatial axis of ``node`` that has a grid is
    one part, and the other parts, in order, are its channels. These two define the array. Its ``provenance`` only adds
    a second description, which an operation drops unless it knows how to carry it on.
    """

    __slots__ = ("axes", "graph", "node", "provenance", "shape")

    def __init__(
        self, graph: InputBuilder, node: Node, axes: Iterable[Parts], provenance: Provenance | None = None
    ) -> None:
        self.graph, self.node, self.provenance = graph, node, provenance
        self.axes = tuple(axes)
        self.shape = tuple([parts[0].size if len(parts) == 1 else extent(parts) if parts else 1 for parts in self.axes])

    def made_as(self, provenance: Provenance | None) -> Traced:
        """The same array, with another provenance."""
        return Traced(self.graph, self.node, self.axes, provenance)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def channel_shape(self) -> tuple[int, ...]:
        """The shape of one pixel."""
        return channel_shape(self.axes)

    def axis(self, axis: int) -> int:
        """``axis`` counted from the front."""
        if not -self.ndim <= axis < self.ndim:
            raise Misfit(f"axis {axis} is not among those of a tensor of shape {self.shape}")
        return axis % self.ndim

    def on(self, node: Node, axes: Iterable[Parts] | None = None) -> Traced:
        """``node`` laid out like this tensor, or as ``axes``, with the node's own sides and without collapsed axes."""
        _, sides, grid = node.space
        result = list(self.axes if axes is None else axes)
        for place, parts in enumerate(result):
            for size, k in parts:
                if k is not None and (size is not sides[k] or not grid[k]):
                    result[place] = _resized(parts, sides, grid)
        return Traced(self.graph, node, result)

    def holding(self, node: Node) -> Traced:
        """``node``, which has the channels and the sides of this tensor's own, laid out like it."""
        alike = Traced.__new__(Traced)  # the shape need not be worked out again
        alike.graph, alike.node, alike.axes, alike.shape, alike.provenance = (
            self.graph,
            node,
            self.axes,
            self.shape,
            None,
        )
        return alike

    def with_axis(self, axis: int, parts: Parts) -> tuple[Parts, ...]:
        """Its axes with one replaced."""
        return (*self.axes[:axis], parts, *self.axes[axis + 1 :])

    def __repr__(self) -> str:
        return f"Traced{self.shape}"


@dataclass(slots=True, eq=False)  # never changed, but a frozen one is three times as slow to make
class Constant:
    """An array that ``load`` returns on demand. ``learned`` tells that training may change it.

    If it ``is_buffer``, it counts as learned only since the model holds it. Its ``pattern`` may give its entries as a
    formula in their indices. That holds at every size, so its shape may then have open sides.
    """

    shape: tuple[int, ...]
    load: Callable[[], np.ndarray]
    learned: bool = True
    pattern: Pattern | None = None
    is_buffer: bool = False

    @classmethod
    def of(cls, array: np.ndarray | float, *, learned: bool = False) -> Constant:
        values = np.asarray(array)
        return cls(values.shape, lambda: values, learned)

    @staticmethod
    def of_pattern(shape: Sequence[int], pattern: Pattern) -> Constant:
        shape = tuple(shape)
        pattern = substituted(pattern, lambda axis: 0 if shape[axis] == 1 else Index(axis))
        held = [entry for entry in entries(pattern) if entry.table.learned]

        def load() -> np.ndarray:
            return np.broadcast_to(array_of(pattern, list(map(range, shape))), tuple(map(int, shape)))

        return Constant(shape, load, bool(held), pattern, all(entry.is_buffer for entry in held))

    @staticmethod
    def zeros(shape: Sequence[int]) -> Constant:
        return Constant.of_pattern(shape, 0)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def is_trainable(self) -> bool:
        """Whether it comes from parameters. As a mask, any other constant is part of the architecture."""
        return self.learned and not self.is_buffer

    def _mapped(self, change: Callable[[Pattern], Pattern]) -> Pattern | None:
        return None if self.pattern is None else change(self.pattern)

    def moved(
        self, shape: Sequence[int], move: Callable[[np.ndarray], np.ndarray], pattern: Pattern | None = None
    ) -> Constant:
        """The constant of ``shape`` that ``move`` makes of this one, by only moving its entries."""
        return Constant(tuple(shape), rearranged(self.load, self.shape, move), self.learned, pattern, self.is_buffer)

    def expand(self, shape: Sequence[int]) -> Constant:
        return self.moved(shape, lambda array: np.broadcast_to(array, shape), self.pattern)

    def row(self, number: int) -> Constant:
        first = -self.ndim
        pattern = self._mapped(lambda own: substituted(own, lambda axis: number if axis == first else Index(axis)))
        return self.moved(self.shape[1:], lambda array: array[number], pattern)

    def reshape(self, shape: Sequence[int]) -> Constant:
        pattern = self._mapped(lambda own: reshaped(own, self.shape, shape))
        return self.moved(shape, lambda array: array.reshape(shape), pattern)

    def transpose(self, order: Sequence[int]) -> Constant:
        ndim = self.ndim
        pattern = self._mapped(lambda own: substituted(own, lambda axis: Index(list(order).index(axis + ndim) - ndim)))
        return self.moved([self.shape[axis] for axis in order], lambda array: array.transpose(order), pattern)

    def compact(self) -> np.ndarray:
        """The numbers, with size 1 along each axis that only repeats them, and would after training too."""
        varying = range(-self.ndim, 0) if self.pattern is None else axes_of(self.pattern)
        sizes = [n if axis in varying else 1 for axis, n in enumerate(self.shape, -self.ndim)]
        if self.pattern is not None and is_open(self.shape):
            array = array_of(self.pattern, [*map(range, sizes)])
        else:
            array = self.load()[tuple(map(slice, sizes))]
        array = array[tuple(slice(None) if step else slice(1) for step in array.strides)]
        for axis in range(0 if self.learned else array.ndim):
            first = array[(slice(None),) * axis + (slice(1),)]
            array = first if (array == first).all() else array
        return np.asarray(array)


Array: TypeAlias = Traced | Constant
Operand: TypeAlias = Array | float


def traced(x: Array) -> Traced:
    """The operand of an operation whose other tensors are settings."""
    if not isinstance(x, Traced):
        raise Unsupported("takes its settings from the input")
    return x


def _resized(parts: Parts, sides: Sequence[int], grid: Sequence[bool]) -> Parts:
    return tuple(
        [p if p.axis is None else Part(sides[p.axis], p.axis) for p in parts if p.axis is None or grid[p.axis]]
    )


def broadcast_shape(*shapes: Sequence[int]) -> tuple[int, ...]:
    result = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, size in enumerate(shape, len(result) - len(shape)):
            if size != 1:
                if result[axis] not in (1, size):
                    raise Misfit(f"tensors of shapes {' and '.join(map(str, shapes))} do not broadcast")
                result[axis] = size
    if 0 in result:
        raise Unsupported("makes an empty tensor")
    return tuple(result)


def completed_shape(old: Sequence[int], shape: Sequence[int]) -> tuple[int, ...]:
    """``shape``, with the size in place of its -1 that keeps the number of entries."""
    total, known = math.prod(old), math.prod(size for size in shape if size != -1)
    sizes = tuple(total // max(known, 1) if size == -1 else size for size in shape)
    if math.prod(sizes) != total or any(size < 1 for size in sizes) or list(shape).count(-1) > 1:
        raise Misfit(f"a tensor of shape {tuple(old)} cannot be reshaped to {tuple(shape)}")
    return sizes


def with_rank(x: Traced, rank: int) -> Traced:
    """``x`` with leading axes of size 1."""
    return x if x.ndim == rank else Traced(x.graph, x.node, ((),) * (rank - x.ndim) + x.axes)


def extent(parts: Iterable[Part]) -> int:
    return math.prod([part.size for part in parts])


def channels(size: int) -> Parts:
    """An array axis that holds no space."""
    return () if size == 1 else (Part(size),)


def channel_shape(axes: Iterable[Parts]) -> tuple[int, ...]:
    return tuple([math.prod([part.size for part in parts if part.axis is None]) for parts in axes])


def spatial_in(*axes: Parts) -> tuple[int, ...]:
    """The spatial axes that some array axes hold, in their order there."""
    return tuple([part.axis for parts in axes for part in parts if part.axis is not None])


def holds_space(x: Traced, axis: int) -> bool:
    """Whether an array axis runs over more than one pixel."""
    return any(part.axis is not None and part.size > 1 for part in x.axes[x.axis(axis)])


def merged(parts: Iterable[Part]) -> Parts:
    """``parts`` with neighbouring runs of channels as one."""
    result: list[Part] = []
    for part in parts:
        if part.axis is None and result and result[-1].axis is None:
            result[-1] = Part(result[-1].size * part.size)
        elif part != (1, None):
            result.append(part)
    return tuple(result)
