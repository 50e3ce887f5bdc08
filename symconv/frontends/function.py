"""Any Python function of an array, as a model."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from symconv.errors import SymconvError
from symconv.frontends.model import Function, Model, Shape


def pick_output(result: Any, output: Any) -> Any:
    """The one array that is meant among what a model returned; ``output`` is an index or key, or a path of them."""
    path = [] if output is None else list(output) if isinstance(output, tuple | list) else [output]
    while isinstance(result, Mapping) or (isinstance(result, tuple | list) and _holds_outputs(result, path)):
        keys = list(result) if isinstance(result, Mapping) else list(range(len(result)))
        if not path:
            present = [key for key in keys if result[key] is not None]
            if len(present) != 1:
                raise SymconvError(f"the model returns {len(present)} outputs; pick one with output=, from {present}.")
            path = present
        key = path.pop(0)
        if isinstance(key, str) and key in getattr(result, "_fields", ()):
            result = getattr(result, key)
        elif named := [own for own in keys if own in (key, str(key))]:
            result = result[named[0]]
        elif isinstance(key, int) and -len(keys) <= key < len(keys):
            result = result[keys[key]]
        else:
            raise SymconvError(f"output={output!r} is not among the model's outputs; pick one of {keys}.")
    if path and path != [0]:
        raise SymconvError(f"output={output!r} picks from a tuple or dict, but the model returns one array; drop it.")
    return result


def _holds_outputs(result: tuple | list, path: list) -> bool:
    """Whether a sequence is a container of outputs, and not itself an array written as nested lists."""
    return (
        bool(path)
        or any(getattr(item, "ndim", 0) > 0 or isinstance(item, Mapping) for item in result)
        or (isinstance(result, tuple) and any(isinstance(item, tuple | list) for item in result))
    )


class FunctionModel(Model):
    """A callable that symconv cannot look into."""

    def trace(self, shape: Shape | None) -> None:
        return None

    @contextmanager
    def running(self, *, precise: bool = False) -> Iterator[Function]:
        yield lambda image: np.asarray(pick_output(self.source(image, **self.usage.inputs or {}), self.usage.output))
