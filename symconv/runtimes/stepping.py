"""Runs one step after another, and holds the state between them."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from symconv.graph.nodes import Node
from symconv.graph.primitives import Position
from symconv.rewrites.programs import Program
from symconv.rewrites.steps import Piece, Progress, Step, step
from symconv.runtimes.base import Array, Compiled, Runtime

#: Gives some positions of an input, as a tensor of the shape (channels, *sides).
Read: TypeAlias = Callable[[Node, range], np.ndarray]
Written: TypeAlias = dict[Node, tuple[range, np.ndarray]]

_COMPILED_STEPS = 2  # each may hold a copy of the weights


class Stepper:
    """Takes ``program`` along ``axis``. Equal steps in a row are compiled once."""

    def __init__(self, runtime: Runtime, program: Program, axis: int) -> None:
        self.runtime, self.program, self.axis = runtime, program, axis
        self.progress, self.state = Progress(), dict[Node, Array]()
        self._compile = lru_cache(_COMPILED_STEPS)(runtime.compile)

    def advance(self, until: Mapping[Node, int], read: Read) -> Written:
        """Go on to ``until[node]`` positions of each node, and return what is new of each output."""
        planned = step(self.program, self.axis, self.progress, until)
        return self.take(planned, self._compile(planned.program), read)

    def take(self, planned: Step, compiled: Compiled, read: Read) -> Written:
        """:meth:`advance` by a step that was planned and compiled before. If it raises, the state is as it was."""
        runtime, state = self.runtime, self.state
        fresh = [runtime.from_numpy(self._piece(piece, read)) for piece in planned.reads]
        results = compiled([*(state[node] for node in planned.held), *fresh])
        state = state | dict(zip(planned.kept, results, strict=False))
        self.state, self.progress = {node: state[node] for node in planned.progress.kept}, planned.progress
        written = zip(planned.writes, results[len(planned.kept) :], strict=True)
        return {node: (positions, runtime.to_numpy(array)) for (node, positions), array in written}

    def _piece(self, piece: Piece, read: Read) -> np.ndarray:
        node, positions = piece
        if not isinstance(node.op, Position) or node in self.program.inputs:
            return read(node, positions)
        values = node.op.values.array({}).reshape(node.channels, *node.sides)
        return values[(slice(None),) * (self.axis + 1) + (slice(positions.start, positions.stop),)]
