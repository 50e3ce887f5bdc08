"""The interface that the verbs see of any model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from symconv.frontends.usage import Usage
from symconv.graph.nodes import Graph

Shape = tuple[int, ...]
Function = Callable[[np.ndarray], np.ndarray]


class Model(ABC):
    """A user's model, ``source``. An instance serves one call of a verb, and may remember traces for that long."""

    source: Any

    def __init__(self, source: Any, usage: Usage) -> None:
        self.source, self.usage = source, usage
        self._graphs: dict[Shape | None, Graph | None] = {}

    @property
    def dtype(self) -> np.dtype:
        """The dtype of input that the model takes by default."""
        return np.dtype(np.float64)

    def outputs(self, shape: Shape | None) -> Mapping[str, "Model"]:
        """For the name of each output that is meant, the model with that output alone. A lone one's name is ""."""
        return {"": self}

    def resolve_shape(self, shape: Shape | None) -> Shape | None:
        """The shape to work at when the user gave ``shape``; raises if one is needed and none can be had."""
        return shape

    def graph(self, shape: Shape | None) -> Graph | None:
        """The model traced at ``shape``, or ``None`` if it is a function. Raises if the model rejects the shape.

        What cannot be traced becomes an opaque node, never an error.
        """
        if shape not in self._graphs:
            self._graphs[shape] = self.trace(shape)
        return self._graphs[shape]

    @abstractmethod
    def trace(self, shape: Shape | None) -> Graph | None:
        """:meth:`graph`, afresh."""

    @abstractmethod
    def running(self, *, precise: bool = False) -> AbstractContextManager[Function]:
        """The user's own model as a function of arrays, leaving the model and the random state as they were.

        With ``precise`` it computes in float64 where it can. The dtype of what it returns is never finer than the
        precision that it really computed in, so that a caller can bound the rounding.
        """

    def inference(self) -> Function:
        """The model as a function whose outputs are not rounded to the precision that it computed in."""
        with self.running() as function:
            return function
