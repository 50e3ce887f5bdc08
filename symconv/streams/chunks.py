"""Checks what the user pushes."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from symconv.arguments import shape_text
from symconv.errors import SymconvError
from symconv.frontends.model import Shape
from symconv.frontends.packing import Packing
from symconv.tiling import arrays


class ChunkForm(NamedTuple):
    """Chunks have ``shape`` but for their length along ``axis``, once several inputs are packed into one array."""

    shape: Shape
    axis: int
    packing: Packing | None

    def array(self, chunk: object) -> np.ndarray:
        """The one array that the model takes. It is not for writing."""
        if self.packing is None:
            x = _numbers(chunk, "the chunk")
        elif isinstance(chunk, Mapping):
            x = self.packing.pack({name: _numbers(part, f"chunk[{name!r}]") for name, part in chunk.items()})
        else:
            raise SymconvError(f"the stream has several inputs; push a dict with the keys {list(self.packing.names)}.")
        axis, shape = self.axis, self.shape
        if x.ndim != len(shape) or x.shape[:axis] != shape[:axis] or x.shape[axis + 1 :] != shape[axis + 1 :]:
            wanted = shape_text((*shape[:axis], "n", *shape[axis + 1 :]))
            raise SymconvError(
                f"the chunk has the shape {x.shape}, but the stream takes {wanted} for any n. "
                "Reshape it, or make a stream for that shape."
            )
        return x


def _numbers(chunk: object, name: str) -> np.ndarray:
    try:
        x = arrays.read(chunk, ()) if arrays.is_tensor(chunk) else np.asarray(chunk)
    except (ValueError, TypeError, RuntimeError) as error:
        raise SymconvError(f"{name} is not an array ({error}). Give a NumPy array or a tensor.") from error
    if x.dtype.kind not in "biufO" or (x.dtype.hasobject and not x.ndim):
        raise SymconvError(f"{name} is a {type(chunk).__name__} of the dtype {x.dtype}; give an array of real numbers.")
    return x
