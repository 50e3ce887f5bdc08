"""A plan's output as a Dask array, with one chunk for each tile."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from symconv.errors import import_extra
from symconv.graph.nodes import Layout
from symconv.tiling.cuts import Cut, index_of
from symconv.tiling.runner import Runner


def lazy_output(x: Any, runner: Runner, cuts: Sequence[Cut], source: Layout, target: Layout) -> Any:
    """``source`` and ``target`` are the layouts of ``x`` and of the output."""
    dask, da = import_extra("dask", "dask"), import_extra("dask.array", "dask")
    # Laid side by side, the tiles' reads become the chunks of one array.
    for axis, cut in zip(source.spatial, cuts, strict=True):
        strips = (x[(slice(None),) * axis + (cut.read(number),)] for number in range(cut.count))
        x = da.concatenate([strip.rechunk({axis: -1}) for strip in strips], axis)
    x = x.rechunk({axis: -1 for axis in range(x.ndim) if axis not in source.spatial})

    def labels(layout: Layout, other: str) -> list[str]:
        places = range(len(layout.shape))
        return [f"cut{layout.axes.index(axis)}" if axis in layout.spatial else f"{other}{axis}" for axis in places]

    inner, outer = labels(source, "in"), labels(target, "out")
    numbers = [part for k, cut in enumerate(cuts) for part in (da.arange(cut.count, chunks=1), [f"cut{k}"])]
    writes = {f"cut{k}": [cut.write(number) for number in range(cut.count)] for k, cut in enumerate(cuts)}
    # A trace does not tell the dtype, so a black tile does.
    dtype = runner(np.zeros(source.resized(tuple(min(cut.sizes()) for cut in cuts)), x.dtype)).dtype
    return da.blockwise(
        partial(_tile, tuple(cuts), target, dtype),
        outer,
        # As one task of its own, the model is sent to each worker once.
        *(dask.delayed(runner, traverse=False), None),
        *(x, inner),
        *numbers,
        new_axes={label: size for label, size in zip(outer, target.shape, strict=True) if label not in writes},
        adjust_chunks={label: tuple(run.stop - run.start for run in runs) for label, runs in writes.items()},
        align_arrays=False,
        concatenate=True,
        meta=np.empty((0,) * len(outer), dtype),
        token="symconv-tile",
    )


def _tile(
    cuts: Sequence[Cut], target: Layout, dtype: np.dtype, runner: Runner, pixels: np.ndarray, *numbers: np.ndarray
) -> np.ndarray:
    keep = index_of(target, [cut.keep(number.item()) for cut, number in zip(cuts, numbers, strict=True)])
    return runner(pixels)[keep].astype(dtype)
