"""Interpolation and pixel shuffles."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import partial

import numpy as np
import torch

from symconv.frontends import tensors as T
from symconv.frontends.pytorch.rules.dtypes import first, first_of
from symconv.frontends.pytorch.rules.registry import RULES, rule
from symconv.frontends.tensors.indexing import positions
from symconv.graph.interpolation import (
    FLOOR,
    LINEAR,
    Kernel,
    Sampling,
    assume_floor_is_exact,
    cubic,
    half_pixel,
    open_table,
)
from symconv.graph.primitives import Table
from symconv.sizes import fraction, is_open

rule("pixel_shuffle", first)(lambda x, factor: T.pixel_shuffle(x, (factor, factor)))
rule("pixel_unshuffle", first)(lambda x, factor: T.pixel_unshuffle(x, (factor, factor)))


def _axes(x: T.Traced, sizes: Sequence[int], scales: Sequence[float | None]) -> list[tuple[int, int, float | None]]:
    """The side, the new side and the scale of each axis."""
    if x.ndim != len(sizes) + 2 or any(size < 1 for size in sizes):
        raise T.Misfit(f"a tensor of shape {x.shape} cannot be resized to {tuple(sizes)}")
    return list(zip(x.shape[2:], sizes, (*scales, None, None, None), strict=False))


def _step(side: int, size: int, scale: float | None) -> Fraction:
    """Input pixels per output pixel. A scale such as 1 / 3 stands for the fraction that it was rounded from."""
    if not scale:
        return fraction(side, size)
    step = (1 / Fraction(scale)).limit_denominator(10**7)
    if not math.isclose(step, 1 / scale, rel_tol=1e-12) or (side == size and step != 1):
        # Some of PyTorch's kernels copy an axis that keeps its size, whatever the scale, and some do not.
        raise T.Unsupported(f"resizes {side} pixels to {size} by the scale {scale}")
    return step


def _nearest_reads(side: int, size: int, scale: float | None, centre: float) -> np.ndarray:
    """The pixels that PyTorch reads, which its rounding decides. Kernels for other dtypes and layouts must agree."""
    places, step = positions(size) + centre, 1 / scale if scale else side / size
    variants = [places.astype(np.float32) * np.float32(step), (places * step).astype(np.float32)]
    if size == 2 * side and not centre:
        variants.append(places / 2)
    reads = np.minimum(np.floor(variants), side - 1).astype(np.int64)
    if (reads != reads[0]).any():
        raise T.Unsupported(f"resizes {side} pixels to {size}, where rounding decides which are the nearest")
    return reads[0]


def _rounds_to_exact_reads(side: int, size: int, step: Fraction, centre: Fraction) -> bool:
    """Whether :func:`_nearest_reads` are the exact ones at open sizes. It leaves out those at which they may not be."""
    if size == 2 * side and step != Fraction(1, 2):
        return False
    return step == 1 or assume_floor_is_exact(size, step, centre.denominator)


def _nearest(centre: Fraction, x: T.Traced, sizes: Sequence[int], *scales: float | None) -> T.Traced:
    samplings: list[Sampling | None] = []
    tables: list[Table | None] = []
    for side, size, scale in _axes(x, sizes, scales):
        if is_open([size]) and side == 1:
            samplings.append(_repeating(size))
            tables.append(None)
            continue
        step = _step(side, size, scale)
        if is_open((side, size)) and _rounds_to_exact_reads(side, size, step, centre):
            samplings.append(Sampling(size, step, step * centre, FLOOR) if step != 1 else None)
            tables.append(None)
            continue
        reads = _nearest_reads(side, size, scale, float(centre))
        exact = (2 * positions(size) + int(2 * centre)) * step.numerator // (2 * step.denominator)
        is_exact = np.array_equal(reads, np.minimum(exact, side - 1))
        samplings.append(Sampling(size, step, step * centre, FLOOR) if is_exact and step != 1 else None)
        tables.append(None if is_exact else Table(reads[:, None], np.ones((size, 1), np.int64), Fraction(side, size)))
    return T.resample(T.resize(x, samplings), tables)


def _smooth(kernel: Kernel, x: T.Traced, sizes: Sequence[int], align_corners: bool, *scales: float | None) -> T.Traced:
    samplings: list[Sampling | None] = []
    tables = []
    for side, size, scale in _axes(x, sizes, scales):
        name = "linear" if kernel is LINEAR else "cubic"
        tables.append(open_table(side, size, name, corners=align_corners) if align_corners or not scale else None)
        if tables[-1] or (is_open([size]) and (align_corners or scale in (None, 1)) and side == size):
            samplings.append(None)
            continue
        if side == 1 and is_open([size]):
            sampling = _repeating(size)
        elif align_corners:
            sampling = Sampling(
                size, Fraction(side - 1, size - 1) if size > 1 else Fraction(0), Fraction(0), kernel, True
            )
        else:
            sampling = half_pixel(size, _step(side, size, scale), kernel)
        samplings.append(None if side == size else sampling)
    return T.resample(T.resize(x, samplings), tables)


def _repeating(size: int) -> Sampling:
    """For an axis of one pixel, whatever the kernel and the step."""
    return Sampling(size, Fraction(0), Fraction(0), FLOOR, reads_size=True)


def _antialiased(
    kernel: Kernel, x: T.Traced, sizes: Sequence[int], align_corners: bool, *scales: float | None
) -> T.Traced:
    if align_corners:
        raise T.Unsupported("resizes with both antialias and align_corners")
    steps = [(size, _step(side, size, scale)) for side, size, scale in _axes(x, sizes, scales)]
    return T.antialias(x, [None if step == 1 else half_pixel(size, step, kernel) for size, step in steps])


for _n, _linear in enumerate(("linear", "bilinear", "trilinear"), 1):
    rule(f"upsample_nearest{_n}d", first_of(torch.uint8))(partial(_nearest, Fraction(0)))
    rule(f"_upsample_nearest_exact{_n}d", first_of(torch.uint8))(partial(_nearest, Fraction(1, 2)))
    rule(f"upsample_{_linear}{_n}d")(partial(_smooth, LINEAR))
rule("upsample_bicubic2d")(partial(_smooth, cubic()))
rule("_upsample_bilinear2d_aa")(partial(_antialiased, LINEAR))
rule("_upsample_bicubic2d_aa")(partial(_antialiased, cubic(-0.5)))
# These overloads work out the size, and call the plain ones.
RULES.update({f"{name}.vec": None for name in list(RULES) if "upsample" in name})
