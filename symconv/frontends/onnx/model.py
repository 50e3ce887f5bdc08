"""An ONNX file or ModelProto, as a model."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from onnx import ModelProto

from symconv import limits
from symconv.errors import CannotRun, SymconvError
from symconv.frontends.model import FunctionOfAll, Model, Outputs, Shape
from symconv.frontends.onnx.baked_sizes import Values, may_hold_sizes, refuse_baked_sizes
from symconv.frontends.onnx.program import Program
from symconv.frontends.onnx.runtime import Session
from symconv.frontends.onnx.signature import static_shape
from symconv.frontends.onnx.storage import Storage
from symconv.frontends.onnx.walking import NodeWalk
from symconv.frontends.tensors import trace_graphs
from symconv.frontends.usage import Usage
from symconv.graph.nodes import Graph
from symconv.sizes import is_open, structure

if TYPE_CHECKING:
    from symconv.frontends.onnx.precise import PreciseSession


class OnnxModel(Model):
    """An ONNX model, as it was when ``storage`` was opened: by default, now."""

    def __init__(self, source: str | os.PathLike | ModelProto, usage: Usage, storage: Storage | None = None) -> None:
        super().__init__(source, usage)
        if isinstance(source, str | os.PathLike):
            self._name = os.fsdecode(source)
            place = Path(os.path.expanduser(self._name)).absolute()
        else:
            self._name, place = f"the ONNX model {source.graph.name!r}", source
        self.can_change = not isinstance(place, Path)
        self._lock = threading.RLock()
        self._plain: Session | None = None
        self._precise: PreciseSession | None = None
        self._exported_values: dict[Shape, Values] = {}
        with self._naming_the_file():
            self._program = Program(storage or Storage(place), usage)
        self.structure = self._program.structure

    def __reduce__(self) -> tuple[object, ...]:
        """Sessions do not pickle, so a copy starts afresh from the model as it was opened."""
        return OnnxModel, (self.source, self.usage, self._program.storage)

    def reopened(self, source: object, usage: Usage) -> Model:
        return OnnxModel(source, usage, self._program.storage if source is self.source else None)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except SymconvError as error:
            raise type(error)(f"{self._name}: {error}") from error.__cause__

    @property
    def dtype(self) -> np.dtype:
        """Inputs of another dtype than the file's are converted to that, so the trace is the same for all."""
        own = np.result_type(*self._program.signature.dtypes.values())
        return own if self.usage.dtype is None else self.usage.dtype

    @property
    def held(self) -> tuple[str, ...]:
        return tuple(self._program.signature.held)

    def resolve_shape(self, shape: Shape | None) -> Shape:
        with self._naming_the_file():
            return self._program.signature.resolve_shape(shape)

    def trace_all(self, shape: Shape | None) -> Mapping[str, Graph]:
        shape = self.resolve_shape(shape)
        with self._naming_the_file():
            graphs, values = self._walk(shape)
            if exported := self._other_exported_shape(shape):
                if is_open(exported):
                    old = self._walk(exported)[1]
                elif exported in self._exported_values:
                    old = self._exported_values[exported]
                else:
                    old = self._exported_values[exported] = self._walk(exported)[1]
                refuse_baked_sizes(self._program, old, shape, values)
            return graphs

    def _walk(self, shape: Shape) -> tuple[Mapping[str, Graph], Values]:
        # The example that stands for open sizes may be too large to run, and no answer rests on its opaque outputs.
        walk = NodeWalk(self._program, self._declared_shapes if is_open(shape) else self._output_shapes)
        return trace_graphs(shape, self.usage, walk), walk.values

    def _other_exported_shape(self, shape: Shape) -> Shape | None:
        """The shape that the file was made for, if that is another and some node may have it built in."""
        exported = self._program.signature.exported_shape(shape)
        is_other = structure(exported) != structure(shape)
        return exported if is_other and any(map(may_hold_sizes, self._program.nodes)) else None

    def _output_shapes(self, shape: Shape) -> dict[str, Shape]:
        limits.refuse_above(
            limits.SEARCH_VALUES, math.prod(shape), "the size of an input to run", "Use a smaller shape."
        )
        try:
            return {name: array.shape for name, array in self._session().unrounded(np.zeros(shape, bool)).items()}
        except CannotRun:
            # Nothing can run it, and only opaque outputs get these shapes, so no answer rests on them.
            return self._declared_shapes(shape)

    def _declared_shapes(self, shape: Shape) -> dict[str, Shape]:
        return {name: static_shape(value) or shape for name, value in self._program.outputs.items()}

    @contextmanager
    def running_all(self, *, precise: bool = False) -> Iterator[FunctionOfAll]:
        with self._naming_the_file():  # a model that cannot load fails here, not as a crash on some input
            session = self._precise_session() if precise else self._session()
        yield partial(self._run, session)

    def infer(self, image: np.ndarray) -> Outputs:
        return self._run(lambda array: self._session().unrounded(array), image)

    def _run(self, function: FunctionOfAll, image: np.ndarray) -> Outputs:
        if self._other_exported_shape(self.resolve_shape(image.shape)):
            self.graphs(image.shape)  # refuses sizes that are built in
        with self._naming_the_file():
            return function(image)

    def _session(self) -> Session:
        with self._lock:
            self._plain = self._plain or Session(self._program)
            return self._plain

    def _precise_session(self) -> PreciseSession:
        from symconv.frontends.onnx.precise import PreciseSession  # onnx.reference is slow to import

        with self._lock:
            self._precise = self._precise or PreciseSession(self._program, self._session())
            return self._precise
