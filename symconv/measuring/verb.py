"""``measure``: how far a model is from a claim, on given images."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np

from symconv.arguments import array_shape, shape_text
from symconv.claims.motions import Edge
from symconv.claims.properties import Property, as_property
from symconv.counterexamples.judge.arrays import Shape
from symconv.counterexamples.judge.motions import grid_motion
from symconv.counterexamples.options import Image
from symconv.errors import SymconvError
from symconv.frontends.outputs import lone_or_all
from symconv.frontends.recognition import open_model
from symconv.frontends.usage import Usage, UsageOptions
from symconv.measuring.images import Images
from symconv.measuring.record import ByElement, LazyTable, Measurement
from symconv.measuring.settings import Study
from symconv.measuring.sums import Sums
from symconv.measuring.table import FirstRun, Tabulation, tabulated_later
from symconv.measuring.totals import Totals
from symconv.progress import progress_bar
from symconv.proofs.question import Question

_SMALL_BATCH = 16  # a lone input of no more images is run as it is


def measure(
    model: object,
    claim: Property | Sequence[Property],
    images: object,
    shape: object = None,
    *,
    layers: bool = False,
    progress: bool | None = None,
    **usage: Unpack[UsageOptions],
) -> Measurement:
    """Measure how far a model is from a claim on your own images, where, and through which layer.

    It gives no verdict. The other options are those of :func:`prove`.

    Parameters
    ----------
    model : layers, torch.nn.Module, ONNX path or ModelProto, or function
    claim : a claim, or a list of claims about symmetries
        A group, ``Shift()`` over one period, or a list is averaged over its elements.
    images : array, tensor or mapping, or an iterable of them
        One input as the model takes it, a batch included, or many. Of a loader's ``(images, labels)`` the first counts.
    shape : tuple of int, or mapping, optional
        The frame, which is cut from the middle of each image. By default it is all that a shift leaves.
    layers : bool
        Make the table of layers now, from every image. By default it is made when asked for, and from a share of the
        images if they are many.
    progress : bool, optional
        Force the progress bar on or off. By default a terminal shows it once the run is long.

    Examples
    --------
    >>> slanted = sc.Conv(weights=[[1, 2, 1.5]], padding="same")
    >>> found = sc.measure(sc.Sequential(slanted, sc.ReLU()), sc.Equivariance(sc.Flip()), np.eye(8))
    >>> round(found.error, 2), found.worst, found.culprit
    (0.25, 0.5, '0')
    """
    for name, value, allowed in ("layers", layers, (True, False)), ("progress", progress, (True, False, None)):
        if not any(value is option for option in allowed):
            raise SymconvError(f"{name}={value!r} is not allowed; use one of {allowed}.")
    claims, options = _as_claims(claim), Usage.of(usage, ["layers", "progress"])
    given = Images(images, shape if isinstance(shape, Mapping) else ())
    shape = next(iter(shape.values())) if isinstance(shape, Mapping) and len(shape) == 1 else shape
    with np.errstate(all="ignore"), ExitStack() as stack:
        study = _study(model, claims, given.first, shape, options, stack)
        totals, first, tabulation = Totals(study), None, None
        arrays: Iterable[np.ndarray] = study.arrays(given.read())
        if given.count != 1 or len(next(study.arrays([given.first]))) > _SMALL_BATCH:
            arrays = study.batches(arrays)
        bar = stack.enter_context(progress_bar(unit="run", shown=progress))
        for image in arrays:
            setting = study.setting(image)
            plain = study.plain(frame := setting.frame.cut(image))
            first = first or FirstRun(setting, frame.copy(), plain)
            for changes in totals.add(image, plain):
                if bar.total is None and given.count is not None:
                    bar.total = given.count * _images_in(given.first, study) * changes
                bar.update(setting.images)
            if layers:
                tabulation = tabulation or Tabulation(study, first)
                tabulation.add(image)
    assert first is not None
    if not totals.overall.expected:
        raise SymconvError(
            "the expected outputs are zero at every compared position, so the gaps have no scale. "
            "Give images to which the model responds, in the range that it takes."
        )
    if tabulation is not None:
        return _record(claims, study, first, totals, LazyTable(None, tabulation.table(totals)))
    return _record(
        claims, study, first, totals, LazyTable(partial(tabulated_later, study, first, given, totals, progress))
    )


def _images_in(image: Image, study: Study) -> int:
    return study.setting(next(study.arrays([image]))).images


def _as_claims(claim: object) -> tuple[Property, ...]:
    given = claim if isinstance(claim, list | tuple) else [claim]
    try:
        claims = tuple(map(as_property, given))
    except SymconvError as error:
        raise SymconvError(str(error).replace("property=", "claim=", 1)) from None
    if not claims:
        raise SymconvError("claim=[] holds no claim; give at least one.")
    if claims[1:] and any(own.other is not None for own in claims):
        raise SymconvError("a claim that compares two models is measured alone; call measure once for each.")
    return claims


def _study(
    source: object, claims: Sequence[Property], first: Image, shape: object, usage: Usage, stack: ExitStack
) -> Study:
    dtype = np.result_type(*(first.values() if isinstance(first, Mapping) else [first]))
    usage = usage if dtype.kind == "f" else replace(usage, dtype=dtype)
    wanted: Shape | None = None
    sizes: object
    if isinstance(first, Mapping):
        if not isinstance(shape, Mapping | None):
            raise SymconvError(f"images holds a dict of {list(first)}, so give shape= by name too, or give one array.")
        sizes = {name: array.shape for name, array in first.items()} if shape is None else shape
    elif isinstance(shape, Mapping):
        raise SymconvError(f"shape= names the inputs {list(shape)}, so give each of the images as a dict of those.")
    else:
        wanted = _declared(source, claims, usage, first.ndim) if shape is None else array_shape(shape)
        if wanted is not None and len(wanted) > first.ndim + 1:
            raise SymconvError(f"shape={wanted} has more axes than an image of {shape_text(first.shape)}; drop some.")
        sizes = first.shape if wanted is None else (*first.shape[: max(first.ndim - len(wanted), 0)], *wanted)
    try:
        question = Question.of(source, claims[0], sizes, usage)
    except SymconvError as error:
        if isinstance(first, Mapping) and shape is None:
            raise SymconvError(f"{error} If some of {list(first)} are no inputs, name the others in shape=.") from error
        raise
    wanted = question.shape if isinstance(shape, Mapping) else wanted
    return Study(question, (question.claim, *claims[1:]), wanted, stack)


def _declared(source: object, claims: Sequence[Property], usage: Usage, ndim: int) -> Shape | None:
    """The shape that a file declares, if a shift is to cut its frames from a larger image."""
    with suppress(SymconvError):
        edges = {grid_motion(relation, ndim).edge for claim in claims for relation in claim.relations(ndim)}
        if not callable(source) and edges & {Edge.SCENE, Edge.BLANK}:
            return open_model(source, None, usage)[1]
    return None


def _record(
    claims: tuple[Property, ...], study: Study, first: FirstRun, totals: Totals, table: LazyTable
) -> Measurement:
    def errors(sums: Mapping[Hashable, Sums]) -> ByElement:
        # A claim that was opened holds the other model, for which its key stands.
        return ByElement({claims[0] if key is study.question.claim else key: own.error for key, own in sums.items()})

    frame, packing = first.setting.frame.shape, study.question.model.packing
    frame = (1, *frame[1:]) if first.setting.has_batch else frame
    return Measurement(
        claims,
        totals.images,
        None if len(totals.frames) > 1 else frame if packing is None else packing.shapes_at(frame),
        totals.overall.error,
        totals.worst,
        errors(totals.by_element),
        {name: own.error for name, own in totals.by_output.items()},
        lone_or_all({name: None if own is None else own.root_mean_square for name, own in totals.maps.items()}),
        lone_or_all({name: None if own is None else own.compared for name, own in totals.maps.items()}),
        totals.same_labels / totals.labels if totals.labels else None,
        totals.control.error if totals.control_by_element else None,
        errors(totals.control_by_element),
        layer_table=table,
    )
