"""The steps of a stream: each is planned once, and runs on the runtime that suits it."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

from symconv.graph.functions import MissingForm
from symconv.graph.nodes import Node
from symconv.graph.primitives import Attend, Stencil, Window
from symconv.rewrites.programs import GraphProgram
from symconv.rewrites.steps import NodeSlice, PlannedStep, Progress, step
from symconv.runtimes.choice import Runtimes
from symconv.runtimes.stepping import CompiledStep
from symconv.streams.timeline import StreamTimeline

_LEAST_PLANS, _MOST_PLANS = 16, 512  # that are remembered
_PLANNED_NODES = 30_000  # in all of them together, at a few kilobytes each
_MOST_TUNED = 8  # steps on the runtime that is slow to compile, each of which holds a copy of the weights
_USES_BEFORE_TUNING = 32
_DOUBLINGS = 32  # of the length at which the start of a signal may still matter


@dataclass
class _Plan:
    """A step, and how often it has been taken on the runtime that compiles at once."""

    compiled: CompiledStep
    uses: int = 0


class Planner:
    """Plans the steps of ``timeline``. It holds nothing of any one signal, so streams may share it.

    Past the start of a signal, a step is the same as the one a period earlier. Such a step is planned only for the
    earliest place at which it occurs, and its positions are those of that place.
    """

    def __init__(self, timeline: StreamTimeline, runtimes: Runtimes) -> None:
        self.timeline, self.runtimes = timeline, runtimes
        self._far = timeline.known(timeline.period << _DOUBLINGS)
        self._tuned: dict[tuple[int, int], CompiledStep] = {}
        self._may_tune = runtimes.tuned is not None
        self._progress: Callable[[int], Progress] = lru_cache(4)(timeline.progress)
        plans = min(max(_PLANNED_NODES // len(timeline.program.nodes), _LEAST_PLANS), _MOST_PLANS)
        plans = _LEAST_PLANS if self.steady_from is None else plans
        self._plan: Callable[[int, int], _Plan] = lru_cache(plans)(self._planned)
        self._last: Callable[[int], CompiledStep] = lru_cache(_LEAST_PLANS)(self._planned_last)

    @cached_property
    def steady_from(self) -> int | None:
        """A length from which on the steps repeat; ``None`` if they never do."""
        timeline = self.timeline
        if any(_reads_position(node, timeline.axis) for node in timeline.program.nodes):
            return None
        lengths = (timeline.period << doublings for doublings in range(_DOUBLINGS))
        if (late := next((n for n in lengths if self._repeats(n)), None)) is None:
            return None
        earlier = range(late // 2 // timeline.period * timeline.period + timeline.period, late + 1, timeline.period)
        return earlier[bisect_left(earlier, True, hi=len(earlier) - 1, key=self._repeats)]

    def _repeats(self, received: int) -> bool:
        """Whether a period more moves everything along. Reads of padding do not: they all keep position 0."""
        if received < self.timeline.shortest:
            return False
        now, later = self._progress(received), self._progress(received + self.timeline.period)
        for node, done in now.done.items():
            growth, kept = self.timeline.sides[node].growth, now.kept.get(node)
            moved = None if kept is None else range(kept.start + growth, kept.stop + growth)
            is_under_way = done > 0 if growth else done == self._far[node]
            if not is_under_way or later.done[node] != done + growth or later.kept.get(node) != moved:
                return False
        return True

    def periods_skipped(self, received: int) -> int:
        """By how many periods the steps from ``received`` on lie past those that stand for them."""
        start = self.steady_from
        return 0 if start is None or received < start else (received - start) // self.timeline.period

    def prepare(self, count: int) -> None:
        """Tune the steps that chunks of ``count`` samples will repeat, so that no push has to wait for that."""
        period, start = self.timeline.period, self.steady_from
        phases = range(0, period, math.gcd(count, period))
        if start is not None and len(phases) <= _MOST_TUNED:
            for phase in phases:
                self._tune(start + phase, count)

    def step(self, received: int, count: int) -> CompiledStep:
        """The step for ``count`` more samples."""
        received -= self.periods_skipped(received) * self.timeline.period
        if (received, count) in self._tuned:
            return self._tuned[received, count]
        plan = self._plan(received, count)
        plan.uses += 1
        if plan.uses == _USES_BEFORE_TUNING and self.steady_from is not None and received >= self.steady_from:
            self._tune(received, count)
        return plan.compiled

    def last_step(self, received: int) -> CompiledStep:
        """The step that ends a signal of an accepted length."""
        return self._last(received - self.periods_skipped(received) * self.timeline.period)

    def _planned(self, received: int, count: int) -> _Plan:
        progress = self._progress(received) if received else Progress()
        until = self._progress(received + count).done
        return _Plan(
            self._compiled(step(self.timeline.program, self.timeline.axis, progress, until, self.timeline.views))
        )

    def _planned_last(self, received: int) -> CompiledStep:
        timeline, progress = self.timeline, self._progress(received)
        ended = timeline.ended(received)
        program = GraphProgram((ended[timeline.input],), tuple(ended[node] for node in timeline.program.outputs))
        ended |= {carry: program.carries[ended[scan]] for scan, carry in timeline.program.carries.items()}
        endless = {node: original for original, node in ended.items()}
        done, kept = (
            {ended[x]: progress.done[x] for x in progress.done},
            {ended[x]: progress.kept[x] for x in progress.kept},
        )
        sides = {node: node.sides[timeline.axis] for node in program.nodes}
        last = step(program, timeline.axis, Progress(done, kept), sides, {ended[node] for node in timeline.views})
        reads, writes = (
            tuple(NodeSlice(endless[node], at) for node, at in pieces) for pieces in (last.reads, last.writes)
        )
        return self._compiled(last._replace(held=tuple(endless[x] for x in last.held), reads=reads, writes=writes))

    def _compiled(self, planned: PlannedStep) -> CompiledStep:
        runtime = self.runtimes.for_one_use(planned.program)
        return CompiledStep(planned._replace(sources={}), runtime, runtime.compile(planned.program))

    def _tune(self, received: int, count: int) -> None:
        planned, runtime = self._plan(received, count).compiled.step, self.runtimes.tuned
        if self._may_tune and runtime is not None and len(self._tuned) < _MOST_TUNED:
            try:
                self._tuned[received, count] = CompiledStep(planned, runtime, runtime.compile(planned.program))
            except MissingForm:  # such as one of PyTorch's rarer functions
                self._may_tune = False


def _reads_position(node: Node, axis: int) -> bool:
    """Whether the operation itself differs from place to place. Coordinates are an input, so they do not count."""
    if isinstance(node.op, Attend):
        return node.op.period(axis) is None
    formula = node.op.op if isinstance(node.op, Window) else None
    return isinstance(formula, Stencil) and formula.expression.has(formula.position[axis])
