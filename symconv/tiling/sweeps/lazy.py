"""The passes of a sweep as a Dask graph: a task for each block, and one that joins the tallies of each statistic."""

import copy
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from symconv import limits
from symconv.graph.evaluation import to_tensor
from symconv.graph.nodes import Node
from symconv.graph.primitives import Input
from symconv.rewrites.regions import Box, region
from symconv.tiling.arrays import Array, Index
from symconv.tiling.inputs import Inputs, index_of
from symconv.tiling.lazy import Chunked, Key, Tasks
from symconv.tiling.sweeps import maps
from symconv.tiling.sweeps.bands import covers
from symconv.tiling.sweeps.blocks import Gathering, Job, strips
from symconv.tiling.sweeps.maps import index_in_map
from symconv.tiling.sweeps.statistics import StatisticTally


class _Block(NamedTuple):
    """One task. Nodes go by their numbers, since a worker has a copy of the job with nodes of its own."""

    pass_number: int
    wanted: Mapping[int, Box]
    fetched: Sequence[tuple[int, Box]]


class LazyRun:
    """The graph of one run, with the chunks of what it has stored so far."""

    def __init__(self, job: Job, inputs: Inputs) -> None:
        count = sum(math.prod(route.counts) for route in job.schedule.routes)
        limits.refuse_above(limits.LISTED_TILES, count, "the number of blocks", "Give more memory, or larger chunks.")
        self._job, self._tasks = job, Tasks(inputs)
        self._job_key = self._tasks.constant("job", job)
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
        work = self._job.schedule.routes[number].terrain.work
        boxes = region(work.sources, wanted).inputs.values()
        fetched = list(dict.fromkeys(one for node, box in boxes for one in maps.fetched(node, box, self._stored)))
        pieces = [
            self._tasks.part(self._stored[node], _index(node, box)) if node in self._stored else self._tasks.read(box)
            for node, box in fetched
        ]
        numbers = self._numbers
        block = _Block(
            number, {numbers[x]: box for x, box in wanted.items()}, [(numbers[x], box) for x, box in fetched]
        )
        return self._tasks.add("block", partial(_swept, block), self._job_key, *pieces)

    def _pick(self, results: Key, which: object) -> Key:
        return self._tasks.add("pick", itemgetter(which), results)


def _index(node: Node, box: Box) -> Index:
    return (slice(0, node.channels), *index_in_map(box)[1:])


def _swept(block: _Block, job: Job, *pieces: np.ndarray) -> dict[tuple[str, object], object]:
    """All that a block supplies: its boxes of the kept maps and of the outputs, and its tallies."""
    nodes, route = job.schedule.network.nodes, job.schedule.routes[block.pass_number]
    work, wanted = route.terrain.work, {nodes[number]: box for number, box in block.wanted.items()}
    at_hand: dict[Node, list[tuple[Box, np.ndarray]]] = defaultdict(list)
    for (number, box), piece in zip(block.fetched, pieces, strict=True):
        is_input = isinstance(nodes[number].op, Input)
        at_hand[nodes[number]].append((box, to_tensor(piece, job.source) if is_input else piece))

    def fetch(node: Node, box: Box) -> np.ndarray:
        return next(piece[index_in_map(box, held)] for held, piece in at_hand[node] if covers(held, box))

    runtime = job.fresh_runtime()
    gathering = Gathering(route, wanted, runtime)
    parts: dict[Node, list[np.ndarray]] = {node: [] for node in (*work.kept, *work.outputs.values()) if node in wanted}
    for strip in strips(route, wanted, runtime, partial(maps.read, stored=frozenset(at_hand), fetch=fetch)):
        gathering.add(strip)
        for node in strip.keys() & parts.keys():
            parts[node].append(strip[node][1])
    made = {node: np.concatenate(own, route.terrain.axis + 1) for node, own in parts.items()}
    return {
        **{("map", number): made[nodes[number]] for number in block.wanted if nodes[number] in work.kept},
        **{
            ("output", name): job.as_output(name, wanted[x], made[x])[1]
            for name, x in work.outputs.items()
            if x in made
        },
        **{("tally", which): tally for which, tally in gathering.tallies.items()},
    }


def _results(first: StatisticTally, *others: StatisticTally) -> list[np.ndarray]:
    return copy.deepcopy(first).joined(*others).results()
