"""Interpolation in terms of the primitives."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

import numpy as np

from symconv import limits
from symconv.graph import lowerings
from symconv.graph.nodes import Builder, Node
from symconv.graph.open_tables import OpenTable, SamplingGrid
from symconv.graph.primitives import Resample, Table
from symconv.graph.weights import Known, repeated
from symconv.sizes import assume_exact, is_open, surely_zero
from symconv.sizes.arithmetic import steady_ratio

_MOST_PHASES = 64  # past this, a table is smaller than the window that would cover every phase


class Kernel(NamedTuple):
    """The weight of a pixel at a signed distance from the sampled point; zero beyond ``radius``."""

    weight: Callable[[np.ndarray], np.ndarray]
    radius: int


#: The pixel at or before the point; add 1/2 to the point to round it.
FLOOR = Kernel(lambda d: ((d > -1) & (d <= 0)).astype(np.int64), 1)
#: The pixel at or after the point.
CEILING = Kernel(lambda d: ((d >= 0) & (d < 1)).astype(np.int64), 1)
LINEAR = Kernel(lambda d: np.maximum(0, 1 - np.abs(d)), 1)


def cubic(a: float = -0.75) -> Kernel:
    """Keys' cubic kernel."""

    def weight(distance: np.ndarray) -> np.ndarray:
        d = np.abs(distance)
        near, far = ((a + 2) * d - (a + 3)) * d * d + 1, a * (d - 1) * (d - 2) ** 2
        return np.where(d < 1, near, np.where(d < 2, far, 0))

    return Kernel(weight, 2)


