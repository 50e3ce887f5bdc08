"""What a user asks of a verb, with its arguments checked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, assert_never

from symconv.claims.motions import Cut, Motion, OtherModel, Rotation
from symconv.claims.properties import Property, as_property
from symconv.claims.relations import Relation
from symconv.errors import SymconvError
from symconv.frontends.model import Model, Shape
from symconv.frontends.recognition import open_model
from symconv.frontends.usage import Usage
from symconv.graph.background import check_pools_converge
from symconv.graph.nodes import Graph
from symconv.graph.primitives import Reduce, Window
from symconv.graph.reach import output_reach
from symconv.proofs.checker.goals import channel_map
from symconv.proofs.counterparts import matched_outputs, open_both

UsersShape = Shape | Mapping[str, Shape] | None


class Question(NamedTuple):
    """Whether ``model`` has the property ``claim`` at ``shape``, where several inputs are packed into one."""

    model: Model
    claim: Property
    shape: Shape | None

    @classmethod
    def of(cls, source: object, claim: object, shape: object, usage: Usage = Usage()) -> Question:  # noqa: B008
        asked = as_property(claim)
        usage = replace(usage, moved_axes=asked.moved_axes, implied_ndim=asked.implied_ndim)
        if asked.other is not None:
            model, other, sizes = open_both(source, asked.other, shape, usage)
            return cls(model, asked.but(counterpart=other), sizes)
        model, sizes = open_model(source, shape, usage, symbolic=False)
        if asked.latency is not None and sizes is not None:
            asked.relations(len(sizes))  # raises if the input lacks the axis of time
        return cls(model, asked, sizes)

    @property
    def other(self) -> Model | None:
        """The model of the plain run, if that is another one."""
        return self.claim.counterpart if isinstance(self.claim.counterpart, Model) else None

    @property
    def models(self) -> tuple[Model, ...]:
        """The model, and the other one if there is one."""
        return (self.model,) if self.other is None else (self.model, self.other)

    @property
    def is_transparent(self) -> bool:
        return all(model.is_transparent for model in self.models)

    @property
    def runs_own_code(self) -> bool:
        return any(model.runs_own_code for model in self.models)

    def afresh(self) -> Question:
        """The same question about the models as they are now, with no trace remembered."""
        model, *other = (model.about(model.source) for model in self.models)
        return self._replace(model=model, claim=self.claim.but(counterpart=other[0]) if other else self.claim)

    @property
    def graph(self) -> Graph | None:
        """Of a model with one output."""
        return self.model.graph(self.shape)

    @property
    def graphs(self) -> Mapping[str, Graph]:
        return self.model.graphs(self.shape) if self.model.is_transparent else {}

    @property
    def users_shape(self) -> UsersShape:
        """The shape as a user would give it."""
        packing = self.model.packing
        return self.shape if packing is None or self.shape is None else packing.shapes_at(self.shape)

    def per_output(self) -> dict[str, Question]:
        """The same question about each output alone."""
        outputs = self.model.outputs(self.shape)
        parts = {name: self._replace(model=model) for name, model in outputs.items()}
        if self.other is None:
            return parts
        others = matched_outputs(outputs, self.other.outputs(self.shape))
        return {name: part._replace(claim=self.claim.but(counterpart=others[name])) for name, part in parts.items()}

    def relations(self) -> tuple[Relation, ...]:
        """Those of the claim about a model that has a graph. Raises if they make no sense for it."""
        graphs = list(self.graphs.values())
        layout = graphs[0].input_layout
        relations = self.claim.relations(len(layout.shape), layout.spatial)
        for graph in graphs:
            check_pools_converge(graph)
            for relation in () if graph.opaque else relations:
                _check_fit(relation, graph)
        return relations

    def check_output_can_follow(self) -> None:
        """Raise if the claim moves the output, and no output has a grid to move; or if one has no time."""
        if len(self.graphs) < 2 and all(graph.opaque or all(graph.output.grid) for graph in self.graphs.values()):
            return
        for relation in self.relations():
            match motion := relation.motion:
                case Motion() | Rotation():
                    self._check_some_grid(relation)
                case Cut():
                    self._check_time_axes(motion)
                case OtherModel():
                    pass
                case _:
                    assert_never(motion)

    def _check_some_grid(self, relation: Relation) -> None:
        graphs = self.graphs.values()
        if any(graph.opaque or any(graph.output.grid) for graph in graphs):
            return
        if relation.follows and relation.output_channels is None:
            way_out = "Use Invariance of the same symmetry."
            if any(map(_ends_flattened, graphs)):
                way_out = "It flattens its last feature map, so give the part of the model before that."
            raise SymconvError(
                f"property={self.claim!r} needs an output with a grid to move, but this model's output has none. "
                + way_out
            )

    def _check_time_axes(self, cut: Cut) -> None:
        for name, graph in self.graphs.items():
            spatial = {axis: graph.input_layout.spatial.index(axis) for axis in cut.axes}
            lost = [a for a, k in spatial.items() if not graph.output.grid[k] or (name and _is_a_summary(graph, k))]
            if lost and not graph.opaque:
                output = f"the output {name!r}" if name else "this model's output"
                way_out = "Pick the others with output=." if name else "Give the part of the model before it goes."
                raise SymconvError(
                    f"property={self.claim!r} needs an output with a time axis, but {output} has none "
                    f"that follows axis {lost[0]}. {way_out} If time is another axis, name it with axis=."
                )


def _check_fit(relation: Relation, graph: Graph) -> None:
    if relation.stride is not None and not relation.is_about_time and len(relation.stride) not in (1, graph.ndim):
        raise SymconvError(
            f"stride has {len(relation.stride)} entries; give one, or one for each of {graph.ndim} axes."
        )
    channel_map(relation.input_channels, graph, "input")
    if relation.output_channels != "any":
        channel_map(relation.output_channels, graph, "output")


def _is_a_summary(graph: Graph, axis: int) -> bool:
    """Whether the output's positions along an axis were made of channels, as for a recurrent layer's last state."""
    if graph.opaque or graph.output.sides[axis] == graph.input.sides[axis]:
        return False
    reach = output_reach(graph)[axis]
    return reach.whole and reach.stride is None


def _ends_flattened(graph: Graph) -> bool:
    """Whether the output still holds a value for each position, as a detector's head does."""
    node = graph.output
    while node.inputs and not isinstance(node.op, Reduce | Window):
        node = node.inputs[0]
    return isinstance(node.op, Reduce) and node.op.op == "flatten" and node.channels > node.inputs[0].channels
