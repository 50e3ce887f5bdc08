"""Maps of ones that a model pads and pools to count the pixels in each window, as for TensorFlow's average pool.

As a constant, such a count would seem to read the position. Replayed on the image's grid, it is a boundary effect.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch

from symconv.frontends import tensors as T
from symconv.frontends.pytorch import rules
from symconv.frontends.pytorch.operators import Invocation, replaced


class _Count(NamedTuple):
    """A map of counts: ``tensor`` is what ``steps`` make of ones of ``shape``."""

    tensor: torch.Tensor
    shape: tuple[int, ...]
    steps: tuple[Callable[[T.Traced], T.Traced], ...] = ()
    has_window: bool = False


class Counts:
    """The real tensors of one trace that are ones, or were computed from ones alone."""

    def __init__(self, constant: Callable[[torch.Tensor], T.Constant]) -> None:
        self._constant = constant
        self._counts: dict[int, _Count] = {}

    def note(self, call: Invocation, result: object) -> None:
        """Take note of an operator that ran on real tensors."""
        _, operator, args, kwargs, _ = call
        if operator.written:
            self._counts.clear()
        elif not isinstance(result, torch.Tensor):
            return
        elif operator.name in ("ones", "new_ones", "ones_like"):
            self._counts[id(result)] = _Count(result, tuple(result.shape))
        elif args and (count := self._counts.get(id(args[0]))) and (rule := rules.find(operator)):
            if result.dtype is not count.tensor.dtype or not result.is_floating_point():
                return
            others, options = replaced((args[1:], kwargs), self._constant)
            steps = (*count.steps, lambda x: rule.lowering(result.dtype)(x, *others, **options))
            self._counts[id(result)] = _Count(
                result, count.shape, steps, count.has_window or self.slides_over_ones(call)
            )

    def slides_over_ones(self, call: Invocation) -> bool:
        """Whether it is a pool or a convolution of a map that was computed from ones alone."""
        is_window = call.operator.name == "convolution" or call.operator.name.startswith("avg_pool")
        return is_window and id(call.args[0]) in self._counts

    def replayed(self, tensor: torch.Tensor, beside: T.Traced) -> T.Traced | None:
        """The count that ``tensor`` holds, if it is one on a grid that ``beside`` comes from."""
        count = self._counts.get(id(tensor))
        if count is None or not count.has_window:
            return None
        try:
            x = T.ones_on_grid(count.shape, beside)
            for step in count.steps:
                x = step(x)
        except (T.Unsupported, T.Misfit):
            return None
        return x
