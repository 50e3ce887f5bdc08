"""The user's model as a function of one tile, which can be sent to another process."""

from functools import cached_property
from typing import Any

import numpy as np

from symconv.frontends.model import Function
from symconv.frontends.recognition import as_model
from symconv.frontends.usage import Usage
from symconv.tiling.arrays import as_numpy


class Runner:
    """A model as the user gave it. Traces and sessions are not pickled, but made anew where it runs."""

    def __init__(self, source: Any, usage: Usage) -> None:
        self._source, self._usage = source, usage

    def __reduce__(self) -> tuple[Any, ...]:
        return Runner, (self._source, self._usage)

    @cached_property
    def _function(self) -> Function:
        return as_model(self._source, self._usage).inference()

    def __call__(self, tile: Any) -> np.ndarray:
        return self._function(as_numpy(tile))
