"""Convolutions on a CPU, of float32 with the channels last, where PyTorch's own choice of kernel is slow."""

import math
from typing import NamedTuple

import torch
from torch.nn import functional as F

from symconv.runtimes.kernels import Shape

_FEW_CHANNELS = 4  # leave most lanes of a vector unit idle
_FEWEST_VALUES = 2**15  # of an input for which rearranging a kernel pays


class Settings(NamedTuple):
    """The last arguments of ``torch.convolution``."""

    stride: Shape
    padding: Shape
    dilation: Shape
    transposed: bool
    output_padding: Shape
    groups: int


def convolution(x: torch.Tensor, kernel: torch.Tensor, bias: torch.Tensor | None, settings: Settings) -> torch.Tensor:
    """As ``torch.convolution``, without output padding."""
    stride, padding, dilation, transposed, zeros, groups = settings
    if groups > 1 or not torch.backends.mkldnn.is_available():
        return torch.convolution(x, kernel, bias, *settings)
    if transposed and kernel.shape[1] <= _FEW_CHANNELS and max(dilation) == 1 and x.numel() >= _FEWEST_VALUES:
        y = _by_phases(x, kernel, bias, settings)
        if not y.sum().isnan():  # or else the zeros that fill up the kernel may have spread a NaN
            return y
    if x.ndim < 5:
        return torch.convolution(x, kernel, bias, *settings)
    # PyTorch judges a volume without its last axis, and gives a thin slab to a kernel that is five times slower.
    if not transposed:
        return torch.mkldnn_convolution(x, kernel, bias, padding, stride, dilation, 1)
    scatter = torch.ops.mkldnn._convolution_transpose_pointwise
    return scatter(x, kernel, bias, padding, zeros, stride, dilation, 1, "none", [], None)


def _by_phases(x: torch.Tensor, kernel: torch.Tensor, bias: torch.Tensor | None, settings: Settings) -> torch.Tensor:
    """A transposed convolution as a plain one, with channels of its own for each phase of the stride."""
    (inputs, outputs, *size), stride, ndim = kernel.shape, settings.stride, x.ndim - 2
    taps, ones = [-(-k // s) for k, s in zip(size, stride, strict=True)], (1,) * ndim
    filled = F.pad(kernel, [n for axis in reversed(range(ndim)) for n in (0, taps[axis] * stride[axis] - size[axis])])
    tap_axes, phase_axes = range(2, 2 * ndim + 2, 2), range(3, 2 * ndim + 2, 2)
    split = filled.reshape(inputs, outputs, *(n for pair in zip(taps, stride, strict=True) for n in pair))
    phased = split.flip(*tap_axes).permute(*phase_axes, 1, 0, *tap_axes).reshape(-1, inputs, *taps)
    biases = None if bias is None else bias.repeat(math.prod(stride))
    y = torch.mkldnn_convolution(x, phased, biases, [n - 1 for n in taps], ones, ones, 1)
    batch, _, *sides = y.shape
    order = [0, *(axis for k in range(ndim) for axis in (1 + k, 1 + ndim + k)), 2 * ndim + 1]
    blocks = y.movedim(1, -1).reshape(batch, *sides, *stride, outputs).permute(order)
    whole = blocks.reshape(batch, *map(math.prod, zip(sides, stride, strict=True)), outputs).movedim(-1, 1)
    ends = zip(x.shape[2:], stride, size, settings.padding, strict=True)
    return whole[(..., *(slice(crop, (n - 1) * s + k - crop) for n, s, k, crop in ends))]
