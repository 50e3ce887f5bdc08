"""A model's sweep: what it will cost, and the two ways to run it."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from symconv.frontends.model import Model, Outputs, Shape
from symconv.graph.nodes import Graph, Origin
from symconv.tiling.arrays import Array
from symconv.tiling.destinations import Destination, NewArray
from symconv.tiling.graphs import input_layout, nodes_of
from symconv.tiling.inputs import InputForm, Inputs
from symconv.tiling.scratch import Scratch
from symconv.tiling.sweeps import costs
from symconv.tiling.sweeps.blocks import Job
from symconv.tiling.sweeps.budget import Request, Schedule, schedule
from symconv.tiling.sweeps.eager import EagerRun
from symconv.tiling.sweeps.lazy import LazyRun
from symconv.tiling.sweeps.passes import count_passes
from symconv.tiling.sweeps.trial import output_dtypes, small_graphs

_TRIAL_BYTES = 2**22  # at least, or a tiny budget would make the trial slow


class Sweep:
    """The passes that give the outputs of ``model``, whose ``graphs`` these are, as ``request`` asks."""

    def __init__(self, model: Model, graphs: Mapping[str, Graph], request: Request) -> None:
        self._graphs, self.model, self.request = graphs, model, request
        self.schedule = schedule(graphs, request)

    @property
    def axis(self) -> int:
        """The axis of the input along which it streams."""
        return input_layout(self._graphs).spatial[self.schedule.axis]

    @property
    def sample_sides(self) -> Shape:
        """Small ones, since a model may make constants as large as its input, as SwinIR does its masks."""
        return nodes_of(next(small_graphs(self.model, self._graphs), self._graphs))[0].sides

    @property
    def passes(self) -> int:
        return count_passes(route.terrain.work for route in self.schedule.routes)

    @property
    def scratch(self) -> int:
        return self.schedule.bytes_on_disk

    @property
    def overhead(self) -> float:
        whole = costs.of_a_call(nodes_of(self._graphs))
        return max(1.0, self.schedule.arithmetic / whole) if whole else 1.0

    @property
    def gathering_layers(self) -> list[Origin]:
        return self.schedule.network.gathering_layers

    def run(
        self, inputs: Inputs, outputs: Mapping[str, Destination], scratch: Scratch, *, progress: bool | None
    ) -> None:
        EagerRun(self._job(self._graphs, self.schedule, self._dtypes), inputs, outputs, scratch).run(progress=progress)

    def lazily(self, inputs: Inputs, scratch: Scratch) -> dict[str, Array]:
        """Dask arrays with one chunk for each block."""
        blocks = schedule(self._graphs, self.request._replace(chunks=inputs.chunks))
        scratch.require(blocks.bytes_on_disk, "the maps between passes")
        return LazyRun(self._job(self._graphs, blocks, self._dtypes), inputs, scratch.given).outputs()

    def _job(self, graphs: Mapping[str, Graph], schedule: Schedule, dtypes: Mapping[str, np.dtype]) -> Job:
        targets = {name: graph.output_layout for name, graph in graphs.items()}
        return Job(schedule, self.request.appetite.runtime(self.model), input_layout(graphs), targets, dtypes)

    @cached_property
    def _dtypes(self) -> Mapping[str, np.dtype]:
        return output_dtypes(self.model, self._graphs, self._small)

    def _small(self, graphs: Mapping[str, Graph], pixels: np.ndarray) -> Outputs:
        """A sweep of a small input, with outputs in the runtime's own dtype."""
        request = self.request._replace(
            memory=max(self.request.memory, _TRIAL_BYTES), longest=next(iter(graphs.values())).input.sides
        )
        job = self._job(graphs, schedule(graphs, request), {})
        outputs = {name: NewArray(layout.shape) for name, layout in job.targets.items()}
        with Scratch(None) as scratch:
            EagerRun(job, Inputs(pixels, InputForm(job.source, None)), outputs, scratch).run(progress=False)
        return {name: output.finish() for name, output in outputs.items()}
