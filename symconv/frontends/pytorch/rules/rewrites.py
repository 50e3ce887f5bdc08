"""Operators that are followed as calls of others. Each function takes the operator, and then real arguments."""

from collections.abc import Sequence
from itertools import accumulate

import torch
from torch._ops import OpOverload

from symconv.frontends.pytorch.operators import COMPOSITE
from symconv.frontends.pytorch.rules.registry import Lowering
from symconv.frontends.pytorch.standins import is_stand_in
from symconv.frontends.pytorch.strides import Order


def _split(func: OpOverload, x: torch.Tensor, sizes: int | Sequence[int], dim: int = 0) -> list[torch.Tensor]:
    total = x.shape[dim]
    if isinstance(sizes, int):
        sizes = [min(sizes, total - start) for start in range(0, total, sizes)] or [0]
    if sum(sizes) != total:
        raise ValueError(f"an axis of size {total} cannot be split into {sizes}")
    return [x.narrow(dim, end - size, size) for size, end in zip(sizes, accumulate(sizes), strict=True)]


def _unbind(func: OpOverload, x: torch.Tensor, dim: int = 0) -> list[torch.Tensor]:
    return [x.select(dim, index) for index in range(x.shape[dim])]


def _to(func: OpOverload, x: torch.Tensor, *args: object, **options: object) -> torch.Tensor:
    """Whether a change of memory format copies is as uncertain as for ``contiguous``."""
    if not is_stand_in(x):
        return func._op_dk(COMPOSITE, x, *args, **options)
    plain = [None if isinstance(value, torch.memory_format) else value for value in args]
    asked = next((a for a in (*args, options.pop("memory_format", None)) if isinstance(a, torch.memory_format)), None)
    result = func._op_dk(COMPOSITE, x, *plain, **options)
    if asked in (None, torch.preserve_format):
        return result
    ordered = result.contiguous(memory_format=asked)
    if result is x and not isinstance(x.strides, Order) and x.strides.to(memory_format=asked) is x.strides:
        ordered.strides = x.strides  # it leaves a tensor as it is that merely resembles the format
    return ordered


def _rot90(func: OpOverload, x: torch.Tensor, k: int = 1, dims: Sequence[int] = (0, 1)) -> torch.Tensor:
    if len({dim % x.ndim for dim in dims}) != 2:
        raise ValueError(f"{tuple(dims)} are not two axes")
    flipped = x.flip([(), dims[1:], dims, dims[:1]][k % 4])
    return flipped.transpose(*dims) if k % 2 else flipped


REWRITES: dict[str, Lowering] = {
    **dict.fromkeys(("split", "split_with_sizes", "unsafe_split", "unsafe_split_with_sizes"), _split),
    "unbind": _unbind,
    "copy": lambda func, x, source, non_blocking=False: x.clone().copy_(source),
    "to": _to,
    "rot90": _rot90,
}
