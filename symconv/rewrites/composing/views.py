"""A node as one convolution of an earlier node."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from symconv.graph.nodes import Node
from symconv.graph.primitives import Pad, Window
from symconv.rewrites.composing.banks import Bank, Budget, added, chained
from symconv.rewrites.composing.operations import Part

_Value = TypeVar("_Value")


def _once(compute: Callable[[], _Value]) -> Callable[[], _Value]:
    """Like ``functools.cache``, which is slow to make, and most views are never used."""
    found: list[_Value] = []

    def remembered() -> _Value:
        if not found:
            found.append(compute())
        return found[0]

    return remembered


class Frame(NamedTuple):
    """Along one axis, a window of ``size`` taps slides over the source, padded by the rule ``mode``.

    Without a mode, no tap that counts reads beyond the source's edge.
    """

    before: int = 0
    after: int = 0
    size: int = 1
    stride: int = 1
    mode: str | None = None

    @property
    def excess(self) -> int:
        """With the stride, it fixes how many outputs a side gives."""
        return self.before + self.after - self.size

    def extended(self, before: int, after: int, mode: str | None) -> Frame:
        """With that many more outputs at each end."""
        before, after = self.before + self.stride * before, self.after + self.stride * after
        return self._replace(before=before, after=after, mode=mode if max(before, after) > 0 else None)

    def padded(self, before: int, after: int, mode: str) -> Frame | None:
        """If padding the outputs gives what sliding on over the padded source would. Zeros also need no bias."""
        if max(before, after) <= 0:
            return self.extended(before, after, self.mode)
        is_idle = self == Frame()
        wraps = mode == self.mode == "circular" and (self.stride, self.excess) == (1, -1)
        # Past an end at which the window has left the source, it reads nothing but zeros.
        ends = [own for own, amount in ((self.before, before), (self.after, after)) if amount > 0]
        fades = mode == "constant" and self.mode in (None, mode) and min(ends) >= self.size - 1
        return self.extended(before, after, mode) if is_idle or wraps or fades else None


@dataclass(frozen=True, eq=False)
class View:
    """A ``bank`` that slides over ``source`` within ``frames``. It stands for the ``layers`` that compute something."""

    source: Node
    frames: tuple[Frame, ...]
    bank: Callable[[], Bank]
    has_bias: Callable[[], bool]
    layers: tuple[Node, ...] = ()

    @classmethod
    def of_itself(cls, node: Node) -> View:
        ndim = len(node.sides)
        return cls(node, (Frame(),) * ndim, lambda: Bank.identity(node.channels, ndim), lambda: False)

    def padded(self, op: Pad, *, endless: bool) -> View | None:
        """Of the padded node, if there is one. On the ``endless`` grid, padding only numbers the pixels anew."""
        amounts = list(zip(self.frames, op.before, op.after, strict=True))
        if not all(type(amount) is int for amount in (*op.before, *op.after)):
            return None
        if endless:
            return replace(self, frames=tuple(frame.extended(a, b, None) for frame, a, b in amounts))
        frames = tuple(own for frame, a, b in amounts if (own := frame.padded(a, b, op.mode)) is not None)
        fills = op.mode == "constant" and max(*op.before, *op.after) > 0
        if len(frames) < len(amounts) or (fills and (op.fill != 0 or self.has_bias())):
            return None
        return replace(self, frames=frames)

    def then(self, part: Part, node: Node, budget: Budget) -> View:
        """Of the ``part`` of a linear ``node`` that reads what this one stands for."""
        op, ones = node.op, (1,) * len(self.frames)
        size, stride, dilation = (op.size, op.stride, op.dilation) if isinstance(op, Window) else (ones, ones, ones)
        steps = [frame.stride * gap for frame, gap in zip(self.frames, dilation, strict=True)]
        frames = tuple(
            frame._replace(size=frame.size + step * (taps - 1), stride=frame.stride * own)
            for frame, step, taps, own in zip(self.frames, steps, size, stride, strict=True)
        )

        def bank() -> Bank:
            second = part.bank(budget)  # first, so that a large layer is refused before any work is done
            return chained(self.bank(), second, steps, budget)

        return View(
            self.source, frames, _once(bank), _once(lambda: part.has_bias() or self.has_bias()), (*self.layers, node)
        )


def summed(views: Sequence[View], budget: Budget) -> View | None:
    """Of the sum of tensors of one shape, given their views of one source."""
    if len(views) == 1:
        return views[0]
    frames = []
    for own in zip(*(view.frames for view in views), strict=True):
        modes = {frame.mode for frame in own} - {None}
        if len(modes) > 1 or len({frame.stride for frame in own}) > 1:
            return None
        before = max(frame.before for frame in own)
        size = before + max(frame.size - frame.before for frame in own)
        after = min(frame.excess for frame in own) + size - before
        frames.append(Frame(before, after, size, own[0].stride, modes.pop() if modes else None))
    starts = [[whole.before - frame.before for whole, frame in zip(frames, view.frames, strict=True)] for view in views]
    return View(
        views[0].source,
        tuple(frames),
        _once(lambda: added([view.bank() for view in views], starts, [frame.size for frame in frames], budget)),
        _once(lambda: any(view.has_bias() for view in views)),
        tuple(dict.fromkeys(layer for view in views for layer in view.layers)),
    )
