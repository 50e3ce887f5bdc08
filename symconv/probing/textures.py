"""Pairs of inputs that are equal before a cut. Each texture is there for filters that the others would miss."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from symconv.counterexamples.judge.harnesses.harness import InputRejected
from symconv.probing.function import Contrast
from symconv.probing.lines import Line

Pattern: TypeAlias = np.ndarray | float  # values between 0 and 1, which broadcast to a line's patterns
#: The pattern before the cut, from each position's distance to the cut, and from that of the probed output.
Ground: TypeAlias = Callable[[np.ndarray, int], Pattern]

_BISECTIONS = 20
_BELOW_THRESHOLD = 2.0**-17  # beyond the rounding of float32, and within the last tap of a Gaussian


class Texture(NamedTuple):
    """A ``ground`` for both inputs, and the two ``fills`` that they have from the cut on."""

    ground: Ground
    fills: tuple[Pattern, Pattern]
    contrast: Contrast

    def pair(self, line: Line, cut: int, output: int) -> list[np.ndarray]:
        distances = (cut - np.arange(line.side)).reshape(-1, *[1] * (len(line.shape) - 1))
        ground = self.ground(distances, max(cut - line.place_of(output), 1))
        return [np.broadcast_to(np.where(distances > 0, ground, fill), line.pattern_shape) for fill in self.fills]


def dense_textures(line: Line) -> list[Texture]:
    """Those that show a far reach."""
    first, second, third = line.noises
    main, *others = line.function.contrasts
    extremes, unlike = (0.0, 1.0), (second, third)
    found = [
        Texture(_fixed(0.0), (second, third / 2), main),  # zeros keep the faintest tails from being rounded away
        Texture(_fixed(0.1 + 0.8 * first), extremes, main),  # one value more above or below moves a rank
        Texture(_fixed(first), unlike, main),  # a derivative across the lanes is blind to a flat fill
        Texture(_fixed(third > 0.5), (first > 0.5, first <= 0.5), main),
        Texture(_fixed(_open_box(line.pattern_shape)), extremes, main),  # a hole is filled once the fill closes it
    ]
    return found + [Texture(_fixed(first), fills, contrast) for contrast in others for fills in (extremes, unlike)]


def textures(line: Line) -> Iterator[Texture]:
    """All that are tried, those that find most first."""
    yield from dense_textures(line)
    main, extremes = line.function.contrasts[0], (0.0, 1.0)
    # A filter that keeps edges ignores what differs much.
    for spread in (1 / 8, 1 / 64):
        faint = 0.5 + spread * (line.noises - 0.5)
        yield Texture(_fixed(faint[0]), (faint[1] - spread / 2, faint[2] + spread / 2), main)
    # An erosion sees the cut only across a bright ground, and an opening only across a ramp or a bar that ends there.
    grounds: list[Ground] = [_fixed(0.0), _ramp, *(partial(_bar, extra) for extra in (0, 1, -1))]
    for ground in grounds:
        yield Texture(ground, extremes, main)
        yield Texture(partial(_inverse, ground), extremes, main)
    for size in (2, 5):
        coarse = coarsened(line.noises[0], size), coarsened(line.noises[1], size)
        yield Texture(_fixed(coarse[0]), (coarse[1], 1 - coarse[1]), main)
    # A threshold shows a faint tap only where it is about to tip.
    if line.has_few_levels:
        about_to_tip = cache(partial(_about_to_tip, line, main))
        yield Texture(lambda *_: about_to_tip(), extremes, main)


def coarsened(noise: np.ndarray, size: int) -> np.ndarray:
    """Dark and bright blocks of ``size`` a side."""
    return (noise[np.ix_(*(np.arange(n) // size for n in noise.shape))] > 0.5).astype(float)


def _fixed(pattern: Pattern) -> Ground:
    return lambda *_: pattern


def _open_box(shape: tuple[int, ...]) -> np.ndarray:
    """Bright walls on all sides but that of the cut."""
    walls = np.ones(shape)
    walls[(slice(1, None), *(slice(1, -1) if n > 2 else slice(None) for n in shape[1:]))] = 0
    return walls


def _ramp(distances: np.ndarray, width: int) -> Pattern:
    return np.clip(0.9 - 0.4 * distances / (width + 2), 0, 1)


def _bar(extra: int, distances: np.ndarray, width: int) -> Pattern:
    return (distances <= width + extra).astype(float)


def _inverse(ground: Ground, distances: np.ndarray, width: int) -> Pattern:
    return 1 - ground(distances, width)


def _about_to_tip(line: Line, contrast: Contrast) -> Pattern:
    """An almost flat pattern just below the level at which most outputs change; half way up if there is none."""
    grain = 2.0**-_BISECTIONS if line.function.domain.dtype.kind in "fc" else 1 / contrast.amplitude

    def flat(level: float) -> np.ndarray:
        return np.clip(level + grain * (line.noises[0] - 0.5), 0, 1)

    low, high = 0.0, 1.0
    with suppress(InputRejected):
        dark = line.run(flat(low), contrast)
        if np.mean(line.run(flat(high), contrast) != dark) > 0.5:
            for _ in range(_BISECTIONS):
                middle = (low + high) / 2
                low, high = (low, middle) if np.mean(line.run(flat(middle), contrast) != dark) > 0.5 else (middle, high)
            return flat(low - _BELOW_THRESHOLD)
    return flat(0.5)
