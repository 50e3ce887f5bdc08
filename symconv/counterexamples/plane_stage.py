"""A symmetry on the infinite grid, seen through a finite frame."""

from __future__ import annotations

import itertools
import math
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from symconv.claims.properties import Case
from symconv.claims.symmetries import Translation
from symconv.counterexamples.alignment import Alignment, NothingToCompare, Shape, placed
from symconv.counterexamples.comparison import Mismatch, compare
from symconv.counterexamples.plane import Plane, last_grid
from symconv.counterexamples.stages import Pair, Stage, motion_of, offsets_of
from symconv.counterexamples.subjects import Rejected, output_of
from symconv.counterexamples.unknowns import Weights
from symconv.errors import SymconvError
from symconv.graph.nodes import Graph
from symconv.graph.primitives import Position
from symconv.graph.reach import reaches

_PADDINGS = 40  # how many rims are tried


def least_sides(plane: Plane, case: Case) -> list[int]:
    """The sides of a frame in which a whole period of outputs can be compared."""
    offsets = offsets_of(case.element, len(plane.template))
    sides = zip(plane.field, plane.period, _margins(plane), plane.spatial, strict=True)
    least = {axis: field + 2 * (period - 1 + margin) + abs(offsets[axis]) for field, period, margin, axis in sides}
    source = motion_of(case.element, len(plane.template))[0]
    # Outputs of different strides drift apart when their axes are swapped, so they need more room to overlap.
    strides = dict(zip(plane.spatial, plane.stride, strict=True))
    drifts = not plane.is_global and any(strides[axis] != strides[source[axis]] for axis in strides)
    return [(1 + drifts) * max(side, least[source.index(axis)]) for axis, side in least.items()]


def _margins(plane: Plane) -> list[int]:
    """A global pool has to see the whole response, and some background around it."""
    widest = max(plane.field) + 2 * max(plane.period)
    if isinstance(plane.claim.symmetry, Translation):
        return [(field + period) * plane.is_global for field, period in zip(plane.field, plane.period, strict=True)]
    return [widest * plane.is_global] * len(plane.spatial)


