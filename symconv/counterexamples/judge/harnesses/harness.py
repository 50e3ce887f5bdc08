"""The interface that the search sees of any model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache, cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from symconv.claims.relations import Relation
from symconv.counterexamples.domain import Domain
from symconv.counterexamples.judge import noise
from symconv.counterexamples.judge.alignment import Inconclusive
from symconv.counterexamples.judge.arrays import Shape
from symconv.counterexamples.judge.comparison import epsilon, largest, tolerance, widest_gap
from symconv.counterexamples.judge.motions import grid_motion
from symconv.counterexamples.judge.noise import FLOAT32_EPSILON, Noise
from symconv.errors import SymconvError
from symconv.frontends.model import Function, Model
from symconv.graph.nodes import Graph

Template = tuple[int | None, ...]  # the shape of an input, with None for the sides that the search chooses
WeightValues = dict[str, np.ndarray]  # numbers for the unknown weights, by name; never changed once made


class TimeAxis(NamedTuple):
    """The axis of the output ``along`` which time runs, and the input positions for each of its own, if known."""

    along: int
    stride: Fraction | None


class InputRejected(Inconclusive):
    """The model refuses an input; the cause is its own error."""


class ArrayFunction:
    """A model as a function of NumPy arrays, in float64 where it can run so. It leaves its input alone.

    Several inputs are given as one mapping, or by name.
    """

    def __init__(self, model: Model) -> None:
        self._model = model

    def __call__(
        self, image: np.ndarray | Mapping[str, np.ndarray] | None = None, /, **named: np.ndarray
    ) -> np.ndarray:
        given, packing = named if image is None else image, self._model.packing
        array = packing.pack(given) if packing and isinstance(given, Mapping) else given
        with self._model.running(precise=True) as function:
            return function(np.array(array, order="C"))

    def __repr__(self) -> str:
        return f"<{getattr(self._model.source, '__name__', type(self._model.source).__name__)}, on NumPy arrays>"


def layers_of(model: Model) -> Function:
    """symconv's own layers, which are a function of arrays as they are."""
    assert callable(model.source)
    return model.source


def output_of(function: Function, image: np.ndarray) -> np.ndarray:
    """What ``function`` returns. It gets a copy, which it may change, and may reuse its result."""
    try:
        output = np.array(function(np.array(image, order="C")))
    except Exception as error:
        raise InputRejected from error
    return as_numbers(output)


def as_numbers(output: np.ndarray) -> np.ndarray:
    """What a function returned, if that is an array of numbers."""
    if output.dtype.kind in "biufc":
        return output
    with suppress(TypeError, ValueError, OverflowError):
        if output.dtype == object and all(entry is not None for entry in output.flat):
            return output.astype(float)
    shown = repr(output.item())[:60] if output.size == 1 else f"an array of dtype {output.dtype}"
    raise InputRejected from SymconvError(f"the model returns {shown}; it must return an array of numbers.")


