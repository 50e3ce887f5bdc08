"""Convolutions, shared and unshared."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from symconv.arguments import set_fields
from symconv.errors import SymconvError
from symconv.graph import lowerings
from symconv.graph.functions import FUNCTIONS, Call, Slot
from symconv.graph.nodes import Builder, Node
from symconv.graph.primitives import Combine, Pointwise, Position, Space
from symconv.layers.framing import PaddingOption, PerAxis, channel_count
from symconv.layers.weighted import Weighted, kernel_size


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Conv(Weighted):
    """A convolution in any number of axes: ``Y[i, j]`` is the sum of ``K[a, b] * X[i + a, j + b]``.

    Parameters
    ----------
    size : tuple of int or SymPy symbols
        One entry for each spatial axis. With only a size, the weights are unknowns and claims are about all of them.
    weights : array_like, optional
        Numbers or SymPy expressions, of shape ``size``. If channels or groups are given, the shape is
        ``(out_channels, in_channels / groups, *size)``.
    stride, dilation : int, SymPy symbol or tuple
        The step from one window to the next, and from one tap to the next.
    padding : "valid", "same", "full", int or tuple
        A tuple holds a number or a pair (before, after) for each axis. ``"same"`` gives ceil(n / stride) outputs and
        pads an odd pixel after.
    mode : "zeros", "reflect", "replicate" or "circular"
        Padding ``a b c d`` by two gives ``0 0 a b c d 0 0``, ``c b a b c d c b``, ``a a a b c d d d`` and
        ``c d a b c d a b``.
    flip : bool
        Reverse the kernel, for a true convolution instead of deep learning's cross-correlation.
    bias : bool or array_like
        ``True`` adds an unknown bias; a number, or one for each out channel, adds that.
    in_channels, out_channels, groups : int
        As in PyTorch. Each defaults to 1, or to what ``weights`` implies.

    Examples
    --------
    >>> sc.Conv(weights=[1, 0, -1], padding="same")(np.array([1, 2, 4, 8]))
    array([-2, -3, -6,  4])
    """

    flip: bool
    groups: int

    def __init__(
        self,
        size: PerAxis | None = None,
        *,
        weights: ArrayLike | None = None,
        stride: PerAxis = 1,
        padding: PaddingOption = "valid",
        mode: str = "zeros",
        dilation: PerAxis = 1,
        flip: bool = False,
        bias: bool | ArrayLike = False,
        in_channels: int | None = None,
        out_channels: int | None = None,
        groups: int | None = None,
    ) -> None:
        size, counts = kernel_size(size, weights, (in_channels, out_channels, groups) != (None, None, None))
        groups = channel_count(1 if groups is None else groups, "groups")
        outputs, inputs = counts or (groups, 1)
        channels = (
            inputs * groups if in_channels is None else in_channels,
            outputs if out_channels is None else out_channels,
        )
        self._configure(size, weights, bias, channels, stride, dilation, padding, mode)
        set_fields(self, flip=bool(flip), groups=groups)
        if self.in_channels % groups or self.out_channels % groups:
            raise SymconvError(f"groups={groups} must divide in_channels={channels[0]} and out_channels={channels[1]}.")
        self._check_weights(self.stored_shape)

    @property
    def stored_shape(self) -> tuple[int, ...]:
        return (*self._channel_axes(self.out_channels, self.in_channels // self.groups), *self.size)

    def lower(self, graph: Builder, x: Node, name: str) -> Node:
        shape = (self.out_channels, self.in_channels // self.groups, *self.size)
        weights = self._weights_of(name, self.stored_shape, shape, flipped=self.flip)
        x = self.frame.padded(graph, x)
        return lowerings.window(
            graph, x, self.size, self.stride, self.dilation, "conv", weights, self._bias_of(name), self.groups
        )


@dataclass(frozen=True, init=False, repr=False, eq=False)
class ConvTranspose(Weighted):
    """A transposed convolution: each pixel adds a copy of the kernel, ``stride`` pixels after the last.

    The arguments are those of :class:`Conv`. As in PyTorch, ``padding`` is cropped from the output, and weights with
    channel axes have the shape ``(in_channels, out_channels, *size)``.
    """

    def __init__(
        self,
        size: PerAxis | None = None,
        *,
        weights: ArrayLike | None = None,
        stride: PerAxis = 1,
        padding: PaddingOption = 0,
        dilation: PerAxis = 1,
        bias: bool | ArrayLike = False,
        in_channels: int | None = None,
        out_channels: int | None = None,
    ) -> None:
        size, counts = kernel_size(size, weights, (in_channels, out_channels) != (None, None))
        inputs, outputs = counts or (1, 1)
        channels = (inputs if in_channels is None else in_channels, outputs if out_channels is None else out_channels)
        padding = 0 if isinstance(padding, str) and padding == "valid" else padding
        self._configure(size, weights, bias, channels, stride, dilation, padding, "zeros")
        if isinstance(self.padding, str) or self.size_symbols():
            raise SymconvError(f"ConvTranspose ({self.settings()}) needs numbers as its size, stride and padding.")
        self._check_weights(self.stored_shape)

    @property
    def stored_shape(self) -> tuple[int, ...]:
        return (*self._channel_axes(self.in_channels, self.out_channels), *self.size)

    def _window_kernel(self, stored: np.ndarray) -> np.ndarray:
        return lowerings.transposed_kernel(stored.reshape(self.in_channels, self.out_channels, *self.size))

    def lower(self, graph: Builder, x: Node, name: str) -> Node:
        weights = self._weights_of(
            name,
            self.stored_shape,
            (self.out_channels, self.in_channels, *self.size),
            self._window_kernel,
        )
        before, after = zip(*self.padding, strict=True)
        bias = self._bias_of(name)
        return lowerings.transposed_convolution(graph, x, weights, bias, self.stride, self.dilation, before, after)


@dataclass(frozen=True, init=False, repr=False, eq=False)
class LocallyConnected(Weighted):
    """Like :class:`Conv`, but with a kernel of its own at each output position.

    ``weights`` has the shape of a convolution's, followed by the output's spatial shape. A bias is shared.
    """

    def __init__(
        self,
        size: PerAxis,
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
        self._configure(size, weights, bias, (in_channels, out_channels), stride, dilation, padding, mode)
        if not all(isinstance(taps, int) for taps in self.size):
            raise SymconvError(f"size={size!r} is not allowed; LocallyConnected needs numbers.")

    def lower(self, graph: Builder, x: Node, name: str) -> Node:
        x = lowerings.patches(graph, self.frame.padded(graph, x), self.size, self.stride, self.dilation)
        products = np.arange(self.out_channels * self.in_channels * math.prod(self.size))
        space = Space(len(products), x.sides, x.grid)
        stored = (*self._channel_axes(self.out_channels, self.in_channels), *self.size, *x.sides)
        weights = self._weights_of(name, stored, (space.channels, *x.sides), np.asarray)
        x = graph.add(Combine(products[:, None] % x.channels), x)
        x = graph.add(lowerings.MULTIPLY, x, graph.add(Position(space, weights)))
        x = graph.add(Combine(products.reshape(self.out_channels, -1)), x)
        bias = self._bias_of(name)
        shift = Call(FUNCTIONS["add"], (Slot.INPUT, Slot.PARAMETER))
        return x if bias is None else graph.add(Pointwise(shift, (bias,)), x)
