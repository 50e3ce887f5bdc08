"""Keeps PyTorch's back ends from computing float32 in TF32 or bfloat16."""

from collections.abc import Callable
from typing import TypeVar

import torch

Result = TypeVar("Result")

_COARSE = ("tf32", "bf16")
_GENERIC = ("generic", "all")
_get, _set = torch._C._get_fp32_precision_getter, torch._C._set_fp32_precision_setter


def in_true_float32(device: torch.device, operator: Callable[..., Result], args: tuple, kwargs: dict) -> Result:
    """Call one operator with the settings changed for that long.

    The model's own code must not see them: PyTorch raises when code reads its older ``allow_tf32`` flags, as
    ``torch.backends.cudnn.flags()`` does, while those disagree with the newer settings.
    """
    backend = "cuda" if device.type == "cuda" else "mkldnn"
    kinds = ("conv", "rnn", "matmul")
    if not any(_get(backend, kind) in _COARSE for kind in kinds):
        return operator(*args, **kwargs)
    # A setting reads as its parent's unless it was set itself. From the top down, only those that were are touched.
    changed = []
    try:
        for setting in (_GENERIC, (backend, "all"), *((backend, kind) for kind in kinds)):
            if (precision := _get(*setting)) in _COARSE or setting is _GENERIC:
                changed.append((setting, precision))
                _set(*setting, "ieee")
        return operator(*args, **kwargs)
    finally:
        for setting, precision in changed:
            _set(*setting, precision)
