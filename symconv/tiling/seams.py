"""A second look at a proof: pieces must agree with one more window that the model itself computes."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from symconv.frontends.model import Model
from symconv.tiling.arrays import Index

_FEW = 1e-3  # of the values may differ anyhow, as where a threshold meets a tie
_UNMEASURED = 1e-2  # of the peak is allowed where the input is whole numbers, which cannot be nudged
_FLOOR = 2**-21  # libraries compute a tanh or a sigmoid to about this in float32, however small it is
_MARGIN = 4  # times what a nudge of the input does to the output


class Reference(NamedTuple):
    """The ``outputs`` that one call of the model gave for ``pixels``."""

    pixels: np.ndarray
    outputs: Mapping[str, np.ndarray]

    @classmethod
    def of(cls, model: Model, pixels: np.ndarray) -> "Reference":
        return cls(pixels, model.infer(pixels))

    def gap(self, model: Model, name: str, index: Index, found: np.ndarray) -> float | None:
        """The largest gap between ``found`` and that part of an output, unless rounding explains the gaps.

        How much rounding can do depends on the model. So where they differ at all, it runs again on a nudged input.
        """
        expected = self.outputs[name][index]
        floats = [array.dtype for array in (self.pixels, expected) if array.dtype.kind == "f"]
        nudge = max(float(np.finfo(dtype).eps) for dtype in (np.dtype(np.float32), *floats)) ** 0.5 / 4
        nudge = nudge if self.pixels.dtype.kind == "f" else max(nudge, _UNMEASURED)
        gaps = _gaps(found, expected)
        peak = np.abs(np.nan_to_num(self.outputs[name].astype(float), posinf=0, neginf=0)).max()
        if np.count_nonzero(gaps > max(nudge * peak, _FLOOR)) <= _FEW * gaps.size:
            return None
        if self.pixels.dtype.kind == "f":
            noise = np.random.default_rng(0).uniform(-nudge, nudge, self.pixels.shape)
            nudged = model.infer((self.pixels * (1 + noise)).astype(self.pixels.dtype))[name][index]
            if np.linalg.norm(gaps) <= _MARGIN * np.linalg.norm(_gaps(nudged, expected)):
                return None
        return float(gaps.max())


@np.errstate(all="ignore")
def _gaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Zero where both are NaN or the same infinity, and infinite where only one is."""
    a, b = a.astype(float), b.astype(float)
    return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.nan_to_num(np.abs(a - b), nan=np.inf, posinf=np.inf))
