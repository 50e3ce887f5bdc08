"""``analyze``: the geometry of a model, from its trace or, failing that, by running it."""

from dataclasses import replace
from typing import Any, Unpack

from symconv.counterexamples.options import SearchOptions
from symconv.frontends.model import Model, Shape
from symconv.frontends.recognition import open_model
from symconv.frontends.usage import Usage, UsageOptions
from symconv.geometry.analysis import SampleRate, geometry_of
from symconv.geometry.every_size import geometries_of_every_size
from symconv.geometry.record import Geometries, Geometry
from symconv.layers.base import Layer
from symconv.probing import measured_geometries
from symconv.sizes.shapes import leaves_sides_open


def analyze(
    model: object,
    shape: object = None,
    *,
    sample_rate: SampleRate = None,
    dtype: object = None,
    bounds: tuple[float | None, float | None] | None = None,
    **usage: Unpack[UsageOptions],
) -> Any:
    """Find a model's stride, period, receptive field and latency, and the outputs that the boundary spoils.

    Parameters
    ----------
    model : layers, torch.nn.Module, ONNX path or ModelProto, or function
        A function that cannot be traced is run on a few hundred inputs. The result is then ``measured``, and its reach
        is a lower bound.
    shape : tuple of int, or a mapping of them, optional
        One input, exactly as the model takes it, or several by name. Without it, layers live on the infinite grid and
        an ONNX model has the shape that it declares. A side may be ``None`` or like ``32*n + 1``, as for :func:`prove`.
    sample_rate : float, optional
        Input samples in a second, with which the printout also gives milliseconds. For several axes, give one for
        each, with ``None`` for those that are not time.
    dtype : data-type, optional
        Of the inputs. By default it is the model's own, or the first of float64, float32, uint8 and bool that a
        function takes.
    bounds : (low, high), optional
        The least and greatest value that a measured function is given.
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
        For a module or file with a layer that symconv cannot see into, and for a function that is random.

    Examples
    --------
    >>> net = sc.Sequential(sc.Conv((3, 3), padding=1), sc.ReLU(), sc.MaxPool(2))
    >>> geometry = sc.analyze(net, shape=(8, 8))
    >>> geometry.period, geometry.receptive_field, geometry.context
    ((2, 2), (4, 4), ((1, 1), (1, 1)))
    >>> int(geometry.spoiled.sum())
    12
    >>> sc.analyze(lambda x: np.maximum(x[2:], x[:-2]), shape=(32,)).receptive_field
    (3,)
    """
    values = SearchOptions(dtype=dtype, bounds=bounds)  # type: ignore[arg-type]
    how = replace(Usage.of(usage, ["sample_rate", "dtype", "bounds"]), dtype=values.dtype)
    found: dict[str, Geometry]
    if leaves_sides_open(shape) and not (isinstance(model, Layer) and model.size_symbols()):
        found = {**geometries_of_every_size(model, shape, how, sample_rate)}
        return found[""] if len(found) == 1 else Geometries(found)
    opened, sizes = open_model(model, shape, how)
    if not opened.has_layers and not is_traced(opened, sizes):
        found = {**measured_geometries(opened, sizes, values, sample_rate)}
    else:
        found = {name: geometry_of(output, sizes, sample_rate) for name, output in opened.outputs(sizes).items()}
    return found[""] if len(found) == 1 else Geometries(found)


def is_traced(model: Model, shape: Shape | None) -> bool:
    """Whether symconv can see into all of the model."""
    return model.is_transparent and not any(graph.opaque for graph in model.graphs(shape).values())
