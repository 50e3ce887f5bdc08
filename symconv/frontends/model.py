"""The interface that the verbs see of any model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import DTypeLike

from symconv.errors import SymconvError
from symconv.frontends.edits import Edit, Trainable
from symconv.frontends.outputs import Structure, Value, lone
from symconv.frontends.packing import Packing
from symconv.frontends.usage import Usage
from symconv.graph.nodes import Graph
from symconv.graph.weights import Values
from symconv.sizes import is_open, structure
from symconv.sizes.runs import Memory

Shape = tuple[int, ...]
Function = Callable[[np.ndarray], np.ndarray]
Outputs = Mapping[str, np.ndarray]
FunctionOfAll = Callable[[np.ndarray], Outputs]


class Model(ABC):
    """A user's model, ``source``, as a function from one array to named outputs.

    An instance serves one call of a verb, and may remember traces for that long. A front end implements
    :meth:`trace_all`, :meth:`running_all` and :meth:`infer`, and sets ``structure`` as soon as it knows it.
    """

    #: Whether it has a graph at all.
    is_transparent = True
    #: Whether running it runs something other than its graph: true of all but symconv's layers.
    runs_own_code = True
    #: Whether the user can change it after it was opened, as by training.
    can_change = True

    def __init__(self, source: object, usage: Usage) -> None:
        self.source, self.usage = source, usage
        self.structure = Structure.lone()
        self._graphs: dict[Shape | None, Mapping[str, Graph]] = {}
        self._open_graphs: Memory[tuple[Mapping[str, Graph], Structure]] = Memory()

    def __reduce__(self) -> tuple[object, ...]:
        """A copy opens the model afresh, and leaves the traces behind."""
        return type(self), (self.source, self.usage), {"structure": self.structure}

    @property
    def dtype(self) -> np.dtype:
        """The dtype of input that it is traced for: ``usage.dtype``, or else the model's own."""
        return np.dtype(np.float64) if self.usage.dtype is None else self.usage.dtype

    @property
    def hidden_epsilon(self) -> float:
        """The rounding of its own dtype, if NumPy has no such dtype to tell it by; else 0."""
        return 0

    @property
    def device(self) -> str | None:
        """Where PyTorch runs it; ``None`` for other kinds of model."""
        return None

    @property
    def ndim(self) -> int | None:
        """The number of spatial axes, if symconv's layers fix it."""
        return None

    @property
    def has_layers(self) -> bool:
        """Whether it has named parts. A function has none, whether it takes arrays or tensors."""
        return True

    @property
    def packing(self) -> Packing | None:
        """How several inputs lie in the one array; ``None`` if there is one input."""
        return self.usage.packing

    @property
    def held(self) -> tuple[str, ...]:
        """The names of the inputs that are held still."""
        return tuple(key if isinstance(key, str) else f"argument {key}" for key in self.usage.inputs or ())

    @property
    def size_symbols(self) -> frozenset[sp.Symbol]:
        """The symbols in its sizes, strides and paddings."""
        return frozenset()

    def resolve_shape(self, shape: Shape | None) -> Shape | None:
        """The shape to work at when the user gave ``shape``; raises if one is needed and none can be had."""
        return shape

    def outputs(self, shape: Shape | None, example: np.ndarray | None = None) -> Mapping[str, Model]:
        """For the name of each output that is meant, the model with that output alone. A lone one's name is "".

        They share one trace. A model that is not transparent is run once to find them, on ``example`` if one is given.
        """
        self.graphs(shape)
        return self._views()

    def _views(self) -> Mapping[str, Model]:
        names = self.structure.paths
        return {"": self} if len(names) == 1 else {name: OneOutput(self, name) for name in names}

    def assemble(self, arrays: Mapping[str, object]) -> Any:
        """The named outputs in the model's own tuples, dicts and dataclasses. It must have been traced or run."""
        return self.structure.assemble(arrays)

    def graphs(self, shape: Shape | None) -> Mapping[str, Graph]:
        """The graph of each output at ``shape``; none unless it is transparent. Raises if it rejects the shape.

        The graphs share their nodes. What cannot be traced becomes an opaque node, never an error.
        """
        if shape is not None and is_open(shape):
            graphs, self.structure = self._open_graphs.get(
                structure(shape), lambda: (self.trace_all(shape), self.structure)
            )
            return graphs
        if shape not in self._graphs:
            self._graphs[shape] = self.trace_all(shape)
        return self._graphs[shape]

    def graph(self, shape: Shape | None) -> Graph | None:
        """The graph of its lone output, or ``None`` unless it is transparent."""
        return lone(self.graphs(shape)) if self.is_transparent else None

    def trace(self, shape: Shape | None) -> Graph | None:
        """:meth:`graph`, afresh and not remembered."""
        return lone(self.trace_all(shape)) if self.is_transparent else None

    @abstractmethod
    def trace_all(self, shape: Shape | None) -> Mapping[str, Graph]:
        """:meth:`graphs`, afresh and not remembered."""

    @abstractmethod
    def running_all(self, *, precise: bool = False) -> AbstractContextManager[FunctionOfAll]:
        """The user's own model as a function of arrays, leaving the model and the random state as they were.

        With ``precise`` it computes in float64 where it can. The dtype of what it returns is never finer than the
        precision that it really computed in, so that a caller can bound the rounding.
        """

    @contextmanager
    def running(self, *, precise: bool = False) -> Iterator[Function]:
        """:meth:`running_all` for a lone output."""
        with self.running_all(precise=precise) as function:
            yield partial(_lone_output, function)

    @abstractmethod
    def infer(self, image: np.ndarray) -> Outputs:
        """All outputs as one plain call gives them, not rounded to the precision that they were computed in."""

    def reopened(self, source: object, usage: Usage) -> Model:
        """Another model of the same kind."""
        return type(self)(source, usage)

    def about(self, source: object) -> Model:
        """Another model of the same kind, called in the same way."""
        return self.reopened(source, self.usage)

    def with_dtype(self, dtype: DTypeLike) -> Model:
        """The model as it is traced and run for inputs of ``dtype``."""
        wanted = np.dtype(dtype)
        return self if wanted == self.dtype else self.reopened(self.source, replace(self.usage, dtype=wanted))

    def with_sizes(self, values: Mapping[sp.Symbol, int]) -> Model:
        """The model with numbers for its :attr:`size_symbols`."""
        return self

    def with_weights(self, values: Values) -> Model:
        """The model with numbers for the unknowns of its graph."""
        return self

    def edited(self, edits: Mapping[str, Edit]) -> Model:
        """A copy with the named layers edited. Raises an error that names a layer which cannot be."""
        raise SymconvError("only symconv's layers and PyTorch models can be edited.")

    def parameter_count(self) -> int:
        """How many numbers its framework counts as parameters."""
        raise SymconvError(
            "model is a function or an ONNX model, which does not tell its weights from its other numbers; "
            "give layers or a torch.nn.Module."
        )

    def trainable(self, graph: Graph) -> Trainable:
        """Its weights, as unknowns of ``graph``, which is one of its own."""
        raise SymconvError("an ONNX model cannot be fitted; give layers or a PyTorch module, or use .bound.")


