"""What ``stream`` returns."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from symconv import display
from symconv.errors import SymconvError, import_extra
from symconv.frontends.model import Model, Outputs, Shape
from symconv.graph.evaluation import to_tensor
from symconv.streams.chunks import ChunkForm
from symconv.streams.engines import Engine
from symconv.streams.signals import Signal
from symconv.tiling import arrays

if TYPE_CHECKING:
    import torch


class _Start(NamedTuple):
    """The chunks of a signal that is still too short for the proof for every length, and the outputs that they gave."""

    chunks: tuple[np.ndarray, ...] = ()
    outputs: tuple[Outputs, ...] = ()


class Stream:
    """A model that takes a signal chunk by chunk. Joined, its outputs are those of one call on the whole signal.

    It has its own copy of the weights. ``copy.copy(stream)`` is another stream that goes on from the same place, and
    costs next to nothing: make one for each of several signals.

    Attributes
    ----------
    shape : tuple of int
        The usual chunk. Where there are several inputs, a dict by their names.
    axis : int
        The axis of time in a chunk, counted from the front.
    period : int
        The steps repeat after this many samples, so chunks of a multiple of it are the fastest.
    """

    def __init__(self, model: Model, shape: Shape, axis: int) -> None:
        self._engine = self._first_engine = engine = Engine(model, shape, axis)
        self._engines = {model.dtype: engine}
        self._form = ChunkForm(shape, axis, model.packing)
        self.shape = shape if model.packing is None else model.packing.shapes_at(shape)
        self.axis = axis - (model.packing is not None and model.packing.gains_an_axis)
        self.period = engine.timeline.period
        self._like: torch.Tensor | None = None  # an empty tensor on the device of the last chunk, if that was one
        self.reset()

    @cached_property
    def latency(self) -> int:
        """The most samples past the end of its own frame that an output waits for, as in the geometry."""
        return self._first_engine.latency()

    @cached_property
    def state_size(self) -> int | None:
        """How many numbers it keeps between usual chunks; ``None`` if that grows with time."""
        return self._first_engine.state_size()

    def reset(self) -> None:
        """Drop the signal so far, and start afresh."""
        self._signal: Signal | None = None
        self._start = _Start()

    def push(self, chunk: object) -> Any:
        """Take the next samples, any number of them, and return every output that is now known.

        Parameters
        ----------
        chunk : array or tensor, or a dict of them for several inputs
            It has the usual shape, apart from its length.

        Returns
        -------
        A NumPy array, or a tensor for a tensor, which may be empty. Several outputs come in the model's own structure.
        """
        x = self._form.array(chunk)
        first = next(iter(chunk.values())) if isinstance(chunk, Mapping) else chunk
        self._like = first.new_empty(0) if arrays.is_tensor(first) else None
        if not x.size:
            return self._returned(self._engine.laid_out({}, x.dtype))
        if self._signal is None:
            self._engine, self._dtype = self._engine_for(x.dtype), x.dtype
        elif x.dtype != self._dtype and self._engine_for(x.dtype) is not self._engine:
            raise SymconvError(f"the chunk has the dtype {x.dtype}, but the signal began in {self._dtype}; convert it.")
        timeline = self._engine.timeline
        signal = self._signal or Signal(self._engine.planner)
        if timeline.longest is not None and signal.received + x.shape[self._form.axis] > timeline.longest:
            raise SymconvError(f"the model accepts at most {timeline.longest:,} samples; flush() before that.")
        self._signal, tensors = signal.continued(to_tensor(x, timeline.input_layout))
        outputs = self._engine.laid_out(tensors, x.dtype)
        if self._signal.received < timeline.shortest:
            copies = {name: y.copy() for name, y in outputs.items()}
            self._start = _Start((*self._start.chunks, x.copy()), (*self._start.outputs, copies))
        return self._returned(outputs)

    def flush(self) -> Any:
        """End the signal, return the outputs that are left, and start afresh.

        Raises
        ------
        SymconvError
            If the model does not accept the signal's total length. The stream starts afresh then too.
        """
        signal, start, engine = self._signal, self._start, self._engine
        self.reset()
        if signal is None:
            return self._returned(engine.laid_out({}, engine.model.dtype))
        timeline, length = engine.timeline, signal.received
        if length < timeline.shortest:
            return self._returned(engine.rest_of_short(np.concatenate(start.chunks, self._form.axis), start.outputs))
        if not timeline.accepts(length):
            raise SymconvError(
                f"the model does not accept a signal of {length:,} samples. The next length that it takes is "
                f"{timeline.next_accepted(length):,}; pad a signal to such a length before flush()."
            )
        return self._returned(engine.laid_out(signal.rest(), self._dtype))

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write one step as an ONNX file, with its state as inputs and outputs. The manual shows how to run it."""
        import_extra("onnx", "onnx")
        from symconv.streams.export import write_step

        write_step(self._first_engine, path)

    def _engine_for(self, dtype: np.dtype) -> Engine:
        if dtype not in self._engines:
            self._engines[dtype] = self._first_engine.for_dtype(dtype)
        return self._engines[dtype]

    def _returned(self, outputs: Outputs) -> Any:
        if self._like is not None:
            outputs = {name: arrays.as_tensor(y, like=self._like) for name, y in outputs.items()}
        return self._engine.model.assemble(outputs)

    def to_dict(self) -> dict[str, object]:
        """Its attributes as plain data for JSON."""
        return display.as_data(self)

    def __deepcopy__(self, memo: object) -> Stream:
        """Nothing that two copies share is ever changed."""
        return copy.copy(self)

    def __str__(self) -> str:
        return display.as_text(self)

    def __repr__(self) -> str:
        return f"Stream(shape={self.shape}, axis={self.axis})"

    def _repr_html_(self) -> str:
        return display.as_html(self)
