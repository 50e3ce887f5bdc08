"""Two models on one input."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property

import numpy as np

from symconv.claims.relations import Relation
from symconv.counterexamples.budget import error_text
from symconv.counterexamples.judge.alignment import Alignment, NothingToCompare
from symconv.counterexamples.judge.arrays import Pair, Shape, placed
from symconv.counterexamples.judge.comparison import Allowance, Mismatch, largest
from symconv.counterexamples.judge.experiments.experiment import Focus, Runs
from symconv.counterexamples.judge.experiments.in_place import InPlaceExperiment
from symconv.counterexamples.judge.harnesses.harness import Harness, InputRejected, WeightValues
from symconv.counterexamples.judge.noise import FLOAT32_EPSILON
from symconv.errors import SymconvError
from symconv.graph.identity import operation_key, sampled
from symconv.graph.nodes import Graph
from symconv.graph.primitives import Broadcast, Join, Pad, Resample

_CONSTANT_ULPS = 4


class AgreementExperiment(InPlaceExperiment):
    """The other model makes the plain run, and so gives the expected output. The scene is the input of both.

    On the infinite grid it lies within a blank rim, if a global pool has to see the whole response.
    """

    has_whereabouts = True

    def __init__(self, harness: Harness, relation: Relation, shape: Shape) -> None:
        super().__init__(harness, relation, shape)
        assert harness.other is not None
        self.harnesses = harness.other, harness
        rim = max(margin for own in self.harnesses for margin in (0, *own.margins(relation)))
        self.origin = tuple(rim * (axis in harness.spatial) for axis in range(len(shape)))
        self.scene_shape = tuple(side - 2 * at for side, at in zip(shape, self.origin, strict=True))
        if min(self.scene_shape) < 1:
            raise NothingToCompare("the frame is empty")

    @classmethod
    def sides_for(cls, harness: Harness, relation: Relation, sides: Shape) -> Shape:
        assert harness.other is not None
        return tuple(map(max, harness.enlarged(sides, relation), harness.other.enlarged(sides, relation)))

    def frames(self, scene: np.ndarray) -> Pair:
        image = placed(scene, self.origin, self.shape, self.harness.domain.blank)
        return image, image

    def focus(self) -> Focus | None:
        """The line of pixels just outside a tile, which is the first that a short halo leaves out."""
        for graph in self.graphs:
            crops = [node.op for node in graph.nodes if isinstance(node.op, Pad) and node.inputs == (graph.input,)]
            for crop in crops if len(crops) > 1 else ():
                for axis, after in zip(self.harness.spatial, crop.after, strict=True):
                    if isinstance(after, int) and -self.scene_shape[axis] <= after < 0:
                        corner, sides = [0] * len(self.shape), list(self.scene_shape)
                        corner[axis], sides[axis] = sides[axis] + after, 1
                        return Focus(tuple(corner), tuple(sides))
        return None

    def run_plain(self, image: np.ndarray, weights: WeightValues, *, rough: bool) -> np.ndarray:
        try:
            return super().run_plain(image, weights, rough=rough)
        except InputRejected as rejection:
            self.harness.run(image, weights, rough=rough)  # if both refuse it, that is no news about the other
            cause = rejection.__cause__ or rejection
            raise InputRejected from SymconvError(
                f"the other model must take the same input as the first, but on one of shape {image.shape} and dtype "
                f"{image.dtype} it fails with {error_text(cause)}. Say what both take with shape=, dtype= or bounds=."
            )

    def align(self, shapes: tuple[Shape, Shape]) -> Alignment:
        spatial = self.likely_spatial(shapes)
        channels = [[side for axis, side in enumerate(shape) if axis not in spatial] for shape in shapes]
        if not self.harness.is_infinite or not spatial or channels[0] != channels[1]:
            return Alignment(shapes, spatial)
        plain, moved = (harness.output_corner(self.shape, len(shapes[0])) for harness in self.harnesses)
        return Alignment(shapes, spatial, None, [ours - theirs for ours, theirs in zip(plain, moved, strict=True)])

    def judge(self, runs: Runs) -> Mismatch | None:
        """Models that compute alike round alike. Of others, neither is held to more than the dtype that it came in."""
        alignment = self.aligned(runs)
        is_inexact = runs.outputs[1].dtype.kind in "fc"
        if not self._compute_alike:
            eps = max(self.epsilon(runs), *(max(h.own_epsilon, h.model.hidden_epsilon) for h in self.harnesses))
            found = self.beyond_noise(runs, alignment, eps)
            if found is None or not is_inexact or not any(harness.model.runs_own_code for harness in self.harnesses):
                return found
            # Code in float64 may still hold a kernel or a constant in float32.
            return found.beyond(Allowance(eps, at_least=_CONSTANT_ULPS * FLOAT32_EPSILON * found.scale))
        if (found := self.clear_gap(runs, alignment)) or not is_inexact:
            return found
        if self.faint_gap(runs, alignment, largest(*runs.outputs)) is None:  # which spares measuring the noise
            return None
        scale = max(largest(*runs.outputs), self.harness.noise.input_share * largest(runs.scene))
        return self.faint_gap(runs, alignment, scale)

    @cached_property
    def _compute_alike(self) -> bool:
        """Whether the two apply the same operations with the same weights, and differ only in where they do."""
        plain, moved = (harness.graph(self.shape) for harness in self.harnesses)
        return plain is not None and moved is not None and _operations(plain) == _operations(moved)


def _operations(graph: Graph) -> set[Hashable]:
    computing = (node for node in graph.nodes if not isinstance(node.op, Pad | Join | Resample | Broadcast))
    return {(operation_key(node.op), *map(sampled, node.weights())) for node in computing}
