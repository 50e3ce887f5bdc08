"""Runs one step after another, and holds the state between them."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from symconv.graph.nodes import Node
from symconv.graph.primitives import Position
from symconv.graph.weights import Coordinates
from symconv.rewrites.programs import GraphProgram
from symconv.rewrites.steps import PlannedStep, Progress, step, with_entry
from symconv.runtimes.base import Array, Compiled, Runtime

#: Gives some positions of an input, as a tensor of the shape (channels, *sides).
Read: TypeAlias = Callable[[Node, range], np.ndarray]
State: TypeAlias = Mapping[Node, Array]
Written: TypeAlias = dict[Node, tuple[range, np.ndarray]]

_COMPILED_STEPS = 2  # each may hold a copy of the weights


class CompiledStep(NamedTuple):
    """A ``step``, and the ``function`` that ``runtime`` has made of its program."""

    step: PlannedStep
    runtime: Runtime
    function: Compiled

    def run(self, state: State, read: Read) -> tuple[State, Written]:
        """The next state, and what is new of each output. ``read`` gives each of the step's reads."""
        planned, runtime = self.step, self.runtime
        fresh = [runtime.from_numpy(read(*piece)) for piece in planned.reads]
        results = self.function([*map(state.__getitem__, planned.held), *fresh])
        following = dict(zip(planned.kept, results, strict=False))
        if len(following) < len(planned.progress.kept):
            following = {node: state[node] for node in planned.progress.kept if node not in following} | following
        written = zip(planned.writes, results[len(planned.kept) :], strict=True)
        return following, {node: (positions, runtime.to_numpy(array)) for (node, positions), array in written}


class Stepper:
    """Takes ``program`` along ``axis``. Equal steps in a row are compiled once."""

    def __init__(self, runtime: Runtime, program: GraphProgram, axis: int) -> None:
        self.runtime, self.program, self.axis = runtime, program, axis
        self.progress = Progress()
        self.state: State = {}
        self._compile = lru_cache(_COMPILED_STEPS)(runtime.compile)

    def advance(self, until: Mapping[Node, int], read: Read) -> Written:
        """Go on to ``until[node]`` positions of each node, and return what is new of each output."""

        def read_any(node: Node, positions: range) -> np.ndarray:
            return read(node, positions) if node in self.program.inputs else constants_at(node, self.axis, positions)

        planned = step(self.program, self.axis, self.progress, until)
        self.state, written = CompiledStep(planned, self.runtime, self._compile(planned.program)).run(
            self.state, read_any
        )
        self.progress = planned.progress
        return written


def constants_at(node: Node, axis: int, positions: range) -> np.ndarray:
    """Some positions of a ``Position``."""
    assert isinstance(node.op, Position)
    if isinstance(node.op.values, Coordinates):
        return np.arange(positions.start, positions.stop).reshape(1, *with_entry(node.sides, axis, -1))
    values = node.op.values.array({}).reshape(node.channels, *node.sides)
    return values[(slice(None),) * (axis + 1) + (slice(positions.start, positions.stop),)]
