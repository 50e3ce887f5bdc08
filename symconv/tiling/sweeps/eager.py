"""Runs the passes of a sweep one after the other, in this process."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from symconv.graph.evaluation import to_tensor
from symconv.graph.nodes import Node
from symconv.graph.primitives import Input
from symconv.progress import progress_bar
from symconv.rewrites.regions import Box
from symconv.tiling.destinations import Destination
from symconv.tiling.inputs import Inputs
from symconv.tiling.scratch import FileArray, Scratch
from symconv.tiling.sweeps import maps
from symconv.tiling.sweeps.blocks import Gathering, Job, strips
from symconv.tiling.sweeps.maps import index_in_map
from symconv.tiling.sweeps.routes import Route
from symconv.tiling.sweeps.statistics import Tally


class EagerRun:
    """One run, with the maps and statistics that it has stored so far."""

    def __init__(self, job: Job, inputs: Inputs, outputs: Mapping[str, Destination], scratch: Scratch) -> None:
        self._job, self._inputs, self._outputs, self._scratch = job, inputs, outputs, scratch
        self._stored: dict[Node, np.ndarray | FileArray] = {}

    def run(self, *, progress: bool | None) -> None:
        schedule = self._job.schedule
        with progress_bar(total=sum(route.steps for route in schedule.routes), unit="strip", shown=progress) as bar:
            for number, route in enumerate(schedule.routes):
                self._pass(route, lambda: bar.update(bar.n < bar.total))
                for node in [node for node in self._stored if schedule.lives[node].stop == number + 1]:
                    self._forget(node)

    def _pass(self, route: Route, count_a_strip: Callable[[], object]) -> None:
        work, runtime = route.terrain.work, self._job.runtime
        read = partial(maps.read, stored=frozenset(self._stored), fetch=self._fetch)
        tallies: dict[tuple[int, Box], Tally] = {}
        for wanted in route.blocks():
            gathering = Gathering(route, wanted, runtime)
            for strip in strips(route, wanted, runtime, read):
                gathering.add(strip)
                for node in strip.keys() & work.kept:
                    self._store(node, *strip[node])
                for name, node in work.outputs.items():
                    if node in strip:
                        self._outputs[name].write(*self._job.as_output(name, *strip[node]))
                count_a_strip()
            for number, tally in gathering.tallies.items():
                key = number, gathering.boxes[number]
                tallies[key] = tallies[key].joined(tally) if key in tallies else tally
        for (number, box), tally in tallies.items():
            for node, values in zip(work.statistics[number].results, tally.results(), strict=True):
                self._store(node, box, values)

    def _fetch(self, node: Node, box: Box) -> np.ndarray:
        if isinstance(node.op, Input):
            return to_tensor(self._inputs.read(box), self._job.source)
        return self._stored[node][index_in_map(box)]

    def _store(self, node: Node, box: Box, values: np.ndarray) -> None:
        schedule, shape = self._job.schedule, (node.channels, *node.sides)
        if node not in self._stored:
            if node in schedule.on_disk and not values.dtype.hasobject:
                self._stored[node] = self._scratch.array(shape, values.dtype, schedule.routes[0].terrain.axis + 1)
            else:
                self._stored[node] = np.empty_like(values, shape=shape)
        elif not np.can_cast(values.dtype, self._stored[node].dtype):
            # Layers turn to Python's integers in those strips where int64 would overflow.
            self._stored[node] = self._stored[node][()].astype(values.dtype)
        self._stored[node][index_in_map(box)] = values

    def _forget(self, node: Node) -> None:
        if isinstance(array := self._stored.pop(node), FileArray):
            array.path.unlink()
