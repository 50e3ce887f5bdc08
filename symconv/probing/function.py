"""The function that is probed: the inputs that it takes, and where its output has its positions."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from symconv import limits
from symconv.arguments import shape_text
from symconv.claims.properties import Equivariance
from symconv.claims.symmetries import Shift
from symconv.counterexamples.budget import error_text
from symconv.counterexamples.domain import Domain
from symconv.counterexamples.judge.alignment import NothingToCompare
from symconv.counterexamples.judge.comparison import widest_gap
from symconv.counterexamples.judge.harnesses.black_box import BlackBox
from symconv.counterexamples.judge.harnesses.harness import InputRejected
from symconv.counterexamples.judge.harnesses.layouts import spatial_axes, templates
from symconv.counterexamples.options import SearchOptions
from symconv.errors import SymconvError
from symconv.frontends.model import Model, Shape

_EVERY_SHIFT = Equivariance(Shift())
_USUAL_DTYPES = ("float64", "float32", "uint8", "bool")
_USUAL_SIDES = {1: 256, 2: 64}  # by the number of axes, where no shape is given
_MOST_CHANNELS = 4
_REPEATS = 10  # a function that is random only half of the time passes one time in a thousand


class Contrast(NamedTuple):
    """The values that a pattern between 0 and 1 stands for: from blank up to ``amplitude``, or as far either way."""

    amplitude: float
    signed: bool = False


class ProbedFunction:
    """One output of a function, at a ``shape`` that it takes. ``ran`` is called after each run."""

    def __init__(self, box: BlackBox, shape: Shape, ran: Callable[[], object] = bool) -> None:
        self.box, self.shape, self.spatial, self.domain = box, shape, box.spatial, box.domain
        self.runs, self.ran = 0, ran
        self.output_shape = box.run(self.domain.dense(shape), {}).shape
        if 0 in self.output_shape:
            raise SymconvError(
                f"the function's output is empty for an input of {shape_text(shape)}; give a larger one."
            )

    def run(self, pattern: np.ndarray, contrast: Contrast) -> np.ndarray:
        """The output for a pattern of any shape. Raises ``InputRejected`` if the function does not take it."""
        self.runs += 1
        self.ran()
        image = self.domain.scaled(2 * pattern - 1 if contrast.signed else pattern, contrast.amplitude)
        return self.box.run(image, {})

    def check_repeats(self) -> None:
        """Raise if it is random."""
        image = self.domain.dense(self.shape)
        output = self.box.run(image, {})
        for _ in range(_REPEATS if image.size <= 2**16 else 2):
            try:
                self.box.check_repeats(image, {}, output)
            except SymconvError as error:
                raise SymconvError(
                    "the function is not deterministic: it gave two different outputs for the same input, so what it "
                    "reads cannot be measured. Seed its random numbers inside it, or switch off what is random."
                ) from error

    @cached_property
    def contrasts(self) -> list[Contrast]:
        """Those that it takes and responds to, the plainest first."""
        domain = self.domain
        amplitudes = [domain.amplitudes[0], 255, 65535] if domain.dtype.kind in "iu" else [domain.amplitudes[0], 255]
        amplitudes = [domain.room] if domain.room < 2**16 and domain.dtype.kind == "f" else amplitudes
        wanted = [Contrast(min(amplitude, domain.room)) for amplitude in amplitudes]
        if domain.low < domain.blank < domain.high:
            wanted.append(Contrast(wanted[0].amplitude, signed=True))
        if found := list(filter(self._responds, dict.fromkeys(wanted))):
            return found
        raise SymconvError(
            f"the function gave the same output for every {domain.dtype} input of {shape_text(self.shape)} that was "
            "tried, so what it reads cannot be measured. Say which inputs it is for with shape=, dtype= or bounds=."
        )

    def _responds(self, contrast: Contrast) -> bool:
        noise = np.random.default_rng(0).random(self.shape)
        block = np.zeros(self.shape)
        block[tuple(slice(n // 4, n - n // 4) for n in self.shape)] = 1
        first = None
        for pattern in (noise, noise**4, block, np.zeros(self.shape), np.ones(self.shape)):
            with suppress(InputRejected):
                output = self.run(pattern, contrast)
                first = output if first is None else first
                if output.shape != self.output_shape:
                    raise SymconvError(
                        "the shape of the function's output depends on the values of its input, so it has no geometry. "
                        "Give the part of it that returns an image or a signal."
                    )
                if widest_gap(first, output):
                    return True
        return False

    @cached_property
    def output_axes(self) -> tuple[int | None, ...]:
        """For each spatial axis, the output's; ``None`` if it has none."""
        with suppress(SymconvError):
            found = self.box.output_axes(self.shape, self.output_shape)
            return tuple(
                None if along is None or (self.output_shape[along] == 1 < self.shape[axis] and not slope) else along
                for axis, along, slope in zip(self.spatial, found, self.slopes, strict=True)
            )
        return (None,) * len(self.spatial)

    @cached_property
    def slopes(self) -> tuple[Fraction | None, ...]:
        """The strides, as far as the sizes of its outputs tell them."""
        relation = _EVERY_SHIFT.relations(len(self.shape), self.spatial)[0]
        with suppress(SymconvError):
            short = self.box.strides(self.shape, self.output_shape, relation)
            return tuple(stride or self._hop(axis) for axis, stride in zip(self.spatial, short, strict=True))
        return (None,) * len(self.spatial)

    def _hop(self, axis: int) -> Fraction | None:
        """A long stride, as between the frames of a spectrogram."""
        with suppress(SymconvError, NothingToCompare):
            return self.box.time_axis(self.shape, axis).stride
        return None


