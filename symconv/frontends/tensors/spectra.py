"""Fourier transforms. A short-time one is a convolution with a bank of waves, and its inverse a transposed one."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from symconv.frontends.tensors.complex_values import Complex, Number, complex_product
from symconv.frontends.tensors.elementwise import elementwise
from symconv.frontends.tensors.indexing import pad, slice_axis, split
from symconv.frontends.tensors.joining import concatenate
from symconv.frontends.tensors.layout import moveaxis, squeeze, unsqueeze
from symconv.frontends.tensors.products import linear
from symconv.frontends.tensors.values import Array, Constant, Misfit, Traced, Unsupported, holds_space, traced
from symconv.frontends.tensors.windows import Sliding, convolution, transposed_convolution
from symconv.sizes import smaller

_LONGEST = 2**14  # its matrix takes 2 GB
_LEAST_OVERLAP = 1e-11  # below which PyTorch refuses to divide by the squared windows


class Waves(NamedTuple):
    """The matrix of a transform of ``size`` samples: for each of the first ``bins`` frequencies, a row of waves."""

    size: int
    bins: int
    scale: float = 1
    inverse: bool = False

    def rows(self, samples: range) -> np.ndarray:
        """The real parts at some samples, and the imaginary ones: (2, bins, samples)."""
        steps = np.arange(self.size)
        waves = np.stack([np.cos(2 * np.pi * steps / self.size), np.sin(2 * np.pi * steps / self.size)])
        waves[:, 4 * steps % self.size == 0] = waves[:, 4 * steps % self.size == 0].round()
        waves[1] *= 1 if self.inverse else -1
        return self.scale * waves[:, np.outer(np.arange(self.bins), samples) % self.size] + 0

    def part(self, number: int) -> np.ndarray:
        """The real part of the whole matrix, or the imaginary one."""
        return self.rows(range(self.size))[number]

    def rows_to_real(self, samples: range) -> np.ndarray:
        """What each part of a one-sided spectrum adds to the real samples. Its mirror image adds as much again."""
        bins = np.arange(self.bins)[:, None]
        return self.rows(samples) * np.where(2 * bins % self.size, 2, 1) * np.array([1, -1])[:, None, None]

    def checked(self) -> "Waves":
        if self.size > _LONGEST:
            raise Unsupported(f"takes a Fourier transform of {self.size:,} samples")
        return self


def _as_rows(x: Array, axis: int) -> Traced:
    if holds_space(x := traced(x), axis):
        raise Unsupported("takes a Fourier transform along a spatial axis")
    return moveaxis(x, axis, -1)


def fourier(x: Traced | Complex, axis: int, waves: Waves) -> Complex:
    """The transform along an axis of channels."""
    shape = (waves.checked().bins, waves.size)
    matrix = Complex(*(Constant(shape, partial(waves.part, k), False) for k in (0, 1)))
    return complex_product(x, matrix, lambda part, rows: moveaxis(linear(_as_rows(part, axis), rows), -1, axis))


def fourier_to_real(z: Complex, axis: int, waves: Waves) -> Traced:
    """The inverse transform of a one-sided spectrum, along an axis of channels."""
    shape = (waves.checked().size, 2 * waves.bins)
    matrix = Constant(shape, lambda: waves.rows_to_real(range(waves.size)).reshape(shape[::-1]).T, False)
    parts = [slice_axis(_as_rows(part, axis), -1, 0, waves.bins) for part in (z.real, z.imag)]
    return moveaxis(linear(concatenate(parts, -1), matrix), -1, axis)


class Frames(NamedTuple):
    """How a signal is cut up: a frame starts every ``hop`` samples, and holds the ``window`` from ``start`` on."""

    hop: int
    window: Constant
    start: int = 0

    @property
    def taps(self) -> range:
        return range(self.start, self.start + self.window.shape[0])

    def trimmed(self) -> "Frames":
        """Without the zeros at the ends of a fixed window, since what they meet is not read."""
        if self.window.learned or not len(used := np.flatnonzero(self.window.load())):
            return self
        return Frames(self.hop, Constant.of(self.window.load()[used[0] : used[-1] + 1]), self.start + int(used[0]))

    def filters(self, rows: Constant) -> Constant:
        """``rows`` of waves times the window, as (rows, 1, taps)."""
        shape = (math.prod(rows.shape[:-1]), 1, len(self.taps))
        return Constant(shape, lambda: (rows.load() * self.window.load()).reshape(shape), self.window.learned)


def stft(x: Traced | Complex, frames: Frames, waves: Waves) -> Complex:
    """The spectra (..., bins, frames) of a signal (..., samples), which is padded already."""
    if x.shape[-1] < waves.checked().size or frames.hop < 1 or frames.taps.stop > waves.size:
        raise Misfit(f"frames of {waves.size} samples do not fit a signal of {x.shape[-1]}, or their window")
    if isinstance(x, Complex):
        real, imag = (stft(traced(part), frames, waves) for part in (x.real, x.imag))
        return Complex(elementwise("sub", real.real, imag.imag), elementwise("add", real.imag, imag.real))
    frames = frames.trimmed()
    taps = frames.taps
    kernel = frames.filters(Constant((2, waves.bins, len(taps)), lambda: waves.rows(taps)))
    parts = convolution(
        unsqueeze(x, -2), kernel, stride=[frames.hop], before=[-taps.start], after=[taps.stop - waves.size]
    )
    return Complex(*split(parts, -2, [waves.bins] * 2))


def istft(z: Complex, frames: Frames, waves: Waves, start: int, stop: int, *, is_real: bool = True) -> Number:
    """The samples from ``start`` to ``stop`` of the signal whose spectra (..., bins, frames) are nearest to ``z``."""
    count, (hop, window, _) = z.shape[-1], (frames := frames.trimmed())
    taps, known = frames.taps, smaller(stop, (count - 1) * hop + waves.checked().size)
    _check_overlap(frames, waves.size, count, start, known)
    ends: Sliding = {"stride": [hop], "before": [start - taps.start], "after": [(count - 1) * hop + taps.stop - known]}
    parts = concatenate([slice_axis(traced(part), -2, 0, waves.bins) for part in (z.real, z.imag)], -2)
    squares = Constant((1, 1, len(taps)), lambda: window.load()[None, None] ** 2, window.learned)
    # Computed from ones on the grid of the frames, the envelope is an effect of the boundary and not of the position.
    envelope = transposed_convolution(elementwise("ones", slice_axis(parts, -2, 0, 1)), squares, **ends)

    def samples(rows: Constant) -> Traced:
        total = transposed_convolution(parts, frames.filters(rows), **ends)
        return pad(squeeze(elementwise("div", total, envelope), [-2]), [0], [stop - known])

    shape = (2, waves.bins, len(taps))
    if is_real:
        return samples(Constant(shape, lambda: waves.rows_to_real(taps)))
    real = samples(Constant(shape, lambda: waves.rows(taps) * np.array([1, -1])[:, None, None]))
    return Complex(real, samples(Constant(shape, lambda: waves.rows(taps)[::-1])))


def _check_overlap(frames: Frames, size: int, count: int, start: int, stop: int) -> None:
    """The envelope repeats away from the ends, so a few frames show all of it."""
    few = int(min(count, 2 * (size // frames.hop) + 4))  # at an open size, each small count is a case
    envelope, squares = np.zeros((few - 1) * frames.hop + size), frames.window.load() ** 2
    for first in range(frames.start, frames.start + few * frames.hop, frames.hop):
        envelope[first : first + len(squares)] += squares
    uncovered = start + np.flatnonzero(envelope[start:] < _LEAST_OVERLAP)
    ends = (stop - (count - few) * frames.hop, smaller(stop, size + frames.hop))
    if stop <= start or (len(uncovered) and any(end > int(uncovered[0]) for end in ends)):
        raise Misfit("its windows leave some samples uncovered")
