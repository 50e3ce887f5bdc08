"""Finds the layer that reads the future, and says by how much."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import groupby
from typing import NamedTuple, assert_never

from symconv.graph.nodes import Node
from symconv.graph.primitives import (
    Attend,
    Broadcast,
    Combine,
    Input,
    Join,
    Opaque,
    Pad,
    Pointwise,
    Position,
    Reduce,
    Resample,
    Scan,
    Spread,
    Window,
)
from symconv.graph.spans import pieces_of
from symconv.proofs.blame.failure import Failure
from symconv.proofs.checker.certificates import Method
from symconv.proofs.checker.goals import Goal
from symconv.proofs.checker.lags import Lag, Lags, Timeline, is_within
from symconv.wording import samples_text


class _Late(NamedTuple):
    """A node that reads too far ahead, with its lag as it counts in the output."""

    node: Node
    lag: Lag


@dataclass(frozen=True, eq=False)
class Leak(Failure):
    """A model whose ``timeline`` was not proved causal. ``sample_rate`` lets it give milliseconds too."""

    timeline: Timeline | None = None
    sample_rate: float | None = None

    @property
    def is_located(self) -> bool:
        return True

    @property
    def goal(self) -> Goal:
        return self._timeline.goal

    @property
    def _timeline(self) -> Timeline:
        assert self.timeline is not None
        return self.timeline

    @cached_property
    def _by_method(self) -> dict[Method, Lags]:
        return {method: self._timeline.lags(method) for method in self._timeline.methods}

    @cached_property
    def _lags(self) -> Lags:
        """The exact ones, unless the input is too short to show how far the model reads."""
        (general, *_), output = self._by_method.values(), self._timeline.graph.output
        exact = self._by_method.get(Method.EXACT, general)
        is_cut_short = _is_number(exact(output)) and self._timeline.allows_everything(int(exact(output)))
        return general if is_cut_short and _is_number(general(output)) else exact

    def least_latency(self, *, at_any_length: bool) -> int | None:
        """The least at which it is proved, if there is one. A length that is shorter than that does not count."""
        lags = {method: lags(self._timeline.graph.output) for method, lags in self._by_method.items()}
        numbers = {method: int(lag) for method, lag in lags.items() if _is_number(lag)}
        for method in numbers.keys() & {Method.EXACT, Method.RASTER}:
            if self._timeline.allows_everything(numbers[method]) or (at_any_length and method is Method.EXACT):
                del numbers[method]
        return min(numbers.values(), default=None)

    @cached_property
    def _path(self) -> list[_Late]:
        """The nodes through which the output reads too far, from the first after which it always does.

        Padding is no cure: it delays a map only for the window that is to read it.
        """
        timeline, path = self._timeline, []
        node, earlier = timeline.graph.output, Fraction(0)
        while node.inputs:
            if not is_within(lag := self._lag(node, earlier), timeline.cut.latency):
                path.append(_Late(node, lag))
            elif not isinstance(node.op, Pad | Spread | Pointwise):
                break
            options = [(source, earlier) for source in node.inputs]
            if isinstance(node.op, Join) and node.op.axis == timeline.axes[0] and not timeline.axes[1:]:
                # A piece counts its positions from its own start.
                options = [(x, earlier + start * timeline.strides(node)[0]) for x, start in pieces_of(node)]
            node, earlier = max(options, key=lambda option: _order(self._lag(*option)))
        while path[1:] and isinstance(path[-1].node.op, Pointwise | Combine) and is_within(path[-1].lag, 0):
            path.pop()  # under a negative latency, even the input is late
        return path[::-1]

    def _lag(self, node: Node, earlier: Fraction) -> Lag:
        return self._lags(node) - math.floor(earlier)

    @cached_property
    def _leaking(self) -> list[list[_Late]]:
        """The culprit's part of the path, and those of the layers that read further ahead than any before them."""
        found: list[list[_Late]] = []
        for _, group in groupby(self._path, lambda late: late.node.origin.name):
            layer = list(group)
            if not found or _order(layer[-1].lag) > _order(found[-1][-1].lag):
                found.append(layer)
        return found

    @property
    def offenders(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(layer[0].node.origin.name for layer in self._leaking))

    def causes(self, most: int, *, refuted: bool) -> tuple[list[str], tuple[str, ...]]:
        if not self._leaking:
            return ["each output is its own input, which is not strictly earlier."], ()
        layer, output = self._leaking[0], self._timeline.graph.output
        first, amount = layer[0].node, self._amount(layer[-1].node, layer[-1].lag)
        sentences = [f"{first.origin} {self._deed(first)}, so it {'reads' if refuted else 'may read'} {amount}."]
        if (total := self._amount(output, self._lags(output))) != amount:
            sentences.append(f"the model's output {'reads' if refuted else 'may read'} {total}.")
        return sentences, self.offenders[1:]

    def _amount(self, node: Node, lag: Lag) -> str:
        timeline = self._timeline
        if Method.FORMULA in timeline.methods and not _is_number(lag):
            return f"{lag} samples past its own frame"
        if math.isinf(lag) or timeline.is_unbounded(node):
            return "later rows" if timeline.axes[1:] and not timeline.has_length else "up to the end of the input"
        if lag <= 0:
            return f"as far as {self._samples(-lag)} before the end of its own frame" if lag else "its own frame"
        return f"up to {self._samples(lag)} past its own frame"

    def _samples(self, count: Lag) -> str:
        return samples_text(int(count), self.sample_rate, ndim=len(self._timeline.axes))

    def _deed(self, node: Node) -> str:
        """What a node does that lets the future in."""
        axes = self._timeline.axes
        match op := node.op:
            case Pad() if op.mode == "circular":
                return "wraps around, which puts the end of its input before the start"
            case Pad() if op.mode != "constant":
                return f"pads in {op.mode} mode, which copies later input to before the start"
            case Pad():
                return "drops the start of its input, which moves the rest earlier"
            case Window() if axes[1:]:
                return "has taps that are not masked out"
            case Window() if op.size[axes[0]] != 1:
                return "has a window that reaches further ahead than the padding before it makes up for"
            case Spread():
                return "upsamples, and the first outputs of a step need all the input of that step"
            case Reduce():
                return "pools or mixes the whole time axis"
            case Scan() if op.axis in axes and (op.reverse or op.final):
                return "runs backwards in time" if op.reverse else "hands on its last state"
            case Attend() if any(map(op.band, axes)):
                return "attends to later positions"
            case Resample() if any(op.tables[axis] is not None for axis in axes):
                return "rearranges or resizes the time axis"
            case Join() if op.axis in axes:
                return "joins pieces so that one lies earlier than what it was made from"
            case Window() | Pointwise() | Combine() | Broadcast() | Join() | Resample() | Scan() | Attend():
                return "passes its input on without a delay"
            case Input() | Position() | Opaque():
                raise AssertionError("these read no other node")
            case _:
                assert_never(op)


def _is_number(lag: Lag) -> bool:
    return bool(getattr(lag, "is_number", True)) and math.isfinite(lag)


def _order(lag: Lag) -> float:
    """A formula counts as more than any number."""
    return float(lag) if getattr(lag, "is_number", True) else math.inf
