"""One trace of a model: its input, what cannot be seen into, its output, and the choice of spatial axes."""

import math
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace

from symconv.frontends.axes import candidates
from symconv.frontends.tensors.indexing import split
from symconv.frontends.tensors.layout import is_tidy, permute, reshape, tidied
from symconv.frontends.tensors.values import (
    InputBuilder,
    Part,
    Parts,
    Traced,
    Unsupported,
    WrongAxes,
    channels,
    spatial_in,
)
from symconv.frontends.usage import Usage
from symconv.graph.nodes import Graph, Layout
from symconv.graph.primitives import Opaque, Space


class Tracing:
    """A trace in progress. Set ``graph.origin`` to each layer before lowering it."""

    def __init__(self, layout: Layout, usage: Usage = Usage()) -> None:  # noqa: B008
        self.graph = InputBuilder(layout, stated=usage.axes is not None)
        self._packing = usage.packing
        self.input = Traced(self.graph, self.graph.input, _parts(layout.shape, layout.spatial))
        self.doubts_axes = False
        self._sees_all = True

    def unpacked(self) -> dict[str, Traced]:
        """The inputs that ``input`` holds, by name; a lone one's is empty."""
        if self._packing is None:
            return {"": self.input}
        arranging = SimpleNamespace(permute=permute, reshape=reshape, split=split)
        return self._packing.unpack_by(arranging, self.input, self.input.shape)

    def opaque(self, reason: str | Unsupported, shape: Sequence[int], inputs: Sequence[Traced] = ()) -> Traced:
        """A tensor of ``shape`` that comes from ``inputs`` in a way that symconv cannot see into."""
        self.doubts_axes |= self._sees_all and isinstance(reason, WrongAxes)
        self._sees_all = False
        shape = tuple(shape)
        like = next((x for x in inputs if x.shape == shape and is_tidy(x)), None)
        return self._opaque(str(reason), _parts(shape, self._likely_axes(shape)) if like is None else like.axes, inputs)

    def _opaque(self, reason: str, axes: Sequence[Parts], inputs: Sequence[Traced]) -> Traced:
        sides = {part.axis: part.size for parts in axes for part in parts}
        spatial = range(len(self.graph.input.sides))
        count = math.prod(part.size for parts in axes for part in parts if part.axis is None)
        space = Space(count, tuple(sides.get(k, 1) for k in spatial), tuple(k in sides for k in spatial))
        node = self.graph.add(Opaque(space, reason), *(x.node for x in inputs or [self.input]))
        return Traced(self.graph, node, axes)

    def _likely_axes(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Where an array of unknown make probably has its spatial axes."""
        layout, sides = self.graph.layout, self.graph.input.sides
        if len(shape) == len(layout.shape):
            return layout.spatial
        is_map = len(shape) > max(2, len(sides)) or shape[-len(sides) :] == sides
        return tuple(range(len(shape) - len(sides), len(shape))) if is_map else ()

    def finish(self, output: Traced) -> Graph:
        """The graph that computes ``output``. Call it once for each output: the graphs share their nodes."""
        try:
            output = tidied(output)
        except Unsupported as error:
            output = self._opaque(str(error), _parts(output.shape, self._likely_axes(output.shape)), [output])
        places = {k: axis for axis, parts in enumerate(output.axes) for k in spatial_in(parts)}
        layout = Layout(output.shape, tuple(places.get(k) for k in range(len(output.node.sides))))
        return self.graph.finish(output.node, self.graph.layout, layout)


def _parts(shape: Sequence[int], spatial: Sequence[int]) -> list[Parts]:
    return [
        (Part(size, spatial.index(axis)),) if axis in spatial else channels(size) for axis, size in enumerate(shape)
    ]


def trace_graphs(
    shape: tuple[int, ...], usage: Usage, trace: Callable[[Tracing], Mapping[str, Graph]]
) -> Mapping[str, Graph]:
    """Call ``trace`` with the likeliest spatial axes, and with others if the model's own layers disagree."""
    if usage.packing is not None or usage.axes is not None:
        spatial = next(candidates(shape, usage)) if usage.packing is None else usage.packing.spatial
        return trace(Tracing(Layout(shape, spatial), usage))
    first = None
    for spatial in candidates(shape, usage):
        tracing = Tracing(Layout(shape, spatial), usage)
        graphs = trace(tracing)
        if not tracing.doubts_axes or all(graph.opaque is None for graph in graphs.values()):
            return graphs
        first = first or graphs
    assert first is not None
    return first
