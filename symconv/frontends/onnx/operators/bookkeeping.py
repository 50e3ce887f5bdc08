"""Operators that compute nothing, and so take constants, traced tensors and sequences alike."""

import math

import numpy as np
from onnx import numpy_helper

from symconv.frontends import tensors as T
from symconv.frontends.onnx.calls import NodeCall, Translation
from symconv.frontends.onnx.constants import TypedConstant
from symconv.frontends.onnx.open_sizes import of_sizes
from symconv.sizes import is_open


def _shape(call: NodeCall) -> TypedConstant:
    sides = call.tensor(0).shape[call.attribute("start") : call.attribute("end")]
    return of_sizes(sides, (len(sides),), np.dtype(np.int64))


def _constant_of_shape(call: NodeCall) -> TypedConstant:
    value, shape = call.attribute("value"), call.setting(0, "shape")
    if min(shape, default=0) < 0:
        raise T.Misfit(f"no tensor has the shape {tuple(shape)}")
    fill = np.float32(0) if value is None else numpy_helper.to_array(value).reshape(())
    if is_open(shape):
        return TypedConstant(tuple(shape), lambda: np.broadcast_to(fill, shape), False, float(fill), dtype=fill.dtype)
    return TypedConstant.known(np.broadcast_to(fill, shape))


TRANSLATIONS: dict[str, Translation] = {
    "ConstantOfShape": _constant_of_shape,
    "Identity": lambda call: call.inputs[0] if isinstance(call.inputs[0], tuple) else call.tensor(0),
    "SequenceAt": lambda call: call.sequence[call.setting(1, "position")],
    "SequenceConstruct": lambda call: tuple(call.tensors),
    "Shape": _shape,
    "Size": lambda call: of_sizes([math.prod(call.tensor(0).shape)], (), np.dtype(np.int64)),
}
