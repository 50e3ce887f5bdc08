"""A model's weights as unknowns that can be set."""

import copy
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from symconv.errors import SymconvError
from symconv.graph.nodes import Graph
from symconv.graph.weights import Unknown, Values, Weights
from symconv.layers.base import Layer


class Trainable(NamedTuple):
    """``build`` makes a model of values for the ``unknowns``, and ``varies`` tells the weights that they may reach."""

    unknowns: tuple[Unknown, ...]
    build: Callable[[Values], Any]
    varies: Callable[[Weights], bool]


def as_trainable(model: Any, graph: Graph) -> Trainable:
    if isinstance(model, Layer):
        return Trainable(graph.unknowns, model.with_weights, lambda weights: bool(weights.unknowns))
    if is_module(model):
        unknowns = tuple(Unknown(name, tuple(parameter.shape)) for name, parameter in model.named_parameters())
        return Trainable(unknowns, partial(_module_with, model), lambda weights: weights.learned)
    raise SymconvError("an ONNX model cannot be fitted; give layers or a PyTorch module, or use .bound.")


def is_module(model: Any) -> bool:
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def _module_with(module: Any, values: Values) -> Any:
    try:
        fitted = copy.deepcopy(module)
    except (RuntimeError, TypeError) as error:
        raise SymconvError(f"the module cannot be copied to be fitted ({error}); use .bound.") from None
    for name, parameter in fitted.named_parameters():
        if np.iscomplexobj(values[name]) and not parameter.is_complex():
            raise SymconvError(f"the data is complex, but the parameter {name!r} is real; use real data.")
        parameter.data = parameter.new_tensor(values[name].astype(complex if parameter.is_complex() else float))
    return fitted
