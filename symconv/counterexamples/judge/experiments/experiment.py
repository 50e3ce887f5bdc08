"""What all experiments share: running the model twice, and comparing the outputs up to its rounding."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from functools import reduce
from typing import NamedTuple

import numpy as np

from symconv import limits
from symconv.claims.actions import Matrix
from symconv.claims.relations import EVERYWHERE, Relation
from symconv.counterexamples.judge.alignment import Alignment, NothingToCompare
from symconv.counterexamples.judge.arrays import Pair, Shape, channel_rows, mixed, placed
from symconv.counterexamples.judge.comparison import Allowance, Channels, Mismatch, compare
from symconv.counterexamples.judge.harnesses.harness import Harness, InputRejected, WeightValues
from symconv.counterexamples.judge.noise import MOST_JITTER
from symconv.errors import SymconvError
from symconv.frontends.model import Function
from symconv.graph.nodes import Graph

Sources = tuple[tuple[float, tuple[int, ...]], ...]  # entries of the plain output, each after its share


class Runs(NamedTuple):
    """The plain and the moved run on one scene. ``rough`` runs are in the model's own precision."""

    scene: np.ndarray
    weights: WeightValues
    inputs: Pair
    outputs: Pair
    rough: bool = False


class Focus(NamedTuple):
    """The box of a scene in which a fault is likeliest to start."""

    corner: tuple[int, ...]
    shape: Shape


class Demonstration(NamedTuple):
    """A failure as the user can repeat it: their own model, its two inputs, and how its outputs then differ."""

    model: Function
    inputs: Pair
    mismatch: Mismatch
    other: Function | None = None  # the model of the plain run, if that is another one


