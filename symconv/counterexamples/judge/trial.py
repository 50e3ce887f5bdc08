"""One test case, and one that fails."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from symconv.counterexamples.judge.comparison import Mismatch
from symconv.counterexamples.judge.experiments.experiment import Experiment, Runs
from symconv.counterexamples.judge.harnesses.harness import Harness, WeightValues


@dataclass(frozen=True, eq=False)
class Trial:
    """An experiment with a scene and weights. ``sizes`` are the values of the symbols that made the experiment."""

    experiment: Experiment
    scene: np.ndarray
    weights: WeightValues = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)

    @property
    def harness(self) -> Harness:
        return self.experiment.harness

    def run(self, *, rough: bool = False) -> Runs:
        return self.experiment.run(self.scene, self.weights, rough=rough)

    def judge(self, *, rough: bool = False) -> Mismatch | None:
        """How the model breaks the claim in this trial, if it does."""
        return self.experiment.judge(self.run(rough=rough))

    def with_scene(self, scene: np.ndarray) -> Trial:
        return Trial(self.experiment, scene, self.weights, self.sizes)

    def with_weight(self, name: str, array: np.ndarray) -> Trial:
        return replace(self, weights={**self.weights, name: array})


class FailedTrial(NamedTuple):
    """A trial that fails, and how."""

    trial: Trial
    mismatch: Mismatch
