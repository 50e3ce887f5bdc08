"""A function along one of its axes."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from symconv.counterexamples.judge.comparison import as_inexact, epsilon
from symconv.counterexamples.judge.harnesses.harness import InputRejected
from symconv.frontends.model import Shape
from symconv.probing.function import Contrast, ProbedFunction

_CHEAP_VALUES = 2**14
_FEW_LEVELS = 16


@dataclass(frozen=True, eq=False)
class Line:
    """The ``function`` at ``shape``, along its spatial axis of this ``number``, which may run ``backwards``.

    Patterns have that axis first. Outputs are (positions, lanes), where a *lane* is one index of all other axes.
    Along the output axes that are ``uneven``, the lanes may each read something else, so only the middle one is kept.
    """

    function: ProbedFunction
    number: int
    shape: Shape
    output_shape: Shape
    uneven: tuple[int, ...] = ()
    backwards: bool = False

    @property
    def axis(self) -> int:
        return self.function.spatial[self.number]

    @property
    def along(self) -> int | None:
        return self.function.output_axes[self.number]

    @property
    def side(self) -> int:
        return self.shape[self.axis]

    @property
    def outputs(self) -> int:
        return 1 if self.along is None else self.output_shape[self.along]

    @property
    def pattern_shape(self) -> Shape:
        return (self.side, *(n for axis, n in enumerate(self.shape) if axis != self.axis))

    @property
    def far_end(self) -> int:
        """Where the last sixteenth of the input starts. Of a reach that gets there from the middle, no end is seen."""
        return self.side - max(self.side // 16, 1)

    def place_of(self, output: int) -> int:
        """The input that lies under an output, by proportion."""
        return (2 * output + 1) * self.side // (2 * self.outputs)

    def _raw(self, pattern: np.ndarray, contrast: Contrast) -> np.ndarray:
        pattern = np.broadcast_to(pattern, self.pattern_shape)[:: -1 if self.backwards else 1]
        output = self.function.run(np.moveaxis(pattern, 0, self.axis), contrast)
        if output.shape != self.output_shape:
            raise InputRejected
        return output

    def run(self, pattern: np.ndarray, contrast: Contrast) -> np.ndarray:
        """The output as floats. Raises ``InputRejected`` if the function does not take the pattern."""
        output = self._raw(pattern, contrast)
        for axis in self.uneven:
            output = output.take([output.shape[axis] // 2], axis)
        rows = (output if self.along is None else np.moveaxis(output, self.along, 0)).reshape(self.outputs, -1)
        return as_inexact(rows[:: -1 if self.backwards else 1])

    @cached_property
    def noises(self) -> np.ndarray:
        """Three patterns of uniform noise."""
        return np.random.default_rng(self.number).random((3, *self.pattern_shape))

    @cached_property
    def ordinary_output(self) -> np.ndarray:
        return self._raw(self.noises[0], self.function.contrasts[0])

    @cached_property
    def epsilon(self) -> float:
        """The rounding of one operation, as far as the dtypes tell."""
        return max(epsilon(self.function.domain.dtype), epsilon(self.ordinary_output.dtype))

    @cached_property
    def level(self) -> int:
        """What rounding to whole numbers may move an output by: 1 if it has many levels, and else 0."""
        return int(self.ordinary_output.dtype.kind in "iu" and not self.has_few_levels)

    @cached_property
    def has_few_levels(self) -> bool:
        """Whether the output is a mask, a count or the like."""
        return len(np.unique(self.ordinary_output)) <= _FEW_LEVELS

    def _at(self, shape: Shape, output_shape: Shape) -> Line:
        return replace(self, shape=shape, output_shape=output_shape)

    def narrowed(self) -> Line:
        """With fewer lanes, which cost time and tell little more, if that leaves the output's length as it is."""
        others = set(self.function.spatial) - {self.axis}
        most = 64 if len(others) == 1 else 32
        shape = tuple(min(n, most) if axis in others else n for axis, n in enumerate(self.shape))
        if shape == self.shape or math.prod(self.shape) <= _CHEAP_VALUES or self.along is None:
            return self
        found = self.function.box.output_shape_at(shape)
        is_alike = found is not None and len(found) == len(self.output_shape) and found[self.along] == self.outputs
        return self._at(shape, found) if found and is_alike else self

    def lengthened(self, factor: int) -> Line | None:
        """So many times as long, if the function takes that and only its output's length follows."""
        shape = tuple(n * factor if axis == self.axis else n for axis, n in enumerate(self.shape))
        found = self.function.box.output_shape_at(shape)
        if self.along is None or found is None or len(found) != len(self.output_shape):
            return None
        changed = [axis for axis, n in enumerate(found) if n != self.output_shape[axis]]
        return self._at(shape, found) if changed == [self.along] else None