class Experiment(ABC):
    """One relation, tested on one harness at one input shape.

    The *scene* is the array that gets drawn and shrunk. A subclass says how it gives the two inputs (:meth:`frames`),
    and how their outputs line up (:meth:`align`).

    Attributes
    ----------
    harnesses : pair of Harness
        Those that make the plain and the moved run.
    scene_shape, origin : tuple of int
        The shape of a scene, and where its first pixel lies in the plain input.
    """

    #: Whether :meth:`judge` makes control runs of its own, which rule out rounding.
    has_controls = False
    #: Whether a gap has a place in the output that is worth telling, as a leak's has not.
    has_whereabouts = False
    #: How many trials one of the user's images is worth, since :meth:`varied` makes each another.
    tries_per_image = 1

    def __init__(self, harness: Harness, relation: Relation, shape: Shape) -> None:
        if math.prod(shape) > limits.SEARCH_VALUES:
            raise NothingToCompare(
                f"an input would need {math.prod(shape):,} values, past symconv's limit of {limits.SEARCH_VALUES:,}"
            )
        self.harness, self.harnesses, self.relation, self.shape = harness, (harness, harness), relation, shape
        self.scene_shape, self.origin = shape, (0,) * len(shape)
        action = relation.output_channels
        self.channels: Channels = action if isinstance(action, str) else _as_array(action)
        self._input_matrix = _as_array(relation.input_channels)
        self._alignments: dict[tuple[Shape, Shape], Alignment] = {}
        self._why_empty = ""

    @classmethod
    def sides_for(cls, harness: Harness, relation: Relation, sides: Shape) -> Shape:
        """Spatial sides that suit the experiment, from those that were drawn."""
        return harness.enlarged(sides, relation)

    # ---- from a scene to two inputs

    @abstractmethod
    def frames(self, scene: np.ndarray) -> Pair:
        """The plain and the moved input, before any action on the channels."""

    def inputs(self, scene: np.ndarray) -> Pair:
        image, moved = self.frames(scene)
        return image, self.on_channels(moved)

    def on_channels(self, moved: np.ndarray) -> np.ndarray:
        """A moved input, after the claim's action on its channels."""
        if self._input_matrix is None:
            return moved
        acted_on = mixed(moved, self._input_matrix, self.harness.spatial, "input_channels")
        if moved.dtype.kind in "biu" and not np.array_equal(acted_on.astype(moved.dtype), acted_on):
            raise InputRejected from SymconvError(f"input_channels leads out of dtype={moved.dtype}; use a float.")
        return acted_on.astype(moved.dtype)

    def scene_of(self, image: np.ndarray) -> np.ndarray:
        """The scene that shows as much of ``image`` as the claim allows."""
        return placed(image, [-at for at in self.origin], self.scene_shape, self.harness.domain.blank)

    def varied(self, scene: np.ndarray, number: int, random: np.random.Generator) -> tuple[Experiment, np.ndarray]:
        """The experiment and the scene for the trial of this ``number``, if the relation leaves a choice open."""
        return self, scene

    @property
    def graphs(self) -> list[Graph]:
        """Those of the models that are run, as far as they are known."""
        found = (harness.graph(self.shape) for harness in dict.fromkeys(self.harnesses))
        return [graph for graph in found if graph is not None]

    def cropped(self, scene_shape: Shape, corner: Shape) -> Experiment:
        """The same experiment for the part of the scene from ``corner`` on."""
        shape = tuple(n - old + new for n, old, new in zip(self.shape, self.scene_shape, scene_shape, strict=True))
        if min(shape) < 1:
            raise NothingToCompare("the frame is empty")
        return type(self)(self.harness, self.relation, shape)

    # ---- which outputs are compared

    @abstractmethod
    def align(self, shapes: tuple[Shape, Shape]) -> Alignment:
        """How outputs of these shapes line up."""

    def aligned(self, runs: Runs) -> Alignment:
        """How the outputs of two runs line up."""
        shapes = runs.outputs[0].shape, runs.outputs[1].shape
        if shapes not in self._alignments:
            try:
                self._alignments[shapes] = self.align(shapes)
            except NothingToCompare as why:
                self._why_empty = str(why)
                raise
        return self._alignments[shapes]

    def likely_spatial(self, shapes: tuple[Shape, Shape]) -> tuple[int, ...]:
        """The spatial axes of outputs that do not move, for the witness to be shown by."""
        if len(shapes[0]) != len(shapes[1]):
            return ()
        if (graph := self.harness.graph(self.shape)) is not None:
            return graph.output_layout.spatial
        return self.harness.spatial if len(shapes[0]) == len(self.shape) else ()

    def output_axes(self, output_shape: Shape) -> dict[int, int]:
        """The output's axis for each spatial axis that it still has."""
        pairs = zip(self.harness.spatial, self.harness.output_axes(self.shape, output_shape), strict=True)
        return {axis: along for axis, along in pairs if along is not None}

    def covered(self, shape: Shape, output_shape: Shape) -> np.ndarray:
        """A mask of the relation's region, in the output for an input of ``shape``."""
        interior, margin = self.relation.region.interior, self.relation.region.margin
        masks = [self.harness.unspoiled(shape) if interior else np.ones((1,) * len(output_shape), bool)]
        for axis in self.harness.output_axes(shape, output_shape):
            if axis is not None and margin:
                index = np.indices(output_shape, sparse=True)[axis]
                masks.append(np.minimum(index, output_shape[axis] - 1 - index) >= margin)
        return reduce(np.logical_and, masks)

    def focus(self) -> Focus | None:
        """The part of the scene that the covered outputs read, if that is not all of it."""
        if self.relation.region == EVERYWHERE or (graph := self.harness.graph(self.shape)) is None or graph.opaque:
            return None
        box = self.harness.read_by(self.shape, self.covered(self.shape, graph.output_layout.shape))
        runs = [range(n)[along] for n, along in zip(self.shape, box, strict=True)]
        if tuple(map(len, runs)) == self.shape:
            return None
        return Focus(tuple(run.start - at for run, at in zip(runs, self.origin, strict=True)), tuple(map(len, runs)))

    # ---- running and judging

    def run(self, scene: np.ndarray, weights: WeightValues, *, rough: bool = False) -> Runs:
        if self._why_empty:
            raise NothingToCompare(self._why_empty)
        inputs = self.inputs(scene)
        plain = self.run_plain(inputs[0], weights, rough=rough)
        return Runs(scene, weights, inputs, (plain, self.harnesses[1].run(inputs[1], weights, rough=rough)), rough)

    def run_plain(self, image: np.ndarray, weights: WeightValues, *, rough: bool) -> np.ndarray:
        return self.harnesses[0].run(image, weights, rough=rough)

    def epsilon(self, runs: Runs) -> float:
        """The rounding of one operation in the coarser of the two runs."""
        return max(harness.epsilon(runs.scene, y) for harness, y in zip(self.harnesses, runs.outputs, strict=True))

    def judge(self, runs: Runs) -> Mismatch | None:
        """How the runs break the relation, if they do by more than the model's noise."""
        return self.beyond_noise(runs, self.aligned(runs), self.epsilon(runs))

    def beyond_noise(self, runs: Runs, alignment: Alignment, eps: float) -> Mismatch | None:
        """The noise takes further runs to measure, so it is asked for only once there is a gap that it may explain."""
        scene, outputs = runs.scene, runs.outputs
        found = compare(outputs, alignment, self.channels, Allowance(eps))
        for harness in dict.fromkeys(self.harnesses):
            if found is not None and not runs.rough:
                found = found.beyond(harness.noise.allowance(eps, scene, outputs))
            usual = 0 if found is None or runs.rough else harness.noise.output_size
            if found is not None and found.gap <= MOST_JITTER * max(found.scale, usual):
                noise = harness.faint_noise((runs.inputs[0].shape, runs.inputs[1].shape))
                allowance = noise.allowance(eps, scene, outputs)
                # A rough look only picks what to run precisely, so it may be keener than the rule.
                found = found.beyond(allowance._replace(input_size=0) if runs.rough else allowance)
        return found

    def is_plainly_real(self, scene: np.ndarray, found: Mismatch) -> bool:
        """Whether the model's graph has no way to blow rounding up to a gap this wide."""
        return False

    def why_vacuous(self, runs: Runs) -> str | None:
        """Why runs that agree tested nothing, if they did not."""
        actual = runs.outputs[1]
        if not actual.size:
            return "every output was empty"
        alignment = self.aligned(runs)
        if alignment.shapes_agree and np.isnan(actual[alignment.compared]).all():
            return "every output was NaN"
        if self.harness.other is None and np.array_equal(*runs.inputs):
            return f"{self.relation.element.describe()} changed none of the inputs that the model took"
        return None

    # ---- explaining a mismatch

    def spot(self, found: Mismatch) -> dict[int, int]:
        """Roughly where the cause of the widest gap lies, along each spatial axis of the scene that the output has."""
        if found.position is None or len(found.alignment.spatial) != len(self.harness.spatial):
            return {}
        shape, source = found.output.shape, found.alignment.source(found.position)
        pairs = zip(self.harness.spatial, found.alignment.spatial, strict=True)
        return {axis: int((source[along] + 0.5) / shape[along] * self.scene_shape[axis]) for axis, along in pairs}

    def read_ahead(self, scene: np.ndarray, found: Mismatch) -> int:
        """How far past its own frame an output was seen to read, if the relation is about that."""
        return 0

    def sources(self, found: Mismatch) -> Sources:
        """The entries of the plain output that make the expected value at the widest gap."""
        if found.position is None:
            return ()
        shape, source = found.output.shape, found.alignment.source(found.position)
        if found.permutation is None and not isinstance(self.channels, np.ndarray):
            return ((1, source),)
        numbers = channel_rows(np.arange(found.output.size).reshape(shape), found.alignment.spatial)
        (row,), (column,) = np.nonzero(numbers == np.ravel_multi_index(source, shape))
        if found.permutation is not None:
            shares = {found.permutation[row]: 1}
        else:
            matrix = np.asarray(self.channels)
            first = row - row % len(matrix)
            shares = {first + k: share for k, share in enumerate(matrix[row - first].tolist()) if share}
        places = (tuple(map(int, np.unravel_index(numbers[k, column], shape))) for k in shares)
        return tuple(zip(shares.values(), places, strict=True))

    def passes_permuted(self, found: Mismatch) -> bool:
        """Whether the outputs would agree if their channels, which the claim holds still, could be permuted."""
        return False

    def on_own_model(self, scene: np.ndarray, weights: WeightValues, found: Mismatch) -> Demonstration:
        other = self.harness.other.runnable(weights) if self.harness.other else None
        return Demonstration(self.harness.runnable(weights), self.inputs(scene), found, other)


def _as_array(rows: Matrix | None) -> np.ndarray | None:
    if rows is None:
        return None
    return np.array(rows, int if all(entry.denominator == 1 for row in rows for entry in row) else float)