class Harness(ABC):
    """A model with numbers for all its sizes: it runs the model, and tells what is known of its grid and its rounding.

    Attributes
    ----------
    template, usual_shape
        The shapes of its inputs, and one of them that it is thought to take.
    spatial : tuple of int
        The spatial axes of its inputs.
    """

    template: Template
    usual_shape: Shape
    spatial: tuple[int, ...]

    #: Whether nothing is known of its insides, so that a fault may hide at any one size or value.
    is_blind = False
    #: Whether its inputs and outputs are parts of the infinite grid.
    is_infinite = False
    #: The harness of the model that it is compared with, if there is one.
    other: Harness | None = None

    def __init__(self, model: Model, domain: Domain, stack: ExitStack) -> None:
        self.model, self.domain = model, domain
        self._function = cache(lambda precise: stack.enter_context(model.running(precise=precise)))
        self.measured: dict[str, float] = {}  # what experiments have found out about the model, by name
        self._is_coarse_at = lru_cache(maxsize=64)(self._coefficients_are_coarse)

    # ---- running it

    @cached_property
    @abstractmethod
    def is_heavy(self) -> bool:
        """Whether one run takes so long that runs have to be few."""

    @cached_property
    def takes_few_sizes(self) -> bool:
        """Whether it rejects sides near the usual ones."""
        return False

    def run(self, image: np.ndarray, weights: WeightValues, *, rough: bool = False) -> np.ndarray:
        """The output for ``image``; a ``rough`` run is in the model's own precision, which is faster."""
        return output_of(self._function(not rough), image)

    def runnable(self, weights: WeightValues) -> Function:
        """The user's own model, with these weights."""
        return ArrayFunction(self.model)

    def check_repeats(self, image: np.ndarray, weights: WeightValues, output: np.ndarray) -> None:
        """Run the user's own model on ``image``, and raise unless it gives ``output`` again."""
        try:
            again = output_of(self.runnable(weights), image)
        except SymconvError as error:
            raise InputRejected from error
        eps = max(self.epsilon(image, output), 0 if self.model.is_transparent else FLOAT32_EPSILON)
        if widest_gap(again, output) > tolerance(eps, largest(image, output)):
            raise SymconvError(
                "the model is not deterministic: it gave two different outputs for the same input, so no claim about "
                "it can be judged. Seed its random numbers inside the function, or switch off what is random."
            )

    # ---- its rounding

    def epsilon(self, image: np.ndarray, output: np.ndarray) -> float:
        """The rounding of one of the operations that made ``output``, as far as the dtypes tell."""
        # A network's front end widens the input, and answers in the precision that it really had.
        is_network = self.model.is_transparent and self.model.runs_own_code
        return epsilon(output.dtype) if is_network else max(epsilon(image.dtype), epsilon(output.dtype))

    @cached_property
    def _probe(self) -> tuple[np.ndarray, np.ndarray] | None:
        """An ordinary input and its output, if the model runs code of its own, and takes one."""
        if self.model.runs_own_code:
            with suppress(InputRejected):
                image = self.domain.dense(self.usual_shape)
                output = self.run(image, {})
                self.check_repeats(image, {}, output)
                return image, output
        return None

    @cached_property
    def noise(self) -> Noise:
        """What a few runs tell of its rounding."""
        found = Noise()
        if self._probe is None:
            return found
        (image, output), run = self._probe, partial(self.run, weights={})
        with suppress(InputRejected):
            found = replace(found, levels=noise.levels(run, self.domain, image.shape, output))
        if output.dtype.kind not in "fc" or not largest(output) or not largest(image):
            return found
        found = replace(found, input_size=largest(image), output_size=largest(output))
        with suppress(InputRejected):
            if self.own_epsilon > epsilon(output.dtype):
                found = replace(found, weight_epsilon=self.own_epsilon, gain=noise.gain(run, image, output))
            if self._is_float64_function and noise.computes_in_float32(
                run, image, output, self.domain.dense(image.shape, seed=1)
            ):
                found = replace(found, least_epsilon=FLOAT32_EPSILON)
        return found

    def faint_noise(self, shapes: tuple[Shape, Shape]) -> Noise:
        """:attr:`noise` for inputs of ``shapes``, with what takes more runs to measure and explains only faint gaps."""
        found = replace(self.noise, jitter=self.jitter) if self.jitter else self.noise
        if self._is_float64_function and any(map(self._is_coarse_at, shapes)):
            return replace(found, least_epsilon=FLOAT32_EPSILON)
        return found

    @cached_property
    def jitter(self) -> float:
        """How far its output jumps about, if it rounds more coarsely than any dtype shows."""
        if self._probe is not None:
            image, output = self._probe
            may_jitter = not self.model.is_transparent or epsilon(output.dtype) > epsilon(np.dtype(float))
            if may_jitter and output.dtype.kind in "fc" and largest(output):
                with suppress(InputRejected):
                    return noise.jitter(partial(self.run, weights={}), image)
        return 0

    def _coefficients_are_coarse(self, shape: Shape) -> bool:
        with suppress(InputRejected):
            return noise.has_float32_coefficients(partial(self.run, weights={}), shape, self.domain.dtype)
        return False

    @cached_property
    def own_epsilon(self) -> float:
        """The rounding of the dtype that the model came in, however precisely it is run."""
        model = self.model
        own = model if model.usage.dtype is None else model.reopened(model.source, replace(model.usage, dtype=None))
        return epsilon(own.dtype)

    @property
    def _is_float64_function(self) -> bool:
        if self.model.is_transparent or self._probe is None:
            return False
        return all(array.dtype.kind in "fc" and epsilon(array.dtype) < FLOAT32_EPSILON for array in self._probe)

    # ---- its grid

    def graph(self, shape: Shape) -> Graph | None:
        """The model at ``shape``, unless it is blind."""
        return None

    @abstractmethod
    def output_axes(self, shape: Shape, output_shape: Shape) -> tuple[int | None, ...]:
        """For each spatial axis, the output's; ``None`` if it was collapsed."""

    @abstractmethod
    def strides(self, shape: Shape, output_shape: Shape, relation: Relation) -> tuple[Fraction | None, ...]:
        """Input pixels per output pixel along each spatial axis; ``None`` if that cannot be told."""

    @abstractmethod
    def time_axis(self, shape: Shape, axis: int) -> TimeAxis:
        """What becomes of one axis of an input of ``shape``."""

    @abstractmethod
    def unspoiled(self, shape: Shape) -> np.ndarray:
        """A mask of the outputs that do not rely on the boundary."""

    def read_by(self, shape: Shape, outputs: np.ndarray) -> tuple[slice, ...]:
        """A box of the input that holds all that the mask ``outputs`` reads."""
        return (slice(None),) * len(shape)

    def output_middle(self, shape: Shape, output_shape: Shape) -> tuple[float, ...]:
        """Along each spatial axis, the place in the output that lies under the middle of the input."""
        axes = self.output_axes(shape, output_shape)
        return tuple(0 if along is None else (output_shape[along] - 1) / 2 for along in axes)

    def output_corner(self, shape: Shape, ndim: int) -> list[int]:
        """Where on its grid the first entry of an output with ``ndim`` axes lies."""
        return [0] * ndim

    def margins(self, relation: Relation) -> list[int]:
        """Along each spatial axis, the blank rim that a scene needs around it."""
        return [0] * len(self.spatial)

    def on_a_frame(self, shape: Shape) -> Harness:
        """The model as the user runs it on an input of ``shape``, with its padding."""
        return self

    def enlarged(self, sides: Shape, relation: Relation) -> Shape:
        """Spatial ``sides`` that the search chose, made large enough to leave outputs to compare."""
        offsets = grid_motion(relation, len(self.template)).offsets
        needs = [(0 if relation.wraps else abs(offsets[axis])) + 2 * relation.region.margin for axis in self.spatial]
        return tuple(n if n > need else n * (need // n + 2) for n, need in zip(sides, needs, strict=True))

    def shape_around(self, shape: Shape, relation: Relation) -> Shape:
        """The shape of the inputs that show a user's image of ``shape``."""
        return shape
