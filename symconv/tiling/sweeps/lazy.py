"""The passes of a sweep as a Dask graph: a task for each block, and one that joins the tallies of each statistic.

The budget holds for each process. It sweeps as many blocks at once as fit, and the chunks of a map that is too
large to keep in memory lie in files, for as long as the scheduler holds on to them.
"""

import copy
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from symconv import limits
from symconv.graph.evaluation import to_tensor
from symconv.graph.nodes import Node
from symconv.graph.primitives import Input
from symconv.rewrites.regions import Box, region
from symconv.tiling.arrays import Array, Index
from symconv.tiling.heap import Heap
from symconv.tiling.inputs import Inputs, index_of
from symconv.tiling.lazy import Chunked, Corner, Key, Tasks, gathered
from symconv.tiling.scratch import SpilledArray
from symconv.tiling.sweeps import maps
from symconv.tiling.sweeps.blocks import Gathering, Job, strips
from symconv.tiling.sweeps.maps import index_in_map
from symconv.tiling.sweeps.statistics import StatisticTally


class _Block(NamedTuple):
    """One task. Nodes go by their numbers, since a worker has a copy of the job with nodes of its own.

    ``given`` tells for each array that the task is given which map it is a part of, and where it lies in that.
    """

    pass_number: int
    wanted: Mapping[int, Box]
    given: Sequence[tuple[int, Corner]]


class _Worker:
    """What the tasks of one process share: the ``job``, the ``scratch`` folder, and the ``threads`` that sweep.

    Those are its own rather than the scheduler's, since malloc keeps freed memory for each thread that has used it.
    """

    def __init__(self, job: Job, scratch: Path | None) -> None:
        self.job, self.scratch = job, scratch
        self.threads = ThreadPoolExecutor(job.schedule.blocks_at_once, "symconv")

    @cached_property
    def heap(self) -> Heap:
        return Heap(self.job.schedule.request.memory)

    def __reduce__(self) -> tuple[object, ...]:
        return _Worker, (self.job, self.scratch)

    def swept(self, block: _Block, arrays: Sequence[Array]) -> dict[tuple[str, object], object]:
        """All that a block supplies: its boxes of the kept maps and of the outputs, and its tallies."""
        job, schedule = self.job, self.job.schedule
        nodes, route = schedule.network.nodes, schedule.routes[block.pass_number]
        work, wanted = route.terrain.work, {nodes[number]: box for number, box in block.wanted.items()}
        at_hand: dict[Node, list[tuple[Corner, Array]]] = defaultdict(list)
        for (number, corner), array in zip(block.given, arrays, strict=True):
            is_input = isinstance(nodes[number].op, Input)
            at_hand[nodes[number]].append((corner, to_tensor(np.asarray(array), job.source) if is_input else array))

        def fetch(node: Node, box: Box) -> np.ndarray:
            return gathered(_index(node, box), at_hand[node])

        runtime = job.fresh_runtime()
        gathering = Gathering(route, wanted, runtime)
        parts: dict[Node, list[np.ndarray]] = {x: [] for x in (*work.kept, *work.outputs.values()) if x in wanted}
        for strip in strips(route, wanted, runtime, partial(maps.read, stored=frozenset(at_hand), fetch=fetch)):
            gathering.add(strip)
            for node in strip.keys() & parts.keys():
                parts[node].append(strip[node][1])
        made = {node: np.concatenate(parts.pop(node), schedule.axis + 1) for node in list(parts)}
        results: dict[tuple[str, object], object] = {("tally", n): tally for n, tally in gathering.tallies.items()}
        for number in block.wanted:
            if (node := nodes[number]) in work.kept:
                is_spilled = node in schedule.on_disk and not made[node].dtype.hasobject
                results["map", number] = SpilledArray(made[node], self.scratch) if is_spilled else made[node]
        for name, node in work.outputs.items():
            if node in made:
                results["output", name] = job.as_output(name, wanted[node], made[node])[1]
        return results


class LazyRun:
    """The graph of one run, with the chunks of what it has stored so far."""

    def __init__(self, job: Job, inputs: Inputs, scratch: Path | None) -> None:
        count = sum(math.prod(route.counts) for route in job.schedule.routes)
        limits.refuse_above(limits.LISTED_TILES, count, "the number of blocks", "Give more memory, or larger chunks.")
        self._job, self._tasks = job, Tasks(inputs)
        self._worker = self._tasks.constant("worker", _Worker(job, scratch))
        self._numbers = {node: number for number, node in enumerate(job.schedule.network.nodes)}
        self._stored: dict[Node, Chunked] = {}
        self._outputs: dict[str, list[tuple[Index, Key]]] = defaultdict(list)

    def outputs(self) -> dict[str, Array]:
        for number in range(len(self._job.schedule.routes)):
            self._pass(number)
        return {
            name: self._tasks.array(Chunked.of(self._outputs[name]), dtype) for name, dtype in self._job.dtypes.items()
        }

    def _pass(self, number: int) -> None:
        route, tasks = self._job.schedule.routes[number], self._tasks
        work = route.terrain.work
        chunks: dict[Node, list[tuple[Index, Key]]] = defaultdict(list)
        tallies: dict[tuple[int, Box], list[Key]] = defaultdict(list)
        for wanted in route.blocks():
            block = self._block(number, wanted)
            for node in wanted.keys() & work.kept:
                chunks[node].append((_index(node, wanted[node]), self._pick(block, ("map", self._numbers[node]))))
            for name, node in work.outputs.items():
                if node in wanted:
                    index = index_of(self._job.targets[name], wanted[node])
                    self._outputs[name].append((index, self._pick(block, ("output", name))))
            for which, box in Gathering(route, wanted, self._job.runtime).boxes.items():
                tallies[which, box].append(self._pick(block, ("tally", which)))
        for (which, box), keys in tallies.items():
            results = tasks.add("statistic", _results, *keys)
            for place, node in enumerate(work.statistics[which].results):
                chunks[node].append((_index(node, box), self._pick(results, place)))
        self._stored |= {node: Chunked.of(own) for node, own in chunks.items()}

    def _block(self, number: int, wanted: Mapping[Node, Box]) -> Key:
        work, numbers = self._job.schedule.routes[number].terrain.work, self._numbers
        boxes = region(work.sources, wanted).inputs.values()
        given: dict[Key, tuple[int, Corner]] = {}
        for node, box in dict.fromkeys(one for source in boxes for one in maps.fetched(*source, self._stored)):
            if node in self._stored:
                given |= {key: (numbers[node], at) for key, at in self._stored[node].meeting(_index(node, box)).items()}
            else:
                given[self._tasks.read(box)] = numbers[node], (0, *(run.start for run in box))
        block = _Block(number, {numbers[node]: box for node, box in wanted.items()}, list(given.values()))
        return self._tasks.add("block", partial(_swept, block), self._worker, *given)

    def _pick(self, results: Key, which: object) -> Key:
        return self._tasks.add("pick", itemgetter(which), results)


def _index(node: Node, box: Box) -> Index:
    return (slice(0, node.channels), *index_in_map(box)[1:])


def _swept(block: _Block, worker: _Worker, *arrays: Array) -> dict[tuple[str, object], object]:
    with worker.heap.watched():
        return worker.threads.submit(worker.swept, block, arrays).result()


def _results(first: StatisticTally, *others: StatisticTally) -> list[np.ndarray]:
    return copy.deepcopy(first).joined(*others).results()
