"""Runs the user's own model. Where its first axis is a batch, frames are run as many at once as is fastest."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice

import numpy as np

from symconv.arguments import shape_text
from symconv.counterexamples.budget import error_text
from symconv.counterexamples.judge.arrays import Shape
from symconv.counterexamples.judge.comparison import epsilon, largest, tolerance, widest_gap
from symconv.counterexamples.judge.harnesses.harness import InputRejected, as_numbers
from symconv.errors import SymconvError
from symconv.frontends.model import Model, Outputs
from symconv.graph.nodes import Graph, descendants

#: The values in the largest map of one run. A CPU is fastest while that fits its cache.
_CPU_VALUES, _DEVICE_VALUES = 2**22, 2**26
_TELLING_BATCH = 13  # a prime that few numbers of channels have as a factor


def are_alike(first: Outputs, second: Outputs) -> bool:
    """Whether two runs gave the same, up to the rounding of float32 or of their own dtype."""
    for name, output in first.items():
        eps = max(epsilon(output.dtype), epsilon(np.dtype(np.float32)))
        if name not in second or widest_gap(output, second[name]) > tolerance(eps, largest(output)):
            return False
    return True


class BatchRunner:
    """Runs one ``model`` as a plain call would, and finds out whether it treats the entries of its first axis apart."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._is_batchwise: bool | None = None
        self._capacities = lru_cache(maxsize=8)(self._capacity)

    def __call__(self, frame: np.ndarray) -> Outputs:
        try:
            if self.model.is_transparent:
                return self.model.infer(frame)
            # A function may change its input, and reuse its result.
            outputs = self.model.infer(np.array(frame, order="C"))
            return {name: as_numbers(np.array(output)) for name, output in outputs.items()}
        except Exception as error:
            cause = error.__cause__ if isinstance(error, InputRejected) and error.__cause__ else error
            if isinstance(cause, SymconvError):
                raise cause from cause.__cause__
            raise SymconvError(
                f"the model rejects an input of {shape_text(frame.shape)} and dtype {frame.dtype} with "
                f"{error_text(cause)}. Give images exactly as the model takes them."
            ) from cause

    def capacity(self, shape: Shape) -> int | None:
        """How many entries of the first axis to run at once, for frames like one of ``shape``; ``None`` if no batch."""
        is_network = self.model.is_transparent and self.model.runs_own_code
        return self._capacities(shape[1:]) if is_network and shape[1:] and self._is_batchwise is not False else None

    def _capacity(self, rest: Shape) -> int | None:
        try:
            graphs = self.model.trace_all((_TELLING_BATCH, *rest)).values()
        except SymconvError:
            return None
        if not all(map(_keeps_batch, graphs)):
            return None
        values = max(node.channels * math.prod(node.sides) for graph in graphs for node in graph.nodes)
        budget = _CPU_VALUES if self.model.device in (None, "cpu") else _DEVICE_VALUES
        return max(1, budget * _TELLING_BATCH // values)

    def is_batchwise(self, frames: Sequence[np.ndarray]) -> bool:
        """Whether the first axis is a batch. The first call runs the two ``frames`` together and apart to see."""
        if self.capacity(frames[0].shape) is not None and self._is_batchwise is None:
            self._stacked(frames)
        return self.capacity(frames[0].shape) is not None

    def each(self, frames: Iterable[np.ndarray], count: int) -> Iterator[Outputs]:
        """The outputs for each of some frames of one shape, of which about ``count`` are run at once."""
        frames = iter(frames)
        while group := list(islice(frames, count)):
            stacked = self._stacked(group) if group[1:] and self._is_batchwise is not False else None
            yield from map(self, group) if stacked is None else stacked

    def _stacked(self, frames: Sequence[np.ndarray]) -> list[Outputs] | None:
        try:
            pieces = {name: np.split(output, len(frames)) for name, output in self(np.concatenate(frames)).items()}
            outputs: list[Outputs] = [dict(zip(pieces, own, strict=True)) for own in zip(*pieces.values(), strict=True)]
            self._is_batchwise = self._is_batchwise or are_alike(self(frames[-1]), outputs[-1])
        except (SymconvError, ValueError, IndexError):  # it takes one size of batch, or returns none
            self._is_batchwise = False
        return outputs if self._is_batchwise else None


def _keeps_batch(graph: Graph) -> bool:
    """Whether no map has pooled over the first axis, as ``x / x.max()`` does and only some images would show."""
    if graph.opaque or 0 in graph.input_layout.spatial or graph.output_layout.shape[:1] != (_TELLING_BATCH,):
        return False
    return all(node.channels % _TELLING_BATCH == 0 for node in descendants(graph.nodes, graph.input))
