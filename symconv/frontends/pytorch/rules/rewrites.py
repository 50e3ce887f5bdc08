"""Operators that are followed as calls of others. Each function takes the operator, and then real arguments."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import torch

from symconv.frontends.pytorch.operators import COMPOSITE
from symconv.frontends.pytorch.standins import StandIn


def _split(func: Any, x: torch.Tensor, sizes: int | Sequence[int], dim: int = 0) -> list[torch.Tensor]:
    total = x.shape[dim]
    if isinstance(sizes, int):
        sizes = [min(sizes, total - start) for start in range(0, total, sizes)] or [0]
    if sum(sizes) != total:
        raise ValueError(f"an axis of size {total} cannot be split into {sizes}")
    return [x.narrow(dim, end - size, size) for size, end in zip(sizes, accumulate(sizes), strict=True)]


def _to(func: Any, x: torch.Tensor, *args: Any, **options: Any) -> torch.Tensor:
    """Whether a change of memory format copies is as uncertain as for ``contiguous``."""
    if not isinstance(x, StandIn):
        return func._op_dk(COMPOSITE, x, *args, **options)
    plain = [None if isinstance(value, torch.memory_format) else value for value in args]
    asked = options.pop("memory_format", None) is not None or any(isinstance(a, torch.memory_format) for a in args)
    result = func._op_dk(COMPOSITE, x, *plain, **options)
    return result.contiguous() if asked else result


def _rot90(func: Any, x: torch.Tensor, k: int = 1, dims: Sequence[int] = (0, 1)) -> torch.Tensor:
    flipped = x.flip([(), dims[1:], dims, dims[:1]][k % 4])
    return flipped.transpose(*dims) if k % 2 else flipped


REWRITES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("split", "split_with_sizes", "unsafe_split", "unsafe_split_with_sizes"), _split),
    "unbind": lambda func, x, dim=0: [x.select(dim, index) for index in range(x.shape[dim])],
    "to": _to,
    "rot90": _rot90,
}
