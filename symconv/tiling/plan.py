"""What ``plan_tiles`` returns."""

import math
import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple, overload

import numpy as np

from symconv import display
from symconv.errors import SymconvError
from symconv.frontends.model import Model
from symconv.frontends.outputs import lone_or_all, split_outputs
from symconv.graph.nodes import Graph
from symconv.tiling.arrays import Index
from symconv.tiling.cuts import AxisCut
from symconv.tiling.cutting import exact_tiles
from symconv.tiling.destinations import NewArray, destination
from symconv.tiling.graphs import input_layout, traced
from symconv.tiling.heap import Heap
from symconv.tiling.inputs import InputForm, Inputs
from symconv.tiling.methods import DEFAULT_MEMORY, DEFAULT_TILE, Method, Wish, method_for
from symconv.tiling.obstacles import NoTiles
from symconv.tiling.one_call import OneCall
from symconv.tiling.scratch import Scratch
from symconv.tiling.snapshots import Snapshot
from symconv.tiling.tiles import Tiles


class Tile(NamedTuple):
    """One tile, as slices for every axis of the arrays: ``out[write] = model(x[read])[keep]``.

    With several inputs ``read`` is a dict by their names, and with several outputs so are ``keep`` and ``write``.
    """

    read: Index | dict[str, Index]
    keep: Index | dict[str, Index]
    write: Index | dict[str, Index]


