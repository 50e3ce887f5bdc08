"""Whether an output differs between the two inputs of a pair by more than rounding.

No fixed tolerance will do. The last tap of a filter may weigh 1e-30, while an FFT in float32 puts 1e-7 everywhere, and
a threshold behind it makes a whole level of that. So a gap must stand out from those farther away, and then survive
small changes beyond the cut, which shuffle every rounding error and leave a true gap as it is.
"""

from __future__ import annotations

import math

import numpy as np

from symconv.counterexamples.judge.comparison import largest
from symconv.counterexamples.judge.harnesses.harness import InputRejected
from symconv.probing.lines import Line
from symconv.probing.textures import Texture

_ULPS = 64  # of an output's own value
_FAINT = 1e-5  # share of the largest output, below which a gap may be an FFT's rounding
_STANDING_OUT = 32
_NUDGE = 2.0**-12
_SMOOTH_NUDGES, _SHAKES = 3, 22  # a tie that rounding tips survives a shake less than half of the time


class Evidence:
    """The gaps that a ``texture`` with a ``cut`` opens, and which of the ``outputs`` they show to read past it."""

    def __init__(self, line: Line, texture: Texture, cut: int, outputs: np.ndarray) -> None:
        self.line, self.texture, self.cut, self.outputs = line, texture, cut, outputs
        self._pair = texture.pair(line, cut, int(outputs[len(outputs) // 2]))
        try:
            self._runs = [line.run(pattern, texture.contrast) for pattern in self._pair]
        except InputRejected:
            self._runs = [np.zeros((line.outputs, 1))] * 2
        self._gaps = _finite(self._runs[1] - self._runs[0])
        self._profile = np.abs(self._gaps).max(1)
        self._floors = self._rounding()
        self._lanes = np.abs(self._gaps[outputs]) > self._floors

    def _rounding(self) -> np.ndarray:
        """For each lane of the outputs, the gap that does not count."""
        farther, eps = self._profile[: self.outputs.min()], self.line.epsilon
        far_floor = max(_FAINT, 2 * eps) * largest(*self._runs)
        if len(farther):
            far_floor = min(far_floor, _STANDING_OUT * float(np.median(farther)))
        if self.cut >= self.line.far_end:  # what reads this far and reads it all would move by more than a level
            far_floor = max(far_floor, self.line.level)
        own = min(_ULPS * eps, 2.0**-9) * _finite(np.abs(self._runs[0][self.outputs]))
        return np.maximum(own, max(far_floor, 2**10 * float(np.finfo(self._gaps.dtype).tiny)))

    @property
    def likely(self) -> np.ndarray:
        """Which outputs differ, at first sight."""
        return self._lanes.any(1)

    def confirmed(self) -> np.ndarray:
        """Which outputs still differ in the same way whenever the rounding changes."""
        random, gaps = np.random.default_rng(self.cut), self._gaps[self.outputs]
        # An output that reads the far end moves with it, and one of whole numbers cannot move by little.
        may_move = self.cut >= self.line.far_end or self.line.ordinary_output.dtype.kind in "biu"
        try:
            sure = self.likely & self._follows_smoothly(random) if self._lanes.any() else self.likely
            lanes = self._lanes & ~sure[:, None]
            for _ in range(_SHAKES):
                if not lanes.any():
                    break
                first, second = self._run_both(self._shaken(random))
                kept = (second - first) / gaps
                lanes &= kept.real >= 0.25 if may_move else np.abs(kept - 1) < 1 / 16
        except InputRejected:
            return np.zeros(len(self.outputs), bool)
        return sure | lanes.any(1)

    def _run_both(self, pair: list[np.ndarray]) -> list[np.ndarray]:
        return [self.line.run(pattern, self.texture.contrast)[self.outputs] for pattern in pair]

    def _follows_smoothly(self, random: np.random.Generator) -> np.ndarray:
        """Which outputs move by about as small a share of their gap as the fills do. Rounding moves by all or none."""
        moves = np.zeros(len(self.outputs))
        if self.line.function.domain.dtype.kind in "fc":
            for _ in range(_SMOOTH_NUDGES):
                for nudged, plain in zip(self._run_both(self._nudged(random)), self._runs, strict=True):
                    moves = np.maximum(moves, _finite(np.abs(nudged - plain[self.outputs])).max(1))
                if not moves.any():
                    break
        share = moves / self._profile[self.outputs]
        return (share > _NUDGE / 256) & (share < 16 * _NUDGE)

    def _nudged(self, random: np.random.Generator) -> list[np.ndarray]:
        """The pair with fills that are a little darker. Whole numbers would move too far, so those at the cut stay."""
        start, share = self.cut, _NUDGE
        if (kind := self.line.function.domain.dtype.kind) in "biu":
            start, share = start + 1, 0 if kind == "b" else min(1.5 / self.texture.contrast.amplitude, 0.25)
        pair = [pattern.astype(float) for pattern in self._pair]
        for pattern in pair:
            amounts = (random.random() + random.random(pattern[start:].shape)) / 2  # a mean or a peak moves too
            pattern[start:] *= 1 - share * amounts
        return pair

    def _shaken(self, random: np.random.Generator) -> list[np.ndarray]:
        """Also with the same new noise at the far end of both fills, or one value turned over if they are thin."""
        pair = self._nudged(random)
        deep = max(self.line.far_end, (self.cut + self.line.side + 1) // 2)
        noise = np.maximum(1.25 * random.random(pair[0][deep:].shape) - 0.5, 0)  # with zeros, and below the peak
        for pattern in pair:
            pattern[deep:] = noise
            if not noise.size:
                place = (-1, *(int(random.integers(n)) for n in pattern.shape[1:]))
                pattern[place] = 1 - pattern[place]
        return pair

    def fades_away(self) -> bool:
        """Whether the gap has shrunk steadily, as behind a recursive filter, until rounding is about to hide it."""
        if not self.likely.any():
            return False
        row = int(self.likely.argmax())
        if (np.abs(self._gaps[self.outputs[row]]) > 256 * self._floors[row]).any():
            return False
        tail = self._profile[self.outputs[row] : self.cut * self.line.outputs // self.line.side + 1]
        if len(tail) < 5:
            return False
        start, middle, peak = np.log(np.maximum.accumulate(tail))[[0, len(tail) // 2, -1]].tolist()
        # Half way, a geometric tail has lost half of its digits, and a Gaussian one only a quarter.
        return peak - start > math.log(1e3) and peak - middle > 0.38 * (peak - start)


def _finite(array: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(array), array, 0)
