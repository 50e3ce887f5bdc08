"""An ONNX file or ModelProto, as a model."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from symconv.errors import SymconvError, import_extra
from symconv.frontends.model import Function, Model, Shape
from symconv.graph.nodes import Graph


class OnnxModel(Model):
    """An ONNX model. Its other modules import ``onnx``, so they load only once that is known to be there."""

    def __init__(
        self,
        source: Any,
        *,
        output: Any = None,
        inputs: Mapping[Any, Any] | None = None,
        axes: tuple[int, ...] | None = None,
        ndim: int | None = None,
    ) -> None:
        super().__init__(source)
        is_path = isinstance(source, str | os.PathLike)
        self._name = os.fsdecode(source) if is_path else f"the ONNX model {source.graph.name!r}"
        self._place = Path(os.path.expanduser(self._name)).absolute() if is_path else source
        self._output, self._inputs, self._axes, self._ndim = output, dict(inputs or {}), axes, ndim
        self._lock = threading.RLock()
        self._functions: dict[bool, Any] = {}
        with self._naming_the_file():
            import_extra("onnx", "onnx")
            from symconv.frontends.onnx.program import Program
            from symconv.frontends.onnx.storage import Storage

            self._program = Program(Storage(self._place), output, self._inputs)

    def __reduce__(self) -> tuple[Any, ...]:
        """Sessions do not pickle, so a copy opens the model afresh."""
        again = partial(OnnxModel, output=self._output, inputs=self._inputs, axes=self._axes, ndim=self._ndim)
        return again, (self._place,)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except SymconvError as error:
            raise SymconvError(f"{self._name}: {error}") from error.__cause__

    @property
    def dtype(self) -> np.dtype:
        return self._program.dtype

    def resolve_shape(self, shape: Shape | None) -> Shape:
        with self._naming_the_file():
            return self._program.resolve_shape(shape)

    def trace(self, shape: Shape | None) -> Graph:
        from symconv.frontends.onnx.tracing import trace

        shape = self.resolve_shape(shape)
        with self._naming_the_file():
            return trace(self._program, shape, self._axes, self._ndim, lambda image: self._function(False)(image))

    @contextmanager
    def running(self, *, precise: bool = False) -> Iterator[Function]:
        with self._naming_the_file():
            self._function(precise)  # a model that cannot load fails here, not as a crash on some input
        yield partial(self._run, precise)

    def _run(self, precise: bool, image: np.ndarray) -> np.ndarray:
        with self._naming_the_file():
            self._program.resolve_shape(image.shape)
            return self._function(precise)(image)

    def _function(self, precise: bool) -> Any:
        from symconv.frontends.onnx.precise import PreciseSession
        from symconv.frontends.onnx.runtime import Session

        with self._lock:
            if precise not in self._functions:
                program = self._program
                self._functions[precise] = PreciseSession(program, self._function(False)) if precise else Session(program)
            return self._functions[precise]
