"""Turns recipes, and the user's own images, into trials."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import ExitStack
from functools import lru_cache, partial
from typing import Any

import numpy as np
import sympy as sp

from symconv import limits
from symconv.arguments import shape_text
from symconv.claims.properties import Case, Property
from symconv.claims.symmetries import Rotate, Shift, Translation
from symconv.counterexamples.alignment import NothingToCompare, Shape
from symconv.counterexamples.black_box import BlackBox
from symconv.counterexamples.domain import Domain
from symconv.counterexamples.options import SearchOptions, as_image
from symconv.counterexamples.plane import Plane
from symconv.counterexamples.plane_stage import PlaneStage, least_sides
from symconv.counterexamples.recipes import Recipe
from symconv.counterexamples.rotation import RotationStage
from symconv.counterexamples.stages import Stage, Trial, offsets_of, orbit
from symconv.counterexamples.subjects import Rejected, Subject, Traced
from symconv.counterexamples.textures import DENSE
from symconv.counterexamples.unknowns import STYLES, allowed_values, draw_weights
from symconv.errors import SymconvError
from symconv.frontends.function import FunctionModel
from symconv.frontends.layers import LayerModel
from symconv.frontends.model import Model

Values = tuple[tuple[sp.Symbol, int], ...]

_OFFSETS = (1, 0, -1, 2, 0, 3, -2, 4, -3, 5, 8, 6, 16, 32)
_SYMBOLIC_SIDE = 5  # the least value of a symbol in the shape that the search starts from


class Candidates:
    """The trials for one claim. ``example`` is one of the user's images, which tells their layout and dtype."""

    def __init__(
        self,
        model: Model,
        claim: Property,
        shape: Shape | None,
        options: SearchOptions,
        suspect: Any,
        example: np.ndarray | None,
        stack: ExitStack,
    ) -> None:
        self._model, self._claim, self._shape, self._options = model, claim, shape, options
        self._example, self._stack = example, stack
        usual = example.dtype if example is not None and isinstance(model, FunctionModel) else model.dtype
        dtype = usual if options.dtype is None else options.dtype
        self.domain = Domain.of(dtype.newbyteorder("="), options.bounds)
        self._pools = self._symbol_pools()
        self._subject = lru_cache(maxsize=16)(self._make_subject)
        self._stage = lru_cache(maxsize=16)(self._make_stage)
        self.subject = self._first_subject()
        cases = claim.cases(len(self.subject.template), self.subject.spatial)
        self.cases = tuple(sorted(cases, key=lambda case: case.element != suspect))
        element = self.cases[0].element
        every_offset = isinstance(element, Translation) and not element.offsets
        self._free_offsets = len(element.locate(len(self.subject.template))) if every_offset else 0
        is_concrete = isinstance(suspect, Translation) and all(isinstance(by, int) for by in suspect.offsets)
        self._first_offsets = suspect.offsets if every_offset and is_concrete else ()

    @property
    def counts(self) -> list[int]:
        """How many options each pick of a recipe has."""
        return [len(self.cases), *map(len, self._pools.values()), *[len(_OFFSETS) + 2] * self._free_offsets]

    @property
    def has_symbols(self) -> bool:
        return bool(self._pools or self._free_offsets)

    def _symbol_pools(self) -> dict[sp.Symbol, tuple[int, ...]]:
        in_shape = sp.Tuple(*self._shape or ()).free_symbols
        in_offsets = sp.Tuple(*getattr(self._claim.symmetry, "offsets", ())).free_symbols
        in_sizes = self._model.source.size_symbols() if isinstance(self._model, LayerModel) else set()
        pools = {}
        for symbol in sorted(in_shape | in_offsets | in_sizes, key=str):
            values = [value for value in allowed_values(symbol) if isinstance(value, int) and abs(value) <= 16]
            if symbol in in_shape | in_sizes:
                values = [value for value in values if value >= 0]
                first = _SYMBOLIC_SIDE if symbol in in_shape else 1
                values = sorted(values, key=lambda value: (value < first, value))[: 16 if symbol in in_shape else 5]
            if not values:
                raise SymconvError(f"no small whole number meets the assumptions on {symbol}; give it a value.")
            pools[symbol] = tuple(values)
        return pools

    def _first_subject(self) -> Subject:
        """The model at the simplest values of the symbols that it accepts."""
        random, errors = np.random.default_rng(0), []
        for attempt in range(64 if self._pools else 1):
            picks = [random.integers(len(pool)) if attempt else 0 for pool in self._pools.values()]
            try:
                return self._subject(self._values(picks))
            except SymconvError as error:
                errors.append(error)
        raise errors[0]

    def _values(self, picks: Any) -> Values:
        return tuple((symbol, pool[pick]) for (symbol, pool), pick in zip(self._pools.items(), picks, strict=False))

    def _make_subject(self, values: Values) -> Subject:
        model, shape = self._model, self._shape
        if shape is not None:
            shape = tuple(side if isinstance(side, int) else int(side.subs(values)) for side in shape)
            if min(shape) < 1:
                raise SymconvError(f"shape={shape_text(shape)} has no pixels; use sides of at least 1.")
            limits.refuse_above(limits.SEARCH_VALUES, math.prod(shape), "the size of shape", "Search a smaller one.")
        if isinstance(model, LayerModel) and model.source.size_symbols():
            model = LayerModel(model.source.with_sizes(dict(values)), model.usage)
        graph, common = model.graph(shape), (model, self._claim, self.domain, self._stack)
        if graph is None or graph.opaque:
            like = shape or (None if self._example is None else self._example.shape)
            spatial = None if graph is None else graph.input_layout.spatial
            return BlackBox(*common, like, fixed=shape is not None, ndim=self._options.ndim, spatial=spatial)
        if not all(allowed_values(unknown.symbol) for unknown in graph.unknowns if unknown.symbol is not None):
            raise SymconvError("the search knows no number that meets the assumptions on the weights' symbols.")
        return Plane(*common, graph) if shape is None else Traced(*common, shape)

    def _make_stage(self, subject: Subject, case: Case, shape: Shape) -> Stage:
        if isinstance(case.element, Rotate):
            return RotationStage(subject, case, shape)
        return (PlaneStage if isinstance(subject, Plane) else Stage)(subject, case, shape)

    def _setting(self, picks: tuple[int, ...], turn: int) -> tuple[Subject, Case, dict[str, int]]:
        """The model and the element, with numbers for all symbols."""
        values = self._values(picks[1:])
        try:
            subject = self._subject(values)
        except SymconvError as error:
            raise Rejected from error
        case = self.cases[(picks[0] + turn) % len(self.cases)]
        if isinstance(element := case.element, Translation):
            offsets = [by if isinstance(by, int) else int(by.subs(values)) for by in element.offsets]
            if self._free_offsets:
                offsets = self._drawn_offsets(picks[-self._free_offsets :], subject, element, turn)
            case = case._replace(element=element.by(*offsets))
        return subject, case, {str(symbol): value for symbol, value in values}

    def _drawn_offsets(self, picks: tuple[int, ...], subject: Subject, element: Translation, turn: int) -> list[int]:
        if not any(picks) and not turn and len(self._first_offsets) == len(picks):
            return list(self._first_offsets)
        if not any(picks):  # one pixel along one axis, the last first
            return [int(axis == (-1 - turn) % len(picks)) for axis in range(len(picks))]
        sides = [subject.template[axis] for axis in element.locate(len(subject.template))]
        offsets = [_offset(pick + 5 * turn, side) for pick, side in zip(picks, sides, strict=True)]
        return offsets if any(offsets) else [*offsets[:-1], 1]

    def _frame(self, subject: Subject, case: Case, sides: tuple[int, ...], turn: int) -> Shape:
        """The shape of an input: the given one or a turn of it, or else ``sides``, enlarged to leave an overlap."""
        template: Any = subject.template
        if None not in template:
            shapes = orbit(template, self.cases) if len(self.cases) > 1 else [template]
            return shapes[turn % len(shapes)]
        if isinstance(case.element, Rotate):
            sides = RotationStage.sides_for(sides)
        if isinstance(subject, Plane):
            # Where the model repeats itself, a much larger frame shows nothing new.
            repeats = subject.is_regular and not isinstance(case.element, Rotate)
            extras = [n % 4 + min(n // 16, 4) * p if repeats else n for n, p in zip(sides, subject.period, strict=True)]
            sides = tuple(least + n for least, n in zip(least_sides(subject, case), extras, strict=True))
        else:
            offsets = (
                offsets_of(case.element, len(template)) if isinstance(case.element, Shift) else [0] * len(template)
            )
            needs = [abs(offsets[axis]) + 2 * subject.claim.margin for axis in subject.spatial]
            sides = tuple(n if n > need else n * (need // n + 2) for n, need in zip(sides, needs, strict=True))
        by_axis = dict(zip(subject.spatial, sides, strict=True))
        return tuple(by_axis.get(axis, side) for axis, side in enumerate(template))

    def batch(self, recipe: Recipe, seed: int, size: int) -> Iterator[partial[Trial]]:
        """Makers of ``size`` trials. They go through the textures, and the later ones vary the element and the size."""
        random = np.random.default_rng([seed, recipe.seed, recipe.texture])
        if recipe.image is not None:
            yield partial(self._drawn, recipe, random)
            return
        for member in range(size):
            yield partial(self._painted, recipe, member, member * 3 // size, random)

    def _drawn(self, recipe: Recipe, random: np.random.Generator) -> Trial:
        if not np.size(recipe.image):
            raise NothingToCompare("the strategy in images= draws only empty arrays")
        return self.from_image(self.own_image(recipe.image), recipe.picks, 0, random)

    def _painted(self, recipe: Recipe, member: int, turn: int, random: np.random.Generator) -> Trial:
        subject, case, sizes = self._setting(recipe.picks, turn)
        sides = subject.vary(recipe.sides, member, random) if isinstance(subject, BlackBox) else recipe.sides
        stage = self._stage(subject, case, self._frame(subject, case, sides, recipe.seed + turn // 2))
        plain = member <= DENSE and not recipe.texture
        scene = stage.paint(recipe.texture + member, random, plain=plain)
        return Trial(stage, scene, _weights(stage, recipe.seed + max(member - DENSE, 0), random), sizes)

    def own_image(self, image: Any) -> np.ndarray:
        """One of the user's images, in the dtype and layout of the search."""
        array, template = as_image(image), self.subject.template
        if array.dtype != self.domain.dtype or self._options.bounds:
            array = self.domain.cast(array)
        if None not in template and np.squeeze(array).shape == tuple(n for n in template if n != 1):
            return array.reshape(template)  # type: ignore[arg-type]
        fits = array.ndim == len(template) and all(n in (None, m) for n, m in zip(template, array.shape, strict=True))
        if not fits:
            wanted = shape_text("n" if side is None else side for side in template)
            raise SymconvError(f"images holds one of shape {array.shape}, but the inputs are {wanted}; give it so.")
        return array

    def from_image(self, image: np.ndarray, picks: tuple[int, ...], turn: int, random: np.random.Generator) -> Trial:
        subject, case, sizes = self._setting(picks, turn)
        shape = image.shape
        if isinstance(subject, Plane):
            least = dict(zip(subject.spatial, least_sides(subject, case), strict=True))
            shape = tuple(n + least.get(axis, 0) for axis, n in enumerate(shape))
        stage = self._stage(subject, case, shape)
        return Trial(stage, stage.scene_of(image), _weights(stage, int(random.integers(STYLES)), random), sizes)

    def usual(self) -> Trial:
        """A trial on dense noise at a size that the model is known to take."""
        subject, case, sizes = self._setting((0,) * len(self.counts), 0)
        usual = subject.usual_shape if isinstance(subject, BlackBox) else (8,) * len(subject.template)
        stage = self._stage(subject, case, self._frame(subject, case, tuple(usual[a] for a in subject.spatial), 0))
        random = np.random.default_rng(0)
        return Trial(stage, stage.paint(DENSE, random, plain=True), _weights(stage, 1, random), sizes)


def _offset(pick: int, side: int | None) -> int:
    """A small offset, a usual period, or one that goes half or nearly all the way across a given ``side``."""
    options = (*_OFFSETS, (side or 14) // 2, (side or 1) - 1)
    return int(math.fmod(options[pick % len(options)], side or 64))


def _weights(stage: Stage, style: int, random: np.random.Generator) -> dict[str, np.ndarray]:
    graph = stage.subject.graph(stage.shape)
    return draw_weights(graph, style, random) if graph is not None and graph.unknowns else {}
