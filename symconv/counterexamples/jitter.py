"""Measures the rounding that no dtype shows: half precision, quantisation or a cancellation inside the model."""

from collections.abc import Callable

import numpy as np

from symconv.counterexamples.comparison import as_inexact

_STEP, _STEPS = 2.0**-8, 9  # about one unit of bfloat16 or of an 8-bit quantiser
_WIDE = 3
_SAMPLES = 2**12


def jitter(run: Callable[[np.ndarray], np.ndarray], image: np.ndarray) -> float:
    """How far the output jumps about as a dense ``image`` fades in small steps; 0 if it moves smoothly.

    Over three times the step, a curve bends nine times as much and a kink five times, but noise stays as it is.
    """
    outputs = (run(image * (1 - count * _STEP)).ravel() for count in range(_STEPS))
    samples = [as_inexact(output[:: output.size // _SAMPLES | 1]).copy() for output in outputs]
    if len({sample.size for sample in samples}) > 1:
        return 0
    line = np.array(samples)
    if not (line := line[:, np.isfinite(line).all(0)]).size:
        return 0

    def bend(by: int) -> float:
        bends = np.abs(line[2 * by :] - 2 * line[by:-by] + line[: -2 * by])
        return float(np.quantile(np.hypot.reduce(bends) / np.sqrt(len(bends)), 0.9))  # a threshold moves few outputs

    return bend(1) if bend(_WIDE) < _WIDE * bend(1) else 0
