"""Shifts, rolls, flips and quarter turns: motions that take pixels to pixels."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from symconv.claims.motions import Edge
from symconv.claims.relations import EVERYWHERE, Relation
from symconv.counterexamples.judge.alignment import Alignment, NothingToCompare
from symconv.counterexamples.judge.arrays import Orientation, Pair, Shape, placed
from symconv.counterexamples.judge.comparison import Allowance, Mismatch, compare
from symconv.counterexamples.judge.experiments.experiment import Experiment
from symconv.counterexamples.judge.harnesses.harness import Harness
from symconv.counterexamples.judge.motions import grid_motion


class MotionExperiment(Experiment):
    """A motion of the pixel grid. The scene is the plain input itself, except under a shift.

    There it is larger than the frame that slides over it, or smaller if the content has to stay in the frame.
    """

    has_whereabouts = True

    def __init__(self, harness: Harness, relation: Relation, shape: Shape) -> None:
        super().__init__(harness, relation, shape)
        motion = grid_motion(relation, len(shape))
        self.orientation, self.edge = Orientation(motion.source, motion.signs), motion.edge
        self.offsets: tuple[int, ...] = motion.offsets
        self._place_scene()

    def _place_scene(self) -> None:
        if self.edge in (Edge.SCENE, Edge.BLANK):
            if any(abs(by) >= n for by, n in zip(self.offsets, self.shape, strict=True)):
                raise NothingToCompare("the shift leaves no overlap with the frame")
            sign = 1 if self.edge is Edge.SCENE else -1
            self.scene_shape = tuple(n + sign * abs(by) for n, by in zip(self.shape, self.offsets, strict=True))
            self.origin = tuple(-sign * max(sign * by, 0) for by in self.offsets)

    @property
    def moved_shape(self) -> Shape:
        return self.orientation.of_shape(self.shape)

    def frames(self, scene: np.ndarray) -> Pair:
        if self.edge is None:
            return scene, self.orientation.of_array(scene)
        if self.edge is Edge.TORUS:
            return scene, np.roll(scene, self.offsets, tuple(range(scene.ndim)))
        further = [at + by for at, by in zip(self.origin, self.offsets, strict=True)]
        return placed(scene, self.origin, self.shape), placed(scene, further, self.shape)

    def align(self, shapes: tuple[Shape, Shape]) -> Alignment:
        if not self.relation.follows or len(shapes[0]) != len(shapes[1]):
            return Alignment(shapes, self.likely_spatial(shapes))
        axes = self.output_axes(shapes[0])
        spatial, covered = tuple(axes.values()), None
        if self.relation.region != EVERYWHERE:
            covered = self.covered(self.shape, shapes[0]), self.covered(self.moved_shape, shapes[1])
        if self.edge is None:
            return Alignment(shapes, spatial, self.output_orientation(axes, len(shapes[0])), covered=covered)
        if shapes[0] != shapes[1]:
            return Alignment(shapes, spatial)
        offsets = self.output_offsets(axes, shapes[0])
        return Alignment(shapes, spatial, None, offsets, wraps=self.edge is Edge.TORUS, covered=covered)

    def passes_permuted(self, found: Mismatch) -> bool:
        if self.channels is not None or not self.relation.follows:
            return False
        return compare(found.outputs, found.alignment, "any", Allowance(found.eps, found.scale)) is None

    def output_orientation(self, axes: dict[int, int], ndim: int) -> Orientation:
        source, signs = list(range(ndim)), [1] * ndim
        for axis, along in axes.items():
            if self.orientation.source[axis] not in axes:
                element = self.relation.element.describe()
                raise NothingToCompare(f"the output keeps only one of the axes that {element} swaps")
            source[along], signs[along] = axes[self.orientation.source[axis]], self.orientation.signs[axis]
        return Orientation(tuple(source), tuple(signs))

    def output_offsets(self, axes: dict[int, int], output_shape: Shape) -> list[Fraction]:
        offsets = [Fraction(0)] * len(output_shape)
        strides = self.harness.strides(self.shape, output_shape, self.relation)
        for axis, stride in zip(self.harness.spatial, strides, strict=True):
            if axis in axes and self.offsets[axis]:
                if stride is None:
                    raise NothingToCompare(
                        "the stride cannot be told from the output's size; give it as Equivariance(..., stride=)"
                    )
                offsets[axes[axis]] = self.offsets[axis] / stride
        return offsets
