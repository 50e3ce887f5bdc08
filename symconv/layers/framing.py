"""The size, stride, dilation and padding that convolutions and pools share."""

from __future__ import annotations

import math
from abc import ABC
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import sympy as sp

from symconv import limits
from symconv.arguments import Whole, is_sequence, one_of, whole, wholes
from symconv.errors import SymconvError
from symconv.graph import lowerings
from symconv.graph.nodes import Builder, Node
from symconv.graph.primitives import BOUNDARY_RULES, Sides
from symconv.layers.base import Layer
from symconv.sizes import larger

Padding = str | tuple[tuple[Whole, Whole], ...]
MODES = ("zeros", *BOUNDARY_RULES)
# What NumPy and SciPy call the same rules.
_OTHER_NAMES = {
    "constant": "zeros", "mirror": "reflect", "edge": "replicate", "nearest": "replicate", "wrap": "circular",
}  # fmt: skip


#: One size for every axis, or one for each. It may be a SymPy expression.
PerAxis: TypeAlias = int | sp.Expr | Sequence[int | sp.Expr]
#: A name such as "same", one amount, or for each axis an amount or a pair (before, after).
PaddingOption: TypeAlias = str | int | sp.Expr | Sequence[PerAxis]


def as_mode(mode: object) -> str:
    if isinstance(mode, str) and mode in _OTHER_NAMES:
        raise SymconvError(
            f"mode={mode!r} is unknown; use one of {', '.join(map(repr, MODES))}. Did you mean {_OTHER_NAMES[mode]!r}?"
        )
    return one_of(mode, "mode", MODES)


def as_padding(padding: object, ndim: int) -> Padding:
    """A name, or the amounts (before, after) for each axis."""
    if isinstance(padding, str):
        return one_of(padding, "padding", ("valid", "same", "full"))
    entries = list(padding) if is_sequence(padding) else [padding] * ndim
    if ndim == 1 and len(entries) == 2:
        entries = [entries]
    if len(entries) != ndim or any(is_sequence(entry) and len(entry) != 2 for entry in entries):
        raise SymconvError(
            f"padding={padding!r} is not allowed; give a number or a pair (before, after) for each of {ndim} axes."
        )
    pairs = [wholes(entry, "padding", 2, least=0, symbolic=True) for entry in entries]
    return tuple((before, after) for before, after in pairs)


def pad_in_mode(graph: Builder, x: Node, before: Sides, after: Sides, mode: str | None) -> Node:
    """Pad as a layer's ``mode`` says; ``None`` pads with what no maximum picks."""
    if mode in BOUNDARY_RULES:
        return lowerings.pad(graph, x, before, after, mode)
    return lowerings.pad(graph, x, before, after, "constant", 0 if mode else -math.inf)


def per_axis_text(values: tuple[object, ...]) -> str:
    return str(values[0]) if len(set(values)) == 1 else str(tuple(values))


@dataclass(frozen=True)
class WindowFrame:
    """Where a layer's windows lie."""

    size: Sides
    stride: Sides
    dilation: Sides
    padding: Padding
    mode: str | None

    @classmethod
    def of(
        cls, size: PerAxis, stride: PerAxis, dilation: PerAxis, padding: PaddingOption, mode: str | None
    ) -> WindowFrame:
        size = wholes(size, "size", least=1, symbolic=True)
        limits.refuse_above(limits.SPATIAL_AXES, len(size), "the number of axes in size", "Merge or drop axes.")
        for taps in size:
            if isinstance(taps, int):
                limits.refuse_above(limits.KERNEL_SIDE, taps, "a side of the kernel", "Use a smaller size.")
        return cls(
            size,
            wholes(stride, "stride", len(size), least=1, symbolic=True),
            wholes(dilation, "dilation", len(size), least=1, symbolic=True),
            as_padding(padding, len(size)),
            mode,
        )

    def amounts(self, axis: int, side: Whole) -> tuple[Whole, Whole]:
        """The padding before and after an axis of ``side`` pixels."""
        if not isinstance(self.padding, str):
            return self.padding[axis]
        overlap, stride = self.dilation[axis] * (self.size[axis] - 1), self.stride[axis]
        if self.padding != "same":
            return (overlap, overlap) if self.padding == "full" else (0, 0)
        # The infinite grid counts as a side that the stride divides.
        total = overlap - (stride - 1 if side is None else (side - 1) % stride)
        if stride != 1:
            total = sp.Max(total, 0) if isinstance(total, sp.Expr) else larger(total, 0)
        return total // 2, total - total // 2

    def padded(self, graph: Builder, x: Node) -> Node:
        before, after = zip(*(self.amounts(axis, side) for axis, side in enumerate(x.sides)), strict=True)
        return pad_in_mode(graph, x, before, after, self.mode)

    def symbols(self) -> set[sp.Symbol]:
        amounts = [] if isinstance(self.padding, str) else [amount for pair in self.padding for amount in pair]
        numbers = (*self.size, *self.stride, *self.dilation, *amounts)
        return {symbol for number in numbers if not isinstance(number, int) for symbol in number.free_symbols}

    def sized(self, values: Mapping[sp.Symbol, int]) -> WindowFrame:
        size, stride, dilation = (sp.Tuple(*part).subs(values) for part in (self.size, self.stride, self.dilation))
        padding = self.padding if isinstance(self.padding, str) else sp.Tuple(*self.padding).subs(values)
        return WindowFrame.of(size, stride, dilation, padding, self.mode)

    def __str__(self) -> str:
        words = [f"kernel {per_axis_text(self.size)}"]
        for name, values in (("stride", self.stride), ("dilation", self.dilation)):
            if set(values) != {1}:
                words.append(f"{name} {per_axis_text(values)}")
        padding = self.padding
        if not isinstance(padding, str):
            padding = per_axis_text(tuple(before if before == after else (before, after) for before, after in padding))
        if padding not in ("valid", "0"):
            words.append(f"padding {padding}" + ("" if self.mode in (None, "zeros") else f", {self.mode}"))
        return ", ".join(words)


class Windowed(Layer, ABC):
    """A layer that slides a window."""

    frame: WindowFrame

    @property
    def ndim(self) -> int | None:
        return len(self.frame.size)

    @property
    def size(self) -> Sides:
        return self.frame.size

    @property
    def stride(self) -> Sides:
        return self.frame.stride

    @property
    def dilation(self) -> Sides:
        return self.frame.dilation

    @property
    def padding(self) -> Padding:
        return self.frame.padding

    @property
    def mode(self) -> str | None:
        return self.frame.mode

    def settings(self) -> str:
        return str(self.frame)

    def size_symbols(self) -> set[sp.Symbol]:
        return self.frame.symbols()

    def sized(self, values: Mapping[sp.Symbol, int]) -> Layer:
        return self.but(frame=self.frame.sized(values))


def channel_count(value: object, name: str) -> int:
    count = whole(value, name, least=1)
    limits.refuse_above(limits.CHANNELS, count, name, "Use fewer channels.")
    return count
