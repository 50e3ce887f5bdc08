"""``analyze``: the geometry of a model, without running it on data."""

from typing import Any, Unpack

from symconv.frontends.model import Model, Shape
from symconv.frontends.recognition import open_model
from symconv.frontends.usage import Usage, UsageOptions
from symconv.geometry.features import transparent_graph
from symconv.geometry.record import Geometry


def analyze(model: Any, shape: Any = None, **usage: Unpack[UsageOptions]) -> Geometry:
    """Find a model's stride, period, receptive field and context, and the outputs that the boundary spoils.

    Parameters
    ----------
    model : layers, torch.nn.Module, or an ONNX path or ModelProto
    shape : tuple of int, optional
        One input, exactly as the model takes it. Without it, layers live on the infinite grid and an ONNX model
        has the shape that it declares.
    output : int or str, optional
        Which of a tuple or dict of outputs to describe.
    inputs : mapping, optional
        Values for the model's further inputs, by name.
    ndim : int, optional
        The number of spatial axes, for a model that does not tell.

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
    return geometry_of(*open_model(model, shape, Usage.of(usage)))


def geometry_of(model: Model, shape: Shape | None) -> Geometry:
    """:func:`analyze`, for a model that is wrapped already and a shape that is checked."""
    return Geometry(model, transparent_graph(model, shape))
