"""Places along the axes of a cut in time. They count in raster order."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from symconv.claims.motions import Cut
from symconv.counterexamples.judge.arrays import Shape


def input_places(cut: Cut, shape: Shape) -> np.ndarray:
    """The place of each position of an input, in an array that broadcasts to its ``shape``."""
    indices = np.indices(shape, sparse=True)
    return np.asarray(np.ravel_multi_index([indices[axis] for axis in cut.axes], [shape[axis] for axis in cut.axes]))


def last_allowed(
    cut: Cut, shape: Shape, outputs: Sequence[tuple[np.ndarray, Fraction]], *, endless: bool = False
) -> np.ndarray:
    """The last place that each output may read. ``outputs`` holds their positions and the stride along each axis.

    If the rows are ``endless``, no latency reaches another row.
    """
    ends = [((position + 1) * stride.numerator - 1) // stride.denominator for position, stride in outputs]
    ends[-1] = ends[-1] + cut.latency
    place = ends[0]
    for end, axis in zip(ends[1:], cut.axes[1:], strict=True):
        place = place * shape[axis] + (end.clip(-1, shape[axis] - 1) if endless else end)
    return place
