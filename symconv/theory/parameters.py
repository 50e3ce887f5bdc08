"""Counts a model's weights."""

import numpy as np
import sympy as sp

from symconv.arguments import Whole, array_shape
from symconv.errors import SymconvError
from symconv.frontends.recognition import as_model
from symconv.layers.base import Layer
from symconv.layers.convolutions import LocallyConnected
from symconv.layers.formula import Formula
from symconv.layers.weighted import Weighted


def parameter_count(model: object, shape: object = None) -> Whole:
    """The number of weights and biases in a model, as an int, or as a SymPy expression if a size is a symbol.

    Tied weights count once: a kernel of SymPy expressions has as many as it has symbols, and a group convolution as
    many as one orientation. Weights that were given as numbers count too.

    Parameters
    ----------
    model : layers or torch.nn.Module
    shape : tuple of int or SymPy symbols, optional
        The shape of one input. Only a :class:`LocallyConnected` layer needs it.

    Examples
    --------
    >>> n = sp.Symbol("n", integer=True)
    >>> sc.parameter_count(sc.Conv((3, 3)), (n, n)), sc.parameter_count(sc.LocallyConnected((3, 3)), (n, n))
    (9, 9*(n - 2)**2)
    """
    shape = None if shape is None else array_shape(shape, symbolic=True)
    if isinstance(model, Layer):
        count = sp.sympify(_in_layers(model, shape))
        return int(count) if count.is_Integer else count
    return as_model(model).parameter_count()


def _in_layers(model: Layer, shape: tuple[Whole, ...] | None) -> Whole:
    layers = [layer for _, layer in model.named_layers() if isinstance(layer, Weighted | Formula)]
    arrays = [array for layer in layers if isinstance(layer, Weighted) for array in (layer.weights, layer.bias)]
    numbers = sum(a.size for a in arrays if isinstance(a, np.ndarray) and not isinstance(a.flat[0], sp.Expr))
    if shape is not None:
        unknowns = list(model.graph(shape).unknowns)
    elif any(isinstance(layer, LocallyConnected) for layer in layers):
        raise SymconvError("LocallyConnected has weights for each position; give shape=, in numbers or symbols.")
    else:  # the number of input channels may be open, so each layer is lowered alone
        unknowns = [unknown for layer in layers for unknown in layer.graph(None).unknowns]
    symbols = {unknown.symbol for unknown in unknowns} - {None}
    return numbers + len(symbols) + sum(sp.Mul(*unknown.shape) for unknown in unknowns if unknown.symbol is None)
