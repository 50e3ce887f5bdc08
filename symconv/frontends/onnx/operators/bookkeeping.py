"""Operators that compute nothing, and so take constants, traced tensors and sequences alike."""

import math

import numpy as np
from onnx import numpy_helper

from symconv.frontends import tensors as T
from symconv.frontends.onnx.constants import Constant
from symconv.frontends.onnx.steps import Step, Translation


def _shape(step: Step) -> Constant:
    return Constant.known(np.array(step.inputs[0].shape[step.attribute("start") : step.attribute("end")], np.int64))


def _constant_of_shape(step: Step) -> Constant:
    value, shape = step.attribute("value"), step.setting(0, "shape")
    if min(shape, default=0) < 0:
        raise T.Misfit(f"no tensor has the shape {tuple(shape)}")
    fill = np.float32(0) if value is None else numpy_helper.to_array(value).reshape(())
    return Constant.known(np.broadcast_to(fill, shape))


TRANSLATIONS: dict[str, Translation] = {
    "ConstantOfShape": _constant_of_shape,
    "Identity": lambda step: step.inputs[0],
    "SequenceAt": lambda step: step.inputs[0][step.setting(1, "position")],
    "SequenceConstruct": lambda step: tuple(step.inputs),
    "Shape": _shape,
    "Size": lambda step: Constant.known(np.int64(math.prod(step.inputs[0].shape))),
}
