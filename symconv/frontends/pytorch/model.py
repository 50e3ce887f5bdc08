"""A ``torch.nn.Module`` as a model."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from symconv.errors import SymconvError
from symconv.frontends.model import Function, Model, Shape
from symconv.frontends.pytorch.calling import Call
from symconv.frontends.pytorch.running import Inference, Runner
from symconv.frontends.pytorch.tracing import trace
from symconv.frontends.tensors import trace_graphs
from symconv.frontends.usage import Usage
from symconv.graph.nodes import Graph


class TorchModel(Model):
    """A module, judged in eval mode and left as it was."""

    def __init__(self, source: Any, usage: Usage) -> None:
        super().__init__(source, usage)
        self._call = Call(source, usage.output, usage.inputs or {})

    def __reduce__(self) -> tuple[Any, ...]:
        """Layers are known by their ids, which a copy must find afresh."""
        return TorchModel, (self.source, self.usage)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype({torch.float16: np.float16, torch.float64: np.float64}.get(self._call.dtype, np.float32))

    def resolve_shape(self, shape: Shape | None) -> Shape:
        if shape is None or not all(isinstance(side, int) for side in shape):
            raise SymconvError(
                f"shape={shape} will not do for a PyTorch module, which is traced at one size; "
                "give the shape of its input in whole numbers, such as shape=(1, 3, 224, 224)."
            )
        return tuple(shape)

    def trace_all(self, shape: Shape | None) -> Mapping[str, Graph]:
        return trace_graphs(self.resolve_shape(shape), self.usage, lambda tracing: {"": trace(self._call, tracing)})

    @contextmanager
    def running(self, *, precise: bool = False) -> Iterator[Function]:
        yield Runner(self._call, precise=precise)

    def inference(self) -> Function:
        return Inference(self._call)
