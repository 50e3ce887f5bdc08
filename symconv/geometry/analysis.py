"""``analyze``: the geometry of a model, without running it on data."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, Unpack

from symconv.errors import SymconvError
from symconv.frontends.model import Model, Shape
from symconv.frontends.recognition import open_model
from symconv.frontends.usage import Usage, UsageOptions
from symconv.geometry.features import transparent_graph
from symconv.geometry.record import Geometries, Geometry

SampleRate = float | Sequence[float | None] | None


def analyze(
    model: object, shape: object = None, *, sample_rate: SampleRate = None, **usage: Unpack[UsageOptions]
) -> Any:
    """Find a model's stride, period, receptive field and latency, and the outputs that the boundary spoils.

    Parameters
    ----------
    model : layers, torch.nn.Module, a function of tensors, or an ONNX path or ModelProto
    shape : tuple of int, or a mapping of them, optional
        One input, exactly as the model takes it, or several by name. Without it, layers live on the infinite grid and
        an ONNX model has the shape that it declares.
    sample_rate : float, optional
        Input samples in a second, with which the printout also gives milliseconds. For several axes, give one for
        each, with ``None`` for those that are not time.
    output : int or str, optional
        Which of a tuple or dict of outputs to describe; by default all.
    inputs : mapping, optional
        Values for the model's further inputs, by name.
    axes : tuple of int, optional
        The axes of the input that hold positions.
    ndim : int, optional
        The number of spatial axes, for a model that does not tell.

    Returns
    -------
    Geometry
        For several outputs, a mapping from their names to a geometry each.

    Raises
    ------
    SymconvError
        For a plain function, and for a model with a layer that symconv cannot see into.

    Examples
    --------
    >>> net = sc.Sequential(sc.Conv((3, 3), padding=1), sc.ReLU(), sc.MaxPool(2))
    >>> geometry = sc.analyze(net, shape=(8, 8))
    >>> geometry.period, geometry.receptive_field, geometry.context
    ((2, 2), (4, 4), ((1, 1), (1, 1)))
    >>> int(geometry.spoiled.sum())
    12
    """
    opened, sizes = open_model(model, shape, Usage.of(usage, ["sample_rate"]))
    outputs = opened.outputs(sizes) if opened.is_transparent else {"": opened}
    found = {name: geometry_of(output, sizes, sample_rate) for name, output in outputs.items()}
    return found[""] if len(found) == 1 else Geometries(found)


def geometry_of(model: Model, shape: Shape | None, sample_rate: SampleRate = None) -> Geometry:
    """:func:`analyze`, for a model of one output that is wrapped already and a shape that is checked."""
    graph = transparent_graph(model, shape)
    return Geometry(model, graph, _rate_of_each_axis(sample_rate, graph.ndim))


def _rate_of_each_axis(sample_rate: SampleRate, ndim: int) -> tuple[float | None, ...]:
    if sample_rate is None:
        return (None,) * ndim
    rates = tuple(sample_rate) if isinstance(sample_rate, Sequence) else (sample_rate,)
    for rate in rates:
        if rate is not None and (
            isinstance(rate, bool) or not isinstance(rate, Real) or not 0 < float(rate) < math.inf
        ):
            raise SymconvError(
                f"sample_rate={sample_rate!r} is not allowed; give the samples in a second, such as 16000."
            )
    if len(rates) != ndim:
        raise SymconvError(
            f"sample_rate={sample_rate!r} does not tell which of the {ndim} spatial axes is time; name that one alone "
            "with axes=, or give a rate for each, with None for the others."
        )
    return tuple(None if rate is None else float(rate) for rate in rates)
