"""One element of a symmetry at one input shape: how a scene gives two inputs, and how their outputs line up."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, partial
from typing import Any

import numpy as np

from symconv import limits
from symconv.claims.properties import Case, Equivariance
from symconv.claims.symmetries import Orthogonal, Roll, Shift, Translation
from symconv.counterexamples.alignment import Alignment, Motion, NothingToCompare, Shape, mixed, placed
from symconv.counterexamples.comparison import Mismatch, compare, largest
from symconv.counterexamples.subjects import Rejected, Subject
from symconv.counterexamples.textures import paint
from symconv.counterexamples.unknowns import Weights
from symconv.errors import SymconvError

Pair = tuple[np.ndarray, np.ndarray]


def as_matrix(rows: Any) -> np.ndarray | None:
    if rows is None:
        return None
    return np.array(rows, int if all(entry.denominator == 1 for row in rows for entry in row) else float)


def offsets_of(element: Any, ndim: int) -> tuple[int, ...]:
    """How far the element translates each axis of an array."""
    steps = dict(zip(element.locate(ndim), element.offsets, strict=True)) if isinstance(element, Translation) else {}
    return tuple(steps.get(axis, 0) for axis in range(ndim))


class Stage:
    """The scene is what gets drawn and shrunk. It is the image itself, except under a shift.

    There it is larger than the frame that slides over it, or smaller if the content has to stay in the frame.
    """

    def __init__(self, subject: Subject, case: Case, shape: Shape) -> None:
        self.subject, self.case, self.shape = subject, case, shape
        self.element: Any = case.element
        self.is_equivariance = isinstance(subject.claim, Equivariance)
        self.offsets = offsets_of(self.element, len(shape))
        self.channels = "any" if subject.claim.channels == "any" else as_matrix(case.output_matrix)
        self._input_matrix = as_matrix(case.input_matrix)
        self._alignments: dict[tuple[Shape, Shape], Alignment] = {}
        self._why_empty = ""
        self._set_scene()
        if math.prod(shape) > limits.SEARCH_VALUES:
            raise NothingToCompare(f"an input would need {math.prod(shape):,} values, past symconv's limit")

    def _set_scene(self) -> None:
        """Set ``scene_shape``, and ``origin``: where the scene's first pixel lies in the image."""
        self.scene_shape, self.origin = self.shape, (0,) * len(self.shape)
        if isinstance(self.element, Shift):
            if any(abs(by) >= n for by, n in zip(self.offsets, self.shape, strict=True)):
                raise NothingToCompare("the shift leaves no overlap with the frame")
            sign = 1 if self.is_equivariance else -1
            self.scene_shape = tuple(n + sign * abs(by) for n, by in zip(self.shape, self.offsets, strict=True))
            self.origin = tuple(-sign * max(sign * by, 0) for by in self.offsets)

    def cropped(self, scene_shape: Shape) -> Stage:
        """The stage for a smaller scene."""
        shape = tuple(n - old + new for n, old, new in zip(self.shape, self.scene_shape, scene_shape, strict=True))
        if min(shape) < 1:
            raise NothingToCompare("the frame is empty")
        return type(self)(self.subject, self.case, shape)

    def paint(self, texture: int, random: np.random.Generator, *, plain: bool) -> np.ndarray:
        """A scene. Half of them lie only where the compared outputs look, so that few pixels are wasted."""
        subject, shape, corner = self.subject, self.scene_shape, (0,) * len(self.shape)
        if self._focus is not None and (plain or random.random() < 0.5):
            shape, corner = self._focus
        patch = paint(texture, shape, subject.spatial, subject.domain, random, plain=plain)
        return placed(patch, corner, self.scene_shape, subject.domain.blank)

    @cached_property
    def _focus(self) -> tuple[Shape, tuple[int, ...]] | None:
        runs = [range(n)[box] for n, box in zip(self.shape, self.subject.focus(self.shape), strict=True)]
        if tuple(map(len, runs)) == self.shape:
            return None
        return tuple(map(len, runs)), tuple(run.start - at for run, at in zip(runs, self.origin, strict=True))

    def scene_of(self, image: np.ndarray) -> np.ndarray:
        """The scene that shows as much of ``image`` as the claim allows."""
        return placed(image, [-at for at in self.origin], self.scene_shape, self.subject.domain.blank)

    def frames(self, scene: np.ndarray) -> Pair:
        """The input and the moved input."""
        image, moved = self._spatial_frames(scene)
        return image, self.on_channels(moved)

    def on_channels(self, moved: np.ndarray) -> np.ndarray:
        """A moved input, after the claim's action on its channels."""
        if self._input_matrix is None:
            return moved
        acted_on = mixed(moved, self._input_matrix, self.subject.spatial, "input_channels")
        if moved.dtype.kind in "biu" and not np.array_equal(acted_on.astype(moved.dtype), acted_on):
            raise Rejected from SymconvError(f"input_channels leads out of dtype={moved.dtype}; use a float.")
        return acted_on.astype(moved.dtype)

    def _spatial_frames(self, scene: np.ndarray) -> Pair:
        if isinstance(self.element, Shift):
            further = [at + by for at, by in zip(self.origin, self.offsets, strict=True)]
            return placed(scene, self.origin, self.shape), placed(scene, further, self.shape)
        if isinstance(self.element, Roll):
            return scene, np.roll(scene, self.offsets, tuple(range(scene.ndim)))
        source, signs = self.motion
        return scene, scene.transpose(source)[tuple(slice(None, None, sign) for sign in signs)]

    @cached_property
    def motion(self) -> Motion:
        return motion_of(self.element, len(self.shape))

    @property
    def moved_shape(self) -> Shape:
        return tuple(self.shape[axis] for axis in self.motion[0])

    def judge(self, scene: np.ndarray, weights: Weights, *, rough: bool = False) -> Mismatch | None:
        """How the model breaks the claim on this scene, if it does."""
        if self._why_empty:
            raise NothingToCompare(self._why_empty)
        frames = self.frames(scene)
        outputs = self.subject.run(frames[0], weights, rough=rough), self.subject.run(frames[1], weights, rough=rough)
        return self.compare(outputs, scene, rough=rough)

    def compare(self, outputs: Pair, scene: np.ndarray, *, rough: bool = False) -> Mismatch | None:
        shapes = outputs[0].shape, outputs[1].shape
        if shapes not in self._alignments:
            try:
                self._alignments[shapes] = self._align(shapes)
            except NothingToCompare as why:
                self._why_empty = str(why)
                raise
        eps = max(self.subject.epsilon(scene, output) for output in outputs)
        # A rough look only picks what to run precisely, so it may be keener than the rule.
        input_size = float if rough else partial(self.size_of, scene)
        at_least = self.subject.hidden_rounding(scene, outputs)
        return compare(outputs, self._alignments[shapes], self.channels, eps, input_size, at_least=at_least)

    def spot(self, found: Mismatch) -> dict[int, int]:
        """Roughly where the cause of the widest gap lies, along each spatial axis of the scene that the output has."""
        if found.position is None or len(found.alignment.spatial) != len(self.subject.spatial):
            return {}
        shape = found.output.shape
        source = found.alignment.source(shape, found.position)
        pairs = zip(self.subject.spatial, found.alignment.spatial, strict=True)
        return {axis: int((source[along] + 0.5) / shape[along] * self.scene_shape[axis]) for axis, along in pairs}

    def size_of(self, scene: np.ndarray) -> float:
        return largest(scene) * self.subject.input_share

    def _align(self, shapes: tuple[Shape, Shape]) -> Alignment:
        subject = self.subject
        if not self.is_equivariance or len(shapes[0]) != len(shapes[1]):
            graph = subject.graph(self.shape)
            same_rank = len(shapes[0]) == len(shapes[1]) == len(self.shape)
            return Alignment(shapes, graph.output_layout.spatial if graph else subject.spatial if same_rank else ())
        axes = self.output_axes(shapes[0])
        spatial = tuple(axes.values())
        valid = None
        if subject.claim.interior or subject.claim.margin:
            valid = subject.covered(self.shape, shapes[0]), subject.covered(self.moved_shape, shapes[1])
        if not isinstance(self.element, Translation):
            return Alignment(shapes, spatial, self.output_motion(axes, len(shapes[0])), valid=valid)
        if shapes[0] != shapes[1]:
            return Alignment(shapes, spatial)
        offsets = self.output_offsets(axes, shapes[0])
        return Alignment(shapes, spatial, None, offsets, wraps=isinstance(self.element, Roll), valid=valid)

    def output_axes(self, output_shape: Shape) -> dict[int, int]:
        """The output's axis for each spatial axis that it still has."""
        pairs = zip(self.subject.spatial, self.subject.output_axes(self.shape, output_shape), strict=True)
        return {axis: along for axis, along in pairs if along is not None}

    def output_motion(self, axes: dict[int, int], ndim: int) -> Motion:
        source, signs = list(range(ndim)), [1] * ndim
        for axis, along in axes.items():
            if self.motion[0][axis] not in axes:
                raise NothingToCompare(f"the output keeps only one of the axes that {self.element.describe()} swaps")
            source[along], signs[along] = axes[self.motion[0][axis]], self.motion[1][axis]
        return tuple(source), tuple(signs)

    def output_offsets(self, axes: dict[int, int], output_shape: Shape) -> list[Fraction]:
        offsets = [Fraction(0)] * len(output_shape)
        for axis, stride in zip(self.subject.spatial, self.subject.strides(self.shape, output_shape), strict=True):
            if axis in axes and self.offsets[axis]:
                if stride is None:
                    raise NothingToCompare(
                        "the stride cannot be told from the output's size; give it as Equivariance(..., stride=)"
                    )
                offsets[axes[axis]] = self.offsets[axis] / stride
        return offsets


def motion_of(element: Any, ndim: int) -> Motion:
    return element.motion(ndim) if isinstance(element, Orthogonal) else (tuple(range(ndim)), (1,) * ndim)


def orbit(shape: Shape, cases: tuple[Case, ...]) -> list[Shape]:
    """The input shapes that the elements of a group make of ``shape``, itself first."""
    turned = (tuple(shape[axis] for axis in motion_of(case.element, len(shape))[0]) for case in cases)
    return list(dict.fromkeys([shape, *turned]))


@dataclass(frozen=True, eq=False)
class Trial:
    """One candidate. ``sizes`` are the values of the symbols that made its stage."""

    stage: Stage
    scene: np.ndarray
    weights: Weights
    sizes: dict[str, int] = field(default_factory=dict)

    def judge(self, *, rough: bool = False) -> Mismatch | None:
        return self.stage.judge(self.scene, self.weights, rough=rough)

    def but(self, **changes: Any) -> Trial:
        return replace(self, **changes)
