"""How much a model's own rounding can move its outputs, where no dtype shows it.

It is measured on fixed inputs, so what a search has tried before plays no part in it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from symconv.counterexamples.domain import Domain
from symconv.counterexamples.judge.arrays import Pair, Shape
from symconv.counterexamples.judge.comparison import Allowance, as_inexact, epsilon, largest

Run = Callable[[np.ndarray], np.ndarray]

FLOAT32_EPSILON = epsilon(np.dtype(np.float32))
MOST_JITTER = 1 / 8  # of the size of the values

_FAINT = 1e-3  # a model that shrinks its input by more than this has as little rounding
_WEIGHT_ULPS = 32  # weights that are symmetric up to their own rounding are symmetric
_JITTERS = 16  # times the usual jump, which the largest of many reaches
_FADE, _FADES = 2.0**-8, 9  # about one unit of bfloat16 or of an 8-bit quantiser
_SAMPLES = 2**12
_COMB = 9  # pixels between impulses, so that an interpolation reads only one
_MANY_LEVELS, _MOST_LEVELS = 16, 2**18  # with fewer, one level is a fault, as in a mask or a count
_FEW_JUMPS = 32  # that the output's range holds at least, so that a wrap-around excuses no large gap


class Levels(NamedTuple):
    """The quantisation of an output with many levels: they lie ``step`` apart, and inputs up to ``reach`` span them.

    Where a rounded value is magnified afterwards, as by sharpening, the step is what one of its levels becomes.
    """

    step: float
    reach: float


@dataclass(frozen=True)
class Noise:
    """What is known of one model's rounding. The defaults describe a model that computes as its dtypes say.

    Attributes
    ----------
    input_size, output_size : float
        The largest values of an ordinary input, and of its output.
    least_epsilon : float
        The rounding of an operation or a coefficient inside, if that is coarser than the dtypes at the ends.
    weight_epsilon, gain : float
        The rounding of the stored weights, and how strongly the output follows the input through them.
    jitter : float
        How far the output jumps about as an ordinary input fades.
    levels : Levels, optional
    """

    input_size: float = 1
    output_size: float = 1
    least_epsilon: float = 0
    weight_epsilon: float = 0
    gain: float = 1
    jitter: float = 0
    levels: Levels | None = None

    @property
    def input_share(self) -> float:
        """How much the input counts towards the size of the values.

        An untrained network may shrink its input by 1e-12, and against the input's full size no fault would show.
        """
        return min(self.output_size / self.input_size / _FAINT, 1)

    def allowance(self, eps: float, scene: np.ndarray, outputs: Pair) -> Allowance:
        """The gap that rounding can open between two ``outputs`` whose dtypes round by ``eps``."""
        eps = max(eps, self.least_epsilon)
        scene_size, gap = largest(scene), 0.0
        if outputs[0].dtype.kind in "fc" and self.jitter:
            size = max(largest(*outputs), self.input_share * max(scene_size, self.input_size))
            gap = min(_JITTERS * self.jitter * max(largest(*outputs) / self.output_size, 1), MOST_JITTER * size)
        if outputs[0].dtype.kind in "fc" and self.weight_epsilon > epsilon(outputs[0].dtype):
            gap = max(gap, _WEIGHT_ULPS * self.weight_epsilon * max(largest(*outputs), self.gain * scene_size))
        # On a blank scene the model's own constants are all that rounds, and they may cancel, as in a norm.
        return Allowance(eps, self.input_share * scene_size if scene_size else self.output_size, gap)


def gain(run: Run, image: np.ndarray, output: np.ndarray) -> float:
    """The size of the response to ``image``, over that of the image."""
    blank = run(np.zeros_like(image))
    return largest(output - blank if blank.shape == output.shape else output) / largest(image)


def jitter(run: Run, image: np.ndarray) -> float:
    """How far the output jumps about as a dense ``image`` fades in small steps; 0 if it moves smoothly.

    Over three times the step, a curve bends nine times as much and a kink five times, but noise stays as it is.
    """
    outputs = (run(image * (1 - count * _FADE)).ravel() for count in range(_FADES))
    samples = [as_inexact(output[:: output.size // _SAMPLES | 1]).copy() for output in outputs]
    if len({sample.size for sample in samples}) > 1:
        return 0
    line = np.array(samples)
    if not (line := line[:, np.isfinite(line).all(0)]).size:
        return 0

    def bend(by: int) -> float:
        bends = np.abs(line[2 * by :] - 2 * line[by:-by] + line[: -2 * by])
        return float(np.quantile(np.hypot.reduce(bends) / np.sqrt(len(bends)), 0.9))  # a threshold moves few outputs

    return bend(1) if bend(3) < 3 * bend(1) else 0


def computes_in_float32(run: Run, image: np.ndarray, output: np.ndarray, towards: np.ndarray) -> bool:
    """Whether a function with float64 at both ends rounds to float32 between them, as a wrapped network does.

    Over a very short step ``towards`` another image, a second difference shows nothing but rounding.
    """
    step = 1e-6 * (towards - image)
    near, far = run(image + step), run(image + 2 * step)
    if not output.shape == near.shape == far.shape:
        return False
    bends = np.abs(output - 2 * near + far)
    bends = bends[np.isfinite(bends)]
    return bends.size > 0 and bool(np.quantile(bends, 0.9) > 1e-10 * largest(image, output))


def has_float32_coefficients(run: Run, shape: Shape, dtype: np.dtype) -> bool:
    """Whether a float64 filter takes its coefficients from float32, as ``cv2.resize`` does at some shapes.

    Either they sum to 1 only up to float32's rounding, a little differently everywhere.
    Or its responses to an impulse show it:
    as products of at most two such numbers, they leave some of the 53 bits unused, where others leave one on average.
    Short fractions such as 1/4 are exact in any precision, and tell nothing.
    """
    errors = (_distinct([run(np.ones(shape, dtype))]) - 1) / FLOAT32_EPSILON
    if len(errors) > 3 and largest(errors) < 16 and np.ptp(errors) > 1 / 32:
        return True
    lone = np.zeros(shape, dtype)
    lone[tuple(int(0.4 * n) for n in shape)] = 1
    combs = [np.zeros(shape, dtype) for _ in range(3)]  # which a resize that skips pixels cannot miss
    for number, comb in enumerate(combs):
        comb[tuple(slice(min(3 * number + 1, n - 1), None, _COMB) for n in shape)] = 1
    return _have_bits_to_spare([run(lone)]) or _have_bits_to_spare([run(comb) for comb in combs])


def _have_bits_to_spare(responses: list[np.ndarray]) -> bool:
    digits = (np.unique(np.frexp(np.abs(_distinct(responses)))[0]) * 2**53).astype(np.int64)
    unused = np.log2(digits[digits > 0] & -digits[digits > 0])
    unused = unused[unused < 53 - 16]
    return bool((unused - 2).sum() >= 13 and np.mean(unused >= 3) >= 0.75)


def levels(run: Run, domain: Domain, shape: Shape, output: np.ndarray) -> Levels | None:
    """The levels of a model that gave ``output`` for an ordinary input, if it has many. A mask or a count has few."""
    if output.dtype.kind in "bc" or domain.dtype.kind in "bc" or _step(_distinct([output])) is None:
        return None
    pattern = np.random.default_rng(0).random(shape)
    for reach in dict.fromkeys(min(reach, domain.room) for reach in (domain.amplitudes[0], 255, 65535)):
        values = _distinct([run(domain.scaled(pattern**power, reach)) for power in (0.25, 1, 8)])
        if (step := _step(values)) and np.ptp(values) >= _MANY_LEVELS * step:
            return Levels(max(step, min(_jump(run, domain, pattern, reach) / 2, np.ptp(values) / _FEW_JUMPS)), reach)
    return None


def _jump(run: Run, domain: Domain, pattern: np.ndarray, reach: float) -> float:
    """How unevenly the output follows small steps of the input: as much as rounding inside comes to at the end."""
    level, jumps = 1 if domain.dtype.kind in "iu" else reach / 255, [0.0]
    for power in (0.5, 1, 2, 4):
        image, raised = domain.scaled(pattern**power, 0.9 * reach).astype(float), level * (pattern * 2**10 % 4 // 1)
        low, middle, high = (as_inexact(run(domain.cast(image + count * raised))) for count in range(3))
        if low.shape == middle.shape == high.shape:
            jumps.append(largest(low - 2 * middle + high))
    return max(jumps)


def _distinct(outputs: list[np.ndarray]) -> np.ndarray:
    """The finite values of the outputs, in order; of large ones, a sample of those that are not zero."""
    marked = [output.real[output.real != 0].astype(float) for output in outputs]
    values = np.concatenate([each[:: each.size // _SAMPLES | 1] for each in marked])
    if not all(output.all() for output in outputs):
        values = np.append(values, 0)
    return np.unique(values[np.isfinite(values)])


def _step(values: np.ndarray) -> float | None:
    """The spacing of a lattice on which distinct ``values`` lie; 0 for a lone value, and ``None`` if there is none."""
    gaps = np.diff(values)
    if not gaps.size:
        return 0
    if not (gaps % 1).any() and gaps.max() < 2**53:
        return float(np.gcd.reduce(gaps.astype(np.int64)))
    counts = gaps / gaps.min()
    is_lattice = len(gaps) > 3 and counts.sum() < _MOST_LEVELS and np.abs(counts - np.rint(counts)).max() < 1e-3
    return float(gaps.min()) if is_lattice else None
