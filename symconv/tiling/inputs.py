"""The input of a run, read a box at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from symconv.errors import SymconvError
from symconv.frontends.packing import Packing
from symconv.graph.nodes import Layout
from symconv.tiling import arrays
from symconv.tiling.arrays import Array, Index


def index_of(layout: Layout, box: Sequence[range]) -> Index:
    """The index into a user's array that takes ``box`` along the spatial axes, and all of the others."""
    spatial = dict(zip(layout.axes, box, strict=True))
    runs = (spatial.get(axis, range(size)) for axis, size in enumerate(layout.shape))
    return tuple(slice(run.start, run.stop) for run in runs)


@dataclass(frozen=True)
class InputForm:
    """How the user's arrays make up the one that a model takes, which has ``layout``. A lone input's name is ""."""

    layout: Layout
    packing: Packing | None

    @property
    def layouts(self) -> dict[str, Layout]:
        if self.packing is None:
            return {"": self.layout}
        return {name: Layout(shape, self.packing.axes[name]) for name, shape in self.packing.shapes.items()}

    def indices(self, box: Sequence[range]) -> dict[str, Index]:
        return {name: index_of(layout, box) for name, layout in self.layouts.items()}

    def packed(self, *parts: np.ndarray) -> np.ndarray:
        """One array of a part of each input."""
        return parts[0] if self.packing is None else self.packing.pack(dict(zip(self.layouts, parts, strict=True)))


class Inputs:
    """The arrays that the user gave as ``x``, checked against the plan."""

    def __init__(self, x: object, form: InputForm) -> None:
        self.form, layouts = form, form.layouts
        if form.packing is None:
            self.arrays: dict[str, Array] = {"": arrays.as_array(x, "x", form.layout.shape)}
        elif isinstance(x, Mapping) and set(x) == set(layouts):
            self.arrays = {key: arrays.as_array(x[key], f"x[{key!r}]", layouts[key].shape) for key in layouts}
        else:
            raise SymconvError(f"the plan is for several inputs; give x as a dict with the keys {list(layouts)}.")
        dtypes = {arrays.dtype_of(array).newbyteorder("=") for array in self.arrays.values()}
        if len(dtypes) > 1:
            raise SymconvError(f"the inputs have the dtypes {sorted(map(str, dtypes))}; convert them to one.")
        self.dtype: np.dtype = dtypes.pop()

    @property
    def is_lazy(self) -> bool:
        return any(map(arrays.is_dask, self.arrays.values()))

    @property
    def chunks(self) -> tuple[int, ...]:
        """For each spatial axis, the longest chunk of the first Dask array."""
        name, array = next((name, array) for name, array in self.arrays.items() if arrays.is_dask(array))
        return tuple(max(array.chunks[axis]) for axis in self.form.layouts[name].spatial)

    def read(self, box: Sequence[range]) -> np.ndarray:
        """That box of the array that the model takes. It is not for writing."""
        indices = self.form.indices(box)
        return self.form.packed(*(arrays.read(array, indices[name]) for name, array in self.arrays.items()))

    def like(self, result: Array) -> Array:
        """A new array as the user expects it: a tensor for a tensor."""
        first = next(iter(self.arrays.values()))
        return arrays.as_tensor(np.asarray(result), like=first) if arrays.is_tensor(first) else result
