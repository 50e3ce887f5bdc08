"""Stand-ins for the operators of onnx.reference that do not keep to float64. It finds them by their names."""

import math

import numpy as np
from onnx.reference.op_run import OpRun
from onnx.reference.ops import op_resize

from symconv.frontends.onnx.operators.pointwise import per_element
from symconv.frontends.onnx.operators.resizing import meant_scale


class Erf(OpRun):
    """The reference's own rounds to float32."""

    op_domain = ""

    def _run(self, x: np.ndarray) -> tuple[np.ndarray]:
        return (np.vectorize(math.erf, otypes=[float])(x),)


class LayerNormalization(OpRun):
    """The reference's own rounds to float32."""

    op_domain = ""

    def _run(
        self, x: np.ndarray, scale: np.ndarray, bias: np.ndarray | float = 0, *, axis: int, epsilon: float, **_: int
    ) -> tuple[np.ndarray]:
        axes = tuple(range(axis % x.ndim, x.ndim))
        return ((x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon) * scale + bias,)


class Resize(op_resize.Resize):
    """The reference's own computes its weights from float32 settings, which makes them lopsided."""

    op_domain = ""

    def _run(
        self, x: np.ndarray, roi: object, scales: np.ndarray | None = None, sizes: object = None, **settings: float
    ) -> object:
        scales = None if scales is None or not scales.size else np.array([float(meant_scale(s)) for s in scales])
        settings["cubic_coeff_a"] = float(settings["cubic_coeff_a"])
        return super()._run(x, roi, scales, sizes, **settings)


class QuantizeLinear(OpRun):
    """The reference's own takes no float64."""

    op_domain = ""

    def _run(
        self, x: np.ndarray, scale: np.ndarray, zero: np.ndarray, *, axis: int = 1, block_size: int = 0, **_: int
    ) -> tuple[np.ndarray]:
        unit, offset = (per_element(values, x.shape, axis, block_size) for values in (scale, zero))
        levels, limits = np.rint(x / unit) + offset, np.iinfo(zero.dtype)
        return (levels.clip(limits.min, limits.max).astype(zero.dtype),)


class DequantizeLinear(OpRun):
    """The reference's own rounds to float32."""

    op_domain = ""

    def _run(
        self,
        x: np.ndarray,
        scale: np.ndarray,
        zero: np.ndarray | int = 0,
        *,
        axis: int = 1,
        block_size: int = 0,
        **_: int,
    ) -> tuple[np.ndarray]:
        unit, offset = (per_element(values, x.shape, axis, block_size) for values in (scale, zero))
        return ((x - offset) * unit,)


STAND_INS = [DequantizeLinear, Erf, LayerNormalization, QuantizeLinear, Resize]