class TilePlan:
    """A way to run a model in pieces, with the whole image's output.

    Wherever a halo exists it is also a sequence of :class:`Tile`, made on demand. If none does, asking for the tiles or
    their attributes is an error that names the layers in the way.

    Attributes
    ----------
    shape, output_shape : tuple of int
        The whole input and the whole output. Where there are several, each is a dict by their names.
    """

    def __init__(self, model: Model, graphs: Mapping[str, Graph], wish: Wish) -> None:
        self._model, self._wish = model, wish
        self._form = InputForm(input_layout(graphs), model.packing)
        self._output_shapes = {name: graph.output_layout.shape for name, graph in graphs.items()}
        self.shape = lone_or_all({name: layout.shape for name, layout in self._form.layouts.items()})
        self.output_shape = lone_or_all(self._output_shapes)
        self.method = method = method_for(model, graphs, wish)
        self._by_dtype = {model.dtype: method}
        self._snapshot = None
        if model.can_change and model.device != "meta":
            self._snapshot = Snapshot.of(model.graphs(self._form.layout.resized(method.sample_sides)))

    @property
    def passes(self) -> int:
        """How many times a run goes over the image, which is once more behind each layer that reads all of it."""
        return self.method.passes

    @property
    def scratch(self) -> int:
        """The bytes of temporary files that a run needs for maps that outlive a pass."""
        return self.method.scratch

    @property
    def overhead(self) -> float:
        """The arithmetic of a run over that of one whole call."""
        return self.method.overhead

    @cached_property
    def _tiles(self) -> Tiles:
        if isinstance(self.method, Tiles):
            return self.method
        self._require_unchanged()
        core = self._wish.core or (DEFAULT_TILE,) * len(self._form.layout.spatial)
        try:
            return exact_tiles(self._model, traced(self._model, self._form.layout.shape), core)
        except NoTiles as error:
            raise SymconvError(f"{error} So there are no tiles to list; plan.run(x) is exact without them.") from None

    @property
    def cuts(self) -> tuple[AxisCut, ...]:
        return self._tiles.cuts

    @property
    def tile(self) -> tuple[int, ...]:
        """For each spatial axis, the core of a tile in input pixels, rounded up to the period."""
        return tuple(cut.tile for cut in self.cuts)

    @property
    def halo(self) -> tuple[int, ...]:
        """For each spatial axis, the larger entry of the context, rounded up to the period. A tile may read less."""
        return self._tiles.halo

    @property
    def counts(self) -> tuple[int, ...]:
        """The number of tiles along each spatial axis."""
        return tuple(cut.count for cut in self.cuts)

    @property
    def window(self) -> tuple[int, ...]:
        """For each spatial axis, the most that a tile reads."""
        return tuple(cut.window for cut in self.cuts)

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        return math.prod(self.counts)

    @overload
    def __getitem__(self, number: int) -> Tile: ...
    @overload
    def __getitem__(self, number: slice) -> list[Tile]: ...
    def __getitem__(self, number: int | slice) -> Tile | list[Tile]:
        tiles = self._tiles
        if isinstance(number, slice):
            return [self[one] for one in range(tiles.count)[number]]
        parts = tiles.parts(range(tiles.count)[number])
        reads = self._form.indices([part.read for part in parts])
        return Tile(lone_or_all(reads), lone_or_all(tiles.keep(parts)), lone_or_all(tiles.write(parts)))

    def __iter__(self) -> Iterator[Tile]:
        return (self[number] for number in range(self._tiles.count))

    def run(
        self,
        x: object,
        *,
        out: object = None,
        scratch: str | os.PathLike[str] | None = None,
        progress: bool | None = None,
    ) -> Any:
        """The model's output for ``x``, computed piece by piece.

        Parameters
        ----------
        x : array, or a dict of them for several inputs
            A NumPy array, a memory map, a Zarr or HDF5 array, or a tensor, of the planned shape. For a Dask array
            the result is a lazy one, unless ``out`` is given.
        out : array, optional
            Where to write the output, such as a memory map. It has the shape ``output_shape``, and is returned.
            It may be ``x`` itself. For several outputs, give a dict by their names, or the model's own structure.
        scratch : path, optional
            The folder in which to make temporary files; by default the system's.
        progress : bool, optional
            Whether to show a progress bar. By default, long runs show one on a terminal.

        Returns
        -------
        A NumPy array, or a tensor for a tensor. Several outputs come in the model's own tuples and dicts.

        Raises
        ------
        SymconvError
            If the model has changed since its tiles or its sweep were planned, if there is too little room for the
            scratch, or if the run's own check finds that the model differs from its trace.
        """
        inputs = Inputs(x, self._form)
        method = self._for_dtype(inputs.dtype)
        if out is None and inputs.is_lazy:
            self._require_unchanged()
            return method.model.assemble(method.lazily(inputs, Scratch(scratch)))
        with Scratch(scratch) as folder:
            outputs = {
                name: destination(given, name, self._output_shapes[name], inputs.arrays.values(), folder)
                for name, given in self._given(out).items()
            }
            held_back = sum(output.scratch_bytes for output in outputs.values())
            purposes = {"the maps between passes": method.scratch, "the output, as x may read from out": held_back}
            folder.require(sum(purposes.values()), " and ".join(key for key, size in purposes.items() if size))
            new = [output for output in outputs.values() if isinstance(output, NewArray)]
            with Heap(self._wish.memory or DEFAULT_MEMORY, lambda: sum(y.filled for y in new)).watched():
                if not isinstance(method, OneCall):  # which is exact whatever the model has become
                    self._require_unchanged()
                method.run(inputs, outputs, folder, progress=progress)
            results = {name: output.finish() for name, output in outputs.items()}
        return method.model.assemble({name: inputs.like(y) for name, y in results.items()} if out is None else results)

    def _require_unchanged(self) -> None:
        if self._snapshot is not None:
            self._snapshot.require_unchanged(self._model)

    def _for_dtype(self, dtype: np.dtype) -> Method:
        """A model's code may do something else for another dtype, so that needs a proof of its own."""
        dtype = self._model.dtype if dtype.hasobject and self._model.runs_own_code else dtype
        if isinstance(self.method, Tiles | OneCall) and not self._model.runs_own_code:
            return self.method
        if dtype not in self._by_dtype:
            model = self._model.with_dtype(dtype)
            try:
                graphs = traced(model, self._form.layout.shape)
                if {name: graph.output_layout.shape for name, graph in graphs.items()} != self._output_shapes:
                    raise SymconvError("the model's output has another shape.")
                self._by_dtype[dtype] = method_for(model, graphs, self._wish)
            except SymconvError as error:
                raise SymconvError(
                    f"for x of the dtype {dtype}, {error} The plan holds for {self._model.dtype}; convert x to that."
                ) from error
        return self._by_dtype[dtype]

    def _given(self, out: object) -> Mapping[str, object]:
        """The user's array for each output, or ``None``."""
        names = self._output_shapes.keys()
        if out is None:
            return dict.fromkeys(names)
        given = split_outputs(out, None)[0] if isinstance(out, Mapping) or len(names) > 1 else {"": out}
        if given.keys() != names:
            raise SymconvError(f"out does not match the model's outputs; give an array for each of {list(names)}.")
        return given

    def to_dict(self) -> dict[str, object]:
        """The plan as plain data for JSON. Each of ``tiles`` has the fields of a :class:`Tile`, as [start, stop]."""
        self._tiles.refuse_to_list()
        return display.as_data(self)

    def plot(self, axes: Any = None) -> Any:
        """Draw the cores of the last two spatial axes and what one tile reads, on the Matplotlib axes returned."""
        return display.plot(self, axes)

    def __str__(self) -> str:
        return display.as_text(self)

    def __repr__(self) -> str:
        if not isinstance(self.method, Tiles):
            return f"TilePlan(shape={self.shape}, passes={self.passes}, overhead={self.overhead:.2f})"
        return f"TilePlan(shape={self.shape}, tile={self.tile}, halo={self.halo}, counts={self.counts})"

    def _repr_html_(self) -> str:
        return display.as_html(self)
