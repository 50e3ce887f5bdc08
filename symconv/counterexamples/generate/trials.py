"""Turns sketches, and the user's own images, into trials."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import sympy as sp

from symconv import limits
from symconv.arguments import shape_text
from symconv.claims.properties import Property
from symconv.claims.relations import Relation
from symconv.counterexamples.generate import symbols
from symconv.counterexamples.generate.images import as_array, domain_for, fitted
from symconv.counterexamples.generate.sketches import Sketch, varied_sides
from symconv.counterexamples.generate.textures import DENSE, paint
from symconv.counterexamples.generate.weights import STYLES, draw_weights
from symconv.counterexamples.judge.alignment import NothingToCompare
from symconv.counterexamples.judge.arrays import Shape, placed
from symconv.counterexamples.judge.experiments import experiment_type
from symconv.counterexamples.judge.experiments.experiment import Experiment
from symconv.counterexamples.judge.harnesses import harness_for, other_model
from symconv.counterexamples.judge.harnesses.harness import Harness, InputRejected, WeightValues
from symconv.counterexamples.judge.motions import grid_motion, orientation_of
from symconv.counterexamples.judge.trial import Trial
from symconv.counterexamples.options import SearchOptions
from symconv.errors import SymconvError
from symconv.frontends.model import Model

Maker = Callable[[], Trial]  # may be Inconclusive
_Values = tuple[tuple[sp.Symbol, int], ...]


class _Instance(NamedTuple):
    """The model and one relation, with the numbers ``sizes`` for all symbols."""

    harness: Harness
    relation: Relation
    sizes: dict[str, int]


class Trials:
    """The source of trials for one claim. ``example`` is one of the user's images, which tells their layout and dtype.

    ``harness`` holds the model at the simplest values of its symbols. The relation ``suspect`` is tried first.
    """

    def __init__(
        self,
        model: Model,
        claim: Property,
        shape: Shape | None,
        options: SearchOptions,
        suspect: Relation | None,
        example: np.ndarray | None,
        stack: ExitStack,
    ) -> None:
        self._model, self.claim, self._shape, self._options = model, claim, shape, options
        self._example, self._stack = None if example is None else example.shape, stack
        self._other = other_model(claim)
        self._domain = domain_for(model, self._other, options, example)
        self._harness = lru_cache(maxsize=16)(self._make_harness)
        self._experiment = lru_cache(maxsize=16)(_make_experiment)
        self._focus = lru_cache(maxsize=16)(lambda experiment: experiment.focus())
        self._instance = lru_cache(maxsize=64)(self._make_instance)
        in_models = model.size_symbols.union(self._other.size_symbols if self._other else ())
        self._size_pools = symbols.size_pools(symbols.symbols_in(shape or ()), in_models)
        self.harness = self._first_harness()
        ndim = len(self.harness.template)
        relations = claim.relations(ndim, self.harness.spatial)
        self.relations = tuple(sorted(relations, key=lambda relation: relation != suspect))
        self._motion = grid_motion(self.relations[0], ndim)
        in_offsets = set() if self._motion.is_free else symbols.symbols_in(self._motion.offsets)
        self._pools = self._size_pools | symbols.offset_pools(in_offsets - self._size_pools.keys())
        self._free_axes = self._motion.axes if self._motion.is_free else ()
        self._first_offsets: list[int] = []
        if self._free_axes and suspect is not None:
            offsets = grid_motion(suspect, ndim).offsets
            self._first_offsets = [] if symbols.symbols_in(offsets) else [offsets[a] for a in self._free_axes]

    @property
    def counts(self) -> list[int]:
        """How many options each pick of a sketch has: for the relation, for each symbol, and for each free offset."""
        return [len(self.relations), *map(len, self._pools.values()), *[symbols.OFFSET_COUNT] * len(self._free_axes)]

    # ---- numbers for the symbols

    def _first_harness(self) -> Harness:
        random, errors, pools = np.random.default_rng(0), [], self._size_pools
        for attempt in range(64 if pools else 1):
            picks = [int(random.integers(len(pool))) if attempt else 0 for pool in pools.values()]
            try:
                return self._harness(_picked(pools, picks))
            except SymconvError as error:
                errors.append(error)
        raise errors[0]

    def _make_harness(self, values: _Values) -> Harness:
        shape = None if self._shape is None else symbols.evaluated(self._shape, dict(values))
        if shape is not None and min(shape) < 1:
            raise SymconvError(f"shape={shape_text(shape)} is empty; use sides of at least 1.")
        claim = self.claim if self._other is None else self.claim.but(counterpart=_sized(self._other, values))
        return harness_for(_sized(self._model, values), claim, shape, self._domain, self._stack, self._example)

    def _make_instance(self, picks: tuple[int, ...], turn: int) -> _Instance:
        """``turn`` counts on from the relation and the offsets that were picked."""
        values, motion = _picked(self._pools, picks[1:]), self._motion
        if not self._free_axes and not symbols.are_affordable(motion.offsets, dict(values)):
            values = _picked(self._pools, [0] * len(self._pools))
            if not symbols.are_affordable(motion.offsets, dict(values)):
                raise SymconvError(
                    f"at the least values of its symbols, {self.relations[0].element!r} spans an area "
                    f"past symconv's limit of {limits.SEARCH_SHIFT:,} pixels. Give numbers as offsets."
                )
        try:
            harness = self._harness(values[: len(self._size_pools)])
        except SymconvError as error:
            raise InputRejected from error
        relation = self.relations[(picks[0] + turn) % len(self.relations)]
        if self._free_axes:
            relation = relation.by(self._free_offsets(picks[-len(self._free_axes) :], harness, turn))
        elif symbols.symbols_in(motion.offsets):
            relation = relation.by(symbols.evaluated([motion.offsets[axis] for axis in motion.axes], dict(values)))
        return _Instance(harness, relation, {str(symbol): value for symbol, value in sorted(values, key=str)})

    def _free_offsets(self, picks: tuple[int, ...], harness: Harness, turn: int) -> list[int]:
        if self._first_offsets and not any(picks) and not turn:
            return self._first_offsets
        return symbols.free_offsets(picks, [harness.template[axis] for axis in self._free_axes], turn)

    # ---- trials

    def batch(self, sketch: Sketch, seed: int, size: int) -> Iterator[Maker]:
        """Makers of ``size`` trials. They go through the textures, and the later ones vary the element and the size."""
        random = np.random.default_rng([seed, sketch.seed, sketch.texture])
        if sketch.image is not None:
            yield partial(self._drawn, sketch.image, sketch.picks, random)
            return
        for member in range(size):
            yield partial(self._painted, sketch, member, member * 3 // size, random)

    def on_image(self, array: np.ndarray, random: np.random.Generator) -> list[Maker]:
        """Makers of trials on one of the user's images: for each relation, and for a few offsets."""
        image, simplest = self._fitted(array), (0,) * len(self.counts)
        tries = experiment_type(self.harness, self.relations[0]).tries_per_image
        turns = range(max(len(self.relations), 2 * (len(simplest) > 1), tries))
        return [partial(self._showing, image, simplest, turn, random) for turn in turns]

    def _fitted(self, array: np.ndarray) -> np.ndarray:
        return fitted(array, self.harness, bounded=self._options.bounds is not None)

    def _drawn(self, image: np.ndarray, picks: tuple[int, ...], random: np.random.Generator) -> Trial:
        if not np.size(image):
            raise NothingToCompare("the strategy in images= draws only empty arrays")
        return self._showing(self._fitted(as_array(image, self._model)), picks, 0, random)

    def _showing(self, image: np.ndarray, picks: tuple[int, ...], turn: int, random: np.random.Generator) -> Trial:
        harness, relation, sizes = self._instance(picks, turn)
        experiment = self._experiment(harness, relation, harness.shape_around(image.shape, relation))
        weights = _weights(experiment, int(random.integers(STYLES)), random)
        return Trial(*experiment.varied(experiment.scene_of(image), turn, random), weights, sizes)

    def _painted(self, sketch: Sketch, member: int, turn: int, random: np.random.Generator) -> Trial:
        harness, relation, sizes = self._instance(sketch.picks, turn)
        sides = varied_sides(harness, sketch.sides, member, random) if harness.is_blind else sketch.sides
        experiment = self._experiment(harness, relation, self._frame(harness, relation, sides, sketch.seed + turn // 2))
        plain = member <= DENSE and not sketch.texture
        scene = self._scene(experiment, sketch.texture + member, random, plain=plain)
        weights = _weights(experiment, sketch.seed + max(member - DENSE, 0), random)
        return Trial(*experiment.varied(scene, member, random), weights, sizes)

    def _frame(self, harness: Harness, relation: Relation, sides: Shape, turn: int) -> Shape:
        """The shape of an input: one with ``sides`` or larger, or else the given one or a turn of it under a group."""
        if None in harness.template:
            chosen = iter(experiment_type(harness, relation).sides_for(harness, relation, sides))
            return tuple(side or next(chosen) for side in harness.template)
        shape = harness.usual_shape
        if len(self.relations) == 1:
            return shape
        turned = (orientation_of(relation, len(shape)).of_shape(shape) for relation in self.relations)
        orbit = list(dict.fromkeys([shape, *turned]))
        return orbit[turn % len(orbit)]

    def _scene(self, experiment: Experiment, texture: int, random: np.random.Generator, *, plain: bool) -> np.ndarray:
        """Half of all scenes lie only where the compared outputs look, so that few pixels are wasted."""
        harness, box = experiment.harness, self._focus(experiment)
        if box is None or not (plain or random.random() < 0.5):
            return paint(texture, experiment.scene_shape, harness.spatial, harness.domain, random, plain=plain)
        patch = paint(texture, box.shape, harness.spatial, harness.domain, random, plain=plain)
        return placed(patch, box.corner, experiment.scene_shape, harness.domain.blank)


def _picked(pools: Mapping[sp.Symbol, tuple[int, ...]], picks: Sequence[int]) -> _Values:
    return tuple((symbol, pool[pick]) for (symbol, pool), pick in zip(pools.items(), picks, strict=False))


def _sized(model: Model, values: _Values) -> Model:
    return model.with_sizes({symbol: n for symbol, n in values if symbol in model.size_symbols})


def _make_experiment(harness: Harness, relation: Relation, shape: Shape) -> Experiment:
    return experiment_type(harness, relation)(harness, relation, shape)


def _weights(experiment: Experiment, style: int, random: np.random.Generator) -> WeightValues:
    drawn = (draw_weights(graph, style, random) for graph in experiment.graphs if graph.unknowns)
    return {name: array for weights in drawn for name, array in weights.items()}