class PlaneStage(Stage):
    """The scene stays in the frame. ``shape`` is rounded up to one whose middle is a centre of the turn."""

    subject: Plane

    def _set_scene(self) -> None:
        plane, (source, signs) = self.subject, self.motion
        shape = list(self.shape)
        swapped = [axis for axis in plane.spatial if source[axis] != axis]
        needs_square = plane.is_global or any(isinstance(node.op, Position) for node in plane.infinite.nodes)
        for axis in plane.spatial:
            if needs_square and axis in swapped:
                shape[axis] = max(shape[other] for other in swapped)
        for axis in plane.spatial:
            if signs[axis] < 0:
                period = plane.period[self._number(source[axis])] if plane.is_regular else 2
                growth = (math.floor(self._centre(axis, 0)) + 1 - shape[source[axis]]) % period
                for other in swapped if needs_square and axis in swapped else [source[axis]]:
                    shape[other] += growth
        self.shape = tuple(shape)
        margins = dict(zip(plane.spatial, _margins(plane), strict=True))
        self.origin = tuple(margins.get(axis, 0) + max(-by, 0) for axis, by in enumerate(self.offsets))
        self.scene_shape = tuple(n - 2 * margins.get(a, 0) - abs(self.offsets[a]) for a, n in enumerate(shape))
        if min(self.scene_shape) < 1:
            raise NothingToCompare("the frame is empty")

    def cropped(self, scene_shape: Shape) -> Stage:
        stage = super().cropped(scene_shape)
        if stage.scene_shape != scene_shape:
            raise NothingToCompare("the frame has no centre at that size")
        return stage

    def scene_of(self, image: np.ndarray) -> np.ndarray:
        return placed(image, [0] * image.ndim, self.scene_shape)

    def _number(self, axis: int) -> int:
        return self.subject.spatial.index(axis)

    def _centre(self, axis: int, which: int) -> Fraction:
        """The t in ``q = sign * p + t``: the moved map shows at p along ``axis`` what the plain one has at q."""
        own, other = (self.subject.centres[self._number(a)][which] for a in (axis, self.motion[0][axis]))
        return Fraction(other - self.motion[1][axis] * own, 2)

    def _slide(self, axis: int, centre: Any, corners: Any, side: int) -> Any:
        """How far the moved array lies from the plainly turned one, of ``side`` pixels along ``axis``."""
        plain, moved = corners[0][self._number(self.motion[0][axis])], corners[1][self._number(axis)]
        return plain - moved - centre if self.motion[1][axis] > 0 else centre - plain - moved - (side - 1)

    @cached_property
    def _turn(self) -> dict[int, tuple[int, Fraction]]:
        """For each axis, the slide of the input, and the output's t. Whole periods bring the turn into the frame."""
        plane, turn = self.subject, {}
        corners = plane.corner(self.shape), plane.corner(self.moved_shape)
        for axis in plane.spatial:
            number, exact = self._number(self.motion[0][axis]), self._centre(axis, 0)
            period, centre = plane.period[number], math.floor(exact)
            slide = self._slide(axis, centre, corners, self.moved_shape[axis])
            if plane.is_regular:
                centre += self.motion[1][axis] * period * round(slide / period)
            output_centre = self._centre(axis, 1) + (centre - exact) / plane.stride[number]
            turn[axis] = self._slide(axis, centre, corners, self.moved_shape[axis]), output_centre
        return turn

    def _spatial_frames(self, scene: np.ndarray) -> Pair:
        image = placed(scene, self.origin, self.shape)
        if isinstance(self.element, Translation):
            return image, placed(image, self.offsets, self.shape)
        slides = [self._turn[axis][0] if axis in self._turn else 0 for axis in range(image.ndim)]
        return image, placed(self.element(image), slides, self.moved_shape)

    def _align(self, shapes: tuple[Shape, Shape]) -> Alignment:
        corners = [self.subject.part(shape)[1] for shape in (self.shape, self.moved_shape)]
        return self._aligned(shapes, corners, None)

    def _aligned(self, shapes: tuple[Shape, Shape], corners: list[tuple[int, ...]], valid: Pair | None) -> Alignment:
        """``corners`` are the places of the first pixels of the two outputs."""
        axes = self.output_axes(shapes[0])
        offsets, motion = [Fraction(0)] * len(shapes[0]), None
        if self.is_equivariance and not isinstance(self.element, Translation):
            motion = self.output_motion(axes, len(shapes[0]))
            for axis, along in axes.items():
                offsets[along] = self._slide(axis, self._turn[axis][1], corners, shapes[0][motion[0][along]])
        else:
            offsets = self.output_offsets(axes, shapes[0]) if self.is_equivariance else offsets
            for axis, along in axes.items():
                offsets[along] += corners[0][self._number(axis)] - corners[1][self._number(axis)]
        return Alignment(shapes, tuple(axes.values()), motion, offsets if axes else None, valid=valid)

    def on_own_layers(self, frames: Pair, weights: Weights, found: Mismatch) -> tuple[Any, Pair, Mismatch] | None:
        """The same witness for the user's layers as they are, in a blank rim that gives their strides the same phase.

        It is ``None`` if no small rim does; some models, such as one with an uncropped skip, fit no finite image.
        """
        plane = self.subject
        rims = range(2 * max(plane.period) + max(plane.field))
        extras = range(max(plane.period) if isinstance(self.element, Translation) else 1)  # a turn needs an even rim
        for rim, extra in sorted(itertools.product(rims[:_PADDINGS], extras[:_PADDINGS]), key=sum)[:_PADDINGS]:
            widths = [(rim, rim + extra) if axis in plane.spatial else (0, 0) for axis in range(len(self.shape))]
            padded = np.pad(frames[0], widths), np.pad(frames[1], widths)
            with suppress(SymconvError, Rejected, NothingToCompare):
                layer = plane.model.source.with_weights(weights) if weights else plane.model.source
                if (mismatch := self._rejudged(layer, frames, padded, rim, found)) is not None:
                    return layer, padded, mismatch
        return None

    def _rejudged(self, layer: Any, frames: Pair, padded: Pair, rim: int, found: Mismatch) -> Mismatch | None:
        plane, outputs, corners, valid = self.subject, [], [], []
        for frame, image, known in zip(frames, padded, (found.output, found.moved_output), strict=True):
            part, corner = plane.part(frame.shape)
            places = zip(_first_reads(part), _first_reads(layer.graph(image.shape)), plane.stride, strict=True)
            leads = [(ours + rim - theirs) / stride for ours, theirs, stride in places]
            if any(lead.denominator != 1 for lead in leads):
                return None
            output = output_of(layer, image)
            by_axis = dict(zip(part.output_layout.axes, map(int, leads), strict=True))
            at = [by_axis.get(axis, 0) for axis in range(output.ndim)]
            shown = placed(np.ones(known.shape, bool), at, output.shape)
            if part.output_layout.spatial:
                same = np.isclose(output, placed(known, at, output.shape), 1e-9, 1e-12 * found.scale, equal_nan=True)
                shown = shown & same
            outputs.append(output)
            corners.append(tuple(start - int(lead) for start, lead in zip(corner, leads, strict=True)))
            valid.append(shown)
        alignment = self._aligned((outputs[0].shape, outputs[1].shape), corners, (valid[0], valid[1]))
        return compare((outputs[0], outputs[1]), alignment, self.channels, found.eps, lambda: found.scale)


def _first_reads(graph: Graph) -> list[Fraction]:
    """Along each axis, where the straight line under the first reads of the last feature map starts."""
    return [
        min(low - at * (reach.stride or 0) for at, low in enumerate(reach.lows) if math.isfinite(low)) + Fraction(0)
        for reach in last_grid(reaches(graph))
    ]
