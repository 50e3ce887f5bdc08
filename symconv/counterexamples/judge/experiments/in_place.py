"""What the experiments share in which no pixel moves, so that each output is held against the one in its own place.

Two such runs can round alike to the last bit. A gap far below the usual tolerance may then be a fault all the same.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from symconv.counterexamples.judge.alignment import Alignment, Inconclusive
from symconv.counterexamples.judge.comparison import Allowance, Mismatch, compare, largest
from symconv.counterexamples.judge.experiments.experiment import Demonstration, Experiment, Runs
from symconv.counterexamples.judge.harnesses.harness import Harness, WeightValues
from symconv.counterexamples.judge.noise import FLOAT32_EPSILON
from symconv.errors import SymconvError
from symconv.graph.functions import Call
from symconv.graph.nodes import Node
from symconv.graph.primitives import Opaque, Pointwise, Stencil, Window

_FAINT_ULPS, _ROUGH_ULPS = 2**10, 2**6
_PLAIN = 1e-7  # of the largest value: a billion times the rounding of float64
#: Functions with neither a jump nor a pole.
_STEADY = frozenset({
    "add", "sub", "mul", "neg", "abs", "square", "maximum", "minimum", "clamp", "lerp", "batch_norm", "sin", "cos",
    "erf", "tanh", "sigmoid", "relu", "leaky_relu", "elu", "silu", "gelu", "gelu_tanh", "mish", "softplus",
    "hardswish", "ones",
})  # fmt: skip


class InPlaceExperiment(Experiment):
    """An experiment on a relation that moves no pixel."""

    def faint_gap(self, runs: Runs, alignment: Alignment, scale: float) -> Mismatch | None:
        """A gap of many units in the last place of values of this ``scale``. The caller rules rounding out."""
        eps = self.epsilon(runs)
        least = (_ROUGH_ULPS if runs.rough else _FAINT_ULPS) * eps * scale
        found = compare(runs.outputs, alignment, None, Allowance(0, at_least=least))
        return found and replace(found, eps=eps, scale=scale)

    def clear_gap(self, runs: Runs, alignment: Alignment) -> Mismatch | None:
        """For two runs that round alike: a gap past the usual tolerance. A plain one needs no measure of the noise."""
        found = compare(runs.outputs, alignment, None, Allowance(eps := self.epsilon(runs)))
        if found is None or self.is_plainly_real(runs.scene, found):
            return found
        return self.beyond_noise(runs, alignment, eps)

    def is_plainly_real(self, scene: np.ndarray, found: Mismatch) -> bool:
        return found.eps < FLOAT32_EPSILON and self._is_steady and found.gap > _PLAIN * largest(scene, *found.outputs)

    @cached_property
    def _is_steady(self) -> bool:
        graphs = self.graphs
        return len(graphs) == len(set(self.harnesses)) and all(_is_steady(x) for graph in graphs for x in graph.nodes)

    def on(self, harness: Harness) -> Self:
        """The same experiment on another harness."""
        return type(self)(harness, self.relation, self.shape)

    def on_own_model(self, scene: np.ndarray, weights: WeightValues, found: Mismatch) -> Demonstration:
        """What fails on the infinite grid is shown on the layers as they are, if it fails on their finite frame too."""
        if self.harness.is_infinite:
            with suppress(SymconvError, Inconclusive):
                finite, image = self.on(self.harness.on_a_frame(self.shape)), self.frames(scene)[1]
                again = finite.judge(finite.run(image, weights))
                if again is not None and bool(again.fields) == bool(found.fields):
                    return finite.on_own_model(image, weights, again)
        return super().on_own_model(scene, weights, found)


def _is_steady(node: Node) -> bool:
    if isinstance(op := node.op, Pointwise):
        return isinstance(op.function, Call) and op.function.definition.name in _STEADY
    return not isinstance(op, Opaque) and not (isinstance(op, Window) and isinstance(op.op, Stencil))
