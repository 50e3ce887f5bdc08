"""One signal on its way through a model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from symconv.graph.nodes import Node
from symconv.runtimes.base import Runtime
from symconv.runtimes.stepping import CompiledStep, State, constants_at
from symconv.streams.planning import Planner

#: For some of the outputs, by name, a tensor of the shape (channels, *sides).
Tensors = Mapping[str, np.ndarray]


class Signal(NamedTuple):
    """The ``state`` after ``received`` samples, in the arrays of ``runtime``. A step makes a new one."""

    planner: Planner
    received: int = 0
    state: State = {}  # noqa: RUF012 (never changed)
    runtime: Runtime | None = None

    def continued(self, tensor: np.ndarray) -> tuple[Signal, Tensors]:
        """The signal after a further ``tensor`` of samples, and the outputs that this settles."""
        count = tensor.shape[self.planner.timeline.axis + 1]
        compiled = self.planner.step(self.received, count)
        state, outputs = self._take(compiled, tensor)
        return Signal(self.planner, self.received + count, state, compiled.runtime), outputs

    def rest(self) -> Tensors:
        """The outputs that are left if the signal ends here, at a length that the timeline accepts."""
        return self._take(self.planner.last_step(self.received), None)[1]

    def _take(self, compiled: CompiledStep, tensor: np.ndarray | None) -> tuple[State, Tensors]:
        timeline, state = self.planner.timeline, self.state
        if self.runtime is not None and self.runtime is not compiled.runtime:
            state = {node: compiled.runtime.from_numpy(self.runtime.to_numpy(x)) for node, x in state.items()}

        def read(node: Node, positions: range) -> np.ndarray:
            if node is timeline.input and tensor is not None:
                return tensor
            skipped = self.planner.periods_skipped(self.received) * timeline.sides[node].growth
            return constants_at(node, timeline.axis, range(positions.start + skipped, positions.stop + skipped))

        state, written = compiled.run(state, read)
        return state, {name: written[node][1] for name, node in timeline.outputs.items() if node in written}
