"""An ONNX file or ModelProto, as a model."""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from symconv import limits
from symconv.errors import CannotRun, SymconvError, import_extra
from symconv.frontends.model import Function, Model, Shape
from symconv.frontends.usage import Usage
from symconv.graph.nodes import Graph

if TYPE_CHECKING:
    from symconv.frontends.onnx.storage import Storage


class OnnxModel(Model):
    """An ONNX model. Its other modules import ``onnx``, so they load only once that is known to be there."""

    def __init__(self, source: Any, usage: Usage, storage: "Storage | None" = None) -> None:
        super().__init__(source, usage)
        is_path = isinstance(source, str | os.PathLike)
        self._name = os.fsdecode(source) if is_path else f"the ONNX model {source.graph.name!r}"
        place = Path(os.path.expanduser(self._name)).absolute() if is_path else source
        self._lock = threading.RLock()
        self._functions: dict[bool, Any] = {}
        self._exported_values: dict[Shape, dict[str, Any]] = {}
        with self._naming_the_file():
            import_extra("onnx", "onnx")
            from symconv.frontends.onnx.program import Program
            from symconv.frontends.onnx.storage import Storage

            self._program = Program(storage or Storage(place), usage.output, usage.inputs or {})

    def __reduce__(self) -> tuple[Any, ...]:
        """Sessions do not pickle, so a copy starts afresh from the model as it was opened."""
        return OnnxModel, (self.source, self.usage, self._program.storage)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except SymconvError as error:
            raise type(error)(f"{self._name}: {error}") from error.__cause__

    @property
    def dtype(self) -> np.dtype:
        return self._program.dtype

    def resolve_shape(self, shape: Shape | None) -> Shape:
        with self._naming_the_file():
            return self._program.resolve_shape(shape)

    def trace(self, shape: Shape | None) -> Graph:
        from symconv.frontends.onnx.baked_sizes import refuse_baked_sizes

        shape = self.resolve_shape(shape)
        with self._naming_the_file():
            graph, values = self._walk(shape)
            if exported := self._other_exported_shape(shape):
                if exported not in self._exported_values:
                    self._exported_values[exported] = self._walk(exported)[1]
                refuse_baked_sizes(self._program, self._exported_values[exported], shape, values)
            return graph

    def _walk(self, shape: Shape) -> tuple[Graph, dict[str, Any]]:
        from symconv.frontends.onnx.walking import Walk
        from symconv.frontends.tensors import trace_graph

        walk = Walk(self._program, partial(self._output_shape, shape))
        return trace_graph(shape, walk, axes=self.usage.moved_axes, ndim=self.usage.ndim), walk.values

    def _other_exported_shape(self, shape: Shape) -> Shape | None:
        """The shape that the file was made for, if that is another and some node may have it built in."""
        from symconv.frontends.onnx.baked_sizes import may_hold_sizes

        exported = self._program.exported_shape(shape)
        return exported if exported != shape and any(map(may_hold_sizes, self._program.nodes)) else None

    def _output_shape(self, shape: Shape) -> Shape:
        limits.refuse_above(
            limits.SEARCH_VALUES, math.prod(shape), "the size of an input to run", "Use a smaller shape."
        )
        try:
            return self._function(False)(np.zeros(shape, self.dtype)).shape
        except CannotRun:
            # Nothing can run it, and the output is opaque, so no answer rests on this shape.
            return self._program.declared_output_shape or shape

    @contextmanager
    def running(self, *, precise: bool = False) -> Iterator[Function]:
        with self._naming_the_file():
            self._function(precise)  # a model that cannot load fails here, not as a crash on some input
        yield partial(self._run, precise)

    def inference(self) -> Function:
        return partial(self._run, False, rounded=False)

    def _run(self, precise: bool, image: np.ndarray, *, rounded: bool = True) -> np.ndarray:
        if self._other_exported_shape(self.resolve_shape(image.shape)):
            self.graph(image.shape)  # refuses sizes that are built in
        with self._naming_the_file():
            function = self._function(precise)
            return function(image) if rounded else function.unrounded(image)

    def _function(self, precise: bool) -> Any:
        from symconv.frontends.onnx.precise import PreciseSession
        from symconv.frontends.onnx.runtime import Session

        with self._lock:
            if precise not in self._functions:
                program = self._program
                self._functions[precise] = (
                    PreciseSession(program, self._function(False)) if precise else Session(program)
                )
            return self._functions[precise]
