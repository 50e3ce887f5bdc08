"""A model that is ready to stream input of one dtype."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from symconv.errors import SymconvError
from symconv.frontends.model import Model, Outputs, Shape
from symconv.geometry.analysis import geometry_of
from symconv.graph.evaluation import from_tensor, to_tensor
from symconv.rewrites.steps import with_entry
from symconv.runtimes.choice import runtimes_for
from symconv.streams.lengths import Doubt, timeline_of
from symconv.streams.obstacles import CannotStream
from symconv.streams.planning import Planner
from symconv.streams.signals import Signal, Tensors
from symconv.tiling.seams import Reference
from symconv.tiling.sweeps.trial import noise

_LEAST_TRIED = 8  # samples
_LONG = 1024  # samples more than it takes to settle, at which the geometry is read


class Engine:
    """The ``timeline`` of ``model`` along the array's ``axis``, and a ``planner`` that is prepared for ``shape``.

    ``dtypes`` are those of the model's outputs. Layers have none of their own: theirs follow the input's.
    """

    def __init__(self, model: Model, shape: Shape, axis: int) -> None:
        self.model, self.shape, self.axis = model, shape, axis
        self.timeline, doubts = timeline_of(model, shape, axis)
        trial = self._trial(model.dtype) if model.runs_own_code else None
        self.dtypes = {} if trial is None else _dtypes(trial)
        finest = np.result_type(np.float32, *(dtype for dtype in self.dtypes.values() if dtype.kind == "f"))
        self.planner = Planner(self.timeline, runtimes_for(model.with_dtype(finest) if self.dtypes else model))
        if trial is not None:
            self._require_equal(trial)
        for doubt in doubts:
            self._settle(doubt)
        self.planner.prepare(shape[axis])

    def _shape_at(self, length: int) -> Shape:
        """Of the shortest signal that the model accepts and that is at least so long."""
        return with_entry(self.shape, self.axis, self.timeline.next_accepted(length))

    def _trial(self, dtype: np.dtype) -> Reference:
        """One call of the model itself, on a short signal."""
        shape = self._shape_at(min(_LEAST_TRIED, self.timeline.longest or _LEAST_TRIED))
        return Reference.of(self.model, noise(shape, dtype))

    def _require_equal(self, trial: Reference) -> None:
        """A stream computes the graph, not the model. So the two are first compared on one input."""
        signal, early = Signal(self.planner).continued(to_tensor(trial.pixels, self.timeline.input_layout))
        parts = [self.laid_out(tensors, trial.pixels.dtype) for tensors in (early, signal.rest())]
        for name, y in self._joined(parts).items():
            if y.shape != trial.outputs[name].shape or trial.gap(self.model, name, (), y) is not None:
                raise CannotStream(
                    "on a short signal its output differs from what its trace computes. It does something that its "
                    "trace does not show, such as keeping state between calls"
                )

    def _settle(self, doubt: Doubt) -> None:
        x = noise(with_entry(self.shape, self.axis, doubt.length), self.model.dtype)
        try:
            whole = Reference.of(self.model, x)
        except SymconvError:  # then so will a flush at that length
            return
        early = Signal(self.planner).continued(to_tensor(x, self.timeline.input_layout))[1]
        if self._rest(whole, self.laid_out(early, x.dtype)) is None:
            raise doubt.refusal

    def _time_of(self, name: str) -> int:
        """The axis of time in an output."""
        axis = self.timeline.layouts[name].axes[self.timeline.axis]
        assert axis is not None
        return axis

    def _joined(self, parts: Sequence[Outputs]) -> Outputs:
        return {name: np.concatenate([part[name] for part in parts], self._time_of(name)) for name in parts[0]}

    def for_dtype(self, dtype: np.dtype) -> Engine:
        """A model's code may do something else for another kind of number, which then needs a proof of its own."""
        if not self.dtypes or dtype.hasobject:
            return self
        if dtype.kind == self.model.dtype.kind == "f" and _dtypes(self._trial(dtype)) == self.dtypes:
            return self
        return Engine(self.model.with_dtype(dtype), self.shape, self.axis)

    def laid_out(self, tensors: Tensors, dtype: np.dtype) -> Outputs:
        """Each output as the model would return it, for input of ``dtype``. Those that are missing are empty."""
        outputs, axis = {}, self.timeline.axis
        for name, node in self.timeline.outputs.items():
            layout = self.timeline.layouts[name]
            tensor = (
                tensors[name] if name in tensors else np.empty((node.channels, *with_entry(node.sides, axis, 0)), dtype)
            )
            array = from_tensor(tensor, layout._replace(shape=layout.resized(tensor.shape[1:])))
            outputs[name] = np.array(array, self.dtypes.get(name))  # a copy, since the state may be the same array
        return outputs

    def rest_of_short(self, signal: np.ndarray, given: Sequence[Outputs]) -> Outputs:
        """What follows the outputs ``given`` so far, for a whole ``signal`` too short for the timeline to cover."""
        if (rest := self._rest(Reference.of(self.model, signal), self._joined(given))) is None:
            raise SymconvError(
                f"the model treats a signal of only {signal.shape[self.axis]} samples otherwise than longer ones, "
                f"so what was streamed of it does not hold. Stream at least {self.timeline.shortest} samples."
            )
        return rest

    def _rest(self, whole: Reference, early: Outputs) -> Outputs | None:
        """What follows the ``early`` outputs in the ``whole``; ``None`` if it does not begin with them."""
        rest = {}
        for name, given in early.items():
            lead, count = (slice(None),) * self._time_of(name), given.shape[self._time_of(name)]
            first, y = (*lead, slice(count)), whole.outputs.get(name)
            if y is None or y.ndim != given.ndim or y[first].shape != given.shape:
                return None
            if count and whole.gap(self.model, name, first, given) is not None:
                return None
            rest[name] = y[(*lead, slice(count, None))]
        return rest

    def latency(self) -> int:
        timeline = self.timeline
        length = 2 * (self.planner.steady_from or timeline.shortest + timeline.period) + _LONG
        shape = self._shape_at(length if timeline.longest is None else timeline.longest - timeline.period + 1)
        outputs = self.model.outputs(shape).values()
        return max(geometry_of(output, shape).latency[self.timeline.axis] or 0 for output in outputs)

    def state_size(self) -> int | None:
        timeline = self.timeline
        if (received := self.planner.steady_from) is None:
            return None
        kept = timeline.progress(received).kept
        return sum(node.channels * math.prod(with_entry(node.sides, timeline.axis, len(kept[node]))) for node in kept)


def _dtypes(reference: Reference) -> dict[str, np.dtype]:
    return {name: y.dtype for name, y in reference.outputs.items()}
