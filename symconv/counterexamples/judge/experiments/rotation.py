"""Turns by any angle, without blaming the model for what the pixel grid does.

The scene is a few round Gaussian blobs, which can be sampled exactly at any angle. Only the output is interpolated.
How much that and the sampling cost is measured on the same scene, by moving it a fraction of a pixel without a turn.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from symconv.claims.motions import Rotation
from symconv.claims.relations import Relation
from symconv.counterexamples.judge.alignment import Alignment, NothingToCompare
from symconv.counterexamples.judge.arrays import Pair, Shape
from symconv.counterexamples.judge.comparison import (
    Allowance,
    Mismatch,
    as_inexact,
    compare,
    differences,
    largest,
    tolerance,
)
from symconv.counterexamples.judge.experiments.experiment import Experiment, Runs, Sources
from symconv.counterexamples.judge.harnesses.harness import Harness
from symconv.errors import SymconvError

_BLOBS = 5  # along each axis
_LEAST_SIDE = 12
_SLIDES = ((0.5, 0.5), (0.5, 0.0), (0.0, 0.5), (-0.3, 0.2), (0.15, -0.4), (-0.5, -0.25))
_SAFETY = 4
_LEAST_SHARE = 0.02  # of the output's range


class RotationExperiment(Experiment):
    """A turn by any angle. The scene holds the heights of the blobs, which lie on a coarse grid inside the frame."""

    has_controls = True

    def __init__(self, harness: Harness, relation: Relation, shape: Shape) -> None:
        super().__init__(harness, relation, shape)
        assert isinstance(relation.motion, Rotation)
        self.axes, self.matrix = relation.motion.axes, relation.motion.matrix
        self.side = min(shape[axis] for axis in self.axes)
        if self.side < _LEAST_SIDE:
            raise NothingToCompare(f"a turn by any angle needs at least {_LEAST_SIDE} pixels a side")
        self.scene_shape = tuple(_BLOBS if axis in self.axes else n for axis, n in enumerate(shape))
        self._output_matrix = self.matrix if relation.follows else np.eye(2)

    @classmethod
    def sides_for(cls, harness: Harness, relation: Relation, sides: Shape) -> Shape:
        roomy = tuple(48 + n % 17 if axis >= len(sides) - 2 else min(n, 8) for axis, n in enumerate(sides))
        return super().sides_for(harness, relation, roomy)

    def cropped(self, scene_shape: Shape, corner: Shape) -> Experiment:
        raise NothingToCompare("the scene has no frame to crop")

    def focus(self) -> None:
        return None

    def scene_of(self, image: np.ndarray) -> np.ndarray:
        element = self.relation.element
        raise SymconvError(f"images= cannot be turned exactly by {element!r}, which draws its own; drop it.")

    def _sampled(self, scene: np.ndarray, matrix: np.ndarray, slide: Sequence[float] = (0, 0)) -> np.ndarray:
        domain = self.harness.domain
        places = np.linspace(-1, 1, _BLOBS) * self.side / 8
        centres = np.array(list(itertools.product(places, places))) @ matrix.T + slide
        rows, columns = (
            np.exp(-0.5 * ((np.arange(n) - (n - 1) / 2 - along[:, None]) / (self.side / 14)) ** 2)
            for n, along in zip((self.shape[axis] for axis in self.axes), centres.T, strict=True)
        )
        heights = np.moveaxis(as_inexact(scene) - domain.blank, self.axes, (-2, -1))
        weighted = heights.reshape(*heights.shape[:-2], 1, -1) * rows.T
        # A round window takes the tails to zero before the frame cuts them.
        down, across = (
            np.arange(self.shape[a]) - (self.shape[a] - 1) / 2 - by for a, by in zip(self.axes, slide, strict=True)
        )
        window = np.maximum(1 - (np.hypot(down[:, None], across) / (self.side / 2 - 1)) ** 6, 0) ** 2
        image = domain.blank + np.moveaxis(weighted @ columns * window, (-2, -1), self.axes)
        return domain.cast(image) if scene.dtype == domain.dtype else image

    def frames(self, scene: np.ndarray) -> Pair:
        return self._sampled(scene, np.eye(2)), self._sampled(scene, self.matrix)

    def align(self, shapes: tuple[Shape, Shape]) -> Alignment:
        return self._expected(np.zeros(shapes[0]), self._output_matrix, (0, 0))[1]

    def judge(self, runs: Runs) -> Mismatch | None:
        harness, scene, (output, actual) = self.harness, runs.scene, runs.outputs
        finite = as_inexact(output)[np.isfinite(output)]
        spread = largest(finite - finite.mean()) if self.relation.follows and finite.size else largest(output)
        eps, input_size, _ = harness.noise.allowance(harness.epsilon(scene, output), scene, runs.outputs)
        floor = _LEAST_SHARE**2 * harness.noise.input_share * largest(as_inexact(scene) - harness.domain.blank)
        allowed = max(_LEAST_SHARE * spread, floor, tolerance(eps, max(input_size, largest(output))))
        if self._mismatch(output, actual, (0, 0), eps, allowed) is None:
            return None
        # The fault has to show wherever the pixels fall, and to stand out from what a slide alone does.
        for slide in _SLIDES:
            inputs = self._sampled(scene, np.eye(2), slide), self.on_channels(self._sampled(scene, self.matrix, slide))
            control, turned = (harness.run(image, runs.weights, rough=runs.rough) for image in inputs)
            if not control.shape == turned.shape == output.shape:
                return None
            for still, slid in (output, control), (actual, turned):  # an edge along the grid is sampled more kindly
                expected, alignment = self._expected(still, np.eye(2), slide)
                errors = np.abs(differences(slid, expected))
                allowed = max(allowed, _SAFETY * float(errors.max(initial=0, where=alignment.masks[0])))
            if self._mismatch(output, turned, slide, eps, allowed) is None:
                return None
        return self._mismatch(output, actual, (0, 0), eps, allowed)

    def sources(self, found: Mismatch) -> Sources:
        return () if self.relation.follows else super().sources(found)

    def _mismatch(
        self, output: np.ndarray, actual: np.ndarray, slide: Sequence[float], eps: float, allowed: float
    ) -> Mismatch | None:
        if output.shape != actual.shape:
            raise NothingToCompare("the shape of the output depends on where the pixels fall")
        expected, alignment = self._expected(output, self._output_matrix, slide)
        found = compare((expected, actual), alignment, self.channels, Allowance(eps, at_least=allowed))
        return found and replace(found, output=output)

    def _expected(self, output: np.ndarray, matrix: np.ndarray, slide: Sequence[float]) -> tuple[np.ndarray, Alignment]:
        """The output after the same motion, and the disc in which it is compared."""
        shapes = output.shape, output.shape
        has_grid = self.relation.follows or output.ndim == len(self.shape)
        axes = self.output_axes(output.shape) if has_grid else {}
        if not all(axis in axes and output.shape[axes[axis]] > 1 for axis in self.axes):
            if self.relation.follows:
                raise NothingToCompare("the output does not keep both of the axes that turn")
            return output, Alignment(shapes, (), covered=(np.array(True), np.array(True)))
        along = [axes[axis] for axis in self.axes]
        sides = np.array([output.shape[axis] for axis in along])
        strides, centre = self._output_grid(output.shape, sides)
        places = (np.indices(sides.tolist()).reshape(2, -1).T - centre) * strides
        sources = ((places - slide) @ matrix / strides + centre).T
        inside = (np.hypot(*places.T) <= 0.4 * self.side) & ((sources.T >= 0) & (sides - 1 >= sources.T)).all(1)

        def resampled(array: np.ndarray) -> np.ndarray:
            planes = np.moveaxis(array, along, (-2, -1))
            return np.moveaxis(bilinear(planes, sources).reshape(planes.shape), (-2, -1), along)

        disc = np.moveaxis(inside.reshape(*[1] * (output.ndim - 2), *sides), (-2, -1), along)
        covered = np.broadcast_to(self.covered(self.shape, output.shape), output.shape)
        both = disc & (resampled(covered.astype(float)) > 1 - 1e-9), covered
        return resampled(as_inexact(output)), Alignment(shapes, tuple(axes.values()), covered=both)

    def _output_grid(self, output_shape: Shape, sides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The strides along the two axes, and the place in the output that lies under the middle of the input."""
        harness = self.harness
        numbers = [harness.spatial.index(axis) for axis in self.axes]
        known = harness.strides(self.shape, output_shape, self.relation)
        strides = [known[n] or self.shape[a] / side for n, a, side in zip(numbers, self.axes, sides, strict=True)]
        return np.array(strides, float), np.array(harness.output_middle(self.shape, output_shape), float)[numbers]


def bilinear(planes: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The last two axes at ``places``, of shape (2, points)."""
    last = np.array(planes.shape[-2:])[:, None] - 1
    places = np.clip(places, 0, last)
    corner, share = places.astype(int), places % 1
    total = np.zeros((*planes.shape[:-2], places.shape[1]), planes.dtype)
    for step in itertools.product((0, 1), repeat=2):
        rows, columns = np.minimum(corner + np.array(step)[:, None], last)
        total += planes[..., rows, columns] * np.where(np.array(step)[:, None], share, 1 - share).prod(0)
    return total
