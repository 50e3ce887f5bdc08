"""A model's sweep: what it will cost, and the two ways to run it."""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from symconv.frontends.model import Model, Outputs
from symconv.graph.nodes import Graph, Origin
from symconv.tiling.arrays import Array
from symconv.tiling.destinations import Destination, NewArray
from symconv.tiling.inputs import InputForm, Inputs
from symconv.tiling.scratch import Scratch
from symconv.tiling.sweeps import costs
from symconv.tiling.sweeps.blocks import Job
from symconv.tiling.sweeps.budget import Request, Schedule, schedule
from symconv.tiling.sweeps.eager import EagerRun
from symconv.tiling.sweeps.lazy import LazyRun
from symconv.tiling.sweeps.passes import Role
from symconv.tiling.sweeps.trial import output_dtypes

_TRIAL_BYTES = 2**22  # at least, or a tiny budget would make the trial slow


class Sweep:
    """The passes that give the outputs of ``model``, whose ``graphs`` these are, as ``request`` asks."""

    def __init__(self, model: Model, graphs: Mapping[str, Graph], request: Request) -> None:
        self._graphs, self.model, self.request = graphs, model, request
        self.schedule = schedule(graphs, request)

    @property
    def axis(self) -> int:
        """The axis of the input along which it streams."""
        return next(iter(self._graphs.values())).input_layout.spatial[self.schedule.axis]

    @property
    def passes(self) -> int:
        """Not counting those that only work on what was pooled, as a classifier's head does."""
        terrains = (route.terrain for route in self.schedule.routes)
        return max(1, sum(any(source.sides[one.axis] > 1 for source in one.work.sources) for one in terrains))

    @property
    def scratch(self) -> int:
        return self.schedule.values_on_disk * self.request.appetite.itemsize

    @property
    def overhead(self) -> float:
        nodes = {node for graph in self._graphs.values() for node in graph.nodes}
        whole = sum(costs.arithmetic(node) * math.prod(node.sides) for node in nodes)
        return max(1.0, self.schedule.arithmetic / whole) if whole else 1.0

    @property
    def gathering_layers(self) -> list[Origin]:
        """Those whose statistics are gathered over the whole image."""
        roles = self.schedule.network.roles
        return list(dict.fromkeys(node.origin for node, role in roles.items() if role is Role.GATHERED))

    def run(
        self, inputs: Inputs, outputs: Mapping[str, Destination], scratch: Scratch, *, progress: bool | None
    ) -> None:
        EagerRun(self._job(self._graphs, self.schedule, self._dtypes), inputs, outputs, scratch).run(progress=progress)

    def lazily(self, inputs: Inputs) -> dict[str, Array]:
        """Dask arrays with one chunk for each block. The budget holds for each task."""
        blocks = schedule(self._graphs, self.request._replace(chunks=inputs.chunks))
        return LazyRun(self._job(self._graphs, blocks, self._dtypes), inputs).outputs()

    def _job(self, graphs: Mapping[str, Graph], schedule: Schedule, dtypes: Mapping[str, np.dtype]) -> Job:
        source = next(iter(graphs.values())).input_layout
        targets = {name: graph.output_layout for name, graph in graphs.items()}
        return Job(schedule, self.request.appetite.runtime(self.model), source, targets, dtypes)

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
