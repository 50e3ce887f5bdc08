"""Any Python function of an array, as a model."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

import numpy as np

from symconv import limits
from symconv.errors import SymconvError
from symconv.frontends.model import FunctionOfAll, Model, Outputs, Shape
from symconv.frontends.outputs import split_outputs
from symconv.graph.nodes import Graph
from symconv.randomness import RandomState
from symconv.silence import silenced

_TRIAL_SIDE = 16
_TRIAL_VALUES = 2**20  # that are drawn; the zeros after them cost neither time nor memory until they are read


class FunctionModel(Model):
    """A callable that symconv cannot look into."""

    source: Callable[..., object]
    is_transparent = False

    @property
    def has_layers(self) -> bool:
        return False

    def trace_all(self, shape: Shape | None) -> Mapping[str, Graph]:
        return {}

    def outputs(self, shape: Shape | None, example: np.ndarray | None = None) -> Mapping[str, Model]:
        if example is not None or math.prod(shape or ()) <= limits.SEARCH_VALUES:
            with suppress(Exception):  # whoever runs it in earnest reports the failure
                self.try_on(self.trial_image(shape) if example is None else example.copy())
        return self._views()

    def trial_image(self, shape: Shape | None) -> np.ndarray:
        """An ordinary input."""
        ndim = self.usage.ndim or len(self.usage.axes or ()) or self.usage.implied_ndim or 2
        image = np.zeros(shape or (_TRIAL_SIDE,) * ndim, self.dtype)
        image.reshape(-1)[:_TRIAL_VALUES] = np.random.default_rng(0).random(min(image.size, _TRIAL_VALUES))
        return image

    def try_on(self, image: np.ndarray) -> object:
        """Call it with no warnings, and leave the random state as it was."""
        state = RandomState()
        try:
            with silenced():
                result = self._call(image)
        finally:
            state.restore()
        with suppress(Exception):
            self.structure = split_outputs(result, self.usage.output)[1]
        return result

    @contextmanager
    def running_all(self, *, precise: bool = False) -> Iterator[FunctionOfAll]:
        yield self.infer

    def infer(self, image: np.ndarray) -> Outputs:
        outputs, self.structure = split_outputs(self._call(image), self.usage.output)
        return {name: np.asarray(output) for name, output in outputs.items()}

    def _call(self, image: np.ndarray) -> object:
        held = {key: value for key, value in (self.usage.inputs or {}).items() if isinstance(key, str)}
        if len(held) < len(self.held):
            raise SymconvError("inputs= holds a position, but a function of arrays gets them as keywords; give names.")
        if self.packing is None:
            return self.source(image, **held)
        return self.source(**{name: array.copy() for name, array in self.packing.unpack(image).items()}, **held)
