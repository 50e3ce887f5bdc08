"""Convolutions on a CPU, of float32 with the channels last, where PyTorch's own choice of kernel is slow.

A transposed convolution is a plain one for each *phase* of its stride: with a stride of 2, the even taps make the even
outputs, and the odd taps the odd ones.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch.nn import functional as F

from symconv.runtimes.kernels import Shape, Sliding

_FEW_CHANNELS = 4  # leave most lanes of a vector unit idle
_FEWEST_VALUES = 2**15  # of an input for which rearranging a kernel pays


def with_channels_last(x: torch.Tensor) -> torch.Tensor:
    """Also for a single channel, whose stride alone tells a convolution how to lay out its result."""
    last = x.movedim(1, -1)
    return last.contiguous().view(-1).view(last.shape).movedim(-1, 1)


def by_phases(
    x: torch.Tensor, kernel: torch.Tensor, bias: torch.Tensor | None, sliding: Sliding
) -> torch.Tensor | None:
    """A transposed convolution of one group, or ``None`` where PyTorch's own is as quick."""
    if max(sliding.dilation) > 1 or x.numel() < _FEWEST_VALUES:
        return None
    if kernel.shape[1] <= _FEW_CHANNELS:
        y = _all_phases_at_once(x, kernel, bias, sliding)
        return None if y.sum().isnan() else y  # the zeros that fill up the kernel may have spread a NaN
    has_every_phase = all(size >= stride for size, stride in zip(sliding.size, sliding.stride, strict=True))
    return _phase_by_phase(x, kernel, bias, sliding) if x.ndim == 5 and has_every_phase else None


class _Phase(NamedTuple):
    """Along one axis, the ``taps`` that make the ``outputs``: the ``run`` of a plain convolution with ``padding``."""

    taps: slice
    outputs: slice
    run: slice
    padding: int


def _windows(first: int, count: int, taps: int, inputs: int) -> tuple[slice, int]:
    """For ``count`` windows, of which the first ends at the input ``first``: their run, and the padding they need."""
    start = first + 1 - taps
    padding = max(0, -start, first + count - inputs)
    return slice(start + padding, start + padding + count), padding


def _phases(inputs: int, outputs: int, size: int, stride: int, crop: int) -> Iterator[_Phase]:
    for start in range(min(stride, outputs)):
        first, tap = divmod(start + crop, stride)
        windows = _windows(first, len(range(start, outputs, stride)), len(range(tap, size, stride)), inputs)
        yield _Phase(slice(tap, None, stride), slice(start, None, stride), *windows)


def _output_sides(x: torch.Tensor, sliding: Sliding) -> list[int]:
    along = zip(x.shape[2:], *sliding, strict=True)
    return [(side - 1) * stride + size - before - after for side, size, stride, _, before, after in along]


def _plain(x: torch.Tensor, kernel: torch.Tensor, bias: torch.Tensor | None, padding: Shape) -> torch.Tensor:
    """With a ``kernel`` that is laid out for a transposed convolution."""
    ones = [1] * len(padding)
    return torch.mkldnn_convolution(x, kernel.flip(*range(2, x.ndim)).transpose(0, 1), bias, padding, ones, ones, 1)


def _phase_by_phase(x: torch.Tensor, kernel: torch.Tensor, bias: torch.Tensor | None, sliding: Sliding) -> torch.Tensor:
    sides = _output_sides(x, sliding)
    y = torch.empty(len(x), kernel.shape[1], *sides, dtype=x.dtype, device="cpu", memory_format=torch.channels_last_3d)
    for phases in itertools.product(*map(_phases, x.shape[2:], sides, sliding.size, sliding.stride, sliding.before)):
        taps, outputs, runs, padding = zip(*phases, strict=True)
        y[..., *outputs] = _plain(x, kernel[..., *taps], bias, padding)[..., *runs]
    return y


def _all_phases_at_once(
    x: torch.Tensor, kernel: torch.Tensor, bias: torch.Tensor | None, sliding: Sliding
) -> torch.Tensor:
    """Each phase gets channels of its own, so each window makes a block of outputs. Their few channels go first."""
    (inputs, outputs), stride, ndim = kernel.shape[:2], sliding.stride, x.ndim - 2
    zeros, split, windows, crops = list[int](), list[int](), [], []
    along = zip(x.shape[2:], _output_sides(x, sliding), sliding.size, stride, sliding.before, strict=True)
    for side, wanted, size, step, crop in along:
        # Zeros fill the kernel up to whole strides. Those in front let a block start with the output.
        taps, front = -(-size // step), min(-size % step, -crop % step)
        first, lost = divmod(crop + front, step)
        zeros[:0] = front, -size % step - front
        split += taps, step
        windows.append(_windows(first, -(-(lost + wanted) // step), taps, side))
        crops.append(slice(lost, lost + wanted))
    runs, padding = zip(*windows, strict=True)
    filled = F.pad(kernel, zeros).reshape(inputs, outputs, *split)
    stacked = filled.permute(0, 1, *range(3, 2 * ndim + 2, 2), *range(2, 2 * ndim + 2, 2)).flatten(1, ndim + 1)
    biases = None if bias is None else bias.repeat_interleave(math.prod(stride))
    planes = _plain(x, stacked, biases, padding)[..., *runs].unflatten(1, (outputs, *stride))
    blocks = planes.permute(0, 1, *(axis for k in range(ndim) for axis in (2 + ndim + k, 2 + k)))
    y = x.new_empty(len(x), outputs, *(count * step for count, step in zip(planes.shape[-ndim:], stride, strict=True)))
    for phase in range(stride[-1]):  # one copy of all would go two values at a time
        y.view(blocks.shape)[..., phase] = blocks[..., phase]
    is_whole = all(crop == slice(0, side) for crop, side in zip(crops, y.shape[2:], strict=True))
    return y if is_whole else y[..., *crops]
