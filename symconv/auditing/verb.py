"""``audit``: the geometry, and every claim that fits."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from symconv.analysis import is_traced
from symconv.auditing import shapes
from symconv.auditing.inquiries import Inquiry, inquiries
from symconv.auditing.outlines import Outline, outlines_of, rough_outlines
from symconv.auditing.record import Answer, Audit
from symconv.counterexamples.budget import error_text
from symconv.counterexamples.guest import as_guest
from symconv.counterexamples.options import SearchOptions
from symconv.errors import SymconvError
from symconv.frontends.model import Model, Shape
from symconv.frontends.recognition import open_model
from symconv.frontends.usage import Usage, UsageOptions
from symconv.geometry.analysis import SampleRate, geometry_of, rate_of_each_axis
from symconv.geometry.record import Geometry
from symconv.measuring.record import Measurement
from symconv.measuring.verb import measure
from symconv.probing import measured_geometries
from symconv.probing.function import probed_outputs
from symconv.progress import progress_bar
from symconv.proofs.question import UsersShape
from symconv.results import Result
from symconv.sizes.shapes import leaves_sides_open
from symconv.verbs import CheckOptions, check, search_arguments

_EXAMPLES = 400  # after which a search ends, if it has time left
_SECONDS, _PROBING_SECONDS, _SIZES_SECONDS = 1.5, 20, 8  # for each search, for the geometry, and for all sizes


def audit(
    model: object,
    shape: object = None,
    images: object = None,
    *,
    name: str | None = None,
    sample_rate: SampleRate = None,
    dtype: object = None,
    bounds: Any = None,
    seed: int = 0,
    max_seconds: float = _SECONDS,
    progress: bool | None = None,
    **usage: Unpack[UsageOptions],
) -> Audit:
    """Find a model's geometry, and check the claims that fit a model of its kind.

    A claim that fails to run is reported as such, and the others still are checked.

    Parameters
    ----------
    model : layers, torch.nn.Module, ONNX path or ModelProto, or function
    shape : tuple of int, or a mapping of them, optional
        One input, exactly as the model takes it. By default, the one that it declares, or a usual one.
    images : optional
        As for :func:`measure`, which then tells how far the model is from each claim that is not proved.
    name : str, optional
        What to call the model.
    sample_rate
        As for :func:`analyze`.
    dtype, bounds, seed, max_seconds, progress, output, inputs, axes, ndim
        As for :func:`check`. The seconds are those of the search for each claim.

    Examples
    --------
    >>> found = sc.audit(sc.zoo.wavenet(depth=3), (64,))
    >>> found.answers[0].claim, found.answers[0].result.verdict
    (Causal(), 'proved')
    """
    search = SearchOptions(seed, dtype, _EXAMPLES, max_seconds, bounds, progress=False)
    how = replace(Usage.of(usage, ["sample_rate", "dtype", "bounds", "seed", "max_seconds"]), dtype=search.dtype)
    if leaves_sides_open(shape):
        raise SymconvError(f"shape={shape} leaves sides open; give numbers. An audit finds the other sizes by itself.")
    images = list(images) if isinstance(images, Iterator) else images  # each claim reads them again
    with as_guest():
        chosen = (shapes.usual_shape(model, how) or shapes.like(images, model, how)) if shape is None else shape
    survey = _surveyed(*open_model(model, chosen, how, symbolic=False), replace(search, progress=progress), sample_rate)
    asker = _Asker(model, survey, usage, search, images)
    asked = [(outline, inquiry) for outline in survey.outlines for inquiry in inquiries(outline)]
    with progress_bar(asked, unit=" claims", shown=progress) as bar:
        answers = tuple(asker.answer(*pair) for pair in bar)
    if not survey.geometries and all(answer.result is None for answer in answers):
        raise SymconvError(next((answer.failures["result"] for answer in answers), survey.note))
    kinds = tuple(outline.kind for outline in survey.outlines)
    is_usual = shape is None and callable(model)
    return Audit(name or _name_of(model), survey.shape, is_usual, kinds, survey.geometries, survey.note, answers)


def _patience(search: SearchOptions) -> float:
    """How many times as long as usual the user is ready to wait."""
    return max((search.max_seconds or _SECONDS) / _SECONDS, 1)


def _name_of(model: object) -> str:
    if isinstance(model, str | os.PathLike):
        return Path(model).name
    return str(getattr(model, "__name__", type(model).__name__))


class _Survey(NamedTuple):
    """What is known before any claim: at which ``shape``, and with which ``options`` a function is run."""

    shape: UsersShape
    geometries: Mapping[str, Geometry]
    outlines: list[Outline]
    options: CheckOptions
    note: str = ""


def _surveyed(model: Model, shape: Shape | None, search: SearchOptions, sample_rate: SampleRate) -> _Survey:
    """Raises if the model cannot be run at all. One that symconv cannot see into is measured, if that is quick."""
    failures: dict[str, str] = {}
    if shape is not None and is_traced(model, shape):
        rate_of_each_axis(sample_rate, next(iter(model.graphs(shape).values())).ndim)
        with _noting(failures, "trace"):
            traced = {name: geometry_of(output, shape, sample_rate) for name, output in model.outputs(shape).items()}
            for geometry in traced.values():
                geometry.to_dict()  # its figures are lazy and trace the model again, which must not fail a page later
            return _Survey(_as_given(model, shape), traced, outlines_of(traced, len(shape)), {})
    elif model.is_transparent:
        with _noting(failures, "trace"):
            for output in model.outputs(shape).values():
                geometry_of(output, shape)  # to learn which layer is in the way
    with as_guest() as stack:
        found = probed_outputs(model, shape, search, stack)
        first, outlines = next(iter(found.values())), rough_outlines(found)
    rate_of_each_axis(sample_rate, len(first.spatial))
    options = CheckOptions()
    if not model.is_transparent and first.domain.dtype != model.dtype:
        options["dtype"] = first.domain.dtype.name
    if not model.is_transparent and model.packing is None and len(first.shape) > len(first.spatial):
        options["axes"] = first.spatial
    measured: Mapping[str, Geometry] = {}
    with _noting(failures, "runs"):
        probing = replace(search, max_seconds=_PROBING_SECONDS * _patience(search))
        measured = measured_geometries(model, shape, probing, sample_rate)
        outlines = outlines_of(measured, len(first.shape))
    if why := failures.get("runs"):
        failures["runs"] = why[:1].upper() + why[1:]
    note = " ".join(failures.values())
    return _Survey(_as_given(model, first.shape), measured, outlines, options, note)


def _as_given(model: Model, shape: Shape) -> UsersShape:
    return shape if model.packing is None else model.packing.shapes_at(shape)


@contextmanager
def _noting(failures: dict[str, str], name: str) -> Iterator[None]:
    """Whatever goes wrong inside is noted under ``name``, and the audit goes on."""
    try:
        yield
    except SymconvError as error:
        failures[name] = str(error)
    except (Exception, SystemExit) as error:  # a user's model may raise anything
        failures[name] = f"{error_text(error)}."


@dataclass
class _Asker:
    """Puts inquiries to the verbs, with the ``usage`` that the user gave."""

    model: object
    survey: _Survey
    usage: UsageOptions
    search: SearchOptions
    images: object
    seconds_on_sizes: float = 0

    def answer(self, outline: Outline, inquiry: Inquiry) -> Answer:
        question, options = inquiry.question, self.survey.options.copy()
        options.update({**self.usage})
        if len(self.survey.outlines) > 1:
            question = f"{', '.join(map(repr, outline.outputs))}: {question}"
            options["output"] = list(outline.outputs) if outline.outputs[1:] else outline.outputs[0]
        if self.search.dtype is not None:
            options["dtype"] = self.search.dtype.name
        if self.search.bounds:
            options["bounds"] = self.search.bounds
        failures: dict[str, str] = {}
        answer = Answer(question, inquiry.claim, self._shape_for(outline, inquiry, options), options, failures=failures)
        with _noting(failures, "result"):
            answer = replace(answer, result=self._checked(answer))
        rank = -min(axis.place for axis in outline.axes)
        if answer.result is not None and outline.is_traced and (answer.result.proof or inquiry.hangs_on_the_size(rank)):
            with _noting(failures, "sizes"):
                answer = self._with_sizes(answer, answer.result)
        if self.images is not None and (answer.result is None or answer.result.verdict != "proved"):
            with _noting(failures, "measurement"):
                answer = replace(answer, measurement=(found := self._measured(answer)))
                found.layer_table()
        return answer

    def _shape_for(self, outline: Outline, inquiry: Inquiry, options: CheckOptions) -> UsersShape:
        given = self.survey.shape
        larger = shapes.grown(given, [axis.place for axis in outline.axes], inquiry.sides) if inquiry.sides else given
        usage, _ = search_arguments(options)
        with as_guest():
            return larger if larger != given and shapes.takes(self.model, larger, usage) else given

    def _checked(self, answer: Answer) -> Result:
        search = self.search
        budget = CheckOptions(seed=search.seed, max_examples=search.max_examples, max_seconds=search.max_seconds)
        result = check(self.model, answer.claim, answer.shape, **(answer.options | budget | {"progress": False}))
        _ = result.repair_search.cheap  # they run the model's code too, which must not fail a page later
        return result

    def _with_sizes(self, answer: Answer, result: Result) -> Answer:
        if self.seconds_on_sizes > _SIZES_SECONDS * _patience(self.search):
            raise SymconvError("they take long for this model, and were left out. result.sizes finds them.")
        start = time.process_time()
        try:
            return replace(answer, sizes=result.sizes)
        finally:
            self.seconds_on_sizes += time.process_time() - start

    def _measured(self, answer: Answer) -> Measurement:
        """In a frame of the audited shape or, if the images are too small for that, in their own."""
        usage: Any = {name: value for name, value in answer.options.items() if name in UsageOptions.__annotations__}
        try:
            return measure(self.model, answer.claim, self.images, answer.shape, **usage)
        except SymconvError as error:
            try:
                return measure(self.model, answer.claim, self.images, **usage)
            except SymconvError:
                raise error from None
