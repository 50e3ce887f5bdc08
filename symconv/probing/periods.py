"""The least shift of the input that is seen to move the output."""

from __future__ import annotations

from contextlib import suppress
from fractions import Fraction

import numpy as np

from symconv.counterexamples.judge.comparison import differences, largest, tolerance
from symconv.counterexamples.judge.harnesses.harness import InputRejected
from symconv.counterexamples.judge.noise import FLOAT32_EPSILON
from symconv.probing.lines import Line
from symconv.probing.textures import coarsened

_MOST_STEPS = 64


def period_of(line: Line, stride: Fraction) -> int | None:
    """The least multiple of ``stride`` that moves the middle of the output along; at most a quarter of the side."""
    noise = line.noises[0]
    dense = [noise, coarsened(line.noises[1], 2), coarsened(line.noises[2], max(line.side // 8, 3))]
    # A recursive filter never forgets what a roll brings in, so that had better be blank.
    island = np.zeros(line.pattern_shape)
    island[line.side // 4 : line.side // 2] = 1
    scenes = [_with_outputs(line, dense), _with_outputs(line, [pattern * island for pattern in dense])]
    step, moves = stride.as_integer_ratio()
    for count in range(1, min(_MOST_STEPS, max(line.side // (4 * step), 1)) + 1):
        if any(_all_follow(line, scene, count * step, count * moves) for scene in scenes):
            return count * step
    return None


def _with_outputs(line: Line, patterns: list[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
    found = []
    for pattern in patterns:
        with suppress(InputRejected):
            found.append((pattern, line.run(pattern, line.function.contrasts[0])))
    return found


def _all_follow(line: Line, scene: list[tuple[np.ndarray, np.ndarray]], shift: int, moves: int) -> bool:
    """Whether each output follows, and one is not flat."""
    count = min(max(line.outputs // 4, moves, 2), line.outputs - moves)
    start, is_tested = (line.outputs - count - moves) // 2, False
    for pattern, output in scene if count > 0 else ():
        expected = output[start : start + count]
        try:
            moved = line.run(np.roll(pattern, shift, 0), line.function.contrasts[0])
        except InputRejected:
            return False
        allowed = line.level or tolerance(max(line.epsilon, FLOAT32_EPSILON), largest(output))
        if np.abs(differences(moved[start + moves : start + moves + count], expected)).max() > allowed:
            return False
        is_tested |= np.abs(differences(expected, expected[:1])).max() > 4 * allowed
    return bool(is_tested)
