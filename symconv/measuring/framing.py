"""Chooses the frame for an image, and spells out the shifts of one period."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import product

import numpy as np

from symconv import limits
from symconv.arguments import shape_text
from symconv.claims.motions import Edge
from symconv.claims.properties import Property
from symconv.claims.relations import EVERYWHERE, Relation
from symconv.counterexamples.judge.arrays import Shape
from symconv.counterexamples.judge.harnesses.layouts import spatial_axes
from symconv.counterexamples.judge.motions import grid_motion
from symconv.errors import SymconvError
from symconv.measuring.batches import BatchRunner
from symconv.measuring.frames import Frame, slides
from symconv.measuring.grids import OutputGrids
from symconv.proofs.question import Question

_GUESSED_PERIOD = 4  # of a model that cannot be seen into, and shows no stride
_MOST_COLOURS = 4


def framing_for(
    question: Question, claims: Sequence[Property], image: np.ndarray, wanted: Shape | None, stack: ExitStack
) -> Framing:
    """The axes are needed to cut a frame, and a frame to trace the model, which then has the last word on the axes."""
    guess = Framing(question, claims, image, _likely_axes(image.shape, claims[0], question), stack)
    spatial = guess.traced_axes(guess.likely_shape(wanted))
    return guess if spatial == guess.spatial else Framing(question, claims, image, spatial, stack)


def _likely_axes(shape: Shape, claim: Property, question: Question) -> tuple[int, ...]:
    usage = question.model.usage
    is_untold = usage.axes is None and usage.ndim is None and usage.moved_axes == ()
    if is_untold and len(shape) > 2 and shape[-1] <= _MOST_COLOURS < min(shape[-3:-1]):
        return len(shape) - 3, len(shape) - 2  # a photograph, as it is read from a file
    return spatial_axes(shape, claim, usage)


class Framing:
    """The ``claims`` about the model of ``question``, on an ``image`` with positions along the ``spatial`` axes."""

    def __init__(
        self,
        question: Question,
        claims: Sequence[Property],
        image: np.ndarray,
        spatial: tuple[int, ...],
        stack: ExitStack,
    ) -> None:
        self._question, self._image, self.spatial = question, image, spatial
        self._stated = [(claim, relation) for claim in claims for relation in claim.relations(image.ndim, spatial)]
        self.grids = OutputGrids(question.model, spatial, image.dtype, stack)
        self._known_periods: dict[int, int] = {}
        for _, relation in self._stated:
            motion = grid_motion(relation, image.ndim)
            if not motion.is_free and not all(isinstance(offset, int) for offset in motion.offsets):
                raise SymconvError(f"{relation.name!r} has symbols; give numbers, or no offsets for one whole period.")

    @property
    def has_batch(self) -> bool:
        """Whether the first axis counts images: it lies before the channels, or before a network's signal."""
        model = self._question.model
        takes_signals = model.is_transparent and model.runs_own_code and len(self.spatial) == 1
        return 0 not in self.spatial and (takes_signals or self._image.ndim - len(self.spatial) > 1)

    def traced_axes(self, shape: Shape) -> tuple[int, ...]:
        """Those that the model has at ``shape``. Raises if it rejects that."""
        graphs = (graph for model in self._question.models for graph in model.graphs(shape).values())
        return next((graph.input_layout.spatial for graph in graphs), self.spatial)

    def likely_shape(self, wanted: Shape | None) -> Shape:
        """A shape at which the model is likely to be traced anyway, and that takes no knowledge of its period."""
        whole = self._image.shape
        if wanted is not None:
            sides = (*whole[: len(whole) - len(wanted)], *wanted)
            return (whole[0], *sides[1:]) if self.has_batch else sides
        fixed = [relation for _, relation in self._stated if not grid_motion(relation, len(whole)).is_free]
        largest = tuple(side - len(move) for side, move in zip(whole, self._moves(fixed), strict=True))
        if largest != whole and min(largest) > 0:
            with suppress(SymconvError):
                self.traced_axes(largest)
                return largest
        return whole

    def chosen(self, wanted: Shape | None) -> tuple[Frame, list[tuple[Property, Relation]]]:
        """The frame, and each relation with numbers for its offsets. ``wanted`` holds the frame's last sides."""
        shape = self.likely_shape(wanted)
        pairs = [(claim, own) for claim, relation in self._stated for own in self._each(relation, shape)]
        relations = [relation for _, relation in pairs]
        moves, whole = self._moves(relations), self._image.shape
        if wanted is None and any(side + len(move) > n for side, move, n in zip(shape, moves, whole, strict=True)):
            # A model that takes the image takes it less whole periods too.
            periods = self._periods(shape)
            lost = (
                math.ceil(len(move) / periods.get(axis, 1)) * periods.get(axis, 1) for axis, move in enumerate(moves)
            )
            shape = tuple(side - by for side, by in zip(whole, lost, strict=True))
        if any(max(-move.start, move.stop) >= side for move, side in zip(moves, shape, strict=True)):
            raise self._too_small()
        if wanted is None and shape != whole:
            try:
                self.traced_axes(shape)
            except SymconvError as error:
                raise SymconvError(
                    f"both frames of a shift are cut from the image, which leaves {shape_text(shape)} of "
                    f"{shape_text(whole)}, and the model rejects that. Give larger images, and its own size as shape=."
                ) from error
        if any(shape[axis] != side for axis, side in enumerate(whole) if axis not in self.spatial):
            raise SymconvError(
                f"shape={wanted} does not fit an image of {shape_text(whole)}, of which only the axes {self.spatial} "
                "hold positions. Give images with the channels that the model takes, in its order, or give axes=."
            )
        planes = {relation.motion.axes for relation in relations if not relation.is_on_the_grid}
        if len(planes) > 1:
            raise SymconvError(f"the claims turn in the planes {sorted(planes)}; measure one plane at a time.")
        return Frame.centred(whole, shape, moves, min(planes, default=())), pairs

    def _moves(self, relations: Sequence[Relation]) -> list[range]:
        """How far the frame slides along each axis."""
        motions = (grid_motion(relation, self._image.ndim) for relation in relations)
        return slides(
            [motion.offsets for motion in motions if motion.edge in (Edge.SCENE, Edge.BLANK)], self._image.ndim
        )

    def _too_small(self) -> SymconvError:
        return SymconvError(
            f"an image of {shape_text(self._image.shape)} is too small for the shift: the two frames that are cut from "
            "it would not overlap. Give larger images, or a smaller shift."
        )

    def _each(self, relation: Relation, shape: Shape) -> list[Relation]:
        """The relation, or one for each shift of a period if it stands for every shift."""
        if not (motion := grid_motion(relation, len(shape))).is_free:
            return [relation]
        periods = self._periods(shape)
        counts = [min(periods[axis], shape[axis]) if relation.wraps else periods[axis] for axis in motion.axes]
        counts = counts if max(counts) > 1 else [min(2, shape[axis]) for axis in motion.axes]
        way_out = "Shift along one axis, as Shift(axes=-1) does, or give a list of claims."
        limits.refuse_above(limits.MEASURED_SHIFTS, math.prod(counts), "the number of shifts in one period", way_out)
        _, *offsets = product(*map(range, counts))
        if not offsets:
            raise self._too_small()
        return [replace(relation.by(by), as_given=relation.name.by(*by)) for by in offsets]

    def _periods(self, shape: Shape) -> dict[int, int]:
        if not self._known_periods:
            periods = self.grids.periods(shape) or self._probed_periods(self._image[tuple(map(slice, shape))])
            self._known_periods = dict(zip(self.spatial, periods, strict=True))
        return self._known_periods

    def _probed_periods(self, frame: np.ndarray) -> Shape:
        """The strides of the outputs, where they show any."""
        relation, periods = replace(self._stated[0][1], region=EVERYWHERE), [1] * len(self.spatial)
        for name, output in BatchRunner(self._question.model)(frame).items():
            grid = self.grids.of(name, frame.shape, output.shape, relation)
            for number in (number for number, axis in enumerate(grid.axes) if axis is not None):
                with suppress(SymconvError):
                    periods[number] = math.lcm(periods[number], grid.stride(number).numerator)
        return tuple(periods if max(periods) > 1 else [_GUESSED_PERIOD] * len(periods))