class Sampling(NamedTuple):
    """Output i of ``outputs`` samples an axis at ``step * i + start``. Beyond the ends, the end pixels repeat.

    ``reads_size`` tells that the step depends on the input's size, as with ``align_corners``.
    """

    outputs: int | None
    step: Fraction
    start: Fraction
    kernel: Kernel
    reads_size: bool = False

    def weights(self, pixels: np.ndarray, outputs: np.ndarray | int, fineness: int = 1) -> np.ndarray:
        # One division of whole numbers, so that mirrored distances give identical floats.
        scale = math.lcm(self.step.denominator, self.start.denominator, fineness)
        distances = pixels * (scale // fineness) - outputs * int(self.step * scale) - int(self.start * scale)
        return self.kernel.weight(distances / scale)

    def taps(self) -> tuple[np.ndarray, np.ndarray]:
        """For each output, the pixels around it, which may lie beyond the ends, and their weights."""
        assert self.outputs is not None
        limits.refuse_above(limits.PERIOD * 16, self.outputs, "the side of a resized map", "Use a smaller shape.")
        outputs, radius = np.arange(self.outputs)[:, None], self.kernel.radius
        nearest = np.floor(outputs * float(self.step) + float(self.start)).astype(np.int64)
        reads = nearest + np.arange(-radius, radius + 2)
        return reads, self.weights(reads, outputs)


def half_pixel(outputs: int | None, step: Fraction, kernel: Kernel) -> Sampling:
    """The sampling that treats pixels as cells, as ``align_corners=False`` does."""
    return Sampling(outputs, step, (step - 1) / 2, kernel)


def open_table(side: int, outputs: int, kernel: str, *, corners: bool) -> OpenTable | None:
    """For a smooth ``kernel`` and a step that follows from open sizes, unless that is the same at all of them."""
    if not is_open((side, outputs)) or side == 1 or outputs == 1 or surely_zero(side - outputs):
        return None
    if corners:
        return OpenTable(outputs, SamplingGrid.CORNERS, kernel)
    return None if steady_ratio(side, outputs) else OpenTable(outputs, SamplingGrid.CELLS, kernel)


def assume_floor_is_exact(outputs: int, step: Fraction, fineness: int) -> bool:
    """Whether float32 gives ``floor(place * step)`` exactly, for places ``1 / fineness`` apart along an open side.

    A whole product comes out whole unless the step was rounded down by more than 2 ** -25 of itself. Any other is too
    far from a whole number for two roundings to matter, up to a number of ``outputs`` past which sizes are left out.
    """
    rounded = Fraction(float(np.float32(step)))
    if rounded < step * (1 - Fraction(1, 2**25)):
        return False
    assume_exact(outputs, 2 ** (24 if rounded == step else 22) // (fineness * step.numerator))
    return True


def interpolate(graph: Builder, x: Node, samplings: Sequence[Sampling | None]) -> Node:
    """Resample each axis; ``None`` leaves one alone."""
    unchanged = [Sampling(side, Fraction(1), Fraction(0), FLOOR) for side in x.sides]
    periodic = [s if s and _has_period(s, side) else None for s, side in zip(samplings, x.sides, strict=True)]
    if any(periodic):
        x = _by_window(graph, x, [s or idle for s, idle in zip(periodic, unchanged, strict=True)])
    irregular = [None if done else s for s, done in zip(samplings, periodic, strict=True)]
    return _by_table(graph, x, irregular) if any(irregular) else x


def _has_period(sampling: Sampling, side: int | None) -> bool:
    pixels, phases = sampling.step.as_integer_ratio()
    if side is None:
        return True
    never_repeats = pixels > 1 and phases > 1 and pixels >= side
    return not (sampling.reads_size or never_repeats or phases > _MOST_PHASES)


def _by_window(graph: Builder, x: Node, samplings: list[Sampling]) -> Node:
    kernels, before, after = [], [], []
    for sampling, side in zip(samplings, x.sides, strict=True):
        stride, factor = sampling.step.as_integer_ratio()
        centre, radius = math.floor(sampling.start * factor), sampling.kernel.radius * factor
        taps = np.arange(centre - radius, centre + radius + 2)
        weights = sampling.weights(taps, 0, factor)
        first, last = np.flatnonzero(weights)[[0, -1]]
        kernels.append(weights[first : last + 1])
        before.append(-int(taps[first]))
        # The infinite grid counts as a side that the step divides.
        pixels, outputs = (stride, factor) if side is None or sampling.outputs is None else (side, sampling.outputs)
        overhang = stride * (outputs - 1) - factor * (pixels - 1)
        after.append(overhang + int(taps[last]))
    factors = tuple(sampling.step.denominator for sampling in samplings)
    x = lowerings.spread_and_pad(graph, x, factors, tuple(before), tuple(after), mode="replicate")
    size = tuple(map(len, kernels))
    fixed = repeated(Known((1, 1, *size), lambda: _outer(kernels), learned=False), x.channels)
    strides = tuple(sampling.step.numerator for sampling in samplings)
    return lowerings.window(
        graph, x, size, strides, (1,) * len(size), "conv", fixed, groups=x.channels, skips_zeros=True
    )


def _outer(kernels: list[np.ndarray]) -> np.ndarray:
    """The outer product, multiplied in sorted order so that rounding does not depend on the order of the axes."""
    return reduce(np.multiply, np.sort(np.broadcast_arrays(*np.ix_(*kernels)), axis=0))


def _by_table(graph: Builder, x: Node, samplings: list[Sampling | None]) -> Node:
    tables: list[Table | None] = []
    margins = []
    for sampling, side in zip(samplings, x.sides, strict=True):
        if sampling is None or sampling.outputs is None:
            tables.append(None)
            margins.append(0)
            continue
        reads, weights = sampling.taps()
        used = reads[weights != 0]
        margins.append(int(max(0, -used.min(), used.max() - side + 1)))
        reads = np.where(weights != 0, reads + margins[-1], 0)
        tables.append(Table(reads, weights, Fraction(side, sampling.outputs)))
    x = lowerings.pad(graph, x, tuple(margins), tuple(margins), "replicate")
    return graph.add(Resample(tuple(tables)), x)
