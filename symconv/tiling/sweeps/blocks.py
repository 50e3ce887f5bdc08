"""Sweeps one block of a pass, strip by strip."""

import copy
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from symconv.errors import SymconvError
from symconv.graph.evaluation import from_tensor
from symconv.graph.nodes import Layout, Node
from symconv.rewrites.ranges import reachable
from symconv.rewrites.regions import Box, region
from symconv.runtimes import Compiled, Runtime
from symconv.runtimes.stepping import Stepper
from symconv.tiling.arrays import Index
from symconv.tiling.cuts import moved
from symconv.tiling.inputs import index_of
from symconv.tiling.sweeps.budget import Schedule
from symconv.tiling.sweeps.maps import index_in_map
from symconv.tiling.sweeps.pace import demand
from symconv.tiling.sweeps.routes import Route
from symconv.tiling.sweeps.statistics import Statistic, StatisticTally

#: What one step supplies: for some targets, a box and its values.
Strip = Mapping[Node, tuple[Box, np.ndarray]]


class Job(NamedTuple):
    """All that a block needs: the schedule, a runtime, and how the input and each output lie in the user's arrays."""

    schedule: Schedule
    runtime: Runtime
    source: Layout
    targets: Mapping[str, Layout]
    dtypes: Mapping[str, np.dtype]

    def fresh_runtime(self) -> Runtime:
        """One that has converted no weights yet, so that it holds just those of one pass."""
        return copy.copy(self.runtime)

    def as_output(self, name: str, box: Box, values: np.ndarray) -> tuple[Index, np.ndarray]:
        """Where that box of an output goes in the user's array, and its values as they lie there."""
        layout, dtype = self.targets[name], self.dtypes.get(name, values.dtype)
        array = from_tensor(values, layout._replace(shape=layout.resized(values.shape[1:])))
        if dtype.kind in "iu" and array.dtype.kind == "f" and np.abs(array).max() > 2 / np.finfo(array.dtype).eps:
            raise SymconvError(
                f"the model returns whole numbers that {array.dtype}, in which a sweep computes, cannot hold. "
                "Give tile= to run the model itself, or sweep the part before it makes them."
            )
        return index_of(layout, box), array if array.dtype.hasobject else array.astype(dtype, copy=False)


def strips(
    route: Route, wanted: Mapping[Node, Box], runtime: Runtime, read: Callable[[Node, Box], np.ndarray]
) -> Iterator[Strip]:
    """The ``wanted`` boxes, in pieces. ``read`` gives a box of one of the pass's sources."""
    work, axis = route.terrain.work, route.terrain.axis
    cut = region(work.sources, wanted)
    program = cut.program
    stepper = Stepper(runtime, program, axis)

    def within(box: Box, rows: range) -> Box:
        return (*box[:axis], moved(rows, box[axis].start), *box[axis + 1 :])

    def read_rows(node: Node, rows: range) -> np.ndarray:
        source, box = cut.inputs[node]
        return read(source, within(box, rows))

    rates = route.terrain.rates[axis]
    gridded = [node for node in wanted if rates[node]]

    def caps(pixel: int) -> dict[Node, int]:
        """How far each node is to be when the sweep is at that pixel of the input."""
        ends: dict[Node, int] = {}
        for node in gridded:
            end = math.floor(pixel * rates[node]) - wanted[node][axis].start
            ends[cut.outputs[node]] = max(end, ends.get(cut.outputs[node], end))
        return demand(program.nodes, ends, cut.inputs, axis)

    def stops() -> range:
        """The pixels at which all steps but the last end."""
        first = min((math.floor(wanted[node][axis].start / rates[node]) for node in gridded), default=0)
        while any(end > 0 for end in caps(first).values()):
            first -= route.strip
        last = max((math.ceil(wanted[node][axis].stop / rates[node]) for node in gridded), default=0)
        return range(first + route.strip, last, route.strip)

    until: dict[Node, int] = {}
    for limits in itertools.chain(map(caps, () if route.is_one_step else stops()), [{}]):
        before, until = until, {}
        for node in program.nodes:
            most = node.sides[axis] if node in cut.inputs else reachable(node, axis, until)
            until[node] = max(before.get(node, 0), min(most, limits.get(node, most)))
        if until != before:
            made = stepper.advance(until, read_rows)
            pieces = ((node, *made[new]) for node, new in cut.outputs.items() if new in made)
            yield {node: (within(wanted[node], rows), values) for node, rows, values in pieces if rows}


class Gathering:
    """The statistics of one block, whose operands' boxes are ``wanted``."""

    def __init__(self, route: Route, wanted: Mapping[Node, Box], runtime: Runtime) -> None:
        self._runtime = runtime
        statistics = route.terrain.work.statistics
        #: The box of the results that the block bears on, and the tally for it, by the statistic's number in its pass.
        self.boxes = {
            n: one.result_box(wanted[one.operand]) for n, one in enumerate(statistics) if one.operand in wanted
        }
        self.tallies: dict[int, StatisticTally] = {}
        self._statistics = {number: statistics[number] for number in self.boxes}
        self._compiled: dict[tuple[int, tuple[int, ...]], Compiled] = {}

    def add(self, strip: Strip) -> None:
        for number, statistic in self._statistics.items():
            if statistic.operand in strip:
                box, values = strip[statistic.operand]
                results, own = self._reduced(number, statistic, values), self.boxes[number]
                if number not in self.tallies:
                    self.tallies[number] = StatisticTally(statistic.reduce.op, (len(values), *map(len, own)), results)
                count = math.prod(len(box[axis]) for axis in statistic.reduce.axes)
                self.tallies[number].add(index_in_map(statistic.result_box(box), own), count, results)

    def _reduced(self, number: int, statistic: Statistic, values: np.ndarray) -> list[np.ndarray]:
        if (key := (number, values.shape)) not in self._compiled:
            self._compiled[key] = self._runtime.compile(statistic.of_a_strip(values.shape[1:]))
        return [self._runtime.to_numpy(result) for result in self._compiled[key]([self._runtime.from_numpy(values)])]
