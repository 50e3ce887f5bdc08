"""Common layers in terms of the primitives, shared by every front end."""

import math
from fractions import Fraction
from functools import lru_cache
from typing import Literal

import numpy as np

from symconv.graph.functions import FUNCTIONS, Call, Elementwise, Slot
from symconv.graph.nodes import Builder, Node
from symconv.graph.primitives import Pad, Pointwise, Sides, Spread, Stencil, Window
from symconv.graph.weights import Known, Weights, repeated, reversed_taps
from symconv.sizes import Size, larger, surely_nonnegative, surely_zero


def pad(graph: Builder, x: Node, before: Sides, after: Sides, mode: str = "constant", fill: float = 0) -> Node:
    """Pad or crop. Pads that add up to one are merged, so that a symmetry of their sum is seen."""
    amounts = (*before, *after)
    if all(map(surely_zero, amounts)):
        return x
    if all(surely_nonnegative(-amount) for amount in amounts):
        mode, fill = "constant", 0
    earlier = x.op
    if isinstance(earlier, Pad) and (earlier.mode, earlier.fill) == (mode, fill) and _merges(earlier, before, after):
        before = tuple(a + b for a, b in zip(earlier.before, before, strict=True))
        after = tuple(a + b for a, b in zip(earlier.after, after, strict=True))
        x = x.inputs[0]
    return graph.add(Pad(tuple(before), tuple(after), mode, fill), x)


def _merges(earlier: Pad, before: Sides, after: Sides) -> bool:
    for amounts in zip(earlier.before, earlier.after, before, after, strict=True):
        one_is_idle = all(map(surely_zero, amounts[:2])) or all(map(surely_zero, amounts[2:]))
        both_fill = earlier.mode == "constant" and all(map(surely_nonnegative, amounts))
        if not (one_is_idle or both_fill):
            return False
    return True


def window(
    graph: Builder,
    x: Node,
    size: Sides,
    stride: Sides,
    dilation: Sides,
    op: Literal["conv", "max", "sum", "mean"] | Stencil,
    weights: Weights | None = None,
    bias: Weights | None = None,
    groups: int = 1,
    *,
    skips_zeros: bool = False,
) -> Node:
    """A window over an input that is padded already."""
    dilation = tuple(1 if taps == 1 else step for taps, step in zip(size, dilation, strict=True))
    return graph.add(Window(tuple(size), tuple(stride), dilation, op, weights, bias, groups, skips_zeros), x)


def spread_and_pad(
    graph: Builder, x: Node, factor: Sides, before: Sides, after: Sides, *, mode: str = "constant", gaps: bool = False
) -> Node:
    """Insert zeros between pixels, and reach ``before`` the first and ``after`` the last on the finer grid.

    The padding goes in first: only the places of missing pixels rely on the boundary rule, not the zeros between.
    """
    lead = tuple(larger(0, -(-amount // u)) for amount, u in zip(before, factor, strict=True))
    trail = tuple(larger(0, -(-amount // u)) for amount, u in zip(after, factor, strict=True))
    # Equal amounts on both sides keep the padded tensor symmetric; the crop below takes back what is too much.
    extra = tuple(map(larger, lead, trail))
    # The start of a signal must not follow its length, though, or it could not stream.
    front = tuple(own if isinstance(n, Size) else n for own, n in zip(lead, extra, strict=True))
    x = pad(graph, x, front, extra, mode)
    if any(u != 1 for u in factor):
        x = graph.add(Spread(tuple(factor), gaps), x)
    return pad(
        graph,
        x,
        tuple(amount - n * u for amount, n, u in zip(before, front, factor, strict=True)),
        tuple(amount - n * u - (u - 1) for amount, n, u in zip(after, extra, factor, strict=True)),
    )


def transposed_convolution(
    graph: Builder,
    x: Node,
    weights: Weights,
    bias: Weights | None,
    stride: Sides,
    dilation: Sides,
    crop_before: Sides,
    crop_after: Sides,
    groups: int = 1,
    *,
    skips_zeros: bool = False,
) -> Node:
    """A transposed convolution whose full output loses ``crop_*`` pixels (negative for output padding).

    ``weights`` are those of the window that follows the zero insertion: see :func:`transposed_kernel`.
    """
    size = weights.shape[2:]
    reach = [d * (k - 1) for k, d in zip(size, dilation, strict=True)]
    gaps = any(u > 1 and (k < u or d > 1) for k, u, d in zip(size, stride, dilation, strict=True))
    before = tuple(r - crop for r, crop in zip(reach, crop_before, strict=True))
    after = tuple(r - crop for r, crop in zip(reach, crop_after, strict=True))
    x = spread_and_pad(graph, x, stride, before, after, gaps=gaps)
    return window(graph, x, size, (1,) * len(size), dilation, "conv", weights, bias, groups, skips_zeros=skips_zeros)


def transposed_kernel(kernel: np.ndarray, groups: int = 1) -> np.ndarray:
    """A kernel of shape (in, out / groups, *size), as PyTorch and ONNX store it, as (out, in / groups, *size)."""
    inputs, outputs, *size = kernel.shape
    swapped = kernel.reshape(groups, inputs // groups, outputs, *size).swapaxes(1, 2)
    return reversed_taps(swapped.reshape(groups * outputs, inputs // groups, *size))


def one_hot_kernel(size: Sides) -> np.ndarray:
    """The kernel of shape (taps, 1, *size) whose row t is 1 at tap t alone."""
    taps = math.prod(size)
    return np.eye(taps, dtype=np.int64).reshape(taps, 1, *size)


def patches(graph: Builder, x: Node, size: Sides, stride: Sides, dilation: Sides) -> Node:
    """Each window's pixels as channels, channel by channel. With the stride of its size it is a pixel unshuffle."""
    weights = repeated(Known((math.prod(size), 1, *size), lambda: one_hot_kernel(size), learned=False), x.channels)
    return window(graph, x, size, stride, dilation, "conv", weights, groups=x.channels, skips_zeros=True)


def pixel_shuffle(graph: Builder, x: Node, factor: Sides) -> Node:
    """Move runs of channels into blocks of ``factor`` pixels."""
    taps, zeros = math.prod(factor), (0,) * len(factor)
    kernel = Known((1, taps, *factor), lambda: transposed_kernel(one_hot_kernel(factor)), learned=False)
    groups = x.channels // taps
    return transposed_convolution(
        graph, x, repeated(kernel, groups), None, factor, (1,) * len(factor), zeros, zeros, groups, skips_zeros=True
    )


@lru_cache(maxsize=4096)
def pointwise(function: str | Elementwise, *operands: Slot | float | Fraction) -> Pointwise:
    """The primitive for a function of the table on inputs and numbers; by default, on one input."""
    return Pointwise(Call(FUNCTIONS[function] if isinstance(function, str) else function, operands or (Slot.INPUT,)))


def ones_like(graph: Builder, x: Node) -> Node:
    """Ones on the grid of ``x``: padded and summed, they count the pixels in a window."""
    return graph.add(pointwise("ones"), x)


ADD = pointwise("add", Slot.INPUT, Slot.INPUT)
MULTIPLY = pointwise("mul", Slot.INPUT, Slot.INPUT)
