"""A node as one convolution of an earlier node."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from symconv.graph.nodes import Node
from symconv.graph.primitives import Pad, Window
from symconv.rewrites.composing.banks import Bank, WorkLeft, added, chained
from symconv.rewrites.composing.operations import Summand

_Value = TypeVar("_Value")


def _once(compute: Callable[[], _Value]) -> Callable[[], _Value]:
    """Like ``functools.cache``, which is slow to make, and most views are never used."""
    found: list[_Value] = []

    def remembered() -> _Value:
        if not found:
            found.append(compute())
        return found[0]

    return remembered


class AxisWindow(NamedTuple):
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

    def extended(self, before: int, after: int, mode: str | None) -> AxisWindow:
        """With that many more outputs at each end."""
        before, after = self.before + self.stride * before, self.after + self.stride * after
        return self._replace(before=before, after=after, mode=mode if max(before, after) > 0 else None)

    def padded(self, before: int, after: int, mode: str) -> AxisWindow | None:
        """If padding the outputs gives what sliding on over the padded source would. Zeros also need no bias."""
        if max(before, after) <= 0:
            return self.extended(before, after, self.mode)
        is_idle = self == AxisWindow()
        wraps = mode == self.mode == "circular" and (self.stride, self.excess) == (1, -1)
        # Past an end at which the window has left the source, it reads nothing but zeros.
        ends = [own for own, amount in ((self.before, before), (self.after, after)) if amount > 0]
        fades = mode == "constant" and self.mode in (None, mode) and min(ends) >= self.size - 1
        return self.extended(before, after, mode) if is_idle or wraps or fades else None


@dataclass(frozen=True, eq=False)
class ConvView:
    """A ``bank`` that slides over ``source`` within ``windows``. ``layers`` are those it stands for."""

    source: Node
    windows: tuple[AxisWindow, ...]
    bank: Callable[[], Bank]
    has_bias: Callable[[], bool]
    layers: tuple[Node, ...] = ()

    @classmethod
    def of_itself(cls, node: Node) -> ConvView:
        ndim = len(node.sides)
        return cls(node, (AxisWindow(),) * ndim, lambda: Bank.identity(node.channels, ndim), lambda: False)

    def padded(self, op: Pad, *, endless: bool) -> ConvView | None:
        """Of the padded node, if there is one. On the ``endless`` grid, padding only numbers the pixels anew."""
        amounts = list(zip(self.windows, op.before, op.after, strict=True))
        if not all(type(amount) is int for amount in (*op.before, *op.after)):
            return None
        if endless:
            return replace(self, windows=tuple(window.extended(a, b, None) for window, a, b in amounts))
        windows = tuple(own for window, a, b in amounts if (own := window.padded(a, b, op.mode)) is not None)
        fills = op.mode == "constant" and max(*op.before, *op.after) > 0
        if len(windows) < len(amounts) or (fills and (op.fill != 0 or self.has_bias())):
            return None
        return replace(self, windows=windows)

    def then(self, summand: Summand, node: Node, budget: WorkLeft) -> ConvView:
        """Of the ``summand`` of a linear ``node`` that reads what this one stands for."""
        op, ones = node.op, (1,) * len(self.windows)
        size, stride, dilation = (op.size, op.stride, op.dilation) if isinstance(op, Window) else (ones, ones, ones)
        steps = [window.stride * gap for window, gap in zip(self.windows, dilation, strict=True)]
        windows = tuple(
            window._replace(size=window.size + step * (taps - 1), stride=window.stride * own)
            for window, step, taps, own in zip(self.windows, steps, size, stride, strict=True)
        )

        def bank() -> Bank:
            second = summand.bank(budget)  # first, so that a large layer is refused before any work is done
            return chained(self.bank(), second, steps, budget)

        return ConvView(
            self.source,
            windows,
            _once(bank),
            _once(lambda: summand.has_bias() or self.has_bias()),
            (*self.layers, node),
        )


def summed(views: Sequence[ConvView], budget: WorkLeft) -> ConvView | None:
    """Of the sum of tensors of one shape, given their views of one source."""
    if len(views) == 1:
        return views[0]
    windows = []
    for own in zip(*(view.windows for view in views), strict=True):
        modes = {window.mode for window in own} - {None}
        if len(modes) > 1 or len({window.stride for window in own}) > 1:
            return None
        before = max(window.before for window in own)
        size = before + max(window.size - window.before for window in own)
        after = min(window.excess for window in own) + size - before
        windows.append(AxisWindow(before, after, size, own[0].stride, modes.pop() if modes else None))
    starts = [
        [whole.before - window.before for whole, window in zip(windows, view.windows, strict=True)] for view in views
    ]
    return ConvView(
        views[0].source,
        tuple(windows),
        _once(lambda: added([view.bank() for view in views], starts, [window.size for window in windows], budget)),
        _once(lambda: any(view.has_bias() for view in views)),
        tuple(dict.fromkeys(layer for view in views for layer in view.layers)),
    )
