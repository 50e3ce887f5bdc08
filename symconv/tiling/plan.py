"""What ``plan_tiles`` returns."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from symconv import limits
from symconv.arguments import shape_text
from symconv.errors import SymconvError
from symconv.graph.nodes import Layout
from symconv.progress import progress_bar
from symconv.reports.tables import html_table, text_table
from symconv.tiling import arrays
from symconv.tiling.cuts import Cut, index_of
from symconv.tiling.lazy import lazy_output
from symconv.tiling.runner import Runner


class Tile(NamedTuple):
    """One tile, as slices for every axis of the arrays: ``out[write] = model(x[read])[keep]``."""

    read: tuple[slice, ...]
    keep: tuple[slice, ...]
    write: tuple[slice, ...]


class TilePlan:
    """Tiles whose outputs join up to the whole image's. It is also a sequence of :class:`Tile`, made on demand.

    Attributes
    ----------
    shape, output_shape : tuple of int
        The whole input and the whole output.
    tile : tuple of int
        For each spatial axis, the core of a tile in input pixels, rounded up to the period.
    halo : tuple of int
        For each spatial axis, the overlap on each side of a core: the larger entry of the model's context, rounded
        up to the period. A tile may read less.
    counts : tuple of int
        The number of tiles along each spatial axis.
    window : tuple of int
        For each spatial axis, the most that a tile reads.
    """

    def __init__(
        self, source: Layout, target: Layout, cuts: tuple[Cut, ...], halo: tuple[int, ...], runner: Runner
    ) -> None:
        self._source, self._target, self._runner, self.cuts, self.halo = source, target, runner, cuts, halo
        self.shape, self.output_shape = source.shape, target.shape
        self.tile, self.counts = tuple(cut.tile for cut in cuts), tuple(cut.count for cut in cuts)
        self.window = tuple(max(cut.sizes()) for cut in cuts)

    def __len__(self) -> int:
        return math.prod(self.counts)

    def __getitem__(self, number: Any) -> Any:
        rest, places = range(math.prod(self.counts))[number], []
        if isinstance(rest, range):
            return [self[one] for one in rest]
        for cut in reversed(self.cuts):
            rest, place = divmod(rest, cut.count)
            places.append((cut.read(place), cut.keep(place), cut.write(place)))
        return Tile(*map(index_of, (self._source, self._target, self._target), zip(*places[::-1], strict=True)))

    def __iter__(self) -> Iterator[Tile]:
        return map(self.__getitem__, range(math.prod(self.counts)))

    def run(self, x: Any, *, out: Any = None, progress: bool | None = None) -> Any:
        """The model's output for ``x``, computed one tile at a time.

        Parameters
        ----------
        x : array
            A NumPy array, a memory map, a Zarr or HDF5 array, or a tensor, of the planned shape. For a Dask array
            the result is a lazy one with a chunk for each tile, unless ``out`` is given.
        out : array, optional
            Where to write the output, such as a memory map. It has the shape ``output_shape``, and is returned.
        progress : bool, optional
            Whether to show a progress bar. By default, long runs show one on a terminal.

        Returns
        -------
        A NumPy array, or a tensor for a tensor.
        """
        x = x if hasattr(x, "shape") else np.asarray(x)
        if tuple(x.shape) != self.shape:
            raise SymconvError(
                f"x has the shape {tuple(x.shape)}, but the plan is for {self.shape}. "
                "Give an array of that shape, or call plan_tiles for this one."
            )
        if out is not None:
            arrays.check_out(out, x, self.output_shape)
        elif arrays.is_dask(x):
            self._refuse_to_list()
            return lazy_output(x, self._runner, self.cuts, self._source, self._target)
        result = out
        with progress_bar(self, unit="tile", shown=progress) as tiles:
            for read, keep, write in tiles:
                values = self._runner(x[read])[keep]
                if out is None:
                    result = self._room_for(values, result)
                else:
                    arrays.check_cast(values, out)
                result[write] = arrays.as_tensor(values, result) if arrays.is_tensor(result) else values
        return arrays.as_tensor(result, x) if out is None and arrays.is_tensor(x) else result

    def _room_for(self, values: np.ndarray, result: np.ndarray | None) -> np.ndarray:
        if result is not None:
            # Layers turn to Python's integers in those tiles where int64 would overflow.
            return result.astype(np.result_type(result, values), copy=False)
        size = math.prod(self.output_shape)
        limits.refuse_above(limits.ARRAY_VALUES, size, "the output's size", "Give out=, or x as a Dask array.")
        return np.empty(self.output_shape, values.dtype)

    def _refuse_to_list(self) -> None:
        limits.refuse_above(limits.LISTED_TILES, math.prod(self.counts), "the number of tiles", "Use a larger tile.")

    def to_dict(self) -> dict[str, Any]:
        """The plan as plain data for JSON. Each of ``tiles`` has the fields of a :class:`Tile`, as [start, stop]."""
        self._refuse_to_list()
        names = ("shape", "output_shape", "tile", "halo", "counts", "window")
        tiles = [
            {name: [[run.start, run.stop] for run in index] for name, index in tile._asdict().items()} for tile in self
        ]
        return {**{name: list(getattr(self, name)) for name in names}, "tiles": tiles}

    def plot(self, axes: Any = None) -> Any:
        """Draw the cores of the last two spatial axes and what one tile reads, on the Matplotlib axes returned."""
        from symconv.reports.plots.tiles import plot_tiles

        return plot_tiles(self, axes)

    def _headline(self) -> str:
        count = math.prod(self.counts)
        return (
            f"{count:,} tile{'s give' if count > 1 else ' gives'} the exact output for {shape_text(self.shape)}, "
            f"which is {shape_text(self.output_shape)}."
        )

    def _rows(self) -> list[tuple[str, str]]:
        return [
            ("Tiles", shape_text(self.counts)),
            ("Core", f"{shape_text(self.tile)} pixels"),
            ("Halo", f"{shape_text(self.halo)} pixels on each side"),
            ("Largest read", f"{shape_text(self.window)} pixels"),
        ]

    def __str__(self) -> str:
        return f"{self._headline()}\n{text_table(self._rows())}"

    def __repr__(self) -> str:
        return f"TilePlan(shape={self.shape}, tile={self.tile}, halo={self.halo}, counts={self.counts})"

    def _repr_html_(self) -> str:
        return html_table(self._rows(), caption=self._headline())
