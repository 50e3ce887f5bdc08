"""``analyze``: the geometry of a model, without running it on data."""

from collections.abc import Mapping
from typing import Any

from symconv.arguments import array_shape, whole
from symconv.frontends.model import Model, Shape
from symconv.frontends.recognition import as_model
from symconv.geometry.features import transparent_graph
from symconv.geometry.record import Geometry
from symconv.layers.base import Layer


def analyze(
    model: Any,
    shape: Any = None,
    *,
    output: Any = None,
    inputs: Mapping[Any, Any] | None = None,
    ndim: int | None = None,
) -> Geometry:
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
    shape = None if shape is None else array_shape(shape, symbolic=isinstance(model, Layer))
    ndim = None if ndim is None else whole(ndim, "ndim", least=1)
    wrapped = as_model(model, output=output, inputs=inputs, axes=(), ndim=ndim)
    return geometry_of(wrapped, wrapped.resolve_shape(shape))


def geometry_of(model: Model, shape: Shape | None) -> Geometry:
    """:func:`analyze`, for a model that is wrapped already and a shape that is checked."""
    return Geometry(model, transparent_graph(model, shape))
