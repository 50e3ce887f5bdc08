"""What Hypothesis draws and shrinks: a few small numbers, which stand for a batch of inputs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from symconv.counterexamples.generate.engine import draw_number
from symconv.counterexamples.generate.textures import TEXTURES
from symconv.counterexamples.judge.harnesses.harness import Harness

_MOST_PIXELS = 2**15
_BLOCKS = (8, 16, 32, 64, 64, 32, 48, 128)


class Sketch(NamedTuple):
    """The choices behind one batch of trials.

    ``picks`` choose among options, such as elements or values of symbols; ``image`` is from a user's strategy.
    """

    picks: tuple[int, ...]
    sides: tuple[int, ...]
    texture: int
    seed: int
    image: np.ndarray | None = None


def draw_sides(draw: st.DrawFn, ndim: int) -> tuple[int, ...]:
    """Sizes of every kind: tiny, odd and even, non-square, square, in whole blocks, large, and long and thin."""
    if not ndim:
        return ()
    kind = draw_number(draw, 8)
    numbers = [draw_number(draw, 64) for _ in range(ndim)]
    if kind == 5:
        sides = [_BLOCKS[numbers[0] % 8 if numbers[-1] < 32 else n % 8] for n in numbers]
    elif kind == 6:
        sides = [49 + n % 24 for n in numbers]
    elif kind == 7:
        sides = [1 + n % 12 for n in numbers]
        sides[numbers[0] // 12 % ndim] = 65 + sum(numbers) % 64 * (17 if ndim == 1 else 4)
    elif kind == 0:
        sides = [(5 - (ndim - 1 - axis) % 2) + n % 4 for axis, n in enumerate(numbers)]
    else:
        least, count = {1: (1, 6), 2: (3, 24), 3: (1, 64), 4: (1, 64)}[kind]
        sides = [least + (numbers[0] if kind == 4 else n) % count for n in numbers]
    kept = numbers[0] % ndim if kind != 7 else sides.index(max(sides))
    while math.prod(sides) > _MOST_PIXELS:
        sides = [n if axis == kept and kind not in (4, 5) else (n + 1) // 2 for axis, n in enumerate(sides)]
    return tuple(sides)


def varied_sides(harness: Harness, sides: tuple[int, ...], member: int, random: np.random.Generator) -> tuple[int, ...]:
    """The sides for a member of a batch: the sketch's first, then others nearby, and squares of any size.

    A model that takes few sizes also gets multiples of one that it is known to take.
    """
    if sides and member % 2 and harness.takes_few_sizes:
        usual = [harness.usual_shape[axis] for axis in harness.spatial]
        most = 3 if math.prod(usual) <= 2**12 and member > 3 else 1
        return tuple(n * int(random.integers(1, most + 1)) for n in usual)
    if member < 6 or not sides:
        return sides
    if not member % 3:
        side, long = int(random.integers(1, 65)), random.integers(len(sides))
        return tuple(side if len(sides) < 3 or axis == long else min(side, 12) for axis in range(len(sides)))
    nearby = {n: max(1, n + int(random.integers(-7, 8))) for n in sides}
    return tuple(nearby[n] for n in sides)


@st.composite
def sketches(draw: st.DrawFn, counts: Sequence[int], ndim: int, images: st.SearchStrategy | None) -> Sketch:
    """Sketches with a pick below each of ``counts``, and ``ndim`` sides."""
    picks = tuple(draw_number(draw, count) for count in counts)
    if images is not None:
        return Sketch(picks, (), 0, draw_number(draw, 16), draw(images))
    return Sketch(picks, draw_sides(draw, ndim), draw_number(draw, len(TEXTURES)), draw_number(draw, 256))
