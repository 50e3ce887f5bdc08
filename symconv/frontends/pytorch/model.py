"""A ``torch.nn.Module``, or a function of tensors, as a model."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial

import numpy as np
import torch

from symconv.errors import SymconvError
from symconv.frontends.edits import Edit, Trainable
from symconv.frontends.model import FunctionOfAll, Model, Outputs, Shape
from symconv.frontends.pytorch import editing
from symconv.frontends.pytorch.calling import Callee, owner_of
from symconv.frontends.pytorch.graphs import graphs_of
from symconv.frontends.pytorch.open_sizes.graphs import OpenTrace
from symconv.frontends.pytorch.open_sizes.recompiling import Recompiler
from symconv.frontends.pytorch.pickling import Pickled, refuses_pickling
from symconv.frontends.pytorch.running import Inference, Runner
from symconv.frontends.tensors import trace_graphs
from symconv.frontends.usage import Usage
from symconv.graph.nodes import Graph
from symconv.graph.weights import Unknown
from symconv.sizes import Size, at_example, is_open


class TorchModel(Model):
    """A module or a function of tensors, judged in eval mode and left as it was."""

    def __init__(self, source: Callable[..., object], usage: Usage) -> None:
        super().__init__(source, usage)
        self._callee = Callee(source, usage)
        self._last_shape: Shape | None = None
        self._recompiler = Recompiler()

    def __reduce__(self) -> tuple[object, ...]:
        is_awkward = any(map(refuses_pickling, self._callee.module.modules()))
        source = Pickled(self._callee.source) if is_awkward else self._callee.source
        return type(self), (source, self.usage), {"structure": self.structure, "_last_shape": self._last_shape}

    @property
    def dtype(self) -> np.dtype:
        return self._callee.usual_dtype if self.usage.dtype is None else self.usage.dtype

    @property
    def hidden_epsilon(self) -> float:
        return torch.finfo(torch.bfloat16).eps if self._callee.dtype is torch.bfloat16 else 0

    @property
    def device(self) -> str:
        return str(self._callee.device)

    @property
    def has_layers(self) -> bool:
        return isinstance(self._callee.source, torch.nn.Module)

    @property
    def held(self) -> tuple[str, ...]:
        return tuple(key if isinstance(key, str) else f"argument {key}" for key in self._callee.binding.held)

    def resolve_shape(self, shape: Shape | None) -> Shape:
        if shape is None or not all(isinstance(side, int | Size) for side in shape):
            raise SymconvError(
                f"shape={shape} will not do for a PyTorch model, which takes finite arrays; "
                "give the shape of its input, such as shape=(1, 3, 224, 224)."
            )
        _ = self._callee.binding  # inputs that do not fit are an error now, not a reason to be opaque
        return tuple(shape)

    def trace_all(self, shape: Shape | None) -> Mapping[str, Graph]:
        trace = OpenTrace(self._callee, self._recompiler) if is_open(shape) else partial(graphs_of, self._callee)
        graphs = trace_graphs(self.resolve_shape(shape), self.usage, trace)
        self.structure, self._last_shape = self._callee.structure, shape and tuple(map(at_example, shape))
        return graphs

    @contextmanager
    def running_all(self, *, precise: bool = False) -> Iterator[FunctionOfAll]:
        yield partial(self._run, Runner(self._callee, precise=precise))

    def infer(self, image: np.ndarray) -> Outputs:
        return self._run(self._inference, image)

    @cached_property
    def _inference(self) -> Inference:
        return Inference(self._callee)

    def _run(self, runner: Runner, image: np.ndarray) -> Outputs:
        outputs = runner(image)
        self.structure = self._callee.structure
        return outputs

    def reopened(self, source: object, usage: Usage) -> Model:
        assert callable(source)
        return TorchModel(source, usage)

    def edited(self, edits: Mapping[str, Edit]) -> Model:
        """Layers that only call PyTorch's functions can be edited once the model has been traced."""
        source = editing.edited(self._callee, edits, lambda copy: self.about(copy).graphs(self._last_shape))
        model = EditedModel(source, self.usage)
        model.structure, model._last_shape = self.structure, self._last_shape
        return model

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self._owner("has no parameters to count").parameters())

    def trainable(self, graph: Graph) -> Trainable:
        module = self._owner("cannot be fitted")
        unknowns = tuple(Unknown(name, tuple(parameter.shape)) for name, parameter in module.named_parameters())
        return Trainable(
            unknowns, partial(editing.with_parameters, self._callee.source), lambda weights: weights.learned
        )

    def _owner(self, lack: str) -> torch.nn.Module:
        if (module := owner_of(self._callee.source)) is None:
            raise SymconvError(f"a function of tensors {lack}; give layers or a torch.nn.Module.")
        return module


class EditedModel(TorchModel):
    """An edited copy that is traced and run on the user's own weights. Only ``source`` has weights of its own."""

    def __init__(self, source: Callable[..., object], usage: Usage) -> None:
        super().__init__(source, usage)
        del self.source

    @cached_property
    def source(self) -> object:  # type: ignore[override]
        return editing.copied(self._callee.source)
