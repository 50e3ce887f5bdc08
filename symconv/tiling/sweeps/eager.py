"""Runs the passes of a sweep one after the other, in this process."""

import math
import mmap
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

import numpy as np

from symconv.graph.evaluation import to_tensor
from symconv.graph.nodes import Node
from symconv.graph.primitives import Input
from symconv.progress import progress_bar
from symconv.rewrites.regions import Box
from symconv.tiling.arrays import is_chunked
from symconv.tiling.destinations import Destination, NewArray
from symconv.tiling.inputs import Inputs
from symconv.tiling.scratch import FileArray, Scratch
from symconv.tiling.sweeps import maps
from symconv.tiling.sweeps.bands import ReadAhead, WriteBehind
from symconv.tiling.sweeps.blocks import Gathering, Job, strips
from symconv.tiling.sweeps.maps import index_in_map
from symconv.tiling.sweeps.routes import Route
from symconv.tiling.sweeps.statistics import StatisticTally

_SMALL_BYTES = 2**20


class EagerRun:
    """One run, with the maps and statistics that it has stored so far."""

    def __init__(self, job: Job, inputs: Inputs, outputs: Mapping[str, Destination], scratch: Scratch) -> None:
        self._job, self._inputs, self._outputs, self._scratch = job, inputs, outputs, scratch
        self._stored: dict[Node, np.ndarray | FileArray] = {}
        band, axis = job.schedule.band, job.schedule.axis
        channels = math.prod(job.source.resized((1,) * len(job.source.axes)))
        pixels = band // channels if any(map(is_chunked, inputs.arrays.values())) else 0
        self._reader = ReadAhead(self._read_input, axis, job.source.shape[job.source.spatial[axis]], pixels)
        self._writers = {
            name: WriteBehind(partial(self._write_output, name), axis, band // len(outputs) if output.is_chunked else 0)
            for name, output in outputs.items()
        }

    def run(self, *, progress: bool | None) -> None:
        schedule = self._job.schedule
        with progress_bar(total=sum(route.steps for route in schedule.routes), unit="strip", shown=progress) as bar:
            for number, route in enumerate(schedule.routes):
                self._pass(route, lambda: bar.update(bar.n < bar.total))
                for node in [node for node in self._stored if schedule.lives[node].stop == number + 1]:
                    self._forget(node)

    def _pass(self, route: Route, count_a_strip: Callable[[], object]) -> None:
        work, runtime = route.terrain.work, self._job.fresh_runtime()
        read = partial(maps.read, stored=frozenset(self._stored), fetch=self._fetch)
        tallies: dict[tuple[int, Box], StatisticTally] = {}
        for wanted in route.blocks():
            gathering = Gathering(route, wanted, runtime)
            for strip in strips(route, wanted, runtime, read):
                gathering.add(strip)
                for node in strip.keys() & work.kept:
                    self._store(node, *strip[node])
                for name, node in work.outputs.items():
                    if node in strip:
                        self._writers[name].write(*strip[node])
                count_a_strip()
            for writer in self._writers.values():
                writer.flush()
            for number, tally in gathering.tallies.items():
                key = number, gathering.boxes[number]
                tallies[key] = tallies[key].joined(tally) if key in tallies else tally
        for (number, box), tally in tallies.items():
            for node, values in zip(work.statistics[number].results, tally.results(), strict=True):
                self._store(node, box, values)

    def _read_input(self, box: Box) -> np.ndarray:
        return to_tensor(self._inputs.read(box), self._job.source)

    def _write_output(self, name: str, box: Box, values: np.ndarray) -> None:
        index, array = self._job.as_output(name, box, values)
        if isinstance(output := self._outputs[name], NewArray):
            self._job.runtime.copy(array, output.part(index, array.dtype))
        else:
            output.write(index, array)

    def _fetch(self, node: Node, box: Box) -> np.ndarray:
        return self._reader.read(box) if isinstance(node.op, Input) else self._stored[node][index_in_map(box)]

    def _store(self, node: Node, box: Box, values: np.ndarray) -> None:
        schedule, shape = self._job.schedule, (node.channels, *node.sides)
        if node not in self._stored:
            # A strip is one run of bytes, with its channels where the runtime has them.
            slowest = schedule.axis + 1
            others = [axis for axis in range(1, len(shape)) if axis != slowest]
            order = [slowest, *others, 0] if values.strides[0] == values.itemsize else [slowest, 0, *others]
            if node in schedule.on_disk and not values.dtype.hasobject:
                self._stored[node] = self._scratch.array(shape, values.dtype, order)
            else:
                self._stored[node] = _in_own_pages([shape[axis] for axis in order], values.dtype).transpose(
                    np.argsort(order)
                )
        elif not np.can_cast(values.dtype, self._stored[node].dtype):
            # Layers turn to Python's integers in those strips where int64 would overflow.
            self._stored[node] = self._stored[node][()].astype(values.dtype)
        if isinstance(array := self._stored[node], FileArray):
            array[index_in_map(box)] = values
        else:
            self._job.runtime.copy(values, array[index_in_map(box)])

    def _forget(self, node: Node) -> None:
        if isinstance(array := self._stored.pop(node), FileArray):
            array.path.unlink()


def _in_own_pages(shape: list[int], dtype: np.dtype) -> np.ndarray:
    """An empty array whose memory goes back to the system with it. What malloc frees may stay with the process."""
    if dtype.hasobject or (size := math.prod(shape) * dtype.itemsize) < _SMALL_BYTES:
        return np.empty(shape, dtype)
    pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    with suppress(AttributeError, OSError):  # as NumPy asks for its own large arrays, where the system has them
        pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, dtype).reshape(shape)
