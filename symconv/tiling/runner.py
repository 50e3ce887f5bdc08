"""The user's model as a function of one tile, which can be sent to another process."""

import operator
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from symconv.frontends.model import Function, Model
from symconv.frontends.recognition import as_model
from symconv.tiling.arrays import as_numpy, is_module


class Runner:
    """A model as the user gave it. Traces and sessions are not pickled, but made anew where it runs."""

    def __init__(self, source: Any, options: Mapping[str, Any]) -> None:
        self._source, self._options = source, options

    def __reduce__(self) -> tuple[Any, ...]:
        return Runner, (self._source, self._options)

    @cached_property
    def _model(self) -> Model:
        return as_model(self._source, **self._options)

    @cached_property
    def _apply(self) -> Callable[[Function, np.ndarray], np.ndarray]:
        if not is_module(self._source):
            return operator.call
        from symconv.tiling.channels_last import ChannelsLast

        return ChannelsLast(self._source, self._options["output"], self._options["inputs"])

    def output_dtype(self, shape: tuple[int, ...], dtype: np.dtype) -> np.dtype:
        """Found on a black tile, since a trace does not tell."""
        with self.running() as function:
            return function(np.zeros(shape, dtype)).dtype

    @contextmanager
    def running(self) -> Iterator[Callable[[Any], np.ndarray]]:
        with self._model.running() as function:
            yield lambda tile: self._apply(function, as_numpy(tile))
