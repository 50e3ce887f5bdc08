"""An *experiment* tests one relation at one input shape: it makes two inputs of a scene, and lines up their outputs.

A new kind of relation is one more subclass of ``Experiment``, and one more case below.
"""

from typing import assert_never

from symconv.claims.motions import Cut, Motion, OtherModel, Rotation
from symconv.claims.relations import Relation
from symconv.counterexamples.judge.experiments.agreement import AgreementExperiment
from symconv.counterexamples.judge.experiments.experiment import Experiment
from symconv.counterexamples.judge.experiments.infinite_grid import InfiniteGridExperiment
from symconv.counterexamples.judge.experiments.leak import LeakExperiment
from symconv.counterexamples.judge.experiments.motion import MotionExperiment
from symconv.counterexamples.judge.experiments.rotation import RotationExperiment
from symconv.counterexamples.judge.harnesses.harness import Harness


def experiment_type(harness: Harness, relation: Relation) -> type[Experiment]:
    match motion := relation.motion:
        case Motion():
            return InfiniteGridExperiment if harness.is_infinite else MotionExperiment
        case Rotation():
            return RotationExperiment
        case Cut():
            return LeakExperiment
        case OtherModel():
            return AgreementExperiment
    assert_never(motion)
