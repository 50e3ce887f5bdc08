"""NumPy as a runtime, through the evaluation that gives the primitives their meaning."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from symconv.graph.evaluation import apply
from symconv.graph.numbers import as_numbers
from symconv.rewrites.programs import GraphProgram
from symconv.runtimes.base import Compiled, Runtime


@dataclass(frozen=True)
class NumpyRuntime(Runtime):
    """Computes in ``dtype``. Without one it follows its input, and is exact on integers and rationals."""

    dtype: np.dtype | None = None

    def compile(self, program: GraphProgram) -> Compiled:
        return partial(self._run, program)

    def _run(self, program: GraphProgram, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        results = dict(zip(program.inputs, inputs, strict=True))
        last_reader = {source: node for node in program.computed for source in node.inputs}
        outputs = set(program.outputs)
        for node in program.computed:
            result = apply(node, [results[source] for source in node.inputs], {})
            results[node] = result if self.dtype is None else result.astype(self.dtype, copy=False)
            for source in node.inputs:
                if last_reader[source] is node and source not in outputs:
                    results.pop(source, None)
        return [results[node] for node in program.outputs]

    def from_numpy(self, tensor: np.ndarray) -> np.ndarray:
        if self.dtype is not None or tensor.dtype == object:
            return np.array(tensor, self.dtype, order="C")
        return np.array(as_numbers(tensor, "the input"))

    def to_numpy(self, array: np.ndarray) -> np.ndarray:
        return array