def _lone_output(function: FunctionOfAll, image: np.ndarray) -> np.ndarray:
    return lone(function(image))


class OneOutput(Model):
    """One of several outputs of the model ``whole``, whose traces and runs it shares with the others."""

    def __init__(self, whole: Model, name: str) -> None:
        super().__init__(None, replace(whole.usage, output=whole.structure.paths[name]))
        del self.source
        self.whole, self.name = whole, name
        self.is_transparent, self.can_change = whole.is_transparent, whole.can_change

    def __reduce__(self) -> tuple[object, ...]:
        return OneOutput, (self.whole, self.name)

    @cached_property
    def source(self) -> object:  # type: ignore[override]
        return self.whole.source

    @property
    def dtype(self) -> np.dtype:
        return self.whole.dtype

    @property
    def hidden_epsilon(self) -> float:
        return self.whole.hidden_epsilon

    @property
    def device(self) -> str | None:
        return self.whole.device

    @property
    def held(self) -> tuple[str, ...]:
        return self.whole.held

    @property
    def has_layers(self) -> bool:
        return self.whole.has_layers

    def resolve_shape(self, shape: Shape | None) -> Shape | None:
        return self.whole.resolve_shape(shape)

    def trace_all(self, shape: Shape | None) -> Mapping[str, Graph]:
        return self._own(self.whole.trace_all(shape)) if self.is_transparent else {}

    def graphs(self, shape: Shape | None) -> Mapping[str, Graph]:
        return self._own(self.whole.graphs(shape)) if self.is_transparent else {}

    @contextmanager
    def running_all(self, *, precise: bool = False) -> Iterator[FunctionOfAll]:
        with self.whole.running_all(precise=precise) as function:
            yield lambda image: self._own(function(image))

    def infer(self, image: np.ndarray) -> Outputs:
        return self._own(self.whole.infer(image))

    def _own(self, outputs: Mapping[str, Value]) -> dict[str, Value]:
        if self.name not in outputs:
            raise SymconvError(f"the model returns the output {self.name!r} for some inputs only; pick with output=.")
        return {"": outputs[self.name]}

    def reopened(self, source: object, usage: Usage) -> Model:
        return self.whole.reopened(source, usage)

    def edited(self, edits: Mapping[str, Edit]) -> Model:
        return OneOutput(self.whole.edited(edits), self.name)

    def trainable(self, graph: Graph) -> Trainable:
        return self.whole.trainable(graph)
