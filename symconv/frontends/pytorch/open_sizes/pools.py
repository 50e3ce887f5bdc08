"""Pools as large as their input, as in ``F.avg_pool2d(x, x.shape[2:])``. PyTorch takes a window in numbers only."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from symconv.frontends.pytorch.open_sizes.numbers import plain
from symconv.sizes import is_open

_IDLE: Mapping[str, Sequence[object]] = {"padding": (0,), "dilation": (1,), "return_indices": (False,)}
_IMMATERIAL = ("stride", "ceil_mode", "count_include_pad", "kernel_size")  # there is one window, and it fits


def as_global_pool(name: str, args: Sequence[Any], options: Mapping[str, Any]) -> torch.Tensor | None:
    """The result of a call, if it pools the whole of an input with open sides."""
    if not (found := re.fullmatch(r"(avg|max)_pool([123])d", name)) or len(args) + ("kernel_size" in options) != 2:
        return None
    x, count, size = args[0], int(found[2]), plain(options.get("kernel_size", args[-1]))
    sizes = tuple(size) if isinstance(size, tuple | list) else (size,) * count
    is_plain = all(key in _IMMATERIAL or value in _IDLE.get(key, (None,)) for key, value in options.items())
    if not (is_open(sizes) and is_plain and sizes == plain(x.shape)[-count:]):
        return None
    return (torch.mean if found[1] == "avg" else torch.amax)(x, list(range(-count, 0)), keepdim=True)
