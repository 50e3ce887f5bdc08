"""Runs a PyTorch module on tiles whose channels lie last in memory, as its CPU convolutions like them best."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from symconv.errors import SymconvError
from symconv.frontends.model import Function
from symconv.frontends.pytorch.calling import Call
from symconv.frontends.pytorch.running import Runner

_FORMATS = {4: torch.channels_last, 5: torch.channels_last_3d}


class _ChannelsLastCall(Call):
    def __call__(self, image: torch.Tensor) -> Any:
        return super().__call__(image.clone(memory_format=_FORMATS.get(image.ndim, torch.contiguous_format)))


class ChannelsLast:
    """The module as a function of arrays. It gives way to ``plain`` for good if the module fails, as views can."""

    def __init__(self, module: torch.nn.Module, output: Any, inputs: Mapping[Any, Any] | None) -> None:
        call = _ChannelsLastCall(module, output, inputs or {})
        self._fast = Runner(call, precise=False) if (call.device.type, call.dtype) == ("cpu", torch.float32) else None

    def __call__(self, plain: Function, tile: np.ndarray) -> np.ndarray:
        if fast := self._fast:
            try:
                return fast(tile)
            except SymconvError:
                self._fast = None
        return plain(tile)
