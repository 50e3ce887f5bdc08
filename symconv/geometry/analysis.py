"""The geometry of a model from its trace: the only kind on which a proof, a tile or a stream may rest."""

import math
from collections.abc import Sequence
from numbers import Real

from symconv.errors import SymconvError
from symconv.frontends.model import Model, Shape
from symconv.geometry.features import transparent_graph
from symconv.geometry.traced import TracedGeometry

SampleRate = float | Sequence[float | None] | None


def geometry_of(model: Model, shape: Shape | None, sample_rate: SampleRate = None) -> TracedGeometry:
    """For a model of one output that is wrapped already, and a shape that is checked. Raises unless it is traced."""
    graph = transparent_graph(model, shape)
    return TracedGeometry(model, graph, rate_of_each_axis(sample_rate, graph.ndim))


def rate_of_each_axis(sample_rate: SampleRate, ndim: int) -> tuple[float | None, ...]:
    """The ``sample_rate`` argument."""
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
