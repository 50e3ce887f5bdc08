"""A job that fits its budget whole goes through the user's own model, once."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from symconv.errors import SymconvError
from symconv.frontends.model import Model
from symconv.graph.nodes import Graph, Origin
from symconv.tiling.arrays import Array
from symconv.tiling.destinations import Destination
from symconv.tiling.graphs import input_layout, nodes_of
from symconv.tiling.inputs import Inputs
from symconv.tiling.scratch import Scratch
from symconv.tiling.sweeps import costs
from symconv.tiling.sweeps.appetite import Appetite
from symconv.tiling.sweeps.budget import Request
from symconv.tiling.sweeps.passes import Network, count_passes
from symconv.tiling.sweeps.sweep import Sweep

_COPIES = 3  # a model's own code holds on to maps that its graph would let go, and libraries convert their operands


@dataclass(frozen=True)
class OneCall:
    """One call of ``model``, whose ``graphs`` these are. A Dask array is still swept, as ``request`` asks."""

    model: Model
    graphs: Mapping[str, Graph]
    request: Request

    scratch = 0
    overhead = 1.0

    @property
    def sample_sides(self) -> tuple[int, ...]:
        return nodes_of(self.graphs)[0].sides

    @cached_property
    def _network(self) -> Network:
        return Network.of(self.graphs, frozenset(range(len(self.request.longest))), 0)

    @property
    def passes(self) -> int:
        """A call too goes over its maps again behind each layer that reads all of one."""
        return count_passes(self._network.passes(self._network.worth_keeping()))

    @property
    def gathering_layers(self) -> list[Origin]:
        return self._network.gathering_layers

    def run(
        self, inputs: Inputs, outputs: Mapping[str, Destination], scratch: Scratch, *, progress: bool | None
    ) -> None:
        layout = input_layout(self.graphs)
        results = self.model.infer(inputs.read([range(layout.shape[axis]) for axis in layout.spatial]))
        shapes = {name: graph.output_layout.shape for name, graph in self.graphs.items()}
        if {name: y.shape for name, y in results.items()} != shapes:
            raise SymconvError("the model's output has another shape than when it was planned. Call plan_tiles again.")
        for name, y in results.items():
            outputs[name].write(tuple(slice(0, size) for size in y.shape), y)

    def lazily(self, inputs: Inputs, scratch: Scratch) -> dict[str, Array]:
        return Sweep(self.model, self.graphs, self.request).lazily(inputs, scratch)


def bytes_of_a_call(graphs: Mapping[str, Graph], appetite: Appetite) -> int:
    """About the most that the model's own code holds at once."""
    nodes = nodes_of(graphs)
    positions = {node: math.prod(node.sides) for node in nodes}
    if not appetite.writes_zeros:
        positions = {node: count // costs.spread_by(node) for node, count in positions.items()}
    outputs = [graph.output for graph in graphs.values()]
    unfolding = nodes if appetite.unfolds or len(nodes[0].sides) == 3 else ()  # as PyTorch does for small volumes
    unfolded = max((costs.unfolded(node) * positions[node] for node in unfolding), default=0)
    return appetite.itemsize * (_COPIES * costs.most_alive(nodes, positions, outputs) + unfolded)