def probed_outputs(
    model: Model, shape: Shape | None, values: SearchOptions, stack: ExitStack
) -> dict[str, ProbedFunction]:
    """Each output of a function, for the first of the usual dtypes that it takes."""
    limits.refuse_above(limits.SEARCH_VALUES, math.prod(shape or ()), "the size of shape", "Analyse a smaller one.")
    failure: BaseException | None = None
    for dtype in _dtypes(model, values):
        typed, domain = model.with_dtype(dtype), Domain.of(dtype, values.bounds)
        try:
            return _laid_out(typed, shape, domain, stack)
        except InputRejected as rejection:
            failure = failure or rejection.__cause__
    if isinstance(failure, SymconvError):
        raise failure
    assert failure is not None
    raise SymconvError(
        f"the function failed on every input{f' of {shape_text(shape)}' if shape else ''} that was tried, the first "
        f"with {error_text(failure)}. Say which inputs it takes with shape=, dtype= or bounds=."
    ) from failure


def _dtypes(model: Model, values: SearchOptions) -> Iterator[np.dtype]:
    if values.dtype is not None or model.is_transparent:
        yield model.dtype
        return
    for dtype in map(np.dtype, _USUAL_DTYPES):
        with suppress(SymconvError):  # the bounds may leave it no values
            yield Domain.of(dtype, values.bounds).dtype


def _laid_out(model: Model, shape: Shape | None, domain: Domain, stack: ExitStack) -> dict[str, ProbedFunction]:
    if shape is None:
        shape, spatial = _usual_input(model, domain, stack)
    else:
        spatial = _spatial_axes(model, shape)
    return {
        name: ProbedFunction(BlackBox.like(output, domain, stack, shape, spatial, fixed=True), shape)
        for name, output in model.outputs(shape, domain.dense(shape)).items()
    }


def _usual_input(model: Model, domain: Domain, stack: ExitStack) -> tuple[Shape, tuple[int, ...]]:
    """The first layout that the function takes, at a size that shows most reaches whole."""
    output = next(iter(model.outputs(None).values()))
    box = BlackBox.among(output, domain, stack, templates(_EVERY_SHIFT, model.usage))
    roomy = tuple(side or _USUAL_SIDES.get(len(box.spatial), 32) for side in box.template)
    return box.usual_shape if box.output_shape_at(roomy) is None else roomy, box.spatial


def _spatial_axes(model: Model, shape: Shape) -> tuple[int, ...]:
    """As in a search for shifts, but a short last axis holds colours, and one of length 1 holds nothing."""
    usage = model.usage
    if model.is_transparent:
        return next(iter(model.graphs(shape).values())).input_layout.spatial
    if usage.axes is None and len(shape) > (usage.ndim or 1) and shape[-1] <= _MOST_CHANNELS < shape[-2]:
        shape = shape[:-1]

    found = spatial_axes(shape, _EVERY_SHIFT, usage)
    if model.usage.axes or model.usage.ndim:
        return found
    return tuple(axis for axis in found if shape[axis] > _MOST_CHANNELS or 4 * shape[axis] > max(shape)) or found
