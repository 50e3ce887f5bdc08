"""Builds the Dask graph of a run."""

import itertools
import uuid
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from operator import getitem
from typing import Any, NamedTuple, NewType

import numpy as np

from symconv.errors import import_extra
from symconv.tiling import arrays
from symconv.tiling.arrays import Array, Index
from symconv.tiling.inputs import Inputs

Key = NewType("Key", tuple[str, int])
#: Where a chunk starts along each axis.
Corner = tuple[int, ...]


class Chunked(NamedTuple):
    """An array whose chunks are tasks. ``edges`` holds for each axis where the chunks start, and then its size."""

    edges: tuple[tuple[int, ...], ...]
    keys: Mapping[tuple[int, ...], Key]

    @classmethod
    def of(cls, chunks: Sequence[tuple[Index, Key]]) -> "Chunked":
        """From the place and the task of each chunk. They form a grid."""
        places = zip(*(index for index, _ in chunks), strict=True)
        edges = tuple(tuple(sorted({0, *(run.stop for run in runs)})) for runs in places)
        return cls(edges, {tuple(map(bisect_left, edges, (run.start for run in at))): key for at, key in chunks})

    def meeting(self, index: Index) -> dict[Key, Corner]:
        """The chunks that hold a part of ``index``."""
        numbers = (
            range(bisect_right(edges, run.start) - 1, bisect_left(edges, run.stop))
            for edges, run in zip(self.edges, index, strict=True)
        )
        return {self.keys[place]: tuple(map(getitem, self.edges, place)) for place in itertools.product(*numbers)}


class Tasks:
    """A Dask graph under construction, which starts with the tasks of the inputs."""

    def __init__(self, inputs: Inputs) -> None:
        self._dask, self._da = import_extra("dask", "dask"), import_extra("dask.array", "dask")
        self._token, self._form = uuid.uuid4().hex, inputs.form
        self._graph: dict[Key, object] = {}
        self._inputs = {name: self._adopted(array) for name, array in inputs.arrays.items()}

    def _adopted(self, x: Any) -> Chunked:
        if not arrays.is_dask(x):
            x = self._da.from_array(arrays.read(x, ()) if arrays.is_tensor(x) else x, name=False)
        self._graph.update(x.__dask_graph__())
        edges = tuple((0, *itertools.accumulate(sizes)) for sizes in x.chunks)
        return Chunked(edges, {key[1:]: key for key in self._dask.core.flatten(x.__dask_keys__())})

    def add(self, kind: str, function: Callable[..., object], *arguments: Key) -> Key:
        """A task that calls ``function`` on the results of others."""
        return self.constant(kind, (function, *arguments))

    def constant(self, kind: str, value: object) -> Key:
        """As a task of its own, a value is sent to each worker once."""
        key = Key((f"symconv-{kind}-{self._token}", len(self._graph)))
        self._graph[key] = value
        return key

    def read(self, box: Sequence[range]) -> Key:
        """That box of the array that the model takes."""
        parts = [self._part(self._inputs[name], index) for name, index in self._form.indices(box).items()]
        return parts[0] if self._form.packing is None else self.add("pack", self._form.packed, *parts)

    def _part(self, array: Chunked, index: Index) -> Key:
        chunks = array.meeting(index)
        return self.add("read", partial(_read, index, list(chunks.values())), *chunks)

    def array(self, chunks: Chunked, dtype: np.dtype) -> Array:
        """A Dask array, made by the collection protocol, which holds with and without ``array.query-planning``."""
        sizes = tuple(tuple(np.diff(edges).tolist()) for edges in chunks.edges)
        name = f"symconv-output-{uuid.uuid4().hex}"
        template = self._da.empty(tuple(map(sum, sizes)), chunks=sizes, dtype=dtype)
        template = template.map_blocks(np.asarray, name=name, meta=np.empty((0,) * len(sizes), dtype))
        keys = self._dask.core.flatten(template.__dask_keys__())
        own = {key: (partial(np.asarray, dtype=dtype), chunks.keys[key[1:]]) for key in keys}
        rebuild, arguments = template.__dask_postpersist__()
        array: Array = rebuild({**self._graph, **own}, *arguments)
        return array


def _read(index: Index, corners: Sequence[Corner], *chunks: Array) -> np.ndarray:
    return gathered(index, zip(corners, chunks, strict=True))


def gathered(index: Index, chunks: Iterable[tuple[Corner, Array]]) -> np.ndarray:
    """``index`` of an array, out of ``chunks`` that cover it."""
    pieces = []
    for corner, chunk in chunks:
        along = zip(index, corner, chunk.shape, strict=True)
        shared = [range(max(run.start, at), min(run.stop, at + size)) for run, at, size in along]
        if all(shared):
            pieces.append((shared, np.asarray(chunk[_counted_from(corner, shared)])))
    dtype = np.result_type(*{piece.dtype for _, piece in pieces})
    result = np.empty_like(pieces[0][1], dtype, shape=[run.stop - run.start for run in index])
    for shared, piece in pieces:
        result[_counted_from([run.start for run in index], shared)] = piece
    return result


def _counted_from(corner: Sequence[int], box: Sequence[range]) -> Index:
    return tuple(slice(run.start - at, run.stop - at) for run, at in zip(box, corner, strict=True))
