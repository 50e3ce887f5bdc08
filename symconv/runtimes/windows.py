"""A window in a library's kernels, fused with the zeros that its input is padded and spread with."""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from symconv.graph.functions import MissingForm, Slot
from symconv.graph.lowerings import ADD, MULTIPLY, one_hot_kernel, pointwise, transposed_kernel
from symconv.graph.primitives import Pad, Pointwise, Stencil, Window
from symconv.graph.weights import Weights, reversed_taps, unit_and_copies
from symconv.runtimes.kernels import Kernels, Shape, Sliding, Value
from symconv.runtimes.views import PaddedView

_MOST_AXES = 3  # that the libraries' windows slide along
_WHERE = pointwise("where", Slot.INPUT, Slot.INPUT, 0).function


class Filter(NamedTuple):
    """The numbers of a convolution, with those of the batch norm after it folded in, if there is one.

    A batch of images that share the numbers has one copy of them.
    """

    window: Window
    norm: Pointwise | None = None

    @property
    def copies(self) -> int:
        weights = (self.window.weights, self.window.bias, *(self.norm.parameters if self.norm else ()))
        return math.gcd(self.window.groups, *(unit_and_copies(w)[1] for w in weights if w is not None))

    @property
    def groups(self) -> int:
        return self.window.groups // self.copies

    @property
    def has_bias(self) -> bool:
        return self.window.bias is not None or self.norm is not None

    def _own(self, weights: Weights | None) -> np.ndarray:
        assert weights is not None
        unit, copies = unit_and_copies(weights)
        array = unit.array({})
        return array if copies == self.copies else np.concatenate([array] * (copies // self.copies))

    def kernel(self) -> np.ndarray:
        kernel = self._own(self.window.weights)
        if self.norm is None:
            return kernel
        mean, variance, weight, bias = (self._own(vector).astype(float) for vector in self.norm.parameters)
        scale = self.norm.function.numpy(np.ones(1), 0 * mean, variance, weight, 0 * bias)
        return kernel * scale.reshape(-1, *[1] * (kernel.ndim - 1))

    def scattering_kernel(self) -> np.ndarray:
        """The kernel as a transposed convolution takes it."""
        return transposed_kernel(self.kernel(), self.groups)

    def bias(self) -> np.ndarray:
        bias = np.zeros(1) if self.window.bias is None else self._own(self.window.bias)
        if self.norm is None:
            return bias
        return self.norm.function.numpy(bias, *(self._own(vector).astype(float) for vector in self.norm.parameters))


def windowed(kernels: Kernels, op: Window, x: PaddedView, norm: Pointwise | None = None) -> Value:
    """``op`` on ``x``. Only a convolution that does not skip zeros takes a ``norm``."""
    if isinstance(op.op, Stencil) or (len(op.size) > _MOST_AXES and op.op == "conv"):
        raise MissingForm.of(f"a window of {len(op.size)} axes, or with a formula,", "PyTorch or ONNX")
    if op.op != "conv":
        return _pooled(kernels, op, x.written(kernels), x.sides)
    if op.skips_zeros and (moved := _moved(kernels, op, x)) is not None:
        return moved
    return _convolved(kernels, Filter(op, norm), x)


def _sides_after(op: Window, sides: Shape) -> Shape:
    return tuple(op.side(axis, side) for axis, side in enumerate(sides))


def _at_tap(kernels: Kernels, op: Window, x: Value, sides: Shape, tap: Shape) -> Value:
    reads = zip(tap, _sides_after(op, sides), op.stride, op.dilation, strict=True)
    return kernels.slice(x, [range(a * d, a * d + (count - 1) * s + 1, s) for a, count, s, d in reads])


def _pooled(kernels: Kernels, op: Window, x: Value, sides: Shape) -> Value:
    taps, zeros = math.prod(op.size), (0,) * len(sides)
    sliding = Sliding(op.size, op.stride, op.dilation, zeros, zeros)
    if taps == 1 or len(sides) > _MOST_AXES or (op.op != "max" and max(op.dilation) > 1):
        fold = pointwise("maximum" if op.op == "max" else "add", Slot.INPUT, Slot.INPUT).function
        reads = (_at_tap(kernels, op, x, sides, tap) for tap in np.ndindex(*op.size))
        y = reduce(lambda a, b: kernels.function(fold, a, b), reads)
        return kernels.function(pointwise("div", Slot.INPUT, taps).function, y) if op.op == "mean" else y
    y = kernels.pool(x, sliding, "max" if op.op == "max" else "mean")
    return kernels.function(pointwise("mul", Slot.INPUT, taps).function, y) if op.op == "sum" else y


def _convolved(kernels: Kernels, numbers: Filter, x: PaddedView) -> Value:
    op = numbers.window
    is_spread = max(x.factors) > 1
    if 0 in x.counts or (is_spread and max(op.stride) > 1):
        x, is_spread = PaddedView.of(x.written(kernels), (1, x.channels, *x.sides)), False
    pixels = x.pixels(kernels)
    if numbers.copies > 1:
        pixels = kernels.reshape(pixels, (numbers.copies, -1, *x.counts))
    before, after = tuple(p.offset for p in x.placings), tuple(p.after for p in x.placings)
    bias = kernels.constant(numbers.bias, (numbers, "bias")) if numbers.has_bias else None
    if is_spread:
        y = _scattered(kernels, numbers, pixels, bias, Sliding(op.size, x.factors, op.dilation, before, after))
    else:
        kernel = kernels.constant(numbers.kernel, (numbers, "kernel"))
        sliding = Sliding(op.size, op.stride, op.dilation, before, after)
        y = kernels.convolve(pixels, kernel, bias, sliding, numbers.groups)
    return kernels.reshape(y, (1, -1, *_sides_after(op, x.sides))) if numbers.copies > 1 else y


def _scattered(kernels: Kernels, numbers: Filter, x: Value, bias: Value | None, zeros: Sliding) -> Value:
    """A window over a spread input as a transposed convolution. ``zeros`` tells where the input has its zeros."""
    reach = [numbers.window.span(axis) - 1 for axis in range(len(zeros.size))]
    before, after = ([r - amount for r, amount in zip(reach, end, strict=True)] for end in (zeros.before, zeros.after))
    sliding = zeros._replace(before=tuple(max(n, 0) for n in before), after=tuple(max(n, 0) for n in after))
    kernel = kernels.constant(numbers.scattering_kernel, (numbers, "scattering"))
    if min(*before, *after) >= 0:
        return kernels.convolve_transposed(x, kernel, bias, sliding, numbers.groups)
    # The outermost windows read nothing but zeros.
    y = kernels.convolve_transposed(x, kernel, None, sliding, numbers.groups)
    y = kernels.pad(y, tuple(max(-n, 0) for n in before), tuple(max(-n, 0) for n in after))
    return y if bias is None else kernels.function(ADD.function, y, kernels.reshape(bias, (-1, *[1] * len(reach))))


def _moved(kernels: Kernels, op: Window, x: PaddedView) -> Value | None:
    """A fixed kernel, without multiplying anything by its zeros; ``None`` if a plain convolution does that best."""
    assert op.weights is not None
    kernel, taps = Filter(op).kernel(), math.prod(op.size)
    is_plain = op.bias is None and max(op.dilation) == 1 and 0 not in x.counts
    one_hot = kernel.size % taps**2 == 0 and one_hot_kernel(op.size)
    if is_plain and op.size == x.factors and max(op.stride) == 1 and op.weights.shape[0] == op.groups:
        if kernel.shape[1] == 1 and (kernel == 1).all():
            return _from_blocks(kernels, op, x, kernels.enlarge(x.pixels(kernels), op.size))
        if kernel.shape[1] == taps and (reversed_taps(kernel) == np.swapaxes(one_hot, 0, 1)).all():
            return _from_blocks(kernels, op, x, _shuffled(kernels, x, op.size))
    is_depthwise = op.groups == x.channels and op.weights.shape[0] == taps * x.channels
    if is_plain and op.size == op.stride and is_depthwise and (kernel.reshape(-1, taps, 1, *op.size) == one_hot).all():
        return _unshuffled(kernels, x, op.size)
    return None if kernel.all() else _by_taps(kernels, op, x)


def _from_blocks(kernels: Kernels, op: Window, x: PaddedView, blocks: Value) -> Value:
    """The window's outputs, given the block of them that each pixel of ``x`` makes."""
    before = tuple(p.offset - (p.factor - 1) for p in x.placings)
    after = tuple(p.after - (p.factor - 1) for p in x.placings)
    shape = (1, op.groups, *(count * factor for count, factor in zip(x.counts, x.factors, strict=True)))
    return PaddedView.of(blocks, shape).then(Pad(before, after)).written(kernels)


def _shuffled(kernels: Kernels, x: PaddedView, size: Shape) -> Value:
    ndim = len(size)
    runs = kernels.reshape(x.pixels(kernels), (-1, *size, *x.counts))
    order = [0, *(axis for k in range(ndim) for axis in (1 + ndim + k, 1 + k))]
    return kernels.reshape(kernels.transpose(runs, order), (1, -1, *map(math.prod, zip(x.counts, size, strict=True))))


def _unshuffled(kernels: Kernels, x: PaddedView, size: Shape) -> Value:
    counts = [side // taps for side, taps in zip(x.sides, size, strict=True)]
    whole_blocks = x.then(Pad((0,) * len(size), tuple(-(side % n) for side, n in zip(x.sides, size, strict=True))))
    split = (x.channels, *(n for pair in zip(counts, size, strict=True) for n in pair))
    order = [0, *range(2, len(split), 2), *range(1, len(split), 2)]
    blocks = kernels.transpose(kernels.reshape(whole_blocks.written(kernels), split), order)
    return kernels.reshape(blocks, (1, -1, *counts))


def _by_taps(kernels: Kernels, op: Window, x: PaddedView) -> Value:
    """The sum, over the taps and the input channels of a group, of the products whose weight is not zero."""
    assert op.weights is not None
    kernel, whole = op.weights.array({}), x.written(kernels)
    column = (1, len(kernel), *[1] * len(op.size))
    group_starts = np.arange(len(kernel)) // (len(kernel) // op.groups) * kernel.shape[1]
    total = kernels.constant(lambda: (np.zeros(len(kernel)) if op.bias is None else op.bias.array({})).reshape(column))
    for channel, *tap in np.argwhere(kernel.any(0)).tolist():
        read = kernels.take(_at_tap(kernels, op, whole, x.sides, tuple(tap)), group_starts + channel, 1)
        weights = kernels.constant(np.moveaxis(kernel, 0, -1)[(channel, *tap)].reshape(column).copy)
        product = kernels.function(_WHERE, weights, kernels.function(MULTIPLY.function, read, weights))
        total = kernels.function(ADD.function, total, product)
    return kernels.broadcast(total, (1, len(kernel), *_sides_after(op, x.sides)))
