"""Layers that change the resolution without weights."""

from abc import ABC
from dataclasses import dataclass
from fractions import Fraction
from typing import ClassVar, Literal

from symconv import limits
from symconv.arguments import is_sequence, one_of, set_fields, wholes
from symconv.graph import interpolation, lowerings
from symconv.graph.nodes import Builder, Node
from symconv.graph.primitives import Reduce
from symconv.layers.base import Layer
from symconv.layers.framing import PaddingOption, PerAxis, Windowed, WindowFrame, as_mode, per_axis_text


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Pool(Windowed, ABC):
    """A window that treats each channel alone. A lone number as ``size`` fits any number of axes."""

    reduction: ClassVar[Literal["max", "sum", "mean"]]
    default_mode: ClassVar[str | None]
    any_rank: bool

    def __init__(
        self,
        size: PerAxis,
        *,
        stride: PerAxis | None = None,
        padding: PaddingOption = "valid",
        mode: str | None = None,
        dilation: PerAxis = 1,
    ) -> None:
        mode = self.default_mode if mode is None else as_mode(mode)
        frame = WindowFrame.of(size, size if stride is None else stride, dilation, padding, mode)
        set_fields(self, frame=frame, any_rank=not any(map(is_sequence, (size, stride, padding, dilation))))

    @property
    def ndim(self) -> int | None:
        return None if self.any_rank else len(self.size)

    def lower(self, graph: Builder, x: Node, name: str) -> Node:
        frame = self.frame
        if self.any_rank:
            ndim = len(x.sides)
            padding = frame.padding if isinstance(frame.padding, str) else frame.padding * ndim
            frame = WindowFrame(frame.size * ndim, frame.stride * ndim, frame.dilation * ndim, padding, frame.mode)
        return lowerings.window(graph, frame.padded(graph, x), frame.size, frame.stride, frame.dilation, self.reduction)


@dataclass(frozen=True, init=False, repr=False, eq=False)
class MaxPool(Pool):
    """The maximum of each window. The stride defaults to the size, and the other arguments are as for :class:`Conv`.

    As in PyTorch, padding takes no part in the maximum, unless a ``mode`` is given.
    """

    reduction = "max"
    default_mode = None


@dataclass(frozen=True, init=False, repr=False, eq=False)
class AvgPool(Pool):
    """The mean of each window, padding included. It takes the arguments of :class:`MaxPool`."""

    reduction = "mean"
    default_mode = "zeros"


@dataclass(frozen=True, repr=False)
class GlobalPool(Layer):
    """Reduce each channel to one number: its "max", "mean" or "sum" over all positions."""

    reduction: Literal["sum", "mean", "max"] = "max"
    needs_grid = False

    def __post_init__(self) -> None:
        one_of(self.reduction, "reduction", ("max", "mean", "sum"))

    def lower(self, graph: Builder, x: Node, name: str) -> Node:
        return graph.add(Reduce(tuple(range(len(x.sides))), self.reduction), x)

    def settings(self) -> str:
        return self.reduction


@dataclass(frozen=True, init=False, repr=False)
class Upsample(Layer):
    """Enlarge by a whole ``factor``, in the "nearest" or "linear" ``mode`` of PyTorch without ``align_corners``."""

    factor: tuple[int, ...]
    mode: str
    any_rank: bool

    def __init__(self, factor: PerAxis = 2, *, mode: str = "nearest") -> None:
        mode = one_of("linear" if mode in ("bilinear", "trilinear") else mode, "mode", ("nearest", "linear"))
        set_fields(self, factor=wholes(factor, "factor", least=1), mode=mode, any_rank=not is_sequence(factor))
        limits.refuse_above(limits.KERNEL_SIDE, max(self.factor), "factor", "Use a smaller one.")

    @property
    def ndim(self) -> int | None:
        return None if self.any_rank else len(self.factor)

    def lower(self, graph: Builder, x: Node, name: str) -> Node:
        samplings = []
        for side, factor in zip(x.sides, self.factor * (len(x.sides) if self.any_rank else 1), strict=True):
            outputs, step = None if side is None else side * factor, Fraction(1, factor)
            if self.mode == "nearest":
                samplings.append(interpolation.Sampling(outputs, step, Fraction(0), interpolation.FLOOR))
            else:
                samplings.append(interpolation.half_pixel(outputs, step, interpolation.LINEAR))
        return interpolation.interpolate(graph, x, samplings)

    def settings(self) -> str:
        return f"factor {per_axis_text(self.factor)}, {self.mode}"
