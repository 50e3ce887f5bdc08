"""Convolutions over a group of flips and turns (Cohen and Welling), and kernels that such a group keeps."""

import math
from abc import ABC
from dataclasses import dataclass
from typing import Literal

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from symconv import limits
from symconv.arguments import one_of, set_fields, wholes
from symconv.claims.groups import Group, as_group
from symconv.claims.symmetries import Symmetry, Turn
from symconv.errors import SymconvError
from symconv.graph import lowerings
from symconv.graph.nodes import Builder, Node
from symconv.graph.primitives import Combine
from symconv.layers.base import Layer
from symconv.layers.framing import PaddingOption, PerAxis
from symconv.layers.weighted import Weighted


def _turns(group: Group, size: tuple[int, ...]) -> list[Turn]:
    """Each member of the group, as it acts on an array that ends in a kernel of ``size``."""
    axes = tuple(axis - len(size) for axis in group.locate(len(size)))
    turns = [Turn(matrix, axes=axes) for matrix in group.matrices]
    if any(tuple(size[axis] for axis in turn.motion(len(size))[0]) != size for turn in turns):
        raise SymconvError(f"group={group!r} does not map a kernel of size {size} onto itself; use equal sides.")
    return turns


def symmetric_kernel(size: PerAxis, group: Symmetry, *, name: str = "w") -> np.ndarray:
    """The most general kernel that commutes with ``group``: one SymPy symbol for each orbit of its taps.

    Kernels with the same ``name`` share their symbols, and so their weights.

    Examples
    --------
    >>> sc.symmetric_kernel((3, 3), sc.C4)
    array([[w0, w1, w0],
           [w1, w2, w1],
           [w0, w1, w0]], dtype=object)
    """
    size = wholes(size, "size", least=1)
    limits.refuse_above(limits.KERNEL_SIDE, math.prod(size), "the number of taps", "Use a smaller size.")
    taps = np.arange(math.prod(size)).reshape(size)
    first_of_orbit = np.min([turn(taps) for turn in _turns(as_group(group), size)], axis=0)
    orbits, numbers = np.unique(first_of_orbit, return_inverse=True)
    return np.array([sp.Symbol(f"{name}{number}") for number in range(len(orbits))])[numbers.reshape(size)]


@dataclass(frozen=True, init=False, repr=False, eq=False)
class GroupWeighted(Weighted, ABC):
    """A convolution that applies each filter once in every orientation. Channels count filters, not orientations."""

    group: Group

    def __init__(
        self,
        size: PerAxis,
        group: Symmetry,
        *,
        weights: ArrayLike | None = None,
        stride: PerAxis = 1,
        padding: PaddingOption = "valid",
        mode: str = "zeros",
        dilation: PerAxis = 1,
        bias: bool | ArrayLike = False,
        in_channels: int = 1,
        out_channels: int = 1,
    ) -> None:
        size = wholes(size, "size", least=1)
        self._configure(size, weights, bias, (in_channels, out_channels), stride, dilation, padding, mode)
        set_fields(self, group=as_group(group))
        _turns(self.group, size)
        self._check_weights(self.stored_shape)

    @property
    def _orientations_read(self) -> int:
        return self.takes // self.in_channels

    @property
    def stored_shape(self) -> tuple[int, ...]:
        orientations = [self._orientations_read] if isinstance(self, GroupConv) else []
        return (*self._channel_axes(self.out_channels, self.in_channels), *orientations, *self.size)

    def _bank(self, filters: np.ndarray) -> np.ndarray:
        """The filter for orientation g reads orientation h with the weights of g⁻¹h, turned by g."""
        filters = filters.reshape(self.out_channels, self.in_channels, self._orientations_read, *self.size)
        relative = self.group.quotients if isinstance(self, GroupConv) else np.zeros((len(self.group), 1), int)
        turns = _turns(self.group, self.size)
        return np.stack([turn(filters[:, :, reads]) for turn, reads in zip(turns, relative, strict=True)], axis=1)

    def lower(self, graph: Builder, x: Node, name: str) -> Node:
        shape = (self.out_channels * len(self.group), self.takes, *self.size)
        weights = self._weights_of(name, self.stored_shape, shape, self._bank)
        bias = self._bias_of(name, repeats=len(self.group))
        x = self.frame.padded(graph, x)
        return lowerings.window(graph, x, self.size, self.stride, self.dilation, "conv", weights, bias)

    def settings(self) -> str:
        return f"{self.group!r}, {self.frame}"


@dataclass(frozen=True, init=False, repr=False, eq=False)
class LiftConv(GroupWeighted):
    """Apply each filter in every orientation of ``group``: channel ``o * len(group) + g`` is filter o turned by g.

    The other arguments are those of :class:`Conv`.
    """


@dataclass(frozen=True, init=False, repr=False, eq=False)
class GroupConv(GroupWeighted):
    """Convolve over space and over the orientations that :class:`LiftConv` produced.

    ``in_channels`` and ``out_channels`` count filters, each with ``len(group)`` orientations, and ``weights`` has an
    axis for those before its spatial ones.
    """

    @property
    def takes(self) -> int:
        return self.in_channels * len(self.group)


@dataclass(frozen=True, init=False, repr=False, eq=False)
class GroupPool(Layer):
    """Reduce each filter's orientations to one channel, by their "max", "mean" or "sum"."""

    group: Group
    reduction: Literal["sum", "mean", "max"]
    needs_grid = False

    def __init__(self, group: Symmetry, reduction: str = "max") -> None:
        set_fields(self, group=as_group(group), reduction=one_of(reduction, "reduction", ("max", "mean", "sum")))

    @property
    def needs_channels(self) -> int:
        return len(self.group)

    def lower(self, graph: Builder, x: Node, name: str) -> Node:
        if x.channels % len(self.group):
            raise SymconvError(
                f"{graph.origin} needs {len(self.group)} orientations of each filter, but {x.channels} channel(s) "
                "reach it. Put a LiftConv of the same group before it."
            )
        return graph.add(Combine(np.arange(x.channels).reshape(-1, len(self.group)), self.reduction), x)

    def settings(self) -> str:
        return f"{self.group!r}, {self.reduction}"
