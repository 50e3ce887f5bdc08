"""How far each feature map reads ahead. These are the facts of a proof of causality.

The *lag* of a map is the least latency at which it would be causal if it were the output: no position i reads at or
past ``ceil((i + 1) * stride) + lag``. It is minus infinity for a constant, and infinity where no bound is known.
Each ``Method`` has its own way to carry a bound through the primitives, and any one of them is enough for a proof.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import cached_property
from typing import TypeAlias, assert_never

import numpy as np
import sympy as sp

from symconv.claims.motions import Cut
from symconv.graph.boxes import boxes
from symconv.graph.last_reads import last_reads
from symconv.graph.nodes import Node
from symconv.graph.primitives import Combine, Input, Pad, Pointwise, Window
from symconv.graph.raster_reads import ENDLESS_ROW, raster_reads, raster_steps
from symconv.graph.reach import Reach, reaches
from symconv.graph.reach.channels import narrowed
from symconv.proofs.checker.certificates import Method, Zeros
from symconv.proofs.checker.goals import Goal
from symconv.rewrites.trimming import trimmed, used_taps

Lag: TypeAlias = int | float | sp.Expr
Lags: TypeAlias = Callable[[Node], Lag]


def is_within(lag: Lag, latency: int) -> bool:
    """Whether ``lag`` is certainly no more than ``latency``."""
    return bool(sp.expand(latency - lag).is_nonnegative) if isinstance(lag, sp.Expr) else bool(lag <= latency)


class Timeline:
    """The ``graph`` of a goal about causality, without the taps that ``zeros`` leaves out.

    ``axes`` are the spatial axes of the ``cut``, in its order. The graph has no opaque node.
    """

    def __init__(self, goal: Goal, zeros: Zeros) -> None:
        assert isinstance(goal.relation.motion, Cut)
        self.goal, self.cut, self.zeros, graph = goal, goal.relation.motion, zeros, goal.plain
        self.axes = tuple(map(graph.input_layout.spatial.index, self.cut.axes))
        self.is_raster = len(self.axes) > 1
        self.taps = {} if zeros is Zeros.READ else used_taps(graph, trained=zeros is Zeros.SKIPPED)
        self.graph = graph if self.is_raster else trimmed(graph, self.taps)

    @property
    def reads_weights(self) -> bool:
        """Whether it rests on zeros that training could change."""
        kernels = (next(node.weights(), None) for node in self.taps)
        return self.graph.reads_weights or any(kernel is not None and kernel.trained for kernel in kernels)

    @cached_property
    def methods(self) -> tuple[Method, ...]:
        """Those that apply, the cheapest first."""
        if any(isinstance(amount, sp.Basic) for node in self.graph.nodes for amount in _amounts(node)):
            is_plain = all(isinstance(node.op, Input | Pad | Window | Pointwise | Combine) for node in self.graph.nodes)
            return (Method.FORMULA,) if is_plain and self.graph.infinite and not self.is_raster else ()
        if self.is_raster:
            return (Method.RASTER,)
        applies = {Method.PERIODIC: True, Method.EXACT: self.has_length, Method.BY_CHANNEL: not self._copying}
        return tuple(method for method in applies if applies[method])

    @cached_property
    def has_length(self) -> bool:
        """Whether every side along its axes is a plain number."""
        return all(type(node.sides[axis]) is int for node in self.graph.nodes for axis in self.axes)

    def lags(self, method: Method) -> Lags:
        """The lag of each node, by one of its ``methods``."""
        match method:
            case Method.PERIODIC:
                return self._periodic(self._reaches_in_time())
            case Method.BY_CHANNEL:
                return self._periodic(narrowed(self.graph, self.axes[0], self._reaches_in_time()).reaches)
            case Method.EXACT:
                return self._exact()
            case Method.RASTER:
                return self._raster()
            case Method.FORMULA:
                return self._formula()
        assert_never(method)

    # ---- frames

    @cached_property
    def _reaches(self) -> dict[Node, tuple[Reach, ...]]:
        return reaches(self.graph)

    def _reaches_in_time(self) -> dict[Node, Reach]:
        return {node: own[self.axes[0]] for node, own in self._reaches.items()}

    def strides(self, node: Node) -> tuple[Fraction, ...]:
        """Input positions for each of a node's own. A map with no place in the input is spread evenly over it."""
        if node is self.graph.output and (stated := self.goal.relation.stride):
            return tuple(stated[number % len(stated)] for number in range(len(self.axes)))
        return tuple(self._reaches[node][axis].stride or self._spread_stride(node, axis) for axis in self.axes)

    def _spread_stride(self, node: Node, axis: int) -> Fraction:
        is_finite = self.has_length and node.grid[axis]
        return Fraction(self.graph.input.sides[axis], node.sides[axis]) if is_finite else Fraction(1)

    def is_unbounded(self, node: Node) -> bool:
        """Whether a layer before ``node`` reads up to the end of its input."""
        own = () if Method.FORMULA in self.methods else [self._reaches[node][axis] for axis in self.axes]
        return any(reach.whole or reach.reads_to_the_end for reach in own)

    def allows_everything(self, latency: int) -> bool:
        """Whether even the first output may read the whole input at this ``latency``."""
        if not self.has_length:
            return False
        sides = [self.graph.input.sides[axis] for axis in self.axes]
        first = 0  # the place in raster order at which the frame of the first output ends
        for side, stride in zip(sides, self.strides(self.graph.output), strict=True):
            first = first * side + math.ceil(stride) - 1
        return first + latency >= math.prod(sides) - 1

    def is_empty(self) -> bool:
        """Whether the claim keeps no output from any input, for no better reason than that the input ends.

        A model that reads a bounded way ahead is causal at that latency however short its input, unless it has no time.
        """
        if not self.allows_everything(self.cut.latency):
            return False
        return self.is_unbounded(self.graph.output) or all(self.graph.input.sides[axis] == 1 for axis in self.axes)

    # ---- a bound that needs no side

    @cached_property
    def _copying(self) -> dict[Node, Pad]:
        """The pads whose boundary rule copies input along the axis."""
        (axis,), nodes = self.axes, () if self.graph.infinite else self.graph.nodes
        pads = {node: node.op for node in nodes if isinstance(node.op, Pad) and node.op.mode != "constant"}
        return {node: op for node, op in pads.items() if _may_pad(op.before[axis]) or _may_pad(op.after[axis])}

    def _periodic(self, found: Mapping[Node, Reach]) -> Lags:
        """Position i reads nothing past ``reach.last(i)``, unless a boundary rule copied it, from ``copied`` at most.

        No side enters, so this holds at every length.
        """
        copied: dict[Node, float] = {}
        for node in self.graph.nodes if self._copying else ():
            copied[node] = max((copied[source] for source in node.inputs), default=-math.inf)
            if node in self._copying:
                copied[node] = max(copied[node], _last_copied(self._copying[node], self.axes[0], found[node.inputs[0]]))

        def lag(node: Node) -> Lag:
            reach, (stride,) = found[node], self.strides(node)
            if reach.whole or reach.tabled or reach.stride not in (None, stride):
                return math.inf
            return max(reach.lag, copied.get(node, -math.inf) + 1 - math.ceil(stride))

        return lag

    def _formula(self) -> Lags:
        """Behind pads and windows alone, position i reads nothing past ``high + i * stride``."""
        found = boxes(self.graph, self.axes[0])
        agree = all(len({sp.expand(found[x].stride) for x in node.inputs}) < 2 for node in self.graph.nodes)
        if not agree or self.goal.relation.stride:
            return lambda node: math.inf
        return lambda node: sp.expand(found[node].high + 1 - found[node].stride)

    # ---- what is read at the sides that were given

    def _exact(self) -> Lags:
        """From the last read of every position."""
        found = last_reads(self.graph, self.axes[0])

        def lag(node: Node) -> Lag:
            excess = found[node].latency(self.strides(node)[0])
            return -math.inf if excess is None else excess.amount

        return lag

    def _raster(self) -> Lags:
        """From the last read in raster order: of every position at a small size, and else of one cycle of them."""
        found, steps = raster_reads(self.graph, self.axes, self.taps), raster_steps(self.graph, self.axes)

        def lag(node: Node) -> Lag:
            (last, advances), strides = found[node], self.strides(node)
            places: tuple[np.ndarray, ...] = np.indices(last.shape, int if advances is None else object, sparse=True)
            # Along each axis, the last pixel of each position's own frame.
            ends = [((at + 1) * s.numerator - 1) // s.denominator for at, s in zip(places, strides, strict=True)]
            most = (last - sum(step * end for step, end in zip(steps, ends, strict=True))).max()
            if advances is None or math.isinf(most):
                return most if math.isinf(most) else int(most)
            # One cycle stands for all only if the reads and the frames go on by the same amount from each to the next.
            cycles = [count * stride for count, stride in zip(last.shape, strides, strict=True)]
            keeps_step = all(n * step == a for n, step, a in zip(cycles, steps, advances, strict=True))
            # Of a read in an earlier row, it is only known that it is earlier.
            return max(most, -1) if keeps_step and most < ENDLESS_ROW // 2 else math.inf

        return lag


def _amounts(node: Node) -> tuple[object, ...]:
    """The amounts of a pad or a window, which may be symbols."""
    if isinstance(op := node.op, Window):
        return op.size + op.stride + op.dilation
    return op.before + op.after if isinstance(op, Pad) else ()


def _may_pad(amount: object) -> bool:
    """An amount that depends on the length is not looked into."""
    return type(amount) is not int or amount > 0


def _last_copied(op: Pad, axis: int, reach: Reach) -> float:
    """The last input that the padding of a map with this ``reach`` holds, where it is later than its own place says."""
    if not (phases := len(reach.highs)):
        return -math.inf
    # Past the end, each rule copies earlier positions. They have read no later, if the reads never fall.
    if _may_pad(op.after[axis]) and any(reach.last(i) > reach.last(i + 1) for i in range(phases)):
        return math.inf
    if (before := op.before[axis]) <= 0:
        return -math.inf
    if op.mode == "circular":
        return math.inf
    furthest = before if op.mode == "reflect" else 0
    return max(map(reach.last, range(furthest + 1)[-phases:]))  # each cycle reads later than the one before
